package object

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/storage"
)

// An Env reads the environment variables that configure a store. Its value is a prefix before each
// variable's name, such as "LAKEMERGE_SOURCE_". The empty one reads the usual names.
type Env string

// Get returns the first of the variables that is not empty.
func (e Env) Get(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(string(e) + name)); value != "" {
			return value
		}
	}
	return ""
}

// IsTrue reports whether a setting says yes, in one of the spellings that delta-rs takes.
func IsTrue(value string) bool {
	return slices.Contains([]string{"true", "1", "yes", "y", "on"}, strings.ToLower(value))
}

// Proxy returns the proxy that a variable names, or nil. One without a scheme speaks HTTP.
func (e Env) Proxy(name string) (*url.URL, error) {
	address := e.Get(name)
	if address == "" {
		return nil, nil
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	proxy, err := url.Parse(address)
	if err != nil || proxy.Host == "" || strings.Trim(proxy.Path, "/") != "" {
		// The address is not quoted: it may hold a password.
		return nil, storage.Errorf(storage.ErrConfig,
			"the proxy is malformed; "+
				"set %s to http://HOST:PORT, and percent-encode a password in it",
			name)
	}
	return proxy, nil
}

var variableName = regexp.MustCompile(`\b((AWS|AZURE|GOOGLE)_[A-Z]|STORAGE_EMULATOR_HOST)`)

// PrefixNames puts the prefix before each variable that a message names.
func (e Env) PrefixNames(message string) string {
	return variableName.ReplaceAllString(message, string(e)+"$0")
}

// PrefixError applies PrefixNames to an error's message, and keeps its class.
func (e Env) PrefixError(err error) error {
	message := e.PrefixNames(err.Error())
	if message == err.Error() {
		return err
	}
	return storage.Errorf(err, "%s", message)
}
