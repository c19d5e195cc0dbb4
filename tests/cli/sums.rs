//! Repeated `-i`: runs of one build, of several, and of several events.

use std::fs;

use fastrand::Rng;
use perfread_synth::{Elf, Event, field};

use crate::support::exports::folded;
use crate::support::synthetic::{APP, BASE, Scene, call_tree, save_run};
use crate::support::{Counts, Profile, Sandbox};

fn stacks(sandbox: &Sandbox, inputs: &str) -> Counts {
    folded(&sandbox.perfread(&format!("export --format folded {inputs}")).success().stdout)
}

#[test]
fn recordings_and_saved_profiles_of_one_build_add_up() {
    let profile = Profile::fixture("ocaml");
    profile.save("saved", "");
    let once = folded(&profile.export("folded", ""));
    let thrice = folded(&profile.export("folded", &format!("saved {}", profile.input.display())));
    assert_eq!(thrice, once.iter().map(|(stack, period)| (stack, 3 * period)).collect::<Counts>());
}

#[test]
fn builds_add_up_by_match_key() {
    let sandbox = Sandbox::new();
    save_run(&sandbox, "a", 1, &[("parse.isra.0", 1), ("camlM__f_10", 2), ("_Z1fi", 4), ("gone", 8)]);
    save_run(&sandbox, "b", 2, &[("_Z1fd", 16), ("camlM__f_99", 32), ("parse.llvm.7", 64)]);
    let expected = [("parse", 65), ("M.f_99", 34), ("f(int)", 4), ("f(double)", 16), ("gone", 8)];
    assert_eq!(stacks(&sandbox, "a b").leaves(), expected);
    assert_eq!(Profile::new(&sandbox, "a").table("-i b -s dso").self_by("dso"), [("app", 127)]);
}

#[test]
fn renumbered_closures_never_add_to_another() {
    let sandbox = Sandbox::new();
    let spellings = [
        ["_RNCNvC1r2cl0B3_", "_RNCNvC1r2cls_0B3_", "_RNCNvC1r2cls0_0B3_"],
        ["_ZZ3lamvENKUlvE_clEv", "_ZZ3lamvENKUlvE0_clEv", "_ZZ3lamvENKUlvE1_clEv"],
        ["_Z3runIZ3lamvE3$_0EvT_", "_Z3runIZ3lamvE3$_1EvT_", "_Z3runIZ3lamvE3$_2EvT_"],
        ["main.main.func1", "main.main.func2", "main.main.func3"],
    ];
    for [first, second, third] in spellings {
        save_run(&sandbox, "old", 1, &[(first, 1), (second, 2)]);
        save_run(&sandbox, "same", 2, &[(first, 0), (second, 8)]);
        save_run(&sandbox, "shifted", 3, &[(second, 16), (third, 32)]);
        save_run(&sandbox, "added", 4, &[(first, 0), (second, 64), (third, 0)]);
        assert_eq!(stacks(&sandbox, "old same").weights(), [1, 10], "{first}");
        assert_eq!(stacks(&sandbox, "old shifted").weights(), [17, 34], "{first}");
        let shared = stacks(&sandbox, "old shifted added");
        assert_eq!(shared.containing("[ambiguous]").weights(), [115], "{first}");
        sandbox.perfread("export --format pprof -o part added old").success();
        assert_eq!(stacks(&sandbox, "shifted part"), shared);
    }
}

#[test]
fn namesakes_that_different_runs_met_stay_apart() {
    let sandbox = Sandbox::new();
    save_run(&sandbox, "a", 1, &[("f.llvm.1", 1), ("f.llvm.2", 0)]);
    save_run(&sandbox, "b", 1, &[("f.llvm.1", 0), ("f.llvm.2", 2)]);
    save_run(&sandbox, "both", 1, &[("f.llvm.1", 4), ("f.llvm.2", 8)]);
    assert_eq!(stacks(&sandbox, "a b").weights(), [1, 2]);
    assert_eq!(stacks(&sandbox, "a b both").weights(), [5, 10]);
}

#[test]
fn an_overload_adds_up_whether_or_not_a_run_met_the_others() {
    // Members that are plain, `const`, `volatile`, `&` and `const &&`.
    for qualifier in ["", "K", "V", "R", "KO"] {
        let [of_int, of_double] = ['i', 'd'].map(|parameter| format!("_ZN{qualifier}4Grid4cellE{parameter}"));
        let sandbox = Sandbox::new();
        save_run(&sandbox, "one", 1, &[(&of_int, 1), (&of_double, 0)]);
        save_run(&sandbox, "both", 1, &[(&of_int, 2), (&of_double, 8)]);
        assert_eq!(stacks(&sandbox, "one both").weights(), [3, 8], "{of_int}");
    }
}

