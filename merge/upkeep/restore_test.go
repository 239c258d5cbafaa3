package upkeep_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
)

func (f *fixture) tryRestore(version int64) (*upkeep.RestoreReport, error) {
	return upkeep.Restore(f.T.Context(), upkeep.RestoreOptions{Options: f.options(), Version: version})
}

// restore checks that the dry run foretells the outcome, that the version's rows return, and that a second run does nothing.
func (f *fixture) restore(version int64) *upkeep.RestoreReport {
	f.T.Helper()
	var plan *upkeep.RestoreReport
	f.readOnly(func(options upkeep.Options) {
		var err error
		plan, err = upkeep.Restore(f.T.Context(), upkeep.RestoreOptions{Options: options, Version: version})
		check(f.T, err)
	})
	before := f.Snapshot().Protocol()
	report, err := f.tryRestore(version)
	check(f.T, err)
	f.wantRows(f.rowsAt(version)...)
	equal(f.T, "planned files", plan.Files, report.Files)
	equal(f.T, "the protocol is as it was", f.Snapshot().Protocol().Equal(before), true)
	again, err := f.tryRestore(version)
	check(f.T, err)
	equal(f.T, "status of a second run", again.Status, merge.StatusUnchanged)
	return report
}

func TestRestoreGoesBackAndForth(t *testing.T) {
	for _, feature := range []string{"deletionVectors", "changeDataFeed", "columnMapping", "typeWidening"} {
		t.Run(feature, func(t *testing.T) {
			f := inMemory(t, merge.Job{Cast: map[string]string{"id": "integer"}})
			f.append(`"id":1,"v":"a"`, `"id":2,"v":"a"`, `"id":3,"v":"a"`)
			f.job = merge.Job{EnableFeatures: []string{feature}, Properties: map[string]string{"owner": "me"}}
			f.upsert(`"id":1,"v":"b"`)
			f.upsert(`"id":2,"v":"c","w":true`, `"id":9000000000,"v":"c"`)
			latest := f.rows()
			f.restore(1)
			f.restore(0)
			equal(t, "schema", f.Snapshot().Schema().String(), "struct<id:integer,v:string>")
			equal(t, "owner", f.Snapshot().Metadata().Configuration["owner"], "")
			f.restore(2)
			equal(t, "status of a load", f.load(f.job, "in").Status, merge.StatusUnchanged)
			f.restore(1)
			f.job.Key = []string{"id"}
			report := f.load(f.job, "in")
			equal(t, "loaded, skipped and warnings", [3]int{report.Files.Loaded, report.Files.Skipped, len(report.Warnings)}, [3]int{1, 2, 0})
			f.wantRows(latest...)
		})
	}
}

func (f *fixture) setApps(apps map[string]int64) {
	txn := f.Snapshot().Begin()
	for id, version := range apps {
		txn.SetAppVersion(id, version)
	}
	_, err := txn.Commit(f.T.Context())
	check(f.T, err)
}

func TestRestoreTakesBackOnlyTheLedgerAndReviews(t *testing.T) {
	f := inMemory(t, merge.Job{})
	f.create(`{"minReaderVersion":1,"minWriterVersion":2}`, idField, "")
	f.setApps(map[string]int64{"lakemerge.review.old": 1, "stream": 1})
	f.append(`"id":1`)
	f.setApps(map[string]int64{"lakemerge.review.new": 1, "lakemerge.stage": 3, "stream": 2})
	equal(t, "the record goes back", f.restore(1).Record, true)
	want := map[string]int64{"lakemerge.ledger": 0, "lakemerge.review.old": 1, "lakemerge.review.new": 0, "lakemerge.stage": 3, "stream": 2}
	if got := f.Snapshot().Apps(); !maps.Equal(got, want) {
		t.Fatalf("the txn actions are %v", got)
	}
	f.vacuum(forced)
	equal(t, "files to load again", f.load(f.job, "in").Files.Loaded, 1)
}

func TestRestoreGivesNoIDTwice(t *testing.T) {
	f := inMemory(t, with("columnMapping.mode=name", "enableRowTracking=true"))
	f.append(`"id":1`)
	f.append(`"id":2,"a":"x"`)
	f.restore(0)
	sameLines(t, "row ids", f.TrackedRows(), []string{"1: row 0, version 0"})
	f.append(`"id":3,"b":"y"`)
	id, _ := f.Snapshot().Schema().Fields[1].ID()
	equal(t, "column id", id, 3)
	sameLines(t, "row ids", f.TrackedRows(), []string{"1: row 0, version 0", "3: row 2, version 3"})

	for _, step := range []int{1, -1} {
		f = inMemory(t, merge.Job{})
		f.create(`{"minReaderVersion":1,"minWriterVersion":6}`, idField+fmt.Sprintf(
			`,{"name":"n","type":"long","nullable":true,"metadata":{"delta.identity.start":0,"delta.identity.step":%d}}`, step), "")
		f.append(`"id":1`)
		f.append(`"id":2`)
		f.restore(1)
		f.append(`"id":3`)
		f.restore(0)
		f.append(`"id":4`)
		f.wantRows(fmt.Sprintf(`"id":4,"n":%d`, 3*step))
	}
}

