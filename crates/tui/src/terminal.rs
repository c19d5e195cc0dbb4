//! Takes over the terminal, and gives it back on every way out.

use std::io::{self, Write, stdout};
use std::time::Duration;

use perfread_profile::Profile;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use ratatui::crossterm::{cursor, execute};
use ratatui::prelude::{CrosstermBackend, Terminal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, raise};

use crate::app::{App, Overlay, Setup};
use crate::keys::Flow;

/// Clicks and the wheel. Reports of mere movement would flood a slow connection.
const MOUSE_ON: &[u8] = b"\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &[u8] = b"\x1b[?1006l\x1b[?1000l";

fn take_over() -> io::Result<()> {
    enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen)
}

/// Errors are ignored: the terminal may be gone, and each step is worth trying.
fn give_back() {
    let _ = stdout().write_all(MOUSE_OFF);
    let _ = execute!(stdout(), LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
}

/// Gives the terminal back and lets `signal` end or stop the process. After a stop, takes the terminal again.
fn yield_to(signal: i32) -> io::Result<()> {
    // Nothing may be drawn while the terminal is the shell's.
    let _output = stdout().lock();
    give_back();
    emulate_default_handler(signal)?;
    take_over()?;
    // The main thread takes this for a change of size, and draws all anew.
    raise(SIGWINCH)
}

/// Signals have a thread of their own: the main one may be computing, or reading a terminal that has gone.
fn yield_to_signals() -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    let wait = move || signals.forever().for_each(|signal| _ = yield_to(signal));
    std::thread::Builder::new().spawn(wait).map(drop)
}

/// Shows `profile` until the user quits.
pub fn run(profile: &Profile, setup: Setup) -> io::Result<()> {
    let mut app = App::new(profile, setup);
    yield_to_signals()?;
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        give_back();
        print_panic(panic);
    }));

    let result = serve(&mut app);
    give_back();
    // Freeing a large profile's views takes longer than anyone should wait for their prompt.
    std::mem::forget(app);
    result
}

fn serve(app: &mut App) -> io::Result<()> {
    take_over()?;
    // A whole screen goes out at once, so that it does not flicker.
    let mut terminal = Terminal::new(CrosstermBackend::new(io::BufWriter::with_capacity(1 << 16, stdout())))?;
    let mut has_mouse = None;
    // The first keys need to know the size of the screen.
    let mut is_first = true;
    loop {
        // Over a page of text the mouse is the terminal's, for copying.
        let wants_mouse = !matches!(app.overlay, Overlay::Text { .. });
        if has_mouse.replace(wants_mouse) != Some(wants_mouse) {
            stdout().write_all(if wants_mouse { MOUSE_ON } else { MOUSE_OFF })?;
        }
        // Keys that are already waiting are handled first, so that holding one down never lags.
        if std::mem::take(&mut is_first) || !event::poll(Duration::ZERO)? {
            terminal.draw(|frame| app.draw(frame))?;
        }
        let flow = match event::read()? {
            Event::Key(key) if key.kind != KeyEventKind::Release => app.press(key),
            Event::Mouse(mouse) => app.point(mouse),
            Event::Resize(..) => Flow::Redraw,
            _ => Flow::Continue,
        };
        match flow {
            Flow::Continue => {}
            Flow::Quit => return Ok(()),
            Flow::Redraw => {
                terminal.resize(terminal.size()?.into())?;
                has_mouse = None;
            }
            Flow::Suspend => yield_to(SIGTSTP)?,
        }
    }
}
