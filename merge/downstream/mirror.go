package downstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/mirror"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/storage"
)

// A Mirror is a table's folder in the landing zone of Fabric's Open Mirroring.
type Mirror struct {
	Folder storage.Location
	// NestedAsJSON writes structs, arrays and maps as JSON strings, as Fabric asks.
	NestedAsJSON bool
}

// originKey is the footer key under which each data file says what it holds. It is the only record
// of how far a folder has come, so it cannot disagree with the files; Fabric leaves the last one in
// place.
const originKey = "lakemerge.origin"

const originFormat = 1

type origin struct {
	Format  int    `json:"format"`
	TableID string `json:"table_id"`
	Version int64  `json:"version"`
}

// Write adds a file for each version that changed rows. A folder that has files goes on after its
// last, whatever the range's start. The key defaults to the folder's, or else to that of the
// table's merges.
func (m Mirror) Write(ctx context.Context, table *lake.Snapshot, r Range) (Summary, error) {
	w := &mirrorWriter{Mirror: m, plan: plan{Range: r, table: table, backfills: true}}
	err := w.run(ctx)
	w.summary.From = w.From
	return w.summary, merge.Classify(err)
}

// A mirrorWriter is one call of Mirror.Write.
type mirrorWriter struct {
	Mirror
	plan
	summary Summary
	// last is the number of the folder's last file.
	last int64
}

func (w *mirrorWriter) run(ctx context.Context) error {
	if err := w.resume(ctx); err != nil {
		return err
	}
	stored, err := mirror.ReadMetadata(ctx, w.Folder)
	if err != nil {
		return err
	}
	if stored != nil && len(w.Key) == 0 {
		w.Key = stored.KeyColumns
	}
	if err := w.read(ctx); err != nil {
		return err
	}
	if stored == nil && len(w.Key) == 0 {
		w.inferKey()
	}
	key := w.keyColumns()
	if err := w.check(key); err != nil {
		return err
	}
	if err := w.ensureMetadata(ctx, stored, key); err != nil {
		return err
	}
	if stored != nil && w.last == 0 && len(w.commits) > 0 {
		w.summary.warn(
			"the folder has %s but no data file, so the numbers start at 1; "+
				"if its last file was removed, fill a new folder",
			mirror.MetadataName)
	}
	return w.each(ctx, func(c *commit, files *fileQueue) error { return w.writeFile(ctx, c, files) })
}

// resume moves the range's start past the version of the last file.
func (w *mirrorWriter) resume(ctx context.Context) error {
	var last storage.Info
	for file, err := range w.Folder.Store.List(ctx, w.Folder.Path, storage.ListOptions{}) {
		number := mirror.Number(file.Path)
		switch {
		case err != nil:
			return err
		case strings.HasSuffix(file.Path, "/_delta_log"):
			return fault.Usage("%s is a Delta table; give --output a folder of its own", w.Folder)
		case !file.IsDir && number > w.last:
			last, w.last = file, number
		}
	}
	if w.last == 0 {
		return nil
	}
	written, err := w.originOf(ctx, last)
	if err != nil {
		return err
	}
	next := min(written.Version, w.table.Version()) + 1
	w.Snapshot = false
	if w.From > next && !w.logHas(ctx, next) {
		w.summary.warn(
			"the folder ends at version %d, and the log no longer tells whether rows changed "+
				"between that and version %d",
			written.Version, w.From)
	} else {
		w.From = next
	}
	return nil
}

// logHas reports whether the log still holds a version.
func (w *mirrorWriter) logHas(ctx context.Context, version int64) bool {
	for _, err := range w.table.Revisions(ctx, version) {
		return !errors.Is(err, lake.ErrNoVersion)
	}
	return true
}

func (w *mirrorWriter) originOf(ctx context.Context, last storage.Info) (o origin, err error) {
	reader, err := w.Folder.Store.Open(ctx, last)
	if err != nil {
		return o, err
	}
	defer reader.Close()
	uri := w.Folder.Store.URI(last.Path)
	file, err := datafile.Open(reader, last.Size, datafile.ReadOptions{})
	if err != nil {
		return o, fmt.Errorf("%s, which tells how far the folder has come: %w", uri, err)
	}
	note, _ := file.Note(originKey)
	parseErr := json.Unmarshal([]byte(note), &o)
	switch {
	case parseErr == nil && o.Format > originFormat:
		return o, fault.Usage("%s was written by a newer release of lakemerge; use that one", uri)
	case o.TableID != w.table.Metadata().ID:
		return o, fault.Usage("%s does not hold changes of this table; give --output a new folder", uri)
	}
	return o, nil
}

