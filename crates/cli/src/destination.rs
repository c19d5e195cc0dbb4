//! Where results go: standard output, a pager, or a file that appears whole or not at all.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use perfread_output::gzip;

const BUFFER_SIZE: usize = 64 << 10;

pub struct Destination {
    path: Option<PathBuf>,
    pages: bool,
}

impl Destination {
    /// Refuses a `path` that is one of `inputs`, under any name.
    pub fn new(path: Option<&Path>, pages: bool, inputs: &[PathBuf]) -> Result<Self> {
        let path = path.filter(|path| *path != Path::new("-"));
        let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        if let Some(output) = path.filter(|path| path.is_file()) {
            let folder = output.canonicalize()?.parent().and_then(identity);
            let is_part = output.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"data"));
            let is_output = |input: &PathBuf| {
                let input = identity(if input == Path::new("-") { Path::new("/dev/stdin") } else { input });
                input == identity(output) || (is_part && input == folder)
            };
            ensure!(!inputs.iter().any(is_output), overwrites_input(output));
        }
        Ok(Self { path: path.map(Path::to_owned), pages })
    }

    pub fn is_terminal(&self) -> bool {
        self.path.is_none() && io::stdout().is_terminal()
    }

    /// Whether the bytes would land on a terminal, also by a name such as `/dev/stdout`.
    pub fn reaches_terminal(&self) -> bool {
        let is_device = |path: &&Path| fs::metadata(path).is_ok_and(|it| it.file_type().is_char_device());
        let open = |path| File::options().write(true).custom_flags(libc::O_NOCTTY).open(path).ok();
        let device = self.path.as_deref().filter(is_device).and_then(open);
        self.is_terminal() || device.is_some_and(|device| device.is_terminal())
    }

    /// Runs `write`, through gzip if the result `is_packed`.
    pub fn write_packed(
        &self,
        is_packed: bool,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.write(|out| Ok(if is_packed { gzip::write(out, write) } else { write(out) }?))
    }

    /// Runs `write`. A reader that has seen enough and gone is no failure.
    pub fn write(&self, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        let buffered = |target: &mut (dyn Write + Send)| {
            let mut out = BufWriter::with_capacity(BUFFER_SIZE, target);
            write(&mut out).and_then(|()| Ok(out.flush()?))
        };
        let result = match &self.path {
            Some(path) => to_file(path, buffered),
            None => match (self.pages && self.is_terminal()).then(start_pager).flatten() {
                Some(mut pager) => {
                    let result = pager.stdin.take().map_or(Ok(()), |mut input| buffered(&mut input));
                    pager.wait()?;
                    result
                }
                // The standard handle looks for line ends in everything that is written.
                None => buffered(&mut File::from(io::stdout().as_fd().try_clone_to_owned()?)),
            },
        };
        match result.as_ref().err().and_then(|error| error.downcast_ref::<io::Error>()).map(io::Error::kind) {
            Some(io::ErrorKind::BrokenPipe) => Ok(()),
            Some(_) => result.with_context(|| {
                format!(
                    "cannot write to {}",
                    self.path.as_deref().unwrap_or("standard output".as_ref()).display()
                )
            }),
            None => result,
        }
    }
}

fn overwrites_input(output: &Path) -> String {
    format!("{}: is an input and would be overwritten; give -o another name", output.display())
}

fn to_file(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write(&mut File::options().write(true).open(path)?);
    }
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = real.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let permissions = existing.as_ref().map_or(Permissions::from_mode(0o666), Metadata::permissions);
    let mut file =
        tempfile::Builder::new().prefix(".perfread").permissions(permissions).tempfile_in(folder)?;
    write(file.as_file_mut())?;
    // Only now is it known which binaries and sources the recording led to.
    ensure!(!existing.as_ref().is_some_and(perfread_binaries::was_read), overwrites_input(path));
    file.persist(real).map_err(|failure| failure.error)?;
    Ok(())
}

fn start_pager() -> Option<Child> {
    let chosen = ["PERF_PAGER", "PAGER"].into_iter().find_map(std::env::var_os);
    let mut command = match chosen {
        Some(pager) if pager.is_empty() || pager == "cat" => return None,
        Some(pager) => {
            let mut shell = Command::new("/bin/sh");
            shell.arg("-c").arg(pager);
            shell
        }
        None => Command::new("less"),
    };
    command.env("LESS", std::env::var_os("LESS").unwrap_or("FRSX".into())).stdin(Stdio::piped()).spawn().ok()
}
