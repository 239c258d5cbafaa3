package source

import (
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// lineageColumns says where the table has its lineage columns.
type lineageColumns struct {
	// file, row and time are leaves.
	file, row, time int
	loadedAt        time.Time
}

// FillLineage lets the files give the lineage columns of the schema that they are bound to.
// A file's own column of such a name stays as it is.
func (s *Set) FillLineage(target protocol.Type, loadedAt time.Time) {
	leafOf := func(name string) int {
		leaf, _ := reshape.Leaves(target, reshape.Path{name})
		return leaf
	}
	s.lineage = &lineageColumns{
		leafOf(lineage.SourceFile), leafOf(lineage.SourceRow), leafOf(lineage.LoadedAt), loadedAt,
	}
	for _, f := range s.Files {
		for _, leaf := range []int{s.lineage.file, s.lineage.row, s.lineage.time} {
			if binding := &f.shape.bindings[leaf]; !binding.Supplied() {
				*binding = column.Binding{From: -1}
			}
		}
	}
}

// FilledLineage names the lineage columns that are filled for every file.
func (s *Set) FilledLineage() (names []string) {
	for _, field := range lineage.Fields() {
		if s.lineage != nil && !slices.ContainsFunc(s.Files, func(f *File) bool { return f.Has(field.Name) }) {
			names = append(names, field.Name)
		}
	}
	return names
}

// feedLineage sets the feeds of the lineage columns that the file lacks.
func (o *Open) feedLineage() {
	s := o.set.lineage
	if s == nil {
		return
	}
	at := column.Vector{Def: []uint8{1}, MaxDef: 1, Values: column.NewValues(8)}
	column.Append(&at.Values, s.loadedAt.UnixMicro())
	for leaf, feed := range map[int]datafile.Feed{
		s.file: datafile.ConstantFeed(conform.TextRow(lineage.Source(o.URI))),
		s.row:  {From: -1, RowNumbers: true},
		s.time: datafile.ConstantFeed(&at),
	} {
		if o.Bindings()[leaf].Derived() {
			o.Feeds[leaf] = feed
		}
	}
}

// isNumbered reports whether a leaf of the table takes the numbers of a file's rows.
func (s *Set) isNumbered(f *File, leaf int) bool {
	return s.lineage != nil && leaf == s.lineage.row && f.Bindings()[leaf].Derived()
}

// A numbering counts a file's rows, with the bad ones that are set aside between them.
type numbering struct {
	// gaps holds the numbers of the bad rows that lie ahead, and passed counts the others.
	gaps   []int64
	passed int64
}

// countBad leaves a bad row's number out of those of the file's rows.
func (r *reading) countBad(row format.BadRow) {
	if s := r.set; s.lineage != nil && s.isNumbered(r.File, s.lineage.row) {
		r.numbers.gaps = append(r.numbers.gaps, row.Row)
	}
}

// appendTo appends the numbers of some rows, given how many good ones come before them.
func (n *numbering) appendTo(dst *column.Vector, first int64, rows int) {
	for end := first + int64(rows); first < end; {
		next, run := first+n.passed+1, end-first
		if len(n.gaps) > 0 && n.gaps[0] <= next {
			n.gaps = n.gaps[1:]
			n.passed++
			continue
		}
		if len(n.gaps) > 0 {
			run = min(run, n.gaps[0]-next)
		}
		dst.AppendSequence(next, int(run))
		first += run
	}
}
