//! The same command lines through perf and perfread print the same text.

use perfread_synth::{Event, Group, field};

use crate::support::Profile;
use crate::support::synthetic::{APP, Scene};

const REPORTS: &str = "
    --children
    --no-children
    --no-children -G
    -g callee
    -g graph,10,caller,period
    -g graph,0,caller,count --no-children
    -g fractal,0 --no-children
    -g flat --no-children
    -g flat,0,caller
    -g folded,0,caller,period
    -g folded,0,callee,count --no-children
    --no-call-graph
    -g none -n --show-total-period
    -g none --show-cpu-utilization
    -g none -t ,
    -g none -w 10,10,4,20,6
    -g none -F overhead,sym
    -g none -F overhead_children,overhead,sym
    -g none -F +period
    -g none -F sample,period,sym -s sym --no-children
    -g none -s pid,sym
    -g none -s cpu,sym --no-children
    -g none -s dso
    -s sym --no-children
    -q -g none
    --percent-limit 19
    --hierarchy --no-children -g none
    --no-children -d app
    --no-children -g none -S scan,draw
    --no-children -g none -S scan,draw --percentage relative
    --no-children -g none -c worker
    --no-children -g none -s pid,sym --tid 101
    --symbol-filter ren
    -g none -C 1
    -g none --time 1.000001,1.000004
    -g none -U
    -g none --no-children -p parse
    -g none --no-children -p parse -x
    --no-children --ignore-callees render
    --no-children --max-stack 2";

const GROUP_REPORTS: &str = "
    --group
    -n --show-total-period
    -n -t ,
    -F overhead,period,sym";

const SCRIPTS: &str = "
    --inline
    --ns
    -G
    -F +pid
    -F -dso,-symoff
    -F comm,tid,time
    -F sw:event,period
    -F ip,sym
    -F +addr
    --max-stack 2
    --tid 101
    -c worker
    -C 1
    --time 1.000001,1.000004";

/// Two threads on two CPUs, with no ties: perf's order of ties is its own.
fn recording() -> Profile {
    let mut scene = Scene::of_events([Event::cpu_clock().with(field::CALLCHAIN | field::CPU | field::ADDR)]);
    let app = scene.launch_with(&["main", "parse", "render", "scan", "draw", "rare"]);
    let worker = APP.sibling(101);
    scene.push(APP.at(3).fork(worker));
    scene.push(worker.at(4).rename("worker"));
    let samples = [
        (APP, 0, "main;parse;scan", 400),
        (APP, 1, "main;parse", 150),
        (worker, 1, "main;render;scan", 200),
        (worker, 0, "main;render;draw", 160),
        (worker, 1, "main;render;rare", 3),
        (worker, 1, "main;render", 11),
        (worker, 1, "main", 6),
        (APP, 0, "main", 70),
    ];
    for (index, (thread, cpu, stack, period)) in (0..).zip(samples) {
        scene.push(
            thread.at(1_000_000_000 + index * 1000).on_cpu(cpu).stack(&app.frames(stack)).period(period),
        );
    }
    scene.profile()
}

/// Leaves out trailing spaces, empty lines and perf's tips.
fn report_lines(text: &str) -> Vec<String> {
    let is_content = |line: &&str| !matches!(*line, "" | "#") && !line.starts_with("# (");
    text.lines().map(str::trim_end).filter(is_content).map(String::from).collect()
}

/// perf 6.1 has narrower thread ids than perf 7, and prints the addresses of a chain as offsets in the file.
fn script_lines(text: &str) -> Vec<String> {
    let words = |line: &str| {
        line.split_whitespace().skip(line.starts_with('\t').into()).collect::<Vec<_>>().join(" ")
    };
    text.lines().map(words).collect()
}

/// Two events that were recorded as a group.
fn group() -> Profile {
    let mut scene = Scene::of_events([Event::cpu_clock(), Event::page_faults()]);
    scene.recording.header.groups.push(Group { name: "{anon_group}".into(), leader: 0, members: 2 });
    let app = scene.launch_with(&["parse", "render", "draw"]);
    for (event, function, period) in [(0, "parse", 70), (0, "render", 30), (1, "render", 9), (1, "draw", 1)] {
        scene.push(APP.at(10).of_event(event).sample(app.at(function)).period(period));
    }
    scene.profile()
}

fn assert_same(profile: &Profile, command: &str, table: &str, lines: fn(&str) -> Vec<String>) {
    let differences = table.trim().lines().filter_map(|flags| {
        let arguments = format!("{command} -i perf.data --symfs symfs {}", flags.trim());
        let theirs = lines(&profile.sandbox.run(&format!("perf {arguments}"))).join("\n");
        let ours = lines(&profile.sandbox.perfread(&arguments).success().stdout).join("\n");
        assert!(!theirs.is_empty(), "perf {arguments} printed nothing");
        (ours != theirs).then(|| format!("perf {arguments}\n{theirs}\nperfread\n{ours}\n\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
#[ignore = "needs perf"]
fn report() {
    assert_same(&recording(), "report --stdio", REPORTS, report_lines);
}

#[test]
#[ignore = "needs perf"]
fn report_of_a_group() {
    assert_same(&group(), "report --stdio", GROUP_REPORTS, report_lines);
}

#[test]
#[ignore = "needs perf"]
fn script() {
    assert_same(&recording(), "script", SCRIPTS, script_lines);
}
