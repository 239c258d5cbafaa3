package s3

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/lakemerge/lakemerge/storage"
)

var errEndlessListing = errors.New("the server cut a listing short and gave no way to continue it")

// listInput asks for encoded keys because XML cannot carry every character.
func (s *store) listInput(dir string) *awss3.ListObjectsV2Input {
	return &awss3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: new(strings.TrimPrefix(dir+"/", "/")), EncodingType: types.EncodingTypeUrl}
}

func (s *store) hasFolder(ctx context.Context, dir string) (bool, error) {
	in := s.listInput(dir)
	in.MaxKeys = new(int32(1))
	for page, err := range s.pages(ctx, in) {
		if err != nil || len(page) > 0 {
			return err == nil, s.explain(listing, dir, err)
		}
	}
	return false, nil
}

func (s *store) List(ctx context.Context, dir string, opts storage.ListOptions) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		in := s.listInput(dir)
		if !opts.Recursive {
			in.Delimiter = new("/")
		}
		if strings.HasPrefix(opts.After, *in.Prefix) && opts.After != "" {
			in.StartAfter = &opts.After
		}
		var held []storage.Info
		for page, err := range s.pages(ctx, in) {
			if err != nil {
				yield(storage.Info{}, s.explain(listing, dir, err))
				return
			}
			held = appendWanted(held, page, *in.Prefix, opts)
			ready := len(held)
			if !opts.Recursive && len(page) > 0 {
				ready = settled(held, *in.Prefix, page[len(page)-1].Path)
			} else if !opts.Recursive {
				ready = 0
			}
			if !yieldAll(held[:ready], yield) {
				return
			}
			held = slices.Delete(held, 0, ready)
		}
		yieldAll(held, yield)
	}
}

func yieldAll(infos []storage.Info, yield func(storage.Info, error) bool) bool {
	for _, info := range infos {
		if !yield(info, nil) {
			return false
		}
	}
	return true
}

// appendWanted adds what the options keep, in the order of paths, which have no trailing slash.
func appendWanted(infos, page []storage.Info, prefix string, opts storage.ListOptions) []storage.Info {
	for _, info := range page {
		if !info.IsDir && strings.HasSuffix(info.Path, "/") { // a folder's marker
			continue
		}
		info.Path = strings.TrimSuffix(info.Path, "/")
		below, inside := strings.CutPrefix(info.Path, prefix)
		if inside && below != "" && info.Path > opts.After && !skipped(below, opts.Skip) {
			infos = append(infos, info)
		}
	}
	slices.SortStableFunc(infos, byPath)
	return infos
}

func byPath(a, b storage.Info) int { return strings.Compare(a.Path, b.Path) }

func skipped(below string, skip func(string) bool) bool {
	for name := range strings.SplitSeq(below, "/") {
		if strings.HasPrefix(name, probePrefix) || (skip != nil && skip(name)) {
			return true
		}
	}
	return false
}

// settled counts the entries that no later page can come before. S3 sorts a folder by its
// name and a slash, so "a/" arrives after "a.txt" although "a" belongs before it.
func settled(infos []storage.Info, prefix, lastKey string) int {
	earliest := strings.TrimSuffix(lastKey, "/")
	for i := len(prefix) + 1; i < len(earliest); i++ {
		if earliest[i] < '/' {
			earliest = earliest[:i]
		}
	}
	n, _ := slices.BinarySearchFunc(infos, storage.Info{Path: earliest}, byPath)
	return n
}

// pages yields each reply's objects and prefixes by their full keys, in S3's order.
func (s *store) pages(ctx context.Context, in *awss3.ListObjectsV2Input) iter.Seq2[[]storage.Info, error] {
	return func(yield func([]storage.Info, error) bool) {
		for {
			out, err := send(ctx, s, s.client.ListObjectsV2, in)
			if err != nil {
				yield(nil, err)
				return
			}
			page, err := decodePage(out)
			if !yield(page, err) || err != nil || !aws.ToBool(out.IsTruncated) {
				return
			}
			if next := aws.ToString(out.NextContinuationToken); next == "" || next == aws.ToString(in.ContinuationToken) {
				yield(nil, errEndlessListing)
				return
			}
			in.ContinuationToken = out.NextContinuationToken
		}
	}
}

func decodePage(out *awss3.ListObjectsV2Output) (page []storage.Info, err error) {
	for _, object := range out.Contents {
		page = append(page, storage.Info{
			Path: aws.ToString(object.Key), Size: aws.ToInt64(object.Size),
			Modified: aws.ToTime(object.LastModified), Version: version(object.ETag),
		})
	}
	for _, folder := range out.CommonPrefixes {
		page = append(page, storage.Info{Path: aws.ToString(folder.Prefix), IsDir: true})
	}
	if out.EncodingType == types.EncodingTypeUrl {
		for i := range page {
			if page[i].Path, err = url.QueryUnescape(page[i].Path); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(page, byPath)
	return page, nil
}
