package job

import (
	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/merge/internal/filepart"
	"github.com/lakemerge/lakemerge/merge/internal/zipfile"
)

// A Shard is one of Count parts of a job's files, numbered from 0.
type Shard struct{ Index, Count int }

// Has tells a shard's files by their URIs alone, so that workers agree whatever each of them finds.
// The nil Shard has all. The hash may never change: workers of two releases must split the files alike.
func (s *Shard) Has(uri string) bool {
	if s == nil {
		return true
	}
	// One worker takes all the members and parts, so that it can archive the file.
	stored, _ := zipfile.Split(filepart.File(uri))
	return xxh3.HashString(stored)%uint64(s.Count) == uint64(s.Index)
}
