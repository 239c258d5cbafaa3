package object

import (
	"context"
	"io/fs"
	"runtime/debug"
	"sync"
	"time"

	"github.com/lakemerge/lakemerge/storage"
)

// partsPerSize is how many parts go up before their size doubles. S3 takes 10,000 in all, and
// Azure 50,000.
const partsPerSize = 1000

// partsInFlight bounds the uploads of all of a store's writers together. Behind a slow link they are
// always that many, so they get a share of the runtime's memory limit, if there is one.
func (l Limits) partsInFlight() int64 {
	return min(max(debug.SetMemoryLimit(-1)/6/l.PartSize, 1), 8)
}

// UploadMemory counts the parts that are being filled, and those in flight.
func (s *store) UploadMemory(writers int) int64 { return int64(writers+cap(s.uploads)) * s.PartSize }

// Create returns a writer that holds at most one part, 8 MiB for a file's first 8,000 MiB.
// A file that fits in it takes one request.
func (s *store) Create(ctx context.Context, path string) (storage.Writer, error) {
	return s.create(ctx, path, false)
}

func (s *store) CreateIfAbsent(ctx context.Context, path string) (storage.Writer, error) {
	return s.create(ctx, path, true)
}

func (s *store) create(ctx context.Context, path string, ifAbsent bool) (storage.Writer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	return &writer{ctx: ctx, stop: stop, store: s, path: path, ifAbsent: ifAbsent, filling: &part{}}, nil
}

type writer struct {
	ctx   context.Context // its cause is the first failure, or fs.ErrClosed
	stop  context.CancelCauseFunc
	store *store
	path  string
	// ifAbsent says that others may write the name too.
	ifAbsent bool

	filling *part
	size    int64
	upload  Upload
	parts   int
	sending sync.WaitGroup

	mayExist bool // a request that makes the object visible was sent, and not refused
	ended    bool
}

func (w *writer) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		limit := w.store.PartSize << (w.parts / partsPerSize)
		if w.filling.size == limit {
			w.sendPart()
		}
		if w.ctx.Err() != nil {
			return done, w.failure()
		}
		n := int(min(int64(len(p)-done), limit-w.filling.size))
		w.filling.append(p[done : done+n])
		done += n
		w.size += int64(n)
	}
	return len(p), nil
}

func (w *writer) failure() error { return w.store.explain("write", w.path, context.Cause(w.ctx)) }

// sendPart starts the upload of the part being filled, once there is room for it. A failure stops
// the writer.
func (w *writer) sendPart() {
	if err := w.begin(); err != nil {
		w.stop(err)
		return
	}
	if w.store.PartsInOrder {
		w.sending.Wait()
		if w.ctx.Err() != nil {
			return
		}
	}
	select {
	case w.store.uploads <- struct{}{}:
	case <-w.ctx.Done():
		return
	}
	content, number := w.filling, w.parts
	w.filling = &part{}
	w.parts++
	w.sending.Go(func() {
		defer func() { <-w.store.uploads }()
		if err := w.upload.Send(w.ctx, number, content.payload()); err != nil {
			w.stop(err)
			return
		}
		content.release()
	})
}

func (w *writer) begin() (err error) {
	if w.upload != nil || w.ctx.Err() != nil {
		return w.ctx.Err()
	}
	w.upload, err = w.store.service.Begin(w.ctx, w.path, w.ifAbsent)
	return err
}

func (w *writer) Finish() (storage.Info, error) {
	if w.upload != nil && !w.store.PartsInOrder {
		w.sendPart()
	}
	w.sending.Wait()
	if w.ctx.Err() != nil {
		return storage.Info{}, w.failure()
	}
	version, err := w.publish()
	if err != nil {
		w.mayExist = !isRefusal(err)
		w.stop(err)
		return storage.Info{}, w.failure()
	}
	w.ended = true
	w.stop(fs.ErrClosed)
	return storage.Info{Path: w.path, Size: w.size, Modified: time.Now(), Version: version}, nil
}

func (w *writer) publish() (version string, err error) {
	if w.upload != nil {
		version, err = w.upload.Complete(w.ctx, w.parts, w.size, w.filling.payload())
	} else {
		version, err = w.store.service.Put(w.ctx, w.path, w.filling.payload(), w.ifAbsent)
	}
	if err == nil {
		w.filling.release()
	}
	return version, err
}

func (w *writer) Abort() {
	if w.ended {
		return
	}
	w.ended = true
	w.stop(fs.ErrClosed)
	w.sending.Wait() // A part that landed after the abort would be stored and billed.
	ctx, cancel := cleanupContext(w.ctx)
	defer cancel()
	if w.upload != nil {
		w.upload.Abort(ctx)
	}
	if w.mayExist && !w.ifAbsent {
		_ = w.store.service.Delete(ctx, w.path, "")
	}
}
