// Package hold lets a load's plan through, or holds it for a person. It records held changes as reviews,
// keeps a batch behind the files that an earlier review is about, and has the commit spend its approvals.
package hold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/attachment"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/review"
	"github.com/lakemerge/lakemerge/merge/internal/table"
	"github.com/lakemerge/lakemerge/storage"
)

// Check returns the attachment that ends reviews with the commit, or an error of the class fault.ErrHeld.
func Check(ctx context.Context, p *plan.Plan, log *job.Log) (attachment.Attachment, error) {
	if verdict := p.Verdict(); verdict != nil {
		return attachment.Attachment{}, holdChanges(ctx, p, verdict)
	}
	waiting, err := checkQueue(ctx, p.Load, log)
	prepare := func(_ context.Context, txn *lake.Txn) error {
		noteOrigins(txn, p)
		endReviews(txn, p.Load, waiting)
		return nil
	}
	return attachment.Attachment{Prepare: prepare}, err
}

// holdChanges records the held changes that no review has yet, and returns the verdict with the way on.
func holdChanges(ctx context.Context, p *plan.Plan, verdict error) error {
	pending := p.Load.Reviews
	fresh := &review.Review{HeldAt: time.Now().UTC(), Shape: pending.Shape}
	changes := slices.Clone(p.Changes)
	var reviews []*review.Review
	for i, c := range changes {
		if c.Action != evolve.Hold {
			continue
		}
		recorded := pending.AsRecorded(c)
		r := pending.Find(func(r *review.Review) bool {
			return r.Decision() == nil && r.Has(recorded) && pending.IsCurrent(r)
		})
		if r == nil {
			r = fresh
			fresh.Changes = append(fresh.Changes, recorded)
		}
		reviews = append(reviews, r)
		changes[i].Remedy = strings.TrimSuffix("decide with approve or decline, or "+c.Remedy, ", or ")
	}
	if len(fresh.Changes) > 0 {
		if err := record(ctx, p, fresh); err != nil {
			return err
		}
	}
	ids := review.IDs(reviews)
	err := fmt.Errorf("%w; see review %s with: lakemerge review %s",
		verdict, strings.Join(ids, " and "), column.ShellWord(storage.Redact(p.Target.Table)))
	if p.Target.DryRun && len(fresh.Changes) > 0 {
		err = fmt.Errorf("%w; a load records that as review %s", verdict, fresh.ID)
	}
	return &change.StopError{Err: err, Changes: changes, Reviews: ids}
}

func record(ctx context.Context, p *plan.Plan, r *review.Review) (err error) {
	l := p.Load
	r.Files = l.URIs()
	if r.DDL, err = reviewDDL(p, r); err != nil {
		return err
	}
	if err := l.Reviews.Identify(ctx, r); err != nil {
		return err
	}
	if p.Target.DryRun || l.Sources.Sampled() { // a verdict on the beginning of a text file is not the last
		return nil
	}
	return l.Reviews.Hold(ctx, r)
}

// endReviews lets the commit spend the approvals that it uses, and end the reviews that no file waits for any more.
func endReviews(txn *lake.Txn, l *plan.Load, waiting []*review.Review) {
	pending, shard := l.Reviews, l.Spec.Shard
	end := func(r *review.Review, how review.End) { txn.SetAppVersion(review.AppID(r.ID), int64(how)) }
	for _, r := range pending.Spent {
		end(r, review.Applied)
	}
	isAnotherShards := func(uri string) bool { return pending.InBatch(uri) && !shard.Has(uri) }
	for _, r := range pending.Reviews {
		// A change that leaves the schema as it is needs its approval until the last of its rows is loaded.
		needsRows := !r.HasOnly(change.Add, change.Widen)
		leavesRows := !l.Spec.Mode.ReadsRows() || slices.ContainsFunc(r.Files, isAnotherShards)
		switch {
		case r.IsDeclined(), slices.Contains(waiting, r), needsRows && leavesRows:
		case slices.Contains(l.Approvals, r):
			end(r, review.Applied)
		case pending.HasFileOf(r), !r.IsApproved(), !pending.IsCurrent(r) && shard == nil:
			end(r, review.Overtaken)
		}
	}
}

