package gcs

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"cloud.google.com/go/auth"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// A signer puts a token on each request, explains a failure to get one, and keeps it out of messages.
type signer struct {
	inner        object.Client
	credentials  func() (*auth.Credentials, error)
	quotaProject string
	last         atomic.Value // the token, a string
}

func (s *signer) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.credentials == nil {
		return s.inner.Do(r)
	}
	r = r.Clone(r.Context())
	if err := s.sign(r); err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	return s.inner.Do(r)
}

func (s *signer) sign(r *http.Request) error {
	credentials, err := s.credentials()
	if err != nil {
		return explainedf(storage.ErrConfig,
			"no Google credentials were found; %s, or set GOOGLE_SKIP_SIGNATURE=true for a public bucket (%v)",
			credentialsAdvice, err)
	}
	token, err := credentials.Token(r.Context())
	if err != nil {
		return s.explain(err)
	}
	s.last.Store(token.Value)
	r.Header.Set("Authorization", "Bearer "+token.Value)
	ofCredentials, _ := credentials.QuotaProjectID(r.Context())
	if project := cmp.Or(s.quotaProject, ofCredentials); project != "" {
		r.Header.Set("X-Goog-User-Project", project)
	}
	return nil
}

// busyExchange matches the untyped error of a federated or impersonated sign-in that may be repeated.
var busyExchange = regexp.MustCompile(`status code (408|429|5\d\d)`)

func (s *signer) explain(err error) error {
	reason := strings.Join(strings.Fields(s.redact(err.Error())), " ")
	refusal, wasAnswered := errors.AsType[*auth.Error](err)
	_, wasCut := errors.AsType[*url.Error](err)
	switch {
	case wasAnswered && refusal.Temporary(), busyExchange.MatchString(reason), wasCut && !object.IsTLSMismatch(err):
		return explainedf(object.ErrTransient, "get a token from Google: %.400s; try again later", reason)
	case wasAnswered:
		return explainedf(fs.ErrPermission,
			"the credentials were refused by Google: %.400s; check this machine's clock, and %s",
			reason, credentialsAdvice)
	}
	return explainedf(storage.ErrConfig, "get a token from Google: %.400s; %s", reason, credentialsAdvice)
}

// googleSecret matches a signed assertion, an access token, a refresh token, or an upload's session.
var googleSecret = regexp.MustCompile(`\b(eyJ|ya29\.|1//|upload_id=)[\w.-]+`)

// redact removes secrets from words that a server or the library chose.
func (s *signer) redact(message string) string {
	token, _ := s.last.Load().(string)
	return googleSecret.ReplaceAllString(storage.Redact(message, token), "***")
}
