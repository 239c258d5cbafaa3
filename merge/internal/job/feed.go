package job

import (
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/dms"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// A Feed says what the change files of one replication tool mean for a load.
// The stages go by what it sets, never by its name. The zero Feed sets nothing.
type Feed struct {
	// name is the value of --feed.
	name string
	// InRowOrder says that a file may have a key many times, and that the later row is the newer.
	InRowOrder bool
	// Naming is set if the files' names tell which is the newer, and which are a full load.
	Naming *discover.Naming
	// IsNumbered says that the files are numbered without gaps, as those of a mirroring folder are.
	// They load in that sequence, and one with a new number is new whatever it holds.
	IsNumbered bool
	// OverridesMarker says that the --delete-when of an earlier load need not be given again.
	OverridesMarker bool

	// rules are what the feed asks of the user's options, besides what all feeds ask.
	rules func(Options) []rule
	// set fills in the options that the feed stands for, such as the marker and the order columns.
	set func(*Options)
	// allowed, if set, gives all that the marker may hold in a file.
	allowed func(uri string) source.MarkerValues
}

var feeds = []Feed{
	{
		name: "dms", InRowOrder: true, Naming: &discover.Naming{IsFullLoad: dms.IsFullLoad, TimeOf: dms.Time},
		rules: dmsRules, set: setDMS, allowed: dmsOps,
	},
	{name: "debezium", rules: debeziumRules, set: setDebezium, allowed: debeziumOps},
}

// applyFeed returns the feed that is named, and sets the options that it stands for.
func (o *Options) applyFeed() (Feed, error) {
	if o.FeedName == "" {
		return Feed{}, nil
	}
	at := slices.IndexFunc(feeds, func(f Feed) bool { return f.name == o.FeedName })
	if at < 0 {
		return Feed{}, fault.Usage("--feed is %s", FeedNames())
	}
	feed, flag := feeds[at], "--feed "+o.FeedName
	common := []rule{
		{len(o.Key) == 0, flag + " needs --key, the columns that identify a row"},
		{o.DeleteWhen != nil, flag + " knows which rows are deletes; leave out --delete-when"},
		{o.InsertOnly, flag + " has updates and deletes, which --insert-only would lose; leave one out"},
		{o.DeleteMissing && feed.Naming == nil,
			flag + " has changes, and --delete-missing needs a snapshot; leave one out"},
	}
	if err := firstBroken(append(common, feed.rules(*o)...)); err != nil {
		return Feed{}, err
	}
	feed.set(o)
	return feed, nil
}

// FeedNames lists the feeds as a phrase.
func FeedNames() string {
	var names []string
	for _, f := range feeds {
		names = append(names, f.name)
	}
	return fault.OneOf(names)
}
