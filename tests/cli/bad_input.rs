//! Bad files and wrong usage give a clear message and the documented exit status.

use std::fs;

use perfread_synth::{Event, field};

use crate::support::synthetic::{APP, Scene, call_tree};
use crate::support::{Outcome, Profile, Report, Sandbox, testdata};

const FAILED: i32 = 1;
const WRONG_USAGE: i32 = 2;
const DAMAGED: i32 = 3;

#[track_caller]
fn assert_no_crash(outcome: &Outcome, damage: &str) {
    let ended_well =
        matches!(outcome.status, Some(0 | FAILED | DAMAGED)) && !outcome.stderr.contains("panicked");
    assert!(ended_well, "{damage}: {:?}\n{}", outcome.status, outcome.stderr);
    assert!(outcome.status == Some(0) || !outcome.stderr.is_empty(), "{damage}: no message");
}

#[test]
fn a_missing_file_is_named() {
    let sandbox = Sandbox::new();
    sandbox.perfread("report").status(FAILED).complains_of("perf.data");
    sandbox.perfread("report -i absent.data").status(FAILED).complains_of("absent.data");
}

#[test]
fn empty_and_foreign_files_are_refused() {
    let sandbox = Sandbox::new();
    let files = [
        ("nothing", Vec::new()),
        ("notes.txt", "Not a recording.\n".repeat(20).into_bytes()),
        ("program", fs::read(testdata("symfs/fixture/calls")).unwrap()),
        ("magic-alone", b"PERFILE2".to_vec()),
    ];
    for (name, bytes) in files {
        sandbox.write(name, bytes);
        assert_eq!(
            sandbox.perfread(&format!("report -i {name}")).status(FAILED).complains_of(name).stdout,
            ""
        );
    }
    sandbox.perfread("report -i nothing").complains_of("empty");
}

#[test]
fn a_recording_without_samples_says_so() {
    let mut scene = Scene::new();
    scene.launch_with(&["main"]);
    assert_no_crash(&scene.profile().run("--stdio").complains_of("sample"), "no samples");
}

#[test]
fn sorting_by_a_field_that_was_not_recorded_names_the_option_for_it() {
    let mut scene = Scene::of_events([Event::cpu_clock().without(field::CPU)]);
    let app = scene.launch_with(&["main"]);
    scene.push(APP.at(10).stack(&app.frames("main")));
    scene.profile().run("--stdio -s cpu").success().complains_of("--sample-cpu");
}

/// Copies of `original` with one word overwritten or the end cut off, spread over its whole length.
fn damaged_copies(original: &[u8]) -> impl Iterator<Item = (String, Vec<u8>)> {
    let headers = (0..256).step_by(8);
    let rest = (256..original.len() - 8).step_by(original.len() / 40).map(|position| position / 4 * 4);
    headers.chain(rest).enumerate().map(|(index, position)| {
        let mut bytes = original.to_vec();
        match index % 5 {
            0 => bytes.truncate(position),
            1 => bytes[position..][..8].fill(0),
            _ => bytes[position..][..8].fill(0xff),
        }
        (format!("damage {} at byte {position}", index % 5), bytes)
    })
}

#[test]
fn no_damage_to_a_recording_causes_a_crash() {
    for name in ["two-events", "dwarf", "perf7-zstd"] {
        let mut profile = Profile::fixture(name);
        let original = fs::read(&profile.input).unwrap();
        profile.input = profile.sandbox.path("damaged.data");
        for (damage, bytes) in damaged_copies(&original) {
            profile.sandbox.write("damaged.data", bytes);
            assert_no_crash(&profile.run("--stdio"), &format!("{name}, {damage}"));
        }
    }
}

#[test]
fn no_damage_to_a_binary_stops_the_report() {
    let mut profile = Profile::fixture("inlining");
    let samples = profile.table("").samples;
    profile.symfs = Some(profile.sandbox.path("symfs"));
    for (damage, bytes) in damaged_copies(&fs::read(testdata("symfs/fixture/inlining")).unwrap()) {
        profile.sandbox.write("symfs/fixture/inlining", bytes);
        let outcome = profile.run("--format json");
        assert_eq!(outcome.status, Some(0), "{damage}: {}", outcome.stderr);
        assert_eq!(Report::parse(&outcome.stdout).into_table().samples, samples, "{damage}");
    }
}

#[test]
fn wrong_usage_names_the_mistake() {
    let profile = call_tree().profile();
    for flags in
        ["--no-such-flag", "-s nonsense", "-g nonsense", "--tid abc", "--percentage half", "--format xml"]
    {
        let mistake = flags.rsplit(' ').next().unwrap();
        assert_eq!(profile.run(flags).status(WRONG_USAGE).complains_of(mistake).stdout, "");
    }
}

#[test]
fn a_flag_that_only_perf_has_is_an_error() {
    call_tree().profile().run("--gtk").status(WRONG_USAGE).complains_of("--gtk");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let profile = Profile::fixture("ocaml");
    assert_eq!(Outcome::of(profile.command("--stdio").stdout(writer)).success().stderr, "");
}
