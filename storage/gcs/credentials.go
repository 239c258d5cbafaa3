package gcs

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	api "google.golang.org/api/storage/v1"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

const credentialsAdvice = "set GOOGLE_APPLICATION_CREDENTIALS to a key file, " +
	"or sign in with gcloud auth application-default login"

// A key is a file of credentials: a service account's, a user's, or a workload identity's.
type key struct {
	Type credentials.CredType `json:"type"`
	// delta-rs reads these two, for emulators.
	BaseURL      string `json:"gcs_base_url"`
	DisableOAuth bool   `json:"disable_oauth"`

	variable string
	content  []byte
}

// readKey returns nil if no variable names a key. It quotes no value, since one that should be a
// path may be the key itself.
func readKey(env object.Env) (*key, error) {
	if content := env.Get("GOOGLE_SERVICE_ACCOUNT_KEY"); content != "" {
		return parseKey("GOOGLE_SERVICE_ACCOUNT_KEY", []byte(content))
	}
	variables := []string{
		"GOOGLE_SERVICE_ACCOUNT", "GOOGLE_SERVICE_ACCOUNT_PATH", "GOOGLE_APPLICATION_CREDENTIALS",
	}
	// delta-rs reads this one too, but many a deployment keeps an account's name in it.
	if _, err := os.Stat(env.Get("SERVICE_ACCOUNT")); err == nil {
		variables = append(variables, "SERVICE_ACCOUNT")
	}
	for _, variable := range variables {
		file := env.Get(variable)
		if file == "" || isAccountName(file) {
			continue
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, storage.Errorf(storage.ErrConfig,
				"read the file that %s names: %v; "+
					"give it a key file's path, or put the key itself in GOOGLE_SERVICE_ACCOUNT_KEY",
				variable, errors.Unwrap(err))
		}
		return parseKey(variable, content)
	}
	return nil, nil
}

// isAccountName tells an account's address, which deployments keep under such names, from a path.
func isAccountName(value string) bool {
	return strings.HasSuffix(value, ".gserviceaccount.com") && !strings.ContainsAny(value, `/\`)
}

func parseKey(variable string, content []byte) (*key, error) {
	// Windows' editors and PowerShell start a file with a byte order mark.
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	k := &key{Type: credentials.ServiceAccount, variable: variable, content: content}
	if err != nil || json.Unmarshal(content, k) != nil {
		return nil, storage.Errorf(storage.ErrConfig,
			"the key from %s is not JSON; give the whole of a key as Google issued it", variable)
	}
	return k, nil
}

func (k *key) credentials(proxy *url.URL) (func() (*auth.Credentials, error), error) {
	if k.DisableOAuth {
		return nil, nil
	}
	found, err := credentials.NewCredentialsFromJSON(k.Type, k.content, signInOptions(proxy))
	if err != nil {
		return nil, storage.Errorf(storage.ErrConfig,
			"the key from %s cannot be used: %v; give the whole of a key as Google issued it",
			k.variable, err)
	}
	return func() (*auth.Credentials, error) { return found, nil }, nil
}

// defaultCredentials are looked for at the first request, since that may ask the metadata server.
func defaultCredentials(proxy *url.URL) func() (*auth.Credentials, error) {
	return sync.OnceValues(func() (*auth.Credentials, error) {
		return credentials.DetectDefault(signInOptions(proxy))
	})
}

func signInOptions(proxy *url.URL) *credentials.DetectOptions {
	return &credentials.DetectOptions{
		Scopes: []string{api.CloudPlatformScope},
		Client: object.DefaultLimits.NewClient(proxy),
		Logger: silent,
	}
}

// A fixedToken is a bearer token that someone else got. The server says when it has run out.
type fixedToken string

func (t fixedToken) Token(context.Context) (*auth.Token, error) {
	return &auth.Token{Value: string(t)}, nil
}

func fixedCredentials(token string) func() (*auth.Credentials, error) {
	fixed := auth.NewCredentials(&auth.CredentialsOptions{TokenProvider: fixedToken(token)})
	return func() (*auth.Credentials, error) { return fixed, nil }
}
