package text

import (
	"context"
	"errors"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// Inspect finds how a file is written and what its values need.
//
// Known is the schema as far as it is known, and must be the same for Resolve. Its nullability should be
// the one that Read will enforce. With sample, Inspect stops after the first megabyte, unless that
// leaves something ambiguous.
func Inspect(
	ctx context.Context, input Input, known protocol.Type, settings *Settings, sample bool,
) (*Profile, error) {
	if input.Format == Sheet {
		settings = settings.forSheet()
	}
	in := inspection{settings: settings, sample: sample}
	if settings.options.Escape != "" || settings.dialect.Quote == 0 {
		in.quoting = quotingSettled
	}
	for {
		in.profile = &Profile{input: input, known: known, settings: in.settings, present: in.present}
		again, err := in.attempt(ctx)
		if err != nil {
			return nil, err
		}
		if again {
			continue
		}
		if input.Shared != nil {
			input.Shared.add(in.profile)
		}
		return in.profile, nil
	}
}

// An inspection reads a file until its assumptions hold.
type inspection struct {
	settings *Settings
	sample   bool
	quoting  quoting
	present  map[string][]string
	// summaryRows is nil until the file is known to have rows of totals.
	summaryRows map[int64]string
	// hasBothNames says that a record has a field's former name beside its present one.
	hasBothNames bool

	profile *Profile
	root    *node
	fields  int
	badRows bool
	summary scanSummary
	// refused is the bad row that ended a pass.
	refused *BadRow
}

// attempt makes one pass, and reports whether it has revised an assumption and so needs another.
func (in *inspection) attempt(ctx context.Context) (again bool, err error) {
	p := in.profile
	err = in.scan(ctx)
	switch {
	case errors.Is(err, errOtherQuoting):
		in.quoting++
		return true, nil
	case in.refused != nil && in.summary.mayHaveTotals():
		return false, in.explainRefusal(ctx)
	case err != nil:
		return false, err
	case in.reviseNames():
		return true, nil
	case p.Complete && in.summary.mayHaveTotals() && in.summaryRows == nil:
		if again, err := in.findTotals(ctx); again || err != nil {
			return again, err
		}
	}
	style := styleOf(in.root, &p.layout)
	if !p.Complete && (in.badRows || p.Rows == 0 || needsOtherColumns(in.root, style)) {
		in.sample = false
		return true, nil
	}
	if p.Complete && in.present == nil && p.settings.options.Lenient {
		in.present = requiredKeys(in.root)
		if in.present != nil {
			return true, nil
		}
	}
	p.summary.Store(in.summary.result())
	if p.Rows == 0 && !in.badRows {
		p.warnings = append(p.warnings, p.input.Name+" has no rows")
	}
	if err := p.CheckFooter(); err != nil {
		return false, err
	}
	return false, p.settle(in.root, style)
}

// findTotals refuses the first row of totals, or has the next pass take all of them for bad rows.
func (in *inspection) findTotals(ctx context.Context) (again bool, err error) {
	p := in.profile
	rows, err := p.findSummaryRows(ctx)
	if len(rows) == 0 {
		return false, err
	}
	if !p.settings.options.Lenient {
		return false, p.refusal(&rows[0])
	}
	in.summaryRows = make(map[int64]string, len(rows))
	for _, row := range rows {
		in.summaryRows[row.Line] = row.Reason
	}
	return true, nil
}

// explainRefusal prefers a footer that starts at or above a bad row to the row's own fault, since
// its remedy covers both.
func (in *inspection) explainRefusal(ctx context.Context) error {
	p := in.profile
	rows, _ := p.findSummaryRows(ctx) // the bad row comes before whatever ends the search
	if len(rows) > 0 && rows[0].Line <= in.refused.Line {
		return p.refusal(&rows[0])
	}
	return p.refusal(in.refused)
}

func (in *inspection) scan(ctx context.Context) error {
	p := in.profile
	r, err := p.open()
	if err != nil {
		return err
	}
	defer r.Close()
	s := sniffer{Profile: p, reader: r, quoting: in.quoting}
	if err := s.sniff(); err != nil {
		return err
	}
	p.layout.summaryRows = in.summaryRows
	in.root = newNode(rootTarget(p.settings, p.known), nil)
	in.fields = 0
	in.badRows = false
	in.summary = scanSummary{}
	plan := p.plan(func() stream.Task { return &inspectTask{inspection: in, scanner: p.newScanner()} })
	if in.sample {
		plan.ChunkSize, plan.FirstOnly = p.settings.sampleSize, true
	}
	p.Complete, err = r.Run(ctx, plan)
	in.summary.noteFooter(r, &p.layout)
	return err
}

// requiredKeys lists the NOT NULL fields that a file has, by their parent's path, if some object lacks one.
// Such an object is a bad row, which is only known once the key has been seen anywhere.
func requiredKeys(root *node) map[string][]string {
	present, lacking := map[string][]string{}, false
	root.walk(func(n *node) {
		if parent := n.parent; n.required && parent.objects > 0 {
			path := protocol.FoldName(parent.name())
			present[path] = append(present[path], n.spelling)
			lacking = lacking || n.uses < parent.objects
		}
	})
	if !lacking {
		return nil
	}
	return present
}

// An inspectTask sums up one chunk at a time.
type inspectTask struct {
	*inspection
	scanner   *scanner
	inspector *inspector
	goodRows  int64
	sawBad    bool
	// firstBad ends a pass that sets no rows aside.
	firstBad *BadRow
}

func (t *inspectTask) Parse(chunk *stream.Chunk) {
	s := t.scanner
	s.reset(chunk)
	t.inspector = newInspector(t.profile, s)
	t.goodRows = 0
	t.sawBad = false
	t.inspector.present, t.firstBad = t.present, nil
	for s.next() {
		t.inspector.inspectRecord()
		for s.rescue() {
			t.sawBad = true
			t.inspector.inspectRecord()
		}
		s.misfits = nil
		switch {
		case s.bad == nil:
			t.goodRows++
		case !t.profile.settings.options.Lenient:
			t.firstBad = s.bad
			s.noteLastRow()
			return
		default:
			t.sawBad = true
		}
	}
}

func (*inspectTask) Release() {}

func (t *inspectTask) Finish() error {
	if t.scanner.fatal != nil {
		return t.scanner.fatal
	}
	t.summary.merge(t.scanner.summary)
	if t.firstBad != nil {
		t.refused = t.firstBad
		return t.profile.refusal(t.firstBad)
	}
	t.profile.Rows += t.goodRows
	t.badRows = t.badRows || t.sawBad
	t.fields += t.root.merge(t.inspector.root)
	if t.fields > MaxColumns {
		return tooManyFields(t.scanner.file, t.scanner.line, t.root.widest())
	}
	return nil
}
