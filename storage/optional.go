package storage

import "context"

// An ExclusiveCreator is a Store that can stream to a name which others may write too.
type ExclusiveCreator interface {
	// CreateIfAbsent is to Create what PutIfAbsent is to Put: Finish fails with fs.ErrExist if the
	// name is taken, and Abort never removes a file of that name.
	CreateIfAbsent(ctx context.Context, path string) (Writer, error)
}

// A ConditionalDeleter is a Store that can leave no moment between a look at a file and its deletion.
type ConditionalDeleter interface {
	// DeleteIfUnchanged fails with ErrChanged if the file has been written since it was described,
	// and with fs.ErrNotExist if it is gone.
	DeleteIfUnchanged(ctx context.Context, file Info) error
}

// A Renamer is a Store that can move a file without copying it.
type Renamer interface {
	// Rename gives a file another path atomically: after a crash it has one of the two. It fails
	// with fs.ErrExist if that is taken, with ErrChanged if the file is not of the given Version,
	// and with errors.ErrUnsupported if this file must be copied.
	Rename(ctx context.Context, file Info, to string) error
}

// A FolderRemover is a Store whose folders outlast their files.
type FolderRemover interface {
	// RemoveIfEmpty removes a folder that holds nothing, and reports whether it did.
	RemoveIfEmpty(ctx context.Context, dir string) bool
}

// An Uploader is a Store whose writers hold what they have yet to send.
type Uploader interface {
	// UploadMemory returns the most that so many writers hold together.
	UploadMemory(writers int) int64
}

// A ConditionChecker is a Store whose first PutIfAbsent tests that the server honours the condition.
type ConditionChecker interface {
	// CheckConditions makes that test now, in a folder that may be written, so that no commit waits for it.
	CheckConditions(ctx context.Context, folder string) error
}
