package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/failure"
)

// rangesInFlight is how many requests one long read is spread over at a time.
const rangesInFlight = 4

var errNoRanges = failure.New(storage.ErrConfig, "the server ignores Range; check the proxies in front of it")

func (s *store) Get(ctx context.Context, path string) ([]byte, error) {
	data, err := s.get(ctx, path)
	if err != nil {
		return nil, s.explain(reading, path, err)
	}
	return data, nil
}

func (s *store) get(ctx context.Context, path string) ([]byte, error) {
	out, err := send(ctx, s, s.client.GetObject, &awss3.GetObjectInput{Bucket: &s.bucket, Key: &path})
	if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	if out.ContentLength == nil || *out.ContentLength < 0 {
		return io.ReadAll(out.Body)
	}
	data := make([]byte, *out.ContentLength)
	n, err := io.ReadFull(out.Body, data)
	if err != nil {
		err = s.readRange(ctx, path, version(out.ETag), data[n:], int64(n))
	}
	return data, err
}

func (s *store) Open(ctx context.Context, file storage.Info) (storage.Reader, error) {
	return &reader{ctx, s, file}, ctx.Err()
}

type reader struct {
	ctx   context.Context
	store *store
	file  storage.Info
}

func (r *reader) ReadAt(p []byte, off int64) (int, error) {
	if off < 0 {
		return 0, r.store.explain(reading, r.file.Path, errors.New("negative offset"))
	}
	length := min(int64(len(p)), max(r.file.Size-off, 0))
	group, ctx := errgroup.WithContext(r.ctx)
	group.SetLimit(rangesInFlight)
	for start := int64(0); start < length; start += r.store.limits.partSize {
		piece := p[start:min(start+r.store.limits.partSize, length)]
		group.Go(func() error { return r.store.readRange(ctx, r.file.Path, r.file.Version, piece, off+start) })
	}
	if err := group.Wait(); err != nil {
		return 0, r.store.explain(reading, r.file.Path, err)
	}
	if length < int64(len(p)) {
		return int(length), io.EOF
	}
	return len(p), nil
}

func (r *reader) Close() error { return nil }

// readRange fills p. Where a body is cut it asks for the rest, of the same version.
func (s *store) readRange(ctx context.Context, path, pinned string, p []byte, off int64) error {
	for attempt := 1; ; attempt++ {
		out, err := s.openRange(ctx, path, pinned, off, len(p))
		if err != nil {
			return err
		}
		n, err := io.ReadFull(out.Body, p)
		_ = out.Body.Close()
		if err == nil {
			return nil
		}
		if attempt >= s.limits.attempts {
			// Not wrapped: to a caller, io.ErrUnexpectedEOF would mean a damaged file.
			return fmt.Errorf("the reply broke off %d times (%s); try again later", attempt, err.Error())
		}
		p, off, pinned = p[n:], off+int64(n), version(out.ETag)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(s.limits.delay(attempt)):
		}
	}
}

func (s *store) openRange(ctx context.Context, path, pinned string, off int64, length int) (*awss3.GetObjectOutput, error) {
	span := fmt.Sprintf("%d-%d", off, off+int64(length)-1)
	in := &awss3.GetObjectInput{Bucket: &s.bucket, Key: &path, Range: new("bytes=" + span)}
	if pinned != "" {
		in.IfMatch = new(`"` + pinned + `"`)
	}
	out, err := send(ctx, s, s.client.GetObject, in)
	if err != nil {
		return nil, err
	}
	switch {
	case pinned != "" && out.ETag != nil && version(out.ETag) != pinned: // The server ignored If-Match.
		err = storage.ErrChanged
	case out.ContentRange == nil && off > 0:
		err = errNoRanges
	case out.ContentRange != nil && !strings.HasPrefix(aws.ToString(out.ContentRange), "bytes "+span+"/"): // It is shorter now.
		err = storage.ErrChanged
	default:
		return out, nil
	}
	_ = out.Body.Close()
	return nil, err
}
