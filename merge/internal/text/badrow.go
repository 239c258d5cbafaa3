package text

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// A BadRow is a record that cannot be loaded. Value and Raw are not valid UTF-8 if that is the reason.
type BadRow struct {
	// Line is the number of the record's first line.
	Line int64
	// Row is the record's number among those of the file, from 1. It is set for a rejected one.
	Row int64
	// Column is a dotted path. It and Value are empty if the fault is the whole record's.
	Column, Value string
	// Reason is a sentence without the file, line and column, and names the way out if there is one.
	Reason string
	// Raw is the record's text.
	Raw string
	// Derived has, as JSON, what a job makes of the values that it has taken out of Raw.
	// IsPartial says that some are in neither.
	Derived   map[string]json.RawMessage
	IsPartial bool

	// asText is the path of the field that would take the value if it were a string.
	asText []string
	// mayLoad says that the reason's remedy loads the row, so that setting it aside is not worth naming.
	mayLoad bool
	// field has no path unless the fault is one value's.
	field rescuable
}

// A MisfitError is about one value, and quotes no other.
type MisfitError struct {
	error
	// Path is the field's, as the file spells it.
	Path []string
}

func (e *MisfitError) Unwrap() error { return e.error }

// refusal is the error of a bad row in a load without a quarantine.
func (p *Profile) refusal(b *BadRow) error {
	var remedies []string
	if !b.mayLoad && !p.settings.options.NoQuarantine {
		remedies = append(remedies, "--quarantine sets such rows aside")
	}
	if b.asText != nil {
		remedies = append(remedies, p.textRemedy(b.asText)+" keeps the column as text")
	}
	message := locate(p.input.Name, b.Line, b.Column) + ": " + b.Reason
	if remedies != nil {
		message += " (" + strings.Join(remedies, "; ") + ")"
	}
	err := fault.BadData("%s", message)
	if b.field.path != nil {
		return &MisfitError{err, b.field.path}
	}
	return err
}

// textRemedy spells the way to make a string of a field, which depends on whether the table has it yet.
func (p *Profile) textRemedy(path []string) string {
	name := p.settings.knownName(strings.Join(path, "."))
	stored := p.input.Table
	for _, part := range path {
		i := reshape.ByAnyName(stored)(protocol.Field{Name: p.settings.knownName(part)})
		if i < 0 {
			return fault.TypeFlag("--cast", name, "string")
		}
		stored = stored.Fields[i].Type
	}
	return fault.TypeFlag("alter --set-type", name, "string")
}

func locate(file string, line int64, column string) string {
	where := fmt.Sprintf("%s, line %d", file, line)
	if column != "" {
		where += ", column " + fieldName(column)
	}
	return where
}

// fieldName spells a name that a file gives, which may be of any length.
func fieldName(name string) string {
	if quoted := column.Quote(name); !strings.HasSuffix(quoted, `"`) {
		return quoted
	}
	return column.Printable(name)
}
