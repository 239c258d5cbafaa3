// Package lake reads and writes Delta Lake tables. It knows nothing of sources or of schema policy.
//
// A [Table] names a folder, a [Snapshot] is one version of it, and a [Txn] makes the next version.
// Errors are told apart with errors.Is and this package's sentinels. A feature that is not
// supported gives a *protocol.UnsupportedError, and the store's errors pass through.
package lake

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/internal/logpath"
	"github.com/lakemerge/lakemerge/storage"
)

var (
	// ErrNoTable marks a folder without a Delta log.
	ErrNoTable = errors.New("there is no Delta table")
	// ErrOccupied marks a folder that holds other files and no Delta log.
	ErrOccupied = errors.New("the folder holds other files and no Delta log")
	// ErrNoVersion marks a version that does not exist yet, or that the log no longer reaches.
	ErrNoVersion = errors.New("no such version")
	// ErrDamagedLog marks a log with a gap, or with a file that is not what its name says.
	ErrDamagedLog = errors.New("the Delta log is damaged")
)

// Table is a folder that holds, or will hold, a Delta table. It is safe for concurrent use.
type Table struct {
	root, log   storage.Location
	checkpoints *fetch.Cache
	limits      Limits
}

// Open returns the table at a location. It does no I/O.
func Open(location storage.Location) *Table {
	return &Table{
		root: location, log: location.Join("_delta_log"),
		checkpoints: fetch.NewCache(16 << 20), limits: defaultLimits(),
	}
}

// Location returns the table's folder.
func (t *Table) Location() storage.Location { return t.root }

// Locate resolves the path of an add or remove: escaped, and relative to the table or
// absolute on its store.
func (t *Table) Locate(logPath string) (storage.Location, error) {
	return logpath.Resolve(t.root, logPath)
}

// Latest returns the newest version of the table, or ErrNoTable.
func (t *Table) Latest(ctx context.Context) (*Snapshot, error) { return t.snapshot(ctx, newest) }

// At returns a version of the table, or ErrNoTable or ErrNoVersion.
func (t *Table) At(ctx context.Context, version int64) (*Snapshot, error) {
	if version < 0 {
		return nil, fmt.Errorf("%w: %d; versions start at 0", ErrNoVersion, version)
	}
	return t.snapshot(ctx, version)
}

// newest stands for the latest version, whatever its number.
const newest = -1

// snapshot lists the log from the last checkpoint, and all of it if that hint leads nowhere.
func (t *Table) snapshot(ctx context.Context, version int64) (*Snapshot, error) {
	hint, err := t.lastCheckpoint(ctx)
	if err != nil {
		return nil, err
	}
	if hint > 0 && (version == newest || version >= hint) {
		s, err := t.snapshotFrom(ctx, hint, version)
		if !errors.Is(err, ErrDamagedLog) && !errors.Is(err, ErrNoTable) && !errors.Is(err, ErrNoVersion) {
			return s, err
		}
	}
	return t.snapshotFrom(ctx, 0, version)
}

func (t *Table) snapshotFrom(ctx context.Context, from, version int64) (*Snapshot, error) {
	log, err := t.list(ctx, from)
	switch {
	case err != nil:
		return nil, err
	case log.latest < 0:
		return nil, fmt.Errorf("%w at %s; check the path, or create the table with a load",
			ErrNoTable, t.root)
	case version > log.latest:
		return nil, fmt.Errorf("%w: %d; the latest version of %s is %d",
			ErrNoVersion, version, t.root, log.latest)
	case version == newest:
		version = log.latest
	}
	// A checkpoint only sums up the commits, so an unreadable one yields to an older
	// one, or to the commits.
	var damage error
	for _, c := range log.startingPoints(version) {
		s, err := t.replay(ctx, log, c, version)
		if !errors.Is(err, errBadCheckpoint) {
			if damage != nil && errors.Is(err, ErrDamagedLog) {
				err = damage
			}
			return s, err
		}
		if damage == nil {
			damage = err
		}
	}
	if damage != nil {
		return nil, damage
	}
	if len(log.checkpoints) > 0 {
		return nil, fmt.Errorf("%w: %d; the log of %s reaches back to version %d",
			ErrNoVersion, version, t.root, log.checkpoints[0].version)
	}
	return nil, t.damaged("it has neither version 0 nor a complete checkpoint")
}

func (t *Table) damaged(format string, args ...any) error {
	return fmt.Errorf("%w at %s: %s; bring the file back from a copy",
		ErrDamagedLog, t.log, fmt.Sprintf(format, args...))
}
