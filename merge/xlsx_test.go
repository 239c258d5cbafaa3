package merge_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

// A book is a workbook in the making. The styles of its cells are 1 for a date, 2 for a timestamp,
// 3 for a time and 4 for a number with zeros in front.
type book struct {
	// properties are the attributes of workbookPr, and shared is the XML of the shared strings.
	properties, shared string
	sheets             []bookSheet
	// calculation holds the attributes of calcPr.
	calculation string
	// merged lists ranges, and tables has the XML of some, in the first sheet.
	merged, tables []string
}

type bookSheet struct{ attributes, rows string }

func oneSheet(rows ...string) book {
	return book{sheets: []bookSheet{{`name="Sheet1"`, sheetRows(rows...)}}}
}

// sheetRows takes cells between bars. One that starts with < is XML, with a digit a number, and else text.
func sheetRows(rows ...string) string {
	var xml strings.Builder
	for _, row := range rows {
		xml.WriteString("<row>")
		for cell := range strings.SplitSeq(row, "|") {
			switch {
			case cell == "":
				xml.WriteString(`<c s="1"/>`)
			case cell[0] == '<':
				xml.WriteString(cell)
			case cell[0] >= '1' && cell[0] <= '9':
				xml.WriteString("<c><v>" + cell + "</v></c>")
			default:
				xml.WriteString(`<c t="inlineStr"><is><t>` + strings.TrimPrefix(cell, "'") + "</t></is></c>")
			}
		}
		xml.WriteString("</row>")
	}
	return xml.String()
}

func styled(style int, value string) string {
	return fmt.Sprintf(`<c s="%d"><v>%s</v></c>`, style, value)
}

func (b book) bytes(t tester) string {
	related := func(id, kind, target string) string {
		return fmt.Sprintf(`<Relationship Id=%q Type="http://example.com/%s" Target=%q/>`, id, kind, target)
	}
	sheets, rels := "", related("a", "styles", "styles.xml")+related("b", "sharedStrings", "/xl/sharedStrings.xml")
	var parts []string
	var merged, tables string
	for _, reference := range b.merged {
		merged += fmt.Sprintf(`<mergeCell ref=%q/>`, reference)
	}
	for i, table := range b.tables {
		name := fmt.Sprintf("tables/table%d.xml", i)
		tables += related(fmt.Sprint(i), "table", "../"+name)
		parts = append(parts, "xl/"+name, table)
	}
	if tables != "" {
		parts = append(parts, "xl/worksheets/_rels/sheet0.xml.rels", "<Relationships>"+tables+"</Relationships>")
	}
	for i, s := range b.sheets {
		name := fmt.Sprintf("worksheets/sheet%d.xml", i)
		sheets += fmt.Sprintf(`<sheet %s r:id="%d"/>`, s.attributes, i)
		rels += related(fmt.Sprint(i), "worksheet", name)
		parts = append(parts, "xl/"+name, `<worksheet><dimension ref="A1"/><sheetData>`+s.rows+
			"</sheetData>"+merged+"</worksheet>")
	}
	return zipped(t, append(parts,
		"_rels/.rels", "<Relationships>"+related("a", "officeDocument", "xl/workbook.xml")+"</Relationships>",
		"xl/_rels/workbook.xml.rels", "<Relationships>"+rels+"</Relationships>",
		"xl/workbook.xml", "<workbook><workbookPr "+b.properties+"/><sheets>"+sheets+"</sheets>"+
			"<calcPr "+b.calculation+"/></workbook>",
		"xl/sharedStrings.xml", "<sst>"+b.shared+"</sst>",
		"xl/styles.xml", `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts>
			<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>
			<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="22"/><xf numFmtId="21"/><xf numFmtId="164"/></cellXfs>
			</styleSheet>`)...)
}

func withSheet(name string) merge.Job { return merge.Job{Text: merge.TextOptions{Sheet: name}} }

