//! The number of workers changes no byte of the output.

use perfread_synth::{Elf, Record, Thread};

use crate::support::synthetic::{APP, BASE, Scene, recorded};
use crate::support::{Counts, Profile};

#[track_caller]
fn assert_same_for_any_jobs(profile: &Profile) {
    for view in ["report --stdio", "report --stdio --no-children -s tid,symbol", "report --format json"] {
        assert_same_for([2, 7], profile, view);
    }
}

#[track_caller]
fn assert_same_for(jobs: [u32; 2], profile: &Profile, command_line: &str) {
    let (command, flags) = command_line.split_once(' ').unwrap();
    let run = |jobs: u32| profile.subcommand(command, &format!("{flags} -j {jobs}")).success();
    let serial = run(1);
    assert!(!serial.stdout.is_empty());
    for jobs in jobs {
        let parallel = run(jobs);
        assert!(parallel.stdout == serial.stdout, "{command_line} -j {jobs} differs from -j 1");
        assert_eq!(parallel.stderr, serial.stderr);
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

/// Many batches, each with some junk that others have too and some of its own.
#[test]
fn junk_that_several_workers_meet_is_one_row() {
    const SAMPLES: u64 = 60_000;
    let mut scene = Scene::new();
    let work = scene.launch_with(&["work"]).at("work");
    for index in 0..SAMPLES {
        scene.push(APP.at(10 + index).stack(&[0x100 + index % 3, 0x1000 + index, work]).period(1));
    }
    let profile = scene.profile();
    let children = profile.table("-j 4 -s symbol").children_by("symbol");
    assert_eq!((children.get("work"), children.get("0x0000000000000101")), (SAMPLES, SAMPLES / 3));
    for command_line in ["report --stdio", "report --stdio -s addr -g callee", "export -o - --format firefox"]
    {
        assert_same_for([2, 7], &profile, command_line);
    }
}

/// Every thread has every stack, so each piece of the tree repeats the stacks of the others.
#[test]
fn a_tree_in_pieces_reads_as_one() {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    let mut scene = Scene::new();
    let app = scene.launch_with(&NAMES);
    let mut all = Vec::new();
    for tid in 0..5 {
        let thread = APP.sibling(101 + tid);
        scene.push(APP.at(3).fork(thread));
        scene.push(thread.at(4).rename(&format!("worker{tid}")));
        for (depth, digits) in (1..=4).flat_map(|depth| (0..1 << (2 * depth)).map(move |n| (depth, n))) {
            let stack =
                (0..depth).map(|place| NAMES[digits >> (2 * place) & 3]).collect::<Vec<_>>().join(";");
            let period = 1 + (digits as u64 * 7 + u64::from(tid)) % 5;
            scene.push(thread.at(10 + all.len() as u64).stack(&app.frames(&stack)).period(period));
            all.push((stack, period));
        }
    }
    let profile = scene.profile();
    assert!(all.len() > 4 * 256, "enough for four pieces");

    let table = profile.table("-j 4 -s symbol");
    for name in NAMES {
        let sum = |has: &dyn Fn(&str) -> bool| all.iter().filter(|it| has(&it.0)).map(|it| it.1).sum::<u64>();
        assert_eq!(table.self_by("symbol").get(name), sum(&|stack| stack.ends_with(name)));
        assert_eq!(table.children_by("symbol").get(name), sum(&|stack| stack.contains(name)));
    }

    recorded(&[("a;b", 5), ("c;d;a", 2)]).save(&profile.sandbox.absolute("old.pb.gz"), "");
    for command_line in [
        "report --stdio -s symbol -g graph,0,caller",
        "report --stdio -s symbol -g graph,0,callee",
        "report --stdio -g fractal,20",
        "report --stdio -s symbol --no-children -g flat,0",
        "report --stdio -s dso -g folded,0,caller,count",
        "report --stdio -H -s comm,symbol",
        "report --stdio -s symbol -p ^b$ -x",
        "report --stdio -s symbol --hide ^[ab]$ --collapse-recursion",
        "report --stdio -s symbol --root ^c$ --ignore-callees ^d$ --percentage relative",
        "report --stdio --tree --percent-limit 0",
        "report --stdio --tree -g callee -s tid",
        "report --stdio --callers .",
        "report --format json --tree",
        "flamegraph -o -",
        "flamegraph -o - --reverse --per-thread --min-width 5",
        "flamegraph -o - --base old.pb.gz",
        "diff -i old.pb.gz --children",
        "annotate --asm --format json",
        "export -o - --format folded",
        "export -o - --format callgrind",
        "export -o - --format firefox",
    ] {
        assert_same_for([3, 4], &profile, command_line);
    }
}

/// `all` has more callees than a level has slots at first. `some` has fewer, but of the same wide range.
#[test]
fn hundreds_of_siblings_from_two_places_each_merge_into_one_branch() {
    let callees = |step| (1..=1300_u64).step_by(step);
    let callers = [("all", 1), ("some", 4)];
    let mut stacks = Vec::new();
    for (root, (caller, step)) in ["main", "other"].into_iter().flat_map(|root| callers.map(|it| (root, it)))
    {
        stacks.extend(callees(step).map(|number| (format!("{root};{caller};f{number}"), number)));
    }
    let profile = recorded(&stacks.iter().map(|(stack, period)| (&**stack, *period)).collect::<Vec<_>>());
    for (jobs, (caller, step)) in [1, 4].into_iter().flat_map(|jobs| callers.map(|it| (jobs, it))) {
        let text = profile.text(&format!("-j {jobs} -S {caller} -g folded,0,caller,period"));
        let merged = callees(step).map(|number| (format!("{caller};f{number}"), 2 * number));
        assert_eq!(Counts::from_folded(&text), merged.collect::<Counts>());
        assert_eq!(text.matches(";f").count(), callees(step).count(), "no branch comes twice");
    }
}