#[test]
fn any_order_and_grouping_gives_the_same_sum() {
    for seed in 0..6 {
        let (sandbox, mut random, mut total) = (Sandbox::new(), Rng::with_seed(seed), 0);
        for name in ["a", "b", "c", "d"] {
            let build = random.u8(1..4);
            let mut symbols = vec!["main".to_owned(), "_Z1fi".into(), "_Z1fd".into()];
            symbols.extend((1..=2).map(|copy| format!("helper.llvm.{build}{copy}")));
            symbols.extend((0..build.max(2)).map(|copy| format!("camlM__loop_{build}{copy}")));
            let periods: Vec<_> =
                symbols.iter().map(|it| (&**it, random.u64(..3) * random.u64(1..999))).collect();
            total += periods.iter().map(|(_, period)| period).sum::<u64>();
            save_run(&sandbox, name, build, &periods);
        }
        for (sum, parts) in [("ab", "a b"), ("dc", "d c"), ("bdc", "b dc"), ("all", "bdc a")] {
            sandbox.perfread(&format!("export --format pprof -o {sum} {parts}")).success();
        }
        let expected = stacks(&sandbox, "a b c d");
        assert_eq!(expected.total(), total);
        for inputs in ["d c b a", "dc ab", "a bdc", "all"] {
            assert_eq!(stacks(&sandbox, inputs), expected, "seed {seed}: {inputs}");
        }
    }
}

#[test]
fn like_events_add_up_and_unlike_ones_stay_apart() {
    let sandbox = Sandbox::new();
    let runs: [&[&str]; 3] = [&["cycles:P", "faults"], &["faults", "cycles/period=9/"], &["cycles:u"]];
    for (names, run) in runs.into_iter().zip(0..) {
        let mut scene = Scene::of_events(names.iter().map(|name| Event::software(name, 2)));
        let app = scene.launch_with(&["main"]);
        for event in 0..names.len() {
            scene.push(APP.at(10).of_event(event).sample(app.at("main")).period(1 << (2 * run + event)));
        }
        scene.push(APP.at(11).lost_samples(5));
        scene.profile().save(&sandbox.absolute(&run.to_string()), "");
    }
    let sum = Profile::new(&sandbox, "0");
    let periods: Counts = sum.report("-i 1 -i 2").tables.into_iter().map(|it| (it.name, it.period)).collect();
    assert_eq!(periods, [("cycles/period=9/", 1 + 8), ("faults", 2 + 4), ("cycles:u", 16)]);
    assert!(sum.text("-i 1 -i 2").contains("Total Lost Samples: 15"));
}

#[test]
fn programs_of_other_names_stay_apart() {
    let mut scene = Scene::new();
    let other = scene.install("/bin/other", BASE, Elf::with_functions(&["main"]));
    scene.push(APP.at(1).mmap(other.mapping()));
    scene.push(APP.at(10).stack(&other.frames("main")).period(5));
    let profile = call_tree().profile();
    scene.profile().save(&profile.sandbox.absolute("other"), "");
    let mains = profile.table("-i other -s dso,symbol -S main").self_by("dso");
    assert_eq!(mains, [("app", 70), ("other", 5)]);
}

#[test]
fn a_bad_input_among_many_is_named() {
    let profile = call_tree().profile();
    let bytes = fs::read(&profile.input).unwrap();
    profile.sandbox.write("cut.data", &bytes[..bytes.len() - 20]);
    profile.run("-i cut.data").status(3).complains_of("cut.data");
    profile.run("-i absent.data").status(1).complains_of("absent.data");
    profile.run("-i - -i -").status(2).complains_of("only once");
}

#[test]
fn many_inputs_need_the_memory_of_the_result() {
    let mut scene = Scene::of_events([Event::cpu_clock().with(field::CALLCHAIN)]);
    // Each input's names take 2.5 MB, so keeping the inputs would take 100 MB.
    let names: Vec<_> = (0..16).map(|number| format!("f{number}_{}", "x".repeat(80_000))).collect();
    let app = scene.launch_with(&names.iter().map(String::as_str).collect::<Vec<_>>());
    names.iter().for_each(|name| scene.push(APP.at(10).stack(&app.frames(name)).period(1)));
    let Profile { sandbox, .. } = scene.profile().save("saved", "");
    let peak_kilobytes = |count: usize| {
        // The output overfills the pipe, so the process waits there with all its work done.
        let mut command = sandbox.perfread_command();
        command.args(["export", "--format", "folded", "-j", "2", "--symfs", "symfs"]);
        command.args(["saved", "perf.data"].into_iter().cycle().take(count));
        let mut child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let rest = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(folded(&rest).total(), 16 * count as u64);
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    let (few, many) = (peak_kilobytes(8), peak_kilobytes(48));
    assert!(many < few + 30_000, "{few} kB for 8 inputs, and {many} kB for 48");
}
