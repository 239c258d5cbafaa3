package sqlexpr

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	_ "github.com/lakemerge/lakemerge/testdata/seeded"
)

func drawCondition(t *rapid.T, depth int) string {
	pick := func(choices string) string { return rapid.SampledFrom(strings.Split(choices, "|")).Draw(t, "part") }
	operand := func() string {
		return pick("a|a|b|b|0|1|2|1.5|1e0|NULL|a + 1|-b|coalesce(a, 1)|CAST(a AS BOOLEAN)::int|" +
			"CAST(a AS DECIMAL(5, 1))|TRY_CAST(a * 100 AS TINYINT)|CAST(b AS STRING)|CAST(a AS FLOAT)")
	}
	switch kind := rapid.IntRange(0, 3+3*min(depth, 1)).Draw(t, "kind"); kind {
	case 0, 1:
		return operand() + pick(" = | <> | < | <= | > | >= | <=> ") + operand()
	case 2:
		return operand() + pick(" IS NULL| IS NOT NULL")
	case 3:
		return fmt.Sprintf("%s %s (%s, %s)", operand(), pick("IN|NOT IN"), operand(), operand())
	case 4:
		return fmt.Sprintf(pick("NOT (%s)|(%s) IS NULL|(%s) = false|(%s) IS NOT TRUE"), drawCondition(t, depth-1))
	default:
		return "(" + drawCondition(t, depth-1) + pick(") AND (|) OR (") + drawCondition(t, depth-1) + ")"
	}
}

// drawColumn appends rows, and returns a range that is true of them but may know less than it could.
func drawColumn(t *rapid.T, v *column.Vector, rows int) datafile.Range {
	const null = -2
	var values []int64
	for _, n := range rapid.SliceOfN(rapid.Int64Range(null, 2), rows, rows).Draw(t, "values") {
		if n == null {
			v.AppendNulls(1)
		} else {
			Append(v, longType, integer(n))
			values = append(values, n)
		}
	}
	knows := func() bool { return rapid.IntRange(0, 4).Draw(t, "knows") < 4 }
	r := datafile.Range{NoNulls: len(values) == rows && knows(), NoValues: len(values) == 0 && knows()}
	if len(values) > 0 && knows() {
		r.Ends = column.Longs([]int64{slices.Min(values), slices.Max(values)}).Values
	}
	return r
}

func TestRangesNeverRuleOutARowThatMatches(t *testing.T) {
	schema := protocol.StructOf(protocol.Optional("a", longType), protocol.Optional("b", longType))
	rapid.Check(t, func(t *rapid.T) {
		batch := column.NewBatch(schema)
		batch.Rows = rapid.IntRange(1, 3).Draw(t, "rows")
		ranges := []datafile.Range{drawColumn(t, &batch.Vectors[0], batch.Rows), drawColumn(t, &batch.Vectors[1], batch.Rows)}
		for range 30 {
			text := drawCondition(t, 2)
			condition, err := Scope{Schema: schema}.Condition(text)
			if err != nil {
				t.Fatal(err)
			}
			if condition.CouldHold(func(leaf int) datafile.Range { return ranges[leaf] }) {
				continue
			}
			for row := range batch.Rows {
				if value, err := condition.Eval(NewRows(batch), row); err == nil && value.IsTrue() {
					t.Fatalf("%s was ruled out, and holds in row %d", text, row)
				}
			}
		}
	})
}

func TestBoundsNeverRuleOutAStringWithThePrefix(t *testing.T) {
	schema, texts := protocol.StructOf(protocol.Optional("s", stringType)), rapid.StringMatching("[a%é1]{0,3}")
	rapid.Check(t, func(t *rapid.T) {
		sorted := slices.Sorted(slices.Values(rapid.SliceOfN(texts, 3, 3).Draw(t, "texts")))
		var bounds datafile.Range
		bounds.Ends.AppendString(sorted[0])
		bounds.Ends.AppendString(sorted[2])
		batch := column.NewBatch(schema)
		Append(&batch.Vectors[0], stringType, String(sorted[1]))
		for _, form := range []string{
			"s LIKE '%s%%'", "s LIKE '%s_'", "s LIKE 'a!%%%s' ESCAPE '!'", "s NOT LIKE '%s'", "s ILIKE 'A%s'",
			"startswith(s, '%s')", "NOT startswith(s, '%s')", "startswith(s, 1) -- %s",
		} {
			text := fmt.Sprintf(form, texts.Draw(t, "prefix"))
			condition, err := Scope{Schema: schema}.Condition(text)
			if err != nil {
				t.Fatal(err)
			}
			value, _ := condition.Eval(NewRows(batch), 0)
			if value.IsTrue() && !condition.CouldHold(func(int) datafile.Range { return bounds }) {
				t.Fatalf("%s was ruled out, and holds for %q", text, sorted[1])
			}
		}
	})
}
