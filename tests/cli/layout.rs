//! The text of `report --stdio`. Each snapshot is what perf 7.3 prints for the same recording and flags.

use std::fs;
use std::path::Path;

use crate::support::synthetic::call_tree;

/// Leaves out trailing spaces, and the advice that perf puts before and after its tables.
fn table_lines(report: &str) -> String {
    let mut lines: Vec<&str> = report.lines().map(str::trim_end).collect();
    lines.drain(..lines.iter().position(|line| line.starts_with("# Total Lost")).unwrap_or(0));
    while lines.pop_if(|line| line.is_empty() || line.starts_with('#')).is_some() {}
    lines.join("\n") + "\n"
}

#[track_caller]
fn assert_layout(snapshot: &str, flags: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/snapshots/{snapshot}.txt"));
    let actual = table_lines(&call_tree().profile().text(flags));
    let expected = fs::read_to_string(path).unwrap();
    assert!(actual == expected, "report --stdio {flags} printed\n{actual}\ninstead of\n{expected}");
}

#[test]
fn top_down_is_the_default() {
    assert_layout("top-down", "");
}

#[test]
fn bottom_up() {
    assert_layout("bottom-up", "--no-children");
}

#[test]
fn children_with_callers_below() {
    assert_layout("children-callee", "-g callee");
}

#[test]
fn self_with_stacks_from_the_root() {
    assert_layout("self-caller", "--no-children -g caller");
}

#[test]
fn sample_counts_and_threads() {
    assert_layout("counts", "-n -g none -s pid,dso,sym");
}

#[test]
fn sorting_by_symbol_leaves_out_the_first_frame() {
    assert_layout("by-symbol", "--no-children -s sym");
}

#[test]
fn a_percent_limit_prunes_rows_and_branches() {
    assert_layout("percent-limit", "--percent-limit 19");
}

#[test]
fn quiet_folded_stacks() {
    assert_layout("folded", "-q --no-children -g folded,0,caller,period");
}

#[test]
fn a_single_command_moves_from_its_column_to_the_top() {
    let text = call_tree().profile().text("--comms app");
    assert!(text.contains("# comm: app\n") && !text.contains("Command"), "{text}");
}

#[test]
fn a_pipe_gets_plain_text_without_asking() {
    let profile = call_tree().profile();
    let text = profile.run("").success().stdout;
    assert_eq!(text, profile.text(""));
    assert!(text.contains("[.] scan") && !text.contains('\x1b'));
}

#[test]
fn the_input_defaults_to_perf_data_and_the_output_can_be_a_file() {
    let profile = call_tree().profile();
    assert_eq!(profile.sandbox.perfread("report --stdio --symfs symfs -o report.txt").success().stdout, "");
    assert_eq!(fs::read_to_string(profile.sandbox.path("report.txt")).unwrap(), profile.text(""));
}
