//! `diff` and sums across real rebuilds. Each build has a folder of its own, so the source tree always moves.

use std::fs;
use std::time::{Duration, SystemTime};

use crate::support::exports::Changes;
use crate::support::{Counts, Profile};
use crate::workshop::{DWARF, RUST_COMPILERS, Workshop};

const STATICS: &str = "-O2 -g -I. statics.c x/util.c y/util.c";

/// A file, a text in it, and what replaces that.
type Edit<'a> = (&'a str, &'a str, &'a str);

fn record(build: &str, edits: &[Edit]) -> Profile {
    let workshop = Workshop::new();
    for (file, old, new) in edits {
        let source = fs::read_to_string(workshop.sandbox.path(file)).unwrap();
        assert!(source.contains(old), "{old} is not in {file}");
        workshop.sandbox.write(file, source.replacen(old, new, 1));
    }
    workshop.rebuild(build);
    workshop.record(DWARF)
}

/// The same changes come from the recordings and from a saved old side.
#[track_caller]
fn changes(old: &Profile, new: &Profile, flags: &str) -> Changes {
    let of = |old: &Profile| Changes::of(&new.sandbox, &format!("{} perf.data {flags}", old.input.display()));
    let changes = of(old);
    assert_eq!(of(&old.save("saved", "")).sides(), changes.sides());
    changes
}

#[track_caller]
fn assert_both(sides: [Counts; 2], shares: &[(&str, u32)]) {
    sides.iter().for_each(|side| side.assert_shares(shares));
}

