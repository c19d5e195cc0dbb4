//! Mappings and names follow threads through mmap, fork, exec and exit.

use perfread_synth::{Elf, Mapping, Symbol, Thread};

use crate::support::synthetic::{APP, BASE, Scene};

const CHILD: Thread = Thread::main(200);
const WORKER: Thread = APP.sibling(101);

#[test]
fn a_newer_mapping_wins_and_both_ends_of_the_older_survive() {
    let mut scene = Scene::new();
    let pages = [("head", 0x1000), ("middle", 0x2000), ("tail", 0x3000)];
    let app = scene.launch(Elf::new(pages.map(|(name, offset)| Symbol::function(name, offset, 0x100))));
    scene.install("/lib/patch.so", 0, Elf::with_functions(&["patch"]));
    let patch = Mapping { file_offset: Elf::TEXT, ..Mapping::new("/lib/patch.so", BASE + 0x2000, 0x1000) };
    scene.push(APP.at(5).sample(app.at("middle")).period(8));
    scene.push(APP.at(6).mmap(patch));
    for (function, period) in [("head", 1), ("middle", 2), ("tail", 4)] {
        scene.push(APP.at(10).sample(app.at(function)).period(period));
    }
    assert_eq!(scene.profile().functions(""), [("head", 1), ("patch", 2), ("tail", 4), ("middle", 8)]);
}

#[test]
fn a_library_loaded_where_another_was_gets_its_own_frames() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main"]);
    for (time, name) in [(10, "first"), (20, "second"), (30, "first")] {
        let library =
            scene.install(&format!("/lib/{name}.so"), 0x7f00_0000_0000, Elf::with_functions(&[name]));
        scene.push(APP.at(time).mmap(library.mapping()));
        scene.push(APP.at(time + 1).stack(&[app.at("main"), library.at(name), library.at(name)]));
    }
    assert_eq!(scene.profile().stacks(""), [("main;first;first", 2), ("main;second;second", 1)]);
}

#[test]
fn threads_share_mappings_made_after_they_start() {
    let mut scene = Scene::new();
    let app = scene.install("/bin/app", BASE, Elf::with_functions(&["work"]));
    scene.push(APP.at(1).exec("app"));
    scene.push(APP.at(2).fork(WORKER));
    scene.push(WORKER.at(3).mmap(app.mapping()));
    scene.push(APP.at(10).sample(app.at("work")));
    scene.push(WORKER.at(11).sample(app.at("work")));
    assert_eq!(scene.profile().table("").self_by("comm,symbol"), [("app work", 2)]);
}

#[test]
fn a_forked_process_has_a_snapshot_of_its_parents_mappings() {
    let mut scene = Scene::new();
    let address = scene.launch_with(&["inherited"]).at("inherited");
    let parents = scene.install("/lib/parent.so", BASE, Elf::with_functions(&["parents"]));
    let childs = scene.install("/lib/child.so", BASE, Elf::with_functions(&["childs"]));
    scene.push(APP.at(3).fork(CHILD));
    scene.push(APP.at(4).mmap(parents.mapping()));
    scene.push(CHILD.at(5).sample(address).period(1));
    scene.push(CHILD.at(6).mmap(childs.mapping()));
    scene.push(CHILD.at(7).sample(address).period(2));
    scene.push(APP.at(8).sample(address).period(4));
    assert_eq!(
        scene.profile().table("").self_by("comm,symbol"),
        [("app inherited", 1), ("app childs", 2), ("app parents", 4)]
    );
}

#[test]
fn a_synthesized_fork_passes_on_the_name_but_no_mappings() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["work"]);
    scene.push(APP.at(3).synthesized_fork(CHILD));
    scene.push(CHILD.at(10).sample(app.at("work")));
    assert_eq!(scene.profile().table("").self_by("comm,dso"), [("app [unknown]", 1)]);
}

#[test]
fn exec_changes_the_name_and_the_code_of_the_child_alone() {
    let mut scene = Scene::new();
    let address = scene.launch_with(&["shell"]).at("shell");
    let tool = scene.install("/bin/tool", BASE, Elf::with_functions(&["compile"]));
    scene.push(APP.at(3).fork(CHILD));
    scene.push(CHILD.at(4).sample(address).period(1));
    scene.push(CHILD.at(5).exec("tool"));
    scene.push(CHILD.at(6).mmap(tool.mapping()));
    scene.push(CHILD.at(7).sample(address).period(2));
    scene.push(APP.at(8).sample(address).period(4));
    assert_eq!(
        scene.profile().table("").self_by("comm,dso,symbol"),
        [("app app shell", 5), ("tool tool compile", 2)]
    );
}

