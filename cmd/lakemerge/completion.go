package main

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/cmd/lakemerge/internal/option"
)

func completionCommand() *command {
	return &command{
		name: "completion", operands: []string{"SHELL"}, summary: "print the completion script for bash, zsh or fish",
		about: "Prints a script with which bash, zsh or fish completes commands, flags and values.",
		examples: []example{
			{"Install it for bash", "bash >~/.local/share/bash-completion/completions/lakemerge"},
			{"Install it for zsh", `zsh >"${fpath[1]}/_lakemerge"`},
			{"Install it for fish", "fish >~/.config/fish/completions/lakemerge.fish"},
		},
		run: func(_ context.Context, inv *invocation, operands []string) error {
			write, ok := map[string]func([]*command) string{"bash": bashCompletion, "fish": fishCompletion, "zsh": zshCompletion}[operands[0]]
			switch {
			case !ok:
				return usagef("there is no completion for %q; name bash, zsh or fish", operands[0])
			case inv.json:
				inv.answer(map[string]any{"shell": operands[0], "script": write(commands()), "error": nil})
			default:
				inv.stdout.Printf("%s", write(commands()))
			}
			return nil
		},
	}
}

func commandNames() (names []string) {
	for _, cmd := range commands() {
		names = append(names, cmd.name)
	}
	return names
}

// operandChoices returns the words that a command's operand may be, or nil if it is a path.
func (c *command) operandChoices() []string {
	switch {
	case slices.Contains(c.operands, "SHELL"):
		return []string{"bash", "fish", "zsh"}
	case slices.Contains(c.operands, "[COMMAND]"):
		return commandNames()
	}
	return nil
}

var (
	// Two words with "or" are a list only at the start; elsewhere it takes three.
	wordChoices = regexp.MustCompile(`((?:^|(?:[a-z-]+,\s)+)[a-z-]+,?\sor\s[a-z-]+)(?:$|[;:]|\s\()`)
	aside       = regexp.MustCompile(`, which [^,]*`)
	pairChoices = regexp.MustCompile(`(?m)^([a-z]+=)([a-z|]+)$`)
	separators  = regexp.MustCompile(`,?\sor\s|,\s`)
)

// choices returns the values that a flag's help lists, as in "append or merge" and "add=apply|hold".
func (f flag) choices() (words []string) {
	if f.value == "" || f.takesPath() {
		return nil
	}
	for _, pair := range pairChoices.FindAllStringSubmatch(f.help, -1) {
		for value := range strings.SplitSeq(pair[2], "|") {
			words = append(words, pair[1]+value)
		}
	}
	if list := wordChoices.FindStringSubmatch(aside.ReplaceAllString(f.help, "")); list != nil && words == nil {
		return separators.Split(list[1], -1)
	}
	return words
}

func (f flag) takesPath() bool { return option.IsPath(f.value) }

// hint is the beginning of a flag's help, for a menu.
func (f flag) hint() string {
	line, _, _ := strings.Cut(f.help, "\n")
	return strings.TrimSuffix(line, ":")
}
