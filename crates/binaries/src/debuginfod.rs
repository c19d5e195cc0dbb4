//! Downloads binaries and debug files by build id, into the cache that debuginfod clients share.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, io};

use tempfile::NamedTempFile;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::build_id::BuildId;
use crate::elf::Elf;
use crate::miss::{Attempt, Miss};
use crate::search::{Finder, Search, is_build};
use crate::storage::Storage;

/// What a server keeps for a build id.
#[derive(Clone, Copy)]
pub(crate) enum Artifact {
    DebugInfo,
    Executable,
}

impl Artifact {
    fn name(self) -> &'static str {
        match self {
            Self::DebugInfo => "debuginfo",
            Self::Executable => "executable",
        }
    }
}

/// The limits of one download.
#[derive(Clone, Copy, Debug)]
pub struct DownloadLimits {
    /// The time to connect, and then to start answering.
    pub answer: Option<Duration>,
    /// The time for all of it.
    pub whole: Option<Duration>,
    /// The size of the file.
    pub bytes: u64,
}

#[derive(Debug)]
struct Server {
    url: String,
    /// Why it did not answer. It is not asked again, or every binary would wait for it.
    failure: OnceLock<String>,
}

/// Servers, in the order in which they are asked.
#[derive(Debug)]
pub struct Debuginfod {
    servers: Vec<Server>,
    agent: Agent,
    most_bytes: u64,
}

impl Debuginfod {
    /// Connects to nothing until a file is missing.
    pub fn new(urls: &[&str], limits: DownloadLimits) -> Self {
        #[allow(
            deprecated,
            reason = "public files need no post-quantum secrecy, and ring is far quicker to build"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::PlatformVerifier);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("perfread/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(limits.answer)
            .timeout_recv_response(limits.answer)
            .timeout_global(limits.whole);
        let server = |url: &&str| Server { url: url.trim_end_matches('/').into(), failure: OnceLock::new() };
        Self {
            servers: urls.iter().map(server).collect(),
            agent: config.build().into(),
            most_bytes: limits.bytes,
        }
    }

    fn request(&self, server: &Server, url: &str) -> Result<Body, String> {
        if let Some(failure) = server.failure.get() {
            return Err(failure.clone());
        }
        match self.agent.get(url).call() {
            Ok(response) => Ok(response.into_body()),
            Err(ureq::Error::StatusCode(404)) => Err("the server does not have it".into()),
            Err(error @ ureq::Error::StatusCode(_)) => Err(error.to_string()),
            Err(error) => Err(server.failure.get_or_init(|| error.to_string()).clone()),
        }
    }

    /// Only a whole file of the right build ever appears at `path`.
    fn save<'s>(
        &self,
        body: Body,
        path: &Path,
        id: &BuildId,
        storage: &'s Storage,
    ) -> Result<Elf<'s>, Box<dyn Error>> {
        let folder = path.parent().unwrap_or(path);
        let mut file = fs::create_dir_all(folder)
            .and_then(|()| NamedTempFile::new_in(folder))
            .map_err(|error| format!("cannot write in {}: {}", folder.display(), error.kind()))?;
        let mut limited = io::Read::take(body.into_reader(), self.most_bytes.saturating_add(1));
        if io::copy(&mut limited, &mut file)? > self.most_bytes {
            return Err(format!("it is larger than DEBUGINFOD_MAXSIZE, {} bytes", self.most_bytes).into());
        }
        let checked = storage.map(file.path()).and_then(|(bytes, _)| {
            let elf = Elf::parse(path.to_owned(), bytes, storage)?;
            is_build(&elf, id).map(|()| elf)
        });
        let elf = checked.map_err(|miss| format!("it {miss}"))?;
        file.persist(path)?;
        Ok(elf)
    }
}

/// `url` without its user and password, for messages.
fn without_login(url: &str) -> String {
    match url.split_once("://").zip(url.rsplit_once('@')) {
        Some(((scheme, _), (_, rest))) => format!("{scheme}://{rest}"),
        None => url.into(),
    }
}

impl Search {
    /// Where the cache keeps a download.
    pub(crate) fn downloaded(&self, id: &BuildId, artifact: Artifact) -> Option<PathBuf> {
        Some(self.debuginfod_cache.as_ref()?.join(id.to_string()).join(artifact.name()))
    }

    /// The file from the first server that has it.
    pub(crate) fn download<'s>(
        &self,
        storage: &'s Storage,
        id: &BuildId,
        artifact: Artifact,
        attempts: &mut Vec<Attempt>,
    ) -> Option<Arc<Elf<'s>>> {
        let (client, path) = (self.debuginfod.as_ref()?, self.downloaded(id, artifact)?);
        client.servers.iter().find_map(|server| {
            let url = format!("{}/buildid/{id}/{}", server.url, artifact.name());
            let saved = client
                .request(server, &url)
                .and_then(|body| client.save(body, &path, id, storage).map_err(|error| error.to_string()));
            let failed = |reason| Attempt { path: without_login(&url).into(), miss: Miss::Download(reason) };
            saved.map(Arc::new).map_err(|reason| attempts.push(failed(reason))).ok()
        })
    }

    /// Asks the servers for the parts that no local file has.
    pub(crate) fn download_missing(&self, finder: &mut Finder, id: &BuildId) {
        for artifact in [Artifact::DebugInfo, Artifact::Executable] {
            let part = match artifact {
                Artifact::DebugInfo => &finder.files.dwarf,
                Artifact::Executable => &finder.files.code,
            };
            // A debug file may have symbols and no DWARF, and downloading it again would add nothing.
            let is_cached =
                finder.files.symbols.as_ref().map(|elf| &elf.path) == self.downloaded(id, artifact).as_ref();
            if part.is_none()
                && !is_cached
                && let Some(elf) = self.download(finder.storage, id, artifact, &mut finder.attempts)
            {
                finder.files.add(elf);
            }
        }
    }
}
