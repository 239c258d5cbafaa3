package register_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const secret = "s3cr3t-t0ken"

type object = map[string]any

// A fake is a catalog with room for one entry, which it keeps as JSON.
type fake struct {
	t    *testing.T
	name string
	url  string

	mu      sync.Mutex
	entry   object
	version int
	writes  []string
	// intercept sees each call first, without the lock, and says whether it has answered.
	intercept func(call string, w http.ResponseWriter) bool

	// These are for Unity.
	lacksDeltaAPI bool
	grants        []object
}

// start serves a fake, and keeps the machine's own settings from the job.
func start(t *testing.T, name string, callOf func(*http.Request) string, answer func(*fake, string, object) (int, any)) *fake {
	for _, entry := range os.Environ() {
		variable, _, _ := strings.Cut(entry, "=")
		family, _, _ := strings.Cut(variable, "_")
		if slices.Contains([]string{"AWS", "AZURE", "DATABRICKS", "UNITY", "UC"}, family) {
			t.Setenv(variable, "")
			os.Unsetenv(variable)
		}
	}
	f := &fake{t: t, name: name}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in object
		_ = json.NewDecoder(r.Body).Decode(&in)
		call := callOf(r)
		f.mu.Lock()
		intercept := f.intercept
		f.mu.Unlock()
		if intercept != nil && intercept(call, w) {
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if !isRead(call) {
			f.writes = append(f.writes, call)
		}
		status, out := answer(f, call, in)
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(out)
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func isRead(call string) bool {
	return strings.HasPrefix(strings.ToUpper(call), "GET") || call == "sign in"
}

func (f *fake) onCall(intercept func(call string, w http.ResponseWriter) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = intercept
}

// refuse answers some calls with an error in the words of both catalogs, which repeat the token.
func (f *fake) refuse(matches func(call string) bool, status int, code string) {
	f.onCall(func(call string, w http.ResponseWriter) bool {
		if matches(call) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"__type":%q,"error_code":%[1]q,"message":"not with %s"}`, code, secret)
		}
		return matches(call)
	})
}

func (f *fake) store(entry object) (int, any) {
	f.entry = entry
	f.version++
	return http.StatusOK, object{}
}

func newGlue(t *testing.T) *fake {
	callOf := func(r *http.Request) string { return strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue.") }
	f := start(t, "glue:sales.orders", callOf, answerAsGlue)
	for variable, value := range map[string]string{
		"AWS_ENDPOINT_URL_GLUE": f.url, "AWS_ENDPOINT_URL": f.url + "/other", "AWS_ENDPOINT_URL_STS": f.url + "/other",
		"AWS_ACCESS_KEY_ID": "key-id", "AWS_SECRET_ACCESS_KEY": "key-secret", "AWS_SESSION_TOKEN": secret,
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1",
	} {
		t.Setenv(variable, value)
	}
	return f
}

func answerAsGlue(f *fake, call string, in object) (int, any) {
	failure := func(code string) (int, any) { return http.StatusBadRequest, object{"__type": code} }
	switch {
	case call == "GetDatabase" && in["Name"] == "sales":
		return http.StatusOK, object{}
	case in["DatabaseName"] != "sales", f.entry == nil && call != "CreateTable":
		return failure("EntityNotFoundException")
	case call == "GetTable":
		table := clone(f.entry)
		table["VersionId"] = strconv.Itoa(f.version)
		return http.StatusOK, object{"Table": table}
	case call == "CreateTable" && f.entry != nil:
		return failure("AlreadyExistsException")
	case call == "UpdateTable" && in["VersionId"] != strconv.Itoa(f.version):
		return failure("ConcurrentModificationException")
	}
	for _, key := range objects(at(in, "TableInput", "PartitionKeys")) {
		if key["Parameters"] != nil {
			return failure("InvalidInputException")
		}
	}
	for _, column := range objects(at(in, "TableInput", "StorageDescriptor", "Columns")) {
		column["Name"] = strings.ToLower(column["Name"].(string))
	}
	return f.store(in["TableInput"].(object))
}

const (
	unityTable = "/tables/main.sales.orders"
	deltaTable = "/delta/v1/catalogs/main/schemas/sales/tables/orders"
)

func newUnity(t *testing.T) *fake {
	callOf := func(r *http.Request) string {
		if id, password, _ := r.BasicAuth(); r.URL.Path == "/oidc/v1/token" && id+":"+password == "principal:its-secret" {
			return "sign in"
		}
		if r.Header.Get("Authorization") != "Bearer "+secret {
			return "GET without the token"
		}
		return r.Method + " " + strings.TrimPrefix(r.URL.RequestURI(), "/api/2.1/unity-catalog")
	}
	f := start(t, "unity:main.sales.orders", callOf, answerAsUnity)
	t.Setenv("DATABRICKS_HOST", f.url)
	t.Setenv("DATABRICKS_TOKEN", secret)
	return f
}

func newOldUnity(t *testing.T) *fake {
	f := newUnity(t)
	f.lacksDeltaAPI = true
	return f
}

func answerAsUnity(f *fake, call string, in object) (int, any) {
	etag := strconv.Itoa(f.version)
	switch {
	case call == "sign in":
		return http.StatusOK, object{"access_token": secret}
	case call == "GET without the token":
		return http.StatusUnauthorized, nil
	case call == "POST /tables" && f.entry != nil:
		return http.StatusConflict, object{"error_code": "TABLE_ALREADY_EXISTS"}
	case call == "POST /tables":
		return f.store(in)
	case strings.Contains(call, "/delta/") && f.lacksDeltaAPI:
		return http.StatusNotFound, nil
	case !strings.Contains(call, "sales"):
		return http.StatusNotFound, object{"error_code": "SCHEMA_NOT_FOUND"}
	case f.entry == nil:
		return http.StatusNotFound, object{"error_code": "TABLE_NOT_FOUND"}
	case call == "GET "+unityTable:
		return http.StatusOK, f.entry
	case call == "DELETE "+unityTable:
		return f.store(nil)
	case call == "GET /permissions/table/main.sales.orders":
		return http.StatusOK, object{"privilege_assignments": f.grants}
	case call == "GET "+deltaTable:
		return http.StatusOK, object{"metadata": object{"etag": etag, "table-uuid": "id"}}
	case call == "POST "+deltaTable && objects(in["requirements"])[1]["etag"] != etag:
		return http.StatusConflict, nil
	case call == "POST "+deltaTable:
		for _, update := range objects(in["updates"]) {
			applyUpdate(f.entry, update)
		}
		return f.store(f.entry)
	}
	return http.StatusNotFound, object{"error_code": "TABLE_NOT_FOUND"}
}

func applyUpdate(entry, update object) {
	switch update["action"] {
	case "set-columns":
		var columns []any
		asLogged := strings.NewReplacer("element-type", "elementType", "contains-null", "containsNull")
		for i, field := range objects(at(update, "columns", "fields")) {
			columns = append(columns, object{
				"name": field["name"], "position": i, "nullable": field["nullable"],
				"comment": at(field, "metadata", "comment"), "type_json": asLogged.Replace(text(field)),
			})
		}
		entry["columns"] = columns
	case "set-partition-columns":
		for i, name := range update["partition-columns"].([]any) {
			for _, column := range objects(entry["columns"]) {
				if column["name"] == name {
					column["partition_index"] = i
				}
			}
		}
	case "set-table-comment":
		entry["comment"] = update["comment"]
	case "set-properties":
		maps.Copy(entry["properties"].(object), update["updates"].(object))
	case "remove-properties":
		delete(entry["properties"].(object), update["removals"].([]any)[0].(string))
	}
}

func (f *fake) isGlue() bool { return strings.HasPrefix(f.name, "glue:") }

// key spells one of an entry's keys as the catalog does.
func (f *fake) key(ofGlue, ofUnity string) string {
	if f.isGlue() {
		return ofGlue
	}
	return ofUnity
}

func (f *fake) columns() []object {
	if f.isGlue() {
		return append(objects(at(f.entry, "StorageDescriptor", "Columns")), objects(f.entry["PartitionKeys"])...)
	}
	return objects(f.entry["columns"])
}

// wantColumns takes names, each with its comment after a #.
func (f *fake) wantColumns(want string) {
	f.t.Helper()
	var got []string
	for _, column := range f.columns() {
		comment, _ := column[f.key("Comment", "comment")].(string)
		got = append(got, strings.TrimSuffix(strings.ToLower(column[f.key("Name", "name")].(string))+"#"+comment, "#"))
	}
	equal(f.t, "the entry's columns", strings.Join(got, " "), want)
}

func (f *fake) setLocation(uri string) {
	if f.isGlue() {
		at(f.entry, "StorageDescriptor").(object)["Location"] = uri
		at(f.entry, "StorageDescriptor", "SerdeInfo", "Parameters").(object)["path"] = uri
	} else {
		f.entry["storage_location"] = uri
	}
}

func at(value any, keys ...string) any {
	for _, key := range keys {
		members, _ := value.(object)
		value = members[key]
	}
	return value
}

func objects(list any) (all []object) {
	items, _ := list.([]any)
	for _, item := range items {
		all = append(all, item.(object))
	}
	return all
}

func text(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSpace(out.String())
}

func clone(value object) (same object) {
	_ = json.Unmarshal([]byte(text(value)), &same)
	return same
}
