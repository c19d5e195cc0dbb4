//! The flags that say where binaries are.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use perfread_binaries::{Debuginfod, DownloadLimits, Search};

use super::usage;

#[derive(Args)]
#[command(next_help_heading = "Binaries")]
pub struct Binaries {
    /// Look for the recorded files under this folder
    #[arg(long, value_name = "DIR")]
    pub symfs: Option<PathBuf>,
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
    /// Download missing binaries and debug files from DEBUGINFOD_URLS
    #[arg(long)]
    debuginfod: bool,
    /// Use files that no build id vouches for, even if they seem rebuilt
    #[arg(long)]
    trust_binaries: bool,
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The limit in `variable`. As for elfutils, 0 lifts it.
fn limit_in(variable: &str, default: u64) -> Result<Option<u64>> {
    let limit = match env::var(variable).ok().filter(|text| !text.is_empty()) {
        Some(text) => {
            text.parse().map_err(|_| usage(format!("{variable} must be a whole number, not {text}")))?
        }
        None => default,
    };
    Ok((limit > 0).then_some(limit))
}

fn debuginfod_servers() -> Result<Debuginfod> {
    let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
    // The list can also hold policies, such as `ima:enforcing`.
    let urls: Vec<_> = urls.split_whitespace().filter(|word| !word.starts_with("ima:")).collect();
    ensure!(!urls.is_empty(), usage("--debuginfod needs a server; put its URL in DEBUGINFOD_URLS"));
    let duration = |seconds: u64| Duration::from_secs(seconds.min(u32::MAX.into()));
    let limits = DownloadLimits {
        answer: limit_in("DEBUGINFOD_TIMEOUT", 90)?.map(duration),
        whole: limit_in("DEBUGINFOD_MAXTIME", 600)?.map(duration),
        bytes: limit_in("DEBUGINFOD_MAXSIZE", 4 << 30)?.unwrap_or(u64::MAX),
    };
    Ok(Debuginfod::new(&urls, limits))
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
        let debuginfod_cache =
            folder_in("DEBUGINFOD_CACHE_PATH").or_else(|| Some(caches?.join("debuginfod_client")));
        ensure!(
            !self.debuginfod || debuginfod_cache.is_some(),
            usage("--debuginfod needs a folder for its downloads; set DEBUGINFOD_CACHE_PATH or HOME")
        );
        Ok(Search {
            symfs: self.symfs.clone(),
            build_id_cache: self
                .buildid_dir
                .clone()
                .or_else(|| folder_in("PERF_BUILDID_DIR"))
                .or_else(perf_cache),
            debug_dirs: self.debug_dir.clone(),
            debuginfod_cache,
            debuginfod: self.debuginfod.then(debuginfod_servers).transpose()?.map(Arc::new),
            vmlinux: self.vmlinux.clone(),
            kallsyms: self.kallsyms.clone(),
            trust_binaries: self.trust_binaries,
            any_owner,
        })
    }
}
