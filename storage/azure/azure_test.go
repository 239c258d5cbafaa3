package azure

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
	"github.com/lakemerge/lakemerge/storage/internal/objecttest"
)

func open(cfg Config, limits object.Limits) storage.Store {
	return objecttest.Must(newStore(cfg, "box", limits, limits.NewClient(nil)))
}

// setUp returns a store that holds the content that the calls expect.
func setUp(t *testing.T, limits object.Limits) (*fake, storage.Store) {
	f, cfg := newFake(t, false)
	f.blobs["dir/file"] = entry{data: objecttest.Content}
	return f, open(cfg, limits)
}

// expect also checks that neither the error nor any that it wraps holds a secret.
func expect(t *testing.T, what string, err, class error, says string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(fmt.Sprint(err), says) {
		t.Errorf("%s: got %v; want %v, %q", what, err, class, says)
	}
	for ; err != nil; err = errors.Unwrap(err) {
		for _, secret := range []string{testKey, "signature/of", "signature%2Fof", "the-token", "hunter2"} {
			if strings.Contains(err.Error(), secret) {
				t.Errorf("%s: a secret is in %v", what, err)
			}
		}
	}
}

func TestFaults(t *testing.T) {
	objecttest.Suite{
		SetUp: func(t *testing.T, limits object.Limits) objecttest.Subject {
			f, s := setUp(t, limits)
			return objecttest.Subject{Store: s, Server: f.Server, Stored: f.stored}
		},
		Transient: map[string]http.HandlerFunc{
			"throttled": refuse(503, "ServerBusy"), "slow": refuse(500, "OperationTimedOut"), "too many": refuse(429, ""),
			"conflict": refuse(409, "OperationNotAllowedInCurrentState"), "damaged": refuse(400, "Md5Mismatch"), "reset": objecttest.Reset,
		},
		Denied: refuse(403, "AuthorizationPermissionMismatch"),
	}.Run(t)
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, says string
		class      error
	}{
		{404, "ContainerNotFound", `container "box" does not exist`, storage.ErrConfig},
		{404, "", "AZURE_STORAGE_ENDPOINT", storage.ErrConfig},
		{403, "AuthenticationFailed", "AZURE_STORAGE_ACCOUNT_KEY", fs.ErrPermission},
		{401, "NoAuthenticationInformation", "AZURE_STORAGE_SAS_TOKEN", fs.ErrPermission},
		{403, "AuthorizationPermissionMismatch", "grant the role Storage Blob Data", fs.ErrPermission},
		{409, "BlobArchived", "rehydrate", storage.ErrConfig},
		{412, "LeaseIdMissing", "lease", storage.ErrConfig},
		{400, "InvalidUri", "AZURE_STORAGE_ENDPOINT", storage.ErrConfig},
		{503, "ServerBusy", "try again later", object.ErrTransient},
	} {
		for name, call := range objecttest.Calls {
			f, s := setUp(t, objecttest.Quick)
			f.On("", objecttest.Always, refuse(c.status, c.code))
			err := call(t.Context(), s)
			expect(t, name+", "+c.code, err, c.class, c.says)
			expect(t, name+", "+c.code, err, c.class, "abfss://box@acct.dfs.core.windows.net/")
		}
	}
}

