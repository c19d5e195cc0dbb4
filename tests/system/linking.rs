//! However a program is linked, stripped or replaced, its profile is right or says why not.

use std::fs::{self, File};

use crate::support::{Outcome, Profile};
use crate::workshop::{DWARF, RECORD, Workshop};

#[track_caller]
fn assert_stacks_of_calls(compiler: &str) {
    let stacks = Workshop::build(&format!("{compiler} -O2 -g calls.c")).record(DWARF).stacks("");
    stacks.starting_at("main").assert_shares(&[
        ("main;parse;scan", 50),
        ("main;render;scan", 25),
        ("main;render", 25),
    ]);
    assert_eq!(stacks.containing("scan").filter(|stack| !stack.starts_with("_start;")), [], "{compiler}");
}

#[test]
#[ignore = "needs perf and compilers"]
fn gnu_ld() {
    for flags in ["-pie", "-no-pie", "-static", "-static-pie", "-Wl,--section-start=.text=0x20000"] {
        assert_stacks_of_calls(&format!("gcc {flags}"));
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn lld() {
    for compiler in ["gcc -fuse-ld=lld", "gcc -fuse-ld=lld -no-pie", "clang -fuse-ld=lld"] {
        assert_stacks_of_calls(compiler);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn unwind_rules_without_a_header_or_only_in_debug_frame() {
    for flags in
        ["-Wl,--no-eh-frame-hdr", "-fno-asynchronous-unwind-tables", "-fno-asynchronous-unwind-tables -gz"]
    {
        assert_stacks_of_calls(&format!("gcc {flags}"));
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_separate_compressed_debug_file_gives_names_and_inline_frames() {
    let id_tail = "cd".repeat(19);
    let workshop = Workshop::build(&format!("gcc -O2 -g -Wl,--build-id=0xab{id_tail} inlining.c"));
    workshop.sandbox.run("objcopy --only-keep-debug --compress-debug-sections program program.debug");
    workshop.sandbox.run("objcopy --strip-all --add-gnu-debuglink=program.debug program");
    let profile = workshop.record(DWARF);
    let expected = [("main;load;checksum (inlined);mix (inlined)", 25), ("main;load", 25)];
    profile.stacks("").starting_at("main").assert_shares(&expected);

    workshop.sandbox.run("mkdir -p symbols/.build-id/ab");
    workshop.sandbox.run(&format!("mv program.debug symbols/.build-id/ab/{id_tail}.debug"));
    profile.stacks("--debug-dir symbols").starting_at("main").assert_shares(&expected);
}

/// Only clang leaves its units out of `.debug_aranges`.
#[test]
#[ignore = "needs perf and compilers"]
fn code_with_dwarf_keeps_its_inlined_frames_beside_code_without() {
    for compiler in ["gcc", "clang"] {
        let workshop = Workshop::new();
        workshop.sandbox.run(&format!("{compiler} -O2 -c -Dmain=without_dwarf calls.c"));
        workshop.sandbox.run(&format!("{compiler} -O2 -g -c -Dmain=with_dwarf inlining.c"));
        workshop.rebuild(&format!("{compiler} both_parts.c calls.o inlining.o"));
        workshop.record(DWARF).stacks("-j 1").starting_at("main").assert_shares(&[
            ("main;without_dwarf;parse;scan", 25),
            ("main;with_dwarf;load;checksum (inlined);mix (inlined)", 12),
            ("main;with_dwarf;load", 12),
        ]);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn stripped_code_is_grouped_by_unwind_range() {
    let workshop = Workshop::build("gcc -O2 calls.c");
    let [scan, render] = ["scan", "render"].map(|name| format!("program+{:#x}", workshop.address_of(name)));
    workshop.sandbox.run("strip program");
    workshop.record(DWARF).functions("").assert_shares(&[(&scan, 75), (&render, 25)]);
}

const STALE: &str = "gcc -O2 -g -fno-toplevel-reorder stale.c";

#[track_caller]
fn assert_rebuilding_gives_no_false_name(workshop: &Workshop, profile: &Profile) {
    profile.functions("").assert_shares(&[("hot", 100)]);
    workshop.rebuild(&format!("{STALE} -DREBUILT"));
    let report = profile.report("");
    assert!(report.warnings.iter().any(|warning| warning.contains("program")), "{:?}", report.warnings);
    let rows = report.into_table().self_by("dso,symbol");
    rows.assert_share_of(|row| row.starts_with("program ") && row.contains("0x"), 100);
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_rebuilt_binary_gives_no_names_with_or_without_a_build_id() {
    for options in ["", "--buildid-mmap", "--no-buildid"] {
        let workshop = Workshop::build(STALE);
        assert_rebuilding_gives_no_false_name(&workshop, &workshop.record(&format!("--all-user {options}")));
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_rebuilt_binary_gives_no_names_to_a_piped_recording() {
    let workshop = Workshop::build(STALE);
    let profile = Profile::new(&workshop.sandbox, "piped.data");
    let mut record = workshop.sandbox.command("perf");
    record.args(RECORD.split(' ').skip(1)).args(["--all-user", "-o", "-", "./program"]);
    Outcome::of(record.stdout(File::create(&profile.input).unwrap())).success();
    assert_rebuilding_gives_no_false_name(&workshop, &profile);
}

#[test]
#[ignore = "needs perf and compilers"]
fn perfs_cache_names_a_binary_that_is_gone() {
    let workshop = Workshop::build(STALE);
    let profile = workshop.record("--all-user");
    workshop.sandbox.run("perf buildid-cache --add program");
    fs::remove_file(workshop.sandbox.path("program")).unwrap();
    profile.functions("").assert_shares(&[("hot", 100)]);
}

#[test]
#[ignore = "needs perf and gcc"]
fn a_search_table_in_an_unusual_format_or_cut_short_loses_no_caller() {
    const USUAL_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
    let workshop = Workshop::build("gcc -O2 -fomit-frame-pointer -Wl,--build-id calls.c");
    let profile = workshop.record(DWARF);
    let program = std::fs::read(workshop.sandbox.path("program")).unwrap();
    let start = program.windows(4).position(|bytes| bytes == USUAL_FORMAT).unwrap();
    let stacks_after = |change: fn(&mut [[u8; 4]])| {
        let mut changed = program.clone();
        change(changed[start..].as_chunks_mut().0);
        workshop.sandbox.write("program", changed);
        profile.stacks("--trust-binaries")
    };
    let usual = stacks_after(|_| {});
    assert!(usual.containing("main;render;scan").total() > 0, "{usual:?}");

    let without_table = |words: &mut [[u8; 4]]| (words[0], words[2]) = ([1, 0x1b, 0xff, 0xff], [0; 4]);
    let counted_from_each_field = |words: &mut [[u8; 4]]| {
        words[0][3] = 0x1b;
        let fields = 2 * u32::from_le_bytes(words[2]) as usize;
        for (index, field) in (0..).zip(words).skip(3).take(fields) {
            *field = (i32::from_le_bytes(*field) - 4 * index).to_le_bytes();
        }
    };
    assert_eq!(stacks_after(without_table), usual);
    assert_eq!(stacks_after(counted_from_each_field), usual);
    assert_eq!(stacks_after(|words| words[2] = [0xff; 4]), usual, "more rows than the section holds");
    assert_eq!(stacks_after(|words| words[2] = [0; 4]), usual, "no rows");
    assert_ne!(stacks_after(|words| words[2] = [1, 0, 0, 0]), usual, "a table that looks sound is used");
}
