//! `perfread demangle`.

use std::io::{self, BufRead, BufReader, Write};

use anyhow::Result;
use perfread_demangle::Name;
use perfread_output::text::printable;
use serde_json::{Value, json};

use crate::Outcome;
use crate::destination::Destination;
use crate::flags::{Demangle, TextOrJson};

/// Plain text, because the destination takes any `io::Error` for a failed write.
fn cannot_read(error: io::Error) -> anyhow::Error {
    anyhow::anyhow!("cannot read standard input: {error}")
}

pub fn run(flags: &Demangle) -> Result<Outcome> {
    Destination::new(None, false, &[])?.write(|out| match (flags.format, &flags.names[..]) {
        (TextOrJson::Text, []) => filter(out),
        (TextOrJson::Text, names) => {
            names.iter().try_for_each(|name| Ok(writeln!(out, "{}", printable(&Name::parse(name).full()))?))
        }
        (TextOrJson::Json, []) => {
            let text = io::read_to_string(io::stdin()).map_err(cannot_read)?;
            describe(
                out,
                text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty()),
            )
        }
        (TextOrJson::Json, names) => describe(out, names.iter().map(String::as_str)),
    })?;
    Ok(Outcome::Done)
}

/// Passes whole lines on as soon as no more input is waiting, so that it works at the end of a live pipe.
fn filter(out: &mut dyn Write) -> Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, io::stdin().lock());
    let (mut line, mut filtered) = (Vec::new(), Vec::new());
    while input.read_until(b'\n', &mut line).map_err(cannot_read)? > 0 {
        perfread_demangle::filter(&line, &mut filtered);
        out.write_all(&filtered)?;
        if input.buffer().is_empty() {
            out.flush()?;
        }
        line.clear();
        filtered.clear();
    }
    Ok(())
}

fn describe<'a>(out: &mut dyn Write, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let description = |raw: &str| {
        let name = Name::parse(raw);
        let suffixes: Vec<_> =
            name.suffixes().iter().map(|it| json!({"text": it.text, "class": it.class.as_str()})).collect();
        json!({
            "name": raw,
            "language": name.language().map(|language| language.as_str()),
            "demangled": name.full(),
            "label": name.label(),
            "identity": name.identity(),
            "suffixes": suffixes,
        })
    };
    Ok(writeln!(out, "{:#}", names.map(description).collect::<Value>())?)
}
