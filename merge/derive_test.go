package merge_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func deriving(job merge.Job, columns ...string) merge.Job {
	for _, c := range columns {
		name, expr, _ := strings.Cut(c, "=")
		job.Derive = append(job.Derive, merge.DerivedColumn{Name: name, Expr: expr})
	}
	return job
}

func where(job merge.Job, condition string) merge.Job {
	job.Where = condition
	return job
}

func without(job merge.Job, names ...string) merge.Job {
	job.Exclude = names
	return job
}

func hashOf(text string) string { return fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(text))) }

func TestEveryPathDerivesAndFiltersAlike(t *testing.T) {
	for _, format := range []string{"parquet", "arrow", "jsonl"} {
		for name, job := range map[string]merge.Job{
			"append": {}, "merge": keyed("k"), "quarantine": {Text: merge.TextOptions{Quarantine: "bad"}},
			"partitions": {PartitionBy: []string{"day"}},
		} {
			t.Run(format+" "+name, func(t *testing.T) {
				f := inMemory(t)
				put := func(day string, rows ...string) {
					name := "in/" + day + "." + format
					if format != "jsonl" {
						f.put(name, "n long, p struct<env:string>", rows...)
						return
					}
					for i, row := range rows {
						rows[i] = `{"n":` + strings.Replace(row, ",", `,"p":`, 1) + "}\n"
					}
					f.Write(name, strings.Join(rows, ""))
				}
				job = deriving(job, "k=12 div n", "twice=k * 2", "day=to_date(left(_metadata.file_name, 8), 'yyyyMMdd')")
				job = where(without(job, "p", "twice"), "p.env <> 'test' AND twice < 24")
				put("20260101", `2,{"env":"a"}`, `3,{"env":"b"}`)
				equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 2})
				put("20260102", `0,{"env":"test"}`, `4,{"env":"a"}`, `5,null`, `1,{"env":"a"}`)
				equal(t, "rows", f.load(job).Rows, merge.RowCounts{Inserted: 1, Filtered: 3})
				f.wantColumns("n long, k long, day date")
				f.wantRows(`2,6,"2026-01-01"`, `3,4,"2026-01-01"`, `4,3,"2026-01-02"`)
			})
		}
	}
}

func TestColumnsBesideADerivedOneAreSpliced(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, v string", numbered(`%d, "same"`, 0, 3000)...)
	f.load(where(deriving(merge.Job{}, "label=concat(v, id)"), "id >= 0"))
	equal(t, "rows", f.countWhere("label = concat('same', id)"), 3000)
	for _, source := range f.parquetFiles("in") {
		chunk, err := source.MetaData().RowGroup(0).ColumnChunk(0)
		check(t, err)
		stored := f.Read("in/a.parquet")[chunk.DictionaryPageOffset():][:chunk.TotalCompressedSize()]
		equal(t, "has the source's chunk", strings.Contains(f.fileContent(f.Adds()[0]), stored), true)
	}
}

func TestRowsKeepTheirNumbersBehindAFilter(t *testing.T) {
	job := where(deriving(merge.Job{Lineage: true}, "q=6 div n"), "id > 2")
	f := inMemory(t)
	f.Write("in/a.csv", "id,n\n1,0\n3,1\n2,0\n4,2\n")
	f.put("in/b.parquet", "id long, n long", "1,0", "2,0", "5,3")
	f.load(job)
	equal(t, "rows", f.countWhere("_source_row = CASE id WHEN 3 THEN 2 WHEN 4 THEN 4 ELSE 3 END"), 3)
	f.Write("in/c.csv", "id,n\n1,0\n6,1\n7,0\n")
	f.refuse(job, merge.ErrBadData, "c.csv, line 4", `--derive "q"`, "zero")
	job.Key = []string{"n"}
	f.Write("in/c.csv", "id,n\n1,0\n6,9\n1,0\n7,9\n")
	f.refuse(job, merge.ErrBadData, "line 3 and line 5")
}

