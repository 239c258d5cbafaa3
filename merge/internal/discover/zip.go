package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/zipfile"
	"github.com/lakemerge/lakemerge/storage"
)

// A Zip is an archive whose members are sources.
type Zip struct {
	File
	// Members counts those that were found.
	Members int
}

// Stored returns the file itself, or for a member its archive.
func (f File) Stored() File {
	if f.Zip != nil {
		return f.Zip.File
	}
	return f
}

// desktopFiles are what Windows leaves in a folder, in lower case. The names of macOS's are hidden.
var desktopFiles = []string{"thumbs.db", "desktop.ini"}

// openZips puts the members of each ZIP archive in its place.
func (f *finder) openZips(ctx context.Context) error {
	isZip := func(file File) bool {
		return zipfile.IsNamed(file.Info.Path) && file.Arrival == Arrived && !file.IsTable
	}
	if !slices.ContainsFunc(f.files, isZip) {
		return nil
	}
	// The cache lives on beside that of the sources, so it gets less.
	cache, found := f.Budget.Split(2).NewCache(), make([][]File, len(f.files))
	err := flow.Each(ctx, len(f.files), f.Budget.Requests(), func(i int) error {
		file := &f.files[i]
		found[i] = f.files[i : i+1]
		if !isZip(*file) {
			return nil
		}
		switch members, err := f.membersOf(ctx, *file, cache); {
		case errors.Is(err, fault.ErrBadData):
			file.Refusal = err
		case err != nil:
			return fmt.Errorf("list %q: %w", file.Name, err)
		case f.listed.Add(Memory(members)):
			found[i] = members
		}
		return nil
	})
	f.files = slices.Concat(found...)
	return cmp.Or(err, f.listed.Err())
}

func (f *finder) membersOf(ctx context.Context, file File, cache *fetch.Cache) ([]File, error) {
	archive, err := zipfile.Read(ctx, file.Store, file.Info, cache, f.Budget)
	if err != nil {
		return nil, err
	}
	zip := &Zip{File: file}
	var members []File
	var infos []storage.Info
	var hidden string
	var hasVisible bool
	for _, info := range sortByName(archive.Members, file.Info.Path+"!") {
		name := archive.Name(info.Path)
		if strings.Contains("/"+name, "/"+deltaLog+"/") {
			return nil, fault.BadData("it holds a Delta table, whose files may have deleted rows; " +
				"unpack it, and export the table with 'lakemerge scan'")
		}
		member := zip.member(archive, info)
		isVisible := !isJunk(name) && !isMarker(info)
		hasVisible = hasVisible || isVisible
		switch {
		case !f.takesMember(member, name):
		case isVisible:
			members, infos = append(members, member), append(infos, info)
		case mayBeData(name, info):
			hidden = name
		}
	}
	if hidden != "" && !hasVisible {
		// No member can be named outright, as a folder's file can.
		return nil, fault.BadData("it holds only files that are left out for a name that starts with _, such as %q; "+
			"unpack it and name them as sources, or if they are no data, pass %s",
			hidden, fault.Flag("--ignore", escapeWildcards.Replace(path.Base(hidden))))
	}
	zip.Members = len(members)
	return members, archive.Check(infos)
}

func (z *Zip) member(archive *zipfile.Archive, info storage.Info) File {
	name := archive.Name(info.Path)
	var folders []string
	for _, folder := range z.Folders {
		folders = append(folders, folder.String())
	}
	return File{
		Store:   archive,
		Info:    info,
		URI:     archive.URI(info.Path),
		Name:    z.Name + zipfile.Separator + name,
		Below:   cmp.Or(z.Below, path.Base(z.Info.Path)) + zipfile.Separator + name,
		Folders: ParseFolders(path.Join(append(folders, path.Dir(name))...)),
		Zip:     z,
	}
}

// isJunk reports whether a member is hidden as in a folder, which __MACOSX is, or left by Windows.
func isJunk(name string) bool {
	names := strings.Split(name, "/")
	for i, part := range names {
		if isHidden(part, i < len(names)-1) {
			return true
		}
	}
	return slices.Contains(desktopFiles, strings.ToLower(path.Base(name)))
}

// mayBeData reports whether only an underscore hides a member, which is no marker such as _SUCCESS.
func mayBeData(name string, info storage.Info) bool {
	plain := strings.ReplaceAll("/"+name, "/_", "/x")[1:]
	return !isJunk(plain) && !isMarker(info) && info.Size > 0 && path.Ext(name) != ""
}

// takesMember applies --ignore, and --pattern unless that is what chose the archive.
func (f *finder) takesMember(member File, name string) bool {
	isIgnored := slices.ContainsFunc(f.ignored, func(r ignoreRule) bool {
		takes := func(path string) bool { return r.matches(r.glob, splitPath(path)) }
		return takes(name) || takes(member.Below) || r.anchored && takes(member.Name)
	})
	isChosen := member.Zip.Below != "" || f.matchesPattern(path.Base(member.Zip.Name))
	return !isIgnored && (isChosen || f.matchesPattern(path.Base(name)))
}

// WholeFiles puts an archive in the place of its members if they are all there, and else leaves them out.
// It reuses the list, in which no file may be twice.
func WholeFiles(files []File) []File {
	whole, seen := files[:0], map[*Zip]int{}
	for _, f := range files {
		if f.Zip == nil {
			whole = append(whole, f)
			continue
		}
		seen[f.Zip]++
		if seen[f.Zip] == f.Zip.Members {
			whole = append(whole, f.Zip.File)
		}
	}
	return whole
}
