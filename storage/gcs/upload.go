package gcs

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"google.golang.org/api/googleapi"
	api "google.golang.org/api/storage/v1"

	"github.com/lakemerge/lakemerge/storage/internal/object"
)

const contentType = "application/octet-stream"

func newChecksum() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func (s *service) Put(ctx context.Context, path string, content object.Payload, ifAbsent bool) (string, error) {
	checksum := base64.StdEncoding.EncodeToString(content.Sum(newChecksum()))
	written, err := send(ctx, s, writing, func() (*api.Object, error) {
		call := s.objects.Insert(s.bucket, &api.Object{Name: path, ContentType: contentType, Crc32c: checksum})
		call.Name(path).Media(content.Body(), googleapi.ChunkSize(0)) // one request, with no copy
		if ifAbsent {
			call.IfGenerationMatch(0)
		}
		return whole(call.Fields(objectFields).Context(ctx).Do())
	})
	if err != nil {
		return "", err
	}
	return versionOf(written), nil
}

// An upload is a resumable upload. The library's own would copy each part into a buffer of its own,
// retry by rules of its own, and cannot be cancelled at the server.
type upload struct {
	*service
	path     string
	ifAbsent bool
	session  string // a URL that lets anyone write, so it is in no message
	sent     int64
	checksum hash.Hash
}

func (s *service) Begin(ctx context.Context, path string, ifAbsent bool) (object.Upload, error) {
	target := s.endpoint + "/upload/storage/v1/b/" + s.bucket + "/o?"
	query := url.Values{"uploadType": {"resumable"}, "name": {path}}
	if ifAbsent {
		query.Set("ifGenerationMatch", "0")
	}
	header := http.Header{"X-Upload-Content-Type": {contentType}}
	location, err := send(ctx, s, writing, func() (*url.URL, error) {
		header, _, err := s.exchange(ctx, http.MethodPost, target+query.Encode(), header, object.Payload{})
		if err != nil {
			return nil, err
		}
		location, err := url.Parse(header.Get("Location"))
		if err != nil || !location.Query().Has("upload_id") {
			return nil, errForeignReply
		}
		return location, nil
	})
	if err != nil {
		return nil, err
	}
	// The location's host is not taken: an emulator in a container does not know its own address.
	session := target + location.RawQuery
	return &upload{service: s, path: path, ifAbsent: ifAbsent, session: session, checksum: newChecksum()}, nil
}

// Send repeats a whole part after a failure. The server skips the bytes that it has.
func (u *upload) Send(ctx context.Context, _ int, content object.Payload) error {
	content.Sum(u.checksum)
	span := object.Span{Offset: u.sent, Length: content.Size}
	u.sent += content.Size
	header := http.Header{"Content-Range": {"bytes " + span.String() + "/*"}}
	_, err := send(ctx, u.service, continuing, func() (http.Header, error) {
		reply, _, err := u.exchange(ctx, http.MethodPut, u.session, header, content)
		if err == nil && reply.Get("Range") != fmt.Sprintf("bytes=0-%d", u.sent-1) {
			err = errPartlyStored
		}
		return reply, err
	})
	return err
}

func (u *upload) Complete(ctx context.Context, _ int, size int64, last object.Payload) (string, error) {
	checksum := base64.StdEncoding.EncodeToString(last.Sum(u.checksum))
	header := http.Header{
		"Content-Range": {fmt.Sprintf("bytes %v/%d", object.Span{Offset: u.sent, Length: last.Size}, size)},
		"X-Goog-Hash":   {"crc32c=" + checksum},
	}
	written, err := send(ctx, u.service, continuing, func() (written *api.Object, err error) {
		reply, body, err := u.exchange(ctx, http.MethodPut, u.session, header, last)
		switch {
		case err != nil:
			return nil, err
		case reply.Get("X-Http-Status-Code-Override") != "":
			return nil, errPartlyStored
		}
		err = json.Unmarshal(body, &written)
		return whole(written, err)
	})
	isIntact := func(o *api.Object) bool { return int64(o.Size) == size && o.Crc32c == checksum }
	// An attempt may have landed with its reply lost.
	if errors.Is(err, errSessionEnded) || errors.Is(err, object.ErrTransient) {
		if found, headErr := u.metadata(ctx, u.path); headErr == nil && isIntact(found) {
			if u.ifAbsent { // or it is another writer's
				return "", fs.ErrExist
			}
			return versionOf(found), nil
		}
	}
	if err != nil {
		return "", err
	}
	// An emulator may ignore X-Goog-Hash, and store twice a part that was repeated.
	if !isIntact(written) {
		_ = u.Delete(ctx, u.path, versionOf(written))
		return "", errors.New("the server stored other bytes than were sent; try again")
	}
	return versionOf(written), nil
}

// Abort is answered with status 499 when it succeeds.
func (u *upload) Abort(ctx context.Context) {
	_, _ = send(ctx, u.service, continuing, func() (http.Header, error) {
		reply, _, err := u.exchange(ctx, http.MethodDelete, u.session, http.Header{}, object.Payload{})
		return reply, err
	})
}

// exchange makes one request of the resumable protocol.
func (s *service) exchange(
	ctx context.Context, method, target string, header http.Header, content object.Payload,
) (http.Header, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, target, http.NoBody)
	if err != nil {
		return nil, nil, err
	}
	if content.Size > 0 {
		request.Body, request.ContentLength = io.NopCloser(content.Body()), content.Size
	}
	request.Header = header.Clone()
	// "Send more" then comes as a success with an override header, and not as a 308.
	request.Header.Set("X-Guploader-No-308", "yes")
	reply, err := s.client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, nil, err
	}
	return reply.Header, body, googleapi.CheckResponseWithBody(reply, body)
}
