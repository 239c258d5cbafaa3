package main

import (
	"fmt"
	"time"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// A schemaStep is what one commit did to the schema.
type schemaStep struct {
	Version   int64          `json:"version"`
	Timestamp time.Time      `json:"timestamp"`
	Operation string         `json:"operation"`
	Changes   []schemaChange `json:"changes"`
}

// A schemaChange is one that happened, whichever engine made it. From and To are types, or for a rename names.
type schemaChange struct {
	Kind   string `json:"kind"`
	Column string `json:"column"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
}

func schemaSteps(versions []lake.SchemaVersion) []schemaStep {
	steps, before := make([]schemaStep, len(versions)), protocol.StructOf()
	for i, v := range versions {
		steps[i] = schemaStep{v.Version, v.Time.UTC(), v.Info.Operation, orEmpty(diffFields("", before, v.Schema))}
		before = v.Schema
	}
	return steps
}

// diffFields matches fields by physical name, which under column mapping outlives a renaming.
func diffFields(prefix string, before, after protocol.Type) (changes []schemaChange) {
	identity := func(f protocol.Field) string { return protocol.FoldName(f.PhysicalName()) }
	unmatched := make(map[string]protocol.Field, len(before.Fields))
	for _, f := range before.Fields {
		unmatched[identity(f)] = f
	}
	for _, f := range after.Fields {
		if old, ok := unmatched[identity(f)]; ok {
			delete(unmatched, identity(f))
			changes = append(changes, diffField(prefix+f.Name, old, f)...)
		} else {
			changes = append(changes, schemaChange{"add", prefix + f.Name, "", f.Type.String()})
		}
	}
	for _, f := range before.Fields {
		if _, gone := unmatched[identity(f)]; gone {
			changes = append(changes, schemaChange{"drop", prefix + f.Name, f.Type.String(), ""})
		}
	}
	return changes
}

func diffField(path string, before, after protocol.Field) (changes []schemaChange) {
	if before.Name != after.Name {
		changes = append(changes, schemaChange{"rename", path, before.Name, after.Name})
	}
	if before.Nullable != after.Nullable {
		words := map[bool]string{true: "nullable", false: "not null"}
		changes = append(changes, schemaChange{"nullability", path, words[before.Nullable], words[after.Nullable]})
	}
	switch from, to := before.Type, after.Type; {
	case from.Kind == to.Kind && from.IsNested():
		changes = append(changes, diffFields(path+".", from, to)...)
	case protocol.Widens(from, to):
		changes = append(changes, schemaChange{"widen", path, from.String(), to.String()})
	case !from.Equal(to):
		changes = append(changes, schemaChange{"retype", path, from.String(), to.String()})
	}
	return changes
}

func writeSchemaSteps(out *console.Stream, steps []schemaStep) {
	for _, step := range steps {
		title := fmt.Sprintf("version %d  %s  %s", step.Version, step.Timestamp.Format(time.RFC3339), console.Escape(step.Operation))
		out.Printf("%s\n", out.Paint(console.Bold, title))
		rows, styles := make([][]string, len(step.Changes)), make([]console.Style, len(step.Changes))
		for i, c := range step.Changes {
			switch c.Kind {
			case "add":
				rows[i], styles[i] = []string{"+ " + c.Column, c.To}, console.Green
			case "drop":
				rows[i], styles[i] = []string{"- " + c.Column, c.From}, console.Red
			case "rename":
				rows[i], styles[i] = []string{"~ " + c.Column, "renamed from " + c.From}, console.Yellow
			default:
				rows[i], styles[i] = []string{"~ " + c.Column, c.From + " → " + c.To}, console.Yellow
			}
		}
		for i, line := range console.Align(rows) {
			out.Printf("  %s\n", out.Paint(styles[i], line))
		}
		if len(rows) == 0 {
			out.Printf("  only the columns' order or metadata changed\n")
		}
	}
}
