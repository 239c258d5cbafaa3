package downstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A Range says which changes to carry, and how.
type Range struct {
	// From is the first version.
	From int64
	// Snapshot gives all rows of the version From as inserts, in place of its changes.
	Snapshot bool
	// Key names the columns that identify a row, as any version in the range does. In a history,
	// the start of a row's version is added to them.
	Key []string
	// Memory and TempDir are as in merge.Job.
	Memory  int64
	TempDir string
	// Done, if set, is called when all changes up to a version are written. Its error ends the work.
	Done func(version int64) error
}

// A Summary counts what was written, also before a failure.
type Summary struct {
	// From is the version at which the work began.
	From                       int64
	Inserted, Updated, Deleted int64
	// Files names the data files written to a mirroring folder.
	Files    []string
	Warnings []string
}

func (s *Summary) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// A tableSchema is a schema that the table had for some versions.
type tableSchema struct {
	rowType protocol.Type
	layout  lake.Layout
	// since is the commit that made it.
	since int64
	// successor is rowType as it is compared with the schema before, which gives the differences.
	successor   protocol.Type
	differences []reshape.Difference
	key         []reshape.Path
}

func newTableSchema(table *lake.Snapshot) *tableSchema {
	return &tableSchema{rowType: table.Schema(), layout: table.Layout(), since: table.Version()}
}

func (s *tableSchema) has(kind reshape.Kind) bool {
	return slices.ContainsFunc(s.differences, func(d reshape.Difference) bool { return d.Kind == kind })
}

// A commit holds what is needed to read the changes of one version.
type commit struct {
	lake.FileChanges
	version int64
	time    time.Time
	schema  *tableSchema
	// The removed files were stored in the schema removedFrom, and are read in removedAs. That is the
	// commit's own schema, unless they have no form in it.
	removedFrom, removedAs *tableSchema
	// matchedOn names the columns on which a merge joined, if the commit tells.
	matchedOn []string
	// appends says that all its changes are inserts.
	appends bool
}

// A plan holds the commits of a range that changed rows. It is made first, so that a range is
// refused before any of it is written.
type plan struct {
	Range
	table  *lake.Snapshot
	shares budget.Export
	// backfills says that the consumer runs no DDL, and so needs the rows that a backfill changes.
	backfills bool
	commits   []*commit
	schemas   []*tableSchema
}

func (p *plan) read(ctx context.Context) (err error) {
	whole := budget.Budget{Memory: cmp.Or(p.Memory, merge.DefaultMemory), TempDir: p.TempDir}
	if p.shares, err = whole.ForExport(p.table.Schema(), p.table.Schema()); err != nil {
		return err
	}
	p.table = p.table.Within(p.shares.Limits)
	from := p.From
	if p.Snapshot {
		if err := p.addSnapshot(ctx, from); err != nil {
			return err
		}
		from++
	}
	err = p.addRevisions(ctx, from)
	if errors.Is(err, lake.ErrNoVersion) && from <= p.table.Version() {
		return fmt.Errorf("%w; start later, or from all rows of a version with --snapshot"+
			newCursorAdvice, err)
	}
	if err := cmp.Or(err, p.shares.Listed.Err()); err != nil {
		return err
	}
	return p.findKey(p.Key)
}

// So many commits, of so many bytes in all, have their files looked for at a time.
const commitsAhead, commitBytesAhead = 16, 4 << 20

func (p *plan) addRevisions(ctx context.Context, from int64) error {
	queue := flow.NewQueue(flow.NewLimit(commitBytesAhead, commitsAhead), commitsAhead)
	for r, err := range p.table.Revisions(ctx, from) {
		if err == nil {
			err = p.queueRevision(ctx, queue, r)
		}
		if err != nil {
			return cmp.Or(queue.Close(), err)
		}
	}
	return queue.Close()
}

func (p *plan) queueRevision(ctx context.Context, queue *flow.Queue, r *lake.Revision) error {
	if r.Before != nil && !r.KeepsLayout {
		p.shares.Listed.Add(budget.PastSchema(r.After.Metadata()))
	}
	files, err := p.findFiles(ctx, r)
	if err != nil || p.isFull() {
		return cmp.Or(err, queue.Err())
	}
	inserted := insertedFiles(files) // with the empty ones, which available leaves out
	var missing error                // which is explained by the commits before, and so waits its turn
	return queue.Add(ctx, flow.Task{
		Bytes: r.Memory(),
		Make: func() error {
			files, missing = p.available(ctx, files)
			return nil
		},
		Use: func() error {
			if missing != nil {
				return p.explainMissing(r.Version, missing)
			}
			return p.addRevision(ctx, r, files, inserted)
		},
	})
}

func (p *plan) addSnapshot(ctx context.Context, version int64) error {
	if version > p.table.Version() {
		return fault.Usage(
			"there is no version %d in the range, which ends at %d", version, p.table.Version())
	}
	table, err := p.table.Table().At(ctx, version)
	if err != nil {
		return err
	}
	if err := p.shares.Listed.AddListing(table); err != nil {
		return err
	}
	schema := newTableSchema(table)
	c := &commit{version: version, schema: schema, removedFrom: schema, removedAs: schema, appends: true}
	history, err := table.History(ctx, 1)
	if err != nil {
		return err
	}
	if len(history) > 0 {
		c.time = history[0].Time
	}
	if c.Added, err = filesOf(ctx, table, p.fits); err != nil || p.isFull() {
		return err
	}
	if c.FileChanges, err = p.available(ctx, c.FileChanges); err != nil {
		return p.explainMissing(version, err)
	}
	p.schemas = append(p.schemas, c.schema)
	p.addCommit(c)
	return nil
}

