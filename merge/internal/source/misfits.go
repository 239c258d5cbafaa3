package source

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/datafile"
	"github.com/lakemerge/lakemerge/internal/rowtext"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
	"github.com/lakemerge/lakemerge/merge/internal/rescued"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/text"
)

// failedCasts returns the fields that can be rescued from a part's only row, since they have a flaw or fail their casts.
func (s *sieve) failedCasts(row part) (paths []reshape.Path) {
	target := s.set.rescue
	if !s.set.options.Rescues {
		return nil
	}
	for i, leaf := range target.leaves {
		feed := s.Feeds[i]
		if feed.From < 0 {
			continue
		}
		fits := feed.Convert == nil || feed.Convert(new(leaf.NewVector()), &row.Vectors[feed.From], 1) == nil
		if fits && (feed.LevelsOnly || !hasFlaw(s.flaws.in(row), feed.From)) {
			continue
		}
		path := outermost(target.schema, reshape.PathOf(leaf))
		if s.set.mayRescue(path) && !slices.ContainsFunc(paths, path.Is) {
			paths = append(paths, path)
		}
	}
	return paths
}

// rescue returns the feeds of a part, in which some fields are null besides those that the file
// always has rescued. It enters the rows that have a rescued value in s.rows.
func (s *sieve) rescue(p part, failed []reshape.Path) ([]datafile.Feed, error) {
	s.rows.Rescued = s.rows.Rescued[:0]
	parsed := s.misfitsIn(p)
	if len(parsed)+len(failed)+len(s.shape.rescued) == 0 {
		return s.Feeds, nil
	}
	target, values := s.set.rescue, make([]rescued.Values, p.Rows)
	keep := func(row int, path reshape.Path, value []byte) {
		if values[row] == nil {
			values[row] = rescued.Values{}
		}
		values[row][rescued.Key(target.schema, path)] = slices.Clone(value)
	}
	for _, m := range parsed {
		if path := s.keptPath(m.Path); path != nil {
			keep(m.Row-p.offset, path, m.JSON)
		}
	}
	if err := s.original.eachValue(p.Batch, s.flaws.in(p), slices.Concat(s.shape.rescued, failed), keep); err != nil {
		return nil, err
	}
	feeds := slices.Clone(s.Feeds)
	for _, path := range failed {
		first, end := reshape.Leaves(target.schema, path)
		for leaf := first; leaf < end; leaf++ {
			feeds[leaf] = datafile.Feed{From: -1, Convert: func(dst, _ *column.Vector, _ int) error {
				dst.AppendNullAt(uint8(len(path) - 1))
				return nil
			}}
		}
	}
	encoded, err := s.encode(p, values)
	feeds[target.leaf] = datafile.Feed{From: -1, Convert: func(dst, _ *column.Vector, _ int) error {
		dst.AppendVector(encoded)
		return nil
	}}
	return feeds, err
}

// misfitsIn returns the values that the format has rescued from a part.
func (s *sieve) misfitsIn(p part) []text.Misfit {
	all := s.originals.Misfits
	byRow := func(m text.Misfit, row int) int { return cmp.Compare(m.Row, row) }
	first, _ := slices.BinarySearchFunc(all, p.offset, byRow)
	end, _ := slices.BinarySearchFunc(all, p.offset+p.Rows, byRow)
	return all[first:end]
}

// keptPath returns the job's path for one that the file spells, or nil if the job leaves it out.
func (s *sieve) keptPath(spelled reshape.Path) reshape.Path {
	var path reshape.Path
	own, inFile := s.own.Type, s.own.spelled
	for _, name := range spelled {
		at := inFile.Index(name)
		if at < 0 {
			return s.set.named(spelled)
		}
		path = append(path, own.Fields[at].Name)
		own, inFile = own.Fields[at].Type, inFile.Fields[at].Type
	}
	return reshape.Follow(s.original.schema, path)
}

// encode returns the column of a part's rescued values, with those that the file brings itself.
func (s *sieve) encode(p part, values []rescued.Values) (*column.Vector, error) {
	target := s.set.rescue
	out, own := target.leaves[target.leaf].NewVector(), target.leaves[target.leaf].NewVector()
	if feed := s.Feeds[target.leaf]; feed.From < 0 || feed.LevelsOnly {
		own.AppendNulls(p.Rows)
	} else if err := s.shape.steps[target.leaf].Convert(&own, &p.Vectors[feed.From], p.Rows); err != nil {
		return nil, err
	}
	brought := column.ViewOf(&own)
	for row, found := range values {
		text := rescued.At(brought, row)
		if found != nil {
			all := rescued.Parse(text)
			maps.Copy(all, found)
			all.SetFile(lineage.Source(s.URI))
			text = all.Encode()
			s.rows.Rescued = append(s.rows.Rescued, row)
		}
		rescued.Append(&out, text)
	}
	return &out, nil
}

// eachValue shows, as JSON, the values of some fields in a batch of the file's leaves.
func (o *original) eachValue(
	raw *column.Batch, flaws []column.Flaw, paths []reshape.Path,
	visit func(row int, path reshape.Path, value []byte),
) error {
	if len(paths) == 0 {
		return nil
	}
	columns, err := o.columns(raw, flaws)
	if err != nil {
		return err
	}
	var w rowtext.Writer
	for _, path := range paths {
		field := rowtext.Find(o.schema, columns, path, "")
		for row := range raw.Rows {
			if !field.IsNull(row) {
				w.JSON(field, row)
				visit(row, path, w.Take())
			}
		}
	}
	return nil
}
