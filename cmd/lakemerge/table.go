package main

import (
	"context"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/storage/resolve"
)

// openSnapshot returns a version of a table, or the latest if version is nil.
func openSnapshot(ctx context.Context, uri string, version *int64) (snapshot *lake.Snapshot, err error) {
	location, err := resolve.FromEnvironment()(ctx, uri)
	switch {
	case err != nil:
	case version == nil:
		snapshot, err = lake.Open(location).Latest(ctx)
	default:
		snapshot, err = lake.Open(location).At(ctx, *version)
	}
	if err != nil {
		return nil, merge.Classify(err)
	}
	return snapshot, nil
}

type columnInfo struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
}

func columnsOf(schema protocol.Type) []columnInfo {
	columns := make([]columnInfo, len(schema.Fields))
	for i, f := range schema.Fields {
		columns[i] = columnInfo{f.Name, f.Type.String(), f.Nullable}
	}
	return columns
}
