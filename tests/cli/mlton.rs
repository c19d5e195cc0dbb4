//! A real `mlton -profile time` build, against what MLton's own profiler counted in the same run.

use std::fs;

use crate::mutation::mutated;
use crate::support::{Counts, Flamegraph, Listings, Outcome, Profile, Report, Sandbox, testdata};

const BINARY: &str = "symfs/fixture/phases";
const LONG: &str = "long.loop [phases.sml:6]";
const SHORT: &str = "short.loop [phases.sml:11]";
const TAK: &str = "tak [phases.sml:3]";

fn phases() -> Profile {
    Profile::fixture("mlton-profiled")
}

/// Every function that mlprof lists has its share to within 2 points.
#[track_caller]
fn assert_as_mlprof(counts: &Counts) {
    let table = fs::read_to_string(testdata("mlton-profiled.mlprof")).unwrap();
    let mut total = 0.0;
    for row in table.lines().skip(3) {
        let [name, file, line, share, _] = row.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        let label = format!("{name} [{}{line}]", file.rsplit('/').next().unwrap());
        let theirs: f64 = share.trim_end_matches('%').parse().unwrap();
        let ours = 100.0 * counts.get(&label) as f64 / counts.total() as f64;
        assert!((ours - theirs).abs() <= 2.0, "mlprof gives {label} {theirs}%: {counts:?}");
        total += theirs;
    }
    assert!(total > 98.0, "{table}");
}

#[test]
fn a_flat_report_agrees_with_mlprof() {
    assert_as_mlprof(&phases().functions(""));
    assert_eq!(phases().functions("--short-names --no-demangle"), phases().functions(""));
}

#[test]
fn script_names_the_innermost_function_of_a_sample_without_a_stack() {
    let text = phases().subcommand("script", "-F ip,sym").success().stdout;
    let names =
        text.lines().map(|line| line.trim().split_once(' ').unwrap().1.trim_end_matches(" (inlined)"));
    assert_as_mlprof(&names.map(|name| (name, 1)).collect());
}

#[test]
fn a_flame_graph_has_the_inline_stacks() {
    let periods = Flamegraph::of(&phases(), "").periods();
    let long = periods.filter(|stack| stack.ends_with(&format!("<main>;long [phases.sml:5];{LONG}")));
    assert_eq!(long.total(), phases().functions("").get(LONG), "{periods:?}");
}

#[test]
fn flags_give_the_self_to_the_host_or_to_the_symbol() {
    let functions = phases().functions("");
    let inlined =
        functions.filter(|name| name == "<main>" || name.starts_with("long") || name.starts_with("short"));
    for flags in ["--self host", "--no-inline"] {
        let hosts = phases().functions(flags);
        assert_eq!((hosts.get("<main>"), hosts.get(TAK)), (inlined.total(), functions.get(TAK)), "{flags}");
    }
    assert_eq!(phases().functions("--granularity symbol").containing(".sml"), []);
}

#[test]
fn lines_are_those_of_the_functions() {
    let (functions, lines) = (phases().functions(""), phases().table("-s symbol,srcline"));
    assert_eq!(lines.self_by("symbol"), functions);
    assert_eq!(lines.self_by("srcline").get("phases.sml:11"), functions.get(SHORT));
}

#[test]
fn saved_profiles_and_sums_keep_the_functions_and_their_self() {
    let (profile, saved) = (phases(), phases().save("phases.pb.gz", ""));
    for flags in ["", "--self host", "--no-inline", "--short-names", "--symbols long.loop"] {
        assert_eq!(saved.functions(flags), profile.functions(flags), "{flags}");
    }
    assert_eq!(saved.export("folded", ""), profile.export("folded", ""));
    let sum = profile.functions(&format!("-i {}", saved.input.display()));
    assert_eq!(sum.get(LONG), 2 * profile.functions("").get(LONG));
}

#[test]
fn annotate_lists_the_hottest_functions_with_their_source_and_instructions() {
    let profile = phases();
    profile.sandbox.write("phases.sml", fs::read(testdata("src/phases.sml")).unwrap());
    let annotate =
        |flags: &str| Listings::of(profile.subcommand("annotate", &format!("--format json {flags}")));
    let hottest = annotate("");
    assert_eq!(
        hottest.symbols()[..3].iter().map(|&name| (name, 1)).collect::<Counts>().names(),
        [LONG, SHORT, TAK]
    );

    let samples = profile.table("").samples_by("symbol").get(SHORT);
    let short = annotate("short.loop --asm");
    let sampled: u64 = short.instructions().map(|it| it["self_samples"].as_u64().unwrap()).sum();
    assert_eq!((sampled, short.pieces().count()), (samples, 1));
    assert_eq!(annotate("short.loop").by_line("self_samples"), [("11", samples)]);
    // Each loop divides by a constant of its own.
    let text: String = short.instructions().map(|it| it["text"].to_string().to_lowercase()).collect();
    assert!(text.contains("0xffef") && !text.contains("0xfff1"), "{text}");
}

#[test]
fn source_map_finds_a_function_by_its_name_or_label() {
    let sandbox = Sandbox::new();
    sandbox.write("phases", fs::read(testdata(BINARY)).unwrap());
    let find = |name: &str| Outcome::of(sandbox.perfread_command().args(["source-map", "phases", name]));
    let text = find("long.loop").success().stdout;
    assert!(text.contains("    long.loop at phases.sml:6\n    long at phases.sml:5\n    <main>\n"), "{text}");
    assert!(!text.contains("tak"), "{text}");
    assert_eq!(find(LONG).success().stdout, text);
    find("long.loop [phases.sml:7]").status(1).complains_of("is neither");
}

#[test]
fn damaged_tables_cost_no_sample() {
    let mut profile = phases();
    let samples = profile.table("").samples;
    let original = fs::read(testdata(BINARY)).unwrap();
    profile.symfs = Some(profile.sandbox.path("symfs"));
    for seed in 0..20 {
        // A few changes to each page reach the tables, the relocations and the symbols, but leave it an ELF file.
        let mut bytes = original.clone();
        let end = bytes.len() - 4096;
        for (page, index) in bytes[4096..end].as_chunks_mut::<4096>().0.iter_mut().zip(0..) {
            if page[..4000].iter().any(|&byte| byte != 0) {
                *page = mutated(page, 1000 * seed + index).try_into().unwrap();
            }
        }
        profile.sandbox.write(BINARY, bytes);
        let outcome = profile.run("--format json -s symbol,srcline").success();
        assert_eq!(Report::parse(&outcome.stdout).into_table().samples, samples, "seed {seed}");
    }
}
