package archive

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/mirror"
)

// prepareMirror copies the metadata of a mirroring folder, so that the archive is one too. It returns
// the files without the last, from which the folder's writer takes the next number.
func (m *mover) prepareMirror(ctx context.Context, files []discover.File) ([]discover.File, error) {
	last := slices.MaxFunc(files, func(a, b discover.File) int {
		return cmp.Compare(mirror.Number(a.Info.Path), mirror.Number(b.Info.Path))
	})
	files = slices.DeleteFunc(files, func(f discover.File) bool { return f.URI == last.URI })
	if len(files) == 0 {
		return nil, nil
	}
	metadata, err := last.Store.Get(ctx, path.Join(path.Dir(last.Info.Path), mirror.MetadataName))
	if err != nil {
		return nil, err
	}
	to := m.spec.ArchiveFolder.Join(path.Dir(m.pathOf(last)), mirror.MetadataName)
	if err := to.Store.PutIfAbsent(ctx, to.Path, metadata); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return files, nil
}
