package spill

import (
	"context"

	"github.com/lakemerge/lakemerge/internal/column"
)

const (
	// Batches are joined up to these sizes, in all and for each vector, so that a bucket filled bit
	// by bit is read in few pieces.
	smallSegment, smallVector = 128 << 10, 4 << 10
	// vectorOverhead is what a vector takes besides its rows.
	vectorOverhead = 160
)

// A Bucket is a sequence of rows. Several goroutines may fill it, and then several read it.
type Bucket struct {
	store    *Store
	shape    *column.Batch
	segments []segment
	// held is the part of bytes that the store counts as memory.
	rows, bytes, held int64
	// JoinBelow, if set, lowers the size up to which added batches are joined.
	JoinBelow int64
}

// NewBucket returns an empty bucket for batches like the given one, which must stay empty.
func (s *Store) NewBucket(shape *column.Batch) *Bucket { return &Bucket{store: s, shape: shape} }

// Siblings returns some empty buckets for the same batches.
func (b *Bucket) Siblings(count int) []*Bucket {
	siblings := make([]*Bucket, count)
	for i := range siblings {
		siblings[i] = b.store.NewBucket(b.shape)
	}
	return siblings
}

// Size returns the rows in the bucket, and the bytes that they take when all are in memory.
func (b *Bucket) Size() (rows, bytes int64) {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	return b.rows, b.bytes
}

// Add appends a batch, which the bucket keeps.
func (b *Bucket) Add(batch *column.Batch) error {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	if b.join(batch) {
		batch.Free()
	} else {
		b.segments = append(b.segments, segment{batch: batch})
		content := int64(batch.Size())
		b.grew(batch.Rows, content, content+int64(vectorOverhead*len(batch.Vectors)))
	}
	return b.store.evict()
}

// addPacked appends the rows that a packer has written.
func (b *Bucket) addPacked(packed []byte, rows int, p *packer) error {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	b.segments = append(b.segments, segment{packed: packed, offsets: p.size})
	b.grew(rows, p.content, int64(cap(packed)))
	return b.store.evict()
}

// addSmall copies a batch if it can be joined to the last, which spares making its vectors.
func (b *Bucket) addSmall(batch *column.Batch) (joined bool, err error) {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	return b.join(batch), b.store.evict()
}

// join copies a batch to the end of the last, if both are small.
func (b *Bucket) join(batch *column.Batch) bool {
	vectors := int64(len(batch.Vectors))
	small := min(max(smallSegment, smallVector*vectors), b.store.limit/16)
	if b.JoinBelow > 0 {
		small = min(small, b.JoinBelow)
	}
	if len(b.segments) == 0 {
		return false
	}
	tail, bytes := &b.segments[len(b.segments)-1], int64(batch.Size())
	if tail.batch == nil || tail.bytes-vectorOverhead*vectors+bytes >= small {
		return false
	}
	for i := range batch.Vectors {
		tail.batch.Vectors[i].AppendVector(&batch.Vectors[i])
	}
	tail.batch.Rows += batch.Rows
	b.grew(batch.Rows, bytes, bytes+bytes/2) // growing leaves spare capacity
	return true
}

// grew counts what the last segment has gained.
func (b *Bucket) grew(rows int, content, bytes int64) {
	tail := &b.segments[len(b.segments)-1]
	tail.rows += rows
	tail.content += content
	tail.bytes += bytes
	b.rows += int64(rows)
	b.bytes += bytes
	b.store.account(b, bytes)
}

// Cut moves the first rows to a new bucket: whole batches, at least one, up to the given sizes.
// The store no longer counts them, so the caller must.
func (b *Bucket) Cut(rows, bytes int64) *Bucket {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	front := &Bucket{store: b.store, shape: b.shape}
	for i, next := range b.segments {
		if i > 0 && (front.rows+int64(next.rows) > rows || front.bytes+next.bytes > bytes) {
			break
		}
		if next.inMemory() {
			b.store.account(b, -next.bytes)
		}
		b.segments[i] = segment{}
		front.segments = append(front.segments, next)
		front.rows += int64(next.rows)
		front.bytes += next.bytes
	}
	b.segments = b.segments[len(front.segments):]
	if len(b.segments) == 0 {
		b.segments = nil // or the list would stay for as long as the bucket
	}
	b.rows -= front.rows
	b.bytes -= front.bytes
	return front
}

// Free empties the bucket, which no one may be reading.
func (b *Bucket) Free() {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	b.store.account(b, -b.held)
	for _, s := range b.segments {
		if s.inMemory() {
			s.free()
		} else {
			b.store.disk.release(s.start)
		}
	}
	b.segments, b.rows, b.bytes = nil, 0, 0
}

