package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakemerge/lakemerge/internal/fetch"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/source/format"
	"github.com/lakemerge/lakemerge/merge/internal/text"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// isInferred reports whether the file's types come from the values of the batch.
func (f *File) isInferred() bool { return f != nil && can[format.Inferrer](f.format) }

// inferrers returns the adapters that may have files to infer types for.
func (s *Set) inferrers() []format.Inferrer {
	if named := s.options.Format; can[format.Inferrer](named) {
		return []format.Inferrer{named.inferrer()}
	}
	return slices.DeleteFunc(adapters[format.Inferrer](), func(adapter format.Inferrer) bool {
		_, delegates := adapter.(format.Delegator)
		return delegates
	})
}

// inferrer returns the adapter that infers the types of the format's files.
func (f *Format) inferrer() format.Inferrer {
	if delegator, ok := f.adapter.(format.Delegator); ok {
		return delegator.Delegate()
	}
	return f.adapter.(format.Inferrer)
}

// filesOf returns the files whose types an adapter infers.
func (s *Set) filesOf(inferrer format.Inferrer) (files []*File) {
	for _, f := range s.Files {
		if f.isInferred() && f.format.inferrer() == inferrer {
			files = append(files, f)
		}
	}
	return files
}

// infer inspects the files of one adapter, and infers their schemas together.
func (s *Set) infer(ctx context.Context, inferrer format.Inferrer, progress func(files int64)) error {
	files := s.filesOf(inferrer)
	if len(files) == 0 {
		return nil
	}
	for _, f := range files {
		f.quotedBy = s
	}
	known := s.known()
	if s.options.Marker.Column != "" {
		known = reshape.AllNullable(known) // a row that deletes may bring only its key
	}
	known, err := s.survey(ctx, inferrer, files, known)
	if err != nil {
		return err
	}
	inspections := make([]format.Inspection, len(files))
	err = s.inspectEach(ctx, len(files), s.inferenceWorkers(files), func(i int) error {
		f := files[i]
		defer progress(1)
		err := s.withText(ctx, f, func(content *fetch.Reader) (err error) {
			if !s.options.Sample {
				content.Expect(fetch.Range{End: f.Info.Size})
			}
			in := s.input(f, content)
			in.Known = known
			inspections[i], err = f.format.adapter.Inspect(ctx, in)
			f.record(inspections[i])
			return s.withFilesBefore(f, err)
		})
		return cmp.Or(f.Blame(err), s.checkMemory())
	})
	if err != nil {
		return err
	}
	schemas, err := inferrer.Infer(inspections, known)
	for i := range schemas {
		files[i].own = s.intern(schemas[i])
	}
	return s.hideTextIn(err)
}

// withFilesBefore adds the way to load a feed up to the file at which its columns change.
func (s *Set) withFilesBefore(f *File, err error) error {
	if !errors.Is(err, text.ErrOtherWidth) || !s.options.TextOptions.LeadingOp || f == s.Files[0] {
		return err
	}
	return fmt.Errorf("%w; before that, load the files ahead of it with --max-files %d",
		err, slices.Index(s.Files, f))
}

// survey adds to the known schema the types that the files of a format.Surveyor state.
func (s *Set) survey(
	ctx context.Context, inferrer format.Inferrer, files []*File, known protocol.Type,
) (protocol.Type, error) {
	surveyor, ok := inferrer.(format.Surveyor)
	if !ok {
		return known, nil
	}
	// Any row may state a type, so no file is judged by its beginning.
	s.options.Sample, s.formatOptions.Sample = false, false
	surveys := make([]any, len(files))
	err := s.inspectEach(ctx, len(files), s.inferenceWorkers(files), func(i int) error {
		f := files[i]
		return f.Blame(s.withText(ctx, f, func(content *fetch.Reader) (err error) {
			surveys[i], err = surveyor.Survey(ctx, s.input(f, content))
			return err
		}))
	})
	if err != nil {
		return known, err
	}
	return surveyor.Declare(surveys, known, s.formatOptions)
}

// A file of up to smallFile bytes takes little memory to inspect, unless it is packed.
const smallFile = 512 << 10

// withText is withContent for a file whose values are to be read. Small files are fetched many at a
// time, but one that is packed may hold any amount, so it waits for its turn as a large one does.
func (s *Set) withText(ctx context.Context, f *File, use func(*fetch.Reader) error) error {
	return s.withContent(ctx, f, func(content *fetch.Reader) error {
		if f.Info.Size > smallFile {
			return use(content)
		}
		head, err := readHead(content, min(f.Info.Size, format.HeadSize))
		if err != nil {
			return err
		}
		if stream.IsCompressed(head) || can[format.Signed](f.format) || signedFormat(head) != nil {
			s.unpacking <- struct{}{}
			defer func() { <-s.unpacking }()
		}
		return use(content)
	})
}

// inferenceWorkers returns how many files to inspect at once.
// A large one has workers and buffers of its own.
func (s *Set) inferenceWorkers(files []*File) int {
	for _, f := range files {
		if f.Info.Size > smallFile {
			return s.options.Budget.Inspections()
		}
	}
	return s.options.Budget.Requests()
}

// known unites the table with the files whose schema is known so far.
// What the union refuses is reported later.
func (s *Set) known() protocol.Type {
	var sources []evolve.Source
	seen := map[*schema]bool{nil: true}
	for _, f := range s.Files {
		if seen[f.own] {
			continue
		}
		seen[f.own] = true
		if shape, err := s.options.Rules.Apply(f.own.Type, s.table); err == nil {
			source := evolve.Source{Schema: s.withoutMarker(shape.Schema), Text: f.isInferred()}
			sources = append(sources, source)
		}
	}
	union := evolve.Unite(s.table, sources, evolve.Policy{}).Schema
	return s.options.Derive.AsSourceOf(evolve.WithoutUntyped(union)).WithRequiredStructs()
}
