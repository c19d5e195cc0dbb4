//! Records take effect in time order, whatever their place in the file.

use perfread_synth::{Elf, Record};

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
