package ledger

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/lakemerge/lakemerge/merge/internal/filepart"
)

// The flags of an entry.
const (
	flagTraced = 1 << iota
	flagShared
)

// partMark parts an entry's version from its part, which share a field.
const partMark = "\x00"

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	return append(appendNumbers(dst, int64(len(s))), s...)
}

func appendStrings(dst []byte, list []string) []byte {
	dst = appendNumbers(dst, int64(len(list)))
	for _, s := range list {
		dst = appendString(dst, s)
	}
	return dst
}

func appendContent(dst []byte, c Content) []byte {
	words := []uint64{c.Fingerprint.low, c.Fingerprint.high, c.Fingerprint.head}
	if c.Fingerprint.isCRC {
		words = words[:1]
	}
	dst = appendNumbers(dst, c.Size, int64(len(words)))
	for _, word := range words {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

func appendEntry(dst []byte, e Entry) []byte {
	var flags int64
	if e.Traced {
		flags |= flagTraced
	}
	if e.Shared {
		flags |= flagShared
	}
	if e.Part != "" {
		e.Version += partMark + string(e.Part)
	}
	dst = appendContent(appendString(appendString(dst, e.URI), e.Version), e.Content())
	dst = appendNumbers(dst, int64(e.Status), flags, e.Commit+1, e.Time, int64(len(e.Origins)))
	for _, origin := range e.Origins {
		dst = appendNumbers(appendString(dst, origin.URI), origin.Commit+1)
	}
	return dst
}

func appendSummary(dst []byte, s Summary) []byte {
	if s.Keying.Feed != "" { // it is stored as the value of a marker without a column
		s.Keying.Marker, s.Keying.Deletes = "", []string{s.Keying.Feed}
	}
	if s.Keying.History { // it is stored as a last key column without a name
		s.Keying.Key = append(slices.Clip(s.Keying.Key), "")
	}
	dst = appendString(appendString(dst, s.Snapshot), s.Last)
	dst = appendStrings(appendStrings(dst, s.Keying.Key), s.Keying.OrderBy)
	return appendStrings(appendString(dst, s.Keying.Marker), s.Keying.Deletes)
}

// A fieldReader reads what the functions above append. After a failure it returns zeros.
type fieldReader struct {
	data   []byte
	at     int
	failed bool
}

// newFieldReader reads bytes that never change again. Its strings share them, so that an entry
// allocates nothing.
func newFieldReader(data []byte) *fieldReader { return &fieldReader{data: data} }

func (r *fieldReader) isDone() bool { return !r.failed && r.at == len(r.data) }

func (r *fieldReader) number(limit int64) int64 {
	value, n := binary.Uvarint(r.data[r.at:])
	if r.failed || n <= 0 || value > uint64(limit) {
		r.failed = true
		return 0
	}
	r.at += n
	return int64(value)
}

// count reads the length of a string or a list, which the bytes that are left must allow.
func (r *fieldReader) count() int { return int(r.number(int64(len(r.data) - r.at))) }

func (r *fieldReader) take(n int) []byte {
	if r.failed || n > len(r.data)-r.at {
		r.failed = true
		return make([]byte, n)
	}
	r.at += n
	return r.data[r.at-n : r.at]
}

func (r *fieldReader) word() uint64 { return binary.LittleEndian.Uint64(r.take(8)) }

func (r *fieldReader) string() string {
	text := r.take(r.count())
	return unsafe.String(unsafe.SliceData(text), len(text))
}

func (r *fieldReader) strings() (list []string) {
	for range r.count() {
		list = append(list, r.string())
	}
	return list
}

func (r *fieldReader) older() (ids []int64) {
	for range r.number(maxOlder) {
		ids = append(ids, r.number(math.MaxInt64))
	}
	return ids
}

func (r *fieldReader) content() Content {
	size := r.number(math.MaxInt64)
	switch r.count() {
	case 1:
		return Content{size, Fingerprint{low: r.word(), isCRC: true}}
	case 3:
		return Content{size, Fingerprint{low: r.word(), high: r.word(), head: r.word()}}
	}
	r.failed = true
	return Content{}
}

func (r *fieldReader) entry() Entry {
	e := Entry{URI: r.string()}
	version, taken, _ := strings.Cut(r.string(), partMark)
	e.Version, e.Part = version, filepart.Part(taken)
	content := r.content()
	e.Size, e.Fingerprint = content.Size, content.Fingerprint
	e.Status = Status(r.number(int64(statuses) - 1))
	flags := r.number(flagTraced | flagShared)
	e.Traced, e.Shared = flags&flagTraced != 0, flags&flagShared != 0
	e.Commit, e.Time = r.number(math.MaxInt64)-1, r.number(math.MaxInt64)
	for range r.count() {
		e.Origins = append(e.Origins, Origin{r.string(), r.number(math.MaxInt64) - 1})
	}
	return e
}

func (r *fieldReader) summary() Summary {
	s := Summary{
		Snapshot: r.string(), Last: r.string(),
		Keying: Keying{Key: r.strings(), OrderBy: r.strings(), Marker: r.string(), Deletes: r.strings()},
	}
	if k := &s.Keying; k.Marker == "" && len(k.Deletes) == 1 {
		k.Feed, k.Deletes = k.Deletes[0], nil
	}
	if last := len(s.Keying.Key) - 1; last >= 0 && s.Keying.Key[last] == "" {
		s.Keying.Key, s.Keying.History = s.Keying.Key[:last], true
	}
	return s
}
