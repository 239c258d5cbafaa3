package s3

import (
	"bytes"
	"context"
	"crypto/rand"
	"hash/crc32"
	"net/http"
	"path"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
)

// probePrefix starts the name of the short-lived object that tests conditional writes.
const probePrefix = ".lakemerge-probe-"

func (s *store) Put(ctx context.Context, path string, data []byte) error {
	_, err := s.put(ctx, path, payloadOf(data), nil)
	return s.explain(writing, path, err)
}

func (s *store) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	if !s.conditionsChecked.Load() {
		removed, err := s.checkConditions(ctx, path)
		defer func() { <-removed }()
		if err != nil {
			return s.explain(writing, path, err)
		}
	}
	return s.explain(writing, path, s.putIfAbsent(ctx, path, data))
}

func (s *store) putIfAbsent(ctx context.Context, path string, data []byte) error {
	_, err := s.put(ctx, path, payloadOf(data), new("*"))
	if status(err) == http.StatusNotImplemented {
		return errNoConditions
	}
	return err
}

// checkConditions creates one object twice, beside the file about to be written, and expects
// a refusal. The object is removed while the caller goes on; the channel closes when that is done.
func (s *store) checkConditions(ctx context.Context, beside string) (<-chan struct{}, error) {
	dir, _ := path.Split(beside)
	probe := dir + probePrefix + rand.Text()
	err := s.putIfAbsent(ctx, probe, nil)
	if err == nil {
		err = s.putIfAbsent(ctx, probe, nil)
	}
	switch {
	case err == nil:
		err = errNoConditions
	case status(err) == http.StatusPreconditionFailed:
		err = nil
		s.conditionsChecked.Store(true)
	}
	removed := make(chan struct{})
	go func() {
		defer close(removed)
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_ = s.Delete(ctx, probe) // An empty hidden object does no harm.
	}()
	return removed, err
}

func payloadOf(data []byte) payload {
	return payload{bytes.NewReader(data), int64(len(data)), crc32.ChecksumIEEE(data)}
}

func (s *store) put(ctx context.Context, path string, content payload, ifNoneMatch *string) (*awss3.PutObjectOutput, error) {
	operation := func(ctx context.Context, in awss3.PutObjectInput, opts ...option) (*awss3.PutObjectOutput, error) {
		in.Body = content.body() // A fresh one for each region that is tried.
		return s.client.PutObject(ctx, &in, opts...)
	}
	in := awss3.PutObjectInput{
		Bucket: &s.bucket, Key: &path, ContentLength: &content.size, ChecksumCRC32: s.checksum(content), IfNoneMatch: ifNoneMatch,
	}
	return send(ctx, s, operation, in, s.skipPayloadHash)
}

func (s *store) checksum(content payload) *string {
	if !s.checksums {
		return nil
	}
	return content.checksum()
}

// skipPayloadHash leaves a body's integrity to its CRC, which is in a signed header.
// Without TLS the SDK would otherwise hash every byte with SHA-256, and the server again.
func (s *store) skipPayloadHash(o *awss3.Options) {
	if s.checksums {
		o.APIOptions = append(o.APIOptions, v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
	}
}
