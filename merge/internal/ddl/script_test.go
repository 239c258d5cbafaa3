package ddl

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

func spell(t *testing.T, dialect string, step Step) string {
	t.Helper()
	step.Version = 5
	text, err := Script{Name: Name{"s", "t"}, Steps: []Step{step}, Version: 6, Final: step.After}.Text(dialect)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%s\nis missing, or out of order, in\n%s", part, text)
		}
	}
}

func TestEveryKindOfChange(t *testing.T) {
	step := Step{
		Before:   definition(t, "id integer@1", "old string@2", "gone date@3", "code varchar(3)!@4", "n long@5", "x long@6"),
		After:    *definition(t, "id long@1", "n']ew string@2", "code varchar(9)@4", "n long!@5", "x string@6", "c string!@7"),
		Backfill: map[string]string{"c": `007'\&`, "n": "1"},
	}
	for dialect, want := range map[string][]string{
		"postgres": {
			"BEGIN;", "IF applied < 5 ", `'"code" character varying(3) NOT NULL, "gone" date, "id" integer, `,
			`ALTER TABLE "s"."t" DROP COLUMN "gone";`, `RENAME COLUMN "old" TO "n']ew";`, `"id" TYPE bigint;`,
			`"code" TYPE character varying(9);`, `"code" DROP NOT NULL;`, `SET "n" = '1' WHERE "n" IS NULL;`, `"n" SET NOT NULL;`, `"x" TYPE text;`,
			`ADD COLUMN "c" text NOT NULL DEFAULT E'007''\\&';`, `"c" DROP DEFAULT;`, "version=6'", "COMMIT;",
		},
		"mysql": {
			"ALTER TABLE `s`.`t` DROP COLUMN `gone`;", "RENAME COLUMN `old` TO `n']ew`;", "MODIFY COLUMN `id` BIGINT;", "MODIFY COLUMN `code` VARCHAR(9);",
			"SET `n` = '1' WHERE", "MODIFY COLUMN `n` BIGINT NOT NULL;",
			"ADD COLUMN `c` LONGTEXT;", "SET `c` = _utf8mb4 X'303037275c26';", "MODIFY COLUMN `c` LONGTEXT NOT NULL;",
		},
		"sqlserver": {
			"BEGIN TRANSACTION;", "IF @applied < 5", `N'["[id] int","[old] nvarchar(max)",`, "EXEC (N'ALTER TABLE [s].[t] DROP COLUMN [gone]');",
			"sp_rename N''[s].[t].[old]'', N''n'''']ew'', N''COLUMN''", "[id] bigint NULL", "[code] nvarchar(9) NULL", "SET [n] = N''1''", "[n] bigint NOT NULL",
			`DEFAULT N''007''''\&'' WITH VALUES`, "DROP CONSTRAINT", `[n'']]ew] nvarchar(max)`, "version=6'", "COMMIT TRANSACTION;",
		},
		"oracle": {
			`DROP COLUMN "gone";`, `RENAME COLUMN "old" TO "n']ew";`, `MODIFY ("id" NUMBER(19));`, `MODIFY ("code" VARCHAR2(9 CHAR));`, `MODIFY ("code" NULL);`,
			`MODIFY ("n" NOT NULL);`, `SET "lakemerge_tmp_0" = "x";`, `DROP COLUMN "x";`, `"lakemerge_tmp_0" TO "x";`,
			`DEFAULT '007''\' || CHR(38) || '' NOT NULL);`, `MODIFY ("c" DEFAULT NULL);`, "COMMIT;",
		},
		"spark": {"DROP COLUMN `gone`;", "ADD COLUMNS (`c` STRING);", "SET `c` = CAST('007\\'\\\\&' AS string)", "CHECK (`c` IS NOT NULL);"},
	} {
		t.Run(dialect, func(t *testing.T) { wantInOrder(t, spell(t, dialect, step), want...) })
	}
}

func TestBinaryBackfill(t *testing.T) {
	step := Step{Before: definition(t, "a long"), After: *definition(t, "a long", "b binary"), Backfill: map[string]string{"b": "6100"}}
	for dialect, want := range map[string]string{
		"spark": "= X'6100' ", "postgres": `E'\\x6100'`, "mysql": "= X'6100';", "sqlserver": "DEFAULT 0x6100 ", "oracle": "HEXTORAW('6100')",
	} {
		wantInOrder(t, spell(t, dialect, step), want)
	}
}

