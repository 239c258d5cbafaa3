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
	if expressions != nil {
		d.remember(derive.RecordKey, record.After(expressions, d.Schema).Encode())
	}
	return nil
}

// remember sets a property of lakemerge's own, or removes it if the text is empty.
func (d *loadDraft) remember(key, text string) {
	switch {
	case text == d.Metadata.Configuration[key]:
	case !d.Base.Exists():
		d.Target.Properties = d.Target.Properties.With(key, text)
	case text != "":
		d.Metadata.Configuration = d.Metadata.Configuration.With(key, text)
	default:
		d.Metadata.Configuration = maps.Clone(d.Metadata.Configuration)
		delete(d.Metadata.Configuration, key)
	}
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
