package source

import "github.com/lakemerge/lakemerge/merge/internal/text"

// Prices returns the first number with a currency sign in each field of each file, under the table's names.
func (s *Set) Prices() (prices []text.Price) {
	for _, f := range s.Files {
		for _, price := range f.prices {
			price.Path = s.named(price.Path)
			prices = append(prices, price)
		}
	}
	return prices
}
