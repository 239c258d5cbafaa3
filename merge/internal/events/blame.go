package events

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// A Refusal blames an event.
type Refusal struct {
	Ordinal int64
	Bad     column.ValueError
	// Key is set where the event makes a version that may have its fault from an earlier one.
	// Rank then orders the refusals of that key.
	Key  string
	Rank int64
}

// Blame names the source and the position of a bad value. It returns nil if the event is set aside.
func (s *Staged) Blame(ordinal, position int64, bad *column.ValueError) error {
	source := &s.sources[s.SourceOf(ordinal)]
	switch origin := source.madeOf; {
	case origin == nil && s.SetAside != nil:
		s.SetAside(Refusal{Ordinal: ordinal, Bad: *bad})
		return nil
	case origin == nil:
		return fault.BadData("%s, %s %d: %w", source.Name, source.Unit, position, bad)
	case position == 0:
		return fault.BadData("a stored row cannot be changed: %w", bad)
	case origin.SetAside != nil:
		return origin.refuseVersion(Refusal{Ordinal: position - 1, Bad: *bad, Rank: ordinal})
	default:
		own, _, err := origin.Find(position - 1)
		return cmp.Or(err, origin.Blame(position-1, own, bad))
	}
}

func (s *Staged) refuseVersion(r Refusal) (err error) {
	if s.hasPartialEvents() {
		if _, r.Key, err = s.Find(r.Ordinal); err != nil {
			return err
		}
	}
	s.SetAside(r)
	return nil
}

// hasPartialEvents reports whether any event leaves a column as an earlier one has set it.
func (s *Staged) hasPartialEvents() bool {
	own := len(s.Table.Leaves) - s.Table.Hidden
	return slices.ContainsFunc(s.All, func(shape *Shape) bool { return s.isPartial(shape.Lacks[:own]) })
}

// Find returns an event's position in its source, and its key as a message shows it.
func (s *Staged) Find(ordinal int64) (position int64, key string, err error) {
	row := ordinal
	err = s.Rows.Read(append(slices.Clone(s.Keys), len(s.Table.Leaves)), func(batch *column.Batch) error {
		if row >= 0 && row < int64(batch.Rows) {
			key = s.describeKey(batch, int(row))
			position = Tag(Numbers(&batch.Vectors[len(s.Keys)])[row]).Number()
		}
		row -= int64(batch.Rows)
		return nil
	})
	return position, key, err
}

func (s *Staged) describeKey(batch *column.Batch, row int) string {
	parts := make([]string, len(s.Keys))
	for i, leaf := range s.Keys {
		view, value := column.ViewOf(&batch.Vectors[i]), "null"
		if !view.IsNull(row) {
			value = column.Describe(s.Key[i], &view.Values, view.Value(row))
		}
		parts[i] = fmt.Sprintf("%q = %s", s.Table.Leaves[leaf].Name(), value)
	}
	return strings.Join(parts, ", ")
}

// Duplicate is the error for two rows of one source that have the same key, and no order.
// It is nil if they are set aside, which both are, since to keep either would be a guess.
func (s *Staged) Duplicate(first, second int64) error {
	if s.SetAside != nil {
		var names []string
		for _, leaf := range s.Keys {
			names = append(names, s.Table.Leaves[leaf].Name())
		}
		bad := column.ValueError{
			Column: strings.Join(names, ", "), Value: "the key",
			Problem: "is in another row of the file too, and neither --order-by nor --dedupe last says which wins",
		}
		s.SetAside(Refusal{Ordinal: first, Bad: bad})
		s.SetAside(Refusal{Ordinal: second, Bad: bad})
		return nil
	}
	earlier, _, err := s.Find(first)
	if err != nil {
		return err
	}
	later, key, err := s.Find(second)
	if err != nil {
		return err
	}
	source := s.sources[s.SourceOf(first)]
	return fault.BadData("%s: %s %d and %[2]s %[4]d have the same key, %s; remove one, "+
		"name with --order-by the column whose greatest value wins, or pass --dedupe last if the later row does",
		source.Name, source.Unit, earlier, later, key)
}
