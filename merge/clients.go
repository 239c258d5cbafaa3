package merge

import (
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
)

// warnOfProtocol says which clients the features that the job asks for shut out.
func (a *attempt) warnOfProtocol() {
	var older protocol.Protocol
	if a.snapshot != nil {
		older = a.snapshot.Protocol()
	} else if bare, _, err := protocol.ForNewTable(a.schema, nil, nil); err == nil {
		older = bare
	}
	a.report.Warnings = append(a.report.Warnings, a.protocol.ShutOut(older)...)
}

// warnOfNames warns when a table without column mapping gets its first name that Spark does not like.
func (a *attempt) warnOfNames() {
	names := awkwardNames(a.schema)
	if len(names) == 0 || a.metadata.MappingMode() != protocol.MappingNone || a.snapshot != nil && len(awkwardNames(a.snapshot.Schema())) > 0 {
		return
	}
	a.warn("the name of column %q%s has a space or one of ,;{}()=. Spark reads and merges such a table, but refuses to change its schema or properties; "+
		"avoid that with --normalize-names or --enable-feature columnMapping", names[0], andMore(len(names)-1))
}

// warnOfStatsColumns warns when the job sets a list of columns with statistics that Spark would refuse.
func (a *attempt) warnOfStatsColumns() {
	if _, given := a.properties[protocol.PropStatsColumns]; !given {
		return
	}
	if refused := a.shape().RefusedStatsColumns(); len(refused) > 0 {
		a.warn("%s names %q, which the table lacks, is partitioned by or keeps no bounds for. Spark then refuses to change the table's schema or properties; "+
			"correct the list with alter --property", protocol.PropStatsColumns, refused)
	}
}

func awkwardNames(schema protocol.Type) (names []string) {
	for _, leaf := range column.Leaves(schema) {
		if slices.ContainsFunc(leaf.Path, func(f protocol.Field) bool { return strings.ContainsFunc(f.Name, enforce.IsAwkward) }) {
			names = append(names, leaf.Name())
		}
	}
	return names
}
