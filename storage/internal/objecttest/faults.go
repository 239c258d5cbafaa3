package objecttest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// A Subject is a store on a fake server of its own, which holds Content at "dir/file".
// The server names its operations head, get, put, delete, list, part and complete.
type Subject struct {
	storage.Store
	*Server
	// Stored counts the objects and the unfinished uploads.
	Stored func() int
}

// A Suite is the faults that a store must outlast or report well.
type Suite struct {
	SetUp func(*testing.T, object.Limits) Subject
	// Transient are the service's ways to say "try again".
	Transient map[string]http.HandlerFunc
	Denied    http.HandlerFunc
}

// Run runs each check as a subtest.
func (s Suite) Run(t *testing.T) {
	t.Run("TransientFaultsAreRetriedAndLastingOnesHaveNoClass", s.transientFaults)
	t.Run("LostReplies", s.lostReplies)
	t.Run("CutBodiesAreResumed", s.cutBodies)
	t.Run("AResumedReadNeverMixesVersions", s.mixedVersions)
	t.Run("StallsEnd", s.stalls)
	t.Run("AFailedUploadLeavesNothing", s.failedUploads)
	t.Run("ARefusedUploadSparesAnOlderFile", s.refusedUploads)
	t.Run("ARefusalIsHeardThroughAReset", s.earlyRefusals)
	t.Run("AServerThatIgnoresConditionsIsRefused", s.ignoredConditions)
	t.Run("ConditionsAreCheckedOnce", s.checkedOnce)
	t.Run("AProbeThatIsLeftIsUnfinished", s.leftProbe)
}

func hasClass(err error) bool {
	for _, class := range []error{
		nil, storage.ErrConfig, storage.ErrChanged, fs.ErrExist, fs.ErrNotExist, fs.ErrPermission,
		io.EOF, io.ErrUnexpectedEOF, context.Canceled,
	} {
		if errors.Is(err, class) {
			return true
		}
	}
	return false
}

func (s Suite) transientFaults(t *testing.T) {
	for name, call := range Calls {
		for fault, handler := range s.Transient {
			at := s.SetUp(t, Quick)
			at.On("", 2, handler)
			if err := call(t.Context(), at); err != nil {
				t.Errorf("%s, %s twice: %v", name, fault, err)
			}
			at.On("", Always, handler)
			if err := call(t.Context(), at); hasClass(err) {
				t.Errorf("%s, %s for good: got %v", name, fault, err)
			}
		}
	}
}

func (s Suite) lostReplies(t *testing.T) {
	calls := map[string]string{"put": "put", "part": "stream", "complete": "stream", "delete": "delete"}
	for op, name := range calls {
		at := s.SetUp(t, Quick)
		at.On(op, 1, at.LoseReply)
		if err := Calls[name](t.Context(), at); err != nil {
			t.Errorf("%s: %v", op, err)
		}
	}
	at := s.SetUp(t, Quick)
	first := at.PutIfAbsent(t.Context(), "first", nil)
	at.On("put", 1, at.LoseReply)
	err := Calls["commit"](t.Context(), at)
	landed := sameContent(at.Get(t.Context(), "new"))
	if first != nil || landed != nil || !errors.Is(err, fs.ErrExist) {
		t.Errorf("a commit that meets itself: got %v, %v, %v", first, err, landed)
	}
}

func (s Suite) cutBodies(t *testing.T) {
	for _, name := range []string{"get", "range", "list"} {
		at := s.SetUp(t, Quick)
		cut := at.Cut(Reset)
		withoutLength := func(w http.ResponseWriter, r *http.Request) { cut(chunked{w}, r) }
		for _, handler := range []http.HandlerFunc{cut, withoutLength} {
			at.On("", 2, handler)
			if err := Calls[name](t.Context(), at); err != nil {
				t.Errorf("%s, cut twice: %v", name, err)
			}
			at.On("", Always, handler)
			if err := Calls[name](t.Context(), at); hasClass(err) {
				t.Errorf("%s, cut for good: got %v", name, err)
			}
		}
	}
}

type chunked struct{ http.ResponseWriter }

func (c chunked) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c chunked) WriteHeader(status int) {
	c.Header().Del("Content-Length")
	c.ResponseWriter.WriteHeader(status)
}

