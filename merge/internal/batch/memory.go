package batch

import (
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// Memory estimates what the listing holds.
func (b *Batch) Memory() (bytes int64) {
	for i := range b.found {
		bytes += budget.ListedFile + int64(len(b.found[i].URI))
		if b.found[i].Zip != nil {
			bytes += budget.ListedFile // for its entry in the archive's directory
		}
	}
	return bytes
}

// makeRoom refuses more pending files than can fit, before anything more is held for each.
func (b *Batch) makeRoom() error {
	files := budget.Files{InSteps: b.Spec.LoadsInSteps()}
	for i := range b.found {
		if s := &b.found[i]; s.isPending() && (b.Spec.MaxFiles == 0 || files.Count < b.Spec.MaxFiles) {
			files.Count++
			files.Bytes += source.LeastMemory(s.Name)
		}
	}
	if err := b.Spec.Budget.Beside(b.Memory()).CheckFiles(files); err != nil {
		return err
	}
	b.Files = make([]discover.File, 0, files.Count)
	return nil
}
