package merge

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	a.report.Created, a.report.After = a.snapshot == nil, new(a.metadata)
	a.warnOfProtocol()
	a.warnOfNames()
	a.stored = protocol.StructOf(slices.Clip(a.schema.Fields)...)
	if id, version := a.metadata.RowTrackingColumns(); id != "" && a.snapshot != nil && (a.Mode == ModeMerge || len(a.rewrites) > 0) {
		long := protocol.Of(protocol.Long)
		a.stored.Fields = append(a.stored.Fields, protocol.Optional(id, long), protocol.Optional(version, long))
	}
	return a.sources.Bind(a.stored)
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
