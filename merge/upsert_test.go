package merge_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
)

func TestDuplicateKeysInOneFileAreNamed(t *testing.T) {
	for _, memory := range []int64{0, 1} {
		f, job := inMemory(t), merge.Job{Key: []string{"id", "name"}, Memory: memory}
		f.put("in/a.parquet", "id long, name string", `7,null`)
		f.put("in/b.parquet", "id long, name string", `7,null`, `7,"x"`, `7,null`)
		f.refuse(job, merge.ErrBadData, "in/b.parquet", "row 1", "row 3", `"id" = 7`, `"name" = null`, "--order-by")
		f.Remove("in/b.parquet")
		f.Write("in/b.csv", "id,name\n1,x\n\n2,\"y\nz\"\n1,x\n")
		f.refuse(job, merge.ErrBadData, "in/b.csv", "line 2", "line 6", `"id" = 1`)
	}
}

func TestKeysAreComparedExactly(t *testing.T) {
	for keyType, keys := range map[string][]string{
		"long":           {"9007199254740992", "9007199254740993", "-9223372036854775808", "9223372036854775807", "0"},
		"short":          {"-1", "1", "0"},
		"boolean":        {"true", "false"},
		"double":         {`"NaN"`, `"+Inf"`, `"-Inf"`, "0", "0.1", "-0.1"},
		"string":         {`""`, `"a"`, `"A"`, `"a "`, `"\u0000"`, `"null"`},
		"binary":         {`""`, `"AA=="`, `"AAA="`, `"/w=="`},
		"decimal(9,2)":   {`"-0.01"`, `"0.01"`},
		"decimal(38,10)": {`"-1.5"`, `"1.5"`, `"1.5000000001"`},
		"date":           {`"1969-12-31"`, `"1970-01-01"`},
		"timestamp":      {`"1969-12-31 23:59:59.999999Z"`, `"1970-01-01 00:00:00Z"`, `"1970-01-01 00:00:00.000001Z"`},
	} {
		t.Run(keyType, func(t *testing.T) {
			f, keys := inMemory(t), append(keys, "null")
			var want []string
			for round, counts := range []merge.RowCounts{{Inserted: 1}, {Updated: 1}} {
				want = nil
				for i, key := range keys {
					want = append(want, fmt.Sprint(key, ",", round))
					f.put(fmt.Sprintf("in/%d-%d.parquet", round, i), "k "+keyType+", v long", want[i])
					equal(t, "rows for "+key, f.load(keyed("K")).Rows, counts)
				}
			}
			f.wantRows(want...)
		})
	}
}

func TestPartsOfACompositeKeyDoNotRunTogether(t *testing.T) {
	f := inMemory(t)
	rows := []string{`"a","bc"`, `"ab","c"`, `"a\u0001b","c"`, `"a","b\u0001c"`, `null,""`, `"",null`}
	f.put("in/a.parquet", "x string, y string", rows...)
	f.load(keyed("x", "y"))
	f.wantRows(rows...)
}

func TestKeysMayHoldDotsOrBeNested(t *testing.T) {
	f, job := inMemory(t), keyed("a.b", "s.k")
	const columns = "a.b long, s {k long}, v long"
	f.put("in/a.parquet", columns, `1,{"k":1},0`, `1,{"k":2},0`)
	f.load(job)
	f.put("in/b.parquet", columns, `1,{"k":2},1`)
	f.load(job)
	f.wantRows(`1,{"k":1},0`, `1,{"k":2},1`)
}

func TestKeyAndOrderMustBePrimitiveAndInEverySource(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, rank long, s {k long}, l [long]", `1,1,null,null`)
	f.put("in/b.parquet", "id long", "2")
	f.refuse(keyed("s"), merge.ErrUsage, "--key", "primitive")
	f.refuse(keyed("l.element"), merge.ErrUsage, "--key", "primitive")
	f.refuse(keyed("typo"), merge.ErrRejected, "typo", "--key")
	f.refuse(keyed("rank"), merge.ErrRejected, "rank", "in/b.parquet")
	f.refuse(merge.Job{Key: []string{"id"}, OrderBy: "rank"}, merge.ErrRejected, "--order-by", "in/b.parquet")
	f.refuse(merge.Job{Key: []string{"id"}, Exclude: []string{"id"}, Sources: []string{"in/a.parquet"}}, merge.ErrRejected, "--key")
}

