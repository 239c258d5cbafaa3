package s3

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"

	"github.com/lakemerge/lakemerge/storage"
)

const (
	credentialsAdvice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	publicAdvice      = ", or AWS_SKIP_SIGNATURE=true for a public bucket"
)

// credentialSource explains a failure to get credentials, and keeps them out of messages.
type credentialSource struct {
	inner aws.CredentialsProvider
	last  atomic.Pointer[aws.Credentials]
}

// credentialsError carries the explanation through the SDK, which does not retry it.
type credentialsError struct{ error }

func (c *credentialSource) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := Credentials(ctx, aws.Config{Credentials: c.inner})
	if err != nil {
		return credentials, credentialsError{err}
	}
	c.last.Store(&credentials)
	return credentials, nil
}

// renew drops credentials that expire from their cache, and reports whether others can be had.
func (c *credentialSource) renew() bool {
	cache, isCache := c.inner.(*aws.CredentialsCache)
	last := c.last.Load()
	if !isCache || last == nil || !last.CanExpire {
		return false
	}
	cache.Invalidate()
	return true
}

var errNoCredentials = storage.Errorf(storage.ErrConfig,
	"no AWS credentials were found; %s", credentialsAdvice+publicAdvice)

func explainCredentials(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// Its message may repeat what the program printed.
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return storage.Errorf(storage.ErrConfig,
			"the profile's credential_process failed or printed no credentials; "+
				"run it by hand to see why")
	}
	// The instance's role is the last thing that the SDK tries.
	if call, ok := errors.AsType[*smithy.OperationError](err); ok && call.Service() == "ec2imds" {
		return errNoCredentials
	}
	if retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool() {
		return fmt.Errorf("get AWS credentials: %w", err)
	}
	return storage.Errorf(storage.ErrConfig,
		"get AWS credentials: %v; sign in again, or %s", err, credentialsAdvice)
}

// redact removes the credentials in use from words that a server chose.
func (c *credentialSource) redact(message string) string {
	if last := c.last.Load(); last != nil {
		return storage.Redact(message, last.SessionToken, last.SecretAccessKey, last.AccessKeyID)
	}
	return message
}
