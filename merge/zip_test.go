package merge_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/merge"
)

// zipped packs pairs of a name and a content.
func zipped(t tester, pairs ...string) string {
	var packed strings.Builder
	w := zip.NewWriter(&packed)
	for pair := range slices.Chunk(pairs, 2) {
		member, err := w.Create(pair[0])
		check(t, err)
		_, err = member.Write([]byte(pair[1]))
		check(t, err)
	}
	check(t, w.Close())
	return packed.String()
}

// zippedRaw packs one member whose header says what it likes.
func zippedRaw(t tester, header zip.FileHeader, content string) string {
	var packed strings.Builder
	w := zip.NewWriter(&packed)
	header.CompressedSize64 = uint64(len(content))
	member, err := w.CreateRaw(&header)
	check(t, err)
	_, err = member.Write([]byte(content))
	check(t, errors.Join(err, w.Close()))
	return packed.String()
}

func TestZipIsAFolderOfAnyFormats(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		f.put("other/a.parquet", "id long, v string", `1,"parquet"`)
		f.Write("in/day=3.ZIP", zipped(t,
			"b10.csv", "id,v\n2,last\n", "./b9.jsonl", `{"id":2,"v":"first"}`, `p=x\a.parquet`, f.Read("other/a.parquet"),
			"p=x/", "", "__MACOSX/._b10.csv", "\x00\x05", ".DS_Store", "\x00", "Thumbs.db", "\x00", "_SUCCESS", ""))
		equal(t, "files", f.load(keyed("id")).Files.Loaded, 3)
		f.wantColumns("id long, v string, p string")
		f.wantRows(`1,"parquet","x"`, `2,"last",null`)
		equal(t, "files of a rerun", f.load(keyed("id")).Files.Loaded, 0)
	})
}

func TestEachMemberLoadsOnce(t *testing.T) {
	const a, b, c = "id\n1\n", "id\n2\n", "id\n3\n"
	f := inMemory(t)
	f.Write("in/a.csv", a)
	f.load(merge.Job{})

	f.Remove("in/a.csv")
	f.Write("in/all.zip", zipped(t, "a.csv", a, "b.csv", b))
	f.refuse(merge.Job{}, merge.ErrBadData, "all.zip!/a.csv", "--copies")
	equal(t, "copies", f.load(merge.Job{Copies: merge.CopiesSkip}).Files.Copies, 1)
	f.Write("in/all.zip", zipped(t, "a.csv", a, "b.csv", b+"4\n", "c.csv", c))
	equal(t, "grown", f.load(merge.Job{}).Files.Grown, 1)

	f.Write("in/again/new.zip", zipped(t, "c.csv", c))
	f.refuse(from(merge.Job{}, "in/again"), merge.ErrBadData, "new.zip!/c.csv", "all.zip!/c.csv", "--copies")
	f.move("in/all.zip", "done/all.zip")
	equal(t, "moved with their archive", f.load(from(merge.Job{}, "done")).Files.Moved, 3)
	f.wantRows("1", "2", "3", "4")
}

func TestADailyArchiveMayRepeatAnEarlierOne(t *testing.T) {
	f, job := inMemory(t), keyed("id")
	job.Archive = "done"
	for day, value := range []string{"a", "z", "a"} {
		f.Write(fmt.Sprintf("in/%d.zip", day), zipped(t, "data.csv", "id,v\n1,"+value+"\n"))
		if day == 2 {
			f.refuse(job, merge.ErrBadData, "2.zip!/data.csv", "--copies")
			job.Copies = merge.CopiesLoad
		}
		f.load(job)
	}
	f.wantRows(`1,"a"`)
}

func TestCorrectedMemberReplacesItsOwnRows(t *testing.T) {
	f, job := inMemory(t), merge.Job{Lineage: true, Changed: "replace"}
	f.Write("in/all.zip", zipped(t, "a.csv", "id\n1\n", "b.csv", "id\n2\n"))
	f.load(job)
	f.Write("in/all.zip", zipped(t, "a.csv", "id\n1\n", "b.csv", "id\n3\n"))
	equal(t, "files", f.load(job).Files.Loaded, 1)
	f.wantCells("id", "1", "3")
}

func TestMembersAreChosenByIgnoreAndPattern(t *testing.T) {
	content := zipped(t, "orders.csv", "id\n1\n", "docs/read me.txt", "Hello.\n")
	f := inMemory(t)
	f.Write("in/a.zip", content)
	f.refuse(merge.Job{}, merge.ErrBadData, "a.zip!/docs/read me.txt", "--ignore 'read me.txt'")
	for _, job := range []merge.Job{
		{Ignore: []string{"read me.txt"}},
		{Ignore: []string{"docs/"}, Pattern: []string{"*.zip"}},
		{Ignore: []string{"in/a.zip!/docs"}},
		from(merge.Job{Pattern: []string{"*.csv"}}, "in/a.zip"),
	} {
		f := inMemory(t)
		f.Write("in/a.zip", content)
		f.load(job)
		f.wantRows("1")
	}
}

func TestZipOfOnlyHiddenDataIsRefused(t *testing.T) {
	f, job := inMemory(t), merge.Job{Archive: "done"}
	f.Write("in/a.zip", zipped(t, "a.csv", "id\n1\n", "_manifest.json", "{}"))
	f.Write("in/b.zip", zipped(t, "_b.csv", "id\n2\n"))
	f.Write("in/c.zip", zipped(t, "_SUCCESS", "{}", "._SUCCESS.crc", "crc", "__MACOSX/._c.csv", "\x00"))
	f.refuse(job, merge.ErrBadData, "b.zip", "unpack it", "--ignore _b.csv")
	job.Ignore = []string{"_b.csv"}
	f.load(job)
	f.wantRows("1")
	equal(t, "archives that stay", len(f.List("in")), 2)

	f.Write("out/_b.csv", "id\n2\n")
	f.load(from(merge.Job{}, "out/_b.csv"))
	f.wantRows("1", "2")
}

