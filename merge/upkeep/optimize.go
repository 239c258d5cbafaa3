package upkeep

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/compact"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/table"
)

// OptimizeOptions describe a call of [Optimize].
type OptimizeOptions struct {
	Options
	// TargetFileSize, Memory and TempDir are as in merge.Job.
	TargetFileSize, Memory int64
	TempDir                string
}

// OptimizeReport says what [Optimize] did. That of a dry run estimates what is added, and has no
// row groups.
type OptimizeReport struct {
	Report
	Partitions int      `json:"partitions"`
	Files      Turnover `json:"files"`
	Bytes      Turnover `json:"bytes"`
	// RowsPurged counts the rows that deletion vectors hid, and that the new files lack.
	RowsPurged int64 `json:"rows_purged"`
	// GroupsSpliced and GroupsEncoded count the old row groups that were copied as stored, and
	// those that were joined with others.
	GroupsSpliced int64 `json:"groups_spliced"`
	GroupsEncoded int64 `json:"groups_encoded"`
}

// Optimize replaces, in one commit that changes no row, each partition's files of under half the
// target size and those with deletion vectors by full files without. A second run finds nothing to
// do.
func Optimize(ctx context.Context, options OptimizeOptions) (*OptimizeReport, error) {
	report := &OptimizeReport{}
	o := &optimizer{
		run:    newRun(options.Options, &report.Report),
		result: report,
		target: cmp.Or(options.TargetFileSize, merge.DefaultTargetFileSize),
		budget: budget.Budget{
			Memory:  cmp.Or(options.Memory, merge.DefaultMemory),
			TempDir: options.TempDir,
		},
	}
	if min(o.target, o.budget.Memory) < 0 {
		return report, o.end(fault.Usage("--target-file-size and --memory cannot be negative"))
	}
	err := o.budget.CheckTempDir()
	if err == nil {
		err = o.retryOnConflict(ctx, o.attempt)
	}
	if err != nil && !errors.Is(err, lake.ErrUnknownOutcome) {
		o.discard(ctx, func(*compact.Bin) bool { return true })
	}
	return report, o.end(err)
}

type optimizer struct {
	*run
	result *OptimizeReport
	target int64
	budget budget.Budget

	// bins outlive a lost race, so that only the partitions that the winner touched are written
	// again. They are as of base.
	bins []*compact.Bin
	base *lake.Snapshot
}

func (o *optimizer) attempt(ctx context.Context, snapshot *lake.Snapshot) error {
	if err := protocol.CheckAppend(snapshot.Protocol(), snapshot.Metadata()); err != nil {
		return err
	}
	if err := snapshot.Metadata().CheckManifests(); err != nil {
		return err
	}
	if snapshot.Metadata().HasManifests() {
		if err := table.CheckRoomForManifests(ctx, snapshot, o.budget); err != nil {
			return err
		}
	}
	if err := o.rebase(ctx, snapshot); err != nil {
		return err
	}
	txn := snapshot.Begin()
	o.begin("choosing files", 0)
	compactor, err := compact.New(snapshot, o.target, o.budget.WritingTo(snapshot.Table().Location()))
	if err != nil {
		return err
	}
	planned, err := compactor.Plan(ctx)
	if err != nil {
		return err
	}
	written := map[string]bool{}
	for _, bin := range o.bins {
		written[bin.Partition] = true
	}
	planned = slices.DeleteFunc(planned, func(bin *compact.Bin) bool {
		return written[bin.Partition]
	})
	o.bins = append(o.bins, planned...)
	switch {
	case len(o.bins) == 0:
		return nil
	case o.DryRun:
		o.estimate()
		return nil
	}
	var size int64
	for _, bin := range planned {
		size += output.TotalSize(bin.Old)
	}
	if err := compactor.Write(ctx, planned, o.begin("compacting", size)); err != nil {
		return err
	}
	return o.commit(ctx, txn)
}