func TestSheetGivesStoredValues(t *testing.T) {
	b := oneSheet(
		"Orders of January", "",
		"|id|zip|code|padded|price|ok|sum|day|time|note",
		"|1|'00501|'12|"+styled(4, "501")+`|2.1000000000000001|<c t="b"><v>1</v></c>|<c><f>1+1</f><v>2</v></c>|`+
			styled(1, "46053")+"|"+styled(3, "0.5")+`|<c t="s"><v>0</v></c>`,
		`|2|'10115|'13|7|1.25|<c t="b"><v>0</v></c>|<c t="str"><f>""</f><v></v></c>|N/A||<c t="s"><v>1</v></c>`,
		`|3`)
	b.shared = `<si><r><t>a,"b"</t></r><r><t>_x000D_
\N</t></r><rPh><t>guide</t></rPh></si><si><t>#N/A _x005F_x000D_</t></si>`
	onEachStore(t, func(t *testing.T, f *fixture) {
		f.Write("in/a.xlsx", b.bytes(t))
		f.load(merge.Job{})
		f.wantColumns("id long, zip string, code string, padded long, price double, ok boolean, sum long, " +
			"day date, time string, note string")
		f.wantRows(
			`1,"00501","12",501,2.1,true,2,"2026-01-31","12:00:00","a,\"b\"\r\n\\N"`,
			`2,"10115","13",7,1.25,false,null,null,null,"#N/A _x000D_"`,
			`3,null,null,null,null,null,null,null,null,null`)
	})
}

func TestNumberTypedAsTextAmongNumbers(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("qty|zip|code|unclear", "1|501|'1|1", "2|502|'2|2", "'3.5|'00503|3|'1.250").bytes(t))
	f.load(merge.Job{})
	f.wantColumns("qty double, zip string, code string, unclear string")
	f.wantRows(`1,"501","1","1"`, `2,"502","2","2"`, `3.5,"00503","3","1.250"`)
}

func TestSheetOfThe1904System(t *testing.T) {
	b := oneSheet("id|day", "1|"+styled(1, "44591"))
	b.properties = `date1904="true"`
	f := inMemory(t)
	f.Write("in/no-extension", b.bytes(t))
	f.load(merge.Job{})
	f.wantRows(`1,"2026-01-31"`)
}

func TestSheetAndTextShareTheirTypes(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id;zip;price\n1;501;1,5\n")
	f.Write("in/b.zip", zipped(t, "b.xlsx", oneSheet("id|zip|price", "2|'00501|1.125").bytes(t)))
	f.load(merge.Job{Text: merge.TextOptions{Delimiter: ";", Decimal: ",", Encoding: "windows-1252"}})
	f.wantColumns("id long, zip string, price double")
	f.wantRows(`1,"501",1.5`, `2,"00501",1.125`)
}

func TestErrorCellsAreBadValues(t *testing.T) {
	for value, cell := range map[string]string{
		"#DIV/0!":   `<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`,
		"#N/A":      `<c t="e"><v>#N/A</v></c>`,
		"#FORMULA":  `<c><f>1+1</f><v/></c>`,
		"#DATE(60)": styled(1, "60"),
	} {
		content := oneSheet("id|v", "1|two\nlines", "", "2|"+cell).bytes(t)
		f := inMemory(t)
		f.Write("in/a.xlsx", content)
		f.refuse(merge.Job{}, merge.ErrBadData, "a.xlsx, line 4, column v", value, "--null", "--quarantine")
		f.clone(t).load(merge.Job{Exclude: []string{"v"}})

		lenient := f.clone(t)
		lenient.load(quarantining("bad"))
		equal(t, "the quarantine", strings.Join(lenient.quarantined("bad"), ""), "a.xlsx:4 v="+value)

		f.load(merge.Job{Text: merge.TextOptions{Null: []string{value}}})
		f.wantRows(`1,"two\nlines"`, "2,null")
	}
}

func TestZeroInPlaceOfAResultIsABadValue(t *testing.T) {
	const zero, two = "<c><f>A2-1</f><v>0</v></c>", "<c><f>A3</f><v>2</v></c>"
	asking := func(b book) book {
		b.calculation = `fullCalcOnLoad="1"`
		return b
	}
	zeros := oneSheet("id|v", "1|"+zero, "2|"+zero)
	f := inMemory(t)
	f.Write("in/a.xlsx", asking(zeros).bytes(t))
	f.refuse(merge.Job{}, merge.ErrBadData, "line 2, column v", "#FORMULA")

	f.Write("in/a.xlsx", zeros.bytes(t))
	f.Write("in/b.xlsx", asking(oneSheet("id|v", "3|"+zero, "4|"+two)).bytes(t))
	f.load(merge.Job{})
	f.wantRows("1,0", "2,0", "3,0", "4,2")
}

