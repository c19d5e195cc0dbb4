//! How soon the interactive report answers, from a key going into a terminal to the end of the next screen.

use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use pty_process::Size;
use pty_process::blocking::{Command, Pty};

use crate::markdown::{print_table, ratio, seconds};
use crate::measure::{median, read_seconds};
use crate::programs::Programs;
use crate::workloads::Workload;

const ROWS: u16 = 50;
const COLUMNS: u16 = 160;
/// Hiding the cursor ends every screen.
const END_OF_SCREEN: &[u8] = b"\x1b[?25l";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Move,
    Fold,
    OpenAll,
    View,
    Filter,
}

/// A tour of every view. Each character is a key.
const TOUR: &[(Kind, &str)] = &[
    (Kind::Move, "jjj  Ggjjjjj"),
    (Kind::Fold, "++ee"),
    (Kind::OpenAll, "EC"),
    (Kind::Filter, "tufuxurudu[uFF/a\ru"),
    (Kind::View, "2"),
    (Kind::Fold, "++eC"),
    (Kind::Move, "jj g"),
    (Kind::OpenAll, "EC"),
    (Kind::View, "1cc3"),
    (Kind::Fold, "++eC"),
    (Kind::View, "45"),
    (Kind::Move, "jjjjjg"),
    (Kind::View, "61"),
];

pub fn run(programs: &Programs, dir: &Path, workloads: &[&Workload], runs: NonZeroUsize) -> Result<()> {
    let mut rows = Vec::new();
    for workload in workloads.iter().filter(|workload| workload.large) {
        let input = workload.recording(&programs.perf, dir)?;
        eprintln!("timing the interactive report on {}", workload.name);
        read_seconds(&input, NonZeroUsize::MIN)?;
        let (mut texts, mut first_screens, mut tours) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..runs.get() {
            texts.push(programs.pipeline("perfread report -i INPUT --stdio", &input).measure_once()?.seconds);
            let (first_screen, tour) = take_tour(programs, &input)?;
            first_screens.push(first_screen);
            tours.push(tour);
        }
        let slowest = |wanted: Kind| {
            let of_kind = keys().enumerate().filter(|(_, (kind, _))| *kind == wanted);
            let times =
                of_kind.map(|(at, (_, key))| (median(tours.iter().map(|tour| tour[at]).collect()), key));
            let (time, key) = times.max_by(|a, b| a.0.total_cmp(&b.0)).expect("the tour has every kind");
            format!("{:.1} ms ({:?})", time * 1e3, char::from(key))
        };
        let (text, first_screen) = (median(texts), median(first_screens));
        rows.push([
            workload.name.to_owned(),
            seconds(text),
            seconds(first_screen),
            ratio(first_screen / text),
            slowest(Kind::Move),
            slowest(Kind::Fold),
            slowest(Kind::OpenAll),
            slowest(Kind::View),
            slowest(Kind::Filter),
        ]);
    }
    println!("The terminal is {COLUMNS}x{ROWS}. The last five columns give the slowest key of each kind.");
    print_table(
        ["Workload", "`--stdio`", "First screen", "Ratio", "Move", "Fold", "Open all", "View", "Filter"],
        &rows,
    );
    Ok(())
}

fn keys() -> impl Iterator<Item = (Kind, u8)> {
    TOUR.iter().flat_map(|&(kind, keys)| keys.bytes().map(move |key| (kind, key)))
}

/// The seconds until the first screen, and those that each key takes.
fn take_tour(programs: &Programs, input: &Path) -> Result<(f64, Vec<f64>)> {
    let words = programs.pipeline("perfread report -i INPUT --tui", input).stages.remove(0);
    let (mut terminal, program_side) = pty_process::blocking::open()?;
    terminal.resize(Size::new(ROWS, COLUMNS))?;
    let start = Instant::now();
    let command = Command::new(&words[0]).args(&words[1..]).env("TERM", "xterm").env("DEBUGINFOD_URLS", "");
    let mut child = command.spawn(program_side).context("cannot run perfread")?;
    let first_screen = await_screen(&mut terminal, start)?;

    let press = |(_, key)| {
        let start = Instant::now();
        terminal.write_all(&[key])?;
        await_screen(&mut terminal, start)
    };
    let times = keys().map(press).collect::<Result<_>>()?;
    terminal.write_all(b"q")?;
    // The warnings must be read for the program to end. Reading fails once it has.
    let _ = terminal.read_to_end(&mut Vec::new());
    let status = child.wait()?;
    ensure!(status.success(), "the interactive report of {} failed: {status}", input.display());
    Ok((first_screen, times))
}

fn await_screen(terminal: &mut Pty, start: Instant) -> Result<f64> {
    let (mut screen, mut buffer) = (Vec::new(), [0; 1 << 14]);
    while !screen.ends_with(END_OF_SCREEN) {
        let length = terminal.read(&mut buffer).unwrap_or(0);
        ensure!(length > 0, "perfread ended early: {}", String::from_utf8_lossy(&screen).escape_debug());
        screen.extend(&buffer[..length]);
    }
    Ok(start.elapsed().as_secs_f64())
}
