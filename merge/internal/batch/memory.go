package batch

import (
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// makeRoom refuses more pending files than can fit, before anything more is held for each.
func (b *Batch) makeRoom() error {
	files := budget.Files{InSteps: b.Spec.LoadsInSteps()}
	for i := range b.found {
		if s := &b.found[i]; s.isPending() && (b.Spec.MaxFiles == 0 || files.Count < b.Spec.MaxFiles) {
			files.Count++
			files.Bytes += source.LeastMemory(s.Name)
		}
	}
	if err := b.Spec.Budget.Beside(b.Memory).CheckFiles(files); err != nil {
		return err
	}
	b.Files = make([]discover.File, 0, files.Count)
	return nil
}

// checkRoomToReport refuses more files than can each get an entry, to be shown or marked as loaded.
func (b *Batch) checkRoomToReport(isReported func(*candidate) bool) error {
	bytes := b.Memory
	for i := range b.found {
		if s := &b.found[i]; isReported(s) {
			bytes += budget.ReportedFile(s.URI)
		}
	}
	return b.Spec.Budget.SourceFiles().Check(bytes)
}
