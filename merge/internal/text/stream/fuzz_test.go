package stream

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"testing"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

func FuzzUnpack(f *testing.F) {
	const (
		gzipHex = "1f8b0800000000000203cb4cd129e332d449e402003dbb4d3809000000"
		zstdHex = "28b52ffd200949000069642c760a312c610a"
	)
	for _, digits := range []string{bzip2Hex, xzHex, xzHex + "00000000" + xzHex, gzipHex, zstdHex} {
		packed, err := hex.DecodeString(digits)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(packed)
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		err := Unpack(io.Discard, "a", bytes.NewReader(packed), int64(len(packed)))
		if err != nil && !errors.Is(err, fault.ErrBadData) {
			t.Fatal(err)
		}
	})
}
