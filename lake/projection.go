package lake

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A Projection reads a table's data files as a schema: the table's own, a part of it, or one that
// has evolved from it.
type Projection struct {
	// Convert turns stored values into a type that is not theirs. The default is column.Widen.
	Convert func(dst *column.Vector, to protocol.Type, src *column.Vector, from protocol.Type) error
	// Valueless lists fields of the schema that files may hold with another type, but with no value.
	Valueless [][]string
	// Limits start as the Table's, whose projections share a cache.
	Limits

	table      *Table
	schema     protocol.Type
	leaves     []column.Leaf
	match      column.Matcher
	partitions map[string]protocol.Type // the type in which the log spells each, by folded name
	// partitionKeys holds the names under which the log has their values.
	partitionKeys []string
	// rowID and rowVersion name the hidden columns of row tracking, if the table has them.
	rowID, rowVersion string
	// mayStopEarly has the first file read before others are opened.
	mayStopEarly bool
}

// Project returns a projection for Parquet files in the table's folder that are not its data files.
func (t *Table) Project(schema protocol.Type) *Projection {
	return &Projection{
		Convert: column.Widen, table: t, schema: schema, leaves: column.Leaves(schema),
		Limits: t.limits, match: byPhysicalName, partitions: map[string]protocol.Type{},
	}
}

// A Layout says how a version's data files are read. It is far smaller than a Snapshot.
type Layout struct {
	table             *Table
	schema            protocol.Type
	partitionColumns  []string
	matchesByID       bool
	rowID, rowVersion string
}

// Layout returns what it takes to read this version's data files.
func (s *Snapshot) Layout() Layout {
	l := Layout{
		table: s.table, schema: s.schema, partitionColumns: s.metadata.PartitionColumns,
		matchesByID: s.metadata.MappingMode() == protocol.MappingID,
	}
	l.rowID, l.rowVersion = s.metadata.RowTrackingColumns()
	return l
}

// Project is [Layout.Project] for this version.
func (s *Snapshot) Project(schema protocol.Type) *Projection { return s.Layout().Project(schema) }

// Project returns a projection onto a schema. A field that a file lacks reads as null.
// A long named after one of the table's RowTrackingColumns reads as each row's id or commit version.
func (l Layout) Project(schema protocol.Type) *Projection {
	p := l.table.Project(schema)
	if l.matchesByID {
		p.match = datafile.ByFieldID
	}
	p.rowID, p.rowVersion = l.rowID, l.rowVersion
	for _, name := range l.partitionColumns {
		if i := l.schema.Index(name); i >= 0 {
			p.partitions[protocol.FoldName(name)] = l.schema.Fields[i].Type
			p.partitionKeys = append(p.partitionKeys, l.schema.Fields[i].PhysicalName())
		}
	}
	return p
}

// ProjectFeed returns the projection that reads change files: the table's columns, and then
// ChangeTypeColumn, which is found by that name also where columns are mapped by id.
func (l Layout) ProjectFeed() *Projection {
	kind := protocol.Optional(ChangeTypeColumn, protocol.Of(protocol.String))
	p := l.Project(protocol.StructOf(append(slices.Clip(l.schema.Fields), kind)...))
	match := p.match
	p.match = func(have protocol.Type) func(protocol.Field) int {
		find := match(have)
		return func(want protocol.Field) int {
			if _, mapped := want.ID(); !mapped && want.Name == ChangeTypeColumn {
				return have.Index(ChangeTypeColumn)
			}
			return find(want)
		}
	}
	return p
}

func byPhysicalName(have protocol.Type) func(protocol.Field) int {
	find := column.ByName(have)
	return func(want protocol.Field) int { return find(protocol.Field{Name: want.PhysicalName()}) }
}

