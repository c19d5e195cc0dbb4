//! `annotate` on fresh recordings, beside objdump, and in the interactive report.

use std::fs;

use crate::support::{Listings, Profile};
use crate::terminal::Terminal;
use crate::workshop::{DWARF, Workshop};

#[track_caller]
fn listings(profile: &Profile, flags: &str) -> Listings {
    Listings::of(profile.subcommand("annotate", &format!("--format json {flags}")))
}

#[test]
#[ignore = "needs perf and gcc"]
fn lines_get_the_shares_that_the_program_spends_on_them() {
    let profile = Workshop::build("gcc -O2 -g calls.c").record(DWARF);
    let file = listings(&profile, "--file calls.c");
    file.by_line("self_period").assert_shares(&[("4", 75), ("13", 25)]);
    let totals = file.by_line("children_period");
    totals.filter(|line| ["7", "12", "13"].contains(&line)).assert_shares(&[
        ("7", 50),
        ("12", 25),
        ("13", 25),
    ]);
}

#[test]
#[ignore = "needs perf, gcc and objdump"]
fn cold_parts_and_clones_have_the_instructions_and_callees_that_objdump_shows() {
    let workshop = Workshop::build("gcc -O2 -g pieces.c");
    workshop.assert_has_symbols(&[".cold", ".constprop"]);
    let all = listings(&workshop.record(DWARF), "--asm -d program -M intel");
    let symbols: Vec<_> = all.pieces().map(|piece| piece["symbol"].as_str().unwrap()).collect();
    assert!(
        ["cold", "constprop"].iter().all(|part| symbols.iter().any(|it| it.contains(part))),
        "{symbols:?}"
    );

    let peer = workshop.sandbox.run("objdump -d -M intel --no-show-raw-insn program");
    for instruction in all.instructions() {
        let start = format!(" {}:\t", &instruction["address"].as_str().unwrap()[2..]);
        let (_, theirs) =
            peer.lines().find_map(|line| line.split_once(&start)).expect("an instruction starts there");
        let ours = instruction["text"].as_str().unwrap();
        assert_eq!(ours.starts_with("call"), theirs.starts_with("call"), "{ours} is {theirs}");
        if ours.starts_with("call") {
            let callee = instruction["target"].as_str().unwrap().split([' ', '.']).next().unwrap();
            assert!(theirs.contains(&format!("<{callee}")), "{instruction} is {theirs}");
        }
    }
}

/// The symbols of a function's listing, sorted.
fn pieces(profile: &Profile, flags: &str) -> Vec<String> {
    let listings = listings(profile, &format!("--asm {flags}"));
    let mut symbols: Vec<_> = listings.pieces().map(|it| it["symbol"].as_str().unwrap().to_owned()).collect();
    symbols.sort();
    symbols
}

/// The symbols of `file` that are `function` with any suffix, sorted.
fn symbols(workshop: &Workshop, file: &str, function: &str) -> Vec<String> {
    let table = workshop.sandbox.run(&format!("nm --defined-only --just-symbols {file}"));
    let mut symbols: Vec<_> =
        table.lines().filter(|name| name.split('.').next() == Some(function)).map(String::from).collect();
    symbols.sort();
    symbols
}

#[test]
#[ignore = "needs perf and compilers"]
fn parts_and_clones_without_samples_come_along() {
    let workshop = Workshop::build("clang -O2 -g -fuse-ld=lld -fbasic-block-sections=all pieces.c");
    workshop.assert_has_symbols(&["split.__part.2"]);
    let profile = workshop.record(DWARF);
    assert_eq!(pieces(&profile, "split"), symbols(&workshop, "program", "split"));
    assert_eq!(pieces(&profile, "--granularity symbol --top 1").len(), 1);

    let workshop = Workshop::build("gcc -O2 -g pieces.c");
    let versions = pieces(&workshop.record(DWARF), "versioned");
    for version in ["versioned.avx2", "versioned.default", "versioned.sse4_2"] {
        assert!(versions.contains(&version.into()), "{versions:?}");
    }
}

#[test]
#[ignore = "needs perf and clang"]
fn the_parts_of_a_namesake_stay_away() {
    for debug in ["-g", ""] {
        let clang = format!("clang -O2 {debug} -I. -fbasic-block-sections=all");
        let workshop = Workshop::build(&format!("{clang} -fuse-ld=lld statics.c x/util.c y/util.c"));
        workshop.sandbox.run(&format!("{clang} -c x/util.c"));
        let expected = symbols(&workshop, "util.o", "helper");
        assert!(expected.len() > 1, "{expected:?}");
        assert_eq!(pieces(&workshop.record(DWARF), "--top 1"), expected, "{debug}");
    }
}

#[test]
#[ignore = "needs perf and clang"]
fn a_checksum_decides_whatever_the_date() {
    let profile = Workshop::build("clang -O2 -gdwarf-5 calls.c").record(DWARF);
    let source = fs::read_to_string(profile.sandbox.path("calls.c")).unwrap();
    for same in [source.clone(), source.replace('\n', "\r\n")] {
        profile.sandbox.write("calls.c", same);
        assert_eq!(listings(&profile, "scan").source(), ("verified", true));
    }
    profile.sandbox.write("calls.c", source.replace("scan", "scam"));
    profile.sandbox.run("touch -d 2001-01-01 calls.c");
    assert_eq!(listings(&profile, "scan").source(), ("changed", false));
    profile.sandbox.write("kept/calls.c", source);
    assert_eq!(listings(&profile, "scan --source-dir kept").source(), ("verified", true));
}

#[test]
#[ignore = "needs perf, gcc and tmux"]
fn a_opens_the_same_listing_in_the_interactive_report() {
    let profile = Workshop::build("gcc -O2 -g calls.c").record(DWARF);
    let printed = profile.subcommand("annotate", "scan").success().stdout;
    let hot_line = printed.lines().find(|line| line.contains("void scan")).unwrap()[..60].to_owned();
    let terminal = Terminal::new(&profile.sandbox);
    for command in ["perfread report --no-children", "cat perf.data | perfread report --no-children -i -"] {
        terminal.enter(command);
        terminal.await_text("1 Table");
        terminal.press("a");
        terminal.await_text(&hot_line);
        terminal.press("q A");
        terminal.await_text("Instructions of scan");
        terminal.press("q q");
        terminal.await_prompt();
    }

    terminal.enter("perfread report --no-children");
    terminal.await_text("1 Table");
    profile.sandbox.run("touch -d 2001-01-01 perf.data");
    terminal.press("a");
    terminal.await_text("An input has changed");
}
