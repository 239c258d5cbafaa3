// Package resolve finds the store that serves a path or a URI.
package resolve

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/azure"
	"github.com/lakemerge/lakemerge/storage/gcs"
	"github.com/lakemerge/lakemerge/storage/local"
	"github.com/lakemerge/lakemerge/storage/s3"
)

// A scheme has two letters or more, so a Windows drive is not one. One slash is enough,
// so that a mistyped or cleaned "s3:/lake" does not become a local folder.
var schemePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+):/`)

// FromEnvironment returns a resolver for local paths and for file://, s3://, s3a://, gs://, az://,
// abfs://, abfss://, wasb:// and wasbs:// URIs. It reads a cloud's configuration when it first meets
// a bucket or a container there, and keeps one client for each. A file URI is percent-decoded; the
// path in any other is taken as it is written.
func FromEnvironment() storage.Resolver {
	return (&resolver{stores: map[string]storage.Store{}}).resolve
}

// ForSources returns the resolver for a job's sources. It is [FromEnvironment], except for a cloud
// of which any variable is set with the prefix LAKEMERGE_SOURCE_, as in
// LAKEMERGE_SOURCE_AWS_ENDPOINT_URL. There the prefixed variables name the server and the
// credentials, and the table's keys are sent to no other server than the table's.
func ForSources() storage.Resolver {
	return (&resolver{prefix: sourcePrefix, stores: map[string]storage.Store{}}).resolve
}

const sourcePrefix = "LAKEMERGE_SOURCE_"

type resolver struct {
	prefix string
	mu     sync.Mutex
	aws    *aws.Config
	azure  *azure.Config
	google *gcs.Config
	stores map[string]storage.Store // by the URI of their root
}

func (r *resolver) resolve(ctx context.Context, uri string) (storage.Location, error) {
	match := schemePattern.FindStringSubmatch(uri)
	if match == nil {
		return locatePath(uri)
	}
	scheme, rest := strings.ToLower(match[1]), uri[len(match[1])+1:]
	switch scheme {
	case "file":
		return locateFile(rest)
	case "s3", "s3a":
		return r.locateObject(scheme, rest, func(bucket string) (storage.Store, error) {
			return r.bucket(ctx, bucket)
		})
	case "gs":
		return r.locateObject(scheme, rest, func(bucket string) (storage.Store, error) {
			return r.googleBucket(ctx, bucket)
		})
	case "az", "abfs", "abfss", "wasb", "wasbs":
		return r.locateObject(scheme, rest, r.container)
	}
	// Only the scheme is quoted: the rest may hold a token.
	return storage.Location{}, storage.Errorf(storage.ErrConfig,
		"%s:// is not supported; use a local path, file://, s3://, gs://, az:// or abfss://", scheme)
}

// embeddedScheme finds a URI behind a quote, a space or a folder.
var embeddedScheme = regexp.MustCompile(`[a-zA-Z0-9]{2}://`)

// locatePath refuses what is meant to be elsewhere, so that a load does not succeed in a new local
// folder of that name. Where that folder is there already, it is taken to be meant.
func locatePath(name string) (storage.Location, error) {
	if at := embeddedScheme.FindStringIndex(name); at != nil && !exists(name[:at[1]]) {
		return storage.Location{}, storage.Errorf(storage.ErrConfig,
			"the URI %q does not start with its scheme; remove what stands before that",
			storage.Redact(name))
	}
	if strings.HasPrefix(name, "~/") && !exists("~") {
		return storage.Location{}, storage.Errorf(storage.ErrConfig,
			"%q starts with ~, which no shell has replaced; give the home folder's path", name)
	}
	return local.Locate(name)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func locateFile(rest string) (storage.Location, error) {
	if authority, ok := strings.CutPrefix(rest, "//"); ok {
		host, below, _ := strings.Cut(authority, "/")
		if host != "" && !strings.EqualFold(host, "localhost") {
			return storage.Location{}, storage.Errorf(storage.ErrConfig,
				"a file URI has three slashes and an absolute path, as in file:///data/orders")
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

func (r *resolver) locateObject(
	scheme, rest string, open func(authority string) (storage.Store, error),
) (storage.Location, error) {
	rest, ok := strings.CutPrefix(rest, "//")
	if !ok {
		return storage.Location{}, storage.Errorf(storage.ErrConfig,
			"a URI has two slashes, as in %s://NAME/PATH", scheme)
	}
	// Taken as part of a name, a signature would end up in messages and in the table's log.
	if storage.Redact(rest) != rest {
		return storage.Location{}, storage.Errorf(storage.ErrConfig,
			"the %s:// URI holds a signature or a key; "+
				"leave that out, and set AZURE_STORAGE_SAS_TOKEN for Azure, "+
				"GOOGLE_APPLICATION_CREDENTIALS for GCS, "+
				"or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for S3",
			scheme)
	}
	authority, key, _ := strings.Cut(rest, "/")
	r.mu.Lock()
	defer r.mu.Unlock()
	store, err := open(authority)
	if err != nil {
		return storage.Location{}, err
	}
	root := store.URI("")
	if _, known := r.stores[root]; !known {
		r.stores[root] = store
	}
	return storage.Location{Store: r.stores[root], Path: path.Clean("/" + key)[1:]}, nil
}

func (r *resolver) bucket(ctx context.Context, name string) (storage.Store, error) {
	if r.aws == nil {
		cfg, err := r.loadAWS(ctx)
		if err != nil {
			return nil, err
		}
		r.aws = &cfg
	}
	return s3.New(*r.aws, name)
}

func (r *resolver) loadAWS(ctx context.Context) (aws.Config, error) {
	if prefix := r.prefixFor("AWS_"); prefix != "" {
		return s3.LoadPrefixedConfig(ctx, prefix)
	}
	return s3.LoadConfig(ctx)
}

func (r *resolver) container(authority string) (storage.Store, error) {
	if r.azure == nil {
		cfg, err := azure.LoadConfig(r.prefixFor("AZURE_"))
		if err != nil {
			return nil, err
		}
		r.azure = &cfg
	}
	return azure.New(*r.azure, authority)
}

func (r *resolver) googleBucket(ctx context.Context, name string) (storage.Store, error) {
	if r.google == nil {
		cfg, err := gcs.LoadConfig(cmp.Or(r.prefixFor("GOOGLE_"), r.prefixFor("STORAGE_EMULATOR_HOST")))
		if err != nil {
			return nil, err
		}
		r.google = &cfg
	}
	return gcs.New(ctx, *r.google, name)
}

// prefixFor is empty unless a variable of the cloud is set behind the resolver's prefix.
func (r *resolver) prefixFor(cloud string) string {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if value != "" && strings.HasPrefix(name, r.prefix+cloud) {
			return r.prefix
		}
	}
	return ""
}
