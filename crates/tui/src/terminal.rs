//! Takes over the terminal, and gives it back on every way out.

use std::io::{self, Write, stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use perfread_profile::Profile;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use ratatui::crossterm::{cursor, execute};
use ratatui::prelude::{CrosstermBackend, Terminal};
use rustix::process::{Signal, kill_current_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::flag::register_conditional_default;
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, raise};

use crate::app::{App, Overlay, Setup};
use crate::keys::Flow;

/// Clicks and the wheel. Reports of mere movement would flood a slow connection.
const MOUSE_ON: &[u8] = b"\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &[u8] = b"\x1b[?1006l\x1b[?1000l";
/// Taking the terminal in the background stops the process again, so a signal that came with `SIGCONT` goes first.
const WAIT_AFTER_STOP: Duration = Duration::from_millis(20);

/// Changes only under the lock of standard output.
static IS_GIVEN_BACK: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
/// Whether the screen may not be what was last drawn.
static IS_STALE: AtomicBool = AtomicBool::new(false);

fn take_over() -> io::Result<()> {
    let _output = stdout().lock();
    enable_raw_mode()?;
    IS_GIVEN_BACK.store(false, Ordering::SeqCst);
    IS_STALE.store(true, Ordering::SeqCst);
    execute!(stdout(), EnterAlternateScreen)
}

/// Errors are ignored: the terminal may be gone, and each step is worth trying.
fn give_back() {
    let _output = stdout().lock();
    if IS_GIVEN_BACK.load(Ordering::SeqCst) {
        return;
    }
    let _ = stdout().write_all(MOUSE_OFF);
    let _ = execute!(stdout(), LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
    IS_GIVEN_BACK.store(true, Ordering::SeqCst);
}

/// The action of `SIGTSTP`, which `new` then replaces.
#[allow(unsafe_code)]
fn stop_action(new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: all zeroes are a valid action, and `new` is only ever one that this function gave.
    unsafe {
        let mut old = std::mem::zeroed();
        libc::sigaction(SIGTSTP, new.map_or(std::ptr::null(), std::ptr::from_ref), &mut old);
        old
    }
}

/// Gives the terminal back and lets `signal` end or stop the process. After a stop, takes the terminal again.
fn yield_to(signal: i32, inherited: &libc::sigaction) -> io::Result<()> {
    give_back();
    if signal != SIGTSTP {
        return emulate_default_handler(signal);
    }
    // The emulation raises `SIGSTOP`, which unlike this stops a process that no shell will ever continue.
    let caught = stop_action(Some(inherited));
    raise(SIGTSTP)?;
    stop_action(Some(&caught));
    std::thread::sleep(WAIT_AFTER_STOP);
    take_over()?;
    // This only wakes the main thread, which can miss it if a key comes at the same moment.
    raise(SIGWINCH)
}

/// Signals have a thread of their own: the main one may be computing, or reading a terminal that has gone.
fn yield_to_signals() -> io::Result<()> {
    let inherited = stop_action(None);
    let mut signals = Signals::new([SIGTSTP])?;
    for ending in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        register_conditional_default(ending, IS_GIVEN_BACK.clone())?;
        signals.add_signal(ending)?;
    }
    let wait = move || signals.forever().for_each(|signal| _ = yield_to(signal, &inherited));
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
        // Keys that are already waiting are handled first, so that holding one down never lags.
        let is_due = std::mem::take(&mut is_first) || !event::poll(Duration::ZERO)?;
        let mut output = stdout().lock();
        if is_due && !IS_GIVEN_BACK.load(Ordering::SeqCst) {
            if IS_STALE.swap(false, Ordering::SeqCst) {
                terminal.resize(terminal.size()?.into())?;
                has_mouse = None;
            }
            // Over a page of text the mouse is the terminal's, for copying.
            let wants_mouse = !matches!(app.overlay, Overlay::Text { .. });
            if has_mouse.replace(wants_mouse) != Some(wants_mouse) {
                output.write_all(if wants_mouse { MOUSE_ON } else { MOUSE_OFF })?;
            }
            terminal.draw(|frame| app.draw(frame))?;
        }
        drop(output);
        let flow = match event::read()? {
            Event::Key(key) if key.kind != KeyEventKind::Release => app.press(key),
            Event::Mouse(mouse) => app.point(mouse),
            Event::Resize(..) => Flow::Redraw,
            _ => Flow::Continue,
        };
        match flow {
            Flow::Continue => {}
            Flow::Quit => return Ok(()),
            Flow::Redraw => IS_STALE.store(true, Ordering::SeqCst),
            // As the terminal would, it stops the whole job, which may be a script that waits for this process.
            Flow::Suspend => {
                give_back();
                kill_current_process_group(Signal::TSTP)?;
            }
        }
    }
}
