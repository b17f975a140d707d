package sql

import (
	"maps"
	"slices"
)

// WindowAndTableFunctions names the functions that need OVER or give rows, in order.
func WindowAndTableFunctions() []string {
	names := slices.Concat(tableFunctions, []string{seriesName, unnestName}, slices.Collect(maps.Keys(windowFunctions)), slices.Collect(maps.Keys(setFunctions)))
	slices.Sort(names)
	return slices.Compact(names)
}
