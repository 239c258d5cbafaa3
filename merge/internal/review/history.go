package review

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/storage"
)

// ShapeOf returns a table's shape, which has no fields if there is no table.
func ShapeOf(snapshot *lake.Snapshot) reshape.Shape {
	if snapshot == nil {
		return reshape.ShapeOf(protocol.StructOf(), nil)
	}
	return reshape.ShapeOf(snapshot.Schema(), snapshot.Metadata().PartitionColumns)
}

// Find returns the latest review that matches, or nil.
func (h *History) Find(matches func(*Review) bool) *Review {
	for _, r := range slices.Backward(h.Reviews) {
		if matches(r) {
			return r
		}
	}
	return nil
}

// AlteredSince spells how the table has changed since a review, other than by that review's own changes.
func (h *History) AlteredSince(r *Review) string {
	return r.Shape.Until(h.Shape, func(diff reshape.Difference) bool {
		return r.Has(Change{Kind: change.Kind(diff.Kind), Path: diff.Path.Quoted(), From: diff.From, To: diff.To})
	})
}

// IsCurrent reports whether a review is about the table as it is.
func (h *History) IsCurrent(r *Review) bool { return h.AlteredSince(r) == "" }

// ApprovedAction says what approving a kind of change means. None makes the table narrower.
func ApprovedAction(kind change.Kind) evolve.Action {
	switch kind {
	case change.Narrow:
		return evolve.Upcast
	case change.Incompatible:
		return evolve.Cast
	case change.Missing:
		return evolve.Keep
	}
	return evolve.Apply
}

// Pending is the open reviews as one batch of files meets them.
type Pending struct {
	*History
	// Spent holds the approvals whose files are all loaded. They are not among the History's.
	Spent []*Review

	// uris gives the URI of each of the batch's files by its name, and inBatch holds those.
	uris    map[string]string
	inBatch map[string]bool
}

// ReadPending reads the open reviews for a batch.
func ReadPending(
	ctx context.Context, table storage.Location, snapshot *lake.Snapshot, files []discover.File, loaded *ledger.Ledger,
) (*Pending, error) {
	history, err := ReadHistory(ctx, table, snapshot, false)
	if err != nil {
		return nil, err
	}
	p := &Pending{History: history, uris: map[string]string{}, inBatch: map[string]bool{}}
	for _, f := range files {
		p.uris[f.Name], p.inBatch[f.URI] = f.URI, true
	}
	isToCome := func(uri string) bool {
		_, isLoaded := loaded.Lookup(uri)
		return !isLoaded || p.inBatch[uri]
	}
	// Shards that share an approval leave it open for each other, so the load after them ends it.
	var open []*Review
	for _, r := range history.Reviews {
		if r.IsApproved() && !slices.ContainsFunc(r.Files, isToCome) {
			p.Spent = append(p.Spent, r)
		} else {
			open = append(open, r)
		}
	}
	history.Reviews = open
	return p, nil
}

// InBatch reports whether a file is one of the batch's.
func (p *Pending) InBatch(uri string) bool { return p.inBatch[uri] }

// HasFileOf reports whether the batch has a file in which one of a review's changes was seen.
func (p *Pending) HasFileOf(r *Review) bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return p.inBatch[c.Source] })
}

// ComesBefore reports whether all the batch stood before a file in the batch that a review held.
func (p *Pending) ComesBefore(r *Review, uri string) bool {
	earlier := 0
	for _, file := range r.Files[:max(slices.Index(r.Files, uri), 0)] {
		if p.inBatch[file] {
			earlier++
		}
	}
	return earlier == len(p.inBatch)
}

// AsRecorded returns a change of the batch as a review stores it.
func (p *Pending) AsRecorded(c change.Change) Change {
	return Change{
		Kind: c.Kind, Column: c.Column, Path: c.Path.Quoted(), From: c.From, To: c.To, Source: p.uris[c.Source],
	}
}

// Declined lists the new fields that reviews keep out, whatever the structs around them have been renamed to.
func (p *Pending) Declined(schema protocol.Type) (fields []reshape.Path) {
	for _, r := range p.Reviews {
		for _, c := range r.Changes {
			if !r.IsDeclined() || c.Kind != change.Add {
				continue
			}
			for _, quoted := range c.Paths() {
				fields = append(fields, reshape.Place(schema, quoted))
			}
		}
	}
	return fields
}

// Overrule puts people's decisions in the place of the policy's action on a change.
// It also returns the approval that the change uses up, or nil.
func (p *Pending) Overrule(c change.Change) (change.Change, *Review) {
	recorded := p.AsRecorded(c)
	if r := p.Find(func(r *Review) bool { return r.IsApproved() && r.Has(recorded) && p.IsCurrent(r) }); r != nil {
		if c.Action == evolve.Hold || c.Action == evolve.Reject {
			c.Action, c.Reason, c.Remedy = ApprovedAction(c.Kind), "", ""
		} else if !p.HasFileOf(r) {
			return c, nil
		}
		return c, r
	}
	concerns := func(r *Review) bool { return r.Has(recorded) && (c.Action == evolve.Hold || p.HasFileOf(r)) }
	if r := p.Find(func(r *Review) bool { return r.IsDeclined() && concerns(r) }); r != nil {
		c.Action = evolve.Reject
		c.Reason = fmt.Sprintf("review %s was declined %s", r.ID, r.Decision().describe())
		c.Remedy = "correct the source or move it away, or approve that review after all"
	} else if r := p.Find(func(r *Review) bool { return r.IsApproved() && concerns(r) }); r != nil {
		c.Action = evolve.Hold
		c.Reason = fmt.Sprintf("review %s was approved for the table as it was, which has changed since: %s",
			r.ID, p.AlteredSince(r))
	}
	return c, nil
}

func (d *Decision) describe() string {
	text := fmt.Sprintf("by %q on %s", d.By, d.At.Format(time.DateOnly))
	if d.Reason != "" {
		text += fmt.Sprintf(" (%q)", d.Reason)
	}
	return text
}
