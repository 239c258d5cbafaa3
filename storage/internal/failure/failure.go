// Package failure makes the errors of stores.
package failure

import "fmt"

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
