package gcs

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
	"github.com/lakemerge/lakemerge/storage/internal/objecttest"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

// setUp returns a store that holds the content that the calls expect.
func setUp(t *testing.T, limits object.Limits) (*fake, storage.Store) {
	f, cfg := newFake(t)
	f.quantum = int(limits.PartSize)
	f.set("dir/file", objecttest.Content)
	return f, objecttest.Must(newStore(t.Context(), cfg, "lake", limits))
}

func expect(t *testing.T, what string, err, class error, says string) {
	t.Helper()
	message := fmt.Sprint(err)
	if !errors.Is(err, class) || !strings.Contains(message, says) || strings.Contains(message, "secret") || strings.Contains(message, "session-") {
		t.Errorf("%s: got %v; want %v with %q, and no secret", what, err, class, says)
	}
}

func TestContract(t *testing.T) {
	storagetest.RunContract(t, func(t *testing.T) storage.Location {
		f, cfg := newFake(t)
		t.Cleanup(func() {
			if f.stored() > len(f.objects) {
				t.Error("an upload was left open")
			}
		})
		return storage.Location{Store: objecttest.Must(New(t.Context(), cfg, "lake")), Path: "root"}
	})
}

func TestFaults(t *testing.T) {
	objecttest.Suite{
		SetUp: func(t *testing.T, limits object.Limits) objecttest.Subject {
			f, s := setUp(t, limits)
			return objecttest.Subject{Store: s, Server: f.Server, Stored: f.stored}
		},
		Transient: map[string]http.HandlerFunc{
			"throttled": refuse(429, "rate limit"), "down": refuse(503, "backend error"), "damaged": wrongChecksum, "reset": objecttest.Reset,
		},
		Denied: refuse(403, "forbidden"),
	}.Run(t)
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		status        int
		message, says string
		class         error
	}{
		{404, "The specified bucket does not exist.", `bucket "lake" does not exist`, storage.ErrConfig},
		{401, "Invalid Credentials", "GOOGLE_APPLICATION_CREDENTIALS", fs.ErrPermission},
		{403, "a@b.c does not have storage.objects.get access", "grant the role Storage Object", fs.ErrPermission},
		{400, "Bucket is a requester pays bucket but no user project provided.", "GOOGLE_CLOUD_QUOTA_PROJECT", storage.ErrConfig},
		{412, "Request violates constraint 'constraints/gcp.restrictNonCmekServices'", "restrictNonCmekServices", storage.ErrConfig},
		{400, "The maximum object length is 1024 characters", "maximum object length", storage.ErrConfig},
		{302, "Found", "HTTP 302", storage.ErrConfig},
	} {
		for name, call := range objecttest.Calls {
			f, s := setUp(t, objecttest.Quick)
			f.On("", objecttest.Always, refuse(c.status, c.message))
			err := call(t.Context(), s)
			expect(t, name, err, c.class, c.says)
			expect(t, name, err, c.class, "gs://lake/")
		}
	}
}

func TestAnotherKindOfServerIsNoEmptyBucket(t *testing.T) {
	for _, body := range []string{"{}", "null"} {
		for _, name := range []string{"stat", "list", "put", "commit", "stream"} {
			f, s := setUp(t, objecttest.Quick)
			f.On("", objecttest.Always, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				fmt.Fprint(w, body)
			})
			expect(t, name, objecttest.Calls[name](t.Context(), s), storage.ErrConfig, "STORAGE_EMULATOR_HOST")
		}
	}
}

func TestHTTPSToAPlainServer(t *testing.T) {
	_, cfg := newFake(t)
	cfg.Endpoint = strings.Replace(cfg.Endpoint, "http", "https", 1)
	_, err := objecttest.Must(New(t.Context(), cfg, "lake")).Get(t.Context(), "file")
	expect(t, "get", err, storage.ErrConfig, "scheme")
}

func TestRequestsOfAWriter(t *testing.T) {
	for size, want := range map[int]string{0: "put", 1000: "put", 1001: "begin part complete", 3000: "begin part part complete"} {
		f, s := setUp(t, objecttest.Quick)
		err := objecttest.Stream(t.Context(), s, objecttest.Content[:size])
		if got := f.Requests(); err != nil || got != want {
			t.Errorf("%d bytes: got %s, %v; want %s", size, got, err, want)
		}
	}
}

