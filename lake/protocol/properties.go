package protocol

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The keys of table properties that callers act on.
const (
	PropAppendOnly         = "delta.appendOnly"
	PropChangeDataFeed     = "delta.enableChangeDataFeed"
	PropColumnMappingMode  = "delta.columnMapping.mode"
	PropDeletionVectors    = "delta.enableDeletionVectors"
	PropInCommitTimestamps = "delta.enableInCommitTimestamps"
	PropTypeWidening       = "delta.enableTypeWidening"
	PropIndexedColumns     = "delta.dataSkippingNumIndexedCols"
	PropStatsColumns       = "delta.dataSkippingStatsColumns"
	PropTxnRetention       = "delta.setTransactionRetentionDuration"
	PropFileRetention      = "delta.deletedFileRetentionDuration"
	PropLogRetention       = "delta.logRetentionDuration"
	PropLogCleanup         = "delta.enableExpiredLogCleanup"
)

const (
	propMaxColumnID        = "delta.columnMapping.maxColumnId"
	propCheckpointInterval = "delta.checkpointInterval"
	propCheckpointPolicy   = "delta.checkpointPolicy"
	propStatsAsJSON        = "delta.checkpoint.writeStatsAsJson"
	propStatsAsStruct      = "delta.checkpoint.writeStatsAsStruct"
	propRowTracking        = "delta.enableRowTracking"
	propConstraintPrefix   = "delta.constraints."
)

// Properties are a table's configuration. The accessors give the default for a value that they cannot read.
type Properties map[string]string

// MarshalJSON writes an object, also for nil.
func (p Properties) MarshalJSON() ([]byte, error) {
	if p == nil {
		return []byte("{}"), nil
	}
	return marshal(map[string]string(p))
}

// With returns a copy in which one property is set.
func (p Properties) With(key, value string) Properties {
	next := Properties{}
	maps.Copy(next, p)
	next[key] = value
	return next
}

// IsTrue reports whether a property is set to true.
func (p Properties) IsTrue(key string) bool { return strings.EqualFold(p[key], "true") }

func (p Properties) constraintKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(key string) bool {
		return !strings.HasPrefix(strings.ToLower(key), propConstraintPrefix)
	})
}

// NewConstraints returns the keys of the CHECK constraints that earlier properties lack, or spell otherwise.
func (p Properties) NewConstraints(earlier Properties) []string {
	return slices.DeleteFunc(p.constraintKeys(), func(key string) bool { return p[key] == earlier[key] })
}

func (p Properties) integer(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(p[key], 10, 64); err == nil {
		return n
	}
	return fallback
}

// IndexedColumns returns how many leading leaf columns get statistics, or -1 for all. PropStatsColumns overrides it.
func (p Properties) IndexedColumns() int { return int(max(p.integer(PropIndexedColumns, 32), -1)) }

// StatsColumns reads PropStatsColumns, such as "a, b.c, `d.e`", as paths of folded names.
func (p Properties) StatsColumns() [][]string {
	if p[PropStatsColumns] == "" {
		return nil
	}
	var paths [][]string
	var path []string
	var name []rune
	quoted, previous := false, rune(0)
	for _, r := range FoldName(p[PropStatsColumns]) + "," {
		switch {
		case r == '`':
			if quoted = !quoted; quoted && previous == '`' {
				name = append(name, r)
			}
		case quoted || r != '.' && r != ',' && r != ' ':
			name = append(name, r)
		case r != ' ':
			path, name = append(path, string(name)), nil
			if r == ',' {
				paths, path = append(paths, path), nil
			}
		}
		previous = r
	}
	return paths
}

// CheckpointInterval returns the number of commits between checkpoints.
func (p Properties) CheckpointInterval() int64 {
	if n := p.integer(propCheckpointInterval, 0); n > 0 {
		return n
	}
	return 10
}

// CheckpointStats tells in which forms a checkpoint holds statistics.
func (p Properties) CheckpointStats() (asJSON, asStruct bool) {
	return !strings.EqualFold(p[propStatsAsJSON], "false"), p.IsTrue(propStatsAsStruct)
}

// FileRetention returns how long a removed file and its tombstone are kept: for ever, if the setting is unreadable.
func (p Properties) FileRetention() time.Duration {
	if _, set := p[PropFileRetention]; !set {
		return 7 * day
	}
	if d, ok := parseInterval(p[PropFileRetention]); ok {
		return d
	}
	return math.MaxInt64
}

// TxnRetention returns how long a txn action is kept, if the table limits that.
func (p Properties) TxnRetention() (d time.Duration, limited bool) {
	return parseInterval(p[PropTxnRetention])
}

const day = 24 * time.Hour

var intervalUnits = map[string]time.Duration{
	"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day,
}

