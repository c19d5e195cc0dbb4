//! A recording, and the questions that tests ask perfread about it.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Counts, Outcome, Report, Sandbox, Table};

pub fn testdata(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(name)
}

/// Every method takes further flags of `report`, separated by spaces.
pub struct Profile {
    pub sandbox: Sandbox,
    pub input: PathBuf,
    pub symfs: Option<PathBuf>,
}

impl Profile {
    /// A recording in the sandbox, whose binaries are at their recorded paths.
    pub fn new(sandbox: &Sandbox, name: &str) -> Self {
        Self { sandbox: sandbox.clone(), input: sandbox.path(name), symfs: None }
    }

    /// The committed recording `testdata/NAME.data`.
    pub fn fixture(name: &str) -> Self {
        Self {
            sandbox: Sandbox::new(),
            input: testdata(&format!("{name}.data")),
            symfs: Some(testdata("symfs")),
        }
    }

    pub fn command(&self, flags: &str) -> Command {
        self.command_named("report", flags)
    }

    /// Runs another command than `report`.
    pub fn subcommand(&self, name: &str, flags: &str) -> Outcome {
        Outcome::of(&mut self.command_named(name, flags))
    }

    /// The period of each whole stack that `script` prints, as `root;...;leaf`.
    #[track_caller]
    pub fn script_stacks(&self, flags: &str) -> Counts {
        let text = self.subcommand("script", &format!("-F period,ip,sym {flags}")).success().stdout;
        let stacks = text.split_terminator("\n\n").map(|sample| {
            let (period, frames) = sample.split_once('\n').unwrap();
            let names = frames.lines().rev().map(|frame| frame.trim().split_once(' ').unwrap().1);
            (names.collect::<Vec<_>>().join(";"), period.trim().parse().unwrap())
        });
        stacks.collect()
    }

    fn command_named(&self, name: &str, flags: &str) -> Command {
        let mut command = self.sandbox.perfread_command();
        command.args([name, "-i"]).arg(&self.input);
        if let Some(symfs) = &self.symfs {
            command.arg("--symfs").arg(symfs);
        }
        command.args(flags.split_whitespace());
        command
    }

    pub fn run(&self, flags: &str) -> Outcome {
        Outcome::of(&mut self.command(flags))
    }

    #[track_caller]
    pub fn text(&self, flags: &str) -> String {
        self.run(&format!("--stdio {flags}")).success().stdout
    }

    #[track_caller]
    pub fn report(&self, flags: &str) -> Report {
        Report::parse(&self.run(&format!("--format json {flags}")).success().stdout)
    }

    #[track_caller]
    pub fn table(&self, flags: &str) -> Table {
        self.report(flags).into_table()
    }

    /// The Self period of each symbol, from a flat report. No two rows of one binary may read alike.
    #[track_caller]
    pub fn functions(&self, flags: &str) -> Counts {
        let table = self.table(&format!("--no-children -g none -s dso,symbol {flags}"));
        assert_eq!(
            table.self_by("dso,symbol").names().len(),
            table.rows.len(),
            "labels repeat in {table:#?}"
        );
        table.self_by("symbol")
    }

    /// The number of samples with each whole stack, as `root;...;leaf`.
    #[track_caller]
    pub fn stacks(&self, flags: &str) -> Counts {
        Counts::from_folded(&self.text(&format!("--no-children -g folded,0,caller,count {flags}")))
    }
}
