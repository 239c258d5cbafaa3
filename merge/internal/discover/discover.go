// Package discover turns a job's sources, which are files, folders and globs, into a list of files.
package discover

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/storage"
)

// Options narrow what Find returns.
type Options struct {
	// Pattern keeps only those files of a folder or glob whose name matches one of these globs.
	Pattern []string
	// Ignore leaves out the files and folders that match one of these globs.
	Ignore []string
	// MinAge is how long ago a file must have been modified to have arrived.
	MinAge time.Duration
	// Order is ByModified, or else ByName. A Naming goes before it.
	Order  string
	Naming *Naming
	// Table is the table being loaded, whose own files are never sources. It may be unset.
	Table storage.Location
	// Archive is the folder that takes the loaded files, which are no sources either. It may be unset.
	Archive storage.Location
	// Missing, if set, hears of a source that does not exist, with the error for that, which Find then does not return.
	Missing func(uri string, err error)
	// NoFolderColumns says that the Folders of files do not matter.
	NoFolderColumns bool
	// TakeTables lets a source be a Delta table, which is returned as one File.
	TakeTables bool
	// Budget bounds the listing, and the reading of ZIP archives.
	Budget budget.Budget
}

// A File is one source file.
type File struct {
	Store storage.Store
	// Info describes the file itself, not a link that led to it.
	Info storage.Info
	// URI is the same however the file was named.
	URI string
	// Name is for messages: the user's argument and the path below it.
	Name string
	// Below is its path below the source's folder, which for a glob is the one before the first wildcard.
	// It is empty for a file that is named outright.
	Below string
	// Link is the path under which it was listed, if a link led from there to Info.Path.
	Link string
	// Arrival says whether it is ready to be loaded.
	Arrival Arrival
	// Folders holds the name=value folders in the file's path, outermost first. Files may share one slice.
	Folders []FolderValue
	// IsTable marks a Delta table, whose folder Info describes.
	IsTable bool
	// LoadedLines counts the lines at the start of a grown file that an earlier load took.
	LoadedLines int64
	// Zip is the archive that it is a member of, or nil.
	Zip *Zip
	// Refusal says why an archive stands in the place of its members.
	Refusal error
}

// Memory estimates what a job holds for some files that it has found.
func Memory(files []File) (bytes int64) {
	for i := range files {
		bytes += budget.ListedFile + int64(len(files[i].URI))
		if files[i].Zip != nil {
			bytes += budget.ListedFile // for its entry in the archive's directory
		}
	}
	return bytes
}

// Find returns the files of each source in turn, those of a folder or glob in natural order.
// A file that is found twice keeps its first place. One that is still arriving has the place that it will have.
func Find(ctx context.Context, resolve storage.Resolver, sources []string, opts Options) ([]File, error) {
	f := finder{Options: opts, resolve: resolve, now: time.Now(), seen: map[string]int{}, folders: folderCache{}}
	f.listed = opts.Budget.SourceFiles()
	if opts.Table.Store != nil {
		f.table = opts.Table.String()
	}
	if opts.Archive.Store != nil {
		f.archive = opts.Archive.String()
	}
	for _, text := range opts.Pattern {
		if strings.Contains(text, "/") {
			return nil, fault.Usage("--pattern %q: a pattern matches a file's name; "+
				"put folders in the SOURCE, as in 'in/**/*.csv'", text)
		}
		pattern, err := parseName(text)
		if err != nil {
			return nil, fault.Usage("--pattern %q: %v", text, err)
		}
		f.patterns = append(f.patterns, pattern)
	}
	for _, text := range opts.Ignore {
		rule, err := parseIgnore(text)
		if err != nil {
			return nil, fault.Usage("--ignore %q: %v", text, err)
		}
		f.ignored = append(f.ignored, rule)
	}
	if err := f.addSources(ctx, sources); err != nil {
		return nil, err
	}
	if err := f.openZips(ctx); err != nil {
		return nil, err
	}
	switch {
	case opts.Naming != nil:
		opts.Naming.sort(f.files)
	case opts.Order == ByModified:
		sortByModified(f.files)
	}
	return f.files, nil
}

type finder struct {
	Options
	resolve        storage.Resolver
	table, archive string // URIs
	patterns       []namePattern
	ignored        ignoreRules
	// now is from before the listing, so that a slow one makes no file older.
	now time.Time

	files   []File
	seen    map[string]int // the place in files, by URI
	folders folderCache
	listed  *budget.List
}

// A source is what the store holds under one of the user's arguments.
type source struct {
	root
	// below is the rest of a glob, and found the content of a folder.
	below   glob
	found   *listing
	isTable bool
	// missing is for Options.Missing.
	missing error
}

