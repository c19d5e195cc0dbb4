//! The layouts and records that perf can write, where this machine cannot be made to record them.

use std::fs::File;

use perfread_synth::{Branch, ByteOrder, Event, Mapping, Mode, Record, Sample, Thread, context, field};

use crate::support::synthetic::{APP, Scene};
use crate::support::{Outcome, Report};

fn two_stacks(event: Event) -> Scene {
    let mut scene = Scene::of_events([event.with(field::CALLCHAIN)]);
    let app = scene.launch_with(&["main", "parse", "render"]);
    for (time, stack, period) in [(10, "main;parse", 3), (11, "main;render", 5)] {
        let sample = APP.at(time).stack(&app.frames(stack)).period(period);
        let branches = vec![Branch { from: app.at("main"), to: app.at("parse"), flags: 0 }];
        scene.push(Sample { raw: vec![7; 13], branches, ..sample });
    }
    scene
}

#[test]
fn both_byte_orders_read_alike_as_a_file_and_as_a_pipe() {
    for order in [ByteOrder::Little, ByteOrder::Big] {
        let mut scene = two_stacks(Event::cpu_clock());
        scene.recording.header.byte_order = order;
        for bytes in [scene.recording.to_bytes(), scene.recording.to_pipe_bytes()] {
            let profile = scene.profile_of(&bytes);
            assert_eq!(profile.stacks(""), [("main;parse", 1), ("main;render", 1)]);
            assert_eq!(profile.functions(""), [("parse", 3), ("render", 5)]);

            let mut command = scene.sandbox.perfread_command();
            command.args("report -i - --symfs symfs --format json".split(' '));
            let piped = Outcome::of(command.stdin(File::open(&profile.input).unwrap())).success();
            assert_eq!(Report::parse(&piped.stdout), profile.report(""));
        }
    }
}

#[test]
fn every_sample_field_is_stepped_over() {
    let optional = (0..=24).map(|bit| 1 << bit).filter(|&it| it != field::READ);
    let all = optional.clone().sum::<u64>() - field::WEIGHT;
    for fields in optional.chain([all]) {
        let profile = two_stacks(Event::cpu_clock().with(fields)).profile();
        assert_eq!(profile.stacks(""), [("main;parse", 1), ("main;render", 1)], "{fields:#x}");
    }
}

#[test]
fn a_fixed_period_weighs_each_sample() {
    let scene = two_stacks(Event { period: 1000, ..Event::cpu_clock().without(field::PERIOD) });
    assert_eq!(scene.profile().functions(""), [("parse", 1000), ("render", 1000)]);
}

#[test]
fn a_thread_keeps_its_counters_when_exec_gives_it_the_id_of_its_process() {
    let mut scene = Scene::of_events([Event { is_inherited: true, ..Event::cpu_clock().reading_group() }]);
    let app = scene.launch_with(&["leader", "worker", "successor"]);
    let [worker, other] = [1, 2].map(|step| Thread { tid: APP.tid + step, ..APP });
    scene.push(APP.at(10).sample(app.at("leader")).counters(&[5]));
    scene.push(worker.at(11).sample(app.at("worker")).counters(&[100]));
    scene.push(other.at(12).sample(app.at("worker")).counters(&[30]));
    scene.push(APP.at(13).exit());
    scene.push(other.at(14).exit());
    scene.push(APP.at(15).sample(app.at("successor")).counters(&[101]));
    scene.push(APP.at(16).sample(app.at("successor")).counters(&[103]));
    let weights = scene.profile().table("").self_by("symbol");
    assert_eq!(weights, [("leader", 5), ("worker", 130), ("successor", 3)]);
}

#[test]
fn a_clock_without_periods_weighs_the_time_between_its_samples() {
    let event = Event { period: 500, uses_frequency: true, ..Event::cpu_clock().without(field::PERIOD) };
    let mut scene = Scene::of_events([event]);
    let app = scene.launch_with(&["main"]);
    (10..13).for_each(|time| scene.push(APP.at(time).sample(app.at("main"))));
    assert_eq!(scene.profile().table("").period, 3 * 2_000_000);
}

