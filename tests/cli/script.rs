//! The text of `script`, on recordings whose every number is chosen here.

use perfread_synth::{Branch, ByteOrder, Event, Mapping, Record, Sample, Thread, field};

use crate::support::synthetic::{APP, Scene, call_tree};
use crate::support::{Profile, testdata};

fn script(profile: &Profile, flags: &str) -> String {
    profile.subcommand("script", flags).success().stdout
}

#[test]
fn fields_are_laid_out_as_perf_does() {
    let mut scene = Scene::of_events([Event::cpu_clock().with(field::CALLCHAIN | field::CPU | field::ADDR)]);
    let app = scene.launch_with(&["main", "work"]);
    scene.push(APP.at(12_345_678_901).on_cpu(1).stack(&app.frames("main;work")).period(250));
    let (main, work, offset) = (app.at("main"), app.at("work"), app.elf.offset_of("work") + 8);
    let head = "app     100 [001]    12.345678:        250 cpu-clock: ";
    let cases = [
        ("", format!("{head}\n\t{work:16x} work+0x8 (/bin/app)\n\t{main:16x} main+0x8 (/bin/app)\n\n")),
        ("-G", format!("{:13}{head} {work:16x} work+0x8 (/bin/app)\n", "")),
        ("-F -dso,-symoff", format!("{head}\n\t{work:16x} work\n\t{main:16x} main\n\n")),
        ("-F time,tid,pid --ns", "    100/100        12.345678901: \n".into()),
        ("-F period -F +event", "       250 cpu-clock: \n".into()),
        ("-F sw:period -F trace:comm", "       250 \n".into()),
        ("-G -F ip,dsoff", format!(" {work:16x} (/bin/app+{offset:#x})\n")),
        ("-G -F ip,sym --hide work", format!(" {main:16x} main\n")),
    ];
    for (flags, expected) in cases {
        assert_eq!(script(&scene.profile(), flags), expected, "{flags}");
    }
}

#[test]
fn each_sample_has_its_own_head_line_however_like_the_last_it_is() {
    let mut scene =
        Scene::of_events([Event::cpu_clock(), Event::page_faults()].map(|it| it.with(field::CPU)));
    let work = scene.launch_with(&["work"]).at("work");
    let (mut random, mut expected) = (fastrand::Rng::with_seed(1), String::new());
    for step in 1..2000_u64 {
        let (tid, cpu, period) = (random.u32(200..300), random.u32(0..2), random.u64(1..3));
        let (event, name) = [(0, "cpu-clock"), (1, "page-faults")][random.usize(..2)];
        scene.push(
            Thread { tid, ..APP }
                .at(step * 7_000_001)
                .of_event(event)
                .on_cpu(cpu)
                .sample(work)
                .period(period),
        );
        let time = format!("{}.{:09}", step * 7 / 1000, step * 7_000_001 % 1_000_000_000);
        expected += &format!("{tid:7} [{cpu:03}] {time:>15}: {period:10} {name:>11}: \n");
    }
    assert_eq!(script(&scene.profile(), "-F tid,cpu,time,period,event --ns"), expected);
}

/// Samples are named many batches at a time, so some before the record get the new name too.
#[test]
fn an_event_that_a_pipe_renames_gets_its_new_name_within_the_second() {
    const EVENT_UPDATE: u32 = 78;
    const NAME: u64 = 2;
    let mut scene = Scene::new();
    let work = scene.launch_with(&["work"]).at("work");
    for time in 10..200_000 {
        scene.push(APP.at(time).sample(work));
        if time % 1000 == 0 {
            scene.push(Record::round());
        }
        if time == 150_000 {
            let body = [NAME.to_le_bytes(), Event::id(0).to_le_bytes(), *b"ticks\0\0\0"];
            scene.push(Record::raw(EVENT_UPDATE, 0, body.as_flattened()));
        }
    }
    let text = script(&scene.profile_of(&scene.recording.to_pipe_bytes()), "-j 1 -F time,event");
    let events: Vec<_> = text.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert_eq!((events[0], events.len()), ("cpu-clock:", 199_990));
    assert!(events[150_000..].iter().all(|&event| event == "ticks:"));
}

/// `--call-graph dwarf` records a data address, which importers would take for a frame.
#[test]
fn the_head_line_of_an_unwound_sample_ends_with_its_event() {
    let text = script(&Profile::fixture("dwarf"), "");
    let heads: Vec<_> = text.lines().filter(|line| line.starts_with("calls")).collect();
    assert!(!heads.is_empty() && heads.iter().all(|line| line.ends_with(" cpu-clock: ")), "{text}");
}

