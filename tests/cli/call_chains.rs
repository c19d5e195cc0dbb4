//! Recorded chains, and the Children that follow from them.

use perfread_synth::{Elf, context};

use crate::support::synthetic::{APP, BASE, Scene, call_tree};

#[test]
fn children_adds_up_everything_below_and_orders_the_rows() {
    let table = call_tree().profile().table("");
    assert_eq!(table.symbols(), ["main", "scan", "parse", "render", "draw", "rare"]);
    assert_eq!(table.children_by("symbol").weights(), [3, 177, 380, 550, 600, 1000]);
    assert_eq!(
        table.self_by("symbol"),
        [("main", 70), ("scan", 600), ("parse", 150), ("draw", 177), ("rare", 3)]
    );
    assert_eq!((table.name.as_str(), table.samples, table.period), ("cpu-clock", 6, 1000));
}

#[test]
fn no_children_lists_only_what_has_self() {
    let table = call_tree().profile().table("--no-children");
    assert_eq!(table.symbols(), ["scan", "draw", "parse", "main", "rare"]);
    assert!(table.rows.iter().all(|row| row.get("children_period").is_none()));
}

#[test]
fn recursion_counts_once() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "even", "odd"]);
    scene.push(APP.at(10).stack(&app.frames("main;even;odd;even;odd;even")).period(5));
    scene.push(APP.at(11).stack(&app.frames("main;even;even")).period(2));
    assert_eq!(scene.profile().table("").children_by("symbol"), [("main", 7), ("even", 7), ("odd", 5)]);
}

#[test]
fn an_object_counts_once_when_it_is_the_key() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "compare"]);
    let library = scene.install("/lib/libsort.so", 0x7f00_0000_0000, Elf::with_functions(&["sort"]));
    scene.push(APP.at(3).mmap(library.mapping()));
    scene.push(APP.at(10).stack(&[app.at("main"), library.at("sort"), app.at("compare")]).period(3));
    scene.push(APP.at(11).stack(&[app.at("main")]).period(1));
    assert_eq!(scene.profile().table("-s dso").children_by("dso"), [("app", 4), ("libsort.so", 3)]);
}

#[test]
fn return_addresses_are_looked_up_one_byte_earlier_and_the_leaf_is_not() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["ends_in_a_call", "next"]);
    let boundary = BASE + app.elf.offset_of("next");
    scene.push(APP.at(10).stack(&[boundary, boundary]));
    assert_eq!(scene.profile().stacks(""), [("ends_in_a_call;next", 1)]);
}

#[test]
fn the_walk_goes_on_past_a_junk_address() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "work"]);
    scene.push(APP.at(10).stack(&[app.at("main"), 0xdead_0000, app.at("work")]));
    scene.profile().stacks("").assert_one_with(&["main;0x", ";work"], 100);
}

#[test]
fn a_guest_marker_drops_the_chain_but_not_the_sample() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "work"]);
    scene.push(APP.at(10).stack(&[app.at("main"), context::GUEST, app.at("work")]));
    assert_eq!(scene.profile().table("").children_by("symbol"), [("work", 1)]);
}

fn chain_of_depth(depth: usize, kernel_limit: u16) -> Scene {
    let mut scene = Scene::new();
    scene.recording.header.events[0].max_stack = kernel_limit;
    let app = scene.launch_with(&["main", "recurse", "work"]);
    scene.push(APP.at(10).stack(&app.frames(&format!("main;{}work", "recurse;".repeat(depth - 2)))));
    scene
}

#[test]
fn stacks_are_not_cut_at_127_frames() {
    let expected = format!("main;{}work", "recurse;".repeat(298));
    assert_eq!(chain_of_depth(300, 1024).profile().stacks(""), [(expected.as_str(), 1)]);
}

#[test]
fn a_chain_is_truncated_only_at_the_kernels_limit() {
    let truncated =
        |depth| chain_of_depth(depth, 127).profile().table("").children_by("symbol").get("[truncated]");
    assert_eq!([truncated(126), truncated(127)], [0, 1]);
}

#[test]
fn max_stack_keeps_the_leaf_end() {
    let children = chain_of_depth(5, 127).profile().table("--max-stack 2").children_by("symbol");
    assert_eq!(children.filter(|name| name != "[truncated]"), [("recurse", 1), ("work", 1)]);
}
