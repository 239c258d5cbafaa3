package s3

import (
	"context"
	"io/fs"
	"sync"
	"time"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/lakemerge/lakemerge/storage"
)

const (
	// partsInFlight bounds the uploads of all of a store's writers together.
	partsInFlight = 8
	// partsPerSize is how many parts go up before their size doubles. S3 takes 10,000 in all.
	partsPerSize = 1000
)

// Create returns a writer that holds at most one part, 8 MiB for a file's first 8,000 MiB.
// A file that fits in it takes one request.
func (s *store) Create(ctx context.Context, path string) (storage.Writer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	return &writer{ctx: ctx, stop: stop, store: s, path: path, filling: &part{}}, nil
}

type writer struct {
	ctx   context.Context // its cause is the first failure, or fs.ErrClosed
	stop  context.CancelCauseFunc
	store *store
	path  string

	filling  *part
	size     int64
	uploadID *string
	parts    []*types.CompletedPart // each filled in by its upload
	uploads  sync.WaitGroup

	mayExist bool // a request that makes the object visible was sent
	ended    bool
}

func (w *writer) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		limit := w.store.limits.partSize << (len(w.parts) / partsPerSize)
		if w.filling.size == limit {
			w.sendPart()
		}
		if w.ctx.Err() != nil {
			return done, w.failure()
		}
		n := int(min(int64(len(p)-done), limit-w.filling.size))
		w.filling.append(p[done : done+n])
		done, w.size = done+n, w.size+int64(n)
	}
	return len(p), nil
}

func (w *writer) failure() error { return w.store.explain(writing, w.path, context.Cause(w.ctx)) }

// sendPart starts the upload of the part being filled, once there is room for it. A failure stops the writer.
func (w *writer) sendPart() {
	if err := w.begin(); err != nil {
		w.stop(err)
		return
	}
	select {
	case w.store.uploads <- struct{}{}:
	case <-w.ctx.Done():
		return
	}
	content, record := w.filling, &types.CompletedPart{PartNumber: new(int32(len(w.parts) + 1))}
	w.filling, w.parts = &part{}, append(w.parts, record)
	w.uploads.Go(func() {
		defer func() { <-w.store.uploads }()
		if err := w.upload(content.payload(), record); err != nil {
			w.stop(err)
			return
		}
		content.release()
	})
}

func (w *writer) begin() error {
	if w.uploadID != nil || w.ctx.Err() != nil {
		return w.ctx.Err()
	}
	in := &awss3.CreateMultipartUploadInput{Bucket: &w.store.bucket, Key: &w.path}
	if w.store.checksums {
		in.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	}
	out, err := send(w.ctx, w.store, w.store.client.CreateMultipartUpload, in)
	if err == nil {
		w.uploadID = out.UploadId
	}
	return err
}

func (w *writer) upload(content payload, record *types.CompletedPart) error {
	s := w.store
	record.ChecksumCRC32 = s.checksum(content)
	in := &awss3.UploadPartInput{
		Bucket: &s.bucket, Key: &w.path, UploadId: w.uploadID, PartNumber: record.PartNumber,
		Body: content.body(), ContentLength: &content.size, ChecksumCRC32: record.ChecksumCRC32,
	}
	// The upload's start settled the region and the permission, so no round trip asks before the body goes.
	out, err := s.client.UploadPart(w.ctx, in, s.skipPayloadHash, func(o *awss3.Options) {
		o.Region, o.ContinueHeaderThresholdBytes = *s.region.Load(), -1
	})
	if err == nil {
		record.ETag = out.ETag
	}
	return err
}

func (w *writer) Finish() (storage.Info, error) {
	if w.uploadID != nil {
		w.sendPart()
		w.uploads.Wait()
	}
	if w.ctx.Err() != nil {
		return storage.Info{}, w.failure()
	}
	w.mayExist = true
	etag, err := w.publish()
	if err != nil {
		w.stop(err)
		return storage.Info{}, w.failure()
	}
	w.ended = true
	w.stop(fs.ErrClosed)
	return storage.Info{Path: w.path, Size: w.size, Modified: time.Now(), Version: version(etag)}, nil
}

func (w *writer) publish() (etag *string, _ error) {
	if w.uploadID != nil {
		return w.complete()
	}
	out, err := w.store.put(w.ctx, w.path, w.filling.payload(), nil)
	if err != nil {
		return nil, err
	}
	w.filling.release()
	return out.ETag, nil
}

func (w *writer) complete() (etag *string, _ error) {
	s := w.store
	parts := make([]types.CompletedPart, len(w.parts))
	for i, part := range w.parts {
		parts[i] = *part
	}
	out, err := send(w.ctx, s, s.client.CompleteMultipartUpload, &awss3.CompleteMultipartUploadInput{
		Bucket: &s.bucket, Key: &w.path, UploadId: w.uploadID, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	if err == nil {
		return out.ETag, nil
	}
	if errorCode(err) == "NoSuchUpload" { // An earlier attempt may have landed with its reply lost.
		if info, headErr := s.head(w.ctx, w.path); headErr == nil && info.Size == w.size {
			return &info.Version, nil
		}
	}
	return nil, err
}

func (w *writer) Abort() {
	if w.ended {
		return
	}
	w.ended = true
	w.stop(fs.ErrClosed)
	w.uploads.Wait() // A part that landed after the abort would be stored and billed.
	ctx, cancel := cleanupContext(w.ctx)
	defer cancel()
	s := w.store
	if w.uploadID != nil {
		_, _ = send(ctx, s, s.client.AbortMultipartUpload, &awss3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: &w.path, UploadId: w.uploadID})
	}
	if w.mayExist {
		_ = s.Delete(ctx, w.path)
	}
}
