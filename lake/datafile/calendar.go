package datafile

import (
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
)

// calendar says whether Spark wrote a file's days in its old calendar, which is Julian before 15 October 1582.
type calendar struct {
	legacy, legacyInt96 bool
	utc                 bool
}

const (
	firstGregorianDay = -141427
	// Before 1900 the old and the new Spark also disagree on the offsets of time zones.
	firstAgreedMicros = -25567 * column.MicrosPerDay
)

func (f *File) calendar() calendar {
	version, bySpark := f.Note("org.apache.spark.version")
	_, legacy := f.Note("org.apache.spark.legacyDateTime")
	_, legacyInt96 := f.Note("org.apache.spark.legacyINT96")
	zone, _ := f.Note("org.apache.spark.timeZone")
	return calendar{
		legacy:      legacy || bySpark && version < "3.0.0",
		legacyInt96: legacyInt96 || bySpark && version < "3.1.0",
		utc:         slices.Contains([]string{"UTC", "Etc/UTC", "GMT", "Z", "+00:00"}, zone),
	}
}

func (c calendar) dates(f form) form {
	if !c.legacy {
		return f
	}
	return f.converted(func(dst, stored *column.Values) *badValue {
		for _, day := range column.Numbers[int32](stored) {
			column.Append(dst, int32(rebaseDay(int64(day))))
		}
		return nil
	})
}

func (c calendar) timestamps(legacy bool, convert converter) converter {
	if !legacy {
		return convert
	}
	return func(dst, stored *column.Values) *badValue {
		first := dst.Len()
		if bad := convert(dst, stored); bad != nil {
			return bad
		}
		instants := column.Numbers[int64](dst)[first:]
		for i, instant := range instants {
			if instant >= firstAgreedMicros {
				continue
			}
			if !c.utc {
				return &badValue{i, column.Format(protocol.Of(protocol.Timestamp), dst, first+i),
					"is before 1900 in Spark's legacy calendar, where its meaning depends on the writer's time zone; rewrite the file with Spark's CORRECTED rebase mode"}
			}
			day := floorDiv(instant, column.MicrosPerDay)
			instants[i] += (rebaseDay(day) - day) * column.MicrosPerDay
		}
		return nil
	}
}

// rebaseDay returns the day that has, in the Gregorian calendar, the date that the given day has in the old one.
func rebaseDay(day int64) int64 {
	if day >= firstGregorianDay {
		return day
	}
	const marchOfYear0, daysIn4Years = -719470, 1461 // in the Julian calendar
	sinceMarch := day - marchOfYear0
	year := floorDiv(4*sinceMarch+3, daysIn4Years)
	dayOfYear := sinceMarch - floorDiv(daysIn4Years*year, 4)
	return time.Date(int(year), time.March, 1+int(dayOfYear), 0, 0, 0, 0, time.UTC).Unix() / 86400
}
