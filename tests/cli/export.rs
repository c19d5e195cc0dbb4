//! The formats of `export`, read back by their specifications. `tests/system` has their real readers.

use std::collections::HashMap;
use std::fs;

use perfread_synth::{Elf, Event, Thread, field};
use serde_json::Value;

use crate::support::exports::{folded, gunzip};
use crate::support::synthetic::{APP, BASE, Scene, call_tree};
use crate::support::{Counts, Outcome, Profile, testdata};

const FORMATS: [&str; 4] = ["folded", "firefox", "callgrind", "pprof"];

fn threads(profile: &Profile, flags: &str) -> Vec<Value> {
    let file: Value = serde_json::from_str(&profile.export("firefox", flags)).unwrap();
    file["threads"].as_array().unwrap().clone()
}

/// The time in nanoseconds and the stack of each sample of a Firefox thread, whose tables must be whole.
fn timeline(thread: &Value) -> Vec<(u64, String)> {
    for table in thread.as_object().unwrap().values().filter_map(Value::as_object) {
        table.values().filter_map(Value::as_array).for_each(|cells| assert_eq!(table["length"], cells.len()));
    }
    let cell =
        |table: &str, column: &str, row: usize| thread[table][column][row].as_u64().map(|it| it as usize);
    let name = |stack| {
        let function = cell("frameTable", "func", cell("stackTable", "frame", stack)?)?;
        thread["stringArray"][cell("funcTable", "name", function)?].as_str()
    };
    let prefix = |&stack: &usize| cell("stackTable", "prefix", stack).inspect(|&it| assert!(it < stack));
    let mut milliseconds = 0.0;
    let sample = |(row, delta): (usize, &Value)| {
        assert_eq!(cell("samples", "weight", row), Some(1));
        milliseconds += delta.as_f64().unwrap();
        let stacks = std::iter::successors(cell("samples", "stack", row), prefix);
        let mut names: Vec<_> = stacks.map(|stack| name(stack).unwrap()).collect();
        names.reverse();
        ((milliseconds * 1e6).round() as u64, names.join(";"))
    };
    thread["samples"]["timeDeltas"].as_array().unwrap().iter().enumerate().map(sample).collect()
}

fn firefox_stacks(profile: &Profile, flags: &str) -> Counts {
    threads(profile, flags).iter().flat_map(timeline).map(|(_, stack)| (stack, 1)).collect()
}

/// One column of a callgrind file, by `FUNCTION` for own costs and by `CALLER>CALLEE` for calls.
fn callgrind_costs(text: &str, column: usize) -> Counts {
    let (mut names, mut function, mut callee, mut costs) = (HashMap::new(), "", None, Vec::new());
    for line in text.lines() {
        if let Some((field @ ("fn" | "cfn"), name)) = line.split_once('=') {
            let (number, spelled) = name.split_once(' ').unwrap_or((name, ""));
            let name = *names.entry(number).or_insert(spelled);
            (function, callee) = if field == "fn" { (name, None) } else { (function, Some(name)) };
        } else if line.starts_with(|letter: char| letter.is_ascii_digit()) {
            let name = callee.take().map_or(function.to_owned(), |callee| format!("{function}>{callee}"));
            costs.push((name, line.split(' ').nth(1 + column).map_or(0, |cost| cost.parse().unwrap())));
        }
    }
    costs.into_iter().collect()
}

#[test]
fn folded_stacks_start_with_the_command_and_are_sorted_as_text() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "f", "f2", "g"]);
    scene.push(APP.at(3).fork(APP.sibling(101)));
    scene.push(APP.at(4).fork(APP.sibling(102)));
    scene.push(APP.sibling(102).at(5).rename("io pool"));
    for (tid, stack, period) in [
        (102, "main;g", 1),
        (100, "main;f;g", 2),
        (100, "main;f2", 4),
        (100, "main;f", 8),
        (101, "main;f", 16),
    ] {
        scene.push(APP.sibling(tid).at(10).stack(&app.frames(stack)).period(period));
    }
    let expected = "app;main;f 24\napp;main;f2 4\napp;main;f;g 2\nio_pool;main;g 1\n";
    assert_eq!(scene.profile().export("folded", ""), expected);
}

#[test]
fn folded_and_firefox_have_the_stacks_that_perf_finds() {
    for name in ["flat", "frame-pointers", "dwarf", "threads"] {
        let expected = fs::read_to_string(testdata(&format!("perf-stacks/{name}.folded"))).unwrap();
        let (profile, flags) = (Profile::fixture(name), "--no-inline --no-demangle --granularity symbol");
        let (expected, table) = (Counts::from_folded(&expected), profile.table(""));
        assert_eq!(firefox_stacks(&profile, flags), expected, "{name}");
        let periods = folded(&profile.export("folded", flags));
        let counts = periods
            .iter()
            .map(|(it, sum)| (it.split_once(';').unwrap().1, sum * table.samples / table.period));
        assert_eq!(counts.collect::<Counts>(), expected, "{name}");
    }
}

