//! Sets this process up: its threads and its pipes.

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
