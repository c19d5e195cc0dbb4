//! Assembled programs in MLton's layouts: the labels of old releases, and each way in which an index travels today.

use perfread_synth::Mapping;

use crate::support::Profile;
use crate::support::synthetic::{APP, Scene};

const OUTER: &str = "<main>;outer [a.sml:3]";
const INNER: &str = "<main>;outer [a.sml:3];outer.cold [a.sml:5]";
const HELPER: &str = "helper [b.sml:7]";
const LINKINGS: [&str; 2] = ["-pie", "-no-pie"];

/// Builds the program, and records a sample at each place, on a thread of that name.
fn assembled(flags: &str, places: &[&str]) -> Profile {
    const BASE: u64 = 0x40_0000;
    let mut scene = Scene::new();
    scene.sandbox.write("tables.c", include_str!("programs/mlton_tables.c"));
    scene.sandbox.write("code.S", include_str!("programs/mlton_code.S"));
    scene.sandbox.run(&format!("cc {flags} -nostdlib -e MLton_jumpToSML tables.c code.S -o symfs/app"));
    let symbols = scene.sandbox.run("nm symfs/app");
    scene.push(APP.at(1).mmap(Mapping::new("/app", BASE, 0x4000)));
    for (place, time) in places.iter().zip((2..).step_by(2)) {
        let line = symbols.lines().find(|line| line.ends_with(&format!(" {place}"))).unwrap();
        let offset = u64::from_str_radix(&line[..16], 16).unwrap() % BASE;
        scene.push(APP.at(time).rename(&format!("t{}", time / 2 - 1)));
        scene.push(APP.at(time + 1).stack(&[BASE + offset]));
    }
    scene.profile()
}

#[track_caller]
fn assert_stacks(flags: &str, expected: &[(&str, &str)]) {
    let profile = assembled(flags, &expected.iter().map(|(place, _)| *place).collect::<Vec<_>>());
    let folded = profile.export("folded", "");
    for (index, (place, stack)) in expected.iter().enumerate() {
        let found = folded.lines().find_map(|line| line.strip_prefix(&format!("t{index};")));
        assert_eq!(found.unwrap().rsplit_once(' ').unwrap().0, *stack, "{place} with {flags}");
    }
}

#[test]
fn an_address_takes_the_sequence_of_the_last_label_at_or_below_it() {
    for table in ["sourceLabels", "profileLabelInfos"] {
        for linking in LINKINGS {
            let expected = [
                ("at_before_labels", "main_0"),
                ("at_main", "<main>"),
                ("at_outer", OUTER),
                ("at_inner", INNER),
                ("at_helper", HELPER),
                ("at_after_labels", "MLtonProfile3"),
                ("helper", "helper"),
            ];
            assert_stacks(&format!("-DLABELS={table} {linking}"), &expected);
        }
    }
}

#[test]
fn source_map_prints_each_label_with_its_sequence() {
    let sandbox = assembled("-DLABELS=sourceLabels -pie", &[]).sandbox;
    let json = sandbox.perfread("source-map symfs/app --format json").success().stdout;
    let map: serde_json::Value = serde_json::from_str(&json).unwrap();
    let describe = |range: &serde_json::Value| {
        let frames = range["chains"][0].as_array()?.iter();
        let frames: Vec<_> =
            frames.map(|it| format!("{} {} {}", it["function"], it["file"], it["line"])).collect();
        Some(format!("{}: {}", range["label"], frames.join(", ")).replace('"', "").replace(" null", ""))
    };
    let mut labels: Vec<_> = map["ranges"].as_array().unwrap().iter().filter_map(describe).collect();
    labels.dedup();
    let expected = [
        "MLtonProfile2: <main>",
        "MLtonProfile4: outer src/a.sml 3, <main>",
        "MLtonProfile1: outer.cold src/a.sml 5, outer src/a.sml 3, <main>",
        "MLtonProfile0: helper b.sml 7",
        "MLtonProfile3: <unknown>",
    ];
    assert_eq!(labels, expected);
}

#[test]
fn an_index_is_carried_along_jumps_to_the_next_store() {
    for linking in LINKINGS {
        let expected = [
            ("at_entry", "<main>"),
            ("at_before_store", "<main>"),
            ("at_other_field", OUTER),
            ("at_first_case", OUTER),
            ("at_second_case", OUTER),
            ("at_copies", INNER),
            ("at_return", OUTER),
            ("at_callee_entry", HELPER),
        ];
        assert_stacks(linking, &expected);
    }
}

#[test]
fn code_that_two_sequences_reach_names_both() {
    assert_stacks("-pie", &[("at_either", "<main>;outer [a.sml:3] | outer.cold [a.sml:5]")]);
    let text = assembled("-pie", &[]).sandbox.perfread("source-map symfs/app at_either").success().stdout;
    assert!(text.contains("    <main>\n  or\n    outer.cold at src/a.sml:5\n"), "{text}");
}

#[test]
fn code_whose_sequence_is_unknown_or_damaged_keeps_its_symbol() {
    let places = ["at_missing_source", "at_huge_sequence", "at_computed_index", "at_unreached"];
    assert_stacks("-pie", &places.map(|place| (place, "main_0")));
}
