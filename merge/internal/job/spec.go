// Package job checks what the user asked of a load, and gives a Spec.
package job

import (
	"context"
	"time"

	"github.com/lakemerge/lakemerge/merge/internal/derive"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source"
	"github.com/lakemerge/lakemerge/merge/internal/text"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/resolve"
)

// Options are a load as it was asked for. The fields are documented at merge.Job.
type Options struct {
	Target

	Sources, Pattern []string
	Ignore           []string
	MinAge           time.Duration
	Archive          string
	FileOrder        string
	ResolveSource    storage.Resolver
	Format           string
	FeedName         string
	NoFolderColumns  bool
	NormalizeNames   bool
	Reload           bool
	Copies, Changed  string
	MaxFiles         int
	Shard            *Shard

	// ModeName is empty where the key is to decide, among Modes.
	ModeName      string
	Modes         []Mode
	Key           []string
	InsertOnly    bool
	OrderBy       []string
	Dedupe        string
	DeleteWhen    *source.Marker
	DeleteMissing bool
	AllowEmpty    bool
	StageDir      string

	On               map[string]string
	Strict, Review   bool
	Rename           map[string]string
	ColumnOrder      string
	Cast             map[string]string
	Include, Exclude []string
	Timezone         string
	TruncateNanos    bool
	PartitionBy      []string
	Lineage          bool
	Derive           []derive.Column
	Where            string

	// Text has what the user can set. The Spec's Reading has it whole.
	Text       text.Options
	Quarantine string
	MaxBadRows *int64
	Rescue     bool

	// feedFormat is set by a feed whose files need a reader of its own.
	feedFormat *source.Format
}

// The orders of columns.
const (
	TableOrder  = "table"
	SourceOrder = "source"
)

// The choices for a copy of a loaded file, and for a loaded file that has changed.
const (
	Skip    = "skip"
	Load    = "load"
	Append  = "append"
	Replace = "replace"
)

// Last is the one value of --dedupe.
const Last = "last"

// A Spec is a load that has been checked, with its defaults filled in. It is not changed once it is made.
type Spec struct {
	Options
	Mode    Mode
	Feed    Feed
	Policy  evolve.Policy
	Reading source.Options

	// QuarantineFolder and StageFolder are set by Locate. Each has no store if the job names none.
	QuarantineFolder, StageFolder storage.Location
	// ArchiveFolder is set likewise.
	ArchiveFolder storage.Location
	// Restarts holds the reasons for which earlier attempts ended.
	Restarts Restart
}

// New checks a load without turning to any store. Its errors are of the class fault.ErrUsage.
func New(o Options) (*Spec, error) {
	if o.Table != "" && len(o.Sources) == 0 {
		return nil, fault.Usage("name at least one source: a file, a folder or a glob")
	}
	if o.ResolveSource == nil {
		o.ResolveSource = o.Resolve
	}
	if o.ResolveSource == nil {
		o.ResolveSource = resolve.ForSources()
	}
	var err error
	if o.Target, err = o.Checked(); err != nil {
		return nil, err
	}
	feed, err := o.applyFeed()
	if err != nil {
		return nil, err
	}
	if err := o.checkCombination(); err != nil {
		return nil, err
	}
	s := &Spec{Options: o, Feed: feed}
	if s.Mode, err = o.chooseMode(); err != nil {
		return nil, err
	}
	if err := s.checkMode(); err != nil {
		return nil, err
	}
	if s.Policy, err = s.policy(); err != nil {
		return nil, err
	}
	if s.Reading, err = s.reading(); err != nil {
		return nil, err
	}
	return s, nil
}

// Locate returns the spec with the stores of the table and of the folders beside it.
func (s Spec) Locate(ctx context.Context) (_ *Spec, err error) {
	if s.Target, err = s.Target.Locate(ctx); err != nil {
		return nil, err
	}
	if s.Quarantine != "" {
		if s.QuarantineFolder, err = s.Resolve(ctx, s.Quarantine); err != nil {
			return nil, err
		}
	}
	if s.Archive != "" {
		if s.ArchiveFolder, err = s.locateArchive(ctx); err != nil {
			return nil, err
		}
	}
	if s.StageDir == "" {
		return &s, nil
	}
	if s.StageFolder, err = s.Resolve(ctx, s.StageDir); err != nil {
		return nil, err
	}
	if discover.Within(s.StageFolder.String(), s.Location.String()) {
		return nil, fault.Usage("--stage-dir %q lies in the table, where a vacuum would delete its files; "+
			"name a folder outside", s.StageDir)
	}
	return &s, nil
}

// After returns the spec for an attempt that follows the given restarts.
func (s Spec) After(restarts Restart) *Spec {
	s.Restarts = restarts
	return &s
}

// with returns the spec that other options give, for the same places and the same attempt.
func (s *Spec) with(o Options) (*Spec, error) {
	other, err := New(o)
	if err != nil {
		return nil, err
	}
	other.QuarantineFolder, other.StageFolder, other.Restarts = s.QuarantineFolder, s.StageFolder, s.Restarts
	other.ArchiveFolder, other.Reading.Findings = s.ArchiveFolder, s.Reading.Findings
	return other, nil
}

// TakesSnapshot reports whether all the files found stand for all the table's rows.
func (s *Spec) TakesSnapshot() bool { return s.DeleteMissing || s.Mode.ReplacesAll() }

// ReplacesRows reports whether the files stand for all the rows of the table, or of their partitions.
func (s *Spec) ReplacesRows() bool { return s.DeleteMissing || s.Mode.Replaces != Nothing }

// CheckSnapshot refuses an empty snapshot, which is more often a failed export than an emptied table.
func (s *Spec) CheckSnapshot(rows int64) error {
	if !s.TakesSnapshot() || rows > 0 || s.AllowEmpty {
		return nil
	}
	flag := "--delete-missing"
	if !s.DeleteMissing {
		flag = "--mode " + s.Mode.Name
	}
	kept := ""
	if s.Where != "" {
		kept = " that --where keeps"
	}
	return fault.BadData("the sources have no rows%s, so %s would delete every row of the table; "+
		"pass --allow-empty if that is meant", kept, flag)
}

// SamplesText reports whether text files may be judged by their beginning.
// A plan is not worth a second start, and a load that reads no rows would never learn that it was misled.
func (s *Spec) SamplesText() bool {
	return !s.DryRun && s.Mode.ReadsRows() && !s.Restarts.Has(ReadAllText)
}

// IsOrdered reports whether columns say which of a key's rows is the newest.
func (o *Options) IsOrdered() bool { return len(o.OrderBy) > 0 }

// DependsOnOrder reports whether a file that loads late could undo a later one. An order column
// prevents that, but for deletes, which often have the order of their key's last row.
func (s *Spec) DependsOnOrder() bool {
	return len(s.Key) > 0 && (!s.IsOrdered() || s.DeleteWhen != nil)
}

// InRowOrder reports whether a file may have a key many times, the later row being the newer.
func (s *Spec) InRowOrder() bool { return s.Dedupe == Last || s.Feed.InRowOrder }
