package azure

import (
	"context"
	"errors"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// protocolVersion has all that the store uses. The SDK's own is newer than Azurite and some clouds
// know.
const protocolVersion = "2023-11-03"

// clientOptions leave retries to send: the SDK gives up when a server asks for a longer wait than
// its own longest.
func clientOptions(transport policy.Transporter) *container.ClientOptions {
	return &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport:       transport,
		Retry:           policy.RetryOptions{MaxRetries: -1},
		PerCallPolicies: []policy.Policy{pinVersion{}},
	}}
}

type pinVersion struct{}

func (pinVersion) Do(request *policy.Request) (*http.Response, error) {
	const name = "x-ms-version" // The SDK does not spell it canonically.
	map[string][]string(request.Raw().Header)[name] = []string{protocolVersion}
	return request.Next()
}

// send makes a request until it succeeds, is refused or runs out of attempts, and explains a failure.
func send[Out any](ctx context.Context, s *service, act action, request func() (Out, error)) (Out, error) {
	return object.Retry(ctx, s.limits, request, func(err error) (http.Header, error) {
		return headerOf(err), s.env.PrefixError(s.explain(act, err))
	})
}

func headerOf(err error) http.Header {
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return reply.RawResponse.Header
	}
	return nil
}