func TestRestoreKeepsInCommitTimestampsAndTakesBackClustering(t *testing.T) {
	f := inMemory(t, merge.Job{})
	f.create(`{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["clustering","domainMetadata"]}`, idField, "")
	f.job = with("enableInCommitTimestamps=true")
	f.append(`"id":1,"late":1`)
	f.commit(`{"domainMetadata":{"domain":"delta.clustering","configuration":"{\"clusteringColumns\":[[\"late\"]]}","removed":false}}`)
	commit := f.Read(logName(*f.restore(0).Version, "json"))
	for _, want := range []string{`"inCommitTimestamp":`, `"delta.inCommitTimestampEnablementVersion":"1"`, `clusteringColumns\":[]`, `"operation":"RESTORE"`} {
		equal(t, commit+" has "+want, strings.Contains(commit, want), true)
	}
}

func TestRestoreOfAnAppendOnlyTable(t *testing.T) {
	f := inMemory(t, with("appendOnly=true"))
	f.append(`"id":1`)
	f.append(`"id":2`)
	_, err := f.tryRestore(0)
	refused(t, err, merge.ErrUsage, "appendOnly")
	f.alter(func(m *protocol.Metadata) { m.Configuration[protocol.PropAppendOnly] = "false" })
	f.restore(0)
	equal(t, "append-only again", f.Snapshot().Metadata().Configuration.IsTrue(protocol.PropAppendOnly), true)
}

func TestRestoreRefusesAVersionThatIsNotWhole(t *testing.T) {
	for _, part := range []string{"deletion_vector_", "part-", "feature"} {
		f := inMemory(t, with("enableDeletionVectors=true"))
		f.append(`"id":1,"v":"a"`, `"id":2,"v":"a"`)
		f.upsert(`"id":1,"v":"b"`)
		old, word, head := f.List("table"), part, f.Snapshot().Apps()["lakemerge.ledger"]
		f.append(`"id":3,"v":"a"`)
		f.justOptimize()
		for _, name := range old {
			if strings.Contains(name, part) {
				f.Remove(name)
			}
		}
		if part == "feature" {
			word = "deletionVectors"
			f.commit(`{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`)
		}
		f.Remove(fmt.Sprintf("table/_lakemerge/%019d.ledger", head))
		before := f.List("table")
		report, err := f.tryRestore(1)
		wantWarning(t, report.Warnings, "") // not of the lost record, since nothing is restored
		refused(t, err, merge.ErrUsage, "version 1", word)
		equal(t, "files of a failure", report.Files, upkeep.Turnover{})
		sameLines(t, "files", f.List("table"), before)
	}
}

func TestRestoreWarnsOfALostRecord(t *testing.T) {
	f := inMemory(t, merge.Job{})
	f.append(`"id":1`)
	first := f.List("table/_lakemerge")[0]
	f.append(`"id":2`)
	f.Remove(first)
	equal(t, "warnings", len(f.restore(0).Warnings), 1)
	_, err := f.try(f.job, "in")
	refused(t, err, merge.ErrUsage, "--reload")
}

func TestRestoreRacesALoad(t *testing.T) {
	restore := func(f *fixture) {
		_, err := f.tryRestore(0)
		check(t, err)
	}
	for name, race := range map[string]func(*fixture){
		"load first": func(f *fixture) { restore(f.overtaken("commit", func() { f.append(`"id":3`) })); f.wantRows(`"id":1`) },
		"restore first": func(f *fixture) {
			f.overtaken("commit", func() { restore(f) }).append(`"id":3`)
			f.wantRows(`"id":1`, `"id":3`)
		},
	} {
		t.Log(name)
		f := inMemory(t, merge.Job{})
		f.append(`"id":1`)
		f.append(`"id":2`)
		race(f)
		f.load(f.job, "in")
		f.wantRows(`"id":1`, `"id":2`, `"id":3`)
	}
}

// pastTheRetention returns a table whose version 1 has lost its only file to version 2, ten days ago. Version 0 is empty.
func pastTheRetention(t tester) *fixture {
	f := inMemory(t, merge.Job{})
	f.create(`{"minReaderVersion":1,"minWriterVersion":2}`, idField, "")
	f.append(`"id":1`)
	f.load(merge.Job{Mode: merge.ModeOverwrite}, f.source(`"id":2`))
	f.backdate(2, 10*day)
	f.age("table", 10*day)
	return f
}

