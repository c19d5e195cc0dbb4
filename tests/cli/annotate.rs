//! `annotate`, on a compiled program whose samples are placed on known lines.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use perfread_synth::{Branch, Event, Mapping, Sample, field};
use serde_json::Value;

use crate::support::synthetic::{APP, BASE, Scene};
use crate::support::{Counts, Listings, Outcome, Profile, Sandbox, testdata};

/// Each `MARK` is an instruction with a known line. The program prints where they are.
const SOURCE: &str = r#"#include <stdio.h>
#define MARK(name) __asm__ volatile(".globl " #name "\n" #name ": nop")
#define SHOW(name) { extern char name[], __executable_start[]; printf(#name " %td\n", name - __executable_start); }
static inline __attribute__((always_inline)) void mix(void) {
  MARK(in_mix);
}
void leaf(void) {
  MARK(in_leaf);
}
void work(int depth) {
  MARK(in_work);
  mix();
  if (depth) { work(depth - 1); MARK(after_work); }
  leaf(); MARK(after_leaf);
}
int main(void) {
  SHOW(in_mix) SHOW(in_leaf) SHOW(in_work) SHOW(after_work) SHOW(after_leaf)
}
"#;

struct Program {
    sandbox: Sandbox,
    marks: Counts,
}

impl Program {
    fn new() -> Self {
        Self::build(Sandbox::new(), SOURCE.as_bytes(), "app")
    }

    /// Builds `name` from `src/app.c`, and records it as `NAME.data`.
    fn build(sandbox: Sandbox, source: &[u8], name: &str) -> Self {
        sandbox.write("src/app.c", source);
        sandbox.run(&format!("cc -g -gdwarf-4 -O0 -Wl,--build-id src/app.c -o {name}"));
        let marks = sandbox.run(&format!("./{name}"));
        let mark = |line: &str| line.split_once(' ').map(|(name, at)| (name.to_owned(), at.parse().unwrap()));
        let program = Self { marks: marks.lines().filter_map(mark).collect(), sandbox };

        let mut recording =
            Scene::of_events([Event::cpu_clock().with(field::CALLCHAIN | field::BRANCH_STACK)]).recording;
        recording.push(APP.at(2).mmap(Mapping::new(&program.sandbox.absolute(name), BASE, 0x10_0000)));
        let stacks = [
            ("in_work", 1),
            ("in_mix", 20),
            ("after_leaf;in_leaf", 300),
            ("after_work;after_work;in_mix", 4000),
        ];
        for (stack, period) in stacks {
            let frames: Vec<_> = stack.split(';').map(|mark| BASE + program.marks.get(mark)).collect();
            let (from, to) = (BASE + program.call_of_leaf(), BASE + program.marks.get("in_leaf"));
            let branches = vec![Branch { from, to, flags: if period == 1 { 1 } else { 2 } }; 2];
            recording.push(Sample { branches, ..APP.at(10).stack(&frames).period(period) });
        }
        program.sandbox.write(&format!("{name}.data"), recording.to_bytes());
        program
    }

    fn call_of_leaf(&self) -> u64 {
        self.marks.get("after_leaf") - if cfg!(target_arch = "x86_64") { 5 } else { 4 }
    }

    fn run(&self, flags: &str) -> Outcome {
        let input = if flags.contains("-i ") { "" } else { "-i app.data" };
        self.sandbox.perfread(&format!("annotate {input} {flags}"))
    }

    #[track_caller]
    fn listings(&self, flags: &str) -> Listings {
        Listings::of(self.run(&format!("--format json {flags}")))
    }

    fn date(&self, name: &str, date: SystemTime) {
        File::open(self.sandbox.path(name)).unwrap().set_modified(date).unwrap();
    }
}

fn tomorrow() -> SystemTime {
    SystemTime::now() + Duration::from_secs(86_400)
}

