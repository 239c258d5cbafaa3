package datafile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/wire"
)

// blockSize is the entries decoded at a time, few enough to stay in the CPU's cache.
const blockSize = 4096

var sameLevels = func() (levels [256]uint8) {
	for i := range levels {
		levels[i] = uint8(i)
	}
	return levels
}()

// A cursor streams the rows of one leaf in one row group. It holds one page and the
// dictionary at a time.
type cursor struct {
	leaf  *fileLeaf
	group int
	pages pageReader
	// row is the position in the file of the next row, and end that of the next row group.
	row, end int64
	// inChunk counts the entries in pages not yet opened, inPage those of the open page
	// not yet decoded.
	inChunk int64
	inPage  int
	// inRow counts the bytes of the row that a repeated leaf is in.
	inRow int64
	// room is the bytes that the present read may still append before it ends with the row, and
	// blockBytes the most that it decodes at a time.
	room, blockBytes int
	// reps and defs are decoded but not yet consumed.
	reps, defs         []uint8
	repBlock, defBlock []uint8
	repRuns, defRuns   wire.Hybrid
	lastDef            uint8
	values             valueReader
	// onPage, if set, sees the offset of each page and may refuse it.
	onPage func(offset int64, header *wire.PageHeader) error
	// onFlaw, if set, takes the values that would be a column.ValueError.
	onFlaw func(column.Flaw)
}

func (f *File) cursor(group, leaf int) *cursor {
	meta := f.chunk(group, leaf)
	first, rows := f.GroupRows(group)
	return &cursor{
		leaf: &f.leaves[leaf], group: group, row: first, end: first + rows, inChunk: meta.NumValues,
		pages:  pageReader{file: f, meta: meta, offset: meta.Start()},
		values: valueReader{form: &f.leaves[leaf].form, width: column.Width(f.leaves[leaf].Type)},
	}
}

func (c *cursor) close() {
	c.pages.release()
	c.values.dictionary.Free()
	c.values.stored.Free()
}

// read appends the next rows to dst, or fewer if they pass some bytes, and returns how many.
// With levelsOnly the values are neither appended nor checked.
// The row of a column.ValueError counts from the start of the file.
func (c *cursor) read(dst *column.Vector, rows, bytes int, levelsOnly bool) (int, error) {
	start, firstEntry, file := c.row, len(dst.Def), c.pages.file
	err := c.advance(int64(rows), bytes, false, func(reps, defs []uint8, values int) error {
		if file.maxRow > 0 && int64(c.values.longest) > file.maxRow && !levelsOnly {
			return exceeded("a value", file.maxRow)
		}
		size, firstValue := dst.Size(), dst.Values.Len()
		dst.Rep, dst.Def = append(dst.Rep, reps...), append(dst.Def, defs...)
		defer func() { c.room -= dst.Size() - size }()
		if levelsOnly {
			return c.values.skip(values)
		}
		bad, err := c.values.read(&dst.Values, values)
		if bad != nil && c.onFlaw != nil {
			c.readAgain(dst, len(dst.Def)-len(defs), firstValue, start-int64(dst.RowOfEntry(firstEntry)))
		} else if bad != nil {
			row := start + int64(dst.RowOfValue(firstValue+bad.index)-dst.RowOfEntry(firstEntry))
			return &column.ValueError{Row: row, Column: c.leaf.Name(), Value: bad.value, Problem: bad.problem}
		}
		return err
	})
	return int(c.row - start), err
}

func (c *cursor) skip(rows int64) error {
	return c.advance(rows, math.MaxInt, c.leaf.MaxRep == 0, func(_, _ []uint8, values int) error {
		return c.values.skip(values)
	})
}

// advance hands the levels of the next rows to consume, block by block, with the number of values
// that they call for. It ends early once consume has taken the given room from c.room.
func (c *cursor) advance(
	rows int64, room int, skipPages bool, consume func(reps, defs []uint8, values int) error,
) error {
	c.room, c.blockBytes = room, min(room, stepBytes)
	target := c.row + rows
	if target > c.end {
		return errors.New("read past the end of a row group")
	}
	var err error
	if c.leaf.MaxRep == 0 {
		err = c.advanceFlat(target, skipPages, consume)
	} else if rows > 0 {
		err = c.advanceRepeated(target, consume)
	}
	if cause, ok := errors.AsType[damage](err); ok {
		return damaged("column %q is damaged in row group %d, in the page before byte %d: %v",
			c.leaf.Name(), c.group, c.pages.offset, cause)
	}
	if cause, ok := errors.AsType[tooLargeError](err); ok {
		return fmt.Errorf("in column %q of row group %d, %w", c.leaf.Name(), c.group, cause)
	}
	return err
}

