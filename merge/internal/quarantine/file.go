package quarantine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/storage"
)

// A File is a source that cannot be read. It stays where it is, and the quarantine gets a copy,
// since the next delivery may take its place.
type File struct {
	Source discover.File
	Reason error
	// Copy takes the bytes. The record, which is written last, says that the file has been reported.
	Copy, record storage.Location
	// NoCopy is for a file that may hold values which the job masks or leaves out.
	NoCopy bool
}

// NewFile returns a source's entry in a table's quarantine. Each version of it has its own.
func NewFile(folder storage.Location, table string, source discover.File, reason error) File {
	version := fmt.Appendf(nil, "%q %q %d", source.URI, source.Info.Version, source.Info.Size)
	name := nameFor(source, table, version)
	return File{
		Source: source, Reason: reason,
		Copy: folder.Join(name + ".unreadable"), record: folder.Join(name + ".reason"),
	}
}

// Unpublished returns the files that no earlier run has set aside.
func Unpublished(ctx context.Context, files []File, b budget.Budget) ([]File, error) {
	isNew := make([]bool, len(files))
	err := flow.Each(ctx, len(files), b.Requests(), func(i int) error {
		_, err := files[i].record.Store.Stat(ctx, files[i].record.Path)
		if errors.Is(err, fs.ErrNotExist) {
			isNew[i] = true
			return nil
		}
		return err
	})
	return chosen(files, isNew), err
}

// Publish copies the files, and records why. Also after a failure it returns those that are done.
func Publish(ctx context.Context, files []File, b budget.Budget) ([]File, error) {
	isDone := make([]bool, len(files))
	size := func(i int) int64 { return 2 * files[i].Source.Info.Size } // as read, and in the writer
	err := uploadEach(ctx, b, len(files), size, func(i int) error {
		err := files[i].publish(ctx)
		isDone[i] = err == nil
		return err
	})
	return chosen(files, isDone), err
}

func chosen(files []File, isChosen []bool) (some []File) {
	for i, f := range files {
		if isChosen[i] {
			some = append(some, f)
		}
	}
	return some
}

func (f File) publish(ctx context.Context) error {
	record, err := json.Marshal(map[string]string{"source": f.Source.URI, "reason": f.Reason.Error()})
	if err == nil && !f.NoCopy {
		err = f.copyBytes(ctx, f.Source)
	}
	if errors.Is(err, fault.ErrUnreadable) { // a member that cannot be unpacked
		err = f.copyBytes(ctx, f.Source.Stored())
	}
	if err == nil {
		err = f.record.Store.Put(ctx, f.record.Path, append(record, '\n'))
	}
	if err != nil {
		return fmt.Errorf("the other files are loaded, but %q could not be copied to the quarantine; "+
			"run again: %w", f.Source.Name, err)
	}
	return nil
}

func (f File) copyBytes(ctx context.Context, source discover.File) error {
	from, err := source.Store.Open(ctx, source.Info)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := f.Copy.Store.Delete(ctx, f.Copy.Path); err != nil { // that of a run which was cut off
		return err
	}
	to, err := f.Copy.Store.Create(ctx, f.Copy.Path)
	if err != nil {
		return err
	}
	defer to.Abort()
	buffer := make([]byte, min(max(source.Info.Size, 1), partSize))
	if _, err := io.CopyBuffer(to, io.NewSectionReader(from, 0, source.Info.Size), buffer); err != nil {
		return err
	}
	_, err = to.Finish()
	return err
}
