//! A label selects its function even where filters leave out the namesakes that it is told from.

use perfread_synth::{Event, Mapping, Thread, field};

use crate::support::compiled::addresses_of;
use crate::support::synthetic::{APP, BASE, Scene};
use crate::support::{Outcome, Profile, Report, Sandbox};

const X: &str = "spin [x/util.c:1]";

/// Three functions called `spin`. That of `x` weighs 1 and that of `main.c` 20, in the first thread and second.
/// That of `y` is only a caller, in another thread, on another CPU and later.
fn three_spins() -> Profile {
    let sandbox = Sandbox::new();
    for (file, caller) in [("x/util.c", "x"), ("y/util.c", "y"), ("main.c", "main")] {
        sandbox.write(
            file,
            format!("static void spin(void) {{}}\nint {caller}(void) {{ spin(); return 0; }}\n"),
        );
    }
    sandbox.run("cc -g -O0 -fPIE -pie x/util.c y/util.c main.c -o program");
    let [x, y, main] = addresses_of(&sandbox, "spin")[..] else { panic!("there are three") };
    let leaf = addresses_of(&sandbox, "y")[0];
    let mut recording = Scene::of_events([Event::cpu_clock().with(field::CALLCHAIN | field::CPU)]).recording;
    recording.push(APP.at(1).exec("app"));
    recording.push(APP.at(2).mmap(Mapping::new(&sandbox.absolute("program"), BASE, 1 << 20)));
    let other = APP.sibling(101);
    recording.push(APP.at(3).fork(other));
    recording.push(other.at(4).rename("other"));
    let mut sample = |thread: Thread, cpu, time, stack: &[u64], period| {
        let frames: Vec<_> = stack.iter().map(|address| BASE + address + 1).collect();
        recording.push(thread.at(time).on_cpu(cpu).stack(&frames).period(period));
    };
    sample(APP, 0, 10, &[x], 1);
    sample(APP, 0, 11, &[main], 20);
    sample(other, 1, 3_000_000_000, &[y, leaf], 300);
    sandbox.write("program.data", recording.to_bytes());
    Profile::new(&sandbox, "program.data")
}

fn shown(profile: &Profile, flags: &str, filter: &str, name: &str) -> Vec<u64> {
    let mut command = profile.command(&format!("--format json {flags} {filter}"));
    let text = Outcome::of(command.arg(name)).success().stdout;
    Report::parse(&text).into_table().self_by("symbol").weights()
}

#[test]
fn a_label_of_the_full_report_selects_its_function_in_any_other() {
    let profile = three_spins();
    assert_eq!(profile.table("").self_by("symbol").get(X), 1);
    for samples in ["", "--tid 100", "-c app", "--cpu 0", "--time 0,1"] {
        for view in ["", "--no-children -g none", "--no-inline"] {
            let flags = format!("{samples} {view}");
            for (filter, name) in [("-S", X), ("--symbol-filter", "spin [x/"), ("--focus", r"spin \[x")] {
                assert_eq!(shown(&profile, &flags, filter, name), [1], "{flags} {filter}");
            }
        }
        let mut command = profile.sandbox.perfread_command();
        command
            .args(["annotate", "-i", "program.data", "--format", "json", X])
            .args(samples.split_whitespace());
        let text = Outcome::of(&mut command).success().stdout;
        assert!(text.contains(X) && !text.contains("spin [main.c"), "{samples}: {text}");
    }
    assert_eq!(shown(&profile, "--tid 100", "--ignore", r"spin \[x"), [20]);
    assert!(shown(&profile, "--tid 100", "-S", "spin [y/util.c:1]").is_empty());
}

#[test]
fn a_label_of_a_smaller_report_selects_its_function_too() {
    let profile = three_spins();
    assert_eq!(profile.functions("--tid 100"), [("spin [main.c:1]", 20), ("spin [util.c:1]", 1)]);
    for flags in ["", "--tid 100", "--no-children -g none"] {
        assert_eq!(shown(&profile, flags, "-S", "spin [util.c:1]"), [1], "{flags}");
        assert_eq!(shown(&profile, flags, "-S", "spin [main.c:1] [program]"), [20], "{flags}");
    }
}

#[test]
fn a_flat_report_of_a_saved_profile_or_a_sum_knows_the_full_labels() {
    let profile = three_spins();
    profile.subcommand("export", "--format pprof -o saved.pb.gz").success();
    let flat = "--no-children -g none --tid 100";
    assert_eq!(shown(&Profile::new(&profile.sandbox, "saved.pb.gz"), flat, "-S", X), [1]);
    assert_eq!(shown(&profile, &format!("{flat} -i program.data"), "-S", X), [2]);
}

#[test]
fn script_finds_a_label_before_it_meets_a_namesake() {
    let stacks = three_spins().script_stacks(r"--tid 100 --focus spin.\[x/util.c:1\]");
    assert_eq!(stacks, [("spin", 1)]);
}

#[test]
fn a_namesake_in_another_event_counts() {
    let mut scene = Scene::of_events([Event::cpu_clock(), Event::page_faults()]);
    let app = scene.launch_with(&["_Z4areai", "_Z4aread"]);
    for (event, symbol, period) in [(0, "_Z4areai", 1), (1, "_Z4aread", 20)] {
        scene.push(APP.at(10).of_event(event).sample(app.at(symbol)).period(period));
    }
    let profile = scene.profile();
    assert_eq!(profile.functions("--event cpu-clock"), [("area", 1)]);
    assert_eq!(profile.functions("--event cpu-clock -S area(int)"), [("area(int)", 1)]);
    profile
        .report("--event cpu-clock -S area(double)")
        .assert_warns_of("matches nothing; the profile has the functions area(int)");
}
