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
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/review"
)

// A docket is the open reviews as one attempt's batch meets them.
type docket struct {
	review.Store
	open  []*review.Review
	shape reshape.Shape
	// uris gives the URI of each of the batch's files by its name, and inBatch holds those.
	uris    map[string]string
	inBatch map[string]bool
	// used holds the approvals that let a change through.
	used []*review.Review
	// waiting holds the reviews whose files are not loaded, and not in the batch.
	waiting []*review.Review
}

func (a *attempt) openDocket(ctx context.Context) (err error) {
	d := &docket{Store: review.Store{Table: a.location, Snapshot: a.snapshot}, shape: shapeOf(a.snapshot), uris: map[string]string{}, inBatch: map[string]bool{}}
	for _, f := range a.sources.Files {
		d.uris[f.Name], d.inBatch[f.URI] = f.URI, true
	}
	a.docket = d
	d.open, err = d.List(ctx, false)
	return err
}

// declinedAddition returns the review that keeps a new column out.
func (d *docket) declinedAddition(column string) *review.Review {
	return d.find(func(r *review.Review) bool {
		return r.IsDeclined() && slices.ContainsFunc(r.Changes, func(c review.Change) bool {
			return c.Kind == string(KindAdd) && reshape.Path{c.Column}.Is(reshape.Path{column})
		})
	})
}

// find returns the latest review that matches, or nil.
func (d *docket) find(matches func(*review.Review) bool) *review.Review {
	for _, r := range slices.Backward(d.open) {
		if matches(r) {
			return r
		}
	}
	return nil
}

func (d *docket) isCurrent(r *review.Review) bool { return r.Shape.Until(d.shape) == "" }

// hasFileOf reports whether the batch has a file in which one of a review's changes was seen.
func (d *docket) hasFileOf(r *review.Review) bool {
	return slices.ContainsFunc(r.Changes, func(c review.Change) bool { return d.inBatch[c.Source] })
}

func (d *docket) asRecorded(c Change) review.Change {
	return review.Change{Kind: string(c.Kind), Column: c.Column, From: c.From, To: c.To, Source: d.uris[c.Source]}
}

// approvedActions says what approving each kind of change means. None makes the table narrower.
var approvedActions = map[ChangeKind]Action{
	KindAdd: ActionApply, KindWiden: ActionApply, KindNarrow: ActionUpcast, KindIncompatible: ActionCast, KindMissing: ActionKeep,
}

// overrule puts people's decisions in the place of the policy's action on a change.
func (d *docket) overrule(c *Change) {
	recorded, stopped := d.asRecorded(*c), c.Action == ActionHold || c.Action == ActionReject
	concerns := func(r *review.Review) bool { return r.Has(recorded) && (c.Action == ActionHold || d.hasFileOf(r)) }
	if r := d.find(func(r *review.Review) bool { return r.IsApproved() && r.Has(recorded) && d.isCurrent(r) }); r != nil {
		if stopped {
			c.Action, c.Reason, c.Remedy = approvedActions[c.Kind], "", ""
		}
		if !slices.Contains(d.used, r) {
			d.used = append(d.used, r)
		}
	} else if r := d.find(func(r *review.Review) bool { return r.IsDeclined() && concerns(r) }); r != nil {
		c.Action, c.Reason = ActionReject, fmt.Sprintf("review %s was declined %s", r.ID, describeDecision(r.Decision()))
		c.Remedy = "correct the source or move it away, or approve that review after all"
	} else if r := d.find(func(r *review.Review) bool { return r.IsApproved() && concerns(r) }); r != nil {
		c.Action = ActionHold
		c.Reason = fmt.Sprintf("review %s was approved for the table as it was, which has changed since: %s", r.ID, r.Shape.Until(d.shape))
	}
}

func describeDecision(d *review.Decision) string {
	text := fmt.Sprintf("by %q on %s", d.By, d.At.Format(time.DateOnly))
	if d.Reason != "" {
		text += fmt.Sprintf(" (%q)", d.Reason)
	}
	return text
}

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
		file, err := a.ResolveSource(ctx, c.Source)
		if err != nil {
			return "", err
		}
		info, err := file.Store.Stat(ctx, file.Path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir {
			continue
		}
		// What this job's credentials cannot see may well be there.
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
