// Package s3 is the store for Amazon S3 and for servers that speak its protocol, such as MinIO.
package s3

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// defaultRegion is where a request starts if none is configured. The first reply corrects it.
const defaultRegion = "us-east-1"

var bucketName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{1,254}$`)

type service struct {
	client      *awss3.Client
	credentials *credentialSource
	bucket      string
	endpoint    string // empty for Amazon's own
	env         object.Env
	settings    settings
	limits      object.Limits
	checksums   bool
	region      atomic.Pointer[string]
}

// New returns the store of one bucket. It sends no request.
func New(cfg aws.Config, bucket string) (storage.Store, error) {
	return newStore(cfg, bucket, object.DefaultLimits)
}

func newStore(cfg aws.Config, bucket string, limits object.Limits) (storage.Store, error) {
	if err := checkBucket(bucket); err != nil {
		return nil, err
	}
	s := &service{bucket: bucket, limits: limits, credentials: &credentialSource{inner: cfg.Credentials}}
	s.env, _ = configSource[object.Env](cfg)
	s.settings, _ = configSource[settings](cfg)
	s.client = awss3.NewFromConfig(cfg, s.configure)
	if err := checkEndpoint(s.endpoint); err != nil {
		return nil, s.env.PrefixError(err)
	}
	return object.New(s, object.Options{Limits: s.limits, HonoursConditions: s.endpoint == ""}), nil
}

func (s *service) configure(o *awss3.Options) {
	if o.Region == "" {
		o.Region = defaultRegion
	}
	s.region.Store(new(o.Region))
	s.endpoint = aws.ToString(o.BaseEndpoint)
	s.checksums = o.RequestChecksumCalculation != aws.RequestChecksumCalculationWhenRequired
	if o.RetryMaxAttempts > 0 {
		s.limits.Attempts = o.RetryMaxAttempts
	}
	o.Credentials = s.credentials
	s.settings.apply(o, s.bucket)
	o.Logger = logging.Nop{}
	o.Retryer = retryer(s.limits)
	o.HTTPClient = withTimeouts(o.HTTPClient, s.limits)
	// Each payload is summed once, in place. The SDK would copy it on every attempt.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
}

func checkBucket(bucket string) error {
	switch {
	case strings.ContainsAny(bucket, ":@"): // Not quoted: it may hold a secret.
		return storage.Errorf(storage.ErrConfig,
			"an S3 URI has the form s3://BUCKET/PATH; "+
				"give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
				"and a server in AWS_ENDPOINT_URL")
	case !bucketName.MatchString(bucket):
		return storage.Errorf(storage.ErrConfig,
			"%q is not a bucket name; an S3 URI has the form s3://BUCKET/PATH", bucket)
	case strings.HasSuffix(bucket, "--x-s3"):
		return storage.Errorf(storage.ErrConfig,
			"%q is a directory bucket, which does not list in order; use a general purpose bucket",
			bucket)
	}
	return nil
}

func checkEndpoint(endpoint string) error {
	if endpoint == "" {
		return nil
	}
	if u, ok := object.ParseEndpoint(endpoint); !ok || u.RawQuery != "" {
		return storage.Errorf(storage.ErrConfig,
			"the S3 endpoint is malformed; "+
				"set AWS_ENDPOINT_URL to http://HOST:PORT or https://HOST, without keys")
	}
	return nil
}

func (s *service) URI(path string) string {
	if path == "" {
		return "s3://" + s.bucket
	}
	return "s3://" + s.bucket + "/" + path
}

func (s *service) Head(ctx context.Context, path string) (storage.Info, error) {
	out, err := send(ctx, s, s.client.HeadObject, &awss3.HeadObjectInput{Bucket: &s.bucket, Key: &path})
	if err != nil {
		return storage.Info{}, s.explain(reading, err)
	}
	return storage.Info{
		Path:     path,
		Size:     aws.ToInt64(out.ContentLength),
		Modified: aws.ToTime(out.LastModified),
		Version:  object.Version(out.ETag),
	}, nil
}

func (s *service) Fetch(ctx context.Context, path, version string, span object.Span) (object.Download, error) {
	in := &awss3.GetObjectInput{Bucket: &s.bucket, Key: &path}
	if span.Length > 0 {
		in.Range = new("bytes=" + span.String())
	}
	if version != "" {
		in.IfMatch = new(`"` + version + `"`)
	}
	out, err := send(ctx, s, s.client.GetObject, in)
	if err != nil {
		return object.Download{}, s.explain(reading, err)
	}
	return object.Download{
		Body:         out.Body,
		Version:      object.Version(out.ETag),
		Length:       out.ContentLength,
		ContentRange: out.ContentRange,
	}, nil
}

func (s *service) Delete(ctx context.Context, path, version string) error {
	in := &awss3.DeleteObjectInput{Bucket: &s.bucket, Key: &path}
	if version != "" {
		in.IfMatch = new(`"` + version + `"`)
	}
	_, err := send(ctx, s, s.client.DeleteObject, in)
	if version != "" && status(err) == http.StatusNotImplemented {
		return s.Delete(ctx, path, "")
	}
	if errorCode(err) == "NoSuchKey" {
		return nil
	}
	return s.explain(deleting, err)
}
