package lake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/lakemerge/lakemerge/storage"
)

const lastCheckpointName = "_last_checkpoint"

// logName captures a version and, for a checkpoint, what follows the word and the total of its parts.
var logName = regexp.MustCompile(`^(\d{20})\.(?:json|checkpoint` +
	`(\.parquet|\.\d{10}\.(\d{10})\.parquet|\.[^.]+\.(?:json|parquet)))$`)

func commitName(version int64) string { return fmt.Sprintf("%020d.json", version) }

// A listing is what the log's folder holds from some version on, oldest first.
type listing struct {
	commits     []listedCommit
	checkpoints []checkpointFiles
	// latest is -1 for an empty log.
	latest int64
}

type listedCommit struct {
	version, size int64
	modified      time.Time
}

// checkpointFiles is a complete checkpoint. Without parts it is the empty state before version 0.
type checkpointFiles struct {
	version int64
	parts   []storage.Info
}

var noCheckpoint = checkpointFiles{version: -1}

func (t *Table) list(ctx context.Context, from int64) (listing, error) {
	options := storage.ListOptions{After: t.log.Join(fmt.Sprintf("%020d", from)).Path}
	return t.parseListing(t.log.Store.List(ctx, t.log.Path, options))
}

// parseListing finds the commits and the complete checkpoints among files of the log, which come in the
// order of their names.
func (t *Table) parseListing(files iter.Seq2[storage.Info, error]) (listing, error) {
	log, partial := listing{latest: -1}, map[[2]string][]storage.Info{}
	for info, err := range files {
		if err != nil {
			return listing{}, err
		}
		match := logName.FindStringSubmatch(path.Base(info.Path))
		if match == nil || info.IsDir {
			continue
		}
		version, err := strconv.ParseInt(match[1], 10, 63)
		if err != nil {
			return listing{}, t.damaged("%q is beyond the greatest version", match[0])
		}
		switch {
		case match[2] == "":
			log.commits = append(log.commits, listedCommit{version, info.Size, info.Modified})
		case match[3] == "":
			log.checkpoints = append(log.checkpoints, checkpointFiles{version, []storage.Info{info}})
		default:
			set := [2]string{match[1], match[3]}
			partial[set] = append(partial[set], info)
			if fmt.Sprintf("%010d", len(partial[set])) != match[3] {
				continue
			}
			log.checkpoints = append(log.checkpoints, checkpointFiles{version, partial[set]})
		}
		log.latest = max(log.latest, version)
	}
	slices.SortStableFunc(log.checkpoints, func(a, b checkpointFiles) int {
		return cmp.Compare(a.version, b.version)
	})
	return log, nil
}

// startingPoints returns the states from which a version could be replayed, best first.
func (l listing) startingPoints(version int64) (points []checkpointFiles) {
	for _, c := range slices.Backward(l.checkpoints) {
		if c.version <= version {
			points = append(points, c)
		}
	}
	if len(l.commits) > 0 && l.commits[0].version == 0 {
		points = append(points, noCheckpoint)
	}
	return points
}

// sizes returns those of the commits from first to last, by version.
func (l listing) sizes(first, last int64) map[int64]int64 {
	sizes := map[int64]int64{}
	for _, c := range l.commits {
		if first <= c.version && c.version <= last {
			sizes[c.version] = c.size
		}
	}
	return sizes
}

// contiguous returns the commits that lead up to a version without a gap.
func (l listing) contiguous(version int64) []listedCommit {
	end, found := slices.BinarySearchFunc(l.commits, version, func(c listedCommit, v int64) int {
		return cmp.Compare(c.version, v)
	})
	if !found {
		return nil
	}
	start := end
	for start > 0 && l.commits[start-1].version == l.commits[start].version-1 {
		start--
	}
	return l.commits[start : end+1]
}

type checkpointHint struct {
	Version       int64 `json:"version"`
	Size          int64 `json:"size"`
	SizeInBytes   int64 `json:"sizeInBytes"`
	NumOfAddFiles int64 `json:"numOfAddFiles"`
}

// lastCheckpoint returns the version that _last_checkpoint points to, or 0 if it is
// absent or unreadable.
func (t *Table) lastCheckpoint(ctx context.Context) (int64, error) {
	data, err := t.log.Store.Get(ctx, t.log.Join(lastCheckpointName).Path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, storage.ErrConfig) {
		return 0, nil // The listing that follows meets a real obstacle too, and names it better.
	}
	var hint checkpointHint
	if err == nil && json.Unmarshal(data, &hint) != nil {
		hint.Version = 0
	}
	return hint.Version, err
}
