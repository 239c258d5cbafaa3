package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakemerge/lakemerge/storage"
)

// ErrUnknownOutcome marks a commit that may have landed, or may yet. Its files must not be deleted.
// After any other error from Txn.Commit, nothing has landed.
var ErrUnknownOutcome = errors.New("it is not known whether the commit landed")

const (
	// maxRaces bounds the lost races of one commit. Each loss is another writer's success, so n
	// racers need at most n.
	maxRaces = 100
	// maxSends bounds the requests for one version that end without an answer.
	maxSends = 4
	// The pause before a new attempt is random, below a bound that doubles from the first to the last.
	firstPause, lastPause = 4 * time.Millisecond, 500 * time.Millisecond
	// graceAfterCancel bounds what is still done for a cancelled caller.
	graceAfterCancel = 30 * time.Second
)

// Committed is the result of a commit that landed.
type Committed struct {
	// Snapshot is the version that the commit made.
	Snapshot *Snapshot
	// CheckpointErr says why a checkpoint that was due is missing. The table is sound without it.
	CheckpointErr error
	// CleanLogErr says why expired files of the log are left, which the next checkpoint
	// or vacuum removes.
	CleanLogErr error
}

// Commit runs the feature gates and writes the next version, if no one else has. After a lost race
// it checks the winners against what was read and tries the next free version. The errors that call
// for a decision are ErrConflict, after which the caller may plan again and reuse those of its
// files that no vacuum has claimed (see Snapshot.AnnounceVacuum), and ErrUnknownOutcome.
func (t *Txn) Commit(ctx context.Context) (Committed, error) {
	if t.commitCalled {
		return Committed{}, invalid("Commit was called before; begin a new transaction")
	}
	t.commitCalled = true
	if err := t.validate(); err != nil {
		return Committed{}, err
	}
	previous := t.base
	if err := previous.checkStillLogged(ctx); err != nil {
		return Committed{}, err
	}
	for race := range maxRaces {
		ours, err := t.render(ctx, previous)
		if err != nil {
			return Committed{}, err
		}
		stored, err := previous.table.publish(ctx, ours)
		if err != nil {
			return Committed{}, err
		}
		if stored == ours {
			t.adds, t.removes, t.changes, t.readPaths = nil, nil, nil, nil // room for a checkpoint
			return afterCommit(ctx, previous, ours), nil
		}
		if previous, err = t.rebase(ctx, previous, stored, race); err != nil {
			return Committed{}, err
		}
	}
	return Committed{}, &ConflictError{Version: previous.version, Rule: tooManyRaces}
}

// publish tries to create a commit's file. It returns c, or another writer's commit that is there
// instead, without its head.
func (t *Table) publish(ctx context.Context, c *commitFile) (*commitFile, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file := t.log.Join(commitName(c.version))
	for send := 0; ; send++ {
		err := file.Store.PutIfAbsent(ctx, file.Path, c.data)
		if err == nil {
			return c, nil
		}
		stored, readErr := readBack(ctx, file, c)
		if readErr == nil {
			return stored, nil
		}
		// Absence proves nothing while a request may be in flight. Only a refusal of
		// the first one is final.
		refused := errors.Is(err, fs.ErrPermission) ||
			errors.Is(err, storage.ErrConfig) || errors.Is(err, storage.ErrFull)
		if refused && send == 0 && errors.Is(readErr, fs.ErrNotExist) {
			return nil, err
		}
		if send+1 == maxSends || pause(ctx, send+3) != nil {
			// The cause is not wrapped, so that no caller takes this for a failure after which it
			// may clean up.
			return nil, fmt.Errorf("%w: writing %s: %s; run again, and the log will tell",
				ErrUnknownOutcome, file, err.Error())
		}
	}
}

// readBack finds out whose commit a file holds, and answers as publish does.
func readBack(ctx context.Context, file storage.Location, ours *commitFile) (*commitFile, error) {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), graceAfterCancel)
		defer cancel()
	}
	info, err := file.Store.Stat(ctx, file.Path)
	if err != nil {
		return nil, err
	}
	if info.Size > wholeCommit && info.Size != ours.size {
		return &commitFile{version: ours.version, size: info.Size}, nil
	}
	data, err := file.Store.Get(ctx, file.Path)
	// The bytes hold the transaction's random txnId, so no other writer's equal them.
	if err == nil && bytes.Equal(data, ours.data) {
		return ours, nil
	}
	return commitOf(ours.version, data), err
}

func pause(ctx context.Context, attempt int) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(rand.N(min(firstPause<<min(attempt, 16), lastPause))):
		return nil
	}
}

// afterCommit writes a checkpoint and trims the log if that is due. The commit has landed, so
// their failures are only reported.
func afterCommit(ctx context.Context, previous *Snapshot, ours *commitFile) Committed {
	s := previous.clone()
	s.applyCommit(ours)
	done := Committed{Snapshot: s}
	if err := s.resolveSchema(); err != nil {
		done.CheckpointErr = noCheckpointError(s.version, err)
		return done
	}
	if s.version == 0 || s.version%s.metadata.Configuration.CheckpointInterval() != 0 {
		return done
	}
	var old oldLog
	var listing errgroup.Group
	listing.Go(func() (err error) {
		old, err = s.listOldLog(ctx, 0)
		return err
	})
	checkpointErr := s.Checkpoint(ctx)
	err := listing.Wait()
	if checkpointErr != nil {
		done.CheckpointErr = noCheckpointError(s.version, checkpointErr)
		return done
	}
	if err == nil {
		err = s.trimLog(ctx, old)
	}
	if err != nil {
		done.CleanLogErr = fmt.Errorf("version %d is committed, "+
			"but expired files of the log could not be deleted: %w", s.version, err)
	}
	return done
}

func noCheckpointError(version int64, cause error) error {
	return fmt.Errorf("version %d is committed, but its checkpoint was not written: %w", version, cause)
}