func (s Suite) mixedVersions(t *testing.T) {
	at := s.SetUp(t, Quick)
	at.On("get", 1, at.Cut(func(w http.ResponseWriter, r *http.Request) {
		_ = at.Put(r.Context(), "dir/file", bytes.ToUpper(Content))
		Reset(w, r)
	}))
	if _, err := at.Get(t.Context(), "dir/file"); !errors.Is(err, storage.ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func (s Suite) stalls(t *testing.T) {
	at := s.SetUp(t, object.Limits{
		Attempts: 50, Backoff: time.Microsecond, Stall: 100 * time.Millisecond, PartSize: 1000,
	})
	stall := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	for name, handler := range map[string]http.HandlerFunc{
		"stat": stall, "stream": stall, "get": at.Cut(stall), "list": at.Cut(stall),
	} {
		at.On("", 1, handler)
		if err := Calls[name](t.Context(), at); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func (s Suite) failedUploads(t *testing.T) {
	at := s.SetUp(t, Quick)
	// More rounds than there are slots for parts, so that a slot that is not given back hangs the
	// test.
	for range 5 {
		for op, size := range map[string]int{"put": 10, "part": 3000, "complete": 3000} {
			at.On(op, Always, s.Transient["throttled"])
			if op == "put" {
				at.On(op, Always, at.LoseReply)
			}
			err := Stream(t.Context(), at, Content[:size])
			if hasClass(err) || at.Stored() != 1 {
				t.Errorf("%s: got %v, and %d objects and uploads after %s", op, err, at.Stored(), at.Requests())
			}
		}
	}
}

func (s Suite) refusedUploads(t *testing.T) {
	for op, size := range map[string]int{"put": 10, "part": 3000, "complete": 3000} {
		at := s.SetUp(t, Quick)
		older := at.Put(t.Context(), "new", Content)
		at.On(op, Always, s.Denied)
		err := Stream(t.Context(), at, Content[:size])
		kept := sameContent(at.Get(t.Context(), "new"))
		if older != nil || kept != nil || !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: got %v, %v, %v", op, older, err, kept)
		}
	}
}

func (s Suite) ignoredConditions(t *testing.T) {
	at := s.SetUp(t, Quick)
	at.On("put", Always, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("If-None-Match")
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "ifGenerationMatch", "ignored", 1)
		at.Serve(w, r)
	})
	err := at.PutIfAbsent(t.Context(), "new", nil)
	if !errors.Is(err, storage.ErrConfig) || !strings.Contains(err.Error(), "If-None-Match") || at.Stored() != 1 {
		t.Errorf("got %v, with %d objects", err, at.Stored())
	}
}

func (s Suite) checkedOnce(t *testing.T) {
	at := s.SetUp(t, Quick)
	first := at.PutIfAbsent(t.Context(), "a", nil)
	at.On("", 0, nil)
	second := at.PutIfAbsent(t.Context(), "b", nil)
	if first != nil || second != nil || at.Requests() != "put" || at.Stored() != 3 {
		t.Errorf("got %v, %v, and %d objects after %s", first, second, at.Stored(), at.Requests())
	}
}

func (s Suite) leftProbe(t *testing.T) {
	at := s.SetUp(t, Quick)
	at.On("delete", Always, s.Denied)
	if err := at.PutIfAbsent(t.Context(), "log/0", nil); err != nil {
		t.Fatal(err)
	}
	for unfinished, want := range map[bool][]bool{false: {false}, true: {true, false}} {
		var got []bool
		opts := storage.ListOptions{Recursive: true, Unfinished: unfinished}
		for info, err := range at.List(t.Context(), "log", opts) {
			got = append(got, Must(info, err).Unfinished)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %v; want %v", got, want)
		}
	}
}

// MinIO refuses an upload by its headers and closes the connection, so a body on its way can cost
// the client the reply.
func (s Suite) earlyRefusals(t *testing.T) {
	limits := object.DefaultLimits
	limits.Backoff = time.Millisecond
	for _, size := range []int{1 << 10, 3 << 20} {
		at := s.SetUp(t, limits)
		at.On("", Always, func(w http.ResponseWriter, r *http.Request) {
			conn, buffered, err := http.NewResponseController(w).Hijack()
			if err != nil {
				return
			}
			defer conn.Close()
			_ = conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
			if _, err := buffered.ReadByte(); err != nil {
				denied := httptest.NewRecorder()
				s.Denied(denied, httptest.NewRequestWithContext(r.Context(), r.Method, "/", nil))
				reply := denied.Result()
				defer reply.Body.Close()
				reply.Close = true
				reply.ContentLength = int64(denied.Body.Len())
				_ = reply.Write(conn)
			}
		})
		if err := at.Put(t.Context(), "file", make([]byte, size)); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
