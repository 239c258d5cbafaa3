package upkeep

import (
	"context"
	"strconv"

	"github.com/lakemerge/lakemerge/lake"
	"github.com/lakemerge/lakemerge/merge"
	"github.com/lakemerge/lakemerge/merge/internal/attachment"
	"github.com/lakemerge/lakemerge/merge/internal/budget"
	"github.com/lakemerge/lakemerge/merge/internal/output"
	"github.com/lakemerge/lakemerge/merge/internal/remembered"
)

const forgetOperation = "FORGET DELETES"

// forgetDeletes commits the remembered deletes without the old ones, if there are any.
func (v *vacuum) forgetDeletes(ctx context.Context, snapshot *lake.Snapshot) error {
	if _, err := v.cutoff(snapshot); err != nil { // a vacuum that is refused changes nothing
		return err
	}
	v.begin("forgetting deletes", 0)
	config := output.Config{
		Location: snapshot.Table().Location(), Budget: budget.Budget{Memory: merge.DefaultMemory},
	}
	if v.DryRun {
		config.Location.Store = output.Nowhere(config.Location.Store)
	}
	deletes, record, err := remembered.Forget(ctx, snapshot, *v.forgetAfter, config)
	if err != nil || record == nil {
		return err
	}
	if v.DryRun {
		v.result.Forgotten, v.report.Status = deletes, merge.StatusPlanned
		return nil
	}
	txn, attachments := snapshot.Begin(), attachment.List{*record}
	txn.Operation = forgetOperation
	txn.Parameters = map[string]string{"age": formatHours(*v.forgetAfter)}
	txn.Metrics = map[string]string{"numForgottenDeletes": strconv.FormatInt(deletes, 10)}
	committed, err := attachments.Commit(ctx, txn)
	if err != nil {
		return err
	}
	v.result.Forgotten, v.report.Status = deletes, StatusVacuumed
	v.recordCommit(committed)
	return nil
}
