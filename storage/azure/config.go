package azure

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// Azurite's account, whose key Microsoft publishes.
const (
	emulatorAccount  = "devstoreaccount1"
	emulatorKey      = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
	emulatorEndpoint = "http://127.0.0.1:10000"
)

// Config names an account and the way to sign in to it. Of Key, SAS and
// Credential the first that is set is used; with none, requests are anonymous.
type Config struct {
	// Account may be left out where the endpoint or every URI names it.
	Account string
	// Endpoint is the blob service's address, if that is not https://ACCOUNT.blob.SUFFIX. A query
	// in it is a SAS.
	Endpoint string
	// Suffix names the cloud. The default is core.windows.net.
	Suffix string
	// Proxy carries the requests. If it is nil, HTTPS_PROXY and NO_PROXY apply.
	Proxy *url.URL

	Key        string
	SAS        string
	Credential azcore.TokenCredential

	env object.Env
}

// LoadConfig reads the AZURE_STORAGE_ variables as the Azure CLI and delta-rs spell them,
// each behind a prefix, which may be empty. It sends no request.
func LoadConfig(prefix string) (Config, error) {
	env := object.Env(prefix)
	cfg, err := loadConfig(env)
	if err != nil {
		return Config{}, env.PrefixError(err)
	}
	return cfg, nil
}

func loadConfig(env object.Env) (Config, error) {
	cfg, err := parseConnectionString(env.Get("AZURE_STORAGE_CONNECTION_STRING"))
	if err != nil {
		return cfg, err
	}
	cfg.env = env
	cfg.Proxy, err = env.Proxy("AZURE_PROXY_URL")
	if err != nil {
		return cfg, err
	}
	cfg.Account = cmp.Or(cfg.Account, env.Get("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"))
	cfg.Endpoint = cmp.Or(cfg.Endpoint,
		env.Get("AZURE_STORAGE_ENDPOINT", "AZURE_STORAGE_SERVICE_ENDPOINT", "AZURE_ENDPOINT"))
	cfg.Suffix = cmp.Or(cfg.Suffix, env.Get("AZURE_STORAGE_ENDPOINT_SUFFIX"))
	if !cfg.hasSecret() && !strings.EqualFold(env.Get("AZURE_STORAGE_AUTH_MODE"), "login") {
		cfg.Key = env.Get("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY",
			"AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_MASTER_KEY")
		cfg.SAS = env.Get("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY")
	}
	if object.IsTrue(env.Get("AZURE_STORAGE_USE_EMULATOR")) {
		cfg.useEmulator(env.Get("AZURITE_BLOB_STORAGE_URL"))
	}
	if cfg.hasSecret() || object.IsTrue(env.Get("AZURE_SKIP_SIGNATURE", "AZURE_STORAGE_ANON")) {
		return cfg, nil
	}
	cfg.Credential, err = loadIdentity(env)
	return cfg, err
}

func (c Config) hasSecret() bool {
	return c.Key != "" || c.SAS != "" || strings.Contains(c.Endpoint, "?")
}

func (c *Config) useEmulator(endpoint string) {
	c.Account = cmp.Or(c.Account, emulatorAccount)
	c.Endpoint = cmp.Or(c.Endpoint, endpoint, emulatorEndpoint)
	if !c.hasSecret() {
		c.Key = emulatorKey
	}
}

// parseConnectionString is our own because the SDK's keeps the account's name to itself.
func parseConnectionString(text string) (Config, error) {
	if text == "" {
		return Config{}, nil
	}
	errMalformed := storage.Errorf(storage.ErrConfig,
		"AZURE_STORAGE_CONNECTION_STRING is malformed; "+
			"copy it whole and in quotes, with AccountName and AccountKey, "+
			"or BlobEndpoint and SharedAccessSignature")
	fields := map[string]string{}
	for field := range strings.SplitSeq(strings.Trim(text, `"'`), ";") {
		name, value, ok := strings.Cut(strings.TrimSpace(field), "=")
		if !ok && name != "" {
			return Config{}, errMalformed
		}
		fields[strings.ToLower(name)] = value
	}
	cfg := Config{
		Account:  fields["accountname"],
		Endpoint: fields["blobendpoint"],
		Suffix:   fields["endpointsuffix"],
		Key:      fields["accountkey"],
		SAS:      fields["sharedaccesssignature"],
	}
	if object.IsTrue(fields["usedevelopmentstorage"]) {
		cfg.useEmulator(withEmulatorPort(fields["developmentstorageproxyuri"]))
	}
	if cfg.Account == "" && cfg.Endpoint == "" && cfg.SAS == "" {
		return Config{}, errMalformed
	}
	return cfg, nil
}

func withEmulatorPort(address string) string {
	if strings.Count(address, ":") == 1 {
		return strings.TrimSuffix(address, "/") + ":10000"
	}
	return address
}
