/* The entry point of programs linked with -nostdlib, which keeps their binaries tiny. */
#ifdef DEBUG_FRAME
    .cfi_sections .debug_frame
#endif
    .text
    .globl _start
    .type _start, @function
_start:
    .cfi_startproc
    .cfi_undefined rip
    xor %ebp, %ebp
    call main
    mov %eax, %edi
    mov $231, %eax /* exit_group */
    syscall
    .cfi_endproc
    .size _start, . - _start

    .section .note.GNU-stack, "", @progbits