func TestRowsGoOnlyIfTheyAreReplacedAndDoNotFit(t *testing.T) {
	before := definition(t, "a date")
	wantInOrder(t, spell(t, "mysql", Step{Before: before, After: *definition(t, "a long"), ReplacesRows: true}),
		"DELETE FROM", "RENAME COLUMN `a` TO `lakemerge_tmp_0`", "ADD COLUMN `a` BIGINT", "DROP COLUMN `lakemerge_tmp_0`")
	for _, step := range []Step{
		{Before: before, After: *definition(t, "a date", "b long"), ReplacesRows: true}, {Before: before, After: *definition(t, "b long")},
	} {
		if text := spell(t, "mysql", step); strings.Contains(text, "DELETE") {
			t.Error(text)
		}
	}
}

func TestNameCannotEndTheBlock(t *testing.T) {
	wantInOrder(t, spell(t, "postgres", Step{After: *definition(t, "$lakemerge$ long")}), "DO $lakemerge_$\n", "END\n$lakemerge_$;")
}

func TestNamesThatDoNotFitAreRefused(t *testing.T) {
	for dialect, name := range map[string]string{
		"postgres": strings.Repeat("é", 32), "mysql": "a😀", "sqlserver": strings.Repeat("a", 129), "oracle": `a"b`,
	} {
		if _, err := (Script{Name: Name{"t"}, Final: *definition(t, name+" long")}).Text(dialect); !errors.Is(err, fault.ErrUsage) {
			t.Errorf("%s: %v", dialect, err)
		}
	}
}

func TestSystemColumnsOfPostgres(t *testing.T) {
	if _, err := (Script{Name: Name{"t"}, Final: *definition(t, "xmin double")}).Text("postgres"); !errors.Is(err, fault.ErrUsage) {
		t.Error(err)
	}
	if _, err := (Script{Name: Name{"xmin"}, Final: *definition(t, "XMIN double")}).Text("postgres"); err != nil {
		t.Error(err)
	}
}

func TestPostgresKeepsPadding(t *testing.T) {
	wantInOrder(t, spell(t, "postgres", Step{Before: definition(t, "a char(3)", "b char(3)"), After: *definition(t, "a string", "b char(5)")}),
		`TYPE text USING rpad("a", 3);`, `TYPE character(5);`)
}

func TestMySQLRowHoldsItsText(t *testing.T) {
	before := definition(t, "a varchar(7000)", "b varchar(7000)", "c varchar(7000)", "d varchar(10)")
	wantInOrder(t, spell(t, "mysql", Step{After: *before}), "`b` VARCHAR(7000)", "`c` LONGTEXT", "`d` VARCHAR(10)")
	wantInOrder(t, spell(t, "mysql", Step{Before: before, After: *definition(t, "a varchar(14000)", "b varchar(7000)", "c varchar(7000)", "d varchar(10)")}),
		"`b` LONGTEXT", "`a` VARCHAR(14000)")
}

func TestCastsThatAServerGetsWrong(t *testing.T) {
	step := Step{
		Before: definition(t, "f float", "b boolean", "s string", "d decimal(3,2)", "n string"),
		After:  *definition(t, "f string", "b string", "s boolean", "d boolean", "n long"),
	}
	wantInOrder(t, spell(t, "mysql", step), "`f` DOUBLE;", "`f` LONGTEXT;", "`b` LONGTEXT;", "THEN 'true'", "SET `s` = CASE", "`s` BOOLEAN;")
	wantInOrder(t, spell(t, "postgres", step), `USING "d" <> 0;`, `USING "n"::numeric;`)
}

func TestNoPlanStandsForABackfill(t *testing.T) {
	step := Step{Before: definition(t, "a long"), After: *definition(t, "a long", "b long"), Backfill: map[string]string{"b": "1"}}
	wantInOrder(t, spell(t, "postgres", step), "IF applied < 5 OR applied = 5 AND remark ~", "    ELSE\n      RAISE")
	wantInOrder(t, spell(t, "sqlserver", step), "IF @applied < 5 OR @applied = 5 AND @record LIKE", "ELSE\n  BEGIN\n    THROW")
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]Name{
		"t": {"t"}, "my s.we\"ird": {"my s", `we"ird`}, `"a.b"."c""d"`: {"a.b", `c"d`}, "delta.`/a.b`": {"delta", "/a.b"},
		"": nil, "a.": nil, `"a`: nil, `"a"b`: nil, "a.b.c.d": nil,
	} {
		if got, err := ParseName(text); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}
