package register_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakemerge/lakemerge/merge"
)

func TestUnityGetsSparksTypesAndAnUpdateInPlace(t *testing.T) {
	f := with(newUnity(t))
	job := f.job(`{"day":"a","price":1.5,"home":{"a:b":[1]}}`)
	job.PartitionBy, job.Cast = []string{"day"}, map[string]string{"price": "decimal(5,1)"}
	f.load(job, merge.EntryCreated)
	var got []string
	for _, c := range f.columns() {
		got = append(got, fmt.Sprintln(c["position"], c["type_name"], c["type_text"], c["type_precision"], c["partition_index"]))
	}
	equal(t, "columns", strings.Join(got, ""),
		"0 STRING string 0 0\n1 DECIMAL decimal(5,1) 5 <nil>\n2 STRUCT struct<`a:b`:array<bigint>> 0 <nil>\n")
	equal(t, "whether the location is a URI", strings.HasSuffix(f.entry["storage_location"].(string), "/my%20orders"), true)

	f.entry["owner"], f.grants = "analysts", []object{{"privileges": []string{"SELECT"}}}
	f.load(f.job(`{"day":"b","note":"n"}`), merge.EntryUpdated)
	equal(t, "writes", fmt.Sprint(f.writes), "[POST "+deltaTable+"]")
}

func TestUnityKeepsWhatOthersSayOfNestedFields(t *testing.T) {
	f := with(newUnity(t))
	job := f.job(`{"homes":[{"city":"a","zip":1}]}`)
	f.load(job, merge.EntryCreated)
	wantComments := func(want string) {
		t.Helper()
		got := regexp.MustCompile(`"comment":"\w+"`).FindAllString(f.columns()[0]["type_json"].(string), -1)
		equal(t, "comments", strings.NewReplacer(`"comment":`, "", `"`, "").Replace(strings.Join(got, " ")), want)
	}
	var homes object
	check(t, json.Unmarshal([]byte(f.columns()[0]["type_json"].(string)), &homes))
	objects(at(homes, "type", "elementType", "fields"))[0]["metadata"] = object{"comment": "theirs"}
	f.columns()[0]["type_json"] = text(homes)
	f.load(job, merge.EntryUnchanged)

	f.alter(merge.Alteration{Comment: map[string]string{"homes.zip": "ours"}}, merge.EntryUpdated)
	wantComments("theirs ours")
	f.alter(merge.Alteration{Rename: map[string]string{"homes.city": "town"}}, merge.EntryUpdated)
	f.alter(merge.Alteration{Rename: map[string]string{"homes": "places"}}, merge.EntryUpdated)
	wantComments("theirs ours")
	f.alter(merge.Alteration{Comment: map[string]string{"places.zip": ""}}, merge.EntryUpdated)
	wantComments("theirs")
}

func TestUnityLeavesAManagedTableAlone(t *testing.T) {
	f := with(newUnity(t))
	f.load(f.job(`{"id":1}`), merge.EntryCreated)
	f.entry["table_type"] = "MANAGED"
	f.wantRefusal(f.job(`{"id":2}`), "MANAGED", "EXTERNAL")
}

func TestUnityReplacesNoEntryThatWouldLoseSomething(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(*fixture)
		remedy string
	}{
		"grant":      {func(f *fixture) { f.grants = []object{{"privileges": []string{"SELECT"}}} }, "upgrade the server"},
		"owner":      {func(f *fixture) { f.entry["owner"], f.entry["created_by"] = "analysts", "job" }, "upgrade the server"},
		"databricks": {func(f *fixture) { f.entry["metastore_id"] = "m" }, "MSCK REPAIR TABLE `main`.`sales`.`orders`"},
		"mask":       {func(f *fixture) { f.columns()[0]["mask"], f.lacksDeltaAPI = object{}, false }, "MSCK REPAIR"},
	} {
		t.Run(name, func(t *testing.T) {
			f := with(newOldUnity(t))
			f.load(f.job(`{"id":1}`), merge.EntryCreated)
			c.edit(f)
			f.writes = nil
			_, err := merge.Load(t.Context(), f.job(`{"note":"n"}`))
			wantError(t, err, merge.ErrStaleCatalog, c.remedy)
			equal(t, "writes", len(f.writes), 0)
		})
	}
}

func TestUnityEntryOutlivesADeathBetweenDeleteAndCreate(t *testing.T) {
	f := with(newOldUnity(t))
	f.load(f.job(`{"id":1}`), merge.EntryCreated)
	f.entry["comment"], f.entry["properties"].(object)["team"], f.columns()[0]["comment"] = "about", "x", "theirs"
	f.refuse(func(call string) bool { return call == "POST /tables" }, http.StatusBadRequest, "GONE")
	job := f.job(`{"note":"n"}`)
	_, err := merge.Load(t.Context(), job)
	wantError(t, err, merge.ErrStaleCatalog)
	equal(t, "whether the entry is gone", f.entry == nil, true)

	f.onCall(nil)
	f.load(job, merge.EntryCreated)
	f.wantColumns("id#theirs note")
	equal(t, "what others set", fmt.Sprint(f.entry["comment"], at(f.entry, "properties", "team")), "aboutx")
	equal(t, "backups", len(f.unityFiles()), 0)
}

