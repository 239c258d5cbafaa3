// Package column holds rows in memory the way Parquet stores them: one Vector
// of levels and values for each primitive leaf of a schema. Flat and nested
// data so share every operation, and a leaf can be read, changed and written
// without its siblings.
package column

import (
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// MaxSmallDecimal is the most digits of a decimal that is held as an int64.
const MaxSmallDecimal = 18

const (
	lengthPrefix = 4
	// slack is the spare capacity that lets short byte strings be copied in one fixed size.
	slack = 32
)

// Number is a Go type that holds one fixed-width value:
//
//	uint8           boolean, 0 or 1
//	int32           byte, short, integer; date, in days since 1970
//	int64           long; timestamps, in microseconds since 1970; unscaled decimals of up to 18 digits
//	float32/64      float, double
//	decimal128.Num  larger unscaled decimals
type Number interface {
	uint8 | int32 | uint32 | int64 | uint64 | float32 | float64 | decimal128.Num
}

// Width returns the bytes that one value of a primitive type takes, or 0 if that varies.
// Strings and binaries vary, and so do foreign types, which are held as text.
func Width(t protocol.Type) int {
	switch t.Kind {
	case protocol.Boolean:
		return 1
	case protocol.Byte, protocol.Short, protocol.Integer, protocol.Date, protocol.Float:
		return 4
	case protocol.Long, protocol.Timestamp, protocol.TimestampNtz, protocol.Double:
		return 8
	case protocol.Decimal:
		if t.Precision <= MaxSmallDecimal {
			return 8
		}
		return 16
	default:
		return 0
	}
}

// Values is a sequence of non-null values. The zero Values is empty and holds byte strings.
//
// The bytes are laid out in Parquet's plain encoding, so that most pages are read and
// written with one copy.
type Values struct {
	width int
	data  []byte
	ends  []int // where each byte string ends; its length prefix starts at the end before
}

// NewValues returns an empty sequence of values of the given Width.
func NewValues(width int) Values { return Values{width: width} }

// Width returns the bytes of one value, or 0 for byte strings.
func (v *Values) Width() int { return v.width }

// Len returns the number of values.
func (v *Values) Len() int {
	if v.width == 0 {
		return len(v.ends)
	}
	return len(v.data) / v.width
}

// Size returns the bytes in use.
func (v *Values) Size() int { return len(v.data) + 8*len(v.ends) }

// Longest returns the size of the longest value.
func (v *Values) Longest() int {
	longest, start := v.width, 0
	for _, end := range v.ends {
		longest, start = max(longest, end-start-lengthPrefix), end
	}
	return longest
}

// Truncate keeps the first n values, and the memory.
func (v *Values) Truncate(n int) {
	v.data = v.data[:v.offset(n)]
	if v.width == 0 {
		v.ends = v.ends[:n]
	}
}

func (v *Values) offset(i int) int {
	if v.width != 0 || i == 0 {
		return i * v.width
	}
	return v.ends[i-1]
}

// Bytes returns a view of value i: a byte string, or a number in little-endian order.
func (v *Values) Bytes(i int) []byte {
	if v.width != 0 {
		return v.data[i*v.width : (i+1)*v.width]
	}
	return v.data[v.start(i)+lengthPrefix : v.ends[i]]
}

// start returns where a byte string's length prefix is. It has no branch, which a small dictionary
// would make unpredictable.
func (v *Values) start(i int) int {
	before := i - 1
	first := before >> 63
	return v.ends[before&^first] &^ first
}

// AppendBytes appends a copy of one value in the form that Bytes returns.
func (v *Values) AppendBytes(value []byte) {
	if v.width != 0 {
		v.data = append(grow(v.data, len(value)), value...)
		return
	}
	data := grow(v.data, lengthPrefix+len(value))
	v.data = append(binary.LittleEndian.AppendUint32(data, uint32(len(value))), value...)
	v.ends = append(grow(v.ends, 1), len(v.data))
}

// AppendString appends one byte string.
func (v *Values) AppendString(value string) {
	v.AppendBytes(unsafe.Slice(unsafe.StringData(value), len(value)))
}

// Numbers returns a view of fixed-width values.
func Numbers[T Number](v *Values) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.data))), len(v.data)/int(unsafe.Sizeof(zero)))
}

