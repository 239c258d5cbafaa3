package export

import (
	"errors"
	"strings"
	"testing"
)

func TestWhatIsAFormula(t *testing.T) {
	for _, text := range []string{
		"=1+1", "=A1", "=1", "=cmd|'/c calc'!A1", "+cmd|'/c calc'!A1", "@SUM(A1:A9)", "-2+3", "+1+1", "-2-3",
		"-A1", "--1", "- milk", "-1*2", "+1 555 010 9999+A1", "-5\n+A1", "＝1+1", "＠SUM(A1)",
		" =A1", "\t=A1", "\r=A1", "\n=A1", "\x00=A1", "\u00a0=A1", "\uFEFF=A1",
	} {
		if !isFormula([]byte(text)) {
			t.Errorf("%q passes", text)
		}
	}
	for _, text := range []string{
		"", " ", "a=b", "a@example.com", "'=A1", "\tindented", "\xff", "-", "--", "+", "=", "@ann_b",
		"-5", " -5 ", "+5", "-.5", "-1.5e-3", "-1,234.50", "-1.234,50 €", "-$5", "-12%", "-5 kg", "-3°C", "-05:00",
		"+15550109999", "+1-555-010-9999", "+1 (555) 010-9999 x12", "+33 1 23 45 67 89", "+49 (0)30/123456",
		"+1.555.010.9999 ext. 4", "+(44) 20 7946 0958",
	} {
		if isFormula([]byte(text)) {
			t.Errorf("%q is refused", text)
		}
	}
}

func TestCSVStopsBeforeTheBatchWithAFormula(t *testing.T) {
	schema, batch := batchOf(t, "l:array<string>,x:double,t:string", `[{"l":["=A1"],"x":"-Inf"},{"t":"=A1"}]`)
	var out strings.Builder
	w, err := NewWriter(&out, CSV, schema, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Write(batch, 1); err != nil {
		t.Fatal(err)
	}
	err = w.Write(batch, 2)
	if !errors.Is(err, ErrFormula) || !strings.Contains(err.Error(), `row 3 of column t holds "=A1"`) {
		t.Errorf("got %v", err)
	}
	if want := "l,x,t\n" + `"[""=A1""]",-Infinity,` + "\n"; out.String() != want {
		t.Errorf("wrote %q", out.String())
	}
}

func TestNoOtherDelimiterCutsAFormulaOutOfACell(t *testing.T) {
	schema, batch := batchOf(t, "t:string", `[{"t":"a;=b"},{"t":"a\t=b"}]`)
	if got := written(t, CSV, false, schema, batch, 2); got != "t\n\"a;=b\"\n\"a\t=b\"\n" {
		t.Errorf("got %q", got)
	}
}
