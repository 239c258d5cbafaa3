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

// landmarks are the hidden files that make a folder a mirror or a staged batch, whose Parquet files are no leftovers.
var landmarks = []string{mirror.MetadataName, stage.ManifestName, stage.DraftName}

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
	// segment is the id of a segmentFile.
	segment int64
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
	d, schema := &folder{Location: snapshot.Table().Location(), files: map[string]*file{}}, snapshot.Schema()
	for _, name := range snapshot.Metadata().PartitionColumns {
		d.partitions = append(d.partitions, schema.Fields[schema.Index(name)].PhysicalName())
	}
	skip := func(name string) bool {
		return d.isAlwaysHidden(name) && !slices.Contains([]string{logFolder, changesFolder, ledger.Folder}, name) &&
			!slices.Contains(landmarks, name) && !strings.HasSuffix(name, ".tmp") && !strings.HasSuffix(name, ".crc")
	}
	nested, linked := map[string]bool{}, map[string]bool{}
	for info, err := range d.Store.List(ctx, d.Path, storage.ListOptions{Recursive: true, Skip: skip, Unfinished: true}) {
		if err != nil {
			return nil, err
		}
		for _, own := range []string{logFolder, ledger.Folder} {
			if at := strings.LastIndex(d.relative(info.Path), "/"+own+"/"); at >= 0 {
				nested[d.relative(info.Path)[:at]] = true
			}
		}
		if slices.Contains(landmarks, path.Base(info.Path)) {
			nested[path.Dir(d.relative(info.Path))] = true
		}
		if info.Target != "" {
			linked[info.Target] = true
		}
		d.files[info.Path] = d.classify(info)
	}
	for _, f := range d.files {
		_, f.hasChecksum = d.files[checksumOf(f.Path)]
		// The log may know a file by the name of a link to it.
		isForeign := f.Target != "" || linked[f.Path]
		for dir := path.Dir(d.relative(f.Path)); dir != "." && dir != "/" && !isForeign; dir = path.Dir(dir) {
			isForeign = nested[dir]
		}
		if isForeign {
			f.kind = foreignFile
		}
	}
	return d, nil
}

func (d *folder) relative(file string) string { return strings.TrimPrefix(file, d.Path+"/") }

func (d *folder) isHidden(name string) bool {
	if column, _, isPartition := strings.Cut(name, "="); isPartition && slices.Contains(d.partitions, protocol.DecodePath(column)) {
		return false
	}
	return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") || name == "lost+found"
}

// isAlwaysHidden leaves out what may be the folder of a former partition column.
func (d *folder) isAlwaysHidden(name string) bool {
	return d.isHidden(name) && !strings.Contains(name, "=")
}

func (d *folder) classify(info storage.Info) *file {
	f, relative := &file{Info: info}, d.relative(info.Path)
	names := strings.Split(strings.TrimPrefix(relative, changesFolder+"/"), "/")
	folders, name := names[:len(names)-1], names[len(names)-1]
	isOwn, isHidden := names[0] == logFolder || names[0] == ledger.Folder, slices.ContainsFunc(folders, d.isHidden)
	id, isSegment := ledger.SegmentID(d.Location, info.Path)
	switch {
	case path.Clean(info.Path) != info.Path: // a store might take such a key for another
	case info.Unfinished && (isOwn || !isHidden), path.Dir(relative) == claimsFolder:
		f.kind = temporaryFile
	case isSegment:
		f.kind, f.segment = segmentFile, id
	case slices.ContainsFunc(folders, d.isAlwaysHidden) || d.isHidden(name) || names[0] == "metadata": // the last is Iceberg's view of the table
	case isHidden:
		f.kind = unknownFile
	case strings.HasSuffix(name, ".parquet"), strings.HasPrefix(name, "deletion_vector_") && strings.HasSuffix(name, ".bin"):
		f.kind = dataFile
	default:
		f.kind = unknownFile
	}
	return f
}

func checksumOf(file string) string { return path.Join(path.Dir(file), "."+path.Base(file)+".crc") }

func (d *folder) delete(ctx context.Context, f *file) error {
	if f.hasChecksum { // first, since nothing would lead to it afterwards
		if err := d.Store.Delete(ctx, checksumOf(f.Path)); err != nil {
			return err
		}
	}
	return d.Store.Delete(ctx, f.Path)
}
