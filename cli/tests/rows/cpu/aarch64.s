// Keeps x17 for itself.
.macro system number, file
    mov x0, \file
    locate x1, record
    mov x2, SIZE
    mov x8, \number
    svc 0
.endm
.macro locate to, symbol
    adrp \to, \symbol
    add \to, \to, :lo12:\symbol
.endm
.macro vectors operation
    locate x0, record + VECTOR
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \operation z\n, [x0, \n, mul vl]
    .endr
.endm
.macro general operation
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,18,19,20,21,22,23,24,25,26,27,28,29,30
    \operation x\n, [x17, GENERAL + 8 * \n]
    .endr
.endm

_start:
    system 64, 1
    system 63, 0
    cbz x0, finish
    vectors ldr
    locate x17, record
    ldr x0, [x17, FLAGS]
    msr nzcv, x0
    ldr x0, [x17, GENERAL + 8 * 31]
    mov sp, x0
    ldr x0, [x17, FUNCTION]
    locate x1, functions
    ldr x0, [x1, x0, lsl 3]
    str x0, [x17, LANDING]
    general ldr
    ldr x17, [x17, LANDING]
    br x17

.macro landing name, number
\name:
    locate x17, record
    general str
    mov x0, \number
    b save
.endm
    landing fell, 0
    landing taken, 1
    landing called, 2
save:
    str x0, [x17, LANDING]
    mov x0, sp
    str x0, [x17, GENERAL + 8 * 31]
    mrs x0, nzcv
    str x0, [x17, FLAGS]
    vectors str
    b _start
finish:
    mov x8, 93
    svc 0
