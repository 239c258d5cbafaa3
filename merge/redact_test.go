package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func TestTheQuarantineHoldsWhatTheTableWouldHave(t *testing.T) {
	const header = "n,a,s,b,c\n1,a,x,b,c\n"
	const first = `{"n":1,"s":"x","p":{"a":1,"s":"x"},"l":[{"a":1,"s":"x"}]}` + "\n"
	hash := `{"s":` + hashOf("secret") + "}"
	excluded, masked := without(merge.Job{}, "s"), deriving(merge.Job{}, "s=sha2(s, 256)")
	nested := without(merge.Job{}, "s", "p.s", "l.s")
	dated := without(deriving(merge.Job{}, "d=to_date(s)"), "s")
	for _, c := range []struct {
		job             merge.Job
		content         string
		record, derived string
		isPartial       bool
	}{
		{excluded, header + `x,"a,""",secret,b,"c"`, `x,"a,""",,b,"c"`, "null", false},
		{masked, header + `x,a,"secret",b,c`, "x,a,,b,c", hash, false},
		{excluded, header + "2,a,sec,secret,b,c", "2,a,,,b,c", "null", true},
		{excluded, header + "2,secret,b,c", "2,,,c", "null", true},
		{masked, header + "2,a,secret,b,c,3,a,secret,b,c", "2,a,,,,,,,b,c", "null", true},
		{excluded, header + `2,"a"a,secret,b,c`, "2,,,,", "null", true},
		{without(merge.Job{}, "n_*"), header + "2,a", "2,a", "null", false},
		{nested, first + `{"n":"x", "S":"secret","p":{"a":1.50,"s":"secret"},"l":[{"s":["secret"]},{"a":2}],"new":{}}`,
			`{"n":"x","p":{"a":1.50},"l":[{},{"a":2}],"new":{}}`, "null", false},
		{nested, first + `{"n":"x", "p":null}`, `{"n":"x", "p":null}`, "null", false},
		{nested, first + `{"n":2,"p":{"a":1,"q":"secret"},"s":"secret`, `{"n":2}`, "null", true},
		{masked, first + `{"n":"x","s":"secret"}`, `{"n":"x"}`, hash, false},
		{without(deriving(merge.Job{}, "h=md5(s)"), "s"), `{"n":1}` + "\n" + `{"n":"x","s":"secret"}`,
			`{"n":"x"}`, `{"h":"5ebe2294ecd0e0f08eab7690d2a6ee69"}`, false},
		{masked, first + `["secret"]`, "", "null", true},
		{dated, "n,s\n1,2026-01-31\nx,2026-02-01", "x,", `{"d":"2026-02-01"}`, false},
		{dated, "n,s\n1,2026-01-31\n2,soon", "2,soon", "null", false},
		{where(excluded, "s <> 'secret'"), header + "x,a,secret,b,c\ny,a,z,b,c", "y,a,,b,c", "null", false},
	} {
		t.Run(c.record, func(t *testing.T) {
			f, job := inMemory(t), withQuarantine(c.job)
			job.Cast = pairs{"n": "long"}
			f.Write("in/a."+map[bool]string{false: "csv", true: "jsonl"}[c.content[0] == '{'], c.content+"\n")
			report := f.load(job)
			f.wantAside(c.record)
			row := f.asideRows()[0]
			equal(t, "derived", jsonOf(row.Derived), c.derived)
			equal(t, "is partial", row.Partial, c.isPartial)
			equal(t, "is warned of", strings.Contains(fmt.Sprint(report.Warnings), "keep the file"), c.isPartial)
			equal(t, "a leak", strings.Contains(f.Read(f.List("bad")[0])+jsonOf(report), "secret"), false)
		})
	}
}

