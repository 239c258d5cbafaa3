package gcs

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"

	"cloud.google.com/go/auth"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// Config names a server and the way to sign in to it.
type Config struct {
	// Endpoint is the server's address, if that is not https://storage.googleapis.com.
	Endpoint string
	// Proxy carries the requests. If it is nil, HTTPS_PROXY and NO_PROXY apply.
	Proxy *url.URL
	// Credentials is called for each request. If it is nil, requests are anonymous.
	Credentials func() (*auth.Credentials, error)
	// QuotaProject is billed for the requests, in place of one that the credentials name.
	QuotaProject string

	env object.Env
}

// LoadConfig reads STORAGE_EMULATOR_HOST and the GOOGLE_ variables as Google's libraries and delta-rs
// spell them, each behind a prefix, which may be empty. It sends no request.
func LoadConfig(prefix string) (Config, error) {
	env := object.Env(prefix)
	cfg, inherits, err := loadConfig(env)
	if err != nil {
		return Config{}, env.PrefixError(err)
	}
	if inherits {
		usual, _, err := loadConfig("")
		cfg.Credentials = usual.Credentials
		return cfg, err
	}
	return cfg, nil
}

// loadConfig also reports whether prefixed variables leave the credentials to the usual ones.
func loadConfig(env object.Env) (cfg Config, inherits bool, err error) {
	cfg = Config{
		Endpoint:     env.Get("GOOGLE_BASE_URL"),
		QuotaProject: env.Get("GOOGLE_CLOUD_QUOTA_PROJECT"),
		env:          env,
	}
	if cfg.Proxy, err = env.Proxy("GOOGLE_PROXY_URL"); err != nil {
		return cfg, false, err
	}
	if host := env.Get("STORAGE_EMULATOR_HOST"); host != "" {
		cfg.Endpoint = host
		if !strings.Contains(host, "://") {
			cfg.Endpoint = "http://" + host
		}
		return cfg, false, nil
	}
	if object.IsTrue(env.Get("GOOGLE_SKIP_SIGNATURE")) {
		return cfg, false, nil
	}
	if token := env.Get("GOOGLE_BEARER_TOKEN"); token != "" {
		cfg.Credentials = fixedCredentials(token)
		return cfg, false, nil
	}
	key, err := readKey(env)
	switch {
	case err != nil:
	case key != nil:
		cfg.Endpoint = cmp.Or(cfg.Endpoint, key.BaseURL)
		cfg.Credentials, err = key.credentials(cfg.Proxy)
	case env != "" && cfg.isGoogle():
		inherits = true
	case env == "" && strings.HasPrefix(cfg.endpoint(), "https://"):
		cfg.Credentials = defaultCredentials(cfg.Proxy)
	default: // A token opens every bucket that its identity may use.
		err = storage.Errorf(storage.ErrConfig,
			"no credentials are set for GOOGLE_BASE_URL, and this machine's identity is not sent there; "+
				"set GOOGLE_APPLICATION_CREDENTIALS to a key file, or GOOGLE_SKIP_SIGNATURE=true")
	}
	return cfg, inherits, err
}

// endpoint is the server's root. Some tools want the path of the API in the variable too.
func (c Config) endpoint() string {
	root := strings.TrimSuffix(strings.TrimRight(c.Endpoint, "/"), "/storage/v1")
	return cmp.Or(root, googleEndpoint)
}

func (c Config) isGoogle() bool { return c.endpoint() == googleEndpoint }

func (c Config) checkEndpoint() error {
	u, ok := object.ParseEndpoint(c.endpoint())
	if !ok || u.RawQuery != "" || u.Path != "" {
		return storage.Errorf(storage.ErrConfig,
			"the GCS endpoint is malformed; set STORAGE_EMULATOR_HOST to HOST:PORT, "+
				"or GOOGLE_BASE_URL to https://HOST, without a path or keys")
	}
	address, _ := netip.ParseAddr(u.Hostname())
	isLocal := address.IsLoopback() || u.Hostname() == "localhost"
	if c.Credentials != nil && u.Scheme == "http" && !isLocal {
		return storage.Errorf(storage.ErrConfig,
			"a token is not sent to another machine over http://; "+
				"set GOOGLE_BASE_URL to https://HOST, or name an emulator in STORAGE_EMULATOR_HOST")
	}
	return nil
}
