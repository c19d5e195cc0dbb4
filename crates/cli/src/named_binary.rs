//! Opens a binary that was named on the command line.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use perfread_binaries::{Binary, Search, Storage};

/// The binary at `path` with its debug files.
pub fn open<'s>(search: &'s Search, storage: &'s Storage, path: &Path) -> Result<Binary<'s>> {
    let binary = search.open(storage, path);
    if let (None, Some(attempt)) = (binary.path(), binary.attempts().first()) {
        bail!("{}: {}; name an executable, a library or a debug file", path.display(), attempt.miss);
    }
    ensure!(
        binary.is_linked(),
        "{}: is an object file, whose code has no addresses yet; name the binary that it is linked into",
        path.display()
    );
    Ok(binary)
}
