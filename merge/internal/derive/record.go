package derive

import (
	"encoding/json"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/sqlexpr"
)

// RecordKey is the table property that holds a Record, as JSON.
const RecordKey = "lakemerge.expressions.v1"

const forgetRecord = "run alter --unset-property " + RecordKey + " first"

// A Record is what a table remembers of its loads' expressions, so that no load forgets one.
type Record struct {
	Derive []Remembered `json:"derive,omitempty"`
	Where  *Remembered  `json:"where,omitempty"`
	// Masked lists the fields that derived columns were made of, and that were not stored.
	Masked []reshape.Path `json:"masked,omitempty"`
}

// Remembered is one expression. Its text has no literals, since one may be a salt.
type Remembered struct {
	Name  string         `json:"name,omitempty"`
	Text  string         `json:"text"`
	Reads []reshape.Path `json:"reads,omitempty"`
}

func remember(name, text string, expr *sqlexpr.Expr) Remembered {
	return Remembered{Name: name, Text: sqlexpr.Redact(text), Reads: pathsOf(expr.Columns())}
}

// ReadRecord returns a table's, which may be empty.
func ReadRecord(properties protocol.Properties) (r Record, _ error) {
	text, isSet := properties[RecordKey]
	isEmpty := func(path reshape.Path) bool { return len(path) == 0 }
	if isSet && (json.Unmarshal([]byte(text), &r) != nil || slices.ContainsFunc(r.Masked, isEmpty)) {
		return r, fault.Usage("the table's property %s is damaged; %s", RecordKey, forgetRecord)
	}
	return r, nil
}

// Encode returns the property's value, or "" for an empty record.
func (r Record) Encode() string {
	if len(r.Derive)+len(r.Masked) == 0 && r.Where == nil {
		return ""
	}
	text, _ := json.Marshal(r) // strings always encode
	return string(text)
}

// After returns the record that a load leaves. What the load does not replace stays, since the
// next one may have the columns to which it applies.
func (r Record) After(s *Spec, table protocol.Type) Record {
	if s == nil {
		return r
	}
	isReplaced := func(d Remembered) bool { return s.derivesField(table, d.Name) }
	next := Record{Derive: slices.DeleteFunc(slices.Clone(r.Derive), isReplaced), Where: r.Where}
	for _, c := range s.Columns {
		if !s.isHelper(c.Name) {
			next.Derive = append(next.Derive, remember(c.Name, c.Expr, s.parsed[protocol.FoldName(c.Name)]))
		}
	}
	switch {
	case s.where == nil:
	case len(s.where.Columns()) == 0 && !s.where.ReadsFile(): // as in --where true
		next.Where = nil
	default:
		next.Where = new(remember("", s.Where, s.where))
	}
	for _, path := range slices.Concat(r.Masked, s.masked()) {
		if !slices.ContainsFunc(next.Masked, path.Is) {
			next.Masked = append(next.Masked, path)
		}
	}
	return next
}

// derivesField is Derives for any name of a table's column.
func (s *Spec) derivesField(table protocol.Type, name string) bool {
	if at := reshape.Index(table, name); at >= 0 {
		return slices.ContainsFunc(reshape.Names(table.Fields[at]), s.Derives)
	}
	return s.Derives(name)
}

// Fields says what a load does with the fields of its sources.
type Fields struct {
	Table protocol.Type
	// Takes reports whether the load takes a field from any source.
	Takes func(reshape.Path) bool
	// LeavesOut reports whether the job would not take one, and WasDropped whether the table would not.
	LeavesOut, WasDropped func(reshape.Path) bool
}

// concern reports whether an expression might have had a bearing on the sources' rows.
func (f Fields) concern(r Remembered) bool {
	return len(r.Reads) == 0 || slices.ContainsFunc(r.Reads, f.Takes) || slices.ContainsFunc(r.Reads, f.LeavesOut)
}

// Check refuses a load that lacks an expression which earlier ones had, or that would store what they masked.
func (r Record) Check(s *Spec, f Fields) error {
	for _, d := range r.Derive {
		path, flag := reshape.Path{d.Name}, fault.ValueFlag("--derive", d.Name+"="+d.Text)
		switch {
		case s.derivesField(f.Table, d.Name), f.WasDropped(path):
		case f.Takes(path):
			return forgotten(flag, "the sources' own values would be stored in the clear", forgetRecord)
		case f.concern(d):
			return forgotten(flag, "the column would get no value", forgetRecord)
		}
	}
	for _, path := range r.Masked {
		if f.Takes(path) && !s.derivesField(f.Table, path[0]) && !f.WasDropped(path) {
			return fault.Usage("an earlier load stored only what it derived from %s, and this one would store "+
				"the values in the clear; pass %s, or if this is meant, %s",
				column.Printable(path.String()), fault.Flag("--exclude", path.String()), forgetRecord)
		}
	}
	if r.Where != nil && (s == nil || s.where == nil) && f.concern(*r.Where) {
		return forgotten(fault.ValueFlag("--where", r.Where.Text), "all rows would be loaded", "pass --where true")
	}
	return nil
}

func forgotten(flag, outcome, ifMeant string) error {
	return fault.Usage("an earlier load of the table had %s, and without that %s; pass it again, or if this is meant, %s",
		flag, outcome, ifMeant)
}
