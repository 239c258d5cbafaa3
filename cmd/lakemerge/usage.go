package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
	"github.com/lakemerge/lakemerge/internal/typo"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage"
)

// A usageError is a mistake in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() []error { return []error{merge.ErrUsage, e.error} }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// checkCommand refuses an unknown command, and a command's own flag before its name. There cobra
// cannot tell a switch from a flag with a value, and might take an operand for the command.
func checkCommand(root *cobra.Command, args []string) error {
	flags := root.Flags()
	flags.SetInterspersed(false)
	err := flags.Parse(args) // its other errors come again when the command parses its flags
	if name, ok := unknownFlag(err); ok && !flags.Changed("help") {
		if near := nearest(name, []string{"--help", "--version", "--json"}); near != "" {
			return usagef("there is no flag %s; did you mean %s?", name, near)
		}
		return usagef("the command goes before %s; see lakemerge --help", name)
	}
	if flags.NArg() == 0 {
		return nil
	}
	if flags.Changed("version") {
		return usagef("the command goes before --version; see lakemerge --help")
	}
	_, err = findCommand(root, flags.Arg(0))
	return err
}

func findCommand(root *cobra.Command, name string) (*cobra.Command, error) {
	names := subcommandNames(root)
	if slices.Contains(names, name) {
		cmd, _, err := root.Find([]string{name})
		return cmd, err
	}
	if near := nearest(name, names); near != "" {
		return nil, usagef("there is no command %q; did you mean %s?", name, near)
	}
	return nil, usagef("there is no command %q; see lakemerge --help", name)
}

func subcommandNames(root *cobra.Command) (names []string) {
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			names = append(names, cmd.Name())
		}
	}
	return names
}

// checkOperands holds the operands to the command's usage line, in which [NAME] is optional and
// NAME... repeats.
func (inv *invocation) checkOperands(cmd *cobra.Command, operands []string) error {
	if err := inv.acceptArguments(cmd); err != nil {
		return err
	}
	names := strings.Fields(cmd.Use)[1:]
	var mistake string
	switch {
	case len(operands) < len(names) && !strings.HasPrefix(names[len(operands)], "["):
		mistake = strings.TrimSuffix(names[len(operands)], "...") + " is missing"
	case len(operands) > len(names) && !strings.Contains(cmd.Use, "..."):
		mistake = fmt.Sprintf("%q is one argument too many", operands[len(names)])
	case slices.Contains(operands, ""):
		mistake = "an argument is empty"
	default:
		return nil
	}
	return usagef("%s; the call is: %s", mistake, cmd.UseLine())
}

// acceptArguments keeps the TABLE operand, which the JSON and the metrics of a wrong call name too.
// It ends a run before any report, metric or commit can repeat a URI that holds a secret.
func (inv *invocation) acceptArguments(cmd *cobra.Command) error {
	if strings.Contains(cmd.Use, " TABLE") {
		inv.table = cmd.Flags().Arg(0)
	}
	for _, arg := range inv.args {
		if shown := storage.Redact(arg); shown != arg && strings.Contains(arg, ":/") {
			inv.table = storage.Redact(inv.table)
			return usagef("%q holds a password or a signature; leave that out, "+
				"and set AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_ACCOUNT_KEY for Azure, "+
				"GOOGLE_APPLICATION_CREDENTIALS for GCS, "+
				"or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for S3", shown)
		}
	}
	return nil
}

// flagError rewords pflag's errors, so that each says what to do.
func (inv *invocation) flagError(cmd *cobra.Command, err error) error {
	if help, _ := cmd.Flags().GetBool("help"); help {
		return pflag.ErrHelp
	}
	if err := inv.acceptArguments(cmd); err != nil {
		return err
	}
	if usage, ok := errors.AsType[usageError](err); ok {
		return usage
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		name := invalid.GetFlag().Name
		if name == "derive" { // its value may hold a salt
			return usagef("--derive: %w", invalid.Unwrap())
		}
		return usagef("--%s %q: %w", name, invalid.GetValue(), invalid.Unwrap())
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return usagef("--%s needs a value; see %s --help", missing.GetFlag().Name, cmd.CommandPath())
	}
	if name, ok := unknownFlag(err); ok {
		return noSuchFlag(cmd, name)
	}
	return usagef("%w; see %s --help", err, cmd.CommandPath())
}

// unknownFlag returns the flag that pflag did not know, with the dashes that it was given.
func unknownFlag(err error) (name string, ok bool) {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return "", false
	}
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		name, _, _ = strings.Cut(letters, "=")
		return "-" + name, true
	}
	return "--" + unknown.GetSpecifiedName(), true
}

func noSuchFlag(cmd *cobra.Command, given string) error {
	name := strings.TrimLeft(given, "-")
	if _, ofLoad := option.ByName(new(merge.Job))[name]; ofLoad && cmd.Name() == "run" {
		return usagef("run has no flag --%s; "+
			"put %[1]q in the job file, under defaults or in a table's entry", name)
	}
	if near := nearest(name, flagNames(cmd)); near != "" {
		return usagef("%s has no flag %s; did you mean --%s?", cmd.Name(), given, near)
	}
	return usagef("%s has no flag %s; see %s --help", cmd.Name(), given, cmd.CommandPath())
}

// nearest returns the choice that a mistyped or unfinished word most likely meant, or "" if none
// is close. Cobra suggests only commands; this serves flags and the keys of job files too.
func nearest(word string, choices []string) string {
	word = strings.ToLower(word)
	allowed := min(len(strings.TrimLeft(word, "-"))/3, 3)
	best, least := "", allowed+1
	for _, choice := range choices {
		distance := typo.Distance(word, choice)
		cutShort := len(word) >= 3 && strings.HasPrefix(choice, word)
		extended := len(choice) > 3 && strings.HasPrefix(word, choice)
		if cutShort || extended {
			distance = min(distance, allowed)
		}
		if distance < least {
			best, least = choice, distance
		}
	}
	return best
}

// closest is like nearest, but has an answer however far off the word is.
func closest(word string, choices []string) string {
	word = word[:min(len(word), 64)]
	if near := nearest(word, choices); near != "" {
		return near
	}
	return slices.MinFunc(choices, func(a, b string) int {
		return cmp.Compare(typo.Distance(word, a), typo.Distance(word, b))
	})
}
