package merge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/enforce"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// decide settles the table's new schema and metadata, or refuses the load with every problem in the report.
func (a *attempt) decide(ctx context.Context) error {
	sources := a.sources.Sources()
	policy := a.policy
	policy.Properties = a.metadata.Configuration
	decision := evolve.Unite(a.schema, sources, policy)
	a.schema, a.report.Warnings = decision.Schema, append(a.report.Warnings, decision.Warnings...)
	for _, c := range decision.Changes {
		a.report.Changes = append(a.report.Changes, Change{
			Kind: ChangeKind(c.Kind), Column: c.Column, From: c.From, To: c.To, Action: Action(c.Action), Source: c.Source, Reason: c.Reason, Remedy: c.Remedy,
		})
	}
	if len(a.schema.Fields) == 0 && !decision.Rejected() {
		return a.checkSnapshot(0)
	}
	if err := a.findKeys(sources); err != nil {
		return err
	}
	if a.snapshot != nil {
		a.requireFeatures()
		if err := a.planWidenings(ctx, decision.Widenings); err != nil {
			return err
		}
	}
	if err := a.report.verdict(); err != nil {
		return err
	}
	return a.describeTable(decision.Changed)
}

func (a *attempt) describeTable(schemaChanged bool) (err error) {
	if a.snapshot == nil {
		err = a.describeNewTable()
	} else {
		err = a.describeEvolvedTable(schemaChanged)
	}
	if err == nil {
		err = protocol.CheckAppend(a.protocol, a.metadata)
	}
	if err == nil {
		a.schema, err = a.metadata.Schema() // with the physical names of new fields
	}
	if err == nil {
		a.rules, err = enforce.Compile(a.schema, a.metadata, a.started)
	}
	if err != nil {
		return err
	}
	a.report.Created = a.snapshot == nil
	a.warnOfProtocol()
	a.stored = protocol.StructOf(slices.Clip(a.schema.Fields)...)
	if id, version := a.metadata.RowTrackingColumns(); id != "" && a.snapshot != nil && (a.Mode == ModeMerge || len(a.rewrites) > 0) {
		long := protocol.Of(protocol.Long)
		a.stored.Fields = append(a.stored.Fields, protocol.Optional(id, long), protocol.Optional(version, long))
	}
	return a.sources.Bind(a.stored)
}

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

// refuse turns the accepted changes that match into rejections.
func (a *attempt) refuse(matches func(Change) bool, reason, remedy string) {
	for i, c := range a.report.Changes {
		if (c.Action == ActionApply || c.Action == ActionHold) && matches(c) {
			a.report.Changes[i].Action, a.report.Changes[i].Reason, a.report.Changes[i].Remedy = ActionReject, reason, remedy
		}
	}
}

// requireFeatures rejects the changes that would raise the protocol without the user's consent.
func (a *attempt) requireFeatures() {
	missing := a.protocol.Missing(a.schema)
	require := func(feature string, t protocol.Type, kind ChangeKind, alternative string) {
		if slices.Contains(missing, feature) {
			a.refuse(func(c Change) bool { return c.Kind == kind && mentions(c.To, t) },
				fmt.Sprintf("%s needs the table feature %s, which shuts out older readers", t, feature), "pass --enable-feature "+feature+alternative)
		}
	}
	naive := protocol.Of(protocol.TimestampNtz)
	require(protocol.FeatureTimestampNtz, naive, KindAdd, ", or --timezone ZONE to store instants")
	require(protocol.FeatureTimestampNtz, naive, KindWiden, "")
	require(protocol.FeatureVariant, protocol.Variant(), KindAdd, "")
	require(protocol.FeatureVariant, protocol.Variant(), KindWiden, "")
}

// mentions reports whether the spelling of a type holds another type, and not just a field of that name.
func mentions(spelling string, t protocol.Type) bool {
	return slices.ContainsFunc([]string{",", ">"}, func(end string) bool { return strings.Contains(spelling+",", t.String()+end) })
}

