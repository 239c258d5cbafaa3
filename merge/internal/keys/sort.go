package keys

import (
	"slices"

	"github.com/lakemerge/lakemerge/internal/column"
)

// Sorted returns the indices of some keys in their order. compare must order by key first.
// It is called only for keys whose first differing bytes agree, which spares most comparisons
// a look at the keys.
func Sorted(keys *column.Values, compare func(a, b int) int) []int {
	if keys.Len() == 0 {
		return nil
	}
	shared := keys.Bytes(0)
	for i := range keys.Len() {
		shared = shared[:commonPrefix(shared, keys.Bytes(i))]
	}
	entries := make([]sortEntry, keys.Len())
	for i := range entries {
		entries[i] = sortEntry{leadingBytes(keys.Bytes(i)[len(shared):]), i}
	}
	entries = radixSort(entries)
	indices, tiedFrom := make([]int, len(entries)), 0
	for i, e := range entries {
		indices[i] = e.index
		if i+1 == len(entries) || entries[i+1].leading != e.leading {
			slices.SortFunc(indices[tiedFrom:i+1], compare)
			tiedFrom = i + 1
		}
	}
	return indices
}

type sortEntry struct {
	leading uint64
	index   int
}

// radixSort takes a pass for each byte in which the entries differ.
func radixSort(entries []sortEntry) []sortEntry {
	var differing uint64
	for _, e := range entries {
		differing |= e.leading ^ entries[0].leading
	}
	spare := make([]sortEntry, len(entries))
	for shift := 0; shift < 64; shift += 8 {
		if uint8(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, e := range entries {
			next[uint8(e.leading>>shift)]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, e := range entries {
			at := &next[uint8(e.leading>>shift)]
			spare[*at] = e
			*at++
		}
		entries, spare = spare, entries
	}
	return entries
}
