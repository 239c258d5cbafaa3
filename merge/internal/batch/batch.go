// Package batch finds the sources' files, and asks the ledger which are new.
package batch

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/quarantine"
	"github.com/lakemerge/lakemerge/merge/internal/stage"
	"github.com/lakemerge/lakemerge/merge/internal/table"
)

// A Batch is the files that one attempt loads into one version of the table.
type Batch struct {
	// Spec is the job's, with what the files showed: that they are those of a mirroring folder.
	Spec  *job.Spec
	Table table.State
	// Ledger is the record of loaded files as of that version.
	Ledger *ledger.Ledger
	// Files are to be read. A shard that sees all shards has the others' among them.
	Files []discover.File
	// HasWork says that there are files to load.
	HasWork bool
	Counts  Counts
	// settled lists the shard's files that need no loading, now or later.
	settled []*discover.File
	// Replaced lists the values of the lineage's source file whose rows make way.
	Replaced []string
	// Unreadable lists the shard's files that are left out as such, and have not been reported.
	Unreadable []quarantine.File
	// Cache may hold the small files that have been compared.
	Cache *fetch.Cache
	// Memory estimates what the listing and the ledger take.
	Memory int64

	// incomplete says that a part of the snapshot is still arriving.
	incomplete bool
	// missing lists the sources that do not exist, which --archive may have emptied.
	missing []missingSource
	// leftovers are the files that an earlier run loaded, and did not get to archive.
	leftovers []discover.File
	// lostMember says that a ZIP archive has come again without a member that it was loaded with.
	lostMember bool
	// found holds all the files. loading has, by URI, those to be loaded that have an entry or were compared.
	found   []candidate
	loading map[string]*candidate
	// skipped lists the files that the user has chosen to leave out, and marked those said to be loaded.
	skipped, marked []*candidate
	// learned holds entries that only spare reading a file again.
	learned []ledger.Entry
	// keying is that of the last keyed load.
	keying ledger.Keying
}

// WithSettled returns the shard's files that need no loading, and then some others.
func (b *Batch) WithSettled(others []discover.File) []discover.File {
	files := make([]discover.File, 0, len(b.settled)+len(others))
	for _, f := range b.settled {
		files = append(files, *f)
	}
	return append(files, others...)
}

// Counts count the shard's files.
type Counts struct {
	// Skipped includes Moved, and those of Copies that are not loaded. Pending ones are left for a later run.
	Skipped, Moved, Copies, Grown, Pending int
}

// Find lists the sources, and chooses the files to read. With an error the Batch says how far it came.
//
// The table must have been opened before: an older listing could lack a file that a racer has loaded,
// whose rows a snapshot would then delete.
func Find(ctx context.Context, spec *job.Spec, state table.State, log *job.Log) (*Batch, error) {
	var vacancy errgroup.Group
	if !state.Exists() {
		vacancy.Go(func() error { return lake.Open(spec.Location).CheckVacant(ctx) })
	}
	b, err := listAndRecognise(ctx, spec, state, log)
	// Where TABLE and SOURCE are swapped, the occupied folder is the better explanation.
	if err := cmp.Or(vacancy.Wait(), err); err != nil || b.incomplete {
		return b, err
	}
	if err := b.setAsideUnreadable(ctx); err != nil {
		return b, err
	}
	if err := b.makeRoom(); err != nil {
		return b, err
	}
	// A forgotten key is the better explanation of a file that cannot be loaded without one.
	refusal := b.choose(log)
	if err := b.checkAgainstLastLoad(ctx, refusal != nil); err != nil {
		return b, err
	}
	if refusal != nil {
		return b, refusal
	}
	if err := b.checkFeedOrder(); err != nil {
		return b, err
	}
	return b, b.settleLeftovers(log)
}

// listAndRecognise lists the sources, and finds out what the ledger says of each file.
func listAndRecognise(ctx context.Context, spec *job.Spec, state table.State, log *job.Log) (*Batch, error) {
	b := &Batch{Spec: spec, Table: state, Cache: spec.Budget.NewCache(), loading: map[string]*candidate{}}
	var opening errgroup.Group
	var ledgerLog job.Log // a log takes warnings from one goroutine
	opening.Go(func() (err error) {
		b.Ledger, err = openLedger(ctx, spec, state.Snapshot, &ledgerLog)
		return err
	})
	files, err := b.list(ctx, log)
	if err := cmp.Or(err, opening.Wait()); err != nil {
		return b, err
	}
	log.WarnAll(ledgerLog.Warnings)
	b.Memory = discover.Memory(files) + b.Ledger.Memory()
	if err := spec.Budget.SourceFiles().Check(b.Memory); err != nil {
		return b, err
	}
	if err := b.checkMissing(); err != nil {
		return b, err
	}
	if err := b.nameParts(files); err != nil {
		return b, err
	}
	if files, err = b.withoutLeftovers(ctx, files); err != nil {
		return b, err
	}
	b.found, err = recognise(ctx, b, files, log)
	return b, err
}

func (b *Batch) list(ctx context.Context, log *job.Log) ([]discover.File, error) {
	log.Begin("finding files", 0)
	spec := b.Spec
	options := discover.Options{
		Pattern: spec.Pattern, Ignore: spec.Ignore, MinAge: spec.MinAge, Order: spec.FileOrder,
		Table: spec.Location, Archive: spec.ArchiveFolder, TakeTables: !spec.Mode.ReadsRows(),
		Naming: spec.Feed.Naming, NoFolderColumns: spec.NoFolderColumns, Budget: spec.Budget,
	}
	if spec.Archive != "" {
		options.Missing = func(uri string, err error) { b.missing = append(b.missing, missingSource{uri, err}) }
	}
	found, err := discover.Find(ctx, spec.ResolveSource, spec.Sources, options)
	if err != nil {
		return nil, err
	}
	if found, err = withoutOwnFiles(spec, found); err != nil {
		return nil, err
	}
	if found, err = b.withoutArriving(found, log); err != nil {
		return nil, err
	}
	if b.Spec, err = followMirror(ctx, spec, found); err != nil {
		return nil, err
	}
	if !spec.Restarts.Has(job.SeeAllShards) {
		found = slices.DeleteFunc(found, func(f discover.File) bool { return !spec.Shard.Has(f.URI) })
	}
	return found, nil
}

// withoutOwnFiles keeps staged batches and a quarantine that lie in a source folder from being loaded in their turn.
func withoutOwnFiles(spec *job.Spec, found []discover.File) ([]discover.File, error) {
	if spec.StageDir != "" {
		found = slices.DeleteFunc(found, func(f discover.File) bool { return stage.Holds(spec.StageFolder, f.URI) })
	}
	if spec.Quarantine == "" {
		return found, nil
	}
	folder := spec.QuarantineFolder.String()
	isInside := func(f discover.File) bool { return discover.Within(f.URI, folder) }
	for _, f := range found {
		if isInside(f) && !quarantine.IsOwnFile(f.URI) {
			return nil, fault.Usage("--quarantine %q holds the source %q; give it a folder of its own",
				spec.Quarantine, f.Name)
		}
	}
	return slices.DeleteFunc(found, isInside), nil
}
