package main

import (
	"bytes"
	goflag "flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

const samplesDir = "../../testdata"

var update = goflag.Bool("update", false, "rewrite the sample files and the scripts' expected output")

var samples = []struct {
	path, fields string
	rows         []string
}{
	{"orders/2026-01-01.parquet", "id:long,placed_at:timestamp,qty:integer,price:decimal(10,2),coupon:string,address:struct<city:string>", []string{
		`{"id":1,"placed_at":"2026-01-01T09:15:00Z","qty":2,"price":"19.90","coupon":"NEWYEAR","address":{"city":"Lyon"}}`,
		`{"id":2,"placed_at":"2026-01-01T12:40:00Z","qty":1,"price":"250.00","address":{"city":"Porto"}}`,
		`{"id":3,"placed_at":"2026-01-01T18:05:00Z","qty":12,"price":"3.25"}`,
	}},
	{"orders/2026-01-02.parquet", "id:long,placed_at:timestamp,qty:integer,price:decimal(10,2),coupon:string,address:struct<city:string>,channel:string", []string{
		`{"id":4,"placed_at":"2026-01-02T08:00:00Z","qty":1,"price":"74.50","address":{"city":"Kraków"},"channel":"web"}`,
		`{"id":5,"placed_at":"2026-01-02T16:20:00Z","qty":3,"price":"19.90","coupon":"NEWYEAR","address":{"city":"Lyon"},"channel":"app"}`,
	}},
	{"orders/2026-01-03.parquet", "id:long,placed_at:timestamp,qty:long,price:decimal(10,2),address:struct<city:string>,channel:string", []string{
		`{"id":6,"placed_at":"2026-01-03T07:30:00Z","qty":3000000000,"price":"0.01","address":{"city":"Rotterdam"},"channel":"wholesale"}`,
		`{"id":7,"placed_at":"2026-01-03T21:10:00Z","qty":1,"price":"8.00","address":{"city":"Porto"},"channel":"web"}`,
	}},
	{"orders/2026-01-04.parquet", "id:long,placed_at:timestamp,qty:long,price:decimal(10,2),address:struct<city:string,zip:string>,channel:string", []string{
		`{"id":8,"placed_at":"2026-01-04T10:45:00Z","qty":4,"price":"3.25","address":{"city":"Dresden","zip":"01067"},"channel":"app"}`,
		`{"id":9,"placed_at":"2026-01-04T11:00:00Z","qty":2,"price":"74.50","address":{"city":"Lyon","zip":"69002"},"channel":"web"}`,
		`{"id":10,"placed_at":"2026-01-04T23:59:00Z","qty":1,"price":"250.00","channel":"store"}`,
	}},
	{"narrowed/2026-01-05.parquet", "id:integer,placed_at:timestamp,qty:long,price:decimal(10,2),address:struct<city:string,zip:string>,channel:string", []string{
		`{"id":11,"placed_at":"2026-01-05T09:00:00Z","qty":5,"price":"8.00","address":{"city":"Turin","zip":"10121"},"channel":"web"}`,
	}},
}

// TestSamples holds the files of the README to their definitions. With -update it writes them.
func TestSamples(t *testing.T) {
	for _, s := range samples {
		kept, fresh := filepath.Join(samplesDir, s.path), filepath.Join(t.TempDir(), s.path)
		if *update {
			fresh = kept
		}
		if err := writeRows(fresh, s.fields, s.rows...); err != nil {
			t.Fatal(err)
		}
		if !array.TableEqual(readParquet(t, kept), readParquet(t, fresh)) {
			t.Errorf("%s differs from its definition; run this test with -update", s.path)
		}
	}
}

func readParquet(t *testing.T, path string) arrow.Table {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(content), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		t.Fatal(err)
	}
	return table
}
