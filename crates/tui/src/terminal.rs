//! Takes over the terminal, and gives it back on every way out.

use std::io::{self, Write, stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use perfread_profile::Profile;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use ratatui::crossterm::{cursor, execute};
use ratatui::prelude::{CrosstermBackend, Terminal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::low_level::emulate_default_handler;

use crate::app::{App, Setup};
use crate::keys::Flow;

/// Clicks and the wheel. Reports of mere movement would flood a slow connection.
const MOUSE_ON: &[u8] = b"\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &[u8] = b"\x1b[?1006l\x1b[?1000l";
const SIGNAL_CHECK: Duration = Duration::from_millis(100);

fn take_over() -> io::Result<Terminal<CrosstermBackend<io::BufWriter<io::Stdout>>>> {
    enable_raw_mode()?;
    stdout().write_all(MOUSE_ON)?;
    execute!(stdout(), EnterAlternateScreen)?;
    Terminal::new(CrosstermBackend::new(io::BufWriter::new(stdout())))
}

/// Errors are ignored: the terminal may be gone, and each step is worth trying.
fn give_back() {
    let _ = stdout().write_all(MOUSE_OFF);
    let _ = execute!(stdout(), LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
}

/// Shows `profile` until the user quits.
pub fn run(profile: &Profile, setup: Setup) -> io::Result<()> {
    let mut app = App::new(profile, setup);
    let signal = Arc::new(AtomicUsize::new(0));
    for number in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register_usize(number, signal.clone(), number as usize)?;
    }
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        give_back();
        print_panic(panic);
    }));

    let result = serve(&mut app, &signal);
    give_back();
    // Freeing a large profile's views takes longer than anyone should wait for their prompt.
    std::mem::forget(app);
    match signal.load(Ordering::Relaxed) {
        0 => result,
        number => emulate_default_handler(number as i32),
    }
}

fn serve(app: &mut App, signal: &AtomicUsize) -> io::Result<()> {
    let mut terminal = take_over()?;
    loop {
        // Keys that are already waiting are handled first, so that holding one down never lags.
        if !event::poll(Duration::ZERO)? {
            terminal.draw(|frame| app.draw(frame))?;
        }
        while !event::poll(SIGNAL_CHECK)? {
            if signal.load(Ordering::Relaxed) != 0 {
                return Ok(());
            }
        }
        let flow = match event::read()? {
            Event::Key(key) if key.kind != KeyEventKind::Release => app.press(key),
            Event::Mouse(mouse) => app.point(mouse),
            _ => Flow::Continue,
        };
        match flow {
            Flow::Continue => {}
            Flow::Quit => return Ok(()),
            Flow::Suspend => {
                give_back();
                emulate_default_handler(SIGTSTP)?;
                terminal = take_over()?;
            }
        }
    }
}
