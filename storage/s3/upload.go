package s3

import (
	"context"
	"encoding/base64"
	"hash/crc32"
	"io/fs"
	"net/http"
	"sync"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/lakemerge/lakemerge/storage/internal/object"
)

func (s *service) Put(ctx context.Context, path string, content object.Payload, ifAbsent bool) (string, error) {
	operation := func(ctx context.Context, in awss3.PutObjectInput, opts ...option) (*awss3.PutObjectOutput, error) {
		in.Body = content.Body() // A fresh one each time that it is sent.
		return s.client.PutObject(ctx, &in, opts...)
	}
	in := awss3.PutObjectInput{
		Bucket:               &s.bucket,
		Key:                  &path,
		ContentLength:        &content.Size,
		ChecksumCRC32:        s.checksum(content),
		ServerSideEncryption: s.settings.algorithm,
		SSEKMSKeyId:          s.settings.keyID,
		BucketKeyEnabled:     s.settings.bucketKey,
	}
	if ifAbsent {
		in.IfNoneMatch = new("*")
	}
	out, err := send(ctx, s, operation, in, s.skipPayloadHash)
	if ifAbsent && status(err) == http.StatusNotImplemented && !concernsEncryption(err) {
		return "", object.ErrNoConditions
	}
	if err != nil {
		return "", s.explain(writing, err)
	}
	return object.Version(out.ETag), nil
}

func (s *service) checksum(content object.Payload) *string {
	if !s.checksums {
		return nil
	}
	return new(base64.StdEncoding.EncodeToString(content.Sum(crc32.NewIEEE())))
}

// skipPayloadHash leaves a body's integrity to its CRC, which is in a signed header.
// Without TLS the SDK would otherwise hash every byte with SHA-256, and the server again.
func (s *service) skipPayloadHash(o *awss3.Options) {
	if s.checksums {
		o.APIOptions = append(o.APIOptions, v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
	}
}

type upload struct {
	*service
	path     string
	id       *string
	ifAbsent bool
	parts    sync.Map // types.CompletedPart by number
}

func (s *service) Begin(ctx context.Context, path string, ifAbsent bool) (object.Upload, error) {
	in := &awss3.CreateMultipartUploadInput{
		Bucket:               &s.bucket,
		Key:                  &path,
		ServerSideEncryption: s.settings.algorithm,
		SSEKMSKeyId:          s.settings.keyID,
		BucketKeyEnabled:     s.settings.bucketKey,
	}
	if s.checksums {
		in.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	}
	out, err := send(ctx, s, s.client.CreateMultipartUpload, in)
	if err != nil {
		return nil, s.explain(writing, err)
	}
	return &upload{service: s, path: path, id: out.UploadId, ifAbsent: ifAbsent}, nil
}

func (u *upload) Send(ctx context.Context, number int, content object.Payload) error {
	operation := func(ctx context.Context, in awss3.UploadPartInput, opts ...option) (*awss3.UploadPartOutput, error) {
		in.Body = content.Body()
		return u.client.UploadPart(ctx, &in, opts...)
	}
	in := awss3.UploadPartInput{
		Bucket: &u.bucket, Key: &u.path, UploadId: u.id, PartNumber: new(int32(number + 1)),
		ContentLength: &content.Size, ChecksumCRC32: u.checksum(content),
	}
	// The upload's start settled the region and the permission, so no round trip asks before the
	// body goes.
	noContinue := func(o *awss3.Options) { o.ContinueHeaderThresholdBytes = -1 }
	out, err := send(ctx, u.service, operation, in, u.skipPayloadHash, noContinue)
	if err == nil {
		u.parts.Store(number, types.CompletedPart{
			PartNumber:    in.PartNumber,
			ChecksumCRC32: in.ChecksumCRC32,
			ETag:          out.ETag,
		})
	}
	return u.explain(writing, err)
}

func (u *upload) Complete(ctx context.Context, count int, size int64, _ object.Payload) (string, error) {
	parts := make([]types.CompletedPart, count)
	for number, part := range u.parts.Range {
		parts[number.(int)] = part.(types.CompletedPart)
	}
	in := &awss3.CompleteMultipartUploadInput{
		Bucket: &u.bucket, Key: &u.path, UploadId: u.id,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}
	if u.ifAbsent {
		in.IfNoneMatch = new("*")
	}
	out, err := send(ctx, u.service, u.client.CompleteMultipartUpload, in)
	if err == nil {
		return object.Version(out.ETag), nil
	}
	if errorCode(err) == "NoSuchUpload" { // An earlier attempt may have landed with its reply lost.
		if info, headErr := u.Head(ctx, u.path); headErr == nil && info.Size == size {
			if u.ifAbsent { // or it is another writer's
				return "", fs.ErrExist
			}
			return info.Version, nil
		}
	}
	return "", u.explain(writing, err)
}

func (u *upload) Abort(ctx context.Context) {
	in := &awss3.AbortMultipartUploadInput{Bucket: &u.bucket, Key: &u.path, UploadId: u.id}
	_, _ = send(ctx, u.service, u.client.AbortMultipartUpload, in)
}
