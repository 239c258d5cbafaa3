package discover

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/storage"
)

// Locations returns the distinct URIs of the sources, sorted, without those that do not resolve.
// It asks no store, so a source that looks like a glob gives the folder before its first wildcard.
func Locations(ctx context.Context, resolve storage.Resolver, sources []string) []string {
	var uris []string
	for _, source := range sources {
		names := strings.SplitAfter(filepath.ToSlash(source), "/")
		if fixed := slices.IndexFunc(names, hasWildcard); fixed >= 0 {
			source = cmp.Or(strings.Join(names[:fixed], ""), ".")
		}
		if at, err := resolve(ctx, source); err == nil {
			uris = append(uris, at.String())
		}
	}
	slices.Sort(uris)
	return slices.Compact(uris)
}