// parseInterval reads "interval 1 day 12 hours", where the first word is optional. A very long one saturates.
func parseInterval(text string) (total time.Duration, ok bool) {
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval "))
	if len(words) == 0 || len(words)%2 != 0 {
		return 0, false
	}
	for pair := range slices.Chunk(words, 2) {
		n, err := strconv.ParseInt(pair[0], 10, 64)
		unit, known := intervalUnits[strings.TrimSuffix(pair[1], "s")]
		if err != nil || !known || n < 0 {
			return 0, false
		}
		if n > int64((math.MaxInt64-total)/unit) {
			total = math.MaxInt64
		} else {
			total += time.Duration(n) * unit
		}
	}
	return total, true
}

// A valueRule returns a value's canonical spelling, and what was wanted if the value is wrong.
type valueRule func(value string) (canonical, wanted string)

func oneOf(choices ...string) valueRule {
	return func(value string) (string, string) {
		if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, value) }); i >= 0 {
			return choices[i], ""
		}
		return "", strings.Join(choices, " or ")
	}
}

func atLeast(least int64) valueRule {
	return func(value string) (string, string) {
		if n, err := strconv.ParseInt(value, 10, 32); err == nil && n >= least {
			return strconv.FormatInt(n, 10), ""
		}
		return "", fmt.Sprintf("a whole number from %d up", least)
	}
}

// interval spells the value with the leading word, without which delta-rs ignores it.
func interval(value string) (string, string) {
	if _, ok := parseInterval(value); !ok {
		return "", `a time such as "interval 30 days", in weeks or smaller units`
	}
	return "interval " + strings.TrimPrefix(strings.Join(strings.Fields(strings.ToLower(value)), " "), "interval "), ""
}

func anyText(value string) (string, string) { return value, "" }

var boolean = oneOf("true", "false")

// settable holds the delta.* properties that a user may set.
var settable = map[string]valueRule{
	PropAppendOnly: boolean, PropChangeDataFeed: boolean, PropDeletionVectors: boolean,
	PropInCommitTimestamps: boolean, PropTypeWidening: boolean, propRowTracking: boolean,
	propStatsAsJSON: boolean, propStatsAsStruct: boolean,
	PropColumnMappingMode: oneOf("none", "name", "id"), propCheckpointPolicy: oneOf("classic", "v2"),
	PropIndexedColumns: atLeast(-1), PropStatsColumns: anyText, propCheckpointInterval: atLeast(1),
	PropTxnRetention: interval, PropFileRetention: interval, PropLogRetention: interval, PropLogCleanup: boolean,

	// These guide other engines only.
	"delta.checkpointRetentionDuration": interval, "delta.randomizeFilePrefixes": boolean,
	"delta.autoOptimize.autoCompact": boolean, "delta.autoOptimize.optimizeWrite": boolean,
	"delta.tuneFileSizesForRewrites": boolean, "delta.randomPrefixLength": atLeast(1),
	"delta.dataSkippingStringPrefixLength": atLeast(1), "delta.targetFileSize": anyText,
	"delta.isolationLevel":        oneOf("Serializable", "WriteSerializable"),
	"delta.enableIcebergCompatV1": boolean, "delta.enableIcebergCompatV2": boolean,
}

// Validate checks properties that a user asks to set, and returns them with known keys and values in their
// canonical spelling. Keys outside delta.* pass as they are. An unknown delta.* key, and a value that
// switches on what lakemerge cannot honour, give an *UnsupportedError.
func (p Properties) Validate() (Properties, error) {
	valid := make(Properties, len(p))
	for _, given := range slices.Sorted(maps.Keys(p)) {
		key, value, err := validateProperty(given, p[given])
		if err != nil {
			return nil, err
		}
		if other, twice := valid[key]; twice && other != value {
			return nil, fmt.Errorf("property %s is given twice, as %q and %q", key, other, value)
		}
		valid[key] = value
	}
	for _, f := range features {
		if f.switchedOn(valid) && !f.canEnable {
			return nil, &UnsupportedError{f.property, "lakemerge cannot switch on " + f.name}
		}
	}
	return valid, nil
}

func validateProperty(key, value string) (string, string, error) {
	folded := strings.ToLower(key)
	switch {
	case key == "":
		return "", "", fmt.Errorf("the property with the value %q has no name", value)
	case !strings.HasPrefix(folded, "delta."):
		return key, value, nil
	case strings.HasPrefix(folded, propConstraintPrefix):
		if folded == propConstraintPrefix || strings.TrimSpace(value) == "" {
			return "", "", fmt.Errorf("property %s cannot be %q: use %sNAME=CONDITION", key, value, propConstraintPrefix)
		}
		return folded, value, nil // Spark looks a constraint up in lower case.
	case strings.HasPrefix(folded, "delta.feature."), folded == "delta.minreaderversion", folded == "delta.minwriterversion":
		return "", "", &UnsupportedError{key, "the protocol follows from the table's features; enable a feature by its name"}
	}
	for known, rule := range settable {
		if strings.EqualFold(known, key) {
			canonical, wanted := rule(strings.TrimSpace(value))
			if wanted != "" {
				return "", "", fmt.Errorf("property %s cannot be %q: use %s", known, value, wanted)
			}
			return known, canonical, nil
		}
	}
	return "", "", &UnsupportedError{key, "it is not a Delta property that can be set; check its spelling, or use a key outside delta.*"}
}
