package budget

import (
	"os"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// CheckTempDir refuses at once what would else fail only on the night that the job first spills.
func (b Budget) CheckTempDir() error {
	if b.TempDir == "" {
		return nil
	}
	if info, err := os.Stat(b.TempDir); err != nil || !info.IsDir() {
		return fault.Usage("--temp-dir %q is not a folder; create it, or name another", b.TempDir)
	}
	return nil
}
