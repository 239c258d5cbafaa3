package text

import (
	"fmt"
	"strings"
	"testing"
)

func TestFootnotesAreRefusedAndTheRemediesWork(t *testing.T) {
	var refusals []refusal
	for table, rows := range map[string]string{
		"name,city,qty\nAnn,Oslo,2\nBob,Rome,3\n": "name:string,city:string,qty:long / Ann|Oslo|2 / Bob|Rome|3",
		"name,city\nAnn,Oslo\nBob,Rome\n":         "name:string,city:string / Ann|Oslo / Bob|Rome",
		stock:                                     stockRows,
	} {
		pad := strings.Repeat(",", strings.Count(table, ",")/3)
		for _, footer := range []string{
			"Source: shop", "\nSource: shop", "* provisional", "*provisional", "\n† estimated", "1) with VAT", "© 2026 Acme",
			"Prepared by Ann Lee", "\nConfidential", "All figures are in thousands", "\nFigures In Thousands", "\nOwner: Ann",
			"\nNotes\nPrices\n\nRounded", "Source:,shop", "\n,Source: shop", "\nGenerated,2026-01-31\nBy,Ann",
		} {
			var content strings.Builder
			for line := range strings.SplitSeq(footer, "\n") {
				content.WriteString(line + pad[strings.Count(line, ","):] + "\n")
			}
			notes := strings.TrimPrefix(footer, "\n")
			skip := fmt.Sprint("--skip-footer ", strings.Count(notes, "\n")+1)
			line := 4 + len(footer) - len(notes)
			refusals = append(refusals, refusal{footer, table + content.String(), "", line, remedies{skip: rows, "--quarantine": rows}})
		}
	}
	checkRefusals(t, "in.csv", append(refusals, []refusal{
		{"a word among ids", stock + "Draft,,\n", "", 4, remedies{"--skip-footer 1": stockRows}},
		{"below one column", "n\n1\n2\n* provisional\n", "", 4, remedies{"--skip-footer 1": "n:long / 1 / 2"}},
		{"below one column of words", "name\nAnn\n\nSource: shop\n", "", 4,
			remedies{"--skip-footer 1": "name:string / Ann", "--skip-footer 0": "name:string / Ann / Source: shop"}},
		{"past the first rows", "name,n\n" + strings.Repeat("a,1\n", 99) + "Source: shop,\n", "", 101, nil},
	}...))
}

func TestParametersAboveTheHeader(t *testing.T) {
	const table, rows = "sku,v\n1,a\n2,b\n", "sku:long,v:string / 1|a / 2|b"
	const words, wordRows = "town,land\nOslo,NO\n", "town:string,land:string / Oslo|NO"
	skipped := func(block string) scenario {
		return scenario{title: block, content: block + table, want: rows, says: says("above the header")}
	}
	check(t, "in.csv", []scenario{
		skipped("Report,Sales\nRegion,North\n\n"),
		skipped("Report,Sales\n,\n"),
		skipped("Shop:,Acme\nRegion:,North\n"),
		skipped("Report,Sales\nDate,2026-01-31\nRows,2\n\n"),
		skipped("Report,Sales\n\nRegion,North\n\n"),
		skipped("Report,Sales,Year,2026\nRegion,North,By,Ann\n\n"),
		skipped("Sales by region,\nRegion,North\nYear,2026\n\n"),
		{title: "above a wider table", content: "Report,Sales\nRegion,North\n" + stock, want: stockRows, says: says("2 lines")},
		{title: "above words", content: "Shop:,Acme\n\n" + words, want: wordRows, says: says("2 lines")},
		{title: "above known names", content: "Shop,Acme\nLand,NO\n\n" + words, known: "town:string,land:string", want: wordRows, says: says("3 lines")},
	})
	checkRefusals(t, "in.csv", []refusal{
		{"in other words", "Shop,Acme\nRegion,North\n\n" + table, "", 1,
			remedies{"--skip-rows 3": rows, "--skip-rows 0": "Shop:string,Acme:string / Region|North / sku|v / 1|a / 2|b"}},
		{"without a blank row", "Shop,Acme\nRegion,North\nid,v\n1,a\n", "", 1, remedies{"--skip-rows 2": "id:long,v:string / 1|a"}},
		{"above a wider table", "Shop,Acme\nRegion,North\n" + stock, "", 1, remedies{"--skip-rows 2": stockRows}},
		{"above words", "Report,Sales\nRegion,North\n\n" + words, "", 1, remedies{"--skip-rows 3": wordRows}},
		{"scattered above a table with gaps", "Sales,,,\nof,the,,month\na,b,c,d\n1,x,y,z\n-,x,y,z\n", "", 1,
			remedies{"--skip-rows 2": "a:string,b:string,c:string,d:string / 1|x|y|z / -|x|y|z"}},
		{"a table above a known one", "shop,n\nAcme,1\nBolt,2\n\n" + table, "sku:long,v:string", 1, remedies{"--skip-rows 4": rows}},
	})
}

func TestRowsThatOnlyResembleNotesOrParametersAreData(t *testing.T) {
	for _, content := range []string{
		"name,city,qty\nAnn,Oslo,2\nBob,Rome,3\n\nCy,,\n",
		"name,city,qty\nAnn,Oslo,2\n\nBob,Rome,3\n\nCy Young,,\n",
		"name,city,qty\nAnn,Oslo,2\nBob,Rome,3\n\n,Bern,\nDi,Rome,\n",
		"name,city\nShell,Oslo\nEni,Rome\nBank of New York Mellon,\n",
		"title,year\nAlien,1979\nHeat,1995\nMission: Impossible,\n",
		"title,year\nOnce upon a time,1968\n\nGone with the wind,\n",
		"band,year\nABBA,1972\n*NSYNC,\n",
		"item,qty\nbolt,1\n* nut,2\n",
		"id,note\n1,a\n2,b\n3,Source: shop\n",
		"id,note\n1,a\n2,b\nA7,\n",
		"note,by\nNote: a,Ann\nNote: b,\n",
		"field,value\nTitle,a\nSource,b\n",
		"field,value\nTitle:,a\nYear:,b\n\nSource:,c\n",
		"note\nbuy milk\nNote: call Ann\n",
		"name,city\n\nAnn,Oslo\nBob,Rome\n\nCy,Bern\nDi,Riga\n",
		"name,code\nAnn,x\n\nBob,y\nCy,5\n",
		"name,qty\na,1\nb,2\n\nc,unknown\nd,5\ne,6\n",
		"name,qty\n\na,unknown\n\nb,2\n\nc,3\n",
		"code,name\nA,x\nB,y\n1,z\n2,w\n",
		"code,name\nA,x\n\nB7,y\n1,z\n2,w\n",
		"report,owner\nSales,Ann\nCosts,Bob\n",
		"title,author\nEmma,Austen\n\nUlysses,Joyce\n",
		"field,type\nsku,text\nid,int\nprice,double\n",
		"full name\nAnn\n\nBob\nCy\n",
		"Name:,City:\nAnn,Oslo\n\nBob,Rome\n",
		",city\nAnn,Oslo\n\nBob,Rome\n",
	} {
		for _, chunkSize := range []int{0, 1} {
			o := load{files: []string{content}, sample: true, chunkSize: chunkSize}.run()
			if want := strings.Count(content, "\n") - strings.Count(content, "\n\n") - 1; o.err != nil || len(o.rows) != want {
				t.Errorf("%q: got %d of %d rows and %v", content, len(o.rows), want, o.err)
			}
		}
	}
}