// PartitionValue returns a file's value for a leaf of the projection as one row, or nil if the leaf
// is no partition column.
func (p *Projection) PartitionValue(add protocol.Add, leaf int) (*column.Vector, error) {
	l := p.leaves[leaf]
	spelled, isPartition := p.partitions[protocol.FoldName(l.Path[0].Name)]
	if !isPartition {
		return nil, nil
	}
	row := l.NewVector()
	text, given := add.PartitionValues[l.Path[0].PhysicalName()]
	if !given { // some writers leave a null out, but a misnamed value must not be taken for one
		for key := range add.PartitionValues {
			if !slices.Contains(p.partitionKeys, key) {
				return nil, fmt.Errorf("%w: %q has no value for the partition column %q, "+
					"but one for %q", ErrDamagedLog, add.Path, l.Name(), key)
			}
		}
	}
	if text == "" {
		row.AppendNulls(1)
		return &row, nil
	}
	parsed := column.Vector{
		Def:    []uint8{l.MaxDef},
		MaxDef: l.MaxDef,
		Values: column.NewValues(column.Width(spelled)),
	}
	if err := column.Parse(spelled, text, &parsed.Values); err != nil {
		return nil, fmt.Errorf("%w: partition column %q of %q: %w", ErrDamagedLog, l.Name(), add.Path, err)
	}
	return &row, p.convert(l, spelled)(&row, &parsed, 1)
}

func (p *Projection) convert(
	leaf column.Leaf, from protocol.Type,
) func(dst, src *column.Vector, rows int) error {
	return func(dst, src *column.Vector, _ int) error {
		err := p.Convert(dst, leaf.Type, src, from)
		if bad, ok := errors.AsType[*column.ValueError](err); ok {
			bad.Column = leaf.Name()
		} else if err != nil {
			return fmt.Errorf("%w: column %q: %w", datafile.ErrDamaged, leaf.Name(), err)
		}
		return err
	}
}

func (p *Projection) bind(f *DataFile) error {
	bindings, err := column.Bind(p.withNullTypes(f.Schema()), p.schema, p.match)
	if err != nil {
		return fmt.Errorf("%w: %w", datafile.ErrDamaged, err)
	}
	f.Feeds = make([]datafile.Feed, len(bindings))
	for i, binding := range bindings {
		value, err := p.PartitionValue(f.Add, i)
		if err != nil {
			return err
		}
		switch {
		case value != nil:
			f.Feeds[i] = datafile.ConstantFeed(value)
		case f.IsShredded(p.leaves[i], binding):
			if f.Feeds[i], err = f.Unshred(p.leaves[i], binding); err != nil {
				return err
			}
		default:
			f.Feeds[i] = p.feed(f.File, p.leaves[i], binding)
			f.Feeds[i].Fallback = p.tracking(f.Add, p.leaves[i])
		}
	}
	return nil
}

func (p *Projection) feed(file *datafile.File, leaf column.Leaf, binding column.Binding) datafile.Feed {
	feed := datafile.Feed{From: binding.From, LevelsOnly: binding.Absent}
	switch {
	case binding.Absent:
		feed.Convert = func(dst, src *column.Vector, rows int) error {
			switch {
			case src == nil:
				dst.AppendNulls(rows)
			case binding.Untyped && p.Valueless != nil && slices.Contains(src.Def, src.MaxDef):
				return fmt.Errorf("column %q: %w", leaf.Name(), ErrHasValue)
			default:
				dst.AppendAbsent(src, binding)
			}
			return nil
		}
	case !file.Leaf(binding.From).Type.Equal(leaf.Type) && !storedAlike(file.Leaf(binding.From).Type, leaf.Type):
		feed.Convert = p.convert(leaf, file.Leaf(binding.From).Type)
	}
	return feed
}

// tracking returns what a column of row tracking is for the rows that were first written to this file.
func (p *Projection) tracking(add protocol.Add, leaf column.Leaf) func(position int64) int64 {
	name := leaf.Path[0].Name
	switch {
	case leaf.Path[0].Type.Kind != protocol.Long || name == "":
	case name == p.rowID && add.BaseRowID != nil:
		return func(position int64) int64 { return *add.BaseRowID + position }
	case name == p.rowVersion && add.DefaultRowCommitVersion != nil:
		return func(int64) int64 { return *add.DefaultRowCommitVersion }
	}
	return nil
}

// storedAlike reports whether two types are stored alike and differ only in an annotation, which some
// writers get wrong.
func storedAlike(a, b protocol.Type) bool {
	both := func(kinds ...protocol.Kind) bool {
		return slices.Contains(kinds, a.Kind) && slices.Contains(kinds, b.Kind)
	}
	return both(protocol.Timestamp, protocol.TimestampNtz) || both(protocol.String, protocol.Binary) ||
		both(protocol.Byte, protocol.Short, protocol.Integer)
}
