//go:build !purego

#include "textflag.h"

// The position of a value among the four that share half a register.
DATA lanes<>+0(SB)/8, $0x0000000100000000
DATA lanes<>+8(SB)/8, $0x0000000300000002
GLOBL lanes<>(SB), RODATA|NOPTR, $16

DATA constants<>+0(SB)/4, $7
DATA constants<>+4(SB)/4, $0x01010101
DATA constants<>+8(SB)/4, $0x03020100
GLOBL constants<>(SB), RODATA|NOPTR, $12

// Eight values take exactly width bytes, so one shuffle and one shift serve every group.
// Each half of a register is loaded from the byte where its first value starts.
//
// func unpackAVX2(dst *int32, src *byte, groups, phase, width int) uint32
TEXT ·unpackAVX2(SB), NOSPLIT, $0-44
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ groups+16(FP), BX
	MOVQ phase+24(FP), AX
	MOVQ width+32(FP), CX

	// DX is the upper half's distance in bytes; Y1 gets each value's first bit within its half.
	LEAQ           (AX)(CX*4), DX
	MOVQ           DX, R8
	SHRQ           $3, DX
	ANDQ           $7, R8
	VMOVD          AX, X1
	VPBROADCASTD   X1, X1
	VMOVD          R8, X2
	VPBROADCASTD   X2, X2
	VINSERTI128    $1, X2, Y1, Y1
	VMOVD          CX, X2
	VPBROADCASTD   X2, Y2
	VBROADCASTI128 lanes<>(SB), Y3
	VPMADDWD       Y2, Y3, Y3
	VPADDD         Y3, Y1, Y1

	// Y4 is the shifts, Y5 the shuffle, Y6 the mask, Y7 the largest values.
	VPBROADCASTD constants<>+0(SB), Y4
	VPAND        Y1, Y4, Y4
	VPSRLD       $3, Y1, Y1
	VPBROADCASTD constants<>+4(SB), Y5
	VPMULLD      Y1, Y5, Y5
	VPBROADCASTD constants<>+8(SB), Y3
	VPADDD       Y3, Y5, Y5
	VPCMPEQD     Y6, Y6, Y6
	VPSLLVD      Y2, Y6, Y3
	VPXOR        Y3, Y6, Y6
	VPXOR        Y7, Y7, Y7

group:
	VMOVDQU     (SI), X0
	VINSERTI128 $1, (SI)(DX*1), Y0, Y0
	VPSHUFB     Y5, Y0, Y0
	VPSRLVD     Y4, Y0, Y0
	VPAND       Y6, Y0, Y0
	VPMAXUD     Y0, Y7, Y7
	VMOVDQU     Y0, (DI)
	ADDQ        CX, SI
	ADDQ        $32, DI
	DECQ        BX
	JNZ         group

	VEXTRACTI128 $1, Y7, X0
	VPMAXUD      X0, X7, X7
	VPSHUFD      $0x4e, X7, X0
	VPMAXUD      X0, X7, X7
	VPSHUFD      $0xb1, X7, X0
	VPMAXUD      X0, X7, X7
	VMOVD        X7, AX
	VZEROUPPER
	MOVL         AX, ret+40(FP)
	RET
