//go:build !purego

#include "textflag.h"

// SPREAD fills a vector register with the byte in AX.
#define SPREAD(X, Y) \
	VMOVD        AX, X; \
	VPBROADCASTB X, Y

// HALF writes the low or the high 32 bits of a block's four masks.
#define HALF(from, to) \
	VMOVDQU   from(SI), Y0; \
	VPCMPEQB  Y0, Y12, Y1;  \
	VPCMPEQB  Y0, Y13, Y2;  \
	VPCMPEQB  Y0, Y14, Y3;  \
	VPCMPEQB  Y0, Y11, Y4;  \
	VPOR      Y2, Y3, Y2;   \
	VPMOVMSKB Y1, AX;       \
	VPMOVMSKB Y2, BX;       \
	VPMOVMSKB Y4, DX;       \
	VPMOVMSKB Y0, R8;       \
	MOVL      AX, (to+0)(DI);  \
	MOVL      BX, (to+8)(DI);  \
	MOVL      DX, (to+16)(DI); \
	MOVL      R8, (to+24)(DI)

// func classifyAVX2(blocks *block, text *byte, n int, delimiter, quote byte)
TEXT ·classifyAVX2(SB), NOSPLIT, $0-26
	MOVQ    blocks+0(FP), DI
	MOVQ    text+8(FP), SI
	MOVQ    n+16(FP), CX
	MOVBLZX delimiter+24(FP), AX
	SPREAD(X12, Y12)
	MOVBLZX quote+25(FP), AX
	SPREAD(X11, Y11)
	MOVL    $13, AX
	SPREAD(X13, Y13)
	MOVL    $10, AX
	SPREAD(X14, Y14)

loop:
	HALF(0, 0)
	HALF(32, 4)
	ADDQ $64, SI
	ADDQ $32, DI
	DECQ CX
	JNZ  loop
	VZEROUPPER
	RET
