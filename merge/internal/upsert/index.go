package upsert

import (
	"bytes"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
)

// indexBytesPerRow is what an index takes for each source row, besides its key and order.
const indexBytesPerRow = 80

// An index holds, for each distinct source key, the chain of source rows that still affect it.
type index struct {
	merge *Merge
	// slots is an open-addressed table.
	// Each holds the low half of a key's hash above its entry's index plus one.
	slots   []uint64
	bloom   keys.Filter
	keys    column.Values
	entries []entry
	events  []event
	notes   []note
	// dropped starts the list of the events that are in no chain.
	dropped int32
	ordered bool
	orders  column.Values
	// shapes are those of the sources. The join adds others to the merge's.
	shapes []*events.Shape
	// prefetched keeps the compiler from leaving out the reads of prefetch.
	prefetched uint64
}

type entry struct {
	// newest indexes the index's events, and notes its notes.
	newest, notes int32
	// stored indexes its orders, and is set only by noteStoredOrders.
	stored int32
	// survives is set once a table row with the key is known to stay, so that none is inserted.
	survives atomic.Bool
	// lastOrdinal is that of the last source row with the key, whether in the chain or not.
	lastOrdinal int64
}

func (m *Merge) newIndex(rows int64) *index {
	x := &index{
		merge:   m,
		keys:    m.staged.Key.NewValues(),
		entries: make([]entry, 0, rows),
		events:  make([]event, 0, rows),
		dropped: none,
		ordered: m.record != nil,
		orders:  m.staged.Order.NewValues(),
		shapes:  m.staged.All,
	}
	x.resize(1 << bits.Len64(uint64(max(rows+rows/2, 8))))
	return x
}

func (x *index) resize(slots int) {
	x.slots, x.bloom = make([]uint64, slots), keys.NewFilter(int64(slots))
	for i, hash := range keys.Hash(nil, &x.keys) {
		slot, _ := x.find(x.keys.Bytes(i), hash)
		x.occupy(slot, hash, i)
	}
}

func (x *index) occupy(slot int, hash uint64, entry int) {
	x.bloom.Add(hash)
	x.slots[slot] = hash<<32 | uint64(entry+1)
}

func (x *index) firstSlot(hash uint64) int { return int(hash>>8) & (len(x.slots) - 1) }

// find returns a key's slot and entry, or the free slot for it and -1.
func (x *index) find(key []byte, hash uint64) (slot, entry int) {
	for slot = x.firstSlot(hash); x.slots[slot] != 0; slot = (slot + 1) & (len(x.slots) - 1) {
		entry = int(uint32(x.slots[slot])) - 1
		if uint32(x.slots[slot]>>32) == uint32(hash) && bytes.Equal(x.keys.Bytes(entry), key) {
			return slot, entry
		}
	}
	return slot, -1
}

// A hit is a record whose key is in the index.
type hit struct{ row, entry int32 }

// lookUp returns the records whose keys are in the index. It goes over them in several short
// passes, in each of which the CPU can wait for many cache misses at once.
func (x *index) lookUp(r *records) []hit {
	r.hashes = keys.Hash(r.hashes, &r.keys)
	r.hits = slices.Grow(r.hits[:0], r.keys.Len())
	hashes, hits, bloom := r.hashes, r.hits[:len(r.hashes)], x.bloom
	likely := 0
	for row, hash := range hashes {
		word, mask := bloom.Bits(hash)
		hits[likely].row = int32(row)
		if *word&mask == mask {
			likely++
		}
	}
	hits = hits[:likely]
	for i, h := range hits {
		hits[i].entry = int32(x.slots[x.firstSlot(hashes[h.row])])
	}
	for i, h := range hits {
		if e := x.firstWithHash(hashes[h.row]); e >= 0 { // only to bring these into the cache
			hits[i].entry += int32(x.keys.Bytes(e)[0]) + x.entries[e].newest + x.events[e].older
		}
	}
	found := hits[:0]
	for _, h := range hits {
		if _, entry := x.find(r.keys.Bytes(int(h.row)), hashes[h.row]); entry >= 0 {
			found = append(found, hit{h.row, int32(entry)})
		}
	}
	return found
}

// firstWithHash returns the first entry that has a hash, or -1.
func (x *index) firstWithHash(hash uint64) int {
	slot := x.firstSlot(hash)
	for x.slots[slot] != 0 && uint32(x.slots[slot]>>32) != uint32(hash) {
		slot = (slot + 1) & (len(x.slots) - 1)
	}
	return int(uint32(x.slots[slot])) - 1
}

// prefetch brings the slots of some hashes into the cache, all at once.
func (x *index) prefetch(hashes []uint64) {
	for _, hash := range hashes {
		word, _ := x.bloom.Bits(hash)
		x.prefetched += x.slots[x.firstSlot(hash)] + *word
	}
}

// add enters source records.
func (x *index) add(r *records) error {
	const prefetchAtOnce = 64
	r.hashes = keys.Hash(r.hashes, &r.keys)
	for row, ref := range r.refs {
		if row%prefetchAtOnce == 0 {
			x.prefetch(r.hashes[row:min(row+prefetchAtOnce, len(r.refs))])
		}
		tag, order := events.Tag(ref), r.order(row)
		key, hash := r.keys.Bytes(row), r.hashes[row]
		slot, i := x.find(key, hash)
		if i >= 0 {
			if err := x.fold(&x.entries[i], tag, order); err != nil {
				return err
			}
			continue
		}
		x.occupy(slot, hash, len(x.entries))
		x.keys.AppendBytes(key)
		x.entries = append(x.entries, entry{
			newest: x.newEvent(tag, order), notes: none, stored: none, lastOrdinal: tag.Number(),
		})
		if 4*len(x.entries) > 3*len(x.slots) {
			x.resize(2 * len(x.slots))
		}
	}
	return nil
}
