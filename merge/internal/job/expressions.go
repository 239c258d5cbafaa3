package job

import (
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// expressions parses --derive and --where. It returns nil if the job has neither.
func (s *Spec) expressions(source conform.Options, rules *conform.Rules) (*derive.Spec, error) {
	o := derive.Options{
		Columns: s.Derive, Where: s.Where, Source: source,
		Identifying: slices.Concat(s.Key, s.OrderBy), Keyed: len(s.Key) > 0,
	}
	if s.DeleteWhen != nil {
		o.Marker = s.DeleteWhen.Column
	}
	o.KeepsMissing = o.Keyed && s.Policy.Action(evolve.Missing) != evolve.Null
	for _, c := range s.Derive {
		rules.Excludes(c.Name) // an exclusion that names a derived column has matched
	}
	expressions, err := derive.New(o)
	if err != nil {
		return nil, err
	}
	return expressions, s.checkRenamedInputs(expressions, source)
}

// checkRenamedInputs refuses an expression that reads an unstored column by its old name.
// --exclude would not cover the new one, and no table records that the two are one.
func (s *Spec) checkRenamedInputs(expressions *derive.Spec, source conform.Options) error {
	rules, err := conform.NewRules(source) // the job's own would count these names as matched
	if err != nil {
		return err
	}
	for _, old := range slices.Sorted(maps.Keys(s.Rename)) {
		renamed := s.Rename[old]
		isUnstored := rules.Excludes(old) || rules.LeavesOut(old) && rules.LeavesOut(renamed)
		if isUnstored && expressions.Reads(old) && !expressions.Derives(old) {
			return fault.Usage("an expression reads %q, which is renamed and not stored; "+
				"write %q in its place, in the expressions and in any --exclude", old, renamed)
		}
	}
	return nil
}

// inSources returns the columns from which some get their values, for a feed that reads its key itself.
func (o *Options) inSources(names []string) []string {
	expressions, err := derive.New(derive.Options{Columns: o.Derive})
	if err != nil {
		return names // reading reports it
	}
	return expressions.SourcesOf(names)
}

// withInputs has text files give what the expressions read, and not what they replace unread.
func withInputs(o text.Options, expressions *derive.Spec) text.Options {
	if expressions == nil {
		return o
	}
	ignores, excludes := o.Ignore, o.Excludes
	o.Ignore = func(path []string) bool {
		name := o.Rename(path[0])
		return !expressions.Reads(name) && (expressions.Derives(name) || ignores != nil && ignores(path))
	}
	o.Excludes = func(name string) bool {
		return expressions.Derives(o.Rename(name)) || excludes != nil && excludes(name)
	}
	for _, name := range expressions.TextInputs() {
		o.Forced[name] = protocol.Of(protocol.String)
	}
	return o
}
