package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/console"
)

const (
	helpColumns  = 80
	introduction = "lakemerge loads files into Delta Lake tables while their schema drifts.\n"
	locations    = `  TABLE and SOURCE are local paths, or file://, s3://, az:// or abfss:// URIs.
  S3 is set up by the usual AWS variables and profiles; for MinIO, set
  AWS_ENDPOINT_URL as well. Azure is set up by the AZURE_STORAGE_ variables.
`
	exitCodes = `  0  done, or nothing new
  1  a storage fault, lost races or an interruption; run it again
  2  a wrong call, configuration or permission, or an unsupported table feature
  3  a schema change is rejected
  4  a schema change is held for review
  5  bad data
  On any exit but 0, the table's rows and schema are as they were.
`
)

func helpCommand() *command {
	return &command{
		name: "help", operands: []string{"[COMMAND]"}, summary: "show a command's flags and examples",
		about:    "Lists the commands, or shows one command's flags and examples.",
		examples: []example{{"Show all that a load can do", "load"}},
		run: func(_ context.Context, inv *invocation, operands []string) error {
			if len(operands) == 0 {
				inv.showHelp(overview(inv.stdout))
				return nil
			}
			cmd, err := findCommand(operands[0])
			if err == nil {
				inv.showHelp(cmd.help(inv.stdout))
			}
			return err
		},
	}
}

func (inv *invocation) showHelp(text string) {
	if inv.helped = true; inv.json {
		inv.answer(map[string]any{"help": text, "error": nil})
	} else {
		inv.stdout.Printf("%s", text)
	}
}

func section(out *console.Stream, title, body string) string {
	return "\n" + out.Paint(console.Bold, title+":") + "\n" + body
}

func overview(out *console.Stream) string {
	sections := []string{introduction, section(out, "Usage", "  lakemerge COMMAND [arguments] [flags]\n")}
	var examples strings.Builder
	for i, group := range commandGroups() {
		var list strings.Builder
		for j, cmd := range group.commands {
			fmt.Fprintf(&list, "  %-11s %s\n", cmd.name, cmd.summary)
			if i == 0 || j == 0 && slices.Contains(cmd.operands, "TABLE") { // the main job in full, and a taste of the rest
				examples.WriteString(cmd.shortExample())
			}
		}
		if list.Len() > 0 {
			sections = append(sections, section(out, group.title, list.String()))
		}
	}
	sections = append(sections, section(out, "Examples", examples.String()), section(out, "Locations", locations), section(out, "Exit codes", exitCodes))
	return strings.Join(sections, "")
}

// shortExample returns the first example that fits on a line, if any does.
func (c *command) shortExample() string {
	for _, e := range c.examples {
		if line := c.exampleLine(e); len(line) <= helpColumns+1 {
			return line
		}
	}
	return ""
}

func (c *command) exampleLine(e example) string {
	return "  " + strings.TrimSpace("lakemerge "+c.name+" "+e.args) + "\n"
}

func (c *command) help(out *console.Stream) string {
	var examples []string
	for _, e := range c.examples {
		examples = append(examples, "  # "+e.purpose+"\n"+c.exampleLine(e))
	}
	groups, indent := append(slices.Clip(c.groups), commonFlags), 0
	for _, group := range groups {
		for _, f := range group.flags {
			indent = max(indent, len(f.synopsis())+2)
		}
	}
	sections := []string{c.about, "\n", section(out, "Usage", "  "+c.usage()+"\n"), section(out, "Examples", strings.Join(examples, "\n"))}
	for _, group := range groups {
		sections = append(sections, section(out, group.title, group.help(indent)))
	}
	return strings.Join(sections, "")
}

func (f flag) synopsis() string { return strings.TrimRight("  --"+f.name+" "+f.value, " ") }

func (g flagGroup) help(indent int) string {
	var text strings.Builder
	for _, f := range g.flags {
		left := f.synopsis()
		for _, line := range wrap(f.help, helpColumns-indent) {
			fmt.Fprintf(&text, "%-*s%s\n", indent, left, line)
			left = ""
		}
	}
	return text.String()
}

func wrap(text string, columns int) (lines []string) {
	for line := range strings.SplitSeq(text, "\n") {
		for len(line) > columns && strings.Contains(line[:columns], " ") {
			at := strings.LastIndex(line[:columns+1], " ")
			lines, line = append(lines, line[:at]), line[at+1:]
		}
		lines = append(lines, line)
	}
	return lines
}
