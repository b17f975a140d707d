//go:build !amd64 || purego

package kernel

// useAVX2 switches nothing in a build without assembly.
var useAVX2 bool
