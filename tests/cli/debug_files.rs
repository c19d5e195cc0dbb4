//! Recorded paths that lead to something other than the recorded file.

use std::fs;

use perfread_synth::{Elf, Mapping};

use crate::support::synthetic::{APP, BASE, Scene};

fn sampled_in(mapping: Mapping) -> Scene {
    let mut scene = Scene::new();
    scene.push(APP.at(2).mmap(mapping));
    scene.push(APP.at(10).sample(BASE + Elf::TEXT + 8));
    scene
}

#[test]
fn only_regular_files_are_opened() {
    let scene = sampled_in(Mapping::new("/app", BASE, 0x2000));
    scene.sandbox.run("mkfifo symfs/app");
    scene.profile().report("").assert_warns_of("not a regular file");
    fs::remove_file(scene.sandbox.path("symfs/app")).unwrap();
    fs::create_dir(scene.sandbox.path("symfs/app")).unwrap();
    scene.profile().report("").assert_warns_of("not a regular file");
}

#[test]
fn a_file_in_the_place_of_a_deleted_one_needs_its_build_id() {
    let elf = Elf::with_functions(&["hot"]).build_id(&[7; 20]);
    for has_id in [true, false] {
        let mut scene = Scene::new();
        scene.sandbox.write("app", elf.to_bytes());
        let mapping = elf.mapping(&format!("{} (deleted)", scene.sandbox.absolute("app")), BASE);
        scene.push(
            APP.at(2).mmap(Mapping { build_id: mapping.build_id.clone().filter(|_| has_id), ..mapping }),
        );
        scene.push(APP.at(10).sample(BASE + Elf::TEXT + 8));
        assert_eq!(scene.profile_without_symfs().functions("").get("hot"), u64::from(has_id));
    }
}

#[test]
fn an_empty_file_in_the_debuginfod_cache_is_not_blamed() {
    let scene = sampled_in(Elf::with_functions(&["hot"]).build_id(&[0xab; 20]).mapping("/app", BASE));
    scene.sandbox.write(&format!("home/.cache/debuginfod_client/{}/debuginfo", "ab".repeat(20)), "");
    scene.profile().report("").assert_warns_of("symfs/app was not found");
}
