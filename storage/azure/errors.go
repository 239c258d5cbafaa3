package azure

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// An action is what a request was for, with the role or the SAS permission that it needs.
type action struct{ role, permission string }

var (
	reading  = action{"Storage Blob Data Reader", "read"}
	listing  = action{"Storage Blob Data Reader", "list"}
	writing  = action{"Storage Blob Data Contributor", "write"}
	deleting = action{"Storage Blob Data Contributor", "delete"}
)

const endpointAdvice = "check AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ENDPOINT"

// adviceByCode explains the refusals that only the owner of the account can lift.
var adviceByCode = map[string]string{
	"BlobArchived":        "the blob is archived; rehydrate it first",
	"BlobBeingRehydrated": "the blob is still being rehydrated; wait for that to end",
	"BlobImmutableDueToPolicy": "an immutability policy covers the blob; " +
		"wait for it to end, or use another container",
	"BlobImmutableDueToLegalHold": "a legal hold covers the blob; lift it, or use another container",
	"SnapshotsPresent":            "the blob has snapshots; delete those first",
	"LeaseIdMissing":              "someone holds a lease on the blob; break it, or wait for it to end",
	"InvalidBlobType":             "an append or page blob has that name; choose another path",
	"DirectoryIsNotEmpty":         "it is a folder that is not empty; name a file",
	"PathConflict": "a file stands where a folder belongs, or a folder where a file does; " +
		"choose another path",
	"AccountIsDisabled":     "the storage account is disabled; enable it",
	"ContainerDisabled":     "the container is disabled; enable it",
	"ContainerBeingDeleted": "the container is being deleted; create it again",
	"InvalidResourceName": "the server refuses the name; " +
		"a container's has 3 to 63 lower-case letters, digits and hyphens",
}

func (s *service) redact(message string) string {
	return s.tokens.redact(storage.Redact(message, s.key, s.sas.Get("sig")))
}

// explain turns the SDK's error into one of the contract's, with a remedy and without secrets.
// It wraps none of the SDK's errors, since they hold the request's URL and so a SAS.
func (s *service) explain(act action, err error) error {
	if token, ok := errors.AsType[tokenError](err); ok {
		return token.error
	}
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return s.refusal(act, reply)
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	if object.IsTLSMismatch(err) {
		return storage.Errorf(storage.ErrConfig,
			"no secure connection to %s: %s; check the endpoint's scheme, or set SSL_CERT_FILE",
			s.endpoint, s.redact(err.Error()))
	}
	return storage.Errorf(object.ErrTransient,
		"no whole reply from %s: %.300s; "+
			"check the account's name, and that the server can be reached",
		s.endpoint, s.redact(err.Error()))
}

func (s *service) refusal(act action, reply *azcore.ResponseError) error {
	reason := fmt.Sprintf("HTTP %d, %.300q", reply.StatusCode, s.redact(describe(reply)))
	if advice, ok := adviceByCode[reply.ErrorCode]; ok {
		return storage.Errorf(storage.ErrConfig, "%s (%s)", advice, reply.ErrorCode)
	}
	switch reply.ErrorCode {
	case "ContainerNotFound", "FilesystemNotFound":
		return storage.Errorf(storage.ErrConfig,
			"the container %q does not exist at %s; create it, or check its name and the account's",
			s.container, s.endpoint)
	case "BlobNotFound", "PathNotFound":
		return fs.ErrNotExist
	case "BlobAlreadyExists", "PathAlreadyExists":
		return fs.ErrExist
	case "AuthenticationFailed", "InvalidAuthenticationInfo", "NoAuthenticationInformation",
		"KeyBasedAuthenticationNotPermitted", "PublicAccessNotPermitted":
		remedy := s.remedy(credentialsAdvice + " anew, and check this machine's clock")
		return storage.Errorf(fs.ErrPermission, "the credentials were refused (%s); %s", reason, remedy)
	case "InvalidBlockList":
		return errors.New("the upload's blocks were discarded by someone else; try again")
	case "Md5Mismatch":
		return storage.Errorf(object.ErrTransient,
			"the bytes were damaged on their way (%s); try again later", reason)
	}
	return s.byStatus(act, reply.StatusCode, reason)
}

func (s *service) byStatus(act action, code int, reason string) error {
	switch {
	case code == http.StatusPreconditionFailed && act == writing:
		return fs.ErrExist
	case code == http.StatusPreconditionFailed, code == http.StatusRequestedRangeNotSatisfiable:
		return storage.ErrChanged
	case code == http.StatusForbidden, code == http.StatusUnauthorized:
		advice := fmt.Sprintf("check the credentials and the account's firewall, "+
			"and grant the role %s or a SAS with %s permission", act.role, act.permission)
		return storage.Errorf(fs.ErrPermission, "access denied (%s); %s", reason, s.remedy(advice))
	case object.IsTransient(code), code == http.StatusConflict: // 409: a write met another in flight.
		return storage.Errorf(object.ErrTransient, "the server failed (%s); try again later", reason)
	}
	// Also a 404 without Azure's code: taking a wrong server's word that a file is absent could
	// start a table anew.
	return storage.Errorf(storage.ErrConfig,
		"%s refused the request (%s); %s", s.endpoint, reason, endpointAdvice)
}

// remedy names a SAS that has run out, which the server's words do not.
func (s *service) remedy(otherwise string) string {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
		if expiry, err := time.Parse(layout, s.sas.Get("se")); err == nil && time.Now().After(expiry) {
			return "the SAS expired at " + expiry.Format(time.RFC3339) +
				"; set AZURE_STORAGE_SAS_TOKEN to a new one"
		}
	}
	return otherwise
}

// describe gives a reply's code and the first line of its message.
func describe(reply *azcore.ResponseError) string {
	var body struct{ Message string }
	payload, err := runtime.Payload(reply.RawResponse)
	if err != nil || xml.Unmarshal(payload, &body) != nil {
		return reply.ErrorCode
	}
	line, _, _ := strings.Cut(body.Message, "\n")
	return reply.ErrorCode + ": " + line
}
