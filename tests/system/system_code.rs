//! Code that the program did not write: the kernel, the vdso, the PLT and signal trampolines.

use std::fs;

use perfread_synth::{Event, Mapping, x86_64};

use crate::support::synthetic::{APP, BASE, Scene};
use crate::workshop::{DWARF, Workshop};

#[test]
#[ignore = "needs perf and compilers"]
fn kernel_frames_have_perfs_names_and_hang_below_user_frames() {
    let workshop = Workshop::build("gcc -O2 -g system_calls.c");
    let profile = workshop.record("--call-graph dwarf,2048");
    let expected = workshop.perf_self("sample").containing("[kernel.kallsyms] ");
    let (hottest, samples) =
        expected.iter().max_by_key(|&(_, samples)| samples).expect("root may sample the kernel");

    let table = profile.table("--granularity symbol");
    assert_eq!(table.samples_by("dso").get("[kernel.kallsyms]"), expected.total());
    assert_eq!(table.samples_by("dso,symbol").get(hottest), samples, "{hottest}");
    let stacks = profile.stacks("").starting_at("main");
    stacks.assert_share_of(
        |stack| stack.starts_with("main;read_zeros;") && stack.contains(";entry_SYSCALL_64"),
        100,
    );
}

#[test]
#[ignore = "needs perf and compilers"]
fn stacks_unwind_out_of_the_vdso() {
    let profile = Workshop::build("gcc -O2 -g system_calls.c").record_command(DWARF, "./program clock");
    assert!(profile.table("-s dso").samples_by("dso").get("[vdso]") > 10);
    profile
        .stacks("")
        .starting_at("main")
        .assert_share_of(|stack| stack.starts_with("main;watch_clock"), 100);
}

#[test]
#[ignore = "needs perf and compilers"]
fn stacks_unwind_through_a_shared_librarys_signal_trampoline() {
    let workshop = Workshop::build("gcc -O2 -g -pthread scenes.c");
    // A signal frame holds every vector register, which can take over 10 KiB.
    let profile = workshop.record_command("--all-user --call-graph dwarf,16384 -F 199", "./program signal");
    profile.stacks("").starting_at("main").assert_one_with(&["main;interrupted;", ";on_signal;work"], 100);
}

/// A slot is too short to be sure of real samples, so these are placed in a real binary by hand.
#[test]
#[ignore = "needs perf and compilers"]
fn a_plt_slot_is_named_and_unwound_before_and_after_its_push() {
    const AFTER_PUSH: u64 = 11;
    let workshop = Workshop::build("gcc -O2 -pie -fcf-protection=none -Wl,-z,lazy system_calls.c");
    let [slot, caller] = ["read@plt", "read_zeros"].map(|label| BASE + workshop.address_of(label));

    let mut scene = Scene::of_events([Event::cpu_clock().with_stack_copies(16)]);
    scene.sandbox.write("symfs/program", fs::read(workshop.sandbox.path("program")).unwrap());
    scene.push(APP.at(1).mmap(Mapping::new("/program", BASE, 0x2000)));
    for (ip, words) in [(slot, [caller + 8, 0]), (slot + AFTER_PUSH, [0, caller + 8])] {
        let registers = [(x86_64::IP, ip), (x86_64::SP, 0x7ffd_0000_0000)];
        let mut sample =
            APP.at(10).sample(ip).user_state(&registers, words.map(u64::to_le_bytes).as_flattened());
        sample.chain.clear();
        scene.push(sample);
    }
    assert_eq!(scene.profile().stacks("").starting_at("read_zeros"), [("read_zeros;read@plt", 2)]);
}

#[test]
#[ignore = "needs perf and Go"]
fn go_keeps_frame_pointers_although_its_unwind_tables_do_not_say_so() {
    let workshop = Workshop::new();
    workshop.sandbox.run("go build -o program profiled.go");
    let report = workshop.record("--all-user -g").report("");
    assert!(
        report.warnings.iter().all(|warning| !warning.contains("frame pointer")),
        "{:?}",
        report.warnings
    );
    assert!(report.into_table().children_by("symbol").get("main.heavy") > 0);
    let check = workshop.sandbox.perfread("doctor --binary program").success().stdout;
    assert!(!check.contains("-fno-omit-frame-pointer"), "{check}");
}
