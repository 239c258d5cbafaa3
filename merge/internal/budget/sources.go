package budget

// Record is the most text that a record of CSV or JSON may have. It is less than Row, since the
// text is held beside the row that is made of it.
func (b Budget) Record() int64 { return b.Expansion() / 16 }
