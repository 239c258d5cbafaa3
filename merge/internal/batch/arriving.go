package batch

import (
	"slices"
	"time"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/job"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

const (
	// abandonedAfter is how long an upload may stand still before it counts as abandoned, unless --min-age is longer.
	abandonedAfter = time.Hour
	// clockTolerance is how far a store's clock may be ahead without a warning.
	clockTolerance = 5 * time.Minute
)

// withoutArriving leaves out the files that are still arriving, and those that must not be loaded without them.
// If they are part of a snapshot it leaves none, and sets b.incomplete.
func (b *Batch) withoutArriving(found []discover.File, log *job.Log) ([]discover.File, error) {
	spec, cutoff := b.Spec, time.Now().Add(-max(abandonedAfter, b.Spec.MinAge))
	isAbandoned := func(f discover.File) bool {
		return f.Arrival == discover.Unfinished && f.Info.Modified.Before(cutoff)
	}
	var arriving, abandoned []discover.File
	for _, f := range found {
		switch {
		case isAbandoned(f):
			abandoned = append(abandoned, f)
		case f.Arrival != discover.Arrived:
			arriving = append(arriving, f)
		}
	}
	if len(arriving)+len(abandoned) == 0 {
		return found, nil
	}
	if err := b.checkAbandoned(abandoned, found, log); err != nil {
		return nil, err
	}
	ready := slices.DeleteFunc(found, isAbandoned)
	if len(arriving) == 0 {
		return ready, nil
	}
	arrived, why := len(ready)-len(arriving), ""
	switch {
	case spec.TakesSnapshot():
		ready, b.incomplete, why = nil, true, "the rest of the snapshot"
	case spec.Mode.Replaces == job.Partitions:
		ready, why = slices.DeleteFunc(ready, b.mayShareAPartition(arriving)), "the rest of the partition"
	case spec.DependsOnOrder() || numberOf(arriving[0]) != 0: // a mirror's files go in sequence
		first := slices.IndexFunc(ready, isArriving)
		ready, why = ready[:first], "what comes later in the order"
	}
	ready = slices.DeleteFunc(ready, isArriving)
	noteArriving(arriving, why, arrived-len(ready), log)
	return ready, nil
}

func isArriving(f discover.File) bool { return f.Arrival != discover.Arrived }

// checkAbandoned keeps an upload that will never end from holding up the feed unseen. Where rows
// are replaced, only the user can say that the others are whole without it.
func (b *Batch) checkAbandoned(abandoned, found []discover.File, log *job.Log) error {
	if len(abandoned) == 0 {
		return nil
	}
	const stands = "%q%s looks like an unfinished upload, and has not been written since %s"
	f, more := abandoned[0], fault.AndMore(len(abandoned)-1)
	since := f.Info.Modified.UTC().Format(time.RFC3339)
	ignore := fault.Flag("--ignore", discover.IgnoreGlob(f, slices.DeleteFunc(slices.Clone(found), isArriving)))
	if b.Spec.TakesSnapshot() || b.Spec.Mode.Replaces == job.Partitions {
		return fault.BadData(stands+", so the files that would replace the table's rows may not be all; "+
			"finish or remove it, or pass %s", f.Name, more, since, ignore)
	}
	log.Warn(stands+"; it is left out, so finish or remove it, or pass %s", f.Name, more, since, ignore)
	return nil
}

// mayShareAPartition returns a test for the files whose folders do not set them apart from all of some others.
func (b *Batch) mayShareAPartition(others []discover.File) func(discover.File) bool {
	columns := b.Spec.PartitionBy
	if b.Table.Exists() {
		columns = b.Table.Metadata.PartitionColumns
	}
	sameFolders := func(f, other discover.File) bool { return slices.Equal(f.Folders, other.Folders) }
	others = slices.CompactFunc(slices.Clone(others), sameFolders)
	return func(f discover.File) bool {
		partition := slices.DeleteFunc(slices.Clone(f.Folders), func(v discover.FolderValue) bool {
			return b.Spec.NoFolderColumns || !reshape.HasName(columns, v.Name)
		})
		return slices.ContainsFunc(others, func(other discover.File) bool {
			return !discover.Contradict(partition, other.Folders)
		})
	}
}

func noteArriving(arriving []discover.File, why string, waiting int, log *job.Log) {
	first, more := arriving[0], fault.AndMore(len(arriving)-1)
	state := "is still arriving"
	if first.Arrival == discover.Young {
		state = "is younger than --min-age"
	}
	if waiting > 0 {
		log.Note("%q%s %s, and waits for a later run with %s", first.Name, more, state, why)
	} else {
		log.Note("%q%s %s, and waits for a later run", first.Name, more, state)
	}
	isAhead := func(f discover.File) bool { return time.Until(f.Info.Modified) > clockTolerance }
	if at := slices.IndexFunc(arriving, isAhead); at >= 0 {
		log.Warn("%q is dated %s, in the future, and its age counts from then; "+
			"check the clocks of this machine, the store and the sender",
			arriving[at].Name, arriving[at].Info.Modified.UTC().Format(time.RFC3339))
	}
}
