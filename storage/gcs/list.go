package gcs

import (
	"context"
	"iter"

	api "google.golang.org/api/storage/v1"

	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/internal/object"
)

func (s *service) Pages(ctx context.Context, query object.Query) iter.Seq2[[]storage.Info, error] {
	return func(yield func([]storage.Info, error) bool) {
		for token := ""; ; {
			page, err := send(ctx, s, listing, func() (*api.Objects, error) {
				return s.page(ctx, query, token)
			})
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(entriesOf(page), nil) || page.NextPageToken == "" {
				return
			}
			if page.NextPageToken == token {
				yield(nil, object.ErrEndlessListing)
				return
			}
			token = page.NextPageToken
		}
	}
}

func (s *service) page(ctx context.Context, query object.Query, token string) (*api.Objects, error) {
	call := s.objects.List(s.bucket).Prefix(query.Prefix).Context(ctx)
	call.Fields("kind,nextPageToken,prefixes,items(" + objectFields + ")")
	if !query.Recursive {
		call.Delimiter("/")
	}
	if query.After != "" {
		call.StartOffset(query.After)
	}
	if query.PageSize > 0 {
		call.MaxResults(int64(query.PageSize))
	}
	if token != "" {
		call.PageToken(token)
	}
	page, err := call.Do()
	// Taking a wrong server's reply for an empty folder could start a table anew.
	if err == nil && (page == nil || page.Kind != "storage#objects") {
		return nil, errForeignReply
	}
	return page, err
}

func entriesOf(page *api.Objects) (entries []storage.Info) {
	for _, item := range page.Items {
		entries = append(entries, describe(item))
	}
	for _, folder := range page.Prefixes {
		entries = append(entries, storage.Info{Path: folder, IsDir: true})
	}
	return entries
}
