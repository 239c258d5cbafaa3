package register_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func TestGlueGetsHiveTypes(t *testing.T) {
	f := with(newGlue(t))
	job := f.job("{\"day\":\"a\",\"n\":1,\"area\":2,\"at\":\"2026-01-31 10:00:00\",\"a b\":[{\"x`>,y:z\":1.5,\"two\\nlines\":true}]}")
	job.PartitionBy, job.Cast = []string{"area", "day"}, map[string]string{"n": "byte", "area": "decimal(5,1)"}
	f.load(job, merge.EntryCreated)
	equal(t, "columns", text(f.columns()), `[{"Name":"n","Type":"tinyint"},{"Name":"at","Type":"timestamp"},`+
		"{\"Name\":\"a b\",\"Type\":\"array<struct<`x``>,y:z`:double,`two lines`:boolean>>\"},"+
		`{"Name":"area","Type":"decimal(5,1)"},{"Name":"day","Type":"string"}]`)
	equal(t, "parameters", text(f.entry["Parameters"]),
		`{"EXTERNAL":"TRUE","spark.sql.sources.provider":"delta","table_type":"DELTA"}`)

	long := merge.Alteration{Comment: map[string]string{"n": "a\n" + strings.Repeat("😀", 200)}}
	f.alter(long, merge.EntryUpdated)
	f.alter(long, merge.EntryUnchanged)
	equal(t, "comment", f.columns()[0]["Comment"].(string), "a "+strings.Repeat("😀", 126))
}

func TestGlueEntryOfSparkBecomesOneForAthenaToo(t *testing.T) {
	f := with(newGlue(t))
	f.entry = clone(object{
		"Name": "orders", "Owner": "hadoop", "Retention": 3, "TableType": "EXTERNAL_TABLE",
		"Parameters": object{"spark.sql.sources.provider": "DELTA"},
		"StorageDescriptor": object{
			"Location":  "s3://warehouse/orders-__PLACEHOLDER__",
			"SerdeInfo": object{"Parameters": object{"path": f.table}},
			"Columns":   []object{{"Name": "col", "Type": "array<string>"}, {"Name": "id", "Parameters": object{"pii": "no"}}},
		},
	})
	want := clone(f.entry)
	want["PartitionKeys"] = []any{}
	descriptor := want["StorageDescriptor"].(object)
	descriptor["Location"] = f.table
	descriptor["Columns"] = []object{{"Name": "id", "Type": "bigint", "Parameters": object{"pii": "no"}}}
	f.load(f.job(`{"id":1}`), merge.EntryUpdated)
	equal(t, "the entry", text(f.entry), text(want))

	f.entry["TargetTable"] = object{"DatabaseName": "theirs", "Name": "t"}
	f.wantRefusal(f.job(`{"id":2}`), "link to theirs.t")
}

func TestGlueKeepsTheParametersOfAPartitionColumn(t *testing.T) {
	f := with(newGlue(t))
	f.entry = clone(object{
		"Name": "orders", "Parameters": object{"table_type": "DELTA"},
		"StorageDescriptor": object{
			"Location": f.table,
			"Columns":  []object{{"Name": "area", "Parameters": object{"pii": "no"}}, {"Name": "day", "Parameters": object{}}},
		},
	})
	job := f.job(`{"id":1,"area":"a","day":"b"}`)
	job.PartitionBy = []string{"area", "day"}
	f.load(job, merge.EntryUpdated)
	f.load(job, merge.EntryUnchanged)
	equal(t, "columns", text(at(f.entry, "StorageDescriptor", "Columns")),
		`[{"Name":"id","Type":"bigint"},{"Name":"area","Parameters":{"pii":"no"},"Type":"string"}]`)
	equal(t, "partition keys", text(f.entry["PartitionKeys"]), `[{"Name":"day","Type":"string"}]`)
}

func TestAServerOfS3IsNotTakenForGlue(t *testing.T) {
	f := with(newGlue(t))
	os.Unsetenv("AWS_ENDPOINT_URL_GLUE")
	f.onCall(func(_ string, w http.ResponseWriter) bool {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, "<Error><Code>BadRequest</Code></Error>")
		return true
	})
	f.wantRefusal(f.job(`{"id":1}`), f.url+"/other does not answer as Glue", "AWS_ENDPOINT_URL_GLUE")
}
