package plan

import (
	"github.com/lakemerge/lakemerge/lake/protocol"
	"github.com/lakemerge/lakemerge/merge/internal/fault"
	"github.com/lakemerge/lakemerge/merge/internal/reshape"
)

// currencyKey is the field metadata key that holds the currency sign which a column's numbers came with.
const currencyKey = "lakemerge.currency.v1"

// planCurrencies has each column of numbers remember its sign, and refuses another beside the stored rows.
func (d *loadDraft) planCurrencies() error {
	for _, price := range d.Load.Sources.Prices() {
		path := reshape.Follow(d.Schema, price.Path)
		if path == nil || !reshape.At(d.Schema, path).Type.Kind.IsNumeric() {
			continue
		}
		owner, position := reshape.Owner(d.Schema, path)
		field := reshape.At(d.Schema, owner)
		switch stored := reshape.Text(field, currencyKey); {
		case stored == price.Sign:
		case stored == "" || d.Mode.ReplacesAll():
			d.Schema = reshape.Update(d.Schema, owner, func(f *protocol.Field) {
				*f = reshape.WithText(field, currencyKey, price.Sign)
			})
		default:
			name := reshape.Spell(d.Schema, path)
			remedy := "keep the column as text with alter " + fault.TypeFlag("--set-type", name, "string")
			if position == "" {
				remedy += ", or start it anew with alter " + fault.Flag("--rename", name+"="+path.Name()+"_old") +
					" " + fault.TypeFlag("--add", name, field.Type.String())
			}
			return fault.BadData("%s: the currency sign is %s, but was %s in earlier loads, and a number keeps neither; %s",
				price.Where, price.Sign, stored, remedy)
		}
	}
	return nil
}
