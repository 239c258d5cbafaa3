package gcs

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	api "google.golang.org/api/storage/v1"

	"github.com/lakemerge/lakemerge/storage/internal/objecttest"
)

const (
	testToken = "the-secret-token"
	// pageSize is tiny so that every listing pages.
	pageSize = 2
)

type stored struct {
	data       []byte
	generation int64
	encoding   string
}

type session struct {
	query url.Values // of the request that began it
	data  []byte
	done  *api.Object
}

// fake is as much of one bucket as the store uses, by Google's description of the JSON API.
type fake struct {
	*objecttest.Server
	mu         sync.Mutex
	objects    map[string]stored
	sessions   map[string]*session
	generation int64
	quantum    int // of which each part but the last is a multiple
}

func newFake(t *testing.T) (*fake, Config) {
	f := &fake{objects: map[string]stored{}, sessions: map[string]*session{}, quantum: 256 << 10}
	f.Server = objecttest.NewServer(t, f.serve, operation)
	return f, Config{Endpoint: f.URL, Credentials: fixedCredentials(testToken)}
}

func operation(r *http.Request) string {
	switch query := r.URL.Query(); {
	case query.Has("upload_id") && r.Method == http.MethodDelete:
		return "abort"
	case query.Has("upload_id") && strings.HasSuffix(r.Header.Get("Content-Range"), "/*"):
		return "part"
	case query.Has("upload_id"):
		return "complete"
	case query.Has("uploadType"):
		return map[string]string{"multipart": "put", "resumable": "begin"}[query.Get("uploadType")]
	case r.URL.Path == "/storage/v1/b/lake/o":
		return "list"
	case r.Method == http.MethodGet && query.Get("alt") != "media":
		return "head"
	}
	return strings.ToLower(r.Method)
}

// stored counts the objects and the unfinished uploads.
func (f *fake) stored() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	count := len(f.objects)
	for _, s := range f.sessions {
		if s.done == nil {
			count++
		}
	}
	return count
}

func refuse(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error": {"code": %d, "message": "%s, for %s"}}`, status, message, r.Header.Get("Authorization"))
	}
}

var (
	conditionNotMet = refuse(http.StatusPreconditionFailed, "At least one of the pre-conditions you specified did not hold")
	wrongChecksum   = refuse(http.StatusBadRequest, "Provided CRC32C doesn't match calculated CRC32C")
)

func checksum(data []byte) string {
	h := newChecksum()
	h.Write(data)
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

func (f *fake) describe(name string) *api.Object {
	o := f.objects[name]
	return &api.Object{
		Name: name, Size: uint64(len(o.data)), Generation: o.generation, Crc32c: checksum(o.data), Updated: "2001-09-09T01:46:40.123Z",
	}
}

func (f *fake) set(name string, data []byte) *api.Object {
	f.generation++
	f.objects[name] = stored{data: data, generation: f.generation}
	return f.describe(name)
}

func (f *fake) meets(name string, query url.Values) bool {
	return !query.Has("ifGenerationMatch") || query.Get("ifGenerationMatch") == fmt.Sprint(f.objects[name].generation)
}

func reply(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }

func (f *fake) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		objecttest.Reset(w, r)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	query, name := r.URL.Query(), strings.TrimPrefix(r.URL.Path, "/storage/v1/b/lake/o/")
	found, exists := f.objects[name]
	switch op := operation(r); {
	case op == "list":
		reply(w, f.list(query))
	case op == "put":
		f.insert(w, r, body)
	case op == "begin":
		id := fmt.Sprint("session-", len(f.sessions), "-", time.Now().UnixNano())
		f.sessions[id] = &session{query: query}
		w.Header().Set("Location", "http://127.0.0.1:1"+r.URL.RequestURI()+"&upload_id="+id)
	case query.Has("upload_id"):
		f.resume(w, r, body)
	case !exists:
		refuse(http.StatusNotFound, "No such object")(w, r)
	case !f.meets(name, query):
		conditionNotMet(w, r)
	case op == "delete":
		delete(f.objects, name)
		w.WriteHeader(http.StatusNoContent)
	case op == "head":
		reply(w, f.describe(name))
	default:
		download(w, r, found)
	}
}

func download(w http.ResponseWriter, r *http.Request, o stored) {
	w.Header().Set("X-Goog-Generation", fmt.Sprint(o.generation))
	w.Header().Set("X-Goog-Stored-Content-Encoding", cmp.Or(o.encoding, "identity"))
	if o.encoding == "gzip" && r.Header.Get("Accept-Encoding") != "gzip" {
		_, _ = io.Copy(w, objecttest.Must(gzip.NewReader(bytes.NewReader(o.data))))
		return
	}
	if o.encoding != "" {
		w.Header().Set("Content-Encoding", o.encoding)
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(o.data))
}

func (f *fake) insert(w http.ResponseWriter, r *http.Request, body []byte) {
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
	var declared api.Object
	_ = json.NewDecoder(objecttest.Must(parts.NextPart())).Decode(&declared)
	switch data := objecttest.Must(io.ReadAll(objecttest.Must(parts.NextPart()))); {
	case declared.Crc32c != checksum(data):
		wrongChecksum(w, r)
	case !f.meets(declared.Name, r.URL.Query()):
		conditionNotMet(w, r)
	default:
		reply(w, f.set(declared.Name, data))
	}
}

func (f *fake) resume(w http.ResponseWriter, r *http.Request, body []byte) {
	id := r.URL.Query().Get("upload_id")
	s, op := f.sessions[id], operation(r)
	var first, last int
	var total string
	_, _ = fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-%d/%s", &first, &last, &total)
	switch {
	case s == nil:
		refuse(http.StatusNotFound, "No such upload")(w, r)
		return
	case s.done != nil:
		reply(w, s.done)
		return
	case op == "abort":
		delete(f.sessions, id)
		w.WriteHeader(499)
		return
	case first > len(s.data), last+1-first != len(body), op == "part" && len(body)%f.quantum != 0:
		refuse(http.StatusBadRequest, "Invalid request")(w, r)
		return
	}
	s.data = append(s.data, body[min(len(s.data)-first, len(body)):]...)
	switch name := s.query.Get("name"); {
	case total != strconv.Itoa(len(s.data)):
		w.Header().Set("Range", fmt.Sprint("bytes=0-", len(s.data)-1))
		w.Header().Set("X-Http-Status-Code-Override", "308")
	case cmp.Or(r.Header.Get("X-Goog-Hash"), "crc32c="+checksum(s.data)) != "crc32c="+checksum(s.data):
		wrongChecksum(w, r)
	case !f.meets(name, s.query):
		conditionNotMet(w, r)
	default:
		s.done = f.set(name, s.data)
		reply(w, s.done)
	}
}

func (f *fake) list(query url.Values) *api.Objects {
	page, prefix, last := &api.Objects{Kind: "storage#objects"}, query.Get("prefix"), query.Get("pageToken")
	for _, name := range slices.Sorted(maps.Keys(f.objects)) {
		below, inside := strings.CutPrefix(name, prefix)
		folder, _, grouped := strings.Cut(below, cmp.Or(query.Get("delimiter"), "\x00"))
		entry := name
		if grouped {
			entry = prefix + folder + "/"
		}
		switch {
		case !inside || name < query.Get("startOffset") || entry <= last:
			continue
		case len(page.Items)+len(page.Prefixes) == pageSize:
			page.NextPageToken = last
			return page
		case grouped:
			page.Prefixes = append(page.Prefixes, entry)
		default:
			page.Items = append(page.Items, f.describe(name))
		}
		last = entry
	}
	return page
}
