package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/source/debezium"
)

func debeziumRules(o Options) []rule {
	isRead := slices.Contains([]string{"", "json", "jsonl", "ndjson", "avro"}, strings.ToLower(o.Format))
	mode, _ := o.chooseMode() // an unknown one is refused later
	flag := "--mode " + mode.Name
	return []rule{
		{!isRead, "--feed debezium reads JSON and Avro; leave out --format"},
		{mode.Rows == ToStageDir,
			"--feed debezium cannot go with " + flag + ", whose batches hold no truncates; load without " + flag},
	}
}

func setDebezium(o *Options) {
	o.DeleteWhen = &source.Marker{
		Column:    debezium.OpColumn,
		Values:    []string{debezium.Delete},
		Truncates: []string{debezium.Truncate},
	}
	// Two files that hold just a tombstone are the same, and no copy has a new event.
	o.Copies = cmp.Or(o.Copies, Skip)
	if !o.IsOrdered() {
		o.OrderBy = []string{debezium.PositionColumn}
		o.DeleteWhen.Inserts = []string{debezium.Create}
		if len(o.Include) > 0 {
			o.Include = append(slices.Clone(o.Include), debezium.PositionColumn)
		}
	}
	adapter := debezium.New(o.inSources(o.Key), o.inSources(o.OrderBy), o.Rename)
	o.feedFormat = source.FeedFormat(debezium.Syntax, adapter)
}

func debeziumOps(string) source.MarkerValues {
	return source.MarkerValues{Values: debezium.Operations, Problem: "is none of Debezium's operations"}
}

// SuggestFeed adds to the refusal of a keyed load that its files are a feed's.
func (s *Spec) SuggestFeed(sources *source.Set, err error) error {
	isRefusal := fault.IsAny(err, fault.ErrRejected, fault.ErrUsage, fault.ErrBadData)
	if !isRefusal || len(s.Key) == 0 || s.FeedName != "" {
		return err
	}
	f := sources.FileWith(debezium.HasEnvelopes)
	if f == nil {
		return err
	}
	return fmt.Errorf("%s holds Debezium's change events; pass --feed debezium, and the source table's "+
		"own key, as in --key id (read as plain rows: %w)", f.Label(), err)
}

// CheckUnreadDeletes refuses a keyed load that would store a feed's deletes as rows.
func (s *Spec) CheckUnreadDeletes(sources *source.Set) error {
	const flag = debezium.DeletedField
	if len(s.Key) == 0 || s.DeleteWhen != nil || s.Reading.Casts[flag] || s.Reading.Casts["payload."+flag] {
		return nil
	}
	f := sources.FileWith(debezium.HasDeletes)
	if f == nil {
		return nil
	}
	return fault.BadData("%s has the column %[2]s of Debezium's flattened events, whose deletes would be "+
		"stored as rows; pass --feed debezium or --delete-when %[2]s=true, "+
		"or keep deleted rows with --cast %[2]s=string", f.Label(), flag)
}
