package gcs

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cloud.google.com/go/auth"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
	"github.com/lakemerge/lakemerge/storage/internal/objecttest"
)

// setOnly replaces the machine's settings with variables that are given as NAME=VALUE. A test sends
// requests only with an http:// endpoint, for which no default credentials are looked for.
func setOnly(t *testing.T, entries ...string) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.Contains(name, "GOOGLE_") || strings.Contains(name, "STORAGE_EMULATOR_HOST") || name == "SERVICE_ACCOUNT" {
			t.Setenv(name, "")
		}
	}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

var privateKey = sync.OnceValue(func() string {
	der := x509.MarshalPKCS1PrivateKey(objecttest.Must(rsa.GenerateKey(rand.Reader, 1024)))
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: der}))
})

// serviceAccount is a key that gets its tokens from the given server. more are names and values.
func serviceAccount(tokenURI string, more ...string) string {
	fields := map[string]string{"type": "service_account", "client_email": "a@b.c", "private_key": privateKey(), "token_uri": tokenURI}
	for i := 0; i < len(more); i += 2 {
		fields[more[i]] = more[i+1]
	}
	return string(objecttest.Must(json.Marshal(fields)))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// mirror starts a server whose every file holds the credentials of the request, and which issues the
// token "issued".
func mirror(t *testing.T) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token": "issued", "expires_in": 3600}`)
			return
		}
		fmt.Fprint(w, r.Header.Get("Authorization"), r.Header.Get("X-Goog-User-Project"))
	})
}

func fileOf(t *testing.T, content string) string {
	file := filepath.Join(t.TempDir(), "key.json")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func fetch(t *testing.T, prefix string) (string, error) {
	cfg, err := LoadConfig(prefix)
	if err != nil {
		return "", err
	}
	s, err := newStore(t.Context(), cfg, "lake", objecttest.Quick)
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(cfg.Endpoint, "http://127.0.0.1:") {
		t.Fatalf("a request would go to %q", cfg.Endpoint)
	}
	data, err := s.Get(t.Context(), "file")
	return string(data), err
}

func TestEachWayToSignIn(t *testing.T) {
	server := mirror(t)
	base, account := "GOOGLE_BASE_URL="+server, serviceAccount(server)
	file := fileOf(t, account)
	federated := fmt.Sprintf(`{"type": "external_account", "audience": "a", "subject_token_type": "t", "token_url": %q, "credential_source": {"file": %q}}`,
		server, fileOf(t, "subject"))
	for name, c := range map[string]struct {
		env  []string
		want string
	}{
		"Google's variable":       {[]string{base, "GOOGLE_APPLICATION_CREDENTIALS=" + file}, "Bearer issued"},
		"delta-rs's path":         {[]string{base, "GOOGLE_SERVICE_ACCOUNT=" + file, "GOOGLE_APPLICATION_CREDENTIALS=absent"}, "Bearer issued"},
		"an account's name":       {[]string{base, "GOOGLE_SERVICE_ACCOUNT=a@p.iam.gserviceaccount.com", "GOOGLE_APPLICATION_CREDENTIALS=" + file}, "Bearer issued"},
		"its synonym":             {[]string{base, "GOOGLE_SERVICE_ACCOUNT_PATH=" + file}, "Bearer issued"},
		"its short synonym":       {[]string{base, "SERVICE_ACCOUNT=" + file}, "Bearer issued"},
		"the key itself":          {[]string{base, "GOOGLE_SERVICE_ACCOUNT_KEY=" + account}, "Bearer issued"},
		"a byte order mark":       {[]string{base, "GOOGLE_SERVICE_ACCOUNT=" + fileOf(t, "\ufeff"+account)}, "Bearer issued"},
		"a federated identity":    {[]string{base, "GOOGLE_APPLICATION_CREDENTIALS=" + fileOf(t, federated)}, "Bearer issued"},
		"a token":                 {[]string{base, "GOOGLE_BEARER_TOKEN=fixed", "GOOGLE_SERVICE_ACCOUNT=" + file}, "Bearer fixed"},
		"a project to bill":       {[]string{base, "GOOGLE_BEARER_TOKEN=fixed", "GOOGLE_CLOUD_QUOTA_PROJECT=-p"}, "Bearer fixed-p"},
		"a project in the key":    {[]string{base, "GOOGLE_SERVICE_ACCOUNT_KEY=" + serviceAccount(server, "quota_project_id", "-q")}, "Bearer issued-q"},
		"a public bucket":         {[]string{base, "GOOGLE_SKIP_SIGNATURE=true", "GOOGLE_SERVICE_ACCOUNT=" + file}, ""},
		"an emulator":             {[]string{"STORAGE_EMULATOR_HOST=" + server + "/storage/v1/", "GOOGLE_SERVICE_ACCOUNT=" + file}, ""},
		"an emulator's bare host": {[]string{"STORAGE_EMULATOR_HOST=" + strings.TrimPrefix(server, "http://")}, ""},
		"an emulator in the key":  {[]string{fmt.Sprintf(`GOOGLE_SERVICE_ACCOUNT_KEY={"gcs_base_url": %q, "disable_oauth": true}`, server)}, ""},
	} {
		setOnly(t, c.env...)
		if got, err := fetch(t, ""); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestWrongSettings(t *testing.T) {
	server := mirror(t)
	base := "GOOGLE_BASE_URL=" + server
	signInAt := func(status int) string {
		return "GOOGLE_SERVICE_ACCOUNT_KEY=" + serviceAccount(serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, `{"error": "invalid_grant"} `+r.FormValue("assertion")+"secret", status)
		}))
	}
	for _, c := range []struct {
		env   []string
		class error
		says  string
	}{
		{[]string{base}, storage.ErrConfig, "GOOGLE_SKIP_SIGNATURE"},
		{[]string{base, "SERVICE_ACCOUNT=loader@acme.example"}, storage.ErrConfig, "no credentials are set"},
		{[]string{base, `GOOGLE_APPLICATION_CREDENTIALS={"private_key": "secret"}`}, storage.ErrConfig, "GOOGLE_SERVICE_ACCOUNT_KEY"},
		{[]string{base, "GOOGLE_SERVICE_ACCOUNT_KEY=secret"}, storage.ErrConfig, "not JSON"},
		{[]string{base, `GOOGLE_SERVICE_ACCOUNT_KEY={"installed": {"client_secret": "secret"}}`}, storage.ErrConfig, "cannot be used"},
		{[]string{base, "GOOGLE_SERVICE_ACCOUNT_KEY=" + serviceAccount(server, "private_key", "secret")}, storage.ErrConfig, "private key"},
		{[]string{base, signInAt(http.StatusBadRequest)}, fs.ErrPermission, "invalid_grant"},
		{[]string{base, signInAt(http.StatusServiceUnavailable)}, object.ErrTransient, "try again"},
		{[]string{base, "GOOGLE_SERVICE_ACCOUNT_KEY=" + serviceAccount(serve(t, objecttest.Reset))}, object.ErrTransient, "try again"},
		{[]string{"GOOGLE_BASE_URL=http://gcs.invalid", "GOOGLE_BEARER_TOKEN=secret"}, storage.ErrConfig, "over http://"},
		{[]string{"STORAGE_EMULATOR_HOST=me:secret@127.0.0.1:1"}, storage.ErrConfig, "malformed"},
	} {
		setOnly(t, c.env...)
		_, err := fetch(t, "")
		expect(t, c.says, err, c.class, c.says)
	}
}

