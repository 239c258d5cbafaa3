package write

import (
	"context"
	"encoding/json"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/plan"
)

// Files lists the table's files that match. Where the new schema may outdate files, it lists the others too.
// It declares no read: a mode whose result depends on the files does that on Result.Txn.
//
// matches sees all of a file's statistics. But they are most of what a file takes in memory,
// so beyond their share of the budget the listed files keep only their number of rows.
func (w *Writer) Files(ctx context.Context, matches func(protocol.Add) bool) (found, others []protocol.Add, _ error) {
	if !w.Plan.Base.Exists() {
		return nil, nil, nil
	}
	if err := w.countListing(); err != nil {
		return nil, nil, err
	}
	room, count := w.Plan.Target.Budget.Statistics(), 0
	keep := func(files []protocol.Add, add protocol.Add) []protocol.Add {
		count++
		if count > w.counted { // an earlier list has made room for the others
			w.counted = count
			if !w.Out.Files.Add(budget.StoredFile(add)) {
				return nil
			}
		}
		if w.Plan.Rewrites.NeedsStats && plan.LacksStats(add, w.Plan.Clustering) {
			w.lacksStats[add.Path] = true
		}
		room -= int64(len(add.Stats))
		if room < 0 {
			w.cutStats = true
			add.Stats = add.RowCountStats()
		}
		return append(files, add)
	}
	for add, err := range w.Plan.Base.Snapshot.Files(ctx) {
		switch {
		case err != nil:
			return nil, nil, err
		case matches(add):
			found = keep(found, add)
		case w.Plan.Rewrites.Any():
			others = keep(others, add)
		}
	}
	return found, others, w.Out.Files.Err()
}

// AllFiles lists the table's files. Like Files, it declares no read.
func (w *Writer) AllFiles(ctx context.Context) ([]protocol.Add, error) {
	files, _, err := w.Files(ctx, func(protocol.Add) bool { return true })
	return files, err
}

// restoreStats gives the stored files that the commit adds again what Files has cut from their statistics.
func (w *Writer) restoreStats(ctx context.Context) error {
	if !w.cutStats {
		return nil
	}
	returning := map[string]*protocol.Add{}
	for _, files := range [][]protocol.Add{w.Result.Replaced.Readded, w.Result.Tracked} {
		for i := range files {
			returning[files[i].Path] = &files[i]
		}
	}
	if len(returning) == 0 {
		return nil
	}
	for stored, err := range w.Plan.Base.Snapshot.Files(ctx) {
		if err != nil {
			return err
		}
		if add := returning[stored.Path]; add != nil {
			add.Stats = overlay(stored.Stats, add.Stats)
		}
	}
	return nil
}

// overlay returns stored statistics with the members of newer ones. What cannot be read is left out.
func overlay(stored, newer string) string {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(stored), &members) != nil || json.Unmarshal([]byte(newer), &members) != nil {
		return newer
	}
	text, _ := json.Marshal(members) // what was read as JSON has a JSON form
	return string(text)
}
