package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/internal/pool"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/storage"
)

// chunkSize is what is read at a time. A file that is no larger is written in one request.
const chunkSize = 4 << 20

// copy writes a file to the archive, or fails with fs.ErrExist.
func (m *mover) copy(ctx context.Context, f discover.File, to storage.Location) error {
	if f.Info.Size > chunkSize {
		return m.stream(ctx, f, to)
	}
	return m.eachChunk(ctx, f, func(whole []byte, _ int64) error {
		return to.Store.PutIfAbsent(ctx, to.Path, whole)
	})
}

func (m *mover) stream(ctx context.Context, f discover.File, to storage.Location) error {
	m.streams <- struct{}{}
	defer func() { <-m.streams }()
	if err := checkAbsent(ctx, to); err != nil {
		return err
	}
	create := to.Store.Create
	creator, isExclusive := to.Store.(storage.ExclusiveCreator)
	if isExclusive {
		create = creator.CreateIfAbsent
	}
	w, err := create(ctx, to.Path)
	if err != nil {
		return err
	}
	err = m.eachChunk(ctx, f, func(chunk []byte, _ int64) error {
		_, err := w.Write(chunk)
		return err
	})
	if err == nil && !isExclusive {
		err = checkAbsent(ctx, to)
	}
	if err != nil {
		w.Abort()
		return err
	}
	_, err = w.Finish()
	// A plain writer's Abort would now remove the name, under which a twin may have put the only copy.
	if isExclusive {
		w.Abort()
	}
	return err
}

func checkAbsent(ctx context.Context, at storage.Location) error {
	_, err := at.Store.Stat(ctx, at.Path)
	switch {
	case err == nil:
		return fs.ErrExist
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

// compare returns errTaken unless a file of the archive is a copy of the source, byte for byte.
func (m *mover) compare(ctx context.Context, f discover.File, at storage.Location) error {
	there, err := at.Store.Stat(ctx, at.Path)
	if err != nil {
		return err
	}
	// A link or a second mount can show the source itself in the archive, which is then no copy.
	_, hasLinks := at.Store.(storage.Renamer)
	if there.IsDir || there.Size != f.Info.Size || hasLinks && there.Version == f.Info.Version {
		return errTaken
	}
	archived, err := m.open(ctx, at.Store, there)
	if err != nil {
		return err
	}
	defer archived.Close()
	buffer := pool.Get(int(min(there.Size, chunkSize)))
	defer pool.Put(buffer)
	return m.eachChunk(ctx, f, func(chunk []byte, offset int64) error {
		other := buffer[:len(chunk)]
		if err := readFull(archived, other, offset); err != nil {
			return err
		}
		if !bytes.Equal(chunk, other) {
			return errTaken
		}
		return nil
	})
}

func (m *mover) hash(ctx context.Context, f discover.File) (uint64, error) {
	hasher := xxh3.New()
	err := m.eachChunk(ctx, f, func(chunk []byte, _ int64) error {
		_, err := hasher.Write(chunk)
		return err
	})
	return hasher.Sum64(), err
}

// open starts to fetch one version of a file, which will be read from end to end.
func (m *mover) open(ctx context.Context, store storage.Store, file storage.Info) (*fetch.Reader, error) {
	reader, err := m.cache.Open(ctx, store, file)
	if err == nil && file.Size > chunkSize {
		reader.Expect(fetch.Range{End: file.Size})
	}
	return reader, err
}

// eachChunk reads a source. An empty file has one chunk.
func (m *mover) eachChunk(ctx context.Context, f discover.File, use func([]byte, int64) error) error {
	file := f.Info
	reader, err := m.open(ctx, f.Store, file)
	if err != nil {
		return err
	}
	defer reader.Close()
	buffer := pool.Get(int(min(file.Size, chunkSize)))
	defer pool.Put(buffer)
	for offset := int64(0); offset == 0 || offset < file.Size; offset += chunkSize {
		chunk := buffer[:min(file.Size-offset, chunkSize)]
		if err := readFull(reader, chunk, offset); err != nil {
			return err
		}
		if err := use(chunk, offset); err != nil {
			return err
		}
	}
	return nil
}

func readFull(reader io.ReaderAt, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	n, err := reader.ReadAt(p, offset)
	switch {
	case errors.Is(err, io.EOF) && n < len(p):
		return fmt.Errorf("it is shorter than it was: %w", storage.ErrChanged)
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}
