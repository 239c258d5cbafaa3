package batch

import (
	"context"
	"slices"
	"sync"

	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/quarantine"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/review"
)

// setAsideUnreadable leaves out the files that an earlier attempt could not read. The ledger does
// not hear of them, so they stay pending, and each run tries them again.
func (b *Batch) setAsideUnreadable(ctx context.Context) error {
	spec, limit := b.Spec, quarantine.Limit{Most: b.Spec.MaxBadRows}
	hidesValues := sync.OnceValues(func() (bool, error) { return b.hidesValues(ctx) })
	var files []quarantine.File
	for i, s := range b.found {
		reason := spec.Reading.Findings.Unreadable(*s.File)
		if reason == nil || !spec.Shard.Has(s.URI) {
			continue
		}
		if err := b.checkMayLeaveOut(i, reason); err != nil {
			return err
		}
		file := quarantine.NewFile(spec.QuarantineFolder, spec.Location.String(), *s.File, reason)
		var err error
		if file.NoCopy, err = hidesValues(); err != nil {
			return err
		}
		files = append(files, file)
	}
	unreported, err := quarantine.Unpublished(ctx, files, spec.Budget)
	if err != nil {
		return err
	}
	b.Counts.Pending += len(files) - len(unreported)
	for _, file := range unreported {
		if err := limit.Count(func() string { return "a whole file: " + file.Reason.Error() }); err != nil {
			return err
		}
		b.Unreadable = append(b.Unreadable, file)
	}
	b.found = slices.DeleteFunc(b.found, b.isUnreadable)
	return nil
}

// hidesValues reports whether the sources may hold values that are to be written nowhere.
func (b *Batch) hidesValues(ctx context.Context) (bool, error) {
	reading := b.Spec.Reading
	record, err := derive.ReadRecord(b.Table.Metadata.Configuration)
	hasDropped := b.Table.Metadata.Configuration[reshape.DroppedKey] != ""
	ignoresNew := b.Spec.Policy.Action(evolve.Add) == evolve.Ignore
	masks := reading.Derive.MayMask() || err != nil || len(record.Masked) > 0
	if hasDropped || ignoresNew || masks || reading.Rules.Picks() {
		return true, nil
	}
	history, err := review.ReadHistory(ctx, b.Spec.Location, b.Table.Snapshot, false)
	if err != nil {
		return false, err
	}
	return history.Find((*review.Review).KeepsColumnOut) != nil, nil
}

func (b *Batch) isUnreadable(s candidate) bool {
	return b.Spec.Reading.Findings.Unreadable(*s.File) != nil
}

// checkMayLeaveOut refuses to go on without one of the files found, if the table would be wrong
// now or once the file is replaced. The error only quotes the reason, which has been dealt with.
func (b *Batch) checkMayLeaveOut(at int, reason error) error {
	spec := b.Spec
	if !spec.Mode.ReadsRows() {
		return nil
	}
	isLoadable := func(s candidate) bool { return s.isPending() && !b.isUnreadable(s) }
	ignore := func() string {
		var all []discover.File
		for _, s := range b.found {
			all = append(all, *s.File)
		}
		return fault.Flag("--ignore", discover.IgnoreGlob(*b.found[at].File, slices.Delete(all, at, at+1)))
	}
	goesByOrder := len(spec.Key) > 0 && !spec.IsOrdered() || spec.Feed.IsNumbered
	switch {
	case spec.ReplacesRows():
		return fault.BadData("%s. --mode %s cannot set it aside, since its rows would look deleted; "+
			"if the other files are whole without it, pass %s", reason.Error(), spec.Mode.Name, ignore())
	case goesByOrder && slices.ContainsFunc(b.found[at+1:], isLoadable):
		return fault.BadData("%s. It cannot be set aside, since its replacement would undo the later files; "+
			"pass --order-by if a column tells the newest row, or %s to give its rows up", reason.Error(), ignore())
	}
	return nil
}
