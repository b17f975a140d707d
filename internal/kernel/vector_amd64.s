//go:build !purego

#include "textflag.h"

// The selection loops keep out in DI, the values in SI, the index in CX, n in DX, flip in R8,
// the table in R9, the count selected in AX, the index in each lane of Y14, and 8 in each of Y15.
#define START \
	LEAQ         ·setBitPositions(SB), R9; \
	XORQ         AX, AX;                   \
	XORQ         CX, CX;                   \
	VPXOR        Y14, Y14, Y14;            \
	MOVQ         $8, BX;                   \
	VMOVQ        BX, X15;                  \
	VPBROADCASTD X15, Y15

// EMIT appends the indexes of the bits in BX, and compares the next index with n.
// It stores eight, which is never past the eight that it has just tested.
#define EMIT \
	XORQ      R8, BX;           \
	VPMOVZXBD (R9)(BX*8), Y13;  \
	VPADDD    Y14, Y13, Y13;    \
	VMOVDQU   Y13, (DI)(AX*4);  \
	POPCNTQ   BX, BX;           \
	ADDQ      BX, AX;           \
	VPADDD    Y15, Y14, Y14;    \
	ADDQ      $8, CX;           \
	CMPQ      CX, DX

// OUTSIDE sets the lanes of v that are below Y0 or above Y1.
#define OUTSIDE(greater, v) \
	greater v, Y0, Y12; \
	greater Y1, v, v;   \
	VPOR    Y12, v, v

// MASK64 puts in BX a bit for each 64-bit lane of Y2 and then Y3.
#define MASK64 \
	VMOVMSKPD Y2, BX;  \
	VMOVMSKPD Y3, R10; \
	SHLQ      $4, R10; \
	ORQ       R10, BX

TEXT ·selectOutside8(SB), NOSPLIT, $0-56
	MOVQ         out+0(FP), DI
	MOVQ         values+8(FP), SI
	MOVQ         n+16(FP), DX
	MOVQ         low+24(FP), BX
	VMOVQ        BX, X0
	VPBROADCASTD X0, Y0
	MOVQ         high+32(FP), BX
	VMOVQ        BX, X1
	VPBROADCASTD X1, Y1
	MOVQ         flip+40(FP), R8
	START

loop:
	VPMOVZXBD (SI)(CX*1), Y2
	OUTSIDE(VPCMPGTD, Y2)
	VMOVMSKPS Y2, BX
	EMIT
	JLT       loop
	VZEROUPPER
	MOVQ      AX, ret+48(FP)
	RET

TEXT ·selectOutside32(SB), NOSPLIT, $0-56
	MOVQ         out+0(FP), DI
	MOVQ         values+8(FP), SI
	MOVQ         n+16(FP), DX
	MOVQ         low+24(FP), BX
	VMOVQ        BX, X0
	VPBROADCASTD X0, Y0
	MOVQ         high+32(FP), BX
	VMOVQ        BX, X1
	VPBROADCASTD X1, Y1
	MOVQ         flip+40(FP), R8
	START

loop:
	VMOVDQU   (SI)(CX*4), Y2
	OUTSIDE(VPCMPGTD, Y2)
	VMOVMSKPS Y2, BX
	EMIT
	JLT       loop
	VZEROUPPER
	MOVQ      AX, ret+48(FP)
	RET

TEXT ·selectOutside64(SB), NOSPLIT, $0-56
	MOVQ         out+0(FP), DI
	MOVQ         values+8(FP), SI
	MOVQ         n+16(FP), DX
	VPBROADCASTQ low+24(FP), Y0
	VPBROADCASTQ high+32(FP), Y1
	MOVQ         flip+40(FP), R8
	START

loop:
	VMOVDQU (SI)(CX*8), Y2
	VMOVDQU 32(SI)(CX*8), Y3
	OUTSIDE(VPCMPGTQ, Y2)
	OUTSIDE(VPCMPGTQ, Y3)
	MASK64
	EMIT
	JLT     loop
	VZEROUPPER
	MOVQ    AX, ret+48(FP)
	RET

TEXT ·selectLess32(SB), NOSPLIT, $0-48
	MOVQ out+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), R11
	MOVQ n+24(FP), DX
	MOVQ flip+32(FP), R8
	START

loop:
	VMOVDQU   (R11)(CX*4), Y2
	VPCMPGTD  (SI)(CX*4), Y2, Y2
	VMOVMSKPS Y2, BX
	EMIT
	JLT       loop
	VZEROUPPER
	MOVQ      AX, ret+40(FP)
	RET

TEXT ·selectLess64(SB), NOSPLIT, $0-48
	MOVQ out+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), R11
	MOVQ n+24(FP), DX
	MOVQ flip+32(FP), R8
	START

loop:
	VMOVDQU  (R11)(CX*8), Y2
	VMOVDQU  32(R11)(CX*8), Y3
	VPCMPGTQ (SI)(CX*8), Y2, Y2
	VPCMPGTQ 32(SI)(CX*8), Y3, Y3
	MASK64
	EMIT
	JLT      loop
	VZEROUPPER
	MOVQ     AX, ret+40(FP)
	RET