func TestTotalsOfASheetAreRefused(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.xlsx", oneSheet("item|qty", "bolt|2", "nut|3", "", "Total|5", "").bytes(t))
	f.refuse(merge.Job{}, merge.ErrBadData, "line 5", "--skip-footer 1")
	f.load(merge.Job{Text: merge.TextOptions{SkipFooter: 1}})
	f.wantRows(`"bolt",2`, `"nut",3`)
}

func TestChoiceOfASheet(t *testing.T) {
	empty := bookSheet{`name="Empty"`, sheetRows("|")}
	hidden := bookSheet{`name="Lists" state="veryHidden"`, sheetRows("id", "1")}
	north, south := bookSheet{`name="North A"`, sheetRows("id", "2")}, bookSheet{`name="South"`, sheetRows("id", "3")}
	with := func(sheets ...bookSheet) *fixture {
		f := inMemory(t)
		f.Write("in/a.xlsx", book{sheets: sheets}.bytes(t))
		return f
	}

	f := with(empty, hidden, north)
	mentions(t, strings.Join(f.load(merge.Job{}).Notes, "\n"), `not the hidden "Lists"`)
	f.wantRows("2")

	f = with(north, empty, south)
	f.refuse(merge.Job{}, merge.ErrBadData, `"North A", "South"`, "--sheet 'North A'")
	f.refuse(withSheet("West"), merge.ErrBadData, `no sheet "West"`, `"South"`)
	f.load(withSheet("south"))
	f.wantRows("3")

	f = with(empty, hidden)
	f.refuse(merge.Job{}, merge.ErrBadData, "--sheet Lists")
	f.load(withSheet("Lists"))
	f.wantRows("1")

	f.Write("in/b.xlsx", book{sheets: []bookSheet{empty}}.bytes(t))
	mentions(t, strings.Join(f.load(merge.Job{}).Warnings, "\n"), "b.xlsx has no rows")
}

func TestWhatIsNoWorkbookIsRefusedByName(t *testing.T) {
	const compound = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00"
	for _, c := range []struct{ name, content, want string }{
		{"a.xls", compound, "old .xls"},
		{"a.xlsx", compound, "password"},
		{"a.orc", "ORC\x11\x00\x00\n\x06", "it is ORC"},
		{"a.xlsx", "id,v\n1,a\n", "--format csv"},
		{"a.xlsx", zipped(t, "content.xml", "<a/>"), "no Excel workbook"},
		{"a.xlsx", oneSheet("id", `<c t="s"><v>0</v></c>`).bytes(t), "damaged"},
		{"a.xlsx", oneSheet("id", `<c r="B2"/><c r="A2"/>`).bytes(t), "out of order"},
		{"a.xlsx", zippedRaw(t, zip.FileHeader{Name: "xl/workbook.xml", UncompressedSize64: 1 << 40}, ""), "unpacks to more"},
		{"a.xlsx", oneSheet("id", strings.Repeat("a", 33<<20)).bytes(t), "limit of 32 MiB"},
		{"a.xlsx", oneSheet(strings.Repeat("a|", 10_000) + "a").bytes(t), "limit of 10000 columns"},
	} {
		f := inMemory(t)
		f.Write("in/"+c.name, c.content)
		f.refuse(merge.Job{}, merge.ErrBadData, c.name, c.want)
	}
}

func TestNoDamageToAWorkbookChangesItsRows(t *testing.T) {
	sound := oneSheet("id|day", "1|"+styled(1, "46053")).bytes(t)
	for at := 0; at < len(sound); at += 7 {
		damaged := []byte(sound)
		damaged[at] ^= 0x10
		f := inMemory(t)
		f.Write("in/a.xlsx", string(damaged))
		if _, err := f.try(merge.Job{}); !errors.Is(err, merge.ErrBadData) {
			check(t, err)
			f.wantRows(`1,"2026-01-31"`)
		}
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(sheetRows("id|day|v", "1|"+styled(1, "46053")+`|<c t="s"><v>0</v></c>`), "<si><t>a_x000A_</t></si>")
	f.Add(`<row r="3"><c r="C3" t="e"><f/><v>#REF!</v></c></row><row><c t="d"><v>2026-01-31</v></c></row>`, "")
	f.Fuzz(func(t *testing.T, rows, shared string) {
		f := inMemory(t)
		f.Write("in/a.xlsx", book{shared: shared, sheets: []bookSheet{{`name="a"`, rows}}}.bytes(t))
		if _, err := f.try(merge.Job{}); !errors.Is(err, merge.ErrBadData) && !errors.Is(err, merge.ErrRejected) {
			check(t, err)
		}
	})
}
