//! The flags that say where binaries are.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use perfread_binaries::Search;

#[derive(Args)]
#[command(next_help_heading = "Binaries")]
pub struct Binaries {
    /// Look for the recorded files under this folder
    #[arg(long, value_name = "DIR")]
    symfs: Option<PathBuf>,
    /// perf's build-id cache [default: ~/.debug]
    #[arg(long, value_name = "DIR")]
    buildid_dir: Option<PathBuf>,
    /// Another folder of debug files, laid out as /usr/lib/debug is
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,
    /// The kernel image
    #[arg(short = 'k', long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,
    /// A copy of the recorded kernel's /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    kallsyms: Option<PathBuf>,
    /// Use files with no recorded build id even if they are newer than the recording
    #[arg(long)]
    trust_binaries: bool,
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Binaries {
    pub fn search(&self, any_owner: bool) -> Result<Search> {
        for (flag, paths) in [
            ("--symfs", self.symfs.as_slice()),
            ("--buildid-dir", self.buildid_dir.as_slice()),
            ("--debug-dir", &self.debug_dir),
        ] {
            for path in paths {
                ensure!(path.is_dir(), "{}: no such folder; check the path given to {flag}", path.display());
            }
        }
        for (flag, path) in [("--vmlinux", &self.vmlinux), ("--kallsyms", &self.kallsyms)] {
            if let Some(path) = path {
                ensure!(path.exists(), "{}: no such file; check the path given to {flag}", path.display());
            }
        }
        let home = folder_in("HOME");
        let perf_cache = || self.symfs.as_ref().or(home.as_ref()).map(|root| root.join(".debug"));
        let caches = folder_in("XDG_CACHE_HOME").or_else(|| Some(home.as_ref()?.join(".cache")));
        Ok(Search {
            symfs: self.symfs.clone(),
            build_id_cache: self
                .buildid_dir
                .clone()
                .or_else(|| folder_in("PERF_BUILDID_DIR"))
                .or_else(perf_cache),
            debug_dirs: self.debug_dir.clone(),
            debuginfod_cache: folder_in("DEBUGINFOD_CACHE_PATH")
                .or_else(|| Some(caches?.join("debuginfod_client"))),
            vmlinux: self.vmlinux.clone(),
            kallsyms: self.kallsyms.clone(),
            trust_binaries: self.trust_binaries,
            any_owner,
        })
    }
}
