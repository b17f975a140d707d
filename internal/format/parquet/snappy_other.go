//go:build !amd64 || purego

package parquet

func unsnappy(dst, src []byte, _ bool) error { return unsnappyPortably(dst, src) }
