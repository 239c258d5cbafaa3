package azure

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

// checksum lets the server refuse a damaged body. Azure also takes a CRC-64, but Azurite does not.
func checksum(content object.Payload) blob.TransferValidationType {
	return blob.TransferValidationTypeMD5(content.Sum(md5.New()))
}

// checkName refuses what Azure would store under another name, which a vacuum would not find in the
// log.
func checkName(path string) error {
	if strings.Contains(path+"/", "./") || strings.Contains(path, `\`) {
		return storage.Errorf(storage.ErrConfig,
			"Azure changes a name that ends in a dot or holds a backslash; choose another")
	}
	return nil
}

func (s *service) Put(ctx context.Context, path string, content object.Payload, ifAbsent bool) (string, error) {
	if err := checkName(path); err != nil {
		return "", err
	}
	options := &blockblob.UploadOptions{TransactionalValidation: checksum(content)}
	if ifAbsent {
		options.AccessConditions = conditions(blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)})
	}
	out, err := send(ctx, s, writing, func() (blockblob.UploadResponse, error) {
		body := streaming.NopCloser(content.Body())
		return s.client.NewBlockBlobClient(path).Upload(ctx, body, options)
	})
	return object.Version(out.ETag), err
}

type upload struct {
	*service
	path string
	// id keeps the blocks apart from those of any other upload to the same name.
	id       string
	ifAbsent bool
}

func (s *service) Begin(_ context.Context, path string, ifAbsent bool) (object.Upload, error) {
	if err := checkName(path); err != nil {
		return nil, err
	}
	return &upload{s, path, rand.Text(), ifAbsent}, nil
}

// blockID has one length for all of a blob's blocks, as the service demands.
func (u *upload) blockID(number int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%.26s-%06d", u.id, number))
}

func (u *upload) Send(ctx context.Context, number int, content object.Payload) error {
	options := &blockblob.StageBlockOptions{TransactionalValidation: checksum(content)}
	_, err := send(ctx, u.service, writing, func() (blockblob.StageBlockResponse, error) {
		body := streaming.NopCloser(content.Body())
		return u.client.NewBlockBlobClient(u.path).StageBlock(ctx, u.blockID(number), body, options)
	})
	return err
}

// Complete can be sent again after a lost reply, since the list finds committed blocks too.
func (u *upload) Complete(ctx context.Context, parts int, _ int64, _ object.Payload) (string, error) {
	ids := make([]string, parts)
	for number := range ids {
		ids[number] = u.blockID(number)
	}
	var options blockblob.CommitBlockListOptions
	if u.ifAbsent {
		options.AccessConditions = conditions(blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)})
	}
	out, err := send(ctx, u.service, writing, func() (blockblob.CommitBlockListResponse, error) {
		return u.client.NewBlockBlobClient(u.path).CommitBlockList(ctx, ids, &options)
	})
	return object.Version(out.ETag), err
}

// Abort deletes the blob if it has only uncommitted blocks. Beside an older blob's content, Azure
// drops them within a week. That must do where another writer may commit the blob at any moment.
func (u *upload) Abort(ctx context.Context) {
	if u.ifAbsent {
		return
	}
	if _, err := u.Head(ctx, u.path); errors.Is(err, fs.ErrNotExist) {
		_ = u.Delete(ctx, u.path, "")
	}
}