#[test]
fn every_format_has_the_same_totals() {
    for (name, filter) in [
        ("ocaml", ""),
        ("ocaml", "--focus intersect --hide Vec --collapse-recursion"),
        ("ocaml", "--root nearest_hit --ignore-callees intersect"),
        ("inlining", "--ignore store"),
        ("threads", "--time 20%-70%"),
        ("short-stack", "--hide ."),
        ("flat", ""),
    ] {
        let (profile, flags) = (Profile::fixture(name), format!("{filter} --self inlined -s symbol"));
        let table = profile.table(&flags);
        let (periods, samples) = (table.self_by("symbol"), table.samples_by("symbol"));
        assert!(samples.total() > 0);
        assert_eq!(folded(&profile.export("folded", filter)).leaves(), periods, "{name} {filter}");
        assert_eq!(firefox_stacks(&profile, filter).leaves(), samples, "{name} {filter}");
        let callgrind = profile.export("callgrind", filter);
        let own = |column| callgrind_costs(&callgrind, column).filter(|name| !name.contains('>'));
        assert_eq!([&own(0), &own(1)], [&periods, &samples], "{name} {filter}");
        assert!(callgrind.contains(&format!("\nsummary: {} {}\n", periods.total(), samples.total())));
        let saved = profile.save("saved.pb.gz", filter).table("--self inlined -s symbol");
        assert_eq!(
            [saved.self_by("symbol"), saved.samples_by("symbol")],
            [periods, samples],
            "{name} {filter}"
        );
    }
}

#[test]
fn names_never_split_a_frame_or_a_line() {
    let mut scene = Scene::new();
    let names = ["La/b;.run", "two\nlines\"\\\x1b", "stage 2"];
    let app = scene.launch_with(&names);
    scene.push(APP.at(3).rename("a;b\n"));
    scene.push(APP.at(10).stack(&names.map(|name| app.at(name))).period(7));
    let (profile, escaped) = (scene.profile(), r#"two\x0alines"\\x1b"#);
    assert_eq!(profile.export("folded", ""), format!("a:b\\x0a;La/b:.run;{escaped};stage_2 7\n"));
    assert_eq!(firefox_stacks(&profile, ""), [(&*format!("La/b;.run;{escaped};stage 2"), 1)]);
    assert_eq!(callgrind_costs(&profile.export("callgrind", ""), 0).get(&format!("La/b;.run>{escaped}")), 7);
    assert_eq!(profile.save("saved", "").table("").rows, profile.table("").rows);
}

#[test]
fn namesakes_in_two_binaries_stay_apart() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "init"]);
    let library = scene.install("/lib/libz.so", BASE + (1 << 30), Elf::with_functions(&["init"]));
    scene.push(APP.at(3).mmap(library.mapping()));
    scene.push(APP.at(10).stack(&app.frames("main;init")).period(1));
    scene.push(APP.at(11).stack(&[app.at("main"), library.at("init")]).period(2));
    let profile = scene.profile();
    assert_eq!(profile.export("folded", ""), "app;main;init [app] 1\napp;main;init [libz.so] 2\n");
    let costs = callgrind_costs(&profile.export("callgrind", ""), 0);
    assert_eq!(costs.containing(">"), [("main>init [app]", 1), ("main>init [libz.so]", 2)]);
}

#[test]
fn firefox_has_a_track_for_each_thread_with_the_times_of_its_samples() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "work"]);
    let (worker, child) = (APP.sibling(101), Thread::main(200));
    scene.push(APP.at(3).fork(worker));
    scene.push(APP.at(4).fork(child));
    scene.push(worker.at(1_000_001).stack(&app.frames("work")));
    scene.push(APP.at(2_000_000).stack(&app.frames("main;work")));
    scene.push(worker.at(2_500_000).rename("worker"));
    scene.push(worker.at(3_000_050).stack(&app.frames("work;work")));
    scene.push(APP.at(4_000_000).stack(&app.frames("main")));
    scene.push(APP.at(4_000_000).stack(&app.frames("main")));
    scene.push(child.at(5_000_000_000).stack(&app.frames("main")));
    let tracks = threads(&scene.profile(), "");
    let describe = |it: &Value| {
        format!("{} {} {} {} {:?}", it["pid"], it["tid"], it["name"], it["isMainThread"], timeline(it))
    };
    let expected = [
        r#""100" "100" "app" true [(2000000, "main;work"), (4000000, "main"), (4000000, "main")]"#,
        r#""100" "101" "worker" false [(1000001, "work"), (3000050, "work;work")]"#,
        r#""200" "200" "app" true [(5000000000, "main")]"#,
    ];
    assert_eq!(tracks.iter().map(describe).collect::<Vec<_>>(), expected);
}