// segment returns a copy, which stays readable if the store spills the original.
func (b *Bucket) segment(i int) (segment, bool) {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	if i >= len(b.segments) {
		return segment{}, false
	}
	return b.segments[i], true
}

// BatchRows returns the number of rows of each batch that Read and Drain give.
func (b *Bucket) BatchRows() []int {
	var rows []int
	for s, ok := b.segment(0); ok; s, ok = b.segment(len(rows)) {
		rows = append(rows, s.rows)
	}
	return rows
}

// Content returns the size of the rows alone, without what holding them costs besides.
func (b *Bucket) Content() (bytes int64) {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	for _, s := range b.segments {
		bytes += s.content
	}
	return bytes
}

// RowBytes returns the mean size of a row, in the batch where that is greatest.
func (b *Bucket) RowBytes() (bytes int64) {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	for _, s := range b.segments {
		bytes = max(bytes, s.content/int64(max(s.rows, 1)))
	}
	return bytes
}

// LeafBytes returns the memory that one leaf's rows take now.
func (b *Bucket) LeafBytes(leaf int) (bytes int64) {
	for _, v := range b.inMemory(leaf) {
		bytes += int64(v.Size())
	}
	return bytes
}

func (b *Bucket) inMemory(leaf int) (vectors []*column.Vector) {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	for _, s := range b.segments {
		if s.batch != nil {
			vectors = append(vectors, &s.batch.Vectors[leaf])
		}
	}
	return vectors
}

// Read shows each batch's vectors of the given leaves, in order. They are not to be changed or kept.
func (b *Bucket) Read(leaves []int, visit func(*column.Batch) error) error {
	loaded := make([]column.Vector, len(leaves))
	shown := &column.Batch{Vectors: make([]column.Vector, len(leaves))}
	for i, leaf := range leaves {
		loaded[i] = b.shape.Vectors[leaf].Empty()
	}
	defer (&column.Batch{Vectors: loaded}).Free()
	for at := 0; ; at++ {
		s, ok := b.segment(at)
		if !ok {
			return nil
		}
		for i, leaf := range leaves {
			if s.batch != nil {
				shown.Vectors[i] = s.batch.Vectors[leaf]
				continue
			}
			loaded[i].Reset()
			if err := b.store.read(&loaded[i], &s, leaf); err != nil {
				return err
			}
			shown.Vectors[i] = loaded[i]
		}
		shown.Rows = s.rows
		if err := visit(shown); err != nil {
			return err
		}
	}
}

// Leaf returns a copy of all the rows of one leaf.
func (b *Bucket) Leaf(leaf int) (*column.Vector, error) {
	all := b.shape.Vectors[leaf].Empty()
	all.Reserve(b.inMemory(leaf)...)
	for at := 0; ; at++ {
		s, ok := b.segment(at)
		if !ok {
			return &all, nil
		}
		if err := b.store.read(&all, &s, leaf); err != nil {
			return nil, err
		}
	}
}

// Take returns all the rows as one batch, and empties the bucket.
func (b *Bucket) Take() (*column.Batch, error) {
	defer b.Free()
	rows, _ := b.Size()
	all := &column.Batch{Rows: int(rows)}
	for leaf := range b.shape.Vectors {
		v, err := b.Leaf(leaf)
		if err != nil {
			return nil, err
		}
		all.Vectors = append(all.Vectors, *v)
	}
	return all, nil
}

// TakeEach empties the bucket in batches that are joined up to the given sizes.
// Each is freed once visit returns.
func (b *Bucket) TakeEach(ctx context.Context, rows, bytes int64, visit func(*column.Batch) error) error {
	for left, _ := b.Size(); left > 0; left, _ = b.Size() {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		batch, err := b.Cut(rows, bytes).Take()
		if err != nil {
			return err
		}
		err = visit(batch)
		batch.Free()
		if err != nil {
			return err
		}
	}
	return nil
}

// DropLeaf frees one leaf of a bucket that Cut returned, once it has been read. What is packed
// waits for Free.
func (b *Bucket) DropLeaf(leaf int) {
	for _, s := range b.segments {
		if s.batch != nil {
			s.batch.Vectors[leaf].Free()
		}
	}
}

// Drain shows each whole batch in order, and frees it.
func (b *Bucket) Drain(visit func(*column.Batch) error) error {
	leaves := make([]int, len(b.shape.Vectors))
	for i := range leaves {
		leaves[i] = i
	}
	for rows, _ := b.Size(); rows > 0; rows, _ = b.Size() {
		front := b.Cut(0, 0)
		if err := front.Read(leaves, visit); err != nil {
			return err
		}
		front.Free()
	}
	return nil
}