// inferKey takes the key of the range's last merge, if every version has it.
func (w *mirrorWriter) inferKey() {
	for _, c := range slices.Backward(w.commits) {
		if len(c.matchedOn) == 0 {
			continue
		}
		if w.findKey(c.matchedOn) != nil {
			for _, s := range w.schemas {
				s.key = nil
			}
		}
		return
	}
}

// keyColumns returns the names that the key has in the first file.
func (w *mirrorWriter) keyColumns() []string {
	if len(w.commits) > 0 {
		return w.commits[0].schema.keyNames()
	}
	schema := w.table.Schema()
	var paths []reshape.Path
	for _, name := range w.Key {
		paths = append(paths, keyField(schema, name))
	}
	names := append([]string{}, w.Key...)
	for _, path := range versionKey(schema, paths) {
		names = append(names, reshape.Spell(schema, path))
	}
	return names
}

func (s *tableSchema) keyNames() []string {
	names := make([]string, len(s.key))
	for i, path := range s.key {
		names[i] = reshape.Spell(s.rowType, path)
	}
	return names
}

const newFolderAdvice = "a mirror cannot follow that; " +
	"end the range before it, or fill a new folder with --from %[1]d --snapshot"

// check refuses what the format cannot express, and warns of what Fabric does not follow.
func (w *mirrorWriter) check(key []string) error {
	for _, c := range w.commits {
		switch {
		case len(key) == 0 && !c.appends:
			return fault.Usage(
				"version %d updates or deletes rows, which a mirror without a key cannot; "+
					"pass --key, for a new folder",
				c.version)
		case slices.ContainsFunc(c.schema.key, func(path reshape.Path) bool { return len(path) > 1 }):
			return fault.Usage(
				"a mirror's key consists of top-level columns; choose another --key than %s, "+
					"in a history one with all its order columns",
				strings.Join(key, ","))
		case !mirror.SameKey(key, c.schema.keyNames()):
			return fault.Usage("the key has other columns in version %d; "+newFolderAdvice,
				c.version)
		case len(c.Removed) > 0 && c.removedAs != c.schema:
			return fault.Usage("version %d replaces the rows and their columns; "+newFolderAdvice,
				c.version)
		case c.schema.rowType.Index(mirror.MarkerColumn) >= 0:
			return fault.Usage(
				"version %d has a column %s, which is the mirror's own; rename it",
				c.version, mirror.MarkerColumn)
		}
	}
	for _, s := range w.schemas {
		for _, d := range s.differences {
			switch d.Kind {
			case reshape.Renamed, reshape.Dropped, reshape.Widened, reshape.Retyped:
				w.summary.warn(
					"version %d changes column %q (%s), which Fabric follows only in a new folder",
					s.since, d.Path, d.Kind)
			}
		}
	}
	hasNested := func(c *commit) bool { return slices.ContainsFunc(c.schema.rowType.Fields, isNested) }
	if !w.NestedAsJSON && slices.ContainsFunc(w.commits, hasNested) {
		w.summary.warn(
			"the files have nested columns, which Fabric takes only as text; " +
				"pass --nested-as-json, for a new folder")
	}
	return nil
}

func isNested(f protocol.Field) bool { return f.Type.IsNested() }

// ensureMetadata writes the key once, and after that refuses any other.
func (w *mirrorWriter) ensureMetadata(ctx context.Context, stored *mirror.Metadata, key []string) error {
	if stored == nil && len(key)+len(w.commits) == 0 { // The key is not decided yet.
		return nil
	}
	if stored == nil {
		if len(key) == 0 {
			w.summary.warn(
				"the folder has no key, so it will never take an update or a delete; " +
					"pass --key, for a new folder, if the table has those")
		}
		data, _ := json.Marshal(mirror.Metadata{KeyColumns: key}) // strings always encode
		path := w.Folder.Join(mirror.MetadataName).Path
		err := w.Folder.Store.PutIfAbsent(ctx, path, append(data, '\n'))
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		stored, err = mirror.ReadMetadata(ctx, w.Folder)
		if stored == nil {
			return err
		}
	}
	if !mirror.SameKey(stored.KeyColumns, key) {
		return fault.Usage(
			"the key of %s is %q and cannot become %q; "+
				"leave out --key or, if its columns were renamed or the table has become a history, "+
				"fill a new folder with --snapshot",
			w.Folder, stored.KeyColumns, key)
	}
	return nil
}
