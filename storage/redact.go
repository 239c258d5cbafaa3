package storage

import (
	"net/url"
	"regexp"
	"strings"
)

// A password may hold slashes, so it ends at the word's last at sign.
var password = regexp.MustCompile(`(://?)[^\s/:@]*:\S*@`)

// A folder named "sig=1" follows a slash, and is no parameter.
var signature = regexp.MustCompile(
	`(?i)([?&;](?:sig|(?:sharedaccess)?signature|accountkey|access_token|` +
		`x-(?:amz|goog)-(?:signature|security-token|credential))=)[^\s&;"]+`)

// Redact hides the given secrets in a text, and the passwords, signatures and keys of any URIs and
// connection strings. Pass what a user typed or a server wrote through it before showing that.
func Redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.NewReplacer(secret, "***", url.QueryEscape(secret), "***").Replace(text)
		}
	}
	return signature.ReplaceAllString(password.ReplaceAllString(text, "$1***@"), "$1***")
}
