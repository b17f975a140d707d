package types

import "strconv"

// UniqueNames returns the columns' names for a format that tells columns apart by name alone.
// A repeat of "a" becomes "a_1", "a_2" and so on, skipping names that other columns have.
func UniqueNames(columns []Column) []string {
	taken := make(map[string]bool, len(columns))
	for _, column := range columns {
		taken[column.Name] = true
	}
	names := make([]string, len(columns))
	nextSuffix := make(map[string]int, len(columns))
	for i, column := range columns {
		name, suffix := column.Name, nextSuffix[column.Name]
		for suffix > 0 && taken[name] {
			name = column.Name + "_" + strconv.Itoa(suffix)
			suffix++
		}
		names[i], taken[name], nextSuffix[column.Name] = name, true, max(suffix, 1)
	}
	return names
}
