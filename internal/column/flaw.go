package column

import (
	"encoding/hex"
	"slices"
)

// A Flaw is a value of a file that no Delta value holds exactly. A reader that is asked for its
// flaws goes on after each, with a stand-in that must not be stored.
type Flaw struct {
	Err ValueError
	// Leaf is the file's, and Index counts the values of that leaf in the row.
	Leaf, Index int
	// Undecodable is set for a string that is not UTF-8, whose Value may be cut short.
	Undecodable []byte
}

// Text spells the whole value. The bytes of a string are in hexadecimal, as a binary's are.
func (f Flaw) Text() string {
	if f.Undecodable != nil {
		return hex.EncodeToString(f.Undecodable)
	}
	return f.Err.Value
}

// IndexInRow returns how many values come before an entry in its row.
func (v *Vector) IndexInRow(entry int) int {
	start := entry
	for v.MaxRep > 0 && v.Rep[start] != 0 {
		start--
	}
	return Count(v.Def[start:entry], v.MaxDef)
}

// NextValue returns the first entry, from one on, that has a value.
func (v *Vector) NextValue(entry int) int { return entry + slices.Index(v.Def[entry:], v.MaxDef) }

// AppendStandIn appends a value in the place of a Flaw.
func (v *Values) AppendStandIn() { v.AppendBytes(make([]byte, v.Width())) }
