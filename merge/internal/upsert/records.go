package upsert

import (
	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
)

// records are what the join knows of some rows.
type records struct {
	// keys and orders are encoded. orders is empty without an order column.
	keys, orders column.Values
	// refs holds a rowRef for a table row, and an events.Tag with the ordinal for a source row.
	refs []int64
	// These are room for looking the keys up.
	hashes []uint64
	hits   []hit
	placer *placer
}

// order returns nil without an order column.
func (r *records) order(row int) []byte {
	if r.orders.Len() == 0 {
		return nil
	}
	return r.orders.Bytes(row)
}

// An encoder turns the key leaves, and then the order leaves, into records that it reuses.
type encoder struct {
	records
	keyLeaves  int
	key, order *keys.Encoder
}

func (m *Merge) newEncoder() *encoder {
	s := m.staged
	e := &encoder{keyLeaves: len(s.Keys), key: s.Key.NewEncoder(), order: s.Order.NewEncoder()}
	e.keys, e.orders = s.Key.NewValues(), s.Order.NewValues()
	return e
}

// encode sets keys and orders, and leaves refs to the caller.
func (e *encoder) encode(vectors []column.Vector) {
	e.keys, e.orders = *e.key.Encode(vectors), *e.order.Encode(vectors[e.keyLeaves:])
	e.refs = e.refs[:0]
}

// vectors shows the records in the form that a bucket stores.
func (r *records) vectors(ordered bool) []column.Vector {
	refs := column.Longs(r.refs)
	vectors := []column.Vector{refs, {Def: refs.Def, Values: r.keys}}
	if ordered {
		vectors = append(vectors, column.Vector{Def: refs.Def, Values: r.orders})
	}
	return vectors
}

func recordsOf(batch *column.Batch) *records {
	r := &records{refs: events.Numbers(&batch.Vectors[0]), keys: batch.Vectors[1].Values}
	if len(batch.Vectors) > 2 {
		r.orders = batch.Vectors[2].Values
	}
	return r
}