func (c *cursor) advanceFlat(
	target int64, skipPages bool, consume func(reps, defs []uint8, values int) error,
) error {
	for c.row < target && c.room > 0 {
		if c.inPage == 0 {
			if err := c.nextPage(target, skipPages); err != nil {
				return err
			}
			continue
		}
		stride := c.values.stride(c.blockBytes)
		if err := c.decodeLevels(int(min(target-c.row, int64(stride)))); err != nil {
			return err
		}
		c.row += int64(len(c.defs))
		if err := consume(nil, c.defs, column.Count(c.defs, c.leaf.MaxDef)); err != nil {
			return err
		}
	}
	return nil
}

// advanceRepeated goes on until the entry that starts row target, since only that ends the row before.
func (c *cursor) advanceRepeated(target int64, consume func(reps, defs []uint8, values int) error) error {
	for len(c.defs) > 0 || c.inPage > 0 || c.inChunk > 0 {
		if len(c.defs) == 0 {
			if err := c.refill(); err != nil {
				return err
			}
			continue
		}
		n, row, room := 0, c.row, c.room
		reps := c.reps[:min(len(c.reps), c.values.stride(c.blockBytes))]
		for ; n < len(reps) && (reps[n] != 0 || c.row < target); n++ {
			if reps[n] == 0 {
				c.row++
			}
		}
		if n == 0 {
			break
		}
		if err := consume(c.reps[:n], c.defs[:n], column.Count(c.defs[:n], c.leaf.MaxDef)); err != nil {
			return err
		}
		c.reps, c.defs = c.reps[n:], c.defs[n:]
		// A row that is only passed over must still be one that a reader can hold.
		bytes, limit := n*max(c.values.width, 4), c.pages.file.maxExpansion
		if c.room < room {
			bytes, limit = room-c.room, cmp.Or(c.pages.file.maxRow, limit)
		}
		if err := c.checkRow(bytes, c.row > row, limit); err != nil {
			return err
		}
		if c.room <= 0 {
			target = c.row
		}
	}
	if c.row < target || (c.row == c.end) != (len(c.defs) == 0) {
		return damage("it does not have the row group's number of rows")
	}
	return nil
}

func (c *cursor) refill() error {
	if c.inPage == 0 {
		return c.nextPage(0, false)
	}
	if err := c.decodeLevels(blockSize); err != nil {
		return err
	}
	c.repBlock = slices.Grow(c.repBlock[:0], len(c.defs))[:len(c.defs)]
	c.reps = c.repBlock
	if err := c.repRuns.ReadLevels(c.reps, sameLevels[:c.leaf.MaxRep+1]); err != nil {
		return asDamage(err)
	}
	for i, rep := range c.reps {
		if rep > 0 && min(c.lastDef, c.defs[i]) < c.leaf.elements[rep-1] {
			return damage("it continues an array that is null or empty")
		}
		c.lastDef = c.defs[i]
	}
	return nil
}

func (c *cursor) decodeLevels(most int) error {
	n := min(most, c.inPage)
	c.defBlock = slices.Grow(c.defBlock[:0], n)[:n]
	c.defs, c.inPage = c.defBlock, c.inPage-n
	return asDamage(c.defRuns.ReadLevels(c.defs, c.leaf.defs))
}

// nextPage opens the next page, or with skip passes over it if it ends no later than row target.
func (c *cursor) nextPage(target int64, skip bool) error {
	offset := c.pages.offset
	if err := c.pages.nextHeader(); err != nil {
		return err
	}
	header := &c.pages.header
	if c.onPage != nil {
		if err := c.onPage(offset, header); err != nil {
			return err
		}
	}
	entries, isData := c.pages.entries()
	switch {
	case header.Type == format.DictionaryPage && header.Dictionary.Valid:
		return c.values.readDictionary(&c.pages)
	case header.Type == format.IndexPage:
		entries = 0
	case !isData:
		return damage("its header does not say what it holds")
	case entries < 0 || int64(entries) > c.inChunk:
		return damage("it has more values than the footer declares")
	}
	c.inChunk -= int64(entries)
	if entries == 0 || skip && c.row+int64(entries) <= target {
		c.row += int64(entries)
		c.pages.skip(int(header.CompressedSize))
		return nil
	}
	return c.openPage(entries)
}

func (c *cursor) openPage(entries int) error {
	maxDef := uint8(len(c.leaf.defs) - 1)
	page, err := c.pages.dataPage(c.leaf.MaxRep > 0, maxDef > 0)
	if err != nil {
		return err
	}
	c.inPage, c.defRuns = entries, wire.Zeros()
	if maxDef > 0 {
		c.defRuns = wire.NewHybrid(page.defs, uint(bits.Len8(maxDef)))
	}
	c.repRuns = wire.NewHybrid(page.reps, uint(bits.Len8(c.leaf.MaxRep)))
	c.values.open(page, entries)
	return nil
}
