package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/storage"
)

// CheckRewrite rejects a plan whose changes need more of the table to be rewritten than may be. It writes nothing.
func CheckRewrite(ctx context.Context, p *plan.Plan, log *job.Log) error {
	// Which partitions are replaced, and so need no copy, is known once the rows are written.
	if len(p.Rewrites.Needs) == 0 || p.Mode.Replaces == job.Partitions {
		return nil
	}
	w := newWriter(p, log)
	defer w.Spill.Close()
	files, err := w.AllFiles(ctx)
	if err != nil {
		return err
	}
	return w.CheckRewriteOf(ctx, files)
}

// CheckRewriteOf is CheckRewrite for the files that stay.
func (w *Writer) CheckRewriteOf(ctx context.Context, files []protocol.Add) error {
	p, limit := w.Plan, w.Plan.Target.MaxRewrite
	var forbidden error
	// Only a commit without new rows can say that its copies change no data.
	if p.Mode.StoresRows() || len(p.Revision.Fills) > 0 {
		forbidden = protocol.CheckChange(p.Protocol, p.Base.Metadata)
	}
	mayCopyAll := forbidden == nil && output.TotalSize(files) <= limit && w.Out.CheckRoomFor(len(files)) == nil
	if len(p.Rewrites.Needs) == 0 || mayCopyAll {
		return nil
	}
	copies, err := w.measureRewrite(ctx, files)
	if err != nil {
		return w.refuseStoredValue(err)
	}
	var reason string
	var before, after []string
	switch {
	case copies.size > 0 && forbidden != nil:
		reason = "it needs the data files to be rewritten, and " + forbidden.Error()
		if p.Mode.StoresRows() {
			after = []string{"change the schema first with --mode schema"}
		}
	case copies.size > limit:
		reason = fmt.Sprintf("it needs %s of data files to be rewritten, more than --max-rewrite allows (%s)",
			storage.FormatSize(copies.size), storage.FormatSize(limit))
		before = []string{"raise --max-rewrite"}
	default:
		return w.Out.CheckRoomFor(copies.files)
	}
	changes := p.Changes
	for _, need := range p.Rewrites.Needs {
		if need.Causes&copies.causes != 0 {
			remedy := strings.Join(slices.Concat(before, need.WaysOut, after), ", or ")
			changes = changes.Reject(need.Changes, reason, remedy)
		}
	}
	return p.Refuse(changes)
}

// A rewriteSum adds up the files that would be copied.
type rewriteSum struct {
	files  int
	size   int64
	causes plan.Cause
}

func (w *Writer) measureRewrite(ctx context.Context, files []protocol.Add) (copies rewriteSum, err error) {
	var mu sync.Mutex
	w.Log.Begin("finding the files to rewrite", output.TotalSize(files))
	err = w.Rewriter.Each(ctx, files, nil, func(_ int, f *lake.DataFile) error {
		w.applyCasts(f)
		found := w.outdatedBy(f)
		filled, err := w.findFilled(ctx, f)
		if err != nil {
			return blameDeleted(f, err)
		}
		if filled > 0 {
			found |= plan.NullsToFill
		}
		if found != 0 {
			mu.Lock()
			defer mu.Unlock()
			copies.files++
			copies.size += f.Add.Size
			copies.causes |= found
		}
		return nil
	})
	return copies, err
}

// refuseFirstTypes rejects the first types of lists that were empty, since one no longer is.
func (w *Writer) refuseFirstTypes() error {
	changes := w.Plan.Changes
	for _, path := range w.Plan.Rewrites.Typed {
		name := reshape.Spell(w.Plan.Schema, path)
		remedy := "keep the strings with " + fault.TypeFlag("--cast", name, "string")
		if reshape.At(w.Plan.Schema, path).Type.IsNested() {
			remedy = "leave the column out with " + fault.Flag("--exclude", name)
		}
		isIt := func(c change.Change) bool { return c.Is(change.Widen) && c.IsAt(path) }
		changes = changes.Reject(isIt, "another writer has put strings into lists that were empty", remedy)
	}
	return w.Plan.Refuse(changes)
}

// refuseStoredValue turns the failure of a rewrite on a value that the table holds into the rejection of that widening.
func (w *Writer) refuseStoredValue(err error) error {
	if errors.Is(err, lake.ErrHasValue) {
		return cmp.Or(w.refuseFirstTypes(), err)
	}
	bad, ok := errors.AsType[*column.ValueError](err)
	if !ok || errors.Is(err, fault.ErrBadData) {
		return err
	}
	p := w.Plan
	if p.Load == nil {
		return fault.BadData("nothing was altered: %w; correct that value, or choose a type that holds it", err)
	}
	widensIt := func(c change.Change) bool { return c.Is(change.Widen) && c.FieldIn(p.Schema).String() == bad.Column }
	reason := fmt.Sprintf("the table holds %s, which %s", bad.Value, bad.Problem)
	remedy := fmt.Sprintf("correct the source, or pass --cast for the column with a type that holds both, "+
		"such as decimal(%d,10)", protocol.MaxPrecision)
	return cmp.Or(p.Refuse(p.Changes.Reject(widensIt, reason, remedy)), err)
}
