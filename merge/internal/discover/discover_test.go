package discover

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/resolve"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

var tree = strings.Fields(`
	in/b.csv in/a.parquet in/a/z.csv in/a/deep/y.csv in/out.parquet/part-0 in/_k=1/v.csv
	in/_SUCCESS in/_k=2 in/.a.crc in/_tmp/x.csv in/a/.hidden/x.csv in/c.csv._COPYING_ in/a_$folder$
	in/table/_delta_log/0.json in/table/part.parquet in/table2/t.csv
	odd/x[1].csv odd/x1.csv odd/d[1]/f.csv odd/d1/g.csv odd/{id}1.csv odd/id2.csv
	lake/delta/_delta_log/0.json lake/delta/p=1/part.parquet lake/plain.csv marker/_SUCCESS`)

// inEachStore runs a test on the same files in memory and on disk.
func inEachStore(t *testing.T, files []string, test func(*testing.T, storage.Resolver)) {
	for name, resolver := range map[string]storage.Resolver{"memory": storagetest.NewMemory().Resolve, "local": resolve.FromEnvironment()} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			put(t, resolver, files...)
			test(t, resolver)
		})
	}
}

func put(t *testing.T, resolver storage.Resolver, files ...string) {
	for _, file := range files {
		at, err := resolver(t.Context(), file)
		if err == nil {
			err = at.Store.Put(t.Context(), at.Path, []byte(file))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func find(t *testing.T, resolver storage.Resolver, sources, pattern string) ([]File, error) {
	table, err := resolver(t.Context(), "in/table")
	if err != nil {
		t.Fatal(err)
	}
	return arrived(Find(t.Context(), resolver, strings.Fields(sources), Options{Pattern: strings.Fields(pattern), Table: table}))
}

func arrived(files []File, err error) ([]File, error) {
	return slices.DeleteFunc(files, func(f File) bool { return f.Arrival != Arrived }), err
}

func names(files []File) string {
	var list []string
	for _, file := range files {
		list = append(list, file.Name)
	}
	return strings.Join(list, " ")
}

func TestFind(t *testing.T) {
	const all = "in/_k=1/v.csv in/a.parquet in/a/deep/y.csv in/a/z.csv in/b.csv in/out.parquet/part-0 in/table2/t.csv"
	inEachStore(t, tree, func(t *testing.T, resolver storage.Resolver) {
		for _, c := range []struct{ sources, pattern, want string }{
			{"in", "", all},
			{"in/*", "", all},
			{"in/**", "", all},
			{"./in/a/", "", "./in/a/deep/y.csv ./in/a/z.csv"},
			{"in/b.csv in/a.parquet", "", "in/b.csv in/a.parquet"},
			{"in/a/z.csv in/a in/a/../a/z.csv", "", "in/a/z.csv in/a/deep/y.csv"},
			{"in/_SUCCESS in/_tmp", "", "in/_SUCCESS in/_tmp/x.csv"},
			{"in/*.csv", "", "in/b.csv"},
			{"in/*.parquet", "", "in/a.parquet in/out.parquet/part-0"},
			{"in/*/?.csv", "", "in/_k=1/v.csv in/a/z.csv in/table2/t.csv"},
			{"in/a/**/*.csv", "", "in/a/deep/y.csv in/a/z.csv"},
			{"in/**/**/deep/*", "", "in/a/deep/y.csv"},
			{"in/**/_tmp/*", "", "in/_tmp/x.csv"},
			{"in/_S*", "", "in/_SUCCESS"},
			{"in/[!a].*", "", "in/b.csv"},
			{"in/{b,a}.{csv,parquet}", "", "in/a.parquet in/b.csv"},
			{"i?/b.csv", "", "in/b.csv"},
			{"in/*.json marker", "", ""},
			{"odd/x[1].csv", "", "odd/x[1].csv"},
			{"odd/x[12].csv", "", "odd/x1.csv"},
			{"odd/d[1]/*.csv", "", "odd/d[1]/f.csv"},
			{"odd/{id}*", "", "odd/{id}1.csv"},
			{"odd/{i*.{csv,tsv}", "", "odd/{id}1.csv"},
			{"in/b.csv*{,.gz}", "", "in/b.csv"},
			{"in/{_SUCCESS,*=2,{b,c}.*}", "", "in/_SUCCESS in/b.csv in/c.csv._COPYING_"},
			{"in", "*.parquet [yz].*", "in/a.parquet in/a/deep/y.csv in/a/z.csv"},
			{"in/b.csv", "*.parquet", "in/b.csv"},
			{"lake", "*.csv", "lake/plain.csv"},
		} {
			if files, err := find(t, resolver, c.sources, c.pattern); err != nil || names(files) != c.want {
				t.Errorf("%s, pattern %q:\n got %s, %v\nwant %s", c.sources, c.pattern, names(files), err, c.want)
			}
		}
	})
}

func TestWrongSources(t *testing.T) {
	inEachStore(t, tree, func(t *testing.T, resolver storage.Resolver) {
		for _, c := range []struct{ sources, pattern, says string }{
			{"in nowhere", "", `"nowhere" does not exist`},
			{"nowhere/*.csv", "", `no folder "nowhere/"`},
			{"odd/d[1]/nowhere.csv", "", "does not exist"},
			{"in/[a", "", "malformed"},
			{"in/*/../*.csv", "", `".."`},
			{"in/" + strings.Repeat("{a,b}", 20), "", "too many"},
			{"in", "[a", "--pattern"},
			{"in", "a/*.csv", "--pattern"},
			{"in/table", "", "is the table"},
			{"in/table/part.parquet", "", "inside it"},
			{"lake/delta", "*.csv", "lakemerge scan"},
			{"lake", "", `"lake/delta" is a Delta table`},
			{"lake/delta/*/*.parquet", "", `"lake/delta/" is a Delta table`},
		} {
			if _, err := find(t, resolver, c.sources, c.pattern); !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%s, pattern %q: got %v; want %s", c.sources, c.pattern, err, c.says)
			}
		}
	})
}

func TestFolderValues(t *testing.T) {
	const dir = "day=1/plain/a%3Db=x%2Fy+%C3%A5=/n=__HIVE_DEFAULT_PARTITION__/=z/e=/off=50%/raw=%ff/DAY=2"
	want := []FolderValue{{"DAY", "2", false}, {"a=b", "x/y+å=", false}, {"n", "", true}, {"e", "", false}, {"off", "50%", false}, {"raw", "%ff", false}}
	inEachStore(t, []string{dir + "/file=1.csv"}, func(t *testing.T, resolver storage.Resolver) {
		for _, source := range []string{".", dir, dir + "/file=1.csv", "*/**/*.csv"} {
			files, err := find(t, resolver, source, "")
			if err != nil || len(files) != 1 || !slices.Equal(files[0].Folders, want) {
				t.Errorf("%s: got %v, %v", source, files, err)
			}
		}
	})
}

func TestLinksAndSpellingsGiveOneFile(t *testing.T) {
	resolver, dir := resolve.FromEnvironment(), t.TempDir()
	t.Chdir(dir)
	put(t, resolver, "blobs/region=eu/a b", "in/day=1/_keep", "in/table/part.parquet")
	for link, target := range map[string]string{"in/day=1/x y.csv": "../../blobs/region=eu/a b", "in/own.parquet": "table/part.parquet"} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip(err)
		}
	}
	want, err := find(t, resolver, "in blobs", "")
	if err != nil || len(want) != 1 || len(want[0].Folders) != 2 || filepath.Base(want[0].URI) != "a b" {
		t.Fatalf("got %+v, %v", want, err)
	}
	for _, source := range []string{"in/day=1/x y.csv", "in/day=1", "file://" + filepath.ToSlash(dir) + "/in/*/x%20*"} {
		got, err := Find(t.Context(), resolver, []string{source}, Options{})
		if err != nil || len(got) != 1 {
			t.Fatalf("%s: got %+v, %v", source, got, err)
		}
		got[0].Name, got[0].Below, got[0].Link = want[0].Name, want[0].Below, want[0].Link
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v; want %+v", source, got, want)
		}
	}
}

