package s3

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// Credentials returns those of a configuration, for a call to another AWS service. Its error says
// what to do and holds no secret, unlike the SDK's own.
func Credentials(ctx context.Context, cfg aws.Config) (aws.Credentials, error) {
	if cfg.Credentials == nil {
		return aws.Credentials{}, errNoCredentials
	}
	credentials, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return credentials, explainCredentials(ctx, err)
	}
	return credentials, nil
}

// ViaProxy sends the requests of another AWS service's client the way of S3's.
func ViaProxy(client aws.HTTPClient) aws.HTTPClient {
	proxy, _ := object.Env("").Proxy("AWS_PROXY_URL") // LoadConfig has checked it
	return viaProxy(client, proxy)
}
