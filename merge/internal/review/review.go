// Package review keeps the record of held schema changes and of the decisions on them, beside the table.
//
// Each record is a file that is written once. The commit that ends a review says so in a txn action,
// so an approval is spent together with its rows or not at all.
package review

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A Review is some changes that were held, and what has become of them.
type Review struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// TableID and Version are those of the table when the changes were held. There may have been none.
	TableID string        `json:"table_id"`
	Version *int64        `json:"version"`
	HeldAt  time.Time     `json:"held_at"`
	Shape   reshape.Shape `json:"shape"`
	Changes []Change      `json:"changes"`
	// Files are the URIs of the batch.
	Files []string `json:"files"`
	DDL   string   `json:"ddl"`

	// Decisions holds the latest last.
	Decisions []Decision `json:"-"`
	End       End        `json:"-"`
}

// A Change is one held difference.
type Change struct {
	Kind change.Kind `json:"kind"`
	// Column is for people. Path is in backquotes, and tells a column "s.x" from the field x of s.
	Column string `json:"column"`
	Path   string `json:"path,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	// Source is the URI of the first file that showed it.
	Source string `json:"source"`

	// readings stand in for the Path that early records lack.
	readings []string
}

// Paths returns the change's Path, or for a record without one all that it may have been.
func (c Change) Paths() []string {
	if c.Path == "" {
		return c.readings
	}
	return []string{c.Path}
}

// Is reports whether two changes are the same, in whichever files.
func (c Change) Is(other Change) bool {
	isOthers := func(path string) bool { return reshape.HasName(other.Paths(), path) }
	return c.Kind == other.Kind && c.From == other.From && c.To == other.To && slices.ContainsFunc(c.Paths(), isOthers)
}

// A Decision approves or declines a review.
type Decision struct {
	Format   int       `json:"format"`
	Approved bool      `json:"approved"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason"`
}

// End is the version of a review's txn action.
type End int64

// The ways in which a commit ends a review.
const (
	Open End = iota
	Applied
	// Overtaken means that the table or the files moved on without it.
	Overtaken
)

// AppID returns the application of the txn action that ends a review.
func AppID(id string) string { return "lakemerge.review." + id }

// Has reports whether a change is one of the review's.
func (r *Review) Has(c Change) bool { return slices.ContainsFunc(r.Changes, c.Is) }

// HasOnly reports whether all its changes are of some kinds.
func (r *Review) HasOnly(kinds ...change.Kind) bool {
	return !slices.ContainsFunc(r.Changes, func(c Change) bool { return !slices.Contains(kinds, c.Kind) })
}

// IDs returns those of some reviews, each once.
func IDs(reviews []*Review) (ids []string) {
	for _, r := range reviews {
		if !slices.Contains(ids, r.ID) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// Decision returns the decision that counts, or nil.
func (r *Review) Decision() *Decision {
	if len(r.Decisions) == 0 {
		return nil
	}
	return &r.Decisions[len(r.Decisions)-1]
}

// IsApproved reports whether the latest decision approves.
func (r *Review) IsApproved() bool { return r.Decision() != nil && r.Decision().Approved }

// IsDeclined reports whether the latest decision declines.
func (r *Review) IsDeclined() bool { return r.Decision() != nil && !r.Decision().Approved }

// KeepsColumnOut reports whether the review has a new column that is declined, or may yet be.
func (r *Review) KeepsColumnOut() bool {
	return !r.IsApproved() && slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Kind == change.Add })
}

// idFor gives the same changes to the same table the same id, so that reruns and racers record them once.
// round counts the times that they have been held and ended before.
func (r *Review) idFor(round int) string {
	const idBytes = 6
	changes := make([]string, len(r.Changes))
	for i, c := range r.Changes {
		changes[i] = fmt.Sprintf("%q %q %q %q", c.Kind, c.Path, c.From, c.To)
	}
	slices.Sort(changes)
	sum := sha256.Sum256(fmt.Appendf(encode(r.Shape), "%q %q %d", r.TableID, changes, round))
	return hex.EncodeToString(sum[:idBytes])
}
