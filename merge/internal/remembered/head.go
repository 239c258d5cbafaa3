// Package remembered keeps, beside a table, what its rows do not show of the events that it has
// taken: the deletes, and which columns an event lacked. With that a late event finds its place.
// It holds keys and orders, and no other value.
//
// The record is a head and some segments, all immutable. A commit names the head as the version of
// its txn action. docs/internals/formats.md describes the stored form.
package remembered

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/storage"
)

const (
	// AppID is the appId of the txn action whose version is the head's id, or 0 for no record.
	AppID = "lakemerge.events"
	// Folder is the table's subfolder that holds the heads and the segments.
	Folder = "_lakemerge/events"

	format = 1
	// The endings of the files. A segment is Parquet, under a name that no reader takes for rows.
	headSuffix, segmentSuffix = ".head", ".events"
)

// ErrLost marks a record that cannot be read. Such an error is also fault.ErrUsage.
var ErrLost = errors.New("the table's remembered deletes are lost")

// A head describes the whole record. Its orders are encoded as rows of Order's types.
type head struct {
	Format int     `json:"format"`
	ID     int64   `json:"id,string"`
	Key    []field `json:"key"`
	Order  []field `json:"order"`
	// Time is when the last load had written its files, in Unix milliseconds.
	Time int64 `json:"time"`
	// History says that every event counts, and not only a key's newest with some columns.
	History bool `json:"history,omitempty"`
	// Columns only grows, since segments refer to its positions.
	Columns []topColumn `json:"columns"`
	// Greatest is the order of the newest event so far.
	Greatest  []byte     `json:"greatest,omitempty"`
	Truncates []truncate `json:"truncates,omitempty"`
	// Segments are newest first.
	Segments []segment `json:"segments"`
}

// A field is a leaf of the table, as it was when the head was written.
type field struct {
	Name     reshape.Path  `json:"name"`
	Physical reshape.Path  `json:"physical"`
	Type     protocol.Type `json:"type"`
}

// A topColumn is a top-level column that the table or a source has had.
type topColumn struct {
	Name string `json:"name"`
	// Physical is empty until the table has the column.
	Physical string `json:"physical,omitempty"`
	// After, if set, is the greatest order from before the column came.
	After []byte `json:"after,omitempty"`
}

type truncate struct {
	Order []byte `json:"order"`
	// Time is when it was loaded, in Unix seconds.
	Time int64 `json:"time"`
}

// A segment is a file of events. It has the id of the head that first named it.
type segment struct {
	ID   int64 `json:"id,string"`
	Size int64 `json:"size"`
	// Sums holds the checksums of its blocks.
	Sums []byte `json:"sums"`
	// Deletes is how many of its Events are.
	Events   int64  `json:"events"`
	Deletes  int64  `json:"deletes"`
	Greatest []byte `json:"greatest"`
	// Oldest is when its oldest event was loaded, in Unix seconds.
	Oldest int64 `json:"oldest"`
}

func tupleOf(fields []field) (tuple keys.Tuple) {
	for _, f := range fields {
		tuple = append(tuple, f.Type)
	}
	return tuple
}

func (h *head) deletes() int64 {
	count := int64(len(h.Truncates))
	for _, s := range h.Segments {
		count += s.Deletes
	}
	return count
}

// isValid checks what reading would otherwise trip over.
func (h *head) isValid(id int64) bool {
	orders := [][]byte{h.Greatest}
	for _, c := range h.Columns {
		orders = append(orders, c.After)
	}
	for _, t := range h.Truncates {
		orders = append(orders, t.Order)
	}
	isNested := func(f field) bool { return f.Type.IsNested() }
	isInvalid := func(order []byte) bool { return order != nil && !tupleOf(h.Order).IsValid(order) }
	lacksSums := func(s segment) bool { return int64(len(s.Sums)) != blocksOf(s.Size)*sumSize }
	return h.ID == id && len(h.Key) > 0 && len(h.Order) > 0 &&
		!slices.ContainsFunc(slices.Concat(h.Key, h.Order), isNested) &&
		!slices.ContainsFunc(orders, isInvalid) && !slices.ContainsFunc(h.Segments, lacksSums)
}

