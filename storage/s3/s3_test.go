package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/storagetest"
)

const always = 1 << 30

var (
	quick   = limits{attempts: 3, backoff: time.Millisecond, stall: time.Minute, partSize: 1000}
	content = []byte(strings.Repeat("0123456789abcdefghijklmnopqrstuvwxyz!", 100))
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// setUp returns a store that holds content at "dir/file".
func setUp(t *testing.T) (*fake, *store) {
	f, cfg := newFake(t)
	f.objects["dir/file"] = content
	return f, must(newStore(cfg, "lake", quick))
}

func stream(ctx context.Context, s storage.Store, data []byte) error {
	writer := must(s.Create(ctx, "new"))
	defer writer.Abort()
	if _, err := writer.Write(data); err != nil {
		return err
	}
	_, err := writer.Finish()
	return err
}

func sameContent(got []byte, err error) error {
	if err == nil && !bytes.Equal(got, content) {
		return errors.New("wrong bytes")
	}
	return err
}

// calls uses each method of a store from setUp.
var calls = map[string]func(context.Context, *store) error{
	"stat":   func(ctx context.Context, s *store) error { _, err := s.Stat(ctx, "dir/file"); return err },
	"get":    func(ctx context.Context, s *store) error { return sameContent(s.Get(ctx, "dir/file")) },
	"delete": func(ctx context.Context, s *store) error { return s.Delete(ctx, "dir/file") },
	"commit": func(ctx context.Context, s *store) error { return s.PutIfAbsent(ctx, "new", content) },
	"put": func(ctx context.Context, s *store) error {
		if err := s.Put(ctx, "new", content); err != nil {
			return err
		}
		return sameContent(s.Get(ctx, "new"))
	},
	"stream": func(ctx context.Context, s *store) error {
		if err := stream(ctx, s, content); err != nil {
			return err
		}
		return sameContent(s.Get(ctx, "new"))
	},
	"range": func(ctx context.Context, s *store) error {
		got := make([]byte, len(content))
		_, err := must(s.Open(ctx, storage.Info{Path: "dir/file", Size: int64(len(got))})).ReadAt(got, 0)
		return sameContent(got, err)
	},
	"list": func(ctx context.Context, s *store) error {
		for _, err := range s.List(ctx, "dir", storage.ListOptions{}) {
			return err
		}
		return errors.New("nothing listed")
	},
}

func reset(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// cut serves a request, sends the first half of the body and then calls end.
func (f *fake) cut(end http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		f.serve(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
		_ = http.NewResponseController(w).Flush()
		end(w, r)
	}
}

func TestContract(t *testing.T) {
	storagetest.RunContract(t, func(t *testing.T) storage.Location {
		f, cfg := newFake(t)
		t.Cleanup(func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if len(f.uploads) > 0 {
				t.Error("an upload was left open")
			}
		})
		return storage.Location{Store: must(New(cfg, "lake")), Path: "root"}
	})
}

func TestPassingFaultsAreRetriedAndLastingOnesHaveNoClass(t *testing.T) {
	for name, call := range calls {
		for fault, handler := range map[string]http.HandlerFunc{
			"throttled": refuse(503, "SlowDown"), "conflict": refuse(409, "ConditionalRequestConflict"), "reset": reset,
		} {
			f, s := setUp(t)
			f.on("", 2, handler)
			if err := call(t.Context(), s); err != nil {
				t.Errorf("%s, %s twice: %v", name, fault, err)
			}
			f.on("", always, handler)
			err := call(t.Context(), s)
			for _, class := range []error{nil, storage.ErrConfig, storage.ErrChanged, fs.ErrExist, fs.ErrNotExist, fs.ErrPermission, io.EOF} {
				if errors.Is(err, class) {
					t.Errorf("%s, %s for good: got %v, which is %v", name, fault, err, class)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, says string
		class      error
	}{
		{404, "NoSuchBucket", `bucket "lake" does not exist`, storage.ErrConfig},
		{403, "InvalidAccessKeyId", "AWS_ACCESS_KEY_ID", fs.ErrPermission},
		{403, "SignatureDoesNotMatch", "AWS_SECRET_ACCESS_KEY", fs.ErrPermission},
		{400, "ExpiredToken", "ExpiredToken", fs.ErrPermission},
		{403, "AccessDenied", "grant s3:", fs.ErrPermission},
		{400, "InvalidArgument", "AWS_ENDPOINT_URL", storage.ErrConfig},
	} {
		for name, call := range calls {
			f, s := setUp(t)
			f.on("", always, refuse(c.status, c.code))
			err := call(t.Context(), s)
			if message := fmt.Sprint(err); !errors.Is(err, c.class) || !strings.Contains(message, c.says) || !strings.Contains(message, "s3://lake/") ||
				strings.Contains(message, testKey) || strings.Contains(message, testSecret) {
				t.Errorf("%s, %s: got %v", name, c.code, err)
			}
		}
	}
}

func TestCredentialFailures(t *testing.T) {
	_, cfg := newFake(t)
	for says, provider := range map[string]aws.CredentialsProvider{
		"no AWS credentials": ec2rolecreds.New(func(o *ec2rolecreds.Options) {
			o.Client = imds.New(imds.Options{ClientEnableState: imds.ClientDisabled, Endpoint: *cfg.BaseEndpoint})
		}),
		"credential_process": aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{}, &processcreds.ProviderError{Err: errors.New(testSecret)}
		}),
	} {
		cfg.Credentials = provider
		_, err := must(New(cfg, "lake")).Stat(t.Context(), "file")
		if !errors.Is(err, storage.ErrConfig) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), testSecret) {
			t.Errorf("%s: got %v", says, err)
		}
	}
}

