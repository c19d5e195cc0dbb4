//! `export --format llvm-sample`, on synthetic recordings of programs whose lines are known.

use perfread_synth::{Event, Mapping, Recording};

use crate::source_map::marked;
use crate::support::compiled::{addresses_of, after_jumps, build_id_flag, recording_of, with_branches};
use crate::support::synthetic::{APP, BASE};
use crate::support::{Outcome, Sandbox};

fn export(sandbox: &Sandbox, arguments: &str) -> Outcome {
    sandbox.perfread(&format!("export --format llvm-sample --binary program {arguments}"))
}

fn save(sandbox: &Sandbox, name: &str, mut recording: Recording, samples: &[(&str, usize)]) {
    for &(symbol, count) in samples {
        let address = BASE + addresses_of(sandbox, symbol)[0];
        (0..count).for_each(|_| recording.push(APP.at(10).sample(address).period(1000)));
    }
    sandbox.write(name, recording.to_bytes());
}

fn plain(build: u8) -> Recording {
    recording_of(Some(build), Event::cpu_clock())
}

#[test]
fn a_line_counts_as_its_busiest_instruction_inside_its_inlined_calls() {
    let sandbox = marked();
    let samples = [("first", 3), ("second", 5), ("in_middle", 7), ("in_inner", 11), ("in_leaf", 2)];
    save(&sandbox, "perf.data", plain(1), &samples);
    assert_eq!(
        export(&sandbox, "").success().stdout,
        "main:26:0\n 1: 5\n 2: middle:18\n  1: 7\n  2: inner:11\n   1: 11\nleaf:2:0\n 1: 2\n"
    );
    export(&sandbox, "--comms other").status(1).complains_of("none of the selected samples");
}

#[test]
fn inputs_add_up_by_address_and_other_builds_stay_out() {
    let sandbox = marked();
    save(&sandbox, "a", plain(1), &[("first", 3), ("second", 1)]);
    save(&sandbox, "b", plain(1), &[("second", 4)]);
    save(&sandbox, "other", plain(2), &[("last", 9)]);
    sandbox.perfread("export --format pprof -i b -o saved").success();
    for inputs in ["-i a -i other -i b", "a saved other"] {
        let outcome = export(&sandbox, inputs).success().complains_of("other: its samples of another build");
        assert_eq!(outcome.stdout, "main:8:0\n 1: 5\n");
    }
    export(&sandbox, "other -o out --trust-binaries").status(1).complains_of("another build");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_recording_without_build_ids_needs_the_recorded_file_or_trust() {
    let sandbox = marked();
    save(&sandbox, "perf.data", recording_of(None, Event::cpu_clock()), &[("last", 2)]);
    export(&sandbox, "").status(1).complains_of("--trust-binaries");
    assert_eq!(export(&sandbox, "--trust-binaries").success().stdout, "main:2:0\n 4: 2\n");

    for (flags, status) in [("", 0), ("-Wl,--build-id=none", 0), ("-O0", 1)] {
        sandbox.run(&format!("cc -O1 -g -fPIE -pie {flags} marked.c -o original"));
        if status == 0 {
            sandbox.run("cp original program");
        }
        let mut recording = Recording::new([Event::cpu_clock()]);
        recording.push(APP.at(2).mmap(Mapping::new("/original", BASE, 1 << 20)));
        save(&sandbox, "perf.data", recording, &[("last", 2)]);
        export(&sandbox, "--symfs .").status(status);
    }
}

#[test]
fn branch_stacks_give_runs_calls_and_zeros() {
    let sandbox = marked();
    let [first, second, in_inner, leaf, in_leaf, last] =
        ["first", "second", "in_inner", "leaf", "in_leaf", "last"]
            .map(|name| addresses_of(&sandbox, name)[0]);
    let (call, outside) = (last - 1, 1 << 30);
    let mut recording = recording_of(Some(1), with_branches());
    for _ in 0..3 {
        recording.push(after_jumps(&[(outside, first), (second, in_inner), (call, leaf), (in_leaf, last)]));
    }
    // Neither backwards nor from one function into the next can code run.
    recording.push(after_jumps(&[(outside, last), (first, outside), (outside, leaf), (last, outside)]));
    sandbox.write("branches", recording.to_bytes());
    save(&sandbox, "plain", plain(1), &[("last", 50)]);

    let text = export(&sandbox, "branches plain").success().complains_of("plain is left out").stdout;
    let has = |lines: &str| assert!(text.contains(lines), "no {lines:?} in\n{text}");
    has("\n 1: 3\n 3: 3 leaf:3\n 4: 0\n");
    has("\n  1: 0\n  2: inner:");
    has("\n   1: 3\n");
    let head = text.lines().find(|line| line.starts_with("leaf:")).unwrap();
    assert!(head.ends_with(":4"), "{text}");
}

#[test]
fn stacks_of_only_some_branches_give_no_runs() {
    const ANY_CALL: u64 = 1 << 4;
    let sandbox = marked();
    let [first, last] = ["first", "last"].map(|name| addresses_of(&sandbox, name)[0]);
    let mut recording = recording_of(Some(1), Event { branch_sample_type: ANY_CALL, ..with_branches() });
    recording.push(after_jumps(&[(last, first), (last, first)]));
    sandbox.write("perf.data", recording.to_bytes());
    assert_eq!(export(&sandbox, "").success().stdout, "main:1:0\n 1: 1\n");
}

#[test]
fn pieces_add_up_and_unique_names_stay() {
    let sandbox = Sandbox::new();
    let names = [
        "work",
        "work.cold",
        "work.llvm.77",
        "work.constprop.0",
        "own.__uniq.1",
        "own.__uniq.1.llvm.5",
        "own.__uniq.2",
    ];
    let define =
        |(index, name)| format!("void f{index}(void) __asm__(\"{name}\"); void f{index}(void) {{}} ");
    sandbox.write("main.c", names.iter().enumerate().map(define).collect::<String>() + "int main(void) {}\n");
    sandbox.run(&format!("cc -g -fPIE -pie {} main.c -o program", build_id_flag(1)));
    save(&sandbox, "perf.data", plain(1), &names.map(|name| (name, 1)));
    assert_eq!(
        export(&sandbox, "").success().stdout,
        "work:4:0\n 0: 4\nown.__uniq.1:2:0\n 0: 2\nown.__uniq.2:1:0\n 0: 1\n"
    );
}

#[test]
fn mistakes_are_explained() {
    let sandbox = marked();
    save(&sandbox, "perf.data", plain(1), &[("last", 1), ("_start", 1)]);
    export(&sandbox, "").success().complains_of("50% of its counts are left out");
    export(&sandbox, "-o program").status(1).complains_of("would be overwritten");
    export(&sandbox, "--hide main").status(2).complains_of("only --focus and --ignore");
    sandbox.perfread("export --format llvm-sample").status(2).complains_of("--binary");
    sandbox.perfread("export --format folded --binary program").status(2).complains_of("llvm-sample");
    sandbox.run("strip -g program");
    export(&sandbox, "").status(1).complains_of("has no DWARF");
}
