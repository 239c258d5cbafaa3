// Package jobfile reads the YAML file that lists the tables of a run. An entry's keys are the
// options of a load.
package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

// The limits of a job file.
const (
	MaxSize = 1 << 20
	// maxExpanded bounds the work that aliases, defaults and parameters can multiply.
	maxExpanded = 32 << 20
	// nodeCost is what each value counts for in that, beside its text.
	nodeCost    = 64
	maxTables   = 10_000
	maxMistakes = 20
)

// Options say how a job file is read.
type Options struct {
	// Path names the file in messages. Relative paths start at its folder.
	Path string
	// Lookup gives a parameter's value.
	Lookup func(name string) (value string, ok bool)
	// Nearest returns the known key that an unknown one most likely meant.
	Nearest func(key string, known []string) string
	// RunFlags are the flags that only the command line takes.
	RunFlags []string
}

// An Entry is one item of the file's tables, with the defaults applied.
type Entry struct {
	Name, Group string
	Tables      []string
	// Job is valid for each of Tables, and names none.
	Job merge.Job

	line int
}

// Parse returns a file's entries in order, or else its mistakes, one a line.
func Parse(content []byte, opts Options) ([]Entry, error) {
	r := &reader{Options: opts, budget: maxExpanded}
	var entries []Entry
	if root := r.decode(content); root != nil {
		entries = r.file(root)
	}
	if len(r.mistakes) == 0 {
		return entries, nil
	}
	slices.SortStableFunc(r.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	var err error
	for _, m := range r.mistakes {
		err = errors.Join(err, fmt.Errorf("%s, line %d: %s", r.Path, m.line, m.text))
	}
	return nil, err
}

// A reader gathers mistakes and reads on, so that one run shows them all.
type reader struct {
	Options
	// references are the parameters that were taken out of the text, as they were written.
	references []string
	// lines are those that the parser saw, without their indentation.
	lines    []string
	mistakes []mistake
	// failures also counts the mistakes that are not kept.
	failures int
	// budget is what is left of maxExpanded.
	budget int
}

type mistake struct {
	line int
	text string
}

func (r *reader) fail(line int, format string, args ...any) {
	r.failures++
	if len(r.mistakes) >= maxMistakes || r.budget < 0 {
		return
	}
	m := mistake{line, fmt.Sprintf(format, args...)}
	if !slices.Contains(r.mistakes, m) { // a mistake in the defaults is met once for each entry
		r.mistakes = append(r.mistakes, m)
	}
}

func (r *reader) file(root *yaml.Node) []Entry {
	var defaults []member
	var tables *yaml.Node
	if !r.expect(root, yaml.MappingNode, "a job file is a map, with the keys defaults and tables") {
		return nil
	}
	for _, m := range r.members(root) {
		switch {
		case m.key == "tables":
			tables = m.value
		case m.key == "defaults":
			defaults = r.defaults(m.value)
		case slices.Contains(entryKeys(), m.key) && m.key != "table":
			r.fail(m.line, "%s belongs under defaults, or in an entry of tables", m.key)
		case !strings.HasPrefix(m.key, "x-"): // x- keys hold anchors
			r.unknownKey(m, []string{"defaults", "tables"})
		}
	}
	switch {
	case tables == nil && len(r.mistakes) > 0:
	case tables == nil:
		r.fail(root.Line, "tables is missing; %s", entryForm)
	case r.expect(tables, yaml.SequenceNode, "tables is not a list; "+entryForm):
		return r.entries(tables, defaults)
	}
	return nil
}

const entryForm = `list the entries under it, each as in ` +
	`"- {name: orders, table: lake/orders, sources: in/orders}"`

func (r *reader) defaults(node *yaml.Node) []member {
	const form = `defaults is a map of load flags, as in "strict: true"`
	if isNull(node) || !r.expect(node, yaml.MappingNode, form) {
		return nil
	}
	defaults := r.members(node)
	if name := find(defaults, "name"); name != nil {
		r.fail(name.line, "name cannot be a default; give each entry its own")
	}
	r.apply(&Entry{}, defaults) // even one that every entry overrides must be right
	return defaults
}

func (r *reader) entries(list *yaml.Node, defaults []member) (entries []Entry) {
	if len(list.Content) == 0 {
		r.fail(list.Line, "tables is empty; %s", entryForm)
	}
	named := map[string]Entry{}
	tables := 0
	for _, node := range list.Content {
		const form = "an entry of tables is a map, with the keys name, table and sources"
		if !r.expect(target(node), yaml.MappingNode, form) {
			continue
		}
		entry := r.entry(node, defaults)
		tables += max(len(entry.Tables), 1)
		if tables > maxTables {
			r.fail(node.Line, "the file has more than %d tables; split it", maxTables)
			break
		}
		if first, taken := named[entry.Name]; taken && entry.Name != "" {
			r.fail(entry.line, "the name %q is already used on line %d; give each entry its own",
				entry.Name, first.line)
			continue
		}
		named[entry.Name] = entry
		entries = append(entries, entry)
	}
	for _, entry := range entries {
		if other, taken := named[entry.Group]; taken && entry.Group != "" && entry.Group != entry.Name {
			r.fail(entry.line, "the group %q is also the name of the entry on line %d, "+
				"so --only could mean either; rename one", entry.Group, other.line)
		}
		if entry.Job.Archive != "" {
			r.checkArchive(entry, entries)
		}
	}
	r.checkCatalogs(entries)
	return entries
}

// checkCatalogs refuses one name for two tables, as they are written.
func (r *reader) checkCatalogs(entries []Entry) {
	tableOf := map[string]string{}
	for _, entry := range entries {
		name := entry.Job.Catalog
		for _, table := range entry.Tables {
			tableOf[name] = cmp.Or(tableOf[name], table)
			if name != "" && path.Clean(tableOf[name]) != path.Clean(table) {
				r.fail(entry.line, "the catalog %q would name two tables; "+
					"give each table an entry with its own catalog", name)
			}
		}
	}
}

// checkArchive refuses an archive that would take files away before another table has loaded them.
func (r *reader) checkArchive(entry Entry, entries []Entry) {
	const remedy = "archive them with a later run, once all have loaded them"
	if len(entry.Tables) > 1 {
		r.fail(entry.line, "archive would move the files after the first of the tables; "+remedy)
		return
	}
	for _, other := range entries {
		// Patterns are the usual way to share out one folder.
		areSharedOut := len(entry.Job.Pattern) > 0 && len(other.Job.Pattern) > 0 &&
			!slices.ContainsFunc(entry.Job.Pattern, func(p string) bool { return slices.Contains(other.Job.Pattern, p) })
		if other.Name != entry.Name && !areSharedOut && overlap(entry.Job.Sources, other.Job.Sources) {
			r.fail(entry.line, "archive would move files that the entry on line %d loads too; "+remedy+
				", or give each entry its own pattern", other.line)
			return
		}
	}
}

// overlap reports whether one of some sources is, or lies in, one of the others, as they are written.
func overlap(some, others []string) bool {
	for _, a := range some {
		for _, b := range others {
			a, b := path.Clean(a)+"/", path.Clean(b)+"/"
			if strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
				return true
			}
		}
	}
	return false
}