func TestHTTPSToAPlainServer(t *testing.T) {
	_, cfg := newFake(t)
	cfg.BaseEndpoint = new(strings.Replace(*cfg.BaseEndpoint, "http", "https", 1))
	if _, err := must(New(cfg, "lake")).Get(t.Context(), "file"); !errors.Is(err, storage.ErrConfig) {
		t.Errorf("got %v", err)
	}
}

func TestTheBucketsRegionIsFound(t *testing.T) {
	for name, call := range calls {
		f, s := setUp(t)
		f.on("", always, func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
				f.serve(w, r)
				return
			}
			w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
			refuse(301, "PermanentRedirect")(w, r)
		})
		if err := call(t.Context(), s); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCutBodiesAreResumed(t *testing.T) {
	for _, name := range []string{"get", "range", "list"} {
		f, s := setUp(t)
		f.on("", 2, f.cut(reset))
		if err := calls[name](t.Context(), s); err != nil {
			t.Errorf("%s, cut twice: %v", name, err)
		}
		f.on("", always, f.cut(reset))
		if err := calls[name](t.Context(), s); err == nil || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, storage.ErrConfig) {
			t.Errorf("%s, cut for good: got %v", name, err)
		}
	}
}

func TestAResumedReadNeverMixesVersions(t *testing.T) {
	f, s := setUp(t)
	f.on("get", 1, f.cut(func(w http.ResponseWriter, r *http.Request) {
		_ = s.Put(r.Context(), "dir/file", bytes.ToUpper(content))
		reset(w, r)
	}))
	if _, err := s.Get(t.Context(), "dir/file"); !errors.Is(err, storage.ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func TestStallsEnd(t *testing.T) {
	f, cfg := newFake(t)
	f.objects["dir/file"] = content
	s := must(newStore(cfg, "lake", limits{attempts: 50, backoff: time.Microsecond, stall: 100 * time.Millisecond, partSize: 1000}))
	stall := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for _, handler := range []http.HandlerFunc{stall, f.cut(stall)} {
		f.on("", 1, handler)
		if err := calls["get"](t.Context(), s); err != nil {
			t.Error(err)
		}
	}
}

func TestRequestsOfAWriter(t *testing.T) {
	for size, want := range map[int]string{0: "put", 1000: "put", 1001: "begin part part complete", 3000: "begin part part part complete"} {
		f, s := setUp(t)
		err := stream(t.Context(), s, content[:size])
		if got, _ := f.state(); err != nil || got != want {
			t.Errorf("%d bytes: got %s, %v; want %s", size, got, err, want)
		}
	}
}

func TestAFailedUploadLeavesNothing(t *testing.T) {
	for op, size := range map[string]int{"put": 10, "begin": 3000, "part": 3000, "complete": 3000} {
		f, s := setUp(t)
		f.on(op, always, refuse(500, "InternalError"))
		if op == "put" {
			f.on(op, always, func(w http.ResponseWriter, r *http.Request) { f.serve(httptest.NewRecorder(), r); reset(w, r) })
		}
		err := stream(t.Context(), s, content[:size])
		if requests, stored := f.state(); err == nil || errors.Is(err, context.Canceled) || stored != 1 || len(s.uploads) != 0 {
			t.Errorf("%s: got %v, and %d objects and uploads after %s", op, err, stored, requests)
		}
	}
}

func TestALostReplyToCompletingAnUpload(t *testing.T) {
	f, s := setUp(t)
	f.on("complete", 1, f.cut(reset))
	if err := calls["stream"](t.Context(), s); err != nil {
		t.Error(err)
	}
}

func TestAServerThatIgnoresConditionsIsRefused(t *testing.T) {
	f, s := setUp(t)
	ignore := func(w http.ResponseWriter, r *http.Request) { r.Header.Del("If-None-Match"); f.serve(w, r) }
	for _, handler := range []http.HandlerFunc{ignore, refuse(501, "NotImplemented")} {
		f.on("put", always, handler)
		err := s.PutIfAbsent(t.Context(), "new", nil)
		if _, stored := f.state(); !errors.Is(err, storage.ErrConfig) || !strings.Contains(err.Error(), "If-None-Match") || stored != 1 {
			t.Errorf("got %v, with %d objects", err, stored)
		}
	}
}

func TestConditionsAreCheckedOnce(t *testing.T) {
	f, s := setUp(t)
	first := s.PutIfAbsent(t.Context(), "a", nil)
	f.on("", 0, nil)
	second := s.PutIfAbsent(t.Context(), "b", nil)
	if requests, stored := f.state(); first != nil || second != nil || requests != "put" || stored != 3 {
		t.Errorf("got %v, %v, and %d objects after %s", first, second, stored, requests)
	}
}

func TestFolderMarkers(t *testing.T) {
	f, s := setUp(t)
	f.objects["marked/"], f.objects["dir"] = nil, nil
	for _, dir := range []string{"", "marked", "dir"} {
		if info, err := s.Stat(t.Context(), dir); err != nil || !info.IsDir {
			t.Errorf("%q: got %+v, %v", dir, info, err)
		}
	}
	for info, err := range s.List(t.Context(), "marked", storage.ListOptions{Recursive: true}) {
		t.Errorf("listed %+v, %v", info, err)
	}
	f.on("head", always, refuse(403, "AccessDenied"))
	if info, err := s.Stat(t.Context(), "dir"); err != nil || !info.IsDir {
		t.Errorf("with access only below the folder: got %+v, %v", info, err)
	}
}
