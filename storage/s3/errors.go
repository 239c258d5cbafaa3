package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// An action is what a request was for, named by the permission that it needs.
type action string

const (
	reading  action = "s3:GetObject"
	listing  action = "s3:ListBucket"
	writing  action = "s3:PutObject"
	deleting action = "s3:DeleteObject"
)

const endpointAdvice = "check AWS_ENDPOINT_URL and AWS_REGION"

// explain turns the SDK's error into one of the contract's, with a remedy and without secrets.
func (s *service) explain(act action, err error) error {
	if err == nil {
		return nil
	}
	return s.env.PrefixError(s.classify(act, err))
}

func (s *service) classify(act action, err error) error {
	if credentials, ok := errors.AsType[credentialsError](err); ok {
		return credentials.error
	}
	if cancelled, ok := errors.AsType[*smithy.CanceledError](err); ok {
		return cancelled.Err
	}
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return s.refusal(act, err, api)
	}
	server := cmp.Or(s.endpoint, "Amazon S3")
	if status(err) != 0 {
		reason := fmt.Sprintf("HTTP %d from %s, with a body that is not S3's", status(err), server)
		return s.byStatus(act, err, reason)
	}
	transport, ok := errors.AsType[*url.Error](err)
	switch {
	case object.IsTLSMismatch(err) && ok:
		return storage.Errorf(storage.ErrConfig,
			"no secure connection to %s: %v; check the endpoint's scheme, or set AWS_CA_BUNDLE",
			server, transport.Err)
	case ok:
		// Not wrapped: a connection's io.EOF or EACCES says nothing about the file.
		return fmt.Errorf(
			"no reply from %s: %s; check that it runs and can be reached",
			server, transport.Err.Error())
	}
	// The SDK could not form the request.
	if _, ok := errors.AsType[*smithy.OperationError](err); ok && !isTransient(err) {
		return storage.Errorf(storage.ErrConfig, "%v; %s", err, endpointAdvice)
	}
	return errors.New(s.credentials.redact(err.Error()))
}

func (s *service) refusal(act action, err error, api smithy.APIError) error {
	message := s.credentials.redact(api.ErrorCode() + ": " + api.ErrorMessage())
	reason := fmt.Sprintf("HTTP %d, %.300q", status(err), message)
	switch api.ErrorCode() {
	case "NoSuchBucket":
		return storage.Errorf(storage.ErrConfig,
			"the bucket %q does not exist at %s; create it, or check its name and AWS_ENDPOINT_URL",
			s.bucket, cmp.Or(s.endpoint, "Amazon S3"))
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId",
		"ExpiredToken", "TokenRefreshRequired":
		return storage.Errorf(fs.ErrPermission,
			"the credentials were refused (%s); %s", api.ErrorCode(), credentialsAdvice)
	case "RequestTimeTooSkewed":
		return storage.Errorf(storage.ErrConfig,
			"this machine's clock is far from the server's; set it right")
	case "InvalidObjectState":
		return storage.Errorf(storage.ErrConfig, "the object is archived; restore it first")
	case "KeyTooLongError", "XMinioInvalidObjectName":
		return storage.Errorf(storage.ErrConfig,
			"the server refuses the name (%s); choose a shorter or plainer one", reason)
	case "NoSuchUpload":
		return errors.New("the upload was ended by someone else")
	}
	return s.byStatus(act, err, reason)
}

func (s *service) byStatus(act action, err error, reason string) error {
	code := status(err)
	switch {
	case concernsEncryption(err):
		return storage.Errorf(storage.ErrConfig,
			"the server cannot encrypt or decrypt the file (%s); check that the key is enabled "+
				"and in the bucket's region, and check AWS_SSE_KMS_KEY_ID and AWS_SERVER_SIDE_ENCRYPTION",
			reason)
	case code == http.StatusNotFound && act == reading:
		return fs.ErrNotExist
	case code == http.StatusPreconditionFailed && act == writing:
		return fs.ErrExist
	case code == http.StatusPreconditionFailed, code == http.StatusRequestedRangeNotSatisfiable:
		return storage.ErrChanged
	case code == http.StatusForbidden, code == http.StatusUnauthorized:
		return storage.Errorf(fs.ErrPermission,
			"access denied (%s); %s", reason, s.settings.remedy(act))
	case code == http.StatusNotImplemented, code >= 300 && code < 500 && !isTransient(err):
		return storage.Errorf(storage.ErrConfig,
			"the server refused the request (%s); %s", reason, endpointAdvice)
	}
	return fmt.Errorf("the server failed (%s); try again later", reason)
}

var encryptionWords = regexp.MustCompile(`(?i)\bkms\b|encryption`)

// concernsEncryption reports a lasting refusal over a key or a method. Some have a code as plain as
// NotImplemented, and MinIO's 404 for a key says nothing about the file.
func concernsEncryption(err error) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok || isTransient(err) {
		return false
	}
	switch status(err) {
	case http.StatusBadRequest, http.StatusNotImplemented:
		return encryptionWords.MatchString(api.ErrorCode() + " " + api.ErrorMessage())
	case http.StatusNotFound:
		return encryptionWords.MatchString(api.ErrorCode())
	}
	return false
}

func isTransient(err error) bool {
	return retryable(err) == aws.TrueTernary || errors.Is(err, context.DeadlineExceeded) ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}