// checkQueue keeps a batch behind the files that an earlier review is about, and returns the reviews whose files wait.
// A load that neither holds anything nor needs that approval is only warned, unless those files could undo it.
func checkQueue(ctx context.Context, l *plan.Load, log *job.Log) (waiting []*review.Review, err error) {
	for _, r := range l.Reviews.Reviews {
		isSettled := r.Decision() != nil && l.Spec.Shard != nil || r.IsDeclined() && !r.HasOnly(change.Add)
		if isSettled || l.Reviews.HasFileOf(r) {
			continue
		}
		uri, isTable, err := waitingFile(ctx, l, r)
		if err != nil {
			return nil, err
		}
		if uri == "" {
			continue
		}
		waiting = append(waiting, r)
		switch {
		case isTable, l.Reviews.ComesBefore(r, uri):
		case !l.Spec.Policy.Holds() && !slices.Contains(l.Approvals, r) && !l.Spec.DependsOnOrder():
			log.Warn("this load goes ahead of %q, which review %s held", uri, r.ID)
		default:
			err := fmt.Errorf("nothing was loaded: these files wait behind %q, which review %s held; "+
				"once that is decided, load it first or with them, or else move it away", uri, r.ID)
			return nil, &change.StopError{Err: fault.Mark(fault.ErrHeld, err), Reviews: []string{r.ID}}
		}
	}
	return waiting, nil
}

// waitingFile returns a source of a review's changes that is still there and not loaded, or "".
func waitingFile(ctx context.Context, l *plan.Load, r *review.Review) (uri string, isTable bool, err error) {
	for _, c := range r.Changes {
		entry, loaded := l.Batch.Ledger.Lookup(c.Source)
		if loaded && r.IsDeclined() { // such a review never ends, and must not cost a request for ever
			continue
		}
		info, err := stat(ctx, l.Spec.ResolveSource, filepart.File(c.Source))
		// What this job's settings and credentials cannot reach may well be there.
		outOfReach := errors.Is(fault.Classify(err), fault.ErrUsage)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil && !outOfReach:
			return "", false, err
		case !loaded || err == nil && entry.Version != info.Version:
			return c.Source, info.IsDir, nil
		}
	}
	return "", false, nil
}

func stat(ctx context.Context, resolve storage.Resolver, uri string) (storage.Info, error) {
	file, err := resolve(ctx, uri)
	if err != nil {
		return storage.Info{}, err
	}
	return file.Store.Stat(ctx, file.Path)
}

// The parameters in which a commit says where its schema changes came from. Each holds JSON.
const (
	// SourcesParameter maps the URI of a source to the columns whose change it was the first to show.
	SourcesParameter = "schemaSources"
	// ApprovalsParameter lists the decisions that let them in.
	ApprovalsParameter = "approvals"
)

type approval struct {
	Review string    `json:"review"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// noteOrigins puts the sources of the schema's changes, and the approvals, into the commit.
func noteOrigins(txn *lake.Txn, p *plan.Plan) {
	bySource := map[string][]string{}
	for _, c := range p.Changes {
		if c.Source != "" && (c.Action == evolve.Apply || c.Action == evolve.Drop) {
			uri := p.Load.Reviews.AsRecorded(c).Source
			bySource[uri] = append(bySource[uri], c.Column)
		}
	}
	if len(bySource) > 0 {
		txn.Parameters[SourcesParameter] = table.Parameter(bySource)
	}
	var approvals []approval
	for _, r := range p.Load.Approvals {
		d := r.Decision()
		approvals = append(approvals, approval{r.ID, d.By, d.Reason, d.At})
	}
	if len(approvals) > 0 {
		txn.Parameters[ApprovalsParameter] = table.Parameter(approvals)
	}
}
