package lake

import (
	"cmp"
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/dv"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/storage"
)

// Open reads a data file's footer and deletion vector. The caller closes the file.
func (p *Projection) Open(ctx context.Context, add protocol.Add) (*DataFile, error) {
	return p.open(ctx, FileRows{Add: add}, p.Reading)
}

// open puts all but the given rows of a file in its Deleted.
func (p *Projection) open(ctx context.Context, rows FileRows, options datafile.ReadOptions) (*DataFile, error) {
	f := &DataFile{Add: rows.Add, Limits: p.Batches, schema: p.schema}
	var vector errgroup.Group
	vector.Go(func() (err error) {
		f.Deleted, err = dv.Read(ctx, p.table.root, rows.DeletionVector)
		return err
	})
	var wanted *roaring64.Bitmap
	if rows.HiddenIn != nil {
		vector.Go(func() (err error) {
			wanted, err = dv.Read(ctx, p.table.root, rows.HiddenIn)
			return err
		})
	}
	err := cmp.Or(p.readFooter(ctx, f, options), vector.Wait())
	if err == nil && !f.Deleted.IsEmpty() && f.Deleted.Maximum() >= uint64(f.Rows()) {
		err = fmt.Errorf("%w: it names row %d of a file with %d", dv.ErrDamaged, f.Deleted.Maximum(), f.Rows())
	}
	if err == nil && wanted != nil {
		f.Deleted.Or(roaring64.Flip(wanted, 0, uint64(f.Rows())))
	}
	if err == nil {
		err = p.bind(f)
	}
	if err != nil {
		f.Close()
		return nil, f.Blame(err)
	}
	return f, nil
}

func (p *Projection) readFooter(ctx context.Context, f *DataFile, options datafile.ReadOptions) error {
	location, err := p.table.Locate(f.Add.Path)
	if err != nil {
		return err
	}
	f.reader, err = p.Cache.Open(ctx, location.Store, storage.Info{Path: location.Path, Size: f.Add.Size})
	if err != nil {
		return err
	}
	options.TruncateNanos = true // a Delta timestamp has microseconds, whatever more a file holds
	options.ReadAhead = f.reader.ReadSize()
	f.File, err = datafile.Open(f.reader, f.Add.Size, options)
	return err
}