func TestTheQuarantineTakesTheRightRowsBehindAFilter(t *testing.T) {
	for _, job := range []merge.Job{{}, keyed("id")} {
		job.Text.Quarantine, job.Properties = "bad", pairs{"delta.constraints.small": "q < 6"}
		f := inMemory(t)
		f.put("in/a.parquet", "id long, n long", "0,5", "1,0", "2,2", "0,6", "3,1", "4,3")
		report := f.load(where(deriving(job, "q=6 div n"), "id > 0"))
		equal(t, "rows", report.Rows, merge.RowCounts{Inserted: 2, Quarantined: 2, Filtered: 2})
		f.wantRows("2,2,3", "4,3,2")
		mentions(t, f.Read(f.List("bad")[0]), `"row":2`, `"row":5`)
	}
}

func TestADerivedTypeSurvivesDrift(t *testing.T) {
	job := without(deriving(merge.Job{}, "total=price * qty"), "price", "qty")
	f := inMemory(t)
	f.put("in/a.parquet", "id long, price integer, qty integer", "1, 2000000000, 2")
	f.put("in/b.parquet", "id long, price long, qty integer", "2, 3, 2")
	f.load(job) // in the width that all files share, the first does not overflow
	for i, rows := range []string{"id,price,qty\n3,1.5,3", "id,price,qty\n4,2,2", "id,price,qty\n5,,", "id\n6"} {
		f.Write(fmt.Sprintf("in/c%d.csv", i), rows+"\n")
		f.load(job)
	}
	f.wantColumns("id long, total double")
	f.wantRows("1,4000000000", "2,6", "3,4.5", "4,4", "5,null", "6,null")

	f.put("in/d.parquet", "id long, price string, qty long", `7, "2", 1`)
	f.put("in/e.parquet", "id long, price long, qty long", `8, 3, 1`)
	f.refuse(job, merge.ErrRejected, "--cast price=string")
	job.Cast = pairs{"price": "string"}
	equal(t, "rows", f.load(job).Rows.Inserted, 2)

	f.Write("in/f.csv", "id\n9\n")
	f.refuse(deriving(merge.Job{}, "total=string(id)"), merge.ErrRejected, "CAST(... AS double)")
	f.load(deriving(merge.Job{}, "total=CAST(string(id) AS double)"))
}

func TestAReplacedColumnIsReadAsItsFileHasIt(t *testing.T) {
	job := deriving(merge.Job{}, "at=to_date(at, 'dd/MM/yyyy')", "ms=timestamp_millis(ms)", "code=sha2(code, 256)")
	f := inMemory(t)
	f.Write("in/a.csv", "at,ms,code\n01/02/2026,1000,1.50\n")
	f.load(job)
	f.alter(merge.Alteration{Rename: pairs{"code": "token"}})
	f.Write("in/b.csv", "at,ms,code\n03/04/2026,2000,1.50\n")
	f.load(job)
	f.wantColumns("at date, ms timestamp, token string")
	equal(t, "rows", f.countWhere("month(at) = 2 * second(ms) AND token = "+hashOf("1.50")), 2)
	f.Write("in/c.csv", "ms,token,token\n3000,a,b\n")
	f.refuse(job, merge.ErrBadData, "--exclude token_2")
}

