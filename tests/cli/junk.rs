//! What a broken chain of frame pointers leaves in stacks: addresses outside any code.

use perfread_synth::Mapping;

use crate::support::exports::folded;
use crate::support::synthetic::{APP, Scene, call_tree};
use crate::support::{Counts, Flamegraph, Profile};

/// `work` under three kinds of junk and under `main`, and one sample that is itself unmapped.
fn with_junk() -> Profile {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "work"]);
    let (main, work) = (app.at("main"), app.at("work"));
    scene.push(APP.at(3).mmap(Mapping { executable: false, ..Mapping::new("[heap]", 0x7000, 0x1000) }));
    let stacks: [(&[u64], u64); 6] = [
        (&[0xdead, work], 1),
        (&[0x2f75_7372_2f6c_6962, work], 2),
        (&[0, 0x77, 0x77, 0x7008, 0x7010, work], 4),
        (&[main, work], 8),
        (&[0x55, main, 0x66, work], 16),
        (&[0x88, 0x99], 32),
    ];
    for (time, (stack, period)) in (10..).zip(stacks) {
        scene.push(APP.at(time).stack(stack).period(period));
    }
    scene.profile()
}

#[test]
fn a_flame_graph_has_one_frame_for_a_run_of_it() {
    let profile = with_junk();
    let expected = [
        ("all", 63),
        ("all;[unknown]", 55),
        ("all;[unknown];main", 16),
        ("all;[unknown];main;[unknown]", 16),
        ("all;[unknown];main;[unknown];work", 16),
        ("all;[unknown];work", 7),
        ("all;main", 8),
        ("all;main;work", 8),
    ];
    let saved = profile.save("saved.pb.gz", "");
    for (profile, flags) in
        [(&profile, ""), (&profile, "--collapse-recursion"), (&profile, "--ignore absent"), (&saved, "")]
    {
        assert_eq!(Flamegraph::of(profile, flags).periods(), expected, "{flags}");
    }
    let reversed = Flamegraph::of(&profile, "--reverse");
    assert_eq!(reversed.frame("all;[unknown]").period, 32);
    assert_eq!(reversed.frame("all;work;[unknown]").period, 23);
}

#[test]
fn folded_stacks_have_one_frame_for_a_run_of_it() {
    let expected = [
        ("app;[unknown]", 32),
        ("app;[unknown];main;[unknown];work", 16),
        ("app;[unknown];work", 7),
        ("app;main;work", 8),
    ];
    assert_eq!(folded(&with_junk().export("folded", "")), expected);
}

#[test]
fn filters_and_tables_tell_its_addresses_apart() {
    let profile = with_junk();
    assert_eq!(folded(&profile.export("folded", "--focus dead")), [("app;[unknown];work", 1)]);
    assert_eq!(Flamegraph::of(&profile, "--ignore dead").frame("all;[unknown];work").period, 6);
    let children = profile.table("-s symbol").children_by("symbol");
    assert_eq!((children.get("0x000000000000dead"), children.get("0x0000000000000077")), (1, 4));
    assert!(!children.names().contains(&"[unknown]"));
}

#[test]
fn filters_take_its_label_only_where_that_is_shown() {
    let profile = with_junk();
    let cases: [(&str, &[(&str, u64)]); 4] = [
        ("--hide unknown", &[("app;[hidden]", 32), ("app;main;work", 24), ("app;work", 7)]),
        ("--ignore unknown", &[("app;main;work", 8)]),
        ("--root main", &[("app;main;[unknown];work", 16), ("app;main;work", 8)]),
        ("--max-stack 2", &[("app;[unknown]", 32), ("app;[unknown];work", 23), ("app;main;work", 8)]),
    ];
    for (flags, expected) in cases {
        let outcome = profile.subcommand("export", &format!("--format folded {flags}")).success();
        assert_eq!(folded(&outcome.stdout), expected.iter().copied().collect::<Counts>(), "{flags}");
        assert!(!outcome.stderr.contains("matches nothing"), "{flags}");
    }
    profile.report("--hide unknown").assert_warns_of("matches nothing");
    call_tree().profile().subcommand("flamegraph", "--hide unknown").complains_of("matches nothing");
}

#[test]
fn it_is_merged_in_sums_and_beside_a_base() {
    let profile = with_junk();
    profile.save("saved.pb.gz", "");
    assert_eq!(Flamegraph::of(&profile, "-i saved.pb.gz").frame("all;[unknown];work").period, 14);
    assert_eq!(
        Flamegraph::of(&profile, "--base saved.pb.gz").periods(),
        Flamegraph::of(&profile, "").periods()
    );
}