func TestRestoreRacesAVacuum(t *testing.T) {
	for name, prepare := range map[string]func(*fixture){
		"in the log": func(*fixture) {},
		"leaving the log": func(f *fixture) {
			check(t, f.Snapshot().Checkpoint(t.Context()))
			f.age("table", 40*day)
		},
	} {
		vacuum := func(f *fixture) {
			_, err := f.tryVacuum(upkeep.VacuumOptions{})
			check(t, err)
		}
		t.Run("the vacuum overtakes, "+name, func(t *testing.T) {
			f := pastTheRetention(t)
			prepare(f)
			_, err := f.overtaken("commit", func() { vacuum(f) }).tryRestore(1)
			refused(t, err, lake.ErrNoVersion)
			f.wantRows(`"id":2`)
		})
		t.Run("the restore overtakes, "+name, func(t *testing.T) {
			f := pastTheRetention(t)
			prepare(f)
			var err error
			vacuum(f.overtaken("delete", func() { _, err = f.tryRestore(1) }))
			equal(t, "the restore is refused", err != nil, true)
			f.wantRows(`"id":2`)
		})
	}
}

func TestAKilledVacuumHoldsBackOnlyItsVersionsAndForAnHour(t *testing.T) {
	f := pastTheRetention(t)
	// Row tracking adds a file again without removing it, which does not make it any younger.
	f.mustAlter(merge.Alteration{Properties: with("enableRowTracking=true").Properties})
	f.load(merge.Job{Mode: merge.ModeOverwrite}, f.source(`"id":3`))
	f.append(`"id":4`)
	ctx, kill := context.WithCancel(t.Context())
	_, err := upkeep.Vacuum(ctx, upkeep.VacuumOptions{Options: f.overtaken("delete", kill).options(), Retain: forced.Retain, Force: true})
	refused(t, err, context.Canceled)
	f.justOptimize()
	for _, version := range []int64{1, 2, 3} {
		_, err = f.tryRestore(version)
		if err == nil || errors.Is(err, merge.ErrUsage) || !strings.Contains(err.Error(), "vacuum that began in version 6") {
			t.Fatalf("the restore of version %d gave %v, want an error that a scheduler retries", version, err)
		}
	}
	f.restore(4)
	f.restore(0)
	f.age("table/_delta_log", time.Hour)
	f.restore(1)
}

func TestRestoreWarnsOfWhatItDoesNotTakeBack(t *testing.T) {
	const merged = "lakemerge.stage.merged.x"
	for _, c := range []struct {
		then, now map[string]int64
		want      string
	}{
		{map[string]int64{"stream": 1}, map[string]int64{"stream": 2}, `"stream"`},
		{map[string]int64{"stream": 1}, map[string]int64{"stream": 1}, ""},
		{map[string]int64{"lakemerge.stage": 3, merged: 1}, map[string]int64{"lakemerge.stage": 4, merged: 4}, "batches 2 to 3 were merged"},
		{map[string]int64{"lakemerge.stage": 1, merged: 1}, map[string]int64{"lakemerge.stage": 3, merged: 2}, "batch 3 was staged"},
		{map[string]int64{"lakemerge.stage": 1, merged: 1}, map[string]int64{"lakemerge.stage": 2, "lakemerge.stage.batch": 7, merged: 2}, ""},
	} {
		f := inMemory(t, merge.Job{})
		f.create(`{"minReaderVersion":1,"minWriterVersion":2}`, idField, "")
		f.setApps(c.then)
		f.append(`"id":1`)
		f.setApps(c.now)
		wantWarning(t, f.restore(1).Warnings, c.want)
	}
}

func TestRestoreWarnsOfTheSafeguardsThatItLifts(t *testing.T) {
	for property, want := range map[string]string{
		"deletedFileRetentionDuration=interval 365 days": "delta.deletedFileRetentionDuration",
		"logRetentionDuration=interval 365 days":         "delta.logRetentionDuration",
		"enableExpiredLogCleanup=false":                  "delta.enableExpiredLogCleanup",
		"appendOnly=true":                                "delta.appendOnly",
		"enableChangeDataFeed=true":                      "delta.enableChangeDataFeed",
		"constraints.positive=id > 0":                    "delta.constraints.positive",
		"logRetentionDuration=interval 1 day":            "",
	} {
		f := inMemory(t, merge.Job{})
		f.append(`"id":1`)
		f.mustAlter(merge.Alteration{Properties: with(property).Properties})
		wantWarning(t, f.restore(0).Warnings, want)
	}
}

// The protocol of such a version names no feature, but only implies them.
func TestRestoreRefusesAConstraintThatTheProtocolNoLongerEnforces(t *testing.T) {
	f := inMemory(t, merge.Job{})
	f.create(`{"minReaderVersion":1,"minWriterVersion":3}`, idField, `"delta.constraints.positive":"id > 0"`)
	f.alter(func(m *protocol.Metadata) { clear(m.Configuration) })
	f.commit(`{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`)
	_, err := f.tryRestore(0)
	refused(t, err, merge.ErrUsage, "checkConstraints")
}
