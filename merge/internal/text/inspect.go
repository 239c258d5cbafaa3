package text

import (
	"context"
	"errors"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// errNotUTF8 interrupts the inspection of a delimited file whose encoding was only assumed.
var errNotUTF8 = errors.New("not UTF-8")

// Inspect finds how a file is written and what its values need.
//
// Known is the schema as far as it is known, and must be the same for Resolve. Its nullability should be
// the one that Read will enforce. With sample, Inspect stops after the first megabyte, unless that leaves a doubt.
func Inspect(ctx context.Context, input Input, known protocol.Type, settings *Settings, sample bool) (*Profile, error) {
	in := inspection{encoding: settings.encoding, sample: sample}
	for {
		in.profile = &Profile{input: input, known: known, settings: settings, present: in.present}
		again, err := in.attempt(ctx)
		if err != nil {
			return nil, err
		}
		if !again {
			return in.profile, nil
		}
	}
}

// An inspection reads a file until its assumptions hold.
type inspection struct {
	encoding *stream.Encoding
	sample   bool
	present  map[string][]string

	profile *Profile
	root    *node
	fields  int
	badRows bool
	asides  asides
	// assumed says that invalid UTF-8 is a reason to look for another encoding.
	assumed bool
}

// attempt makes one pass, and reports whether it has revised an assumption and so needs another.
func (in *inspection) attempt(ctx context.Context) (again bool, err error) {
	p := in.profile
	if err = in.scan(ctx); errors.Is(err, errNotUTF8) {
		western, err := stream.LooksWestern(ctx, p.input.Name, p.input.Open)
		if in.encoding = stream.UTF8; western {
			in.encoding = stream.Windows1252
		}
		return true, err
	}
	if err != nil {
		return false, err
	}
	habits := habitsOf(in.root, &p.layout)
	if !p.Complete && (in.badRows || p.Rows == 0 || leans(in.root, habits)) {
		in.sample = false
		return true, nil
	}
	if p.Complete && in.present == nil && p.settings.options.Lenient {
		if in.present = requiredKeys(in.root); in.present != nil {
			return true, nil
		}
	}
	if p.asides.Store(new(in.asides)); p.Rows == 0 && !in.badRows {
		p.warnings = append(p.warnings, p.input.Name+" has no rows")
	}
	return false, p.settle(in.root, habits)
}

func (in *inspection) scan(ctx context.Context) error {
	p := in.profile
	r, err := p.open(in.encoding)
	if err != nil {
		return err
	}
	defer r.Close()
	in.assumed = !r.Declared && !p.input.Format.isJSON()
	s := sniffer{Profile: p, reader: r, assumed: in.assumed}
	if err := s.sniff(); err != nil {
		return err
	}
	in.root, in.fields, in.badRows, in.asides = newNode(rootTarget(p.settings, p.known), nil), 0, false, asides{}
	plan := p.plan(func() stream.Task { return &inspectTask{inspection: in, scanner: p.newScanner()} })
	if in.sample {
		plan.ChunkSize, plan.FirstOnly = p.settings.sampleSize, true
	}
	p.Complete, err = r.Run(ctx, plan)
	in.asides.noteFooter(r, &p.layout)
	return err
}

// requiredKeys lists the NOT NULL fields that a file has, by their parent's path, if some object lacks one.
// Such an object is a bad row, which is only known once the key has been seen anywhere.
func requiredKeys(root *node) map[string][]string {
	present, lacking := map[string][]string{}, false
	root.walk(func(n *node) {
		if parent := n.parent; n.required && parent.objects > 0 {
			present[parent.name()] = append(present[parent.name()], n.path[len(n.path)-1])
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
}

func (t *inspectTask) Parse(chunk *stream.Chunk) {
	s := t.scanner
	s.reset(chunk)
	t.inspector, t.goodRows, t.sawBad = newInspector(t.profile, s), 0, false
	if t.inspector.present = t.present; s.invalid && t.assumed {
		s.fatal = errNotUTF8
	}
	for s.next() {
		switch t.inspector.judge(); {
		case s.bad == nil:
			t.goodRows++
		case !t.profile.settings.options.Lenient:
			s.fatal = s.bad.asError(s.file)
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
	t.profile.Rows += t.goodRows
	t.badRows = t.badRows || t.sawBad
	t.asides.merge(t.scanner.asides)
	if t.fields += t.root.merge(t.inspector.root); t.fields > MaxColumns {
		return tooManyFields(locate(t.scanner.file, t.scanner.line, ""))
	}
	return nil
}