func TestOrderOfEveryType(t *testing.T) {
	for orderType, values := range map[string][2]string{
		"byte": {"-1", "1"}, "long": {"-2", "-1"}, "float": {"-2", "-1"}, "double": {"-1", "0.5"}, "boolean": {"false", "true"},
		"string": {`"a"`, `"ab"`}, "decimal(9,2)": {`"-1"`, `"1"`}, "decimal(30,2)": {`"-1"`, `"1"`},
		"date": {`"1969-01-01"`, `"2026-01-01"`}, "timestamp": {`"1969-01-01 00:00:00Z"`, `"2026-01-01 00:00:00Z"`},
	} {
		f, job, columns := inMemory(t), merge.Job{Key: []string{"id"}, OrderBy: "at"}, "id long, at "+orderType
		f.put("in/a.parquet", columns, "1,"+values[0], "1,"+values[1], "1,null", "1,"+values[0])
		f.load(job)
		f.put("in/b.parquet", columns, "1,"+values[0])
		equal(t, "rows by "+orderType, f.load(job).Rows, merge.RowCounts{Skipped: 1})
		f.wantRows("1," + values[1])
	}
}

func TestDeleteMarkers(t *testing.T) {
	for name, c := range map[string]struct {
		values []string
		put    func(*fixture)
	}{
		"strings":  {[]string{"D", "X"}, func(f *fixture) { f.put("in/b.parquet", "id long, OP string", `1,"X"`, `2,"d"`, `9,"D"`) }},
		"numbers":  {[]string{"3"}, func(f *fixture) { f.put("in/b.arrow", "id long, op byte", `1,3`, `2,null`) }},
		"booleans": {[]string{"true"}, func(f *fixture) { f.put("in/b.parquet", "id long, op boolean", `1,true`, `2,false`) }},
		"words":    {[]string{"yes"}, func(f *fixture) { f.Write("in/b.csv", "id,op\n1,yes\n2,no\n") }},
		"JSON":     {[]string{"D"}, func(f *fixture) { f.Write("in/b.jsonl", `{"id":1,"op":"D"}`+"\n"+`{"id":2}`) }},
		"folders": {[]string{"D"}, func(f *fixture) {
			f.put("in/op=D/b.parquet", "id long", "1")
			f.put("in/op=U/b.parquet", "id long", "2")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.put("in/a.parquet", "id long, v string", `1,"a"`, `2,"b"`)
			f.load(merge.Job{})
			c.put(f)
			equal(t, "rows", f.load(marked(keyed("id"), c.values...)).Rows, merge.RowCounts{Deleted: 1, Unchanged: 1})
			f.wantColumns("id long, v string")
			f.wantRows(`2,"b"`)
		})
	}
}

func TestTextWithoutDeletesLoads(t *testing.T) {
	for _, cell := range []string{"", "N", "U"} {
		f := inMemory(t)
		f.Write("in/a.csv", "id,op\n1,"+cell+"\n")
		f.load(marked(keyed("id"), "D"))
		f.wantRows("1")
	}
}

func TestMarkerThatTheTableHasIsStored(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, op string", `1,"I"`, `2,"I"`)
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long, op string", `1,"U"`, `2,"D"`)
	f.load(marked(keyed("id"), "D"))
	f.wantRows(`1,"U"`)
}

func TestMarkerOfAnotherTypeIsRefused(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, op long", "1,1")
	f.Write("in/b.csv", "id,op\n2,1\n")
	job := marked(keyed("id"), "D")
	f.refuse(job, merge.ErrUsage, "--delete-when", "op", "long", "--cast")
	job.Cast = map[string]string{"op": "string"}
	f.load(job)
	f.wantRows("1", "2")
}

func TestNullTypeOverwritesAndAMissingColumnDoesNot(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, x long, y long", "1,1,1")
	f.put("in/b.arrow", "id long, x void", "1,null")
	f.load(keyed("id"))
	f.wantRows("1,null,1")
}

