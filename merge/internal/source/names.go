package source

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// NormalName puts one underscore for each run of awkward characters inside a name,
// and drops those at its ends.
func NormalName(name string) string {
	parts := strings.FieldsFunc(name, enforce.IsAwkward)
	if len(parts) == 0 && name != "" {
		return "_"
	}
	return strings.Join(parts, "_")
}

func withNormalNames(t protocol.Type) protocol.Type {
	fields := make([]protocol.Field, len(t.Fields))
	for i, f := range t.Fields {
		f.Name, f.Type = NormalName(f.Name), withNormalNames(f.Type)
		fields[i] = f
	}
	t.Fields = fields
	return t
}

// nameFolders gives the columns in a file's path the names that the table knows them by.
func (s *Set) nameFolders(folders []discover.FolderValue) []discover.FolderValue {
	if s.options.NoFolderColumns {
		return nil
	}
	for i, folder := range folders {
		name := folder.Name
		if s.options.NormalizeNames {
			name = NormalName(name)
		}
		if at := reshape.Index(s.table, name); at >= 0 && s.table.Index(name) < 0 {
			name = s.table.Fields[at].Name
		}
		if name != folder.Name {
			folders = slices.Clone(folders) // files share them
			folders[i].Name = name
		}
	}
	return folders
}

// named returns a path that a file spells, as the job names it.
func (s *Set) named(spelled reshape.Path) reshape.Path {
	if !s.options.NormalizeNames {
		return spelled
	}
	path := make(reshape.Path, len(spelled))
	for i, name := range spelled {
		path[i] = NormalName(name)
	}
	return path
}

// namesOf returns all the names, former ones too, of the top-level column that has one.
func (s *Set) namesOf(name string) []string {
	if at := reshape.Index(s.table, name); at >= 0 {
		return slices.Clip(reshape.Names(s.table.Fields[at]))
	}
	return []string{name}
}
