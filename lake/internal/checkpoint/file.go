// Package checkpoint reads and writes the Parquet files of Delta checkpoints, a few rows at a time.
package checkpoint

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/lakemerge/lakemerge/storage"
)

// ErrDamaged marks a file that was delivered but is not a readable checkpoint.
var ErrDamaged = errors.New("not a readable checkpoint")

// File is an open checkpoint, part of one, or sidecar.
type File struct {
	source  *source
	parquet *parquet.File
}

// Open reads a file's footer. The caller must close the file.
func Open(ctx context.Context, store storage.Store, info storage.Info) (*File, error) {
	reader, err := store.Open(ctx, info)
	if err != nil {
		return nil, err
	}
	f := &File{source: &source{reader: reader, size: info.Size, tailStart: info.Size}}
	err = f.guard(func() (err error) {
		if err := f.checkFooter(); err != nil {
			return err
		}
		f.parquet, err = parquet.OpenFile(f.source, info.Size,
			parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		return err
	})
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close releases the file.
func (f *File) Close() { _ = f.source.reader.Close() }

// guard runs a step of decoding, which the library may end with a panic, and tells a storage fault from damage.
func (f *File) guard(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if fault := f.source.fault.Load(); fault != nil {
			err = *fault
		} else if err != nil {
			err = fmt.Errorf("%w: %q", ErrDamaged, err.Error())
		}
	}()
	return step()
}

// checkFooter walks the footer without keeping any of it, which proves its lengths before the library allocates by them.
func (f *File) checkFooter() error {
	const trailer = 8
	s := f.source
	if err := s.loadTail(tailSize); err != nil {
		return err
	}
	if len(s.tail) < trailer || string(s.tail[len(s.tail)-4:]) != "PAR1" {
		return errors.New("it does not end as a Parquet file does")
	}
	length := int64(binary.LittleEndian.Uint32(s.tail[len(s.tail)-trailer:])) + trailer
	if length > s.size {
		return errors.New("the footer is longer than the file")
	}
	if length > int64(len(s.tail)) {
		if err := s.loadTail(length); err != nil {
			return err
		}
	}
	_, err := decodeThrift(s.tail[int64(len(s.tail))-length:], &struct{}{})
	return err
}

func decodeThrift(data []byte, into any) (length int, err error) {
	reader := new(thrift.CompactProtocol).NewReaderFromBytes(data)
	err = thrift.NewDecoder(reader).Decode(into)
	return reader.BytesRead(), err
}
