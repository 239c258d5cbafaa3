package merge_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func TestWorkbookThatLibreOfficeSaved(t *testing.T) {
	content, err := os.ReadFile("../testdata/workbooks/libreoffice.xlsx")
	check(t, err)
	f := inMemory(t)
	f.Write("in/a.xlsx", string(content))
	checks := f.clone(t)
	f.load(merge.Job{})
	f.wantColumns("id long, area string, day date, at timestamp_ntz, time string, took string, share double, " +
		"net double, gross double, big boolean, zip string, note string, due date")
	f.wantRows(
		`1,"North","2026-01-31","2026-01-31 13:05:09.123","13:05:00","26:30:00",0.15,1.1,3.3,false,"00501","a, \"b\"\nç","2026-02-01"`,
		`2,null,"1999-12-31","2026-02-01 00:00:00","00:00:00","00:05:00",1,1234.5,3703.5,true,"10115","rich",null`)

	job := withSheet("Checks")
	checks.refuse(job, merge.ErrBadData, "line 3, column v", "#DIV/0!")
	checks.refuse(rescuing(job), merge.ErrBadData, "line 5", "totals", "--skip-footer 1")
	job.Text.SkipFooter = 1
	checks.load(rescuing(job))
	checks.wantRescued("id v", `1 2.5`, `2 null {"v":"#DIV/0!"}`, `4 null {"v":"#N/A"}`)
}

func TestDatesOfTheStrictForm(t *testing.T) {
	iso := func(style, value string) string { return `<c t="d" s="` + style + `"><v>` + value + "</v></c>" }
	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("day|at|time",
		iso("1", "2026-01-31")+"|"+iso("2", "2026-01-31T13:05:09.12299999999999")+"|"+iso("3", "13:04:59.99999999999"),
		iso("1", "2026-01-31T00:00:00Z")+"|"+iso("2", "2026-01-31T00:00:00")+"|"+iso("3", "PT26H30M0S"),
	).bytes(t))
	f.load(merge.Job{})
	f.wantColumns("day date, at timestamp_ntz, time string")
	f.wantRows(`"2026-01-31","2026-01-31 13:05:09.123","13:05:00"`, `"2026-01-31","2026-01-31 00:00:00","26:30:00"`)
}

func TestSheetWithoutNumbersKeepsTheKindsOfItsCells(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("tag|code|day", "#red|'12|"+styled(1, "46053")).bytes(t))
	f.load(merge.Job{})
	f.wantColumns("tag string, code string, day date")
	f.wantRows(`"#red","12","2026-01-31"`)
}

func TestCellOfSpacesIsNoValue(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("id|n|day", "1|5|"+styled(1, "46053"), "2| | ", " ").bytes(t))
	f.load(merge.Job{})
	f.wantColumns("id long, n long, day date")
	f.wantRows(`1,5,"2026-01-31"`, "2,null,null")
}

func formula(text, result string) string { return "<c><f>" + text + "</f><v>" + result + "</v></c>" }

func TestTotalsAreKnownByTheirFormulas(t *testing.T) {
	for _, last := range []string{
		formula("SUM(A2:A3)", "3") + "|" + formula("SUM($B$2:$B$3)", "12"),
		"3|" + formula("SUBTOTAL(109,Frame0[n])", "12"),
		formula("SUBTOTAL(109,[id])", "") + "|12",
	} {
		f := inMemory(t)
		f.Write("in/a.xlsx", oneSheet("id|n", "1|5", "2|7", last).bytes(t))
		f.refuse(merge.Job{}, merge.ErrBadData, "line 4", "--skip-footer 1")
		for _, job := range []merge.Job{quarantining("bad"), {Text: merge.TextOptions{SkipFooter: 1}}} {
			without := f.clone(t)
			without.load(job)
			without.wantRows("1,5", "2,7")
		}
	}

	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("n|running", "5|"+formula("SUM(A$2:A2)", "5"), "7|"+formula("SUM(A$2:A3)", "12")).bytes(t))
	f.load(merge.Job{})
	f.wantRows("5,5", "7,12")
}

func TestXlsxWriterMayLeaveOneColumnUncalculated(t *testing.T) {
	b := oneSheet("a|b", formula("1+1", "2")+"|"+formula("1+2", "0"))
	f := inMemory(t)
	b.calculation = `calcId="124519" fullCalcOnLoad="1"`
	f.Write("in/a.xlsx", b.bytes(t))
	f.refuse(merge.Job{}, merge.ErrBadData, "line 2, column b", "#FORMULA")
	b.calculation = `calcId="191029" fullCalcOnLoad="1"`
	f.Write("in/a.xlsx", b.bytes(t))
	f.load(merge.Job{})
	f.wantRows("2,0")
}

