// Package option defines a job's options once, as names and text, for the command line and for job
// files alike.
package option

import "github.com/lakemerge/lakemerge/merge"

// An Option sets one field of a job.
type Option struct {
	Name string
	// Value shows the form of the value. It is empty for a switch, which takes true or false.
	Value string
	Help  string
	Set   Setter
}

// IsPath reports whether a value of this form is a path or a URI.
func IsPath(form string) bool { return form == "URI" || form == "DIR" || form == "FILE" }

// A Group is a section of the help.
type Group struct {
	Title   string
	Options []Option
}

// Groups returns every option of a job, starting with those that most jobs need.
func Groups(j *merge.Job) []Group {
	return []Group{
		{"Most used", mostUsed(j)},
		{"Which files to load", files(j)},
		{"File formats", formats(j)},
		{"CSV", delimited(j)},
		{"Columns and rows", shaping(j)},
		{"Schema evolution", schema(j)},
		{"Upserts and change data", upserts(j)},
		{"Bad data", badData(j)},
		{"The table", table(j)},
		{"Resources", resources(j)},
	}
}

func mostUsed(j *merge.Job) []Option {
	return []Option{
		{"key", "COL,...", "the primary key: update the rows that match on it, and insert the others", List(&j.Key)},
		{"order-by", "COL,...", "among rows with one key, the greatest value of these columns wins", joined(&j.OrderBy)},
		{"delete-when", "COL=V1[,V2]", "delete the key of each row so marked; the column is not stored",
			deleteMarker(j)},
		{"mode", "MODE", merge.ModeNames() + " (default: merge if there is a --key, else append)", String(&j.Mode)},
		{"partition-by", "COL,...", "partition a new table by these columns", List(&j.PartitionBy)},
		{"cast", "COL=TYPE,...", "convert a source column, checking every value", Types(Into(&j.Cast))},
		{"exclude", "COL,...", "leave these source columns out", List(&j.Exclude)},
	}
}

func files(j *merge.Job) []Option {
	return []Option{
		{"pattern", "GLOB,...", "take only those files of a folder or glob whose name matches",
			list(&j.Pattern, "[{", "]}")},
		{"ignore", "GLOB,...", "leave out the files and folders whose name, or path below the source, matches",
			list(&j.Ignore, "[{", "]}")},
		{"min-age", "TIME", "leave files that were modified within this time, such as 5m, for a later run",
			duration(&j.MinAge)},
		{"file-order", "ORDER", "name, in which batch9 comes before batch10, or modified (default name)",
			String(&j.FileOrder)},
		{"max-files", "N", "load only the first N pending files", Positive(&j.MaxFiles)},
		{"shard", "I/N", "append only part I of N of the files, counting from 0", shard(j)},
		{"copies", "CHOICE", "skip or load: what to do with a copy of a loaded file (default: refuse)", String(&j.Copies)},
		{"changed", "CHOICE", "append, replace or skip: what to do with a loaded file that has changed " +
			"(default: refuse, or with a --key load it)", String(&j.Changed)},
		{"reload", "", "load files even if the table already holds their content", Switch(&j.Reload)},
		{"archive", "URI", "move the files to this folder once they are loaded", String(&j.Archive)},
	}
}

func formats(j *merge.Job) []Option {
	return []Option{
		{"format", "FORMAT", merge.FormatNames() + " (default: by extension, then by content)", String(&j.Format)},
		{"records", "PATH", "take the rows from this array inside each JSON document, such as data",
			String(&j.Text.Records)},
		{"sheet", "NAME", "the sheet to load of each workbook (default: the only one with data)",
			String(&j.Text.Sheet)},
		{"encoding", "NAME", "the encoding of text without a byte order mark, such as windows-1252 (default utf-8)",
			String(&j.Text.Encoding)},
		{"date-format", "FORMAT", "how dates are written, in strftime form, such as %d/%m/%Y", String(&j.Text.DateFormat)},
		{"timestamp-format", "FORMAT", "how timestamps are written, such as '%d/%m/%Y %H:%M'",
			String(&j.Text.TimestampFormat)},
		{"decimal", "CHAR", "the decimal mark, . or , (default: detected)", String(&j.Text.Decimal)},
		{"null", "TEXT", "a spelling of null besides the empty cell; repeat it for more", each(&j.Text.Null)},
	}
}

func delimited(j *merge.Job) []Option {
	return []Option{
		{"delimiter", "CHAR", `what separates cells; \t is a tab (default: detected)`, String(&j.Text.Delimiter)},
		{"quote", "CHAR", `what encloses a cell, or none (default ")`, String(&j.Text.Quote)},
		{"escape", "CHAR", `what protects the next character and starts \N, \t and \n, or none`,
			String(&j.Text.Escape)},
		{"comment", "CHAR", "what starts the lines to skip, or none", String(&j.Text.Comment)},
		{"skip-rows", "N", "the number of lines above the header (default: detected)", Count(&j.Text.SkipRows)},
		{"skip-footer", "N", "the number of lines below the last row, such as totals; " +
			"0 says that every row is data", footer(&j.Text)},
		{"skip-units", "", "leave out a row of units under the header", Switch(&j.Text.SkipUnits)},
		{"columns", "COL,...", "name the cells of files without a header; with --feed dms, all but Op",
			List(&j.Text.Columns)},
		{"no-header", "", "take the first row as data", Switch(&j.Text.NoHeader)},
	}
}

