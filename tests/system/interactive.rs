//! The interactive report, in a real terminal.

use std::fs;

use perfread_synth::Record;

use crate::support::synthetic::{APP, Scene};
use crate::support::{Outcome, Profile, Sandbox};
use crate::terminal::{Terminal, eventually};

const MILLISECOND: u64 = 1_000_000;

/// Two threads, whose periods add up to 1000. The samples are 10 ms apart.
fn two_threads() -> Scene {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "parse", "render", "scan", "draw", "work", "hash"]);
    let worker = APP.sibling(101);
    scene.push(APP.at(3).fork(worker));
    scene.push(worker.at(4).rename("worker"));
    let samples = [
        (APP, "main;parse;scan", 300),
        (worker, "work;hash", 210),
        (APP, "main;parse", 150),
        (APP, "main;render;scan", 120),
        (worker, "work;scan", 40),
        (APP, "main;render;draw", 110),
        (APP, "main", 70),
    ];
    for (step, (thread, stack, period)) in (100..).zip(samples) {
        scene.push(thread.at(step * 10 * MILLISECOND).stack(&app.frames(stack)).period(period));
    }
    scene
}

const APP_ROWS: [&str; 5] = [
    "+ 75.00% 7.00% app app [.] main",
    "+ 45.00% 15.00% app app [.] parse",
    "+ 42.00% 42.00% app app [.] scan",
    "+ 23.00% 0.00% app app [.] render",
    "+ 11.00% 11.00% app app [.] draw",
];
const WORKER_ROWS: [&str; 3] = [
    "+ 25.00% 0.00% worker app [.] work",
    "+ 21.00% 21.00% worker app [.] hash",
    "+ 4.00% 4.00% worker app [.] scan",
];

fn all_rows() -> Vec<&'static str> {
    let ([main, parse, scan, render, draw], [work, hash, worker_scan]) = (APP_ROWS, WORKER_ROWS);
    vec![main, parse, scan, work, render, hash, draw, worker_scan]
}

#[test]
#[ignore = "needs tmux"]
fn plus_opens_one_level_and_e_the_whole_chain() {
    let terminal = Terminal::report(&two_threads().profile(), "--tree --tui");
    let work = "25.00% 0.00% + work";
    let closed = ["75.00% 7.00% + main", work];
    terminal.await_lines(&closed);
    terminal.press("+");
    terminal.await_lines(&["75.00% 7.00% - main", "45.00% 15.00% + parse", "23.00% 0.00% + render", work]);
    terminal.press("+");
    terminal.await_lines(&closed);
    terminal.press("e");
    terminal.await_lines(&[
        "75.00% 7.00% - main",
        "45.00% 15.00% - parse",
        "30.00% 30.00% scan",
        "23.00% 0.00% - render",
        "12.00% 12.00% scan",
        "11.00% 11.00% draw",
        work,
    ]);
    terminal.press("e");
    terminal.await_lines(&closed);
}

