package derive

import (
	"fmt"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// A fileUse is what the expressions take from a row's file.
type fileUse struct {
	isRead bool
	// ofPath holds the expressions that read the path and no column.
	ofPath []*sqlexpr.Expr
	// isMixed says that another reads both.
	isMixed bool
}

func (s *Spec) findFileUse() (use fileUse) {
	// Without a schema, only an expression that reads no column compiles.
	scope := sqlexpr.Scope{HasFile: true, Aliases: map[string]*sqlexpr.Expr{}}
	compile := func(text string, parsed *sqlexpr.Expr) *sqlexpr.Expr {
		expr, err := scope.Compile(text)
		use.isRead = use.isRead || parsed.ReadsFile()
		switch {
		case !parsed.ReadsPath():
		case err != nil:
			use.isMixed = true
		default:
			use.ofPath = append(use.ofPath, expr)
		}
		return expr
	}
	for _, c := range s.Columns {
		name := protocol.FoldName(c.Name)
		if expr := compile(c.Expr, s.parsed[name]); expr != nil {
			scope.Aliases[name] = expr
		}
	}
	if s.where != nil {
		compile(s.Where, s.where)
	}
	return use
}

// ReadsFile reports whether an expression reads the name or the path of a row's file.
func (s *Spec) ReadsFile() bool { return s != nil && s.file.isRead }

// PathKey differs for two paths at which a file may give other rows, as when the day is taken from
// its folder. A column that only records the path does not count. It is for a Spec that ReadsFile.
func (s *Spec) PathKey(path, name string) string {
	if s.file.isMixed {
		return path
	}
	rows := sqlexpr.NewRows(&column.Batch{Rows: 1})
	rows.FilePath, rows.FileName = path, name
	var key strings.Builder
	for _, expr := range s.file.ofPath {
		if value, err := expr.Eval(rows, 0); err == nil && value.Text() != path {
			fmt.Fprint(&key, value)
		}
	}
	return key.String()
}
