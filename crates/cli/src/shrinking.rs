//! Turns the signal that a mapped file raises when it shrinks into a message.

const MESSAGE: &[u8] = b"error: the recording or a binary shrank (was truncated) while it was being read; \
    wait until whatever writes it has finished, then try again\n";

#[allow(unsafe_code)]
pub fn report_instead_of_crashing() {
    extern "C" fn on_bus_error(_: libc::c_int) {
        // SAFETY: both calls are async-signal-safe, and the message is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler touches no state and does not return.
    unsafe { libc::signal(libc::SIGBUS, on_bus_error as *const () as libc::sighandler_t) };
}
