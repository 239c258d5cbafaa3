package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/storage"
)

var (
	errGone    = errors.New("the file is no longer there")
	errChanged = errors.New("the file has changed since it was read")
	errTaken   = errors.New("its place in the archive is taken by another file")
)

type mover struct {
	spec  *job.Spec
	cache *fetch.Cache
	// streams has a slot for each large file in flight, which holds a few parts in memory.
	streams chan struct{}
	// names keeps the large files of one name apart, for a store that cannot.
	names [64]sync.RWMutex
}

func newMover(spec *job.Spec) *mover {
	streams := make(chan struct{}, spec.Budget.OpenFiles())
	return &mover{spec: spec, cache: spec.Budget.NewCache(), streams: streams}
}

// move puts a file at its own path in the archive or, if that is taken, at the same path in a
// folder named after its content.
func (m *mover) move(ctx context.Context, f discover.File) error {
	below := m.pathOf(f)
	defer m.lock(below, f)()
	err := m.moveTo(ctx, f, m.spec.ArchiveFolder.Join(below))
	if !errors.Is(err, errTaken) {
		return err
	}
	sum, err := m.hash(ctx, f)
	if err != nil {
		return err
	}
	return m.moveTo(ctx, f, m.spec.ArchiveFolder.Join(fmt.Sprintf("same-name-%016x", sum), below))
}

func (m *mover) lock(below string, f discover.File) (unlock func()) {
	name := &m.names[xxh3.HashString(below)%uint64(len(m.names))]
	if f.Info.Size <= chunkSize {
		name.RLock()
		return name.RUnlock
	}
	name.Lock()
	return name.Unlock
}

func (m *mover) pathOf(f discover.File) string {
	return m.spec.ArchivePath(cmp.Or(f.Below, path.Base(cmp.Or(f.Link, f.Info.Path))), f.Folders)
}

func (m *mover) moveTo(ctx context.Context, f discover.File, to storage.Location) error {
	if discover.Within(to.String(), m.spec.Location.String()) {
		return errTaken
	}
	err := rename(ctx, f, to)
	if errors.Is(err, errors.ErrUnsupported) {
		err = m.copy(ctx, f, to)
		if err == nil {
			return remove(ctx, f)
		}
	}
	switch {
	case errors.Is(err, storage.ErrConfig) && m.isBlocked(ctx, to):
		return errTaken
	case !errors.Is(err, fs.ErrExist):
		return err
	}
	if err := m.compare(ctx, f, to); err != nil {
		return err
	}
	return remove(ctx, f)
}

// isBlocked reports whether a folder stands in a file's place, or a file in that of one of its folders.
func (m *mover) isBlocked(ctx context.Context, to storage.Location) bool {
	for name := to.Path; len(name) > len(m.spec.ArchiveFolder.Path); name = name[:max(strings.LastIndex(name, "/"), 0)] {
		if info, err := to.Store.Stat(ctx, name); err == nil {
			return info.IsDir == (name == to.Path)
		}
	}
	return false
}

// listed describes a file under the path that is to go. For a link that is its own, and the target stays.
func listed(f discover.File) storage.Info {
	info := f.Info
	info.Path = cmp.Or(f.Link, info.Path)
	return info
}

func rename(ctx context.Context, f discover.File, to storage.Location) error {
	renamer, can := f.Store.(storage.Renamer)
	_, canTake := to.Store.(storage.Renamer)
	if !can || !canTake || f.Store.URI("") != to.Store.URI("") {
		return errors.ErrUnsupported
	}
	return renamer.Rename(ctx, listed(f), to.Path)
}

// remove deletes a source, if it is the one that was read.
func remove(ctx context.Context, f discover.File) error {
	if deleter, can := f.Store.(storage.ConditionalDeleter); can {
		return deleter.DeleteIfUnchanged(ctx, listed(f))
	}
	if err := checkUnchanged(ctx, f); err != nil {
		return err
	}
	return f.Store.Delete(ctx, listed(f).Path)
}

func checkUnchanged(ctx context.Context, f discover.File) error {
	now, err := f.Store.Stat(ctx, listed(f).Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errGone
	case err != nil:
		return err
	case !now.IsSameAs(f.Info):
		return errChanged
	}
	return nil
}
