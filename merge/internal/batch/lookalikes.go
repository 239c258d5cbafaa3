package batch

import (
	"hash/crc32"
	"strings"

	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// lookalikes are the ledger's entries that have the size or the name of a file that was found.
// One pass over the ledger gathers them.
type lookalikes struct {
	sizes map[int64]sizeCount
	// namesakes holds the URIs' last entries by the ends of their paths, for the files that can grow.
	// wanted has the hashes of those ends, which are far more.
	namesakes map[string][]ledger.Entry
	wanted    map[uint32]struct{}
	// changed holds the Changed files by their URIs.
	changed map[string]*candidate
	lastURI string
}

// A sizeCount tells how many of the files found have a size, and whether the ledger has it.
type sizeCount struct {
	files    int
	recorded bool
}

// A feed may use one name in every folder. So a file is only compared with the newest few of its
// name, of its name and folder, and so on.
const mostNamesakes, mostPathNames = 4, 3

func newLookalikes(undecided []*candidate, found []candidate) *lookalikes {
	l := &lookalikes{
		sizes: map[int64]sizeCount{}, namesakes: map[string][]ledger.Entry{}, changed: map[string]*candidate{},
		wanted: map[uint32]struct{}{},
	}
	for _, s := range undecided {
		l.sizes[s.Info.Size] = sizeCount{}
		for names := 1; names <= mostPathNames && source.MayGrow(s.Name); names++ {
			l.wanted[hashOf(pathEnd(s.URI, names))] = struct{}{}
			l.wanted[hashOf(pathEnd(source.Unpacked(filepart.File(s.URI)), names))] = struct{}{}
		}
		if s.kind == Changed {
			l.changed[s.URI] = s
		}
	}
	for _, s := range found {
		if size, wanted := l.sizes[s.Info.Size]; wanted {
			l.sizes[s.Info.Size] = sizeCount{files: size.files + 1}
		}
	}
	return l
}

func hashOf(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }

// pathEnd returns the last so many names of a URI's file.
func pathEnd(uri string, names int) string {
	uri = filepart.File(uri)
	start := len(uri)
	for ; names > 0 && start > 0; names-- {
		start = max(strings.LastIndexAny(uri[:start], `/\`), 0)
	}
	return uri[start:]
}

func (l *lookalikes) see(e ledger.Entry) {
	if count, wanted := l.sizes[e.Size]; wanted && !count.recorded {
		l.sizes[e.Size] = sizeCount{count.files, true}
	}
	for names := 1; names <= mostPathNames && e.URI != l.lastURI && len(l.wanted) > 0; names++ {
		end := pathEnd(e.URI, names)
		if _, wanted := l.wanted[hashOf(end)]; !wanted {
			break
		}
		l.namesakes[end] = keepNewest(l.namesakes[end], e, mostNamesakes)
	}
	l.lastURI = e.URI
	if s := l.changed[e.URI]; s != nil && s.loaded == nil && e.Status != ledger.Skipped {
		s.loaded = new(e)
	}
	for _, origin := range e.Origins {
		l.seeMove(origin)
	}
}

// seeMove notes that a content has been moved away from a URI.
func (l *lookalikes) seeMove(from ledger.Origin) {
	if s := l.changed[from.URI]; s != nil && s.own.Commit == from.Commit {
		s.hasLeft = true
	}
}
