// Package events stages the source rows of a keyed load. Each is an event: it deletes its key, or
// sets the columns that it carries.
package events

import (
	"context"
	"slices"
	"sort"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// Rules say how rows are read as events. Columns are given as indices of the table's leaves.
type Rules struct {
	// OrderBy is empty if the later file simply wins.
	Keys, OrderBy []int
	// InRowOrder lets a source without an order have a key again.
	InRowOrder bool
	// NullMissing overwrites with null what a source lacks, which otherwise keeps its value.
	NullMissing bool
	// Filled lists the leaves that the table gives a value where no source does.
	// Computed lists those that are generated or identities, and those that the mode fills.
	Filled, Computed []int
	// Rescued holds the leaf of rescued values, if the table has one.
	Rescued []int
	// Fit, if set, pads and checks text by the table's lengths, and may replace the vectors.
	Fit func(*column.Batch) error
	// SetAside, if set, takes the events that are blamed, from any goroutine. The merge is then void.
	SetAside func(Refusal)
}

// Staged is the events of one load, in the order of their sources.
type Staged struct {
	Rules
	Table      *output.Table
	Store      *spill.Store
	Key, Order keys.Tuple
	// Rows holds the table's leaves and then a Tag with the position. Count is their number.
	Rows  *spill.Bucket
	Count int64
	// Cover covers the keys, which with the orders take KeyBytes once they are encoded.
	Cover    *keys.Cover
	KeyBytes int64
	// Least and Greatest are the ends of the orders, or nil.
	Least, Greatest []byte
	// Truncates are not among Rows.
	Truncates []Truncate
	// Incomplete holds the inserts that have placeholders.
	Incomplete []Insert
	// Read counts the sources' rows.
	Read int64
	Shapes

	sources                  []Source
	keyEncoder, orderEncoder *keys.Encoder
}

// A Truncate is an event that deletes every key.
type Truncate struct {
	Order []byte
	// Before is the ordinal of the next event.
	Before int64
}

// An Insert is an event that its source calls one. Its key and order are encoded.
type Insert struct {
	Key, Order string
	Ordinal    int64
	Shape      int32
}

// New returns an empty stage for rows of a table.
func New(rules Rules, table *output.Table, store *spill.Store) *Staged {
	s := &Staged{
		Rules: rules, Table: table, Store: store,
		Key: keys.TupleOf(table.Leaves, rules.Keys), Order: keys.TupleOf(table.Leaves, rules.OrderBy),
	}
	s.Rows = store.NewBucket(s.EmptyBatch(1))
	s.Cover, s.keyEncoder, s.orderEncoder = s.Key.NewCover(), s.Key.NewEncoder(), s.Order.NewEncoder()
	return s
}

// EmptyBatch returns a batch of the table's leaves, followed by some vectors of longs.
func (s *Staged) EmptyBatch(longs int) *column.Batch {
	batch := column.NewBatch(s.Table.Schema)
	for range longs {
		batch.Vectors = append(batch.Vectors, column.Longs(nil))
	}
	return batch
}

// A Source is where some events come from.
type Source struct {
	// Unit is what its positions count: "row" or "line".
	Name, Unit string
	// Bindings say how it fills the table's leaves. Sources with one schema share the slice.
	Bindings []column.Binding
	// Unstored names its columns that the table does not take, such as those that are all null.
	Unstored []string

	madeOf *Staged
	shape  int32
	first  int64
}

// Begin starts the next source, and returns the shape of its rows.
func (s *Staged) Begin(source Source) int32 {
	source.shape, source.first = s.shapeOf(source), s.Count
	s.sources = append(s.sources, source)
	return source.shape
}

// BeginMadeOf starts a source of rows that are made of staged events, and returns the shape that
// has all the table's own leaves. A row's position is the ordinal of such an event plus one, or 0.
func (s *Staged) BeginMadeOf(origin *Staged) int32 {
	bindings := slices.Repeat([]column.Binding{{From: -1, Absent: true}}, len(s.Table.Leaves))
	for leaf := range len(bindings) - s.Table.Hidden {
		bindings[leaf] = column.Binding{From: leaf}
	}
	return s.Begin(Source{Bindings: bindings, madeOf: origin})
}

// SourceOf returns the index of the source that an ordinal belongs to.
func (s *Staged) SourceOf(ordinal int64) int {
	return sort.Search(len(s.sources), func(i int) bool { return s.sources[i].first > ordinal }) - 1
}

// isPartial reports whether some leaves that are lacking include one that sources fill.
func (s *Staged) isPartial(lacks []bool) bool {
	for leaf, isLacking := range lacks {
		if isLacking && !slices.Contains(s.Computed, leaf) {
			return true
		}
	}
	return false
}

// Withholds reports whether an event has a placeholder for a leaf.
func (s *Staged) Withholds(leaf int) bool {
	for _, source := range s.sources {
		if source.madeOf != nil && source.madeOf != s {
			return source.madeOf.Withholds(leaf)
		}
	}
	return slices.ContainsFunc(s.All, func(shape *Shape) bool { return slices.Contains(shape.Withheld, leaf) })
}

// Lacking returns the name of a source that lacks a leaf.
func (s *Staged) Lacking(leaf int) string {
	for _, source := range s.sources {
		if source.madeOf != nil && source.madeOf != s {
			return source.madeOf.Lacking(leaf)
		}
		if source.Bindings[leaf].Absent {
			return source.Name
		}
	}
	return "a source"
}

// Pick returns some of a batch's vectors.
func Pick(vectors []column.Vector, leaves []int) []column.Vector {
	picked := make([]column.Vector, len(leaves))
	for i, leaf := range leaves {
		picked[i] = vectors[leaf]
	}
	return picked
}

// JoinLeaves returns the leaves of the key, and then those of the order.
func (s *Staged) JoinLeaves() []int { return slices.Concat(s.Keys, s.OrderBy) }

// KeyBatches returns how a table's keys are read: in batches that stay in the processor's cache.
func (s *Staged) KeyBatches() datafile.BatchOptions {
	options := s.Table.Budget.Batches()
	options.Bytes = min(options.Bytes, 64<<10)
	return options
}

// EachNumbered shows the rows' vectors, the last of which has tags with ordinals.
func (s *Staged) EachNumbered(visit func([]column.Vector) error) error {
	leaves, ordinal := make([]int, len(s.Table.Leaves)+1), int64(0)
	for i := range leaves {
		leaves[i] = i
	}
	return s.Rows.Read(leaves, func(b *column.Batch) error {
		last := len(b.Vectors) - 1
		tags := Numbered(Numbers(&b.Vectors[last]), ordinal)
		ordinal += int64(b.Rows)
		return visit(append(b.Vectors[:last:last], column.Longs(tags)))
	})
}

// Filter returns a filter of the keys.
func (s *Staged) Filter(ctx context.Context) (keys.Filter, error) {
	const bytesPerKey = 4
	filter := keys.NewFilter(min(bytesPerKey*s.Count, s.Table.Budget.Index()/4)) // it may round up
	var hashes []uint64
	err := s.Rows.Read(s.Keys, func(batch *column.Batch) error {
		hashes = keys.Hash(hashes, s.keyEncoder.Encode(batch.Vectors))
		for _, hash := range hashes {
			filter.Add(hash)
		}
		return context.Cause(ctx)
	})
	return filter, err
}
