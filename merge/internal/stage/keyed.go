package stage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
	"github.com/lakemerge/lakemerge/merge/internal/upsert"
)

// effectColumn sorts rows into files by their effect, as a partition column that no file holds.
const effectColumn = "\x00effect"

// Keyed writes the rows of a batch with keys. Files of rows that do not set values have
// another ending than .parquet, so that a reader that ignores the manifest skips them.
type Keyed struct {
	rows          *output.Table
	rowSink       *output.Sink
	earlier, late *valueList
	keys          []int
	key, order    keys.Tuple
	leaves        int
	// units holds the leaves' paths up to their first array, map or variant, each once:
	// what a merge sets as a whole. starts holds the first leaf of each.
	units   []reshape.Path
	starts  []int
	effects []upsert.Effect
	numbers map[upsert.Effect]int32
}

// NewKeyed starts the files. config has the table's schema.
// key and orderBy index its leaves; orderBy has one at most.
func NewKeyed(config output.Config, store *spill.Store, key, orderBy []int) *Keyed {
	// The first effect is known here, so that naming a file need not look at the others.
	deletes := upsert.Effect{Deletes: true}
	k := &Keyed{
		keys:    key,
		effects: []upsert.Effect{deletes},
		numbers: map[upsert.Effect]int32{deletes: 0},
	}
	leaves := column.Leaves(config.Schema)
	k.leaves = len(leaves)
	for i, leaf := range leaves {
		whole := slices.IndexFunc(leaf.Path, func(f protocol.Field) bool {
			return !reshape.IsStruct(f.Type)
		})
		if unit := reshape.PathOf(leaf)[:whole+1]; i == 0 || !slices.Equal(unit, k.units[len(k.units)-1]) {
			k.units, k.starts = append(k.units, unit), append(k.starts, i)
		}
	}

	rows := config
	rows.Schema = reshape.AllNullable(config.Schema)
	effect := protocol.Optional(effectColumn, protocol.Of(protocol.Integer))
	rows.Schema.Fields = append(rows.Schema.Fields, effect)
	rows.PartitionColumns = []string{effectColumn}
	rows.Name = func(partition protocol.PartitionValues, id string) string {
		if partition[effectColumn] == "0" {
			return "_deletes/part-" + id + ".deletes"
		}
		return "part-" + id + ".parquet"
	}
	k.rows = output.NewTable(rows)
	k.rowSink = k.rows.NewSink(store, k.rows.Layout)

	k.key, k.order = keys.TupleOf(leaves, key), keys.Tuple{leaves[cmp.Or(orderBy...)].Type}
	k.earlier = newValueList(config, store, "earlier", k.key, k.order[0])
	k.late = newValueList(config, store, "late", k.key, k.order[0])
	return k
}

// Write takes collapsed rows that start with the table's leaves.
func (k *Keyed) Write(ctx context.Context, c *upsert.Collapsed) error {
	numbers := make([]int32, len(c.Effects))
	for row, effect := range c.Effects {
		number, known := k.numbers[effect]
		if !known {
			number = int32(len(k.effects))
			k.numbers[effect] = number
			k.effects = append(k.effects, effect)
		}
		numbers[row] = number
	}
	vectors := append(slices.Clone(c.Rows.Vectors[:k.leaves]), integers(numbers))
	batch := &column.Batch{Rows: c.Rows.Rows, Vectors: vectors}
	if err := k.rowSink.Write(ctx, batch, nil); err != nil {
		return err
	}
	return k.writeEarlier(ctx, c)
}

func (k *Keyed) writeEarlier(ctx context.Context, c *upsert.Collapsed) error {
	var rows, columns, entries []int32
	for i, at := range c.Earlier {
		if unit, starts := slices.BinarySearch(k.starts, int(at.Leaf)); starts {
			rows = append(rows, at.Row)
			columns = append(columns, int32(unit))
			entries = append(entries, int32(i))
		}
	}
	if len(rows) == 0 {
		return nil
	}
	batch := &column.Batch{Rows: len(rows)}
	for _, key := range k.keys {
		batch.Vectors = append(batch.Vectors, flattened(&c.Rows.Vectors[key], rows))
	}
	batch.Vectors = append(batch.Vectors, integers(columns), flattened(&c.Orders, entries))
	return k.earlier.sink.Write(ctx, batch, nil)
}

// WriteLate takes values that go into a row that is newer than they are.
func (k *Keyed) WriteLate(ctx context.Context, late *upsert.Late) error {
	key, order := k.key.NewVectors(), k.order.NewVectors()
	var columns []int32
	for i, leaf := range late.Leaves {
		if unit, starts := slices.BinarySearch(k.starts, int(leaf)); starts {
			k.key.Decode(key, late.Keys.Bytes(i))
			k.order.Decode(order, late.Orders.Bytes(i))
			columns = append(columns, int32(unit))
		}
	}
	batch := &column.Batch{Rows: len(columns), Vectors: append(key, integers(columns), order[0])}
	return k.late.sink.Write(ctx, batch, nil)
}

func integers(numbers []int32) column.Vector {
	v := column.Vector{MaxDef: 1, Values: column.NewValues(4)}
	v.Def = column.AppendRepeat(nil, 1, len(numbers))
	copy(column.Extend[int32](&v.Values, len(numbers)), numbers)
	return v
}

// flattened returns some rows of a leaf, which may lie in structs, as a top-level column.
func flattened(v *column.Vector, rows []int32) column.Vector {
	out := v.Empty()
	out.AppendRows(column.ViewOf(v), rows)
	for i, def := range out.Def {
		out.Def[i] = def / out.MaxDef
	}
	out.MaxDef = 1
	return out
}

// Close finishes the files, unless the caller has a failure, and lists them in the manifest.
func (k *Keyed) Close(ctx context.Context, failure error, m *Manifest) error {
	failure = k.rowSink.Close(ctx, failure)
	failure = k.earlier.close(ctx, failure, &m.Earlier)
	failure = k.late.close(ctx, failure, &m.Late)
	rows, err := k.rows.Wait()
	for _, add := range rows {
		number, _ := strconv.Atoi(add.PartitionValues[effectColumn]) // it was spelled from a number
		file, effect := FileOf(add), k.effects[number]
		if effect.Deletes {
			m.Deletes = append(m.Deletes, file)
			continue
		}
		for i, unit := range k.units {
			if effect.Carried[k.starts[i]] == 1 {
				file.Columns = append(file.Columns, unit)
			}
		}
		file.Replaces = effect.Replaces
		m.Files = append(m.Files, file)
	}
	return cmp.Or(failure, err)
}

// Discard deletes every file that was written.
func (k *Keyed) Discard(ctx context.Context) error {
	return errors.Join(k.rows.Discard(ctx), k.earlier.files.Discard(ctx), k.late.files.Discard(ctx))
}

// FileOf describes a file that was written.
func FileOf(add protocol.Add) File {
	rows, _ := add.NumRecords()
	return File{Path: protocol.DecodePath(add.Path), Rows: rows, Size: add.Size}
}
