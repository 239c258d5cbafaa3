package storage

import "regexp"

// A password may hold slashes, so it ends at the word's last at sign.
var password = regexp.MustCompile(`(://?)[^\s/:@]*:\S*@`)

// A folder named "sig=1" follows a slash, and is no parameter.
var signature = regexp.MustCompile(
	`(?i)([?&;](?:sig|(?:sharedaccess)?signature|accountkey|access_token|` +
		`x-(?:amz|goog)-(?:signature|security-token|credential))=)[^\s&;"]+`)

// Redact hides the passwords, signatures and keys of any URIs and connection strings in a text.
// Pass what a user typed through it before showing that.
func Redact(text string) string {
	return signature.ReplaceAllString(password.ReplaceAllString(text, "$1***@"), "$1***")
}
