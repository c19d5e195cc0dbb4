//! pprof as the stored format, and other writers' files, which are encoded here from `profile.proto`.

use std::fs;

use perfread_synth::{Elf, Event, Mapping, field};

use crate::support::exports::{folded, gunzip};
use crate::support::synthetic::{APP, BASE, Scene, call_tree};
use crate::support::{Counts, Outcome, Profile, Sandbox, testdata};

#[track_caller]
fn assert_round_trip(profile: &Profile, reports: &[&str]) {
    let saved = profile.save("saved.pb.gz", "");
    for flags in reports {
        assert_eq!(saved.text(flags), profile.text(flags), "{:?} {flags}", profile.input);
    }
    assert_eq!(saved.export("folded", ""), profile.export("folded", ""));
    assert_eq!(saved.save("again.pb.gz", "").text(""), profile.text(""));
}

#[test]
fn a_saved_profile_gives_the_same_tables_trees_and_labels() {
    for name in ["ocaml", "two-events", "threads", "short-stack", "ocaml5"] {
        assert_round_trip(&Profile::fixture(name), &["", "--tree", "--no-children -s tid,srcline"]);
    }
}

#[test]
fn a_saved_profile_follows_the_flags_for_frames() {
    let reports = ["--no-inline", "--self inlined", "--granularity line", "--max-stack 2", "--hide checksum"];
    assert_round_trip(&Profile::fixture("inlining"), &reports);
    assert_round_trip(&Profile::fixture("ocaml"), &["--no-demangle", "-S camlVec__dot_102"]);
}

#[test]
fn namesakes_unnamed_code_the_kernel_and_losses_are_kept() {
    let mut scene = Scene::new();
    let names = [
        "main",
        "_Z4areai",
        "_Z4aread",
        "_Z5scaleIiEvT_",
        "_Z5scaleIfEvT_",
        "f.llvm.1",
        "f.llvm.2",
        "main.cold",
    ];
    let app = scene.launch_with(&names);
    scene.push(APP.at(3).mmap(Mapping::new("/lib/absent.so", BASE + (1 << 30), 0x1000)));
    let leaves = names.map(|name| app.at(name)).into_iter().chain([BASE + (1 << 30) + 64, 0x1234]);
    for (leaf, period) in leaves.zip(1..) {
        scene.push(APP.at(10).stack(&[app.at("main"), leaf]).period(period));
    }
    scene.push(APP.at(11).stack(&app.frames("main")).in_kernel(&[0xffff_ffff_8100_0000]).period(50));
    scene.push(APP.at(12).lost_samples(9));
    assert_round_trip(
        &scene.profile(),
        &["", "--short-names", "-U", "--show-cpu-utilization", "-S main.cold"],
    );
}

#[test]
fn the_events_of_a_group_stay_a_group() {
    let leader = Event::cpu_clock().with(field::CALLCHAIN).reading_group();
    let mut scene = Scene::of_events([leader, Event::page_faults().with(field::CALLCHAIN).reading_group()]);
    let app = scene.launch(Elf::with_functions(&["main", "touch"]));
    scene.push(APP.at(10).stack(&app.frames("main")).counters(&[100, 1]));
    scene.push(APP.at(11).stack(&app.frames("main;touch")).counters(&[130, 8]));
    assert_round_trip(&scene.profile(), &["", "--group", "--event page-faults"]);
}

#[test]
fn what_a_saved_profile_lacks_is_refused() {
    let saved = call_tree().profile().save("saved", "");
    for (flags, complaint) in [
        ("--time 1,2", "no times"),
        ("-s cpu", "no CPUs"),
        ("-b", "no branches"),
        ("--granularity symbol", "export it again"),
    ] {
        saved.run(flags).status(1).complains_of(complaint);
    }
    saved.subcommand("script", "").status(1).complains_of("recording itself");
}

