package batch

import (
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/ledger"
	"github.com/lakemerge/lakemerge/merge/internal/lineage"
)

// mostNotes bounds those about single files. The files command lists all.
const mostNotes = 20

// A chooser goes through the files in their order.
type chooser struct {
	*Batch
	log   *job.Log
	notes int
	// taken holds the compared files that are to be loaded, and last is the file loaded before the next.
	taken map[identity]*candidate
	last  identity
	// count is of the shard's files that are to be loaded.
	count int
}

// choose settles which of the files found are read.
func (b *Batch) choose(log *job.Log) error {
	c := &chooser{Batch: b, log: log, taken: map[identity]*candidate{}}
	summary, _ := b.Ledger.Summary()
	b.keying = summary.Keying
	if e, known := b.Ledger.Lookup(summary.Last); known && e.Status == ledger.Loaded && b.partChoice().Takes(e.Part) {
		c.last = b.identityOf(e.URI, e.Content())
	}
	for i := range b.found {
		if s := &b.found[i]; s.kind == Grown && s.sums != nil { // its copy is the one to leave out
			if other := c.taken[s.sums.id]; other == nil || other.lines < s.lines {
				c.taken[s.sums.id] = s
			}
		}
	}
	// reached counts the files before the first that --max-files leaves for a later run.
	reached, unreadable := 0, b.Counts.Pending
	for i := range b.found {
		if err := c.consider(&b.found[i]); err != nil {
			return err
		}
		if b.Counts.Pending == unreadable {
			reached = i + 1
		}
	}
	if c.notes > mostNotes {
		log.Note("%d more files are like these; 'lakemerge files' lists them all", c.notes-mostNotes)
	}
	if b.Spec.ReplacesRows() {
		b.takeWhole()
	}
	return b.checkSequence(b.found[:reached])
}

func (c *chooser) note(format string, args ...any) {
	c.notes++
	if c.notes <= mostNotes {
		c.log.Note(format, args...)
	}
}

func (c *chooser) consider(s *candidate) error {
	switch {
	case !c.Spec.Shard.Has(s.URI):
		if s.isPending() {
			c.Files = append(c.Files, *s.File)
		}
	case !s.isPending():
		c.settle(s)
	case c.Spec.MaxFiles > 0 && c.count == c.Spec.MaxFiles:
		c.Counts.Pending++
	case c.Spec.Reload && s.kind == Changed && c.Spec.Changed == job.Replace && c.Spec.Mode.OnlyAdds:
		if err := c.loadAgain(s); err != nil {
			return err
		}
		c.take(s)
	case c.Spec.Reload || !c.Spec.Mode.ReadsRows() || c.Spec.ReplacesRows():
		s.lines = 0
		c.take(s)
	default:
		return c.decide(s)
	}
	return nil
}

// settle skips a file that the ledger has.
func (c *chooser) settle(s *candidate) {
	c.Counts.Skipped++
	c.settled = append(c.settled, s.File)
	switch {
	case s.kind == Moved:
		c.Counts.Moved++
		c.note("%q is skipped: it was loaded as %q, and has been moved", s.Name, s.from.URI)
		c.learned = append(c.learned, s.as(movedFrom(*s.from)))
	case s.own != nil && s.Info.Version != "":
		c.learned = append(c.learned, s.as(*s.own))
	}
}

// as returns the entry of a file that has been read, which takes its history from e.
func (s *candidate) as(e ledger.Entry) ledger.Entry {
	e.URI, e.Size, e.Version, e.Fingerprint = s.URI, s.Info.Size, s.Info.Version, s.sums.Current
	return e
}

// movedFrom returns the history that a moved file takes along. If other contents were loaded under
// its former URI too, lineage can no longer tell its rows from theirs.
func movedFrom(e ledger.Entry) ledger.Entry {
	e.Origins = append(slices.Clip(e.Origins), ledger.Origin{URI: e.URI, Commit: e.Commit})
	e.Traced, e.Shared = e.Traced && !e.Shared, false
	return e
}

