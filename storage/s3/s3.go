// Package s3 is the store for Amazon S3 and for servers that speak its protocol, such as MinIO.
package s3

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/environ"
	"github.com/lakemerge/lakemerge/storage/internal/failure"
)

// defaultRegion is where a request starts if none is configured. The first reply corrects it.
const defaultRegion = "us-east-1"

// limits bound the time and the memory that a store takes.
type limits struct {
	attempts int           // of one request
	backoff  time.Duration // before the second attempt; it doubles from there
	stall    time.Duration // without a byte in either direction
	partSize int64         // of an upload, and of a read that is split
}

var defaultLimits = limits{attempts: 8, backoff: 100 * time.Millisecond, stall: 30 * time.Second, partSize: 8 << 20}

var bucketName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{1,254}$`)

type store struct {
	client      *awss3.Client
	credentials *credentialSource
	bucket      string
	endpoint    string // empty for Amazon's own
	env         environ.Prefix
	limits      limits
	checksums   bool

	region            atomic.Pointer[string]
	conditionsChecked atomic.Bool
	uploads           chan struct{} // a place for each part in flight, shared by all writers
}

// New returns the store of one bucket. It sends no request.
func New(cfg aws.Config, bucket string) (storage.Store, error) {
	s, err := newStore(cfg, bucket, defaultLimits)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func newStore(cfg aws.Config, bucket string, limits limits) (*store, error) {
	if err := checkBucket(bucket); err != nil {
		return nil, err
	}
	s := &store{bucket: bucket, limits: limits, uploads: make(chan struct{}, partsInFlight)}
	s.credentials = &credentialSource{inner: cfg.Credentials}
	s.env, _ = configSource[environ.Prefix](cfg)
	s.client = awss3.NewFromConfig(cfg, s.configure)
	if err := checkEndpoint(s.endpoint); err != nil {
		return nil, failure.Reword(err, s.env.Spell)
	}
	// Amazon honours conditional writes; any other server has to show that it does.
	s.conditionsChecked.Store(s.endpoint == "")
	return s, nil
}

func (s *store) configure(o *awss3.Options) {
	if o.Region == "" {
		o.Region = defaultRegion
	}
	s.region.Store(new(o.Region))
	s.endpoint = aws.ToString(o.BaseEndpoint)
	s.checksums = o.RequestChecksumCalculation != aws.RequestChecksumCalculationWhenRequired
	if o.RetryMaxAttempts > 0 {
		s.limits.attempts = o.RetryMaxAttempts
	}
	o.UsePathStyle = s.endpoint != ""
	o.Credentials = s.credentials
	o.Logger = logging.Nop{}
	o.Retryer = s.limits.retryer()
	o.HTTPClient = s.limits.guard(o.HTTPClient)
	// Writers sum their bytes as they arrive, which spares the SDK a pass of its own.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
}

func checkBucket(bucket string) error {
	switch {
	case strings.ContainsAny(bucket, ":@"): // Not quoted: it may hold a secret.
		return failure.New(storage.ErrConfig,
			"an S3 URI has the form s3://BUCKET/PATH; give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server in AWS_ENDPOINT_URL")
	case !bucketName.MatchString(bucket):
		return failure.New(storage.ErrConfig, "%q is not a bucket name; an S3 URI has the form s3://BUCKET/PATH", bucket)
	case strings.HasSuffix(bucket, "--x-s3"):
		return failure.New(storage.ErrConfig, "%q is a directory bucket, which does not list in order; use a general purpose bucket", bucket)
	}
	return nil
}

func checkEndpoint(endpoint string) error {
	if endpoint == "" {
		return nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return failure.New(storage.ErrConfig, "the S3 endpoint is malformed; set AWS_ENDPOINT_URL to http://HOST:PORT or https://HOST, without keys")
	}
	return nil
}

func (s *store) URI(path string) string {
	if path == "" {
		return "s3://" + s.bucket
	}
	return "s3://" + s.bucket + "/" + path
}

func (s *store) Stat(ctx context.Context, path string) (storage.Info, error) {
	if path == "" {
		_, err := s.hasFolder(ctx, path)
		return storage.Info{IsDir: true}, err
	}
	file, headErr := s.head(ctx, path)
	unclear := errors.Is(headErr, fs.ErrNotExist) || errors.Is(headErr, fs.ErrPermission) || errors.Is(headErr, storage.ErrConfig)
	if !unclear && (headErr != nil || file.Size > 0) {
		return file, headErr
	}
	// A refused HEAD gives no reason, where a listing does; a policy may cover "in/*" and
	// not "in"; and some tools mark a folder with an empty object of its name.
	found, err := s.hasFolder(ctx, path)
	switch {
	case found:
		return storage.Info{Path: path, IsDir: true}, nil
	case err != nil && headErr != nil:
		return storage.Info{}, err
	}
	return file, headErr
}

func (s *store) head(ctx context.Context, path string) (storage.Info, error) {
	out, err := send(ctx, s, s.client.HeadObject, &awss3.HeadObjectInput{Bucket: &s.bucket, Key: &path})
	if err != nil {
		return storage.Info{}, s.explain(reading, path, err)
	}
	return storage.Info{Path: path, Size: aws.ToInt64(out.ContentLength), Modified: aws.ToTime(out.LastModified), Version: version(out.ETag)}, nil
}

func (s *store) Delete(ctx context.Context, path string) error {
	_, err := send(ctx, s, s.client.DeleteObject, &awss3.DeleteObjectInput{Bucket: &s.bucket, Key: &path})
	if errorCode(err) == "NoSuchKey" {
		return nil
	}
	return s.explain(deleting, path, err)
}

// version drops an ETag's quotes, which some servers leave out of listings.
func version(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }
