//! Real recordings give the numbers that perf saw in them, and the shares that their programs were built for.

use std::fs;

use crate::support::{Counts, Profile, testdata};

const AS_PERF: &str = "--no-inline --no-demangle --granularity symbol";

fn perf_stacks(name: &str) -> Counts {
    Counts::from_folded(&fs::read_to_string(testdata(&format!("perf-stacks/{name}.folded"))).unwrap())
}

#[test]
fn the_readme_example_prints_a_call_tree_and_no_warning() {
    let outcome = Profile::fixture("ocaml").run("").success();
    assert_eq!(outcome.stderr, "");
    for expected in ["Children", "Raytrace.intersect_", "Stdlib.List.fold_left_", "%--"] {
        assert!(outcome.stdout.contains(expected), "no {expected} in\n{}", outcome.stdout);
    }
}

#[test]
fn whole_stacks_equal_perfs() {
    let calls = ["frame-pointers", "dwarf", "zstd", "perf7-dwarf", "perf7-zstd"];
    for name in calls.into_iter().chain(["inlining", "threads", "signal", "realigned", "ocaml"]) {
        let profile = Profile::fixture(name);
        assert_eq!(profile.stacks(AS_PERF), perf_stacks(name), "{name}");
        assert_eq!(profile.report("").warnings, [""; 0], "{name}");
    }
}

#[test]
fn totals_and_self_equal_perfs() {
    for name in ["flat", "frame-pointers", "dwarf", "zstd", "perf7-dwarf", "perf7-zstd", "ocaml"] {
        let stacks = perf_stacks(name);
        let leaves: Counts =
            stacks.iter().map(|(stack, count)| (stack.rsplit(';').next().unwrap(), count)).collect();
        for view in ["--children", "--no-children -g none"] {
            let table = Profile::fixture(name).table(&format!("{AS_PERF} {view}"));
            assert_eq!(table.samples_by("symbol"), leaves, "{name} {view}");
            assert_eq!((table.samples, table.period), (leaves.total(), table.self_by("symbol").total()));
        }
    }
}

#[test]
fn every_kind_of_chain_gives_the_programs_shares() {
    for name in ["frame-pointers", "dwarf", "debug-frame", "zstd", "perf7-dwarf", "perf7-zstd"] {
        Profile::fixture(name).stacks("").assert_shares(&[
            ("_start;main;parse;scan", 50),
            ("_start;main;render;scan", 25),
            ("_start;main;render", 25),
        ]);
    }
}

#[test]
fn without_chains_children_equals_self() {
    let table = Profile::fixture("flat").table("--children");
    table.self_by("comm,dso,symbol").assert_shares(&[("calls calls scan", 75), ("calls calls render", 25)]);
    assert_eq!(table.children_by("symbol"), table.self_by("symbol"));
}

#[test]
fn two_events_with_different_layouts_get_a_table_each() {
    let report = Profile::fixture("two-events").report("");
    let [cpu_clock, task_clock] = &report.tables[..] else { panic!("{report:#?}") };
    assert!(cpu_clock.name.starts_with("cpu-clock") && task_clock.name.starts_with("task-clock"));
    assert_eq!(task_clock.period, task_clock.samples * 4_000_000);
    for table in [cpu_clock, task_clock] {
        table.self_by("symbol").assert_shares(&[("scan", 75), ("render", 25)]);
    }
    // Only the second has call chains.
    assert_eq!(cpu_clock.children_by("symbol").get("parse"), 0);
    assert!(task_clock.children_by("symbol").get("parse") > task_clock.period / 3);
}

#[test]
fn two_threads_of_one_name_stay_distinct() {
    let (profile, expected) = (Profile::fixture("threads"), perf_stacks("threads"));
    let threads = profile.table("-s tid,symbol").samples_by("symbol,tid").containing("work ");
    let mut tids: Vec<(u64, &str)> =
        threads.iter().map(|(row, count)| (count, &row["work ".len()..])).collect();
    tids.sort_unstable();
    assert_eq!(tids.len(), 2);
    for ((_, tid), worker) in tids.into_iter().zip(["light_worker", "heavy_worker"]) {
        assert_eq!(profile.stacks(&format!("{AS_PERF} --tid {tid}")), expected.containing(worker));
    }
}

#[test]
fn inline_frames_are_on_by_default() {
    Profile::fixture("inlining")
        .stacks("")
        .starting_at("main")
        .assert_shares(&[("main;load;checksum (inlined);mix (inlined)", 25), ("main;load", 25)]);
}

#[test]
fn an_inlined_function_is_one_row_over_its_hosts_and_its_own_copy() {
    let table = Profile::fixture("inlining").table("");
    let mut symbols = table.symbols();
    symbols.sort();
    assert_eq!(symbols, ["_start", "checksum", "load", "main", "mix", "store"]);
    let (own, children) = (table.self_by("symbol"), table.children_by("symbol"));
    own.assert_shares(&[("load", 50), ("store", 25), ("mix", 25)]);
    assert!(children.get("mix") > table.period * 2 / 3, "{children:#?}");
}

#[test]
fn self_can_go_to_the_innermost_inlined_function() {
    Profile::fixture("inlining").functions("--self inlined").assert_shares(&[("mix", 75), ("load", 25)]);
}

#[test]
fn symbol_granularity_lists_an_inlined_function_once_per_host() {
    let symbols = Profile::fixture("inlining").table("--granularity symbol").symbols();
    assert_eq!(symbols.iter().filter(|symbol| symbol.starts_with("mix")).count(), 3, "{symbols:?}");
}

#[test]
fn ocaml_names_are_demangled_and_anonymous_functions_located() {
    let functions = Profile::fixture("ocaml").functions("");
    let raw = Profile::fixture("ocaml").functions("--no-demangle");
    assert_eq!(functions.weights(), raw.weights());
    assert_eq!(functions.containing("Raytrace.").total(), raw.containing("camlRaytrace__").total());

    let source = fs::read_to_string(testdata("src/raytrace.ml")).unwrap();
    let line = source.lines().position(|line| line.contains("List.exists (fun")).unwrap() + 1;
    let anonymous = functions.containing("Raytrace.fun_");
    assert_eq!(anonymous.containing(&format!("raytrace.ml:{line}]")).names().len(), 1, "{anonymous:#?}");
}

#[test]
fn ocaml_5_stacks_end_at_a_stack_switch() {
    let profile = Profile::fixture("ocaml5");
    let stacks = profile.stacks("");
    for function in ["Effects.on_main_stack_", "Effects.in_fiber_", "caml_md5_string"] {
        let through = stacks.containing(function);
        assert!(through.total() > 10, "{function}: {stacks:#?}");
        assert_eq!(through.filter(|stack| stack.starts_with("[stack switch];")), through);
    }
    assert_eq!(stacks.containing("Effects.in_fiber_").containing("Effects.entry"), []);

    let report = profile.report("");
    assert!(report.assert_warns_of("stack switch").contains("frame"), "the remedy is frame pointers");
    assert_eq!(report.into_table().self_by("symbol").get("[stack switch]"), 0);
}

#[test]
fn mlton_blocks_add_up_under_their_function() {
    let functions = Profile::fixture("mlton").functions("");
    functions.assert_share_of(|name| ["fib_0", "ackermann_0"].contains(&name), 100);
    assert!(functions.get("fib_0") > 0 && functions.get("ackermann_0") > 0);
    assert_eq!(functions.filter(|name| name.starts_with("L_")), []);
}
