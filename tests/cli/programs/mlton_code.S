/* Code in the shape of MLton's, which never runs. Tests put a sample at each label that starts with `at_`. */
#define EXPORT(name) .globl name; .hidden name; name:
#define ENTER(sequence) movl $sequence, gcState+0x5d0(%rip)

        .text
EXPORT(MLton_jumpToSML)
        jmp *%rdi

#ifdef LABELS
EXPORT(main_0)
at_before_labels: nop
EXPORT(MLtonProfile2)
        nop
at_main: nop
EXPORT(MLtonProfile4)
at_outer: nop
EXPORT(MLtonProfile1)
        nop
at_inner: nop
EXPORT(helper_0)
EXPORT(MLtonProfile0)
at_helper: nop
EXPORT(MLtonProfile3)
        nop
at_after_labels: nop

#else
EXPORT(main_0)
at_entry:
        movl $2, %r15d
        testl %eax, %eax
        movl %r15d, gcState+0x5d0(%rip)
at_before_store:
        ENTER(3)
        movl $5, gcState+0x40(%rip)
at_other_field:
        leaq jumpTable_0(%rip), %rcx
        jmp *(%rcx,%rax,8)
at_first_case:
        ENTER(4)
        jz at_either
        jmp at_copies
at_second_case:
        jz at_either
        ENTER(6)
at_copies:
        leaq at_return(%rip), %r15
        jmp helper_0
at_either:
        ENTER(7)
at_missing_source:
        ENTER(8)
at_huge_sequence:
        movl $3, %eax
        cltd
        idivl %ebx
        movl %eax, gcState+0x5d0(%rip)
at_computed_index:
        jmp *-8(%rbp)
at_unreached:
        jmp *-8(%rbp)
        .p2align 4
        .long 1
at_return:
        jmp *-8(%rbp)
EXPORT(helper_0)
at_callee_entry:
        ENTER(5)
        jmp *-8(%rbp)

        .data
jumpTable_0:
        .quad at_first_case, at_second_case
#endif

        .section .note.GNU-stack, "", @progbits
