package text

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
	"github.com/lakemerge/lakemerge/merge/internal/text/token"
)

// Originals tell what a batch was parsed from. They are valid for as long as the batch.
type Originals struct {
	// Record returns a row's text.
	Record func(row int) string
	// Misfits are in the order of their rows.
	Misfits []Misfit
}

// Read parses the file into batches of its resolved schema, from which fields may have been taken out.
//
// It calls emit and reject one at a time, in the file's order, on the caller's goroutine. A batch comes with
// the line of each row, and both are reused once emit returns. With reject nil the first bad row is the error.
// A null in a field that the schema marks as not nullable makes a bad row.
// It fills originals, unless that is nil, before each call of emit.
//
// If any file of the batch was sampled, the error may be ErrSampleMisled. All that was emitted and
// rejected is then void.
func (p *Profile) Read(
	ctx context.Context,
	schema protocol.Type,
	emit func(batch *column.Batch, lines []int64) error,
	reject func(BadRow) error,
	originals *Originals,
) error {
	r, err := p.openAtData()
	if err != nil {
		return err
	}
	defer r.Close()
	found := scanSummary{nullWords: map[string]string{}}
	var records int64
	plan := p.plan(func() stream.Task {
		return &readTask{
			profile: p, builder: newBuilder(p, schema), emit: emit, reject: reject, found: &found, records: &records,
			originals: originals,
		}
	})
	p.settings.fitToWidth(&plan, column.CountLeaves(schema))
	p.limitRecords(&plan, schema, reject != nil)
	if _, err := r.Run(ctx, plan); errors.Is(err, errOtherQuoting) {
		return p.misled()
	} else if err != nil {
		return err
	}
	found.noteFooter(r, &p.layout)
	p.summary.Store(found.result())
	if p.Complete || !found.mayHaveTotals() {
		return nil
	}
	rows, err := p.findSummaryRows(ctx)
	if len(rows) > 0 {
		return ErrSampleMisled
	}
	return err
}

