package merge_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
)

const eventColumns = "id integer, seq integer, v string, op string"

func ordered(orderBy string, key ...string) merge.Job {
	job := marked(keyed(key...), "D")
	job.OrderBy = orderBy
	return job
}

var bySeq = ordered("seq", "id")

// next writes the next file of a feed.
func (f *fixture) next(columns string, rows ...string) {
	f.T.Helper()
	f.put(fmt.Sprintf("in/%d.parquet", len(f.List("in"))), columns, rows...)
}

// feed loads the next file of a feed.
func (f *fixture) feed(job merge.Job, columns string, rows ...string) merge.RowCounts {
	f.T.Helper()
	f.next(columns, rows...)
	return f.load(job).Rows
}

// withDelete returns a table whose key 2 was deleted at 5.
func withDelete(t *testing.T) *fixture {
	f := inMemory(t)
	f.feed(bySeq, eventColumns, `1,1,"a","I"`, `2,2,"b","I"`)
	f.feed(bySeq, eventColumns, `2,5,null,"D"`)
	return f
}

func (f *fixture) forget(age time.Duration) (*upkeep.VacuumReport, error) {
	options := upkeep.Options{Table: "table", Resolve: f.Resolve}
	return upkeep.Vacuum(f.T.Context(), upkeep.VacuumOptions{Options: options, ForgetDeletes: &age})
}

func (f *fixture) remembered(ending string) []string {
	return slices.DeleteFunc(f.List("table/_lakemerge/events"), func(name string) bool { return !strings.HasSuffix(name, ending) })
}

func TestADeleteIsRememberedAsKeyAndOrderAlone(t *testing.T) {
	f := inMemory(t)
	f.feed(bySeq, eventColumns, `7,5,"a secret of the deleted row","D"`)
	equal(t, "rows", f.feed(bySeq, eventColumns, `7,4,"late","U"`), merge.RowCounts{Skipped: 1})
	f.wantRows()
	f.wantColumns("id integer, seq integer, v string")
	for _, name := range f.List("table") {
		equal(t, name+" has the value", strings.Contains(f.Read(name), "secret"), false)
	}
	equal(t, "rows of an equal order", f.feed(bySeq, eventColumns, `7,5,"later","U"`), merge.RowCounts{Inserted: 1})
}

func TestADeleteNeedsAllOfItsOrder(t *testing.T) {
	job, columns := ordered("file,pos", "id"), "id long, file long, pos long, op string"
	f := loaded(t, job, columns, `1,3,9,"I"`)
	f.put("in/b.parquet", columns, `2,4,null,"I"`, `1,4,null,"D"`)
	f.refuse(job, merge.ErrBadData, "b.parquet, row 2", "column pos", "--mode merge --dedupe last")
	job.OrderBy, job.Mode, job.Dedupe = "", merge.ModeMerge, merge.DedupeLast
	f.load(job)
	f.wantRows("2,4,null")
}

