//! Mappings and names follow threads through mmap, fork, exec and exit.

use perfread_synth::{Elf, Event, Mapping, Moment, Sample, Symbol, Thread, x86_64};

use crate::support::Profile;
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

fn data(path: &str, start: u64, length: u64) -> Mapping {
    Mapping { executable: false, ..Mapping::new(path, start, length) }
}

/// One story with recorded chains and with stack copies. `script` is given what makes a sample of a caller and a leaf.
fn walked_both_ways(script: impl Fn(&mut Scene, &dyn Fn(Moment, u64, u64) -> Sample)) -> [Profile; 2] {
    const STACK: u64 = 0x7ffd_0000_0000;
    let mut recorded = Scene::new();
    script(&mut recorded, &|moment, caller, leaf| moment.stack(&[caller, leaf]));
    let mut unwound = Scene::of_events([Event::cpu_clock().with_stack_copies(64)]);
    script(&mut unwound, &|moment, caller, leaf| {
        let registers = [(x86_64::IP, leaf), (x86_64::SP, STACK), (x86_64::BP, STACK)];
        let stack = [0, caller, 0, 0].map(u64::to_le_bytes);
        Sample { chain: Vec::new(), ..moment.sample(leaf).user_state(&registers, stack.as_flattened()) }
    });
    [recorded.profile(), unwound.profile()]
}

#[test]
fn data_mapped_over_code_ends_its_names() {
    // Beyond a few hundred mappings, a space keeps them in another way.
    for others in [0, 600] {
        let profiles = walked_both_ways(|scene, sample| {
            let app = scene.launch_with(&["main"]);
            let library = scene.install("/lib/plugin.so", 2 * BASE, Elf::with_functions(&["plugin"]));
            scene.push(APP.at(3).mmap(library.mapping()));
            (1..=others).for_each(|slot| scene.push(APP.at(4).mmap(data("//anon", slot << 20, 0x1000))));
            scene.push(APP.at(5).fork(CHILD));
            let (main, plugin) = (app.at("main"), library.at("plugin"));
            scene.push(sample(APP.at(10), main, plugin).period(1));
            scene.push(sample(APP.at(11), plugin, main).period(2));
            // It starts where nothing is mapped.
            scene.push(APP.at(12).mmap(data("/table", library.base - 0x1000, 0x10_0000)));
            scene.push(sample(APP.at(13), plugin, main).period(4));
            scene.push(sample(APP.at(14), main, plugin).period(8));
            scene.push(sample(CHILD.at(15), main, plugin).period(16));
        });
        for profile in profiles {
            let table = profile.table("-j 1 -s dso");
            assert_eq!(table.self_by("dso"), [("plugin.so", 17), ("app", 6), ("table", 8)]);
            assert_eq!(table.children_by("dso").get("plugin.so"), 19);
        }
    }
}

#[test]
fn an_address_outside_code_follows_the_data_mappings() {
    const JUNK: u64 = 0x7000_0000_0100;
    let [recorded, unwound] = walked_both_ways(|scene, sample| {
        let main = scene.launch_with(&["main"]).at("main");
        for (time, path, period) in [(10, None, 1), (20, Some("/first"), 2), (30, Some("/second"), 4)] {
            path.into_iter().for_each(|path| scene.push(APP.at(time).mmap(data(path, JUNK - 0x100, 0x1000))));
            scene.push(sample(APP.at(time + 1), JUNK, main).period(period << 4));
            scene.push(sample(APP.at(time + 2), main, JUNK).period(period));
            scene.push(sample(APP.at(time + 3), JUNK, main).period(period << 4));
        }
    });
    for profile in [&recorded, &unwound] {
        let own = profile.table("-j 1 -s dso").self_by("dso");
        assert_eq!(own, [("app", 224), ("[unknown]", 1), ("first", 2), ("second", 4)]);
    }
    let totals = recorded.table("-j 1 -s dso").children_by("dso");
    assert_eq!(totals, [("app", 231), ("[unknown]", 33), ("first", 66), ("second", 132)]);
}
