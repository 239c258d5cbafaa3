package lake

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/internal/logpath"
	"github.com/lakemerge/lakemerge/lake/internal/checkpoint"
	"github.com/lakemerge/lakemerge/storage"
)

// fileParts returns the checkpoint's own files and its sidecars.
func (s *Snapshot) fileParts(ctx context.Context) ([]storage.Info, error) {
	parts := append([]storage.Info(nil), s.checkpoint.parts...)
	stat := func(ctx context.Context, i int64) (storage.Info, error) {
		file, err := logpath.Resolve(s.table.log.Join("_sidecars"), s.sidecars[i].Path)
		if err != nil {
			return storage.Info{}, err
		}
		info, err := file.Store.Stat(ctx, file.Path)
		return info, s.table.partError(file.Path, err)
	}
	for info, err := range inOrder(ctx, int64(len(s.sidecars)), stat) {
		if err != nil {
			return nil, err
		}
		parts = append(parts, info)
	}
	return parts, nil
}

var (
	fileKinds = []checkpoint.Kind{checkpoint.Adds, checkpoint.Removes}
	// headKinds are all the others.
	headKinds = []checkpoint.Kind{
		checkpoint.Protocol, checkpoint.Metadata, checkpoint.Txns, checkpoint.Domains, checkpoint.Sidecars,
	}
)

func isFileKind(kind checkpoint.Kind) bool { return slices.Contains(fileKinds, kind) }

// loadCheckpointHead applies all of the checkpoint but its file actions.
func (s *Snapshot) loadCheckpointHead(ctx context.Context) error {
	parts := s.checkpoint.parts
	read := func(ctx context.Context, i int64) (entries []checkpoint.Entry, err error) {
		err = s.table.readParts(ctx, parts[i:i+1], headKinds, func(e checkpoint.Entry) error {
			if e.Add == nil && e.Remove == nil {
				entries = append(entries, e)
			}
			return nil
		})
		return entries, err
	}
	for entries, err := range inOrder(ctx, int64(len(parts)), read) {
		if err != nil {
			return err
		}
		for _, e := range entries {
			s.apply(e.Action)
			if e.Sidecar != nil {
				s.sidecars = append(s.sidecars, *e.Sidecar)
			}
		}
	}
	if len(parts) > 0 && (s.protocol == nil || s.metadata == nil) {
		err := fmt.Errorf("%w: it lacks the protocol or the metadata", checkpoint.ErrDamaged)
		return s.table.partError(parts[0].Path, err)
	}
	return nil
}

// readParts visits at least the entries of the given kinds in some files of a checkpoint.
// While it reads one it opens the next, as far as the cache has room for them.
func (t *Table) readParts(
	ctx context.Context, files []storage.Info, kinds []checkpoint.Kind, visit func(checkpoint.Entry) error,
) error {
	parts, width := make([]part, len(files)), int64(parallelFetches)
	for i, file := range files {
		parts[i] = part{table: t, file: file}
		width = min(width, t.checkpoints.Leads()/(t.checkpoints.Lead(file.Size)+1))
	}
	defer func() {
		for i := range parts {
			parts[i].close()
		}
	}()
	open := func(ctx context.Context, i int64) (*part, error) { return &parts[i], parts[i].open(ctx, kinds) }
	for p, err := range inOrderBy(ctx, int(width), int64(len(parts)), open) {
		if err != nil {
			return t.partError(p.file.Path, err)
		}
		if err := p.read(visit); err != nil {
			return err
		}
		p.close()
	}
	return nil
}

// A part is one file of a checkpoint.
type part struct {
	table   *Table
	file    storage.Info
	reader  *fetch.Reader
	entries iter.Seq2[checkpoint.Entry, error]
}

func (p *part) isJSON() bool { return strings.HasSuffix(p.file.Path, ".json") }

func (p *part) open(ctx context.Context, kinds []checkpoint.Kind) (err error) {
	if p.isJSON() {
		p.entries = p.lines(ctx, slices.ContainsFunc(kinds, isFileKind))
		return nil
	}
	if p.reader, err = p.table.checkpoints.Open(ctx, p.table.log.Store, p.file); err != nil {
		return err
	}
	file, err := checkpoint.Open(p.reader)
	if err != nil {
		return err
	}
	p.entries = file.Read(ctx, kinds...)
	return nil
}

func (p *part) lines(ctx context.Context, files bool) iter.Seq2[checkpoint.Entry, error] {
	damaged := func(err error) error { return fmt.Errorf("%w: %w", checkpoint.ErrDamaged, err) }
	return sequence(func(visit func(checkpoint.Entry) error) error {
		decode := func(lines *bufio.Reader) error { return decodeLines(lines, files, damaged, visit) }
		return p.table.stream(ctx, p.file, decode)
	})
}

func (p *part) read(visit func(checkpoint.Entry) error) error {
	for entry, err := range p.entries {
		if err != nil {
			return p.table.partError(p.file.Path, err)
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

// close may be called again.
func (p *part) close() {
	if p.reader != nil {
		p.reader.Keep() // its head and its files are read apart
	}
	p.reader, p.entries = nil, nil
}

// errBadCheckpoint accompanies ErrDamagedLog where an older state may still lead to the same version.
var errBadCheckpoint = errors.New("if the log still has the commits before it, " +
	"delete the checkpoint, else bring it back from a copy")

func (t *Table) partError(file string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: it does not exist", checkpoint.ErrDamaged)
	}
	if errors.Is(err, checkpoint.ErrDamaged) {
		return fmt.Errorf("%w at %s: %q is %w; %w",
			ErrDamagedLog, t.log, path.Base(file), err, errBadCheckpoint)
	}
	return err
}
