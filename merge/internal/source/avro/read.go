package avro

import (
	"context"
	"errors"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// A run is some blocks in a row, which most often give one batch. Runs are decoded in parallel, each
// as far as its first batch. Any more of a run is decoded in its turn, so none holds much as it waits.
type run struct {
	decoder
	request  *format.Request
	firstRow int64
	blocks   []*block
	stored   []byte
	batch    *column.Batch
	// hasMore says that the blocks may have records beyond the batch.
	hasMore bool
}

// read gives the file's records to the request.
func (f *File) read(ctx context.Context, request format.Request) error {
	budget := f.options.Budget
	queue := flow.NewQueue(flow.NewLimit(budget.Cursors(), budget.Workers()), 2*budget.Workers())
	spare := sync.Pool{New: func() any {
		return &run{request: &request, batch: column.NewBatch(f.plan.columns)}
	}}
	for row := int64(0); f.unread() > 0 || f.awaitsSync; {
		r := spare.Get().(*run)
		rows, isStream, err := r.gather(f, row)
		if err != nil {
			// An earlier block's failure goes first, so that one file gives one message.
			_ = queue.Add(ctx, flow.Task{Use: func() error { return f.explain(err) }})
			break
		}
		row += rows
		dropped := make(chan struct{})
		err = queue.Add(ctx, flow.Task{
			Bytes: 3 * f.heldSize(),
			Make:  func() error { return r.decodeAhead(f, isStream) },
			Use:   func() error { return r.emit(ctx) },
			Drop: func() {
				r.release()
				spare.Put(r)
				close(dropped)
			},
		})
		if err != nil {
			break
		}
		if isStream { // it is reading from the file
			<-dropped
		}
	}
	return queue.Close()
}

// gather takes the file's next blocks. One that is a stream ends the run.
func (r *run) gather(f *File, firstRow int64) (rows int64, isStream bool, err error) {
	r.firstRow, r.blocks, r.stored = firstRow, r.blocks[:0], r.stored[:0]
	const usualRatio = 4
	enough := min(f.heldSize()/2, 4<<20)
	for size := int64(0); size < enough && !isStream; {
		b, err := f.nextBlock(&r.stored)
		if err != nil || b == nil {
			return rows, false, err
		}
		r.blocks = append(r.blocks, b)
		rows += b.rows
		size += usualRatio*(b.size+syncSize) + min(b.rows, enough)*f.plan.root.size
		isStream = b.stream != nil
	}
	return rows, isStream, nil
}

// rewind goes to the run's first record.
func (r *run) rewind(f *File, maxRow int64) {
	r.release()
	r.batch.Reset()
	r.decoder = decoder{file: f, row: r.firstRow, maxRow: maxRow, levelsOnly: r.request.LevelsOnly}
	r.takesFlaws, r.hasMore = r.request.Flaws != nil, true
	blocks := r.blocks
	r.nextBlock = func() (b *block, _ error) {
		if len(blocks) > 0 {
			b, blocks = blocks[0], blocks[1:]
		}
		return b, nil
	}
}

// decodeAhead makes the first batch. It leaves large rows, and a stream, which cannot be read twice,
// for the run's turn. A failure waits for that too.
func (r *run) decodeAhead(f *File, isStream bool) error {
	if !isStream {
		r.rewind(f, f.heldSize())
		r.hasMore = r.fill(r.batch, f.heldSize())
	}
	if isStream || errors.Is(r.err, errTooLarge) {
		r.rewind(f, f.options.Budget.Row())
	}
	r.maxRow = f.options.Budget.Row()
	return nil
}

func (r *run) emit(ctx context.Context) error {
	for r.err == nil {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		for _, flaw := range r.flaws {
			r.request.Flaws(flaw)
		}
		r.flaws = nil
		if r.batch.Rows > 0 {
			if err := r.request.Emit(r.batch, nil); err != nil {
				return err
			}
		}
		if !r.hasMore {
			return nil
		}
		r.batch.Reset()
		r.hasMore = r.fill(r.batch, r.file.heldSize()/2)
	}
	return r.file.explain(r.err)
}
