//! Generated code, named by a perf map or a jitdump.

use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};

use perfread_synth::{Event, JitDump, Mapping, Thread, field};
use tempfile::NamedTempFile;

use crate::support::exports::Changes;
use crate::support::synthetic::Scene;

const CODE: u64 = 0x10_0000;

/// A process with anonymous code.
struct Runtime {
    scene: Scene,
    thread: Thread,
}

impl Runtime {
    /// Perf maps must be in `/tmp`, so the pid is above any real one, and differs between tests and runs.
    fn start() -> Self {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let thread =
            Thread::main((1 << 28) + std::process::id() * 32 + STARTED.fetch_add(1, Ordering::Relaxed));
        let mut scene = Scene::of_events([Event::cpu_clock()]);
        scene.push(thread.at(1).exec("runtime"));
        scene.push(thread.at(2).mmap(Mapping::new("//anon", CODE, 0x1_0000)));
        Self { scene, thread }
    }

    #[must_use = "the map is removed when this is dropped"]
    fn write_perf_map(&self, text: &str) -> NamedTempFile {
        let name = format!("perf-{}.map", self.thread.pid);
        let mut file = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in("/tmp").unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file
    }

    fn map_dump(&mut self, bytes: &[u8]) {
        let name = format!("jit-{}.dump", self.thread.pid);
        self.scene.sandbox.write(&name, bytes);
        let mapping = Mapping::new(&self.scene.sandbox.absolute(&name), 0x7f00_0000_0000, 0x1000);
        self.scene.push(self.thread.at(3).mmap(mapping));
    }

    fn dump(&self) -> JitDump {
        JitDump::new(self.thread.pid)
    }

    fn sample(&mut self, time: u64, offset: u64, period: u64) {
        self.scene.push(self.thread.at(time).sample(CODE + offset).period(period));
    }
}

#[test]
fn a_perf_map_may_end_its_lines_in_any_way() {
    let mut runtime = Runtime::start();
    let _map = runtime.write_perf_map("100000 10 one\r100100 10 two\r\n");
    runtime.sample(10, 0x4, 1);
    runtime.sample(10, 0x104, 2);
    assert_eq!(runtime.scene.profile_without_symfs().functions(""), [("one", 1), ("two", 2)]);
}

#[test]
fn a_perf_map_may_have_prefixes_spaces_short_names_and_no_last_newline() {
    let mut runtime = Runtime::start();
    let _map = runtime.write_perf_map("100000 10 f\n0x100100 0x10 name with spaces\n100200 10 last");
    for (offset, period) in [(0x4, 1), (0x104, 2), (0x204, 4)] {
        runtime.sample(10, offset, period);
    }
    let profile = runtime.scene.profile_without_symfs();
    assert_eq!(profile.functions(""), [("f", 1), ("name with spaces", 2), ("last", 4)]);
    assert_eq!(profile.table("").self_by("dso").names(), [format!("[JIT] tid {}", runtime.thread.pid)]);
    assert_eq!(profile.report("").warnings, [""; 0]);
}

#[test]
fn bad_lines_of_a_perf_map_are_skipped_and_counted() {
    let mut runtime = Runtime::start();
    let _map = runtime.write_perf_map(&format!("{}100000 10 good\n", "not an entry\n".repeat(37)));
    runtime.sample(10, 4, 1);
    let report = runtime.scene.profile_without_symfs().report("");
    report.assert_warns_of("37 ");
    assert_eq!(report.into_table().self_by("symbol"), [("good", 1)]);
}

#[test]
fn overlapping_entries_give_a_warning_and_the_later_wins() {
    let mut runtime = Runtime::start();
    let _map = runtime.write_perf_map("100000 10 early\n100000 10 late\n");
    runtime.sample(10, 4, 1);
    let report = runtime.scene.profile_without_symfs().report("");
    report.assert_warns_of("overlap");
    assert_eq!(report.into_table().self_by("symbol"), [("late", 1)]);
}

#[test]
fn tiers_and_compilations_of_one_function_add_up_but_overloads_do_not() {
    let names = [
        "JS:~hot w.js:1:13",
        "JS:^hot w.js:1:13",
        "JS:*hot w.js:1:13",
        "int W.sum(int)",
        "int W.sum(int)",
        "long W.sum(long)",
    ];
    let mut runtime = Runtime::start();
    let mut map = String::new();
    for (index, name) in (0..).zip(names) {
        map += &format!("{:x} 10 {name}\n", CODE + index * 0x100);
        runtime.sample(10, index * 0x100, 1);
    }
    let _map = runtime.write_perf_map(&map);
    let functions = runtime.scene.profile_without_symfs().functions("");
    assert_eq!(functions.containing("hot").weights(), [3]);
    assert_eq!(functions.containing("sum"), [("int W.sum(int)", 2), ("long W.sum(long)", 1)]);
}

