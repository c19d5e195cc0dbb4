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
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::app::{App, Overlay, Setup};
use crate::keys::Flow;

/// Clicks and the wheel. Reports of mere movement would flood a slow connection.
const MOUSE_ON: &[u8] = b"\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &[u8] = b"\x1b[?1006l\x1b[?1000l";

fn take_over() -> io::Result<Terminal<CrosstermBackend<io::BufWriter<io::Stdout>>>> {
    enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen)?;
    // A whole screen goes out at once, so that it does not flicker.
    Terminal::new(CrosstermBackend::new(io::BufWriter::with_capacity(1 << 16, stdout())))
}

/// Errors are ignored: the terminal may be gone, and each step is worth trying.
fn give_back() {
    let _ = stdout().write_all(MOUSE_OFF);
    let _ = execute!(stdout(), LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
}

/// Signals have a thread of their own: the main one may be computing, or reading a terminal that has gone.
fn end_on_signals() -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let wait = move || {
        for signal in &mut signals {
            // Nothing may be drawn after the terminal is given back.
            let _output = stdout().lock();
            give_back();
            let _ = emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(wait).map(drop)
}

/// Shows `profile` until the user quits.
pub fn run(profile: &Profile, setup: Setup) -> io::Result<()> {
    let mut app = App::new(profile, setup);
    end_on_signals()?;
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
    let (mut terminal, mut has_mouse) = (take_over()?, false);
    // The first keys need to know the size of the screen.
    let mut is_first = true;
    loop {
        // Over a page of text the mouse is the terminal's, for copying.
        if has_mouse == matches!(app.overlay, Overlay::Text { .. }) {
            has_mouse = !has_mouse;
            stdout().write_all(if has_mouse { MOUSE_ON } else { MOUSE_OFF })?;
        }
        // Keys that are already waiting are handled first, so that holding one down never lags.
        if std::mem::take(&mut is_first) || !event::poll(Duration::ZERO)? {
            terminal.draw(|frame| app.draw(frame))?;
        }
        let flow = match event::read()? {
            Event::Key(key) if key.kind != KeyEventKind::Release => app.press(key),
            Event::Mouse(mouse) => app.point(mouse),
            _ => Flow::Continue,
        };
        match flow {
            Flow::Continue => {}
            Flow::Quit => return Ok(()),
            Flow::Redraw => terminal.resize(terminal.size()?.into())?,
            Flow::Suspend => {
                give_back();
                emulate_default_handler(SIGTSTP)?;
                (terminal, has_mouse) = (take_over()?, false);
            }
        }
    }
}