/// Users keep these files. Never make this one again: add another for each new version.
#[test]
fn a_file_of_the_first_version_is_still_read() {
    let saved = Profile { input: testdata("saved-v1.pb.gz"), ..Profile::new(&Sandbox::new(), "") };
    let table = saved.table("-s dso,symbol --self inlined");
    assert_eq!((&*table.name, table.samples), ("cpu-clock", 158 + 873));
    let expected =
        [("main;load", 39), ("main;load;checksum;mix", 40), ("main;mix", 39), ("main;store;mix", 40)];
    let stacks = folded(&saved.export("folded", "-c inlining")).starting_at("main");
    assert_eq!(
        stacks.iter().map(|(stack, period)| (stack, period / 2_004_008)).collect::<Counts>(),
        expected
    );
    assert_eq!(
        saved.table("-c inlining -s srcline").samples_by("srcline"),
        [("inlining.c:7", 119), ("inlining.c:16", 39)]
    );
    assert_eq!(
        saved.functions("--no-demangle").get("camlVec__dot_102"),
        saved.functions("").get("Vec.dot_102")
    );
    assert!(saved.functions("").get("Vec.dot_102") > 0);
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

fn numbers(fields: &[(u64, u64)]) -> Vec<u8> {
    fields.iter().flat_map(|&(tag, value)| [varint(tag << 3), varint(value)].concat()).collect()
}

fn nested(tag: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(tag << 3 | 2), &varint(bytes.as_ref().len() as u64), bytes.as_ref()].concat()
}

/// Wall time in milliseconds. Location 1 is `main`, 2 is a C++ function inlined into Go's `init.0`, and 3 has
/// no name. The strings of `more` are numbered from 7.
fn foreign(more: &[Vec<u8>]) -> Vec<u8> {
    let line = |function| nested(4, numbers(&[(1, function)]));
    let location =
        |id, lines: &[u8]| nested(4, [&numbers(&[(1, id), (2, 1), (3, 0x4000 + id)]), lines].concat());
    let strings = ["", "wall", "milliseconds", "/bin/server", "main", "init.0", "_ZN2ns4stepEv"];
    let mut fields = vec![nested(1, numbers(&[(1, 1), (2, 2)]))];
    fields.push(nested(3, numbers(&[(1, 1), (2, 0x4000), (3, 0x5000), (4, 0x100), (5, 3)])));
    fields.extend([location(1, &line(1)), location(2, &[line(3), line(2)].concat()), location(3, &[])]);
    fields.extend((1..=3).map(|id| nested(5, numbers(&[(1, id), (2, id + 3)]))));
    fields.extend(strings.map(|text| nested(6, text)));
    [fields.concat(), more.concat()].concat()
}

fn sample(leaf_first: &[u8], value: i64) -> Vec<u8> {
    nested(2, [nested(1, leaf_first), numbers(&[(2, value as u64)])].concat())
}

fn opened(bytes: &[u8]) -> Profile {
    let sandbox = Sandbox::new();
    sandbox.write("other.pb", bytes);
    Profile::new(&sandbox, "other.pb")
}

#[test]
fn another_writers_addresses_are_never_taken_for_junk() {
    // No mapping, one without a name, and one called `//anon`.
    for name in [None, Some(0), Some(3)] {
        let mut fields = vec![nested(1, numbers(&[(1, 1), (2, 2)])), sample(&[2, 1], 3)];
        fields.extend(name.map(|name| nested(3, numbers(&[(1, 1), (3, 0x5000), (5, name)]))));
        let mapping = name.is_some().into();
        fields.extend([1, 2].map(|id| nested(4, numbers(&[(1, id), (2, mapping), (3, 0x4000 + id)]))));
        fields.extend(["", "calls", "count", "//anon"].map(|text| nested(6, text)));
        let profile = opened(&fields.concat());
        let saved = profile.save("saved", "");
        for (profile, flags, count) in [(&profile, "", 3), (&saved, "", 3), (&profile, "-i saved", 6)] {
            let stacks = folded(&profile.export("folded", flags));
            assert_eq!(stacks.containing(";0x4001;0x4002").weights(), [count], "{name:?} {flags}");
        }
    }
}

