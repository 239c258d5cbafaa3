package upkeep_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/upkeep"
	"github.com/lakemerge/lakemerge/storage"
)

// neighbour is a folder beside the table, whose name starts like the table's.
const neighbour = "table2"

// fenced fails the test at a write or a deletion that is not plainly below a folder, and does not pass it on.
type fenced struct {
	storage.Store
	t      *testing.T
	folder string
}

func (s fenced) admit(name string) error {
	if strings.HasPrefix(name, s.folder+"/") && path.Clean(name) == name && !strings.Contains(name, `\`) {
		return nil
	}
	s.t.Errorf("a job tried to write or delete %q", name)
	return fs.ErrPermission
}

func (s fenced) Create(ctx context.Context, name string) (storage.Writer, error) {
	if err := s.admit(name); err != nil {
		return nil, err
	}
	return s.Store.Create(ctx, name)
}

func (s fenced) Put(ctx context.Context, name string, data []byte) error {
	if err := s.admit(name); err != nil {
		return err
	}
	return s.Store.Put(ctx, name, data)
}

func (s fenced) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if err := s.admit(name); err != nil {
		return err
	}
	return s.Store.PutIfAbsent(ctx, name, data)
}

func (s fenced) Delete(ctx context.Context, name string) error {
	if err := s.admit(name); err != nil {
		return err
	}
	return s.Store.Delete(ctx, name)
}

func fencedOnDisk(t *testing.T, job merge.Job) *fixture {
	f := onDisk(t, job)
	return f.via(fenced{f.Through, t, f.Root.Join("table").Path})
}

// watchNeighbour returns a check that the neighbour is as it is now, which the fence cannot tell where there are links.
func (f *fixture) watchNeighbour() (unchanged func()) {
	content := func() (files []string) {
		for _, name := range f.List(neighbour) {
			files = append(files, fmt.Sprintf("%s %x", name, f.Read(name)))
		}
		return files
	}
	before := content()
	return func() {
		f.T.Helper()
		sameLines(f.T, "the files beside the table", content(), before)
	}
}

func (f *fixture) move(from, to string) {
	f.Write(to, f.Read(from))
	f.Remove(from)
}

func (f *fixture) link(t *testing.T, name, target string) {
	check(t, os.MkdirAll(f.Root.Join(path.Dir(name)).String(), 0o777))
	if err := os.Symlink(f.Root.Join(target).String(), f.Root.Join(name).String()); err != nil {
		t.Skip(err)
	}
}

// forget replaces the rows, lets all of its past expire, and vacuums.
func (f *fixture) forget() upkeep.Deleted {
	f.T.Helper()
	f.load(merge.Job{Mode: merge.ModeOverwrite}, f.source(`"id":0`))
	check(f.T, f.Snapshot().Checkpoint(f.T.Context()))
	f.age("table", 40*day)
	return f.vacuum(forced).Files
}

// moveOut moves the data files, change files and deletion vector of versions 0 and 1 to the neighbour, and gives
// version 1 a checkpoint whose sidecar is there too. The log names them all with a prefix.
func (f *fixture) moveOut(prefix string) {
	vector := ""
	for _, name := range f.List("table") {
		if strings.HasSuffix(name, ".bin") {
			vector = `"storageType":"p","pathOrInlineDv":"` + prefix + path.Base(name) + `"`
		}
		if strings.HasSuffix(name, ".bin") || strings.HasSuffix(name, ".parquet") {
			f.move(name, neighbour+strings.TrimPrefix(name, "table"))
		}
	}
	isRelative := !strings.HasPrefix(prefix, "/") && !strings.HasPrefix(prefix, "file:")
	if isRelative && !strings.Contains(prefix, "%") {
		vector = `"storageType":"u","pathOrInlineDv":"` + prefix + `${1}"`
	}
	f.edit(0, `"add":{"path":"`, `"add":{"path":"`+prefix)
	for _, action := range []string{"add", "remove", "cdc"} {
		f.edit(1, `"`+action+`":{"path":"`, `"`+action+`":{"path":"`+prefix)
	}
	stored := regexp.MustCompile(`"storageType":"u","pathOrInlineDv":"([^"]*)"`)
	f.Write(logName(1, "json"), stored.ReplaceAllString(f.Read(logName(1, "json")), vector))

	snapshot := f.Snapshot()
	check(f.T, snapshot.Checkpoint(f.T.Context()))
	f.move(logName(1, "checkpoint.parquet"), neighbour+"/sidecar.parquet")
	if isRelative {
		prefix = "../../" + prefix
	}
	p, _ := snapshot.Protocol().MarshalJSON()
	m, _ := snapshot.Metadata().MarshalJSON()
	f.Write(logName(1, "checkpoint.uuid.json"), fmt.Sprintf(`{"protocol":%s}`+"\n"+`{"metaData":%s}`+"\n"+`{"sidecar":{"path":"%ssidecar.parquet"}}`, p, m, prefix))
}

func TestPathsInTheLogLeadNoWriteOrDeletionOutside(t *testing.T) {
	for _, prefix := range []string{"../table2/", "a/../../table2/", "%2E%2E/table2/", "%2e%2e%2ftable2%2f", "ROOT/table2/", "file://ROOT/table2/", "file:ROOT/table/../table2/", "link/"} {
		t.Run(prefix, func(t *testing.T) {
			t.Parallel()
			f := fencedOnDisk(t, with("enableDeletionVectors=true", "enableChangeDataFeed=true"))
			f.append(`"id":1,"n":1`, `"id":2,"n":2`, `"id":3,"n":3`)
			f.upsert(`"id":1,"n":10`)
			if prefix == "link/" {
				f.link(t, "table/link", neighbour)
			}
			f.moveOut(strings.ReplaceAll(prefix, "ROOT", protocol.EncodePath("/"+f.Root.Path)))
			defer f.watchNeighbour()()
			for _, change := range []func(){
				func() { f.append(`"id":4,"n":4`) },
				func() { f.upsert(`"id":1,"n":11`, `"id":2,"n":12`) },
				func() { f.load(merge.Job{Mode: merge.ModeOverwrite}, f.source(`"id":5,"n":5`)) },
				func() { f.mustAlter(merge.Alteration{SetType: map[string]string{"n": "string"}}) },
				f.justOptimize,
			} {
				change()
				f.vacuum(forced)
				equal(t, "status of the restore", f.restore(1).Status, upkeep.StatusRestored)
				f.wantRows(`"id":1,"n":10`, `"id":2,"n":2`, `"id":3,"n":3`)
			}
			f.forget()
			equal(t, "the log has the sidecar's checkpoint", slices.Contains(f.List("table/_delta_log"), logName(1, "checkpoint.uuid.json")), false)
		})
	}
}

func TestPartitionValuesAndColumnNamesLeadNoWriteOutside(t *testing.T) {
	values := []string{"..", ".", "../../table2", "/../../table2/", "/table2", `..\..\table2`, "%2F..%2F..%2Ftable2", "file:///table2", "a\x01/..", strings.Repeat("/..", 99)}
	rows := func(column string, firstID, n int) (rows []string) {
		for i, value := range values {
			rows = append(rows, strings.ReplaceAll(fmt.Sprintf(`%q:%q,"id":%d,"n":%d`, column, value, firstID+i, n), `\x01`, `\u0001`))
		}
		return rows
	}
	for _, column := range []string{"..", "../table2/p", `..\table2\p`, "/p", "_delta_log/p"} {
		t.Run(column, func(t *testing.T) {
			t.Parallel()
			f := inMemory(t, partitioned(merge.Job{}, column))
			f = f.via(fenced{f.Through, t, "table"})
			f.append(rows(column, 0, 1)...)
			f.append(rows(column, 100, 1)...)
			f.mustAlter(merge.Alteration{Rename: map[string]string{column: "../table2/q"}})
			f.mustAlter(merge.Alteration{Properties: with("enableChangeDataFeed=true").Properties})
			f.upsert(rows(column, 0, 2)...)
			f.justOptimize()
			f.vacuum(forced)
			f.wantRows(slices.Concat(rows("../table2/q", 0, 2), rows("../table2/q", 100, 1))...)
			for _, add := range f.Adds() {
				equal(t, "folders above "+add.Path, strings.Count(protocol.DecodePath(add.Path), "/"), 1)
			}
		})
	}
}

// Under column mapping a partition's folder is named by the log alone.
func TestAPhysicalNameLeadsNoWriteOutside(t *testing.T) {
	f := fencedOnDisk(t, partitioned(with("columnMapping.mode=name", "enableChangeDataFeed=true"), "p"))
	f.append(`"id":1,"p":"a"`)
	schema := f.Snapshot().Schema()
	f.edit(0, `"`+schema.Fields[1].PhysicalName(), `"../table2/p`)
	for _, name := range f.List("table") {
		if folder, file := path.Split(name); strings.Contains(folder, "=") {
			f.move(name, neighbour+"/p=a/"+file)
		}
	}
	defer f.watchNeighbour()()
	f.upsert(`"id":1,"p":"b"`, `"id":2,"p":"a"`)
	f.append(`"id":3,"p":"a"`)
	f.justOptimize()
	f.vacuum(forced)
	f.wantRows(`"id":1,"p":"b"`, `"id":2,"p":"a"`, `"id":3,"p":"a"`)
}

func TestNothingIsDeletedThroughALink(t *testing.T) {
	for _, name := range []string{"link", "_change_data", "_delta_log/_sidecars", "_lakemerge/claims/link", "_lakemerge/link"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fencedOnDisk(t, merge.Job{})
			if name == "link" { // which a first load would take for a stranger's files
				f.append(`"id":1`)
			}
			for _, file := range []string{"a.parquet", ".a.parquet.crc", ".lakemerge-a.tmp", "0000000000000000001.ledger"} {
				f.Write(neighbour+"/"+file, "kept")
			}
			f.link(t, "table/"+name, neighbour)
			defer f.watchNeighbour()()
			f.append(`"id":2`)
			if deleted := f.forget(); deleted.Log == 0 || deleted.Data == 0 {
				t.Fatalf("the vacuum spared the table's own files too: %+v", deleted)
			}
		})
	}
}

