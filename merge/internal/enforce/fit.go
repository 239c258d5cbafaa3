package enforce

import "github.com/lakemerge/lakemerge/lake/column"

// Fit applies only the char and varchar lengths, as Apply does. A merge needs that before it compares a source's values with stored ones.
func (r *Rules) Fit(batch *column.Batch) error {
	if r == nil || batch.Rows == 0 {
		return nil
	}
	d := newDraft(batch, RowInfo{})
	for _, leaf := range r.reads {
		if limit, limited := r.lengths[leaf]; limited {
			if err := limit.apply(d, leaf, r.leaves[leaf]); err != nil {
				return err
			}
			batch.Vectors[leaf] = d.Vectors[leaf]
		}
	}
	return nil
}
