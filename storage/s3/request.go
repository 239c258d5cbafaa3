package s3

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	// requestDeadline ends an attempt that trickles and so never stalls.
	requestDeadline = 10 * time.Minute
	// cleanupDeadline bounds the requests that run after their context was cancelled.
	cleanupDeadline = 15 * time.Second
	maxBackoff      = 5 * time.Second
	idleConnections = 64
)

type option = func(*awss3.Options)

// send makes a request, and makes it again in the bucket's own region if the reply names another.
func send[In, Out any](ctx context.Context, s *store, operation func(context.Context, In, ...option) (Out, error), in In, opts ...option) (Out, error) {
	region := *s.region.Load()
	opts = append(opts, func(o *awss3.Options) { o.Region = region })
	out, err := operation(ctx, in, opts...)
	if right := regionNamedBy(err); right != "" && right != region {
		region = right
		s.region.Store(&right)
		return operation(ctx, in, opts...)
	}
	return out, err
}

func regionNamedBy(err error) string {
	switch code, header := replyOf(err); code {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest:
		return header.Get("X-Amz-Bucket-Region")
	}
	return ""
}

func replyOf(err error) (code int, _ http.Header) {
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		return reply.Response.StatusCode, reply.Response.Header
	}
	return 0, nil
}

// status is 0 if no reply came.
func status(err error) int {
	code, _ := replyOf(err)
	return code
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

func (l limits) retryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = l.attempts
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return l.delay(attempt), nil })
		// The SDK's shared quota would fail a wide job after a short outage.
		o.RateLimiter = ratelimit.None
		o.Retryables = append([]retry.IsErrorRetryable{retry.NoRetryCanceledError{}, retry.IsErrorRetryableFunc(retryable)}, o.Retryables...)
	})
}

// retryable holds the cases in which the SDK's own rules are silent or wrong.
func retryable(err error) aws.Ternary {
	if isTLSMismatch(err) {
		return aws.FalseTernary
	}
	switch status(err) {
	case http.StatusConflict, http.StatusRequestTimeout, http.StatusTooManyRequests: // 409: a conditional write met another in flight.
		return aws.TrueTernary
	}
	switch errorCode(err) {
	case "BadDigest", "IncompleteBody", "XAmzContentSHA256Mismatch", "XAmzContentChecksumMismatch", "InternalError":
		return aws.TrueTernary
	}
	if _, cut := errors.AsType[*smithy.DeserializationError](err); cut && status(err) == http.StatusOK {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

// delay is the wait after the given attempt, counted from 1.
func (l limits) delay(attempt int) time.Duration {
	ceiling := min(l.backoff<<min(max(attempt-1, 0), 16), maxBackoff)
	return ceiling/2 + rand.N(ceiling/2+1)
}

// guard gives each attempt its deadlines. A client that the caller made is left as it is.
func (l limits) guard(client awss3.HTTPClient) awss3.HTTPClient {
	buildable, ok := client.(*awshttp.BuildableClient)
	if !ok {
		return client
	}
	dialer := buildable.GetDialer()
	dialer.Timeout = l.stall
	return buildable.WithTimeout(requestDeadline).WithReadTimeout(0).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost = idleConnections
		t.IdleConnTimeout = l.stall / 2
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn, l.stall}, nil
		}
	}).Freeze()
}

// watchedConn fails once no byte has moved for a while. Either direction extends
// both deadlines, since the wait for a reply begins while the request is still being sent.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// cleanupContext outlives ctx for a short while.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupDeadline)
}
