// Package variant puts shredded variants together again, by Parquet's Variant Shredding and
// Variant Encoding specifications. Values that are encoded already are copied, never decoded.
package variant

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/variant"
)

// A member is a field of an object, or without a name and an id an element of an array.
type member struct {
	name       string
	id, offset int
}

// header returns the first byte of a value.
func header(basic variant.BasicType, details int) byte { return byte(basic) | byte(details)<<2 }

func primitiveHeader(t variant.PrimitiveType) byte { return header(variant.BasicPrimitive, int(t)) }

// widthOf returns the bytes that a number takes.
func widthOf(n int) int { return max((bits.Len(uint(n))+7)/8, 1) }

func appendUint(dst []byte, n, width int) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(n))[:len(dst)+width]
}

func readUint(data []byte) int {
	var padded [4]byte
	copy(padded[:], data)
	return int(binary.LittleEndian.Uint32(padded[:]))
}

// enclose makes an object or an array of the members, whose values are in dst from start on.
func enclose(dst []byte, start int, basic variant.BasicType, members []member) []byte {
	size := len(dst) - start
	countWidth, isLarge := 1, 0
	if len(members) > math.MaxUint8 {
		countWidth, isLarge = 4, 1
	}
	offsetWidth, idWidth := widthOf(size), 0
	details := isLarge<<2 | (offsetWidth - 1)
	if basic == variant.BasicObject {
		slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
		idWidth = 1
		for _, m := range members {
			idWidth = max(idWidth, widthOf(m.id))
		}
		details = isLarge<<4 | (idWidth-1)<<2 | (offsetWidth - 1)
	}
	head := appendUint([]byte{header(basic, details)}, len(members), countWidth)
	for _, m := range members {
		head = appendUint(head, m.id, idWidth)
	}
	for _, m := range members {
		head = appendUint(head, m.offset, offsetWidth)
	}
	return slices.Insert(dst, start, appendUint(head, size, offsetWidth)...)
}

var errNoObject = errors.New("the rest of a shredded object is not a sound object")

// openObject undoes enclose: it returns an object's fields and the bytes that their offsets lead into.
func openObject(value []byte, names []string) (fields []member, values []byte, _ error) {
	if len(value) < 2 || variant.BasicType(value[0]&3) != variant.BasicObject {
		return nil, nil, errNoObject
	}
	details := int(value[0] >> 2)
	offsetWidth, idWidth, countWidth := details&3+1, details>>2&3+1, details>>4&1*3+1
	rest := bytes.NewBuffer(value[1:])
	count := readUint(rest.Next(countWidth))
	if count*(idWidth+offsetWidth)+offsetWidth > rest.Len() {
		return nil, nil, errNoObject
	}
	ids := bytes.NewBuffer(rest.Next(count * idWidth))
	offsets := bytes.NewBuffer(rest.Next(count * offsetWidth))
	size := readUint(rest.Next(offsetWidth))
	if size > rest.Len() {
		return nil, nil, errNoObject
	}
	for range count {
		id, offset := readUint(ids.Next(idWidth)), readUint(offsets.Next(offsetWidth))
		if id >= len(names) || offset >= size {
			return nil, nil, errNoObject
		}
		fields = append(fields, member{names[id], id, offset})
	}
	return fields, rest.Next(size), nil
}
