// Package object builds a store on the few requests that every object service has. It owns what S3,
// Azure and GCS share: folders, the order of listings, resumed reads, uploads in parts, deadlines,
// and the reading of environment variables.
package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lakemerge/lakemerge/storage"
)

// A Service makes the requests of one bucket or container, each with its retries. Its errors are
// classed as package storage says, hold no secret, and leave naming the path to the caller.
type Service interface {
	URI(path string) string
	// Head describes an object, or a folder's own entry.
	Head(ctx context.Context, path string) (storage.Info, error)
	// Pages yields each reply's objects and folders by their full keys. A folder's may end in a
	// slash.
	Pages(ctx context.Context, query Query) iter.Seq2[[]storage.Info, error]
	// Fetch starts to read an object, of the given version if that is set.
	Fetch(ctx context.Context, path, version string, span Span) (Download, error)
	// Put writes an object in one request.
	Put(ctx context.Context, path string, content Payload, ifAbsent bool) (version string, err error)
	// Begin starts an object that is written in parts. With ifAbsent, others may write that name too.
	Begin(ctx context.Context, path string, ifAbsent bool) (Upload, error)
	// Delete removes an object, if it is of the given version, that is empty, or the server cannot tell.
	Delete(ctx context.Context, path, version string) error
}

// A Query asks for the keys that start with a prefix.
type Query struct {
	Prefix string
	// After is empty or starts with Prefix. The service may leave out keys up to it.
	After     string
	Recursive bool
	// PageSize is 0 for the service's largest.
	PageSize int32
}

// A Span is a range of bytes. The zero value is a whole object.
type Span struct{ Offset, Length int64 }

// String formats the span as HTTP does, with its last byte.
func (s Span) String() string { return fmt.Sprintf("%d-%d", s.Offset, s.Offset+s.Length-1) }

// A Download is a reply whose body is still to be read. Headers that it lacked are nil or empty.
type Download struct {
	Body         io.ReadCloser
	Version      string
	Length       *int64
	ContentRange *string
}

// An Upload is an object that is not visible yet. Its parts are numbered from 0, and sent
// concurrently unless the service takes PartsInOrder.
type Upload interface {
	Send(ctx context.Context, number int, content Payload) error
	// Complete makes the object visible. With PartsInOrder it gets the last part, in place of Send.
	Complete(ctx context.Context, parts int, size int64, last Payload) (version string, err error)
	// Abort frees the parts as far as it can, and leaves an older object of the same name alone.
	Abort(ctx context.Context)
}

// Options hold what differs between services.
type Options struct {
	Limits
	// HonoursConditions skips the test that the server refuses to create an object twice.
	HonoursConditions bool
	// SlashMaySortFirst says that a recursive listing may bring "a/b" before "a-b".
	SlashMaySortFirst bool
	// PartsInOrder says that an upload takes one part at a time, and ends with its last.
	PartsInOrder bool
}

type store struct {
	service Service
	Options
	conditionsChecked atomic.Bool
	uploads           chan struct{} // a slot for each part in flight, shared by all writers
}

// New returns the store on a service.
func New(service Service, opts Options) storage.Store {
	s := &store{service: service, Options: opts, uploads: make(chan struct{}, opts.partsInFlight())}
	s.conditionsChecked.Store(opts.HonoursConditions)
	return s
}

func (s *store) URI(path string) string { return s.service.URI(path) }

func (s *store) explain(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", verb, s.URI(path), err)
}

func isRefusal(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, storage.ErrConfig)
}

func (s *store) Stat(ctx context.Context, path string) (storage.Info, error) {
	if path == "" {
		_, err := s.hasFolder(ctx, path)
		return storage.Info{IsDir: true}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var listing sync.WaitGroup
	defer listing.Wait()
	defer cancel()
	hasFolder := sync.OnceValues(func() (bool, error) { return s.hasFolder(ctx, path) })
	if !strings.Contains(path[strings.LastIndex(path, "/")+1:], ".") {
		// A name without a dot is mostly a folder's, so asking both at once spares a round trip.
		listing.Go(func() { _, _ = hasFolder() })
	}
	file, headErr := s.service.Head(ctx, path)
	headErr = s.explain("read", path, headErr)
	unclear := errors.Is(headErr, fs.ErrNotExist) || isRefusal(headErr)
	if !unclear && (headErr != nil || file.Size > 0 || file.IsDir) {
		return file, headErr
	}
	// A refused HEAD gives no reason, where a listing does; a policy may cover "in/*" and
	// not "in"; and some tools mark a folder with an empty object of its name.
	found, err := hasFolder()
	switch {
	case found:
		return storage.Info{Path: path, IsDir: true}, nil
	case err != nil && (headErr != nil || !isRefusal(err)):
		return storage.Info{}, err
	}
	return file, headErr
}

func (s *store) Delete(ctx context.Context, path string) error {
	return s.explain("delete", path, s.service.Delete(ctx, path, ""))
}

// DeleteIfUnchanged looks first, since MinIO ignores the condition, and in S3 the same bytes that
// are written again keep their version.
func (s *store) DeleteIfUnchanged(ctx context.Context, file storage.Info) error {
	now, err := s.service.Head(ctx, file.Path)
	switch {
	case err != nil:
	case !now.IsSameAs(file):
		err = storage.ErrChanged
	default:
		err = s.service.Delete(ctx, file.Path, file.Version)
	}
	return s.explain("delete", file.Path, err)
}
