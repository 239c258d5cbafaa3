package batch

import (
	"context"
	"io"
	"slices"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// findCompressed finds the files that have been compressed since they were loaded, as a.csv becomes
// a.csv.gz. They are Moved if that is gone, and else its copies.
func (r *recogniser) findCompressed(ctx context.Context, like *lookalikes) error {
	var files []*candidate
	var earlier []ledger.Entry
	plain := map[*candidate][]ledger.Entry{}
	for _, s := range r.undecided {
		packed := filepart.File(s.URI)
		if uri := source.Unpacked(packed); uri != packed && s.isPending() && s.twin == nil {
			plain[s] = r.namesakesOf(uri, like)
		}
		if len(plain[s]) > 0 {
			files, earlier = append(files, s), append(earlier, plain[s]...)
		}
	}
	if err := r.locations.check(ctx, earlier); err != nil {
		return err
	}
	err := r.read(ctx, "comparing compressed files", files, func(s *candidate, content *fetch.Reader) error {
		var unpacked ledger.Summer
		content.Expect(fetch.Range{End: s.Info.Size})
		if err := source.Unpack(&unpacked, io.NewSectionReader(content, 0, s.Info.Size)); err != nil {
			return err
		}
		at := slices.IndexFunc(plain[s], func(e ledger.Entry) bool { return unpacked.Match(e.Content()) })
		if at < 0 {
			return nil
		}
		s.twin = &plain[s][at]
		return r.sum(s, content)
	})
	for _, s := range files {
		isSame := s.twin != nil && r.pathKey(s.twin.URI) == r.pathKey(source.Unpacked(filepart.File(s.URI)))
		if isSame && r.locations.hasLost(*s.twin) {
			s.kind, s.from, s.twin = Moved, s.twin, nil
		}
	}
	return err
}
