package text

import (
	"strings"

	"github.com/lakemerge/lakemerge/internal/column"
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/text/stream"
)

// A short record may take far more than its text: a null in every leaf, or the note of a fault.
// minExtra and maxExtra bound what the records of one chunk take in that way.
const minExtra, maxExtra = 2 << 20, 32 << 20

// extraMemory returns each chunk's share between those.
func (s *Settings) extraMemory(plan *stream.Plan) int {
	if s.options.Memory == 0 {
		return maxExtra
	}
	return int(min(max(s.options.Memory/int64(plan.Slots()), minExtra), maxExtra))
}

// limitRecords keeps the records of each chunk within extraMemory.
func (p *Profile) limitRecords(plan *stream.Plan, schema protocol.Type, keepsBadRows bool) {
	const badRowCost, misfitCost, shortestJSON = 400, 64, len(`{"a":1}`)
	extra, leaves := p.settings.extraMemory(plan), column.Leaves(schema)
	var recordCost int
	if keepsBadRows || p.input.Rescues != nil {
		recordCost += badRowCost
	}
	if p.input.Rescues != nil {
		recordCost += misfitCost * len(leaves)
	}
	switch {
	case p.layout.framing != delimited:
		// Each element, which may be a few bytes, may stand for a null in every repeated leaf.
		repeated := countFunc(leaves, func(leaf column.Leaf) bool { return leaf.MaxRep > 0 })
		plan.ChunkSize = min(plan.ChunkSize, extra/max(repeated, 1)*shortestJSON)
		countObjects := func(text string) int64 { return int64(strings.Count(text, "{")) }
		plan.Cut = cutAfter(plan.Cut, extra/max(recordCost+len(leaves), 1), countObjects)
	case recordCost > 0:
		plan.Cut = cutAfter(plan.Cut, extra/recordCost, stream.CountLines)
	}
}

// cutAfter ends chunks after about so many records. They are counted, as long ones would otherwise
// come a few to a batch.
func cutAfter(cut stream.Cutter, records int, count func(text string) int64) stream.Cutter {
	records = max(records, 1)
	return func(chunk *stream.Chunk) (int, error) {
		text, last, size := chunk.Text, chunk.Last, len(chunk.Text)
		for size > records*len("{}\n") && count(text[:size]) > int64(records) {
			size /= 2
		}
		for ; size < len(text); size *= 2 {
			chunk.Text, chunk.Last = text[:size], false
			if length, err := cut(chunk); length > 0 || err != nil {
				return length, err
			}
		}
		chunk.Text, chunk.Last = text, last
		return cut(chunk)
	}
}
