package merge

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/review"
	"github.com/lakemerge/lakemerge/storage"
)

// ReviewStatus says how far a review has come.
type ReviewStatus string

// The states of a review.
const (
	ReviewHeld     ReviewStatus = "held"
	ReviewApproved ReviewStatus = "approved"
	ReviewDeclined ReviewStatus = "declined"
	// ReviewApplied means that a load has used the approval.
	ReviewApplied ReviewStatus = "applied"
	// ReviewObsolete means that a later review took its place, or that the table or the files moved on without it.
	ReviewObsolete ReviewStatus = "obsolete"
)

// A Review is the schema changes that one load held, and what has become of them.
type Review struct {
	ID     string       `json:"id"`
	Status ReviewStatus `json:"status"`
	HeldAt time.Time    `json:"held_at"`
	// Version is the table's when the changes were held, or nil if there was no table.
	Version *int64   `json:"version"`
	Changes []Change `json:"changes"`
	// Files are the URIs of the batch that was held.
	Files []string `json:"files"`
	// DDL is the Spark SQL that makes the same changes.
	DDL string `json:"ddl"`
	// Altered spells how the table has changed since, if that keeps a held or approved review from being applied.
	Altered string `json:"altered,omitempty"`
	// Decisions holds the one that counts last.
	Decisions []Decision `json:"decisions"`
}

// A Decision approves or declines a review.
type Decision struct {
	Approved bool   `json:"approved"`
	By       string `json:"by"`
	Reason   string `json:"reason"`
	// At is set by Decide.
	At time.Time `json:"at"`
}

// Reviews returns all of a table's reviews, oldest first.
func Reviews(ctx context.Context, table storage.Location) ([]Review, error) {
	d, err := readDocket(ctx, table)
	if err != nil {
		return nil, Classify(err)
	}
	reviews := make([]Review, len(d.open))
	for i, r := range d.open {
		reviews[i] = d.describe(r)
	}
	return reviews, nil
}

// Decide records a decision on a review, which the next load follows. A later decision replaces it until then, and the
// same one again changes nothing. Approving is an [ErrRejected] if the table no longer has the shape that was reviewed.
func Decide(ctx context.Context, table storage.Location, id string, decision Decision) (Review, error) {
	d, err := readDocket(ctx, table)
	if err != nil {
		return Review{}, Classify(err)
	}
	r := d.find(func(r *review.Review) bool { return strings.EqualFold(r.ID, strings.TrimSpace(id)) })
	if r == nil {
		return Review{}, fault.Usage("the table has no review %q; 'lakemerge review TABLE' lists those that are held", id)
	}
	shown := d.describe(r)
	switch repeated := r.Decision() != nil && r.Decision().Approved == decision.Approved; {
	case strings.TrimSpace(decision.By) == "":
		return shown, fault.Usage("name who decides, with --by")
	case shown.Status == ReviewApplied && !decision.Approved:
		return shown, fault.Usage("review %s is applied already; undo its change with alter or restore", r.ID)
	case decision.Approved && shown.Altered != "":
		return shown, fault.Rejected("review %s is about the table as it was, which has changed since: %s; run the load again, which holds the change anew", r.ID, shown.Altered)
	case shown.Status == ReviewObsolete:
		return shown, fault.Usage("review %s is obsolete, since a load went on without it; 'lakemerge review TABLE' lists those that are held", r.ID)
	case repeated:
		return shown, nil
	}
	err = d.Decide(ctx, r, review.Decision{Approved: decision.Approved, By: decision.By, Reason: decision.Reason, At: time.Now().UTC()})
	return d.describe(r), Classify(err)
}

// readDocket returns a docket without a batch, which has the reviews that have ended too.
func readDocket(ctx context.Context, table storage.Location) (*docket, error) {
	snapshot, absent := lake.Open(table).Latest(ctx)
	if absent != nil && !errors.Is(absent, lake.ErrNoTable) {
		return nil, absent
	}
	d := &docket{Store: review.Store{Table: table, Snapshot: snapshot}, shape: shapeOf(snapshot)}
	var err error
	if d.open, err = d.List(ctx, true); err == nil && len(d.open) == 0 {
		err = absent // a table's first load may be held
	}
	return d, err
}

func (d *docket) describe(r *review.Review) Review {
	shown := Review{ID: r.ID, Status: d.statusOf(r), HeldAt: r.HeldAt, Version: r.Version, Files: r.Files, DDL: r.DDL, Decisions: []Decision{}}
	for _, c := range r.Changes {
		kind, action := ChangeKind(c.Kind), ActionHold
		switch {
		case r.IsApproved():
			action = approvedActions[kind]
		case r.IsDeclined() && kind == KindAdd:
			action = ActionIgnore
		case r.IsDeclined():
			action = ActionReject
		}
		shown.Changes = append(shown.Changes, Change{Kind: kind, Column: c.Column, From: c.From, To: c.To, Action: action, Source: c.Source})
	}
	for _, decision := range r.Decisions {
		shown.Decisions = append(shown.Decisions, Decision{decision.Approved, decision.By, decision.Reason, decision.At})
	}
	if r.End == review.Open {
		shown.Altered = d.alteredSince(r)
	}
	return shown
}

func (d *docket) statusOf(r *review.Review) ReviewStatus {
	replaces := func(later *review.Review) bool {
		return later.HeldAt.After(r.HeldAt) && slices.ContainsFunc(later.Changes, r.Has)
	}
	switch {
	case r.End == review.Applied:
		return ReviewApplied
	case r.End == review.Open && r.IsDeclined():
		return ReviewDeclined
	case r.End != review.Open, !d.isCurrent(r) && d.find(replaces) != nil:
		return ReviewObsolete
	case r.IsApproved():
		return ReviewApproved
	default:
		return ReviewHeld
	}
}
