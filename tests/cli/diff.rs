//! `diff` on synthetic builds, which have symbols and no DWARF. `tests/system` has real rebuilds.

use perfread_synth::{Elf, Event};

use crate::support::exports::Changes;
use crate::support::synthetic::{APP, BASE, Scene, call_tree, save_run};
use crate::support::{Profile, Sandbox};

/// A sandbox with the files `old` and `new`, of two builds.
fn builds(old: &[(&str, u64)], new: &[(&str, u64)]) -> Sandbox {
    let sandbox = Sandbox::new();
    save_run(&sandbox, "old", 1, old);
    save_run(&sandbox, "new", 2, new);
    sandbox
}

fn changed() -> Sandbox {
    builds(
        &[("grew", 200), ("steady", 300), ("shrank", 400), ("gone", 100)],
        &[("fresh", 300), ("shrank", 300), ("steady", 620), ("grew", 780)],
    )
}

#[test]
fn the_table_has_shares_costs_and_noise_marks() {
    let expected = "\
# Event 'cpu-clock'
#
# Total: 1.00 µs in 1000 samples, then 2.00 µs in 2000 samples (+100.0%)
# ~ marks a change of share within three standard errors
#
# Baseline  Delta Abs  Base cost    Cost  Noise  Shared Object  Symbol
# ........  .........  .........  ......  .....  .............  ..........
#
    40.00%    -25.00%     400 ns  300 ns         app            [.] shrank
    20.00%    +19.00%     200 ns  780 ns         app            [.] grew
              +15.00%       0 ns  300 ns         app            [.] fresh
    10.00%    -10.00%     100 ns    0 ns         app            [.] gone
    30.00%     +1.00%     300 ns  620 ns      ~  app            [.] steady
";
    assert_eq!(changed().perfread("diff old new").success().stdout, expected);
}

#[test]
fn flags_choose_the_column_the_order_and_the_rows() {
    let sandbox = changed();
    for (flags, expected) in [
        ("-c delta", "grew +19.00%, fresh +15.00%, steady +1.00%, gone -10.00%, shrank -25.00%"),
        ("-c ratio", "grew 3.900000, steady 2.066667, shrank 0.750000, gone 0.000000, fresh N/A"),
        ("-c wdiff:2,1 -b", "grew 380, steady 20, shrank -500"),
        ("-o 0 -b", "shrank -25.00%, steady +1.00%, grew +19.00%"),
        ("--percent-limit 16", "shrank -25.00%, grew +19.00%"),
        ("-S gone", "gone -10.00%"),
        ("-S steady,grew --percentage relative -c delta", "grew +15.71%, steady -15.71%"),
    ] {
        let text = sandbox.perfread(&format!("diff old new -q -t | {flags}")).success().stdout;
        let row =
            |line: &str| format!("{} {}", line.rsplit(' ').next().unwrap(), line.split('|').nth(1).unwrap());
        assert_eq!(text.lines().map(row).collect::<Vec<_>>().join(", "), expected, "{flags}");
    }
}

#[test]
fn the_inputs_default_to_perfs() {
    let sandbox = changed();
    let expected = sandbox.perfread("diff old new").success().stdout;
    sandbox.run("cp old perf.data.old");
    sandbox.run("cp new perf.data");
    for arguments in ["", "new", "-i old -i new"] {
        assert_eq!(sandbox.perfread(&format!("diff {arguments}")).success().stdout, expected);
    }
    sandbox.perfread("diff -i old old new").status(2).complains_of("two profiles");
    sandbox.perfread("diff old new old").status(2).complains_of("two profiles");
}

#[test]
fn what_a_rebuild_changes_does_not_keep_functions_apart() {
    for (old, new) in [
        ("f.llvm.123", "f.llvm.456"),
        ("f.constprop.0.isra.0", "f.part.3"),
        ("f.lto_priv.0", "f"),
        ("_ZN2ns1fEi.cold", "_ZN2ns1fEi"),
        ("_ZN3app3run17h0123456789abcdefE", "_ZN3app3run17hfedcba9876543210E"),
        ("_RNvCs1234_3app3run", "_RNvCs9876_3app3run"),
        ("camlM__f_12", "camlM__f_345"),
        ("camlM__f_12", "camlM.f_345"),
    ] {
        let changes = Changes::of(&builds(&[(old, 1)], &[("moved", 0), (new, 2)]), "old new");
        assert_eq!((changes.0.len(), changes.sides().map(|side| side.total())), (1, [1, 2]), "{old}");
        assert_eq!(changes.marked("ambiguous"), [""; 0]);
    }
}

#[test]
fn different_functions_never_match() {
    for (old, new) in [
        ("_Z1fi", "_Z1fd"),
        ("_Z1fIiEvv", "_Z1fIlEvv"),
        ("sha_1", "sha_256"),
        ("f", "f@plt"),
        ("_ZL1fv.__uniq.1", "_ZL1fv.__uniq.2"),
        ("_RINvCs1_3app3runhE", "_RINvCs2_3app3runyE"),
        ("camlM__f_12", "camlN__f_12"),
    ] {
        let changes = Changes::of(&builds(&[(old, 1)], &[(new, 2)]), "old new");
        let [before, after] = changes.sides();
        assert_eq!((changes.0.len(), before.total(), after.total()), (2, 1, 2), "{old}");
        assert_ne!(before.names(), after.names());
    }
}

