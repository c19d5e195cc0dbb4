//! Runs programs in a temporary folder, out of reach of the user's caches and settings.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::rc::Rc;

use tempfile::TempDir;

/// A temporary folder, removed when its last clone is dropped.
#[derive(Clone)]
pub struct Sandbox(Rc<TempDir>);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(Rc::new(TempDir::with_prefix("perfread-test-").unwrap()));
        fs::create_dir(sandbox.path("home")).unwrap();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn absolute(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    /// Creates the file and its folders.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .env("HOME", self.path("home"))
            .env("DEBUGINFOD_URLS", "")
            .env("PERF_CONFIG", "/dev/null")
            .env("LC_ALL", "C");
        for variable in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "PERF_BUILDID_DIR", "CLICOLOR_FORCE"] {
            command.env_remove(variable);
        }
        command
    }

    pub fn perfread_command(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_perfread"))
    }

    /// Runs perfread with arguments that are separated by spaces.
    pub fn perfread(&self, arguments: &str) -> Outcome {
        Outcome::of(self.perfread_command().args(arguments.split_whitespace()))
    }

    /// Runs a tool that must succeed, from words that are separated by spaces, and returns its output.
    pub fn run(&self, command_line: &str) -> String {
        let mut words = command_line.split_whitespace();
        Outcome::of(self.command(words.next().unwrap()).args(words)).success().stdout
    }
}

/// How a program ended.
#[derive(Debug)]
pub struct Outcome {
    command: String,
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self {
            command: format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>()),
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).expect("the output is valid text"),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn status(self, expected: i32) -> Self {
        assert_eq!(self.status, Some(expected), "{}\n{}", self.command, self.stderr);
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.status(0)
    }

    #[track_caller]
    pub fn complains_of(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{} did not mention {text:?}:\n{}", self.command, self.stderr);
        self
    }
}
