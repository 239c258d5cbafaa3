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

// failedCasts returns the fields that can be rescued from a single row, since they have a
// flaw or fail their casts.
func (r *permissiveReader) failedCasts(row rowRange) (paths []reshape.Path) {
	target := r.set.rescue
	if !r.set.options.Rescues {
		return nil
	}
	for i, leaf := range target.leaves {
		feed := r.Feeds[i]
		if feed.From < 0 {
			continue
		}
		fits := feed.Convert == nil || feed.Convert(new(leaf.NewVector()), &row.Vectors[feed.From], 1) == nil
		if fits && (feed.LevelsOnly || !hasFlaw(r.flaws.in(row), feed.From)) {
			continue
		}
		path := outermost(target.schema, reshape.PathOf(leaf))
		if r.set.mayRescue(path) && !slices.ContainsFunc(paths, path.Is) {
			paths = append(paths, path)
		}
	}
	return paths
}

// rescue returns feeds that give null for the failed fields, and that fill the column of rescued
// values. It lists the rows that have such a value in r.rows.Rescued.
func (r *permissiveReader) rescue(p rowRange, failed []reshape.Path) ([]datafile.Feed, error) {
	r.rows.Rescued = r.rows.Rescued[:0]
	parsed := r.misfitsIn(p)
	if len(parsed)+len(failed)+len(r.shape.rescued) == 0 {
		return r.Feeds, nil
	}
	target, values := r.set.rescue, make([]rescued.Values, p.Rows)
	keep := func(row int, path reshape.Path, value []byte) {
		if values[row] == nil {
			values[row] = rescued.Values{}
		}
		values[row][rescued.Key(target.schema, path)] = value
	}
	for _, m := range parsed {
		if path := r.keptPath(m.Path); path != nil {
			keep(m.Row-p.offset, path, m.JSON)
		}
	}
	paths := slices.Concat(r.shape.rescued, failed)
	if err := r.rescuable.eachValue(p.Batch, r.flaws.in(p), paths, keep); err != nil {
		return nil, err
	}
	feeds := slices.Clone(r.Feeds)
	for _, path := range failed {
		first, end := reshape.Leaves(target.schema, path)
		for leaf := first; leaf < end; leaf++ {
			feeds[leaf] = datafile.Feed{From: -1, Convert: func(dst, _ *column.Vector, _ int) error {
				dst.AppendNullAt(uint8(len(path) - 1))
				return nil
			}}
		}
	}
	encoded, err := r.encode(p, values)
	feeds[target.leaf] = datafile.Feed{From: -1, Convert: func(dst, _ *column.Vector, _ int) error {
		dst.AppendVector(encoded)
		return nil
	}}
	return feeds, err
}

// misfitsIn returns the values that the format has rescued from some rows.
func (r *permissiveReader) misfitsIn(p rowRange) []text.Misfit {
	all := r.originals.Misfits
	byRow := func(m text.Misfit, row int) int { return cmp.Compare(m.Row, row) }
	first, _ := slices.BinarySearchFunc(all, p.offset, byRow)
	end, _ := slices.BinarySearchFunc(all, p.offset+p.Rows, byRow)
	return all[first:end]
}

// keptPath returns the job's path for one that the file spells, or nil if the job leaves it out.
func (r *permissiveReader) keptPath(spelled reshape.Path) reshape.Path {
	var path reshape.Path
	own, inFile := r.own.Type, r.own.spelled
	for _, name := range spelled {
		at := inFile.Index(name)
		if at < 0 {
			return r.set.named(spelled)
		}
		path = append(path, own.Fields[at].Name)
		own, inFile = own.Fields[at].Type, inFile.Fields[at].Type
	}
	return reshape.Follow(r.rescuable.schema, path)
}

// encode returns the column of some rows' rescued values, with those that the file brings itself.
func (r *permissiveReader) encode(p rowRange, values []rescued.Values) (*column.Vector, error) {
	target := r.set.rescue
	out, own := target.leaves[target.leaf].NewVector(), target.leaves[target.leaf].NewVector()
	if feed := r.Feeds[target.leaf]; feed.From < 0 || feed.LevelsOnly {
		own.AppendNulls(p.Rows)
	} else if err := r.shape.steps[target.leaf].Convert(&own, &p.Vectors[feed.From], p.Rows); err != nil {
		return nil, err
	}
	brought := column.ViewOf(&own)
	for row, found := range values {
		text := rescued.At(brought, row)
		if found != nil {
			all := rescued.Parse(text)
			maps.Copy(all, found)
			all.SetFile(lineage.Source(r.URI))
			text = all.Encode()
			r.rows.Rescued = append(r.rows.Rescued, row)
		}
		if text != nil && len(r.set.withheld) > 0 {
			text, _ = rescued.Erase(text, target.schema, r.set.withholds)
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
				visit(row, path, slices.Clone(w.Take()))
			}
		}
	}
	return nil
}
