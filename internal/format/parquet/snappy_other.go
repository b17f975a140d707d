//go:build !amd64

package parquet

func unsnappy(dst, src []byte, _ bool) error { return unsnappyPortably(dst, src) }