// The open-source server would take both, and the name would be unusable.
func TestUnityGetsNoTwoCreationsAtOnce(t *testing.T) {
	f := with(newUnity(t))
	var creating atomic.Int32
	f.onCall(func(call string, _ http.ResponseWriter) bool {
		if call == "POST /tables" {
			equal(t, "creations under way", creating.Add(1), 1)
			time.Sleep(200 * time.Millisecond)
			creating.Add(-1)
		}
		return false
	})
	var racers sync.WaitGroup
	for id := range 4 {
		racers.Go(func() {
			_, err := merge.Load(t.Context(), f.job(fmt.Sprintf(`{"id":%d}`, id)))
			equal(t, "a racer's error", err, nil)
		})
	}
	racers.Wait()
	f.wantColumns("id")
	equal(t, "files left", len(f.unityFiles()), 0)
}

func TestUnityEntryIsCreatedAfterADeathInATurn(t *testing.T) {
	f := with(newUnity(t))
	var markers []string
	f.refuse(func(call string) bool {
		markers = f.unityFiles()
		return call == "POST /tables"
	}, http.StatusBadRequest, "GONE")
	job := f.job(`{"id":1}`)
	_, err := merge.Load(t.Context(), job)
	wantError(t, err, merge.ErrStaleCatalog)
	check(t, os.MkdirAll(filepath.Dir(markers[0]), 0o777))
	check(t, os.WriteFile(markers[0], nil, 0o666))
	check(t, os.Chtimes(markers[0], time.Time{}, time.Now().Add(-time.Minute)))

	f.onCall(nil)
	f.load(job, merge.EntryCreated)
	equal(t, "files left", len(f.unityFiles()), 0)
}

func (f *fixture) unityFiles() []string {
	files, _ := filepath.Glob(f.table + "/_lakemerge/unity/*")
	return files
}

func TestUnitysVariables(t *testing.T) {
	for variables, refusal := range map[string]string{
		"DATABRICKS_HOST=URL/?o=1 DATABRICKS_TOKEN=TOKEN":                                        "",
		"DATABRICKS_WORKSPACE_URL=URL DATABRICKS_ACCESS_TOKEN=TOKEN":                             "",
		"DATABRICKS_HOST=URL DATABRICKS_CLIENT_ID=principal DATABRICKS_CLIENT_SECRET=its-secret": "",
		"UNITY_CATALOG_URL=URL/api/2.1/unity-catalog/ UNITY_CATALOG_TOKEN=TOKEN":                 "",
		"UNITY_WORKSPACE_URL=URL UNITY_ACCESS_TOKEN=TOKEN DATABRICKS_HOST=URL/other":             "",
		"UC_URI=URL UC_TOKEN=TOKEN":                    "",
		"UNITY_CATALOG_URL=URL DATABRICKS_TOKEN=TOKEN": "set UNITY_CATALOG_TOKEN",
		"DATABRICKS_HOST=URL DATABRICKS_CLIENT_ID=principal DATABRICKS_CLIENT_SECRET=wrong-TOKEN": "check DATABRICKS_CLIENT_ID",
		"DATABRICKS_HOST=token:TOKEN@127.0.0.1":                                                   "DATABRICKS_HOST is malformed",
		"DATABRICKS_TOKEN=TOKEN":                                                                  "no server is named",
	} {
		t.Run(variables, func(t *testing.T) {
			f := with(newUnity(t))
			os.Unsetenv("DATABRICKS_HOST")
			os.Unsetenv("DATABRICKS_TOKEN")
			for setting := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, strings.NewReplacer("URL", f.url, "TOKEN", secret).Replace(value))
			}
			if refusal == "" {
				f.load(f.job(`{"id":1}`), merge.EntryCreated)
			} else {
				f.wantRefusal(f.job(`{"id":1}`), refusal)
			}
		})
	}
}

func TestNoCatalogFollowsARedirectToAnotherServer(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was followed") }))
	defer elsewhere.Close()
	onEachCatalog(t, func(_ *testing.T, f *fixture) {
		f.onCall(func(_ string, w http.ResponseWriter) bool {
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(http.StatusTemporaryRedirect)
			return true
		})
		f.wantRefusal(f.job(`{"id":1}`), f.key("AWS_ENDPOINT_URL_GLUE", "redirect"))
	})
}

func TestACatalogWithoutASecureConnectionIsAWrongCall(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	onEachCatalog(t, func(t *testing.T, f *fixture) {
		variable := f.key("AWS_ENDPOINT_URL_GLUE", "DATABRICKS_HOST")
		for _, address := range []string{untrusted.URL, strings.Replace(f.url, "http:", "https:", 1)} {
			t.Setenv(variable, address)
			f.wantRefusal(f.job(`{"id":1}`), variable, f.key("AWS_CA_BUNDLE", "SSL_CERT_FILE"))
		}
		t.Setenv(variable, f.url)
		f.load(f.job(`{"id":1}`), merge.EntryCreated)
	})
}

func TestUnityGetsANameAsText(t *testing.T) {
	f := with(newUnity(t))
	job := f.job(`{"id":1}`)
	job.Catalog = "unity:main.sales.a?b#c%2F"
	f.onCall(func(call string, _ http.ResponseWriter) bool {
		equal(t, "the call", call, "GET /tables/main.sales.a%3Fb%23c%252F")
		return false
	})
	_, err := merge.Plan(t.Context(), job)
	check(t, err)
}

func TestABackupOfFormat1IsTaken(t *testing.T) {
	f := with(newOldUnity(t))
	check(t, os.CopyFS(f.table, os.DirFS("../../../testdata/stored/unity-1")))
	f.load(f.job(`{"id":1}`), merge.EntryCreated)
	f.wantColumns("id#theirs")
}
