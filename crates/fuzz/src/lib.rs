//! What the fuzz targets share.

use std::path::Path;

use perfread_binaries::Search;

/// Keeps all work on the fuzzer's thread, so that an input always takes the same path.
pub fn use_one_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
}

/// Looks for the files that an input names under `testdata/symfs`.
pub fn search() -> Search {
    let symfs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/symfs");
    assert!(symfs.is_dir(), "{} is missing", symfs.display());
    Search { symfs: Some(symfs), ..Search::default() }
}
