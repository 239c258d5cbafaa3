package lake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/lakemerge/lakemerge/lake/protocol"
)

const (
	propTimestampsFromVersion = "delta.inCommitTimestampEnablementVersion"
	propTimestampsFromTime    = "delta.inCommitTimestampEnablementTimestamp"
	propRowTrackingSuspended  = "delta.rowTrackingSuspended"
	rowTrackingDomain         = "delta.rowTracking"
	rowsPreservedTag          = "delta.rowTracking.preserved"
)

// A draft is one attempt at a commit. It has what depends on the version before it: times and row ids.
type draft struct {
	previous *Snapshot
	info     protocol.CommitInfo
	metadata *protocol.Metadata
	domain   *protocol.DomainMetadata
	// baseRowIDs holds one for each add, if the table tracks rows.
	baseRowIDs []int64
}

// render returns the commit that follows previous.
func (t *Txn) render(ctx context.Context, previous *Snapshot) (*commitFile, error) {
	now := time.Now()
	d := draft{previous: previous, info: t.commitInfo(now), metadata: t.metadata}
	p, m := t.outcome()
	if p.Enabled(protocol.FeatureInCommitTimestamp, m.Configuration) {
		if err := d.stampTime(ctx, m); err != nil {
			return nil, err
		}
	}
	if p.Has(protocol.FeatureRowTracking) && !m.Configuration.IsTrue(propRowTrackingSuspended) {
		preserved := t.RowsPreserved || len(t.removes) == 0 || len(t.adds) == 0
		d.info.Tags = map[string]string{rowsPreservedTag: strconv.FormatBool(preserved)}
		if err := d.assignRowIDs(t.adds); err != nil {
			return nil, err
		}
	}
	actions := []protocol.Action{
		{CommitInfo: &d.info}, {Protocol: t.protocol}, {Metadata: d.metadata},
		{Domain: d.domain}, {Domain: t.domain},
	}
	for _, app := range slices.Sorted(maps.Keys(t.apps)) {
		txn := &protocol.Txn{AppID: app, Version: t.apps[app], LastUpdated: new(now.UnixMilli())}
		actions = append(actions, protocol.Action{Txn: txn})
	}
	data, err := encodeLines(actions, t.fileActions(&d, now))
	if err != nil {
		return nil, invalid("%v", err)
	}
	return previous.table.withHead(ctx, commitOf(previous.version+1, data))
}

// fileActions makes the actions one by one, since there may be a million.
func (t *Txn) fileActions(d *draft, now time.Time) iter.Seq[protocol.Action] {
	return func(yield func(protocol.Action) bool) {
		for _, file := range t.removes {
			if !yield(protocol.Action{Remove: new(file.Removal(now, !t.SameRows))}) {
				return
			}
		}
		for i, add := range t.adds {
			add.DataChange = !t.SameRows
			if d.baseRowIDs != nil {
				add.BaseRowID = &d.baseRowIDs[i]
				add.DefaultRowCommitVersion = cmp.Or(add.DefaultRowCommitVersion, new(d.previous.version+1))
			}
			if !yield(protocol.Action{Add: &add}) {
				return
			}
		}
		for i := range t.changes {
			if !yield(protocol.Action{Change: &t.changes[i]}) {
				return
			}
		}
	}
}

// encodeLines measures the file actions first, since a buffer that grows takes three times their size.
func encodeLines(head []protocol.Action, files iter.Seq[protocol.Action]) ([]byte, error) {
	var size byteCount
	if err := writeLines(&size, files); err != nil {
		return nil, err
	}
	var data bytes.Buffer
	if err := writeLines(&data, slices.Values(head)); err != nil {
		return nil, err
	}
	data.Grow(int(size))
	err := writeLines(&data, files)
	return data.Bytes(), err
}

type byteCount int

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}

func writeLines(out io.Writer, actions iter.Seq[protocol.Action]) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for a := range actions {
		if a == (protocol.Action{}) {
			continue
		}
		if err := encoder.Encode(a); err != nil {
			return err
		}
	}
	return nil
}

func (t *Txn) commitInfo(now time.Time) protocol.CommitInfo {
	info := protocol.CommitInfo{
		Timestamp:      now.UnixMilli(),
		Operation:      cmp.Or(t.Operation, "WRITE"),
		Parameters:     map[string]string{},
		Metrics:        t.Metrics,
		IsolationLevel: "Serializable",
		IsBlindAppend:  !t.readsRows(),
		UserMetadata:   t.UserMetadata,
		EngineInfo:     cmp.Or(t.EngineInfo, "lakemerge"),
		TxnID:          t.id,
	}
	maps.Copy(info.Parameters, t.Parameters)
	if t.base.version >= 0 {
		info.ReadVersion = &t.base.version
	}
	return info
}

// stampTime sets an in-commit timestamp after the previous one, and records where the table starts
// to have them.
func (d *draft) stampTime(ctx context.Context, m protocol.Metadata) error {
	previous, stamp := d.previous, d.info.Timestamp
	d.info.InCommitTimestamp = &stamp
	if previous.version < 0 {
		return nil
	}
	wasOn := previous.protocol.Enabled(protocol.FeatureInCommitTimestamp, previous.metadata.Configuration)
	last, err := previous.commitTime(ctx, wasOn)
	if err != nil {
		return err
	}
	stamp = max(stamp, last+1)
	d.info.Timestamp = stamp
	if !wasOn {
		m.Configuration = m.Configuration.
			With(propTimestampsFromVersion, strconv.FormatInt(previous.version+1, 10)).
			With(propTimestampsFromTime, strconv.FormatInt(stamp, 10))
		d.metadata = &m
	}
	return nil
}

// commitTime returns the time of this version as the protocol defines it.
func (s *Snapshot) commitTime(ctx context.Context, inCommit bool) (int64, error) {
	if inCommit {
		c, err := s.lastCommit(ctx)
		if err != nil {
			return 0, err
		}
		if stamp := c.info().InCommitTimestamp; stamp != nil {
			return *stamp, nil
		}
	}
	info, err := s.table.log.Store.Stat(ctx, s.table.log.Join(commitName(s.version)).Path)
	return info.Modified.UnixMilli(), err
}

func (d *draft) assignRowIDs(adds []protocol.Add) error {
	state := struct {
		Mark int64 `json:"rowIdHighWaterMark"`
	}{Mark: -1}
	if domain, found := d.previous.domains[rowTrackingDomain]; found {
		if err := json.Unmarshal([]byte(domain.Configuration), &state); err != nil {
			return d.previous.table.damaged("the domain %s is unreadable: %v", rowTrackingDomain, err)
		}
	}
	d.baseRowIDs = make([]int64, len(adds))
	for i, add := range adds {
		if add.BaseRowID != nil {
			d.baseRowIDs[i] = *add.BaseRowID
			continue
		}
		rows, known := add.NumRecords()
		if !known {
			return invalid("the table tracks rows, so the statistics of %q must give numRecords", add.Path)
		}
		d.baseRowIDs[i] = state.Mark + 1
		state.Mark += rows
		d.domain = &protocol.DomainMetadata{
			Domain:        rowTrackingDomain,
			Configuration: fmt.Sprintf(`{"rowIdHighWaterMark":%d}`, state.Mark),
		}
	}
	return nil
}
