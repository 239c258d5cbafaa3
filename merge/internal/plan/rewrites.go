package plan

import (
	"encoding/json"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/change"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// Rewrites says what the new schema needs of the stored files. Leaves are the new schema's.
type Rewrites struct {
	Retyped, Renamed []int
	// Typed lists the fields that get their first type, where files have another and no value.
	Typed []reshape.Path
	// Purges says that no file may keep a column that the schema lacks, or a map without all its fields.
	Purges bool
	// NeedsStats says that some file has no statistics for a new clustering column.
	NeedsStats bool
	// MayFail says that a stored value may not fit its new type.
	MayFail bool
	Needs   []Need
}

// Any reports whether the new schema may outdate a stored file.
func (r Rewrites) Any() bool {
	return len(r.Retyped)+len(r.Renamed)+len(r.Typed) > 0 || r.Purges || r.NeedsStats
}

// A Cause is a set of reasons to copy a stored file.
type Cause uint8

// The reasons to copy a stored file.
const (
	NewType Cause = 1 << iota
	NewName
	SurplusColumn
	MissingStats
	NullsToFill
)

// A Need ties some of the changes to the causes for which they have files copied.
type Need struct {
	Causes  Cause
	Changes change.Test
	// WaysOut are what the user can do if the rewrite is refused.
	WaysOut []string
}

// A Revision is what an alteration does to the stored values, and demands of them. Leaves are the new schema's.
type Revision struct {
	Casts   []Cast
	Fills   []Fill
	NotNull []Field
	// Erases, if set, tells the dropped fields, whose rescued values go too.
	Erases func(path []string) bool
	// LimitsText says that a char or varchar length is new or tighter.
	LimitsText bool
}

// A Field is a field and its first leaf.
type Field struct {
	Path reshape.Path
	Leaf int
}

// A Cast converts a leaf from the type that the table had, whichever narrower one a file holds.
type Cast struct {
	Field
	From    protocol.Type
	Convert conform.Caster
}

// A Fill puts a value in the place of a leaf's nulls. A null struct, array or map around it stays.
type Fill struct {
	Leaf  int
	Value column.Values
}

// NeedRewrite notes that some changes have files copied.
func (d *Draft) NeedRewrite(causes Cause, changes change.Test, waysOut ...string) {
	d.Rewrites.Needs = append(d.Rewrites.Needs, Need{causes, changes, waysOut})
}

// planWidenings records each widening in the schema where the table has type widening, and else plans a rewrite.
func (d *Draft) planWidenings(widenings []evolve.Widening) error {
	records := d.Protocol.Enabled(protocol.FeatureTypeWidening, d.Metadata.Configuration)
	var paths []reshape.Path
	avoidable := true
	for _, w := range widenings {
		switch {
		case records && d.isRecordable(w):
			if err := d.recordWidening(w); err != nil {
				return err
			}
		case !d.Mode.ReplacesAll():
			d.Rewrites.retype(d.Schema, w)
			d.Rewrites.MayFail = d.Rewrites.MayFail || w.Checked || w.From.Kind == protocol.Date
			paths = append(paths, w.Path)
			avoidable = avoidable && d.isRecordable(w)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	var waysOut []string
	if avoidable {
		waysOut = append(waysOut, withoutRewrite(protocol.FeatureTypeWidening))
	}
	if d.Load != nil {
		waysOut = append(waysOut, "--cast the source's column to the table's type")
	}
	isWidening := func(c change.Change) bool {
		return c.Is(change.Widen, change.Retype) && slices.ContainsFunc(paths, c.IsAt)
	}
	d.NeedRewrite(NewType, isWidening, waysOut...)
	return nil
}

func (r *Rewrites) retype(schema protocol.Type, w evolve.Widening) {
	if w.From.Kind == protocol.Void {
		r.Typed = append(r.Typed, w.Path)
		return
	}
	leaf, _ := reshape.Leaves(schema, w.Path)
	r.Retyped = append(r.Retyped, leaf)
}

// TypedAsStored returns the paths of Rewrites.Typed under the names of AsStored.
func (p *Plan) TypedAsStored() (paths [][]string) {
	for _, path := range p.Rewrites.Typed {
		first, _ := reshape.Leaves(p.Schema, path)
		paths = append(paths, reshape.PathOf(column.Leaves(p.AsStored())[first])[:len(path)])
	}
	return paths
}

// isRecordable reports whether type widening can stand in for a rewrite. A partition value is text, and only an
// integer's means the same in every wider type: the float "0.1" is another number as a double.
func (d *Draft) isRecordable(w evolve.Widening) bool {
	staysInteger := protocol.Widens(w.From, protocol.Of(protocol.Long)) && w.To.Kind != protocol.Decimal
	return !w.Checked && (staysInteger || !reshape.HasName(d.Metadata.PartitionColumns, w.Path[0]))
}

// recordWidening notes the change on the struct field that is nearest to the leaf.
func (d *Draft) recordWidening(w evolve.Widening) (err error) {
	owner, position := reshape.Owner(d.Schema, w.Path)
	record := protocol.TypeChange{From: w.From, To: w.To, FieldPath: position}
	if d.Protocol.Has(protocol.FeatureTypeWideningPreview) {
		record.TableVersion = new(d.Base.Snapshot.Version() + 1)
	}
	d.Schema = reshape.Update(d.Schema, owner, func(field *protocol.Field) { *field, err = field.WithTypeChange(record) })
	return err
}

// planReshaping plans the rewrite that renaming and dropping need without column mapping, or rejects them.
func (d *Draft) planReshaping() {
	isReshaping := func(c change.Change) bool { return c.Is(change.Rename, change.Drop) || c.Action == evolve.Drop }
	if d.Mode.Recreates() || !d.Changes.Has(isReshaping) { // a recreation has rules of its own
		return
	}
	mapped := d.Metadata.MappingMode() != protocol.MappingNone
	if d.HasChangeFeed() && (!mapped || d.Mode.StoresRows() || d.Rewrites.Any()) {
		remedy := "make it in an alter of its own, and any --purge, --backfill or --set-type in the next"
		if !mapped {
			remedy += "; pass --enable-feature columnMapping in the first, which shuts out the readers that lack it; " +
				"or switch " + protocol.PropChangeDataFeed + " off for it and on again, " +
				"after which the feed's readers must start anew"
		}
		reason := "with the change data feed on, renaming and dropping need column mapping and a commit of their own"
		d.Changes = d.Changes.Reject(isReshaping, reason, remedy)
		return
	}
	if mapped || d.Mode.ReplacesAll() {
		return
	}
	for _, diff := range reshape.Diff(d.Base.Snapshot.Schema(), d.Schema) {
		switch diff.Kind {
		case reshape.Dropped:
			d.Rewrites.Purges = true
		case reshape.Renamed:
			for leaf, end := reshape.Leaves(d.Schema, diff.Path); leaf < end; leaf++ {
				d.Rewrites.Renamed = append(d.Rewrites.Renamed, leaf)
			}
		}
	}
	d.NeedRewrite(NewName|SurplusColumn, isReshaping, withoutRewrite(protocol.FeatureColumnMapping))
}

func withoutRewrite(feature string) string {
	return "pass --enable-feature " + feature + ", which changes only metadata but shuts out the readers that lack it"
}

// LacksStats reports whether a file's statistics leave out one of some columns, given by their physical names.
func LacksStats(add protocol.Add, columns [][]string) bool {
	var stats struct{ NullCount any }
	_ = json.Unmarshal([]byte(add.Stats), &stats) // what cannot be read counts as absent
	return slices.ContainsFunc(columns, func(path []string) bool {
		count := stats.NullCount
		for _, name := range path {
			fields, _ := count.(map[string]any)
			count = fields[name]
		}
		return count == nil
	})
}
