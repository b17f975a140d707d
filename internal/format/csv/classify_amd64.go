//go:build !purego

package csv

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2

//go:noescape
func classifyAVX2(blocks *block, text *byte, n int, delimiter, quote byte)

// classify is classifyGo.
func classify(blocks []block, text []byte, delimiter, quote byte) {
	if !hasAVX2 || len(blocks) == 0 {
		classifyGo(blocks, text, delimiter, quote)
		return
	}
	_ = text[len(blocks)*blockBytes-1]
	classifyAVX2(&blocks[0], &text[0], len(blocks), delimiter, quote)
}
