package merge_test

import (
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func withRecords(job merge.Job, path string) merge.Job {
	job.Text.Records = path
	return job
}

func TestRecordsInsideDocuments(t *testing.T) {
	for name, c := range map[string]struct{ path, content string }{
		"one page":      {"data", `{"n":2,"data":[{"id":1},{"id":2}],"next":null}`},
		"indented":      {"r.data", "\ufeff{\r\n \"r\": {\r\n  \"data\": [\r\n {\"id\": 1},\r\n {\"id\": 2}\r\n]}\r\n}\r\n"},
		"a page a line": {"data", `{"data":[{"id":1}]}` + "\n" + `{"data":[]}` + "\n" + `{"data":null}{"data":[{"id":2}]}`},
		"listed pages":  {"data", `[{"data":[{"id":1}]}, {"data":[{"id":2}]}]`},
		"look-alikes":   {"data", `{"a":"\"data\":[\\","b":{"data":[{"id":9}]},"c":["data"],"data":[{"id":1},{"id":2}]}`},
		"odd keys":      {"@odata.données", `{"@odata.donn\u00e9es":[{"id":1},{"id":2}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.Write("in/a.json", c.content)
			f.Write("in/b.csv", "id\n3\n")
			f.load(withRecords(merge.Job{}, c.path))
			f.wantColumns("id long")
			f.wantRows("1", "2", "3")
		})
	}
}

func TestDocumentWithoutItsRecordsIsRefused(t *testing.T) {
	for content, words := range map[string][]string{
		"{\"data\":[]}\n{\"error\":\n\"x\"}": {"a.json, line 2", `no "data", but "error"`, "--records"},
		`{"data":{"id":1}}`:                  {"is not an array"},
		`{"data":[{"id":1}],"data":[]}`:      {"twice"},
		"{\n\"data\":[\n{\"id\":1},\n7]}":    {"line 4", "not a JSON object"},
		`{"data":[{"id":1}]} oops`:           {"where a JSON object is expected"},
		`{"data":[{"id":1}}}`:                {"not valid JSON"},
	} {
		f := inMemory(t)
		f.Write("in/a.json", content)
		f.refuse(withRecords(merge.Job{}, "data"), merge.ErrBadData, words...)
	}
}

func TestEveryCutOfADocumentIsBadData(t *testing.T) {
	const document = `{"n":"}","data":[{"id":1}],"next":{}}`
	for end := 1; end < len(document); end++ {
		f := inMemory(t)
		f.Write("in/a.json", document[:end])
		f.refuse(withRecords(merge.Job{}, "data"), merge.ErrBadData, "a.json")
	}
}

func TestRecordsAreSuggested(t *testing.T) {
	const page = `{"links":[{"to":"x"}],"result":{"data":[{"id":1,"v":"a"}]}}`
	const flag = "--records result.data"
	f := inMemory(t)
	f.Write("in/a.json", page)
	mentions(t, strings.Join(f.load(merge.Job{}).Notes, "\n"), flag)

	f = inMemory(t)
	f.Write("in/a.json", page)
	_, err := f.try(keyed("id"))
	equal(t, "a keyed load is refused", err != nil, true)
	mentions(t, err.Error(), flag)
	f.load(withRecords(keyed("id"), "result.data"))

	f.Write("in/b.json", strings.Replace(page, "1", "2", 1))
	f.refuse(inMode(merge.ModeAppend), merge.ErrRejected, flag)
	f.load(withRecords(keyed("id"), "result.data"))
	f.wantRows(`1,"a"`, `2,"a"`)
}

func TestGrownFileOfPagesGivesItsNewRecords(t *testing.T) {
	f, job := inMemory(t), withRecords(merge.Job{}, "data")
	const first = `{"data":[{"id":1},{"id":2}]}` + "\n"
	f.Write("in/a.jsonl", first)
	f.load(job)
	f.Write("in/a.jsonl", first+`{"data":[{"id":3}]}`+"\n")
	f.load(job)
	f.wantRows("1", "2", "3")
}

func TestErrorPageIsSetAsideAsUnreadable(t *testing.T) {
	const sound = `{"data":[{"id":2}]}` + "\n"
	for _, page := range []string{
		`{"error":"rate limit"}`, `{"data":"rate limit"}`, `{"data":{"error":429}}`,
		strings.Repeat(`{"data":[{"id":9}]}`+"\n", 80_000) + `{"error":"rate limit"}`,
	} {
		f, job := inMemory(t), withRecords(withQuarantine(merge.Job{}), "data")
		f.Write("in/a.json", `{"data":[{"id":1}]}`)
		f.Write("in/b.json", page)
		equal(t, "files set aside", f.load(job).Files.Quarantined, 1)
		f.wantRows("1")
		f.Write("in/b.json", sound)
		f.load(job)
		f.wantRows("1", "2")
	}
}
