package stage

import (
	"bytes"
	"errors"
	"io/fs"
	"testing"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

// A draft becomes the manifest as it is, or is refused and leaves none.
func FuzzDraft(f *testing.F) {
	for _, seed := range []string{`{"format":1,"files":[{"path":"a.parquet"}]}`, `{"format":2}`, `{"format":1`, "null"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, draft []byte) {
		b := Locate(storage.Location{Store: storagetest.NewMemory(), Path: "stage"}, "table", 1, 1)
		if err := b.Store.Put(t.Context(), b.Join(DraftName).Path, draft); err != nil {
			t.Fatal(err)
		}
		done, err := b.Complete(t.Context())
		manifest, readErr := b.Store.Get(t.Context(), b.Join(ManifestName).Path)
		completed, refused := done && err == nil && bytes.Equal(manifest, draft), errors.Is(err, fault.ErrUsage) && errors.Is(readErr, fs.ErrNotExist)
		if !completed && !refused {
			t.Fatalf("got %v, %v and the manifest %q", done, err, manifest)
		}
	})
}
