package option

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/lakemerge/lakemerge/merge"
)

// A Setter applies one occurrence of an option. Lists and pairs add to earlier ones; other values
// replace them.
type Setter func(value string) error

// ErrEmpty refuses an empty value, which is most often a variable that was not set, and must not
// pass for the default.
var ErrEmpty = errors.New("the value is empty")

// String takes any text but the empty one.
func String[T ~string](target *T) Setter {
	return func(value string) error {
		if value == "" {
			return ErrEmpty
		}
		*target = T(value)
		return nil
	}
}

// Condition takes one expression. A second one is refused, since it may be meant to add to the
// first, and in its place would take other rows.
func Condition(target *string) Setter {
	return func(value string) error {
		if *target != "" && *target != value {
			return errors.New("there is a condition already; join the two with AND or OR")
		}
		return String(target)(value)
	}
}

// Switch takes true or false.
func Switch(target *bool) Setter {
	return func(value string) (err error) {
		if *target, err = strconv.ParseBool(value); err != nil {
			return errors.New("it takes no value, or true or false")
		}
		return nil
	}
}

// Count takes a whole number that is not negative. Its target stays nil unless it is given.
func Count[T int | int64](target **T) Setter {
	return func(value string) error {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < 0 {
			return errors.New("give a whole number, 0 or more")
		}
		*target = new(T(n))
		return nil
	}
}

// Positive takes a whole number above 0.
func Positive[T int | int64](target *T) Setter {
	return func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n <= 0 {
			return errors.New("give a whole number, 1 or more")
		}
		*target = T(n)
		return nil
	}
}

// Size takes a number of bytes above 0.
func Size(target *int64) Setter {
	return func(value string) (err error) {
		*target, err = parseSize(value)
		if err == nil && *target == 0 {
			return errors.New("the size must be above 0")
		}
		return err
	}
}

// Limit is a Size that may be 0.
func Limit(target *int64) Setter {
	return func(value string) error {
		limit, err := parseSize(value)
		*target = max(limit, 1) // a job takes 0 for the default, and no data file is as small as a byte
		return err
	}
}

var sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?b?)|b)?$`)

// parseSize reads bytes. KB to TB count in thousands; KiB to TiB, and a letter alone, in 1024s.
func parseSize(value string) (int64, error) {
	parts := sizeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(value)))
	if parts == nil {
		return 0, errors.New("give a size such as 256MiB, 1GB or 1024")
	}
	amount, _ := new(big.Rat).SetString(parts[1])
	step := big.NewRat(1024, 1)
	if parts[3] == "b" {
		step = big.NewRat(1000, 1)
	}
	for range strings.Index(" kmgt", parts[2]) {
		amount.Mul(amount, step)
	}
	bytes := new(big.Int).Quo(amount.Num(), amount.Denom())
	if !bytes.IsInt64() {
		return 0, errors.New("the size is too large")
	}
	return bytes.Int64(), nil
}

func duration(target *time.Duration) Setter {
	return func(value string) (err error) {
		*target, err = ParseDuration(value)
		return err
	}
}

var daysOrWeeks = regexp.MustCompile(`[\d.]+[dw]`)

// ParseDuration reads Go's durations, with days and weeks besides.
func ParseDuration(value string) (time.Duration, error) {
	if strings.Contains(value, "M") {
		return 0, errors.New("that unit could be months or minutes; " +
			"give days, as in 180d, or minutes, as in 30m")
	}
	value = strings.ToLower(strings.TrimSpace(value))
	inHours := daysOrWeeks.ReplaceAllStringFunc(value, func(part string) string {
		n, err := strconv.ParseFloat(part[:len(part)-1], 64)
		if err != nil {
			return part
		}
		if strings.HasSuffix(part, "w") {
			n *= 7
		}
		return strconv.FormatFloat(24*n, 'f', -1, 64) + "h"
	})
	length, err := time.ParseDuration(inHours)
	if err != nil || length < 0 {
		return 0, errors.New("give a time with its unit, such as 168h, 7d or 2w")
	}
	return length, nil
}

// List takes items between commas.
func List(target *[]string) Setter { return list(target, "", "") }

func list(target *[]string, opening, closing string) Setter {
	return func(value string) error {
		items, err := split(value, opening, closing)
		*target = append(*target, items...)
		return err
	}
}

// joined is List for a field that holds its items as one text.
func joined(target *string) Setter {
	return func(value string) error {
		items, err := split(value, "", "")
		for _, item := range items {
			if *target != "" {
				*target += ","
			}
			*target += strings.ReplaceAll(item, ",", `\,`)
		}
		return err
	}
}

// split cuts a list at its commas, and drops the spaces around them. `\,` is a comma inside an
// item, and so is one between the given brackets.
func split(value, opening, closing string) ([]string, error) {
	var items []string
	start, depth := 0, 0
	for i, c := range []byte(value) {
		switch {
		case strings.IndexByte(opening, c) >= 0 && strings.ContainsAny(value[i:], closing):
			depth++
		case strings.IndexByte(closing, c) >= 0:
			depth = max(depth-1, 0)
		case c == ',' && depth == 0 && !strings.HasSuffix(value[:i], `\`):
			items = append(items, value[start:i])
			start = i + 1
		}
	}
	items = append(items, value[start:])
	for i, item := range items {
		if len(items) > 1 {
			item = strings.TrimSpace(item)
		}
		if item == "" {
			return nil, errors.New("the value, or an item between its commas, is empty")
		}
		items[i] = strings.ReplaceAll(item, `\,`, ",")
	}
	return items, nil
}

// each takes every value as one item.
func each(target *[]string) Setter {
	return func(value string) error {
		*target = append(*target, value)
		return nil
	}
}

// A Put takes one pair of a value.
type Put func(key, value string) error

// Into adds each pair to a map, unless its key has another value.
func Into[K, V ~string](pairs *map[K]V) Put {
	return func(key, value string) error {
		if earlier, ok := (*pairs)[K(key)]; ok && earlier != V(value) {
			return fmt.Errorf("%q is already given as %q", key, earlier)
		}
		if *pairs == nil {
			*pairs = map[K]V{}
		}
		(*pairs)[K(key)] = V(value)
		return nil
	}
}

// Pair takes one pair, which its first equals sign splits. Form says how to write it.
func Pair(form string, put Put) Setter {
	return func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return errors.New("write it as " + form)
		}
		return put(key, value)
	}
}

// Properties takes one KEY=VALUE.
func Properties(target *map[string]string) Setter {
	put := func(key, value string) error { return Into(target)(strings.TrimSpace(key), value) }
	set := Pair("KEY=VALUE, such as delta.appendOnly=true", put)
	return func(pair string) error { return set(strings.TrimLeftFunc(pair, unicode.IsSpace)) }
}

// insideString matches what precedes an equals sign in a call's string, such as a salt in Base64.
var insideString = regexp.MustCompile("^[^`]*\\(.*['\"]")

func derived(target *[]merge.DerivedColumn) Setter {
	const form = "NAME=EXPR, such as day=CAST(at AS DATE)"
	return Pair(form, func(name, expr string) error {
		if insideString.MatchString(name) {
			return errors.New("write it as " + form)
		}
		*target = append(*target, merge.DerivedColumn{Name: strings.TrimSpace(name), Expr: expr})
		return nil
	})
}

// Types takes COL=TYPE pairs. A type has commas only inside brackets.
func Types(put Put) Setter { return pairs("COL=TYPE, such as price=decimal(10,2)", "(<", ")>", put) }

// Renames takes OLD=NEW pairs.
func Renames(target *map[string]string) Setter {
	return pairs("OLD=NEW, such as note=notes", "", "", Into(target))
}

// pairs splits each item of a list at its last equals sign, since a column's name may have one.
func pairs(form, opening, closing string, put Put) Setter {
	isNoPair := func(item string) bool { return strings.LastIndex(item, "=") <= 0 || strings.HasSuffix(item, "=") }
	return func(value string) error {
		items, err := split(value, opening, closing)
		if slices.ContainsFunc(items, isNoPair) {
			return errors.New("write it as " + form)
		}
		for _, item := range items {
			at := strings.LastIndex(item, "=")
			if err := put(item[:at], strings.TrimSpace(item[at+1:])); err != nil {
				return err
			}
		}
		return err
	}
}

func actions(target *map[merge.ChangeKind]merge.Action) Setter {
	return func(value string) error {
		items, err := split(strings.ToLower(value), "", "")
		for _, item := range items {
			kind, action, _ := strings.Cut(item, "=")
			kind, action = strings.TrimSpace(kind), strings.TrimSpace(action)
			if kind == "" || action == "" {
				return errors.New("write it as KIND=ACTION, such as narrow=upcast")
			}
			if err := Into(target)(kind, action); err != nil {
				return err
			}
		}
		return err
	}
}

func footer(text *merge.TextOptions) Setter {
	return func(value string) error {
		lines := new(0)
		err := Count(&lines)(value)
		text.SkipFooter, text.NoFooter = *lines, *lines == 0
		return err
	}
}

func shard(j *merge.Job) Setter {
	return func(value string) error {
		index, count, _ := strings.Cut(value, "/")
		i, indexErr := strconv.Atoi(index)
		n, countErr := strconv.Atoi(count)
		if indexErr != nil || countErr != nil {
			return errors.New("write it as I/N, such as 0/4")
		}
		j.Shard = &merge.Shard{Index: i, Count: n}
		return nil
	}
}

func deleteMarker(j *merge.Job) Setter {
	return func(value string) error {
		name, values, _ := strings.Cut(value, "=")
		marks, err := split(values, "", "")
		switch {
		case name == "" || err != nil:
			return errors.New("write it as COL=V1[,V2], such as op=D")
		case j.DeleteWhen == nil:
			j.DeleteWhen = &merge.DeleteMarker{Column: name}
		case !strings.EqualFold(j.DeleteWhen.Column, name):
			return fmt.Errorf("column %q already marks deletions, and only one can", j.DeleteWhen.Column)
		}
		j.DeleteWhen.Values = append(j.DeleteWhen.Values, marks...)
		return nil
	}
}
