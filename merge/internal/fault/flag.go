package fault

import (
	"strings"
	"unicode"

	"github.com/lakemerge/lakemerge/lake/column"
)

// Flag spells a remedy's option so that it can be pasted into a shell.
func Flag(name, value string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.=", r)
	}
	switch quoted := column.Printable(value); {
	case quoted != value:
		value = quoted
	case strings.ContainsFunc(value, special):
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return name + " " + value
}
