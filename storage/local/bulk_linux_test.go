package local

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
)

func TestAFileThatIsSyncedOnItsWayIsWhole(t *testing.T) {
	data := make([]byte, syncEvery+(blocksInFlight+1)*blockSize+13)
	_, err := rand.NewChaCha8([32]byte{}).Read(data)
	must(t, err)
	file := scratch(t).Join("large")
	must(t, file.Store.Put(t.Context(), file.Path, data))

	stored, err := os.ReadFile("large")
	must(t, err)
	if !bytes.Equal(stored, data) {
		t.Errorf("the %d bytes read are not the %d written", len(stored), len(data))
	}
}

func TestASyncThatFailsOnTheWayFailsTheWrite(t *testing.T) {
	device, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0) // it takes any write, and no sync
	must(t, err)
	t.Cleanup(func() { must(t, device.Close()) })
	bulk := bulkWriter{file: device, offset: syncEvery - blockSize}
	bulk.direct.Store(true)

	must(t, bulk.write(make([]byte, blockSize)))
	if err := bulk.flush(); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("got %v, want the error of the sync", err)
	}
}
