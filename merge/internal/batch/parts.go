package batch

import (
	"cmp"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

func (b *Batch) partChoice() filepart.Choice {
	return filepart.Choice{Sheet: b.Spec.Text.Sheet, Records: b.Spec.Text.Records}
}

// eachEntry is Ledger.Each without the parts of files that the job does not take.
func (b *Batch) eachEntry(visit func(ledger.Entry)) error {
	choice := b.partChoice()
	return b.Ledger.Each(func(e ledger.Entry) {
		if choice.Takes(e.Part) {
			visit(e)
		}
	})
}

// nameParts gives a file the URI of the job's part, if its own stands for another.
func (b *Batch) nameParts(files []discover.File) error {
	choice, renamed := b.partChoice(), map[string]*discover.File{}
	for i := range files {
		f := &files[i]
		if first, _ := b.Ledger.Lookup(f.URI); !choice.Takes(first.Part) {
			renamed[f.URI] = f
			f.URI = choice.URI(f.URI, first.Part)
		}
	}
	if len(renamed) == 0 {
		return nil
	}
	// An earlier run may have named the part in another way.
	return b.eachEntry(func(e ledger.Entry) {
		if file := filepart.File(e.URI); file != e.URI && renamed[file] != nil {
			renamed[file].URI = e.URI
		}
	})
}

// checkSheets refuses a changed workbook whose one sheet is now another than before, if that
// was loaded too. Its rows would be there twice.
func (b *Batch) checkSheets(files []*source.File) (refusal error) {
	switched := map[string]*source.File{}
	for _, f := range files {
		last, isKnown := b.Ledger.Lookup(f.URI)
		isSwitched := (isKnown || filepart.File(f.URI) != f.URI) && last.Part.Sheet() != f.Part().Sheet()
		if isSwitched && b.Spec.Text.Sheet == "" && f.Part().Sheet() != "" {
			switched[filepart.File(f.URI)] = f
		}
	}
	if len(switched) == 0 {
		return nil
	}
	err := b.Ledger.Each(func(e ledger.Entry) {
		f := switched[filepart.File(e.URI)]
		if f != nil && f.URI != e.URI && e.Part.Sheet() == f.Part().Sheet() {
			refusal = fault.BadData("%q has changed, and its one sheet was loaded by name; pass %s again",
				f.Name, fault.ValueFlag("--sheet", f.Part().Sheet()))
		}
	})
	return cmp.Or(err, refusal)
}

// partLoaded returns the part to record of a file that has been read. An entry of the same
// content that names no part stands for all of them, and goes on doing so.
func (b *Batch) partLoaded(f *source.File) filepart.Part {
	if s := b.loading[f.URI]; s != nil && s.own != nil && s.own.Part == "" && s.own.Content() == contentOf(f) {
		return ""
	}
	return f.Part()
}

// partUnread returns the part to record of a file that is marked or skipped: that of its earlier
// content, or of the file that it is a copy of, or else the one that the job names.
func (b *Batch) partUnread(s *candidate, loaded map[ledger.Content]filepart.Part) filepart.Part {
	for _, e := range []*ledger.Entry{s.own, s.twin} {
		if e != nil && e.Part != "" {
			return e.Part
		}
	}
	return cmp.Or(loaded[s.sums.id.Content], source.PartNamed(s.Name, b.Spec.Reading))
}
