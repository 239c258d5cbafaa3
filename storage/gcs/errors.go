package gcs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/api/googleapi"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// An action is what a request was for.
type action int

const (
	reading action = iota
	listing
	writing
	continuing // an upload that has begun
	deleting
)

// role names the smallest predefined role with which a job can do this.
func (a action) role() string {
	if a == reading || a == listing {
		return "Storage Object Viewer"
	}
	return "Storage Object User"
}

const endpointAdvice = "check STORAGE_EMULATOR_HOST and GOOGLE_BASE_URL"

// An explainedError passes through the library and through explain as it is.
type explainedError struct{ error }

func explainedf(class error, format string, args ...any) error {
	return explainedError{storage.Errorf(class, format, args...)}
}

var (
	errForeignReply = explainedf(storage.ErrConfig,
		"the reply is not one of Google Cloud Storage; %s", endpointAdvice)
	errRecoded = explainedf(storage.ErrConfig,
		"the object did not arrive as it is stored; check the proxies, which must not change its encoding")
	errPartlyStored = explainedf(object.ErrTransient,
		"the server stored only some of an upload's bytes; try again later")
	errSessionEnded = errors.New("the upload was ended by someone else; try again")
)

// send makes a request with its retries, and explains a failure.
func send[Out any](ctx context.Context, s *service, act action, request func() (Out, error)) (Out, error) {
	return object.Retry(ctx, s.limits, request, func(err error) (http.Header, error) {
		if reply, ok := errors.AsType[*googleapi.Error](err); ok {
			return reply.Header, s.env.PrefixError(s.refusal(act, reply))
		}
		return nil, s.env.PrefixError(s.explain(err))
	})
}

// explain is for a request without a whole reply. It wraps no error, since those hold the
// request's URL, and a connection's io.EOF says nothing about the file.
func (s *service) explain(err error) error {
	if explained, ok := errors.AsType[explainedError](err); ok {
		return explained.error
	}
	if object.IsTLSMismatch(err) {
		return storage.Errorf(storage.ErrConfig,
			"no secure connection to %s: %v; check the endpoint's scheme, or set SSL_CERT_FILE",
			s.endpoint, withoutURL(err))
	}
	return storage.Errorf(object.ErrTransient,
		"no whole reply from %s: %.300s; check that it can be reached",
		s.endpoint, s.signer.redact(withoutURL(err).Error()))
}

func withoutURL(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return withoutURL(request.Err)
	}
	return err
}

func (s *service) refusal(act action, reply *googleapi.Error) error {
	code, message := reply.Code, messageOf(reply)
	reason := fmt.Sprintf("HTTP %d, %.400q", code, s.signer.redact(message))
	says := func(words string) bool { return strings.Contains(strings.ToLower(message), words) }
	switch {
	case act == continuing && (code == http.StatusNotFound || code == http.StatusGone):
		return errSessionEnded
	case code == http.StatusNotFound && (act == listing || act == writing || says("bucket does not exist")):
		return storage.Errorf(storage.ErrConfig,
			"the bucket %q does not exist at %s; create it, or check its name", s.bucket, s.endpoint)
	case code == http.StatusNotFound:
		return fs.ErrNotExist
	case code == http.StatusPreconditionFailed && says("violates constraint"): // an organisation's policy
	case code == http.StatusPreconditionFailed && (act == writing || act == continuing):
		return fs.ErrExist
	case code == http.StatusPreconditionFailed, code == http.StatusRequestedRangeNotSatisfiable:
		return storage.ErrChanged
	case code == http.StatusUnauthorized:
		return storage.Errorf(fs.ErrPermission,
			"the credentials are missing or were refused (%s); %s", reason, credentialsAdvice)
	case code == http.StatusForbidden:
		return storage.Errorf(fs.ErrPermission,
			"access denied (%s); grant the role %s on the bucket, or use other credentials",
			reason, act.role())
	case object.IsTransient(code), code == http.StatusConflict, // 409: a write met another in flight.
		code == http.StatusBadRequest && says("match calculated"): // the CRC of bytes damaged on their way
		return storage.Errorf(object.ErrTransient, "the server failed (%s); try again later", reason)
	case says("requester pays"):
		return storage.Errorf(storage.ErrConfig,
			"the requester pays for this bucket; set GOOGLE_CLOUD_QUOTA_PROJECT to the project to bill")
	}
	return storage.Errorf(storage.ErrConfig, "%s refused the request (%s)", s.endpoint, reason)
}

// messageOf also reads the refusal of a download, whose body the library does not parse.
func messageOf(reply *googleapi.Error) string {
	var body struct{ Error struct{ Message string } }
	_ = json.Unmarshal([]byte(reply.Body), &body)
	return cmp.Or(body.Error.Message, strings.TrimSpace(reply.Body))
}
