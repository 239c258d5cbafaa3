package debezium

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// A survey is what the events of one file state, each with the first line that does.
type survey struct {
	file    string
	mu      sync.Mutex
	tables  map[sourceTable]int64
	schemas map[string]declaration
	// tombstone is the line of one, or 0. keepsDeletes says that some event is of a form that has
	// deletes, and dropsDeletes that some is flattened without a sign of them.
	tombstone                  int64
	keepsDeletes, dropsDeletes atomic.Bool
}

// A declaration is the columns of one schema block.
type declaration struct {
	line    int64
	columns protocol.Type
}

// A sourceTable has as much of a table's name as an event gives.
type sourceTable struct {
	db, schema, table string
	// record is the name of the row's schema, for an event that names no table.
	record string
}

func (t sourceTable) String() string {
	parts := []string{t.db, t.schema, cmp.Or(t.table, t.record)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
}

func (t sourceTable) differsFrom(other sourceTable) bool {
	differ := func(a, b string) bool { return a != b && a != "" && b != "" }
	return differ(t.db, other.db) || differ(t.schema, other.schema) ||
		differ(t.table, other.table) || differ(t.record, other.record)
}

// Survey reads a whole file for its schema blocks and the names of its source tables.
func (*Format) Survey(ctx context.Context, in format.Input) (any, error) {
	s := &survey{file: in.Label, tables: map[sourceTable]int64{}, schemas: map[string]declaration{}}
	c, err := conversion(in, func(*text.Column) text.Rewriter { return &surveyor{survey: s} })
	if err != nil {
		return nil, err
	}
	_, err = c.Inspect(ctx, in)
	return s, err
}

// A surveyor is a text.Rewriter that makes no rows. It leaves bad records to the inspection.
type surveyor struct {
	survey *survey
	parser
	// These spare the lock while events repeat them. A worker's lines only rise.
	lastTable sourceTable
	lastRow   *schema
}

func (s *surveyor) Rewrite(rows []byte, record string, line int64) ([]byte, *text.BadRow) {
	switch err := s.parse(record); {
	case err == nil && s.isTombstone:
		s.survey.addTombstone(line)
	case err == nil && s.op != "":
		s.noteEvent(line)
	}
	return rows, nil
}

func (s *surveyor) noteEvent(line int64) {
	if !s.flattened || s.op == opDelete || s.has(DeletedField) {
		s.survey.keepsDeletes.Store(true)
	} else {
		s.survey.dropsDeletes.Store(true)
	}
	table := sourceTable{db: s.get("db"), schema: s.get("schema"), table: s.get("table")}
	if table.table == "" && s.schema != nil {
		table.record = s.schema.Name
	}
	if table != s.lastTable {
		s.lastTable = sourceTable{
			strings.Clone(table.db), strings.Clone(table.schema), strings.Clone(table.table), table.record,
		}
		s.survey.addTable(s.lastTable, line)
	}
	if s.schema != nil && s.schema != s.lastRow {
		s.lastRow = s.schema
		s.survey.addSchema(s.declaredColumns(), line)
	}
}

func (s *surveyor) declaredColumns() protocol.Type {
	isMetadata := func(f protocol.Field) bool {
		_, ok := metadataName(f.Name)
		return ok && s.flattened
	}
	return protocol.StructOf(slices.DeleteFunc(slices.Clone(s.schema.delta.Fields), isMetadata)...)
}

func (s *survey) addTable(table sourceTable, line int64) {
	const enough = 1000 // to hold two that differ
	s.mu.Lock()
	defer s.mu.Unlock()
	if first, found := s.tables[table]; found && line < first || !found && len(s.tables) < enough {
		s.tables[table] = line
	}
}

func (s *survey) addSchema(columns protocol.Type, line int64) {
	id := columns.String()
	s.mu.Lock()
	defer s.mu.Unlock()
	if first, found := s.schemas[id]; !found || line < first.line {
		s.schemas[id] = declaration{line, columns}
	}
}

func (s *survey) addTombstone(line int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tombstone = min(cmp.Or(s.tombstone, line), line)
}

func (s *survey) where(line int64) string { return fmt.Sprintf("%s, line %d", s.file, line) }

// checkOneTable refuses the events of two tables, whose rows would mix.
func checkOneTable(surveys []*survey) error {
	type sighting struct {
		table sourceTable
		where string
	}
	var seen []sighting
	for _, s := range surveys {
		byLine := func(a, b sourceTable) int {
			return cmp.Or(cmp.Compare(s.tables[a], s.tables[b]), cmp.Compare(a.String(), b.String()))
		}
		for _, table := range slices.SortedFunc(maps.Keys(s.tables), byLine) {
			where := s.where(s.tables[table])
			if i := slices.IndexFunc(seen, func(o sighting) bool { return o.table.differsFrom(table) }); i >= 0 {
				return fault.BadData("%s: the event is of the table %q, and that in %s of %q, "+
					"so their rows would mix; give each table its own files, and choose them with --pattern",
					where, table, seen[i].where, seen[i].table)
			}
			if !slices.ContainsFunc(seen, func(o sighting) bool { return o.table == table }) {
				seen = append(seen, sighting{table, where})
			}
		}
	}
	return nil
}

// checkDeletesKept refuses what flattening gives by default: a delete becomes a tombstone, whose key
// no file has. The row would stay for ever.
func checkDeletesKept(surveys []*survey) error {
	at := slices.IndexFunc(surveys, func(s *survey) bool { return s.tombstone > 0 })
	keeps := slices.ContainsFunc(surveys, func(s *survey) bool { return s.keepsDeletes.Load() })
	drops := slices.ContainsFunc(surveys, func(s *survey) bool { return s.dropsDeletes.Load() })
	if at < 0 || keeps || !drops {
		return nil
	}
	return fault.BadData("%s: a row was deleted, but these flattened events have only its tombstone, "+
		"which names no key; have them flattened with delete.tombstone.handling.mode=rewrite, "+
		"or take the tombstones out to keep such rows", surveys[at].where(surveys[at].tombstone))
}
