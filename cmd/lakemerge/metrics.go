package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

// metricsFlag only checks its value. writeMetrics finds that, also on a line that does not parse.
func metricsFlag() flag {
	const help = "write metrics in Prometheus text format, on failure too"
	return flag{"metrics-file", "FILE", help, option.String(new(string))}
}

// writeMetrics replaces the metrics file, if the command has one. A failure to do so is
// only a warning, since any exit code but 0 would promise an unchanged table.
func (inv *invocation) writeMetrics(
	ctx context.Context, cmd *cobra.Command, err error, took time.Duration,
) {
	target := peekValue(inv.args, "metrics-file")
	if target == "" || inv.showedHelp || cmd.Flags().Lookup("metrics-file") == nil {
		return
	}
	switch {
	case len(inv.outcomes) > 0:
	case err == nil: // run --list, whose success must not hide the last run's failure
		return
	case holdsOtherContent(target): // in a wrong call, the flag may have taken an operand for its value
		inv.stderr.Warn("--metrics-file: " + target +
			" holds something else than metrics, and is left as it is")
		return
	}
	outcomes := inv.outcomes
	if len(outcomes) == 0 && inv.table != "" {
		failed := &merge.Report{Table: inv.table, Status: merge.StatusFailed}
		outcomes = []outcome{{Report: failed, err: err}}
	}
	// Files in one collector's folder may have no series in common, so each series names its file.
	file := path.Base(filepath.ToSlash(target))
	m := &metrics{common: []string{"run", strings.TrimSuffix(file, path.Ext(file)), "command", cmd.Name()}}
	m.add("exit_code", "The exit code of the process.", float64(exitCode(err)))
	m.add("duration_seconds", "How long the process ran.", took.Seconds())
	m.add("last_run_timestamp_seconds", "When the process ended.", float64(time.Now().Unix()))
	for _, o := range outcomes {
		m.addOutcome(o)
	}

	// An interrupted run has metrics too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	write := func(w io.Writer) error {
		_, err := w.Write(bytes.Join(m.families, nil))
		return err
	}
	if err := writeAtomically(ctx, target, write); err != nil {
		inv.stderr.Warn("--metrics-file: " + withoutSecrets(err).Error())
	}
}

// holdsOtherContent reports whether a path names a local file that is plainly not one of metrics.
func holdsOtherContent(target string) bool {
	info, err := os.Stat(target)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || filepath.Ext(target) == ".prom" {
		return false
	}
	file, err := os.Open(target)
	if err != nil {
		return true
	}
	defer file.Close()
	const start = "# HELP "
	found, _ := io.ReadAll(io.LimitReader(file, int64(len(start))))
	return string(found) != start
}

// metrics gathers gauges by name, since the format wants those of one name together.
type metrics struct {
	common []string
	// families holds the text of each name: its header, and then its samples.
	families [][]byte
}

var statuses = []merge.Status{
	merge.StatusLoaded, merge.StatusUnchanged, merge.StatusPlanned,
	merge.StatusRejected, merge.StatusHeld, merge.StatusFailed, merge.StatusDeleted,
}

func (m *metrics) addOutcome(o outcome) {
	add := func(name, help string, value float64, labels ...string) {
		m.add(name, help, value, append([]string{"name", o.Name, "table", o.Table}, labels...)...)
	}
	add("table_exit_code", "The exit code that the table's job would have alone.",
		float64(exitCode(o.err)))
	add("table_duration_seconds", "How long the table's job ran.", o.took.Seconds())
	for _, status := range statuses {
		var is float64
		if o.Status == status {
			is = 1
		}
		add("table_status", "1 for the status of the table's job, and 0 for the others.",
			is, "status", string(status))
	}
	if o.Version != nil {
		add("table_version", "The table's version after the job.", float64(*o.Version))
	}
	rows := func(kind string, n int64) {
		add("rows", "Rows, by what the job did with them or would do.", float64(n), "kind", kind)
	}
	rows("inserted", o.Rows.Inserted)
	rows("updated", o.Rows.Updated)
	rows("deleted", o.Rows.Deleted)
	rows("quarantined", o.Rows.Quarantined)
	rows("rescued", o.Rows.Rescued)
	rows("filtered", o.Rows.Filtered)
	rows("staged", o.Rows.Staged)
	rows("unchanged", o.Rows.Unchanged)
	rows("skipped", o.Rows.Skipped)
	files := func(kind string, n int) {
		add("files", "Source files loaded, skipped and archived, and data files added and removed.",
			float64(n), "kind", kind)
	}
	files("loaded", o.Files.Loaded)
	files("skipped", o.Files.Skipped)
	files("moved", o.Files.Moved)
	files("copies", o.Files.Copies)
	files("grown", o.Files.Grown)
	files("pending", o.Files.Pending)
	files("quarantined", o.Files.Quarantined)
	files("archived", o.Files.Archived)
	files("added", o.Files.Added)
	files("removed", o.Files.Removed)
	add("warnings", "Warnings of the table's job.", float64(len(o.Warnings)))
	add("schema_drift", "Differences between the sources' schemas and the table's.",
		float64(len(o.Changes)))

	type class struct{ kind, action string }
	var classes []class
	changes := map[class]float64{}
	for _, change := range o.Changes {
		c := class{string(change.Kind), string(change.Action)}
		if changes[c] == 0 {
			classes = append(classes, c)
		}
		changes[c]++
	}
	for _, c := range classes {
		add("schema_changes", "Those differences, by kind and action.",
			changes[c], "kind", c.kind, "action", c.action)
	}
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// add appends a sample. Labels are names and values in turn; an empty value is no label.
func (m *metrics) add(name, help string, value float64, labels ...string) {
	name = "lakemerge_" + name
	header := fmt.Appendf(nil, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)
	at := slices.IndexFunc(m.families, func(text []byte) bool { return bytes.HasPrefix(text, header) })
	if at < 0 {
		at, m.families = len(m.families), append(m.families, header)
	}
	var pairs []string
	for pair := range slices.Chunk(slices.Concat(m.common, labels), 2) {
		if pair[1] != "" {
			escaped := labelEscaper.Replace(strings.ToValidUTF8(pair[1], "\ufffd"))
			pairs = append(pairs, pair[0]+`="`+escaped+`"`)
		}
	}
	number := strconv.FormatFloat(value, 'f', -1, 64)
	m.families[at] = fmt.Appendf(m.families[at], "%s{%s} %s\n", name, strings.Join(pairs, ","), number)
}