#[test]
#[ignore = "needs perf and compilers"]
fn statics_of_one_name_pair_by_file_although_lines_and_link_order_change() {
    let old = record(&format!("gcc {STATICS}"), &[]);
    let edits = [("x/util.c", "static", "\n\n\nstatic"), ("mix.h", "static", "\nstatic")];
    for build in
        ["gcc -O2 -g -I. y/util.c x/util.c statics.c", &format!("clang -fuse-ld=lld -flto=thin {STATICS}")]
    {
        let new = record(build, &edits);
        let shares = [("helper [x/util.c:5]", 50), ("mix", 33), ("helper [y/util.c:3]", 17)];
        assert_both(changes(&old, &new, "").sides(), &shares);
        let lines = changes(&old, &new, "-s srcline");
        let sides = ["old_self_period", "new_self_period"].map(|field| lines.column("srcline", field));
        assert_both(sides, &[("x/util.c:5", 50), ("mix.h:4", 33), ("y/util.c:3", 17)]);
        let sum = new.functions(&format!("-i {}", old.input.display()));
        assert_eq!(sum.containing("helper").names().len(), 2, "{sum:?}");
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn statics_never_match_when_each_run_met_another() {
    for flags in ["-g", "-g0"] {
        let build = format!("gcc {STATICS} {flags}");
        let old = record(&build, &[("statics.c", "  run_y(80 * argc);", "")]);
        let new = record(&build, &[("statics.c", "  run_x(80 * argc);", "")]);
        let sides = changes(&old, &new, "").sides();
        if flags == "-g" {
            assert_eq!(sides.each_ref().map(|side| side.get("mix") > 0), [true; 2], "{sides:?}");
        }
        let [before, after] = sides.map(|side| side.containing("helper"));
        assert_eq!([before.names().len(), after.names().len()], [1, 1]);
        assert_ne!(before.names(), after.names(), "{flags}");
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn without_dwarf_statics_pair_by_the_name_of_their_unit() {
    let record = |files: &str| {
        let workshop = Workshop::new();
        workshop.sandbox.run("mv y/util.c y/other.c");
        workshop.rebuild(&format!("gcc -O2 -I. statics.c {files}"));
        workshop.record(DWARF)
    };
    let changes = changes(&record("x/util.c y/other.c"), &record("y/other.c x/util.c"), "");
    assert_both(changes.sides(), &[("helper [util.c]", 50), ("helper [other.c]", 17)]);
}

#[test]
#[ignore = "needs perf and compilers"]
fn clones_match_the_function_that_they_came_from() {
    let (old, new) = (record("gcc -O3 -g -fopenmp pieces.c", &[]), record("clang -O2 -g pieces.c", &[]));
    let shares = [("split", 40), ("specialised", 20), ("versioned", 20), ("parallel", 20)];
    assert_both(changes(&old, &new, "").sides(), &shares);
}

#[test]
#[ignore = "needs perf and compilers"]
fn lines_pair_by_their_offset_in_the_function() {
    let old = record("gcc -O2 -g calls.c", &[]);
    let new = record(
        "gcc -O2 -g calls.c",
        &[
            ("calls.c", "NOINLINE", "\nNOINLINE"),
            ("calls.c", "NOINLINE void render", "\n\nNOINLINE void render"),
        ],
    );
    let lines = changes(&old, &new, "-s srcline");
    let sides = ["old_self_period", "new_self_period"].map(|field| lines.column("srcline", field));
    assert_both(sides, &[("calls.c:5", 75), ("calls.c:16", 25)]);
}

#[test]
#[ignore = "needs perf and compilers"]
fn code_of_no_line_keeps_its_file_when_saved_and_does_not_move() {
    let no_line = ("calls.c", "SPIN(80);", "\n#line 0\nSPIN(80);");
    let old = record("clang -O2 -g calls.c", &[no_line]);
    assert_eq!(old.save("saved", "").text("-s srcline"), old.text("-s srcline"));
    let new = record("clang -O2 -g calls.c", &[no_line, ("calls.c", "NOINLINE", "\nNOINLINE")]);
    let lines = changes(&old, &new, "-s srcline");
    let sides = ["old_self_period", "new_self_period"].map(|field| lines.column("srcline", field));
    assert_both(sides, &[("calls.c:5", 75), ("calls.c:0", 25)]);
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_slower_overload_is_found_and_fails_the_check() {
    let build = "g++ -std=c++20 -O2 -g overloads.cc";
    let old = record(build, &[]);
    let new = record(build, &[("overloads.cc", "area(double) { SPIN(60)", "area(double) {\n SPIN(460)")]);
    let [before, after] = changes(&old, &new, "").sides();
    before.assert_shares(&[
        ("shapes::area(int)", 30),
        ("shapes::area(double)", 10),
        ("shapes::scale<int>", 10),
    ]);
    after.assert_shares(&[
        ("shapes::area(int)", 18),
        ("shapes::area(double)", 46),
        ("shapes::scale<int>", 6),
    ]);
    let check =
        |limit| new.sandbox.perfread(&format!("diff {} perf.data --fail-above {limit}", old.input.display()));
    check(10).status(4).complains_of("shapes::area(double) grew");
    check(50).success();
}

#[test]
#[ignore = "needs perf and compilers"]
fn rust_instances_and_closures_pair_although_hashes_change() {
    for rustc in RUST_COMPILERS {
        let build = |salt| format!("{rustc} -O -g -C metadata={salt} generics.rs");
        let old = record(&build("old"), &[]);
        let new = record(&build("new"), &[("generics.rs", "use std", "\nuse std")]);
        let changes = changes(&old, &new, "");
        assert_eq!(changes.marked("ambiguous"), [""; 0]);
        let [before, after] = changes.sides().map(|side| side.containing("generics::"));
        assert_eq!(before.containing("::main::").names(), after.containing("::main::").names());
        for side in [before, after] {
            side.assert_one_with(&["convert", "<u8>"], 50);
            side.assert_one_with(&["convert", "<u64>"], 17);
            assert_eq!(side.containing("::main::").names().len(), 2, "{side:?}");
        }
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn ocaml_namesakes_pair_although_stamps_change_until_one_is_added() {
    let (build, slower) = ("ocamlopt -g names.ml", ("names.ml", "0.12 (loop 0)", "0.36 (loop 0)"));
    let old = record(build, &[slower]);
    let new =
        record(build, &[slower, ("names.ml", "let[@inline", "let unused a b c = a + b + c\nlet[@inline")]);
    let moved = changes(&old, &new, "");
    assert_eq!(moved.marked("ambiguous"), [""; 0]);
    for side in moved.sides() {
        side.assert_one_with(&["Names.loop", "names.ml:9"], 50);
        side.assert_one_with(&["Names.loop", "names.ml:13"], 17);
        side.assert_one_with(&["Names.fun", "names.ml:19"], 17);
        side.assert_one_with(&["Names.fun", "names.ml:20"], 17);
    }

    let third = "let third n = let rec loop n = if n = 0 then 0 else loop (n - 1) in loop n\nlet first";
    let new = record(build, &[slower, ("names.ml", "let first", third)]);
    let lines = changes(&old, &new, "-s srcline");
    let sides = ["old_self_period", "new_self_period"].map(|field| lines.column("srcline", field));
    assert_both(sides, &[("names.ml:0", 67)]);
    let crowded = changes(&old, &new, "");
    assert_eq!(crowded.marked("ambiguous"), ["Names.loop [ambiguous]"]);
    assert_both(crowded.sides(), &[("Names.loop [ambiguous]", 67)]);
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_closure_added_above_two_others_is_no_regression() {
    let added = ("generics.rs", "    call(&||", "    call(&|| _ = black_box(7));\n    call(&||");
    for rustc in RUST_COMPILERS {
        let build = format!("{rustc} -O -g generics.rs");
        let (old, new) = (record(&build, &[]), record(&build, &[added]));
        for side in changes(&old, &new, "").sides() {
            side.assert_one_with(&["generics::main::", "closure", "[ambiguous]"], 33);
        }
        new.sandbox.perfread(&format!("diff {} perf.data --fail-above 5", old.input.display())).success();
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_program_that_is_rebuilt_while_perf_records_gets_no_names_from_the_new_build() {
    let workshop = Workshop::new();
    let source = "#include \"spin.h\"\nNOINLINE void NAME(void) { SPIN(100); }\nint main(void) { NAME(); }";
    workshop.sandbox.write("named.c", source);
    let build_and_run = |name: &str| format!("gcc -O2 -DNAME={name} named.c -o program; ./program\n");
    workshop.sandbox.write("twice.sh", build_and_run("before") + &build_and_run("after"));
    let profile = workshop.record_command("--all-user --no-buildid-mmap", "sh twice.sh");
    let is_built = |name: &str| ["before", "after"].contains(&name) || name.starts_with("0x");
    let functions = profile.functions("--comms program").filter(is_built);
    functions.assert_share_of(|name| name == "after", 50);
    profile.report("").assert_warns_of("while perf was recording");
    profile.functions("--comms program --trust-binaries").filter(is_built).assert_shares(&[("after", 100)]);
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_recording_that_is_overwritten_long_after_its_start_keeps_the_names_of_a_reinstalled_program() {
    let workshop = Workshop::build("gcc -O2 calls.c");
    let profile = workshop.record("--all-user --no-buildid-mmap");
    let names = profile.functions("");
    workshop.sandbox.run("cp program copy");
    workshop.sandbox.run("mv copy program");
    let recording = fs::File::options().write(true).open(workshop.sandbox.path("perf.data")).unwrap();
    recording.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
    assert_eq!(profile.functions(""), names);
}
