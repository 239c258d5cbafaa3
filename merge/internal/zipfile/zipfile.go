// Package zipfile shows the members of a ZIP archive as the files of a store.
//
// A member's path is the archive's, then Separator, and then its own. So the ledger, lineage and
// the formats take it for a file like any other.
package zipfile

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
)

// Separator follows the archive in a member's path, as in Java's URIs.
const Separator = "!/"

// maxRatio is how many times its size an archive may unpack to, beyond the budget's Expansion.
// Tables seldom reach 30, and files that are made to fill a disk have 1,000 and more.
const maxRatio = 200

// maxEndRecord covers the record at an archive's end, with the longest comment.
const maxEndRecord = 65 << 10

var memberOf = regexp.MustCompile(`(?i)\.zip` + Separator)

// IsNamed reports whether a file's name says that it is an archive.
func IsNamed(name string) bool { return strings.EqualFold(path.Ext(name), ".zip") }

// Split parts a member's path or URI. That of any other file comes back whole.
func Split(uri string) (archive, member string) {
	at := memberOf.FindStringIndex(uri)
	if at == nil {
		return uri, ""
	}
	return uri[:at[1]-len(Separator)], uri[at[1]:]
}

// An Archive is the store of one archive's members, of which it can only Open and name the URI.
// It holds no open file.
type Archive struct {
	storage.Store
	// Members are the files, without folders and links, with the archive's version and time.
	Members []storage.Info

	file    storage.Info
	budget  budget.Budget
	cache   *fetch.Cache
	entries map[string]*entry // by path; nil for one that is there twice
}

// An entry is a member as the directory has it, and the place of its header.
type entry struct {
	*zip.FileHeader
	offset int64
}

// Content is an archive's bytes. It remembers a storage fault, which a decoder may pass on as damage.
type Content struct {
	io.ReaderAt
	Err error
}

// ReadAt implements io.ReaderAt, for one goroutine at a time.
func (c *Content) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, zip.ErrFormat
	}
	n, err := c.ReaderAt.ReadAt(p, offset)
	if err != nil && err != io.EOF { // a wrapped EOF is a broken connection
		c.Err = err
	}
	return n, err
}

// explain returns the storage fault behind an error, or else takes that for damage.
func (c *Content) explain(err error) error {
	if c.Err != nil {
		return c.Err
	}
	return fault.Unreadable("the ZIP archive is cut short or damaged (%s); get the file again", err.Error())
}

// Read reads an archive's directory. The cache also serves the members that are opened later.
func Read(
	ctx context.Context, store storage.Store, file storage.Info, cache *fetch.Cache, b budget.Budget,
) (*Archive, error) {
	content, err := cache.Open(ctx, store, file)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	a := &Archive{Store: store, file: file, budget: b, cache: cache, entries: map[string]*entry{}}
	source := Content{ReaderAt: &directoryReader{content, file.Size - maxEndRecord}}
	directory, err := zip.NewReader(&source, file.Size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no member is written under its name
		return nil, source.explain(err)
	}
	for _, member := range directory.File {
		// The library tells where a header is only by reading it, which would be a request.
		offset := probe(-1)
		source.ReaderAt = &offset
		_, _ = member.DataOffset()
		a.add(&entry{&member.FileHeader, int64(offset)})
	}
	return a, nil
}

// A directoryReader fetches a long directory ahead, which the library reads in small steps.
type directoryReader struct {
	*fetch.Reader
	// planned is where the part starts that needs no further plan.
	planned int64
}

func (r *directoryReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset < r.planned {
		r.planned = offset
		r.Expect(fetch.Range{Start: offset, End: r.Size()})
	}
	return r.Reader.ReadAt(p, offset)
}

// A probe notes where it is read, and has no content.
type probe int64

func (p *probe) ReadAt(_ []byte, offset int64) (int, error) {
	*p = probe(offset)
	return 0, io.EOF
}

func (a *Archive) add(entry *entry) {
	name := strings.ReplaceAll(entry.Name, `\`, "/") // as PowerShell has written them
	if entry.Mode()&fs.ModeSymlink != 0 || strings.HasSuffix(name, "/") {
		return
	}
	member := a.file
	member.Path += Separator + path.Clean("/" + name)[1:]
	member.Size = int64(entry.UncompressedSize64)
	if _, isTaken := a.entries[member.Path]; isTaken {
		a.entries[member.Path] = nil
		return
	}
	a.entries[member.Path] = entry
	a.Members = append(a.Members, member)
}

// Name returns a member's path inside the archive.
func (a *Archive) Name(path string) string { return strings.TrimPrefix(path, a.file.Path+Separator) }

// URI returns a member's.
func (a *Archive) URI(path string) string { return a.Store.URI(a.file.Path) + Separator + a.Name(path) }

// Check refuses members that cannot be unpacked, or that together are past the limit.
func (a *Archive) Check(members []storage.Info) error {
	const encrypted = 1 // a bit of the flags
	left := uint64(Limit(a.file.Size, a.budget))
	for _, member := range members {
		switch name, entry := a.Name(member.Path), a.entries[member.Path]; {
		case entry == nil:
			return fault.Unreadable("it has two members called %q; pack it again with one", name)
		case entry.Flags&encrypted != 0:
			return fault.Unreadable("its member %q is encrypted; unpack it with the password, and load the files", name)
		case decompressors[entry.Method] == nil:
			return fault.Unreadable("its member %q is compressed with method %d, such as Deflate64 (9) or LZMA (14), "+
				"which cannot be read; unpack it, and load the files", name, entry.Method)
		case entry.UncompressedSize64 > left:
			return TooLarge(a.file.Size, a.budget)
		default:
			left -= entry.UncompressedSize64
		}
	}
	return nil
}

// Limit returns the most bytes that an archive of some size may unpack to.
func Limit(size int64, b budget.Budget) int64 { return b.Expansion() + maxRatio*size }

// TooLarge is the error for an archive that is past its Limit.
func TooLarge(size int64, b budget.Budget) error {
	return fault.BadData("it unpacks to more than the limit of %d MiB, which is --memory and %d times its size; "+
		"if the file is sound, raise --memory", Limit(size, b)>>20, maxRatio)
}

// Stat describes those members of some names that exist, and for the name "" the file itself.
// A damaged archive has no members.
func Stat(
	ctx context.Context, at storage.Location, names []string, b budget.Budget,
) (map[string]storage.Info, error) {
	file, err := at.Store.Stat(ctx, at.Path)
	if err != nil || file.IsDir {
		return nil, err
	}
	found := map[string]storage.Info{"": file}
	if slices.Max(names) == "" {
		return found, nil
	}
	a, err := Read(ctx, at.Store, file, b.NewCache(), b)
	if errors.Is(err, fault.ErrBadData) {
		return found, nil
	}
	if err != nil {
		return nil, err
	}
	for _, member := range a.Members {
		if a.entries[member.Path] != nil {
			name := a.Name(member.Path)
			member.Path = file.Path
			found[name] = member
		}
	}
	return found, nil
}
