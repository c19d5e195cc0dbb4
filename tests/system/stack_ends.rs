//! DWARF stacks that end elsewhere than at the start of a thread.

use crate::support::Profile;
use crate::workshop::{DWARF, Workshop};

/// Records a C program whose `main` has this body. `burn` takes all its time.
fn recorded(declarations: &str, body: &str) -> Profile {
    let workshop = Workshop::new();
    let source = format!(
        "#include <signal.h>\n#include <unistd.h>\n#include \"spin.h\"\n\
         NOINLINE void burn(int signal) {{ SPIN(150); _exit(0); }}\n{declarations}\nint main(void) {{ {body} }}"
    );
    workshop.sandbox.write("ends.c", source);
    workshop.rebuild("gcc -O2 -g ends.c");
    workshop.record("--all-user --call-graph dwarf,32768")
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_handler_on_its_own_stack_is_a_stack_switch_and_no_small_copy() {
    let profile = recorded(
        "static char room[1 << 16];",
        "sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, 0);
         sigaction(SIGUSR1, &(struct sigaction){.sa_handler = burn, .sa_flags = SA_ONSTACK}, 0);
         raise(SIGUSR1);",
    );
    let stacks = profile.stacks("").containing("burn");
    stacks.assert_share_of(|stack| stack.starts_with("[stack switch];"), 100);
    assert!(profile.report("").assert_warns_of("stack switch").contains("--call-graph fp"));
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_call_through_a_null_pointer_is_no_start_of_a_thread() {
    let profile = recorded("void (*volatile nothing)(void);", "signal(SIGSEGV, burn); nothing(); return 1;");
    profile.stacks("").containing("burn").assert_share_of(|stack| stack.starts_with("[truncated];"), 100);
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_coroutine_has_a_whole_stack() {
    let workshop = Workshop::new();
    let source = r#"#include <ucontext.h>
        #include "spin.h"
        static char room[1 << 16];
        static ucontext_t inside, outside;
        NOINLINE void burn(void) { SPIN(150); }
        int main(void) {
          getcontext(&inside);
          inside.uc_stack = (stack_t){.ss_sp = room, .ss_size = sizeof room};
          inside.uc_link = &outside;
          makecontext(&inside, burn, 0);
          swapcontext(&outside, &inside);
        }"#;
    workshop.sandbox.write("coroutine.c", source);
    // A shared C library may have no symbol for the start of a context.
    workshop.rebuild("gcc -O2 -static coroutine.c");
    let stacks = workshop.record(DWARF).stacks("").containing("burn");
    stacks.assert_share_of(|stack| !stack.starts_with('[') && stack.split(';').count() == 2, 100);
}

#[test]
#[ignore = "needs perf and Go"]
fn the_system_stack_of_go_gets_no_made_up_callers() {
    let workshop = Workshop::new();
    let source = "package main\nimport \"runtime\"\ntype list struct{ next *list }\nvar kept *list\n\
                  func main() { for i := 0; i < 1e6; i++ { kept = &list{kept} }; for i := 0; i < 30; i++ { runtime.GC() } }";
    workshop.sandbox.write("collect.go", source);
    workshop.sandbox.run("go build -o program collect.go");
    let marking = workshop.record(DWARF).stacks("").containing("runtime.gcBgMarkWorker.func");
    assert!(marking.total() > 0);
    marking.assert_share_of(|stack| stack.starts_with("[stack switch];runtime.systemstack"), 100);
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_call_of_a_stub_that_is_marked_as_a_signal_frame_belongs_to_its_caller() {
    let function = |name: &str, mark: &str, callee: &str| {
        format!(
            "__asm__(\".text; .type {name}, @function; {name}: .cfi_startproc; {mark} push %rax; \
             .cfi_adjust_cfa_offset 8; call {callee}; .cfi_endproc; .size {name}, . - {name}\");"
        )
    };
    // As in OCaml 5, the call is its function's last instruction.
    let code = [function("caller", "", "stub"), function("stub", ".cfi_signal_frame;", "burn")].concat();
    let profile = recorded(&format!("{code} void caller(void);"), "caller(); return 1;");
    assert_eq!(profile.stacks("").containing("burn").starting_at("main").names(), ["main;caller;stub;burn"]);
}
