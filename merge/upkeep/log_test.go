package upkeep_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage"
)

// longLog makes versions 0 to 10 with checkpoints at 3, 6 and 9. Those up to 7 are 40 days old.
func longLog(t tester, properties ...string) *fixture {
	f := inMemory(t, with(append(properties, "checkpointInterval=3")...))
	for i := range 11 {
		f.append(noise(i, 1)...)
	}
	for _, name := range f.List("table/_delta_log") {
		if name < logName(8, "") {
			f.ages.by.Store(name, 40*day)
		}
	}
	return f
}

// wantLogFrom checks that the table can be read from a version on, and that no earlier commit is left.
func (f *fixture) wantLogFrom(first int64) {
	f.T.Helper()
	for version := range f.Snapshot().Version() + 1 {
		equal(f.T, fmt.Sprint("the log has commit ", version), slices.Contains(f.List("table/_delta_log"), logName(version, "json")), version >= first)
		if version >= first {
			f.rowsAt(version)
		} else if _, err := f.Table().At(f.T.Context(), version); err == nil {
			f.T.Fatalf("version %d is left", version)
		}
	}
}

func TestLogIsCutAtTheLastExpiredCheckpoint(t *testing.T) {
	f := longLog(t)
	compacted := func(from, to int64) string { return logName(from, fmt.Sprintf("%020d.compacted.json", to)) }
	going := []string{logName(5, "crc"), compacted(1, 3), compacted(6, 8), logName(4, "checkpoint.0000000001.0000000002.parquet"), "table/_delta_log/.00000000000000000002.json.crc"}
	staying := []string{logName(6, "crc"), compacted(7, 9), logName(2, "notes"), "table/_delta_log/.00000000000000000006.json.crc"}
	for _, name := range slices.Concat(going, staying) {
		f.Write(name, "")
	}
	equal(t, "deleted", f.vacuum(upkeep.VacuumOptions{}).Files, upkeep.Deleted{Total: 12, Log: 12})
	f.wantLogFrom(6)
	for _, name := range staying {
		f.Read(name)
	}
	equal(t, "segments of the versions that are gone", f.vacuum(forced).Files, upkeep.Deleted{Total: 6, Ledger: 6})
	_, err := f.tryRestore(5)
	refused(t, err, lake.ErrNoVersion, "reaches back to version 6")
	f.restore(6)
	equal(t, "files to load again", f.load(f.job, "in").Files.Loaded, 4)
}

func TestALongRetainHoldsTheLogBack(t *testing.T) {
	f := longLog(t)
	wantWarning(t, f.vacuum(upkeep.VacuumOptions{Retain: new(30 * day)}).Warnings, "")
	f.wantLogFrom(6)

	f = longLog(t)
	f.ages.by.Store("table/"+f.Adds()[0].Path, 100*day)
	f.load(merge.Job{Mode: merge.ModeOverwrite}, f.source(`"id":0`))
	f.backdate(11, 100*day)
	report := f.vacuum(upkeep.VacuumOptions{Retain: new(90 * day)})
	equal(t, "the version of the notice, which has a checkpoint", *report.Version, 12)
	equal(t, "deleted", report.Files, upkeep.Deleted{Total: 1, Data: 1})
	wantWarning(t, report.Warnings, "delta.logRetentionDuration")
}

func TestARestoreDoesNotCutTheLogByTheRetentionThatItBringsBack(t *testing.T) {
	f := longLog(t)
	f.mustAlter(merge.Alteration{Properties: with("logRetentionDuration=interval 365 days").Properties})
	equal(t, "the version, which has a checkpoint", *f.restore(10).Version, 12)
	f.wantLogFrom(0)
}

func TestLogIsCutAfterACheckpoint(t *testing.T) {
	f := longLog(t)
	f.append(noise(11, 1)...)
	f.wantLogFrom(0)
	f.append(noise(12, 1)...)
	f.wantLogFrom(6)
	equal(t, "status of a load", f.load(f.job, "in").Status, merge.StatusUnchanged)
}

func TestACommitTakesOnOnlyPartOfABacklog(t *testing.T) {
	f := inMemory(t, with("checkpointInterval=150"))
	f.append(`"id":1`)
	for version := int64(1); version < 600; version++ {
		if f.Write(logName(version, "json"), `{"commitInfo":{}}`); version%150 == 0 {
			check(t, f.Snapshot().Checkpoint(t.Context()))
		}
	}
	f.age("table", 40*day)
	f.append(`"id":2`)
	equal(t, "the log's start", f.List("table/_delta_log")[0], logName(150, "checkpoint.parquet"))
	f.vacuum(upkeep.VacuumOptions{})
	equal(t, "the log's start", f.List("table/_delta_log")[0], logName(450, "checkpoint.parquet"))
}

