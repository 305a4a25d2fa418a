@ Keeps r12 for itself. It is assembled in either mode.
.syntax unified
.macro locate to, symbol
    movw \to, :lower16:\symbol
    movt \to, :upper16:\symbol
.endm
.macro system number, file
    mov r0, #\file
    locate r1, record
    movw r2, #SIZE
    mov r7, #\number
    svc #0
.endm

.type _start, %function
_start:
    system 4, 1
    system 3, 0
    cmp r0, #0
    beq finish
    locate r12, record
    add r0, r12, #VECTOR
    vldm r0!, {d0-d15}
    vldm r0, {d16-d31}
    ldr r0, [r12, #FLAGS]
    msr apsr_nzcvq, r0
    ldr r0, [r12, #FUNCTION]
    locate r1, functions
    ldr r0, [r1, r0, lsl #2]
    str r0, [r12, #LANDING]
    add r12, #GENERAL
    ldr sp, [r12, #4 * 13]
    ldr lr, [r12, #4 * 14]
    ldm r12, {r0-r11}
    ldr pc, [r12, #LANDING - GENERAL]

.macro landing name, number
.type \name, %function
\name:
    locate r12, record
    add r12, #GENERAL
    stm r12, {r0-r11}
    movw r0, #\number
    b save
.endm
    landing fell, 0
    landing taken, 1
    landing called, 2
save:
    str sp, [r12, #4 * 13]
    str lr, [r12, #4 * 14]
    locate r12, record
    str r0, [r12, #LANDING]
    mrs r0, apsr
    str r0, [r12, #FLAGS]
    add r0, r12, #VECTOR
    vstm r0!, {d0-d15}
    vstm r0, {d16-d31}
    b _start
finish:
    mov r7, #1
    svc #0