#[test]
fn inlined_code_is_charged_to_its_line_and_to_the_call_and_recursion_counts_once() {
    let program = Program::new();
    let work = program.listings("work");
    assert_eq!(work.by_line("self_period"), [("5", 4020), ("11", 1), ("12", 4020)]);
    assert_eq!(work.by_line("self_samples"), [("5", 2), ("11", 1), ("12", 2)]);
    assert_eq!(
        work.by_line("children_period"),
        [("5", 4020), ("11", 1), ("12", 4020), ("13", 4000), ("14", 300)]
    );
    assert_eq!([&work.all[0]["self_period"], &work.all[0]["children_period"]], [4021, 4321]);
    let inlined = work.lines().find(|line| line["line"] == 5).unwrap();
    assert_eq!([&inlined["text"], &inlined["inlined"]], ["  MARK(in_mix);", "mix"]);

    assert_eq!(program.listings("work --self inlined").by_line("self_period"), [("5", 4020), ("11", 1)]);
    assert_eq!(program.listings("mix").by_line("self_period"), [("5", 4020)]);
    assert_eq!(program.listings("work --no-children").by_line("children_period").get("14"), 0);
    assert_eq!(program.listings("work --focus leaf").by_line("children_period"), [("14", 300)]);
}

#[test]
fn the_hottest_functions_and_regions_come_first() {
    let program = Program::new();
    assert_eq!(program.listings("").symbols(), ["work", "leaf"]);
    for flags in ["--top 1", "--percent-limit 10", "--stdio -s work -d app -n -l -P", "wor"] {
        assert_eq!(program.listings(flags).symbols(), ["work"], "{flags}");
    }
    let numbers =
        |flags| program.listings(flags).lines().map(|it| it["line"].as_u64().unwrap()).collect::<Vec<_>>();
    assert_eq!(numbers("work --context 1"), [10, 11, 12, 13, 14, 15, 4, 5, 6]);
    assert_eq!(numbers("work --context 0 --percent-limit 50"), [12, 13, 5]);
    assert_eq!(numbers("--file app.c"), (1..=18).collect::<Vec<_>>());
    assert_eq!(
        program.listings("--file ./src/app.c").by_line("self_period"),
        [("5", 4020), ("8", 300), ("11", 1), ("12", 4020)]
    );
}

#[test]
fn text_has_the_shares_and_the_count_beside_each_line() {
    let program = Program::new();
    let text = program.run("work").success().stdout;
    assert!(text.contains("work in app: Self 93.06%, total 100.00%, 3 samples\n"), "{text}");
    assert!(text.contains("\n  93.03%   93.03%       2     12    mix();\n"), "{text}");
    assert!(text.contains("\n   0.00%    6.94%       0     14    leaf();"), "{text}");
}

#[test]
fn what_cannot_be_listed_is_an_error_that_says_what_can() {
    let program = Program::new();
    program.run("absent").status(1).complains_of("work, leaf");
    program.run("--file absent.c").status(1).complains_of("app.c");
    program.run("--source-dir absent").status(1).complains_of("no such folder");
    program.run("--remap-source absent").status(2).complains_of("FROM=TO");
    for flag in ["--objdump x", "--tui", "--asm-raw", "--percent-type local-hits", "-m"] {
        program.run(flag).status(2).complains_of("does not support");
    }
}

#[test]
fn a_moved_source_gives_line_numbers_until_it_is_pointed_to() {
    let program = Program::new();
    program.sandbox.run("mv src moved");
    let missing = program.listings("leaf");
    assert_eq!((missing.source(), missing.warnings.contains("--source-dir")), (("missing", false), true));
    assert_eq!(missing.by_line("self_period"), [("8", 300)]);
    let remap = format!("--remap-source {}=moved", program.sandbox.absolute("src"));
    for flags in ["--source-dir moved", &remap, "--file moved/app.c"] {
        assert_eq!(program.listings(flags).source(), ("older", true), "{flags}");
    }
    let part_of_a_name = format!("--remap-source {}=moved/", program.sandbox.absolute("sr"));
    assert_eq!(program.listings(&part_of_a_name).source(), ("missing", false));
}

#[test]
fn a_source_that_is_newer_or_too_short_is_not_shown_as_if_it_matched() {
    let program = Program::new();
    program.date("src/app.c", tomorrow());
    assert_eq!(program.listings("--asm").source(), ("newer", false));
    assert!(!program.run("--asm").success().complains_of("is newer than the build").stdout.contains("MARK"));
    assert_eq!(program.listings("--trust-sources").source(), ("newer", true));
    assert!(program.run("--source-dir src").success().stdout.contains("its lines may not match"));

    program.sandbox.write("src/app.c", "int one_line;\n");
    program.date("src/app.c", SystemTime::UNIX_EPOCH);
    assert_eq!(program.listings("").source(), ("changed", false));
}

