package job

import (
	"slices"

	"github.com/lakemerge/lakemerge/merge/internal/dms"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/source"
)

// A Feed says what the change files of one replication tool mean for a load.
// The stages go by what it sets, never by its name. The zero Feed sets nothing.
type Feed struct {
	// Name is the value of --feed.
	Name string
	// InRowOrder says that a file may have a key many times, and that the later row is the newer.
	InRowOrder bool
	// InFileOrder says that the files' names tell which is the newer, as discover.ByPlace reads them.
	// Such a feed sets the next two.
	InFileOrder bool
	// IsFullLoad tells the files that together hold all the source's rows, as --delete-missing needs.
	IsFullLoad func(uri string) bool
	// TimeOf returns the time in the name of a file of changes, or "".
	TimeOf func(uri string) string

	// rules are what the feed asks of the user's options, besides what all feeds ask.
	rules func(Options) []rule
	// set fills in the options that the feed stands for, such as the marker and the order columns.
	set func(*Options)
	// allowed, if set, gives all that the marker may hold in a file.
	allowed func(uri string) source.MarkerValues
}

var feeds = []Feed{
	{
		Name: "dms", InRowOrder: true, InFileOrder: true, IsFullLoad: dms.IsFullLoad, TimeOf: dms.Time,
		rules: dmsRules, set: setDMS, allowed: dmsOps,
	},
	{Name: "debezium", rules: debeziumRules, set: setDebezium, allowed: debeziumOps},
}

// applyFeed returns the feed that is named, and sets the options that it stands for.
func (o *Options) applyFeed() (Feed, error) {
	if o.FeedName == "" {
		return Feed{}, nil
	}
	at := slices.IndexFunc(feeds, func(f Feed) bool { return f.Name == o.FeedName })
	if at < 0 {
		return Feed{}, fault.Usage("--feed is %s", FeedNames())
	}
	feed, flag := feeds[at], "--feed "+o.FeedName
	common := []rule{
		{len(o.Key) == 0, flag + " needs --key, the columns that identify a row"},
		{o.DeleteWhen != nil, flag + " knows which rows are deletes; leave out --delete-when"},
		{o.InsertOnly, flag + " has updates and deletes, which --insert-only would lose; leave one out"},
		{o.DeleteMissing && feed.IsFullLoad == nil,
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
		names = append(names, f.Name)
	}
	return fault.OneOf(names)
}
