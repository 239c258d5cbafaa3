package lake

import (
	"cmp"
	"context"
	"errors"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/internal/logpath"
	"github.com/lakemerge/lakemerge/lake/internal/checkpoint"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	day = 24 * time.Hour
	// leastLogRetention keeps a writer that is about to commit from finding its
	// version's place free again.
	leastLogRetention = time.Hour
	// trimmedAtOnce is about how many versions a commit waits for. Vacuum takes on a greater backlog.
	trimmedAtOnce = 200
)

// expirable captures the (first) version and the kind of a commit, checkpoint, checksum or
// compacted log.
var expirable = regexp.MustCompile(
	`^(\d{20})\.(json|crc|checkpoint\..*(?:json|parquet)|\d{20}\.compacted\.json)$`)

// ExpiredLog is the part of a log that the table's retention no longer covers.
type ExpiredLog struct {
	// Files is in the order in which they must be deleted, one at a time, for the log to stay
	// without a gap.
	Files []storage.Info
	// Kept is the version of the checkpoint at which the log then starts, or 0 if no version goes.
	Kept int64
}

// ExpiredLog finds what delta.logRetentionDuration and delta.enableExpiredLogCleanup allow to be
// deleted. Every version within the retention, or within keep if that is longer, stays readable,
// and so does this snapshot. Txn.Commit deletes it after a checkpoint.
func (s *Snapshot) ExpiredLog(ctx context.Context, keep time.Duration) (ExpiredLog, error) {
	if err := protocol.CheckMaintain(*s.protocol, *s.metadata); err != nil {
		return ExpiredLog{}, err
	}
	old, err := s.listOldLog(ctx, keep)
	if err != nil {
		return ExpiredLog{}, err
	}
	expired, err := s.expiredVersions(ctx, old, math.MaxInt64)
	if err != nil {
		return ExpiredLog{}, err
	}
	return s.withSidecars(ctx, expired)
}

// trimLog deletes the oldest expired versions. Where there are none it makes no request.
func (s *Snapshot) trimLog(ctx context.Context, old oldLog) error {
	expired, err := s.expiredVersions(ctx, old, trimmedAtOnce)
	if err != nil || len(expired.Files) == 0 {
		return err
	}
	// A vacuum decides itself how much of the log it keeps, and a restore may have shortened the
	// retention unasked.
	last, err := s.lastCommit(ctx)
	if err != nil || last.info().Operation == VacuumStart || last.info().Operation == RestoreOperation {
		return err
	}
	expired, err = s.withSidecars(ctx, expired)
	for i := 0; i < len(expired.Files) && err == nil; i++ {
		err = s.table.log.Store.Delete(ctx, expired.Files[i].Path)
	}
	return err
}

// A logFile is a file that belongs to one version of the log.
type logFile struct {
	storage.Info
	version int64
	kind    string
}

// An oldLog is the start of a log. Its files are in the order of their versions.
type oldLog struct {
	listing
	files []logFile
}

// listOldLog lists what is older than both the retention and keep.
func (s *Snapshot) listOldLog(ctx context.Context, keep time.Duration) (oldLog, error) {
	retention, limited := s.metadata.Configuration.LogRetention()
	if !limited || s.checkpoint.version <= 0 {
		return oldLog{}, nil
	}
	cutoff := time.Now().Add(-max(retention, keep, leastLogRetention)).Truncate(day)
	return s.table.listUpTo(ctx, cutoff)
}

func (s *Snapshot) expiredVersions(ctx context.Context, old oldLog, most int64) (ExpiredLog, error) {
	if len(old.commits) == 0 {
		return ExpiredLog{}, nil
	}
	kept, err := s.newStart(ctx, old.listing, old.files[0].version, most)
	if err != nil || kept == 0 {
		return ExpiredLog{}, err
	}
	files := slices.DeleteFunc(old.files, func(f logFile) bool {
		return f.version > kept || f.version == kept && !strings.Contains(f.kind, "compacted")
	})
	if slices.ContainsFunc(files, func(f logFile) bool { return f.Target != "" }) {
		return ExpiredLog{}, nil // what a link leads to may be another table's
	}
	expired := ExpiredLog{Kept: kept}
	var protected []storage.Info // these go after the commits that they shield from older clients
	for _, f := range files {
		if f.version < s.protectedBefore() && strings.HasPrefix(f.kind, "checkpoint") {
			protected = append(protected, f.Info)
		} else {
			expired.Files = append(expired.Files, f.Info)
		}
	}
	expired.Files = append(expired.Files, protected...)
	return expired, nil
}

