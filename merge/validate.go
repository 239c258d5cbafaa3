package merge

import (
	"context"

	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/discover"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
)

// Validate returns the [ErrUsage] with which [Load] would refuse the job whatever its table and its sources hold.
// It turns to no store.
func (job Job) Validate() error {
	s, err := newSettings(job)
	if err != nil {
		return Classify(err)
	}
	if _, _, err := protocol.ForNewTable(protocol.Type{}, s.properties, s.EnableFeatures); err != nil {
		return fault.Usage("--enable-feature: %w", err)
	}
	_, err = discover.Find(context.Background(), nil, nil, discover.Options{Pattern: s.Pattern}) // no sources, so only the patterns are read
	return err
}
