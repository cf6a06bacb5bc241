/* Stands between the executable and any function that it imports, whatever its signature.
 *
 * Stub n saves the argument registers and calls on_import_call(n, arguments, frame). That returns
 * the function to go on to, or 0 to return arguments[0] in its place. */
#include "trampolines.h"

    .text
    .globl trampolines
    .hidden trampolines
    .balign TRAMPOLINE_SIZE
trampolines:
    .set number, 0

#if defined(__x86_64__)

    .rept TRAMPOLINES
    endbr64
    mov $number, %r11d
    jmp common
    .balign TRAMPOLINE_SIZE
    .set number, number + 1
    .endr
common:
    push %rbp
    mov %rsp, %rbp
    sub $192, %rsp
    .set at, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    mov %\register, at(%rsp)
    .set at, at + 8
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 64 + 16 * \n(%rsp)
    .endr
    mov %r11d, %edi
    mov %rsp, %rsi
    mov %rbp, %rdx
    call on_import_call
    mov %rax, %r11
    .set at, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    mov at(%rsp), %\register
    .set at, at + 8
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 64 + 16 * \n(%rsp), %xmm\n
    .endr
    leave
    test %r11, %r11
    jz 1f
    jmp *%r11
1:  mov %rdi, %rax
    ret

#elif defined(__aarch64__)

    .rept TRAMPOLINES
    hint 34 /* bti c */
    mov w17, #number
    b common
    .balign TRAMPOLINE_SIZE
    .set number, number + 1
    .endr
common:
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    sub sp, sp, #208
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    str x\n, [sp, #8 * \n]
    str q\n, [sp, #80 + 16 * \n]
    .endr
    str x8, [sp, #64]
    mov w0, w17
    mov x1, sp
    mov x2, x29
    bl on_import_call
    mov x16, x0
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    ldr x\n, [sp, #8 * \n]
    ldr q\n, [sp, #80 + 16 * \n]
    .endr
    ldr x8, [sp, #64]
    mov sp, x29
    ldp x29, x30, [sp], #16
    cbz x16, 1f
    br x16
1:  ret

#else
#error "the runtime supports x86-64 and aarch64"
#endif

    .section .note.GNU-stack, "", %progbits