#[test]
fn another_writers_file_opens_from_a_file_or_a_pipe() {
    let profile = opened(&foreign(&[sample(&[2, 1], 3), sample(&[3, 1], 2), sample(&[], 1)]));
    let expected = [
        ("server;main;init.0;ns::step", 3_000_000),
        ("server;main;0x103", 2_000_000),
        ("server;0", 1_000_000),
    ];
    assert_eq!(folded(&profile.export("folded", "")), expected);
    assert_eq!(folded(&profile.save("saved", "").export("folded", "")), expected);
    let mut piped = profile.sandbox.perfread_command();
    piped.args(["export", "--format", "folded", "-"]).stdin(fs::File::open(&profile.input).unwrap());
    assert_eq!(folded(&Outcome::of(&mut piped).success().stdout), expected);
}

#[test]
fn a_file_may_start_with_any_field() {
    for start in [sample(&[], 0), numbers(&[(12, 10)]), numbers(&[(10, 5)]), nested(11, numbers(&[(1, 1)]))] {
        assert_eq!(opened(&[start, foreign(&[sample(&[1], 1)])].concat()).functions("").names(), ["main"]);
    }
}

#[test]
fn frames_that_a_file_asks_to_drop_are_dropped() {
    let profile = opened(&foreign(&[sample(&[3, 2, 1], 1), nested(6, "ns::.*"), numbers(&[(7, 7)])]));
    assert_eq!(profile.export("folded", ""), "server;main;init.0 1000000\n");
}

#[test]
fn damage_is_named() {
    let comment = |text: &str| foreign(&[nested(6, text), numbers(&[(13, 7)])]);
    let packed = fs::read(call_tree().profile().save("saved", "").input).unwrap();
    let mut wrong_checksum = packed.clone();
    wrong_checksum[packed.len() - 6] ^= 1;
    for (bytes, complaint) in [
        (foreign(&[sample(&[9], 1)]), "unknown location"),
        (foreign(&[sample(&[1], -1)]), "negative values"),
        (foreign(&[sample(&[1], 1 << 43), sample(&[2], 1 << 43)]), "63 bits"),
        (foreign(&[nested(2, nested(1, [1]))]), "wrong number of values"),
        (foreign(&[nested(3, numbers(&[(1, 2), (5, 99)]))]), "string table"),
        (foreign(&[nested(4, nested(4, numbers(&[(1, 99)])))]), "unknown function"),
        (foreign(&[sample(&[1], 1)[..4].to_vec()]), "damaged pprof profile"),
        (comment("#perfread {"), "comment is malformed"),
        (comment(r#"#perfread {"version":2,"events":7}"#), "newer perfread"),
        (packed[..packed.len() / 2].to_vec(), "copy it again"),
        (wrong_checksum, "copy it again"),
        (b"\nsome text".to_vec(), "not a perf.data file"),
    ] {
        opened(&bytes).run("").status(1).complains_of("other.pb: ").complains_of(complaint);
    }
}

#[test]
fn a_mutated_file_gives_a_result_or_a_message() {
    let commands = [
        "report -i other.pb",
        "report --tree --short-names -i other.pb -i good.pb",
        "diff -s srcline --children --fail-above 100 good.pb other.pb",
        "export --format callgrind other.pb",
        "export --format folded other.pb",
        "export --format pprof -o out other.pb",
    ];
    let ours = gunzip(&fs::read(testdata("saved-v1.pb.gz")).unwrap());
    for original in [ours, foreign(&[sample(&[2, 1], 1 << 40), sample(&[3, 1], 2)])] {
        let Profile { sandbox, .. } = opened(&original);
        sandbox.write("good.pb", &original);
        let mut results = 0;
        for (seed, command) in (0..90).zip(commands.iter().cycle()) {
            let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), original.clone());
            for _ in 0..random.u32(1..3) {
                bytes[random.u32(..original.len() as u32) as usize] ^= 1 << random.u8(..7);
            }
            sandbox.write("other.pb", bytes);
            let outcome = sandbox.perfread(command);
            results += u32::from(outcome.status == Some(0));
            let ended_well =
                outcome.status == Some(0) || (outcome.status == Some(1) && outcome.stderr.contains(".pb"));
            assert!(ended_well, "seed {seed}: {outcome:?}");
        }
        assert!(results >= 10, "most of the reader was never reached");
    }
}
