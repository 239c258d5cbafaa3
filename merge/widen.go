package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakemerge/lakemerge/lake/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// planWidenings records each widening in the schema where the table has type widening, and else plans a rewrite.
func (a *attempt) planWidenings(ctx context.Context, widenings []evolve.Widening) error {
	if len(widenings) == 0 {
		return nil
	}
	a.schema = a.schema.Clone()
	leaves := column.Leaves(a.schema)
	var names []string
	avoidable := true
	for _, w := range widenings {
		if a.isRecordable(w) && a.protocol.Enabled(protocol.FeatureTypeWidening, a.metadata.Configuration) {
			if err := a.recordWidening(w); err != nil {
				return err
			}
			continue
		}
		a.rewrites = append(a.rewrites, slices.IndexFunc(leaves, func(l column.Leaf) bool {
			return slices.EqualFunc(l.Path, w.Path, func(f protocol.Field, name string) bool { return f.Name == name })
		}))
		a.rewriteMayFail = a.rewriteMayFail || w.Checked || w.From.Kind == protocol.Date
		names, avoidable = append(names, strings.Join(w.Path, ".")), avoidable && a.isRecordable(w)
	}
	if len(names) == 0 {
		return nil
	}
	reason, remedy, err := a.rewriteObstacle(ctx, avoidable)
	if reason != "" {
		a.refuse(func(c Change) bool { return c.Kind == KindWiden && slices.Contains(names, c.Column) }, reason, remedy)
	}
	return err
}

// isRecordable reports whether type widening can stand in for a rewrite. A partition value is text, and only an
// integer's means the same in every wider type: the float "0.1" is another number as a double.
func (a *attempt) isRecordable(w evolve.Widening) bool {
	isPartition := slices.Contains(foldAll(a.metadata.PartitionColumns), protocol.FoldName(w.Path[0]))
	return !w.Checked && (!isPartition || protocol.Widens(w.From, protocol.Of(protocol.Long)) && w.To.Kind != protocol.Decimal)
}

// recordWidening notes the change on the struct field that is nearest to the leaf.
func (a *attempt) recordWidening(w evolve.Widening) (err error) {
	var owner *protocol.Field
	var inside []string
	for t, path := &a.schema, w.Path; len(path) > 0; path = path[1:] {
		field := &t.Fields[t.Index(path[0])]
		if inside = append(inside, path[0]); t.Kind == protocol.Struct {
			owner, inside = field, nil
		}
		t = &field.Type
	}
	change := protocol.TypeChange{From: w.From, To: w.To, FieldPath: strings.Join(inside, ".")}
	if a.protocol.Has(protocol.FeatureTypeWideningPreview) {
		change.TableVersion = new(a.snapshot.Version() + 1)
	}
	*owner, err = owner.WithTypeChange(change)
	return err
}

// rewriteObstacle says why the table's files may not be rewritten, if there is a reason.
// avoidable means that type widening would spare the rewrite.
func (a *attempt) rewriteObstacle(ctx context.Context, avoidable bool) (reason, remedy string, err error) {
	waysOut := "--cast the source's column to the table's type"
	if avoidable {
		waysOut = "pass --enable-feature typeWidening, which changes only metadata but shuts out older readers, or " + waysOut
	}
	var size int64
	for add, err := range a.snapshot.Files(ctx) {
		if err != nil {
			return "", "", err
		}
		size += add.Size
	}
	if size == 0 {
		return "", "", nil
	}
	mapped, err := protocol.MapColumns(a.metadata, new(a.snapshot.Metadata())) // this load may switch column mapping on
	if err != nil {
		return "", "", fault.Mark(ErrUsage, err)
	}
	if refusal := protocol.CheckChange(a.protocol, mapped); refusal != nil {
		return "it needs the data files to be rewritten, and " + refusal.Error(), waysOut, nil
	}
	if size > a.MaxRewrite {
		return fmt.Sprintf("it needs %s of data files to be rewritten, more than --max-rewrite allows (%s)", sizeText(size), sizeText(a.MaxRewrite)),
			"raise --max-rewrite, or " + waysOut, nil
	}
	return "", "", nil
}

func sizeText(bytes int64) string {
	size, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for ; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + units[0]
}

// refuseStoredValue turns the failure of a rewrite on a value that the table holds into the rejection of that widening.
func (a *attempt) refuseStoredValue(err error) error {
	bad, ok := errors.AsType[*column.ValueError](err)
	if !ok || errors.Is(err, fault.ErrBadData) {
		return err
	}
	a.refuse(func(c Change) bool { return c.Kind == KindWiden && c.Column == bad.Column },
		fmt.Sprintf("the table holds %s, which %s", bad.Value, bad.Problem),
		fmt.Sprintf("correct the source, or pass --cast for the column with a type that holds both, such as decimal(%d,10)", protocol.MaxPrecision))
	if verdict := a.report.verdict(); verdict != nil {
		return verdict
	}
	return err
}
