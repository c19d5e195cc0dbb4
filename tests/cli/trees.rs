//! `--tree`, `--callers` and the stack transforms, on stacks whose weights are chosen here.

use crate::support::synthetic::{APP, Scene, call_tree};
use crate::support::{Counts, Profile};

fn lines(profile: &Profile, flags: &str) -> Vec<String> {
    let text = profile.text(&format!("-q {flags}"));
    text.lines().map(str::trim_start).filter(|line| !line.is_empty()).map(String::from).collect()
}

/// Each stack weighs a power of two.
fn recursive() -> Profile {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "walk", "visit", "alloc"]);
    let stacks = ["main;walk;walk;walk;alloc", "main;walk;visit;walk", "main;alloc", "main;visit"];
    for (bit, stack) in stacks.into_iter().enumerate() {
        scene.push(APP.at(10).stack(&app.frames(stack)).period(1 << bit));
    }
    scene.profile()
}

#[test]
fn the_top_down_tree_says_what_the_threshold_hid() {
    let profile = call_tree().profile();
    let expected = [
        "100.00%     7.00%  main",
        "55.00%    15.00%  ├ parse",
        "40.00%    40.00%  │ └ scan",
        "38.00%     0.00%  └ render",
        "20.00%    20.00%    ├ scan",
        "17.70%    17.70%    └ draw",
    ];
    assert_eq!(lines(&profile, "--tree"), expected);
    assert!(profile.text("--tree").contains("# 0.30% goes on in branches below the threshold"));
    assert_eq!(lines(&profile, "--tree --percent-limit 0").last().unwrap(), "0.30%     0.30%    └ rare");
}

#[test]
fn the_bottom_up_tree_folds_runs_and_can_count_samples() {
    let expected = [
        "60.00%             2  scan",
        "40.00%             1  ├ parse ← main",
        "20.00%             1  └ render ← main",
        "17.70%             1  draw ← render ← main",
        "15.00%             1  parse ← main",
        "7.00%             1  main",
    ];
    assert_eq!(lines(&call_tree().profile(), "--tree --no-children -n"), expected);
}

#[test]
fn each_thread_can_have_a_tree() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "work"]);
    scene.push(APP.at(3).fork(APP.sibling(101)));
    scene.push(APP.at(10).stack(&app.frames("main")).period(1));
    scene.push(APP.sibling(101).at(10).stack(&app.frames("work;work;work")).period(3));
    let expected = [
        "# tid 101:app: 75.00%",
        "75.00%    75.00%  work ×3",
        "# tid 100:app: 25.00%",
        "25.00%    25.00%  main",
    ];
    assert_eq!(lines(&scene.profile(), "--tree -s tid"), expected);
}

#[test]
fn callers_and_callees_have_their_shares() {
    let expected = [
        "render  (app): 38.00% total, 0.00% self",
        "Of all  Of total  Callers",
        "38.00%   100.00%  main  (app)",
        "Of all  Of total  Callees",
        "20.00%    52.63%  scan  (app)",
        "17.70%    46.58%  draw  (app)",
        "0.30%     0.79%  rare  (app)",
    ];
    assert_eq!(lines(&call_tree().profile(), "--callers ^render$"), expected);
}

#[test]
fn a_recursive_call_counts_once_in_a_sample() {
    let expected = [
        ("function walk", 3),
        ("caller main", 3),
        ("caller visit", 2),
        ("caller walk", 1),
        ("callee visit", 2),
        ("callee walk", 1),
        ("callee alloc", 1),
    ];
    assert_eq!(recursive().table("--callers walk").children_by("role,symbol"), expected);
}

#[test]
fn transforms_act_alike_in_report_and_script() {
    let profile = recursive();
    let cases: [(&str, &[(&str, u64)]); 9] = [
        ("--focus alloc", &[("main;walk;walk;walk;alloc", 1), ("main;alloc", 4)]),
        ("--focus walk --focus visit", &[("main;walk;visit;walk", 2)]),
        ("--ignore walk", &[("main;alloc", 4), ("main;visit", 8)]),
        ("--hide walk", &[("main;alloc", 5), ("main;visit", 10)]),
        ("--hide alloc --ignore visit", &[("main;walk;walk;walk", 1), ("main", 4)]),
        ("--root walk", &[("walk;walk;walk;alloc", 1), ("walk;visit;walk", 2)]),
        ("--ignore-callees walk", &[("main;walk", 3), ("main;alloc", 4), ("main;visit", 8)]),
        ("--collapse-recursion --focus walk", &[("main;walk;alloc", 1), ("main;walk;visit;walk", 2)]),
        ("--collapse-recursion --hide visit --root walk", &[("walk;alloc", 1), ("walk", 2)]),
    ];
    for (flags, stacks) in cases {
        let expected: Counts = stacks.iter().copied().collect();
        let folded = profile.text(&format!("--no-children -g folded,0,caller,period {flags}"));
        assert_eq!(Counts::from_folded(&folded), expected, "report {flags}");
        assert_eq!(profile.script_stacks(flags), expected, "script {flags}");
        let flat = profile.table(&format!("--no-children -g none {flags}"));
        assert_eq!((flat.self_by("symbol"), flat.period), (expected.leaves(), 15), "a flat report {flags}");
    }
}

#[test]
fn a_pattern_that_matches_nothing_lists_functions() {
    for flag in ["--focus", "--ignore", "--hide", "--root", "--ignore-callees", "--callers"] {
        assert!(
            recursive()
                .report(&format!("{flag} absent"))
                .assert_warns_of("matches nothing")
                .contains("visit")
        );
    }
}
