package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A display is what a number format takes a number for. Nothing else tells a date from a number.
type display uint8

const (
	asNumber display = iota
	asDate
	asTimestamp
	asTime
	asDuration
)

// builtInDisplay knows the formats that a workbook need not define, with those of East Asia and Thailand.
func builtInDisplay(id string) display {
	n, _ := strconv.Atoi(id)
	switch {
	case 18 <= n && n <= 21, n == 32, n == 33, n == 45, n == 47, n == 75, n == 76, n == 78, n == 80:
		return asTime
	case n == 46, n == 79:
		return asDuration
	case n == 22, n == 77:
		return asTimestamp
	case 14 <= n && n <= 17, 27 <= n && n <= 36, 50 <= n && n <= 58, 71 <= n && n <= 81:
		return asDate
	}
	return asNumber
}

var (
	literals = regexp.MustCompile(`"[^"]*"|[\\_*].`)
	elapsed  = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	// modifiers are colours, conditions, locales, and words whose letters stand for no part of a date.
	modifiers = regexp.MustCompile(`\[[^\]]*\]|general|standard|am/pm|s\.0+`)
	// showsNumber matches a placeholder outside brackets.
	showsNumber = regexp.MustCompile(`(^|\])[^\[]*([0#?]|general)`)
	// surelyMoment matches what no unit has, so that digits beside it are part of a date or a time.
	surelyMoment = regexp.MustCompile(`yy|h:|m:s`)
)

// displayOf goes by the first section of a format's code that shows the value. An earlier one may
// only hide a zero, as in [=0]"";yyyy-mm-dd.
func displayOf(code string) display {
	for section := range strings.SplitSeq(literals.ReplaceAllString(strings.ToLower(code), ""), ";") {
		if shown := displayOfSection(section); shown != asNumber || showsNumber.MatchString(section) {
			return shown
		}
	}
	return asNumber
}

func displayOfSection(code string) display {
	if elapsed.MatchString(code) {
		return asDuration
	}
	hasFraction := strings.Contains(code, "s.0")
	code = modifiers.ReplaceAllString(code, "")
	hasTime := hasFraction || strings.ContainsAny(code, "hs")
	hasDate := strings.ContainsAny(code, "yd") || strings.Contains(code, "mmm") || !hasTime && strings.Contains(code, "m")
	switch {
	case strings.ContainsAny(code, "0#?") && !surelyMoment.MatchString(code): // the letters are a unit, as in 0.0 ms
		return asNumber
	case hasDate && hasTime:
		return asTimestamp
	case hasDate:
		return asDate
	case hasTime:
		return asTime
	}
	return asNumber
}

// appendNumber spells a number with the fewest digits that give the same double: Excel stores 2.1
// as 2.1000000000000001. Whole numbers that are written out keep all their digits.
func appendNumber(line, stored []byte, value float64) []byte {
	switch size := math.Abs(value); {
	case len(stored) > 15 && strings.Trim(string(stored), "-0123456789") == "":
		return append(line, stored...)
	case size >= 1<<53, size != 0 && size < 1e-7:
		return strconv.AppendFloat(line, value, 'e', -1, 64)
	}
	return strconv.AppendFloat(line, value, 'f', -1, 64)
}

const (
	millisPerDay = 24 * 60 * 60 * 1000
	// lastSerial is past the year 9999 in both date systems.
	lastSerial = 3_000_000
	// leapDay is 29 February 1900, which the 1900 system counts although there was none.
	leapDay = 60
)

// spellSerial spells a count of days in ISO form, to the millisecond as Excel does. It gives ""
// if there is no such day.
func spellSerial(serial float64, shown display, is1904 bool) string {
	if math.Abs(serial) > lastSerial {
		return ""
	}
	millis := int64(math.Round(serial * millisPerDay))
	days := millis / millisPerDay
	if shown == asDuration || shown == asTime && days == 0 {
		return spellDuration(millis)
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case is1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case millis < 0: // Excel has no such dates, and other programs count back from the epoch
	case days == 0 && millis > 0:
		return spellDuration(millis)
	case days == 0, days == leapDay:
		return ""
	case days < leapDay:
		epoch = epoch.AddDate(0, 0, 1)
	}
	moment := time.UnixMilli(epoch.UnixMilli() + millis).UTC()
	if moment.Year() < 1 || moment.Year() > 9999 {
		return ""
	}
	return spellMoment(moment, shown)
}

const isoLayout = "2006-01-02T15:04:05.999"

func spellMoment(moment time.Time, shown display) string {
	if shown == asDate && moment.UnixMilli()%millisPerDay == 0 {
		return moment.Format(time.DateOnly)
	}
	return moment.Format(isoLayout)
}

// spellISO spells a date, time or duration of the strict form as spellSerial would.
func spellISO(stored string, shown display) string {
	stored = strings.TrimSuffix(stored, "Z") // a sheet has no zones
	if moment, err := time.Parse(isoLayout, stored); err == nil {
		return spellMoment(moment.Round(time.Millisecond), shown)
	}
	if clock, err := time.Parse(time.TimeOnly, stored); err == nil {
		return clock.Round(time.Millisecond).Format("15:04:05.999")
	}
	units, isDuration := strings.CutPrefix(stored, "PT")
	if duration, err := time.ParseDuration(strings.ToLower(units)); isDuration && err == nil {
		return spellDuration(duration.Round(time.Millisecond).Milliseconds())
	}
	return stored
}

func spellDuration(millis int64) string {
	if millis < 0 {
		return "-" + spellDuration(-millis)
	}
	const perHour = millisPerDay / 24
	return fmt.Sprintf("%02d:%s", millis/perHour, time.UnixMilli(millis%perHour).UTC().Format("04:05.999"))
}
