package mode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/attachment"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/stage"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
	"github.com/lakemerge/lakemerge/merge/internal/write"
)

// batchParameter holds, in a commit, the URI of its batch's folder.
const batchParameter = "batch"

// stageRows writes the rows outside the table, for another engine to merge.
func stageRows(ctx context.Context, w *write.Writer) (operation write.Operation, err error) {
	spec := w.Plan.Load.Spec
	last, _, err := lastBatch(ctx, w.Plan.Base.Snapshot)
	if err != nil {
		return operation, err
	}
	b := &stagedBatch{id: 1 + rand.Int64N(math.MaxInt64), manifest: newManifest(w, last+1)}
	b.folder = stage.Locate(spec.StageFolder, spec.Location.String(), last+1, b.id)
	w.Result.Attachments = append(w.Result.Attachments, attachment.Attachment{
		Prepare: b.draft, Rebase: b.checkTurn, Land: b.complete, Abort: b.discard,
	})
	config := write.OutputTo(b.folder.Location, b.manifest.Schema, spec.Target)
	if len(spec.Key) == 0 {
		err = b.writeAppended(ctx, w, config)
	} else {
		err = b.writeKeyed(ctx, w, config)
	}
	if err != nil {
		return operation, err
	}
	w.Result.Staged, w.Result.Manifest = b.rows(), b.folder.ManifestURI()
	operation.Parameters = map[string]string{batchParameter: b.folder.String()}
	return operation, w.RewriteAllOutdated(ctx)
}

// resumeStage writes the manifest of the last batch, if that is missing.
func resumeStage(ctx context.Context, spec *job.Spec, state table.State, log *job.Log) (string, error) {
	sequence, id, err := lastBatch(ctx, state.Snapshot)
	if err != nil || sequence == 0 {
		return "", err
	}
	folder, err := locateBatch(ctx, spec, state.Snapshot, sequence, id)
	if err != nil {
		return "", err
	}
	completed, err := folder.Complete(ctx)
	if err != nil || !completed {
		return "", err
	}
	log.Note("an earlier run left batch %d without its manifest, which is now written", sequence)
	return folder.ManifestURI(), nil
}

// lastBatch returns the number and the id of the batch that a version names, which are 0 if there is none.
func lastBatch(ctx context.Context, snapshot *lake.Snapshot) (sequence, id int64, err error) {
	if snapshot == nil {
		return 0, 0, nil
	}
	if sequence, _, err = snapshot.AppVersion(ctx, stage.SequenceAppID); err != nil {
		return 0, 0, err
	}
	id, _, err = snapshot.AppVersion(ctx, stage.BatchAppID)
	return sequence, id, err
}

// locateBatch goes by the batch's commit, if that is recent, since --stage-dir may differ from run to run.
func locateBatch(ctx context.Context, spec *job.Spec, s *lake.Snapshot, sequence, id int64) (stage.Batch, error) {
	const recent = 8
	here := stage.Locate(spec.StageFolder, spec.Location.String(), sequence, id)
	history, err := s.History(ctx, recent)
	for _, entry := range history {
		uri := entry.Info.Parameters[batchParameter]
		if root, named := strings.CutSuffix(uri, path.Base(here.Path)); named && uri != here.String() {
			folder, err := spec.Resolve(ctx, root)
			return stage.Locate(folder, spec.Location.String(), sequence, id), err
		}
	}
	return here, err
}

func newManifest(w *write.Writer, sequence int64) stage.Manifest {
	p, l := w.Plan, w.Plan.Load
	m := stage.Manifest{
		Table: p.Target.Location.String(), TableID: p.Metadata.ID, Sequence: sequence, Schema: stage.SchemaOf(p.Schema),
		InsertOnly: l.Spec.InsertOnly, DeleteMissing: l.Spec.DeleteMissing,
		Sources: l.URIs(), Keys: [][]string{},
		Files: []stage.File{}, Deletes: []stage.File{}, Earlier: []stage.File{},
	}
	for _, leaf := range l.Keys {
		m.Keys = append(m.Keys, reshape.PathOf(w.Out.Leaves[leaf]))
	}
	for _, name := range l.Sources.FilledLineage() {
		m.Lineage = append(m.Lineage, reshape.Find(p.Schema, name))
	}
	if len(l.OrderBy) > 0 {
		m.OrderBy = reshape.PathOf(w.Out.Leaves[l.OrderBy[0]])
	}
	return m
}

// A stagedBatch is the files that one attempt writes outside the table.
type stagedBatch struct {
	folder   stage.Batch
	id       int64
	manifest stage.Manifest
	files    interface{ Discard(context.Context) error }
}

func (b *stagedBatch) writeAppended(ctx context.Context, w *write.Writer, config output.Config) error {
	files := output.NewTable(config)
	b.files = files
	rows, copyErr := w.CopyRows(ctx, files)
	adds, waitErr := files.Wait()
	if err := cmp.Or(copyErr, waitErr); err != nil {
		return err
	}
	for _, add := range adds {
		b.manifest.Files = append(b.manifest.Files, stage.FileOf(add))
	}
	return write.CheckBalance(b.rows(), rows)
}

func (b *stagedBatch) writeKeyed(ctx context.Context, w *write.Writer, config output.Config) error {
	files := stage.NewKeyed(config, w.Spill, w.Plan.Load.Keys, w.Plan.Load.OrderBy)
	b.files = files
	staged, err := w.ReadKeyed(ctx)
	if err == nil {
		err = w.Remembering(ctx, staged, func(record *remembered.Record) error {
			return collapse(ctx, w, staged, record, files)
		})
	}
	return files.Close(ctx, err, &b.manifest)
}

// collapse declares no read. What the record and the table say together stays true while the
// waiting batches are merged.
func collapse(
	ctx context.Context, w *write.Writer, staged *events.Staged, record *remembered.Record, to upsert.Stager,
) (err error) {
	keyed := upsert.New(w.MergeRules(staged), staged, record)
	env := upsert.Env{CouldMatch: w.CouldMatch(staged), Rewriter: w.Rewriter}
	if keyed.NeedsStoredOrders() {
		if env.Files, _, err = w.Files(ctx, env.CouldMatch); err != nil {
			return err
		}
	}
	return keyed.Collapse(ctx, env, to)
}

func (b *stagedBatch) rows() (rows int64) {
	for _, file := range slices.Concat(b.manifest.Files, b.manifest.Deletes) {
		rows += file.Rows
	}
	return rows
}

// draft lets the commit name the batch, once all that its manifest needs is stored.
func (b *stagedBatch) draft(ctx context.Context, txn *lake.Txn) error {
	txn.SetAppVersion(stage.SequenceAppID, b.manifest.Sequence)
	txn.SetAppVersion(stage.BatchAppID, b.id)
	return b.folder.Draft(ctx, b.manifest)
}

// checkTurn gives up if a racer has taken the batch's number.
func (b *stagedBatch) checkTurn(ctx context.Context, _ *lake.Txn, latest *lake.Snapshot) error {
	last, _, err := lastBatch(ctx, latest)
	if err == nil && last >= b.manifest.Sequence {
		return fmt.Errorf("%w: it staged batch %d", lake.ErrConflict, last)
	}
	return err
}

func (b *stagedBatch) complete(ctx context.Context) error {
	if _, err := b.folder.Complete(ctx); err != nil {
		return fmt.Errorf("the batch is committed, but its manifest may not be written: %w; "+
			"run again, which completes it", err)
	}
	return nil
}

func (b *stagedBatch) discard(ctx context.Context) error {
	return errors.Join(b.files.Discard(ctx), b.folder.DiscardDraft(ctx))
}