// listUpTo lists the log as far as its first commit after the cutoff.
func (t *Table) listUpTo(ctx context.Context, cutoff time.Time) (oldLog, error) {
	var files []logFile
	log, err := t.parseListing(func(yield func(storage.Info, error) bool) {
		for info, err := range t.log.Store.List(ctx, t.log.Path, storage.ListOptions{}) {
			name := path.Base(info.Path)
			if match := expirable.FindStringSubmatch(checksummed(name)); match != nil && !info.IsDir {
				version, _ := strconv.ParseInt(match[1], 10, 64) // one out of range is the greatest, and stays
				if name == commitName(version) && info.Modified.After(cutoff) {
					return
				}
				files = append(files, logFile{info, version, match[2]})
			}
			if !yield(info, err) {
				return
			}
		}
	})
	slices.SortStableFunc(files, func(a, b logFile) int { return cmp.Compare(a.version, b.version) })
	return oldLog{log, files}, err
}

// checksummed returns the name of the file that a checksum of Hadoop's belongs to, and any other
// name as it is.
func checksummed(name string) string {
	if hidden, ok := strings.CutPrefix(name, "."); ok && strings.HasSuffix(hidden, ".crc") {
		return strings.TrimSuffix(hidden, ".crc")
	}
	return name
}

// newStart chooses among the checkpoints of expired commits the one at which the log is to start,
// or returns 0.
func (s *Snapshot) newStart(ctx context.Context, expired listing, first, most int64) (int64, error) {
	last := min(expired.commits[len(expired.commits)-1].version, s.checkpoint.version)
	candidates := slices.DeleteFunc(expired.checkpoints, func(c checkpointFiles) bool {
		return c.version <= first || c.version > last || c.version < s.protectedBefore()
	})
	if len(candidates) == 0 {
		return 0, nil
	}
	hint, err := s.table.lastCheckpoint(ctx)
	if err != nil {
		return 0, err
	}
	for i, c := range slices.Backward(candidates) {
		// Some readers give up on a hint that leads nowhere.
		if hint > 0 && c.version > hint || i > 0 && c.version-first > most {
			continue
		}
		if err := s.table.verifyCheckpoint(ctx, c); !errors.Is(err, errBadCheckpoint) {
			return c.version, err
		}
	}
	return 0, nil
}

// verifyCheckpoint reads all of a checkpoint, before the commits go that could stand in for it.
func (t *Table) verifyCheckpoint(ctx context.Context, c checkpointFiles) error {
	s, err := t.replay(ctx, listing{}, c, c.version)
	if err != nil {
		return err
	}
	return s.eachFileAction(ctx, fileKinds, func(protocol.Action) error { return nil })
}

// withSidecars adds the sidecars that no remaining checkpoint names. One of the last day may belong
// to a checkpoint on its way.
func (s *Snapshot) withSidecars(ctx context.Context, expired ExpiredLog) (ExpiredLog, error) {
	if _, limited := s.metadata.Configuration.LogRetention(); !limited {
		return expired, nil
	}
	var old []storage.Info
	cutoff, t := time.Now().Add(-day).Truncate(day), s.table
	for info, err := range t.log.Store.List(ctx, t.log.Join("_sidecars").Path, storage.ListOptions{}) {
		if err != nil {
			return ExpiredLog{}, err
		}
		isSidecar := strings.HasSuffix(checksummed(path.Base(info.Path)), ".parquet") && !info.IsDir
		if isSidecar && info.Target == "" && info.Modified.Before(cutoff) {
			old = append(old, info)
		}
	}
	if len(old) == 0 {
		return expired, nil
	}
	named, err := t.namedSidecars(ctx, expired.Kept)
	if errors.Is(err, errBadCheckpoint) {
		return expired, nil // it may name any of them, and may be brought back from a copy
	} else if err != nil {
		return ExpiredLog{}, err
	}
	for _, file := range old {
		if !named[checksummed(path.Base(file.Path))] {
			expired.Files = append(expired.Files, file)
		}
	}
	return expired, nil
}

func (t *Table) namedSidecars(ctx context.Context, from int64) (map[string]bool, error) {
	log, err := t.list(ctx, from)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	readSidecars := func(ctx context.Context, i int64) ([]checkpoint.Sidecar, error) {
		s := t.emptySnapshot()
		s.checkpoint = log.checkpoints[i]
		err := s.loadCheckpointHead(ctx)
		return s.sidecars, err
	}
	for sidecars, err := range inOrder(ctx, int64(len(log.checkpoints)), readSidecars) {
		if err != nil {
			return nil, err
		}
		for _, sidecar := range sidecars {
			named[path.Base(logpath.Key(sidecar.Path))] = true
		}
	}
	return named, nil
}
