package sqlerr

import "strings"

// Nearest returns the candidate that name is most likely a misspelling of, ignoring case.
// Of equally near ones it returns the first.
func Nearest(name string, candidates []string) (string, bool) {
	const longest = 256 // bounds the quadratic work
	typed := []rune(strings.ToLower(name))
	if len(typed) > longest {
		return "", false
	}
	best, found, limit := "", false, min(len(typed)/2, 3)
	for _, candidate := range candidates {
		known := []rune(strings.ToLower(candidate))
		if max(len(known)-len(typed), len(typed)-len(known)) > limit {
			continue
		}
		if distance := editDistance(typed, known); distance <= limit {
			best, found, limit = candidate, true, distance-1
		}
	}
	return best, found
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			replace := last[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