func TestInfinityAsPandasWritesIt(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("v|word", "1.5|inf", "-inf|in", "inf|out").bytes(t))
	f.load(merge.Job{})
	f.wantColumns("v double, word string")
}

func TestCellFarToTheRightAddsOneColumn(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("id||v", "1||a", `2||b|<c r="XFD3"><v>7</v></c>`, "3||c").bytes(t))
	mentions(t, strings.Join(f.load(merge.Job{}).Notes, "\n"), "column XFD", "cell 4")
	f.wantColumns("id long, v string, column4 long")
	f.wantRows(`1,"a",null`, `2,"b",7`, `3,"c",null`)
}

func TestNoiseOfASheetsArithmetic(t *testing.T) {
	const noisy = "3.3000000000000003"
	f := inMemory(t)
	f.create("price decimal(10,2), n long, x double")
	f.Write("in/a.xlsx", oneSheet("price|n|x|new", noisy+"|2.9999999999999996|"+noisy+"|"+noisy).bytes(t))
	mentions(t, strings.Join(f.load(merge.Job{}).Notes, "\n"), noisy, "15 digits")
	f.wantColumns("price decimal(10,2), n long, x double, new double")
	f.wantRows(`"3.3",3,` + noisy + "," + noisy)

	for _, meant := range []string{"1.125", "1234567890123.456", "9.9999999999994316E-2"} {
		f := inMemory(t)
		f.Write("in/a.xlsx", oneSheet("v", meant).bytes(t))
		f.refuse(merge.Job{Cast: map[string]string{"v": "decimal(18,2)"}}, merge.ErrBadData, "--derive 'v=CAST(`v` AS decimal(18,2))'")
	}
}

func TestNotesAroundASheetsTable(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("Report|Sales", "Region|North", "", "item|qty", "bolt|2", "nut|3", "", "Source: shop").bytes(t))
	f.refuse(merge.Job{}, merge.ErrBadData, "line 8", "footnote", "--skip-footer 1")
	f.load(merge.Job{Text: merge.TextOptions{SkipFooter: 1}})
	f.wantRows(`"bolt",2`, `"nut",3`)
}

func TestAHeaderOfTwoRowsIsNoData(t *testing.T) {
	for name, first := range map[string]string{"text": "Ada", "numbers": "7"} {
		t.Run(name, func(t *testing.T) {
			b := oneSheet("Staff", "", "id|Name||city", "|first|last", "1|"+first+"|King|Rome")
			b.merged = []string{"A1:D1", "A3:A4", "B3:C3", "D3:D4"}
			f := inMemory(t)
			f.Write("in/a.xlsx", b.bytes(t))
			f.load(merge.Job{Cast: pairs{"first": "string"}})
			f.wantColumns("id long, first string, last string, city string")
			f.wantRows(`1,"` + first + `","King","Rome"`)
		})
	}
}

func TestGroupsOverTextAloneHaveTwoReadings(t *testing.T) {
	b := oneSheet("Name||Place", "first|last|city|land", "Ada|King|Rome|Italy")
	b.merged = []string{"A1:B1", "C1:D1"}
	f := inMemory(t)
	f.Write("in/a.xlsx", b.bytes(t))
	f.refuse(merge.Job{}, merge.ErrBadData, "--skip-rows 1", "--skip-rows 0")
	asData := f.clone(t)
	asData.load(merge.Job{Text: merge.TextOptions{SkipRows: new(0)}})
	asData.wantRows(`"first","last","city","land"`, `"Ada","King","Rome","Italy"`)
	f.load(merge.Job{Text: merge.TextOptions{SkipRows: new(1)}})
	f.wantColumns("first string, last string, city string, land string")
}

func TestMergedCellsBelowTheHeaderJoinNoRows(t *testing.T) {
	b := oneSheet("region|a|b", "North|x", "|y|z")
	b.merged = []string{"A2:A3", "B2:C2"}
	f := inMemory(t)
	f.Write("in/a.xlsx", b.bytes(t))
	f.load(merge.Job{})
	f.wantRows(`"North","x",null`, `null,"y","z"`)
}

func TestATitleBlockOfMergedCellsIsNoHeader(t *testing.T) {
	b := oneSheet("Acme|Orders", "|Month:|May", "", "id|name|qty", "1|bolt|5")
	b.merged = []string{"A1:A2", "B1:C1"}
	f := inMemory(t)
	f.Write("in/a.xlsx", b.bytes(t))
	f.load(merge.Job{})
	f.wantColumns("id long, name string, qty long")
}