func TestADroppedColumnStaysOutOfTheQuarantineAndTheRescuedValues(t *testing.T) {
	const columns = "n long, pin string, l [{a long, pin string}]"
	dropped := func() *fixture {
		f := loaded(t, merge.Job{Properties: positiveQty}, "qty long, "+columns, `1,1,"x",[{"a":1,"pin":"x"}]`)
		f.alter(merge.Alteration{Rename: pairs{"pin": "code"}})
		f.alter(merge.Alteration{Drop: []string{"code", "l.element.pin"}, Purge: true})
		return f
	}
	const record = `{"qty":1,"n":2,"pin":"secret","l":[{"a":"odd","pin":"secret"}]}`

	f := dropped()
	f.Write("in/b.csv", "qty,n,pin,l\n1,odd,secret,[]\n"+`1,odd,,"[{""pin"":""secret""}]"`+"\n")
	f.Write("in/c.jsonl", record)
	f.put("in/d.parquet", "qty long, "+columns, `-1,3,"secret",[{"a":3,"pin":"secret"}]`)
	f.Write("in/e.json", "["+record)
	report := f.load(withQuarantine(merge.Job{}))
	f.wantAside("1,odd,,[]", "1,odd,,", `{"qty":1,"n":2,"l":[{"a":"odd"}]}`, `{"qty":-1,"n":3,"l":[{"a":3}]}`)
	equal(t, "files set aside", report.Files.Quarantined, 1)
	for _, name := range f.List("bad") {
		equal(t, "a leak in "+name, strings.Contains(f.Read(name), "secret"), false)
	}

	f = dropped()
	f.Write("in/c.jsonl", record)
	f.load(rescuing(merge.Job{}))
	f.wantRescued("n", "1", `2 {"l":[{"a":"odd"}]}`)
}

func TestAnIgnoredOrDeclinedColumnStaysOutOfTheQuarantine(t *testing.T) {
	for _, action := range []merge.Action{"ignore", "hold"} {
		f := loaded(t, merge.Job{}, "n long, s {a long}", `1,{"a":1}`)
		f.Write("in/b.csv", "n,pin\n2,secret\nodd,secret\n")
		f.Write("in/c.csv", "n,pin\nworse,secret\n")
		f.Write("in/d.jsonl", `{"n":3,"s":{"a":3,"pin":"secret"}}`+"\n"+`{"n":"odd","s":{"a":4,"pin":"secret"}}`)
		job := withQuarantine(on("add", action))
		if action == "hold" {
			f.decide(f.hold(job), false)
		}
		f.load(job)
		f.wantRows(`1,{"a":1}`, "2,null", `3,{"a":3}`)
		f.wantAside("odd,", "worse,", `{"n":"odd","s":{"a":4}}`)
	}
}

func TestADeclinedColumnStaysOutWhereOnlyBadRowsHaveIt(t *testing.T) {
	f, job := loaded(t, merge.Job{}, "n long", "1"), withQuarantine(on("add", "hold"))
	f.Write("in/b.csv", "n,pin\n2,secret\n")
	f.decide(f.hold(job), false)
	f.load(job)
	f.Write("in/c.jsonl", `{"n":3}`+"\n"+`{"n":"odd","pin":"secret"}`)
	f.load(job)
	f.wantAside(`{"n":"odd"}`)
}

func TestAnIgnoredColumnStaysOutWhereOnlyBadRowsHaveIt(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, s {a long}, l [{b long}], m map<string,long>", "1,null,null,null")
	f.Write("in/b.jsonl", `{"id":2}`+"\n"+
		`{"id":"odd","op":"D","pin":"secret","s":{"a":1,"pin":"secret"},"l":[{"b":2,"pin":"secret"}],"m":{"k":3}}`)
	job := marked(on("add", "ignore"), "D")
	job.Key = []string{"id"}
	f.Write("in/c.jsonl", `{"id":3,"op":"U"}`)
	f.load(withQuarantine(job))
	f.wantAside(`{"id":"odd","op":"D","s":{"a":1},"l":[{"b":2}],"m":{"k":3}}`)
}

func TestAnIgnoredFieldStaysOutOfACellThatHoldsJSON(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, s {a long}, l [{a long}], m map<string,long>", "1,null,null,null")
	f.Write("in/b.csv", "id,s,l,m\n2,,,\n"+
		`odd,"{""pin"":""secret""}","[{""a"":1,""pin"":""secret""}]","{""k"":3}"`)
	f.load(withQuarantine(on("add", "ignore")))
	f.wantAside(`odd,,,"{""k"":3}"`)
}

func TestATableWithADeclinedColumnCopiesNoFile(t *testing.T) {
	f, job := loaded(t, merge.Job{}, "n long", "1"), withQuarantine(on("add", "hold"))
	f.Write("in/b.csv", "n,pin\n2,secret\n")
	f.decide(f.hold(job), false)
	f.Write("in/c.json", `[{"n":4,"pin":"secret"`)
	equal(t, "files set aside", f.load(job).Files.Quarantined, 1)
	for _, name := range f.List("bad") {
		equal(t, "a leak in "+name, strings.Contains(f.Read(name), "secret"), false)
	}
}