// rebase keeps those of an earlier attempt's bins that are finished, and that still stand for their
// old files in a later version.
func (o *optimizer) rebase(ctx context.Context, later *lake.Snapshot) error {
	if len(o.bins) == 0 {
		o.base = later
		return nil
	}
	removed := map[string]bool{}
	allStale := !haveSameLayout(o.base, later)
	visit := func(commit lake.HistoryEntry, a protocol.Action) error {
		allStale = allStale || commit.Info.Operation == lake.VacuumStart
		if a.Remove != nil {
			removed[fileName(a.Remove.Path)] = true
		}
		return nil
	}
	err := later.EachActionSince(ctx, o.base.Version(), visit)
	if errors.Is(err, lake.ErrConflict) {
		allStale = true
	} else if err != nil {
		return err
	}
	isRemoved := func(add protocol.Add) bool { return removed[fileName(add.Path)] }
	o.discard(ctx, func(bin *compact.Bin) bool {
		return allStale || !bin.Done || slices.ContainsFunc(bin.Old, isRemoved)
	})
	o.base = later
	return nil
}

// haveSameLayout reports whether files written for one version suit the other. The high-water mark
// of an identity column may differ.
func haveSameLayout(a, b *lake.Snapshot) bool {
	m, n := a.Metadata(), b.Metadata()
	return a.Protocol().Equal(b.Protocol()) && a.Schema().Equal(b.Schema()) &&
		maps.Equal(m.Configuration, n.Configuration) &&
		slices.Equal(m.PartitionColumns, n.PartitionColumns)
}

// discard forgets some bins and deletes their new files, also after a cancellation.
func (o *optimizer) discard(ctx context.Context, isStale func(*compact.Bin) bool) {
	var stale []*compact.Bin
	o.bins = slices.DeleteFunc(o.bins, func(bin *compact.Bin) bool {
		if !isStale(bin) {
			return false
		}
		stale = append(stale, bin)
		return true
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	err := flow.Each(ctx, len(stale), maxRequests, func(i int) error { return stale[i].Discard(ctx) })
	if err != nil {
		o.warn("%v; a vacuum removes them", err)
	}
}

func (o *optimizer) estimate() {
	o.report.Status = merge.StatusPlanned
	o.count()
	for _, bin := range o.bins {
		o.result.Files.Added += max((output.TotalSize(bin.Old)+o.target/2)/o.target, 1)
	}
	o.result.Bytes.Added = o.result.Bytes.Removed
}

func (o *optimizer) commit(ctx context.Context, txn *lake.Txn) error {
	o.begin("committing", 0)
	var vectors int64
	for _, bin := range o.bins {
		txn.Add(bin.New...)
		txn.Remove(bin.Old...)
		for _, add := range bin.Old {
			if add.DeletionVector != nil {
				vectors++
			}
		}
	}
	rowID, _ := o.base.Metadata().RowTrackingColumns()
	txn.SameRows = true
	txn.RowsPreserved = rowID != ""
	txn.Operation = "OPTIMIZE"
	txn.Parameters = map[string]string{"predicate": "[]", "zOrderBy": "[]", "auto": "false"}
	files, bytes := o.turnover()
	txn.Metrics = map[string]string{}
	for name, value := range map[string]int64{
		"numAddedFiles":             files.Added,
		"numRemovedFiles":           files.Removed,
		"numAddedBytes":             bytes.Added,
		"numRemovedBytes":           bytes.Removed,
		"numDeletionVectorsRemoved": vectors,
	} {
		txn.Metrics[name] = strconv.FormatInt(value, 10)
	}
	committed, err := txn.Commit(ctx)
	if err != nil {
		return err
	}
	o.report.Status = StatusOptimized
	o.count()
	o.recordCommit(committed)
	o.bins = nil // their files are the table's now, whatever fails later
	return nil
}

func (o *optimizer) turnover() (files, bytes Turnover) {
	for _, bin := range o.bins {
		f, b := turnover(bin.New, bin.Old)
		files = Turnover{files.Added + f.Added, files.Removed + f.Removed}
		bytes = Turnover{bytes.Added + b.Added, bytes.Removed + b.Removed}
	}
	return files, bytes
}

func (o *optimizer) count() {
	r := o.result
	r.Partitions = len(o.bins)
	r.Files, r.Bytes = o.turnover()
	for _, bin := range o.bins {
		r.GroupsSpliced += bin.Spliced
		r.GroupsEncoded += bin.Encoded
		for _, add := range bin.Old {
			if add.DeletionVector != nil {
				r.RowsPurged += add.DeletionVector.Cardinality
			}
		}
	}
}
