//! Sample layouts, events and weights.

use std::fs::File;

use perfread_synth::{Branch, ByteOrder, Event, Group, Record, Sample, field, read_format, x86_64};

use crate::support::synthetic::{APP, Scene, call_tree};
use crate::support::{Outcome, Report};

#[test]
fn no_optional_field_disturbs_the_others() {
    use field::*;
    let before_chain = [ADDR, ID, STREAM_ID];
    let after_chain = [RAW, BRANCH_STACK, REGS_USER, WEIGHT, DATA_SRC, TRANSACTION, REGS_INTR, PHYS_ADDR];
    let recent = [CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE, AUX];
    let singles = [&before_chain[..], &after_chain, &recent].concat();
    let all = singles.iter().sum::<u64>();
    for fields in singles.into_iter().chain([WEIGHT_STRUCT, all, all - WEIGHT + WEIGHT_STRUCT]) {
        let mut scene = Scene::of_events([Event::cpu_clock().with(CALLCHAIN | fields)]);
        let app = scene.launch_with(&["main", "work"]);
        scene.push(Sample {
            raw: vec![0xab; 13],
            branches: vec![Branch { from: app.at("main"), to: app.at("work"), flags: 2 }; 3],
            registers: vec![(x86_64::IP, app.at("work"))],
            weight: 99,
            ..APP.at(10).stack(&app.frames("main;work")).period(7)
        });
        let table = scene.profile().table("");
        assert_eq!(
            table.children_by("comm,symbol"),
            [("app main", 7), ("app work", 7)],
            "fields {fields:#x}"
        );
    }
}

#[test]
fn each_event_has_its_own_layout_and_total() {
    let faults = Event::page_faults().with(field::ADDR).without(field::CPU);
    let mut scene = Scene::of_events([Event::cpu_clock().with(field::CALLCHAIN), faults]);
    let app = scene.launch_with(&["main", "work", "allocate"]);
    scene.push(APP.at(10).stack(&app.frames("main;work")).period(100));
    scene.push(APP.at(11).of_event(1).sample(app.at("allocate")).period(3));
    scene.push(APP.at(12).of_event(1).rename("renamed"));
    scene.push(APP.at(13).of_event(1).sample(app.at("allocate")).period(4));

    for event_names in [true, false] {
        scene.recording.header.event_names = event_names;
        let report = scene.profile().report("");
        let [clock, faults] = &report.tables[..] else { panic!("{report:#?}") };
        assert!(clock.name.starts_with("cpu-clock") && faults.name.starts_with("page-faults"), "{report:#?}");
        assert_eq!([(clock.samples, clock.period), (faults.samples, faults.period)], [(1, 100), (2, 7)]);
        assert_eq!(faults.self_by("comm,symbol"), [("app allocate", 3), ("renamed allocate", 4)]);
    }
}

#[test]
fn events_of_one_layout_are_told_apart_by_the_id_field() {
    let events = [Event::cpu_clock(), Event::page_faults()];
    let mut scene = Scene::of_events(events.map(|event| event.without(field::IDENTIFIER).with(field::ID)));
    let app = scene.launch_with(&["work"]);
    scene.push(APP.at(10).sample(app.at("work")).period(5));
    scene.push(APP.at(11).of_event(1).sample(app.at("work")).period(9));
    let periods: Vec<u64> = scene.profile().report("").tables.iter().map(|table| table.period).collect();
    assert_eq!(periods, [5, 9]);
}

#[test]
fn an_event_without_samples_gets_no_table() {
    let mut scene = Scene::of_events([Event::software("dummy", 9), Event::cpu_clock()]);
    let app = scene.launch_with(&["work"]);
    scene.push(APP.at(10).of_event(1).sample(app.at("work")));
    assert_eq!(scene.profile().table("").name, "cpu-clock");
}

#[test]
fn samples_without_a_period_weigh_the_events() {
    let mut scene = Scene::of_events([Event { period: 250, ..Event::cpu_clock().without(field::PERIOD) }]);
    let app = scene.launch_with(&["work"]);
    scene.push(APP.at(10).sample(app.at("work")));
    scene.push(APP.at(11).sample(app.at("work")));
    assert_eq!(scene.profile().functions(""), [("work", 500)]);
}

#[test]
fn each_member_of_a_sampled_group_weighs_its_counters_growth() {
    let times = read_format::TOTAL_TIME_ENABLED | read_format::TOTAL_TIME_RUNNING;
    let events = [Event::cpu_clock(), Event::page_faults()].map(|event| {
        Event { read_format: read_format::ID | read_format::LOST | times, ..event }
            .with(field::CALLCHAIN)
            .reading_group()
    });
    let mut scene = Scene::of_events(events);
    scene.recording.header.groups.push(Group { name: "{anon_group}".into(), leader: 0, members: 2 });
    let app = scene.launch_with(&["main", "compute", "allocate"]);
    scene.push(APP.at(10).stack(&app.frames("main;allocate")).counters(&[100, 7]));
    scene.push(APP.at(11).stack(&app.frames("main;compute")).counters(&[250, 7]));
    scene.push(APP.at(12).stack(&app.frames("main;allocate")).counters(&[300, 10]));

    let report = scene.profile().report("");
    let [clock, faults] = &report.tables[..] else { panic!("{report:#?}") };
    assert_eq!(clock.self_by("symbol"), [("allocate", 150), ("compute", 150)]);
    assert_eq!(faults.children_by("symbol"), [("main", 10), ("allocate", 10)]);
    assert_eq!((clock.samples, faults.samples), (3, 2));
}

#[test]
fn byte_order_and_pipe_layout_change_nothing() {
    let mut scene = call_tree();
    let expected = scene.profile().table("");
    assert_eq!(expected.period, 1000);
    for order in [ByteOrder::Little, ByteOrder::Big] {
        scene.recording.header.byte_order = order;
        assert_eq!(scene.profile().table(""), expected, "{order:?} file");
        assert_eq!(scene.profile_of(&scene.recording.to_pipe_bytes()).table(""), expected, "{order:?} pipe");
    }
}

#[test]
fn a_dash_reads_standard_input() {
    let scene = call_tree();
    let profile = scene.profile_of(&scene.recording.to_pipe_bytes());
    let mut command = scene.sandbox.perfread_command();
    command.args(["report", "-i", "-", "--symfs", "symfs", "--format", "json"]);
    let outcome = Outcome::of(command.stdin(File::open(&profile.input).unwrap())).success();
    assert_eq!(Report::parse(&outcome.stdout).into_table().self_by("symbol").get("scan"), 600);
}

#[test]
fn records_of_unknown_types_are_skipped() {
    let mut scene = call_tree();
    scene.recording.records.insert(3, Record::raw(60, 0, &[0; 64]));
    assert_eq!(scene.profile().table("").period, 1000);
}

#[test]
fn losses_are_reported_and_change_no_weight() {
    let mut scene = call_tree();
    scene.push(APP.at(50).lost(11));
    scene.push(APP.at(51).lost_samples(42));
    let outcome = scene.profile().run("--stdio").success().complains_of("lost");
    assert!(outcome.stdout.contains("# Total Lost Samples: 42\n"), "{}", outcome.stdout);
    assert_eq!(scene.profile().table("").period, 1000);
}
