#include "textflag.h"

// The debugger of Bochs stops after an exchange of BX with itself.

TEXT ·start(SB), NOSPLIT|NOFRAME, $0-0
	XCHGW BX, BX
	BYTE $0x0f; BYTE $0x1f; BYTE $0x80; LONG $0x016d766b
	RET

TEXT ·stop(SB), NOSPLIT|NOFRAME, $0-0
	XCHGW BX, BX
	BYTE $0x0f; BYTE $0x1f; BYTE $0x80; LONG $0x026d766b
	RET

TEXT ·begin(SB), NOSPLIT|NOFRAME, $0-0
	XCHGW BX, BX
	BYTE $0x0f; BYTE $0x1f; BYTE $0x80; LONG $0x036d766b
	RET

TEXT ·end(SB), NOSPLIT|NOFRAME, $0-0
	XCHGW BX, BX
	BYTE $0x0f; BYTE $0x1f; BYTE $0x80; LONG $0x046d766b
	RET
