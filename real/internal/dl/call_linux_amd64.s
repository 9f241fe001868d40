//go:build !nopurego

#include "textflag.h"
#include "go_asm.h"

GLOBL ·trampoline(SB), NOPTR|RODATA, $8
DATA ·trampoline(SB)/8, $enter<>(SB)

// enter is a C function that takes a *Caller. Saving BX also aligns the stack.
TEXT enter<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX
	MOVQ  DI, BX
	MOVQ  (Caller_args+0)(BX), DI
	MOVQ  (Caller_args+8)(BX), SI
	MOVQ  (Caller_args+16)(BX), DX
	MOVQ  (Caller_args+24)(BX), CX
	MOVQ  (Caller_args+32)(BX), R8
	MOVQ  (Caller_args+40)(BX), R9
	MOVQ  Caller_function(BX), AX
	CALL  AX
	MOVQ  AX, Caller_result(BX)
	POPQ  BX
	RET
