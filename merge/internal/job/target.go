package job

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/catalog"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/storage"
	"github.com/lakemerge/lakemerge/storage/resolve"
)

// A Target is the table that a load or an alteration changes, and the limits within which it does.
type Target struct {
	Table   string
	Resolve storage.Resolver
	// Properties and Features are those that the table is to have.
	Properties protocol.Properties
	Features   []string
	// Catalog is the table's name in a catalog, or empty.
	Catalog string
	// ExpectSchema names a file with the shape that the table must have.
	ExpectSchema         string
	EmptyPartitionAsNull bool
	UserMetadata         string

	TargetFileSize, MaxRewrite int64
	Budget                     budget.Budget
	// DryRun does all but write.
	DryRun bool

	// Location and Expected are set by Locate. Expected is nil without ExpectSchema.
	Location storage.Location
	Expected *reshape.Shape
}

// Checked returns the target with its properties in their usual spelling, and with a resolver.
func (t Target) Checked() (_ Target, err error) {
	if t.Table == "" {
		return t, fault.Usage("name the table to load")
	}
	if min(t.TargetFileSize, t.MaxRewrite, t.Budget.Memory) < 0 {
		return t, fault.Usage("--target-file-size, --max-rewrite and --memory cannot be negative")
	}
	if err := t.Budget.CheckTempDir(); err != nil {
		return t, err
	}
	if t.Properties, err = t.Properties.Validate(); err != nil {
		return t, fault.Usage("--property: %w", err)
	}
	if t.Catalog != "" {
		if _, err := catalog.ParseName(t.Catalog); err != nil {
			return t, err
		}
	}
	if t.Resolve == nil {
		t.Resolve = resolve.FromEnvironment()
	}
	return t, nil
}

// Locate returns the target with the table's store, and the shape that is expected of it.
func (t Target) Locate(ctx context.Context) (_ Target, err error) {
	if t.Location, err = t.Resolve(ctx, t.Table); err != nil {
		return t, err
	}
	t.Budget = t.Budget.WritingTo(t.Location)
	if t.ExpectSchema != "" {
		t.Expected, err = t.readExpected(ctx)
	}
	return t, err
}

// readExpected reads the file of --expect-schema. Its partition columns are nil if it does not name them.
func (t Target) readExpected(ctx context.Context) (*reshape.Shape, error) {
	const remedy = "write it with 'lakemerge schema TABLE --json'"
	file, err := t.Resolve(ctx, t.ExpectSchema)
	if err != nil {
		return nil, err
	}
	if info, err := file.Store.Stat(ctx, file.Path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir {
		return nil, fault.Usage("--expect-schema %q is not a file; %s", t.ExpectSchema, remedy)
	}
	data, err := file.Store.Get(ctx, file.Path)
	if err != nil {
		return nil, err
	}
	shape, err := parseShape(data)
	if err != nil || shape.Schema.Kind != protocol.Struct {
		return nil, fault.Usage("--expect-schema %q holds no schema; %s", t.ExpectSchema, remedy)
	}
	return &shape, nil
}

func parseShape(data []byte) (shape reshape.Shape, err error) {
	// A redirection in PowerShell writes a byte order mark, and may write UTF-16.
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return shape, err
	}
	if err := json.Unmarshal(data, &shape); err != nil || shape.Schema.Kind == protocol.Struct {
		return shape, err
	}
	err = json.Unmarshal(data, &shape.Schema) // a schema as the Delta log spells it
	return shape, err
}
