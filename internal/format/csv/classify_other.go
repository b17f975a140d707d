//go:build !amd64 || purego

package csv

func classify(blocks []block, text []byte, delimiter, quote byte) {
	classifyGo(blocks, text, delimiter, quote)
}