#[test]
fn firefox_needs_one_recording_with_times() {
    let profile = call_tree().profile();
    profile
        .save("saved", "")
        .subcommand("export", "--format firefox")
        .status(1)
        .complains_of("recording itself");
    profile.subcommand("export", "--format firefox perf.data").status(2).complains_of("one recording");
    let mut scene = Scene::of_events([Event::cpu_clock().without(field::TIME)]);
    scene.push(APP.at(10).sample(BASE));
    scene.profile().subcommand("export", "--format firefox").status(1).complains_of("perf record -T");
}

#[test]
fn a_sample_counts_once_in_a_recursive_call() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "f", "g"]);
    for (stack, period) in [("main;f;f;f;g", 1), ("main;f;g;f;g", 2), ("main;f", 4), ("main;g", 8)] {
        scene.push(APP.at(10).stack(&app.frames(stack)).period(period));
    }
    assert_eq!(
        callgrind_costs(&scene.profile().export("callgrind", ""), 0),
        [("f", 4), ("g", 11), ("main>f", 7), ("main>g", 8), ("f>f", 1), ("f>g", 3), ("g>f", 2)]
    );
}

#[test]
fn formats_of_one_event_say_which_they_left_out() {
    let mut scene = Scene::of_events([Event::cpu_clock(), Event::page_faults()]);
    let app = scene.launch_with(&["main", "touch"]);
    scene.push(APP.at(10).sample(app.at("main")).period(5));
    scene.push(APP.at(11).of_event(1).sample(app.at("touch")).period(3));
    let profile = scene.profile();
    for format in ["folded", "firefox"] {
        let first = profile.subcommand("export", &format!("--format {format}")).success();
        assert!(!first.complains_of("cpu-clock and not page-faults").stdout.contains("touch"));
        let second = profile.subcommand("export", &format!("--format {format} --event page-faults"));
        assert!(second.stdout.contains("touch") && second.stderr.is_empty(), "{second:?}");
    }
    let callgrind = profile.export("callgrind", "");
    assert!(callgrind.contains("\nevents: cpuclock cpuclockSamples pagefaults pagefaultsSamples\n"));
    assert_eq!(callgrind_costs(&callgrind, 0), [("main", 5)]);
    assert_eq!(callgrind_costs(&callgrind, 2), [("touch", 3)]);
}

#[test]
fn an_empty_selection_is_told() {
    let profile = call_tree().profile();
    for (format, status) in FORMATS.into_iter().zip([0, 1, 1, 0]) {
        let flags = format!("--format {format} --comms nobody -o {format}");
        profile.subcommand("export", &flags).status(status).complains_of("nobody");
        assert_eq!(profile.sandbox.path(format).exists(), status == 0);
    }
    profile.sandbox.perfread("report -i pprof").success().complains_of("pprof has no samples");
}

#[test]
fn the_bytes_are_the_same_for_any_number_of_threads_and_gz_holds_them() {
    let mut scene = Scene::new();
    let names: Vec<_> = (0..40).map(|number| format!("f{number}")).collect();
    let app = scene.launch_with(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let mut random = fastrand::Rng::with_seed(1);
    for time in 0..12_000 {
        let stack: Vec<_> = (0..random.usize(1..4)).map(|_| app.at(&names[random.usize(..40)])).collect();
        scene.push(
            APP.sibling(random.u32(100..103)).at(10 + time / 3).stack(&stack).period(random.u64(1..9000)),
        );
    }
    let profile = scene.profile();
    for format in FORMATS {
        let bytes = |flags: &str, name: &str| {
            profile.export(format, &format!("{flags} -o {name}"));
            fs::read(profile.sandbox.path(name)).unwrap()
        };
        let (plain, packed) = (bytes("-j 1", "plain"), bytes("-j 4", "packed.gz"));
        assert!(plain == if format == "pprof" { packed } else { gunzip(&packed) }, "{format}");
    }
}

#[test]
fn no_output_overwrites_an_input_or_is_left_half_done() {
    let profile = call_tree().profile();
    let sandbox = &profile.sandbox;
    let original = fs::read(profile.save("saved", "").input).unwrap();
    std::os::unix::fs::symlink("saved", sandbox.path("link")).unwrap();
    fs::hard_link(sandbox.path("saved"), sandbox.path("twin")).unwrap();
    let commands = FORMATS.map(|format| format!("export --format {format}"));
    for command in commands.iter().map(String::as_str).chain(["diff"]) {
        for output in ["saved", "./link", "twin"] {
            let line = format!("{command} perf.data saved --output {output}");
            sandbox.perfread(&line).status(1).complains_of("would be overwritten");
        }
        assert_ne!(sandbox.perfread(&format!("{command} perf.data absent --output saved")).status, Some(0));
    }
    let mut piped = sandbox.perfread_command();
    piped.args(["export", "--format", "pprof", "-", "-o", "saved"]);
    Outcome::of(piped.stdin(fs::File::open(sandbox.path("saved")).unwrap())).status(1);
    assert_eq!(fs::read(sandbox.path("saved")).unwrap(), original);
}
