package plan

import (
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// planExpressions refuses a load that has forgotten a --derive or a --where, and has the table
// remember those of this one.
func (d *loadDraft) planExpressions() error {
	record, err := derive.ReadRecord(d.Metadata.Configuration)
	if err != nil {
		return err
	}
	expressions := d.spec.Reading.Derive
	if d.Mode.ReadsRows() {
		if err := record.Check(expressions, d.sourceFields()); err != nil {
			return err
		}
	}
	text := record.After(expressions, d.Schema).Encode()
	switch {
	case expressions == nil:
	case !d.Base.Exists() && text != "":
		d.Target.Properties = d.Target.Properties.With(derive.RecordKey, text)
	case text != "":
		d.Metadata.Configuration = d.Metadata.Configuration.With(derive.RecordKey, text)
	default:
		d.Metadata.Configuration = maps.Clone(d.Metadata.Configuration)
		delete(d.Metadata.Configuration, derive.RecordKey)
	}
	return nil
}

func (d *loadDraft) sourceFields() derive.Fields {
	sources, wasDropped := d.Load.Sources.Sources(), d.Table().WasDropped()
	return derive.Fields{
		Table: d.Schema,
		Takes: func(path reshape.Path) bool {
			hasIt := func(s evolve.Source) bool { return reshape.Follow(s.Schema, path) != nil }
			return slices.ContainsFunc(sources, hasIt)
		},
		LeavesOut:  func(path reshape.Path) bool { return !d.spec.Reading.Rules.KeepsPath(path) },
		WasDropped: func(path reshape.Path) bool { return wasDropped(path) && !d.Mode.Recreates() },
	}
}
