//go:build !amd64 || purego

package parquet

func unpack(dst []int32, src []byte, bit, width int) uint32 { return unpackGo(dst, src, bit, width) }
