package merge

import (
	"fmt"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/ddl"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/review"
)

// reviewDDL spells what approving a review does to the table, in Spark's SQL.
func (a *attempt) reviewDDL(r *review.Review) (script string, err error) {
	schema := a.schema
	for _, c := range a.report.Changes {
		if a.snapshot != nil && !r.Has(a.docket.asRecorded(c)) {
			schema = undone(schema, c)
		}
	}
	after, err := a.metadata.WithSchema(schema)
	if err != nil {
		return "", err
	}
	statements, err := ddl.Spark(a.location.String(), a.report.Before, after)
	for _, statement := range statements {
		script += statement + ";\n"
	}
	for _, c := range r.Changes {
		switch ChangeKind(c.Kind) {
		case KindNarrow, KindIncompatible:
			script += fmt.Sprintf("-- %q stays %q; each %q is cast to it, and checked.\n", c.Column, c.From, c.To)
		case KindMissing:
			script += fmt.Sprintf("-- %q stays; new rows get null.\n", c.Column)
		}
	}
	return script, err
}

// undone returns a schema without one of its additions or widenings.
func undone(schema protocol.Type, c Change) protocol.Type {
	path := reshape.Find(schema, c.Column)
	if path == nil || c.Action == ActionIgnore {
		return schema
	}
	if from, err := protocol.ParseType(c.From); c.Kind == KindWiden && err == nil {
		return reshape.Update(schema, path, func(f protocol.Field) protocol.Field {
			f.Type = from
			return f
		})
	} else if c.Kind == KindAdd {
		return reshape.Without(schema, path)
	}
	return schema
}
