package upkeep

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/mirror"
	"github.com/lakemerge/lakemerge/merge/internal/stage"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	logFolder     = "_delta_log"
	changesFolder = "_change_data"
	claimsFolder  = ledger.Folder + "/claims"
)

// markerFiles are the hidden files that make a folder a mirror or a staged batch, whose Parquet
// files must stay.
var markerFiles = []string{mirror.MetadataName, stage.ManifestName, stage.DraftName}

// A kind says what a file in the table's folder is to a vacuum.
type kind int

const (
	// foreignFile is never deleted.
	foreignFile kind = iota
	// unknownFile is deleted only if the log shows that it was a data file.
	unknownFile
	dataFile
	temporaryFile
	segmentFile
	logFile
)

type file struct {
	storage.Info
	kind kind
	// segment is the record and the id of a segmentFile.
	segment head
	// hasChecksum says that Hadoop keeps a hidden checksum beside the file.
	hasChecksum bool
	// committed says that the log names the file, and used when a version last needed it.
	committed bool
	used      time.Time
}

// A folder is what the table's folder held when it was listed.
type folder struct {
	storage.Location
	files map[string]*file
	// partitions holds the physical names of the partition columns, whose folders may look hidden.
	partitions []string
}

func listFolder(ctx context.Context, snapshot *lake.Snapshot) (*folder, error) {
	d := &folder{Location: snapshot.Table().Location(), files: map[string]*file{}}
	schema := snapshot.Schema()
	for _, name := range snapshot.Metadata().PartitionColumns {
		d.partitions = append(d.partitions, schema.Fields[schema.Index(name)].PhysicalName())
	}
	nested := map[string]bool{} // folders of other tables, mirrors and staged batches
	linked := map[string]bool{} // targets of symbolic links
	opts := storage.ListOptions{Recursive: true, Skip: d.skips, Unfinished: true}
	for info, err := range d.Store.List(ctx, d.Path, opts) {
		if err != nil {
			return nil, err
		}
		relative := d.relative(info.Path)
		for _, own := range []string{logFolder, ledger.Folder} {
			if at := strings.LastIndex(relative, "/"+own+"/"); at >= 0 {
				nested[relative[:at]] = true
			}
		}
		if slices.Contains(markerFiles, path.Base(info.Path)) {
			nested[path.Dir(relative)] = true
		}
		if info.Target != "" {
			linked[info.Target] = true
		}
		d.files[info.Path] = d.classify(info)
	}
	for _, f := range d.files {
		_, f.hasChecksum = d.files[checksumOf(f.Path)]
		// The log may know a file by the name of a link to it.
		if f.Target != "" || linked[f.Path] || isBelowAny(d.relative(f.Path), nested) {
			f.kind = foreignFile
		}
	}
	return d, nil
}

func isBelowAny(file string, folders map[string]bool) bool {
	for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if folders[dir] {
			return true
		}
	}
	return false
}

// skips reports whether the listing leaves out a file or folder of this name.
func (d *folder) skips(name string) bool {
	if name == logFolder || name == changesFolder || name == ledger.Folder {
		return false
	}
	return d.isAlwaysHidden(name) && !slices.Contains(markerFiles, name) &&
		!strings.HasSuffix(name, ".tmp") && !strings.HasSuffix(name, ".crc")
}

func (d *folder) relative(file string) string { return strings.TrimPrefix(file, d.Path+"/") }

func (d *folder) isHidden(name string) bool {
	column, _, isPartition := strings.Cut(name, "=")
	if isPartition && slices.Contains(d.partitions, protocol.DecodePath(column)) {
		return false
	}
	return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") || name == "lost+found"
}

func (d *folder) isPathHidden(file string) bool {
	return slices.ContainsFunc(strings.Split(d.relative(file), "/"), d.isHidden)
}

// isAlwaysHidden leaves out what may be the folder of a former partition column.
func (d *folder) isAlwaysHidden(name string) bool {
	return d.isHidden(name) && !strings.Contains(name, "=")
}

func (d *folder) classify(info storage.Info) *file {
	f := &file{Info: info}
	relative := d.relative(info.Path)
	names := strings.Split(strings.TrimPrefix(relative, changesFolder+"/"), "/")
	folders, name := names[:len(names)-1], names[len(names)-1]
	isOwn := names[0] == logFolder || names[0] == ledger.Folder
	isHidden := slices.ContainsFunc(folders, d.isHidden)
	for _, r := range records {
		if id, isOurs := r.idOf(d.Location, info.Path); isOurs {
			f.segment = head{r, id}
		}
	}
	// A case without statements leaves the file foreign.
	switch {
	case path.Clean(info.Path) != info.Path: // a store might take such a key for another
	case info.Unfinished && (isOwn || !isHidden), path.Dir(relative) == claimsFolder:
		f.kind = temporaryFile
	case f.segment.record != nil:
		f.kind = segmentFile
	case slices.ContainsFunc(folders, d.isAlwaysHidden), d.isHidden(name):
	case names[0] == "metadata": // Iceberg's view of the table
	case isHidden:
		f.kind = unknownFile
	case strings.HasSuffix(name, ".parquet"),
		strings.HasPrefix(name, "deletion_vector_") && strings.HasSuffix(name, ".bin"):
		f.kind = dataFile
	default:
		f.kind = unknownFile
	}
	return f
}

func checksumOf(file string) string {
	return path.Join(path.Dir(file), "."+path.Base(file)+".crc")
}

func (d *folder) delete(ctx context.Context, f *file) error {
	if f.hasChecksum { // first, since nothing would lead to it afterwards
		if err := d.Store.Delete(ctx, checksumOf(f.Path)); err != nil {
			return err
		}
	}
	if err := d.Store.Delete(ctx, f.Path); err != nil {
		return err
	}
	d.removeEmptyPartition(ctx, path.Dir(d.relative(f.Path)))
	return nil
}

// removeEmptyPartition removes a partition's folders as far as they are empty, since their names
// hold values of its rows.
func (d *folder) removeEmptyPartition(ctx context.Context, relative string) {
	store, hasFolders := d.Store.(storage.FolderRemover)
	for hasFolders && strings.Contains(path.Base(relative), "=") {
		if !store.RemoveIfEmpty(ctx, d.Join(relative).Path) {
			return
		}
		relative = path.Dir(relative)
	}
}