#[test]
fn a_jitdump_names_a_reused_address_by_time_and_beats_the_perf_map() {
    let mut runtime = Runtime::start();
    let _map = runtime.write_perf_map("100000 40 timeless\n");
    let dump = runtime.dump().load(10, "early", CODE, 0x40).load(30, "late", CODE, 0x40);
    runtime.map_dump(&dump.into_bytes());
    runtime.sample(20, 4, 1);
    runtime.sample(40, 4, 2);
    assert_eq!(runtime.scene.profile_without_symfs().functions(""), [("early", 1), ("late", 2)]);
}

#[test]
fn a_jitdump_that_another_cpu_mapped_times_the_samples_written_before_it() {
    let mut runtime = Runtime::start();
    runtime.sample(20, 4, 1);
    runtime.sample(40, 4, 2);
    let dump = runtime.dump().load(10, "early", CODE, 0x40).load(30, "late", CODE, 0x40);
    runtime.map_dump(&dump.into_bytes());
    assert_eq!(runtime.scene.profile_without_symfs().functions(""), [("early", 1), ("late", 2)]);
}

#[test]
fn a_jitdump_that_was_cut_short_gives_its_whole_records() {
    let mut runtime = Runtime::start();
    let bytes = runtime.dump().load(10, "whole", CODE, 0x40).load(11, "cut", CODE + 0x100, 0x40).into_bytes();
    runtime.map_dump(&bytes[..bytes.len() - 0x60]);
    runtime.sample(20, 4, 1);
    assert_eq!(runtime.scene.profile_without_symfs().functions(""), [("whole", 1)]);
}

#[test]
fn generated_functions_pair_across_runs_edits_and_folders_unless_in_doubt() {
    let cases = [
        ("JS:*spin /n.js:1:14", "JS:~spin /n.js:3:14", true),
        ("JS:*run /old/m.js:3:5", "JS:*run /new/m.js:3:5", true),
        ("JS:*run /old/m.js:4:5", "JS:*run /new/m.js:4:5", true),
        ("JS:*next /a/index.js:5:7", "JS:*next /a/index.js:5:7", true),
        ("JS:*next /b/index.js:5:7", "JS:*next /b/index.js:5:7", true),
        ("void L$$Lambda$3/0x00007f8740001800.run()", "void L$$Lambda$3/0x00007f37dc001800.run()", true),
        ("void L.lambda$main$0()", "void L.lambda$main$0()", true),
        ("void L.lambda$main$2()", "void L.lambda$main$3()", false),
        ("JS:* /n.js:7:3", "JS:* /n.js:8:3", false),
        ("JS:*parse /a/index.js:1:29", "JS:*parse /b/index.js:4:29", false),
        ("JS:*gone /n.js:9:14", "JS:*fresh /n.js:9:14", false),
    ];
    let run = |names: [&str; 11]| {
        let mut runtime = Runtime::start();
        let mut map = String::new();
        for (name, index) in names.into_iter().zip(0..) {
            map += &format!("{:x} 10 {name}\n", CODE + 16 * index);
            runtime.sample(10 + index, 16 * index, 1 << index);
        }
        (runtime.write_perf_map(&map), runtime.scene.profile())
    };
    let ((_old_map, old), (_new_map, new)) = (run(cases.map(|it| it.0)), run(cases.map(|it| it.1)));
    let [before, after] = Changes::of(&new.sandbox, &format!("{} perf.data", old.input.display())).sides();
    for ((name, _, pairs), index) in cases.into_iter().zip(0..) {
        let (row, weight) = before.iter().find(|&(_, weight)| weight == 1 << index).expect(name);
        assert_eq!(after.get(row), if pairs { weight } else { 0 }, "{name}");
    }
}

#[test]
fn chains_that_end_in_generated_code_lack_frame_pointers() {
    let mut runtime = Runtime::start();
    runtime.scene.recording.header.events[0].fields |= field::CALLCHAIN;
    let _map = runtime.write_perf_map(&format!("{CODE:x} 10 void M.f(int)\n"));
    runtime.scene.push(runtime.thread.at(10).stack(&[CODE + 4]));
    let profile = runtime.scene.profile_without_symfs();
    assert!(profile.report("").assert_warns_of("no frame pointers").contains("PreserveFramePointer"));
    let listing = profile.subcommand("annotate", "M.f").success();
    assert!((listing.stdout + &listing.stderr).contains("is generated code"));
}