func TestNotNull(t *testing.T) {
	f := inMemory(t)
	f.create("id long, v string!, s {n long!, m long}")
	const columns = "id long, v string, s {n long}"
	f.put("in/a.parquet", columns, `1,"a",{"n":1}`, `2,"b",{"n":2}`)
	f.load(merge.Job{})

	f.put("null/a.parquet", columns, `3,"c",{"n":3}`, `4,null,{"n":4}`)
	f.put("nested/a.arrow", columns, `1,"c",{}`)
	f.Write("text/a.csv", "id,v,s\n"+`3,c,"{""n"":3}"`+"\n"+`4,,"{""n"":4}"`+"\n")
	f.put("lacking/a.parquet", "id long, s {n long}", `3,{"n":3}`)
	f.put("lacking nested/a.parquet", "id long, v string, s {m long}", `3,"a",{"m":1}`)
	for _, job := range []merge.Job{{}, keyed("id")} {
		f.refuse(from(job, "null"), merge.ErrBadData, "null/a.parquet", "row 2", "column v", "NOT NULL")
		f.refuse(from(job, "nested"), merge.ErrBadData, "nested/a.arrow", "row 1", "s.n")
		f.refuse(from(job, "text"), merge.ErrBadData, "text/a.csv", "line 3", "column v")
		f.refuse(from(job, "lacking"), merge.ErrRejected, "lacking/a.parquet", `"v"`)
		f.refuse(from(job, "lacking nested"), merge.ErrRejected, "s.n")
	}

	f.put("in/b.parquet", "id long, s {m long}", `2,{"m":5}`)
	f.refuse(merge.Job{Key: []string{"id"}, On: map[merge.ChangeKind]merge.Action{merge.KindMissing: merge.ActionNull}}, merge.ErrRejected)
	f.Write("in/c.csv", "id,v,op\n1,,D\n")
	f.load(marked(keyed("id"), "D"))
	f.wantRows(`2,"b",{"m":5,"n":2}`)
	f.wantColumns("id long, v string!, s {n long!, m long}")
}

func TestAppendOnly(t *testing.T) {
	for _, properties := range [][]string{{protocol.PropAppendOnly}, {protocol.PropAppendOnly, protocol.PropDeletionVectors}} {
		f := inMemory(t)
		f.put("in/a.parquet", "id long, v integer", "1,1", "2,2")
		f.load(merge.Job{Properties: switchedOn(properties...)})
		f.put("update/a.parquet", "id long, v integer", "1,5", "3,3")
		f.put("delete/a.parquet", "id long, op string", `1,"D"`)
		f.put("other/a.parquet", "id long", "9")
		f.put("widen/a.parquet", "id long, v long", "9,9")
		f.refuse(from(keyed("id"), "update"), merge.ErrUsage, protocol.PropAppendOnly)
		f.refuse(from(marked(keyed("id"), "D"), "delete"), merge.ErrUsage, protocol.PropAppendOnly)
		f.refuse(merge.Job{Key: []string{"id"}, DeleteMissing: true, Sources: []string{"other"}}, merge.ErrUsage, protocol.PropAppendOnly)
		f.refuse(from(merge.Job{}, "widen"), merge.ErrRejected, protocol.PropAppendOnly, "typeWidening")

		f.load(merge.Job{Key: []string{"id"}, InsertOnly: true, Sources: []string{"update"}})
		f.put("in/b.parquet", "id long, v integer, new long", "1,1,null", "4,4,4")
		equal(t, "rows", f.load(keyed("id")).Rows, merge.RowCounts{Inserted: 1, Unchanged: 1})
		f.wantRows("1,1,null", "2,2,null", "3,3,null", "4,4,4")
	}
}

func TestSourceOfTenTimesTheMemory(t *testing.T) {
	const rows, memory = 6000, 256 << 10
	row := `%d,"` + strings.Repeat("note ", 100) + `%[1]d",`
	for _, vectors := range []string{"false", "true"} {
		f := onDisk(t)
		job := merge.Job{Key: []string{"id"}, Memory: memory, TempDir: t.TempDir(), Properties: map[string]string{protocol.PropDeletionVectors: vectors}}
		f.put("in/a.parquet", "id long, note string, tags [long]", numbered(row+"[%[1]d]", 0, rows)...)
		f.load(merge.Job{Properties: job.Properties})
		f.put("in/b.arrow", "id long, note string, tags [long]", numbered(row+"[1,%[1]d]", rows/2, rows+rows/2)...)
		f.put("in/c.arrow", "id long, note string", numbered(`%d,"last"`, rows-100, rows+100)...)
		if size := len(f.Read("in/b.arrow")); size < 10*memory {
			t.Fatalf("the source has only %d bytes", size)
		}
		report, err := f.try(job)
		check(t, err)
		equal(t, "rows", report.Rows, merge.RowCounts{Inserted: rows / 2, Updated: rows / 2})
		want := append(numbered(row+"[%[1]d]", 0, rows/2), numbered(row+"[1,%[1]d]", rows/2, rows+rows/2)...)
		copy(want[rows-100:], numbered(`%d,"last",[1,%[1]d]`, rows-100, rows+100))
		f.wantRows(want...)
		left, err := os.ReadDir(job.TempDir)
		check(t, err)
		equal(t, "temporary files left", len(left), 0)
	}
}