func (r *reader) unknownKey(m member, known []string) {
	if slices.Contains(r.RunFlags, m.key) {
		r.fail(m.line, "%s is for the whole run; pass --%[1]s on the command line", m.key)
		return
	}
	r.fail(m.line, "there is no key %q; did you mean %s?", m.key, r.Nearest(m.key, known))
}

var entryKeys = sync.OnceValue(func() []string {
	keys := []string{"name", "group", "table", "sources"}
	for _, group := range option.Groups(new(merge.Job)) {
		for _, o := range group.Options {
			keys = append(keys, o.Name)
		}
	}
	return keys
})

func (r *reader) entry(node *yaml.Node, defaults []member) Entry {
	before := r.failures
	entry := Entry{line: node.Line}
	members := r.members(target(node))
	if !r.spend(node, nodeCost*len(defaults)) {
		return entry
	}
	members = override(defaults, members)
	r.apply(&entry, members)
	if r.failures > before {
		return entry
	}
	switch {
	case entry.Name == "":
		r.fail(node.Line, "the entry has no name; give it one, for --only and the summary")
	case len(entry.Tables) == 0:
		r.fail(node.Line, "the entry %q has no table; give the path or URI of its Delta table",
			entry.Name)
	case len(entry.Job.Sources) == 0:
		r.fail(node.Line, "the entry %q has no sources; "+
			"give a file, a folder or a glob, or a list of them", entry.Name)
	default:
		r.validate(entry, members, defaults)
	}
	return entry
}

var flagName = regexp.MustCompile(`--([a-z][a-z-]*)`)

// validate finds what a load would refuse at once. It blames the first key that the refusal names,
// or else the entry.
func (r *reader) validate(entry Entry, members, defaults []member) {
	job := entry.Job
	job.Table = entry.Tables[0]
	err := job.Validate()
	if err == nil {
		return
	}
	line, advice := entry.line, ""
	for _, named := range flagName.FindAllStringSubmatch(err.Error(), -1) {
		if m := find(members, named[1]); m != nil {
			line = m.line
			if slices.Contains(defaults, *m) {
				advice = fmt.Sprintf(`; %s is a default, which "%[1]s: null" in the entry takes away`, m.key)
			}
			break
		}
	}
	r.fail(line, "in the entry %q, %v%s", entry.Name, err, advice)
}

func (r *reader) apply(entry *Entry, members []member) {
	options := option.ByName(&entry.Job)
	for _, m := range members {
		o, isOption := options[m.key]
		switch {
		case r.budget < 0:
			r.failures++
			return
		case !slices.Contains(entryKeys(), m.key):
			r.unknownKey(m, entryKeys())
		case isEmpty(m.value):
			r.fail(m.line, "%s has no value; give one, or write [] to do without the default", m.key)
		case isNull(m.value) && m.key != "null": // takes a default away
		case isOption:
			r.setOption(o, m.value)
		case m.key == "name":
			entry.Name = r.label(m)
		case m.key == "group":
			entry.Group = r.label(m)
		case m.key == "table":
			entry.Tables = r.paths(m)
		default:
			entry.Job.Sources = r.paths(m)
		}
	}
}

// label reads a name or a group.
func (r *reader) label(m member) string {
	if m.value.Kind == yaml.SequenceNode && len(m.value.Content) == 0 {
		return ""
	}
	text, ok := r.text(m.value, m.key)
	padded := text != strings.TrimSpace(text)
	if ok && (text == "" || padded || strings.Contains(text, ",") || strings.HasPrefix(text, "-")) {
		r.fail(m.line, "%s %q could not be given to --only; "+
			"use a word without commas that starts with no dash", m.key, r.asWritten(m.value.Value))
	}
	return text
}
