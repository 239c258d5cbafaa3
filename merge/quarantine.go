package merge

import (
	"context"
	"fmt"
)

// quarantineFiles sets aside the files that an attempt has newly found unreadable, and reports them.
// It follows the attempt's success, since no later run reports them again.
func (a *attempt) quarantineFiles(ctx context.Context, r *Report) error {
	if a.batch == nil {
		return nil
	}
	for _, f := range a.batch.Unreadable {
		if !a.batch.Spec.DryRun {
			if err := f.Publish(ctx); err != nil {
				return err
			}
		}
		r.Files.Quarantined++
		place := "set aside in " + f.Copy.String()
		if f.NoCopy {
			place = "left where it is, without a copy, since it may hold values that the job masks or leaves out"
		}
		r.Warnings = append(r.Warnings, fmt.Sprintf("%v. It is %s, and loads when it is replaced", f.Reason, place))
	}
	return nil
}
