//! `perfread flamegraph`, as a picture without its script.

use std::fs;

use perfread_synth::{Event, Mapping, Thread, field};

use crate::support::synthetic::{APP, Scene, call_tree, recorded};
use crate::support::{Counts, Flamegraph, Outcome, Profile};

/// Each stack is sampled so many times, for a millisecond.
fn sampled(stacks: &[(&str, usize)]) -> Profile {
    let samples = stacks.iter().flat_map(|&(stack, count)| std::iter::repeat_n((stack, 1_000_000), count));
    recorded(&samples.collect::<Vec<_>>())
}

#[test]
fn callees_stand_on_their_callers_as_wide_as_they_cost() {
    let profile = call_tree().profile();
    // Inside the margins, a pixel is a nanosecond.
    let graph = Flamegraph::of(&profile, "--width 1024");
    let places: Vec<_> =
        graph.frames.iter().map(|it| (&*it.path, it.x - 12.0, it.width, it.y / 18.0)).collect();
    let expected = [
        ("all", 0.0, 1000.0, 3.0),
        ("all;main", 0.0, 1000.0, 2.0),
        ("all;main;parse", 0.0, 550.0, 1.0),
        ("all;main;parse;scan", 0.0, 400.0, 0.0),
        ("all;main;render", 550.0, 380.0, 1.0),
        ("all;main;render;scan", 550.0, 200.0, 0.0),
        ("all;main;render;draw", 750.0, 177.0, 0.0),
        ("all;main;render;rare", 927.0, 3.0, 0.0),
    ];
    assert_eq!(places, expected);
    assert_eq!(graph.frame("all;main;parse").tooltip, "parse\n55.00%, 550 ns, 2 samples; Self 15.00%");
    assert_eq!(graph.frame("all;main;parse").label.as_deref(), Some("parse"));
    assert_eq!(graph.frame("all;main;render;rare").label, None);
    assert_eq!(Flamegraph::of(&profile, "--icicle").frame("all").y, 0.0);
}

#[test]
fn totals_are_those_of_report() {
    for name in ["ocaml", "ocaml5", "inlining", "short-stack", "threads"] {
        let profile = Profile::fixture(name);
        for filter in ["", "--hide main|caml_", "--no-inline"] {
            let table = profile.table(&format!("-s symbol {filter}"));
            let graph = Flamegraph::of(&profile, &format!("--min-width 0 {filter}"));
            assert_eq!(graph.frame("all").period, table.period);
            let outermost = graph.frames.iter().filter_map(|frame| {
                let (callers, name) = frame.path.rsplit_once(';')?;
                callers.split(';').all(|caller| caller != name).then_some((name, frame.period))
            });
            assert_eq!(outermost.collect::<Counts>(), table.children_by("symbol"), "{name} {filter}");
            for frame in &graph.frames {
                assert!((frame.width - 1176.0 * frame.period as f64 / table.period as f64).abs() < 0.01);
            }

            let reversed = Flamegraph::of(&profile, &format!("--min-width 0 --reverse {filter}")).periods();
            assert_eq!(
                reversed.filter(|path| path.matches(';').count() == 1).leaves(),
                table.self_by("symbol")
            );
        }
    }
}

#[test]
fn reversed_it_goes_from_self_to_callers() {
    let periods = Flamegraph::of(&call_tree().profile(), "--reverse").periods();
    let expected = [
        ("all;scan", 600),
        ("all;scan;parse", 400),
        ("all;scan;parse;main", 400),
        ("all;scan;render", 200),
        ("all;scan;render;main", 200),
    ];
    assert_eq!(periods.containing("scan"), expected);
}

#[test]
fn it_names_its_file_and_never_overwrites_an_input() {
    let profile = call_tree().profile();
    let outcome = profile.subcommand("flamegraph", "").success().complains_of("wrote flamegraph.svg");
    assert_eq!(outcome.stdout, "");
    let written = fs::read_to_string(profile.sandbox.path("flamegraph.svg")).unwrap();
    let piped = profile.subcommand("flamegraph", "-o -").success();
    assert_eq!((piped.stdout, &*piped.stderr), (written, ""));
    assert_eq!(profile.subcommand("flamegraph", "-q").success().stderr, "");
    fs::copy(&profile.input, profile.sandbox.path("old.data")).unwrap();
    profile.subcommand("flamegraph", "--base old.data -o old.data").status(1).complains_of("is an input");
}