// findKeys finds the leaves of --key and --order-by, and rejects the sources that lack one.
func (a *attempt) findKeys(sources []evolve.Source) error {
	a.orderBy = -1
	for _, name := range a.Key {
		leaf, err := a.findRequired("--key", name, sources)
		if err != nil {
			return err
		}
		a.keys = append(a.keys, leaf)
	}
	var err error
	if a.OrderBy != "" {
		a.orderBy, err = a.findRequired("--order-by", a.OrderBy, sources)
	}
	return err
}

func (a *attempt) findRequired(flag, name string, sources []evolve.Source) (int, error) {
	leaves := column.Leaves(a.schema)
	leaf := findLeaf(leaves, name)
	if at := a.schema.Index(name); at >= 0 && a.schema.Fields[at].Type.IsNested() || leaf >= 0 && leaves[leaf].MaxRep > 0 {
		return 0, fault.Usage("%s %q must name a primitive column, outside arrays and maps", flag, name)
	}
	missing := Change{
		Kind: KindMissing, Column: name, Action: ActionReject,
		Reason: flag + " needs this column in every source", Remedy: "check the name, or add the column to the source",
	}
	lacking := slices.IndexFunc(sources, func(s evolve.Source) bool { return !s.NoRows && (leaf < 0 || !hasPath(s.Schema, leaves[leaf].Path)) })
	switch {
	case lacking >= 0:
		missing.Source = sources[lacking].Name
	case leaf >= 0:
		return leaf, nil
	}
	if leaf >= 0 {
		missing.Column, missing.From = leaves[leaf].Name(), leaves[leaf].Type.String()
	} else if slices.ContainsFunc(sources, func(s evolve.Source) bool { return s.Schema.Index(name) >= 0 }) {
		missing.Reason, missing.Remedy = flag+" needs this column in the table, and it is not being added", "give it a type with --cast, or let it be added"
	}
	a.report.Changes = append(slices.DeleteFunc(a.report.Changes, func(c Change) bool { return c.Kind == KindMissing && c.Column == missing.Column }), missing)
	return leaf, nil
}

// findLeaf takes a name whole, since it may hold dots, and else as a path.
func findLeaf(leaves []column.Leaf, name string) int {
	named := func(l column.Leaf) bool { return protocol.FoldName(l.Name()) == protocol.FoldName(name) }
	if whole := slices.IndexFunc(leaves, func(l column.Leaf) bool { return len(l.Path) == 1 && named(l) }); whole >= 0 {
		return whole
	}
	return slices.IndexFunc(leaves, named)
}

func hasPath(t protocol.Type, path []protocol.Field) bool {
	for _, step := range path {
		at := t.Index(step.Name)
		if at < 0 {
			return t.Kind == protocol.Void
		}
		t = t.Fields[at].Type
	}
	return true
}

// verdict sums up the changes that stop the load. A rejection goes before a hold.
func (r *Report) verdict() error {
	for _, class := range []struct {
		action Action
		err    error
		verb   string
	}{{ActionReject, ErrRejected, "rejected"}, {ActionHold, ErrHeld, "held for review"}} {
		stopped := slices.DeleteFunc(slices.Clone(r.Changes), func(c Change) bool { return c.Action != class.action })
		if len(stopped) == 0 {
			continue
		}
		first, more := stopped[0], ""
		if len(stopped) > 1 {
			more = fmt.Sprintf(" (and %d more)", len(stopped)-1)
		}
		subject := "the schema"
		if first.Column != "" {
			subject = fmt.Sprintf("the change to column %q", first.Column)
		}
		if first.Source != "" {
			subject += fmt.Sprintf(" in %q", first.Source)
		}
		return fault.Mark(class.err, fmt.Errorf("nothing was loaded: %s is %s%s", subject, class.verb, more))
	}
	return nil
}
