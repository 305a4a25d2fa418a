# Keeps x31 for itself.
.if WORD == 8
.macro load register, place
    ld \register, \place
.endm
.macro store register, place
    sd \register, \place
.endm
.else
.macro load register, place
    lw \register, \place
.endm
.macro store register, place
    sw \register, \place
.endm
.endif
.macro system number, file
    li a0, \file
    lla a1, record
    li a2, SIZE
    li a7, \number
    ecall
.endm
.macro registers general, float
    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    \general x\n, GENERAL+8*\n(x31)
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \float f\n, VECTOR + 8 * \n(x31)
    .endr
.endm

_start:
    system 64, 1
    system 63, 0
    beqz a0, finish
    lla x31, record
    load a0, FUNCTION(x31)
    lla a1, functions
    slli a0, a0, WORD / 4 + 1
    add a0, a0, a1
    load a0, 0(a0)
    store a0, LANDING(x31)
    registers load, fld
    load x31, LANDING(x31)
    jr x31

.macro landing name, number
\name:
    lla x31, record
    registers store, fsd
    li a0, \number
    store a0, LANDING(x31)
    j _start
.endm
    landing fell, 0
    landing taken, 1
    landing called, 2
finish:
    li a7, 93
    ecall