// openAtData returns a reader at the first record.
func (p *Profile) openAtData() (*stream.Reader, error) {
	r, err := p.open()
	if err != nil {
		return nil, err
	}
	if err := p.skipToData(r); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// misled is the error for content that the inspection did not see.
func (p *Profile) misled() error {
	if p.Complete {
		return p.changed()
	}
	return ErrSampleMisled
}

func (p *Profile) skipToData(r *stream.Reader) error {
	for left := p.layout.start; left > 0; {
		text, _, err := r.Peek(int(min(left, SampleSize)))
		if err != nil {
			return err
		}
		if text == "" {
			return p.changed()
		}
		r.Skip(len(text))
		left -= int64(len(text))
	}
	r.Line = p.layout.line
	return nil
}

// changed is an error of no class, as the next run may find the file at rest.
func (p *Profile) changed() error {
	return fmt.Errorf("%s: it changed while it was being read; run again once it is complete", p.input.Name)
}

// A readTask turns one chunk at a time into a batch.
type readTask struct {
	profile *Profile
	*builder
	emit   func(*column.Batch, []int64) error
	reject func(BadRow) error
	found  *scanSummary
	// records counts those of the chunks that are finished.
	records *int64

	// originals is nil unless they are wanted. Then texts has each row's.
	originals *Originals
	texts     []string
	rescued   []Misfit

	lines    []int64
	rejected []*BadRow
	// inspector checks a record that the builder cannot decide on.
	inspector *inspector
}

func (t *readTask) Parse(chunk *stream.Chunk) {
	t.reset(chunk)
	t.startBatch()
	t.lines, t.rejected, t.inspector = t.lines[:0], nil, nil
	t.texts, t.rescued = t.texts[:0], nil
	t.startBlock()
	// A block would hold a long value twice more.
	byBlock := t.takesBlocks() && !t.invalid && !chunk.IsOutsize()
	// Both short cuts are given up where they fail, or most records might be parsed twice.
	hasOrdinary := byBlock && t.hasOrdinaryRows()
	tryOrdinary := hasOrdinary
	for t.next() {
		switch {
		case !byBlock || t.bad != nil:
			t.flush(true)
			t.take()
		case !t.hold():
			byBlock = !t.uninspected
			t.flush(false)
		case tryOrdinary:
			tryOrdinary = t.holdOrdinaryRows()
		}
		if t.block.isFull() {
			t.flush(true)
			tryOrdinary = hasOrdinary
		}
	}
	// The held rows come before a fault that ended the loop.
	last := t.fatal
	t.fatal = nil
	t.flush(true)
	if t.fatal == nil {
		t.fatal = last
	}
	if chunk.IsOutsize() { // what was decoded need not stay while the batch is written
		t.csv, t.json = token.CSV{}, token.JSON{}
	}
}

// flush takes the held rows, which needs a replay unless they may fit.
func (t *readTask) flush(mayFit bool) {
	switch k := &t.block; {
	case len(k.rows) == 0:
		return
	case mayFit && t.appendBlock():
		t.batch.Rows += len(k.rows)
		for _, row := range k.rows {
			t.noteRow(row.line, row.raw)
		}
	default:
		t.replay(t.take)
	}
	t.startBlock()
}

func (t *readTask) noteRow(line int64, raw string) {
	t.lines = append(t.lines, line)
	if t.originals != nil {
		t.texts = append(t.texts, raw)
	}
}

// record returns a row of the parsed chunk as the file has it.
func (t *readTask) record(row int) string {
	t.line, t.raw = t.lines[row], t.texts[row]
	return t.original()
}

// take appends or rejects the scanner's record.
func (t *readTask) take() {
	if t.fatal != nil {
		return
	}
	t.tryRecord()
	for t.rescue() {
		t.dropRecord()
		t.tryRecord()
	}
	misfits := t.misfits
	t.misfits = nil
	switch {
	case t.fatal != nil:
	case t.bad == nil:
		for _, m := range misfits {
			m.Row = t.batch.Rows
			t.rescued = append(t.rescued, m)
		}
		t.batch.Rows++
		t.noteRow(t.line, t.raw)
	case t.reject == nil:
		t.fatal = t.profile.refusal(t.bad)
	default:
		t.dropRecord()
		t.bad.Row = int64(t.batch.Rows + len(t.rejected) + 1) // within the chunk, until Finish
		t.rejected = append(t.rejected, t.bad)
	}
}

func (t *readTask) tryRecord() {
	malformed := t.bad != nil
	t.appendRecord()
	if t.bad != nil || t.unexpected || t.uninspected {
		t.recheck(malformed)
	}
}

// recheck decides on a record that did not simply fit: it is bad, or good after all, or the profile is wrong.
func (t *readTask) recheck(malformed bool) {
	p, own := t.profile, t.bad
	if !malformed {
		t.bad = nil
		if t.inspector == nil {
			t.inspector = newInspector(p, t.scanner)
		}
		// The schema decides about nulls, but one may be why the inspection left out a field.
		t.inspector.checkNulls, t.inspector.present = false, nil
		if t.unexpected && p.settings.options.Lenient {
			t.inspector.checkNulls, t.inspector.present = true, p.present
		}
		t.elements = 0 // they are gone through again
		t.inspector.inspectRecord()
	}
	switch misfit := own != nil || t.unexpected; {
	case !p.Complete && (misfit || t.bad != nil):
		t.fatal = ErrSampleMisled
	case t.bad != nil || !misfit:
	case p.provisional: // more values might have given the column another type
		t.fatal = ErrSampleMisled
	case own != nil:
		t.bad = own
	default:
		t.fatal = p.changed()
	}
}

func (t *readTask) Release() { t.batch.Free() }

func (t *readTask) Finish() error {
	before := *t.records
	*t.records += int64(t.batch.Rows + len(t.rejected))
	for _, bad := range t.rejected {
		row := *bad
		row.Row, row.Raw = before+bad.Row, strings.Clone(bad.Raw)
		if err := t.reject(row); err != nil {
			return err
		}
	}
	if t.fatal != nil {
		return t.fatal
	}
	t.found.merge(t.summary)
	t.root.addNullWords(t.found.nullWords)
	if err := t.profile.checkEscapes(t.found, t.columns); err != nil || t.batch.Rows == 0 {
		return err
	}
	if t.originals != nil {
		*t.originals = Originals{Record: t.record, Misfits: t.rescued}
	}
	return t.emit(t.batch, t.lines)
}
