package text

import (
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/dms"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// isHeaderlessDMS is isHeaderless for the files of a feed, which may or may not have a header.
func (s *sniffer) isHeaderlessDMS(rows []headRow) (bool, error) {
	o, first := &s.settings.options, rows[0]
	switch {
	case dms.IsTransactions(s.input.Name):
		return false, fault.BadData("%s: a transaction file has the rows of all the task's tables, each with "+
			"its table and schema; switch off PreserveTransactions in DMS, which then writes a folder for each table",
			s.input.Name)
	case o.NoHeader:
		return true, nil
	case cellOf(first.cells, 0) == dms.OpColumn && first.looksLikeNames():
		return false, nil
	case len(o.Columns) > 0:
		return s.isDataUnderColumns(rows)
	case !s.isDMSHeader(rows):
		return false, fault.BadData("%s: %s is no header that names the key; pass --columns with the "+
			"table's own columns in the file's order, without %s, or set AddColumnName in DMS",
			s.where(first.line), s.quote(first), dms.OpColumn)
	}
	return false, nil
}

// isDMSHeader judges a first row that does not start with the name Op. If a header lacks the key,
// later checks have the better message.
func (s *sniffer) isDMSHeader(rows []headRow) bool {
	first := rows[0]
	namesKey := slices.ContainsFunc(first.cells, func(cell string) bool {
		return reshape.HasName(s.settings.options.Key, s.settings.knownName(cell))
	})
	if !first.looksLikeNames() || s.startsWithOp(first) {
		return false
	}
	return namesKey || typedBelow(rows) || 2*s.knownNames().in(first) > first.count
}

// startsWithOp reports whether a row of a feed's change file has an operation in its first cell.
func (s *sniffer) startsWithOp(row headRow) bool {
	return s.settings.options.LeadingOp && !dms.IsFullLoad(s.input.Name) && dms.IsOp(cellOf(row.cells, 0))
}

// allStartWithOp reports whether the rows' first cells could be the Op of a file of this name.
func (s *sniffer) allStartWithOp(rows []headRow) bool {
	isFullLoad := dms.IsFullLoad(s.input.Name)
	return !slices.ContainsFunc(rows, func(row headRow) bool {
		op := cellOf(row.cells, 0)
		return !dms.IsOp(op) || isFullLoad && op != dms.Insert
	})
}

// looksLikeDMS reports whether a file has the name of one of DMS's and, as far as that tells, its rows.
func (s *sniffer) looksLikeDMS(rows []headRow) bool {
	return dms.IsFullLoad(s.input.Name) || s.isDMSChanges(rows)
}

func (s *sniffer) isDMSChanges(rows []headRow) bool {
	return dms.Time(s.input.Name) != "" && rows[0].count > 1 && s.allStartWithOp(rows)
}