func TestZipIsArchivedOnceAllMembersAreLoaded(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		content := zipped(t, "a.csv", "id\n1\n", "b.csv", "id\n2\n")
		f.Write("in/a.zip", content)
		job := from(merge.Job{Archive: "done", MaxFiles: 1}, "in/a.zip")
		equal(t, "archived with a member left", f.load(job).Files.Archived, 0)
		_, err := f.try(job)
		check(t, err)
		equal(t, "the archived file", f.Read("done/a.zip"), content)
		equal(t, "files left", len(f.List("in")), 0)
		f.load(job)
		f.wantRows("1", "2")
	})
}

func TestZipThatLostAMemberIsANewSnapshot(t *testing.T) {
	for _, job := range snapshotJobs() {
		f, job := inMemory(t), archiving(job)
		fewer := zipped(t, "a.csv", "id\n1\n")
		f.Write("in/all.zip", zipped(t, "a.csv", "id\n1\n", "b.csv", "id\n2\n"))
		f.Write("in/more.zip", zipped(t, "c.csv", "id\n3\n"))
		f.load(job)
		f.Write("in/all.zip", fewer)
		f.Write("in/more.zip", zipped(t, "c.csv", "id\n3\n"))
		f.load(job)
		f.wantRows("1", "3")

		f.Write("in/all.zip", fewer)
		equal(t, "status of a part that was put back", f.load(job).Status, merge.StatusUnchanged)
		f.wantRows("1", "3")
	}
}

func TestUnreadableZipIsRefusedByItsCause(t *testing.T) {
	const rows = "id\n1\n"
	sound := zipped(t, "a.csv", rows)
	for want, content := range map[string]string{
		"cut short":     sound[:len(sound)-1],
		"checksum":      zippedRaw(t, zip.FileHeader{Name: "a.csv", UncompressedSize64: 5, CRC32: 7}, rows),
		"damaged":       zippedRaw(t, zip.FileHeader{Name: "a.csv", UncompressedSize64: 6}, rows),
		"encrypted":     zippedRaw(t, zip.FileHeader{Name: "a.csv", Flags: 1}, rows),
		"Deflate64":     zippedRaw(t, zip.FileHeader{Name: "a.csv", Method: 9}, rows),
		"the limit of":  zippedRaw(t, zip.FileHeader{Name: "a.csv", UncompressedSize64: 1 << 40}, rows),
		"two members":   zipped(t, "a.csv", rows, "./a.csv", rows),
		"a Delta table": zipped(t, "t/a.csv", rows, "t/_delta_log/0.json", "{}"),
		"unpack that":   zipped(t, "inner.zip", sound),
	} {
		f := inMemory(t)
		f.Write("in/a.zip", content)
		f.refuse(merge.Job{}, merge.ErrBadData, "a.zip", want)
	}
}

// Windows packs names in its own code page, and an archive does not say which that was.
func TestAFolderThatIsNotUTF8GivesNoColumn(t *testing.T) {
	const rows = "id\n1\n"
	for _, folder := range []string{"city=K\x94ln", "L\x84nder=de"} {
		for name, content := range map[string]string{
			folder + "/a.csv": rows,
			"a.zip":           zipped(t, folder+"/a.csv", rows),
		} {
			f := inMemory(t)
			f.Write("in/"+name, content)
			f.refuse(merge.Job{}, merge.ErrBadData, "UTF-8", "--no-folder-columns")
			f.load(merge.Job{NoFolderColumns: true})
			f.wantRows("1")
		}
	}

	f := inMemory(t)
	f.Write("in/city=K\x94ln/a.csv", rows)
	f.refuse(merge.Job{PartitionBy: []string{"city"}}, merge.ErrBadData, "UTF-8")
	f.refuse(without(deriving(merge.Job{}, "town=city"), "city"), merge.ErrBadData, "UTF-8")
	f.load(without(merge.Job{}, "city"))
	f.wantRows("1")
}

func TestNoDamageToAZipChangesItsRows(t *testing.T) {
	sound := zipped(t, "a.csv", "id\n1\n2\n")
	for at := range len(sound) {
		damaged := []byte(sound)
		damaged[at] ^= 0x10
		f := inMemory(t)
		f.Write("in/a.zip", string(damaged))
		if _, err := f.try(merge.Job{}); !errors.Is(err, merge.ErrBadData) {
			check(t, err)
			f.wantRows("1", "2")
		}
	}
}

func TestQuarantineTakesDamagedZipsAndMembers(t *testing.T) {
	f, job := inMemory(t), quarantining("bad")
	sound := zipped(t, "a.csv", "id\n1\n", "logo.png", "\x89PNG\x00\x00\x00\x00")
	f.Write("in/1.zip", sound)
	f.Write("in/2.zip", sound[:40])
	f.Write("in/3.zip", zippedRaw(t, zip.FileHeader{Name: "c.csv", UncompressedSize64: 5, CRC32: 7}, "id\n3\n"))
	equal(t, "files set aside", f.load(job).Files.Quarantined, 3)
	f.wantRows("1")
	f.Write("in/2.zip", zipped(t, "b.csv", "id\n2\n"))
	equal(t, "files set aside again", f.load(job).Files.Quarantined, 0)
	f.wantRows("1", "2")
}
