//! A shell in a private tmux server, as a real terminal for the interactive report.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::{Outcome, Profile, Sandbox};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);
const PROMPT: &str = "ready>";

pub struct Terminal {
    sandbox: Sandbox,
}

/// Repeats `attempt` until it succeeds, or fails with its last complaint.
#[track_caller]
pub fn eventually<T>(attempt: impl Fn() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(result) => return result,
            Err(complaint) => assert!(start.elapsed() < PATIENCE, "{complaint}"),
        }
        sleep(Duration::from_millis(20));
    }
}

impl Terminal {
    /// An 80x24 shell in which `perfread` is the program under test.
    pub fn new(sandbox: &Sandbox) -> Self {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_perfread"), sandbox.path("home/perfread")).unwrap();
        let terminal = Self { sandbox: sandbox.clone() };
        let shell = format!("PATH=$HOME:$PATH PS1='{PROMPT} ' exec sh");
        terminal.tmux(&["-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", &shell]);
        terminal.await_prompt();
        terminal
    }

    /// The report of `profile`, once it is on the screen.
    pub fn report(profile: &Profile, flags: &str) -> Self {
        let terminal = Self::new(&profile.sandbox);
        let symfs = profile.symfs.as_ref().expect("the profile has a symfs").display();
        terminal
            .enter(&format!("perfread report -i '{}' --symfs '{symfs}' {flags}", profile.input.display()));
        terminal.await_text("1 Table");
        terminal
    }

    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        Outcome::of(self.sandbox.command("tmux").args(["-u", "-S", "tmux.socket"]).args(arguments))
            .success()
            .stdout
    }

    /// Presses keys that are named as in tmux and separated by spaces.
    pub fn press(&self, keys: &str) {
        self.tmux(&["send-keys"].into_iter().chain(keys.split(' ')).collect::<Vec<_>>());
    }

    pub fn write(&self, text: &str) {
        self.tmux(&["send-keys", "-l", text]);
    }

    pub fn enter(&self, line: &str) {
        self.write(line);
        self.press("Enter");
    }

    #[track_caller]
    pub fn await_screen(&self, expectation: &str, holds: impl Fn(&str) -> bool) -> String {
        eventually(|| {
            let screen = self.tmux(&["capture-pane", "-p"]);
            if holds(&screen) {
                Ok(screen)
            } else {
                Err(format!("expected\n{expectation}\nbut saw\n{screen}"))
            }
        })
    }

    #[track_caller]
    pub fn await_text(&self, text: &str) -> String {
        self.await_screen(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn await_prompt(&self) -> String {
        self.await_screen("the prompt", |screen| screen.trim_end().ends_with(PROMPT))
    }

    /// Waits for the lines between the heading and the first empty line, whatever their spacing.
    #[track_caller]
    pub fn await_lines(&self, expected: &[&str]) {
        self.await_screen(&expected.join("\n"), |screen| {
            let body = screen.lines().skip(3).take_while(|line| !line.is_empty());
            body.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
                .eq(expected.iter().copied())
        });
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // It fails if the test has closed the terminal already.
        Outcome::of(self.sandbox.command("tmux").args(["-S", "tmux.socket", "kill-server"]));
    }
}
