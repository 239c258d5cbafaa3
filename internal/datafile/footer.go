package datafile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/lakemerge/lakemerge/internal/wire"
)

const (
	// The first read takes this much of a file's end, which holds most footers.
	tailSize      = 64 << 10
	maxFooterSize = 256 << 20
	// Footers above smallFooter are decoded only so many bytes at once, since one that is mostly a
	// wide schema takes twenty times its size.
	smallFooter, footersAtOnce = 256 << 10, 4 << 20
)

// decodingFooters keeps those who open many files at once from holding many large footers.
var decodingFooters = semaphore.NewWeighted(footersAtOnce)

// A packedGroup is a row group's entry in the footer, with its chunks as wire.ChunkMeta packs them.
type packedGroup struct {
	rows   int64
	chunks []byte
	// starts holds where each chunk starts, and then where the last ends.
	starts []uint32
}

func (f *File) chunk(group, leaf int) *wire.ChunkMeta {
	g, meta := &f.groups[group], new(wire.ChunkMeta)
	meta.Unpack(g.chunks[g.starts[leaf]:g.starts[leaf+1]])
	return meta
}

// FooterMemory estimates what the open file holds.
func (f *File) FooterMemory() int64 {
	bytes := LeafMemory * int64(len(f.leaves))
	for _, g := range f.groups {
		bytes += int64(len(g.chunks) + 4*len(g.starts))
	}
	return bytes
}

// LeafMemory is about what an open file holds for each of its leaves, besides their chunks.
const LeafMemory = 1 << 10

func (f *File) readFooter(size int64, options ReadOptions) error {
	if size < int64(len(magic))+trailerSize {
		return damaged("it has only %d bytes, too few for Parquet", size)
	}
	start := max(size-tailSize, 0)
	tail := make([]byte, size-start)
	if err := f.readAt(tail, start); err != nil {
		return err
	}
	tail, trailer := tail[:len(tail)-trailerSize], tail[len(tail)-trailerSize:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	f.dataEnd = size - trailerSize - length
	switch {
	case string(trailer[4:]) == encryptedMagic:
		return errEncrypted
	case string(trailer[4:]) != magic:
		return damaged("it does not end with a Parquet footer, so it is cut short or still being written")
	case f.dataEnd < int64(len(magic)) || length > maxFooterSize:
		return damaged("its footer declares an impossible length, %d bytes", length)
	}
	if options.BeforeFooter != nil {
		if err := options.BeforeFooter(length); err != nil {
			return err
		}
	}
	if length > smallFooter {
		weight := min(length, footersAtOnce)
		_ = decodingFooters.Acquire(context.Background(), weight) // fails only with its context
		defer decodingFooters.Release(weight)
	}
	front := &stretch{file: f, offset: f.dataEnd, end: start}
	footer := io.MultiReader(front, bytes.NewReader(tail[max(f.dataEnd-start, 0):]))
	err := wire.ReadFooter(footer, length, &f.footer, f.groupPacker())
	switch {
	case errors.Is(err, ErrTooLarge):
		return err
	case err != nil:
		return cmp.Or(front.err, damaged("its footer is unreadable: %v", err))
	case f.footer.Encryption.Valid:
		return errEncrypted
	}
	err = f.readSchema(options)
	f.footer.Schema = nil // the leaves have all that is needed of it
	return err
}

// groupPacker returns the function that keeps each row group.
func (f *File) groupPacker() func(*wire.RowGroup) error {
	const groupOverhead = 64
	var packed []byte
	held, limit := int64(0), f.maxExpansion/4
	return func(group *wire.RowGroup) error {
		packed = packed[:0]
		starts := make([]uint32, 1, len(group.Columns)+1)
		for i := range group.Columns {
			meta := &group.Columns[i].Meta
			if group.Columns[i].FilePath != "" {
				meta.CompressedSize = 0 // which fits no file
			}
			if held > limit/4 { // bounds only save work, and may be most of a footer
				meta.Statistics = wire.Statistics{NullCount: meta.Statistics.NullCount}
			}
			packed = meta.Pack(packed)
			starts = append(starts, uint32(len(packed)))
		}
		f.groups = append(f.groups, packedGroup{group.NumRows, bytes.Clone(packed), starts})
		held += int64(len(packed) + 4*len(starts) + groupOverhead)
		if held > limit {
			return exceeded("its list of column chunks", limit)
		}
		return nil
	}
}

func (f *File) checkRowGroups() error {
	const mostRows = 1 << 48
	f.firstRows = make([]int64, 1, len(f.groups)+1)
	for g, group := range f.groups {
		if group.rows < 0 || group.rows > mostRows || len(group.starts)-1 != len(f.leaves) {
			return damaged("row group %d does not fit the schema", g)
		}
		f.firstRows = append(f.firstRows, f.firstRows[g]+group.rows)
		for i := range f.leaves {
			if group.rows > 0 && !f.isSound(f.chunk(g, i), &f.leaves[i], group.rows) {
				return damaged("the footer's entry for column %q in row group %d does not fit the file",
					f.leaves[i].Name(), g)
			}
		}
	}
	return nil
}

func (f *File) isSound(meta *wire.ChunkMeta, leaf *fileLeaf, rows int64) bool {
	start, size := meta.Start(), meta.CompressedSize
	inFile := start >= int64(len(magic)) && size > 0 && size <= f.dataEnd-start
	fitsRows := meta.NumValues == rows || meta.NumValues > rows && leaf.MaxRep > 0
	return meta.Type == leaf.physical && inFile && fitsRows
}

// A stretch reads a part of the file in order. It keeps the failure, which is no damage, and
// which the decoder that it feeds may hide.
type stretch struct {
	file        *File
	offset, end int64
	err         error
}

func (s *stretch) Read(dst []byte) (int, error) {
	if s.offset >= s.end {
		return 0, io.EOF
	}
	dst = dst[:min(int64(len(dst)), s.end-s.offset)]
	if s.err = s.file.readAt(dst, s.offset); s.err != nil {
		return 0, s.err
	}
	s.offset += int64(len(dst))
	return len(dst), nil
}
