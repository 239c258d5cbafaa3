// Package gcs is the store for Google Cloud Storage and its emulators. It speaks the JSON API, and
// a file's version is its generation.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/option"
	api "google.golang.org/api/storage/v1"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

const (
	googleEndpoint = "https://storage.googleapis.com"
	objectFields   = "name,size,updated,generation,crc32c"
)

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$`)

// silent replaces the library's logger, which a variable can make print tokens.
var silent = slog.New(slog.DiscardHandler)

type service struct {
	objects  *api.ObjectsService
	client   *http.Client
	signer   *signer
	bucket   string
	endpoint string
	env      object.Env
	limits   object.Limits
}

// New returns the store of one bucket. It sends no request.
func New(ctx context.Context, cfg Config, bucket string) (storage.Store, error) {
	store, err := newStore(ctx, cfg, bucket, object.DefaultLimits)
	if err != nil {
		return nil, cfg.env.PrefixError(err)
	}
	return store, nil
}

func newStore(ctx context.Context, cfg Config, bucket string, limits object.Limits) (storage.Store, error) {
	if err := cmp.Or(checkBucket(bucket), cfg.checkEndpoint()); err != nil {
		return nil, err
	}
	s := &service{bucket: bucket, endpoint: cfg.endpoint(), env: cfg.env, limits: limits}
	sender := limits.NewClient(cfg.Proxy)
	s.signer = &signer{
		inner:        asStored{object.ExpectContinue(sender)},
		credentials:  cfg.Credentials,
		quotaProject: cfg.QuotaProject,
	}
	s.client = &http.Client{Transport: s.signer, CheckRedirect: sender.CheckRedirect}
	library, err := api.NewService(ctx,
		option.WithHTTPClient(s.client),
		option.WithEndpoint(s.endpoint+"/storage/v1/"),
		option.WithLogger(silent))
	if err != nil {
		return nil, storage.Errorf(storage.ErrConfig, "set up Google's client: %v", err)
	}
	s.objects = library.Objects
	opts := object.Options{Limits: limits, HonoursConditions: cfg.isGoogle(), PartsInOrder: true}
	return object.New(s, opts), nil
}

func checkBucket(bucket string) error {
	switch {
	case strings.ContainsAny(bucket, ":@"): // Not quoted: it may hold a secret.
		return storage.Errorf(storage.ErrConfig,
			"a GCS URI has the form gs://BUCKET/PATH; "+
				"give a key file in GOOGLE_APPLICATION_CREDENTIALS, "+
				"and an emulator in STORAGE_EMULATOR_HOST")
	case !bucketName.MatchString(bucket):
		return storage.Errorf(storage.ErrConfig,
			"%q is not a bucket name; a GCS URI has the form gs://BUCKET/PATH", bucket)
	}
	return nil
}

func (s *service) URI(path string) string {
	if path == "" {
		return "gs://" + s.bucket
	}
	return "gs://" + s.bucket + "/" + path
}

func (s *service) Head(ctx context.Context, path string) (storage.Info, error) {
	found, err := s.metadata(ctx, path)
	if err != nil {
		return storage.Info{}, err
	}
	return describe(found), nil
}

func (s *service) metadata(ctx context.Context, path string) (*api.Object, error) {
	return send(ctx, s, reading, func() (*api.Object, error) {
		return whole(s.objects.Get(s.bucket, path).Fields(objectFields).Context(ctx).Do())
	})
}

// whole fails on a success that describes no object, as a wrong server's may.
func whole(found *api.Object, err error) (*api.Object, error) {
	if err == nil && (found == nil || found.Generation == 0) {
		return nil, errForeignReply
	}
	return found, err
}

func describe(o *api.Object) storage.Info {
	updated, _ := time.Parse(time.RFC3339, o.Updated)
	return storage.Info{Path: o.Name, Size: int64(o.Size), Modified: updated, Version: versionOf(o)}
}

func versionOf(o *api.Object) string { return strconv.FormatInt(o.Generation, 10) }

// generationOf gives 0 for a version that is not of this store, and no object has that generation.
func generationOf(version string) int64 {
	generation, _ := strconv.ParseInt(version, 10, 64)
	return generation
}

func (s *service) Delete(ctx context.Context, path, version string) error {
	call := s.objects.Delete(s.bucket, path).Context(ctx)
	if version != "" {
		call.IfGenerationMatch(generationOf(version))
	}
	_, err := send(ctx, s, deleting, func() (struct{}, error) { return struct{}{}, call.Do() })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
