//go:build !linux && !darwin

package local

import (
	"io/fs"
	"os"
)

func identity(fs.FileInfo) (changed int64, inode uint64) { return 0, 0 }

func startWriteBack(*os.File, int64, int64) {}

func setDirect(*os.File, bool) bool { return false }
