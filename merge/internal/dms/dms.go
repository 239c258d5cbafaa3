// Package dms knows how AWS Database Migration Service names its files and marks their rows.
package dms

import (
	"regexp"
	"strings"
)

// OpColumn says what a row does. It is the first cell of a delimited row.
const OpColumn = "Op"

// The values of OpColumn.
const (
	Insert = "I"
	Update = "U"
	Delete = "D"
)

// SequenceDigits is the length of AR_H_CHANGE_SEQ, the number that a task may give each change.
const SequenceDigits = 35

// IsOp reports whether a text is a value of OpColumn.
func IsOp(text string) bool { return text == Insert || text == Update || text == Delete }

var (
	fullLoadName = regexp.MustCompile(`^LOAD[0-9A-Fa-f]{8}(\.|$)`)
	// The second has three decimals or four. Whoever passes the file on may add to its name.
	changeTime = regexp.MustCompile(`(?:^|\D)(\d{8}-\d{9,10})(?:\D|$)`)
	shortTime  = regexp.MustCompile(`^\d{8}-\d{9}\.`)
)

// IsFullLoad reports whether a path is that of a part of the table's first copy.
func IsFullLoad(path string) bool {
	name := baseName(path)
	return strings.HasPrefix(name, "LOAD") && fullLoadName.MatchString(name)
}

// Time returns the time in a change file's name, as text that sorts rightly, or "" if it has none.
func Time(path string) string {
	found := changeTime.FindStringSubmatch(baseName(path))
	if found == nil {
		return ""
	}
	return (found[1] + "0")[:len("20260131-1015001230")]
}

// PadTime gives the time in a change file's name four decimals, so that it sorts as a number.
// It returns any other name as it is.
func PadTime(name string) string {
	const end = len("20260131-101500123")
	if len(name) > end && name[end] == '.' && shortTime.MatchString(name) {
		return name[:end] + "0" + name[end:]
	}
	return name
}

// IsTransactions reports whether a path is that of a file that the setting PreserveTransactions
// gives, in which each row names its table.
func IsTransactions(path string) bool { return strings.HasPrefix(baseName(path), "CDC_TXN-") }

func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }
