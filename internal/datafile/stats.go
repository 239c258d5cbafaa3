package datafile

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// object is a JSON object of statistics, nested like the schema.
type object map[string]any

func (o object) set(path []string, value any) {
	for _, name := range path[:len(path)-1] {
		inner, ok := o[name].(object)
		if !ok {
			inner = object{}
			o[name] = inner
		}
		o = inner
	}
	o[path[len(path)-1]] = value
}

// statistics are those of an add action. Least and Most are nil once they have been given up.
type statistics struct {
	Rows  int64  `json:"numRecords"`
	Least object `json:"minValues,omitempty"`
	Most  object `json:"maxValues,omitempty"`
	Nulls object `json:"nullCount,omitempty"`
	Tight *bool  `json:"tightBounds,omitempty"`
}

func (s *statistics) add(leaf *layoutLeaf, b *bounds) {
	s.Nulls.set(leaf.path, b.nulls)
	if leaf.Type.Kind == protocol.Binary || b.nulls == s.Rows {
		return
	}
	least, most := leaf.jsonBounds(b)
	if b.nan && len(leaf.path) == 1 {
		// A minimum must be given, for the sake of the others. With the true one, pyarrow would
		// take `x > 0` to hold for every row, NaN included.
		least, s.Tight = jsonFloat(math.Inf(-1)), new(false)
	}
	s.Least = s.Least.withBound(leaf.path, least)
	s.Most = s.Most.withBound(leaf.path, most)
}

// withBound enters a bound, which is nil if there is none. A top-level column without one costs the
// whole object: delta-rs hands the gap to pyarrow as null, and before version 27 that skips the file.
func (o object) withBound(path []string, bound any) object {
	if o == nil || bound == nil && len(path) == 1 {
		return nil
	}
	if bound != nil {
		o.set(path, bound)
	}
	return o
}

// Stats returns the statistics of the rows written, as an add action holds them: for the columns that
// the table's properties choose, and for the clustering columns, whose paths have physical names.
func (w *Writer) Stats(properties protocol.Properties, clustering [][]string) (string, error) {
	stats := statistics{Rows: w.Rows(), Least: object{}, Most: object{}, Nulls: object{}}
	for _, i := range w.layout.IndexedLeaves(properties, clustering) {
		stats.add(&w.layout.leaves[i], &w.bounds[i])
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(stats)
	return strings.TrimSpace(text.String()), err
}

// HasStats reports whether the table's properties give a leaf statistics.
func (l *Layout) HasStats(leaf int, properties protocol.Properties) bool {
	return slices.Contains(l.IndexedLeaves(properties, nil), leaf)
}

// IndexedLeaves returns the leaves that get statistics. An array, map or variant gets none, and
// counts as one column.
func (l *Layout) IndexedLeaves(properties protocol.Properties, clustering [][]string) []int {
	_, listed := properties[protocol.PropStatsColumns]
	named, limit := properties.StatsColumns(), properties.IndexedColumns()
	var indexed []int
	var last []string
	columns := 0
	for i, leaf := range l.leaves[:l.ownLeaves] {
		var path []string
		for _, f := range leaf.Path {
			path = append(path, protocol.FoldName(f.Name))
			if f.Type.IsRepeated() || f.Type.IsVariant() {
				break
			}
		}
		if !slices.Equal(path, last) {
			columns++
		}
		last = path
		chosen := limit < 0 || columns <= limit
		if listed {
			chosen = slices.ContainsFunc(named, func(name []string) bool {
				return slices.Equal(name, path[:min(len(name), len(path))])
			})
		}
		isLeaf := func(physical []string) bool { return slices.Equal(physical, leaf.path) }
		chosen = chosen || slices.ContainsFunc(clustering, isLeaf)
		if chosen && len(path) == len(leaf.Path) && l.stores(leaf.Type) {
			indexed = append(indexed, i)
		}
	}
	return indexed
}

// jsonBounds returns nil for an end that has no spelling which is safe with every reader. That is
// so with NaN: Spark's maximum "NaN" makes pyarrow skip rows, and any other makes the rest skip NaN.
func (l *layoutLeaf) jsonBounds(b *bounds) (least, most any) {
	t := l.Type
	if b.nan || b.ends.Len() == 0 {
		return nil, nil
	}
	if t.Kind != protocol.String {
		return jsonBound(t, &b.ends, 0), jsonBound(t, &b.ends, 1)
	}
	low, high, ok := l.textBounds(&b.ends)
	if !ok {
		return string(low), nil
	}
	return string(low), string(high)
}

// hasFourDigitYear reports whether a day is in the years 1 to 9999, the only ones that
// all readers parse.
func hasFourDigitYear(day int64) bool { return day >= -719162 && day <= 2932896 }

func jsonBound(t protocol.Type, ends *column.Values, end int) any {
	switch t.Kind {
	case protocol.Float:
		// The exact double stays a true bound if the column is widened later.
		return jsonFloat(float64(column.Numbers[float32](ends)[end]))
	case protocol.Double:
		return jsonFloat(column.Numbers[float64](ends)[end])
	case protocol.Date:
		if !hasFourDigitYear(int64(column.Numbers[int32](ends)[end])) {
			return nil
		}
		return column.Format(t, ends, end)
	case protocol.Timestamp, protocol.TimestampNtz:
		return jsonTimestamp(t, ends, end)
	default:
		return json.RawMessage(column.Format(t, ends, end))
	}
}

// jsonFloat spells the infinities as Spark does.
func jsonFloat(x float64) any {
	switch {
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	}
	text := strconv.FormatFloat(x, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return json.RawMessage(text)
}

// jsonTimestamp rounds outwards to milliseconds, since not every reader allows for a maximum that
// was rounded down.
func jsonTimestamp(t protocol.Type, ends *column.Values, end int) any {
	at := column.Numbers[int64](ends)[end]
	if !hasFourDigitYear(floorDiv(at, column.MicrosPerDay)) {
		return nil
	}
	rounded := floorDiv(at+int64(end)*999, 1000) * 1000
	if !hasFourDigitYear(floorDiv(rounded, column.MicrosPerDay)) {
		return column.Format(t, ends, end)
	}
	text := time.UnixMicro(rounded).UTC().Format("2006-01-02T15:04:05.000")
	if t.Kind == protocol.Timestamp {
		text += "Z"
	}
	return text
}
