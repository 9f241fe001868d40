#include "textflag.h"
#include "go_asm.h"

// An operation is one instruction, or a macro OP(b, a). It reads b
// from memory, and a is also the result. DI, SI and DX point past the ends of
// dst, a and b, and CX counts up to 0.

#define BEGIN \
	ADDQ CX, DI; \
	ADDQ CX, SI; \
	ADDQ CX, DX; \
	NEGQ CX

#define STEP(OP, offset, reg) \
	VMOVUPS offset(SI)(CX*1), reg; \
	OP(offset(DX)(CX*1), reg); \
	VMOVUPS reg, offset(DI)(CX*1)

#define STEP1(INSTRUCTION, offset, reg) \
	VMOVUPS offset(SI)(CX*1), reg; \
	INSTRUCTION offset(DX)(CX*1), reg, reg; \
	VMOVUPS reg, offset(DI)(CX*1)

// LOOP runs body over all blocks if AX holds the given number.
#define LOOP(number, top, next, body) \
	CMPQ AX, $number; \
	JNE next; \
	PCALIGN $32; \
top: \
	body; \
	ADDQ $const_block, CX; \
	JNZ top; \
	VZEROUPPER; \
	RET; \
next:

#define FOUR(S, OP) S(OP, 0, Y0); S(OP, 32, Y1); S(OP, 64, Y2); S(OP, 96, Y3)
#define TWO(S, OP) S(OP, 0, Z0); S(OP, 64, Z1)

// AVX2 has no 64-bit product, minimum or maximum. Y12 holds sign bits, Y13 zeros.
#define PROD64(b, a) \
	VMOVDQU b, Y4; \
	VPSRLQ $32, a, Y5; \
	VPSRLQ $32, Y4, Y6; \
	VPMULUDQ Y4, Y5, Y5; \
	VPMULUDQ a, Y6, Y6; \
	VPADDQ Y6, Y5, Y5; \
	VPSLLQ $32, Y5, Y5; \
	VPMULUDQ Y4, a, a; \
	VPADDQ Y5, a, a

// GREATER sets Y4 to b, and Y5 to where a is greater, after flipping the given bits of both.
#define GREATER(b, a, flip) \
	VMOVDQU b, Y4; \
	VPXOR flip, a, Y5; \
	VPXOR flip, Y4, Y6; \
	VPCMPGTQ Y6, Y5, Y5

#define MINS64(b, a) GREATER(b, a, Y13); VBLENDVPD Y5, Y4, a, a
#define MINU64(b, a) GREATER(b, a, Y12); VBLENDVPD Y5, Y4, a, a
#define MAXS64(b, a) GREATER(b, a, Y13); VBLENDVPD Y5, a, Y4, a
#define MAXU64(b, a) GREATER(b, a, Y12); VBLENDVPD Y5, a, Y4, a

// The logical operators combine the masks of the false elements. Y14 and Y15 hold 32- and 64-bit ones.
#define FALSE(EQUAL, b, a) EQUAL b, Y13, Y4; EQUAL a, Y13, a
#define LAND32(b, a) FALSE(VPCMPEQD, b, a); VPOR Y4, a, a; VPANDN Y14, a, a
#define LAND64(b, a) FALSE(VPCMPEQQ, b, a); VPOR Y4, a, a; VPANDN Y15, a, a
#define LOR32(b, a) FALSE(VPCMPEQD, b, a); VPAND Y4, a, a; VPANDN Y14, a, a
#define LOR64(b, a) FALSE(VPCMPEQQ, b, a); VPAND Y4, a, a; VPANDN Y15, a, a
#define LXOR32(b, a) FALSE(VPCMPEQD, b, a); VPXOR Y4, a, a; VPAND Y14, a, a
#define LXOR64(b, a) FALSE(VPCMPEQQ, b, a); VPXOR Y4, a, a; VPAND Y15, a, a

// BX points to the divisor.
#define DIVIDE32(b, a) VBROADCASTSS (BX), Y4; VDIVPS Y4, a, a
#define DIVIDE64(b, a) VBROADCASTSD (BX), Y4; VDIVPD Y4, a, a