func TestAMaskedValueIsWrittenNowhere(t *testing.T) {
	plain := pairs{"delta.parquet.compression.codec": "uncompressed"}
	for name, job := range map[string]merge.Job{
		"replaced": deriving(merge.Job{}, "email=sha2(email, 256)"),
		"excluded": without(deriving(merge.Job{}, "clean=lower(email)", "hash=sha2(clean, 256)"), "email", "clean"),
	} {
		t.Run(name, func(t *testing.T) {
			job.Properties, job.Cast, job.Text.Quarantine = plain, pairs{"n": "byte"}, "bad"
			f := inMemory(t)
			f.Write("in/a.csv", "n,email\n1,secret\n300,secret\n2,secret,more\n")
			f.put("in/b.parquet", "n long, email string", `3, "secret"`, `300, "secret"`)
			f.Write("in/c.parquet", "PAR1 secret")
			report := f.load(job)
			equal(t, "quarantined", report.Rows.Quarantined, 3)
			f.wantRows("1,"+hashOf("secret"), "3,"+hashOf("secret"))
			texts := []string{jsonOf(report)}
			for _, name := range append(f.List("table"), f.List("bad")...) {
				texts = append(texts, f.Read(name))
			}
			written := strings.Join(texts, "\n")
			equal(t, "a leak", strings.Contains(written, "secret"), false)
			mentions(t, written, `"line":4`, `"row":2`)

			f.Write("in/d.csv", "n,email,email\n4,secret,secret\n")
			f.refuse(job, merge.ErrBadData, "twice", "--exclude email_2")
			f.load(deriving(job, "email_2=sha2(email_2, 256)"))
			equal(t, "rows", f.countWhere("email_2 = "+hashOf("secret")), 1)
		})
	}
	f := inMemory(t)
	f.Write("in/a.csv", "id,pin\n1,secret\n")
	report := f.refuse(deriving(merge.Job{}, "pin=sha2(string(int(trim(pin))), 256)"), merge.ErrBadData, "line 2", "pin")
	equal(t, "a leak", strings.Contains(*report.Error, "secret"), false)
}

func TestTheErrorOfABadRowHidesAMaskedValue(t *testing.T) {
	for name, content := range map[string]string{
		"in/a.csv":   "id,pin\n1,x\n2,secret,more\n",
		"in/a.jsonl": `{"id":1,"pin":"x"}` + "\n\n" + `{"id":2 "pin":"secret"}` + "\n",
	} {
		f := inMemory(t)
		f.Write(name, content)
		f.refuse(merge.Job{}, merge.ErrBadData, "secret")
		report := f.refuse(deriving(merge.Job{}, "pin=md5(pin)"), merge.ErrBadData, "line 3")
		equal(t, "a leak", strings.Contains(*report.Error, "secret"), false)
	}
}

func TestLineageIsNoInput(t *testing.T) {
	f := loaded(t, merge.Job{Lineage: true}, "id long", "1")
	f.Write("in/b.csv", "id\n2\n")
	f.refuse(deriving(merge.Job{}, "origin=_source_file"), merge.ErrUsage, "_metadata.file_path")
	f.load(deriving(merge.Job{}, "origin=_metadata.file_path"))
	equal(t, "rows", f.countWhere("origin = _source_file"), 1)
}

func TestAColumnThatIsComparedWithAWordIsText(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id,shop,n\n1,7,10\n2,8,9\n")
	f.load(where(without(merge.Job{}, "shop", "n"), "shop <> 'test' AND n > '9'"))
	f.wantRows("1")
}

func TestAFileMayLackWhatAnExpressionReads(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id,a\n1,x\n")
	job := deriving(merge.Job{}, "either=coalesce(a, b, 'none')")
	f.refuse(job, merge.ErrUsage, `at character 13, there is no column "b"`, "--cast")
	job.Cast = pairs{"b": "string"}
	f.load(job)
	f.Write("in/b.csv", "id\n2\n")
	f.refuse(where(job, "a <> 'test'"), merge.ErrBadData, `lacks "a"`, "IS NOT FALSE")
	f.load(where(job, "(a <> 'test') IS NOT FALSE"))
	f.wantRows(`1,"x","x"`, `2,null,"none"`)
}

func TestAnUpdateThatLacksAnInput(t *testing.T) {
	job := marked(deriving(keyed("id"), "total=price * qty"), "D")
	f := loaded(t, job, "id long, price long, qty long, note string", `1, 2, 3, "a"`, `2, 1, 1, "a"`)
	f.Write("in/b.csv", "id,note\n1,b\n")
	f.Write("in/c.csv", "op,id,qty\nD,2,1\n")
	f.load(job)
	f.wantRows(`1,2,3,"b",6`)
	f.Write("in/d.csv", "id,qty\n1,4\n")
	f.refuse(job, merge.ErrBadData, `lacks "price"`, "--on missing=null")
	job.On = on(merge.KindMissing, merge.ActionNull).On
	f.load(job)
	f.wantRows("1,null,4,null,null")
}