#[test]
fn flags_that_make_no_sense_are_refused() {
    let profile = call_tree().profile();
    for (flags, complaint) in [
        ("-s symbol", "roots are"),
        ("--per-thread --base perf.data", "-s comm"),
        ("--width 0", "400"),
        ("--min-width NaN", "pixels"),
    ] {
        profile.subcommand("flamegraph", flags).status(2).complains_of(complaint);
    }
    assert!(!profile.sandbox.path("flamegraph.svg").exists());
}

#[test]
fn threads_get_roots_which_nest() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["work"]);
    for (thread, period) in [(APP, 10), (APP.sibling(101), 20), (Thread::main(200), 40)] {
        if period > 10 {
            scene.push(APP.at(3).fork(thread));
        }
        scene.push(thread.at(10).stack(&app.frames("work")).period(period));
    }
    let profile = scene.profile();
    let roots = |flags| Flamegraph::of(&profile, flags).periods().containing("work");
    assert_eq!(
        roots("--per-thread"),
        [("all;100:app;work", 10), ("all;101:app;work", 20), ("all;200:app;work", 40)]
    );
    assert_eq!(roots("-s tgid --reverse"), [("all;100:app;work", 30), ("all;200:app;work", 40)]);
    assert_eq!(roots("-s comm"), [("all;app;work", 70)]);
    assert_eq!(
        roots("-s tgid,tid --pid 100"),
        [("all;100:app;100:app;work", 10), ("all;100:app;101:app;work", 20)]
    );
}

#[test]
fn the_first_event_is_drawn_unless_another_is_chosen() {
    let mut scene = Scene::of_events([Event::cpu_clock().with(field::CALLCHAIN), Event::page_faults()]);
    let app = scene.launch_with(&["work", "allocate"]);
    scene.push(APP.at(10).stack(&app.frames("work")).period(2_500_000));
    scene.push(APP.at(11).of_event(1).sample(app.at("allocate")).period(1500));
    let profile = scene.profile();
    let first = profile.subcommand("flamegraph", "-o -").complains_of("choose page-faults with --event");
    Flamegraph::parse(first.stdout).assert_says("cpu-clock: 2.50 ms in 1 sample.");
    let faults = Flamegraph::of(&profile, "--event page-faults");
    assert!(faults.frame("all;allocate").tooltip.contains("1.50 k events, 1 sample"));
    faults.assert_says("without callers");
}

#[test]
fn narrow_frames_are_left_out_and_accounted_for() {
    let rare: Vec<_> = (0..100).map(|number| format!("main;rare{number};leaf")).collect();
    let stacks: Vec<_> = rare.iter().map(|stack| (&**stack, 1)).chain([("main;hot", 1900)]).collect();
    let profile = sampled(&stacks);
    let graph = Flamegraph::of(&profile, "--min-width 1");
    let expected = [("all;main;hot", 1_900_000_000), ("all;main;(narrow frames)", 100_000_000)];
    assert_eq!(graph.periods().containing("main;"), expected);
    graph.assert_says("5.00% goes on in frames too narrow");
    for flags in ["", "--min-width 0.5", "--min-width 1 --width 2400"] {
        let graph = Flamegraph::of(&profile, flags);
        assert_eq!(graph.periods().containing("leaf").names().len(), 100);
        assert!(!graph.heading.contains("narrow"));
    }
}

#[test]
fn frames_under_a_pixel_are_kept_while_the_graph_stays_small() {
    // Each tower is 0.2 pixels wide, and 100 frames high.
    let leaves = |towers: usize| {
        let tower = |number| format!("main;rare{number}{};leaf", ";up;on".repeat(49));
        let rare: Vec<_> = (0..towers).map(tower).collect();
        let stacks = rare.iter().map(|stack| (&**stack, 1)).chain([("main;hot", 5880 - towers)]);
        Flamegraph::of(&sampled(&Vec::from_iter(stacks)), "").periods().containing("leaf").names().len()
    };
    assert_eq!([leaves(20), leaves(201)], [20, 0]);
}

