// Package attachment is the one way for state beside the table to land with a commit.
// The ledger, the remembered deletes, the reviews, a staged batch and the quarantine are each an Attachment.
package attachment

import (
	"context"
	"errors"

	"github.com/lakemerge/lakemerge/lake"
)

// An Attachment is state that is stored before a commit, and counts only once that commit has landed.
// Each step is optional, and those of several attachments run in their order.
type Attachment struct {
	// Prepare stores what the commit will name, and adds the actions that name it.
	Prepare func(context.Context, *lake.Txn) error
	// Rebase follows each race that the commit has lost without a conflict. It prepares again on top of the winner, or
	// gives up with lake.ErrConflict. Once any attachment has it, a winner's txn action is no conflict by itself.
	Rebase func(ctx context.Context, txn *lake.Txn, latest *lake.Snapshot) error
	// Land follows the commit. A run that dies before it leaves that work to the next.
	Land func(context.Context) error
	// Abort deletes what was stored, once it is certain that no commit names it. It may come before Prepare.
	Abort func(context.Context) error
}

// A List is the attachments of one commit.
type List []Attachment

// Prepare prepares each, and has the transaction rebase them.
func (l List) Prepare(ctx context.Context, txn *lake.Txn) error {
	for _, a := range l {
		if a.Rebase != nil {
			txn.OnRebase = func(ctx context.Context, latest *lake.Snapshot) error { return l.rebase(ctx, txn, latest) }
		}
		if a.Prepare == nil {
			continue
		}
		if err := a.Prepare(ctx, txn); err != nil {
			return err
		}
	}
	return nil
}

func (l List) rebase(ctx context.Context, txn *lake.Txn, latest *lake.Snapshot) error {
	for _, a := range l {
		if a.Rebase == nil {
			continue
		}
		if err := a.Rebase(ctx, txn, latest); err != nil {
			return err
		}
	}
	return nil
}

// Commit commits a transaction that has no files of its own, and aborts each if it surely has not landed.
func (l List) Commit(ctx context.Context, txn *lake.Txn) (committed lake.Committed, err error) {
	err = l.Prepare(ctx, txn)
	if err == nil {
		committed, err = txn.Commit(ctx)
	}
	if err != nil && !errors.Is(err, lake.ErrUnknownOutcome) {
		_ = l.Abort(context.WithoutCancel(ctx)) // what no commit names does no harm
	}
	return committed, err
}

// Land lands each, whatever becomes of the others.
func (l List) Land(ctx context.Context) (err error) {
	for _, a := range l {
		if a.Land != nil {
			err = errors.Join(err, a.Land(ctx))
		}
	}
	return err
}

// Abort aborts each, whatever becomes of the others.
func (l List) Abort(ctx context.Context) (err error) {
	for _, a := range l {
		if a.Abort != nil {
			err = errors.Join(err, a.Abort(ctx))
		}
	}
	return err
}
