//! Programs built by OCaml 4. Committed recordings cover OCaml 5.

use crate::workshop::{DWARF, Workshop};

#[test]
#[ignore = "needs perf and compilers"]
fn local_and_anonymous_functions_show_their_location() {
    let functions = Workshop::build("ocamlopt -g names.ml").record(DWARF).functions("");
    for (name, line) in [("Names.loop_", 8), ("Names.loop_", 12), ("Names.fun_", 18), ("Names.fun_", 19)] {
        functions.assert_one_with(&[name, &format!("names.ml:{line}]")], 25);
    }
    assert_eq!(functions.containing("code_begin"), []);
}

#[test]
#[ignore = "needs perf and compilers"]
fn stacks_pass_through_c_callbacks_and_the_collector() {
    let stacks = Workshop::build("ocamlopt -g crossings_stubs.c crossings.ml").record(DWARF).stacks("");
    let paths = [
        ["_start;", ";Crossings.entry;", ";spin_in_c"],
        ["_start;", ";call_back;", ";Crossings.called_back_"],
        ["_start;", ";Crossings.collect_", ";caml_gc_full_major"],
        ["[truncated];", ";Crossings.descend_", ";Crossings.repeat_"],
    ];
    for path in paths {
        stacks.assert_share_of(|stack| path.iter().all(|part| stack.contains(part)), 25);
    }
}
