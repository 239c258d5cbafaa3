package plan

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// selectionKey is the table property that holds a selection, as JSON.
const selectionKey = "lakemerge.selection.v1"

// A selection is the names by which a table's loads have kept columns out of it.
type selection struct {
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// planSelection refuses a load that would bring in what earlier ones kept out, and has the table
// remember what this one does. fills tells the columns that no source brings.
func (d *loadDraft) planSelection(c nameCheck, fills func(name string) bool) error {
	var s selection
	text, isSet := d.Metadata.Configuration[selectionKey]
	if isSet && (json.Unmarshal([]byte(text), &s) != nil || slices.Contains(slices.Concat(s.Include, s.Exclude), "")) {
		return fault.Usage("the table's property %s is damaged; run alter --unset-property %[1]s first", selectionKey)
	}
	s.Exclude = slices.DeleteFunc(s.Exclude, func(name string) bool {
		return reshape.Find(c.table, name) != nil || reshape.HasName(d.spec.Include, name)
	})
	if err := s.check(c); err != nil {
		return err
	}
	d.remember(selectionKey, s.after(c, fills).encode())
	return nil
}

// after returns the selection that a load leaves.
func (s selection) after(c nameCheck, fills func(name string) bool) selection {
	expressions := c.spec.Reading.Derive
	needsNoRecord := func(name string) bool { // the record of expressions guards a masked column
		return reshape.Find(c.union, name) != nil || expressions.MayMask() && expressions.Masks(name)
	}
	s.Exclude = withNames(s.Exclude, slices.DeleteFunc(slices.Clone(c.spec.Exclude), needsNoRecord))
	// A load of only some of the table's columns says nothing of which others may come.
	taken := column.ByName(c.rules.Keeps(c.union))
	isPartial := slices.ContainsFunc(c.union.Fields, func(f protocol.Field) bool {
		return taken(f) < 0 && !fills(f.Name) && !expressions.Derives(f.Name)
	})
	if len(s.Include) > 0 || !isPartial {
		s.Include = withNames(s.Include, c.spec.Include)
	}
	return s
}

func withNames(names, more []string) []string {
	for _, name := range more {
		if !reshape.HasName(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (s selection) encode() string {
	if len(s.Include)+len(s.Exclude) == 0 {
		return ""
	}
	text, _ := json.Marshal(s) // strings always encode
	return string(text)
}

func (s selection) check(c nameCheck) error {
	for _, name := range s.Exclude {
		if reshape.HasName(c.spec.Exclude, name) {
			continue
		}
		if f := c.firstLetIn(conform.Options{Exclude: []string{name}}); f != nil {
			ifMeant := fault.Flag("--include", name)
			if len(c.spec.Include) == 0 {
				ifMeant = "--include '*' " + ifMeant
			}
			return forgottenSelection(fault.Flag("--exclude", name), f, ifMeant)
		}
	}
	if len(s.Include) == 0 || len(c.spec.Include) > 0 {
		return nil
	}
	if f := c.firstLetIn(conform.Options{Include: s.Include}); f != nil {
		var flags []string
		for _, name := range s.Include {
			flags = append(flags, fault.Flag("--include", name))
		}
		return forgottenSelection(strings.Join(flags, " "), f, "--include '*'")
	}
	return nil
}

// firstLetIn returns a new field that the load would store and other rules would not, or nil.
func (c nameCheck) firstLetIn(other conform.Options) *source.Field {
	rules, _ := conform.NewRules(other) // only an empty name fails
	kept := rules.Keeps(c.union)
	for _, f := range c.fields() {
		isKept := reshape.Follow(kept, f.Path) != nil
		if reshape.Follow(c.union, f.Path) == nil { // it may still be rescued
			isKept = rules.KeepsPath(f.Path)
		}
		if !isKept && c.isLoaded(f) && !c.isStored(f) {
			return &f
		}
	}
	return nil
}

func forgottenSelection(flags string, f *source.Field, ifMeant string) error {
	return fault.Usage("an earlier load of the table had %s, and without that the column %q of %s would be stored; "+
		"pass it again, or if this is meant, pass %s", flags, f.Path, f.File.Label(), ifMeant)
}
