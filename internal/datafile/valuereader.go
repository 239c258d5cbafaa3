package datafile

import (
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/wire"
)

// valueReader decodes the values of a chunk's pages into Delta values.
type valueReader struct {
	form  *form
	width int // of a Delta value
	// table, if set, takes the values, and gives ids in their place.
	table *valueTable

	dictionary    column.Values
	hasDictionary bool
	// diskDictionary, if set, takes the place of dictionary.
	diskDictionary *wire.DiskValues
	// These describe either.
	dictionaryLen, dictionaryLongest int
	// dictionaryIsStored means that some entry may be no Delta value, so that only those in
	// use may be converted.
	dictionaryIsStored bool

	page dataPage
	// The decoder starts with a page's first value, since a page of nulls may hold
	// nothing to start from.
	started bool
	entries int
	// longest is the size of the page's longest byte string, once it has started.
	longest   int
	decoder   wire.Decoder
	indexRuns wire.Hybrid
	indices   []int32
	stored    column.Values
}

func isDictionary(encoding format.Encoding) bool {
	//nolint:staticcheck // older writers use PlainDictionary
	return encoding == format.RLEDictionary || encoding == format.PlainDictionary
}

func (r *valueReader) readDictionary(pages *pageReader) error {
	header := pages.header.Dictionary.V
	count := int(header.NumValues)
	isPlain := header.Encoding == format.Plain || isDictionary(header.Encoding)
	if r.hasDictionary || count < 0 || count > 8*int(pages.header.UncompressedSize) || !isPlain {
		return damage("its dictionary is malformed")
	}
	r.hasDictionary, r.dictionaryLen = true, count
	// Looking up short entries on disk takes a call for each, which is worth some more memory.
	const shortEntry = 1 << 10
	size := int64(max(pages.header.UncompressedSize, pages.header.CompressedSize))
	isWorthHolding := size <= 2*pages.file.maxPage && size < shortEntry*int64(count)
	if pages.goesToDisk() && !isWorthHolding {
		return r.indexDictionary(pages)
	}
	data, err := pages.unpack()
	if err != nil {
		return err
	}
	stored := column.NewValues(r.form.width)
	decoder, err := wire.NewDecoder(format.Plain, r.form.physical, data)
	if err == nil {
		err = decoder.Decode(&stored, count)
	}
	if err != nil {
		return asDamage(err)
	}
	r.dictionary, r.dictionaryLongest = stored, stored.Longest()
	converted := column.NewValues(r.width)
	switch {
	case r.form.check != nil:
		r.dictionaryIsStored = r.form.check(&stored, 0) != nil
	case r.form.convert == nil:
	case r.form.convert(&converted, &stored) == nil:
		r.dictionary = converted
		stored.Free()
	default:
		r.dictionaryIsStored = true
	}
	return nil
}

func (r *valueReader) indexDictionary(pages *pageReader) error {
	page, err := pages.unpackToDisk(&pages.dictionaryFile, nil, pages.meta.Codec)
	if err != nil {
		return err
	}
	r.diskDictionary = &wire.DiskValues{Page: page, Width: r.form.width}
	r.dictionaryLongest, r.dictionaryIsStored = r.diskDictionary.Longest(r.dictionaryLen), true
	return asDamage(r.diskDictionary.Index(r.dictionaryLen))
}

func (r *valueReader) open(page dataPage, entries int) {
	r.page, r.entries, r.started, r.longest = page, entries, false, 0
}

// stride returns how many of the open page's entries surely take no more than some bytes, or 1.
func (r *valueReader) stride(bytes int) int {
	const levels, stringOverhead = 2, 12
	each := r.width
	if r.table != nil {
		each = idWidth
	} else if each == 0 {
		_ = r.start() // fails again if there is a value to read
		each = r.longest + stringOverhead
	}
	return min(max(bytes/(each+levels), 1), blockSize)
}

