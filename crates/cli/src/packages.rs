//! Names the Debian or Ubuntu package that has the debug files of an installed binary.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

/// dpkg may list a file on either side of the link from /lib to /usr/lib.
fn without_usr(path: &str) -> &str {
    path.trim_prefix("/usr")
}

fn debug_package(package: &str) -> String {
    // glibc is older than the automatic -dbgsym packages.
    format!("{package}-{}", if package == "libc6" { "dbg" } else { "dbgsym" })
}

/// The debug packages of some binaries.
#[derive(Default)]
pub struct DebugPackages(HashMap<String, String>);

impl DebugPackages {
    /// Looks for `paths` in the packages that are installed under `root`.
    pub fn find<'a>(root: &Path, paths: impl Iterator<Item = &'a str>) -> Self {
        let wanted: HashSet<_> = paths.map(without_usr).collect();
        let mut found = Self::default();
        if wanted.is_empty() {
            return found;
        }
        for entry in fs::read_dir(root.join("var/lib/dpkg/info")).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let package = name.to_str().and_then(|name| name.strip_suffix(".list")?.split(':').next());
            let Some(package) = package.filter(|_| entry.path().is_file()) else { continue };
            let list = fs::read_to_string(entry.path()).unwrap_or_default();
            let owned = list.lines().map(without_usr).filter(|path| wanted.contains(path));
            found.0.extend(owned.map(|path| (path.to_owned(), debug_package(package))));
        }
        found
    }

    pub fn of(&self, path: &str) -> Option<&str> {
        self.0.get(without_usr(path)).map(String::as_str)
    }
}
