// Package sqlexpr evaluates the Spark SQL of constraints, defaults, generated columns, --derive and --where.
// Expressions mean what they do in Spark in ANSI mode with the session time zone UTC. What the package
// cannot evaluate with that meaning, it refuses to compile.
package sqlexpr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// ErrNoColumn marks a name that the schema lacks.
var ErrNoColumn = errors.New("there is no column")

// An Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	root    *node
	columns []Column
	// readsFile says that it reads the name or the path of the rows' file, and readsPath the latter.
	readsFile, readsPath bool
}

// A Column is a field that an expression reads.
type Column struct {
	// Path is in the schema's spelling.
	Path []string
	Type protocol.Type
	// AsText says that the expression uses it as a string: it is given to a string function, cast to a
	// string, or compared with a constant that is no number, date or boolean.
	AsText bool
	// leaf is the first leaf at or below the field.
	leaf int
	read evaluator
}

// A Scope is what the names in an expression can mean.
type Scope struct {
	Schema protocol.Type
	// Now is the value of current_timestamp.
	Now time.Time
	// Index, if set, finds a struct's field in place of its own Index.
	Index func(t protocol.Type, name string) int
	// Aliases, by folded name, hide columns. They were compiled for the same Schema.
	Aliases map[string]*Expr
	// HasFile says that the rows come from a file, which Rows names.
	HasFile bool
	// IsSecret keeps the text, which may hold a salt, out of errors.
	IsSecret bool
	// ChecksConstants makes a constant that fails a mistake, and not the fault of each row that reaches it.
	ChecksConstants bool
}

// Compile parses an expression and checks it against a schema. now is the value of current_timestamp.
func Compile(text string, schema protocol.Type, now time.Time) (*Expr, error) {
	return Scope{Schema: schema, Now: now}.Compile(text)
}

// CompileAs is Compile for an expression whose value is stored as the given type, by Spark's ANSI
// rules for assignment.
func CompileAs(text string, schema, result protocol.Type, now time.Time) (*Expr, error) {
	c := &compiler{Scope: Scope{Schema: schema, Now: now}}
	return c.compile(text, func(root *node) *node { return c.assign(root, result) })
}

// Compile parses an expression and checks it against the scope.
func (s Scope) Compile(text string) (*Expr, error) {
	return (&compiler{Scope: s}).compile(text, nil)
}

// Condition is Compile for an expression that must be true, false or null.
func (s Scope) Condition(text string) (*Expr, error) {
	c := &compiler{Scope: s}
	return c.compile(text, func(root *node) *node { return c.assign(root, booleanType) })
}

// Parse finds the mistakes that an expression has whatever the schema, which it does not need.
// Of the result only what it reads has a meaning: Columns has the expression's spelling and no types.
func (s Scope) Parse(text string) (*Expr, error) {
	return (&compiler{Scope: s, untyped: true}).compile(text, nil)
}

func (c *compiler) compile(text string, finish func(root *node) *node) (*Expr, error) {
	c.tokens, c.at, c.err = lex(text)
	root := c.expression()
	if t := c.next(); t.kind != endToken {
		c.unexpected(t)
	}
	if finish != nil && c.err == nil {
		c.at = 0
		root = finish(root)
	}
	if c.err != nil {
		position := utf8.RuneCountInString(text[:c.at]) + 1
		shown := strconv.Quote(text)
		if c.IsSecret {
			shown = "it"
		}
		return nil, fmt.Errorf("lakemerge cannot evaluate %s: at character %d, %w", shown, position, c.err)
	}
	e := &Expr{root: root, readsFile: c.readsFile, readsPath: c.readsPath}
	for _, read := range c.columns {
		e.columns = append(e.columns, *read)
	}
	return e, nil
}

// Type returns the type of the expression's value.
func (e *Expr) Type() protocol.Type { return e.root.Type }

// Columns returns the fields that the expression reads, in the order in which it names them.
func (e *Expr) Columns() []Column { return e.columns }

// ReadsFile reports whether the value depends on which file a row is from.
func (e *Expr) ReadsFile() bool { return e.readsFile }

// ReadsPath reports whether it also depends on where that file is.
func (e *Expr) ReadsPath() bool { return e.readsPath }

// Leaves returns the indices of the vectors that Eval reads.
func (e *Expr) Leaves() []int {
	leaves := make([]int, len(e.columns))
	for i, c := range e.columns {
		leaves[i] = c.leaf
	}
	return leaves
}

// Eval returns the value for one row, or the error that Spark would raise, such as an overflow.
func (e *Expr) Eval(rows *Rows, row int) (Value, error) {
	rows.row, rows.err = row, nil
	value := e.root.eval(rows)
	return value, rows.err
}

// Blame returns the error for a row, which names Columns and shows their values.
// masks, if it is set, picks the top-level columns whose values it must not show.
func (e *Expr) Blame(rows *Rows, row int, problem string, masks func(name string) bool) *column.ValueError {
	var names, values []string
	for i, c := range e.columns {
		value := "a masked value"
		if masks == nil || !masks(c.Path[0]) {
			value = Describe(c.Type, e.Input(rows, row, i))
		}
		names, values = append(names, strings.Join(c.Path, ".")), append(values, value)
	}
	bad := &column.ValueError{
		Row: int64(row), Column: strings.Join(names, ", "), Value: strings.Join(values, ", "), Problem: problem,
	}
	switch {
	case len(values) == 0:
		bad.Column, bad.Value = "(none)", "the row"
	case len(values) > 1:
		bad.Value = "(" + bad.Value + ")"
	}
	return bad
}

// Input returns a row's value of one of Columns. That of a nested one only tells whether it is null.
func (e *Expr) Input(rows *Rows, row, i int) Value {
	rows.row = row
	return e.columns[i].read(rows)
}

// Rows gives expressions access to a batch of the schema's leaves. It is not safe for concurrent use.
type Rows struct {
	// FilePath and FileName are those of the rows' file, if the scope has one.
	FilePath, FileName string

	batch *column.Batch
	views []*column.View
	row   int
	err   error // the first failure in this row
	// isSecret is set while the constants of a secret expression are checked.
	isSecret bool
}

// NewRows returns access to a batch. Only the vectors that are read need rows.
func NewRows(batch *column.Batch) *Rows {
	return &Rows{batch: batch, views: make([]*column.View, len(batch.Vectors))}
}

// Forget must be called when a vector of the batch is replaced.
func (r *Rows) Forget(leaf int) { r.views[leaf] = nil }

func (r *Rows) view(leaf int) *column.View {
	if r.views[leaf] == nil {
		r.views[leaf] = column.ViewOf(&r.batch.Vectors[leaf])
	}
	return r.views[leaf]
}

// fail records an error for Eval to return, and gives a null that lets the evaluation end.
func (r *Rows) fail(format string, args ...any) Value {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	return null
}

// describe spells a value for fail.
func (r *Rows) describe(t protocol.Type, value Value) string {
	if r.isSecret {
		return "a constant"
	}
	return Describe(t, value)
}
