package local

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
)

func TestEachLackOfRoomIsErrFull(t *testing.T) {
	for _, cause := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO} {
		err := explain("write", "a", &fs.PathError{Op: "write", Path: "temporary", Err: cause})
		if errors.Is(err, storage.ErrFull) == errors.Is(cause, syscall.EIO) || !errors.Is(err, cause) || errors.Is(err, storage.ErrConfig) {
			t.Errorf("%v gave %#v", cause, err)
		}
	}
}
