package merge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/merge/internal/ddl"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/review"
	"github.com/lakemerge/lakemerge/storage"
)

// takeChanges reports the union's changes as the reviews leave them.
func (a *attempt) takeChanges(changes []evolve.Change) {
	for _, found := range changes {
		c := Change{
			Kind: ChangeKind(found.Kind), Column: found.Column, From: found.From, To: found.To,
			Action: Action(found.Action), Source: found.Source, Reason: found.Reason, Remedy: found.Remedy,
		}
		if found.ByPolicy {
			a.docket.overrule(&c)
		}
		a.report.Changes = append(a.report.Changes, c)
	}
	for _, r := range a.docket.used {
		a.report.Reviews = append(a.report.Reviews, r.ID)
	}
}

// hold records the held changes that no review has yet, and returns the verdict with the way on.
func (a *attempt) hold(ctx context.Context, verdict error) error {
	d, fresh := a.docket, &review.Review{HeldAt: time.Now().UTC(), Shape: a.docket.shape}
	waitsIn := map[int]*review.Review{}
	for i, c := range a.report.Changes {
		if c.Action != ActionHold {
			continue
		}
		recorded := d.asRecorded(c)
		if waitsIn[i] = d.find(func(r *review.Review) bool { return r.Decision() == nil && r.Has(recorded) && d.isCurrent(r) }); waitsIn[i] == nil {
			waitsIn[i], fresh.Changes = fresh, append(fresh.Changes, recorded)
		}
	}
	if len(fresh.Changes) > 0 {
		if err := a.recordReview(ctx, fresh); err != nil {
			return err
		}
	}
	a.report.Reviews = nil
	for i := range a.report.Changes {
		if r := waitsIn[i]; r != nil {
			if !slices.Contains(a.report.Reviews, r.ID) {
				a.report.Reviews = append(a.report.Reviews, r.ID)
			}
			c := &a.report.Changes[i]
			c.Remedy = strings.TrimSuffix(fmt.Sprintf("decide with 'lakemerge approve|decline TABLE %s', or %s", r.ID, c.Remedy), ", or ")
		}
	}
	if a.planOnly && len(fresh.Changes) > 0 {
		return fmt.Errorf("%w; a load records that as review %s", verdict, fresh.ID)
	}
	return fmt.Errorf("%w; see review %s", verdict, strings.Join(a.report.Reviews, " and "))
}

func (a *attempt) recordReview(ctx context.Context, r *review.Review) error {
	for _, f := range a.sources.Files {
		r.Files = append(r.Files, f.URI)
	}
	statements, err := ddl.Spark(a.location.String(), a.report.Before, a.metadata)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		r.DDL += statement + ";\n"
	}
	for _, c := range r.Changes {
		switch ChangeKind(c.Kind) {
		case KindNarrow, KindIncompatible:
			r.DDL += fmt.Sprintf("-- %q stays %q; each %q is cast to it, and checked.\n", c.Column, c.From, c.To)
		case KindMissing:
			r.DDL += fmt.Sprintf("-- %q stays; new rows get null.\n", c.Column)
		}
	}
	// A verdict on the beginning of a text file is not the last.
	if err := a.docket.Identify(ctx, r); err != nil || a.planOnly || a.sources.Sampled() {
		return err
	}
	return a.docket.Hold(ctx, r)
}

// checkQueue keeps a batch behind the files that an earlier review is about. A load that holds nothing itself is only warned.
func (a *attempt) checkQueue(ctx context.Context) error {
	d := a.docket
	for _, r := range d.open {
		if r.IsDeclined() || r.IsApproved() && a.Shard != nil || slices.Contains(d.used, r) || d.hasFileOf(r) {
			continue
		}
		waiting, err := a.waitingFile(ctx, r)
		switch {
		case err != nil:
			return err
		case waiting == "":
		case !a.policy.Holds():
			d.waiting = append(d.waiting, r)
			a.warn("this load goes ahead of %q, which waits for review %s", waiting, r.ID)
		default:
			a.report.Reviews = []string{r.ID}
			return fault.Mark(ErrHeld, fmt.Errorf("nothing was loaded: these files wait behind %q, which review %s held; "+
				"decide on that and load it first or with them, or move it away", waiting, r.ID))
		}
	}
	return nil
}

// waitingFile returns a file of a review's changes that is still there and not loaded, or "".
func (a *attempt) waitingFile(ctx context.Context, r *review.Review) (string, error) {
	for _, c := range r.Changes {
		var info storage.Info
		file, err := a.ResolveSource(ctx, c.Source)
		if err == nil {
			info, err = file.Store.Stat(ctx, file.Path)
		}
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir {
			continue
		}
		// What this job's settings and credentials cannot reach may well be there.
		if err != nil && !errors.Is(Classify(err), ErrUsage) {
			return "", err
		}
		if entry, loaded := a.record.Lookup(c.Source); !loaded || err == nil && entry.Version != info.Version {
			return c.Source, nil
		}
	}
	return "", nil
}

// endReviews lets the commit spend the approvals that it uses, and end the reviews that no file waits for any more.
func (w *writing) endReviews() {
	if w.docket == nil {
		return
	}
	for _, r := range w.docket.open {
		needsRows := slices.ContainsFunc(r.Changes, func(c review.Change) bool { return !ChangeKind(c.Kind).in(KindAdd, KindWiden) })
		switch {
		case r.IsDeclined(), slices.Contains(w.docket.waiting, r), w.Mode == ModeSchema && needsRows:
		case slices.Contains(w.docket.used, r):
			w.txn.SetAppVersion(review.AppID(r.ID), int64(review.Applied))
		case w.docket.hasFileOf(r), !r.IsApproved() || !w.docket.isCurrent(r) && w.Shard == nil:
			w.txn.SetAppVersion(review.AppID(r.ID), int64(review.Overtaken))
		}
	}
}
