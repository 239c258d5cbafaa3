// Package azure is the store for Azure Blob Storage and Data Lake Storage Gen2, and for Azurite.
// It speaks the blob protocol to accounts with and without a hierarchical namespace.
package azure

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

type service struct {
	address
	client *container.Client
	limits object.Limits
	env    object.Env
	key    string
	tokens tokenSource
}

// New returns the store of one container, named as in a URI: "CONTAINER" or
// "CONTAINER@ACCOUNT.dfs.core.windows.net". It sends no request.
func New(cfg Config, container string) (storage.Store, error) {
	client := object.DefaultLimits.NewClient(cfg.Proxy)
	store, err := newStore(cfg, container, object.DefaultLimits, client)
	if err != nil {
		return nil, cfg.env.PrefixError(err)
	}
	return store, nil
}

func newStore(
	cfg Config, authority string, limits object.Limits, transport policy.Transporter,
) (storage.Store, error) {
	at, err := cfg.locate(authority)
	if err != nil {
		return nil, err
	}
	s := &service{
		address: at,
		limits:  limits,
		env:     cfg.env,
		key:     cfg.Key,
		tokens:  tokenSource{inner: cfg.Credential},
	}
	if s.client, err = s.connect(clientOptions(object.ExpectContinue(transport))); err != nil {
		return nil, err
	}
	opts := object.Options{Limits: limits, HonoursConditions: !at.custom, SlashMaySortFirst: true}
	return object.New(s, opts), nil
}

func (s *service) connect(options *container.ClientOptions) (*container.Client, error) {
	root := s.endpoint + "/" + url.PathEscape(s.container)
	named, _ := s.tokens.inner.(identity)
	switch {
	case s.key != "":
		key, err := container.NewSharedKeyCredential(s.name, s.key)
		if err != nil {
			return nil, storage.Errorf(storage.ErrConfig,
				"the account key is not base64; "+
					"copy all of it into AZURE_STORAGE_ACCOUNT_KEY or the connection string")
		}
		return container.NewClientWithSharedKeyCredential(root, key, options)
	case s.sas != nil:
		return container.NewClientWithNoCredential(root+"?"+s.sas.Encode(), options)
	case s.tokens.inner == nil:
		return container.NewClientWithNoCredential(root, options)
	case !strings.HasPrefix(root, "https:"), named.inherited && s.custom:
		// A token opens every account that its identity may use.
		return nil, storage.Errorf(storage.ErrConfig,
			"no credentials are set for %s, and this machine's identity is not sent there; %s",
			s.endpoint, credentialsAdvice)
	}
	return container.NewClient(root, &s.tokens, options)
}

// URI leaves the endpoint out, so that a file keeps its name behind a private link or on another
// port.
func (s *service) URI(path string) string {
	root := "abfss://" + s.container + "@" + s.host("dfs")
	if path == "" {
		return root
	}
	return root + "/" + path
}

func (s *service) Head(ctx context.Context, path string) (storage.Info, error) {
	out, err := send(ctx, s, reading, func() (blob.GetPropertiesResponse, error) {
		return s.client.NewBlobClient(path).GetProperties(ctx, nil)
	})
	if err != nil {
		return storage.Info{}, err
	}
	return describeBlob(path, out.Metadata, container.BlobProperties{
		ContentLength: out.ContentLength, LastModified: out.LastModified, ETag: out.ETag,
	}), nil
}

func describeBlob(path string, metadata map[string]*string, props container.BlobProperties) storage.Info {
	if marksFolder(metadata) || valueOf(props.ResourceType) == "directory" {
		return storage.Info{Path: path, IsDir: true}
	}
	return storage.Info{
		Path:     path,
		Size:     valueOf(props.ContentLength),
		Modified: valueOf(props.LastModified),
		Version:  object.Version(props.ETag),
	}
}

// marksFolder knows the entries of a hierarchical namespace, and those that Hadoop and BlobFuse
// write in a flat one.
func marksFolder(metadata map[string]*string) bool {
	for name, value := range metadata {
		if strings.EqualFold(name, "hdi_isfolder") && strings.EqualFold(valueOf(value), "true") {
			return true
		}
	}
	return false
}

func (s *service) Fetch(ctx context.Context, path, version string, span object.Span) (object.Download, error) {
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: span.Offset, Count: span.Length}}
	if version != "" {
		etag := azcore.ETag(`"` + version + `"`)
		options.AccessConditions = conditions(blob.ModifiedAccessConditions{IfMatch: &etag})
	}
	out, err := send(ctx, s, reading, func() (blob.DownloadStreamResponse, error) {
		return s.client.NewBlobClient(path).DownloadStream(ctx, options)
	})
	switch {
	case err != nil:
		return object.Download{}, err
	case out.Body == nil: // The SDK takes a 304 for a success.
		return object.Download{}, errors.New(
			"the server sent no content; check the proxies in front of it")
	case marksFolder(out.Metadata):
		_ = out.Body.Close()
		return object.Download{}, storage.Errorf(fs.ErrNotExist, "it is a folder, not a file")
	}
	return object.Download{
		Body:         out.Body,
		Version:      object.Version(out.ETag),
		Length:       out.ContentLength,
		ContentRange: out.ContentRange,
	}, nil
}

func conditions(on blob.ModifiedAccessConditions) *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &on}
}

// Delete also removes the entry of an empty folder. It never removes a file's folders, which may
// carry access rules.
func (s *service) Delete(ctx context.Context, path, version string) error {
	var options blob.DeleteOptions
	if version != "" {
		options.AccessConditions = conditions(blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(`"` + version + `"`))})
	}
	_, err := send(ctx, s, deleting, func() (blob.DeleteResponse, error) {
		return s.client.NewBlobClient(path).Delete(ctx, &options)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
