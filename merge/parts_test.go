package merge_test

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/merge"
)

// A partedKind is a kind of file with the parts North and South, each of which has one id.
type partedKind struct {
	name    string
	content func(t tester, north, south string) string
	choose  func(job merge.Job, part string) merge.Job
	// south is how a URI ends that stands for that part.
	south string
}

var partedKinds = []partedKind{
	{
		name: "a.xlsx", south: "#sheet=South",
		content: func(t tester, north, south string) string {
			return book{sheets: []bookSheet{idSheet(`name="North"`, north), idSheet(`name="South"`, south)}}.bytes(t)
		},
		choose: func(job merge.Job, part string) merge.Job {
			job.Text.Sheet = part
			return job
		},
	},
	{
		name: "a.json", south: "#records=South", choose: withRecords,
		content: func(_ tester, north, south string) string {
			return fmt.Sprintf(`{"North":[{"id":%s}],"South":[{"id":%s}]}`+"\n", north, south)
		},
	},
}

func idSheet(attributes, id string) bookSheet { return bookSheet{attributes, sheetRows("id", id)} }

// A partedFixture has one such file in its folder.
type partedFixture struct {
	*fixture
	partedKind
}

func onEachPartedKind(t *testing.T, test func(*testing.T, partedFixture)) {
	for _, kind := range partedKinds {
		t.Run(kind.name, func(t *testing.T) {
			f := partedFixture{inMemory(t), kind}
			f.Write("in/"+kind.name, kind.content(t, "1", "2"))
			test(t, f)
		})
	}
}

func (f partedFixture) loadEach(job merge.Job, parts ...string) {
	f.T.Helper()
	for _, part := range parts {
		f.load(f.choose(job, part))
	}
}

// wantSettled checks that runs for some parts change nothing, and that the second of each reads nothing.
func (f partedFixture) wantSettled(parts ...string) {
	f.T.Helper()
	for _, part := range parts {
		job := f.choose(merge.Job{}, part)
		equal(f.T, "the status of "+part, f.load(job).Status, merge.StatusUnchanged)
		_, read := f.sourcesRead(job)
		equal(f.T, "read for "+part, read, "")
	}
}