func TestRememberedDeletesFollowTheirColumns(t *testing.T) {
	const columns = "name string, id integer, seq integer, op string"
	for name, c := range map[string]struct {
		alter         merge.Alteration
		job           merge.Job
		columns, late string
	}{
		"wider":        {job: ordered("seq", "name", "id"), columns: "name string, id long, seq double, op string", late: `"a",2,4.5,"U"`},
		"key in turn":  {job: ordered("seq", "id", "name"), columns: columns, late: `"a",2,4,"U"`},
		"longer order": {job: ordered("seq,sub", "name", "id"), columns: columns + ", sub long", late: `"a",2,4,"U",9`},
		"renamed":      {merge.Alteration{Rename: pairs{"id": "n", "seq": "at"}}, ordered("at", "name", "n"), columns, `"a",2,4,"U"`},
		"retyped": {merge.Alteration{SetType: pairs{"id": "string"}}, ordered("seq", "name", "id"),
			"name string, id string, seq integer, op string", `"a","2",4,"U"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.feed(ordered("seq", "name", "id"), columns, `"a",1,1,"I"`, `"a",2,5,"D"`)
			if c.alter.Rename != nil || c.alter.SetType != nil {
				f.alter(c.alter)
			}
			c.job.Copies = merge.CopiesLoad
			for range 2 { // the second time from the head that the first has written
				equal(t, "rows", f.feed(c.job, c.columns, c.late), merge.RowCounts{Skipped: 1})
			}
		})
	}
}

func TestDeletesAreNotAppliedByOtherColumns(t *testing.T) {
	f, job := withDelete(t), ordered("seq", "id", "v")
	f.next(eventColumns, `2,4,"late","U"`)
	f.refuse(job, merge.ErrUsage, "--key id --order-by seq", "--forget-deletes 0s")
	_, err := f.forget(0)
	check(t, err)
	equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 1})
}

func TestLostDeletesStopTheLoad(t *testing.T) {
	for name, spoil := range map[string]func(*fixture){
		"is missing":         func(f *fixture) { f.Remove(f.remembered(".head")...) },
		".events\" is miss":  func(f *fixture) { f.Remove(f.remembered(".events")...) },
		".events\" is damag": func(f *fixture) { f.Write(f.remembered(".events")[0], "PAR1") },
		"is damaged": func(f *fixture) {
			segment := f.remembered(".events")[0]
			f.Write(segment, strings.Repeat("x", len(f.Read(segment))))
		},
		"has a newer format": func(f *fixture) {
			for _, head := range f.remembered(".head") {
				f.Edit(head, `"format":1`, `"format":2`)
			}
		},
		".head\" is damaged": func(f *fixture) {
			for _, head := range f.remembered(".head") {
				f.Edit(head, `"segments":`, `"segmentz":`)
			}
		},
		"events\" is damaged": func(f *fixture) {
			f.Edit(f.remembered(".events")[0], "\x02\x00\x00\x00", "\x03\x00\x00\x00") // the key
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := withDelete(t)
			spoil(f)
			f.next(eventColumns, `2,4,"late","U"`)
			f.refuse(bySeq, merge.ErrUsage, "remembered deletes are lost", name, "--forget-deletes 0s")
			_, err := f.forget(0)
			check(t, err)
			f.load(bySeq)
			f.wantRows(`1,1,"a"`, `2,4,"late"`)
		})
	}
}

func TestOnlyOldDeletesAreForgotten(t *testing.T) { synctest.Test(t, forgetOldDeletes) }

func forgetOldDeletes(t *testing.T) {
	f := withDelete(t)
	time.Sleep(time.Hour)
	f.feed(bySeq, eventColumns, `1,30,null,"D"`)
	options := upkeep.Options{Table: "table", Resolve: f.Resolve, DryRun: true}
	planned, err := upkeep.Vacuum(t.Context(), upkeep.VacuumOptions{Options: options, ForgetDeletes: new(time.Minute)})
	check(t, err)
	report, err := f.forget(time.Minute)
	check(t, err)
	equal(t, "planned and forgotten", [2]int64{planned.Forgotten, report.Forgotten}, [2]int64{1, 1})
	again, err := f.forget(time.Minute)
	check(t, err)
	equal(t, "a rerun", again.Status, merge.StatusUnchanged)
	equal(t, "rows", f.feed(bySeq, eventColumns, `1,29,"late","U"`, `2,4,"late","U"`), merge.RowCounts{Inserted: 1, Skipped: 1})
}

func TestForgottenKeysLeaveTheDiskThoughNoDataFileGoes(t *testing.T) {
	f := inMemory(t)
	f.feed(bySeq, eventColumns, `1,1,"a","I"`, `2,5,null,"D"`)
	_, err := f.forget(0)
	check(t, err)
	equal(t, "files within the retention", len(f.remembered("")), 2)
	options := upkeep.Options{Table: "table", Resolve: f.Resolve}
	_, err = upkeep.Vacuum(t.Context(), upkeep.VacuumOptions{Options: options, Retain: new(time.Duration(0)), Force: true})
	check(t, err)
	equal(t, "files after it", len(f.remembered("")), 0)
	equal(t, "rows", f.feed(bySeq, eventColumns, `1,6,"b","U"`), merge.RowCounts{Updated: 1})
}

func TestAVacuumLeavesOnlyTheRecordThatVersionsNeed(t *testing.T) {
	f := withDelete(t)
	f.feed(bySeq, eventColumns, `1,6,"b","U"`, `3,7,null,"D"`)
	options := upkeep.Options{Table: "table", Resolve: f.Resolve}
	_, err := upkeep.Vacuum(t.Context(), upkeep.VacuumOptions{Options: options, Retain: new(time.Duration(0)), Force: true})
	check(t, err)
	equal(t, "files of the record", len(f.remembered("")), 2)
	equal(t, "rows", f.feed(bySeq, eventColumns, `2,4,"late","U"`, `3,4,"late","U"`), merge.RowCounts{Skipped: 2})
}

func TestAnOverwriteStartsWithoutDeletes(t *testing.T) {
	f := withDelete(t)
	f.put("full/a.parquet", "id integer, seq integer, v string", `1,1,"anew"`)
	f.load(inMode(merge.ModeOverwrite, "full"))
	equal(t, "rows", f.feed(bySeq, eventColumns, `2,2,"anew","I"`), merge.RowCounts{Inserted: 1})
}

func TestTheLoserOfARaceSeesTheWinnersDelete(t *testing.T) {
	f := withDelete(t)
	f.put("winner/a.parquet", eventColumns, `9,8,null,"D"`)
	f.put("loser/a.parquet", eventColumns, `9,7,"late","U"`, `8,9,null,"D"`)
	_, err := f.interrupted(func() { f.load(from(bySeq, "winner")) }).try(from(bySeq, "loser"))
	check(t, err)
	f.feed(bySeq, eventColumns, `8,1,"late","I"`, `9,1,"late","I"`)
	f.wantRows(`1,1,"a"`)
}

func TestAFeedInOrderReadsNoSegment(t *testing.T) {
	f := withDelete(t)
	segment := f.remembered(".events")[0]
	f.Write(segment, strings.Repeat("x", len(f.Read(segment))))
	equal(t, "rows", f.feed(bySeq, eventColumns, `2,6,"back","I"`), merge.RowCounts{Inserted: 1})
}

func TestEventsThatLackAColumnDoNotPileUp(t *testing.T) {
	f := inMemory(t)
	f.feed(bySeq, "id long, seq long, a long, b long", "1,0,0,0")
	for seq := 2; seq < 40; seq++ {
		f.feed(bySeq, "id long, seq long, a long", fmt.Sprintf("1,%d,%[1]d", seq))
	}
	head := fmt.Sprintf("table/_lakemerge/events/%019d.head", f.Snapshot().Apps()["lakemerge.events"])
	mentions(t, f.Read(head), `"events":2,`)
	f.feed(bySeq, "id long, seq long, a long, b long", "1,1,1,1")
	f.wantRows("1,39,39,1")
}

func TestALateRowLeavesAnAppendedOneAlone(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, seq long, a long, b long", "1,90,9,9")
	f.feed(bySeq, "id long, seq long, a long", "2,1,1")
	equal(t, "rows", f.feed(bySeq, "id long, seq long, a long, b long", "1,50,5,5"), merge.RowCounts{Skipped: 1})
}

func TestALateDeleteLeavesABackfilledValue(t *testing.T) {
	f := withDelete(t)
	f.alter(merge.Alteration{Add: []merge.NewColumn{{Name: "n", Type: "long"}}, Backfill: pairs{"n": "0"}, NotNull: []string{"n"}})
	equal(t, "rows", f.feed(bySeq, eventColumns, `1,0,null,"D"`), merge.RowCounts{Skipped: 1})
	f.wantRows(`1,1,"a",0`)
}

func TestAStagedBatchKnowsTheDeletes(t *testing.T) {
	f, m := inMemory(t), &model{}
	f.feed(staging(bySeq), eventColumns, `1,1,"a","I"`, `2,5,null,"D"`)
	f.feed(staging(bySeq), eventColumns, `2,4,"late","U"`, `3,4,"c","I"`)
	for _, b := range f.batches() {
		b.mergeInto(m, bySeq)
	}
	sameLines(t, "rows", m.lines(), []string{`{"id":1,"seq":1,"v":"a"}`, `{"id":3,"seq":4,"v":"c"}`})
	f.next(eventColumns)
	f.refuse(staging(ordered("seq,v", "id")), merge.ErrUsage, "--mode stage takes one --order-by")
}

func TestPlaceholdersKeepTheStoredValue(t *testing.T) {
	bytes := strings.ReplaceAll(fmt.Sprintf("%d", []byte(placeholder)), " ", ",")
	const base64 = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
	for _, c := range [][3]string{
		{"string", `"kept"`, `"` + placeholder + `"`},
		{"string", `"a2VwdA=="`, base64},
		{"[string]", `["kept",null]`, `["` + placeholder + `"]`},
		{"[string]", `["kept"]`, `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`},
		{"[integer]", `[1]`, bytes},
		{"[long]", `[]`, bytes},
		{"{body string}", `{"body":"kept"}`, `{"body":"` + placeholder + `"}`},
	} {
		t.Run(c[0], func(t *testing.T) {
			columns := "id long, n long, v " + c[0]
			f := loaded(t, merge.Job{}, columns, "1,1,"+c[1])
			f.next(columns, "1,2,"+c[2], "2,2,"+c[2])
			job := on(merge.KindMissing, merge.ActionNull)
			job.Key = []string{"id"}
			mentions(t, strings.Join(f.load(job).Warnings, "\n"), placeholder, "REPLICA IDENTITY FULL")
			f.wantRows("1,2,"+c[1], "2,2,"+map[bool]string{true: "{}", false: "null"}[c[0][0] == '{'])
		})
	}
}

func TestTextThatOnlyHoldsThePlaceholderIsAValue(t *testing.T) {
	const columns = "id long, v string, list [string]"
	f := loaded(t, merge.Job{}, columns, `1,"a",[]`)
	row := fmt.Sprintf(`1,"see %s",[%[1]q,null]`, placeholder)
	f.feed(keyed("id"), columns, row)
	f.wantRows(row)
}

func TestAPlaceholderForARequiredColumn(t *testing.T) {
	f := loaded(t, merge.Job{PartitionBy: []string{"p"}}, "id long, v string, p string", `1,"kept","x"`)
	f.alter(merge.Alteration{NotNull: []string{"v"}})
	f.feed(keyed("id"), "id long, v string, p string", fmt.Sprintf(`1,%q,"y"`, placeholder))
	f.wantRows(`1,"kept","y"`)
	f.next("id long, v string, p string", fmt.Sprintf(`2,%q,"y"`, placeholder))
	f.refuse(keyed("id"), merge.ErrBadData, placeholder, "--drop-not-null")
	f.alter(merge.Alteration{DropNotNull: []string{"v"}})
	f.load(keyed("id"))
}

func TestTheLastRowOfAFileWins(t *testing.T) {
	job := marked(keyed("id"), "D")
	rows := []string{`1,1,"a","I"`, fmt.Sprintf(`1,2,%q,"U"`, placeholder), `2,1,"a","I"`, `2,2,null,"D"`, `3,1,null,"D"`, `3,2,"c","I"`}
	f := inMemory(t)
	f.next(eventColumns, rows...)
	f.refuse(job, merge.ErrBadData, "--dedupe last")
	job.Dedupe = merge.DedupeLast
	f.load(job)
	f.wantRows(`1,2,"a"`, `3,2,"c"`)

	job.DeleteWhen, job.InsertOnly = nil, true
	f.next("id integer, v string", `4,"first"`, `4,"last"`)
	f.feed(job, "id integer, v string", `4,"of a later file"`)
	f.wantRows(`1,2,"a"`, `3,2,"c"`, `4,null,"last"`)
}

func TestAKeyInsideANullStructIsRefused(t *testing.T) {
	f := inMemory(t)
	f.next("c {id long}, v long", `{"id":null},1`, `null,2`)
	f.refuse(keyed("c.id"), merge.ErrBadData, "row 2", `"c.id"`)
}

func TestTruncatesInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, job := inMemory(t), debezium()
		job.Mode = pick(t, "mode", merge.ModeMerge, merge.ModeSCD2)
		job.Properties = pairs{protocol.PropDeletionVectors: pick(t, "vectors", "false", "true")}
		job.Cast = pairs{"v": "string"}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "events"), 0))
		var lines, want []string
		current := map[int]string{}
		end := func(id int) {
			if v, exists := current[id]; exists && job.Mode == merge.ModeSCD2 {
				want = append(want, fmt.Sprintf("%d,%s,closed", id, v))
			}
			delete(current, id)
		}
		for lsn := 1; lsn < 16; lsn++ {
			id, op, v := random.IntN(3), []string{"u", "u", "u", "u", "d", "t"}[random.IntN(6)], fmt.Sprintf(`"%c"`, 'a'+random.IntN(2))
			sent := v
			if random.IntN(3) == 0 {
				sent, v = `"`+placeholder+`"`, current[id]
			}
			if v == "" {
				v = "null"
			}
			row := fmt.Sprintf(`{"id":%d,"v":%s}`, id, sent)
			switch op {
			case "t":
				row = "null"
				for id := range 3 {
					end(id)
				}
			case "d":
				end(id)
			default:
				if current[id] != v {
					end(id)
				}
				current[id] = v
			}
			lines = append(lines, envelope(op, lsn, row))
		}
		for id, v := range current {
			want = append(want, fmt.Sprintf("%d,%s,open", id, v))
		}
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		for run := range slices.Chunk(lines, pick(t, "events in a run", 1, 3, 20)) {
			f.events(run...)
			f.load(job)
		}
		var got []string
		for _, row := range f.scan() {
			state := map[bool]string{true: "open", false: "closed"}[row["__END_AT"] == nil]
			got = append(got, fmt.Sprintf("%v,%s,%s", row["id"], jsonOf(row["v"]), state))
		}
		sameLines(t, "rows", got, want)
	})
}

func TestAChangeOfKeyTakesTheValuesThatItLacksAlong(t *testing.T) {
	row := func(id int, body, tags string) string {
		return fmt.Sprintf(`{"id":%d,"body":%q,"tags":[%q]}`, id, body, tags)
	}
	lines := []string{
		envelope("c", 1, row(1, "first", "a")), envelope("c", 2, row(9, "other", "z")),
		envelope("u", 3, row(1, "second", placeholder)),
		envelope("d", 4, `{"id":1}`), envelope("c", 4, row(2, placeholder, placeholder)),
		envelope("c", 5, row(1, "reused", "b")),
		envelope("d", 6, `{"id":2}`), envelope("c", 6, row(3, placeholder, "new")),
	}
	for _, mode := range []merge.Mode{merge.ModeMerge, merge.ModeSCD2} {
		for _, cut := range []int{0, 1, 3, 5, 6} {
			f, job := inMemory(t), debezium(func(j *merge.Job) { j.Mode = mode })
			for _, run := range [][]string{lines[:cut], lines[cut:]} {
				f.events(run...)
				equal(t, "warnings of placeholders", strings.Contains(jsonOf(f.load(job).Warnings), placeholder), false)
			}
			want := []string{`1,"reused",["b"]`, `3,"second",["new"]`, `9,"other",["z"]`}
			if mode == merge.ModeSCD2 {
				want = append(want, `1,"first",["a"]`, `1,"second",["a"]`, `2,"second",["a"]`)
			}
			f.wantCells("id body tags", want...)
		}
	}
}

func TestAChangeOfKeyTakesTheNewestValueAlongOnce(t *testing.T) {
	row := func(op string, lsn, id int, body string) string {
		return envelope(op, lsn, fmt.Sprintf(`{"id":%d,"body":%q}`, id, body))
	}
	first, second, again := row("c", 10, 1, "first"), row("u", 20, 1, "second"), row("u", 30, 1, placeholder)
	change := envelope("d", 40, `{"id":1}`) + "\n" + row("c", 40, 9, placeholder)
	for _, runs := range [][][]string{
		{{first, again}, {second, change}},
		{{second, again}, {first, change}},
		{{first, second, change}, {first, change, row("u", 50, 9, placeholder)}},
	} {
		f := inMemory(t)
		for _, run := range runs {
			f.events(run...)
			f.load(debezium())
		}
		f.wantCells("id body", `9,"second"`)
	}
}

func TestATruncateTakesItsPlaceAmongEqualOrders(t *testing.T) {
	row := func(id int) string { return envelope("c", 5, fmt.Sprintf(`{"id":%d}`, id)) }
	for _, mode := range []merge.Mode{merge.ModeMerge, merge.ModeSCD2} {
		f, job := inMemory(t), debezium(func(j *merge.Job) { j.Mode, j.Copies = mode, merge.CopiesLoad })
		f.events(row(1), row(2))
		f.load(job)
		for range 2 {
			f.events(row(3), row(4), envelope("t", 5, "null"), row(2), row(4), row(5))
			f.load(job)
			f.wantCells("id", "2", "4", "5")
		}
	}
}

func TestALateRowFillsAColumnOnlyIfNoOtherWriterMayHave(t *testing.T) {
	const columns = "id long, seq long, c string"
	for name, c := range map[string]struct {
		mode merge.Mode
		want []string
	}{
		"append": {merge.ModeAppend, []string{`1,10,null`, `2,5,"new"`}},
		"schema": {merge.ModeSchema, []string{`1,10,"old"`, `2,3,"old"`}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := inMemory(t)
				f.feed(bySeq, "id long, seq long", "1,10")
				time.Sleep(time.Second)
				f.put("other/a.parquet", columns, `2,5,"new"`)
				f.load(inMode(c.mode, "other"))
				f.feed(bySeq, columns, `1,3,"old"`, `2,3,"old"`)
				f.wantRows(c.want...)
			})
		})
	}
}

func TestRememberedTimesTakeAZone(t *testing.T) {
	f, job := inMemory(t), ordered("at", "id")
	f.Write("in/1.csv", "op,id,at\nU,1,2026-01-05 12:00:00\nD,2,2026-01-05 12:00:00\n")
	f.load(job)
	f.alter(merge.Alteration{SetType: pairs{"at": "timestamp"}, Timezone: "America/New_York"})
	f.Write("in/2.csv", "op,id,at\nU,2,2026-01-05T16:00:00Z\n")
	f.refuse(job, merge.ErrUsage, "remembered delete", "--timezone")
	job.Timezone = "America/New_York"
	equal(t, "rows", f.load(job).Rows, merge.RowCounts{Skipped: 1})
	f.Write("in/3.csv", "op,id,at\nU,2,2026-01-05T16:30:00Z\n")
	equal(t, "rows of the next load", f.load(ordered("at", "id")).Rows, merge.RowCounts{Skipped: 1})
}
