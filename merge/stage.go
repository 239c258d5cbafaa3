package merge

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/stage"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// batchParameter holds, in a commit, the URI of its batch's folder.
const batchParameter = "batch"

// A stagedBatch is the files that one attempt writes outside the table.
type stagedBatch struct {
	folder   stage.Batch
	id       int64
	manifest stage.Manifest
	files    interface{ Discard(context.Context) error }
}

func (r *run) locateStage(ctx context.Context) (err error) {
	if r.stageDir, err = r.Resolve(ctx, r.StageDir); err == nil && strings.HasPrefix(r.stageDir.String()+"/", strings.TrimSuffix(r.location.String(), "/")+"/") {
		return fault.Usage("--stage-dir %q lies in the table, where a vacuum would delete its files; name a folder outside", r.StageDir)
	}
	return err
}

// withoutStaged keeps the batches in a source folder from being staged in their turn.
func (r *run) withoutStaged(found []discover.File) []discover.File {
	if r.stageDir.Store == nil {
		return found
	}
	return slices.DeleteFunc(found, func(f discover.File) bool { return stage.Holds(r.stageDir, f.URI) })
}

// lastBatch returns the number and the id of the batch that a version names, which are 0 if there is none.
func lastBatch(ctx context.Context, snapshot *lake.Snapshot) (sequence, id int64, err error) {
	if snapshot == nil {
		return 0, 0, nil
	}
	if sequence, _, err = snapshot.AppVersion(ctx, stage.SequenceAppID); err == nil {
		id, _, err = snapshot.AppVersion(ctx, stage.BatchAppID)
	}
	return sequence, id, err
}

// completeLastBatch writes the manifest that a run which was cut off after its commit still owes.
func (a *attempt) completeLastBatch(ctx context.Context) error {
	if a.Mode != ModeStage || a.planOnly {
		return nil
	}
	sequence, id, err := lastBatch(ctx, a.snapshot)
	if err != nil || sequence == 0 {
		return err
	}
	batch, err := a.locateLastBatch(ctx, sequence, id)
	if err != nil {
		return err
	}
	completed, err := batch.Complete(ctx)
	if completed && err == nil {
		a.report.Manifest = batch.ManifestURI()
		a.report.Notes = append(a.report.Notes, fmt.Sprintf("an earlier run left batch %d without its manifest, which is now written", sequence))
	}
	return err
}

// locateLastBatch goes by the batch's commit, if that is recent, since --stage-dir may differ from run to run.
func (a *attempt) locateLastBatch(ctx context.Context, sequence, id int64) (stage.Batch, error) {
	const recent = 8
	batch := stage.Locate(a.stageDir, a.location.String(), sequence, id)
	history, err := a.snapshot.History(ctx, recent)
	for _, commit := range history {
		root, named := strings.CutSuffix(commit.Info.Parameters[batchParameter], path.Base(batch.Path))
		if named && commit.Info.Parameters[batchParameter] != batch.String() {
			folder, err := a.Resolve(ctx, root)
			return stage.Locate(folder, a.location.String(), sequence, id), err
		}
	}
	return batch, err
}

func (w *writing) stageRows(ctx context.Context) error {
	last, _, err := lastBatch(ctx, w.snapshot)
	if err != nil {
		return err
	}
	b := &stagedBatch{id: 1 + rand.Int64N(math.MaxInt64), manifest: w.newManifest(last + 1)}
	b.folder, w.batch = stage.Locate(w.stageDir, w.location.String(), last+1, b.id), b
	config := output.Config{Location: b.folder.Location, Schema: b.manifest.Schema, TargetFileSize: w.TargetFileSize, Budget: w.budget}
	if w.planOnly {
		config.Location.Store = output.Nowhere(config.Location.Store)
	}
	if len(w.Key) == 0 {
		return w.stageAppended(ctx, output.NewTable(config))
	}
	files, rules := stage.NewKeyed(config, w.store, w.keys, w.orderBy), w.keyRules()
	b.files = files
	w.addTableRules(&rules)
	merge := upsert.New(rules, w.out, w.store)
	err = errorOr(w.readInto(ctx, merge), func() error {
		w.progress.begin("staging", 0)
		return merge.Collapse(ctx, func(c *upsert.Collapsed) error { return files.Write(ctx, c) })
	})
	return files.Close(ctx, err, &b.manifest)
}

func (w *writing) stageAppended(ctx context.Context, files *output.Table) error {
	w.batch.files = files
	failure := w.appendRows(ctx, files)
	adds, err := files.Wait()
	for _, add := range adds {
		w.batch.manifest.Files = append(w.batch.manifest.Files, stage.FileOf(add))
	}
	if err = errorOr(failure, func() error { return err }); err == nil && w.batch.rows() != w.counts.Inserted {
		return unbalanced(w.batch.rows(), w.counts.Inserted)
	}
	w.counts.Inserted = 0 // into the table
	return err
}

func (w *writing) newManifest(sequence int64) stage.Manifest {
	m := stage.Manifest{
		Table: w.location.String(), TableID: w.metadata.ID, Sequence: sequence, Schema: stage.SchemaOf(w.schema),
		InsertOnly: w.InsertOnly, DeleteMissing: w.DeleteMissing,
		Sources: []string{}, Keys: [][]string{}, Files: []stage.File{}, Deletes: []stage.File{}, Earlier: []stage.File{},
	}
	for _, f := range w.sources.Files {
		m.Sources = append(m.Sources, f.URI)
	}
	for _, leaf := range w.keys {
		m.Keys = append(m.Keys, reshape.PathOf(w.out.Leaves[leaf]))
	}
	if w.orderBy >= 0 {
		m.OrderBy = reshape.PathOf(w.out.Leaves[w.orderBy])
	}
	return m
}

// draftBatch lets the commit name the batch, once all that its manifest needs is stored.
func (w *writing) draftBatch(ctx context.Context) error {
	if w.batch == nil {
		return nil
	}
	w.txn.SetAppVersion(stage.SequenceAppID, w.batch.manifest.Sequence)
	w.txn.SetAppVersion(stage.BatchAppID, w.batch.id)
	return w.batch.folder.Draft(ctx, w.batch.manifest)
}

// checkBatchTurn gives up if a racer has taken the batch's number.
func (w *writing) checkBatchTurn(ctx context.Context, latest *lake.Snapshot) error {
	if w.batch == nil {
		return nil
	}
	last, _, err := lastBatch(ctx, latest)
	if err == nil && last >= w.batch.manifest.Sequence {
		return fmt.Errorf("%w: it staged batch %d", lake.ErrConflict, last)
	}
	return err
}

// publishBatch follows the commit.
func (w *writing) publishBatch(ctx context.Context) error {
	if w.batch == nil {
		return nil
	}
	if _, err := w.batch.folder.Complete(context.WithoutCancel(ctx)); err != nil {
		// No class, whatever the cause: only a rerun completes the batch.
		return fault.Mark(lake.ErrUnknownOutcome, fmt.Errorf("the batch is committed, but its manifest may not be written: %s; run again, which completes it", err.Error()))
	}
	w.report.Manifest = w.batch.folder.ManifestURI()
	return nil
}

func (b *stagedBatch) rows() (rows int64) {
	if b != nil {
		for _, file := range slices.Concat(b.manifest.Files, b.manifest.Deletes) {
			rows += file.Rows
		}
	}
	return rows
}

func (b *stagedBatch) discard(ctx context.Context) error {
	if b == nil {
		return nil
	}
	return errors.Join(b.files.Discard(ctx), b.folder.DiscardDraft(ctx))
}
