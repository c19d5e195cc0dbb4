//! Totals, Self and whole stacks equal perf's, on programs where perf is right.

use perfread_synth::ByteOrder;

use crate::support::synthetic::call_tree;
use crate::support::{Counts, Profile};
use crate::workshop::{AS_PERF, DWARF, Workshop};

/// perf 6.1 misnames PLT slots and OCaml's markers, and has its own way with nameless code.
fn perf_names_rightly(name: &str) -> bool {
    !["0x", "[unknown]", "@plt", "code_begin", "code_end"].iter().any(|part| name.contains(part))
        && !name.ends_with("_init")
}

#[track_caller]
fn assert_self_equals_perfs(workshop: &Workshop, profile: &Profile) {
    let table = profile.table(&format!("{AS_PERF} -s dso,symbol"));
    let (periods, samples) = (workshop.perf_self("period"), workshop.perf_self("sample"));
    assert_eq!((table.samples, table.period), (samples.total(), periods.total()));

    let expected = periods.filter(|row| row.starts_with("program ") && perf_names_rightly(row));
    assert!(expected.total() > periods.total() / 2, "too little to compare in {periods:#?}");
    assert_eq!(table.self_by("dso,symbol").filter(|row| expected.get(row) > 0), expected);
}

/// Compares the stacks that end in one of `leaves`, from `root` down.
#[track_caller]
fn assert_stacks_equal_perfs(workshop: &Workshop, profile: &Profile, root: &str, leaves: &[&str]) {
    let select = |stacks: Counts| {
        let is_wanted =
            |stack: &str| leaves.iter().any(|leaf| stack.rsplit(';').next().unwrap().starts_with(leaf));
        stacks.starting_at(root).filter(is_wanted)
    };
    let expected = select(workshop.perf_stacks());
    assert!(expected.total() > 20, "too little to compare in {expected:#?}");
    assert_eq!(select(profile.stacks(AS_PERF)), expected);
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_c_program_in_every_way_of_recording() {
    let workshop = Workshop::build("gcc -O2 -g -fno-omit-frame-pointer calls.c");
    assert_self_equals_perfs(&workshop, &workshop.record("--all-user"));
    let unwound =
        ["", "-z", "--buildid-mmap", "--sample-cpu -d -W -k mono"].map(|more| format!("{DWARF} {more}"));
    for options in unwound.iter().map(String::as_str).chain(["--all-user -g"]) {
        let profile = workshop.record(options);
        assert_self_equals_perfs(&workshop, &profile);
        assert_stacks_equal_perfs(&workshop, &profile, "main", &["scan", "render"]);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn processes_started_by_a_shell() {
    let workshop = Workshop::build("gcc -O2 -g calls.c");
    workshop.sandbox.write("script.sh", "./program & ./program; wait; exec ./program");
    let profile = workshop.record_command(DWARF, "sh script.sh");
    assert_self_equals_perfs(&workshop, &profile);
    assert_stacks_equal_perfs(&workshop, &profile, "main", &["scan", "render"]);
    let processes = profile.table("-s tgid,symbol").self_by("symbol,tgid").containing("scan ");
    assert_eq!(processes.names().len(), 3, "{processes:#?}");
}

#[test]
#[ignore = "needs perf and compilers"]
fn threads() {
    let workshop = Workshop::build("gcc -O2 -g -pthread scenes.c");
    let profile = workshop.record_command(DWARF, "./program threads");
    assert_self_equals_perfs(&workshop, &profile);
    let workers = profile.stacks("--comms worker");
    workers.assert_one_with(&[";light_worker;work"], 25);
    workers.assert_one_with(&[";heavy_worker;work"], 75);
}

#[test]
#[ignore = "needs perf and compilers"]
fn an_ocaml_program() {
    let workshop = Workshop::build("ocamlopt -g vec.ml raytrace.ml");
    let profile = workshop.record(DWARF);
    assert_self_equals_perfs(&workshop, &profile);
    assert_stacks_equal_perfs(&workshop, &profile, "main", &["camlRaytrace__"]);
}

/// Keeps the builder honest, since so many tests rest on it.
#[test]
#[ignore = "needs perf and compilers"]
fn perf_reads_synthetic_recordings_as_perfread_does() {
    let mut scene = call_tree();
    let expected = scene.profile().stacks("");
    assert_eq!(expected.total(), 6);
    let (file, pipe) = (scene.recording.to_bytes(), scene.recording.to_pipe_bytes());
    // perf 6.1 cannot report on a big-endian pipe.
    scene.recording.header.byte_order = ByteOrder::Big;
    for (kind, bytes) in [("file", file), ("pipe", pipe), ("big-endian file", scene.recording.to_bytes())] {
        scene.sandbox.write("perf.data", bytes);
        let flags = "--symfs symfs --stdio --no-children -g folded,0,caller,count";
        let report = scene.sandbox.run(&format!("perf report -i perf.data {flags}"));
        assert_eq!(Counts::from_folded(&report), expected, "{kind}");
    }
}
