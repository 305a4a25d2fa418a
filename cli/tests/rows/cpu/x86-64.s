.macro system number, file
    mov $\file, %edi
    mov $record, %esi
    mov $SIZE, %edx
    mov $\number, %eax
    syscall
.endm
.macro load operation, register, place
    \operation \place, \register
.endm
.macro store operation, register, place
    \operation \register, \place
.endm
.macro registers move
    .set at, GENERAL
    .irp name, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15
    \move mov, %\name, record+at
    .set at, at + 8
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \move vmovdqu, %ymm\n, record+VECTOR+32*\n
    .endr
.endm

_start:
    system 1, 1
    system 0, 0
    test %eax, %eax
    jz finish
    mov record+FUNCTION, %rax
    mov functions(, %rax, 8), %rax
    mov %rax, record+LANDING
    mov $record+FLAGS, %esp
    popf
    registers load
    jmp *record+LANDING

.macro landing name, number
\name:
    movq $\number, record+LANDING
    jmp save
.endm
    landing fell, 0
    landing taken, 1
    landing called, 2
save:
    registers store
    mov $record+FLAGS+8, %esp
    pushf
    jmp _start
finish:
    xor %edi, %edi
    mov $60, %eax
    syscall
