package discover

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
)

// A root is a file or folder that exists, and the text that named it.
type root struct {
	storage.Location
	info storage.Info
	text string
}

// asListed describes a local file that is named outright as its folder's listing would, so that a
// link is archived in place of its target.
func (f *finder) asListed(ctx context.Context, file root) (storage.Info, error) {
	dir, name := filepath.Split(file.text)
	folder, err := f.resolve(ctx, cmp.Or(dir, "."))
	if listed := folder.Join(name).Path; err == nil && listed != file.Path && !isFileURI(file.text) {
		file.info.Path, file.info.Target = listed, file.Path
	}
	return file.info, err
}

// missing formats a usage error that is fs.ErrNotExist too.
func missing(format string, args ...any) error {
	return fault.Mark(fs.ErrNotExist, fault.Usage(format, args...))
}

func (f *finder) locate(ctx context.Context, text string) (root, error) {
	at, err := f.resolve(ctx, text)
	if err != nil {
		return root{}, err
	}
	info, err := at.Store.Stat(ctx, at.Path)
	return root{at, info, text}, err
}

// splitGlob finds the folder before the first wildcard. A folder that exists under
// its literal name, such as "in[1]", is no wildcard.
func (f *finder) splitGlob(ctx context.Context, source string) (root, glob, error) {
	names := strings.SplitAfter(filepath.ToSlash(source), "/")
	fixed := slices.IndexFunc(names, hasWildcard)
	for fixed >= 0 && fixed < len(names)-1 {
		if _, err := f.locate(ctx, strings.Join(names[:fixed+1], "")); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return root{}, nil, err
		}
		next := slices.IndexFunc(names[fixed+1:], hasWildcard)
		if next < 0 {
			fixed = -1
			break
		}
		fixed += 1 + next
	}
	if fixed < 0 {
		return root{}, nil, fault.Usage("source %q does not exist; check the path", source)
	}
	below, err := parseGlob(names[fixed:], isFileURI(source))
	if err != nil {
		return root{}, nil, fault.Usage("source %q does not exist, and as a glob it has %v", source, err)
	}
	text := strings.Join(names[:fixed], "")
	from, err := f.locate(ctx, cmp.Or(text, "."))
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !from.info.IsDir) {
		err = missing("source %q: there is no folder %q; check the path", source, text)
	}
	from.text = text
	return from, below, err
}

func (r root) below(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(path, r.Path), "/")
}

// name spells a path at or below the root as the user would.
func (r root) name(path string) string {
	below := r.below(path)
	if r.text == "" || below == "" || strings.HasSuffix(r.text, "/") {
		return cmp.Or(r.text+below, ".")
	}
	return r.text + "/" + below
}

func isFileURI(source string) bool {
	const scheme = "file:/"
	return strings.EqualFold(source[:min(len(source), len(scheme))], scheme)
}
