package write

import (
	"sort"
	"sync"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// refusals gathers the events of a merge that break a rule. That shows only when an event has met
// its stored row, so the merge goes on to find the others, and the load starts again without them.
type refusals struct {
	// runs lead from the events' ordinals back to their rows.
	runs []run
	// most is how many fit in memory.
	most int64

	mu    sync.Mutex
	count int64
	// overflow is the error once there are too many.
	overflow error
	found    source.FindingsError
	// firstOfKey holds each key's first refusal, since the later ones may only follow from it.
	// The next attempt shows whether they do.
	firstOfKey map[string]events.Refusal
}

// A run is consecutive rows of a file. The first has an index there, and an ordinal among the events.
type run struct {
	file           *source.File
	ordinal, index int64
}

// trace notes where some staged rows come from. The first has the given ordinal.
func (r *refusals) trace(file *source.File, rows *source.Rows, ordinal int64) {
	for row := range rows.Rows {
		if rows.Truncates != nil && rows.Truncates[row] {
			continue
		}
		next := run{file, ordinal, rows.Index(row)}
		if len(r.runs) == 0 || !r.runs[len(r.runs)-1].leadsTo(next) {
			r.runs = append(r.runs, next)
		}
		ordinal++
	}
}

func (r run) leadsTo(next run) bool {
	return r.file == next.file && next.ordinal-r.ordinal == next.index-r.index
}

// add is safe for concurrent use.
func (r *refusals) add(refusal events.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.count++; r.count > r.most {
		if r.overflow == nil {
			r.overflow = tooManyRefusals(r.runOf(refusal.Ordinal).file, refusal.Bad, r.most)
		}
		return
	}
	if refusal.Key == "" {
		r.addFinding(refusal)
		return
	}
	if r.firstOfKey == nil {
		r.firstOfKey = map[string]events.Refusal{}
	}
	if first, isKnown := r.firstOfKey[refusal.Key]; !isKnown || refusal.Rank < first.Rank {
		r.firstOfKey[refusal.Key] = refusal
	}
}

func tooManyRefusals(file *source.File, bad column.ValueError, most int64) error {
	return fault.BadData("the merge finds more than the limit of %d faults in rows, such as in %s, column %q: %s %s. "+
		"Check --key and mend the sources, or raise --memory to set them all aside",
		most, file.Label(), bad.Column, bad.Value, bad.Problem)
}

func (r *refusals) runOf(ordinal int64) run {
	return r.runs[sort.Search(len(r.runs), func(i int) bool { return r.runs[i].ordinal > ordinal })-1]
}

func (r *refusals) addFinding(refusal events.Refusal) {
	in := r.runOf(refusal.Ordinal)
	r.found.First = &refusal.Bad
	r.found.Findings.AddRow(in.file, in.index+refusal.Ordinal-in.ordinal, refusal.Bad)
}

// err ends the gathering.
func (r *refusals) err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.overflow != nil {
		return r.overflow
	}
	for _, refusal := range r.firstOfKey {
		r.addFinding(refusal)
	}
	if r.found.First == nil {
		return nil
	}
	return &r.found
}
