package source

import (
	"context"
	"unicode/utf8"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
)

// An Open is a source whose rows are being read.
type Open struct {
	*File
	// Parquet has the row groups, if they can be spliced. Otherwise it is nil.
	Parquet *datafile.File
	// Feeds fill the table's leaves, the inputs of the job's expressions and the marker, from the file's own.
	Feeds []datafile.Feed
	// GroupFeeds are for reading a row group leaf by leaf, as a splice does. They compute derived columns.
	GroupFeeds []datafile.Feed

	set           *Set
	content       *fetch.Reader
	fingerprinter *ledger.Fingerprinter
}

// Each opens the files a little ahead, and gives them to visit in order. visit must close each.
// progress hears of the bytes that are read.
func (s *Set) Each(ctx context.Context, progress func(bytes int64), visit func(*Open) error) error {
	budget := s.options.Budget
	queue := flow.NewQueue(flow.NewLimit(s.cache.Leads(), budget.Requests()), budget.Requests())
	for _, f := range s.Files {
		o := &Open{File: f, set: s}
		visited := false
		err := queue.Add(ctx, flow.Task{
			Bytes: s.cache.Lead(f.Info.Size) + f.footerMemory,
			Make:  func() error { return f.Blame(o.open(ctx, progress)) },
			Use: func() error {
				visited = true
				return visit(o)
			},
			Drop: func() {
				if !visited {
					o.Close()
				}
			},
		})
		if err != nil {
			break
		}
	}
	return queue.Close()
}

func (o *Open) open(ctx context.Context, progress func(bytes int64)) (err error) {
	if o.content, err = o.set.cache.Open(ctx, o.Store, o.Info); err != nil {
		return err
	}
	o.fingerprinter = ledger.NewFingerprinter(o.content, progress)
	if o.Feeds, err = o.feeds(); err != nil {
		return err
	}
	o.feedLineage()
	var chunks []fetch.Range
	if splicer, ok := o.splicer(); ok {
		if o.Parquet, err = splicer.OpenRowGroups(o.set.input(o.File, o.content)); err != nil {
			return err
		}
		o.GroupFeeds = o.groupFeeds()
		for group := range o.Parquet.RowGroups() {
			chunks = o.Parquet.AppendRanges(chunks, group, o.Feeds)
		}
	}
	// The fingerprint needs every byte. A local disk gains nothing from so wide a plan, but from the chunks.
	o.content.Expect(append(chunks, o.fingerprinter.Gaps()...)...)
	return nil
}

// splicer returns the file's format, if that is a Splicer and has not given the file a Reader.
func (f *File) splicer() (format.Splicer, bool) {
	splicer, ok := f.format.adapter.(format.Splicer)
	return splicer, ok && f.reader == nil
}

func (f *File) feeds() ([]datafile.Feed, error) {
	feeds := make([]datafile.Feed, len(f.shape.steps))
	folders := f.folderColumns()
	for i := range feeds {
		step := &f.shape.steps[i]
		feeds[i] = datafile.Feed{From: step.From, LevelsOnly: step.Absent}
		if !step.Verbatim {
			feeds[i].Convert = step.Convert
		}
		if step.From < f.own.leaves {
			continue
		}
		folder := folders[step.From-f.own.leaves]
		if !utf8.ValidString(folder.Value) {
			return nil, folderNotUTF8(folder)
		}
		spelled, row := conform.TextRow(folder.Value), step.NewVector()
		if folder.Null {
			spelled.Reset()
			spelled.AppendNulls(1)
		}
		if err := step.Convert(&row, spelled, 1); err != nil {
			return nil, fault.BadData("the value %q that a folder's name gives column %q "+
				"does not fit the column's type; rename the folder, or pass --no-folder-columns",
				folder.Value, folder.Name)
		}
		feeds[i] = datafile.ConstantFeed(&row)
	}
	return feeds, nil
}

func folderNotUTF8(folder discover.FolderValue) error {
	return fault.BadData("the name of the folder %q is not UTF-8, so it cannot give a column; "+
		"rename the folder, or pass --no-folder-columns", folder)
}

// NeedsEachRow reports whether the file's row groups cannot be spliced, since each row may have a
// value to rescue or a marker to check.
func (o *Open) NeedsEachRow() bool { return len(o.shape.rescued) > 0 || o.set.options.Allowed != nil }

// Finish sets the file's fingerprint, once all that is wanted of it has been read.
func (o *Open) Finish() (err error) {
	o.Fingerprint, err = o.fingerprinter.Sum()
	return o.Blame(err)
}

// Close releases the file.
func (o *Open) Close() {
	if o.content != nil {
		o.content.Close()
	}
}

// Layout returns a layout like the given one into which the largest Parquet file can be spliced.
// leaves gives the table's leaf for each of the layout's.
func (s *Set) Layout(layout *datafile.Layout, leaves []int) *datafile.Layout {
	if s.largest == nil {
		return layout
	}
	return layout.Like(s.largest, func(leaf int) int {
		step := &s.largestFile.shape.steps[leaves[leaf]]
		if step.Verbatim && step.From < s.largestFile.own.leaves {
			return step.From
		}
		return -1
	})
}

// IsConstant reports whether a leaf of the table has one value in each file, as a folder's has.
func (s *Set) IsConstant(leaf int) bool {
	for _, f := range s.Files {
		if out := f.shape.derivation.fills(leaf); out != nil && len(out.Leaves()) > 0 {
			return false
		}
		if from := f.shape.steps[leaf].From; from >= 0 && from < f.own.leaves || s.isNumbered(f, leaf) {
			return false
		}
	}
	return true
}

func (o *Open) newBatch() *column.Batch {
	batch := &column.Batch{Vectors: make([]column.Vector, len(o.Feeds))}
	for i := range batch.Vectors {
		batch.Vectors[i] = o.shape.steps[i].NewVector()
	}
	return batch
}