// Such rows reach their places in several passes.
func TestShuffledEventsBeyondMemoryGiveTheSameTable(t *testing.T) {
	const keys = 3000
	events := append(numbered(`%d,2,"older","U"`, 0, keys), numbered(`%d,3,"new %[1]d","U"`, keys/3, keys+100)...)
	events = append(events, numbered(`%d,4,null,"D"`, keys/2, keys*2/3)...)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for _, job := range []merge.Job{bySeq, history(bySeq)} {
		roomy := onDisk(t)
		roomy.feed(job, eventColumns, numbered(`%d,1,"stored","I"`, 0, keys)...)
		cramped := roomy.clone(t)
		want := roomy.feed(job, eventColumns, events...)
		job.Memory = 256 << 10
		equal(t, "rows", cramped.feed(job, eventColumns, events...), want)
		cramped.wantRows(roomy.lines(roomy.scan())...)
	}
}

func TestKeyThatOlderFilesLackIsNullThere(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, v long", "1,0", "2,0")
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long, v long, part long", "1,1,null", "2,1,7")
	equal(t, "rows", f.load(keyed("id", "part")).Rows, merge.RowCounts{Inserted: 1, Updated: 1})
	f.wantRows("1,1,null", "2,0,null", "2,1,7")
}

func TestZerosOfEitherSignAreOneKey(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "k double, v long", "-0.0,0")
	f.load(merge.Job{})
	f.put("in/b.parquet", "k double, v long", "0,1")
	equal(t, "rows", f.load(keyed("k")).Rows, merge.RowCounts{Updated: 1})
	f.wantRows("0,1")
}

func TestFarApartKeysOfALargeBatchAllMatch(t *testing.T) {
	const files, height = 6, 400
	f := inMemory(t)
	var updates []string
	for i := range files {
		key := fmt.Sprintf(`"%s%%04d"`, strings.Repeat("\U0010FFFF", 10*i))
		f.put(fmt.Sprintf("in/%d.parquet", i), "k string, v long", numbered(key+",0", 0, height)...)
		f.load(merge.Job{})
		updates = append(updates, numbered(key+",1", 0, height)...)
	}
	f.put("in/new.parquet", "k string, v long", updates...)
	equal(t, "rows", f.load(keyed("k")).Rows, merge.RowCounts{Updated: files * height})
}

func TestADeleteNeedsItsOrderWhereThatIsNotNull(t *testing.T) {
	f := inMemory(t)
	f.create("id long, ts long!")
	f.put("in/a.parquet", "id long, ts long", "1,1")
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long, ts long, op string", `1,9,"D"`, `99,null,"D"`)
	f.refuse(marked(merge.Job{Key: []string{"id"}, OrderBy: "ts"}, "D"), merge.ErrBadData, "row 2", "ts")
}

func TestAMistypedMarkerIsRefused(t *testing.T) {
	for _, name := range []string{"opp", "o", "po"} {
		f := inMemory(t)
		f.put("in/a.parquet", "id long, op string", `1,"D"`)
		job := merge.Job{Key: []string{"id"}, DeleteWhen: &merge.DeleteMarker{Column: name, Values: []string{"D"}}}
		f.refuse(job, merge.ErrUsage, "--delete-when", `"op"`)
	}
}

func TestANightWithoutDeletesInText(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id,op\n1,1\n2,2\n")
	f.load(marked(keyed("id"), "D"))
	f.Write("in/b.csv", "id,op\n1,D\n2,2\n")
	f.load(marked(keyed("id"), "D"))
	f.wantRows("2")
}
