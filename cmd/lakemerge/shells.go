package main

import (
	"fmt"
	"strings"
)

func singleQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// bashScript needs neither the bash-completion package nor a bash newer than macOS's.
// Bash splits words at "=", so they are joined again, and the replies are cut to the part that bash replaces.
const bashScript = `# bash completion for lakemerge
_lakemerge() {
	local words=("${COMP_WORDS[0]}") word flag command= flags= values=none i
	for ((i = 1; i <= COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == = || ${COMP_WORDS[i - 1]} == = ]]; then
			words[${#words[@]} - 1]+=${COMP_WORDS[i]}
		else
			words+=("${COMP_WORDS[i]}")
		fi
	done
	word=${words[${#words[@]} - 1]}
	words=("${words[@]:0:${#words[@]}-1}")
	flag=${words[${#words[@]} - 1]}
	if [[ $word == --*=* ]]; then
		flag=${word%%%%=*} word=${word#*=}
	fi
	for ((i = ${#words[@]} - 1; i > 0; i--)); do
		[[ ${words[i]} == -* || ${words[i - 1]} == --log-format ]] || command=${words[i]}
	done

	case $command in
%s	esac
	case $command:$flag in
%s	*) [[ $word != -* ]] || values=$flags ;;
	esac

	COMPREPLY=()
	if [[ $values != none ]]; then
		compopt +o default 2>/dev/null
		for i in $values; do
			[[ $i != "$word"* ]] || COMPREPLY+=("${i#"${word%%"${word##*=}"}"}")
		done
	fi
	return 0
}
complete -o default -F _lakemerge lakemerge
`

func bashCompletion(all []*command) string {
	var byCommand, byFlag strings.Builder
	fmt.Fprintf(&byCommand, "\t'') flags='--help --version' values='%s' ;;\n", strings.Join(commandNames(), " "))
	for _, cmd := range all {
		var names []string
		for _, f := range cmd.flags() {
			if names = append(names, "--"+f.name); f.takesPath() {
				fmt.Fprintf(&byFlag, "\t%s:--%s) values=none ;;\n", cmd.name, f.name)
			} else if f.value != "" {
				fmt.Fprintf(&byFlag, "\t%s:--%s) values='%s' ;;\n", cmd.name, f.name, strings.Join(f.choices(), " "))
			}
		}
		fmt.Fprintf(&byCommand, "\t%s) flags='%s'", cmd.name, strings.Join(names, " "))
		if choices := cmd.operandChoices(); choices != nil {
			fmt.Fprintf(&byCommand, " values='%s'", strings.Join(choices, " "))
		}
		byCommand.WriteString(" ;;\n")
	}
	return fmt.Sprintf(bashScript, &byCommand, &byFlag)
}

// zshScript works both as a file in fpath and when it is sourced.
const zshScript = `#compdef lakemerge
_lakemerge() {
	local -a described=(
%s	)
	if ((CURRENT == 2)); then
		_describe command described
		return
	fi
	shift words
	((CURRENT--))
	case $words[1] in
%s	esac
}
if [[ $funcstack[1] == _lakemerge ]]; then
	_lakemerge "$@"
else
	compdef _lakemerge lakemerge
fi
`

func zshCompletion(all []*command) string {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	completer := func(choices []string, path bool) string {
		switch {
		case choices != nil:
			return "(" + strings.Join(choices, " ") + ")"
		case path:
			return "_files"
		}
		return " "
	}
	var list, byCommand strings.Builder
	for _, cmd := range all {
		fmt.Fprintf(&list, "\t\t%s\n", singleQuote(cmd.name+":"+cmd.summary))
		fmt.Fprintf(&byCommand, "\t%s) _arguments -S", cmd.name)
		for _, f := range cmd.flags() {
			spec := "*--" + f.name + "[" + escape(f.hint()) + "]"
			if f.value != "" {
				spec = "*--" + f.name + "=[" + escape(f.hint()) + "]:" + escape(f.value) + ":" + completer(f.choices(), f.takesPath())
			}
			fmt.Fprintf(&byCommand, " \\\n\t\t%s", singleQuote(spec))
		}
		fmt.Fprintf(&byCommand, " \\\n\t\t%s ;;\n", singleQuote("*:argument:"+completer(cmd.operandChoices(), true)))
	}
	return fmt.Sprintf(zshScript, &list, &byCommand)
}

func fishCompletion(all []*command) string {
	escape := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	var script strings.Builder
	script.WriteString("# fish completion for lakemerge\n" +
		"function __lakemerge_is\n\tset -l words (commandline -opc)\n\ttest \"$words[2]\" = \"$argv[1]\"\nend\n")
	for _, cmd := range all {
		fmt.Fprintf(&script, "complete -c lakemerge -n __lakemerge_is -f -a %s -d '%s'\n", cmd.name, escape(cmd.summary))
		within := "complete -c lakemerge -n '__lakemerge_is " + cmd.name + "'"
		if choices := cmd.operandChoices(); choices != nil {
			fmt.Fprintf(&script, "%s -f -a '%s'\n", within, strings.Join(choices, " "))
		}
		for _, f := range cmd.flags() {
			var value string
			if f.takesPath() {
				value = " -r -F"
			} else if f.value != "" {
				value = " -x -a '" + strings.Join(f.choices(), " ") + "'"
			}
			fmt.Fprintf(&script, "%s -l %s%s -d '%s'\n", within, f.name, value, escape(f.hint()))
		}
	}
	return script.String()
}
