package text

import (
	"hash/maphash"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/lakemerge/lakemerge/merge/internal/text/scalar"
)

// LeastMemory is what is held for any text file: its profile, with a reader and a summary.
const LeastMemory = int64(unsafe.Sizeof(Profile{})) + 200

// Shared lets the profiles of a batch hold only once what they have in common, and counts what
// they hold. The zero value is ready, and safe for concurrent use.
type Shared struct {
	mu      sync.Mutex
	fields  map[fieldKey]*field
	headers map[uint64]*layout
	columns map[uint64]bool
	names   map[string]bool

	bytes, leaves int64
}

// A fieldKey is all of a field that has no children and quotes no value.
type fieldKey struct {
	name       string
	shapes     shapes
	unnamed    bool
	summary    scalar.Summary
	convention scalar.Convention
}

var seed = maphash.MakeSeed()

// Memory estimates the bytes of the profiles so far. leaves counts the fields of those files
// that have other ones than any before, and so will need a schema of their own. names counts
// the different names of all fields.
func (s *Shared) Memory() (bytes, leaves, names int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes, s.leaves, int64(len(s.names))
}

// Schemas counts the different lists of fields.
func (s *Shared) Schemas() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(len(s.columns))
}

// add makes a finished profile use what an earlier one has.
func (s *Shared) add(p *Profile) {
	const (
		// A note is in the log and the report too.
		noteCopies = 4
		// A workbook's converter keeps what it found in each column.
		perSheet, perSheetColumn = 1000, 150
	)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fields == nil {
		s.fields, s.headers = map[fieldKey]*field{}, map[uint64]*layout{}
		s.columns, s.names = map[uint64]bool{}, map[string]bool{}
	}
	s.bytes += LeastMemory
	for _, note := range slices.Concat(p.Notes(), p.warnings) {
		s.bytes += noteCopies * int64(len(note))
	}
	if p.input.Format == Sheet {
		s.bytes += perSheet + perSheetColumn*int64(len(p.fields))
	}
	s.shareHeader(&p.layout)
	leaves := s.shareFields(p.fields)
	if columns := hashColumns(p.fields); !s.columns[columns] {
		s.columns[columns] = true
		s.leaves += leaves
	}
}

func (s *Shared) shareHeader(l *layout) {
	const perName = 100
	s.bytes += int64(len(l.pattern.columns)) * int64(unsafe.Sizeof(columnPattern{}))
	var hash maphash.Hash
	hash.SetSeed(seed)
	for _, name := range l.names {
		hash.WriteString(name)
	}
	key := hash.Sum64()
	if first := s.headers[key]; first != nil && slices.Equal(first.names, l.names) &&
		reflect.DeepEqual(first.preamble, l.preamble) {
		l.names, l.preamble = first.names, first.preamble
		return
	}
	s.headers[key] = l
	s.bytes += int64(unsafe.Sizeof(*l.preamble))
	for _, name := range l.names {
		s.bytes += perName + 2*int64(len(name))
	}
}

// shareFields returns the number of the fields, nested ones included.
func (s *Shared) shareFields(fields []*field) (count int64) {
	const perField, perKey, perQuote = int64(unsafe.Sizeof(field{})) + 16, 100, 300
	for i, f := range fields {
		count += 1 + s.shareFields(f.children)
		s.bytes += int64(unsafe.Sizeof(f))
		key := fieldKey{f.name, f.shapes, f.unnamed, f.finding.Summary, f.finding.Convention}
		switch {
		case f.finding.Ambiguity != nil || len(f.finding.Prices) > 0:
			s.bytes += perField + perQuote
		case len(f.children) > 0:
			s.bytes += perField
		case s.fields[key] != nil:
			fields[i] = s.fields[key]
		default:
			s.fields[key], s.names[f.name] = f, true
			s.bytes += perField + perKey + int64(len(f.name))
		}
	}
	return count
}

// hashColumns is the same for files that have the same fields, and so most likely one schema.
func hashColumns(fields []*field) (sum uint64) {
	type step struct {
		before, children uint64
		name             string
	}
	for _, f := range fields {
		sum = maphash.Comparable(seed, step{sum, hashColumns(f.children), f.name})
	}
	return sum
}