#[test]
#[ignore = "needs tmux"]
fn rows_of_the_table_open_onto_their_callers() {
    let terminal = Terminal::report(&two_threads().profile(), "--no-children -s symbol --percent-limit 11.5");
    let with_rest = |lines: &[&'static str]| [lines, &["+ 21.00% [.] hash", "+ 15.00% [.] parse"]].concat();
    terminal.press("+");
    terminal.await_lines(&with_rest(&["- 46.00% [.] scan", "+ 46.00% scan"]));
    terminal.press("e");
    terminal.await_lines(&with_rest(&[
        "- 46.00% [.] scan",
        "- 46.00% scan",
        "- 30.00% parse",
        "30.00% main",
        "- 12.00% render",
        "12.00% main",
    ]));
    terminal.press("e");
    terminal.await_lines(&with_rest(&["+ 46.00% [.] scan"]));
}

#[test]
#[ignore = "needs tmux"]
fn opening_the_last_line_of_the_screen_shows_what_is_below() {
    let terminal = Terminal::report(&two_threads().profile(), "--tree --tui");
    terminal.tmux(&["resize-window", "-x", "80", "-y", "8"]);
    terminal.press("+ End");
    terminal.await_screen("no main", |screen| screen.contains("+ work") && !screen.contains("main"));
    terminal.press("+");
    terminal.await_text("4.00%");
}

#[test]
#[ignore = "needs tmux"]
fn t_toggles_between_the_rows_thread_and_all() {
    let terminal = Terminal::report(&two_threads().profile(), "");
    terminal.await_lines(&all_rows());
    terminal.press("t");
    terminal.await_lines(&APP_ROWS);
    terminal.await_text("75.00% of all · tid 100");
    terminal.press("t");
    terminal.await_lines(&all_rows());
    terminal.press("End t");
    terminal.await_lines(&WORKER_ROWS);
    terminal.press("Escape");
    terminal.await_lines(&all_rows());
}

#[test]
#[ignore = "needs tmux"]
fn filters_of_the_command_line_can_be_lifted() {
    let terminal = Terminal::report(&two_threads().profile(), "--comms worker --dsos app");
    terminal.await_lines(&WORKER_ROWS);
    terminal.press("t d");
    terminal.await_lines(&all_rows());
    terminal.await_text("All samples");
}

#[test]
#[ignore = "needs tmux"]
fn several_threads_can_be_chosen_from_the_list() {
    let terminal = Terminal::report(&two_threads().profile(), "");
    terminal.press("6 End Enter");
    terminal.await_lines(&WORKER_ROWS);
    terminal.press("6 j Space Enter");
    terminal.await_text("100.00% of all · tid 101,100");
    terminal.await_lines(&all_rows());
}

#[test]
#[ignore = "needs tmux"]
fn no_color_leaves_only_attributes() {
    for (value, has_colour) in [("", true), ("1", false)] {
        let profile = two_threads().profile();
        let terminal = Terminal::new(&profile.sandbox);
        terminal.enter(&format!("NO_COLOR={value} perfread report --symfs symfs"));
        terminal.await_lines(&all_rows());
        for (key, sign) in [("2", "with its callees"), ("5", "zooms in")] {
            terminal.press(key);
            terminal.await_text(sign);
            let screen = terminal.tmux(&["capture-pane", "-p", "-e"]);
            let is_coloured = ["\x1b[31m", "38;5;", "48;5;"].iter().any(|code| screen.contains(code));
            assert_eq!(is_coloured, has_colour, "{screen:?}");
        }
    }
}

#[test]
#[ignore = "needs tmux"]
fn undo_returns_to_the_view_and_the_function() {
    let terminal = Terminal::report(&two_threads().profile(), "");
    let around_parse = [
        "45.00% 100.00% parse (app)",
        "Callers",
        "45.00% 100.00% main (app)",
        "Callees",
        "30.00% 66.67% scan (app)",
    ];
    terminal.press("j 4");
    terminal.await_lines(&around_parse);
    for (keys, sign) in [("x", "hide parse"), ("d", "dsos app"), ("End Enter", "render")] {
        terminal.press(keys);
        terminal.await_text(sign);
        terminal.press("u");
        terminal.await_lines(&around_parse);
    }
}

/// Set `UPDATE_SCREENS` to write the files anew.
#[test]
#[ignore = "needs tmux"]
fn screens_keep_their_layout() {
    let terminal = Terminal::report(&Profile::fixture("ocaml"), "");
    let steps = [
        ("table", "c +", "80", "24"),
        ("top-down", "2", "80", "24"),
        ("bottom-up", "3 e", "80", "24"),
        ("callers", "4", "80", "24"),
        ("flame", "5", "80", "24"),
        ("threads", "6", "80", "24"),
        ("keys", "?", "80", "24"),
        ("small", "q 1 c", "44", "9"),
        ("wide", "C-l", "132", "16"),
    ];
    for (name, keys, width, height) in steps {
        let path = format!("{}/tests/system/screens/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        terminal.tmux(&["resize-window", "-x", width, "-y", height]);
        terminal.press(keys);
        if std::env::var_os("UPDATE_SCREENS").is_some() {
            std::thread::sleep(std::time::Duration::from_secs(1));
            fs::write(&path, terminal.tmux(&["capture-pane", "-p"])).unwrap();
        }
        let expected = fs::read_to_string(path).unwrap();
        terminal.await_screen(&expected, |screen| screen == expected);
    }
}

/// The percentages in a view or a report, less the repeats and zeros that text saves by joining a run of frames.
fn shares(text: &str) -> Vec<&str> {
    let words = text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    let mut shares: Vec<_> = words.filter(|word| word.ends_with('%') && *word != "0.00%").collect();
    shares.dedup();
    shares
}

#[test]
#[ignore = "needs tmux"]
fn the_command_line_of_a_view_prints_its_numbers() {
    let cases = [
        ("", "End t"),
        ("", "j f F"),
        ("", "j x c"),
        ("", "j r L 2 0 Enter"),
        ("", "] ["),
        ("", "/ s c Enter"),
        ("--time 1.015,1.045", "T 0 , 1 . 0 3 5 Enter"),
        ("-s tid,symbol -n", "j d"),
        ("", "j f 2 E"),
        ("", "t 3 E"),
        ("-n --no-show-nr-samples --no-quiet", "t"),
        ("--ignore-callees parse -w 20", "2 E"),
        ("--time 1.0000001,", "F"),
    ];
    for (flags, keys) in cases {
        let profile = two_threads().profile();
        let terminal = Terminal::report(&profile, &format!("-g none {flags}"));
        terminal.press(&format!("{keys} P"));
        terminal.await_text("Wrote perf.hist.0");
        let view = fs::read_to_string(profile.sandbox.path("perf.hist.0")).unwrap();
        terminal.press("=");
        let screen = terminal.await_text("--stdio");
        let command: Vec<_> = screen.lines().skip(3).take_while(|line| !line.is_empty()).collect();
        let script = format!("PATH=$HOME:$PATH\n{}", command.join("\n"));
        let report = Outcome::of(profile.sandbox.command("sh").args(["-c", &script])).success().stdout;
        assert!(!shares(&view).is_empty(), "{view}");
        assert_eq!(shares(&view), shares(&report), "{keys}\n{view}\n{report}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_mouse_chooses_views_and_opens_lines() {
    let terminal = Terminal::report(&two_threads().profile(), "");
    for (column, row) in [(14, 1), (30, 5), (30, 5)] {
        terminal.write(&format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m"));
        terminal.await_text("Function, with its callees below");
    }
    terminal.await_lines(&[
        "75.00% 7.00% + main",
        "25.00% 0.00% - work",
        "21.00% 21.00% hash",
        "4.00% 4.00% scan",
    ]);
}

#[test]
#[ignore = "needs tmux"]
fn keys_work_when_the_recording_comes_from_standard_input() {
    let scene = two_threads();
    scene.sandbox.write("piped", scene.recording.to_pipe_bytes());
    let terminal = Terminal::new(&scene.sandbox);
    terminal.enter("cat piped | perfread report -i - --symfs symfs");
    terminal.await_lines(&all_rows());
    terminal.press("t");
    terminal.await_lines(&APP_ROWS);
}

#[test]
#[ignore = "needs tmux"]
fn control_characters_stay_text_and_no_size_is_too_small() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "evil\x1b[2J", "関数の名前"]);
    scene.push(APP.at(5).rename("\x1b]2;title\x07"));
    scene.push(APP.at(10).stack(&app.frames("main;evil\x1b[2J;関数の名前")));
    let terminal = Terminal::report(&scene.profile(), "");
    terminal.await_text("evil\\x1b[2J");
    for (width, height) in [("1", "1"), ("7", "3"), ("19", "5"), ("80", "24")] {
        terminal.tmux(&["resize-window", "-x", width, "-y", height]);
        for keys in ["1 E", "2 E", "3 E", "4", "6", "?", "q 5"] {
            terminal.press(keys);
        }
    }
    terminal.await_text("▏関数の名前");
    terminal.await_text("▏evil\\x1b[2J");
    assert_ne!(terminal.tmux(&["display", "-p", "#{pane_title}"]).trim(), "title");
}

/// Starts `command` between two readings of the terminal's modes.
fn start_between_modes(sandbox: &Sandbox, command: &str) -> Terminal {
    let terminal = Terminal::new(sandbox);
    sandbox.write("start", format!("echo $$ >pid; exec {command}"));
    terminal.enter("stty -g >before; sh start; stty -g >after");
    terminal.await_text("1 Table");
    terminal
}

/// Starts the report in that way, and gives its process id.
fn start_report(profile: &Profile) -> (Terminal, String) {
    let terminal = start_between_modes(&profile.sandbox, "perfread report --symfs symfs");
    (terminal, fs::read_to_string(profile.sandbox.path("pid")).unwrap().trim().to_owned())
}

/// Presses a key, or sends a signal such as `-TERM` to the process that wrote its id to `pid`.
fn interrupt(terminal: &Terminal, sandbox: &Sandbox, way: &str) {
    if way.starts_with('-') {
        Outcome::of(sandbox.command("sh").args(["-c", &format!("kill {way} $(cat pid)")])).success();
    } else {
        terminal.press(way);
    }
}

/// Whether the alternate screen, mouse reports and the cursor are on.
fn modes(terminal: &Terminal) -> String {
    terminal.tmux(&["display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"]).trim().to_owned()
}

#[track_caller]
fn assert_restored(terminal: &Terminal, sandbox: &Sandbox, way: &str) {
    terminal.await_prompt();
    assert_eq!(modes(terminal), "0 0 1", "{way}");
    let [before, after] = ["before", "after"].map(|name| fs::read(sandbox.path(name)).unwrap());
    assert_eq!(before, after, "{way}");
}

#[test]
#[ignore = "needs tmux"]
fn every_way_out_restores_the_terminal() {
    for way in ["q", "C-c", "-TERM", "-HUP"] {
        let profile = two_threads().profile();
        let (terminal, _) = start_report(&profile);
        interrupt(&terminal, &profile.sandbox, way);
        assert_restored(&terminal, &profile.sandbox, way);
    }
}

/// No key is known to panic, so the test runs itself in the terminal, with a parser of times that does.
#[test]
#[ignore = "needs tmux"]
fn a_panic_restores_the_terminal_and_can_be_read() {
    if std::env::var_os("IS_IN_TERMINAL").is_some() {
        let setup = perfread_tui::Setup {
            query: Default::default(),
            layout: Default::default(),
            order: None,
            screen: perfread_tui::Screen::Table,
            command: String::new(),
            table_flags: String::new(),
            header: String::new(),
            warnings: Vec::new(),
            parse_times: &|_| panic!("a planted fault"),
            list: &|_| Err("There are no listings".into()),
            colour: false,
        };
        let modules = vec![perfread_profile::Module::unknown()];
        let profile = perfread_profile::Profile { modules, ..perfread_profile::Profile::with_markers() };
        return perfread_tui::run(&profile, setup).unwrap();
    }
    let (sandbox, program) = (Sandbox::new(), std::env::current_exe().unwrap());
    let test = format!("'{}' --ignored --nocapture a_panic_restores_the_terminal", program.display());
    let terminal = start_between_modes(&sandbox, &format!("env IS_IN_TERMINAL=1 RUST_BACKTRACE=0 {test}"));
    terminal.press("T 1 Enter");
    assert_restored(&terminal, &sandbox, "a panic");
    terminal.await_text("a planted fault");
}

#[test]
#[ignore = "needs tmux"]
fn it_can_be_suspended_and_resumed() {
    for (way, command) in [("C-z", "sh start"), ("C-z", "sh -c 'sh start; true'"), ("-TSTP", "sh start")] {
        let profile = two_threads().profile();
        let terminal = Terminal::new(&profile.sandbox);
        profile.sandbox.write("start", "echo $$ >pid; exec perfread report --symfs symfs");
        terminal.enter(command);
        terminal.await_lines(&all_rows());
        interrupt(&terminal, &profile.sandbox, way);
        terminal.await_prompt();
        assert_eq!(modes(&terminal), "0 0 1", "{way}");
        terminal.enter("fg");
        terminal.await_lines(&all_rows());
        assert_eq!(modes(&terminal), "1 1 0", "{way}");
        terminal.press("t");
        terminal.await_lines(&APP_ROWS);
    }
}

#[test]
#[ignore = "needs tmux"]
fn it_goes_on_where_no_shell_could_resume_it() {
    for script in [
        "exec sh -c 'perfread report --symfs symfs; true'",
        "sh -c \"trap '' TSTP; perfread report --symfs symfs; true\"",
    ] {
        let profile = two_threads().profile();
        let terminal = Terminal::new(&profile.sandbox);
        terminal.enter(script);
        terminal.await_lines(&all_rows());
        terminal.press("C-z");
        terminal.press("t");
        terminal.await_lines(&APP_ROWS);
        assert_eq!(modes(&terminal), "1 1 0", "{script}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn it_can_be_ended_while_it_is_suspended() {
    let terminal = Terminal::report(&two_threads().profile(), "");
    terminal.press("C-z");
    terminal.await_prompt();
    terminal.enter(
        "kill %1; bg; until jobs >left; ! grep -q perfread left; do sleep 0.1; done; echo $((6 * 7))th",
    );
    terminal.await_text("42th");
}

#[test]
#[ignore = "needs tmux"]
fn loading_shows_progress_and_can_be_interrupted() {
    let mut scene = two_threads();
    for round in 2000..2400 {
        (0..1000).for_each(|step| scene.push(APP.at(round * MILLISECOND + step).stack(&[0x1000])));
        scene.push(Record::round());
    }
    scene.sandbox.write("piped", scene.recording.to_pipe_bytes());
    let terminal = Terminal::new(&scene.sandbox);
    // The pipe trickles and never closes.
    terminal.enter("while head -c 300000; do sleep 0.1; done <piped | perfread report -i -");
    terminal.await_text("Reading");
    terminal.press("C-c");
    terminal.await_prompt();
}

#[test]
#[ignore = "needs tmux"]
fn it_ends_when_the_terminal_goes_away() {
    let (terminal, pid) = start_report(&two_threads().profile());
    drop(terminal);
    eventually(|| match fs::read_link(format!("/proc/{pid}/exe")) {
        Ok(_) => Err(format!("process {pid} still runs")),
        Err(_) => Ok(()),
    });
}

#[test]
#[ignore = "needs tmux"]
fn with_line_granularity_callers_and_callees_are_lines() {
    let flags = "--granularity line --callers '^render$' --tui";
    let screen = Terminal::report(&Profile::fixture("frame-pointers"), flags).await_text("Callees");
    assert!(screen.contains("main calls.c:18") && screen.contains("scan calls.c:4"), "{screen}");
}

#[test]
#[ignore = "needs tmux"]
fn bottom_up_opens_at_the_heaviest_stack_of_all_threads_together() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "work", "spread", "single"]);
    // Each thread is a group of its own, and has a part of the heaviest stack.
    for tid in 101..109 {
        scene.push(APP.at(3).fork(APP.sibling(tid)));
        scene.push(APP.sibling(tid).at(4).rename(&format!("worker{tid}")));
        scene.push(APP.sibling(tid).at(10).stack(&app.frames("main;work;spread")).period(10));
    }
    scene.push(APP.at(11).stack(&app.frames("main;work;single")).period(20));
    let terminal = Terminal::report(&scene.profile(), "-s tid,symbol -S work");
    terminal.await_text("work");
    terminal.press("3");
    terminal.await_lines(&["80.00% - spread", "80.00% - work", "80.00% main", "20.00% + single"]);
}
