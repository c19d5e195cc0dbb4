//! Where symbols come from, and when a file must not be trusted.

use std::fs::File;
use std::time::{Duration, SystemTime};

use perfread_synth::{BuildId, Elf, Mapping, Mode};

use crate::support::Profile;
use crate::support::synthetic::{APP, BASE, Scene};

const RECORDED_ID: [u8; 20] = [0xab; 20];

fn recorded() -> Elf {
    Elf::with_functions(&["hot"]).build_id(&RECORDED_ID)
}

fn rebuilt() -> Elf {
    Elf::with_functions(&["added_later"]).build_id(&[0xcd; 20])
}

/// The recorded id, as `.build-id` folders spell it.
fn build_id_path() -> String {
    format!(".build-id/ab/{}", "ab".repeat(19))
}

fn sample_in(scene: &mut Scene, mapping: Mapping) {
    scene.push(APP.at(1).exec("app"));
    scene.push(APP.at(2).mmap(mapping));
    scene.push(APP.at(10).sample(BASE + Elf::TEXT + 8));
}

#[track_caller]
fn assert_unnamed_with_a_warning(profile: &Profile) {
    let report = profile.report("");
    report.assert_warns_of("app");
    report.into_table().self_by("dso,symbol").assert_one_with(&["app ", "0x"], 100);
}

#[test]
fn a_missing_binary_keeps_its_samples() {
    let mut scene = Scene::new();
    sample_in(&mut scene, recorded().mapping("/bin/app", BASE));
    assert_unnamed_with_a_warning(&scene.profile());
}

#[test]
fn a_damaged_binary_keeps_its_samples() {
    let mut scene = Scene::new();
    sample_in(&mut scene, recorded().mapping("/bin/app", BASE));
    scene.sandbox.write("symfs/bin/app", &recorded().to_bytes()[..100]);
    assert_unnamed_with_a_warning(&scene.profile());
}

#[test]
fn the_build_id_of_a_mapping_must_match() {
    let mut scene = Scene::new();
    sample_in(&mut scene, recorded().mapping("/bin/app", BASE));
    scene.install("/bin/app", BASE, recorded());
    assert_eq!(scene.profile().functions(""), [("hot", 1)]);
    scene.install("/bin/app", BASE, rebuilt());
    assert_unnamed_with_a_warning(&scene.profile());
}

#[test]
fn the_build_id_in_the_header_must_match() {
    let mut scene = Scene::new();
    sample_in(&mut scene, Mapping::new("/bin/app", BASE, 0x2000));
    let entry = BuildId { path: "/bin/app".into(), id: RECORDED_ID.into(), mode: Mode::User };
    scene.recording.header.build_ids.push(entry);
    scene.install("/bin/app", BASE, recorded());
    assert_eq!(scene.profile().functions(""), [("hot", 1)]);
    scene.install("/bin/app", BASE, rebuilt());
    assert_unnamed_with_a_warning(&scene.profile());
}

#[test]
fn a_short_build_id_matches() {
    let mut scene = Scene::new();
    let app = scene.launch(Elf::with_functions(&["hot"]).build_id(&[7; 8]));
    scene.push(APP.at(10).sample(app.at("hot")));
    assert_eq!(scene.profile().functions(""), [("hot", 1)]);
}

#[test]
fn the_build_id_cache_stands_in_for_a_rebuilt_binary() {
    for (cache, flags) in [("home/.debug", ""), ("cache", "--buildid-dir cache")] {
        let mut scene = Scene::new();
        let path = scene.sandbox.absolute("app");
        scene.sandbox.write("app", rebuilt().to_bytes());
        scene.sandbox.write(&format!("{cache}/{}/elf", build_id_path()), recorded().to_bytes());
        sample_in(&mut scene, recorded().mapping(&path, BASE));
        assert_eq!(scene.profile_without_symfs().functions(flags), [("hot", 1)], "{cache}");
    }
}

#[test]
fn a_debug_file_names_a_stripped_binary() {
    let by_id = format!("{}.debug", build_id_path());
    let places = [
        (format!("symfs/usr/lib/debug/{by_id}"), ""),
        ("symfs/usr/lib/debug/bin/app.debug".to_owned(), ""),
        (format!("symbols/{by_id}"), "--debug-dir symbols"),
    ];
    for (place, flags) in places {
        let mut scene = Scene::new();
        scene.install("/bin/app", BASE, Elf { symbols: Vec::new(), dynamic_only: true, ..recorded() });
        scene.sandbox.write(&place, recorded().to_bytes());
        sample_in(&mut scene, recorded().mapping("/bin/app", BASE));
        assert_eq!(scene.profile().functions(flags), [("hot", 1)], "{place}");
    }
}

#[test]
fn without_a_build_id_a_binary_newer_than_the_recording_needs_trust() {
    let mut scene = Scene::new();
    let path = scene.sandbox.absolute("app");
    scene.sandbox.write("app", recorded().to_bytes());
    sample_in(&mut scene, Mapping::new(&path, BASE, 0x2000));
    let profile = scene.profile_without_symfs();
    assert_eq!(profile.functions(""), [("hot", 1)]);

    let yesterday = SystemTime::now() - Duration::from_secs(24 * 60 * 60);
    File::options().write(true).open(&profile.input).unwrap().set_modified(yesterday).unwrap();
    assert_unnamed_with_a_warning(&profile);
    assert_eq!(profile.functions("--trust-binaries"), [("hot", 1)]);
}

#[test]
fn two_builds_at_one_path_are_told_apart() {
    let mut scene = Scene::new();
    scene.sandbox.write(&format!("symfs/.debug/{}/elf", build_id_path()), recorded().to_bytes());
    sample_in(&mut scene, recorded().mapping("/bin/app", BASE));
    let new = scene.install("/bin/app", BASE, rebuilt());
    scene.push(APP.at(20).mmap(new.mapping()));
    scene.push(APP.at(21).sample(new.at("added_later")).period(2));
    assert_eq!(scene.profile().functions(""), [("hot", 1), ("added_later", 2)]);
}