// Append appends one fixed-width value.
func Append[T Number](v *Values, value T) {
	at, size := len(v.data), int(unsafe.Sizeof(value))
	if cap(v.data)-at < size {
		v.data = grow(v.data, size)
	}
	v.data = v.data[:at+size]
	*(*T)(unsafe.Pointer(&v.data[at])) = value
}

// Extend appends n fixed-width values and returns them for the caller to set.
func Extend[T Number](v *Values, n int) []T {
	var zero T
	size := n * int(unsafe.Sizeof(zero))
	v.data = grow(v.data, size)[:len(v.data)+size]
	all := Numbers[T](v)
	return all[len(all)-n:]
}

// Plain returns a view of the values from one index up to another, in plain encoding.
func (v *Values) Plain(from, to int) []byte { return v.data[v.offset(from):v.offset(to)] }

var errShortPlain = errors.New("it holds fewer values than it declares")

// AppendPlain appends the first n values of plain-encoded bytes, and returns how many bytes they took.
func (v *Values) AppendPlain(plain []byte, n int) (int, error) {
	if n > len(plain)/max(v.width, 1) {
		return 0, errShortPlain
	}
	size := n * v.width
	if v.width == 0 {
		base, first := len(v.data), len(v.ends)
		ends := grow(v.ends, n)[:first+n]
		for i := first; i < len(ends); i++ {
			if size+lengthPrefix > len(plain) {
				return 0, errShortPlain
			}
			size += lengthPrefix + int(binary.LittleEndian.Uint32(plain[size:]))
			ends[i] = base + size
		}
		if size > len(plain) {
			return 0, errShortPlain
		}
		v.ends = ends
	}
	v.data = append(grow(v.data, size+slack), plain[:size]...)
	return size, nil
}

// AppendRange appends the values of src from one index up to another.
func (v *Values) AppendRange(src *Values, from, to int) {
	if v.width == 0 {
		shift, first := len(v.data)-src.offset(from), len(v.ends)
		v.ends = append(grow(v.ends, to-from), src.ends[from:to]...)
		for i := first; i < len(v.ends); i++ {
			v.ends[i] += shift
		}
	}
	plain := src.Plain(from, to)
	v.data = append(grow(v.data, len(plain)), plain...)
}

// AppendRepeat appends the first value of src n times.
func (v *Values) AppendRepeat(src *Values, n int) {
	value, at := src.Plain(0, 1), len(v.data)
	v.data = grow(v.data, n*len(value))[:at+n*len(value)]
	tail := v.data[at:]
	for done := copy(tail, value); done < len(tail); {
		done += copy(tail[done:], tail[:done])
	}
	if v.width == 0 {
		v.ends = grow(v.ends, n)
		for range n {
			at += len(value)
			v.ends = append(v.ends, at)
		}
	}
}

// AppendAt appends the values of src at the given indices.
func (v *Values) AppendAt(src *Values, indices []int32) {
	switch v.width {
	case 0:
		v.appendStringsAt(src, indices)
	case 1:
		gather[uint8](v, src, indices)
	case 4:
		gather[uint32](v, src, indices)
	case 8:
		gather[uint64](v, src, indices)
	case 16:
		gather[decimal128.Num](v, src, indices)
	default:
		for _, i := range indices {
			v.AppendBytes(src.Bytes(int(i)))
		}
	}
}

func gather[T Number](dst, src *Values, indices []int32) {
	out, in := Extend[T](dst, len(indices)), Numbers[T](src)
	for i, index := range indices {
		out[i] = in[index]
	}
}

func (v *Values) appendStringsAt(src *Values, indices []int32) {
	first, at := len(v.ends), len(v.data)
	v.ends = grow(v.ends, len(indices))[:first+len(indices)]
	ends, end := v.ends[first:], at
	for i, index := range indices {
		end += src.ends[index] - src.start(int(index))
		ends[i] = end
	}
	out, in := grow(v.data, end-at+slack), src.data[:cap(src.data)]
	out = out[:cap(out)]
	for i, index := range indices {
		size := ends[i] - at
		start := src.ends[index] - size
		// A fixed-size copy needs no call; what it writes too far, the next value overwrites.
		if size <= slack && start+slack <= len(in) {
			from, to := in[start:start+slack], out[at:at+slack]
			*(*[16]byte)(to) = [16]byte(from)
			*(*[16]byte)(to[16:]) = [16]byte(from[16:])
		} else {
			copy(out[at:], in[start:start+size])
		}
		at += size
	}
	v.data = out[:end]
}
