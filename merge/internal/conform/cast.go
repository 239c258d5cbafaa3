package conform

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/foreign"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Caster converts the rows of one primitive type to another, as Cast does.
type Caster func(dst, src *column.Vector) error

// NewCaster returns an error if no value could pass. zone, which may be nil, is that of wall-clock times.
func NewCaster(to, from protocol.Type, zone *time.Location) (Caster, error) {
	return newCaster(to, from, zone, "", "")
}

// newCaster is NewCaster for errors that name a column, and give a remedy where the kernel has none.
func newCaster(to, from protocol.Type, zone *time.Location, name, remedy string) (Caster, error) {
	kernel, err := newKernel(to, from, zone)
	if err != nil {
		return nil, err
	}
	return func(dst, src *column.Vector) error {
		before := dst.Values.Len()
		bad := kernel(&dst.Values, &src.Values)
		if bad == nil {
			dst.AppendLevels(src)
			return nil
		}
		dst.Values.Truncate(before)
		problem := cmp.Or(bad.problem, "cannot be stored exactly as "+to.String())
		if remedy := cmp.Or(bad.remedy, remedy); remedy != "" {
			problem += "; " + remedy
		}
		return &column.ValueError{
			Row: int64(src.RowOfValue(bad.index)), Column: name,
			Value: column.Describe(from, &src.Values, bad.index), Problem: problem,
		}
	}, nil
}

// Cast appends the rows of src, whose primitive type is from, to dst as the type to. Each value is converted exactly,
// or the error is a *column.ValueError that has no Column yet, and dst is as it was. Casts that need a zone fail.
func Cast(dst *column.Vector, to protocol.Type, src *column.Vector, from protocol.Type) error {
	cast, err := NewCaster(to, from, nil)
	if err != nil {
		return err
	}
	return cast(dst, src)
}

// A kernel appends the converted values, or stops at the first that does not fit. It keeps no state between calls.
type kernel func(out, in *column.Values) *castFailure

// A castFailure is a value that a kernel refuses. Without a problem, the target type just cannot hold it.
type castFailure struct {
	index           int
	problem, remedy string
}

var errNeedsZone = errors.New("name the zone of the wall-clock times with --timezone")

// newKernel returns the conversion between two types, or an error if no value could pass it. The zone may be nil.
func newKernel(to, from protocol.Type, zone *time.Location) (kernel, error) {
	var found kernel
	switch {
	case from.IsNested() || to.IsNested():
		return nil, fmt.Errorf("%s cannot be cast to %s; cast the fields inside by their dotted paths",
			shortName(from), shortName(to))
	case from.Name == foreign.Union:
		return nil, errors.New("the values of a union are not read, so no cast can keep them; " +
			"leave the column out with --exclude")
	case from.Kind == protocol.Void || from.Equal(to), from.Kind == protocol.String && to.Kind == protocol.Binary:
		found = copyValues
	case to.Kind == protocol.String:
		found = toString(from)
	case from.Kind == protocol.String && isNumeric(to):
		found = parseNumbers(to)
	case from.Kind == protocol.String && to.Kind.IsTemporal():
		found = temporalKernel(to.Kind, from.Kind, zone)
	case from.Kind == protocol.Foreign && isNumeric(to):
		found = fromForeign(to, from)
	case isNumeric(from) && isNumeric(to):
		found = numericKernel(to, from)
	case from.Kind.IsTemporal() && to.Kind.IsTemporal():
		needsZone := to.Kind == protocol.Timestamp || from.Kind == protocol.Timestamp && to.Kind != protocol.Date
		if zone == nil && needsZone {
			return nil, fmt.Errorf("%s to %s needs a zone; %w", from, to, errNeedsZone)
		}
		found = temporalKernel(to.Kind, from.Kind, zone)
	}
	if found == nil {
		return nil, fmt.Errorf("%s cannot be cast to %s; a cast to string keeps the values", from, to)
	}
	return found, nil
}

// shortName names a type without its fields.
func shortName(t protocol.Type) string {
	if t.IsNested() {
		return t.Kind.String()
	}
	return t.String()
}

// isNumeric counts booleans, as 0 and 1.
func isNumeric(t protocol.Type) bool { return t.Kind == protocol.Boolean || t.Kind.IsNumeric() }

func copyValues(out, in *column.Values) *castFailure {
	if in.Len() > 0 {
		out.AppendRange(in, 0, in.Len())
	}
	return nil
}

func toString(from protocol.Type) kernel {
	switch from.Kind {
	case protocol.Foreign:
		if scale, isDuration := scalesOfDuration[from.Name]; isDuration {
			return spellDurations(scale)
		}
		return copyValues
	case protocol.Binary:
		return checkUTF8
	case protocol.Byte, protocol.Short, protocol.Integer:
		return spellIntegers[int32]
	case protocol.Long:
		return spellIntegers[int64]
	default:
		return func(out, in *column.Values) *castFailure {
			for i := range in.Len() {
				out.AppendString(column.Format(from, in, i))
			}
			return nil
		}
	}
}

func spellIntegers[T int32 | int64](out, in *column.Values) *castFailure {
	var buffer [20]byte
	for _, n := range column.Numbers[T](in) {
		out.AppendBytes(strconv.AppendInt(buffer[:0], int64(n), 10))
	}
	return nil
}

func checkUTF8(out, in *column.Values) *castFailure {
	for i := range in.Len() {
		if !utf8.Valid(in.Bytes(i)) {
			return &castFailure{index: i, problem: "is not UTF-8 text"}
		}
	}
	return copyValues(out, in)
}

// TextRow returns a vector of one string, to be cast.
func TextRow(value string) *column.Vector {
	row := &column.Vector{Def: []uint8{1}, MaxDef: 1}
	row.Values.AppendString(value)
	return row
}