// MATCHES sets a bit in r for each of the 32 places from SI+offset that have the needle's first, middle and last bytes.
#define MATCHES(offset, r) \
	VPCMPEQB  offset(SI), Y0, Y3;        \
	VPCMPEQB  offset(SI)(R9*1), Y1, Y4;  \
	VPCMPEQB  offset(SI)(R8*1), Y2, Y5;  \
	VPAND     Y4, Y3, Y3;                \
	VPAND     Y5, Y3, Y3;                \
	VPMOVMSKB Y3, r

// nextCandidate tries 64 places at a time, so it reads up to 63 bytes past a string's end.
// Where those could lie on another page, it makes the string a candidate unread.
TEXT ·nextCandidate(SB), NOSPLIT, $0-48
	MOVQ         views+0(FP), DI
	MOVQ         start+8(FP), AX
	MOVQ         n+16(FP), DX
	MOVQ         needle+24(FP), BX
	MOVQ         size+32(FP), R8
	MOVQ         R8, R9
	SHRQ         $1, R9
	DECQ         R8
	VPBROADCASTB (BX), Y0
	VPBROADCASTB (BX)(R9*1), Y1
	VPBROADCASTB (BX)(R8*1), Y2
	MOVQ         AX, BX
	SHLQ         $4, BX
	ADDQ         BX, DI
	MOVQ         $64, R12

view:
	CMPQ    AX, DX
	JGE     done
	MOVL    (DI), CX
	LEAQ    4(DI), SI
	CMPQ    CX, $12
	CMOVQHI 8(DI), SI
	LEAQ    -1(SI)(CX*1), BX
	SUBQ    R8, CX           // the places left to try
	JLE     next
	ANDQ    $4095, BX
	CMPQ    BX, $4032
	JHI     done

block:
	MATCHES(0, BX)
	MATCHES(32, R10)
	SHLQ    $32, R10
	ORQ     R10, BX
	MOVQ    CX, R11
	CMPQ    CX, R12
	CMOVQGT R12, R11
	BZHIQ   R11, BX, BX
	JNE     done
	ADDQ    R12, SI
	SUBQ    R12, CX
	JGT     block

next:
	INCQ AX
	ADDQ $16, DI
	JMP  view

done:
	VZEROUPPER
	MOVQ AX, ret+40(FP)
	RET

// MULTIPLY sets Y2 to the low 64 bits of each lane of Y0 times Y1, from products of their halves.
#define MULTIPLY \
	VPSRLQ   $32, Y0, Y3; \
	VPSRLQ   $32, Y1, Y4; \
	VPMULUDQ Y1, Y3, Y3;  \
	VPMULUDQ Y0, Y4, Y4;  \
	VPMULUDQ Y0, Y1, Y2;  \
	VPADDQ   Y3, Y4, Y3;  \
	VPSLLQ   $32, Y3, Y3; \
	VPADDQ   Y3, Y2, Y2

// FOLD puts in AX the OR of the lanes of y, whose low half is x.
#define FOLD(y, x) \
	VEXTRACTI128 $1, y, X3;     \
	VPOR         X3, x, x;      \
	VPSHUFD      $0x4e, x, X3;  \
	VPOR         X3, x, x;      \
	VMOVQ        x, AX

TEXT ·multiply64(SB), NOSPLIT, $0-48
	MOVQ  dst+0(FP), DI
	MOVQ  a+8(FP), SI
	MOVQ  b+16(FP), BX
	MOVQ  n+24(FP), DX
	XORQ  CX, CX
	VPXOR Y6, Y6, Y6
	VPXOR Y7, Y7, Y7

loop:
	VMOVDQU (SI)(CX*8), Y0
	VMOVDQU (BX)(CX*8), Y1
	VPOR    Y0, Y6, Y6
	VPOR    Y1, Y7, Y7
	MULTIPLY
	VMOVDQU Y2, (DI)(CX*8)
	ADDQ    $4, CX
	CMPQ    CX, DX
	JLT     loop
	FOLD(Y6, X6)
	MOVQ    AX, seenA+32(FP)
	FOLD(Y7, X7)
	MOVQ    AX, seenB+40(FP)
	VZEROUPPER
	RET

TEXT ·scale64(SB), NOSPLIT, $0-48
	MOVQ         dst+0(FP), DI
	MOVQ         a+8(FP), SI
	MOVQ         n+16(FP), DX
	VPBROADCASTQ factor+24(FP), Y1
	VPBROADCASTQ offset+32(FP), Y7
	XORQ         CX, CX
	VPXOR        Y6, Y6, Y6

loop:
	VMOVDQU (SI)(CX*8), Y0
	VPOR    Y0, Y6, Y6
	MULTIPLY
	VPADDQ  Y7, Y2, Y2
	VMOVDQU Y2, (DI)(CX*8)
	ADDQ    $4, CX
	CMPQ    CX, DX
	JLT     loop
	FOLD(Y6, X6)
	MOVQ    AX, seen+40(FP)
	VZEROUPPER
	RET