// addSources looks the sources up beside each other, since they may be many, and adds them in turn.
func (f *finder) addSources(ctx context.Context, texts []string) error {
	sources := make([]source, len(texts))
	err := flow.Each(ctx, len(texts), listingsInFlight, func(i int) (err error) {
		sources[i], err = f.lookUp(ctx, texts[i])
		return err
	})
	if err := cmp.Or(err, f.listed.Err()); err != nil {
		return err
	}
	for _, s := range sources {
		switch {
		case s.missing != nil:
			f.Missing(s.String(), s.missing)
		case s.isTable:
			table := File{Store: s.Store, Info: s.info, URI: s.String(), Name: s.text, IsTable: true}
			f.files = append(f.files, table)
		case s.info.IsDir:
			err = f.addFolder(s.root, s.below, s.found)
		default:
			err = f.add(s.info, File{Store: s.Store, Name: s.text})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) lookUp(ctx context.Context, text string) (s source, err error) {
	s.root, err = f.locate(ctx, text)
	if errors.Is(err, fs.ErrNotExist) {
		if hasWildcard(text) {
			s.root, s.below, err = f.splitGlob(ctx, text)
		} else {
			err = missing("source %q does not exist; check the path", text)
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && f.Missing != nil && s.Store != nil:
		s.missing = err
		return s, nil
	case err != nil:
		return s, err
	case Within(s.String(), f.table):
		return s, fault.Usage("source %q is the table or lies inside it; keep source files outside %q", text, f.table)
	case Within(s.String(), f.archive):
		return s, fault.Usage("source %q is the folder of --archive or lies inside it; "+
			"give the archive a folder of its own, which may be inside a source", text)
	case s.info.IsDir:
		err = f.lookInside(ctx, &s)
	case f.archive != "" && !strings.Contains(text, "://"):
		s.info, err = f.asListed(ctx, s.root)
	}
	return s, err
}

func (f *finder) lookInside(ctx context.Context, folder *source) (err error) {
	if f.TakeTables && len(folder.below) == 0 {
		_, err := folder.Store.Stat(ctx, folder.Join(deltaLog).Path)
		folder.isTable = err == nil
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	keeps := func(info storage.Info) bool {
		uri := folder.Store.URI(canonicalPath(info))
		return f.takes(folder.root, info, uri) && f.listed.Add(budget.ListedFile+int64(len(uri)))
	}
	folder.found, err = search(ctx, folder.Location, folder.below, f.ignored, keeps)
	return err
}

func (f *finder) addFolder(from root, below glob, found *listing) error {
	if len(below) == 0 && found.deltaTables[from.Path] {
		return deltaTableError(from.text)
	}
	f.files = slices.Grow(f.files, len(found.files))
	if len(f.seen) == 0 {
		f.seen = make(map[string]int, len(found.files))
	}
	for _, info := range found.files {
		file := File{Store: from.Store, Below: from.below(info.Path)}
		if table, ok := found.tableAbove(info.Path); ok {
			return deltaTableError(from.name(table))
		}
		switch {
		case finalPath(file.Below) != file.Below && !below.asksForCopying(file.Below):
			file.Arrival = Unfinished
		case f.MinAge > 0 && f.now.Sub(info.Modified) < f.MinAge:
			file.Arrival = Young
		}
		file.Name = from.name(info.Path)
		if err := f.add(info, file); err != nil {
			return err
		}
	}
	return nil
}

// takes reports whether a folder's file is a source. --pattern and --ignore apply to its path, and to
// the one that it will have in the end.
func (f *finder) takes(from root, info storage.Info, uri string) bool {
	if Within(uri, f.table) || Within(uri, f.archive) || isMarker(info) {
		return false
	}
	below := from.below(info.Path)
	final := finalPath(below)
	if f.ignored.takeFile(from, below) || final != below && f.ignored.takeFile(from, final) {
		return false
	}
	return f.matchesPattern(path.Base(below)) || f.matchesPattern(path.Base(final))
}

func (f *finder) matchesPattern(name string) bool {
	matches := func(p namePattern) bool { return p.matches(name) }
	return len(f.patterns) == 0 || slices.ContainsFunc(f.patterns, matches)
}

func deltaTableError(name string) error {
	return fault.Usage("source %q is a Delta table, whose files may hold deleted rows and lack columns; "+
		"export it with 'lakemerge scan TABLE --format parquet --output FILE' and load that file, "+
		"or take its schema alone with --mode schema", name)
}

func (f *finder) add(info storage.Info, file File) error {
	listed := info.Path
	if info.Target != "" {
		file.Link = listed
	}
	info.Path, info.Target = canonicalPath(info), ""
	file.URI = file.Store.URI(info.Path)
	info.Path, file.Below = endOf(file.URI, info.Path), endOf(file.URI, file.Below)
	file.Info, file.Name = info, endOf(file.URI, file.Name)
	file.Folders = f.folders.values(info.Path, listed, file.Name)
	switch at, seen := f.seen[file.URI]; {
	case !seen:
		f.seen[file.URI] = len(f.files)
		f.files = append(f.files, file)
	case !f.NoFolderColumns && Contradict(f.files[at].Folders, file.Folders):
		return fault.Usage("%q and %q are one file, to whose rows their folders give different values; "+
			"put a copy in place of the link, or leave one out with --ignore", f.files[at].Name, file.Name)
	case f.files[at].Arrival != Arrived && file.Arrival == Arrived: // it is named outright too
		f.files[at] = file
	}
	return nil
}

// endOf returns a text that shares the URI's memory if it can, since a listing may be very long.
func endOf(uri, text string) string {
	if strings.HasSuffix(uri, text) {
		return uri[len(uri)-len(text):]
	}
	return text
}

func canonicalPath(info storage.Info) string { return cmp.Or(info.Target, info.Path) }

// Within reports whether a URI is the folder's or lies below it. Nothing is within "".
func Within(uri, folder string) bool {
	rest, ok := strings.CutPrefix(uri, strings.TrimSuffix(folder, "/"))
	return ok && folder != "" && (rest == "" || rest[0] == '/' || rest[0] == filepath.Separator)
}
