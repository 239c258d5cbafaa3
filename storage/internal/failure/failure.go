// Package failure makes the errors of stores.
package failure

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/lakemerge/lakemerge/storage"
)

type classified struct {
	class   error
	message string
}

func (e classified) Error() string { return e.message }
func (e classified) Unwrap() error { return e.class }

// New formats an error that errors.Is finds in a class, without the class's own words in its message.
func New(class error, format string, args ...any) error {
	return classified{class, fmt.Sprintf(format, args...)}
}

// Reword returns an error of the same class with an edited message.
func Reword(err error, edit func(string) string) error {
	if message := edit(err.Error()); message != err.Error() {
		return classified{err, message}
	}
	return err
}

// Hide removes secrets from words that a server or a library chose.
func Hide(message string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			message = strings.NewReplacer(secret, "***", url.QueryEscape(secret), "***").Replace(message)
		}
	}
	return storage.Redact(message)
}