// func loop256(loop int, dst, a, b *byte, n int)
TEXT ·loop256(SB), NOSPLIT, $0-40
	MOVQ loop+0(FP), AX
	MOVQ dst+8(FP), DI
	MOVQ a+16(FP), SI
	MOVQ b+24(FP), DX
	MOVQ n+32(FP), CX
	MOVQ DX, BX
	BEGIN
	VPXOR    Y13, Y13, Y13
	VPCMPEQD Y12, Y12, Y12
	VPSRLD   $31, Y12, Y14
	VPSRLQ   $63, Y12, Y15
	VPSLLQ   $63, Y12, Y12

	LOOP(const_sumF32, top0, next0, FOUR(STEP1, VADDPS))
	LOOP(const_sumF64, top1, next1, FOUR(STEP1, VADDPD))
	LOOP(const_sum32, top2, next2, FOUR(STEP1, VPADDD))
	LOOP(const_sum64, top3, next3, FOUR(STEP1, VPADDQ))
	LOOP(const_prodF32, top4, next4, FOUR(STEP1, VMULPS))
	LOOP(const_prodF64, top5, next5, FOUR(STEP1, VMULPD))
	LOOP(const_prod32, top6, next6, FOUR(STEP1, VPMULLD))
	LOOP(const_minF32, top7, next7, FOUR(STEP1, VMINPS))
	LOOP(const_minF64, top8, next8, FOUR(STEP1, VMINPD))
	LOOP(const_minS32, top9, next9, FOUR(STEP1, VPMINSD))
	LOOP(const_minU32, top10, next10, FOUR(STEP1, VPMINUD))
	LOOP(const_maxF32, top11, next11, FOUR(STEP1, VMAXPS))
	LOOP(const_maxF64, top12, next12, FOUR(STEP1, VMAXPD))
	LOOP(const_maxS32, top13, next13, FOUR(STEP1, VPMAXSD))
	LOOP(const_maxU32, top14, next14, FOUR(STEP1, VPMAXUD))
	LOOP(const_band, top15, next15, FOUR(STEP1, VANDPS))
	LOOP(const_bor, top16, next16, FOUR(STEP1, VORPS))
	LOOP(const_bxor, top17, next17, FOUR(STEP1, VXORPS))
	LOOP(const_prod64, top18, next18, FOUR(STEP, PROD64))
	LOOP(const_minS64, top19, next19, FOUR(STEP, MINS64))
	LOOP(const_minU64, top20, next20, FOUR(STEP, MINU64))
	LOOP(const_maxS64, top21, next21, FOUR(STEP, MAXS64))
	LOOP(const_maxU64, top22, next22, FOUR(STEP, MAXU64))
	LOOP(const_land32, top23, next23, FOUR(STEP, LAND32))
	LOOP(const_land64, top24, next24, FOUR(STEP, LAND64))
	LOOP(const_lor32, top25, next25, FOUR(STEP, LOR32))
	LOOP(const_lor64, top26, next26, FOUR(STEP, LOR64))
	LOOP(const_lxor32, top27, next27, FOUR(STEP, LXOR32))
	LOOP(const_lxor64, top28, next28, FOUR(STEP, LXOR64))
	LOOP(const_divideF32, top29, next29, FOUR(STEP, DIVIDE32))
	LOOP(const_divideF64, top30, next30, FOUR(STEP, DIVIDE64))
	UNDEF

// func loop512(loop int, dst, a, b *byte, n int)
TEXT ·loop512(SB), NOSPLIT, $0-40
	MOVQ loop+0(FP), AX
	MOVQ dst+8(FP), DI
	MOVQ a+16(FP), SI
	MOVQ b+24(FP), DX
	MOVQ n+32(FP), CX
	BEGIN

	LOOP(const_sumF32, top0, next0, TWO(STEP1, VADDPS))
	LOOP(const_sumF64, top1, next1, TWO(STEP1, VADDPD))
	LOOP(const_sum32, top2, next2, TWO(STEP1, VPADDD))
	LOOP(const_sum64, top3, next3, TWO(STEP1, VPADDQ))
	LOOP(const_prodF32, top4, next4, TWO(STEP1, VMULPS))
	LOOP(const_prodF64, top5, next5, TWO(STEP1, VMULPD))
	LOOP(const_prod32, top6, next6, TWO(STEP1, VPMULLD))
	LOOP(const_minF32, top7, next7, TWO(STEP1, VMINPS))
	LOOP(const_minF64, top8, next8, TWO(STEP1, VMINPD))
	LOOP(const_minS32, top9, next9, TWO(STEP1, VPMINSD))
	LOOP(const_minU32, top10, next10, TWO(STEP1, VPMINUD))
	LOOP(const_maxF32, top11, next11, TWO(STEP1, VMAXPS))
	LOOP(const_maxF64, top12, next12, TWO(STEP1, VMAXPD))
	LOOP(const_maxS32, top13, next13, TWO(STEP1, VPMAXSD))
	LOOP(const_maxU32, top14, next14, TWO(STEP1, VPMAXUD))
	LOOP(const_band, top15, next15, TWO(STEP1, VANDPS))
	LOOP(const_bor, top16, next16, TWO(STEP1, VORPS))
	LOOP(const_bxor, top17, next17, TWO(STEP1, VXORPS))
	LOOP(const_prod64, top18, next18, TWO(STEP1, VPMULLQ))
	LOOP(const_minS64, top19, next19, TWO(STEP1, VPMINSQ))
	LOOP(const_minU64, top20, next20, TWO(STEP1, VPMINUQ))
	LOOP(const_maxS64, top21, next21, TWO(STEP1, VPMAXSQ))
	LOOP(const_maxU64, top22, next22, TWO(STEP1, VPMAXUQ))
	JMP ·loop256(SB) // for the rest
