package remembered

import (
	"context"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// Events are some events without their values. Keys and orders are encoded.
type Events struct {
	Keys, Orders column.Values
	// columns holds each one's Columns, and times when it was loaded, where 0 stands for this load.
	columns, times column.Values
}

// Len returns the number of events.
func (e *Events) Len() int { return e.times.Len() }

// Columns returns the bytes of an event's Columns.
func (e *Events) Columns(i int) []byte { return e.columns.Bytes(i) }

// Add appends an event of this load.
func (e *Events) Add(key, order []byte, columns Columns) {
	e.Keys.AppendBytes(key)
	e.Orders.AppendBytes(order)
	e.columns.AppendString(string(columns))
	column.Append(&e.times, int64(0))
}

func (e *Events) reset() {
	for _, values := range []*column.Values{&e.Keys, &e.Orders, &e.columns, &e.times} {
		values.Truncate(0)
	}
}

// Vectors shows the events in the form that a bucket stores.
func (e *Events) Vectors() []column.Vector {
	levels := make([]uint8, e.Len())
	return []column.Vector{
		{Def: levels, Values: e.Keys}, {Def: levels, Values: e.Orders},
		{Def: levels, Values: e.columns}, {Def: levels, Values: e.times},
	}
}

// EventsOf shows a bucket's batch as events.
func EventsOf(b *column.Batch) *Events {
	return &Events{b.Vectors[0].Values, b.Vectors[1].Values, b.Vectors[2].Values, b.Vectors[3].Values}
}

func (e *Events) addTo(ctx context.Context, bucket *spill.Bucket) error {
	if e.Len() == 0 {
		return nil
	}
	return spill.Scatter(ctx, e.Vectors(), []spill.Share{{Bucket: bucket}}, 1)
}

// Split moves a bucket's events to several, by their keys.
func Split(ctx context.Context, all *spill.Bucket, parts []*spill.Bucket, share keys.Sharing) error {
	fan := spill.NewFan(parts, 1)
	err := all.Drain(func(b *column.Batch) error {
		return fan.Add(ctx, b.Vectors, share(&EventsOf(b).Keys, len(parts)))
	})
	if err != nil {
		return err
	}
	return fan.Close(ctx)
}