#[test]
fn the_caption_says_what_is_missing() {
    let mut scene = call_tree();
    scene.push(APP.at(50).lost(2));
    scene.push(APP.at(51).lost_samples(2));
    Flamegraph::of(&scene.profile(), "").assert_says("lost 2 samples, 25.00% of the recording");
    let focused = Flamegraph::of(&scene.profile(), "--focus parse");
    focused.assert_says("the filters keep 55.00%");
    assert_eq!(focused.frame("all;main;parse").width, 1176.0);
    Flamegraph::of(&scene.profile(), "--focus absent").assert_says("no samples to draw");
    Flamegraph::of(&Scene::new().profile(), "").assert_says("no samples to draw");

    let bytes = scene.recording.to_pipe_bytes();
    let cut = scene.profile_of(&bytes[..bytes.len() - 5]).subcommand("flamegraph", "-o -").status(3);
    Flamegraph::parse(cut.stdout).assert_says("damaged");

    let profile = Profile::fixture("short-stack");
    let table = profile.table("");
    let share = 100.0 * table.children_by("symbol").get("[truncated]") as f64 / table.period as f64;
    for flags in ["", "--reverse", "--per-thread"] {
        Flamegraph::of(&profile, flags).assert_says(&format!("Truncated stacks hold {share:.2}%"));
    }
}

#[test]
fn inlined_frames_are_marked() {
    let graph = Flamegraph::of(&Profile::fixture("inlining"), "");
    let inlined = graph.frame("all;_start;main;store;mix");
    assert!(inlined.class == "inlined" && inlined.tooltip.starts_with("mix (inlined)\n"));
    let called = graph.frame("all;_start;main;mix");
    assert!(called.class.is_empty() && called.tooltip.starts_with("mix\n"));
}

#[test]
fn colours_tell_the_kind_of_code_and_are_the_same_in_every_graph() {
    const TEXT: u64 = 0xffff_ffff_8100_0000;
    let functions = ["main", "camlVec__dot_102", "_ZN3app3run17h0123456789abcdefE", "_ZN3app4stepEv"];
    let mut scene = Scene::new();
    scene
        .sandbox
        .write("kallsyms", "ffffffff81000000 T _text\nffffffff81001000 T enter\nffffffff81003000 T _etext\n");
    scene.push(Thread::KERNEL.at(0).old_mmap(Mapping::kernel(TEXT, 0x3000)));
    let app = scene.launch_with(&functions);
    scene.push(APP.at(10).stack(&app.frames(&functions.join(";"))).in_kernel(&[TEXT + 0x1008]));
    let graph = Flamegraph::of(&scene.profile(), "--kallsyms kallsyms");
    graph.assert_says("OCaml Rust C++ C and others kernel");
    let is_warm: Vec<_> = graph.frames[1..].iter().map(|frame| frame.colour[0] > frame.colour[2]).collect();
    assert_eq!(is_warm, [true, true, true, true, false]);

    let rebuilt = Flamegraph::of(&sampled(&[("camlVec__dot_977;main", 1)]), "");
    assert_eq!(rebuilt.frame("all;Vec.dot_977").colour, graph.frame("all;main;Vec.dot_102").colour);
    assert_eq!(rebuilt.frame("all;Vec.dot_977;main").colour, graph.frame("all;main").colour);
}

