package remembered

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/conform"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// follow takes the record over to the names and types that the key and the order have now.
// Where those encode otherwise, all its events become the load's own, and are written anew.
func (r *Record) follow(ctx context.Context, zone *time.Location) error {
	s, old := r.staged, r.segments
	keyLeaves, orderLeaves := leavesOf(s, old.head.Key), leavesOf(s, old.head.Order)
	key := conversion{old.key(), s.Key, positionsIn(keyLeaves, s.Keys), zone}
	order := conversion{old.order(), s.Order, positionsIn(orderLeaves, s.OrderBy), zone}

	r.head = new(*old.head)
	sameKey := len(keyLeaves) == len(s.Keys) && !slices.Contains(key.positions, -1)
	// Further order columns are null in the earlier events, as they are in stored rows that lack them.
	sameOrder := slices.Equal(orderLeaves, s.OrderBy[:min(len(orderLeaves), len(s.OrderBy))])
	if !sameKey || !sameOrder {
		if old.head.deletes() > 0 {
			return fault.Usage("the table remembers its deletes by --key %s --order-by %s, and cannot apply "+
				"them by other columns; pass those, or forget the deletes with vacuum --forget-deletes 0s",
				namesOf(old.head.Key), namesOf(old.head.Order))
		}
		r.head = &head{}
	}
	r.head.Key, r.head.Order = fieldsOf(s, s.Keys), fieldsOf(s, s.OrderBy)
	r.added = r.newBucket()
	if !sameKey || !sameOrder || key.changesNothing() && order.changesNothing() {
		return nil
	}
	if err := checkStillSorts(old.head.Order, s.Order); err != nil {
		return err
	}
	r.head.Segments = nil
	if err := r.head.convertOrders(order); err != nil {
		return err
	}
	return old.read(ctx, old.head.Segments, keyFilter{}, func(e *Events) (err error) {
		if e.Keys, err = key.apply(&e.Keys); err != nil {
			return err
		}
		if e.Orders, err = order.apply(&e.Orders); err != nil {
			return err
		}
		return e.addTo(ctx, r.added)
	})
}

// checkStillSorts refuses an order that has become text, by which older events would beat newer ones.
func checkStillSorts(before []field, now keys.Tuple) error {
	for i, f := range before {
		if kind := f.Type.Kind; now[i].Kind == protocol.String && (kind.IsNumeric() || kind.IsTemporal()) {
			return fault.Usage("the order column %q was %s and is now text, which sorts otherwise, as 10 before 9; "+
				"change it back with alter %s, or if its values sort rightly as text, run vacuum --forget-deletes 0s",
				f.Name.String(), f.Type, fault.TypeFlag("--set-type", f.Name.String(), f.Type.String()))
		}
	}
	return nil
}

// leavesOf finds some fields in the table, or gives -1. The physical name outlasts any renaming.
func leavesOf(s *events.Staged, fields []field) (leaves []int) {
	for _, f := range fields {
		path := reshape.FindPhysical(s.Table.Schema, f.Physical)
		if path == nil {
			path = reshape.Follow(s.Table.Schema, f.Name)
		}
		isIt := func(l column.Leaf) bool { return path.Is(reshape.PathOf(l)) }
		leaves = append(leaves, slices.IndexFunc(s.Table.Leaves, isIt))
	}
	return leaves
}

func positionsIn(stored, wanted []int) (positions []int) {
	for _, leaf := range wanted {
		positions = append(positions, slices.Index(stored, leaf))
	}
	return positions
}

func fieldsOf(s *events.Staged, leaves []int) (fields []field) {
	for _, leaf := range leaves {
		path := reshape.PathOf(s.Table.Leaves[leaf])
		fields = append(fields, field{path, reshape.Physical(s.Table.Schema, path), s.Table.Leaves[leaf].Type})
	}
	return fields
}

func namesOf(fields []field) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = column.ShellWord(f.Name.String())
	}
	return strings.Join(names, ",")
}

// convertOrders converts the head's own. Only a truncate's must fit: without the others,
// stored rows count as having carried all columns.
func (h *head) convertOrders(c conversion) (err error) {
	h.Greatest, _ = c.applyTo(h.Greatest)
	for i := range h.Columns {
		h.Columns[i].After, _ = c.applyTo(h.Columns[i].After)
	}
	for i := 0; i < len(h.Truncates) && err == nil; i++ {
		h.Truncates[i].Order, err = c.applyTo(h.Truncates[i].Order)
	}
	return err
}

// A conversion encodes rows of one tuple as rows of another.
type conversion struct {
	from, to keys.Tuple
	// positions holds, for each value of to, its place in from, or -1 for null.
	positions []int
	zone      *time.Location
}

func (c conversion) changesNothing() bool {
	return slices.EqualFunc(c.from, c.to, protocol.Type.Equal) && slices.IsSorted(c.positions)
}

func (c conversion) apply(rows *column.Values) (column.Values, error) {
	stored, converted := c.from.NewVectors(), c.to.NewVectors()
	for i := range rows.Len() {
		c.from.Decode(stored, rows.Bytes(i))
	}
	for i, at := range c.positions {
		if at < 0 {
			converted[i].AppendNulls(rows.Len())
		} else if err := c.cast(&converted[i], c.to[i], &stored[at], c.from[at]); err != nil {
			return column.Values{}, notConverted(err)
		}
	}
	return *c.to.NewEncoder().Encode(converted), nil
}

func notConverted(err error) error {
	cause := err.Error()
	if bad, ok := errors.AsType[*column.ValueError](err); ok {
		cause = bad.Value + " " + bad.Problem
	}
	return fault.Usage("a remembered delete does not fit the type that its key or order has now (%s); "+
		"give the column a type that holds it, or forget the deletes with vacuum --forget-deletes 0s", cause)
}

// applyTo converts one row, or nil.
func (c conversion) applyTo(row []byte) ([]byte, error) {
	if row == nil {
		return nil, nil
	}
	rows := c.from.NewValues()
	rows.AppendBytes(row)
	converted, err := c.apply(&rows)
	if err != nil {
		return nil, err
	}
	return converted.Bytes(0), nil
}

// cast converts remembered values as the table's own were: by widening, or by alter's checked cast.
func (c conversion) cast(dst *column.Vector, to protocol.Type, src *column.Vector, from protocol.Type) error {
	switch {
	case from.Equal(to):
		dst.AppendVector(src)
		return nil
	case protocol.Widens(from, to):
		return column.Widen(dst, to, src, from)
	}
	cast, err := conform.NewCaster(to, from, c.zone)
	if err != nil {
		return err
	}
	return cast(dst, src)
}
