//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// SI is at a tag, and DI at the next byte to write. An element is begun only while both are before their
// ends; it may then run into the padding, and the exit checks that both stopped exactly at their ends.
#define SRC_END   R8
#define DST_START R9
#define DST_END   R10
#define TABLES    R15

// OFFSET loads the offset of the copy whose tag is in the register tag, from the bytes at place.
#define OFFSET(tag, place, to) \
	MOVWLZX place, to                            \
	ANDL    snappyTables_mask(TABLES)(tag*4), to \
	ADDL    snappyTables_high(TABLES)(tag*4), to

// ELEMENT decodes the element whose tag is in AX and leaves the next tag there. It does not branch on
// the kind, which in text cannot be predicted: it loads the next tag for both kinds and then chooses.
#define ELEMENT \
	MOVL    AX, CX                                \
	SHRL    $2, CX                                \
	MOVL    AX, DX                                \
	ANDL    $3, DX                                \
	MOVBLZX 2(SI)(CX*1), R11                      \
	OFFSET(AX, 1(SI), R13)                        \
	MOVL    snappyTables_length(TABLES)(AX*4), BX \
	CMPL    R13, snappyTables_reach(TABLES)(AX*4) \
	JB      rare                                  \
	MOVBLZX 1(SI)(DX*1), AX                       \
	MOVQ    DI, R12                               \
	SUBQ    R13, R12                              \
	CMPQ    R12, DST_START                        \
	JLT     invalid                               \
	INCQ    SI                                    \
	INCL    CX                                    \
	TESTL   DX, DX                                \
	CMOVLEQ R11, AX                               \
	CMOVQEQ SI, R12                               \
	CMOVLEQ CX, DX                                \
	VMOVDQU (R12), X0                             \
	VMOVDQU X0, (DI)                              \
	ADDQ    DX, SI                                \
	ADDQ    BX, DI

// func unsnappyAVX2(dst *byte, dstLen int, src *byte, srcLen int, tables *snappyTables, numeric bool) bool
TEXT ·unsnappyAVX2(SB), NOSPLIT, $0-49
	MOVQ dst+0(FP), DI
	MOVQ DI, DST_START
	MOVQ dstLen+8(FP), DST_END
	ADDQ DI, DST_END
	MOVQ src+16(FP), SI
	MOVQ srcLen+24(FP), SRC_END
	ADDQ SI, SRC_END
	MOVQ tables+32(FP), TABLES

resume:
	CMPQ    SI, SRC_END
	JAE     exit
	CMPQ    DI, DST_END
	JAE     exit
	MOVBLZX (SI), AX
	CMPB    numeric+40(FP), $0
	JNE     pair

	PCALIGN $64

text:
	ELEMENT
	CMPQ SI, SRC_END
	JAE  exit
	CMPQ DI, DST_END
	JB   text
	JMP  exit

	// A number is mostly a literal of up to 8 bytes and then a short copy. The copy's tag is shifted out of
	// a register rather than loaded, and its source is read before the literal is stored, which would
	// otherwise stall the read.
	PCALIGN $64

pair:
	MOVBLZX (SI), AX
	MOVQ    2(SI), BX
	TESTB   $0xe3, AX
	JNE     single
	LEAL    (AX)(AX*1), CX
	SHRXQ   CX, BX, DX
	MOVBLZX DX, BX
	ANDL    $3, DX
	SHRL    $2, AX                                      // the literal's length, less one
	LEAQ    3(SI)(AX*1), R12                            // the copy's offset bytes
	CMPQ    R12, SRC_END
	JA      single
	OFFSET(BX, (R12), R13)
	MOVL    snappyTables_copyReach(TABLES)(BX*4), CX
	LEAQ    1(AX)(CX*1), CX                             // both lengths
	CMPL    R13, CX
	JB      single
	LEAQ    1(DI)(AX*1), AX
	MOVQ    AX, BX
	SUBQ    R13, BX
	CMPQ    BX, DST_START
	JLT     invalid
	MOVQ    1(SI), R11
	VMOVDQU (BX), X0
	MOVQ    R11, (DI)
	VMOVDQU X0, (AX)
	LEAQ    (R12)(DX*1), SI
	ADDQ    CX, DI
	CMPQ    DI, DST_END
	JB      pair
	JMP     exit

single:
	CMPQ    SI, SRC_END
	JAE     exit
	MOVBLZX (SI), AX
	ELEMENT
	JMP     resume

	// Here DX is the element's kind, BX its length and R13 its offset, as far as the tables know them.
rare:
	TESTL DX, DX
	JEQ   literal
	CMPL  DX, $3
	JNE   copy
	MOVL  1(SI), R13
	INCL  DX

copy:
	LEAQ  1(SI)(DX*1), SI
	MOVQ  DI, R12
	SUBQ  R13, R12
	CMPQ  R12, DST_START
	JLT   invalid
	CMPQ  R13, $16
	JB    repeat
	XORL  CX, CX

copyMore:
	VMOVDQU (R12)(CX*1), X0
	VMOVDQU X0, (DI)(CX*1)
	VMOVDQU 16(R12)(CX*1), X0
	VMOVDQU X0, 16(DI)(CX*1)
	ADDL    $32, CX
	CMPL    CX, BX
	JB      copyMore
	ADDQ    BX, DI
	JMP     resume

repeat:
	MOVL    snappyTables_period(TABLES)(R13*4), CX
	SHLL    $4, R13
	JEQ     invalid
	VMOVDQU (R12), X0
	VPSHUFB snappyTables_pattern(TABLES)(R13*1), X0, X0
	MOVQ    DI, R12
	ADDQ    BX, DI

repeatMore:
	VMOVDQU X0, (R12)
	VMOVDQU X0, (R12)(CX*1)
	LEAQ    (R12)(CX*2), R12
	VMOVDQU X0, (R12)
	VMOVDQU X0, (R12)(CX*1)
	LEAQ    (R12)(CX*2), R12
	CMPQ    R12, DI
	JB      repeatMore
	JMP     resume

	// Lengths 61 to 64 say that the true one, less one, is in the next 1 to 4 bytes.
literal:
	INCQ  SI
	CMPL  BX, $60
	JBE   literalKnown
	LEAL  -60(BX), DX
	LEAL  (DX*8), CX
	MOVL  (SI), BX
	BZHIQ CX, BX, BX
	INCQ  BX
	ADDQ  DX, SI

literalKnown:
	MOVQ SI, R11
	MOVQ DI, R12
	ADDQ BX, SI
	ADDQ BX, DI
	CMPQ SI, SRC_END
	JA   invalid
	CMPQ DI, DST_END
	JA   invalid

literalMore:
	VMOVDQU (R11), Y0
	VMOVDQU 32(R11), Y1
	VMOVDQU Y0, (R12)
	VMOVDQU Y1, 32(R12)
	ADDQ    $64, R11
	ADDQ    $64, R12
	CMPQ    R12, DI
	JB      literalMore
	JMP     resume

exit:
	SUBQ  SRC_END, SI
	SUBQ  DST_END, DI
	ORQ   SI, DI
	SETEQ ret+48(FP)
	VZEROUPPER
	RET

invalid:
	MOVB $0, ret+48(FP)
	VZEROUPPER
	RET
