package write

import (
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/quarantine"
	"github.com/lakemerge/lakemerge/merge/internal/rewrite"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
	"github.com/lakemerge/lakemerge/storage"
)

// A Writer is what a mode writes with.
type Writer struct {
	Plan *plan.Plan
	Log  *job.Log
	// Out takes new data files, and Rewriter copies stored ones. Spill holds the rows that do not fit in memory.
	Out      *output.Table
	Rewriter *rewrite.Rewriter
	Spill    *spill.Store
	// Result takes a mode's counts, reads and attachments. The files of Out and Rewriter are added when the mode is done.
	Result *Written

	// changes is nil unless the commit needs change files, and quarantine unless the job has one.
	changes    *output.Changes
	quarantine *quarantine.Buffer
	badRows    *quarantine.Limit
	refusals   refusals
	// rewroteOutdated says that the mode has seen to the files that the new schema outdates.
	rewroteOutdated bool
	// countListing makes room, once, for going through the table's files.
	countListing func() error
	// counted is the length of the longest list that Files has made.
	counted int
	// cutStats says that it has cut the statistics of some file, and lacksStats holds the paths of
	// those that have none for a new clustering column.
	cutStats   bool
	lacksStats map[string]bool
}

func newWriter(p *plan.Plan, log *job.Log) *Writer {
	t := p.Target
	config := OutputTo(t.Location, p.FileSchema, t)
	config.Hidden = len(p.FileSchema.Fields) - len(p.Schema.Fields)
	config.PartitionColumns, config.EmptyAsNull = p.Metadata.PartitionColumns, t.EmptyPartitionAsNull
	config.StorePartitions = p.Protocol.Has(protocol.FeatureMaterializePartitions)
	config.Properties, config.Clustering = p.Metadata.Configuration, p.Clustering

	w := &Writer{Plan: p, Log: log, Out: output.NewTable(config), lacksStats: map[string]bool{}}
	w.Spill = spill.NewStore(t.Budget.Buffered(), t.Budget.TempDir)
	w.Rewriter = &rewrite.Rewriter{
		Table:      w.Out,
		CountOnly:  t.DryRun && !p.Rewrites.MayFail,
		UseVectors: p.Protocol.Enabled(protocol.FeatureDeletionVectors, p.Metadata.Configuration),
		Progress:   log,
	}
	w.Result = &Written{Txn: begin(p), files: w.Out}
	if p.Load != nil {
		w.badRows = newLimit(p.Load)
	}
	if p.Load != nil && p.Load.Spec.Quarantine != "" {
		w.refusals.most = t.Budget.BadRows()
		w.quarantine = newQuarantine(p.Load.Spec, w.badRows)
		w.Result.Attachments = append(w.Result.Attachments, quarantineAttachment(w.quarantine, log))
	}
	if p.Load != nil && !p.Load.LoadedAt.IsZero() {
		w.Result.Attachments = append(w.Result.Attachments, lineage.Record(p.Load.LoadedAt))
	}
	if !p.Base.Exists() {
		return w
	}
	w.countListing = sync.OnceValue(func() error { return w.Out.Files.AddListing(p.Base.Snapshot) })
	w.Result.Txn.RowsPreserved = config.Hidden > 0
	w.Rewriter.Projection = p.Base.Snapshot.Project(p.AsStored())
	w.Rewriter.Projection.Convert, w.Rewriter.Projection.Cache = convertStored, t.Budget.NewCache()
	w.Rewriter.Projection.Reading = t.Budget.Reading()
	w.Rewriter.Projection.Valueless = p.TypedAsStored()
	if p.Rewrites.Any() {
		w.Rewriter.Outdated = func(f *lake.DataFile) bool { return w.outdatedBy(f) != 0 }
	}
	return w
}

// OutputTo returns the configuration of plain files in a folder. In a dry run they go nowhere.
func OutputTo(folder storage.Location, schema protocol.Type, t job.Target) output.Config {
	if t.DryRun {
		folder.Store = output.Nowhere(folder.Store)
	}
	return output.Config{Location: folder, Schema: schema, TargetFileSize: t.TargetFileSize, Budget: t.Budget}
}

func begin(p *plan.Plan) *lake.Txn {
	if !p.Base.Exists() {
		return lake.Open(p.Target.Location).Create(p.Protocol, p.Metadata)
	}
	txn := p.Base.Snapshot.Begin()
	txn.SetProtocol(p.Protocol)
	txn.SetMetadata(p.Metadata)
	if p.Reclusters {
		txn.SetClusteringColumns(p.Clustering)
	}
	return txn
}

// convertStored also takes the one step outside the lattice, from long to double, which it checks value by value.
func convertStored(dst *column.Vector, to protocol.Type, src *column.Vector, from protocol.Type) error {
	if from.Kind == protocol.Long && to.Kind == protocol.Double {
		return conform.Cast(dst, to, src, from)
	}
	return column.Widen(dst, to, src, from)
}

// StartChanges has the commit write change files, which must then hold all that it changes.
func (w *Writer) StartChanges() *output.Changes {
	w.changes = w.Out.NewChanges(w.Spill)
	return w.changes
}

// ownLeaves returns a batch's vectors of the table's own columns. Replacing one replaces the batch's.
func (w *Writer) ownLeaves(rows *column.Batch) *column.Batch {
	return &column.Batch{Rows: rows.Rows, Vectors: rows.Vectors[:len(w.Out.Leaves)-w.Out.Hidden]}
}

func (w *Writer) allLeaves() []int {
	leaves := make([]int, len(w.Out.Leaves))
	for i := range leaves {
		leaves[i] = i
	}
	return leaves
}