// trackSchema returns the schemas before and after a commit.
func (p *plan) trackSchema(r *lake.Revision) (before, after *tableSchema) {
	if len(p.schemas) == 0 && r.Before != nil {
		p.schemas = append(p.schemas, newTableSchema(r.Before))
	}
	if len(p.schemas) > 0 {
		before = p.schemas[len(p.schemas)-1]
	}
	if before != nil && r.KeepsLayout {
		return before, before
	}
	after = newTableSchema(r.After)
	if before != nil {
		after.successor = successor(r, after.rowType)
		after.differences = reshape.Diff(before.rowType, after.successor)
	}
	p.schemas = append(p.schemas, after)
	return before, after
}

func (p *plan) addRevision(ctx context.Context, r *lake.Revision, files lake.FileChanges, inserted int) (err error) {
	before, after := p.trackSchema(r)
	c := &commit{
		FileChanges: files,
		version:     r.Version,
		time:        r.Time,
		schema:      after,
		removedFrom: after,
		removedAs:   after,
		matchedOn:   mergeKey(r.Info),
	}
	p.addCommit(c)
	c.appends = len(c.Removed)+len(c.Feed) == 0 || len(c.Feed) > 0 && onlyInserts(r.Info)
	rewrites := len(c.Removed) > 0 && len(c.Added) > 0 && !replacesRows(r.Info)
	if rewrites && !r.After.Metadata().Configuration.IsTrue(protocol.PropChangeDataFeed) {
		cause := "it rewrote rows while the change data feed was off; set " +
			protocol.PropChangeDataFeed + "=true for later commits"
		return p.unknownChangesError(r.Version, cause,
			fmt.Sprintf("--from %d --snapshot, or a later version", r.Version))
	}
	if len(c.Removed) == 0 || before == after {
		return nil
	}
	// Where the script empties the target, or no later column can read them, the removed rows keep
	// their own schema.
	endsMapping := !isRestore(r.Info) &&
		r.Before.Metadata().MappingMode() != protocol.MappingNone &&
		r.After.Metadata().MappingMode() == protocol.MappingNone
	keepSchema := after.has(reshape.Retyped) || endsMapping
	if !keepSchema && after.has(reshape.Dropped) && after.has(reshape.Added) && replacesRows(r.Info) {
		keepSchema, err = hasOnlyFiles(ctx, r.After, inserted)
	}
	c.removedFrom = before
	if keepSchema {
		c.removedAs = before
	}
	return err
}

// changesNoRow recognises the commits that rewrite files and still leave the consumer nothing to do.
func (p *plan) changesNoRow(r *lake.Revision) bool {
	if r.Info.Operation == "MERGE" {
		return onlyInserts(r.Info) && r.Info.Metrics["numTargetRowsInserted"] == "0"
	}
	for name := range backfillOf(r.Info) {
		if p.backfills || r.After.Schema().Index(name) < 0 { // DDL fills only top-level columns
			return false
		}
	}
	return isAlter(r.Info)
}

// findFiles returns the files that hold a commit's changed rows.
func (p *plan) findFiles(ctx context.Context, r *lake.Revision) (lake.FileChanges, error) {
	if p.changesNoRow(r) {
		return lake.FileChanges{}, protocol.CheckRead(r.After.Protocol(), r.After.Metadata())
	}
	return changesOf(ctx, r, p.fits)
}

func (p *plan) fits(file protocol.Add) bool { return p.shares.Listed.Add(budget.StoredFile(file)) }

// isFull reports whether the range will be refused. The rest of it is then only counted, so that
// the refusal can name the memory for all of it.
func (p *plan) isFull() bool { return p.shares.Listed.Err() != nil }

// available leaves out the files without rows, and fails if one of the others is gone.
func (p *plan) available(ctx context.Context, c lake.FileChanges) (_ lake.FileChanges, err error) {
	for _, files := range []*[]lake.FileRows{&c.Feed, &c.Removed, &c.Added} {
		if *files, err = p.table.Table().Available(ctx, *files); err != nil {
			return c, err
		}
	}
	return c, nil
}

// explainMissing refuses a version whose files are gone, and leaves other errors alone.
func (p *plan) explainMissing(version int64, err error) error {
	if !errors.Is(err, lake.ErrMissingFile) {
		return err
	}
	cause := err.Error() + "; a vacuum removes the files of old versions"
	return p.unknownChangesError(version, cause,
		"--snapshot and no --from, which gives the rows as they are now")
}

// addCommit adds a commit if it has rows.
func (p *plan) addCommit(c *commit) {
	if len(c.Feed)+len(c.Removed)+len(c.Added) > 0 {
		p.commits = append(p.commits, c)
	}
}

// newCursorAdvice ends the advice to start anew, since a recorded position overrides the flags.
const newCursorAdvice = "; a cursor or a mirroring folder must then be a new one"

func (p *plan) unknownChangesError(version int64, cause, newStart string) error {
	remedy := "Start"
	if len(p.commits) > 0 {
		remedy = "End the range before it, or start"
	}
	return fault.Usage("the changes of version %d cannot be known: %s. %s anew with %s"+newCursorAdvice,
		version, cause, remedy, newStart)
}

// each writes the commits, and calls Done after each and at the end of the range.
func (p *plan) each(ctx context.Context, write func(*commit, *fileQueue) error) error {
	if p.Done == nil {
		p.Done = func(int64) error { return nil }
	}
	files := openFiles(ctx, p.commits)
	defer files.close()
	for _, c := range p.commits {
		if err := write(c, files); err != nil {
			return fmt.Errorf("version %d: %w", c.version, err)
		}
		if err := p.Done(c.version); err != nil || c.version == p.table.Version() {
			return err
		}
	}
	if p.From > p.table.Version() {
		return nil
	}
	return p.Done(p.table.Version())
}