func TestALogBehindALinkIsNotCleaned(t *testing.T) {
	f := fencedOnDisk(t, merge.Job{})
	f.append(`"id":1`)
	f.move(logName(0, "json"), neighbour+"/"+path.Base(logName(0, "json")))
	check(t, os.RemoveAll(f.Root.Join("table/_delta_log").String()))
	f.link(t, "table/_delta_log", neighbour)
	equal(t, "deleted files of the log", f.forget().Log, 0)
	f.Read(logName(0, "json"))
}

func TestStagingDeletesNothingThroughALink(t *testing.T) {
	f := onDisk(t, merge.Job{})
	f.Write(neighbour+"/a.parquet", "kept")
	defer f.watchNeighbour()()
	job := merge.Job{Mode: merge.ModeStage, StageDir: "staged"}
	f.load(job, f.source(`"id":1`))
	first := strings.Split(f.List("staged")[0], "/")[1]
	// What a killed attempt at the second batch has left.
	leftover := "staged/0000000002" + first[len("0000000001"):]
	f.Write(leftover+"/part.parquet", "")
	f.link(t, leftover+"/link", neighbour)
	f.load(job, f.source(`"id":2`))
	equal(t, "the leftover is there", slices.Contains(f.List(leftover), leftover+"/part.parquet"), false)
}
