package object

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"
)

// maxRetryAfter bounds the wait that a throttling server may ask for.
const maxRetryAfter = 30 * time.Second

// ErrTransient marks the failures that are worth another attempt.
var ErrTransient = errors.New("a passing fault")

// IsTransient reports whether an HTTP status means "try again".
func IsTransient(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= 500 && status != http.StatusNotImplemented
}

// Retry makes a request until it succeeds, is refused or runs out of attempts. explain gives the
// header of a failure's reply, if one came, and the error in the contract's terms.
func Retry[Out any](
	ctx context.Context, limits Limits,
	request func() (Out, error), explain func(error) (http.Header, error),
) (Out, error) {
	for attempt := 1; ; attempt++ {
		out, err := request()
		switch {
		case err == nil:
			return out, nil
		case ctx.Err() != nil:
			return out, ctx.Err()
		}
		header, err := explain(err)
		if attempt >= limits.Attempts || !errors.Is(err, ErrTransient) {
			return out, err
		}
		if err := Wait(ctx, max(limits.Delay(attempt), RetryAfter(header))); err != nil {
			return out, err
		}
	}
}

// RetryAfter is the wait that a reply asks for, within bounds.
func RetryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 16)
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}
