package downstream

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/ddl"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// What a commit means is decided here, once, since its script and its events must agree.

// backfillOf returns the values with which an alter filled nulls, by dotted path.
func backfillOf(info protocol.CommitInfo) (values map[string]string) {
	if !isAlter(info) || json.Unmarshal([]byte(info.Parameters["backfill"]), &values) != nil {
		return nil
	}
	return values
}

func isAlter(info protocol.CommitInfo) bool { return info.Parameters["alter"] == "true" }

func isRestore(info protocol.CommitInfo) bool { return info.Operation == lake.RestoreOperation }

// replacesRows reports whether a commit puts other files in the place of the table's, or of some,
// and copies no row.
func replacesRows(info protocol.CommitInfo) bool {
	predicate := info.Parameters["predicate"]
	overwritesAll := strings.EqualFold(info.Parameters["mode"], "Overwrite") &&
		(predicate == "" || predicate == "[]")
	return overwritesAll || strings.Contains(info.Operation, "REPLACE TABLE") || isRestore(info)
}

// onlyInserts reports whether a commit says that it left the stored rows as they were.
func onlyInserts(info protocol.CommitInfo) bool {
	keptRows := info.Metrics["numTargetRowsUpdated"] == "0" &&
		info.Metrics["numTargetRowsDeleted"] == "0"
	return info.Parameters["mode"] == "Append" || info.Operation == "MERGE" && keptRows
}

// successor returns the schema after a commit as it is compared with the one before.
func successor(r *lake.Revision, after protocol.Type) protocol.Type {
	if r.Before != nil && isRestore(r.Info) {
		return reshape.Restored(r.Before.Schema(), after)
	}
	return after
}

// restoreOverwrites reports whether a restore counts as an overwrite, though some files stay. Those
// may hold the values of a column that comes back; and a target cannot take a tighter column while
// it has the rows that the restore removes.
func restoreOverwrites(r *lake.Revision) bool {
	if r.Before == nil || !isRestore(r.Info) {
		return false
	}
	differences := reshape.Diff(r.Before.Schema(), successor(r, r.After.Schema()))
	return slices.ContainsFunc(differences, func(d reshape.Difference) bool {
		return d.Kind == reshape.Added || ddl.Tightens(d)
	})
}

// A room counts a data file that is to be held, and reports whether all so far fit.
type room = func(protocol.Add) bool

// changesOf returns the files from which a commit's events come. They are whole only if all fit.
func changesOf(ctx context.Context, r *lake.Revision, fits room) (changes lake.FileChanges, err error) {
	if !restoreOverwrites(r) {
		return r.FileChanges(ctx, fits)
	}
	if changes.Removed, err = filesOf(ctx, r.Before, fits); err != nil {
		return changes, err
	}
	changes.Added, err = filesOf(ctx, r.After, fits)
	return changes, err
}

// filesOf returns those of a version's files that fit.
func filesOf(ctx context.Context, table *lake.Snapshot, fits room) (files []lake.FileRows, err error) {
	for file, err := range table.Files(ctx) {
		if err != nil {
			return nil, err
		}
		if fits(file) {
			file.Stats = file.RowCountStats()
			files = append(files, lake.FileRows{Add: file})
		}
	}
	return files, nil
}

// replacesAllRows reports whether a commit's events insert every row that the table has after it.
func replacesAllRows(ctx context.Context, r *lake.Revision) (bool, error) {
	if r.Before == nil || !replacesRows(r.Info) {
		return false, nil
	}
	changes, err := changesOf(ctx, r, func(protocol.Add) bool { return true })
	if err != nil {
		return false, err
	}
	return hasOnlyFiles(ctx, r.After, insertedFiles(changes))
}

// insertedFiles returns the number of files whose rows some changes insert, or -1 unless they
// insert each one whole.
func insertedFiles(changes lake.FileChanges) int {
	isPartial := func(f lake.FileRows) bool { return f.HiddenIn != nil }
	if len(changes.Feed) > 0 || slices.ContainsFunc(changes.Added, isPartial) {
		return -1
	}
	return len(changes.Added)
}

// hasOnlyFiles reports whether a version has just so many files.
func hasOnlyFiles(ctx context.Context, table *lake.Snapshot, count int) (bool, error) {
	if count < 0 {
		return false, nil
	}
	for _, err := range table.Files(ctx) {
		count--
		if err != nil || count < 0 {
			return false, err
		}
	}
	return count == 0, nil
}