#[test]
fn a_reused_tid_starts_afresh() {
    let mut scene = Scene::new();
    let address = scene.launch_with(&["shell"]).at("shell");
    let tool = scene.install("/bin/tool", BASE, Elf::with_functions(&["compile"]));
    scene.push(APP.at(3).fork(CHILD));
    scene.push(CHILD.at(4).exec("tool"));
    scene.push(CHILD.at(5).mmap(tool.mapping()));
    scene.push(CHILD.at(6).sample(address).period(1));
    scene.push(CHILD.at(7).exit());
    scene.push(APP.at(8).fork(CHILD));
    scene.push(CHILD.at(9).sample(address).period(2));
    let profile = scene.profile();
    assert_eq!(profile.table("").self_by("comm,symbol"), [("tool compile", 1), ("app shell", 2)]);
    assert_eq!(profile.table("-s tid").rows.len(), 1, "both lives are one row");
}

#[test]
fn samples_keep_the_thread_name_of_their_time() {
    let mut scene = Scene::new();
    let address = scene.launch_with(&["work"]).at("work");
    scene.push(APP.at(3).fork(WORKER));
    scene.push(WORKER.at(4).sample(address).period(1));
    scene.push(WORKER.at(5).rename("pool 1"));
    scene.push(WORKER.at(6).sample(address).period(2));
    scene.push(APP.at(7).sample(address).period(4));
    assert_eq!(scene.profile().table("-s comm").self_by("comm"), [("app", 5), ("pool 1", 2)]);
}

#[test]
fn a_sample_after_exit_keeps_its_name_and_mappings() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["work"]);
    scene.push(APP.at(5).exit());
    scene.push(APP.at(6).sample(app.at("work")));
    assert_eq!(scene.profile().table("").self_by("comm,symbol"), [("app work", 1)]);
}

#[test]
fn nameless_threads_show_their_tid_and_the_idle_thread_is_swapper() {
    let mut scene = Scene::new();
    scene.push(Thread::main(77).at(1).sample(BASE).period(1));
    scene.push(Thread::main(0).at(2).sample(BASE).period(2));
    assert_eq!(scene.profile().table("-s comm").self_by("comm"), [(":77", 1), ("swapper", 2)]);
}

#[test]
fn a_first_name_also_labels_earlier_samples() {
    let mut scene = Scene::new();
    scene.push(APP.at(1).sample(BASE));
    scene.push(APP.at(2).rename("named late"));
    assert_eq!(scene.profile().table("-s comm").self_by("comm"), [("named late", 1)]);
}

#[test]
fn one_binary_at_different_addresses_is_one_row() {
    let mut scene = Scene::new();
    let first = scene.launch_with(&["work"]);
    let second = scene.install("/bin/app", BASE + 0x10_0000, Elf::with_functions(&["work"]));
    scene.push(CHILD.at(3).exec("app"));
    scene.push(CHILD.at(4).old_mmap(second.mapping()));
    scene.push(APP.at(10).sample(first.at("work")));
    scene.push(CHILD.at(11).sample(second.at("work")));
    assert_eq!(scene.profile().functions(""), [("work", 2)]);
}

#[test]
fn among_hundreds_of_mappings_each_sample_has_the_one_of_its_moment() {
    let mut scene = Scene::new();
    let programs =
        ["old", "new"].map(|name| scene.install(&format!("/{name}"), 0, Elf::with_functions(&[name])));
    let base = |slot: u64| (slot + 1) << 20;
    let mut time = 1..;
    for (program, function, step) in [(&programs[0], "old", 1), (&programs[1], "new", 3)] {
        let mapping = program.mapping();
        for slot in (0..300).step_by(step) {
            scene.push(
                APP.at(time.next().unwrap())
                    .mmap(Mapping { start: mapping.start + base(slot), ..mapping.clone() }),
            );
        }
        (0..300).for_each(|slot| {
            scene.push(APP.at(time.next().unwrap()).sample(base(slot) + program.at(function)))
        });
    }
    assert_eq!(scene.profile().functions(""), [("new", 100), ("old", 500)]);
}

#[test]
fn a_space_outlasts_its_main_thread_for_as_long_as_anything_can_be_sampled_in_it() {
    const SECOND: u64 = 1_000_000_000;
    let mut scene = Scene::new();
    let app = scene.launch_with(&["leaving", "surviving", "reborn"]);
    let others = [300, 400].map(Thread::main);
    scene.push(APP.at(3).fork(WORKER));
    for child in [CHILD, others[0], others[1]] {
        scene.push(APP.at(4).fork(child));
    }
    scene.push(APP.at(5).exit());
    scene.push(CHILD.at(6).exit());
    scene.push(others[0].at(7).exit());
    scene.push(CHILD.at(SECOND / 2).sample(app.at("leaving")).period(1));
    scene.push(WORKER.at(SECOND).fork(CHILD));
    scene.push(others[1].at(9 * SECOND).exit());
    scene.push(WORKER.at(10 * SECOND).sample(app.at("surviving")).period(2));
    scene.push(CHILD.at(10 * SECOND).sample(app.at("reborn")).period(4));
    assert_eq!(scene.profile().functions(""), [("leaving", 1), ("surviving", 2), ("reborn", 4)]);
}
