package merge

import (
	"context"
	"errors"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge/internal/batch"
	"github.com/lakemerge/lakemerge/merge/internal/commit"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/table"
)

// A FileStatus says whether a table has a source file's rows.
type FileStatus string

// The statuses of source files.
const (
	FileLoaded  FileStatus = "loaded"
	FilePending FileStatus = "pending"
	// FileSkipped means left out by Job.Copies or Job.Changed.
	FileSkipped FileStatus = "skipped"
)

// A SourceFile is a file as a table knows it.
type SourceFile struct {
	URI    string     `json:"uri"`
	Status FileStatus `json:"status"`
	// Reason is new, grown, changed or copy for a pending file, and moved, marked or empty for a loaded one.
	Reason string `json:"reason,omitempty"`
	// Of is the URI that a copy has the content of, or that a file was moved from.
	Of   string `json:"of,omitempty"`
	Size int64  `json:"size"`
	// Sheet and Records say which part of a workbook or of JSON documents is on record, if one is.
	Sheet   string `json:"sheet,omitempty"`
	Records string `json:"records,omitempty"`
	// Version and Time are those of the commit that recorded the file. They are nil for a pending
	// file, and for one from a ledger of format 1.
	Version *int64     `json:"version"`
	Time    *time.Time `json:"time"`
}

// Files lists the files of a job's sources, in the order of loading. Without sources it lists
// all that the table has on record. It writes nothing.
func Files(ctx context.Context, j Job) ([]SourceFile, error) {
	listed, err := j.list(ctx)
	if err != nil {
		return nil, Classify(err)
	}
	files := make([]SourceFile, len(listed))
	for i, f := range listed {
		files[i] = describeFile(f)
	}
	return files, nil
}

func (j Job) list(ctx context.Context) ([]batch.Listed, error) {
	target, err := j.options(true).Checked()
	if err == nil {
		target, err = target.Locate(ctx)
	}
	if err != nil {
		return nil, err
	}
	snapshot, err := lake.Open(target.Location).Latest(ctx)
	if err != nil && (len(j.Sources) == 0 || !errors.Is(err, lake.ErrNoTable)) {
		return nil, err
	}
	if len(j.Sources) == 0 {
		return batch.Recorded(ctx, snapshot, target.Budget)
	}
	spec, err := j.spec(ctx, true)
	if err != nil {
		return nil, err
	}
	return batch.List(ctx, spec, table.State{Snapshot: snapshot}, newLog(j.Progress))
}

func describeFile(f batch.Listed) SourceFile {
	file := SourceFile{URI: f.URI, Size: f.Size, Status: FilePending, Reason: string(f.Kind), Of: f.CopyOf}
	e := f.Entry
	if e == nil {
		if f.CopyOf != "" {
			file.Reason = "copy"
		}
		return file
	}
	file.Status, file.Reason = FileLoaded, ""
	file.Sheet, file.Records = e.Part.Sheet(), e.Part.Records()
	switch {
	case e.Status == ledger.Skipped:
		file.Status = FileSkipped
	case len(e.Origins) > 0:
		file.Reason, file.Of = "moved", e.Origins[len(e.Origins)-1].URI
	case e.Status == ledger.Marked:
		file.Reason = "marked"
	}
	if e.Commit >= 0 {
		file.Version, file.Time = new(e.Commit), new(time.Unix(e.Time, 0).UTC())
	}
	return file
}

// MarkLoaded records the pending files of a job's sources as loaded, in one commit, and loads none.
// It is for taking over a table from another loader. It returns the number of those files.
func MarkLoaded(ctx context.Context, j Job) (marked int, err error) {
	spec, err := j.spec(ctx, false)
	if err != nil {
		return 0, Classify(err)
	}
	_, err = retry(ctx, spec.Target, j.Progress, func(a *attempt, _ job.Restart) (err error) {
		if a.table, err = table.ForLoad(ctx, spec); err != nil {
			return err
		}
		if !a.table.Exists() {
			return fault.Usage("there is no table at %s that could hold the files' rows; check the path", spec.Location)
		}
		if a.batch, err = batch.Mark(ctx, spec, a.table, a.log); err != nil {
			return err
		}
		marked = a.batch.Marked()
		a.recorded, err = commit.Record(ctx, a.batch, a.log)
		return err
	})
	if err != nil {
		return 0, err
	}
	return marked, nil
}
