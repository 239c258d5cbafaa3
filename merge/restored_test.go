package merge_test

import (
	"context"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
)

// restoreElsewhere restores a version as Spark does, which leaves the txn actions as they are.
func (f *fixture) restoreElsewhere(version int64, parameter, value string) {
	ctx := context.Background()
	earlier, err := f.Table().At(ctx, version)
	check(f.T, err)
	restore, err := f.Snapshot().BeginRestore(ctx, earlier)
	check(f.T, err)
	restore.Txn.EngineInfo, restore.Txn.Parameters = "Apache-Spark", map[string]string{parameter: value}
	_, err = restore.Txn.Commit(ctx)
	check(f.T, err)
}

func (f *fixture) restoreTo(version int64) merge.Status {
	options := upkeep.Options{Table: "table", Resolve: f.Resolve}
	report, err := upkeep.Restore(context.Background(), upkeep.RestoreOptions{Options: options, Version: version})
	check(f.T, err)
	return report.Status
}

func TestALoadThatAnotherEngineUndidStopsTheNext(t *testing.T) {
	f := inMemory(t)
	f.feed(bySeq, eventColumns, `1,1,"a","I"`)
	f.feed(bySeq, eventColumns, `1,5,null,"D"`, `2,5,"b","I"`)
	f.restoreElsewhere(0, "version", "0")
	f.refuse(bySeq, merge.ErrUsage, "in version 2", "restore --version 0", "--reload")
	f.put("late/a.parquet", eventColumns, `1,3,"late","U"`)
	f.refuse(from(bySeq, "late"), merge.ErrUsage, "restore --version 0")

	reloaded, reload := f.clone(t), bySeq
	reload.Reload = true
	reloaded.load(reload)
	reloaded.load(from(bySeq, "late"))
	reloaded.wantRows(`2,5,"b"`)

	f.restoreTo(0)
	f.load(from(bySeq, "late"))
	f.wantRows(`1,3,"late"`)
	f.load(bySeq)
	f.wantRows(`2,5,"b"`)
}

func TestARestoreThatUndidNoLoadStopsNone(t *testing.T) {
	f := loaded(t, merge.Job{}, "id long", "1")
	f.alter(adding("note", "string"))
	f.restoreElsewhere(0, "version", "0")
	equal(t, "status", f.load(merge.Job{}).Status, merge.StatusUnchanged)

	f.restoreElsewhere(1, "timestamp", "2026-01-31 12:00:00.0")
	f.refuse(merge.Job{}, merge.ErrUsage, "in version 3", "the version that it brought back")
	equal(t, "status", f.restoreTo(1), upkeep.StatusRestored)
	equal(t, "status", f.restoreTo(1), merge.StatusUnchanged)
	equal(t, "status", f.load(merge.Job{}).Status, merge.StatusUnchanged)
}

func TestANewSnapshotMayFollowAnotherEnginesRestore(t *testing.T) {
	f, job := inMemory(t), inMode(merge.ModeOverwrite)
	for _, id := range []string{"1", "2"} {
		f.put("in/a.parquet", "id long", id)
		f.load(job)
	}
	f.restoreElsewhere(0, "version", "0")
	f.refuse(job, merge.ErrUsage, "restore --version 0")
	f.put("in/a.parquet", "id long", "3")
	f.load(job)
	f.wantRows("3")
}
