package alter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

func parseType(flag, name, spelling string) (protocol.Type, []enforce.Length, error) {
	t, lengths, err := enforce.ParseType(spelling)
	if err != nil {
		return t, nil, fault.Usage("%s %q: %w", flag, name, err)
	}
	return t, lengths, conform.CheckStorable(flag, name, t)
}

func (e *editor) setType(name string, path reshape.Path) error {
	d, spelling := e.draft, e.spec.SetType[name]
	to, lengths, err := parseType("--set-type", path.String(), spelling)
	if err != nil {
		return err
	}
	before := e.at(path)
	if before.Type.Kind == protocol.Void { // it stores nothing
		e.update(path, func(field *protocol.Field) { field.Type = to })
	}
	had := e.lengthsAt(path)
	if !e.at(path).Type.Equal(to) { // a length is found only while its leaf is a string
		d.Table().SetLengths(path, make([]enforce.Length, len(had)))
	}
	if err := e.retype(path, to); err != nil {
		return err
	}
	for i, length := range lengths {
		d.Revision.LimitsText = d.Revision.LimitsText || !length.Holds(had[i])
	}
	d.Table().SetLengths(path, lengths)
	d.Table().FollowInProperties()
	if reason := enforce.OutgrowsDefault(before, e.at(path)); reason != "" {
		c := change.Change{Kind: change.Retype, From: before.Type.String(), To: spelling}
		e.refuse(c, path, reason, "drop the default first, with Spark")
	}
	return nil
}

// retype changes the leaves of a field to those of a type that has the same parts.
func (e *editor) retype(path reshape.Path, to protocol.Type) error {
	from, holder := e.at(path).Type, e.at(path.Parent()).Type
	sameName := func(a, b protocol.Field) bool { return protocol.FoldName(a.Name) == protocol.FoldName(b.Name) }
	switch {
	case from.Equal(to):
		return nil
	case !from.IsNested() && !to.IsNested():
		return e.retypeLeaf(path, from, to)
	case from.Kind != to.Kind && reshape.IsStruct(holder):
		remedy := evolve.Replacing(holder, reshape.Spell(e.draft.Schema, path), path.Name(), to)
		return fault.Usage("--set-type %q: no value of %s can become one of %s; %s", path, from, to, remedy)
	case from.Kind != to.Kind || from.Name != to.Name || !slices.EqualFunc(from.Fields, to.Fields, sameName):
		return fault.Usage("--set-type %q: %s has other parts than %s; change the fields inside by their dotted paths",
			path, to, from)
	}
	for i, part := range from.Fields {
		if err := e.retype(path.Child(part.Name), to.Fields[i].Type); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) retypeLeaf(path reshape.Path, from, to protocol.Type) error {
	d, checked := e.draft, !protocol.Widens(from, to)
	convert, err := conform.NewCaster(to, from, e.spec.zone)
	if err != nil {
		return fault.Usage("--set-type %q: %w", path, err)
	}
	owner, position := reshape.Owner(d.Schema, path)
	mergesKeys := checked && slices.Contains(strings.Split(position, "."), "key") && !isInjective(from, to)
	if refusal := e.refuseType(path, to, mergesKeys); refusal != nil {
		c := change.Change{Kind: change.Retype, From: from.String(), To: to.String()}
		e.refuse(c, path, refusal.Reason, refusal.Remedy)
		return nil
	}
	e.update(path, func(field *protocol.Field) { field.Type = to })
	e.update(owner, func(field *protocol.Field) {
		*field = evolve.Remember(*field, position, from)
		field.RefitCollations(field.Name)
		if checked {
			*field, err = evolve.Rewritten(*field, position)
		}
	})
	e.widenings = append(e.widenings, evolve.Widening{Path: path, From: from, To: to, Checked: checked})
	if checked {
		leaf, _ := reshape.Leaves(d.Schema, path)
		cast := plan.Cast{Field: plan.Field{Path: path, Leaf: leaf}, From: from, Convert: convert}
		d.Revision.Casts = append(d.Revision.Casts, cast)
	}
	return err
}

// refuseType says why a leaf must not take a type, or returns nil.
func (e *editor) refuseType(path reshape.Path, to protocol.Type, mergesKeys bool) *reshape.Refusal {
	if reason := enforce.Pinned(e.draft.Schema, e.draft.Metadata.Configuration, path); reason != "" {
		return &reshape.Refusal{
			Reason: "the column must keep its type: " + reason,
			Remedy: "remove that rule first; --unset-property removes a CHECK constraint",
		}
	}
	if refusal := e.draft.Table().RefuseType(path, to); refusal != nil || !mergesKeys {
		return refusal
	}
	return &reshape.Refusal{
		Reason: "two keys of a map could become one",
		Remedy: "add a column of the new type, and load into that",
	}
}

// isInjective reports whether a cast keeps different values apart. Text has several spellings of one value.
func isInjective(from, to protocol.Type) bool {
	return from.Kind != protocol.String || to.Kind == protocol.Binary
}

func (e *editor) backfill(name string, path reshape.Path) error {
	d := e.draft
	value, err := e.parseValue(path, e.spec.Backfill[name])
	if err != nil {
		return err
	}
	c := change.Change{Kind: change.Backfill, Action: evolve.Apply, To: column.Format(e.at(path).Type, value, 0)}
	if reason := enforce.Derives(d.Schema, path); reason != "" {
		e.refuse(c, path, reason, fmt.Sprintf("update %q with Spark", path))
		return nil
	}
	leaf, _ := reshape.Leaves(d.Schema, path)
	d.Revision.Fills = append(d.Revision.Fills, plan.Fill{Leaf: leaf, Value: *value})
	d.Rewrites.MayFail = true // a partition column does not take every value
	e.others = append(e.others, c.At(d.Schema, path))
	return nil
}

// parseValue reads the value of a backfill, in its field's type and length.
func (e *editor) parseValue(path reshape.Path, spelling string) (*column.Values, error) {
	t := e.at(path).Type
	convert, err := conform.NewCaster(t, protocol.Of(protocol.String), e.spec.zone)
	if t.IsNested() || err != nil {
		return nil, fault.Usage("--backfill %q: the column is %s, which cannot be given as text; "+
			"name a primitive field", path, t)
	}
	value := column.Vector{MaxDef: 1, Values: column.NewValues(column.Width(t))}
	if bad, ok := errors.AsType[*column.ValueError](convert(&value, conform.TextRow(spelling))); ok {
		return nil, fault.Usage("--backfill %q: %s %s", path, bad.Value, bad.Problem)
	}
	if t.Kind != protocol.String {
		return &value.Values, nil
	}
	length := e.lengthsAt(path)[0]
	fitted, fits := length.Fit([]byte(spelling))
	if !fits {
		return nil, fault.Usage("--backfill %q: %q is too long for the column's %s", path, spelling, length)
	}
	padded := column.NewValues(0)
	padded.AppendBytes(fitted)
	return &padded, nil
}
