package main

import (
	"cmp"
	"slices"
	"strings"
)

// nearest returns the choice that a mistyped or unfinished word most likely meant, or "" if none is close.
func nearest(word string, choices []string) string {
	word = strings.ToLower(word)
	allowed := min(len(strings.TrimLeft(word, "-"))/3, 3)
	best, least := "", allowed+1
	for _, choice := range choices {
		distance := editDistance(word, choice)
		if len(word) >= 3 && (strings.HasPrefix(choice, word) || len(choice) > 3 && strings.HasPrefix(word, choice)) {
			distance = min(distance, allowed)
		}
		if distance < least {
			best, least = choice, distance
		}
	}
	return best
}

// editDistance counts the letters to insert, delete, change or swap with a neighbour.
func editDistance(a, b string) int {
	older, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range current {
		current[j] = j
	}
	for i := range len(a) {
		older, previous, current = previous, current, older
		current[0] = i + 1
		for j := range len(b) {
			current[j+1] = min(previous[j+1], current[j], previous[j]) + 1
			if a[i] == b[j] {
				current[j+1] = previous[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				current[j+1] = min(current[j+1], older[j-1]+1)
			}
		}
	}
	return current[len(b)]
}

// closest is like nearest, but has an answer however far off the word is.
func closest(word string, choices []string) string {
	word = word[:min(len(word), 64)]
	return cmp.Or(nearest(word, choices), slices.MinFunc(choices, func(a, b string) int {
		return cmp.Compare(editDistance(word, a), editDistance(word, b))
	}))
}
