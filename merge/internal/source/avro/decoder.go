package avro

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
)

// maxEmptyRows is the most records in a block if they take no bytes, which would bound their number.
const maxEmptyRows = 1 << 20

// A decoder reads the records of some blocks. It serves one goroutine at a time.
type decoder struct {
	cursor
	file *File
	// nextBlock returns nil after the last.
	nextBlock func() (*block, error)
	unpacker  *unpacker
	// rowsLeft counts the block's records after the current one, and row the file's up to it.
	rowsLeft, row int64
	maxRow        int64

	// These are for decoding into columns. leaf is the one that is being read.
	vectors    []column.Vector
	levelsOnly []bool
	leaf       int
	// flaws gathers what would be refused, if takesFlaws is set.
	takesFlaws bool
	flaws      []column.Flaw

	// These are for decoding into JSON.
	json             []byte
	scalars          map[*Schema]scalar
	keepsInvalidText bool
}

// next moves to the next record, and reports whether there is one.
func (d *decoder) next() bool {
	for d.rowsLeft == 0 && d.err == nil {
		d.closeBlock()
		if d.err != nil || !d.openBlock() {
			return false
		}
	}
	d.row++
	d.rowsLeft--
	d.ceiling = d.spent + d.maxRow
	return d.err == nil
}

func (d *decoder) openBlock() bool {
	b, err := d.nextBlock()
	if err == nil && b != nil {
		d.unpacker = unpackers.Get().(*unpacker)
		d.data, d.stream, err = d.unpacker.open(d.file, b)
	}
	if err != nil {
		d.fail(err)
	}
	if err != nil || b == nil {
		return false
	}
	if d.stream != nil {
		d.data = d.unpacker.window[:0]
	}
	d.at, d.rowsLeft = 0, b.rows
	if b.rows > maxEmptyRows && !d.file.plan.hasData {
		d.fail(errLength)
	}
	return true
}

// closeBlock reads a block to its end, where a stream's checksum is.
func (d *decoder) closeBlock() {
	if d.unpacker == nil {
		return
	}
	if d.has(1) {
		d.fail(errLeftOver)
	} else if err := d.unpacker.finish(); err != nil {
		d.fail(err)
	}
	d.release()
}

func (d *decoder) release() {
	if d.unpacker != nil {
		d.unpacker.release()
	}
	d.unpacker, d.data, d.at, d.stream = nil, nil, 0, nil
}

const orExclude = "; correct the file, or leave the column out with --exclude"

// refuse fails on a value that cannot be stored exactly, unless its column is not wanted.
func (d *decoder) refuse(value, problem string) { d.refuseBytes(nil, value, problem) }

// refuseBytes is refuse with a column.Flaw's Undecodable.
func (d *decoder) refuseBytes(undecodable []byte, value, problem string) {
	if d.err != nil || d.levelsOnly != nil && d.levelsOnly[d.leaf] {
		return
	}
	if d.vectors == nil { // JSON has no columns
		d.fail(fmt.Errorf("record %d: %s %s", d.row, value, strings.TrimSuffix(problem, orExclude)))
		return
	}
	name := column.Leaves(d.file.plan.columns)[d.leaf].Name()
	bad := column.ValueError{Row: d.row - 1, Column: name, Value: value, Problem: problem}
	if !d.takesFlaws {
		d.fail(&bad)
		return
	}
	v := &d.vectors[d.leaf]
	d.flaws = append(d.flaws, column.Flaw{
		Err: bad, Leaf: d.leaf, Index: v.IndexInRow(len(v.Def) - 1), Undecodable: bytes.Clone(undecodable),
	})
}
