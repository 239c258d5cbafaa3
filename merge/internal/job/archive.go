package job

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
)

// Archives reports whether the job moves its files away once they are loaded.
func (s *Spec) Archives() bool { return s.Archive != "" && s.Mode.ReadsRows() }

// ArchivePath returns the place in the archive of a file with some path below its source. The name=value
// folders above that are columns of its rows, and go in front unless the archive's own path has them.
func (s *Spec) ArchivePath(below string, folders []discover.FolderValue) string {
	if s.NoFolderColumns || len(folders) == 0 {
		return below
	}
	kept := discover.ParseFolders(path.Dir(s.ArchiveFolder.Join(below).Path))
	var names []string
	for _, folder := range folders {
		if !slices.Contains(kept, folder) {
			names = append(names, folder.String())
		}
	}
	return path.Join(append(names, below)...)
}

func (s *Spec) locateArchive(ctx context.Context) (storage.Location, error) {
	folder, err := s.resolveArchive(ctx)
	if err != nil {
		return folder, err
	}
	name := storage.Redact(s.Archive)
	if discover.Within(folder.String(), s.Location.String()) {
		return folder, fault.Usage("--archive %q lies in the table, where a vacuum would delete its files; "+
			"name a folder outside", name)
	}
	// Better now than after the commit. A policy that only lets files be added may refuse the look.
	info, err := folder.Store.Stat(ctx, folder.Path)
	switch {
	case err == nil && !info.IsDir:
		return folder, fault.Usage("--archive %q is a file; name a folder", name)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return folder, nil
	}
	return folder, err
}

// resolveArchive reaches an archive in a source's bucket as that source is reached, and any other as the table is.
func (s *Spec) resolveArchive(ctx context.Context) (storage.Location, error) {
	if folder, err := s.ResolveSource(ctx, s.Archive); err == nil {
		root := folder.Store.URI("")
		for _, source := range s.Sources {
			at, err := s.ResolveSource(ctx, source)
			if err == nil && strings.EqualFold(at.Store.URI(""), root) {
				return folder, nil
			}
		}
	}
	return s.Resolve(ctx, s.Archive)
}