func (f partedFixture) listed(t *testing.T, part string) string {
	files, err := merge.Files(t.Context(), f.complete(f.choose(merge.Job{}, part)))
	check(t, err)
	var lines []string
	for _, file := range files {
		lines = append(lines, fmt.Sprint(path.Base(file.URI), " ", file.Status, " ", cmp.Or(file.Sheet, file.Records)))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func TestEachPartLoadsOnce(t *testing.T) {
	onEachPartedKind(t, func(t *testing.T, f partedFixture) {
		f.loadEach(traced(merge.Job{}), "North")
		equal(t, "files", f.listed(t, "North"), f.name+" loaded North")
		equal(t, "files", f.listed(t, "South"), f.name+f.south+" pending")
		f.loadEach(merge.Job{}, "South")
		equal(t, "files", f.listed(t, "South"), f.name+f.south+" loaded South")
		f.wantSettled("North", "South", "")
		f.copy("in/"+f.name, "in/"+f.name)
		f.wantSettled("South", "North", "")
		f.wantOrigins("1 "+f.name+":1 t1", "2 "+f.name+f.south+":1 t2")
	})
}

func TestRacingLoadsOfTwoParts(t *testing.T) {
	onEachPartedKind(t, func(t *testing.T, f partedFixture) {
		var racers errgroup.Group
		for _, part := range []string{"North", "South", "North", "South"} {
			racers.Go(func() error {
				_, err := f.try(f.choose(merge.Job{}, part))
				return err
			})
		}
		check(t, racers.Wait())
		f.wantSettled("North", "South")
		f.wantRows("1", "2")
	})
}

func TestPartsOfAMovedFile(t *testing.T) {
	onEachPartedKind(t, func(_ *testing.T, f partedFixture) {
		f.loadEach(merge.Job{}, "North")
		f.move("in/"+f.name, "in/1/"+f.name)
		f.loadEach(merge.Job{}, "South")
		f.wantSettled("North", "South")
		f.move("in/1/"+f.name, "in/2/"+f.name)
		f.wantSettled("North", "South")
		f.wantRows("1", "2")
	})
}

func TestPartsOfACopy(t *testing.T) {
	onEachPartedKind(t, func(_ *testing.T, f partedFixture) {
		f.copy("in/"+f.name, "in/copy-"+f.name)
		for _, part := range []string{"North", "South"} {
			f.refuse(f.choose(merge.Job{}, part), merge.ErrBadData, "is a copy of")
			f.loadEach(merge.Job{Copies: merge.CopiesSkip}, part)
		}
		f.wantSettled("North", "South")
		f.wantRows("1", "2")
	})
}

func TestChangedPartReplacesOnlyItsOwnRows(t *testing.T) {
	onEachPartedKind(t, func(t *testing.T, f partedFixture) {
		replacing := merge.Job{Changed: merge.ChangedReplace}
		f.loadEach(traced(merge.Job{}), "North", "South")
		f.move("in/"+f.name, "in/1/"+f.name)
		f.wantSettled("South", "North") // which now have each other's URIs

		f.Write("in/1/"+f.name, f.content(t, "3", "4"))
		f.refuse(f.choose(merge.Job{}, "South"), merge.ErrBadData, "has changed")
		f.loadEach(replacing, "South")
		f.wantOrigins("1 "+f.name+":1 t1", "4 "+f.name+":1 t2")
		f.loadEach(replacing, "North")
		f.wantOrigins("3 "+f.name+strings.Replace(f.south, "South", "North", 1)+":1 t2", "4 "+f.name+":1 t1")
		f.wantSettled("North", "South")
	})
}

func TestOnePartIsMarkedAsLoaded(t *testing.T) {
	onEachPartedKind(t, func(t *testing.T, f partedFixture) {
		f.create("id long")
		all := partedFixture{f.clone(t), f.partedKind}
		_, err := merge.MarkLoaded(t.Context(), f.complete(f.choose(merge.Job{}, "North")))
		check(t, err)
		f.loadEach(merge.Job{}, "North", "South")
		f.wantRows("2")

		_, err = merge.MarkLoaded(t.Context(), all.complete(merge.Job{}))
		check(t, err)
		all.wantSettled("North", "South")
		all.loadEach(merge.Job{Reload: true}, "South")
		all.wantSettled("North", "South")
	})
}

func TestPartsOfAnArchivedFile(t *testing.T) {
	onEachPartedKind(t, func(t *testing.T, f partedFixture) {
		named := from(archiving(merge.Job{}), "in/"+f.name)
		f.loadEach(named, "North", "North")
		f.refuse(f.choose(named, "South"), merge.ErrUsage, "does not exist")
		f.loadEach(from(merge.Job{}, "done"), "South", "North")
		f.wantRows("1", "2")

		f.Write("in/"+f.name, f.content(t, "3", "4"))
		f.loadEach(merge.Job{Changed: merge.ChangedAppend}, "North")
		f.loadEach(named, "South", "South")
		f.wantFiles("in")
		f.wantRows("1", "2", "3", "4")
	})
}

func TestEachPartIsASnapshot(t *testing.T) {
	onEachPartedKind(t, func(_ *testing.T, f partedFixture) {
		f.loadEach(inMode(merge.ModeOverwrite), "North", "South")
		f.wantRows("2")
		f.loadEach(inMode(merge.ModeOverwrite), "North")
		f.wantRows("1")
	})
}

func TestPartsOfAGrownOrPackedFile(t *testing.T) {
	f := partedFixture{inMemory(t), partedKinds[1]}
	f.Write("in/a.json", f.content(t, "1", "2"))
	f.loadEach(merge.Job{}, "North")
	f.grow("in/a.json", f.content(t, "3", "4"))
	f.loadEach(merge.Job{}, "South", "North")
	f.grow("in/a.json", f.content(t, "5", "6"))
	f.move("in/a.json", "in/1/a.json")
	f.loadEach(merge.Job{}, "North", "South")
	f.Write("in/1/a.json.gz", gzipped(f.Read("in/1/a.json")))
	f.Remove("in/1/a.json")
	f.wantSettled("South", "North")
	f.wantRows("1", "2", "3", "4", "5", "6")
}

func TestSheetIsTheSameNamedOrNot(t *testing.T) {
	b := book{sheets: []bookSheet{idSheet(`name="Data"`, "1"), idSheet(`name="Old" state="hidden"`, "2")}}
	for _, order := range [][]string{{"", "Old"}, {"data", "OLD"}, {"Old", ""}, {"Old", "Data"}} {
		f := partedFixture{inMemory(t), partedKinds[0]}
		f.Write("in/a.zip", zipped(t, "a.xlsx", b.bytes(t)))
		f.loadEach(merge.Job{}, order...)
		f.loadEach(merge.Job{}, "", "DATA", "old")
		f.wantRows("1", "2")
	}
}

func TestWorkbookThatChangesItsSheets(t *testing.T) {
	f := partedFixture{inMemory(t), partedKinds[0]}
	replacing := traced(merge.Job{Changed: merge.ChangedReplace})
	jan, feb, mar := idSheet(`name="Jan"`, "1"), idSheet(`name="Feb"`, "2"), idSheet(`name="Mar"`, "3")
	save := func(sheets ...bookSheet) { f.Write("in/a.xlsx", book{sheets: sheets}.bytes(t)) }
	save(jan)
	f.load(replacing)
	save(feb)
	f.load(replacing)
	save(feb, mar)
	f.loadEach(merge.Job{}, "Mar")
	f.wantOrigins("2 a.xlsx:1 t1", "3 a.xlsx#sheet=Mar:1 t2")
	save(mar)
	f.refuse(replacing, merge.ErrBadData, "--sheet Mar")
	f.loadEach(replacing, "Mar")
	f.wantOrigins("2 a.xlsx:1 t1", "3 a.xlsx#sheet=Mar:1 t2")
}

func TestRecordsLoadAfterTheirDocument(t *testing.T) {
	f := inMemory(t)
	f.Write("in/flat.jsonl", `{"id":1}`+"\n")
	f.Write("in/page.json", `{"id":2,"data":[{"id":3}]}`)
	f.load(merge.Job{})
	equal(t, "skipped files", f.load(withRecords(merge.Job{}, "data")).Files.Skipped, 1)
	equal(t, "rows", len(f.scan()), 3)
}
