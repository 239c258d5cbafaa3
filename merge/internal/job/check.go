package job

import (
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/evolve"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
	"github.com/lakemerge/lakemerge/merge/internal/scd2"
)

// A rule is a condition on the flags, and what to say if it is broken.
type rule struct {
	broken  bool
	message string
}

// firstBroken returns the usage error of the first rule that is broken, or nil.
func firstBroken(rules []rule) error {
	for _, r := range rules {
		if r.broken {
			return fault.Usage("%s", r.message)
		}
	}
	return nil
}

func (o *Options) checkCombination() error {
	marker := o.DeleteWhen
	needsKey := o.InsertOnly || o.IsOrdered() || marker != nil || o.DeleteMissing
	return firstBroken([]rule{
		{o.Strict && o.Review,
			"--strict rejects the changes that --review holds; leave one out, and name the exceptions with --on"},
		{!slices.Contains([]string{"", TableOrder, SourceOrder}, o.ColumnOrder), "--column-order is table or source"},
		{!slices.Contains([]string{"", discover.ByName, discover.ByModified}, o.FileOrder),
			"--file-order is name or modified"},
		{o.MinAge < 0, "--min-age cannot be negative"},
		{needsKey && len(o.Key) == 0,
			"--insert-only, --order-by, --delete-when and --delete-missing need --key, the columns that identify a row"},
		{!slices.Contains([]string{"", Skip, Load}, o.Copies), "--copies is skip or load"},
		{!slices.Contains([]string{"", Append, Replace, Skip}, o.Changed), "--changed is append, replace or skip"},
		{o.MaxFiles < 0, "--max-files cannot be negative"},
		{o.Dedupe != "" && o.Dedupe != Last, "--dedupe is last"},
		{o.Dedupe != "" && len(o.Key) == 0, "--dedupe needs --key, the columns that identify a row"},
		{hasRepeat(o.OrderBy), "--order-by names a column twice"},
		{slices.Contains(o.OrderBy, ""), "--order-by has an empty name between its commas"},
		{hasRepeat(o.Key), "--key names a column twice"},
		{hasRepeat(o.PartitionBy), "--partition-by names a column twice"},
		{marker != nil && (marker.Column == "" || len(marker.Values) == 0),
			"--delete-when needs a column and its values, as in op=D"},
		{marker != nil && reshape.HasName(o.Key, marker.Column), "--delete-when cannot name a column of --key"},
		{marker != nil && o.InsertOnly,
			"--insert-only leaves matched rows alone, so --delete-when could delete none; leave one out"},
		{o.Quarantine != "" && o.DeleteMissing,
			"--quarantine cannot go with --delete-missing, where a row that is set aside would look deleted; " +
				"leave one out"},
		{o.MaxBadRows != nil && o.Quarantine == "" && !o.Rescue,
			"--max-bad-rows needs --quarantine, the folder that takes the rows, or --rescue"},
		{o.MaxBadRows != nil && *o.MaxBadRows < 0, "--max-bad-rows cannot be negative"},
	})
}

func (s *Spec) checkMode() error {
	keyed, mode, flag := len(s.Key) > 0, s.Mode, "--mode "+s.Mode.Name
	isKey := func(name string) bool { return reshape.HasName(s.Key, name) }
	return firstBroken([]rule{
		{mode.Key == KeyRequired && !keyed, flag + " needs --key, the columns that identify a row"},
		{mode.Key == KeyRefused && keyed, "--key makes the load a merge; leave out --key or " + flag},
		{mode.Rows == ToStageDir && s.StageDir == "", flag + " needs --stage-dir, the folder that takes the rows"},
		{mode.Rows == ToStageDir && len(s.OrderBy) > 1,
			flag + " takes one --order-by column, which is all that a batch's manifest holds; load without " + flag},
		{mode.Rows == ToStageDir && keyed && s.Rescue,
			"--rescue cannot go with " + flag + " and --key, since another engine's merge would overwrite the values " +
				"that were rescued before; use --quarantine"},
		{mode.KeepsHistory && s.InsertOnly, flag + " closes the versions that rows match; leave out --insert-only"},
		{mode.KeepsHistory && s.DeleteMissing && s.IsOrdered(),
			flag + " has no --order-by value at which to close a key that --delete-missing finds gone; " +
				"leave out --order-by, so that the load's time is the order"},
		{mode.KeepsHistory && slices.ContainsFunc(slices.Concat(s.Key, s.OrderBy), scd2.IsName),
			flag + " fills " + scd2.StartAt + " and " + scd2.EndAt + "; name the sources' columns in --key and --order-by"},
		{mode.KeepsHistory && slices.ContainsFunc(s.OrderBy, isKey),
			flag + " needs a --key that all versions of a row share; leave the --order-by column out of it"},
		{mode.Rows != ToStageDir && s.StageDir != "", "--stage-dir needs --mode stage"},
		{s.Changed == Replace && !mode.OnlyAdds && !s.ReplacesRows() && mode.ReadsRows(),
			"--changed replace is for appends; leave it out, or give a --key, with which a changed file is loaded again"},
		{s.Changed == Skip && s.ReplacesRows(),
			"--changed skip cannot go with a load that replaces rows, which would lose those of the file; leave it out"},
		{s.MaxFiles > 0 && s.ReplacesRows(),
			"--max-files cannot go with a load that replaces rows, which needs all its files at once; leave it out"},
		{s.Reload && s.Archive != "" && s.ReplacesRows(),
			"--reload cannot go with --archive where rows are replaced, since a rerun would take the files " +
				"that were not yet moved for all; reload without --archive first"},
		{s.AllowEmpty && !s.TakesSnapshot(),
			"--allow-empty needs --delete-missing, --mode overwrite or --mode recreate"},
		{s.Shard != nil && (s.Shard.Index < 0 || s.Shard.Index >= s.Shard.Count),
			"--shard I/N needs an I from 0 to N-1"},
		{s.Shard != nil && !mode.OnlyAdds,
			"--shard is for appends alone: in any other mode the result would depend on which shard commits first; " +
				"leave it out, and if one machine is too slow, stage the batch for Spark with --mode stage"},
	})
}

func hasRepeat(names []string) bool {
	for i, name := range names {
		if reshape.HasName(names[:i], name) {
			return true
		}
	}
	return false
}

func (s *Spec) policy() (evolve.Policy, error) {
	var otherwise evolve.Action
	if s.Strict {
		otherwise = evolve.Reject
	} else if s.Review {
		otherwise = evolve.Hold
	}
	policy, err := evolve.NewPolicy(s.On, otherwise)
	if err != nil {
		return policy, err
	}
	if s.Shard != nil && policy.Action(evolve.Missing) == evolve.Drop {
		return policy, fault.Usage("--shard cannot go with --on missing=drop, since one shard would drop what another " +
			"has loaded; run --mode schema with that first")
	}
	policy.Appends = len(s.Key) == 0 && s.Mode.ReadsRows()
	return policy, nil
}
