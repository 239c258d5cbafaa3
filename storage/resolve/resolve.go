// Package resolve finds the store that serves a path or a URI.
package resolve

import (
	"context"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/environ"
	"github.com/lakemerge/lakemerge/storage/internal/failure"
	"github.com/lakemerge/lakemerge/storage/local"
	"github.com/lakemerge/lakemerge/storage/s3"
)

// A scheme has two letters or more, so a Windows drive is not one. One slash is enough,
// lest a mistyped or cleaned "s3:/lake" become a local folder.
var schemePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+):/`)

// FromEnvironment returns a resolver for local paths and for file://, s3:// and s3a:// URIs.
// It reads the AWS configuration when it first meets a bucket, and keeps one client for each.
// A file URI is percent-decoded; the key in an S3 URI is taken as it is written.
func FromEnvironment() storage.Resolver {
	return (&resolver{buckets: map[string]storage.Store{}}).resolve
}

// ForSources returns the resolver for a job's sources. It is [FromEnvironment], except for a cloud of which any
// variable is set with the prefix LAKEMERGE_SOURCE_, as in LAKEMERGE_SOURCE_AWS_ENDPOINT_URL. There the prefixed
// variables name the server and the credentials, and the table's keys are sent to no other server than the table's.
func ForSources() storage.Resolver {
	return (&resolver{env: sourcePrefix, buckets: map[string]storage.Store{}}).resolve
}

const sourcePrefix = "LAKEMERGE_SOURCE_"

type resolver struct {
	env     environ.Prefix
	mu      sync.Mutex
	aws     *aws.Config
	buckets map[string]storage.Store
}

func (r *resolver) resolve(ctx context.Context, uri string) (storage.Location, error) {
	match := schemePattern.FindStringSubmatch(uri)
	if match == nil {
		return local.Locate(uri)
	}
	scheme, rest := strings.ToLower(match[1]), uri[len(match[1])+1:]
	switch scheme {
	case "file":
		return locateFile(rest)
	case "s3", "s3a":
		return r.locateObject(ctx, scheme, rest)
	}
	// Only the scheme is quoted: the rest may hold a token.
	return storage.Location{}, failure.New(storage.ErrConfig, "%s:// is not supported; use a local path, file:// or s3://", scheme)
}

func locateFile(rest string) (storage.Location, error) {
	if authority, ok := strings.CutPrefix(rest, "//"); ok {
		host, below, _ := strings.Cut(authority, "/")
		if host != "" && !strings.EqualFold(host, "localhost") {
			return storage.Location{}, failure.New(storage.ErrConfig, "a file URI has three slashes and an absolute path, as in file:///data/orders")
		}
		rest = "/" + below
	}
	if decoded, err := url.PathUnescape(rest); err == nil {
		rest = decoded
	}
	if filepath.VolumeName(rest[1:]) != "" { // file:///C:/data
		rest = rest[1:]
	}
	return local.Locate(rest)
}

func (r *resolver) locateObject(ctx context.Context, scheme, rest string) (storage.Location, error) {
	rest, ok := strings.CutPrefix(rest, "//")
	if !ok {
		return storage.Location{}, failure.New(storage.ErrConfig, "an S3 URI has two slashes, as in %s://BUCKET/PATH", scheme)
	}
	bucket, key, _ := strings.Cut(rest, "/")
	store, err := r.bucket(ctx, bucket)
	if err != nil {
		return storage.Location{}, err
	}
	return storage.Location{Store: store, Path: path.Clean("/" + key)[1:]}, nil
}

func (r *resolver) bucket(ctx context.Context, name string) (storage.Store, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if store, ok := r.buckets[name]; ok {
		return store, nil
	}
	if r.aws == nil {
		cfg, err := r.loadAWS(ctx)
		if err != nil {
			return nil, err
		}
		r.aws = &cfg
	}
	store, err := s3.New(*r.aws, name)
	if err == nil {
		r.buckets[name] = store
	}
	return store, err
}

func (r *resolver) loadAWS(ctx context.Context) (aws.Config, error) {
	if r.env != "" && r.env.Covers("AWS_") {
		return s3.LoadPrefixedConfig(ctx, string(r.env))
	}
	return s3.LoadConfig(ctx)
}
