package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lakemerge/lakemerge/internal/dv"
	"github.com/lakemerge/lakemerge/internal/logpath"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
)

// ChangeTypeColumn is the last column of the change data feed. It holds insert, delete,
// update_preimage or update_postimage.
const ChangeTypeColumn = "_change_type"

// FileRows are the rows of a file that its deletion vector does not hide.
type FileRows struct {
	protocol.Add
	// HiddenIn, if set, narrows them to those that this other deletion vector of the file hides.
	HiddenIn *protocol.DeletionVector
}

// FileChanges are what a commit did to the table's rows. Files that only moved rows, as a
// compaction's do, are left out.
type FileChanges struct {
	// Feed holds the files of the change data feed. If there are any, the others are left out.
	Feed []FileRows
	// Removed and Added are the rows that left the table and that entered it. A row that was only
	// copied is in both. Their statistics tell no more than the number of rows.
	Removed, Added []FileRows
}

// FileChanges returns what the commit did to rows. It shows each file to fits before it holds it,
// and after a refusal returns none. It fails as protocol.CheckRead does.
func (r *Revision) FileChanges(ctx context.Context, fits func(protocol.Add) bool) (FileChanges, error) {
	if err := protocol.CheckRead(*r.After.protocol, *r.After.metadata); err != nil {
		return FileChanges{}, err
	}
	var changes FileChanges
	partitions, allFit := partitionCache{}, true
	keep := func(files *[]FileRows, file protocol.Add) {
		allFit = fits(file) && allFit
		if allFit {
			file.Stats = file.RowCountStats()
			file.PartitionValues = partitions.share(file.PartitionValues)
			*files = append(*files, FileRows{Add: file})
		}
	}
	for entry, err := range r.After.table.entries(ctx, r.commit, !r.commit.hasFeed) {
		switch feed, remove := entry.Change, entry.Remove; {
		case err != nil:
			return FileChanges{}, err
		case feed != nil:
			keep(&changes.Feed, protocol.Add{Path: feed.Path, PartitionValues: feed.PartitionValues, Size: feed.Size})
		case r.commit.hasFeed: // which alone tells what changed
		case entry.Add != nil && entry.Add.DataChange:
			keep(&changes.Added, *entry.Add)
		case remove != nil && remove.DataChange && r.Before != nil:
			keep(&changes.Removed, protocol.Add{
				Path: remove.Path, PartitionValues: remove.PartitionValues, Size: remove.Size,
				DeletionVector: remove.DeletionVector,
			})
		}
	}
	if !allFit {
		return FileChanges{}, nil
	}
	removed, err := r.completeRemoved(ctx, changes.Removed)
	changes.Removed, changes.Added = withoutCommonRows(removed, changes.Added)
	return changes, err
}

// completeRemoved finds the size and the partition of each file, which a remove need not repeat.
func (r *Revision) completeRemoved(ctx context.Context, files []FileRows) ([]FileRows, error) {
	incomplete := map[string]int{}
	for i, file := range files {
		if file.Size == 0 || len(file.PartitionValues) < len(r.Before.metadata.PartitionColumns) {
			incomplete[logpath.Key(file.Path)] = i
		}
	}
	if len(incomplete) == 0 {
		return files, nil
	}
	before, err := r.After.table.At(ctx, r.Version-1)
	if err != nil {
		return nil, err
	}
	for add, err := range before.Files(ctx) {
		if err != nil {
			return nil, err
		}
		if i, found := incomplete[logpath.Key(add.Path)]; found {
			add.Stats = add.RowCountStats()
			files[i].Add = add
		}
	}
	// What is still without a size was no part of the table.
	return slices.DeleteFunc(files, func(file FileRows) bool { return file.Size == 0 }), nil
}

// withoutCommonRows narrows each list, in place, to the rows that the other lacks. A file that is in
// both differs in its deletion vector.
func withoutCommonRows(removed, added []FileRows) (onlyRemoved, onlyAdded []FileRows) {
	if len(removed) == 0 || len(added) == 0 {
		return removed, added
	}
	before, after := vectorsOf(removed), vectorsOf(added)
	return rowsNotIn(removed, after), rowsNotIn(added, before)
}

// vectors holds the deletion vector of each of some files, or nil, by the key of its path.
type vectors map[string]*protocol.DeletionVector

func vectorsOf(files []FileRows) vectors {
	found := make(vectors, len(files))
	for _, file := range files {
		found[logpath.Key(file.Path)] = file.DeletionVector
	}
	return found
}

func rowsNotIn(files []FileRows, others vectors) []FileRows {
	rows := files[:0]
	for _, file := range files {
		vector, inBoth := others[logpath.Key(file.Path)]
		if !inBoth || vector != nil && vector.ID() != file.DeletionVector.ID() {
			rows = append(rows, FileRows{file.Add, vector})
		}
	}
	return rows
}

// Available returns those of the files that hold a row, or ErrMissingFile if one, or a deletion
// vector, is gone. It reuses their slice.
func (t *Table) Available(ctx context.Context, files []FileRows) ([]FileRows, error) {
	nonEmpty, i := files[:0], 0
	probe := func(ctx context.Context, i int64) (bool, error) { return t.probe(ctx, files[i]) }
	for hasRows, err := range inOrder(ctx, int64(len(files)), probe) {
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: %q, or its deletion vector", ErrMissingFile, files[i].Path)
		} else if err != nil {
			return nil, err
		}
		if hasRows {
			nonEmpty = append(nonEmpty, files[i])
		}
		i++
	}
	return nonEmpty, nil
}

func (t *Table) probe(ctx context.Context, file FileRows) (hasRows bool, err error) {
	hidden, err := dv.Read(ctx, t.root, file.DeletionVector)
	if err != nil {
		return false, err
	}
	wanted, err := dv.Read(ctx, t.root, file.HiddenIn)
	if rows, known := file.NumRecords(); err != nil || known && rows == 0 {
		return false, err
	}
	wanted.AndNot(hidden)
	if file.HiddenIn != nil && wanted.IsEmpty() {
		return false, nil
	}
	var location storage.Location
	location, err = t.Locate(file.Path)
	if err == nil {
		_, err = location.Store.Stat(ctx, location.Path)
	}
	return true, err
}