#[test]
fn lbr_call_stacks_give_the_callers() {
    const USER_CALL_STACK: u64 = 1 | 1 << 11;
    let event = Event::cpu_clock().with(field::CALLCHAIN | field::BRANCH_STACK);
    let mut scene = Scene::of_events([Event { branch_sample_type: USER_CALL_STACK, ..event }]);
    let app = scene.launch_with(&["main", "parse", "scan"]);
    let call = |from, to| Branch { from: app.at(from), to: app.at(to), flags: 0 };
    let branches = vec![call("parse", "scan"), call("main", "parse")];
    scene.push(Sample { branches, ..APP.at(10).sample(app.at("scan")) });
    assert_eq!(scene.profile().stacks(""), [("main;parse;scan", 1)]);
}

#[test]
fn a_deferred_user_chain_joins_every_sample_that_waited_for_it() {
    const USER_DEFERRED: u64 = -640_i64 as u64;
    const CALLCHAIN_DEFERRED: u32 = 22;
    const TEXT: u64 = 0xffff_ffff_8100_0000;
    let mut scene =
        Scene::of_events([Event { defers_chains: true, ..Event::cpu_clock().with(field::CALLCHAIN) }]);
    scene.sandbox.write(
        "kallsyms",
        "ffffffff81000000 T _text\nffffffff81001000 T sys_read\nffffffff81002000 T _etext\n",
    );
    scene.push(perfread_synth::Thread::KERNEL.at(0).old_mmap(Mapping::kernel(TEXT, 0x2000)));
    let app = scene.launch_with(&["main", "read"]);
    let ip = TEXT + 0x1008;
    for (time, cookie) in [(10, 77), (11, 77), (12, 78)] {
        let chain = vec![context::KERNEL, ip, USER_DEFERRED, cookie];
        scene.push(Sample { chain, ..APP.at(time).sample(ip).mode(Mode::Kernel) });
    }
    // The cookie and the chain, then the thread, time, CPU and id.
    let words = [77, 3, context::USER, app.at("read"), app.at("main"), 100 << 32 | 100, 13, 0, Event::id(0)];
    scene.push(Record::raw(CALLCHAIN_DEFERRED, Mode::User as u16, &words.map(u64::to_le_bytes).concat()));
    assert_eq!(scene.profile().stacks("--kallsyms kallsyms"), [("main;read;sys_read", 2), ("sys_read", 1)]);
}

#[test]
fn guest_samples_count_and_take_no_names_from_the_host() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["hot"]);
    for (time, mode) in [(10, Mode::User), (11, Mode::GuestUser), (12, Mode::GuestKernel)] {
        scene.push(APP.at(time).sample(app.at("hot")).mode(mode));
    }
    let table = scene.profile().table("--no-children");
    assert_eq!((table.samples, table.self_by("symbol").get("hot")), (3, 1));
}

#[test]
fn unknown_records_and_hardware_traces_are_skipped_with_a_note() {
    const AUXTRACE: u32 = 71;
    let mut scene = two_stacks(Event::cpu_clock());
    let last = scene.recording.records.pop().unwrap();
    scene.push(Record::raw(60, 0, &[0xff; 24]));
    scene.push(Record::raw(200, 0, &[0xff; 8]));
    // The trace follows its record and is not part of its size. Here it looks like a record of lost samples.
    scene.push(Record::raw(AUXTRACE, 0, &[16_u64, 0, 0, 0, 0].map(u64::to_le_bytes).concat()));
    scene.push(Record::raw(13, 0, &9_u64.to_le_bytes()));
    scene.push(last);
    let report = scene.profile().report("");
    assert!(report.assert_warns_of("unknown type").contains("skipped 2 "));
    report.assert_warns_of("hardware trace");
    assert_eq!((report.warnings.len(), report.into_table().period), (2, 8));
}

#[test]
fn lost_samples_show_in_the_header_and_warn() {
    let mut scene = two_stacks(Event::cpu_clock());
    scene.push(APP.at(20).lost_samples(6));
    assert!(scene.profile().text("").contains("# Total Lost Samples: 6"));
    assert!(scene.profile().report("").assert_warns_of("lost 6 samples").contains("75.0%"));
}

#[test]
fn samples_whose_mappings_were_overwritten_warn() {
    let mut scene = Scene::new();
    scene.push(APP.at(10).sample(0x1234));
    assert!(scene.profile().report("").assert_warns_of("what was mapped").contains("-m "));
}
