package job

import (
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/dms"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

func dmsRules(o Options) []rule {
	const takesOp = "--feed dms reads the column Op itself, and does not store it; leave it out of "
	var renamed []string
	for old, name := range o.Rename {
		renamed = append(renamed, old, name)
	}
	return []rule{
		{reshape.HasName(o.Text.Columns, dms.OpColumn),
			takesOp + "--columns, and give a column of the source that has this name another"},
		{reshape.HasName(o.Key, dms.OpColumn), takesOp + "--key"},
		{reshape.HasName(o.Exclude, dms.OpColumn), takesOp + "--exclude"},
		{reshape.HasName(renamed, dms.OpColumn), takesOp + "--rename"},
		{o.Text.NoHeader && len(o.Text.Columns) == 0,
			"--feed dms with --no-header needs --columns, the table's own columns in the files' order"},
		{o.DeleteMissing && o.IsOrdered(),
			"--feed dms with --delete-missing takes the full load as the newest; " +
				"pass --mode merge in place of --order-by"},
		{o.FileOrder == discover.ByModified,
			"--feed dms takes the files by the times in their names; leave out --file-order"},
	}
}

func setDMS(o *Options) {
	o.DeleteWhen = &source.Marker{Column: dms.OpColumn, Values: []string{dms.Delete}}
	o.Text.LeadingOp, o.Text.Key = true, o.inSources(o.Key)
	// A full load leaves the sequence column empty, and an order column cannot wait for its type.
	o.Text.Untyped = map[string]protocol.Type{}
	for _, name := range o.OrderBy {
		o.Text.Untyped[protocol.FoldName(name)] = protocol.DecimalOf(dms.SequenceDigits, 0)
	}
	// Every line is a row of the source.
	o.Text.Plain, o.Text.NoFooter = true, true
	if o.Text.Comment == "" {
		o.Text.Comment = "none"
	}
	if len(o.Text.Null) == 0 {
		o.Text.Null = []string{"NULL"} // the default of CsvNullValue
	}
}

// dmsOps keeps a full load from deleting by a column of the source that is called op.
func dmsOps(uri string) source.MarkerValues {
	if dms.IsFullLoad(uri) {
		return source.MarkerValues{
			Values: []string{dms.Insert},
			Problem: "is not I, the one operation of a full load; " +
				"if the column is the source's own, give it another name in DMS",
		}
	}
	return source.MarkerValues{
		Values:  []string{dms.Insert, dms.Update, dms.Delete},
		Problem: "is none of the operations I, U and D; correct the file, or check --columns if it has no header",
	}
}
