//! From an address to a symbol.

use perfread_synth::{Elf, Symbol};

use crate::support::Counts;
use crate::support::synthetic::{APP, BASE, Scene};

/// The rows that one sample at each of these file offsets gives.
fn rows(elf: Elf, offsets: &[u64]) -> Counts {
    let mut scene = Scene::new();
    scene.launch(elf);
    for offset in offsets {
        scene.push(APP.at(10).sample(BASE + offset));
    }
    scene.profile().functions("--granularity symbol --no-demangle")
}

#[test]
fn a_symbol_covers_its_first_and_last_byte() {
    assert_eq!(rows(Elf::with_functions(&["a", "b", "c"]), &[0x1100, 0x11ff]), [("b", 2)]);
}

#[test]
fn a_gap_never_borrows_its_neighbours_name() {
    let elf = Elf::new([Symbol::function("before", 0x1000, 0x10), Symbol::function("after", 0x1100, 0x10)]);
    let rows = rows(elf, &[0x1010, 0x10ff]);
    rows.assert_one_with(&["0x", "1010"], 50);
    rows.assert_one_with(&["0x", "10ff"], 50);
}

#[test]
fn a_symbol_of_size_zero_reaches_to_the_next() {
    let elf = Elf::new([Symbol::function("assembly", 0x1000, 0), Symbol::function("after", 0x1100, 0x10)]);
    assert_eq!(rows(elf, &[0x10ff, 0x1100]), [("assembly", 1), ("after", 1)]);
}

#[test]
fn aliases_are_chosen_as_in_perf() {
    let function = |name| Symbol::function(name, 0x1000, 0x10);
    let contests = [
        (function("sized"), Symbol::function("sized_not_at_all", 0x1000, 0)),
        (function("typed"), Symbol { size: 0x10, ..Symbol::label("typed_not_at_all", 0x1000) }),
        (function("__strong").local(), function("strong").weak()),
        (function("__global"), function("global").local()),
        (function("read"), function("__libc_read")),
        (function("copy_longer"), function("copy")),
    ];
    for (winner, loser) in contests {
        let name = winner.name.clone();
        for pair in [[winner.clone(), loser.clone()], [loser, winner]] {
            assert_eq!(rows(Elf::new(pair), &[0x1004]), [(name.as_str(), 1)]);
        }
    }
}

#[test]
fn dynamic_symbols_serve_when_there_are_no_others() {
    assert_eq!(
        rows(Elf { dynamic_only: true, ..Elf::with_functions(&["exported"]) }, &[0x1004]),
        [("exported", 1)]
    );
}

#[test]
fn lookups_go_by_file_offset_whatever_the_link_address() {
    assert_eq!(
        rows(Elf { link_address: 0x40_0000, ..Elf::with_functions(&["a", "b"]) }, &[0x1104]),
        [("b", 1)]
    );
}

#[test]
fn an_unresolved_address_is_one_row_under_children() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main"]);
    scene.push(APP.at(10).stack(&[app.at("main"), BASE + 0x1800]));
    let table = scene.profile().table("");
    assert_eq!(table.rows.len(), 2, "{table:#?}");
    table.self_by("dso,symbol").assert_one_with(&["app ", "1800"], 100);
}

#[test]
fn an_address_outside_every_mapping_is_in_an_unknown_object() {
    let mut scene = Scene::new();
    scene.launch_with(&["main"]);
    scene.push(APP.at(10).sample(0x1234_5678));
    scene.profile().table("").self_by("dso,symbol").assert_one_with(&["[unknown] 0x", "12345678"], 100);
}
