package datafile

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake/column"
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

// Stats returns the statistics of the rows written, as an add action holds them: for the columns that
// the table's properties choose, and for the clustering columns, whose paths have physical names.
func (w *Writer) Stats(properties protocol.Properties, clustering [][]string) (string, error) {
	stats := struct {
		Rows  int64  `json:"numRecords"`
		Least object `json:"minValues,omitempty"`
		Most  object `json:"maxValues,omitempty"`
		Nulls object `json:"nullCount,omitempty"`
	}{w.Rows(), object{}, object{}, object{}}
	bounded := true
	for _, i := range w.layout.indexedLeaves(properties, clustering) {
		leaf, b := &w.layout.leaves[i], &w.bounds[i]
		stats.Nulls.set(leaf.path, b.nulls)
		if leaf.Type.Kind == protocol.Binary || b.nulls == w.Rows() {
			continue
		}
		least, most, ok := jsonBounds(leaf.Type, b)
		stats.Least.set(leaf.path, least)
		stats.Most.set(leaf.path, most)
		bounded = bounded && ok
	}
	// delta-rs takes one bound that is missing among others for "no values", and would skip the file.
	if !bounded {
		stats.Least, stats.Most = nil, nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(stats)
	return strings.TrimSpace(text.String()), err
}

// HasStats reports whether the table's properties give a leaf statistics.
func (l *Layout) HasStats(leaf int, properties protocol.Properties) bool {
	return slices.Contains(l.indexedLeaves(properties, nil), leaf)
}

// indexedLeaves returns the leaves that get statistics. An array, map or variant gets none, and counts as one column.
func (l *Layout) indexedLeaves(properties protocol.Properties, clustering [][]string) []int {
	_, listed := properties[protocol.PropStatsColumns]
	named, limit := properties.StatsColumns(), properties.IndexedColumns()
	var indexed []int
	var last []string
	columns := 0
	for i, leaf := range l.leaves[:l.ownLeaves] {
		var path []string
		for _, f := range leaf.Path {
			if path = append(path, protocol.FoldName(f.Name)); f.Type.IsRepeated() || f.Type.IsVariant() {
				break
			}
		}
		if !slices.Equal(path, last) {
			columns++
		}
		last = path
		chosen := limit < 0 || columns <= limit
		if listed {
			chosen = slices.ContainsFunc(named, func(name []string) bool { return slices.Equal(name, path[:min(len(name), len(path))]) })
		}
		chosen = chosen || slices.ContainsFunc(clustering, func(physical []string) bool { return slices.Equal(physical, leaf.path) })
		if chosen && len(path) == len(leaf.Path) && isStored(leaf.Type) {
			indexed = append(indexed, i)
		}
	}
	return indexed
}

func jsonBounds(t protocol.Type, b *bounds) (least, most any, ok bool) {
	if b.nan || b.ends.Len() == 0 {
		return nil, nil, false
	}
	if t.Kind == protocol.String {
		low, high, ok := textBounds(&b.ends)
		return string(low), string(high), ok
	}
	least, lowOK := jsonBound(t, &b.ends, 0)
	most, highOK := jsonBound(t, &b.ends, 1)
	return least, most, lowOK && highOK
}

// hasFourDigitYear reports whether a day is in the years 1 to 9999, the only ones that all readers parse.
func hasFourDigitYear(day int64) bool { return day >= -719162 && day <= 2932896 }

func jsonBound(t protocol.Type, ends *column.Values, end int) (any, bool) {
	switch t.Kind {
	case protocol.Float:
		// The exact double stays a true bound if the column is widened later.
		return jsonFloat(float64(column.Numbers[float32](ends)[end]))
	case protocol.Double:
		return jsonFloat(column.Numbers[float64](ends)[end])
	case protocol.Date:
		return column.Format(t, ends, end), hasFourDigitYear(int64(column.Numbers[int32](ends)[end]))
	case protocol.Timestamp, protocol.TimestampNtz:
		return jsonTimestamp(t, ends, end)
	default:
		return json.RawMessage(column.Format(t, ends, end)), true
	}
}

func jsonFloat(x float64) (any, bool) {
	text := strconv.FormatFloat(x, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return json.RawMessage(text), !math.IsInf(x, 0)
}

// jsonTimestamp rounds outwards to milliseconds, since not every reader allows for a maximum that was rounded down.
func jsonTimestamp(t protocol.Type, ends *column.Values, end int) (any, bool) {
	at := column.Numbers[int64](ends)[end]
	if !hasFourDigitYear(floorDiv(at, column.MicrosPerDay)) {
		return nil, false
	}
	rounded := floorDiv(at+int64(end)*999, 1000) * 1000
	if !hasFourDigitYear(floorDiv(rounded, column.MicrosPerDay)) {
		return column.Format(t, ends, end), true
	}
	text := time.UnixMicro(rounded).UTC().Format("2006-01-02T15:04:05.000")
	if t.Kind == protocol.Timestamp {
		text += "Z"
	}
	return text, true
}