#[test]
fn only_regular_files_of_a_sensible_size_are_read() {
    let program = Program::new();
    File::create(program.sandbox.path("src/app.c")).unwrap().set_len(65 << 20).unwrap();
    program.run("").success().complains_of("too large");
    fs::remove_file(program.sandbox.path("src/app.c")).unwrap();
    program.sandbox.run("mkfifo src/app.c");
    program.run("").success().complains_of("not a regular file");
}

#[test]
fn no_output_replaces_a_binary_a_source_or_a_symbol_list_that_was_read() {
    let Program { sandbox, .. } = Program::new();
    sandbox.write("symbols", "ffffffff81000000 T _text\n");
    for (command, victim) in [
        ("annotate", "src/app.c"),
        ("annotate --file src/app.c", "./src/app.c"),
        ("flamegraph", "app"),
        ("script", "app"),
        ("export --format pprof", "app"),
        ("report --kallsyms symbols", "symbols"),
    ] {
        let original = fs::read(sandbox.path(victim)).unwrap();
        sandbox
            .perfread(&format!("{command} -i app.data -o {victim}"))
            .status(1)
            .complains_of("would be overwritten");
        assert!(fs::read(sandbox.path(victim)).unwrap() == original, "{command}");
    }
}

#[test]
fn a_source_with_only_carriage_returns_has_the_lines_that_the_compiler_counted() {
    let work = Program::build(Sandbox::new(), SOURCE.replace('\n', "\r").as_bytes(), "app").listings("work");
    assert_eq!(work.lines().find(|line| line["line"] == 12).unwrap()["text"], "  mix();");
}

#[test]
fn a_script_without_stacks_names_the_function_that_has_the_self() {
    let Program { sandbox, .. } = Program::new();
    for (flags, expected) in [("", "work work leaf work"), ("--self inlined", "work mix leaf mix")] {
        let text = sandbox.perfread(&format!("script -i app.data -G -F ip,sym {flags}")).success().stdout;
        let names: Vec<_> = text.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
        assert_eq!(names.join(" "), expected);
    }
}

#[test]
fn line_ends_tabs_and_stray_bytes_do_no_harm() {
    let source =
        SOURCE.replace('\n', "\r\n").replace("  MARK(in_leaf);", "\tMARK(in_leaf);\t/* \x1b[2J ~ */");
    let mut source = [b"\xef\xbb\xbf", source.trim_end().as_bytes()].concat();
    source.iter_mut().filter(|byte| **byte == b'~').for_each(|byte| *byte = 0xff);
    let program = Program::build(Sandbox::new(), &source, "app");
    let text = program.run("--file app.c").success().stdout;
    assert!(text.contains("  1  #include <stdio.h>\n") && text.contains(" 18  }\n"), "{text}");
    assert!(text.contains("  8          MARK(in_leaf);  /* \\x1b[2J \u{fffd} */\n"), "{text}");
}

#[test]
fn instructions_have_their_line_cost_callee_and_branch_counts() {
    let program = Program::new();
    let work = program.listings("work --asm");
    let at = |address: u64| work.instructions().find(|it| it["address"] == format!("{address:#x}")).unwrap();
    let (nop, call) = (at(program.marks.get("in_mix")), at(program.call_of_leaf()));
    assert_eq!(nop["text"], "nop");
    assert_eq!([&nop["line"], &nop["self_period"]], [5, 4020]);
    assert_eq!(call["target"], "leaf");
    assert_eq!([&call["line"], &call["self_period"], &call["children_period"]], [14, 0, 300]);
    assert_eq!([&call["taken"][0]["count"], &call["taken"][0]["mispredicted"]], [8, 2]);
    assert!(program.run("work --asm").stdout.contains(" <leaf>  # taken 8, mispredicted 2\n"));

    let mix = program.listings("mix --asm");
    assert!(
        mix.instructions().all(|it| it["line"] == 5 || it["line"] == 6) && mix.instructions().count() > 0
    );
}

#[test]
fn aarch64_instructions_are_decoded_on_any_machine() {
    let profile = Profile { symfs: Some(testdata("aarch64/symfs")), ..Profile::fixture("aarch64/pac-fp") };
    let middle = Listings::of(profile.subcommand("annotate", "middle --asm --format json"));
    let call = middle.instructions().find(|it| it["target"] == "leaf").unwrap();
    assert!(call["text"].as_str().unwrap().starts_with("bl     0x"), "{call}");
    assert!(call["children_period"].as_u64() > Some(0), "{call}");
    assert!(middle.instructions().any(|it| it["text"] == "ret"));
}

