//! Every way of recording that a machine without hardware counters has, against perf's own totals.

use std::fs::File;

use crate::support::{Outcome, Profile, Report};
use crate::workshop::{AS_PERF, RECORD, Workshop};

const BUILD: &str = "gcc -O2 -g -fno-omit-frame-pointer calls.c";

/// The periods that perf gives each event.
fn perf_periods(workshop: &Workshop) -> Vec<u64> {
    let report = workshop.sandbox.run("perf report -i perf.data --stdio --no-group -g none -s comm");
    report.lines().filter_map(|line| line.strip_prefix("# Event count (approx.): ")?.parse().ok()).collect()
}

fn periods(report: &Report) -> Vec<u64> {
    report.tables.iter().map(|table| table.period).collect()
}

#[test]
#[ignore = "needs perf"]
fn every_layout_has_perfs_rows() {
    for options in [
        "--threads -g",
        "--threads -z --call-graph dwarf,1024",
        "-z -m 16 --call-graph dwarf,1024",
        "--overwrite -g",
        "-k tai",
        "--no-timestamp --per-thread",
        "-d --phys-data --data-page-size --code-page-size -W -I --all-cgroups --namespaces --switch-events -R",
    ] {
        let workshop = Workshop::build(BUILD);
        let table =
            workshop.record(&format!("--all-user {options}")).table(&format!("--no-children {AS_PERF}"));
        let expected = workshop.perf_self("period");
        assert_eq!(table.period, expected.total(), "{options}");
        assert_eq!(
            table.self_by("dso,symbol").containing("program "),
            expected.containing("program "),
            "{options}"
        );
    }
}

#[test]
#[ignore = "needs perf"]
fn a_sampled_group_has_perfs_totals() {
    let workshop = Workshop::build(BUILD);
    workshop.sandbox.run(
        "perf record -q -N --no-bpf-event -e {cpu-clock,page-faults,task-clock}:S -o perf.data ./program",
    );
    let report = Profile::new(&workshop.sandbox, "perf.data").report("");
    assert_eq!((report.tables.len(), periods(&report)), (3, perf_periods(&workshop)));
}

#[test]
#[ignore = "needs perf"]
fn a_compressed_pipe_reads_from_standard_input() {
    let workshop = Workshop::build(BUILD);
    let (sandbox, path) = (&workshop.sandbox, workshop.sandbox.path("perf.data"));
    Outcome::of(
        sandbox.command("sh").args(["-c", &format!("{RECORD} -z -g -o - ./program | cat >perf.data")]),
    )
    .success();
    let mut command = sandbox.perfread_command();
    let piped =
        Outcome::of(command.args(["report", "-i", "-", "--format", "json"]).stdin(File::open(path).unwrap()));
    let report = Report::parse(&piped.success().stdout);
    assert_eq!(periods(&report), perf_periods(&workshop));
    report.into_table().self_by("symbol").assert_shares(&[("scan", 75), ("render", 25)]);
}

#[test]
#[ignore = "needs perf"]
fn chains_warn_only_without_frame_pointers() {
    assert_eq!(Workshop::build(BUILD).record("--all-user -g").report("").warnings, [""; 0]);

    let workshop = Workshop::build("gcc -O2 -g -fomit-frame-pointer calls.c");
    let report = workshop.record("--all-user -g").report("");
    assert!(report.assert_warns_of("program has no frame pointers").contains("--call-graph dwarf"));
    assert!(workshop.sandbox.perfread("doctor").success().stdout.contains("no-frame-pointers, program"));
}

#[test]
#[ignore = "needs perf and compilers"]
fn percentages_of_time_are_refused_where_perf_left_the_times_out() {
    let workshop = Workshop::build("gcc -O2 calls.c");
    let refused = workshop.record("--no-buildid").run("--time 0%-50%");
    assert!(refused.stdout.is_empty() && refused.stderr.contains("in seconds"), "{}", refused.stderr);
}