#[test]
fn a_base_colours_by_change_and_shows_what_vanished() {
    let old = [
        ("main;camlA__grow_11", 100),
        ("main;shrink", 400),
        ("main;same", 250),
        ("main;same;gone;leaf", 250),
    ];
    let new = [("main;camlA__grow_22", 600), ("main;shrink", 200), ("main;same", 1010), ("main;fresh", 190)];
    let (old, new) = (sampled(&old), sampled(&new));
    old.subcommand("export", "--format pprof -o old.pb.gz").success();
    let flags = format!("--base {} --width 1286", old.sandbox.absolute("old.pb.gz"));
    let graph = Flamegraph::of(&new, &flags);

    let grown = graph.frames.iter().find(|frame| frame.path.contains("A.grow")).unwrap();
    assert!(grown.tooltip.ends_with("was 10.00%, 100 ms: +20.00 points"), "{grown:?}");
    let redness = |colour: [u8; 3]| i32::from(colour[0]) - i32::from(colour[2]);
    let fresh = graph.frame("all;main;fresh");
    assert!(redness(grown.colour) > redness(fresh.colour) && redness(fresh.colour) > 30);
    assert!(fresh.tooltip.ends_with("not in the base"));
    assert!(redness(graph.frame("all;main;shrink").colour) < -30);
    let same = graph.frame("all;main;same");
    assert!(same.tooltip.ends_with("+0.50 points, within noise") && redness(same.colour).abs() < 15);

    let vanished = [
        "vanished",
        "vanished;main",
        "vanished;main;same",
        "vanished;main;same;gone",
        "vanished;main;same;gone;leaf",
    ];
    assert_eq!(graph.periods().containing("vanished"), vanished.map(|path| (path, 250_000_000)));
    let places =
        ["all", "vanished;main;same;gone"].map(|path| (graph.frame(path).x, graph.frame(path).width));
    assert_eq!(places, [(12.0, 1000.0), (1024.0, 250.0)]);
    let reversed = Flamegraph::of(&new, &format!("{flags} --reverse -s comm"));
    assert_eq!(reversed.frame("vanished;app;leaf;gone;same;main").period, 250_000_000);
}

#[test]
fn a_base_of_another_event_is_refused() {
    let mut old = Scene::of_events([Event::page_faults()]);
    let app = old.launch_with(&["main"]);
    old.push(APP.at(10).sample(app.at("main")));
    let flags = format!("--base {}", old.profile().input.display());
    call_tree().profile().subcommand("flamegraph", &flags).status(1).complains_of("nothing to compare");
}

#[test]
fn names_stay_text() {
    let plain = ["</text><script>alert(1)</script>", "]]><!--", "a&amp b\"c'd", "größe 関数"];
    let spelled =
        [("bell\x07\nline", "bell\\x07\\x0aline"), ("no\u{ffff}xml\u{fffe}", "no\\u{ffff}xml\\u{fffe}")];
    let (raw, shown): (Vec<_>, Vec<_>) = plain.map(|name| (name, name)).into_iter().chain(spelled).unzip();
    let mut scene = Scene::new();
    let app = scene.launch_with(&raw);
    scene.push(APP.at(5).rename("<b>&\x01"));
    scene.push(APP.at(10).stack(&app.frames(&raw.join(";"))));
    let mut command = scene.sandbox.perfread_command();
    command.args(["flamegraph", "-o", "-", "-s", "comm", "--symfs", "symfs", "--title", "</title>&\x1b"]);
    let graph = Flamegraph::parse(Outcome::of(command.arg(scene.profile().input)).success().stdout);

    assert_eq!(graph.frames.last().unwrap().path, format!("all;<b>&\\x01;{}", shown.join(";")));
    assert_eq!(
        graph.frames[2..].iter().map(|frame| frame.label.as_deref().unwrap()).collect::<Vec<_>>(),
        shown
    );
    graph.assert_says("</title>&\\x1b");
    assert_eq!(graph.script, Flamegraph::of(&call_tree().profile(), "").script);
}

#[test]
fn the_number_of_workers_changes_nothing() {
    let profile = Profile::fixture("ocaml");
    let base = format!("--base {}", Profile::fixture("ocaml5").input.display());
    for flags in ["", "--reverse --per-thread", "--granularity line", &base] {
        let [one, many] = [1, 7].map(|jobs| Flamegraph::of(&profile, &format!("{flags} -j {jobs}")).source);
        assert!(one == many, "{flags}");
    }
}

#[test]
fn the_picture_in_the_docs_is_current() {
    let is_current =
        Flamegraph::of(&Profile::fixture("ocaml"), "").source == include_str!("../../docs/flamegraph.svg");
    assert!(
        is_current,
        "run: perfread flamegraph -i testdata/ocaml.data --symfs testdata/symfs -o docs/flamegraph.svg"
    );
}