func TestTablesOfOneSheetAreNotMixed(t *testing.T) {
	table := func(name, reference, first, second string) string {
		return fmt.Sprintf(`<table displayName=%q ref=%q><tableColumn name=%q/><tableColumn name=%q/></table>`,
			name, reference, first, second)
	}
	orders := table("Orders", "A1:B2", "id", "qty")
	load := func(b book, tables ...string) *fixture {
		b.tables = tables
		f := inMemory(t)
		f.Write("in/a.xlsx", b.bytes(t))
		return f
	}

	f := load(oneSheet("id|qty", "1|5", "", "code|rate", "EUR|1.5"), orders, table("Rates", "A4:B5", "code", "rate"))
	f.refuse(merge.Job{}, merge.ErrBadData, `"Orders" in rows 1 to 2`, `"Rates" in rows 4 to 5`, "--skip-rows 3")
	f.load(merge.Job{Text: merge.TextOptions{SkipRows: new(3)}})
	f.wantRows(`"EUR",1.5`)

	f = load(oneSheet("id|qty||id|qty", "1|5||2|6"), orders, table("Beside", "D1:E2", "id", "qty"))
	f.refuse(merge.Job{}, merge.ErrBadData, "--skip-rows 0")

	f = load(oneSheet("id|qty", "1|5", "", "id|qty", "2|6"), orders, table("More", "A4:B5", "id", "qty"))
	f.load(merge.Job{})
	f.wantRows("1,5", "2,6")
}

func withTable(t *testing.T, attributes string, rows ...string) *fixture {
	b := oneSheet(rows...)
	b.tables = []string{`<table displayName="Stock" ` + attributes + `>` + strings.Repeat("<tableColumn/>", 4) + "</table>"}
	f := inMemory(t)
	f.Write("in/a.xlsx", b.bytes(t))
	return f
}

func TestAnExcelTableSaysWhereTheHeaderIs(t *testing.T) {
	f := withTable(t, `ref="A3:D4"`, "Stock", "of|the||month", "item|town|land|by", "bolt|Oslo|NO|Ann")
	f.load(merge.Job{})
	f.wantColumns("item string, town string, land string, by string")
	f.wantRows(`"bolt","Oslo","NO","Ann"`)

	f = withTable(t, `ref="A3:D3" headerRowCount="0"`, "item|town|land", "nut|Rome|IT", "bolt|Oslo|NO|Ann")
	f.load(merge.Job{})
	f.wantRows(`"nut","Rome","IT",null`, `"bolt","Oslo","NO","Ann"`)
}

func TestRowsBelowAnExcelTable(t *testing.T) {
	table := []string{"item|town|n|m", "bolt|Oslo|1|2"}
	for _, notes := range [][]string{{"|checked"}, {"", "|Most|1|2"}} {
		f := withTable(t, `ref="A1:D2"`, append(table, notes...)...)
		f.refuse(merge.Job{}, merge.ErrBadData, "footnote", "--skip-footer 1")
		f.load(merge.Job{Text: merge.TextOptions{SkipFooter: 1}})
		f.wantRows(`"bolt","Oslo",1,2`)
	}

	f := withTable(t, `ref="A1:D2"`, append(table, "nut||3", "", "pin|Rome|5|6")...)
	f.load(merge.Job{})
	f.wantRows(`"bolt","Oslo",1,2`, `"nut",null,3,null`, `"pin","Rome",5,6`)
}

func TestACellAcrossAllColumnsIsAHeading(t *testing.T) {
	b := oneSheet("item|town|n", "North", "bolt|Oslo|1", "nut||2", "South", "pin|Rome|3")
	b.merged = []string{"A2:C2", "A4:B4", "A5:C5"}
	f := inMemory(t)
	f.Write("in/a.xlsx", b.bytes(t))
	f.refuse(merge.Job{}, merge.ErrBadData, "line 2", "heading", "--skip-footer 0", "--quarantine")
	asData := f.clone(t)
	asData.load(merge.Job{Text: merge.TextOptions{NoFooter: true}})
	asData.wantRows(`"North",null,null`, `"bolt","Oslo",1`, `"nut",null,2`, `"South",null,null`, `"pin","Rome",3`)
	f.load(quarantining("bad"))
	f.wantRows(`"bolt","Oslo",1`, `"nut",null,2`, `"pin","Rome",3`)
}

func TestARowOfAveragesIsNoData(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("item|n", "a|2", "b|5", "Mean|<c><f>AVERAGE(B2:B3)</f><v>3.5</v></c>").bytes(t))
	f.refuse(merge.Job{}, merge.ErrBadData, "line 4", "--skip-footer 1")
	f.load(merge.Job{Text: merge.TextOptions{SkipFooter: 1}})
	f.wantRows(`"a",2`, `"b",5`)
}
