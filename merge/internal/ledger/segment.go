package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"sort"
	"strings"
	"sync"
	"weak"

	"github.com/klauspost/compress/s2"
)

const (
	magic         = "LMLEDGER"
	formatVersion = 2
	checksumSize  = 4
	// pageSize is the bytes of entries that are compressed together.
	pageSize = 64 << 10
	// Bounds on what a segment can ask its reader to allocate or fetch.
	maxExpansion = 32 // Snappy cannot pass 22
	maxOlder     = 64
	leastEntry   = 11
)

var (
	errDamaged     = errors.New("damaged segment")
	errNewerFormat = errors.New("segment of a newer format")
)

// A segment is one stored link of the chain. Its entries stay compressed until they are asked for.
type segment struct {
	format  byte
	id      int64
	older   []int64 // all the segments that complete the record, newest first
	summary Summary
	count   int
	pages   []*page
	// whole holds the entries of format 1, which has one page and is decoded at once.
	whole []Entry
}

// A page is a run of entries. Across a segment they are in order of URI, and then newest first.
type page struct {
	lastURI string
	stored  []byte

	// decoded lasts until the next garbage collection, for the neighbours that are likely to follow
	// a lookup. All pages at once would take several times their stored size.
	mu      sync.Mutex
	decoded weak.Pointer[[]Entry]
}

// decodePage appends a page's entries.
func (s *segment) decodePage(entries []Entry, p *page) ([]Entry, error) {
	if s.format == 1 {
		return append(entries, s.whole...), nil
	}
	body, err := decompress(p.stored)
	if err != nil {
		return nil, err
	}
	r, first := newFieldReader(body), len(entries)
	for !r.failed && r.at < len(body) {
		entries = append(entries, r.entry())
	}
	own := entries[first:]
	if r.failed || len(own) == 0 || own[len(own)-1].URI != p.lastURI || !slices.IsSortedFunc(own, byURI) {
		return nil, errDamaged
	}
	return entries, nil
}

func byURI(a, b Entry) int { return strings.Compare(a.URI, b.URI) }

// lookup returns the newest entry of a URI. A page that cannot be decoded has none; Ledger.Each,
// which every file without an entry leads to, reports it.
func (s *segment) lookup(uri string) (Entry, bool) {
	i := sort.Search(len(s.pages), func(i int) bool { return s.pages[i].lastURI >= uri })
	if i == len(s.pages) {
		return Entry{}, false
	}
	entries := s.entriesOf(s.pages[i])
	at := sort.Search(len(entries), func(i int) bool { return entries[i].URI >= uri })
	if at == len(entries) || entries[at].URI != uri {
		return Entry{}, false
	}
	return entries[at], true
}

func (s *segment) entriesOf(p *page) []Entry {
	if s.format == 1 {
		return s.whole
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if kept := p.decoded.Value(); kept != nil {
		return *kept
	}
	entries, _ := s.decodePage(make([]Entry, 0, min(s.count/len(s.pages)*9/8, pageSize/leastEntry)), p)
	p.decoded = weak.Make(&entries)
	return entries
}

// A pageWriter gives a segment its entries, which come in their order.
type pageWriter struct {
	segment *segment
	body    []byte
	lastURI string
}

func (w *pageWriter) add(e Entry) {
	w.body, w.lastURI = appendEntry(w.body, e), e.URI
	w.segment.count++
	if len(w.body) >= pageSize {
		w.flush()
	}
}

func (w *pageWriter) flush() {
	if len(w.body) > 0 {
		stored := bytes.Clone(s2.EncodeSnappy(nil, w.body))
		w.segment.pages = append(w.segment.pages, &page{lastURI: strings.Clone(w.lastURI), stored: stored})
		w.body = w.body[:0]
	}
}

func (s *segment) encode() []byte {
	head := appendNumbers(nil, s.id, int64(len(s.older)))
	head = appendSummary(appendNumbers(head, s.older...), s.summary)
	head = appendNumbers(head, int64(s.count), int64(len(s.pages)))
	size := 0
	for _, p := range s.pages {
		head = appendNumbers(appendString(head, p.lastURI), int64(len(p.stored)))
		size += len(p.stored)
	}
	data := appendString(append([]byte(magic), formatVersion), string(head))
	data = slices.Grow(data, size+checksumSize)
	for _, p := range s.pages {
		data = append(data, p.stored...)
	}
	return seal(data)
}

func seal(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// decode checks the sum first, so that a damaged version byte is not taken for a newer format.
func decode(data []byte) (*segment, error) {
	end := len(data) - checksumSize
	if end <= len(magic) || !bytes.HasPrefix(data, []byte(magic)) ||
		crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, errDamaged
	}
	switch version, body := data[len(magic)], data[len(magic)+1:end]; {
	case version > formatVersion:
		return nil, errNewerFormat
	case version == 2:
		return decodeFormat2(body)
	case version == 1:
		return decodeFormat1(body)
	}
	return nil, errDamaged
}

func decodeFormat2(body []byte) (*segment, error) {
	length, n := binary.Uvarint(body)
	if n <= 0 || length > uint64(len(body)-n) {
		return nil, errDamaged
	}
	r, stored := newFieldReader(body[n:][:length]), body[n:][length:]
	s := &segment{format: 2, id: r.number(math.MaxInt64), older: r.older(), summary: r.summary()}
	s.count = int(r.number(math.MaxInt32))
	for range r.number(int64(length)) {
		p := &page{lastURI: r.string()}
		size := r.number(int64(len(stored)))
		p.stored, stored = stored[:size], stored[size:]
		if len(s.pages) > 0 && p.lastURI < s.pages[len(s.pages)-1].lastURI {
			return nil, errDamaged
		}
		s.pages = append(s.pages, p)
	}
	if !r.isDone() || len(stored) > 0 {
		return nil, errDamaged
	}
	return s, nil
}

// decodeFormat1 gives a segment of one page, which is decoded at once.
func decodeFormat1(stored []byte) (*segment, error) {
	body, err := decompress(stored)
	if err != nil {
		return nil, err
	}
	r := newFieldReader(body)
	s := &segment{format: 1, id: r.number(math.MaxInt64), older: r.older(), summary: Summary{Snapshot: r.string()}}
	entries := make([]Entry, r.number(int64(len(body)/leastEntry)))
	for i := range entries {
		entries[i] = Entry{URI: r.string(), Size: r.number(math.MaxInt64), Version: r.string(), Commit: -1}
		entries[i].Fingerprint = Fingerprint{low: r.word(), isCRC: true}
	}
	if !r.isDone() || !slices.IsSortedFunc(entries, byURI) {
		return nil, errDamaged
	}
	s.count, s.whole = len(entries), entries
	if s.count > 0 {
		s.pages = []*page{{lastURI: entries[s.count-1].URI, stored: stored}}
	}
	return s, nil
}

func decompress(stored []byte) ([]byte, error) {
	size, err := s2.DecodedLen(stored)
	if err != nil || size/maxExpansion > len(stored) {
		return nil, errDamaged
	}
	return s2.Decode(nil, stored)
}
