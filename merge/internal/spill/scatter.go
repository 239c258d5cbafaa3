package spill

import (
	"bytes"
	"context"
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/internal/pool"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
)

// Rows of manyVectors or more are held packed if the vectors' mean size is below shortVector. To
// allocate each of them, and for the collector to visit it, would cost more than its rows.
// Below tinyVector, a whole batch is better joined to the one before.
const manyVectors, shortVector, tinyVector = 256, 2 << 10, 48

// A Share is some rows of a batch, and the bucket that takes them. Nil rows stand for all.
type Share struct {
	Bucket *Bucket
	Rows   []int32
	// Tags are further vectors, with a row for each of Rows, which the bucket keeps.
	Tags []column.Vector
}

// Scatter adds a copy of each share of the vectors to its bucket, copying leaves in parallel.
func Scatter(ctx context.Context, vectors []column.Vector, shares []Share, workers int) error {
	const overheadAtOnce, worthWorkers = 4 << 20, 256 << 10
	whole := &column.Batch{Rows: vectors[0].Rows(), Vectors: vectors}
	size := whole.Size()
	isWhole := len(shares) == 1 && shares[0].Rows == nil && shares[0].Tags == nil
	isShort := len(vectors) >= manyVectors && size < shortVector*len(vectors)*len(shares)
	if isShort && (!isWhole || size >= tinyVector*len(vectors)) {
		return scatterPacked(whole, shares)
	}
	if size < worthWorkers {
		workers = 1
	}
	if isWhole {
		if joined, err := shares[0].Bucket.addSmall(whole); joined || err != nil {
			return err
		}
	}
	for shares := range slices.Chunk(shares, overheadAtOnce/(vectorOverhead*len(vectors))+1) {
		pieces := make([]*column.Batch, len(shares))
		for i, share := range shares {
			pieces[i] = share.Bucket.shape.Empty()
			copy(pieces[i].Vectors[len(vectors):], share.Tags)
		}
		err := flow.Each(ctx, len(vectors), workers, func(leaf int) error {
			copyShares(pieces, leaf, &vectors[leaf], shares)
			return nil
		})
		for i := 0; i < len(shares) && err == nil; i++ {
			pieces[i].Rows = pieces[i].Vectors[0].Rows()
			err = shares[i].Bucket.Add(pieces[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func copyShares(pieces []*column.Batch, leaf int, from *column.Vector, shares []Share) {
	var view *column.View
	for i, share := range shares {
		if share.Rows == nil {
			pieces[i].Vectors[leaf].AppendVector(from)
			continue
		}
		if view == nil {
			view = column.ViewOf(from)
		}
		pieces[i].Vectors[leaf].AppendRows(view, share.Rows)
	}
}

// scatterPacked is Scatter for many short vectors.
func scatterPacked(whole *column.Batch, shares []Share) error {
	var views []column.View
	if slices.ContainsFunc(shares, func(s Share) bool { return s.Rows != nil }) {
		views = make([]column.View, len(whole.Vectors))
		for leaf := range views {
			views[leaf].Of(&whole.Vectors[leaf])
		}
	}
	rowBytes := whole.Size()/max(whole.Rows, 1) + 1
	var picked column.Vector
	for _, share := range shares {
		rows, vectors := len(share.Rows), len(whole.Vectors)+len(share.Tags)
		if share.Rows == nil {
			rows = whole.Rows
		}
		out := bytes.NewBuffer(pool.Get(rows*rowBytes + packedOverhead*vectors)[:0])
		p := newPacker(out, vectors)
		for leaf := range whole.Vectors {
			v := &whole.Vectors[leaf]
			if share.Rows != nil {
				picked.ResetLike(v)
				picked.AppendRows(&views[leaf], share.Rows)
				v = &picked
			}
			p.add(v)
		}
		for i := range share.Tags {
			p.add(&share.Tags[i])
		}
		p.finish()
		if err := share.Bucket.addPacked(out.Bytes(), rows, p); err != nil {
			return err
		}
	}
	return nil
}
