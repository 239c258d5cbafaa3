package source

import (
	"path"
	"regexp"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// distinctive returns those of a schema's columns that say what it is about. Any file could have
// lineage or the delete marker.
func (s *Set) distinctive(schema protocol.Type) []protocol.Field {
	common := protocol.StructOf(append(lineage.Fields(), protocol.Field{Name: s.options.Marker.Column})...)
	isCommon := func(f protocol.Field) bool { return common.Index(f.Name) >= 0 }
	return slices.DeleteFunc(slices.Clone(schema.Fields), isCommon)
}

// UnrelatedTo returns the files that have columns, and in themselves none of a table's.
func (s *Set) UnrelatedTo(table protocol.Type) []*File {
	find := reshape.ByAnyName(table)
	inTable := func(f protocol.Field) bool { return find(f) >= 0 || s.options.Derive.Reads(f.Name) }
	unrelated := map[*schema]bool{}
	for _, own := range s.schemas {
		fields := s.distinctive(own.Type)
		unrelated[own] = len(fields) > 0 && !slices.ContainsFunc(fields, inTable)
	}
	return slices.DeleteFunc(slices.Clone(s.Files), func(f *File) bool { return !unrelated[f.own] })
}

// UnrelatedToOthers returns the files that no chain of shared columns links to the main ones, and
// the first of those. Expected names columns that the main files are likely to have.
func (s *Set) UnrelatedToOthers(expected []string) (unrelated []*File, main *File) {
	families, familyOf := s.families(expected)
	if len(families) < 2 {
		return nil, nil
	}
	best := slices.MaxFunc(families, func(a, b *family) int { return slices.Compare(a.rank(), b.rank()) })
	for _, f := range s.Files {
		if own := familyOf[f.own]; own != nil && own != best {
			unrelated = append(unrelated, f)
		}
	}
	return unrelated, best.first
}

// Brings reports whether the file or its folders have a column, or a field by its dotted path.
func (f *File) Brings(name string) bool { return reshape.Find(f.shape.shown, name) != nil }

// A family is the files that are linked by shared columns.
type family struct {
	first *File
	// These count files: those with an expected column, with rows, and with a name that is not a sidecar's.
	expected, withRows, plain int64
	bytes                     int64
}

// sidecarName matches what exports write beside their data.
var sidecarName = regexp.MustCompile(`(?i)manifest|metadata|readme|checksum|^(schema|summary|meta|index)\.`)

// rank is greater for the family that is more likely the data.
func (f *family) rank() []int64 {
	return []int64{min(f.withRows, 1), min(f.expected, 1), f.plain, f.bytes}
}

// families groups the files that have columns, in the order of each group's first.
func (s *Set) families(expected []string) (all []*family, bySchema map[*schema]*family) {
	names := linkedNames{}
	firstName, hasExpected := map[*schema]string{}, map[*schema]bool{}
	for _, f := range s.Files {
		if _, seen := firstName[f.own]; !seen {
			own := protocol.StructOf(s.distinctive(f.own.Type)...)
			firstName[f.own] = names.link(own.Fields)
			isThere := func(name string) bool { return reshape.Find(own, name) != nil }
			hasExpected[f.own] = slices.ContainsFunc(expected, isThere)
		}
	}
	byRoot, bySchema := map[string]*family{}, map[*schema]*family{}
	for _, f := range s.Files {
		if firstName[f.own] == "" {
			continue
		}
		root := names.root(firstName[f.own])
		if byRoot[root] == nil {
			byRoot[root] = &family{first: f}
			all = append(all, byRoot[root])
		}
		bySchema[f.own] = byRoot[root]
	}
	if len(all) < 2 {
		return all, bySchema
	}
	for _, f := range s.Files {
		if own := bySchema[f.own]; own != nil {
			own.count(f, hasExpected[f.own])
		}
	}
	return all, bySchema
}

func (f *family) count(file *File, hasExpected bool) {
	f.bytes += file.Info.Size
	if hasExpected {
		f.expected++
	}
	if !file.noRows {
		f.withRows++
	}
	if !sidecarName.MatchString(path.Base(file.Info.Path)) {
		f.plain++
	}
}

// linkedNames is a union-find that maps folded column names to their parents.
type linkedNames map[string]string

// link joins the names of some fields, and returns one of them, or "".
func (l linkedNames) link(fields []protocol.Field) (root string) {
	for _, field := range fields {
		other := l.root(protocol.FoldName(field.Name))
		if root == "" {
			root = other
		} else if other != root {
			l[other] = root
		}
	}
	return root
}

func (l linkedNames) root(name string) string {
	parent, linked := l[name]
	if !linked {
		return name
	}
	l[name] = l.root(parent)
	return l[name]
}
