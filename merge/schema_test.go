package merge_test

import (
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakemerge/lakemerge/merge"
)

func TestPolicy(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, qty integer, v string", `1,1,"a"`)
	f.load(merge.Job{Strict: true})
	f.put("add/a.parquet", "id long, qty integer, v string, new long", `2,2,"b",2`)
	f.put("narrow/a.parquet", "id integer, qty integer, v string", `3,3,"c"`)
	f.put("all/a.parquet", "id integer, qty long, v boolean, new long", `4,4,true,4`)

	report := f.refuse(from(on(merge.KindAdd, merge.ActionHold), "all"), merge.ErrRejected, "all/a.parquet", "--cast")
	var changes []string
	for _, c := range report.Changes {
		changes = append(changes, strings.Join([]string{string(c.Kind), c.Column, c.From, c.To, string(c.Action)}, " "))
	}
	sameLines(t, "changes", changes, []string{
		"narrow id long integer reject", "widen qty integer long apply", "incompatible v string boolean reject", "add new  long hold",
	})
	equal(t, "status", report.Status, merge.StatusRejected)
	equal(t, "status", f.refuse(from(on(merge.KindAdd, merge.ActionHold), "add"), merge.ErrHeld, "new").Status, merge.StatusHeld)
	f.refuse(merge.Job{Strict: true, Sources: []string{"add"}}, merge.ErrRejected, "new")

	f.load(from(on(merge.KindAdd, merge.ActionIgnore), "add"))
	f.load(from(on(merge.KindNarrow, merge.ActionUpcast), "narrow"))
	f.wantRows(`1,1,"a"`, `2,2,"b"`, `3,3,"c"`)
}

func TestWidening(t *testing.T) {
	f := inMemory(t)
	f.put("in/a.parquet", "id long, l [{n integer}]", `1,[{"n":1}]`)
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long, l [{n long}]", `2,[{"n":5000000000}]`)
	f.refuse(merge.Job{MaxRewrite: 1}, merge.ErrRejected, "l.element.n", "--max-rewrite", "typeWidening")

	twin := f.clone(t)
	equal(t, "files rewritten", twin.load(merge.Job{MaxRewrite: 1, EnableFeatures: []string{"typeWidening"}}).Files.Removed, 0)
	mentions(t, twin.Snapshot().Metadata().SchemaString, "delta.typeChanges")
	equal(t, "files rewritten", f.load(merge.Job{}).Files.Removed, 1)
	f.wantStoredTypes()
	for _, f := range []*fixture{f, twin} {
		f.put("in/late.parquet", "id long, l [{n integer}]", `3,[]`)
		f.load(merge.Job{})
		f.wantColumns("id long, l [{n long}]")
		f.wantRows(`1,[{"n":1}]`, `2,[{"n":5000000000}]`, `3,[]`)
	}
}

func TestCastIncludeAndExclude(t *testing.T) {
	f := inMemory(t)
	job := merge.Job{Cast: map[string]string{"QTY": "byte", "zip": "string"}, Exclude: []string{"secret"}}
	f.put("in/a.parquet", "qty long, zip long, secret string", `1,501,"s"`, `300,502,"s"`)
	f.refuse(job, merge.ErrBadData, "in/a.parquet", "row 2", "qty", "300", "byte")
	f.put("in/a.parquet", "qty long, zip long, secret string", `1,501,"s"`)
	f.Write("in/b.csv", "qty,zip,secret\n2,00502,s\n")
	f.load(job)
	f.put("in/c.arrow", "zip string, other long", `"503",1`)
	f.load(merge.Job{Include: []string{"zip"}})
	f.wantColumns("qty byte, zip string")
	f.wantRows(`1,"501"`, `2,"00502"`, `null,"503"`)
}

func TestTimestampsWithoutAZone(t *testing.T) {
	if _, err := time.LoadLocation("Europe/Berlin"); err != nil {
		t.Skip("no time zone database")
	}
	f := inMemory(t)
	f.put("in/a.parquet", "id long", "0")
	f.load(merge.Job{})
	f.put("in/b.parquet", "id long, at timestamp_ntz", `1,"2026-07-01 12:00:00"`)
	f.Write("in/c.csv", "id,at\n2,2026-01-01 12:00:00\n")
	f.refuse(merge.Job{}, merge.ErrRejected, "--enable-feature timestampNtz", "--timezone")

	naive := f.clone(t)
	naive.load(merge.Job{EnableFeatures: []string{"timestampNtz"}})
	naive.wantColumns("id long, at timestamp_ntz")
	naive.wantRows("0,null", `1,"2026-07-01 12:00:00"`, `2,"2026-01-01 12:00:00"`)

	berlin := merge.Job{Timezone: "Europe/Berlin"}
	f.load(berlin)
	f.wantColumns("id long, at timestamp")
	f.wantRows("0,null", `1,"2026-07-01 10:00:00Z"`, `2,"2026-01-01 11:00:00Z"`)
	f.put("in/d.parquet", "id long, at timestamp_ntz", `3,"2026-03-29 02:30:00"`)
	f.refuse(berlin, merge.ErrBadData, "in/d.parquet", "row 1", "02:30")
}

func TestNanosecondsNeedConsent(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ns, Nullable: true}}, nil)
	for _, name := range []string{"in/a.parquet", "in/a.arrow"} {
		f := inMemory(t)
		f.putArrow(name, schema, 2, []string{"null", `"2026-01-01 00:00:00Z"`, `"2026-01-01 00:00:00.000001999Z"`})
		f.refuse(merge.Job{}, merge.ErrBadData, name, "row 3", "column at", "--truncate-nanos")
		f.load(merge.Job{TruncateNanos: true})
		f.wantRows("null", `"2026-01-01 00:00:00Z"`, `"2026-01-01 00:00:00.000001Z"`)
	}
}

func TestNormalizeNames(t *testing.T) {
	f := inMemory(t)
	job := merge.Job{NormalizeNames: true, Key: []string{"order_id"}, Exclude: []string{"internal_note"}}
	f.Write("in/sales region=north/a.jsonl", `{"order id":1,"Zip (home)":"x","internal note":1,"to":{"first name":"Ann"}}`)
	f.load(job)
	f.Write("in/b.csv", "Order ID,zip (home)\n1,501\n")
	f.load(job)
	f.wantColumns("order_id long, Zip_home string, to {first_name string}, sales_region string")
	f.wantRows(`1,"501",{"first_name":"Ann"},"north"`)

	f.Write("in/c.csv", "order id,order;id\n2,3\n")
	job.Text.Delimiter = ","
	f.refuse(job, merge.ErrRejected, "order_id")
}

func TestAwkwardNamesAreWarnedOfOnce(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id,unit price\n1,2\n")
	mentions(t, strings.Join(f.load(merge.Job{}).Warnings, "\n"), "unit price", "Spark", "--normalize-names")
	f.Write("in/b.csv", "id,unit price\n2,3\n")
	equal(t, "warnings of the next load", len(f.load(merge.Job{}).Warnings), 0)
}