func (r *valueReader) start() (err error) {
	const widestIndex = 32
	data := r.page.values
	switch {
	case r.started:
		return nil
	case r.page.onDisk != nil:
		page := io.NewSectionReader(r.page.onDisk, 0, r.page.onDisk.Size())
		r.decoder, err = wire.NewDiskDecoder(r.page.encoding, page, r.form.width, r.entries)
	case !isDictionary(r.page.encoding):
		r.decoder, err = wire.NewDecoder(r.page.encoding, r.form.physical, data)
	case !r.hasDictionary:
		return damage("it refers to a dictionary that the chunk lacks")
	case len(data) == 0 || data[0] > widestIndex:
		return damage("its dictionary indices are malformed")
	default:
		r.indexRuns = wire.NewHybrid(data[1:], uint(data[0]))
	}
	if err != nil {
		return asDamage(err)
	}
	r.started, r.longest = true, r.dictionaryLongest
	if r.form.width == 0 && !isDictionary(r.page.encoding) {
		r.longest = r.decoder.Longest(r.entries)
	}
	return nil
}

// inDictionary reports whether the open page is indices into a dictionary of Delta values.
func (r *valueReader) inDictionary() bool {
	return isDictionary(r.page.encoding) && !r.dictionaryIsStored
}

const errIndex = damage("it has an index beyond its dictionary")

// readIndices returns the next n dictionary indices, unchecked.
func (r *valueReader) readIndices(n int) ([]int32, error) {
	if n == 0 {
		return nil, nil
	}
	if err := r.start(); err != nil {
		return nil, err
	}
	r.indices = slices.Grow(r.indices[:0], n)[:n]
	return r.indices, asDamage(r.indexRuns.Read(r.indices))
}

// markUsed notes which entries of the dictionary the next n values are.
func (r *valueReader) markUsed(used []bool, n int) error {
	indices, err := r.readIndices(n)
	if err != nil {
		return err
	}
	for _, index := range indices {
		if uint(index) >= uint(len(used)) {
			return errIndex
		}
		used[uint(index)] = true
	}
	return nil
}

// decode appends the next n values as the page or its dictionary holds them.
func (r *valueReader) decode(dst *column.Values, n int) error {
	if isDictionary(r.page.encoding) {
		indices, err := r.readIndices(n)
		if err != nil {
			return err
		}
		return r.lookUp(dst, indices)
	}
	if err := r.start(); err != nil {
		return err
	}
	return asDamage(r.decoder.Decode(dst, n))
}

func (r *valueReader) lookUp(dst *column.Values, indices []int32) error {
	size := uint32(r.dictionaryLen)
	for _, index := range indices {
		if uint32(index) >= size {
			return errIndex
		}
	}
	if r.diskDictionary != nil {
		return asDamage(r.diskDictionary.AppendAt(dst, indices))
	}
	dst.AppendAt(&r.dictionary, indices)
	return nil
}

func (r *valueReader) decodeStored(n int) error {
	if r.stored.Width() != r.form.width {
		r.stored = column.NewValues(r.form.width)
	}
	r.stored.Truncate(0)
	return r.decode(&r.stored, n)
}

// read appends the next n values as Delta values, or their ids.
func (r *valueReader) read(dst *column.Values, n int) (*badValue, error) {
	switch {
	case n == 0:
		return nil, nil
	case r.table != nil:
		return r.table.read(r, dst, n)
	}
	return r.readValues(dst, n)
}

func (r *valueReader) readValues(dst *column.Values, n int) (*badValue, error) {
	if r.form.convert != nil && !r.inDictionary() {
		if err := r.decodeStored(n); err != nil {
			return nil, err
		}
		return r.form.convert(dst, &r.stored), nil
	}
	first := dst.Len()
	if err := r.decode(dst, n); err != nil || r.form.check == nil || r.inDictionary() {
		return nil, err
	}
	return r.form.check(dst, first), nil
}

func (r *valueReader) skip(n int) error {
	if n == 0 || isDictionary(r.page.encoding) {
		_, err := r.readIndices(n)
		return err
	}
	return r.decodeStored(n)
}
