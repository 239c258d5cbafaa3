package datafile

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// FileStats are the statistics of an add action, by whichever engine wrote them.
// They stay text, since a job looks at a few columns of very many files.
type FileStats struct{ rows, least, most, nulls gjson.Result }

// ParseStats reads an add action's statistics. Those that are absent or malformed tell nothing.
func ParseStats(text string) (s FileStats) {
	if !json.Valid([]byte(text)) { // gjson's own check has no limit on nesting
		return s
	}
	for name, value := range gjson.Parse(text).ForEach {
		switch name.Str {
		case "numRecords":
			s.rows = value
		case "minValues":
			s.least = value
		case "maxValues":
			s.most = value
		case "nullCount":
			s.nulls = value
		}
	}
	return s
}

// Range returns what can safely be concluded about a leaf outside arrays and maps. It
// allows for the ways in which writers shorten and round their bounds, so the ends may
// lie beyond those in the log.
func (s FileStats) Range(leaf column.Leaf) Range {
	r := Range{Ends: column.NewValues(column.Width(leaf.Type))}
	if nulls, ok := lookUp(s.nulls, leaf); ok {
		r.NoNulls = nulls == "0"
		r.NoValues = s.rows.Type == gjson.Number && nulls == s.rows.Raw
	}
	least, hasLeast := lookUp(s.least, leaf)
	most, hasMost := lookUp(s.most, leaf)
	if hasLeast && hasMost && !parseEnds(leaf.Type, least, most, &r.Ends) {
		r.Ends.Truncate(0)
	}
	return r
}

// FloatRange is Range for the values of a float or a double other than NaN, which some writers
// leave out of the bounds.
func (s FileStats) FloatRange(leaf column.Leaf) Range {
	r := s.Range(leaf)
	leastText, _ := lookUp(s.least, leaf)
	mostText, _ := lookUp(s.most, leaf)
	least, leastErr := strconv.ParseFloat(leastText, 64)
	most, mostErr := strconv.ParseFloat(mostText, 64)
	if leastErr != nil || mostErr != nil || math.IsNaN(least) || math.IsNaN(most) {
		return r
	}
	// A bound may be the short spelling of a float, from before the column was widened.
	infinity := float32(math.Inf(1))
	appendFloats(&r.Ends, math.Nextafter32(float32(least), -infinity), math.Nextafter32(float32(most), infinity))
	return r
}

// RangeOfNaN returns the range of a float or a double that is NaN throughout.
func RangeOfNaN(t protocol.Type) Range {
	r, nan := Range{Ends: column.NewValues(column.Width(t)), NoNulls: true}, float32(math.NaN())
	appendFloats(&r.Ends, nan, nan)
	return r
}

func appendFloats(dst *column.Values, values ...float32) {
	for _, x := range values {
		if dst.Width() == 4 {
			column.Append(dst, x)
		} else {
			column.Append(dst, float64(x))
		}
	}
}

// lookUp returns a leaf's statistic as text.
func lookUp(value gjson.Result, leaf column.Leaf) (string, bool) {
	for _, f := range leaf.Path {
		value = member(value, f.PhysicalName())
	}
	if value.Type != gjson.String {
		return value.Raw, value.Type != gjson.Null
	}
	var text string
	err := json.Unmarshal([]byte(value.Raw), &text) // which marks half a surrogate pair
	return text, err == nil
}

// member is object.Get for a name that is no path.
func member(object gjson.Result, name string) gjson.Result {
	for key, value := range object.ForEach {
		if key.Type == gjson.String && key.Str == name {
			return value
		}
	}
	return gjson.Result{}
}

func parseEnds(t protocol.Type, least, most string, ends *column.Values) bool {
	switch t.Kind {
	case protocol.Float, protocol.Double, protocol.Binary:
		return false // bounds may leave NaN out or predate a widening, and binaries have no agreed spelling
	case protocol.String:
		// A cut may have split a surrogate pair, which then reads as the replacement character.
		if strings.ContainsRune(least+most, utf8.RuneError) {
			return false
		}
		most += "\xff" // above every string that starts with it, in case it is a plain prefix
	case protocol.Decimal:
		if !survivesDouble(t, least) || !survivesDouble(t, most) {
			return false
		}
	}
	if column.Parse(t, least, ends) != nil || column.Parse(t, most, ends) != nil {
		return false
	}
	if t.Kind == protocol.Timestamp || t.Kind == protocol.TimestampNtz {
		// The bounds were cut to milliseconds, towards either zero or the past.
		at := column.Numbers[int64](ends)
		at[0], at[1] = max(at[0], math.MinInt64+999)-999, min(at[1], math.MaxInt64-999)+999
	}
	return true
}

// survivesDouble reports whether the decimals near a bound have at most the 15 digits that a double
// keeps for certain. Some writers pass bounds through one, so the digits that a bound shows after
// the point say nothing.
func survivesDouble(t protocol.Type, bound string) bool {
	const exactDigits = 15
	whole, _, _ := strings.Cut(strings.TrimLeft(bound, "-0"), ".")
	return t.Precision <= exactDigits || len(whole)+t.Scale <= exactDigits && !strings.ContainsAny(bound, "eE")
}
