package job

import (
	"errors"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// A Restart is a set of reasons to start a load again, each of which makes the next attempts more careful.
type Restart uint8

// The reasons to start again.
const (
	// ReadAllText says that the beginning of a text file was not enough to judge it by.
	ReadAllText Restart = 1 << iota
	// SeeAllShards says that a shard's files change the schema. Shards that each went by their own files
	// would widen, narrow and infer by who came first, so it decides by all the new files, as one load would.
	SeeAllShards
	// DropNothing says that the sources' rows only delete, and so do not show that a column has gone.
	DropNothing
	// CompareFiles says that two new files have turned out to be the same. Those of one size are then compared first.
	CompareFiles
	// CheckGroups says that a bad row was met in a splice. Row groups are then checked before theirs.
	CheckGroups
)

// Has reports whether a reason is among them.
func (r Restart) Has(reason Restart) bool { return r&reason != 0 }

// A RestartError is how a stage asks for another attempt.
type RestartError struct{ Reason Restart }

func (RestartError) Error() string { return "the load must start again" }

// RestartIfMisled asks for ReadAllText in place of an error that may rest on a text file's beginning alone.
func (s *Spec) RestartIfMisled(sources *source.Set, err error) error {
	isVerdict := fault.IsAny(err, fault.ErrRejected, fault.ErrHeld, fault.ErrUsage, fault.ErrBadData)
	if s.SamplesText() && (errors.Is(err, text.ErrSampleMisled) || isVerdict && sources.Sampled()) {
		return RestartError{ReadAllText}
	}
	return err
}

// SeesOneShardOfMany reports whether the batch leaves out the new files of other shards.
func (s *Spec) SeesOneShardOfMany() bool {
	return s.Shard != nil && s.Shard.Count > 1 && !s.Restarts.Has(SeeAllShards)
}

// LoadsInSteps reports whether --max-files makes the batch smaller, and leaves the rest to later runs.
// It does not limit the files of other shards.
func (s *Spec) LoadsInSteps() bool {
	return s.Mode.ReadsRows() && !s.ReplacesRows() && !s.Reload && !s.Restarts.Has(SeeAllShards)
}