#[test]
fn namesakes_pair_in_order_or_else_share_a_marked_row() {
    let old = [("camlM__loop_10", 1), ("camlM__loop_20", 2)];
    let [before, after] =
        Changes::of(&builds(&old, &[("camlM__loop_20", 4), ("camlM__loop_30", 8)]), "old new").sides();
    assert_eq!(before, [("M.loop_20", 1), ("M.loop_30", 2)]);
    assert_eq!(after, [("M.loop_20", 4), ("M.loop_30", 8)]);

    let with_one_more = [("camlM__loop_11", 4), ("camlM__loop_21", 8), ("camlM__loop_31", 16)];
    let changes = Changes::of(&builds(&old, &with_one_more), "old new");
    assert_eq!(changes.marked("ambiguous"), ["M.loop [ambiguous]"]);
    assert_eq!(changes.sides().map(|side| side.weights()), [[3], [28]]);
}

#[test]
fn code_without_a_name_matches_only_within_one_build() {
    let sandbox = Sandbox::new();
    for (name, build) in [("old", 1), ("again", 1), ("new", 2)] {
        let mut scene = Scene::new();
        scene.launch(Elf::with_functions(&["main"]).build_id(&[build; 20]));
        scene.push(APP.at(10).sample(BASE + Elf::TEXT + 0x800));
        scene.profile().save(&sandbox.absolute(name), "");
    }
    assert_eq!(Changes::of(&sandbox, "old again").0.len(), 1);
    assert_eq!(Changes::of(&sandbox, "old new").0.len(), 2);
}

#[test]
fn a_renamed_program_is_compared_only_on_request() {
    let sandbox = Sandbox::new();
    for name in ["old", "new"] {
        let mut scene = Scene::new();
        let app = scene.install(&format!("/bin/{name}-app"), BASE, Elf::with_functions(&["main"]));
        scene.push(APP.at(1).mmap(app.mapping()));
        scene.push(APP.at(10).sample(app.at("main")));
        scene.profile().save(&sandbox.absolute(name), "");
    }
    sandbox.perfread("diff old new").success().complains_of("-s symbol");
    assert_eq!(Changes::of(&sandbox, "old new").0.len(), 2);
    assert_eq!(Changes::of(&sandbox, "old new -s symbol").0.len(), 1);
}

#[test]
fn fail_above_subtracts_three_standard_errors() {
    // `grew` gains 19 points, and 300 * sqrt(0.2 * 0.8 / 1000 + 0.39 * 0.61 / 2000) is 5.01.
    let sandbox = changed();
    sandbox.perfread("diff old new --fail-above 14").success();
    for flags in ["", "-q --children", "-s comm", "--percent-limit 50", "--format json"] {
        let outcome = sandbox.perfread(&format!("diff old new --fail-above 13.9 {flags}"));
        assert_eq!(outcome.status(4).complains_of("grew from 20.00% to 39.00%").stderr.lines().count(), 1);
    }
    sandbox.perfread("diff old new --fail-above 12").status(4).complains_of("fresh");
    sandbox.perfread("diff old old --fail-above 0").success();

    let few_samples = builds(&[("a", 2), ("b", 8)], &[("a", 6), ("b", 4)]);
    few_samples.perfread("diff old new --fail-above 0").success();
    assert_eq!(Changes::of(&few_samples, "old new").marked("self_within_noise"), ["a", "b"]);
}

#[test]
fn children_and_filters_apply_to_both_sides() {
    let profile = call_tree().profile();
    profile.save("old", "--ignore render");
    let changes = Changes::of(&profile.sandbox, "old perf.data --symfs symfs --children --hide scan");
    assert_eq!(changes.column("symbol", "old_children_period"), [("main", 620), ("parse", 550)]);
    assert_eq!(changes.column("symbol", "new_children_period").get("render"), 380);
    assert_eq!(
        changes.sides()[1],
        [("main", 70), ("parse", 550), ("render", 200), ("draw", 177), ("rare", 3)]
    );
}

#[test]
fn children_of_a_profile_without_stacks_get_a_warning() {
    let flat = Profile::fixture("flat").save("flat", "");
    Profile::fixture("dwarf").save(&flat.sandbox.absolute("deep"), "");
    flat.sandbox.perfread("diff deep flat --children").success().complains_of("flat has no call stacks");
    assert_eq!(flat.sandbox.perfread("diff deep flat").success().stderr, "");
}

#[test]
fn only_like_events_are_compared() {
    let sandbox = Sandbox::new();
    for (name, events) in [("a", &["cycles:P", "faults"][..]), ("b", &["cycles:u"]), ("c", &["branches"])] {
        let mut scene = Scene::of_events(events.iter().map(|name| Event::software(name, 2)));
        let app = scene.launch_with(&["main"]);
        (0..events.len()).for_each(|event| scene.push(APP.at(10).of_event(event).sample(app.at("main"))));
        scene.profile().save(&sandbox.absolute(name), "");
    }
    let outcome = sandbox.perfread("diff a b").success().complains_of("only a has samples of faults");
    outcome.complains_of("cycles:P is compared with cycles:u");
    sandbox.perfread("diff a c").status(1).complains_of("nothing to compare");
}

#[test]
fn names_stay_text() {
    let sandbox = builds(&[("=SUM(A1,\"x\")", 1)], &[("clear\x1b[2J", 1)]);
    let csv = sandbox.perfread("diff old new --format csv").success().stdout;
    assert!(csv.starts_with("event,dso,symbol,old_self_samples,new_self_samples,"), "{csv}");
    assert!(csv.contains(r#","'=SUM(A1,""x"")",1,0,1,0,100.0,0.0,-100.0,"#), "{csv}");
    for format in ["text", "csv", "json"] {
        let outcome = sandbox.perfread(&format!("diff old new --fail-above 1 --format {format}"));
        assert!(outcome.stdout.contains("clear") && !(outcome.stdout + &outcome.stderr).contains('\x1b'));
    }
}
