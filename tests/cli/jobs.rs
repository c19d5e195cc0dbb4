//! The number of workers changes no byte of the output.

use perfread_synth::{Elf, Record, Thread};

use crate::support::synthetic::{APP, BASE, Scene};
use crate::support::{Counts, Profile};

#[track_caller]
fn assert_same_for_any_jobs(profile: &Profile) {
    for view in ["--stdio", "--stdio --no-children -s tid,symbol", "--format json"] {
        let serial = profile.run(&format!("{view} -j 1")).success();
        assert!(!serial.stdout.is_empty());
        for jobs in [2, 7] {
            let parallel = profile.run(&format!("{view} -j {jobs}")).success();
            assert!(parallel.stdout == serial.stdout, "{view} -j {jobs} differs from -j 1");
            assert_eq!(parallel.stderr, serial.stderr);
        }
    }
}

#[test]
fn real_recordings() {
    for name in ["ocaml", "ocaml5", "short-stack", "two-events"] {
        assert_same_for_any_jobs(&Profile::fixture(name));
    }
}

/// Megabytes of samples, so that there are many batches, full of ties and of mappings that come a round late.
#[test]
fn a_long_recording_whose_mappings_keep_changing() {
    const ROUNDS: u64 = 120;
    const SAMPLES_PER_ROUND: u64 = 800;
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "left", "right"]);
    let threads = [APP, APP.sibling(101), Thread::main(200), Thread::main(300)];
    for &thread in &threads[1..] {
        scene.push(APP.at(3).fork(thread));
    }
    let names = ["first", "second", "third"];
    let plugins =
        names.map(|name| scene.install(&format!("/lib/{name}.so"), BASE * 2, Elf::with_functions(&[name])));

    for (round, (plugin, name)) in (1..=ROUNDS).zip(plugins.iter().zip(names).cycle()) {
        let start = round * 1000;
        for (index, thread) in (1..=SAMPLES_PER_ROUND).zip(threads.iter().cycle()) {
            let caller = if index <= SAMPLES_PER_ROUND / 2 { "left" } else { "right" };
            let frames = [app.at("main"), app.at(caller), plugin.at(name) + index % 64];
            scene.push(thread.at(start + index).stack(&frames));
        }
        scene.push(Record::round());
        for thread in threads {
            scene.push(thread.at(start).on_cpu(1).mmap(plugin.mapping()));
        }
    }

    let profile = scene.profile();
    let each = ROUNDS * SAMPLES_PER_ROUND / 6;
    let stacks =
        names.iter().flat_map(|name| ["left", "right"].map(|caller| (format!("main;{caller};{name}"), each)));
    assert_eq!(profile.stacks("-j 7"), stacks.collect::<Counts>());
    assert_same_for_any_jobs(&profile);
}
