package job

import (
	"cmp"
	"slices"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
	"github.com/lakemerge/lakemerge/merge/internal/scd2"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/text"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// reading works out how the sources are read.
func (s *Spec) reading() (r source.Options, err error) {
	r = source.Options{
		TruncateNanos:   s.TruncateNanos,
		NoFolderColumns: s.NoFolderColumns,
		NormalizeNames:  s.NormalizeNames,
		SchemaOnly:      !s.Mode.ReadsRows(),
		Budget:          s.Budget,
		Casts:           map[string]bool{},
		Allowed:         s.Feed.allowed,
		Rescues:         s.Rescue,
		Quarantines:     s.Quarantine != "",
	}
	if r.Format, err = source.ParseFormat(s.Format); err != nil {
		return r, err
	}
	r.Format = cmp.Or(s.feedFormat, r.Format)
	rules := conform.Options{Cast: s.Cast, Include: s.Include, Exclude: s.Exclude, Timezone: s.Timezone}
	if s.DeleteWhen != nil {
		r.Marker = *s.DeleteWhen
		if len(s.Include) > 0 {
			rules.Include = append(slices.Clone(s.Include), s.DeleteWhen.Column)
		}
	}
	rules.MayLeaveNone = len(s.Derive) > 0
	if r.Rules, err = conform.NewRules(rules); err != nil {
		return r, err
	}
	if r.Derive, err = s.expressions(rules, r.Rules); err != nil {
		return r, err
	}
	for name := range s.Cast {
		r.Casts[protocol.FoldName(name)] = true
	}
	if r.TextOptions, err = s.textOptions(r.Rules); err != nil {
		return r, err
	}
	r.TextOptions = withInputs(r.TextOptions, r.Derive)
	r.Text, err = text.NewSettings(r.TextOptions)
	return r, err
}

// textOptions adds what follows from the rest of the job to the user's own.
func (s *Spec) textOptions(rules *conform.Rules) (o text.Options, err error) {
	o = s.Text
	o.Zone, o.TruncateNanos = rules.Zone(), s.TruncateNanos
	o.Lenient, o.NoQuarantine = s.Quarantine != "", s.ReplacesRows()
	o.Workers, o.Memory, o.Expansion = s.Budget.Workers(), s.Budget.Cursors(), s.Budget.Expansion()
	o.Limit = stream.NewLimit(s.Budget.Record(), s.Budget.Expansion())

	rename := func(name string) string { return name }
	if s.NormalizeNames {
		rename = source.NormalName
	}
	o.Rename = rename
	o.Fills = func(name string) bool { return rescued.IsName(name) || scd2.IsName(name) }
	if len(s.Include)+len(s.Exclude) > 0 {
		o.Ignore = func(path []string) bool { return len(path) == 1 && rules.LeavesOut(rename(path[0])) }
		o.Excludes = func(name string) bool { return rules.Excludes(rename(name)) }
	}
	o.Forced = map[string]protocol.Type{}
	for name, typeName := range s.Cast {
		if o.Forced[name], err = protocol.ParseType(typeName); err != nil {
			return o, fault.Usage("--cast %q: %w", name, err)
		}
	}
	return o, nil
}
