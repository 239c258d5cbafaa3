package debezium

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/source/textfile"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// A rewriter makes a flat row of each event: its columns, its order and its operation.
type rewriter struct {
	*Format
	parser
	converter
	table *text.Column
	// untyped is set by a row without a schema.
	untyped *atomic.Bool
}

func (f *Format) newRewriter(options *format.Options, untyped *atomic.Bool) textfile.NewRewriter {
	values := converter{plainDecimals: options.TextOptions.Decimal == "."}
	return func(table *text.Column) text.Rewriter {
		return &rewriter{Format: f, table: table, converter: values, untyped: untyped}
	}
}

func (w *rewriter) Rewrite(rows []byte, record string, _ int64) ([]byte, *text.BadRow) {
	if err := w.parse(record); err != nil {
		return rows, &text.BadRow{Reason: err.Error()}
	}
	if w.op == "" {
		return rows, nil
	}
	w.out, w.bad = rows, nil
	w.out = append(w.out, '{')
	switch w.op {
	case opDelete:
		w.appendDeleted()
	case opTruncate:
		w.appendTruncated()
	default:
		w.appendColumns()
	}
	w.appendOrder()
	w.out = appendString(appendName(w.out, OpColumn), w.op)
	return append(w.out, '}'), w.bad
}

func (w *rewriter) appendColumns() {
	if w.schema == nil {
		w.untyped.Store(true)
	}
	row := w.row()
	for _, m := range row {
		w.appendColumn(m.name, m.value)
	}
	for _, names := range w.key {
		// It would be null, so that all such rows of a file were one.
		if w.named(row, names).value == "" {
			w.refuseEvent("the row has no column " + names[0] + ", which --key names; " +
				"check the name, or if the source table has renamed it, pass --rename OLD=NEW and the new name")
		}
	}
}

func (w *rewriter) appendColumn(name string, v value) {
	target := w.table.Child(name)
	if target.IsLeftOut() {
		v = null // the name still shows that a flag has matched
	}
	if w.addsPosition && strings.EqualFold(name, PositionColumn) {
		w.refuseEvent("the source table has a column " + PositionColumn + ", which is the name of the " +
			"column for the event's position; name the order with --order-by, as in --order-by __source_lsn")
	}
	w.out = appendName(w.out, name)
	w.convert(v, w.schema.field(name), target)
}

// appendDeleted takes a delete's key and order. Its other values may be made up, and invalid.
func (w *rewriter) appendDeleted() {
	row := w.row()
	w.checkKey(row)
	w.checkOrder(row)
	for _, m := range row {
		if target := w.table.Child(m.name); !w.key.has(target) && !w.rowOrder.has(target) {
			m.value = null
		}
		w.appendColumn(m.name, m.value)
	}
}

// checkKey refuses a delete that would match no row, as its key is not what the database logs.
func (w *rewriter) checkKey(row object) {
	lacks, isBlank := false, true
	for _, names := range w.key {
		v := w.named(row, names).value
		lacks = lacks || v == "" || v == null && w.mayInventValues()
		isBlank = isBlank && v == `""`
	}
	if lacks || isBlank && w.mayInventValues() {
		w.refuseEvent("the delete lacks a value of --key; pass the source table's primary key, " +
			"or give that table REPLICA IDENTITY FULL")
	}
}

// checkOrder refuses a delete that would be skipped as older than its row.
func (w *rewriter) checkOrder(row object) {
	for _, names := range w.rowOrder {
		m := w.named(row, names)
		if m.value.isNull() || w.mayInventValues() && looksInvented(m.value, w.schema.field(m.name)) {
			w.refuseEvent("the delete's " + names[0] + " is missing, zero or the column's default, " +
				"as when a delete has only its key" + cannotPlace)
		}
	}
}

const cannotPlace = ", so --order-by cannot place it; " +
	"leave that flag out, or name fields of the source block, as in --order-by __source_lsn"

// named returns the member that a flag means, or the zero member.
func (w *rewriter) named(row object, names flagColumn) member {
	for _, m := range row {
		if names.is(w.table.Child(m.name)) {
			return m
		}
	}
	return member{}
}

// looksInvented reports whether a value is one that Debezium gives a NOT NULL column that it lacks.
func looksInvented(v value, s *schema) bool {
	zeros := []string{"", "0", "0.0", "AA==", "1970-01-01Z"}
	return slices.Contains(zeros, v.text()) || strings.HasPrefix(v.text(), "1970-01-01T00:00:00") ||
		s != nil && string(s.Default) == string(v)
}

// appendTruncated gives the columns that a truncate is known to concern, all null.
func (w *rewriter) appendTruncated() {
	if len(w.rowOrder) > 0 {
		w.refuseEvent("a truncate has no " + w.rowOrder[0][0] + cannotPlace)
	}
	if w.schema == nil {
		var added []string
		for _, names := range w.key {
			if name := names.in(w.table); !slices.Contains(added, name) {
				added = append(added, name)
				w.appendColumn(name, null)
			}
		}
		return
	}
	for _, f := range w.schema.Fields {
		if _, isMetadata := metadataName(f.Field); !isMetadata || !w.flattened {
			w.appendColumn(f.Field, null)
		}
	}
}

func (w *rewriter) appendOrder() {
	for _, field := range w.metadataOrder {
		name, _ := metadataName(field)
		a, _ := w.find(name)
		w.out = appendName(w.out, field)
		switch {
		case a.text == "":
			w.refuseEvent("the event has no " + field + ", which --order-by names; " +
				"check the name, and for flattened events add.fields")
		case a.isNumber:
			w.out = append(w.out, a.text...)
		default:
			w.out = appendString(w.out, a.text)
		}
	}
	if !w.addsPosition {
		return
	}
	var err error
	w.out = append(appendName(w.out, PositionColumn), '"')
	if w.out, err = appendPosition(w.out, &w.event); err != nil {
		w.refuseEvent(err.Error())
	}
	w.out = append(w.out, '"')
}
