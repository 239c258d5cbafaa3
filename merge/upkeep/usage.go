package upkeep

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/internal/dv"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// ownName matches the data files, change files and deletion vectors that lakemerge writes.
var ownName = regexp.MustCompile(`/(part-[-0-9a-f]{36}\.parquet|deletion_vector_[-0-9a-f]{36}\.bin)$`)

// forever is the last use of a file that the table still has.
var forever = time.Unix(1<<40, 0)

// A fileUsage records, for each file of a folder, when the table last needed it.
type fileUsage struct {
	table  *lake.Table
	folder *folder
	cutoff time.Time
	// version is the one up to which the log has been read.
	version int64
	// unresolved holds the names of needed files that are not where the log seems to say. Each may
	// be a listed one under another spelling: of the store's address, through a link, or in another
	// case. So files of the same name are spared.
	unresolved map[string]bool
	// unlisted holds the files of the present version that should have been in the listing, unless
	// they are newer.
	unlisted []string
	history  history
}

// fileName returns the same for all spellings of a path in the log, and for few other paths.
func fileName(logPath string) string {
	return strings.ToLower(path.Base(protocol.DecodePath(logPath)))
}

// read goes through the log, from the oldest version that is to stay in it. The commits add to the
// tombstones, which reach back only as far as the table's own retention and say nothing of change
// files.
func (u *fileUsage) read(ctx context.Context, latest *lake.Snapshot, kept int64) error {
	oldest, err := latest.Oldest(ctx)
	if err == nil && oldest.Version() < kept {
		oldest, err = u.table.At(ctx, kept)
	}
	if err != nil {
		return err
	}
	for add, err := range latest.Files(ctx) {
		if err != nil {
			return err
		}
		if _, err := u.markUsed(add.Path, add.DeletionVector, forever); err != nil {
			return err
		}
	}
	err = latest.EachTombstone(ctx, func(remove protocol.Remove) error {
		removed := time.UnixMilli(remove.DeletionTimestamp)
		_, err := u.markUsed(remove.Path, remove.DeletionVector, removed)
		return err
	})
	if err != nil {
		return err
	}
	if u.history, err = newHistory(ctx, oldest); err != nil {
		return err
	}
	u.version = latest.Version()
	return latest.EachActionSince(ctx, oldest.Version(), u.apply)
}

func (u *fileUsage) apply(commit lake.HistoryEntry, a protocol.Action) (err error) {
	var parts []*file
	switch {
	case a.Change != nil:
		_, err = u.markUsed(a.Change.Path, nil, commit.Time)
	case a.Remove != nil:
		removed := commit.Time
		if a.Remove.DeletionTimestamp > 0 {
			removed = time.UnixMilli(a.Remove.DeletionTimestamp)
		}
		parts, err = u.markUsed(a.Remove.Path, a.Remove.DeletionVector, removed)
	}
	if commit.Info.Operation == forgetOperation && !commit.Time.After(u.cutoff) {
		u.history.forgotten = commit.Version
	}
	u.history.apply(commit.Version, a, parts)
	return err
}

// markUsed records a use of a data file and its deletion vector. It returns those of the two that are
// in the table's folder, with nil for one that an earlier vacuum has taken.
func (u *fileUsage) markUsed(
	logPath string, vector *protocol.DeletionVector, at time.Time,
) ([]*file, error) {
	var parts []*file
	use := func(stored, name string, isRelative bool) {
		if f := u.folder.files[stored]; f != nil {
			f.committed = true
			parts = append(parts, f)
			if at.After(f.used) {
				f.used = at
			}
			return
		}
		if isRelative && at.Equal(forever) {
			u.unlisted = append(u.unlisted, stored)
		}
		if at.After(u.cutoff) { // it may also have been written since the listing
			u.unresolved[name] = true
		} else if isRelative && !u.folder.isPathHidden(stored) {
			parts = append(parts, nil)
		}
	}
	// One on another store has no path, and is known by its name alone.
	location, _ := u.table.Locate(logPath)
	isRelative := u.folder.relative(location.Path) == protocol.DecodePath(logPath)
	use(location.Path, fileName(logPath), isRelative)
	if vector == nil {
		return parts, nil
	}
	location, inFile, err := dv.Locate(u.folder.Location, vector)
	switch {
	case vector.StorageType == "p":
		use(location.Path, fileName(vector.PathOrInlineDV), false)
	case err != nil:
		return nil, err
	case inFile:
		isInTable := u.folder.Join(u.folder.relative(location.Path)).Path == location.Path
		use(location.Path, fileName(location.Path), isInTable)
	}
	return parts, nil
}

// lostFile returns the path of a file that the present version needs and the folder does not have,
// or "".
func (u *fileUsage) lostFile(ctx context.Context) (string, error) {
	for _, stored := range u.unlisted {
		_, err := u.folder.Store.Stat(ctx, stored)
		if errors.Is(err, fs.ErrNotExist) {
			return stored, nil
		}
		if err != nil {
			return "", err
		}
	}
	return "", nil
}

func (u *fileUsage) isOld(f *file) bool { return !f.Modified.After(u.cutoff) }

func (u *fileUsage) isUnused(f *file) bool {
	return u.isOld(f) && !f.used.After(u.cutoff) &&
		!u.unresolved[strings.ToLower(path.Base(f.Path))]
}

// unused returns the data files and the temporary ones that may go, in the order of their paths.
func (u *fileUsage) unused() (files []*file) {
	for _, f := range u.folder.files {
		if f.kind == unknownFile && f.committed {
			f.kind = dataFile
		}
		if (f.kind == dataFile || f.kind == temporaryFile) && u.isUnused(f) {
			files = append(files, f)
		}
	}
	return byPath(files)
}

func byPath(files []*file) []*file {
	slices.SortFunc(files, func(a, b *file) int { return cmp.Compare(a.Path, b.Path) })
	return files
}

// mayBeUncommitted reports whether a file could be one that a running job of lakemerge is going to
// commit.
func (f *file) mayBeUncommitted() bool {
	return !f.committed &&
		(f.Unfinished || f.kind == segmentFile || ownName.MatchString("/"+f.Path))
}

// stillUnused reads the commits up to a later version, and returns those of the files that these
// have not taken into use.
func (u *fileUsage) stillUnused(ctx context.Context, later *lake.Snapshot, files []*file) ([]*file, error) {
	visit := func(_ lake.HistoryEntry, a protocol.Action) (err error) {
		named, isHead := headIn(a)
		switch {
		case a.Add != nil:
			_, err = u.markUsed(a.Add.Path, a.Add.DeletionVector, forever)
		case a.Change != nil:
			_, err = u.markUsed(a.Change.Path, nil, forever)
		case isHead:
			err = u.markRecordUsed(ctx, named)
		}
		return err
	}
	err := later.EachActionSince(ctx, u.version, visit)
	u.version = later.Version()
	return slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !u.isUnused(f) }), err
}
