package discover

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

const maxAlternatives = 4096

// choice is the innermost {a,b} of a pattern.
var choice = regexp.MustCompile(`\{[^{}/]*,[^{}/]*\}`)

func hasWildcard(text string) bool {
	return strings.ContainsAny(text, "*?[") || choice.MatchString(text)
}

// A namePattern matches one name by any of its alternatives, which are in the form of path.Match.
type namePattern []string

func parseName(text string) (namePattern, error) {
	var done namePattern
	for todo := []string{strings.ReplaceAll(text, "[!", "[^")}; len(todo) > 0; todo = todo[1:] {
		next := todo[0]
		if len(done)+len(todo) > maxAlternatives {
			return nil, errors.New("too many {a,b} alternatives; use * or several sources")
		}
		if at := choice.FindStringIndex(next); at != nil {
			for option := range strings.SplitSeq(next[at[0]+1:at[1]-1], ",") {
				todo = append(todo, next[:at[0]]+option+next[at[1]:])
			}
			continue
		}
		if _, err := path.Match(next, ""); err != nil {
			return nil, errors.New(`a malformed [range] or a stray backslash; write \[ for a plain bracket`)
		}
		done = append(done, next)
	}
	return done, nil
}

func (p namePattern) matches(name string) bool {
	return slices.ContainsFunc(p, func(alternative string) bool { return matches(alternative, name) })
}

// selects is matches, but takes a hidden name only if the pattern spells out its first character, as a shell does.
func (p namePattern) selects(name string, isDir bool) bool {
	if !isHidden(name, isDir) {
		return p.matches(name)
	}
	return slices.ContainsFunc(p, func(alternative string) bool {
		return strings.HasPrefix(alternative, name[:1]) && matches(alternative, name)
	})
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // parseName checked the pattern.
	return ok
}

// isHidden picks the names that writers give to markers and to unfinished files.
// A folder such as _region=eu holds data, as it does for Spark.
func isHidden(name string, isDir bool) bool {
	if strings.HasPrefix(name, "_") {
		return !isDir || !strings.Contains(name, "=")
	}
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "._COPYING_") || strings.HasSuffix(name, "_$folder$")
}

// A glob has a pattern for each level below a folder; nil stands for "**".
// A folder that it matches is taken whole, so the empty glob takes everything.
type glob []namePattern

// parseGlob takes names that each end with their slash, if they had one.
func parseGlob(names []string, percentEncoded bool) (glob, error) {
	var g glob
	for _, name := range names {
		name = strings.TrimSuffix(name, "/")
		if decoded, err := url.PathUnescape(name); percentEncoded && err == nil {
			name = decoded
		}
		switch name {
		case "", ".":
		case "..":
			return nil, errors.New(`".." after a wildcard; name the folder without it`)
		case "**":
			if len(g) == 0 || g[len(g)-1] != nil {
				g = append(g, nil)
			}
		default:
			pattern, err := parseName(name)
			if err != nil {
				return nil, err
			}
			g = append(g, pattern)
		}
	}
	return g, nil
}

// selects reports whether the glob takes the file with these names in its path.
func (g glob) selects(names []string) bool {
	if len(names) == 0 {
		return len(g) == 0
	}
	isDir := len(names) > 1
	switch {
	case len(g) > 0 && g[0] != nil:
		return g[0].selects(names[0], isDir) && g[1:].selects(names[1:])
	case len(g) > 0 && g[1:].selects(names):
		return true
	}
	return !isHidden(names[0], isDir) && g.selects(names[1:])
}

// skips reports whether no file that the glob takes can have this name in its path.
func (g glob) skips(name string) bool {
	return isHidden(name, true) && !slices.ContainsFunc(g, func(p namePattern) bool { return p.selects(name, true) })
}
