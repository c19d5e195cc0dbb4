//! Files that may stand for the recorded binary or kernel, and files that must not.

use std::fs;

use perfread_synth::{BuildId, Elf, Mapping, Mode, Symbol, Thread};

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

#[test]
fn the_cached_vdso_names_its_code() {
    let elf = Elf::with_functions(&["recorded_clock"]).build_id(&[0xab; 20]);
    let scene = sampled_in(elf.mapping("[vdso]", BASE));
    scene.sandbox.write(&format!("symfs/.debug/.build-id/ab/{}/vdso", "ab".repeat(19)), elf.to_bytes());
    assert_eq!(scene.profile().functions(""), [("recorded_clock", 1)]);
}

const LINKED_KERNEL: u64 = 0xffff_ffff_8100_0000;
const KALLSYMS: &str = "ffffffff81000000 T _text\nffffffff81000100 T listed\nffffffff81000200 T _etext\n";

/// One sample, 0x108 bytes into a kernel with the build id abab… that was moved at boot.
fn sampled_in_the_kernel() -> Scene {
    let (mut scene, text) = (Scene::new(), LINKED_KERNEL + 0x20_0000);
    let entry = BuildId { path: "[kernel.kallsyms]".into(), id: vec![0xab; 20], mode: Mode::Kernel };
    scene.recording.header.build_ids.push(entry);
    scene.push(Thread::KERNEL.at(0).old_mmap(Mapping::kernel(text, 0x200)));
    scene.push(APP.at(10).stack(&[]).in_kernel(&[text + 0x108]));
    scene
}

#[test]
fn the_cached_symbol_list_names_the_kernel_unless_it_is_all_zero() {
    let (scene, cached) =
        (sampled_in_the_kernel(), format!("symfs/.debug/.build-id/ab/{}/kallsyms", "ab".repeat(19)));
    scene.sandbox.write(&cached, KALLSYMS);
    assert_eq!(scene.profile().functions(""), [("listed", 1)]);
    scene
        .sandbox
        .write(&cached, ["_text", "listed", "_etext"].map(|name| format!("{:016} T {name}\n", 0)).concat());
    scene.profile().functions("").assert_one_with(&["0x"], 100);
    scene.profile().report("").assert_warns_of("kptr_restrict");
}

#[test]
fn a_kernel_image_is_used_only_if_it_is_the_recorded_build() {
    let scene = sampled_in_the_kernel();
    let symbols = [Symbol::label("_text", Elf::TEXT), Symbol::function("in_image", Elf::TEXT + 0x100, 0x100)];
    let image = Elf { link_address: LINKED_KERNEL - Elf::TEXT, ..Elf::new(symbols) };
    scene.sandbox.write("right", image.clone().build_id(&[0xab; 20]).to_bytes());
    scene.sandbox.write("wrong", image.build_id(&[0xcd; 20]).to_bytes());
    scene.sandbox.write("kallsyms", KALLSYMS);
    let profile = scene.profile();
    assert_eq!(profile.functions("-k right"), [("in_image", 1)]);
    assert_eq!(profile.functions("-k wrong --kallsyms kallsyms"), [("listed", 1)]);
    for flags in ["-k wrong", "-k wrong --kallsyms kallsyms"] {
        profile.report(flags).assert_warns_of("wrong has another build id");
    }
}
