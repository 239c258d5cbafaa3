//go:build fakegcs

package stores_test

import (
	"os"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/resolve"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

// test_gcs.py starts the server and runs this.
func TestGCSContract(t *testing.T) {
	bucket := os.Getenv("LAKEMERGE_BUCKET")
	if bucket == "" || !strings.HasPrefix(os.Getenv("STORAGE_EMULATOR_HOST"), "http://127.0.0.1:") {
		t.Fatal("run this through integration/run, which starts fake-gcs-server")
	}
	storagetest.RunContract(t, func(t *testing.T) storage.Location {
		root, err := resolve.FromEnvironment()(t.Context(), "gs://"+bucket+"/"+t.Name())
		if err != nil {
			t.Fatal(err)
		}
		return root
	})
}