func TestAJobThatIgnoresNewColumnsCopiesNoFile(t *testing.T) {
	f := loaded(t, merge.Job{}, "n long", "1")
	f.Write("in/b.json", `[{"n":4,"pin":"secret"`)
	report := f.load(withQuarantine(on("add", "ignore")))
	equal(t, "files set aside", report.Files.Quarantined, 1)
	for _, name := range f.List("bad") {
		equal(t, "a leak in "+name, strings.Contains(f.Read(name), "secret"), false)
	}
}

func TestABadRowKeepsAMarkerThatTheTableHasDropped(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long, op string", `1,"I"`)
	f.alter(merge.Alteration{Drop: []string{"op"}})
	f.Write("in/b.csv", "id,op\nodd,D\n")
	f.load(withQuarantine(marked(keyed("id"), "D")))
	f.wantAside("odd,D")
}

func TestATypedRowKeepsTheInputThatAnExpressionFailsOn(t *testing.T) {
	f := inMemory(t)
	job := without(deriving(withQuarantine(merge.Job{}), "d=to_date(day)", "h=sha2(p.s, 256)"), "day", "p.s")
	f.put("in/a.parquet", "n long, day string, p {a long, s string}", `1,"2026-01-31",null`, `2,"soon",{"a":1,"s":"secret"}`)
	f.load(job)
	f.wantAside(`{"n":2,"day":"soon","p":{"a":1}}`)
	equal(t, "derived", jsonOf(f.asideRows()[0].Derived), `{"h":`+hashOf("secret")+"}")
}

func TestAQuarantinedEventKeepsItsEnvelope(t *testing.T) {
	job := deriving(withQuarantine(debezium()), "s=sha2(s, 256)")
	job.Properties, job.Include = positiveQty, []string{"id", "qty"}
	f := inMemory(t)
	bad := envelope("c", 2, `{"id":2,"qty":-2,"s":"secret","other":"secret"}`)
	f.Write("in/a.jsonl", envelope("c", 1, `{"id":1,"qty":1,"s":"x"}`)+"\n"+bad)
	f.load(job)
	f.wantAside(strings.Replace(envelope("c", 2, `{"id":2,"qty":-2}`), `"before":null,`, "", 1))
	equal(t, "derived", jsonOf(f.asideRows()[0].Derived), `{"s":`+hashOf("secret")+"}")
}

func TestNoMessageQuotesAMaskedValue(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		job     merge.Job
	}{
		"title":       {"Export for secret person\n\nid,pin,n\n1,x,1\n", merge.Job{}},
		"footer":      {"id,pin\n1,x\n2,secret\n", merge.Job{Text: merge.TextOptions{SkipFooter: 1}}},
		"no header":   {"1,secret\n2,x\n", merge.Job{}},
		"totals":      {"id,pin,n\n1,x,1\n2,y,2\nTotal,secret,3\n", merge.Job{}},
		"cast":        {"id,pin\n1,secret\n", merge.Job{Cast: pairs{"pin": "long"}}},
		"quotes":      {"id,pin\n1,\"secret\"x\n", merge.Job{}},
		"other bytes": {"id,pin\n1,secret\xff\n", merge.Job{}},
		"typed cast":  {"", merge.Job{Cast: pairs{"pin": "long"}}},
	} {
		t.Run(name, func(t *testing.T) {
			for job, isQuoted := range map[*merge.Job]bool{&c.job: true, new(deriving(c.job, "pin=md5(string(pin))")): false} {
				f := inMemory(t)
				if c.content == "" {
					f.put("in/a.parquet", "id long, pin string", `1,"secret"`)
				} else {
					f.Write("in/a.csv", c.content)
				}
				report, _ := f.try(*job)
				equal(t, jsonOf(report), strings.Contains(jsonOf(report), "secret"), isQuoted)
			}
		})
	}
	f := inMemory(t)
	f.Write("in/a.csv", "id,pin\nA-7,secret\n")
	f.refuse(deriving(merge.Job{Cast: pairs{"id": "long"}}, "pin=md5(pin)"), merge.ErrBadData, `"A-7"`)
}
