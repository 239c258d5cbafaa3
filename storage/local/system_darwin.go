package local

import (
	"io/fs"
	"os"
	"syscall"
)

func identity(stat fs.FileInfo) (changed int64, inode uint64) {
	if sys, ok := stat.Sys().(*syscall.Stat_t); ok {
		return sys.Ctimespec.Nano(), sys.Ino
	}
	return 0, 0
}

func startWriteBack(*os.File, int64, int64) {}

func setDirect(*os.File, bool) bool { return false }
