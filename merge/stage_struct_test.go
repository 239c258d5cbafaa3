package merge_test

import (
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func TestAStagedNullClearsAStructOfWhichTheSourceHasNoField(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.jsonl", `{"id":1,"home":{"city":"a","at":{"x":1,"zip":1}}}`)
	f.load(merge.Job{})
	f.alter(merge.Alteration{Drop: []string{"home.at.zip"}})

	f.Write("in/b.jsonl", `{"id":1,"home":{"city":"b","at":null}}`+"\n"+`{"id":2,"home":{"city":"b","at":{"zip":2}}}`)
	f.load(staging(keyed("id")))
	m := &model{}
	for id := range 2 {
		m.rows = append(m.rows, &modelRow{values: object{"id": id + 1, "home": object{"city": "a", "at": object{"x": 1}}}})
	}
	f.batches()[0].mergeInto(m, keyed("id"))
	sameLines(t, "rows", m.lines(), []string{`{"home":{"city":"b"},"id":1}`, `{"home":{"at":{"x":1},"city":"b"},"id":2}`})
}