// decide loads, skips or refuses a pending file, where stored rows stay.
func (c *chooser) decide(s *candidate) error {
	if s.kind == Changed && c.Spec.Changed == job.Skip {
		c.skip(s, "%q is skipped: it has changed since it was loaded", s.Name)
		return nil
	}
	if twin := c.twinOf(s); twin != "" && !c.isAnotherChange(s.URI, twin) {
		c.Counts.Copies++
		if c.Spec.Copies == job.Skip || c.mayUndoDeletes() && s.twin != nil && s.twin.Size > 0 {
			c.skip(s, "%q is skipped: it is a copy of %q", s.Name, twin)
			return nil
		}
		repeatsLast := len(c.Spec.Key) > 0 && s.sums.id == c.last
		if !c.loadsCopies() && !repeatsLast {
			s.copyOf = twin
		}
	}
	switch s.kind {
	case Changed:
		if err := c.loadAgain(s); err != nil {
			return err
		}
	case Grown:
		if s.mayBeCopy && c.Spec.Copies != job.Skip {
			return fault.BadData("%q starts with what was loaded from %q, which may still be there or be another file; "+
				"pass --copies skip to load only the rest, or --copies load to load it whole", s.Name, s.from.URI)
		}
		c.Counts.Grown++
		c.note("%q has grown: it was loaded up to line %d before", s.Name, s.lines)
	default:
	}
	c.take(s)
	return nil
}

// mayUndoDeletes reports whether a copy could bring a row back after a delete that has the same order,
// or is not remembered. Where an expression reads the file's name, its events may be new ones.
func (c *chooser) mayUndoDeletes() bool {
	spec := c.Spec
	hasDeletes := spec.DeleteWhen != nil || c.keying.Marker != ""
	return spec.Copies == "" && spec.IsOrdered() && hasDeletes && !spec.Reading.Derive.ReadsFile()
}

// twinOf returns the URI of another file with the same content, loaded or about to be, or "".
func (c *chooser) twinOf(s *candidate) string {
	if s.sums == nil || c.Spec.Feed.IsNumbered { // the numbers say what is new
		return ""
	}
	if s.twin != nil {
		return s.twin.URI
	}
	if other := c.taken[s.sums.id]; other != nil && other != s {
		return other.URI
	}
	return ""
}

// loadsCopies reports whether a copy is loaded without a question, whatever it holds.
func (b *Batch) loadsCopies() bool {
	spec := b.Spec
	return spec.Copies == job.Load || spec.Reload || spec.IsOrdered() || spec.ReplacesRows() || spec.Feed.IsNumbered
}

func (c *chooser) skip(s *candidate, note string, args ...any) {
	c.note(note, args...)
	c.Counts.Skipped++
	c.settled = append(c.settled, s.File)
	c.skipped = append(c.skipped, s)
}

func (c *chooser) take(s *candidate) {
	c.HasWork = true
	c.count++
	file := *s.File
	file.LoadedLines = s.lines
	c.Files = append(c.Files, file)
	if s.own != nil || s.sums != nil || s.from != nil {
		c.loading[s.URI] = s
	}
	c.last = identity{}
	if s.sums == nil {
		return
	}
	if c.taken[s.sums.id] == nil {
		c.taken[s.sums.id] = s
	}
	if s.kind != Grown {
		c.last = s.sums.id
	}
}

// loadAgain checks that a changed file may be loaded.
func (c *chooser) loadAgain(s *candidate) error {
	const choices = "pass --changed append to keep its earlier rows too, as for a feed that reuses a name; " +
		"%sor --changed skip to leave it out"
	switch {
	case len(c.Spec.Key) > 0 || c.Spec.Changed == job.Append:
		c.note("%q has changed since it was loaded, and is loaded again", s.Name)
		return nil
	case c.Spec.Changed == "" && c.canReplace(s):
		return fault.BadData("%q has changed since it was loaded; "+choices, s.Name, "--changed replace to swap them; ")
	case c.Spec.Changed == "":
		return fault.BadData("%q has changed since it was loaded; "+choices+
			" (--changed replace swaps the rows of a file that was loaded with --lineage)", s.Name, "")
	case !c.canReplace(s):
		return fault.Usage("--changed replace cannot tell the earlier rows of %q, since they were not all loaded "+
			"with --lineage under a name of their own, or belong to a file that has been moved; "+choices+
			". To start again from all the files, load them with --mode overwrite --lineage", s.Name, "")
	}
	c.note("%q was loaded before, and its rows are replaced", s.Name)
	c.Replaced = append(c.Replaced, s.URI)
	for _, origin := range s.own.Origins {
		c.Replaced = append(c.Replaced, origin.URI)
	}
	return nil
}

// canReplace reports whether the lineage tells exactly the rows that came from a file.
func (c *chooser) canReplace(s *candidate) bool {
	isReused := func(origin ledger.Origin) bool {
		last, _ := c.Ledger.Lookup(origin.URI)
		return origin.URI != s.URI && last.Commit != origin.Commit
	}
	return c.Spec.Mode.OnlyAdds && s.own.Traced && !s.hasLeft && lineage.Has(c.Table.Schema) &&
		!slices.ContainsFunc(s.own.Origins, isReused)
}
