package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
)

// A command is built anew for each run, since its flags and its run function share state.
type command struct {
	name, summary, about string
	// operands are those after the flags are taken out. The last may end in "...".
	operands []string
	examples []example
	groups   []flagGroup
	run      func(ctx context.Context, inv *invocation, operands []string) error
	// failed, if set, gives the JSON object of a failure that run had no chance to report.
	failed func(table string, err error) any
}

type example struct{ purpose, args string }

// A commandGroup is a section of the overview.
type commandGroup struct {
	title    string
	commands []*command
}

func commandGroups() []commandGroup {
	return []commandGroup{
		{"Load files", []*command{loadCommand(), planCommand(), runCommand()}},
		{"Read a table", []*command{schemaCommand(), scanCommand(), historyCommand()}},
		{"Control schema changes", controlCommands()},
		{"Maintain a table", upkeepCommands()},
		{"Carry changes downstream", downstreamCommands()},
		{"About lakemerge", []*command{completionCommand(), versionCommand(), helpCommand()}},
	}
}

func commands() (all []*command) {
	for _, group := range commandGroups() {
		all = append(all, group.commands...)
	}
	return all
}

// flags returns the command's own flags, and those that all have.
func (c *command) flags() (all []flag) {
	for _, group := range c.groups {
		all = append(all, group.flags...)
	}
	return append(all, commonFlags.flags...)
}

// commonFlags are read before the line is parsed, and only checked with it.
var commonFlags = flagGroup{"General", []flag{
	{name: "json", help: "print one JSON object, on failure too"},
	{"log-format", "FORMAT", "text or json: what standard error holds (default text)", func(value string) error {
		if value != "text" && value != "json" {
			return errors.New("give text or json")
		}
		return nil
	}},
	{name: "help", help: "show this help"},
}}

func findCommand(name string) (*command, error) {
	for _, cmd := range commands() {
		if cmd.name == name {
			return cmd, nil
		}
	}
	if near := nearest(name, commandNames()); near != "" {
		return nil, usagef("there is no command %q; did you mean %s?", name, near)
	}
	return nil, usagef("there is no command %q; see lakemerge --help", name)
}

// chooseCommand takes the command's name out of the arguments.
func chooseCommand(args []string) (*command, []string, error) {
	at := 0
	for ; at < len(args); at++ { // the flags that all commands have may come first
		if name, _, attached := strings.Cut(args[at], "="); name == "--log-format" && !attached {
			at++
		} else if name != "--json" && name != "--log-format" {
			break
		}
	}
	if at >= len(args) {
		return nil, nil, usagef("no command is given, as in: lakemerge load TABLE SOURCE...\nlakemerge --help lists the commands, with examples")
	}
	name := args[at]
	switch name {
	case "--help", "-h":
		name = "help"
	case "--version":
		name = "version"
	}
	cmd, err := findCommand(name)
	if err != nil && strings.HasPrefix(name, "-") {
		if near := nearest(name, []string{"--help", "--version", "--json"}); near != "" {
			err = usagef("there is no flag %s; did you mean %s?", name, near)
		} else {
			err = usagef("the command goes before %s; see lakemerge --help", name)
		}
	}
	return cmd, slices.Delete(slices.Clone(args), at, at+1), err
}

func (inv *invocation) execute(ctx context.Context, cmd *command, args []string) error {
	operands, help, err := cmd.parse(args)
	if help {
		inv.showHelp(cmd.help(inv.stdout))
		return nil
	}
	if len(operands) > 0 && slices.Contains(cmd.operands, "TABLE") {
		inv.table = operands[0]
	}
	if secret := inv.refuseSecrets(args); secret != nil {
		return secret
	}
	if err == nil {
		err = cmd.checkOperands(operands)
	}
	if err != nil {
		return err
	}
	return cmd.run(ctx, inv, operands)
}

func (c *command) parse(args []string) (operands []string, help bool, err error) {
	set := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.BoolVarP(&help, "help", "h", false, "")
	set.Bool("json", false, "")
	for _, f := range c.flags() {
		if f.value != "" {
			set.Func(f.name, "", f.set)
		} else if set.Lookup(f.name) == nil {
			set.BoolFunc(f.name, "", f.set)
		}
	}
	err = set.ParseAll(args, func(f *pflag.Flag, value string) error {
		next, _, _ := strings.Cut(value, "=")
		if name, isFlag := strings.CutPrefix(next, "--"); isFlag && set.Lookup(name) != nil {
			return usagef("--%s needs a value, and is followed by --%s", f.Name, name)
		}
		if err := f.Value.Set(value); err != nil {
			return usagef("--%s %q: %w", f.Name, value, err)
		}
		return nil
	})
	return set.Args(), help, c.explain(err, set)
}

// explain rewords the parser's errors.
func (c *command) explain(err error, set *pflag.FlagSet) error {
	if err == nil || errors.As(err, new(usageError)) {
		return err
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return usagef("--%s needs a value; see lakemerge %s --help", missing.GetFlag().Name, c.name)
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usagef("%w; see lakemerge %s --help", err, c.name)
	}
	dashes, name := "--", unknown.GetSpecifiedName()
	if short := unknown.GetSpecifiedShortnames(); short != "" {
		dashes = "-"
		name, _, _ = strings.Cut(short, "=")
	}
	if _, ofLoad := option.Find(name); ofLoad && c.name == "run" {
		return usagef("run has no flag --%s; put %[1]q in the job file, under defaults or in a table's entry", name)
	}
	var names []string
	set.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	if near := nearest(name, names); near != "" {
		return usagef("%s has no flag %s; did you mean --%s?", c.name, dashes+name, near)
	}
	return usagef("%s has no flag %s; see lakemerge %[1]s --help", c.name, dashes+name)
}

func (c *command) checkOperands(operands []string) error {
	for i, name := range c.operands {
		if i >= len(operands) && !strings.HasPrefix(name, "[") {
			return usagef("%s is missing; the call is: %s", strings.TrimSuffix(name, "..."), c.usage())
		}
	}
	if n := len(c.operands); len(operands) > n && (n == 0 || !strings.HasSuffix(c.operands[n-1], "...")) {
		return usagef("%q is one argument too many; the call is: %s", operands[n], c.usage())
	}
	if slices.Contains(operands, "") {
		return usagef("an argument is empty; the call is: %s", c.usage())
	}
	return nil
}

func (c *command) usage() string {
	return strings.Join(slices.Concat([]string{"lakemerge", c.name}, c.operands, []string{"[flags]"}), " ")
}
