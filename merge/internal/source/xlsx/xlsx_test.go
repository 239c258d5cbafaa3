package xlsx

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/testdata/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 100) }

func TestNumberFormats(t *testing.T) {
	for want, codes := range map[display][]string{
		asNumber: {
			"General", "0.00E+00", "@", `#,##0 "days"`, `0\ \m`, `[Red]-0;[$USD] 0`, `_-* #,##0\ [$Ds-407]_-`,
			`General" ms"`, "0.0 ms", `"yes";"yes";"no"`, "G/標準", `[>=1]0.0;h:mm`, "0 dd",
		},
		asDate: {
			"yyyy-mm-dd", "DD.MM.YY", `[$-F800]dddd\,\ mmmm\ dd\,\ yyyy`, "mmm", "mm", `m"月"d"日";@`,
			"yyyy-mm-01", `[=0]"";dd/mm/yyyy`, `[=0]\-;yyyy-mm-dd`,
		},
		asTimestamp: {
			"yyyy-mm-dd h:mm:ss", "m/d/yy h:mm AM/PM", `yyyy-mm-dd"T"hh:mm:ss.000`,
			"yyyy-mm-dd hh:mm:ss,000", `yyyy-mm-dd hh:mm:ss\.000`, "yyyy-mm-dd hh:mm:ss+00:00", "d/m hh:00",
		},
		asTime:     {"h:mm", "[$-409]h:mm:ss AM/PM", "mm:ss.0", "mm:ss,0"},
		asDuration: {"[h]:mm:ss", "[mm]:ss"},
	} {
		for _, code := range codes {
			if got := displayOf(code); got != want {
				t.Errorf("%s: got %d, want %d", code, got, want)
			}
		}
	}
}

func TestSerials(t *testing.T) {
	for _, c := range []struct {
		serial float64
		shown  display
		want   string
	}{
		{1, asDate, "1900-01-01"},
		{59, asDate, "1900-02-28"},
		{60, asDate, ""},
		{61, asDate, "1900-03-01"},
		{0, asDate, ""},
		{-1, asDate, "1899-12-29"},
		{2958465, asDate, "9999-12-31"},
		{2958466, asDate, ""},
		{1e300, asDate, ""},
		{46053.75, asDate, "2026-01-31T18:00:00"},
		{46053, asTimestamp, "2026-01-31T00:00:00"},
		{46053.5451388889, asTimestamp, "2026-01-31T13:05:00"},
		{46053.000001, asTime, "2026-01-31T00:00:00.086"},
		{0, asTime, "00:00:00"},
		{1.1, asDuration, "26:24:00"},
		{-0.5, asDuration, "-12:00:00"},
	} {
		if got := spellSerial(c.serial, c.shown, false); got != c.want {
			t.Errorf("%v as %d: got %q, want %q", c.serial, c.shown, got, c.want)
		}
	}
}

func TestNumbersKeepTheirValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Float64().Draw(t, "value")
		spelled := string(appendNumber(nil, strconv.AppendFloat(nil, value, 'E', 16, 64), value))
		if got, err := strconv.ParseFloat(spelled, 64); got != value || err != nil {
			t.Errorf("%s: got %v, %v", spelled, got, err)
		}
	})
	const long = "9007199254740993"
	if got := string(appendNumber(nil, []byte(long), 1<<53)); got != long {
		t.Errorf("got %s, want %s", got, long)
	}
}

func TestSharedStringsSpill(t *testing.T) {
	s := sharedStrings{budget: budget.Budget{Memory: 64 << 10, TempDir: t.TempDir()}}
	defer s.close()
	textOf := func(i int) string { return strings.Repeat(strconv.Itoa(i), i%9) }
	for i := range 500 {
		if err := s.add([]byte(textOf(i))); err != nil {
			t.Fatal(err)
		}
	}
	if s.spilled == 0 || int64(len(s.held)) > s.budget.Batch() {
		t.Errorf("%d bytes are in the file, and %d in memory", s.spilled, len(s.held))
	}
	for i := range 500 {
		if got, err := s.get([]byte(strconv.Itoa(i))); string(got) != textOf(i) || err != nil {
			t.Errorf("text %d: got %q, %v", i, got, err)
		}
	}
}
