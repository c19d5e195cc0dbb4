//! What somebody meets who has only the binary: help, completions and the man page.

use crate::support::{Outcome, Sandbox, testdata};

/// Two screens of a full-height terminal.
const MOST_HELP_LINES: usize = 100;

fn commands(sandbox: &Sandbox) -> Vec<String> {
    let help = sandbox.perfread("--help").success().stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| !matches!(*name, "" | "help")).map(String::from).collect();
    assert!(names.contains(&"report".into()) && names.len() > 8, "{names:?}");
    names
}

#[test]
fn every_help_is_short_and_has_an_example() {
    let sandbox = Sandbox::new();
    for name in commands(&sandbox) {
        let help = Outcome::of(sandbox.perfread_command().args([&name, "--help"]).env("COLUMNS", "110"))
            .success()
            .stdout;
        assert!(help.lines().count() <= MOST_HELP_LINES, "{help}");
        assert!(
            help.split_once("Example").is_some_and(|(_, text)| text.contains(&format!("perfread {name}"))),
            "{help}"
        );
    }
}

#[test]
fn help_offers_only_what_a_command_takes() {
    let help = |name: &str| Sandbox::new().perfread(&format!("{name} --help")).success().stdout;
    for (name, adds_up) in [("report", true), ("export", true), ("script", false), ("doctor", false)] {
        assert_eq!(help(name).contains("a pprof file"), adds_up, "{name}");
    }
    for flag in ["--focus", "--root", "--max-stack"] {
        assert!(help("script").contains(flag) && !help("doctor").contains(flag), "{flag}");
    }
}

#[test]
fn the_man_page_and_the_completions_have_every_command_and_its_flags() {
    let sandbox = Sandbox::new();
    let names = commands(&sandbox);
    for command in ["man", "completions bash", "completions zsh", "completions fish"] {
        let text = sandbox.perfread(command).success().stdout.replace("\\-", "-");
        for word in names.iter().map(String::as_str).chain(["no-children", "fail-above", "symfs"]) {
            assert!(text.contains(word), "{command} lacks {word}");
        }
    }
}

#[test]
fn a_command_that_only_perf_has_points_to_perf() {
    for name in ["record", "top", "archive"] {
        Sandbox::new()
            .perfread(&format!("{name} -g ./program"))
            .status(2)
            .complains_of(&format!("perf's {name}; use perf"));
    }
}

#[test]
fn a_copy_of_the_binary_needs_no_other_program() {
    let sandbox = Sandbox::new();
    for command in ["report", "script", "doctor", "flamegraph -o -", "export --format folded"] {
        let mut perfread = sandbox.perfread_command();
        perfread.env_clear().env("PATH", "").args(command.split(' ')).arg("-i").arg(testdata("ocaml.data"));
        let outcome = Outcome::of(perfread.arg("--symfs").arg(testdata("symfs"))).success();
        assert!(
            outcome.stdout.to_lowercase().contains("raytrace") && outcome.stderr.is_empty(),
            "{outcome:?}"
        );
    }
}
