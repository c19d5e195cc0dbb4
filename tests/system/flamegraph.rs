//! A flame graph's script, in headless Chromium.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::support::synthetic::recorded;
use crate::support::{Outcome, Profile};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --allow-file-access-from-files --user-data-dir=browser --dump-dom";

/// Draws the graph, opens it, and gives the value of each of `steps`, which use the functions of the harness.
fn browse(profile: &Profile, flags: &str, steps: &[&str]) -> Vec<Value> {
    profile.subcommand("flamegraph", flags).success();
    let sandbox = &profile.sandbox;
    sandbox.write("harness.html", include_str!("programs/flamegraph.html"));
    sandbox.write("steps.js", format!("const steps = () => [{}];", steps.join(", ")));
    let mut chromium = sandbox.command("chromium");
    let is_root = sandbox.path("home").metadata().unwrap().uid() == 0;
    chromium.args(FLAGS.split_whitespace()).args(is_root.then_some("--no-sandbox"));
    let page =
        Outcome::of(chromium.arg(format!("file://{}", sandbox.absolute("harness.html")))).success().stdout;
    let result = page.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>")).unwrap().0;
    let result = result.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    serde_json::from_str(&result).unwrap_or_else(|_| panic!("the page says: {result}"))
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_zooms_and_a_caller_or_escape_zooms_out() {
    let profile =
        recorded(&[("main;parse", 900), ("main;render;draw", 75), ("main;render;blend_pixels", 25)]);
    let steps = [
        "seen()",
        "click('render')",
        "click('draw')",
        "click('render')",
        "press('Escape')",
        "click('draw')",
        "reset()",
    ];
    let seen = browse(&profile, "--width 1024", &steps);
    let whole = json!([
        ["all", 12, 1000],
        ["main", 12, 1000],
        ["parse", 12, 900],
        ["render", 912, 100],
        ["draw", 912, 75],
        ["", 987, 25]
    ]);
    let render = json!([
        ["all", 12, 1000],
        ["main", 12, 1000],
        ["render", 12, 1000],
        ["draw", 12, 750],
        ["blend_pixels", 762, 250]
    ]);
    let draw = json!([["all", 12, 1000], ["main", 12, 1000], ["render", 12, 1000], ["draw", 12, 1000]]);
    assert_eq!(seen.iter().collect::<Vec<_>>(), [&whole, &render, &draw, &render, &whole, &draw, &whole]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_search_counts_each_stack_once_and_owns_up_to_narrow_frames() {
    let stacks = [
        ("main;walk;walk;walk", 3000),
        ("main;load;walk", 1000),
        ("main;load;operator[]", 5995),
        ("main;tiny", 5),
    ];
    let steps = [
        "search('walk')",
        "search('^(WALK|load)$')",
        "search('walk|load')",
        "search('operator[')",
        "search('ma')",
        "search('')",
    ];
    let unseen = " Up to 0.05% more may be in frames too narrow to draw.";
    let expected = [
        json!([4, format!("Matched 40.00%.{unseen}")]),
        json!([1, format!("Matched 69.95%.{unseen}")]),
        json!([5, format!("Matched 99.95%.{unseen}")]),
        json!([1, format!("Matched 59.95%.{unseen}")]),
        json!([1, "Matched 100.00%."]),
        json!([0, ""]),
    ];
    assert_eq!(browse(&recorded(&stacks), "--min-width 1", &steps), expected);
}

#[test]
#[ignore = "needs Chromium"]
fn a_tooltip_has_the_whole_name_as_text() {
    let name = format!("<img src=x onerror=alert(1)>{}", "long".repeat(30));
    let steps =
        ["hover('<img')", "click('<img').length", "count('img')", "press('/') && focused()", "seen()[0]"];
    let seen = browse(&recorded(&[(&name, 2_000_000)]), "", &steps);
    let tooltip = format!("{name} in app\n100.00%, 2.00 ms, 1 sample; Self 100.00%");
    // Without --width, it fills the harness's 1,424 pixels.
    assert_eq!(seen, [json!(tooltip), json!(2), json!(0), json!("search"), json!(["all", 12, 1400])]);
}

#[test]
#[ignore = "needs Chromium"]
fn what_vanished_zooms_and_is_searched_apart() {
    let old = recorded(&[("main;read_new", 750), ("main;read_old", 250)]);
    old.subcommand("export", "--format pprof -o old.pb.gz").success();
    let flags = format!("--width 1286 --base {}", old.sandbox.absolute("old.pb.gz"));
    let steps = ["seen().at(-1)", "search('read')", "click('read_old')"];
    let expected = [
        json!(["read_old", 1024, 250]),
        json!([2, "Matched 100.00%. Vanished: 25.00% of the base."]),
        json!([["vanished", 12, 1262], ["main", 12, 1262], ["read_old", 12, 1262]]),
    ];
    assert_eq!(browse(&recorded(&[("main;read_new", 500)]), &flags, &steps), expected);
}
