//! Exports in their real readers, and pprof files from Go.

use crate::support::exports::folded;
use crate::support::synthetic::call_tree;
use crate::support::{Counts, Outcome, Profile, Sandbox};
use crate::terminal::Terminal;
use crate::workshop::{DWARF, Workshop};

/// The flat and the cumulative values that `go tool pprof` gives each name.
fn go_top(sandbox: &Sandbox, arguments: &str) -> [Counts; 2] {
    let text = sandbox.run(&format!("go tool pprof -top -nodefraction=0 {arguments}"));
    let rows = text.lines().skip_while(|line| !line.contains("flat%")).skip(1);
    let rows: Vec<Vec<_>> = rows.map(|line| line.split_whitespace().collect()).collect();
    [0, 3].map(|column| {
        let value = |cells: &Vec<&str>| {
            let name = cells[5..].join(" ").replace(" (inline)", "").replace(" (partial-inline)", "");
            (name, cells[column].trim_end_matches(char::is_alphabetic).parse().unwrap())
        };
        rows.iter().map(value).collect()
    })
}

/// Self and Children, with the Self of inlined code where other tools put it.
fn own_top(profile: &Profile, flags: &str) -> [Counts; 2] {
    let table = profile.table(&format!("--children --self inlined -s symbol {flags}"));
    [table.self_by("symbol"), table.children_by("symbol")]
}

#[test]
#[ignore = "needs Go"]
fn go_pprof_shows_the_same_totals_lines_threads_and_build_ids() {
    for name in ["ocaml", "inlining", "short-stack"] {
        let profile = Profile::fixture(name);
        profile.save("saved.pb.gz", "");
        assert_eq!(go_top(&profile.sandbox, "-unit=ns saved.pb.gz"), own_top(&profile, ""), "{name}");
    }
    let profile = Profile::fixture("inlining");
    let Profile { sandbox, .. } = profile.save("saved.pb.gz", "");
    let [lines, _] = go_top(&sandbox, "-lines -sample_index=cpu-clock_samples saved.pb.gz");
    assert_eq!(lines.names(), ["load /fixture/inlining.c:16", "mix /fixture/inlining.c:7"]);
    assert_eq!(lines.weights(), profile.table("-s srcline").samples_by("srcline").weights());
    let notes = sandbox.run(&format!("readelf -n {}/fixture/inlining", profile.symfs.unwrap().display()));
    let build_id = notes.split("Build ID: ").nth(1).unwrap().lines().next().unwrap();
    assert!(sandbox.run("go tool pprof -raw saved.pb.gz").contains(&format!("/fixture/inlining {build_id}")));
    assert!(!sandbox.run("go tool pprof -top saved.pb.gz").contains("perfread"));

    let threads = Profile::fixture("threads").save("saved.pb.gz", "");
    let periods = threads.table("-s tid").self_by("tid");
    assert!(periods.names().len() > 1);
    for (thread, period) in periods.iter() {
        let filter = format!("-tagfocus=tid={}", thread.split(':').next().unwrap());
        assert_eq!(go_top(&threads.sandbox, &format!("-unit=ns {filter} saved.pb.gz"))[0].total(), period);
    }
}

#[test]
#[ignore = "needs Go"]
fn a_file_that_go_pprof_merged_is_the_same_sum() {
    let first = Profile::fixture("ocaml").save("one", "");
    let sandbox = &first.sandbox;
    for (name, fixture, flags) in
        [("b", "inlining", ""), ("c", "ocaml", "--time 0%-30%"), ("d", "short-stack", "")]
    {
        Profile::fixture(fixture).save(&sandbox.absolute(name), flags);
    }
    sandbox.run("go tool pprof -proto -output merged one b c d");
    for flags in ["-s tid,dso,symbol", "--tree", "-s srcline --no-children"] {
        assert_eq!(
            Profile::new(sandbox, "merged").text(flags),
            first.text(&format!("-i b -i c -i d {flags}"))
        );
    }
}

