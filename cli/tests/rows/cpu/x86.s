.macro system wide, narrow, file
.if WORD == 8
    mov $\file, %edi
    mov $record, %esi
    mov $SIZE, %edx
    mov $\wide, %eax
    syscall
.else
    mov $\file, %ebx
    mov $record, %ecx
    mov $SIZE, %edx
    mov $\narrow, %eax
    int $0x80
.endif
.endm
.macro load operation, register, place
    \operation \place, \register
.endm
.macro store operation, register, place
    \operation \register, \place
.endm
.macro each move, operation, start, stride, names:vararg
    .set at, \start
    .irp name, \names
    \move \operation, %\name, record+at
    .set at, at + \stride
    .endr
.endm
.macro registers move
    each \move, vmovdqu, VECTOR, 32, ymm0,ymm1,ymm2,ymm3,ymm4,ymm5,ymm6,ymm7
.if WORD == 8
    each \move, vmovdqu, VECTOR+256, 32, ymm8,ymm9,ymm10,ymm11,ymm12,ymm13,ymm14,ymm15
    each \move, mov, GENERAL, 8, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15
.else
    each \move, mov, GENERAL, 8, eax,ecx,edx,ebx,esp,ebp,esi,edi
.endif
.endm

_start:
    system 1, 4, 1
    system 0, 3, 0
    test %eax, %eax
    jz finish
    mov record+FUNCTION, %eax
    mov functions(, %eax, WORD), %eax
    mov %eax, record+LANDING
    mov $record+FLAGS, %esp
    popf
    registers load
    jmp *record+LANDING

.macro landing name, number
\name:
    movl $\number, record+LANDING
    jmp save
.endm
    landing fell, 0
    landing taken, 1
    landing called, 2
save:
    registers store
    mov $record+FLAGS+WORD, %esp
    pushf
    jmp _start
finish:
    system 60, 1, 0
