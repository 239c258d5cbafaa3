package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const flagsIntroduction = `# Flags

<!-- Generated: go test ./cmd/lakemerge -run TestFlagsPage -update -->

These are the flags of each command. [The command line](cli.md) says how to write their values.
`

// TestFlagsPage holds the manual's tables of flags to the commands. With -update it writes them.
func TestFlagsPage(t *testing.T) {
	const path = "../../docs/flags.md"
	page := flagsPage(newRoot())
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if readText(t, path) != page {
		t.Errorf("%s differs from the commands' flags; run this test with -update", path)
	}
}

func flagsPage(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(flagsIntroduction)
	load, _, _ := root.Find([]string{"load"})
	for _, group := range flagGroups(load) {
		title := "load: " + group.Name()
		if group.Name() == generalGroup {
			title = "All commands"
		}
		page.WriteString("\n## " + title + "\n" + flagTable(flagsIn(group)))
	}
	for _, group := range root.Groups() {
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd != load {
				page.WriteString(flagsSection(cmd, load))
			}
		}
	}
	return page.String()
}

// flagsSection only names the flags that a command has in common with load.
func flagsSection(cmd, load *cobra.Command) string {
	var own []*pflag.Flag
	var shared []string
	for _, f := range flagsIn(flagGroups(cmd)...) {
		switch same := load.Flags().Lookup(f.Name); {
		case same == nil || same.Usage != f.Usage:
			own = append(own, f)
		case f.Value.(flagValue).group != generalGroup:
			shared = append(shared, "`--"+f.Name+"`")
		}
	}
	if own == nil {
		return ""
	}
	section := fmt.Sprintf("\n## %s\n\n`lakemerge %s`: %s.", cmd.Name(), cmd.Use, cmd.Short)
	switch {
	case !slices.ContainsFunc(flagsIn(load.Flags()), func(f *pflag.Flag) bool { return cmd.Flags().Lookup(f.Name) == nil }):
		section += " It also takes all the flags of `load`."
	case shared != nil:
		section += " It also takes these flags of `load`: " + strings.Join(shared, ", ") + "."
	}
	return section + "\n" + flagTable(own)
}

func flagsIn(sets ...*pflag.FlagSet) (flags []*pflag.Flag) {
	for _, set := range sets {
		set.VisitAll(func(f *pflag.Flag) { flags = append(flags, f) })
	}
	return flags
}

// codeInHelp matches what Markdown would misread, or is better set as code.
var codeInHelp = regexp.MustCompile(`--[a-z-]+|\\\w|\S+\|\S+|\b_\w+|\$\{\w+\}`)

func flagTable(flags []*pflag.Flag) string {
	var table strings.Builder
	table.WriteString("\n| Flag | Effect |\n|---|---|\n")
	for _, f := range flags {
		synopsis := strings.TrimSpace("--" + f.Name + " " + f.Value.(flagValue).form)
		effect := codeInHelp.ReplaceAllString(f.Usage, "`$0`")
		fmt.Fprintf(&table, "| `%s` | %s |\n", synopsis, strings.NewReplacer("|", `\|`, "\n", " ").Replace(effect))
	}
	return table.String()
}
