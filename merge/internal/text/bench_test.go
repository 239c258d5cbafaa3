package text

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

const orderFields = "id:long,customer:long,quantity:integer,channel:string,price:decimal(12,2),discount:double,weight:double," +
	"status:string,region:string,reference:string,comment:string,day:date,at:timestamp,gift:boolean"

func orders(format Format, rows int) string {
	var names, members []string
	for _, f := range typeOf(orderFields).Fields {
		quote := strings.Repeat(`"`, oneIf(f.Type.Kind >= protocol.String))
		names, members = append(names, f.Name), append(members, fmt.Sprintf("%q:%s%%v%[2]s", f.Name, quote))
	}
	var out strings.Builder
	row := "{" + strings.Join(members, ",") + "}\n"
	if format == CSV {
		row = strings.Repeat(",%v", len(names))[1:] + "\n"
		out.WriteString(strings.Join(names, ",") + "\n")
	}
	r := rand.New(rand.NewPCG(1, 2))
	for id := range rows {
		at := time.UnixMicro(1.7e15 + r.Int64N(1e14)).UTC()
		fmt.Fprintf(&out, row, id, r.IntN(1e6), r.IntN(50), []string{"web", "shop"}[r.IntN(2)], float64(r.IntN(1e7))/100, float64(r.IntN(30))/100, r.Float64(),
			[]string{"new", "paid", "returned"}[r.IntN(3)], fmt.Sprint("region-", r.IntN(8)), fmt.Sprint("R-", r.Int64()), "leave it at the back door"[:r.IntN(25)],
			at.Format(time.DateOnly), at.Format("2006-01-02T15:04:05.000000Z"), r.IntN(10) == 0)
	}
	return out.String()
}

// BenchmarkLoad measures all three steps. Run it with -cpu 1 for the speed of a core.
func BenchmarkLoad(b *testing.B) {
	lines := orders(JSONLines, 200_000)
	files := map[Format]string{CSV: orders(CSV, 400_000), JSONLines: lines, JSON: "[" + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",") + "]"}
	for _, format := range []Format{CSV, JSONLines, JSON} {
		for _, sample := range []bool{true, false} {
			b.Run(fmt.Sprintf("%s/sample=%v", format, sample), func(b *testing.B) {
				benchmarkLoad(b, inputOf("in."+string(format), files[format]), typeOf(orderFields), sample)
			})
		}
	}
}

// BenchmarkWide shows that a byte costs about the same, however many columns there are.
func BenchmarkWide(b *testing.B) {
	for _, format := range []Format{CSV, JSONLines} {
		for _, columns := range []int{50, 500, 5000} {
			b.Run(fmt.Sprintf("%s/%d", format, columns), func(b *testing.B) {
				var names, cells, members []string
				for i := range columns {
					value := []string{"123456", "0.25", `"text"`}[i%3]
					names, cells = append(names, fmt.Sprintf("c%04d", i)), append(cells, strings.Trim(value, `"`))
					members = append(members, fmt.Sprintf(`"c%04d":%s`, i, value))
				}
				header, row := strings.Join(names, ",")+"\n", strings.Join(cells, ",")+"\n"
				if format == JSONLines {
					header, row = "", "{"+strings.Join(members, ",")+"}\n"
				}
				content := header + strings.Repeat(row, 64<<20/len(row))
				benchmarkLoad(b, inputOf("in."+string(format), content), typeOf(""), true)
			})
		}
	}
}

func benchmarkLoad(b *testing.B, input Input, known protocol.Type, sample bool) {
	settings, _ := NewSettings(Options{})
	b.SetBytes(input.Size)
	batches := 0
	for b.Loop() {
		p, err := Inspect(b.Context(), input, known, settings, sample)
		if err != nil {
			b.Fatal(err)
		}
		schemas, err := Resolve([]*Profile{p}, known)
		if err != nil {
			b.Fatal(err)
		}
		if err := p.Read(b.Context(), schemas[0], func(*column.Batch, []int64) error { batches++; return nil }, nil, nil); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(batches)/float64(b.N), "batches/op")
}