func TestADeleteMustBringAllOfADerivedKey(t *testing.T) {
	job := marked(without(deriving(keyed("k"), "k=concat_ws('-', shop, id)"), "shop"), "D")
	f := loaded(t, job, "shop string, id long", `"a", 1`)
	f.Write("in/b.csv", "op,id\nD,1\n")
	f.refuse(job, merge.ErrBadData, `lacks "shop"`)
}

func TestDerivedKeysOrdersAndMarkers(t *testing.T) {
	job := merge.Job{Key: []string{"user"}, OrderBy: "at", Exclude: []string{"email", "ms", "state"}}
	job = marked(deriving(job, "user=lower(email)", "at=timestamp_millis(ms)", "op=state = 'closed'", "q=6 div n"), "true")
	f := inMemory(t)
	f.Write("in/a.csv", "email,ms,state,n\nADA,2,open,1\nada,1,open,2\nBob,1,open,3\nBOB,5,closed,0\n")
	f.load(job)
	f.Write("in/b.csv", "email,ms,state,n\nbob,4,open,1\n")
	f.load(job)
	f.wantColumns("n long, user string, at timestamp, q long")
	equal(t, "rows", [2]int64{f.countWhere("true"), f.countWhere("user = 'ada' AND q = 6")}, [2]int64{1, 1})
}

func TestAFilterTakesADeletesNullsAndZerosForUnknown(t *testing.T) {
	job := where(marked(keyed("id"), "D"), "tenant IS NOT NULL AND tenant = 'a' AND n > 0 AND id <> 5")
	f := loaded(t, job, "id long, tenant string, n long", numbered(`%d, "a", 1`, 0, 5)...)
	f.Write("in/b.csv", "op,id,tenant,n\nD,0,,\nD,1,a,1\nD,2,\"\",0\nD,5,,\nD,6,b,\n")
	f.Write("in/c.csv", "op,id\nD,3\n")
	equal(t, "rows", f.load(job).Rows, merge.RowCounts{Deleted: 4, Filtered: 2})
	f.wantRows(`4,"a",1`)
}

func TestAFilterDropsNoDeleteOfALoadedKeyByAGuess(t *testing.T) {
	for _, mode := range []merge.Mode{merge.ModeMerge, merge.ModeSCD2} {
		job := where(marked(merge.Job{Mode: mode, Key: []string{"id"}}, "D"), "state = 'open'")
		f := inMemory(t)
		f.Write("in/a.csv", "op,id,state\nI,1,open\nI,2,open\n")
		f.Write("in/b.csv", "op,id,state\nD,9,gone\nD,1,gone\n")
		f.refuse(job, merge.ErrBadData, "b.csv, line 3", "OR op IN ('D')", "--key")
		f.load(from(job, "in/a.csv"))
		f.refuse(job, merge.ErrBadData, "b.csv, line 3")

		aside := f.clone(t)
		equal(t, "rows", aside.load(withQuarantine(job)).Rows, merge.RowCounts{Quarantined: 1, Filtered: 1})
		aside.wantAside("D,1,gone")

		ignoring := where(job, "state = 'open' AND op <> 'D'")
		equal(t, "rows", f.clone(t).load(ignoring).Rows, merge.RowCounts{Filtered: 2})
		wider := job
		wider.Key = []string{"id", "state"}
		equal(t, "rows", f.clone(t).load(wider).Rows, merge.RowCounts{Filtered: 2})
		rows := f.load(where(job, "state = 'open' OR op IN ('D')")).Rows
		equal(t, "rows deleted or closed", rows.Deleted+rows.Updated, 1)
	}
}

