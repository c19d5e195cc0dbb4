//! `perfread export`.

use anyhow::{Result, ensure};
use perfread_load::Needs;
use perfread_profile::{Key, Pairing, Query};

use crate::Outcome;
use crate::flags::{Export, ExportFormat, usage};
use crate::gather::Plan;
use crate::session::Session;

pub fn run(flags: &Export) -> Result<Outcome> {
    let session = Session::start(&flags.shared, &flags.paths)?;
    match flags.format {
        ExportFormat::Pprof => pprof(&session),
    }
}

fn pprof(session: &Session) -> Result<Outcome> {
    ensure!(
        !session.destination.is_terminal(),
        usage("pprof is binary; name a file with -o, such as saved.pb.gz")
    );
    let query =
        Query { keys: vec![Key::Address, Key::Srcline], keeps_samples: true, ..session.flags.query()? };
    let needs =
        Needs { depth: usize::MAX, inlines: true, declarations: true, threads: true, ..Needs::default() };
    let gathered = session.gather(query, Plan { pairing: Pairing::None, ..Plan::new(needs) })?;
    let viewed = gathered.view(session);
    let by_symbol = session.flags.naming().by_symbol;
    session
        .destination
        .write(|out| Ok(perfread_pprof::write(out, viewed.view, gathered.is_sum, by_symbol)?))?;
    Ok(session.finish(&viewed.warnings, viewed.outcome))
}
