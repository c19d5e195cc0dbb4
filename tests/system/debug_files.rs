//! Every way of keeping symbols and DWARF apart from the code.

use perfread_synth::Mapping;

use crate::support::synthetic::{APP, Scene};
use crate::support::{Counts, Outcome, Profile};
use crate::workshop::Workshop;

const STRIP: &str = "objcopy --only-keep-debug program kept.debug && strip program";

fn shell(workshop: &Workshop, script: &str) {
    Outcome::of(workshop.sandbox.command("sh").args(["-ec", script])).success();
}

/// Self by function, with inlined ones as rows of their own.
fn functions(profile: &Profile, flags: &str) -> Counts {
    profile.table(&format!("--trust-binaries --self inlined -d program -s symbol {flags}")).self_by("symbol")
}

/// Records a build, then checks that `rearrange` changes no name. Returns the names.
fn assert_same_after(build_flags: &str, rearrange: &str, flags: &str) -> (Workshop, Profile, Counts) {
    let workshop = Workshop::build(&format!("gcc -O2 -g {build_flags} inlining.c"));
    let profile = workshop.record("--all-user");
    let before = functions(&profile, "");
    assert_ne!(
        before,
        profile.table("--no-inline -d program -s symbol").self_by("symbol"),
        "nothing is inlined"
    );
    shell(&workshop, rearrange);
    assert_eq!(functions(&profile, flags), before, "{rearrange}");
    (workshop, profile, before)
}

#[test]
#[ignore = "needs perf"]
fn a_debug_link_without_a_build_id_needs_its_checksum() {
    let link = format!("{STRIP} && objcopy --add-gnu-debuglink=kept.debug program");
    let (workshop, profile, _) = assert_same_after("-Wl,--build-id=none", &link, "");
    shell(&workshop, "echo >>kept.debug");
    assert!(functions(&profile, "").names().iter().all(|name| name.contains("0x")));
    assert!(workshop.sandbox.perfread("doctor --trust-binaries").success().stdout.contains("checksum"));
}

#[test]
#[ignore = "needs perf"]
fn sections_may_be_compressed() {
    for method in ["zlib-gabi", "zlib-gnu", "zstd"] {
        assert_same_after("", &format!("objcopy --compress-debug-sections={method} program"), "");
    }
}

#[test]
#[ignore = "needs perf"]
fn split_dwarf_is_found_in_dwo_and_dwp_files() {
    assert_same_after("-gsplit-dwarf", "mkdir moved && mv *.dwo moved", "--debug-dir moved");
    assert_same_after("-gsplit-dwarf -gdwarf-4", "dwp -e program && rm *.dwo", "");
}

#[test]
#[ignore = "needs perf and dwz"]
fn a_dwz_file_is_followed() {
    assert_same_after("", "cp program twin && dwz -m shared.debug program twin && test -s shared.debug", "");
}

#[test]
#[ignore = "needs perf and xz"]
fn mini_debug_info_names_a_stripped_binary() {
    let workshop = Workshop::build("gcc -O2 calls.c");
    let profile = workshop.record("--all-user");
    shell(
        &workshop,
        &format!("{STRIP} && xz kept.debug && objcopy --add-section .gnu_debugdata=kept.debug.xz program"),
    );
    profile.functions("").assert_shares(&[("scan", 75), ("render", 25)]);
}

#[test]
#[ignore = "needs root, to give a file away"]
fn another_users_perf_map_needs_force() {
    const NOBODY: u32 = 65_534;
    let mut scene = Scene::new();
    scene.push(APP.at(2).mmap(Mapping::new("//anon", 0x1000, 0x1000)));
    scene.push(APP.at(10).sample(0x1008));
    scene.sandbox.write("symfs/tmp/perf-100.map", "1000 100 planted\n");
    std::os::unix::fs::chown(scene.sandbox.path("symfs/tmp/perf-100.map"), Some(NOBODY), None).unwrap();
    assert_eq!(scene.profile().functions("").get("planted"), 0);
    assert!(scene.profile().report("").assert_warns_of("another user").contains("--force"));
    assert_eq!(scene.profile().functions("--force"), [("planted", 1)]);
}
