package merge_test

import (
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

func TestParquetInGzipUnderItsOwnNameIsRefusedByItsCause(t *testing.T) {
	f := inMemory(t)
	f.Write("in/a.parquet", gzipped("PAR1, its pages, a footer, and PAR1"))
	f.refuse(merge.Job{}, merge.ErrBadData, "a.parquet", "compressed with gzip")
}
