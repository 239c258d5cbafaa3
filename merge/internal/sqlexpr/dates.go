package sqlexpr

import (
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

// dateParts holds the fields of a date or time by the name of their function.
var dateParts = map[string]func(time.Time) int{
	"year":       time.Time.Year,
	"quarter":    quarter,
	"day":        time.Time.Day,
	"dayofmonth": time.Time.Day,
	"dayofyear":  time.Time.YearDay,
	"hour":       time.Time.Hour,
	"minute":     time.Time.Minute,
	"second":     time.Time.Second,
	"weekday":    daysSinceMonday,
	"month":      func(at time.Time) int { return int(at.Month()) },
	"dayofweek":  func(at time.Time) int { return int(at.Weekday()) + 1 },
	"weekofyear": func(at time.Time) int { _, week := at.ISOWeek(); return week },
}

func daysSinceMonday(at time.Time) int { return (int(at.Weekday()) + 6) % 7 }

func (c *compiler) part(name string, x *node) *node {
	of, t, read := dateParts[name], dateType, dayAt
	if name == "hour" || name == "minute" || name == "second" {
		t, read = timestampType, instantAt
	}
	return c.unary(integerType, c.implicit(x, t), func(_ *Rows, a Value) Value { return integer(int64(of(read(a)))) })
}

// extractable maps the fields of EXTRACT to dateParts.
var extractable = map[string]string{
	"year": "year", "years": "year", "y": "year", "yr": "year", "quarter": "quarter", "qtr": "quarter",
	"month": "month", "months": "month", "mon": "month",
	"week": "weekofyear", "weeks": "weekofyear", "w": "weekofyear",
	"day": "day", "days": "day", "d": "day", "dayofweek": "dayofweek", "dow": "dayofweek", "doy": "dayofyear",
	"hour": "hour", "hours": "hour", "h": "hour",
	"minute": "minute", "minutes": "minute", "min": "minute", "m": "minute",
}

func (c *compiler) currentTimestamp([]*node) *node {
	return constant(timestampType, integer(c.Now.UnixMicro()))
}

func (c *compiler) datePart(args []*node) *node {
	return c.extract(c.constantText(args[0], "a date part"), args[1])
}

func (c *compiler) extract(field string, x *node) *node {
	if strings.EqualFold(field, "second") {
		return c.unary(protocol.DecimalOf(8, 6), c.implicit(x, timestampType), func(_ *Rows, a Value) Value {
			return integer(a.n - instantAt(a).Truncate(time.Minute).UnixMicro())
		})
	}
	if name := extractable[strings.ToLower(field)]; name != "" {
		return c.part(name, x)
	}
	return c.fail("the date part %q is not supported", field)
}

func startOfMonths(months int) func(time.Time) time.Time {
	return func(at time.Time) time.Time {
		return time.Date(at.Year(), at.Month()-(at.Month()-1)%time.Month(months), 1, 0, 0, 0, 0, time.UTC)
	}
}

func startOfWeek(at time.Time) time.Time {
	return at.Truncate(24*time.Hour).AddDate(0, 0, -daysSinceMonday(at))
}

var (
	dateUnits = map[string]func(time.Time) time.Time{
		"year": startOfMonths(12), "yyyy": startOfMonths(12), "yy": startOfMonths(12), "quarter": startOfMonths(3),
		"month": startOfMonths(1), "mon": startOfMonths(1), "mm": startOfMonths(1), "week": startOfWeek,
	}
	timeUnits = map[string]time.Duration{
		"day": 24 * time.Hour, "dd": 24 * time.Hour, "hour": time.Hour, "minute": time.Minute, "second": time.Second,
		"millisecond": time.Millisecond, "microsecond": time.Microsecond,
	}
)

// trunc is null for a unit that it does not know, as is dateTrunc.
func (c *compiler) trunc(args []*node) *node {
	start := dateUnits[strings.ToLower(c.constantText(args[1], "the unit of trunc"))]
	return c.unary(dateType, c.implicit(args[0], dateType), func(_ *Rows, a Value) Value {
		if start == nil {
			return null
		}
		return dayOf(start(dayAt(a)))
	})
}

func (c *compiler) dateTrunc(args []*node) *node {
	unit := strings.ToLower(c.constantText(args[0], "the unit of date_trunc"))
	start, span := dateUnits[unit], timeUnits[unit]
	return c.unary(timestampType, c.implicit(args[1], timestampType), func(_ *Rows, a Value) Value {
		switch {
		case start != nil:
			return integer(start(instantAt(a)).UnixMicro())
		case span != 0:
			return integer(instantAt(a).Truncate(span).UnixMicro())
		}
		return null
	})
}

func (c *compiler) dateFormat(args []*node) *node {
	format := c.timeFormat(c.constantText(args[1], "the pattern of date_format"))
	return c.unary(stringType, c.implicit(args[0], timestampType), func(_ *Rows, a Value) Value {
		var text strings.Builder
		at := instantAt(a)
		for _, piece := range format {
			text.WriteString(piece(at))
		}
		return String(text.String())
	})
}

// toDate casts, or reads a string by a pattern.
func (c *compiler) toDate(args []*node) *node {
	if len(args) == 1 || args[0].Kind.IsTemporal() {
		return c.cast(args[0], dateType)
	}
	return c.cast(c.toTimestamp(args), dateType)
}

var (
	parsedFields = []string{"yyyy", "MM", "dd", "'T'", "HH", "mm", "ss"}
	parsedLayout = strings.NewReplacer(
		"yyyy", "2006", "MM", "01", "dd", "02", "'T'", "T", "HH", "15", "mm", "04", "ss", "05")
)

// toTimestamp casts, or reads a string by a pattern whose fields have a fixed width.
func (c *compiler) toTimestamp(args []*node) *node {
	if len(args) == 1 || args[0].Kind.IsTemporal() {
		return c.cast(args[0], timestampType)
	}
	pattern := c.constantText(args[1], "the pattern of a date or time")
	rest := pattern
	for _, field := range parsedFields {
		rest = strings.Replace(rest, field, "", 1)
	}
	if strings.Trim(rest, "-/.:_ ") != "" || !strings.Contains(pattern, "yyyy") {
		return c.fail("the pattern %q is not supported; it takes yyyy, MM, dd, HH, mm and ss", pattern)
	}
	layout := parsedLayout.Replace(pattern)
	return c.unary(timestampType, c.text(args[0]), func(r *Rows, a Value) Value {
		at, err := time.Parse(layout, a.text)
		if err != nil || at.Format(layout) != a.text {
			return r.fail("%s is not a date of the form %s", r.describe(stringType, a), pattern)
		}
		return integer(at.UnixMicro())
	})
}

func (c *compiler) makeDate(args []*node) *node {
	for i, arg := range args {
		if isIntegral(arg.Type) {
			args[i] = c.cast(arg, integerType)
		} else {
			args[i] = c.implicit(arg, integerType)
		}
	}
	return c.ternary(dateType, args[0], args[1], args[2], func(r *Rows, year, month, day Value) Value {
		at, valid := civilDay(int(year.n), int(month.n), int(day.n))
		if !valid {
			return r.fail("%d-%d-%d is not a date", year.n, month.n, day.n)
		}
		return dayOf(at)
	})
}

// sinceEpoch makes a timestamp of a whole number of units, each of so many microseconds.
func sinceEpoch(unit int64) builder {
	return func(c *compiler, args []*node) *node {
		if !isIntegral(args[0].Type) && args[0].Kind != protocol.Void {
			return c.mismatch(args[0], longType)
		}
		return c.unary(timestampType, args[0], func(r *Rows, a Value) Value {
			micros, fits := operateIntegers("*", a.n, unit)
			return r.fit(timestampType, integer(micros), fits)
		})
	}
}

// fromUTC gives the timestamp that shows in UTC what a zone's clocks show at an instant.
func (c *compiler) fromUTC(args []*node) *node {
	name := c.constantText(args[1], "a time zone")
	zone, known := parseZone(name)
	if !known && strings.Contains(name, "/") { // Java and Go read the short names differently
		zone, _ = time.LoadLocation(name)
		known = zone != nil
	}
	if !known {
		return c.fail("%q is no time zone such as Europe/Paris or +02:00", name)
	}
	return c.unary(timestampType, c.implicit(args[0], timestampType), func(r *Rows, a Value) Value {
		_, offset := instantAt(a).In(zone).Zone()
		micros, fits := operateIntegers("+", a.n, int64(offset)*microsPerSecond)
		return r.fit(timestampType, integer(micros), fits)
	})
}

func (c *compiler) addDays(day, days *node, sign int64) *node {
	day, days = c.implicit(day, dateType), c.implicit(days, integerType)
	return c.binary(dateType, day, days, func(r *Rows, a, b Value) Value {
		sum := a.n + sign*b.n
		return r.fit(dateType, integer(sum), inRange(integerType, sum))
	})
}

func (c *compiler) dateDiff(args []*node) *node {
	end, start := c.implicit(args[0], dateType), c.implicit(args[1], dateType)
	return c.binary(integerType, end, start, func(r *Rows, a, b Value) Value {
		return r.fit(integerType, integer(a.n-b.n), inRange(integerType, a.n-b.n))
	})
}

func (c *compiler) lastDay(args []*node) *node {
	return c.unary(dateType, c.implicit(args[0], dateType), func(_ *Rows, a Value) Value {
		return dayOf(startOfMonths(1)(dayAt(a)).AddDate(0, 1, -1))
	})
}