func TestServersThatDoNotAnswerWell(t *testing.T) {
	f, cfg := newFake(t, false)
	f.On("", objecttest.Always, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	expect(t, "a redirect", objecttest.Calls["get"](t.Context(), open(cfg, objecttest.Quick)), storage.ErrConfig, "307")
	if f.Requests() != "get" {
		t.Errorf("a redirect was followed: %s", f.Requests())
	}
	for says, body := range map[string]string{"not a listing": "<html/>", "no way to continue": "<R><Blobs/><NextMarker>same</NextMarker></R>"} {
		f.On("", objecttest.Always, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		if err := objecttest.Calls["list"](t.Context(), open(cfg, objecttest.Quick)); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got %v; want %s", err, says)
		}
	}
	f.On("", objecttest.Always, objecttest.Reset)
	expect(t, "no reply", objecttest.Calls["put"](t.Context(), open(cfg, objecttest.Quick)), object.ErrTransient, f.URL)
	cfg.Endpoint = strings.Replace(cfg.Endpoint, "http", "https", 1)
	expect(t, "no TLS", objecttest.Calls["get"](t.Context(), open(cfg, objecttest.Quick)), storage.ErrConfig, "scheme")
}

func TestAnExpiredSASIsNamed(t *testing.T) {
	f, cfg := newFake(t, false)
	f.On("", objecttest.Always, refuse(403, "AuthenticationFailed"))
	cfg.SAS += "&se=2020-01-31T12%3A00Z"
	expect(t, "get", objecttest.Calls["get"](t.Context(), open(cfg, objecttest.Quick)), fs.ErrPermission, "expired at 2020-01-31T12:00:00Z")
}

func TestRetryAfterIsHeededUpToABound(t *testing.T) {
	for header, want := range map[string]time.Duration{"7": 7 * time.Second, "9999": 30 * time.Second, "-1": 0, "": 0} {
		if got := object.RetryAfter(headerOf(&azcore.ResponseError{RawResponse: &http.Response{Header: http.Header{"Retry-After": {header}}}})); got != want {
			t.Errorf("%q: got %v; want %v", header, got, want)
		}
	}
}

func TestRequestsOfAWriter(t *testing.T) {
	for size, want := range map[int]string{0: "put", 1000: "put", 1001: "part part complete", 3000: "part part part complete"} {
		f, s := setUp(t, objecttest.Quick)
		if err := objecttest.Stream(t.Context(), s, objecttest.Content[:size]); err != nil || f.Requests() != want {
			t.Errorf("%d bytes: got %s, %v; want %s", size, f.Requests(), err, want)
		}
	}
}

func TestNamesThatAzureWouldChangeAreRefused(t *testing.T) {
	f, s := setUp(t, objecttest.Quick)
	for _, name := range []string{"a./b", "a.", `a\b`} {
		expect(t, name, s.Put(t.Context(), name, nil), storage.ErrConfig, "choose another")
		writer := objecttest.Must(s.Create(t.Context(), name))
		_, err := writer.Write(objecttest.Content)
		writer.Abort()
		expect(t, name, err, storage.ErrConfig, "choose another")
	}
	if f.Requests() != "" {
		t.Errorf("sent %s", f.Requests())
	}
}

func TestABlobIsReadAsItIsStored(t *testing.T) {
	f, s := setUp(t, objecttest.Quick)
	f.On("", 1, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Values("X-Ms-Version"); len(got) != 1 || got[0] != protocolVersion {
			t.Errorf("asked for the versions %q", got)
		}
		w.Header().Set("Content-Encoding", "gzip")
		f.serve(w, r)
	})
	if err := objecttest.Calls["get"](t.Context(), s); err != nil || f.Requests() != "get" {
		t.Errorf("got %v after %s", err, f.Requests())
	}
}

type tokenFunc func() (azcore.AccessToken, error)

func (f tokenFunc) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return f()
}

// signedIn returns a store on a server with TLS, without which no token is sent.
func signedIn(t *testing.T, handler http.HandlerFunc, tokens tokenFunc) storage.Store {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	cfg := Config{Endpoint: server.URL + "/acct", Credential: identity{TokenCredential: tokens, secret: "hunter2"}}
	return objecttest.Must(newStore(cfg, "box", objecttest.Quick, server.Client()))
}

func TestATokenThatRunsOutIsRenewed(t *testing.T) {
	for name, call := range objecttest.Calls {
		f, _ := setUp(t, objecttest.Quick)
		var issued atomic.Int32
		s := signedIn(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer the-token-1" {
				f.serve(w, r)
				return
			}
			w.Header().Set("WWW-Authenticate", "Bearer resource_id=https://storage.azure.com")
			refuse(401, "InvalidAuthenticationInfo")(w, r)
		}, func() (azcore.AccessToken, error) {
			return azcore.AccessToken{Token: fmt.Sprint("the-token-", issued.Add(1)), ExpiresOn: time.Now().Add(time.Hour)}, nil
		})
		if err := call(t.Context(), s); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTokenFailures(t *testing.T) {
	answered := func(status int) error {
		reply := httptest.NewRecorder()
		reply.WriteHeader(status)
		fmt.Fprint(reply, "the secret hunter2 is wrong")
		return &azidentity.AuthenticationFailedError{RawResponse: reply.Result()}
	}
	get := func(err error) error {
		return objecttest.Calls["get"](t.Context(), signedIn(t, refuse(403, "AuthorizationFailure"), func() (azcore.AccessToken, error) {
			return azcore.AccessToken{Token: "the-token", ExpiresOn: time.Now().Add(time.Hour)}, err
		}))
	}
	expect(t, "no role", get(nil), fs.ErrPermission, "Storage Blob Data Reader")
	expect(t, "no identity", get(azidentity.NewCredentialUnavailableError("none here")), storage.ErrConfig, "az login")
	expect(t, "a wrong secret", get(answered(401)), fs.ErrPermission, "is wrong")
	if err := get(answered(503)); err == nil || errors.Is(err, fs.ErrPermission) || errors.Is(err, storage.ErrConfig) {
		t.Errorf("an outage: got %v", err)
	}
}
