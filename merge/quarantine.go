package merge

import (
	"context"
	"fmt"

	"github.com/lakemerge/lakemerge/merge/internal/quarantine"
)

// quarantineFiles sets aside the files that an attempt has newly found unreadable, and reports them.
// It follows the attempt's success, since no later run reports them again.
func (a *attempt) quarantineFiles(ctx context.Context, r *Report) (err error) {
	if a.batch == nil {
		return nil
	}
	files := a.batch.Unreadable
	if !a.batch.Spec.DryRun {
		files, err = quarantine.Publish(ctx, files, a.batch.Spec.Budget)
	}
	for _, f := range files {
		r.Files.Quarantined++
		place := "set aside in " + f.Copy.String()
		if f.NoCopy {
			place = "left where it is, without a copy, since it may hold values that the job masks or leaves out"
		}
		r.Warnings = append(r.Warnings, fmt.Sprintf("%v. It is %s, and loads when it is replaced", f.Reason, place))
	}
	return err
}
