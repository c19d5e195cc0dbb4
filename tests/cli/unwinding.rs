//! Stacks that are rebuilt from registers and a copy of the stack.

use perfread_synth::{Event, x86_64};

use crate::support::Profile;
use crate::support::synthetic::{APP, Scene};

const STACK: u64 = 0x7ffd_0000_0000;

#[test]
fn a_signal_handler_has_the_interrupted_callers() {
    let stacks = Profile::fixture("signal").stacks("").starting_at("main");
    stacks.assert_one_with(&["main;interrupted;", ";on_signal;work"], 100);
}

#[test]
fn a_realigned_frame_has_its_callers() {
    Profile::fixture("realigned")
        .stacks("")
        .starting_at("main")
        .assert_shares(&[("main;realigned;work", 100)]);
}

#[test]
fn only_stacks_that_outgrow_their_copy_hang_under_truncated() {
    let stacks = Profile::fixture("short-stack").stacks("");
    stacks.assert_one_with(&["[truncated];descend;", ";descend;work"], 50);
    stacks.assert_one_with(&["_start;", ";main;work"], 50);
    assert_eq!(stacks.containing("[truncated]"), stacks.containing("descend"));
}

#[test]
fn one_warning_gives_the_truncated_share_and_the_remedy() {
    let profile = Profile::fixture("short-stack");
    let report = profile.report("");
    assert!(report.assert_warns_of("--call-graph").contains('%'));
    assert_eq!(report.warnings.len(), 1);

    let table = report.into_table();
    assert_eq!(table.children_by("symbol").get("[truncated]"), table.children_by("symbol").get("descend"));
    assert_eq!(table.self_by("symbol").get("[truncated]"), 0);

    profile.run("--stdio").success().complains_of("--call-graph");
    assert_eq!(profile.run("--stdio -q").success().stderr, "");
}

fn stack_bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn frame_pointers_serve_where_there_are_no_rules() {
    let mut scene = Scene::of_events([Event::cpu_clock().with_stack_copies(64)]);
    let app = scene.launch_with(&["main", "parse", "scan"]);
    let stack = stack_bytes(&[0, 0, STACK + 32, app.at("parse"), STACK + 48, app.at("main"), 0, 0]);
    let registers = [(x86_64::IP, app.at("scan")), (x86_64::SP, STACK), (x86_64::BP, STACK + 16)];
    let mut sample = APP.at(10).sample(app.at("scan")).user_state(&registers, &stack);
    sample.chain.clear();
    scene.push(sample);
    assert_eq!(scene.profile().stacks("").starting_at("main"), [("main;parse;scan", 1)]);
}

#[test]
fn a_frame_pointer_that_points_at_itself_ends_the_stack() {
    let mut scene = Scene::of_events([Event::cpu_clock().with_stack_copies(64)]);
    let app = scene.launch_with(&["parse", "scan"]);
    let registers = [(x86_64::IP, app.at("scan")), (x86_64::SP, STACK), (x86_64::BP, STACK)];
    let mut sample =
        APP.at(10).sample(app.at("scan")).user_state(&registers, &stack_bytes(&[STACK, app.at("parse")]));
    sample.chain.clear();
    scene.push(sample);
    let stacks = scene.profile().stacks("");
    stacks.assert_one_with(&["[truncated];", "scan"], 100);
    assert_eq!(stacks.containing("parse;parse;parse"), []);
}

#[test]
fn a_sample_without_registers_still_counts_as_self() {
    let mut scene = Scene::of_events([Event::cpu_clock().with_stack_copies(64)]);
    let app = scene.launch_with(&["scan"]);
    let mut sample = APP.at(10).sample(app.at("scan"));
    sample.chain.clear();
    scene.push(sample);
    assert_eq!(scene.profile().table("").self_by("symbol"), [("scan", 1)]);
}