func shaping(j *merge.Job) []Option {
	return []Option{
		{"include", "COL,...", "load only these source columns", List(&j.Include)},
		{"derive", "NAME=EXPR", "add or replace a column with an expression in Spark SQL; repeat it for more",
			derived(&j.Derive)},
		{"where", "EXPR", "load only the rows for which this is true", Condition(&j.Where)},
		{"lineage", "", "add the columns _source_file, _source_row and _loaded_at, which later loads fill too",
			Switch(&j.Lineage)},
		{"no-folder-columns", "", "make no columns of folder names such as day=2026-01-31", Switch(&j.NoFolderColumns)},
		{"normalize-names", "", "put _ for spaces and ,;{}()= in column names", Switch(&j.NormalizeNames)},
		{"timezone", "ZONE", "read timestamps without a zone as instants in this zone, such as Europe/Paris",
			String(&j.Timezone)},
		{"truncate-nanos", "", "drop a timestamp's digits below a microsecond", Switch(&j.TruncateNanos)},
	}
}

func schema(j *merge.Job) []Option {
	return []Option{
		{"on", "KIND=ACTION,...", "what to do about a kind of change, default first:\n" +
			"add=apply|hold|reject|ignore\nwiden=apply|hold|reject\nnarrow=reject|hold|upcast\n" +
			"incompatible=reject|hold\nmissing=keep|null|drop|hold|reject", actions(&j.On)},
		{"strict", "", "reject every kind of change that --on does not name", Switch(&j.Strict)},
		{"review", "", "hold every kind of change that --on does not name", Switch(&j.Review)},
		{"expect-schema", "FILE", "refuse a table that is not as schema --json printed it to this file",
			String(&j.ExpectSchema)},
		{"rename", "OLD=NEW,...", "rename a column, once; files with either name land in it from then on",
			Renames(&j.Rename)},
		{"column-order", "ORDER", "table, which puts new columns last, or source (default table)",
			String(&j.ColumnOrder)},
		{"max-rewrite", "SIZE", "the most data that a schema change may rewrite (default 20GiB)", Limit(&j.MaxRewrite)},
	}
}

func upserts(j *merge.Job) []Option {
	return []Option{
		{"feed", "NAME", merge.FeedNames() + ": read the files as that tool's change data, with a --key",
			String(&j.Feed)},
		{"dedupe", "CHOICE", "last: where a file has a key twice, its later row wins (default: refuse)", String(&j.Dedupe)},
		{"insert-only", "", "insert new keys, and leave matched rows alone", Switch(&j.InsertOnly)},
		{"delete-missing", "", "take the sources as a full snapshot, and delete the keys that it lacks",
			Switch(&j.DeleteMissing)},
		{"allow-empty", "", "let a snapshot without rows empty the table", Switch(&j.AllowEmpty)},
		{"stage-dir", "URI", "the folder that takes the batches of --mode stage", String(&j.StageDir)},
	}
}

func badData(j *merge.Job) []Option {
	return []Option{
		{"quarantine", "URI", "set bad rows and unreadable files aside in this folder, and load the rest",
			String(&j.Text.Quarantine)},
		{"rescue", "", "load null for a value that does not fit, and keep it in the column _rescued_data",
			Switch(&j.Rescue)},
		{"max-bad-rows", "N", "fail if more rows and files than this are bad", Count(&j.Text.MaxBadRows)},
	}
}

func table(j *merge.Job) []Option {
	return []Option{
		{"catalog", "NAME", "keep the table registered as glue:DATABASE.TABLE or unity:CATALOG.SCHEMA.TABLE",
			String(&j.Catalog)},
		{"property", "KEY=VALUE", "set a table property that is not set yet; repeat it for more",
			Properties(&j.Properties)},
		{"enable-feature", "NAME,...", "allow a Delta table feature, which shuts out the clients that lack it",
			List(&j.EnableFeatures)},
		{"empty-partition-as-null", "", "store an empty string in a partition column as null",
			Switch(&j.EmptyPartitionAsNull)},
		{"target-file-size", "SIZE", "the size that data files should have (default 256MiB)", Size(&j.TargetFileSize)},
	}
}

func resources(j *merge.Job) []Option {
	return []Option{
		{"memory", "SIZE", "the memory to stay within (default 1GiB, or less if the cgroup says so)", Size(&j.Memory)},
		{"temp-dir", "DIR", "the folder for what does not fit in memory (default: the system's)", String(&j.TempDir)},
	}
}

// ByName returns the same options by their names.
func ByName(j *merge.Job) map[string]Option {
	options := map[string]Option{}
	for _, group := range Groups(j) {
		for _, o := range group.Options {
			options[o.Name] = o
		}
	}
	return options
}
