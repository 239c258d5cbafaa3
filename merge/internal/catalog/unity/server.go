package unity

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	apiPath        = "/api/2.1/unity-catalog"
	requestTimeout = 30 * time.Second
	mostRequests   = 3
	firstPause     = 250 * time.Millisecond
	longestAnswer  = 64 << 20
	longestQuote   = 500
)

// A server is a Unity Catalog, with the credentials for it.
type server struct {
	// root is the URL before the API's path.
	root string
	// hostVariable and tokenVariable are for the advice in errors.
	hostVariable, tokenVariable string
	token                       string
	// clientID and clientSecret are those of a Databricks service principal, which give a token.
	clientID, clientSecret string
	http                   *http.Client
}

// signIn gets a service principal a new token, if the credentials are one's.
func (s *server) signIn(ctx context.Context) error {
	if s.clientID == "" {
		return nil
	}
	const form = "grant_type=client_credentials&scope=all-apis"
	var answer struct {
		Token string `json:"access_token"`
	}
	err := s.send(ctx, http.MethodPost, "/oidc/v1/token", []byte(form), &answer, func(r *http.Request) {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.SetBasicAuth(s.clientID, s.clientSecret)
	})
	s.token = answer.Token
	return err
}

// call sends a request to the API. In and out may be nil.
func (s *server) call(ctx context.Context, method, path string, in, out any) (err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	prepare := func(r *http.Request) {
		r.Header.Set("Content-Type", "application/json")
		if s.token != "" {
			r.Header.Set("Authorization", "Bearer "+s.token)
		}
	}
	return s.send(ctx, method, apiPath+path, body, out, prepare)
}

// send tries again after a fault. A write that had landed then shows as a conflict.
func (s *server) send(
	ctx context.Context, method, path string, body []byte, out any, prepare func(*http.Request),
) error {
	for tries := 1; ; tries++ {
		request, err := http.NewRequestWithContext(ctx, method, s.root+path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("User-Agent", "lakemerge")
		prepare(request)
		err = s.exchange(request, out)
		if err == nil || errors.Is(err, fault.ErrUsage) || tries == mostRequests {
			return err
		}
		select {
		case <-time.After(firstPause << (tries - 1)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *server) exchange(request *http.Request, out any) error {
	response, err := s.http.Do(request)
	if catalog.IsTLSMismatch(err) {
		return fault.Usage("no secure connection: %s; start %s with the server's scheme, or set SSL_CERT_FILE",
			s.redact(err.Error()), s.hostVariable)
	}
	if err != nil {
		return errors.New(s.redact(err.Error()))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	if err != nil {
		return fmt.Errorf("read the answer of %s: %w", s.root, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return s.explain(request, response.StatusCode, answer)
	}
	if out != nil && json.Unmarshal(answer, out) != nil {
		return s.notUnity()
	}
	return nil
}

// A refusalError is an answer that the same request would get again.
type refusalError struct {
	status int
	// code is empty if the answer was not one of Unity's errors.
	code string
	text string
}

func (r refusalError) Error() string { return r.text }
func (r refusalError) Unwrap() error { return fault.ErrUsage }

// refusalOf returns the zero refusal for any other error.
func refusalOf(err error) refusalError {
	r, _ := errors.AsType[refusalError](err)
	return r
}

func (s *server) explain(request *http.Request, status int, answer []byte) error {
	// The tables API and the Delta API spell an error differently.
	var body struct {
		Code    string `json:"error_code"`
		Message string
		Error   struct{ Type, Message string }
	}
	_ = json.Unmarshal(answer, &body) // a proxy's page says nothing that the status does not
	code := cmp.Or(body.Code, body.Error.Type)
	message, _, _ := strings.Cut(cmp.Or(body.Message, body.Error.Message), "\n")
	words := s.redact(strings.TrimSpace(code + " " + message))
	text := fmt.Sprintf("%s %s answered %d %.*s",
		request.Method, request.URL, status, longestQuote, cmp.Or(words, http.StatusText(status)))
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return errors.New(text)
	case status < http.StatusBadRequest:
		text += "; a redirect is not followed, so set " + s.hostVariable + " to the server's own address"
	case status == http.StatusUnauthorized && s.clientID != "":
		text += "; check DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET"
	case status == http.StatusUnauthorized:
		text += "; set " + s.tokenVariable + " to a valid token"
	case status == http.StatusForbidden:
		text += "; check " + s.tokenVariable + ", and the privileges in docs/catalogs.md"
	}
	return refusalError{status, code, text}
}

func (s *server) notUnity() error {
	return fault.Usage("%s does not answer as Unity Catalog does; check %s", s.root, s.hostVariable)
}

func (s *server) redact(words string) string { return storage.Redact(words, s.token, s.clientSecret) }