#[test]
#[ignore = "needs Go"]
fn go_cpu_and_heap_profiles_open() {
    let Workshop { sandbox } = Workshop::new();
    sandbox.run("go run profiled.go");
    let (cpu, heap) = (Profile::new(&sandbox, "cpu.pb.gz"), Profile::new(&sandbox, "heap.pb.gz"));
    assert_eq!(own_top(&cpu, "-U"), go_top(&sandbox, "-unit=ns cpu.pb.gz"));
    assert_eq!(
        cpu.table("").samples_by("symbol").total(),
        go_top(&sandbox, "-sample_index=0 cpu.pb.gz")[0].total()
    );
    assert!(cpu.export("folded", "").contains(";main.main;main.heavy;main.spin "));

    let events: Vec<_> = heap.report("").tables.into_iter().map(|table| table.name).collect();
    assert_eq!(events, ["inuse_space", "alloc_objects", "alloc_space", "inuse_objects"]);
    // pprof has no row for samples without a stack.
    let in_use = own_top(&heap, "--event inuse_space -U");
    assert_eq!(in_use, go_top(&sandbox, "-unit=B heap.pb.gz"));
    assert_eq!(in_use[0].get("main.hoard") >> 20, 8);
    heap.save("again.pb.gz", "-U");
    assert_eq!(in_use, go_top(&sandbox, "-unit=B again.pb.gz"));
    assert!(sandbox.perfread("diff heap.pb.gz again.pb.gz -S main.hoard").stdout.contains("8.39 MB"));
}

/// The first column of what `callgrind_annotate` prints, by the text after it.
fn annotated(sandbox: &Sandbox, flags: &str) -> Vec<(String, u64)> {
    const OPTIONS: [&str; 4] = ["--threshold=100", "--show=cpuclock", "--show-percs=no", "callgrind.out"];
    let outcome =
        Outcome::of(sandbox.command("callgrind_annotate").args(flags.split(' ')).args(OPTIONS)).success();
    assert!(!outcome.stderr.contains("WARNING"), "{}", outcome.stderr);
    let row = |line: &str| {
        let (cost, rest) = line.trim().split_once(' ')?;
        Some((rest.trim().to_owned(), if cost == "." { 0 } else { cost.replace(',', "").parse().ok()? }))
    };
    outcome.stdout.lines().filter_map(row).collect()
}

/// The name in `FILE:FUNCTION (COUNTx) [BINARY]`.
fn function_in(text: &str) -> &str {
    text.split_once(':').unwrap().1.split(" [/").next().unwrap().split(" (").next().unwrap()
}

#[test]
#[ignore = "needs valgrind"]
fn callgrind_annotate_shows_the_same_totals() {
    for name in ["ocaml", "inlining", "short-stack"] {
        let profile = Profile::fixture(name);
        profile.export("callgrind", "-o callgrind.out");
        let rows = annotated(&profile.sandbox, "--auto=no");
        assert_eq!(rows[0], ("PROGRAM TOTALS".into(), profile.table("").period));
        let own: Counts = rows[1..].iter().map(|(text, cost)| (function_in(text), *cost)).collect();
        assert_eq!(own, own_top(&profile, "")[0], "{name}");
    }
}

#[test]
#[ignore = "needs valgrind, perf and compilers"]
fn callgrind_annotate_shows_the_same_lines_and_calls() {
    let workshop = Workshop::build("gcc -O2 -g inlining.c");
    let profile = workshop.record(DWARF);
    profile.export("callgrind", "--root ^main$ -o callgrind.out");
    let sandbox = &workshop.sandbox;
    let stacks = folded(&profile.export("folded", "--root ^main$"));
    let (mut caller, mut calls) = ("", Vec::new());
    let tree = annotated(sandbox, "--auto=no --inclusive=yes --tree=calling");
    for (text, cost) in &tree[1..] {
        match text.strip_prefix('>') {
            Some(callee) => calls.push((format!(";{caller};{}", function_in(callee)), *cost)),
            None => caller = function_in(text),
        }
    }
    assert!(calls.len() >= 6, "{tree:?}");
    calls.iter().for_each(|(call, cost)| assert_eq!(stacks.containing(call).total(), *cost, "{call}"));

    let source: Counts = annotated(sandbox, "--auto=yes").into_iter().collect();
    let lines = profile.table("--root ^main$ -s srcline").self_by("srcline");
    assert_eq!(source.get("INLINE void mix(void) { SPIN(80); }"), lines.get("inlining.c:7"));
    assert_eq!(source.get("SPIN(80);"), lines.get("inlining.c:16"));
    lines.assert_shares(&[("inlining.c:7", 75), ("inlining.c:16", 25)]);
}

#[test]
#[ignore = "needs tmux"]
fn binary_output_never_reaches_a_terminal() {
    let Profile { sandbox, .. } = call_tree().profile();
    std::os::unix::fs::symlink("/dev/stdout", sandbox.path("screen.gz")).unwrap();
    let terminal = Terminal::new(&sandbox);
    for (number, flags) in ["pprof", "pprof -o /dev/stdout", "firefox -o screen.gz"].into_iter().enumerate() {
        terminal.enter(&format!("clear; perfread export --format {flags}; echo case {number} gave $?"));
        assert!(terminal.await_text(&format!("case {number} gave 2")).contains("binary"));
    }
}
