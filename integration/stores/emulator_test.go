//go:build emulator

package stores_test

import (
	"os"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/resolve"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

// test_azure.py and test_gcs.py each start a server and run this.
func TestContractOnAnEmulator(t *testing.T) {
	top := os.Getenv("LAKEMERGE_TOP")
	scheme, _, _ := strings.Cut(top, ":")
	endpoint := map[string]string{"az": "AZURE_STORAGE_ENDPOINT", "gs": "STORAGE_EMULATOR_HOST"}[scheme]
	if !strings.HasPrefix(os.Getenv(endpoint), "http://127.0.0.1:") {
		t.Fatal("run this through integration/run, which starts the emulators")
	}
	storagetest.RunContract(t, func(t *testing.T) storage.Location {
		root, err := resolve.FromEnvironment()(t.Context(), top+"/"+t.Name())
		if err != nil {
			t.Fatal(err)
		}
		return root
	})
}