func TestAPartThatIsStoredByHalvesIsSentAgain(t *testing.T) {
	for _, op := range []string{"part", "complete"} {
		f, s := setUp(t, objecttest.Quick)
		f.quantum = 1
		f.On(op, 1, func(w http.ResponseWriter, r *http.Request) {
			var first int
			_, _ = fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-", &first)
			r.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/*", first, first+99))
			r.Body = io.NopCloser(io.LimitReader(r.Body, 100))
			f.serve(w, r)
		})
		if err := objecttest.Calls["stream"](t.Context(), s); err != nil {
			t.Errorf("%s: %v", op, err)
		}
	}
}

func TestNoErrorNamesTheSession(t *testing.T) {
	f, s := setUp(t, objecttest.Quick)
	echo := func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusBadGateway) }
	for _, handler := range []http.HandlerFunc{objecttest.Reset, echo} {
		f.On("part", objecttest.Always, handler)
		expect(t, "part", objecttest.Calls["stream"](t.Context(), s), object.ErrTransient, "gs://lake/new")
	}
}

// fake-gcs-server forgets an upload that is complete.
func TestALostReplyToAnUploadThatIsThenForgotten(t *testing.T) {
	f, s := setUp(t, objecttest.Quick)
	forget := func(w http.ResponseWriter, r *http.Request) {
		f.serve(httptest.NewRecorder(), r)
		clear(f.sessions)
		objecttest.Reset(w, r)
	}
	f.On("complete", 1, forget)
	if err := objecttest.Calls["stream"](t.Context(), s); err != nil {
		t.Error(err)
	}

	f.On("complete", objecttest.Always, f.LoseReply)
	if err := objecttest.Calls["stream"](t.Context(), s); err != nil {
		t.Errorf("with every reply lost: %v", err)
	}

	// An older object of the same size is not taken for the upload.
	f.On("complete", 1, refuse(http.StatusGone, "gone"))
	if err := objecttest.Stream(t.Context(), s, bytes.ToUpper(objecttest.Content)); err == nil {
		t.Error("an upload that was ended is reported as written")
	}
}

// fake-gcs-server checks no X-Goog-Hash, and adds a repeated part to those that it has.
func TestOtherBytesThanWereSentDoNotStay(t *testing.T) {
	f, s := setUp(t, objecttest.Quick)
	f.On("complete", 1, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("X-Goog-Hash")
		f.sessions[r.URL.Query().Get("upload_id")].data[0]++
		f.serve(w, r)
	})
	writer := objecttest.Must(s.(storage.ExclusiveCreator).CreateIfAbsent(t.Context(), "new"))
	defer writer.Abort()
	objecttest.Must(writer.Write(objecttest.Content))
	if _, err := writer.Finish(); err == nil || f.stored() != 1 {
		t.Errorf("got %v, with %d objects", err, f.stored())
	}
}

func TestAGzipEncodedObjectIsReadAsStored(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	objecttest.Must(packer.Write(objecttest.Content))
	_ = packer.Close()
	f, s := setUp(t, objecttest.Quick)
	f.objects["a.csv"] = stored{packed.Bytes(), 7, "gzip"}

	info := objecttest.Must(s.Stat(t.Context(), "a.csv"))
	tail := make([]byte, info.Size-10)
	objecttest.Must(objecttest.Must(s.Open(t.Context(), info)).ReadAt(tail, 10))
	all := objecttest.Must(s.Get(t.Context(), "a.csv"))
	if !bytes.Equal(all, packed.Bytes()) || !bytes.Equal(tail, all[10:]) {
		t.Errorf("got %q and %q", all, tail)
	}

	f.On("get", objecttest.Always, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Accept-Encoding")
		f.serve(w, r)
	})
	_, err := s.Get(t.Context(), "a.csv")
	expect(t, "behind a proxy that drops the header", err, storage.ErrConfig, "proxies")
}

func TestADeletionHoldsTheGenerationAtTheServer(t *testing.T) {
	f, s := setUp(t, objecttest.Quick)
	info := objecttest.Must(s.Stat(t.Context(), "dir/file"))
	f.On("delete", 1, func(w http.ResponseWriter, r *http.Request) {
		_ = s.Put(r.Context(), "dir/file", objecttest.Content)
		f.serve(w, r)
	})
	err := s.(storage.ConditionalDeleter).DeleteIfUnchanged(t.Context(), info)
	if !errors.Is(err, storage.ErrChanged) || f.stored() != 1 {
		t.Errorf("got %v, with %d objects", err, f.stored())
	}
}
