//! What holds for every recording, checked on seeded random ones against the stacks that went into them.

use fastrand::Rng;

use crate::support::synthetic::{APP, Scene};
use crate::support::{Counts, Profile, Table};

const FUNCTIONS: [&str; 6] = ["ant", "bee", "cat", "dog", "eel", "fox"];
const THREADS: [u32; 3] = [100, 101, 102];

struct Case {
    profile: Profile,
    /// The period of each stack, by thread.
    threads: [Counts; 3],
    stacks: Counts,
}

/// Few functions and deep stacks, so that recursion of every kind is common.
fn for_random_recordings(check: impl Fn(&Case)) {
    for seed in 0..8 {
        println!("seed {seed}");
        let (mut rng, mut scene) = (Rng::with_seed(seed), Scene::new());
        let app = scene.launch_with(&FUNCTIONS);
        THREADS[1..].iter().for_each(|&tid| scene.push(APP.at(3).fork(APP.sibling(tid))));
        let mut samples: [Vec<(String, u64)>; 3] = Default::default();
        for time in 10..rng.u64(13..200) {
            let frames: Vec<_> = (0..rng.usize(1..10)).map(|_| rng.choice(FUNCTIONS).unwrap()).collect();
            let (thread, stack, period) = (time as usize % 3, frames.join(";"), rng.u64(1..100_000));
            scene.push(APP.sibling(THREADS[thread]).at(time).stack(&app.frames(&stack)).period(period));
            samples[thread].push((stack, period));
        }
        let stacks = samples.concat().into_iter().collect();
        check(&Case { profile: scene.profile(), threads: samples.map(Counts::from_iter), stacks });
    }
}

/// Each function has the weight of the stacks that it is in, once.
fn children(stacks: &Counts) -> Counts {
    FUNCTIONS.iter().map(|&name| (name, stacks.containing(name).total())).collect()
}

/// Each path from the top of a tree, with the total at its end.
fn paths(tree: &Table) -> Counts {
    let mut path = Vec::new();
    let paths = tree.rows.iter().map(|row| {
        path.truncate(row["depth"].as_u64().unwrap() as usize);
        path.push(row["symbol"].as_str().unwrap());
        (path.join(";"), row["children_period"].as_u64().unwrap())
    });
    paths.collect()
}

#[test]
fn self_sums_to_the_total_and_children_counts_a_stack_once() {
    for_random_recordings(|Case { profile, stacks, .. }| {
        let table = profile.table("");
        assert_eq!(table.self_by("symbol"), stacks.leaves());
        assert_eq!(table.children_by("symbol"), children(stacks));
        for keys in
            ["sym", "dso", "tid,sym", "addr", "srcfile", "time,comm", "sym --hide cat --collapse-recursion"]
        {
            let table = profile.table(&format!("-s {keys}"));
            let column = |name| table.rows.iter().map(move |row| row[name].as_u64().unwrap());
            assert_eq!(
                (column("self_period").sum(), table.period),
                (stacks.total(), stacks.total()),
                "{keys}"
            );
            for (own, total) in column("self_period").zip(column("children_period")) {
                assert!(own <= total && total <= table.period, "{keys}: {table:#?}");
            }
        }
    });
}

#[test]
fn both_trees_hold_exactly_the_stacks() {
    for_random_recordings(|Case { profile, stacks, .. }| {
        for (flags, is_reversed) in [("--tree", false), ("--tree --no-children", true)] {
            let prefixes = stacks.iter().flat_map(|(stack, period)| {
                let mut frames: Vec<_> = stack.split(';').collect();
                if is_reversed {
                    frames.reverse();
                }
                (1..=frames.len()).map(move |length| (frames[..length].join(";"), period))
            });
            let tree = profile.table(flags);
            assert_eq!(paths(&tree), prefixes.collect::<Counts>(), "{flags}");
            assert_eq!(tree.self_by("symbol"), stacks.leaves(), "{flags}");
        }
    });
}

#[test]
fn every_format_agrees() {
    for_random_recordings(|Case { profile, stacks, .. }| {
        assert_eq!(&profile.script_stacks(""), stacks);
        assert_eq!(&Counts::from_folded(&profile.text("--no-children -g folded,0,caller,period")), stacks);

        let (own, total) = (stacks.leaves(), children(stacks));
        let csv = profile.text("-s sym --format csv");
        let rows: Vec<Vec<_>> = csv.lines().skip(1).map(|line| line.split(',').collect()).collect();
        let column =
            |at: usize| rows.iter().map(|row| (row[1], row[at].parse().unwrap())).collect::<Counts>();
        assert_eq!((&column(3), &column(4)), (&own, &total));

        let share = |period: u64| format!("{:.2}%", 100.0 * period as f64 / stacks.total() as f64);
        for flags in ["-s sym", "-s dso,sym --hierarchy"] {
            let text = profile.text(&format!("-q -g none {flags}"));
            for name in total.names() {
                let row: Vec<_> =
                    text.lines().find(|line| line.ends_with(name)).unwrap().split_whitespace().collect();
                assert_eq!(row[..2], [share(total.get(name)), share(own.get(name))], "{flags}: {name}");
            }
        }
    });
}

#[test]
fn callers_are_the_adjacent_frames() {
    for_random_recordings(|Case { profile, stacks, .. }| {
        let pairs = FUNCTIONS.iter().flat_map(|a| FUNCTIONS.map(|b| (a, b)));
        let weight = |a: &str, b: &str| stacks.containing(&format!("{a};{b}")).total();
        let edges = pairs.flat_map(|(a, b)| {
            [(format!("{a} callee {b}"), weight(a, b)), (format!("{b} caller {a}"), weight(a, b))]
        });
        let found = profile.table("--callers .").children_by("of,role,symbol");
        assert_eq!(found.containing(" calle"), edges.collect::<Counts>());
    });
}

#[test]
fn the_threads_add_up_to_the_whole() {
    for_random_recordings(|Case { profile, threads, stacks }| {
        let together = profile.table("-s tid,sym").children_by("tid,symbol");
        for (tid, expected) in THREADS.iter().zip(threads) {
            let alone = profile.table(&format!("--tid {tid} -s tid,sym"));
            assert_eq!((alone.self_by("symbol"), alone.period), (expected.leaves(), stacks.total()));
            assert_eq!(alone.children_by("symbol"), children(expected));
            assert_eq!(alone.children_by("tid,symbol"), together.containing(&tid.to_string()));
        }
    });
}
