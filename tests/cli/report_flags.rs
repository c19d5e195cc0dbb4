//! Flags as perf's users type them, and CSV.

use crate::support::synthetic::call_tree;

#[test]
fn flags_of_perf_alone_are_refused_even_if_abbreviated() {
    let profile = call_tree().profile();
    let cases = [
        ("report", "-D", "-D"),
        ("report", "--itrace=i10", "--itrace"),
        ("report", "--no-source", "--source"),
        ("report", "--r main", "--raw-trace"),
        ("report", "--o out", "--objdump"),
        ("script", "--r main", "--reltime"),
        ("script", "--gr line", "--graph-function"),
        ("script", "--show-mmap-events", "--show-mmap-events"),
    ];
    for (command, flags, meant) in cases {
        profile
            .subcommand(command, flags)
            .status(2)
            .complains_of(&format!("does not support perf's {meant};"));
    }
}

#[test]
fn abbreviations_and_negations_mean_what_they_do_in_perf() {
    let profile = call_tree().profile();
    let cases = [
        ("--no-child --dso app", "--no-children --dsos app"),
        ("-s ti", "-s time"),
        ("--no-call-graph", "-g none"),
        ("-n --no-show-nr-samples --no-header --no-quiet", ""),
        ("--no-show-nr-samples -n", "-n"),
    ];
    for (typed, meant) in cases {
        assert_eq!(profile.text(typed), profile.text(meant), "{typed}");
    }
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let profile = call_tree().profile();
    for flags in ["--tree -t ,", "--tree main", "--callers main -n", "--stats --format json"] {
        profile.run(flags).status(2);
    }
}

#[test]
fn csv_has_the_total_on_each_row() {
    let expected = "event,symbol,self_samples,self_period,children_period,event_period\ncpu-clock,parse,1,150,550,1000\n";
    assert_eq!(call_tree().profile().text("--format csv -s sym -S parse"), expected);
}

#[test]
fn csv_without_rows_keeps_its_heading() {
    let profile = call_tree().profile();
    for flags in ["", "--no-children -s pid,tid,tgid,time", "--tree -s tid", "--callers main --no-children"] {
        let full = profile.text(&format!("--format csv {flags}"));
        let empty = profile.text(&format!("--format csv --tid 7 {flags}"));
        assert_eq!(empty.lines().collect::<Vec<_>>(), full.lines().take(1).collect::<Vec<_>>(), "{flags}");
    }
}

#[test]
fn a_list_of_names_can_come_from_a_file() {
    let profile = call_tree().profile();
    profile.sandbox.write("names", "\u{feff}scan \r\n\r\ndraw");
    assert_eq!(profile.table("-S file://names").symbols(), ["scan", "draw"]);
}
