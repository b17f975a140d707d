// Package arrow reads and writes Arrow's IPC files and streams.
package arrow
