//! Records take effect in time order, whatever their place in the file.

use fastrand::Rng;
use perfread_synth::{Elf, Record, Thread};

use crate::support::Counts;
use crate::support::synthetic::{APP, BASE, Scene};

#[test]
fn a_mapping_from_another_cpu_applies_to_samples_written_before_it() {
    let mut scene = Scene::new();
    let app = scene.install("/bin/app", BASE, Elf::with_functions(&["work"]));
    scene.push(APP.at(20).sample(app.at("work")));
    scene.push(APP.at(1).on_cpu(1).exec("app"));
    scene.push(APP.at(10).on_cpu(1).mmap(app.mapping()));
    assert_eq!(scene.profile().table("").self_by("comm,symbol"), [("app work", 1)]);
}

#[test]
fn a_record_may_come_one_round_after_the_samples_that_it_precedes() {
    let mut scene = Scene::new();
    let old = scene.launch_with(&["old"]);
    let new = scene.install("/lib/new.so", BASE, Elf::with_functions(&["new"]));
    scene.push(Record::round());
    scene.push(APP.at(10).sample(old.at("old")).period(1));
    scene.push(APP.at(30).sample(new.at("new")).period(2));
    scene.push(Record::round());
    scene.push(APP.at(20).on_cpu(1).mmap(new.mapping()));
    scene.push(Record::round());
    assert_eq!(scene.profile().functions(""), [("old", 1), ("new", 2)]);
}

#[test]
fn a_mapping_does_not_apply_to_earlier_samples_written_after_it() {
    let mut scene = Scene::new();
    let old = scene.launch_with(&["old"]);
    let new = scene.install("/lib/new.so", BASE, Elf::with_functions(&["new"]));
    scene.push(APP.at(20).mmap(new.mapping()));
    scene.push(APP.at(10).on_cpu(1).sample(old.at("old")));
    assert_eq!(scene.profile().functions(""), [("old", 1)]);
}

#[test]
fn equal_times_keep_file_order() {
    let mut scene = Scene::new();
    let old = scene.launch_with(&["old"]);
    let new = scene.install("/lib/new.so", BASE, Elf::with_functions(&["new"]));
    scene.push(APP.at(10).sample(old.at("old")).period(1));
    scene.push(APP.at(10).mmap(new.mapping()));
    scene.push(APP.at(10).sample(new.at("new")).period(2));
    assert_eq!(scene.profile().functions(""), [("old", 1), ("new", 2)]);
}

#[test]
fn time_zero_goes_ahead_of_everything_that_waits() {
    let mut scene = Scene::new();
    let app = scene.install("/bin/app", BASE, Elf::with_functions(&["work"]));
    scene.push(APP.at(10).sample(app.at("work")));
    scene.push(APP.at(0).mmap(app.mapping()));
    assert_eq!(scene.profile().functions(""), [("work", 1)]);
}

#[test]
fn a_sample_that_comes_several_rounds_late_still_counts() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["punctual", "late"]);
    for time in [100, 200, 300] {
        scene.push(APP.at(time).sample(app.at("punctual")));
        scene.push(Record::round());
    }
    scene.push(APP.at(50).sample(app.at("late")));
    assert_eq!(scene.profile().functions(""), [("punctual", 3), ("late", 1)]);
}

#[test]
fn a_file_whose_mappings_have_no_times_is_taken_in_file_order() {
    let mut scene = Scene::new();
    scene.recording.header.events[0].sample_id_all = false;
    let old = scene.launch_with(&["old"]);
    let new = scene.install("/lib/new.so", BASE, Elf::with_functions(&["new"]));
    scene.push(APP.at(30).sample(old.at("old")).period(1));
    scene.push(APP.at(0).mmap(new.mapping()));
    scene.push(APP.at(10).sample(new.at("new")).period(2));
    assert_eq!(scene.profile().functions(""), [("old", 1), ("new", 2)]);
}

/// Two processes whose threads move between CPUs, with new names and code at any moment, some of them equal.
#[test]
fn every_sample_has_the_name_and_the_code_of_its_moment_however_cpus_interleave() {
    const CODE: [&str; 3] = ["ant", "bee", "cat"];
    for seed in 0..12 {
        println!("seed {seed}");
        let (mut rng, mut scene) = (Rng::with_seed(seed), Scene::new());
        let files =
            CODE.map(|name| scene.install(&format!("/lib/{name}.so"), BASE, Elf::with_functions(&[name])));
        let threads = [APP, APP.sibling(101), Thread::main(200)];
        let (mut time, mut written) = (10, Vec::new());
        for thread in threads {
            scene.push(thread.at(1).rename("start"));
            scene.push(thread.at(2).mmap(files[0].mapping()));
        }
        for _ in 0..4 {
            let (mut buffers, mut running) = ([const { Vec::new() }; 3], [0, 1, 2]);
            for _ in 0..rng.usize(20..400) {
                time += rng.u64(0..3);
                if rng.u8(..40) == 0 {
                    rng.shuffle(&mut running);
                }
                let cpu = rng.usize(..3);
                buffers[cpu].push((time, running[cpu], rng.usize(..60), rng.u64(1..1000)));
            }
            let records = buffers.concat();
            let marked = written.len() + rng.usize(1..=records.len());
            for (time, thread, what, period) in records {
                let moment = threads[thread].at(time);
                scene.push(match what {
                    0..3 => moment.mmap(files[what].mapping()),
                    3..6 => moment.rename(&format!("name{what}")),
                    _ => moment.stack(&[files[0].at("ant")]).period(period).into(),
                });
                written.push((time, thread, what, period));
                // Any record is at most one round late if each pass over the CPUs has one marker.
                if written.len() == marked {
                    scene.push(Record::round());
                }
            }
        }

        written.sort_by_key(|&(time, ..)| time);
        let (mut names, mut code) = (threads.map(|_| "start".to_owned()), [0; 2]);
        let mut expected = Vec::new();
        for (_, thread, what, period) in written {
            match what {
                0..3 => code[thread / 2] = what,
                3..6 => names[thread] = format!("name{what}"),
                _ => expected.push((format!("{} {}", names[thread], CODE[code[thread / 2]]), period)),
            }
        }
        assert_eq!(scene.profile().table("").self_by("comm,symbol"), Counts::from_iter(expected));
    }
}

#[test]
fn the_old_program_names_callers_only_until_the_new_one_has_run() {
    const KERNEL: u64 = 0xffff_ffff_8100_0000;
    for rounds in [0, 1] {
        let mut scene = Scene::new();
        let old = scene.launch_with(&["launcher"]);
        let new = scene.install("/bin/new", BASE + (1 << 30), Elf::with_functions(&["started"]));
        let in_kernel = |time| APP.at(time).stack(&[old.at("launcher")]).in_kernel(&[KERNEL]);
        scene.push(APP.at(11).on_cpu(1).exec("new"));
        scene.push(APP.at(12).on_cpu(1).mmap(new.mapping()));
        (0..rounds).for_each(|_| scene.push(Record::round()));
        scene.push(APP.at(10).stack(&[old.at("launcher")]).period(1));
        scene.push(in_kernel(20).period(2));
        scene.push(APP.at(30).stack(&[new.at("started")]).period(4));
        scene.push(in_kernel(40).period(8));
        (0..rounds).for_each(|_| scene.push(Record::round()));
        let functions = scene.profile().table("").children_by("symbol");
        assert_eq!((functions.get("launcher"), functions.get("started")), (3, 4));
    }
}
