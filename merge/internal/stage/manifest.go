// Package stage writes a batch of rows outside the table, as Parquet files and a manifest,
// for another engine to merge.
//
// A batch takes three steps: its files and a draft of its manifest, the table's commit that names
// the batch, and the manifest. So a manifest stands only for a committed batch, and the draft lets
// a later run complete one that was cut off.
package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/storage"
)

// The txn actions that name a table's last batch: by its number, from 1,
// and by a random id that tells concurrent attempts apart.
const (
	SequenceAppID = "lakemerge.stage"
	BatchAppID    = "lakemerge.stage.batch"
)

const format = 1

// The files in a batch's folder: the manifest, and its form before the commit.
const (
	ManifestName = "_manifest.json"
	DraftName    = "_draft"
)

// A Manifest describes a batch. Columns are given as paths, each an array of names.
type Manifest struct {
	Format   int           `json:"format"`
	Table    string        `json:"table"`
	TableID  string        `json:"table_id"`
	Sequence int64         `json:"sequence"`
	Schema   protocol.Type `json:"schema"`
	// Sources are the URIs of the files that the batch was made of.
	Sources       []string   `json:"sources"`
	Keys          [][]string `json:"keys"`
	OrderBy       []string   `json:"order_by"`
	InsertOnly    bool       `json:"insert_only"`
	DeleteMissing bool       `json:"delete_missing"`
	Files         []File     `json:"files"`
	Deletes       []File     `json:"deletes"`
	Earlier       []File     `json:"earlier"`
	Late          []File     `json:"late,omitempty"`
	// Lineage lists the columns that the load filled, which make no matched row count as changed.
	Lineage [][]string `json:"lineage,omitempty"`
}

// SchemaOf returns the schema of a table's batches: its shape, with the former names. Only those
// tell a later reader which of the table's fields a staged one is, once a name has been reused.
// It has the untyped elements too, which may have another type by then.
func SchemaOf(table protocol.Type) protocol.Type {
	return reshape.ShapeOf(table, nil, reshape.FormerNamesKey, evolve.UntypedKey).Schema
}

// A File is one of a batch's Parquet files.
type File struct {
	// Path is relative to the batch's folder.
	Path string `json:"path"`
	Rows int64  `json:"rows"`
	Size int64  `json:"size"`
	// Columns are those that the rows set.
	// The others are null in the file, and keep their stored values unless Replaces.
	Columns  [][]string `json:"columns,omitempty"`
	Replaces bool       `json:"replaces,omitempty"`
}

// A Batch is the folder of one attempt to stage.
type Batch struct {
	storage.Location
	root storage.Location
	// prefix is the start of the name that all attempts at this number share.
	prefix string
}

// Locate returns a batch's folder, whose name keeps apart the tables that share a root.
func Locate(root storage.Location, table string, sequence, id int64) Batch {
	prefix := fmt.Sprintf("%010d-%08x-", sequence, uint32(xxh3.HashString(table)))
	return Batch{root.Join(fmt.Sprintf("%s%016x", prefix, id)), root, prefix}
}

var batchFile = regexp.MustCompile(`^\d{10,}-[0-9a-f]{8}-[0-9a-f]{16}/`)

// Holds reports whether a URI is that of a file in one of a root's batches.
func Holds(root storage.Location, uri string) bool {
	below, ok := strings.CutPrefix(uri, strings.TrimSuffix(root.String(), "/")+"/")
	return ok && batchFile.MatchString(below)
}

// ManifestURI returns where the manifest is, once the batch is complete.
func (b Batch) ManifestURI() string { return b.Join(ManifestName).String() }

// Draft stores what the manifest will say.
func (b Batch) Draft(ctx context.Context, m Manifest) error {
	m.Format = format
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return b.Store.Put(ctx, b.Join(DraftName).Path, append(data, '\n'))
}

// DiscardDraft deletes the draft of a batch that was not committed.
func (b Batch) DiscardDraft(ctx context.Context) error {
	return b.Store.Delete(ctx, b.Join(DraftName).Path)
}

// Complete writes the manifest of a committed batch, unless it is there or the batch has been
// deleted, and reports whether it did.
func (b Batch) Complete(ctx context.Context) (bool, error) {
	if _, err := b.Store.Stat(ctx, b.Join(ManifestName).Path); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	data, err := b.Store.Get(ctx, b.Join(DraftName).Path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var draft struct{ Format int }
	if json.Unmarshal(data, &draft) != nil || draft.Format != format {
		return false, fault.Usage("%q is damaged or has a newer format; "+
			"upgrade lakemerge, or put a good copy back", b.Join(DraftName))
	}
	if err := b.deleteOtherAttempts(ctx); err != nil {
		return false, err
	}
	return true, b.Store.Put(ctx, b.Join(ManifestName).Path, data)
}

// deleteOtherAttempts deletes what other attempts at this number left. None can commit any more.
func (b Batch) deleteOtherAttempts(ctx context.Context) error {
	options := storage.ListOptions{After: b.root.Join(b.prefix).Path}
	for folder, err := range b.Store.List(ctx, b.root.Path, options) {
		if err != nil || !strings.HasPrefix(path.Base(folder.Path), b.prefix) {
			return err
		}
		// A manifest means a batch of an earlier table in this one's place.
		_, err := b.Store.Stat(ctx, path.Join(folder.Path, ManifestName))
		if folder.Path == b.Path || !folder.IsDir || err == nil {
			continue
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := deleteFiles(ctx, b.Store, folder.Path); err != nil {
			return err
		}
	}
	return nil
}

func deleteFiles(ctx context.Context, store storage.Store, folder string) error {
	for file, err := range store.List(ctx, folder, storage.ListOptions{Recursive: true}) {
		if err != nil {
			return err
		}
		if file.Target != "" {
			continue // what a link leads to is no batch's
		}
		if err := store.Delete(ctx, file.Path); err != nil {
			return err
		}
	}
	return nil
}