func TestAFaultIsNeverAShorterList(t *testing.T) {
	memory := storagetest.NewMemory()
	put(t, memory.Resolve, tree...)
	store := storagetest.NewFaulty(memory)
	resolver := func(ctx context.Context, uri string) (storage.Location, error) {
		at, err := memory.Resolve(ctx, uri)
		return storage.Location{Store: store, Path: at.Path}, err
	}
	for n := 1; n == 1 || store.Injected(); n++ {
		store.FailAt(n, storagetest.After)
		if _, err := find(t, resolver, "in/*/*.csv odd", ""); errors.Is(err, storagetest.ErrInjected) != store.Injected() {
			t.Errorf("call %d of %v: got %v", n, store.Calls(), err)
		}
	}
}

func TestAGlobListsOnlyFoldersThatItCanMatch(t *testing.T) {
	memory := storagetest.NewMemory()
	put(t, memory.Resolve, tree...)
	for source, want := range map[string]int{"in/*.csv": 1, "in/{a,table2}/*.csv": 3, "in/**/*.csv": 1, "in/*/deep/*": 7} {
		store := storagetest.NewFaulty(memory)
		resolver := func(ctx context.Context, uri string) (storage.Location, error) {
			at, err := memory.Resolve(ctx, uri)
			return storage.Location{Store: store, Path: at.Path}, err
		}
		_, err := find(t, resolver, source, "")
		lists := slices.DeleteFunc(store.Calls(), func(c storagetest.Call) bool { return c.Method != "List" })
		if err != nil || len(lists) != want {
			t.Errorf("%s: got %v, %v; want %d listings", source, lists, err, want)
		}
	}
}

