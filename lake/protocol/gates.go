package protocol

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// UnsupportedError refuses an operation because of a table feature, property or type.
type UnsupportedError struct {
	// Name is the feature, property or type, as the table or the user spells it.
	Name   string
	Reason string
}

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("refused because of %q: %s", e.Name, e.Reason)
}

// An access includes all lesser ones.
type access int

const (
	readRows access = iota
	maintain
	appendRows
	changeRows
)

type table struct {
	protocol Protocol
	metadata Metadata
	schema   Type
}

// CheckRead returns an *UnsupportedError if lakemerge cannot read the table's rows exactly.
func CheckRead(p Protocol, m Metadata) error { return check(p, m, readRows) }

// CheckMaintain is the gate for writes that change no row and no metadata, such as
// checkpoints and compaction.
func CheckMaintain(p Protocol, m Metadata) error { return check(p, m, maintain) }

// CheckAppend is the gate for adding rows and for changing metadata. Like CheckChange, it leaves
// the rules for rows to the caller: NOT NULL, string lengths, invariants, constraints, defaults,
// generated and identity columns.
func CheckAppend(p Protocol, m Metadata) error { return check(p, m, appendRows) }

// CheckChange is the gate for updating and deleting rows: for any remove with dataChange.
func CheckChange(p Protocol, m Metadata) error { return check(p, m, changeRows) }

func check(p Protocol, m Metadata, wanted access) error {
	if err := p.checkListed(wanted); err != nil {
		return err
	}
	if provider := m.Format.Provider; provider != "" && !strings.EqualFold(provider, "parquet") {
		return &UnsupportedError{provider, "lakemerge knows only tables of Parquet files"}
	}
	schema, err := m.Schema()
	if err != nil {
		return err
	}
	t := table{p, m, schema}
	for _, f := range features {
		if f.problem == nil || wanted < f.refuses {
			continue
		}
		if reason := f.problem(t); reason != "" {
			return &UnsupportedError{f.name, reason}
		}
	}
	return t.checkColumns(wanted)
}

func (p Protocol) checkListed(wanted access) error {
	if p.MinReaderVersion < 1 || p.MinReaderVersion > featureReader {
		name := "minReaderVersion " + strconv.Itoa(p.MinReaderVersion)
		return &UnsupportedError{name, "lakemerge reads protocol versions 1 to 3"}
	}
	if err := refuseUnsupported(p.ReaderFeatures, "read"); err != nil || wanted == readRows {
		return err
	}
	if p.MinWriterVersion < 1 || p.MinWriterVersion > featureWriter {
		name := "minWriterVersion " + strconv.Itoa(p.MinWriterVersion)
		return &UnsupportedError{name, "lakemerge writes protocol versions 1 to 7"}
	}
	return refuseUnsupported(p.WriterFeatures, "write to")
}

func refuseUnsupported(listed []string, verb string) error {
	refused := slices.DeleteFunc(slices.Clone(listed), func(name string) bool {
		f := findFeature(name)
		return f.name != "" && !f.unsupported
	})
	if len(refused) == 0 {
		return nil
	}
	reason := "lakemerge cannot " + verb + " a table with this table feature"
	if len(refused) > 1 {
		reason += fmt.Sprintf(", nor with %q", refused[1:])
	}
	if remedy := findFeature(refused[0]).remedy; remedy != "" {
		reason += "; " + remedy
	}
	return &UnsupportedError{refused[0], reason}
}

// checkColumns applies the rules that no feature guards.
func (t table) checkColumns(wanted access) error {
	if path, f, found := t.schema.findField(func(f Field) bool { return f.Type.Kind == Foreign }); found {
		reason := fmt.Sprintf("column %q has this type, which lakemerge cannot read or write", path)
		return &UnsupportedError{f.Type.Name, reason}
	}
	if wanted < appendRows {
		return nil
	}
	if path, _, found := t.schema.findField(needsStoredVoid); found {
		reason := fmt.Sprintf("column %q holds only this type, which data files cannot store", path)
		return &UnsupportedError{"void", reason}
	}
	if t.metadata.Configuration.IsTrue(PropChangeDataFeed) {
		for _, name := range []string{"_change_type", "_commit_version", "_commit_timestamp"} {
			if t.schema.Index(name) >= 0 {
				reason := fmt.Sprintf("it reserves the column name %q; rename the column", name)
				return &UnsupportedError{FeatureChangeDataFeed, reason}
			}
		}
	}
	return nil
}

// needsStoredVoid finds a nested field whose shape is lost when void columns are left
// out of a data file.
func needsStoredVoid(f Field) bool {
	voids := 0
	for _, child := range f.Type.Fields {
		if child.Type.Kind == Void {
			voids++
		}
	}
	return voids > 0 && (f.Type.IsRepeated() || voids == len(f.Type.Fields))
}
