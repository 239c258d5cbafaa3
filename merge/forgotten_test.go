package merge_test

import (
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

const expressionsKey = "lakemerge.expressions.v1"

func TestAForgottenMaskIsRefused(t *testing.T) {
	hashed := deriving(merge.Job{}, "hash=md5(concat('pepper', email))")
	for name, c := range map[string]struct {
		first, next merge.Job
		missing     string
	}{
		"replaced":   {deriving(merge.Job{}, "email=md5(concat('pepper', email))"), merge.Job{}, "email=md5(concat(?, email))"},
		"blanked":    {deriving(merge.Job{}, "email='pepper'"), merge.Job{}, "email=?"},
		"both flags": {without(hashed, "email"), merge.Job{}, "hash=md5"},
		"--exclude":  {without(hashed, "email"), hashed, "--exclude email"},
		"--derive":   {without(hashed, "email"), without(merge.Job{}, "email"), "hash=md5"},
	} {
		t.Run(name, func(t *testing.T) {
			f := loaded(t, c.first, "id long, email string", `1, "a"`)
			f.Write("in/b.csv", "id,email\n2,b\n")
			for _, mode := range []merge.Mode{"", merge.ModeAppend, merge.ModeOverwrite, merge.ModeRecreate} {
				next := c.next
				next.Mode = mode
				f.refuse(next, merge.ErrUsage, c.missing, expressionsKey)
			}
			f.load(c.first)
			equal(t, "the second load sets metadata", strings.Contains(f.Read(commitName(1)), "metaData"), false)
			record := f.Snapshot().Metadata().Configuration[expressionsKey]
			equal(t, "the salt is in the record", strings.Contains(record, "pepper"), false)

			f.Write("in/c.csv", "id,email\n3,c\n")
			f.alter(merge.Alteration{UnsetProperties: []string{expressionsKey}})
			f.load(c.next)
		})
	}
}

func TestAMaskOutlivesRenamingsAndLoadsThatItDoesNotConcern(t *testing.T) {
	masking := deriving(keyed("id"), "email=md5(email)")
	f := loaded(t, masking, "id long, n long, email string", `1, 1, "a"`)
	f.Write("in/b.csv", "id,n\n1,2\n")
	f.load(keyed("id"))
	f.alter(merge.Alteration{Rename: pairs{"email": "token"}})
	for _, name := range []string{"EMAIL", "token"} {
		f.Write("in/c.csv", "id,"+name+"\n2,b\n")
		f.refuse(keyed("id"), merge.ErrUsage, "in the clear")
	}
	f.load(deriving(keyed("id"), "token=md5(token)"))
	f.alter(merge.Alteration{Drop: []string{"token"}})
	f.Write("in/d.csv", "id,n\n3,3\n")
	f.load(keyed("id"))
}

func TestAForgottenPartitionKeyOrMarkerIsRefused(t *testing.T) {
	for expr, job := range map[string]merge.Job{
		"p=n % 2":                  {PartitionBy: []string{"p"}},
		"f=_metadata.file_name":    {},
		"k=concat_ws('-', id, id)": keyed("k"),
		"op=n = 2":                 marked(keyed("id"), "true"),
	} {
		f := loaded(t, deriving(job, expr), "id long, n long", "1,1")
		f.Write("in/b.csv", "id,n\n1,2\n")
		f.refuse(job, merge.ErrUsage, "--derive", expr[:2], "no value")
		f.load(deriving(job, expr))
	}
}

func TestAForgottenFilterIsRefused(t *testing.T) {
	f := loaded(t, where(merge.Job{}, "env <> 'test'"), "id long, env string", `1, "prod"`)
	f.Write("in/b.csv", "id\n2\n")
	f.load(merge.Job{})
	f.Write("in/c.csv", "id,env\n3,test\n")
	f.refuse(merge.Job{}, merge.ErrUsage, "--where 'env <> ?'", "--where true")
	f.load(where(merge.Job{}, "true"))
	f.Write("in/d.csv", "id,env\n4,test\n")
	f.load(merge.Job{})
	equal(t, "properties", len(f.Snapshot().Metadata().Configuration), 0)
}

func TestTheErrorOfAnExpressionHidesItsSalt(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id\n1\n")
	for expression, want := range map[string]string{
		"h=md5(concat('pepper', email))":  "character 22",
		"h=md5(concat(id 'pepper'))":      "character 15, a constant is not understood",
		"h=md5(concat(id 314159))":        "character 15, a constant is not understood",
		"h=md5('pepper' + id)":            "a constant cannot be cast to long",
		"h=to_date('pepper', 'yyyyMMdd')": "a constant is not a date",
	} {
		report := f.refuse(deriving(merge.Job{}, expression), merge.ErrUsage, want)
		equal(t, "a leak", strings.Contains(*report.Error, "pepper"), false)
	}
}

func TestAStoredRecordOfExpressionsGoesOn(t *testing.T) {
	f := storedSample(t, "5")
	f.Write("more/a.csv", "id,email,env\n2,b,prod\n")
	job := from(merge.Job{}, "more")
	f.refuse(job, merge.ErrUsage, "hash=md5(email)")
	job = deriving(job, "hash=md5(email)")
	f.refuse(job, merge.ErrUsage, "--exclude email")
	job = without(job, "email")
	f.refuse(job, merge.ErrUsage, "--where")
	f.load(where(job, "env <> 'test'"))
}

func TestAStoredSelectionAndCurrencyGoOn(t *testing.T) {
	f := storedSample(t, "6")
	f.Write("more/a.csv", "id,price,ssn,note\n2,€3.50,b,c\n")
	job := from(merge.Job{}, "more")
	f.refuse(job, merge.ErrUsage, "--exclude ssn")
	job = without(job, "ssn")
	f.refuse(job, merge.ErrUsage, "--include id --include price")
	job.Include = []string{"id", "price"}
	f.refuse(job, merge.ErrBadData, "€", "$")
	f.Write("more/a.csv", "id,price,ssn,note\n2,$3.50,b,c\n")
	f.load(job)
	f.wantRows("1,2.5", "2,3.5")
}

func TestTheEndOfAFileIsCheckedBeyondItsSample(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.csv", "id,name,price\n1,a,$2.50\n")
	f.load(merge.Job{})
	f.Write("in/b.csv", "id,name,price\n"+strings.Repeat("2,"+strings.Repeat("b", 200)+",1.50\n", 8000)+"3,c,€3.50\n")
	f.refuse(merge.Job{}, merge.ErrBadData, "line 8002", "€", "$")
	f.refuse(merge.Job{Text: merge.TextOptions{SkipFooter: 1}}, merge.ErrBadData, `"3,c,€3.50"`, "--skip-footer 0")
}