// Loads read the history, and each of their checkpoints may clean the log.
func TestReadersOfTheLogSurviveItsCleanUp(t *testing.T) {
	for name, read := range map[string]func(*fixture){
		"vacuum": func(f *fixture) { f.justVacuum() },
		"history": func(f *fixture) {
			snapshot, err := lake.Open(storage.Location{Store: f.Through, Path: "table"}).Latest(t.Context())
			check(t, err)
			history, err := snapshot.History(t.Context(), 0)
			check(t, err)
			equal(t, "the commits", [2]int64{history[0].Version, int64(len(history))}, [2]int64{10, 5})
		},
	} {
		t.Log(name)
		f := longLog(t)
		read(f.overtaken("read an old commit", f.justVacuum))
		f.wantLogFrom(6)
	}
}

func TestWhatHoldsTheLogBack(t *testing.T) {
	protect := func(version string) func(*fixture) {
		return func(f *fixture) {
			f.commit(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["appendOnly","invariants","checkpointProtection"]}}`)
			m := f.Snapshot().Metadata()
			m.Configuration["delta.requireCheckpointProtectionBeforeVersion"] = version
			text, _ := m.MarshalJSON()
			f.commit(`{"metaData":` + string(text) + `}`)
		}
	}
	for _, c := range []struct {
		name, property string
		prepare        func(*fixture)
		first          int64
	}{
		{"clean-up is off", "enableExpiredLogCleanup=false", nil, 0},
		{"a longer retention", "logRetentionDuration=interval 6 weeks", nil, 0},
		{"no retention, which still keeps the day", "logRetentionDuration=interval 0 days", nil, 6},
		{"a young commit among the old", "", func(f *fixture) { f.ages.by.Delete(logName(5, "json")) }, 3},
		{"a damaged checkpoint", "", func(f *fixture) { f.Write(logName(6, "checkpoint.parquet"), "PAR1") }, 3},
		{"a stale hint", "", func(f *fixture) { f.Write("table/_delta_log/_last_checkpoint", `{"version":3}`) }, 3},
		{"protection beyond the cut", "", protect("7"), 0},
		{"protection up to the cut", "", protect("6"), 6},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := longLog(t, cmp.Or(c.property, "enableExpiredLogCleanup=true"))
			if c.prepare != nil {
				c.prepare(f)
			}
			paths := f.vacuum(upkeep.VacuumOptions{}).Paths
			f.wantLogFrom(c.first)
			if c.name == "protection up to the cut" {
				equal(t, "the last to go", "table/"+paths[len(paths)-1], logName(3, "checkpoint.parquet"))
			}
		})
	}
}

func TestSidecarsGoWithTheirLastCheckpoint(t *testing.T) {
	f := longLog(t)
	const sidecars = "table/_delta_log/_sidecars"
	for _, version := range []int64{3, 6, 9} {
		snapshot, err := f.Table().At(t.Context(), version)
		check(t, err)
		p, _ := snapshot.Protocol().MarshalJSON()
		m, _ := snapshot.Metadata().MarshalJSON()
		classic := logName(version, "checkpoint.parquet")
		f.Write(fmt.Sprintf("%s/%d a.parquet", sidecars, version), f.Read(classic))
		f.Remove(classic)
		f.Write(logName(version, "checkpoint.uuid.json"), fmt.Sprintf(`{"protocol":%s}`+"\n"+`{"metaData":%s}`+"\n"+`{"sidecar":{"path":"%s"}}`,
			p, m, protocol.EncodePath(fmt.Sprintf("%d a.parquet", version))))
	}
	f.Write(sidecars+"/abandoned.parquet", "")
	f.age(sidecars, 3*day)
	f.Write(sidecars+"/on-its-way.parquet", "")
	f.vacuum(upkeep.VacuumOptions{})
	f.wantLogFrom(6)
	sameLines(t, "sidecars", f.List(sidecars), []string{sidecars + "/6 a.parquet", sidecars + "/9 a.parquet", sidecars + "/on-its-way.parquet"})
}
