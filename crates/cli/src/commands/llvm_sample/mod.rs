//! `perfread export --format llvm-sample`: counts by address, from all inputs, and then by source line.

mod attribution;
mod discriminators;
mod inputs;
mod names;

use anyhow::{Result, ensure};
use perfread_binaries::Storage;
use perfread_output::llvm_sample;

use crate::destination::Destination;
use crate::flags::{Export, usage};
use crate::session::Session;
use crate::{Outcome, named_binary};
use attribution::Attribution;
use inputs::Subject;

pub fn run(flags: &Export, session: &Session, is_packed: bool) -> Result<Outcome> {
    let path = flags.binary.as_ref().ok_or_else(|| {
        usage("--format llvm-sample describes one binary; name the recorded build with --binary")
    })?;
    let (query, name) = (flags.shared.query()?, path.display());
    ensure!(
        !flags.shared.no_inline && !query.transforms.changes_frames(),
        usage(
            "a compiler needs the frames as they are; of the flags for stacks, only --focus and --ignore apply"
        )
    );
    // The binary is an input too, which the output must not replace.
    Destination::new(flags.shared.output.as_deref(), false, std::slice::from_ref(path))?;
    let storage = Storage::default();
    let binary = named_binary::open(&session.search, &storage, path)?;
    ensure!(
        binary.has_dwarf(),
        "{name}: has no DWARF; {}, or point --debug-dir at its debug file",
        attribution::REBUILD
    );
    ensure!(
        !binary.has_section(".pseudo_probe_desc"),
        "{name}: was built with pseudo-probes, which this format lacks; leave out -fpseudo-probe-for-profiling"
    );

    let (counts, mut warnings, outcome) = Subject { path, binary: &binary, session }.count(&query)?;
    let attribution = Attribution::new(&binary, &storage, &counts);
    ensure!(
        !attribution.functions.is_empty(),
        "{name}: its DWARF does not say on which line any sampled function starts; {}",
        attribution::REBUILD
    );
    warnings.extend(attribution.warnings().into_iter().map(|warning| format!("{name}: {warning}")));

    session.destination.write_packed(is_packed, |out| llvm_sample::write(out, &attribution.functions))?;
    Ok(session.finish(&warnings, outcome))
}
