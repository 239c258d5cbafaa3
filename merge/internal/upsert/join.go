package upsert

import (
	"context"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/events"
	"github.com/lakemerge/lakemerge/merge/internal/flow"
	"github.com/lakemerge/lakemerge/merge/internal/keys"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
	"github.com/lakemerge/lakemerge/merge/internal/spill"
)

// startMatching makes the targets and the pairs, which are still empty.
func (m *Merge) startMatching(env Env) {
	for i := range env.Files {
		m.targets = append(m.targets, newTarget(&env.Files[i]))
	}
	m.targets = append(m.targets, newTarget(&protocol.Add{}))
	rows, bytes := m.staged.Rows.Size()
	m.sourceRowBytes = bytes / max(rows, 1)
	var start int64
	for _, rows := range m.staged.Rows.BatchRows() {
		m.batchStarts = append(m.batchStarts, start)
		start += int64(rows)
	}
	m.pairs = spill.NewFan(m.staged.Store.NewBucket(newPairs()).Siblings(len(m.batchStarts)), 1)
}

// join fills in the targets' sets of rows, the pairs and the inserts.
func (m *Merge) join(ctx context.Context, env Env) error {
	m.startMatching(env)
	rows := m.staged.Count
	recalled, err := m.recall(ctx)
	if err != nil {
		return err
	}
	const maxParts = 4096
	_, recalledBytes := recalled.Size()
	size := rows*indexBytesPerRow + 2*m.staged.KeyBytes + recalledBytes
	if parts := min(size/max(m.table.Budget.Index(), 1)+1, rows, maxParts); parts > 1 {
		return m.joinInParts(ctx, env, recalled, int(parts))
	}
	x := m.newIndex(rows)
	if err := m.readStaged(ctx, x.add); err != nil {
		return err
	}
	if err := x.recallAll(recalled); err != nil {
		return err
	}
	probe := func(r *records) error { return m.probe(ctx, x, r) }
	if err := m.readTable(ctx, env, probe); err != nil {
		return err
	}
	return m.finishKeys(ctx, x)
}

func (m *Merge) recall(ctx context.Context) (*spill.Bucket, error) {
	if m.record == nil {
		return m.staged.Store.NewBucket(&column.Batch{}), nil
	}
	return m.record.Recall(ctx)
}

// joinInParts splits the keys of all sides by hash, so that each part's index fits in memory.
func (m *Merge) joinInParts(ctx context.Context, env Env, recalled *spill.Bucket, parts int) error {
	source, err := m.splitKeys(ctx, parts, func(visit func(*records) error) error { return m.readStaged(ctx, visit) })
	if err != nil {
		return err
	}
	notes := recalled.Siblings(parts)
	if err := remembered.Split(ctx, recalled, notes, keys.ByHash); err != nil {
		return err
	}
	table, err := m.splitKeys(ctx, parts, func(visit func(*records) error) error { return m.readTable(ctx, env, visit) })
	if err != nil {
		return err
	}
	for part := range parts {
		// A part is larger than its share only through repeated keys, which take no more room.
		rows, _ := source[part].Size()
		x := m.newIndex(min(rows, m.staged.Count/int64(parts)*9/8))
		add := func(b *column.Batch) error { return x.add(recordsOf(b)) }
		if err := source[part].Drain(add); err != nil {
			return err
		}
		if err := x.recallAll(notes[part]); err != nil {
			return err
		}
		probe := func(b *column.Batch) error { return m.probe(ctx, x, recordsOf(b)) }
		if err := table[part].Drain(probe); err != nil {
			return err
		}
		if err := m.finishKeys(ctx, x); err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// splitKeys returns the records that read shows, in parts by the hash of their keys.
func (m *Merge) splitKeys(
	ctx context.Context, parts int, read func(visit func(*records) error) error,
) ([]*spill.Bucket, error) {
	ordered := m.record != nil
	like := m.staged.Store.NewBucket(&column.Batch{Vectors: m.newEncoder().vectors(ordered)})
	fan := spill.NewFan(like.Siblings(parts), 1)
	add := func(r *records) error { return fan.Add(ctx, r.vectors(ordered), keys.ByHash(&r.keys, parts)) }
	if err := read(add); err != nil {
		return nil, err
	}
	return fan.Buckets, fan.Close(ctx)
}

// readStaged shows the staged rows as records.
func (m *Merge) readStaged(ctx context.Context, visit func(*records) error) error {
	encoder, ordinal := m.newEncoder(), int64(0)
	leaves := append(m.staged.JoinLeaves(), len(m.table.Leaves))
	return m.staged.Rows.Read(leaves, func(batch *column.Batch) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		encoder.encode(batch.Vectors)
		encoder.refs = events.Numbered(events.Numbers(&batch.Vectors[len(leaves)-1]), ordinal)
		ordinal += int64(batch.Rows)
		return visit(&encoder.records)
	})
}

// readTable shows, from several goroutines, the records of the live rows that could match.
func (m *Merge) readTable(ctx context.Context, env Env, visit func(*records) error) error {
	var targets []int
	for i, add := range env.Files {
		if m.rules.DeleteMissing && !env.CouldMatch(add) {
			if rows, known := add.NumRecords(); known {
				m.targets[i].rows = rows
				continue
			}
		}
		targets = append(targets, i)
	}
	files := env.Files
	if len(targets) < len(files) {
		files = make([]protocol.Add, len(targets))
		for i, target := range targets {
			files[i] = env.Files[target]
		}
	}
	env.Rewriter.Progress.Begin("matching keys", output.TotalSize(files))
	expectKeys := func(f *lake.DataFile) {
		f.Expect(f.FeedsOf(m.staged.JoinLeaves()), func(group int) bool { return m.groupCouldMatch(f, group) })
	}
	return env.Rewriter.Each(ctx, files, expectKeys, func(i int, f *lake.DataFile) error {
		defer f.Keep() // for the update
		m.targets[targets[i]].describe(f)
		// A lone file's row groups are read in parallel.
		workers := (m.table.Budget.Workers()-1)/len(files) + 1
		return flow.Each(ctx, f.RowGroups(), workers, func(group int) error {
			if !m.groupCouldMatch(f, group) {
				return nil
			}
			return m.readGroup(ctx, f, targets[i], group, visit)
		})
	})
}

func (t *target) describe(f *lake.DataFile) {
	t.groupStarts, t.rows = nil, f.Rows()
	for group := range f.RowGroups() {
		first, _ := f.GroupRows(group)
		t.groupStarts = append(t.groupStarts, first)
	}
}

func (m *Merge) groupCouldMatch(f *lake.DataFile, group int) bool {
	return m.staged.Cover.MayBeIn(f, group, m.staged.Keys)
}

func (m *Merge) readGroup(
	ctx context.Context, f *lake.DataFile, target, group int, visit func(*records) error,
) error {
	batch := &column.Batch{}
	for _, leaf := range m.staged.JoinLeaves() {
		batch.Vectors = append(batch.Vectors, m.table.Leaves[leaf].NewVector())
	}
	encoder := m.newEncoder()
	defer batch.Free()
	defer encoder.key.Free()

	encode := func(rows *column.Batch, first int64, offsets []int32) error {
		encoder.encode(rows.Vectors)
		for _, offset := range offsets {
			encoder.refs = append(encoder.refs, refOf(target, first+int64(offset)))
		}
		return visit(&encoder.records)
	}
	return f.LiveBatches(ctx, group, f.FeedsOf(m.staged.JoinLeaves()), batch, m.staged.KeyBatches(), encode)
}
