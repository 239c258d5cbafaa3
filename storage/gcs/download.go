package gcs

import (
	"context"
	"net/http"

	"github.com/lakemerge/lakemerge/storage/internal/object"
)

func (s *service) Fetch(ctx context.Context, path, version string, span object.Span) (object.Download, error) {
	call := s.objects.Get(s.bucket, path).Context(ctx)
	if span.Length > 0 {
		call.Header().Set("Range", "bytes="+span.String())
	}
	if version != "" {
		call.IfGenerationMatch(generationOf(version))
	}
	return send(ctx, s, reading, func() (object.Download, error) {
		reply, err := call.Download()
		if err != nil {
			return object.Download{}, err
		}
		if isRecoded(reply.Header) {
			_ = reply.Body.Close()
			return object.Download{}, errRecoded
		}
		download := object.Download{Body: reply.Body, Version: reply.Header.Get("X-Goog-Generation")}
		if reply.ContentLength >= 0 {
			download.Length = &reply.ContentLength
		}
		if contentRange := reply.Header.Get("Content-Range"); contentRange != "" {
			download.ContentRange = &contentRange
		}
		return download, nil
	})
}

// asStored keeps the server from unpacking an object that has Content-Encoding: gzip, and from
// ignoring Range for it. The library leaves this header to the transport.
type asStored struct{ object.Client }

func (c asStored) Do(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Get("alt") == "media" {
		r = r.Clone(r.Context())
		r.Header.Set("Accept-Encoding", "gzip")
	}
	return c.Client.Do(r)
}

func isRecoded(header http.Header) bool {
	stored := header.Get("X-Goog-Stored-Content-Encoding")
	return stored != "" && (stored == "gzip") != (header.Get("Content-Encoding") == "gzip")
}