#[test]
fn a_saved_profile_has_lines_without_its_binary_and_never_another_builds_instructions() {
    let program = Program::new();
    program.sandbox.perfread("export --format pprof -i app.data -o saved.pb.gz").success();
    let costs = |flags| {
        let listings = program.listings(flags);
        let of_instructions: Vec<_> =
            listings.instructions().map(|it| it["children_period"].clone()).collect();
        (listings.by_line("children_period"), of_instructions)
    };
    assert_eq!(costs("work --asm -i saved.pb.gz"), costs("work --asm"));
    assert_eq!(program.listings("leaf -i saved.pb.gz -i app.data").by_line("self_period"), [("8", 600)]);

    program.sandbox.run("cc -g -O1 -fno-inline -Wl,--build-id -Dalways_inline=used src/app.c -o app");
    let rebuilt = program.listings("leaf --asm -i saved.pb.gz");
    assert_eq!((rebuilt.source(), rebuilt.pieces().count()), (("unverified", true), 0));
    assert_eq!(rebuilt.by_line("self_period"), [("8", 300)]);
    assert!(rebuilt.warnings.contains("another build id"), "{}", rebuilt.warnings);
}

#[test]
fn the_builds_of_a_sum_are_listed_apart() {
    let old = Program::new();
    old.sandbox.perfread("export --format pprof -i app.data -o old.pb.gz").success();
    old.date("old.pb.gz", SystemTime::now() - Duration::from_secs(60));
    let new = Program::build(old.sandbox, format!("\n\n{SOURCE}").as_bytes(), "app");
    let both = new.listings("leaf --asm -i old.pb.gz -i app.data");
    assert_eq!(both.by_line("self_period"), [("8", 300), ("10", 300)]);
    for listing in &both.all {
        let is_new = listing["regions"][0]["lines"].as_array().unwrap().len() > 1;
        assert_eq!(listing["pieces"].as_array().unwrap().len(), usize::from(is_new), "{listing}");
    }
    let shown = both.lines().filter(|line| line["self_period"] == 300 && line["text"].is_string());
    assert_eq!(shown.map(|line| &line["text"]).collect::<Vec<_>>(), ["  MARK(in_leaf);"]);
}

#[test]
fn every_command_takes_line_granularity() {
    let program = Program::new();
    for command in [
        "report -i app.data",
        "report -i app.data --tree",
        "report -i app.data --format json",
        "report -i app.data --callers work",
        "script -i app.data",
        "flamegraph -i app.data -o -",
        "diff app.data app.data",
        "export -i app.data --format folded",
    ] {
        let text = |flags: &str| program.sandbox.perfread(&format!("{command} {flags}")).success().stdout;
        assert!(text("--granularity line").contains("app.c:8") && !text("").contains("app.c:8"), "{command}");
    }
}

#[test]
fn an_export_without_inlined_functions_has_the_lines_of_their_calls() {
    let program = Program::new();
    let saved = Profile::new(&program.sandbox, "app.data").save("app.pb.gz", "--no-inline");
    let lines = saved.table("--granularity line -s symbol").self_by("symbol");
    assert_eq!(lines, [("leaf app.c:8", 300), ("work app.c:11", 1), ("work app.c:12", 4020)]);
}

#[test]
fn the_self_of_inlined_code_has_one_line_in_every_view_and_input() {
    let program = Program::new();
    program.sandbox.perfread("export -i app.data --format pprof -o app.pb.gz").success();
    let cases = [
        ("--granularity line", "symbol", ["leaf app.c:8", "work app.c:11", "work app.c:12"]),
        ("--granularity line --no-inline", "symbol", ["leaf app.c:8", "work app.c:11", "work app.c:12"]),
        ("--granularity line --self inlined", "symbol", ["leaf app.c:8", "work app.c:11", "mix app.c:5"]),
        ("", "srcline", ["app.c:8", "app.c:11", "app.c:5"]),
        ("--no-inline", "srcline", ["app.c:8", "app.c:11", "app.c:5"]),
        ("--granularity line", "srcline", ["app.c:8", "app.c:11", "app.c:5"]),
    ];
    for profile in ["app.data", "app.pb.gz"].map(|name| Profile::new(&program.sandbox, name)) {
        for (flags, key, [leaf, work, mix]) in cases {
            for view in ["", "--no-children", "--no-children -g none"] {
                let flags = format!("{flags} {view} -s {key}");
                assert_eq!(
                    profile.table(&flags).self_by(key),
                    [(leaf, 300), (work, 1), (mix, 4020)],
                    "{flags}"
                );
            }
            let text = profile.text(&format!("{flags} -q --no-children -g none -s {key}"));
            assert!(text.lines().any(|row| row.contains("93.03%") && row.contains(mix)), "{flags}: {text}");
        }
    }
}

