//! Choosing threads and rows, and what the percentages then divide by.

use perfread_synth::Thread;

use crate::support::Profile;
use crate::support::synthetic::{APP, Scene, call_tree};

/// Threads 101 and 102 are both "worker" in process 100, and 200 is another process. Each weighs a power of two.
fn four_threads() -> Profile {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "work"]);
    let others = [(APP.sibling(101), "worker"), (APP.sibling(102), "worker"), (Thread::main(200), "child")];
    for (thread, name) in others {
        scene.push(APP.at(3).fork(thread));
        scene.push(thread.at(4).rename(name));
    }
    for (bit, thread) in [APP].into_iter().chain(others.map(|(thread, _)| thread)).enumerate() {
        scene.push(thread.at(10).stack(&app.frames("main;work")).period(1 << bit));
    }
    scene.profile()
}

#[test]
fn filters_choose_samples_and_combine() {
    let profile = four_threads();
    let cases = [
        ("--tid 101", 2),
        ("--tid 102", 4),
        ("--tid 100,200", 9),
        ("--pid 100", 7),
        ("--comms worker", 6),
        ("-c app,child", 9),
        ("--pid 100 --comms worker,child", 6),
    ];
    for (filter, period) in cases {
        let absolute = profile.table(filter);
        assert_eq!(absolute.children_by("symbol"), [("main", period), ("work", period)], "{filter}");
        assert_eq!((absolute.samples, absolute.period), (4, 15), "{filter}");
        assert_eq!(profile.table(&format!("{filter} --percentage relative")).period, period, "{filter}");
    }
}

#[test]
fn printed_percentages_follow_the_chosen_total() {
    let profile = four_threads();
    let first_cell = |flags: &str| {
        let text = profile.text(&format!("-q --no-children -g none --tid 102 {flags}"));
        text.split_whitespace().next().map(str::to_owned)
    };
    assert_eq!(first_cell("--percentage absolute").as_deref(), Some("26.67%"));
    assert_eq!(first_cell("--percentage relative").as_deref(), Some("100.00%"));
}

#[test]
fn sort_keys_group_by_name_thread_or_process() {
    let profile = four_threads();
    assert_eq!(profile.table("-s comm").self_by("comm"), [("app", 1), ("worker", 6), ("child", 8)]);
    for key in ["pid", "tid"] {
        let threads = profile.table(&format!("-s {key}")).self_by("pid,tid");
        assert_eq!(threads, [("100 100", 1), ("100 101", 2), ("100 102", 4), ("200 200", 8)]);
    }
    assert_eq!(profile.table("-s tgid").self_by("tgid"), [("100", 7), ("200", 8)]);
    assert_eq!(profile.table("-s sym").self_by("symbol"), [("work", 15)]);
}

#[test]
fn a_filter_that_matches_nothing_lists_what_there_is() {
    let profile = four_threads();
    for (filter, present) in [("--tid 999", "101"), ("--comms nobody", "worker")] {
        let report = profile.report(filter);
        report.assert_warns_of(present);
        assert!(report.tables.iter().all(|table| table.rows.is_empty()));
    }
}

#[test]
fn percent_limit_judges_children_if_shown_and_keeps_the_total() {
    let profile = call_tree().profile();
    let table = profile.table("--percent-limit 30");
    assert_eq!(table.symbols(), ["main", "scan", "parse", "render"]);
    assert_eq!(table.period, 1000);
    assert_eq!(profile.table("--percent-limit 30 --no-children").symbols(), ["scan"]);
}

#[test]
fn a_symbol_filter_chooses_rows_and_not_leaves() {
    assert_eq!(call_tree().profile().table("-S render").children_by("symbol"), [("render", 380)]);
}

#[test]
fn a_symbol_filter_takes_the_label_the_plain_name_or_the_raw_name() {
    let mut scene = Scene::new();
    let names = ["_ZN4json5parseEi", "_ZN4json5parseEd", "other"];
    let app = scene.launch_with(&names);
    for (bit, name) in names.into_iter().enumerate() {
        scene.push(APP.at(10).sample(app.at(name)).period(1 << bit));
    }
    for (name, period) in [("json::parse(int)", 1), ("json::parse", 3), ("_ZN4json5parseEd", 2)] {
        assert_eq!(scene.profile().functions(&format!("-S {name}")).total(), period, "{name}");
    }
}
