package upsert

import (
	"bytes"
	"context"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/events"
)

// An Effect is what a collapsed row does to the stored rows of its key.
type Effect struct {
	Deletes bool
	// Replaces means that the key was deleted and came again, so that no stored value is kept.
	Replaces bool
	// Carried has a byte for each leaf: 1 if the row sets it, and 0 if the stored value stays.
	Carried string
}

// A Collapsed is some rows, each made of all the source rows of one key.
type Collapsed struct {
	Rows    *column.Batch
	Effects []Effect
	// Earlier lists the leaves that a row has from a source row with a smaller order than its own.
	// Such a leaf must not overwrite a stored row that is newer than that order, which Orders
	// holds, a row for each.
	Earlier []RowLeaf
	Orders  column.Vector
}

// A RowLeaf is one leaf of one row.
type RowLeaf struct{ Row, Leaf int32 }

// A Stager takes a collapsed batch.
type Stager interface {
	Write(context.Context, *Collapsed) error
	WriteLate(context.Context, *Late) error
}

// Collapse gives one row for each staged key. Merging those does what merging the sources would.
// It changes none of the files of env, and reads only their keys and orders.
func (m *Merge) Collapse(ctx context.Context, env Env, to Stager) error {
	m.stager = to
	if err := m.join(ctx, env); err != nil {
		return err
	}
	if err := m.route(ctx); err != nil {
		return err
	}
	env.Rewriter.Progress.Begin("staging", 0)
	for _, w := range m.targets[len(env.Files)].windows {
		collapsed, err := m.collapse(w)
		if err == nil {
			err = to.Write(ctx, collapsed)
		}
		w.free()
		if err != nil {
			return err
		}
	}
	return nil
}

// gatherKey sends a key's source rows to one row, from its last delete on.
func (m *Merge) gatherKey(p *placer) {
	if len(p.chain) == 0 {
		return
	}
	if p.ordered {
		p.placeAhead()
	}
	p.applied = p.applied[:0]
	for _, e := range p.chain {
		if !e.tag.Deletes() || !p.isUndone(e) || !p.shapes[p.chain[0].tag.Shape()].Whole {
			p.applied = append(p.applied, e.tag)
		}
	}
	p.found.update(refOf(len(m.targets)-1, p.applied[0].Number()), p.applied)
}

// A collapser does the work on one window.
type collapser struct {
	*patch
	Collapsed
	// orders and sortable hold the order of each source row, if there is one.
	orders   *column.View
	sortable *column.Values
}

func (m *Merge) collapse(w *window) (*Collapsed, error) {
	p, err := m.patchOf(w)
	if err != nil {
		return nil, err
	}
	c := &collapser{patch: p}
	tags, err := p.updates.Leaf(len(m.table.Leaves) + stagedTag)
	if err != nil {
		return nil, err
	}
	if len(m.staged.OrderBy) > 0 {
		orders, err := p.updates.Leaf(m.staged.OrderBy[0])
		if err != nil {
			return nil, err
		}
		c.orders, c.Orders = column.ViewOf(orders), orders.Empty()
		c.sortable = m.staged.Order.NewEncoder().Encode([]column.Vector{*orders})
	}
	carried := map[int32]string{}
	c.Effects = make([]Effect, len(p.rows))
	for i := range p.rows {
		row, effect := &p.rows[i], &c.Effects[i]
		deletes := events.Tag(events.Numbers(tags)[p.from[row.start]]).Deletes()
		newest := p.shapes[row.end-1]
		switch {
		case row.end-row.start > 1:
			if deletes {
				effect.Replaces = true
				row.start++
			}
			effect.Carried = c.combine(i, deletes)
		case deletes:
			effect.Deletes = true
		default:
			if carried[newest] == "" {
				carried[newest] = string(carriedBy(m.staged.All[newest]))
			}
			effect.Carried = carried[newest]
		}
	}
	c.Rows, err = p.resolveRows(nil, nil)
	return &c.Collapsed, err
}

func carriedBy(s *events.Shape) []byte {
	carried := bytes.Repeat([]byte{1}, len(s.Lacks))
	for leaf, lacks := range s.Lacks {
		if lacks {
			carried[leaf] = 0
		}
	}
	return carried
}

// combine returns the leaves that a row's source rows set, and notes those that an earlier one decides.
func (c *collapser) combine(index int, afterDelete bool) string {
	row, shapes := c.rows[index], c.merge.staged.All
	carried := carriedBy(shapes[c.shapes[row.end-1]])
	for leaf := range carried {
		if carried[leaf] == 1 {
			continue
		}
		decider := row.end - 1
		for decider >= row.start && shapes[c.shapes[decider]].Lacks[leaf] {
			decider--
		}
		if decider >= row.start {
			carried[leaf] = 1
		} else if !afterDelete {
			continue
		}
		from, last := int(c.from[decider]), int(c.from[row.end-1])
		if c.orders != nil && !bytes.Equal(c.sortable.Bytes(from), c.sortable.Bytes(last)) {
			c.Earlier = append(c.Earlier, RowLeaf{int32(index), int32(leaf)})
			c.Orders.AppendRange(c.orders, from, from+1)
		}
	}
	return string(carried)
}
