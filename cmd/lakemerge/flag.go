package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/merge"
)

// The titles in the help of a command's flags, if it has few, and of those that all commands have.
const (
	ownGroup     = "Flags"
	generalGroup = "General"
)

// A flag's form shows what its value looks like, as in COL=TYPE. A switch has no form.
type flag struct {
	name, form, help string
	set              option.Setter
}

// addFlags gives a command flags, which its help lists under the group's title.
func addFlags(cmd *cobra.Command, group string, flags ...flag) {
	cmd.Flags().SortFlags = false
	for _, f := range flags {
		added := cmd.Flags().VarPF(flagValue{f, group, cmd}, f.name, "", f.help)
		if f.form == "" {
			added.NoOptDefVal = "true"
		}
	}
}

// A flagValue makes a flag a pflag.Value.
type flagValue struct {
	flag
	group string
	cmd   *cobra.Command
}

// Set refuses another flag as the value, which is what an unset shell variable leaves.
func (v flagValue) Set(value string) error {
	next, _, _ := strings.Cut(value, "=")
	if name, ok := strings.CutPrefix(next, "--"); ok && v.cmd.Flags().Lookup(name) != nil {
		return usagef("--%s needs a value, and is followed by --%s", v.name, name)
	}
	return v.set(value)
}

func (v flagValue) Type() string   { return cmp.Or(v.form, "bool") }
func (v flagValue) String() string { return "" }

// GetSlice has cobra complete a flag that the line has already, since many may be repeated.
func (v flagValue) GetSlice() []string { return nil }

// addGeneralFlags keeps no values, since run reads --json and --log-format before any parsing.
func addGeneralFlags(cmd *cobra.Command) {
	cmd.Flags().Bool("json", false, "print one JSON object, on failure too")
	addFlags(cmd, generalGroup, flag{"log-format", "FORMAT",
		"text or json: what standard error holds (default text)", checkLogFormat})
	cmd.Flags().BoolP("help", "h", false, "show this help")
}

func checkLogFormat(value string) error {
	if value != "text" && value != "json" {
		return errors.New("give text or json")
	}
	return nil
}

// flagNames returns the names of a command's flags, sorted.
func flagNames(cmd *cobra.Command) (names []string) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	slices.Sort(names)
	return names
}

func switchFlag(name, help string, target *bool) flag {
	return flag{name, "", help, option.Switch(target)}
}

// countFlag leaves its target nil unless the flag is given.
func countFlag(name, help string, target **int64) flag {
	return flag{name, "N", help, option.Count(target)}
}

func listFlag(name, form, help string, target *[]string) flag {
	return flag{name, form, help, option.List(target)}
}

// loadFlag returns a flag of load, for a command that keeps its value elsewhere.
func loadFlag(name string, set option.Setter) flag {
	o := option.ByName(new(merge.Job))[name]
	return flag{name, o.Value, o.Help, set}
}

// asksForJSON looks for --json without parsing, so that a line that does not parse is answered in
// JSON too.
func asksForJSON(args []string) (asks bool) {
	for _, arg := range beforeTerminator(args) {
		if name, value, _ := strings.Cut(arg, "="); name == "--json" {
			asks = !slices.Contains([]string{"false", "f", "0"}, strings.ToLower(value))
		}
	}
	return asks
}

// peekValue finds a flag's last value without parsing, for the flags that must work on a line that
// does not parse.
func peekValue(args []string, name string) (value string) {
	args = beforeTerminator(args)
	for i, arg := range args {
		if attached, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			value = attached
		} else if arg == "--"+name && i+1 < len(args) && !strings.HasPrefix(args[i+1], "--") {
			value = args[i+1]
		}
	}
	return value
}

func beforeTerminator(args []string) []string {
	if end := slices.Index(args, "--"); end >= 0 {
		return args[:end]
	}
	return args
}
