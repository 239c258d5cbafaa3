// Package table reads the version of the table that an attempt starts from, and applies the job's properties to it.
package table

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/review"
	"github.com/lakemerge/lakemerge/storage"
)

// A State is one version of a table.
type State struct {
	// Snapshot is the table as it is stored, or nil if there is none yet.
	Snapshot *lake.Snapshot
	// These have the job's properties and features, and physical names if those switch column mapping on.
	Protocol protocol.Protocol
	Metadata protocol.Metadata
	Schema   protocol.Type
	// Clustering holds the clustering columns, by their physical names.
	Clustering [][]string
	// Opened is when the attempt began to read it.
	Opened time.Time
}

// Exists reports whether the table has a commit.
func (s State) Exists() bool { return s.Snapshot != nil }

// open reads the latest version. With an error the State has its Snapshot, if it came that far.
func open(ctx context.Context, location storage.Location) (State, error) {
	s := State{Schema: protocol.StructOf(), Opened: time.Now()}
	snapshot, err := lake.Open(location).Latest(ctx)
	if errors.Is(err, lake.ErrNoTable) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	s.Snapshot, s.Protocol, s.Metadata, s.Schema = snapshot, snapshot.Protocol(), snapshot.Metadata(), snapshot.Schema()
	if err := protocol.CheckAppend(s.Protocol, s.Metadata); err != nil {
		return s, err
	}
	s.Clustering, err = snapshot.ClusteringColumns()
	return s, err
}

// CheckExpected rejects a table that has another shape than the expected one.
func (s State) CheckExpected(t job.Target) error {
	if t.Expected == nil {
		return nil
	}
	if !s.Exists() {
		return fault.Rejected("--expect-schema %q describes a table, and there is none; "+
			"check its path, or leave the flag out to create it", t.ExpectSchema)
	}
	found, partitions := review.ShapeOf(s.Snapshot), t.Expected.Partitions
	if partitions == nil {
		partitions = found.Partitions
	}
	if difference := reshape.ShapeOf(t.Expected.Schema, partitions).Until(found, nil); difference != "" {
		return fault.Rejected("the table is not as --expect-schema %q describes it: %s; if that is as it should be, "+
			"write the file again with 'lakemerge schema TABLE --json'", t.ExpectSchema, difference)
	}
	return nil
}

// EngineName marks our commits in the table's history.
const EngineName = "lakemerge"

// IsOurs reports whether lakemerge made a commit.
func IsOurs(commit protocol.CommitInfo) bool { return strings.HasPrefix(commit.EngineInfo, EngineName) }

// Parameter spells a list or a map as an operation's parameter, which Spark shows as JSON in a string.
func Parameter(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // lists and maps of strings always encode
	return strings.TrimSpace(text.String())
}