#[test]
fn line_granularity_splits_callers_and_callees() {
    let command = "report -i app.data --callers ^mix$ --granularity line --format json";
    let rows = |command: &str, role: &str| -> Counts {
        let text = Program::new().sandbox.perfread(command).success().stdout;
        let document: Value = serde_json::from_str(&text).unwrap();
        let rows = document["events"][0]["rows"].as_array().unwrap().iter().filter(|row| row["role"] == role);
        rows.map(|row| (row["symbol"].as_str().unwrap().to_owned(), row["children_period"].as_u64().unwrap()))
            .collect()
    };
    assert_eq!(rows(command, "caller"), [("work app.c:12", 4020)]);
    assert_eq!(
        rows(&command.replace("mix", "work"), "callee"),
        [("leaf app.c:8", 300), ("mix app.c:5", 4020), ("work app.c:12", 4000), ("work app.c:13", 4000)]
    );
}

#[test]
fn a_firefox_profile_has_a_frame_for_each_line() {
    let command = "export -i app.data --format firefox --granularity line -o -";
    let text = Program::new().sandbox.perfread(command).success().stdout;
    let document: Value = serde_json::from_str(&text).unwrap();
    let lines = document["threads"][0]["frameTable"]["line"].as_array().unwrap();
    let mut lines: Vec<_> = lines.iter().filter_map(Value::as_u64).collect();
    lines.sort_unstable();
    assert_eq!(lines, [5, 8, 11, 12, 13, 14]);
}

/// Only a named function's lines and addresses are read, which must change nothing.
#[test]
fn a_function_has_the_same_listing_whether_it_is_named_or_among_the_hottest() {
    for name in ["inlining", "dwarf", "ocaml", "mlton-profiled"] {
        let profile = Profile::fixture(name);
        let hottest = Listings::of(profile.subcommand("annotate", "--asm --format json --top 3"));
        assert!(hottest.instructions().count() > 0, "{name}");
        for (listing, label) in hottest.all.iter().zip(hottest.symbols()) {
            let word = label.split(" [").next().unwrap().rsplit('.').next().unwrap();
            let named = Listings::of(
                profile.subcommand("annotate", &format!("--asm --format json --top 999 {word}")),
            );
            assert!(named.all.contains(listing), "{label} in {name}");
        }
    }
}

#[test]
fn a_named_function_without_dwarf_keeps_the_cost_of_each_instruction() {
    let program = Program::new();
    program.sandbox.run("strip --strip-debug app");
    let mut recording = Scene::of_events([Event::cpu_clock().with(field::CALLCHAIN)]).recording;
    recording.push(APP.at(2).mmap(Mapping::new(&program.sandbox.absolute("app"), BASE, 0x10_0000)));
    let at = |mark| BASE + program.marks.get(mark);
    recording.push(APP.at(10).stack(&[at("in_work")]).period(1));
    recording.push(APP.at(11).stack(&[at("after_leaf"), at("in_leaf")]).period(300));
    program.sandbox.write("plain.data", recording.to_bytes());
    program.date("plain.data", tomorrow());
    let listings = program.listings("-i plain.data --asm work");
    let costs = listings
        .instructions()
        .map(|it| (it["address"].as_str().unwrap().to_owned(), it["children_period"].as_u64().unwrap()));
    let [own, call] = [program.marks.get("in_work"), program.call_of_leaf()].map(|it| format!("{it:#x}"));
    assert_eq!(costs.filter(|it| it.1 > 0).collect::<Vec<_>>(), [(own, 1), (call, 300)]);
}

#[test]
fn code_that_was_inlined_into_a_hidden_callee_is_not_listed_under_the_caller() {
    let listings =
        Listings::of(Profile::fixture("inlining").subcommand("annotate", "--format json --hide ^load$"));
    assert!(listings.symbols().contains(&"main"), "{:?}", listings.symbols());
    assert!(listings.lines().all(|line| line["inlined"] != "checksum"));
}
