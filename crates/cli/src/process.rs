//! Sets this process up, with its threads and its pipes, and ends it.

use std::io::Write;
use std::os::fd::AsFd;

use anyhow::{Context, Result};

/// The most that Linux lets any user ask for.
const PIPE_BYTES: usize = 1 << 20;

/// Starts as many workers as `-j` asks for.
pub fn start_threads(jobs: Option<u16>) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.unwrap_or(0).into());
    pool.use_current_thread().build_global().context("cannot start threads; ask for fewer with -j")
}

/// A pipe's usual 64 KiB make both ends wait for each other. Anything that is no pipe refuses this.
pub fn widen_pipes() {
    #[cfg(target_os = "linux")]
    for stream in [std::io::stdin().as_fd(), std::io::stdout().as_fd()] {
        let _ = rustix::pipe::fcntl_setpipe_size(stream, PIPE_BYTES);
    }
}

/// Ends the process. At a usual exit the allocator first hands back its memory piece by piece.
#[allow(unsafe_code)]
pub fn exit(status: u8) -> ! {
    // Tools that measure coverage write their counts at a usual exit.
    if cfg!(debug_assertions) {
        std::process::exit(status.into());
    }
    let _ = std::io::stdout().flush();
    // SAFETY: it does not return, and all output has been flushed.
    unsafe { libc::_exit(status.into()) }
}