func TestNoDefaultCredentials(t *testing.T) {
	_, cfg := newFake(t)
	cfg.Credentials = func() (*auth.Credentials, error) { return nil, fs.ErrNotExist }
	for name, call := range objecttest.Calls {
		err := call(t.Context(), objecttest.Must(newStore(t.Context(), cfg, "lake", objecttest.Quick)))
		expect(t, name, err, storage.ErrConfig, "gcloud auth application-default login")
	}
}

// This one only reads the settings.
func TestWhoseCredentialsGoToGoogle(t *testing.T) {
	setOnly(t)
	if cfg := objecttest.Must(LoadConfig("")); !cfg.isGoogle() || cfg.Credentials == nil {
		t.Errorf("without variables: got %+v", cfg)
	}
	setOnly(t, "GOOGLE_BEARER_TOKEN=tables", "S_GOOGLE_CLOUD_QUOTA_PROJECT=p")
	cfg := objecttest.Must(LoadConfig("S_"))
	if token := objecttest.Must(objecttest.Must(cfg.Credentials()).Token(t.Context())); !cfg.isGoogle() || token.Value != "tables" {
		t.Errorf("sources without credentials: got %+v and %q", cfg, token.Value)
	}
}

func TestSourcesOnAnotherServer(t *testing.T) {
	base := "S_GOOGLE_BASE_URL=" + mirror(t)
	setOnly(t, "GOOGLE_BEARER_TOKEN=secret", base)
	_, err := fetch(t, "S_")
	expect(t, "no credentials", err, storage.ErrConfig, "set S_GOOGLE_APPLICATION_CREDENTIALS")

	setOnly(t, "GOOGLE_BEARER_TOKEN=secret", "STORAGE_EMULATOR_HOST=127.0.0.1:1", base, "S_GOOGLE_BEARER_TOKEN=own")
	if got, err := fetch(t, "S_"); got != "Bearer own" {
		t.Errorf("got %q, %v", got, err)
	}
}
