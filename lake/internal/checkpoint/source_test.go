package checkpoint

import (
	"bufio"
	"bytes"
	"math"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

func TestAHugePageIsRefusedEvenIfTheFooterAgrees(t *testing.T) {
	chunk := &format.ColumnMetaData{TotalCompressedSize: 100, TotalUncompressedSize: math.MaxInt64, NumValues: math.MaxInt64}
	for _, c := range []struct {
		size, values int32
		sound        bool
	}{{1000, 1_000_000, true}, {1 << 30, 1, false}, {1000, 1 << 30, false}} {
		header := format.PageHeader{CompressedPageSize: 10, UncompressedPageSize: c.size}
		header.DataPageHeader.Set(format.DataPageHeader{NumValues: c.values})
		data, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
		if err != nil {
			t.Fatal(err)
		}
		pages := checkedPages{input: bufio.NewReader(bytes.NewReader(data)), chunk: chunk}
		if err := pages.clearPage(); (err == nil) != c.sound {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