func newID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

func pathOf(id int64, suffix string) string { return fmt.Sprintf("%s/%019d%s", Folder, id, suffix) }

// FileID returns the id of the head or segment that a file of the table is, if it is one.
func FileID(table storage.Location, file string) (id int64, isOurs bool) {
	suffix := path.Ext(file)
	id, err := strconv.ParseInt(strings.TrimSuffix(path.Base(file), suffix), 10, 64)
	isOurs = suffix == headSuffix || suffix == segmentSuffix
	return id, isOurs && err == nil && id > 0 && table.Join(pathOf(id, suffix)).Path == file
}

// Needs returns the ids of the segments that a head names.
func Needs(ctx context.Context, table storage.Location, id int64) (ids []int64, _ error) {
	h, err := readHead(ctx, table, id)
	if err != nil {
		return nil, err
	}
	for _, s := range h.Segments {
		ids = append(ids, s.ID)
	}
	return ids, nil
}

// headOf returns the id of the head that a version names. The version is nil for a new table.
func headOf(ctx context.Context, snapshot *lake.Snapshot) (int64, error) {
	if snapshot == nil {
		return 0, nil
	}
	id, state, err := snapshot.AppVersion(ctx, AppID)
	if err != nil || state != lake.AppMayHaveExpired {
		return id, err
	}
	folder := snapshot.Table().Location().Join(Folder)
	for _, err := range folder.Store.List(ctx, folder.Path, storage.ListOptions{}) {
		if err != nil {
			return 0, err
		}
		return 0, lost(folder, "has expired under "+protocol.PropTxnRetention,
			"remove that property with alter --unset-property, and restore an earlier version")
	}
	return 0, nil
}

// readCurrent returns the head that a version names, with its id. Without one it is empty.
func readCurrent(ctx context.Context, snapshot *lake.Snapshot) (int64, *head, error) {
	id, err := headOf(ctx, snapshot)
	if err != nil {
		return 0, nil, err
	}
	if id == 0 {
		return 0, &head{}, nil
	}
	h, err := readHead(ctx, snapshot.Table().Location(), id)
	return id, h, err
}

func readHead(ctx context.Context, table storage.Location, id int64) (*head, error) {
	at := table.Join(pathOf(id, headSuffix))
	data, err := at.Store.Get(ctx, at.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing(at)
	}
	if err != nil {
		return nil, fmt.Errorf("read the remembered deletes: %w", err)
	}
	var h head
	text, _, _ := bytes.Cut(data, []byte("\n"))
	err = json.Unmarshal(text, &h)
	switch {
	case h.Format > format:
		return nil, lost(at, "has a newer format", "upgrade lakemerge")
	case err != nil || !bytes.Equal(seal(bytes.Clone(text)), data) || !h.isValid(id):
		return nil, damaged(at)
	}
	return &h, nil
}

func (h *head) write(ctx context.Context, table storage.Location) error {
	h.Format, h.Time = format, cmp.Or(h.Time, time.Now().UnixMilli())
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	at := table.Join(pathOf(h.ID, headSuffix))
	if err := at.Store.Put(ctx, at.Path, seal(data)); err != nil {
		return fmt.Errorf("write the remembered deletes: %w", err)
	}
	return nil
}

// checkSegments finds a loss at once, and not on the day that a late event needs the segment.
func (h *head) checkSegments(ctx context.Context, table storage.Location, requests int) error {
	return flow.Each(ctx, len(h.Segments), requests, func(i int) error {
		at := table.Join(pathOf(h.Segments[i].ID, segmentSuffix))
		info, err := at.Store.Stat(ctx, at.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return missing(at)
		case err == nil && info.Size != h.Segments[i].Size:
			return damaged(at)
		}
		return err
	})
}

func missing(at storage.Location) error { return lost(at, "is missing", "put it back") }
func damaged(at storage.Location) error { return lost(at, "is damaged", "put a good copy back") }

func lost(at storage.Location, problem, remedy string) error {
	return fault.Usage("%w: %q %s; %s, or run vacuum --forget-deletes 0s, "+
		"after which a late row can bring a deleted key back", ErrLost, at.String(), problem, remedy)
}