func TestFilesThatAreArrivingOrIgnored(t *testing.T) {
	files := strings.Fields(`in/a.csv in/b.csv.TMP in/c.part in/d.csv.partial in/e.csv.filepart in/f.crdownload in/~$a.csv
		in/x.tmp/g.csv in/kind=spare.part/h.csv in/tmp in/old/i.csv in/eu/old in/eu/a.csv in/eu/deep/j.csv out.tmp/k.csv`)
	const all = "in/a.csv in/eu/a.csv in/eu/deep/j.csv in/eu/old in/kind=spare.part/h.csv in/old/i.csv in/tmp"
	inEachStore(t, files, func(t *testing.T, resolver storage.Resolver) {
		for _, name := range []string{"in/READY", "empty/a.csv"} {
			at, _ := resolver(t.Context(), name)
			if err := at.Store.Put(t.Context(), at.Path, nil); err != nil {
				t.Fatal(err)
			}
		}
		ignoring := func(globs ...string) Options { return Options{Ignore: globs} }
		for _, c := range []struct {
			sources string
			options Options
			want    string
		}{
			{"in", Options{}, all},
			{"in/*", Options{MinAge: time.Nanosecond}, all},
			{"in/*.TMP empty out.tmp", Options{}, "empty/a.csv out.tmp/k.csv"},
			{"in", Options{MinAge: time.Hour}, ""},
			{"in in/c.part in/READY in/a.csv", Options{MinAge: time.Hour, Ignore: []string{"R*"}}, "in/a.csv in/c.part in/READY"},
			{"in", ignoring("*.csv"), "in/eu/old in/tmp"},
			{"in", ignoring("old", "{a,h}.*"), "in/eu/deep/j.csv in/tmp"},
			{"in", ignoring("old/", "/a.csv", "k*/", "tmp/"), "in/eu/a.csv in/eu/deep/j.csv in/eu/old in/tmp"},
			{"in/eu", ignoring("in", "eu", "A.csv", "eu/a.csv"), "in/eu/a.csv in/eu/deep/j.csv in/eu/old"},
			{"./in/eu", ignoring("in/eu/*.csv", "./deep/**"), "./in/eu/old"},
			{"in/*/**", ignoring("eu/**/*.csv", "*/h.csv", "/old"), "in/eu/old"},
		} {
			got, err := arrived(Find(t.Context(), resolver, strings.Fields(c.sources), c.options))
			if err != nil || names(got) != c.want {
				t.Errorf("%s, %+v:\n got %s, %v\nwant %s", c.sources, c.options, names(got), err, c.want)
			}
		}
		// An upload counts under the name that it will have.
		for source, want := range map[string]string{
			"in/*.csv": "in/a.csv in/b.csv.TMP in/d.csv.partial in/e.csv.filepart",
			"in/?/*":   "in/x.tmp/g.csv",
		} {
			if got, err := Find(t.Context(), resolver, []string{source}, Options{}); err != nil || names(got) != want {
				t.Errorf("%s: got %s, %v; want %s", source, names(got), err, want)
			}
		}
		chosen := Options{Pattern: []string{"[bd].csv"}, Ignore: []string{"d.csv"}}
		if got, err := Find(t.Context(), resolver, []string{"in"}, chosen); err != nil || names(got) != "in/b.csv.TMP" {
			t.Errorf("%+v: got %s, %v", chosen, names(got), err)
		}
		for _, glob := range []string{"[a", "/", "."} {
			if _, err := Find(t.Context(), resolver, nil, ignoring(glob)); !errors.Is(err, fault.ErrUsage) {
				t.Errorf("--ignore %s: got %v", glob, err)
			}
		}
	})
}

func TestIgnoreGlobTakesOneFile(t *testing.T) {
	files := []string{"in/a", "in/eu/a", "in/x/a/b", "in/[1]*{a,b}.csv", "in/1.csv", "more/a"}
	inEachStore(t, files, func(t *testing.T, resolver storage.Resolver) {
		all, _ := find(t, resolver, "in more", "")
		for i, unwanted := range all {
			wanted := slices.Delete(slices.Clone(all), i, i+1)
			glob := IgnoreGlob(unwanted, wanted)
			got, err := Find(t.Context(), resolver, []string{"in", "more"}, Options{Ignore: []string{glob}})
			if err != nil || names(got) != names(wanted) {
				t.Errorf("--ignore %s for %s leaves %s, %v", glob, unwanted.Name, names(got), err)
			}
		}
	})
}
