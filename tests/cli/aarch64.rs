//! Real AArch64 recordings with signed return addresses, and the architectures that cannot be unwound.

use perfread_synth::{Event, x86_64};

use crate::support::synthetic::{APP, Scene};
use crate::support::{Counts, Profile, testdata};

const RECORDINGS: [&str; 2] = ["pac-fp", "pac-dwarf8k"];

fn stacks_from_main(name: &str) -> Counts {
    let profile =
        Profile { symfs: Some(testdata("aarch64/symfs")), ..Profile::fixture(&format!("aarch64/{name}")) };
    profile.stacks("--no-inline").starting_at("main")
}

#[test]
fn a_leaf_gets_its_caller_from_the_link_register() {
    for name in RECORDINGS {
        let stacks = stacks_from_main(name);
        stacks.assert_shares(&[("main;outer;middle;leaf", 25)]);
        stacks.assert_share_of(|stack| stack.ends_with(";worker_a;leaf"), 15);
        stacks.assert_share_of(|stack| stack.ends_with(";worker_b;leaf"), 10);
    }
}

#[test]
fn a_stale_link_register_adds_no_caller() {
    for name in RECORDINGS {
        let ten_deep = format!("main{}", ";recurse".repeat(10));
        stacks_from_main(name).assert_shares(&[(&ten_deep, 10), ("main;inline_host", 10)]);
    }
}

#[test]
fn a_leaf_without_a_binary_keeps_its_caller_in_another_module() {
    for name in RECORDINGS {
        let profile = Profile::fixture(&format!("aarch64/{name}"));
        let arguments = format!("script -i {} -F ip,dso", profile.input.display());
        let script = profile.sandbox.perfread(&arguments).success().stdout;
        let samples = script.split("\n\n").map(|sample| sample.trim().lines().collect::<Vec<_>>());
        let in_vdso: Vec<_> =
            samples.filter(|frames| frames.len() > 1 && frames[0].contains("[vdso]")).collect();
        assert!(in_vdso.len() >= 5, "{name}");
        assert!(in_vdso.iter().all(|frames| frames[1].contains("libc.so.6")), "{in_vdso:#?}");
    }
}

#[test]
fn another_architecture_has_chains_and_is_named_for_its_stack_copies() {
    let mut scene = Scene::new();
    scene.recording.header.arch = "riscv64".into();
    let app = scene.launch_with(&["main", "hot"]);
    scene.push(APP.at(10).stack(&app.frames("main;hot")));
    assert_eq!(scene.profile().stacks(""), [("main;hot", 1)]);

    let mut scene = Scene::of_events([Event::cpu_clock().with_stack_copies(64)]);
    scene.recording.header.arch = "riscv64".into();
    let app = scene.launch_with(&["hot"]);
    let sample = perfread_synth::Sample { chain: Vec::new(), ..APP.at(10).sample(app.at("hot")) };
    scene.push(sample.user_state(&[(x86_64::IP, app.at("hot"))], &[0; 64]));
    scene.profile().report("").assert_warns_of("riscv64");
    assert_eq!(scene.profile().functions(""), [("hot", 1)]);
}
