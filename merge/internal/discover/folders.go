package discover

import (
	"encoding/hex"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// A FolderValue is what a folder named name=value says about the rows below it.
type FolderValue struct {
	Name, Value string
	Null        bool
}

var escapeFolder = strings.NewReplacer("%", "%25", "/", "%2F", `\`, "%5C", "=", "%3D", ":", "%3A")

// String spells the folder's name.
func (v FolderValue) String() string {
	if v.Null {
		return escapeFolder.Replace(v.Name) + "=" + hiveNull
	}
	return escapeFolder.Replace(v.Name) + "=" + escapeFolder.Replace(v.Value)
}

// Contradict reports whether two files' folders give a column different values.
func Contradict(some, others []FolderValue) bool {
	return slices.ContainsFunc(some, func(a FolderValue) bool {
		return slices.ContainsFunc(others, func(b FolderValue) bool {
			return strings.EqualFold(a.Name, b.Name) && (a.Value != b.Value || a.Null != b.Null)
		})
	})
}

// folderCache parses each folder once.
type folderCache map[[3]string][]FolderValue

// values reads the folders of a file. Links can give it three paths: the canonical one, the one
// it was listed under, and the user's. All count, and the nearer to the user's, the more.
func (c folderCache) values(canonical, listed, name string) []FolderValue {
	var key [3]string
	key[0], _ = path.Split(canonical)
	key[1], _ = path.Split(listed)
	if !strings.Contains(name, "://") && !isFileURI(name) {
		key[2], _ = path.Split(filepath.ToSlash(name))
	}
	values, ok := c[key]
	if !ok {
		values = ParseFolders(path.Clean(key[0]) + "/" + path.Clean(key[1]) + "/" + path.Clean(key[2]))
		c[key] = values
	}
	return values
}

// ParseFolders reads a path's name=value folders, and lets the last of several with one name win.
// Like columns, names ignore case.
func ParseFolders(dir string) []FolderValue {
	var values []FolderValue
	for folder := range strings.SplitSeq(dir, "/") {
		name, text, ok := strings.Cut(folder, "=")
		isZip := strings.HasSuffix(strings.ToLower(text), ".zip!") // in the path of a member
		if !ok || name == "" || isZip {
			continue
		}
		value := FolderValue{Name: unescape(name), Null: text == hiveNull}
		if !value.Null {
			value.Value = unescape(text)
		}
		sameName := func(v FolderValue) bool { return strings.EqualFold(v.Name, value.Name) }
		if i := slices.IndexFunc(values, sameName); i >= 0 {
			values[i] = value
		} else {
			values = append(values, value)
		}
	}
	return slices.Clip(values)
}

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// unescape undoes Hive's %XX. A percent sign that starts no escape, as in "50%", stays;
// so does a name whose escapes do not spell UTF-8, since no writer made it that way.
func unescape(text string) string {
	plain := escape.ReplaceAllStringFunc(text, func(code string) string {
		b, _ := hex.DecodeString(code[1:])
		return string(b)
	})
	if !utf8.ValidString(plain) {
		return text
	}
	return plain
}

// FolderKey is equal for URIs whose folders give the same columns the same values.
func FolderKey(uri string) string {
	if !strings.Contains(uri, "=") {
		return ""
	}
	var pairs []string
	for _, v := range ParseFolders(path.Dir(filepath.ToSlash(uri))) {
		pairs = append(pairs, fmt.Sprintf("%q %q %t", strings.ToLower(v.Name), v.Value, v.Null))
	}
	slices.Sort(pairs)
	return strings.Join(pairs, "/")
}