func TestFilteredDeletesBeyondMemoryAreAllLookedFor(t *testing.T) {
	const deletes = 100_000 // a few times what the least memory holds
	job := where(marked(keyed("id"), "D"), "state = 'open'")
	job.Memory = 64 << 20
	f := inMemory(t)
	f.Write("in/a.csv", fmt.Sprintf("op,id,state\nI,0,open\nI,%d,open\n", deletes-1))
	f.load(job)
	text := []byte("op,id,state\nD,0,gone\n")
	for id := range deletes {
		text = fmt.Appendf(text, "D,%d,gone\n", id)
	}
	f.Write("in/b.csv", string(text))
	f.refuse(job, merge.ErrBadData, "b.csv, line 2")
	equal(t, "rows", f.load(withQuarantine(job)).Rows, merge.RowCounts{Quarantined: 3, Filtered: deletes - 2})
	f.wantAside("D,0,gone", "D,0,gone", "D,99999,gone")
}

func TestASnapshotIsTheRowsThatAFilterKeeps(t *testing.T) {
	job := where(merge.Job{Key: []string{"id"}, DeleteMissing: true}, "open")
	f := loaded(t, job, "id long, open boolean", "1, true", "2, true")
	f.put("in/a.parquet", "id long, open boolean", "1, true", "2, false")
	f.load(job)
	f.wantRows("1,true")
	f.put("in/a.parquet", "id long, open boolean", "1, false")
	f.refuse(job, merge.ErrBadData, "no rows that --where keeps", "--allow-empty")
}

func TestExpressionsOnDebeziumEvents(t *testing.T) {
	job := debezium(excluding("id", "shop"))
	job = where(deriving(job, "k=concat_ws('-', shop, id)", "v=sha2(v, 256)"), "n > 0")
	job.Key = []string{"k"}
	f := inMemory(t)
	f.Write("in/a.jsonl", envelope("c", 1, `{"id":1,"shop":"a","v":"x","n":1}`)+"\n"+
		envelope("c", 2, `{"id":1,"shop":"b","v":"y","n":1}`))
	f.load(job)
	f.Write("in/b.jsonl", envelope("u", 3, `{"id":1,"shop":"a","v":"__debezium_unavailable_value","n":2}`)+"\n"+
		envelope("d", 4, `{"id":1,"shop":"b","v":"","n":0}`))
	f.load(job)
	equal(t, "rows", [2]int64{f.countWhere("true"), f.countWhere("k = 'a-1' AND n = 2 AND v = " + hashOf("x"))}, [2]int64{1, 1})
}

func TestAllOfASourcesColumnsMayBeInputs(t *testing.T) {
	job := without(deriving(merge.Job{}, "n=year + length(line)"), "line", "year")
	f := inMemory(t)
	for _, year := range []string{"2025", "2026"} {
		f.Write("in/year="+year+"/a.csv", "line\nab\n")
		f.load(job)
	}
	f.wantRows("2027", "2028")
}

func TestAConstantThatFailsIsAMistakeAndNoBadRow(t *testing.T) {
	f, job := inMemory(t), withQuarantine(merge.Job{})
	f.Write("in/a.csv", "id,day\n1,2026-01-31\n")
	f.refuse(where(job, "day > 'yesterday'"), merge.ErrUsage, "character 7", "a constant cannot be cast to date")
	f.refuse(deriving(job, "age=datediff(to_date('2026-02-30'), day)"), merge.ErrUsage, "character")
}

func TestMistakesInExpressionsNeedNoStore(t *testing.T) {
	for want, job := range map[string]merge.Job{
		`--where: lakemerge cannot evaluate it: at character 5`: {Where: "a = = 1"},
		"at character 5, the function lowr":                     deriving(merge.Job{}, "x=1 + lowr(a)"),
		`names "X" twice`:                                       deriving(merge.Job{}, "x=1", "X=2"),
		"--exclude p.zip":                                       deriving(merge.Job{}, "p.zip=md5(p.zip)"),
		`--exclude leaves out "email_hash"`:                     without(deriving(merge.Job{}, "email_hash=md5(email)"), "email*"),
		"CAST(... AS long)":                                     deriving(merge.Job{Cast: pairs{"x": "long"}}, "x=a"),
	} {
		job.Table, job.Sources = "table", []string{"in"}
		err := job.Validate()
		equal(t, want, classOf(err), merge.ErrUsage.Error())
		mentions(t, err.Error(), want)
	}
}
