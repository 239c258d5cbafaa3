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
	// Feed holds the files of the change data feed. If there are any, they alone tell what changed.
	Feed []FileRows
	// Removed and Added are the rows that left the table and that entered it. A row that was only
	// copied is in both. Their statistics tell no more than the number of rows.
	Removed, Added []FileRows
}

// FileChanges returns what the commit did to rows. It fails as protocol.CheckRead does.
func (r *Revision) FileChanges(ctx context.Context) (changes FileChanges, err error) {
	if err := protocol.CheckRead(*r.After.protocol, *r.After.metadata); err != nil {
		return changes, err
	}
	var added []protocol.Add
	var removes []protocol.Remove
	for entry, err := range r.After.table.entries(ctx, r.commit, true) {
		switch {
		case err != nil:
			return changes, err
		case entry.Change != nil:
			file := protocol.Add{
				Path:            entry.Change.Path,
				PartitionValues: entry.Change.PartitionValues,
				Size:            entry.Change.Size,
			}
			changes.Feed = append(changes.Feed, FileRows{Add: file})
		case entry.Add != nil && entry.Add.DataChange:
			entry.Add.Stats = entry.Add.RowCountStats()
			added = append(added, *entry.Add)
		case entry.Remove != nil && entry.Remove.DataChange && r.Before != nil:
			removes = append(removes, *entry.Remove)
		}
	}
	removed, err := r.removedFiles(ctx, removes)
	changes.Removed, changes.Added = rowsOnlyIn(removed, added), rowsOnlyIn(added, removed)
	return changes, err
}

// removedFiles finds the size and the partition of each file, which a remove need not repeat.
func (r *Revision) removedFiles(ctx context.Context, removes []protocol.Remove) ([]protocol.Add, error) {
	files, incomplete := make([]protocol.Add, len(removes)), map[string]int{}
	for i, remove := range removes {
		files[i] = protocol.Add{
			Path:            remove.Path,
			PartitionValues: remove.PartitionValues,
			Size:            remove.Size,
			DeletionVector:  remove.DeletionVector,
		}
		if remove.Size == 0 || len(remove.PartitionValues) < len(r.Before.metadata.PartitionColumns) {
			incomplete[logpath.Key(remove.Path)] = i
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
			files[i] = add
		}
	}
	// What is still without a size was no part of the table.
	return slices.DeleteFunc(files, func(file protocol.Add) bool { return file.Size == 0 }), nil
}

// rowsOnlyIn returns the rows of some files that others lack. A file that is among both differs in
// its deletion vector.
func rowsOnlyIn(files, others []protocol.Add) (rows []FileRows) {
	vectors := make(map[string]*protocol.DeletionVector, len(others))
	for _, other := range others {
		vectors[logpath.Key(other.Path)] = other.DeletionVector
	}
	for _, file := range files {
		vector, inBoth := vectors[logpath.Key(file.Path)]
		if !inBoth || vector != nil && vector.ID() != file.DeletionVector.ID() {
			rows = append(rows, FileRows{file, vector})
		}
	}
	return rows
}

// Available returns those of the files that hold a row, or ErrMissingFile if one, or a deletion
// vector, is gone.
func (t *Table) Available(ctx context.Context, files []FileRows) (nonEmpty []FileRows, err error) {
	i := 0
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