#[test]
fn offsets_are_of_the_file_where_addresses_differ() {
    let text = script(&Profile::fixture("frame-pointers"), "-F ip,dsoff");
    assert!(text.contains(" 4010de (/fixture/calls+0x10de)\n"), "{text}");
}

#[test]
fn callers_outside_any_mapping_keep_their_own_addresses() {
    let mut scene = Scene::of_events([Event::cpu_clock().with(field::CALLCHAIN)]);
    let work = scene.launch_with(&["work"]).at("work");
    scene.push(APP.at(1000).stack(&[0x22, 0x11, work]));
    for (flags, end) in [("-F ip,sym,dso", "[unknown] ([unknown])"), ("-F ip,dsoff", "([unknown])")] {
        let expected = format!("\t{:16x} {end}\n\t{:16x} {end}\n\n", 0x11, 0x22);
        let text = script(&scene.profile(), flags);
        assert!(text.ends_with(&expected), "{flags}: {text}");
    }
}

#[test]
fn samples_come_in_time_order() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main"]);
    for time in [30, 10, 40, 20] {
        scene.push(APP.at(time).stack(&app.frames("main")).period(time));
    }
    let text = script(&scene.profile(), "-F period");
    assert_eq!(text.split_whitespace().collect::<Vec<_>>(), ["10", "20", "30", "40"]);
}

#[test]
fn overloads_keep_distinct_labels() {
    let mut scene = Scene::new();
    let names = ["_ZN4json5parseEi", "_ZN4json5parseEd"];
    let app = scene.launch_with(&names);
    names.iter().for_each(|name| scene.push(APP.at(10).stack(&[app.at(name)])));
    assert_eq!(scene.profile().script_stacks("").names().len(), 2);
}

#[test]
fn threads_and_times_choose_samples() {
    let profile = call_tree().profile();
    assert_eq!(
        profile.script_stacks("--time 0.000000011,0.000000012"),
        [("main;parse", 150), ("main;render;scan", 200)]
    );
    let outcome = profile.subcommand("script", "--tid 7").success().complains_of("100 (app)");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn branches_have_their_flags_and_are_counted() {
    let mut scene = Scene::of_events([Event::cpu_clock().with(field::BRANCH_STACK)]);
    let app = scene.launch_with(&["main", "work"]);
    let (main, work) = (app.at("main"), app.at("work"));
    let call = Branch { from: main, to: work, flags: 2 | 300 << 4 | 4 << 20 };
    let back = Branch { from: work, to: main, flags: 1 | 7 << 4 | 6 << 20 };
    scene.push(Sample { branches: vec![call, back], ..APP.at(10).sample(work) });
    let profile = scene.profile();
    assert_eq!(
        script(&profile, "-F brstack"),
        format!(" {main:#x}/{work:#x}/P/-/-/300/CALL/-  {work:#x}/{main:#x}/M/-/-/7/RET/- \n")
    );
    let text = script(&profile, "-F brstacksym,dso");
    assert!(text.starts_with("main+0x8 (/bin/app)/work+0x8 (/bin/app)/P/-/-/300/CALL/- work+0x8"), "{text}");
    let keys = "symbol_from,symbol_to,mispredict";
    assert_eq!(
        profile.table(&format!("-b -s {keys}")).samples_by(keys),
        [("main work N", 1), ("work main Y", 1)]
    );
}

#[test]
fn a_big_endian_machine_fills_the_flags_of_a_branch_from_the_top() {
    let mut scene = Scene::of_events([Event::cpu_clock().with(field::BRANCH_STACK)]);
    scene.recording.header.byte_order = ByteOrder::Big;
    let branch = Branch { from: 1, to: 2, flags: 1 << 63 | 300 << 44 | 4 << 40 };
    scene.push(Sample { branches: vec![branch], ..APP.at(10).sample(2) });
    assert_eq!(script(&scene.profile(), "-F brstack"), " 0x1/0x2/M/-/-/300/CALL/- \n");
}

/// The lines are those that addr2line gives.
#[test]
fn branches_are_counted_by_source_line() {
    let mut scene = Scene::of_events([Event::cpu_clock().with(field::BRANCH_STACK)]);
    scene.push(APP.at(1).mmap(Mapping::new("/fixture/calls", 0x40_0000, 0x2000)));
    let branch = Branch { from: 0x40_10dd, to: 0x40_10a0, flags: 2 };
    scene.push(Sample { branches: vec![branch; 3], ..APP.at(10).sample(branch.to) });
    let profile = Profile { symfs: Some(testdata("symfs")), ..scene.profile() };
    let keys = "srcline_from,srcline_to";
    assert_eq!(profile.table(&format!("-b -s {keys}")).samples_by(keys), [("calls.c:7 calls.c:4", 3)]);
}
