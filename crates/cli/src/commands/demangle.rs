//! `perfread demangle`.

use std::io::{self, BufRead, BufReader, Write};

use anyhow::Result;
use perfread_demangle::Name;
use perfread_output::text::printable;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::destination::Destination;
use crate::flags::{Demangle, TextOrJson};
use crate::{Outcome, lists};

const MOST_BYTES_AT_ONCE: usize = 1 << 20;
const LEAST_LINES_PER_THREAD: usize = 128;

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
            describe(out, lists::items(&text))
        }
        (TextOrJson::Json, names) => describe(out, names.iter().map(String::as_str)),
    })?;
    Ok(Outcome::Done)
}

/// Passes whole lines on as soon as no more input is waiting, so that it works at the end of a live pipe.
fn filter(out: &mut dyn Write) -> Result<()> {
    crate::process::widen_pipes();
    let mut input = BufReader::with_capacity(MOST_BYTES_AT_ONCE, io::stdin().lock());
    let mut text = Vec::new();
    while input.read_until(b'\n', &mut text).map_err(cannot_read)? > 0 {
        let whole_lines = input.buffer().iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        text.extend_from_slice(&input.buffer()[..whole_lines]);
        input.consume(whole_lines);
        let add_line = |mut filtered: Vec<u8>, line: &&[u8]| {
            perfread_demangle::filter(line, &mut filtered);
            filtered
        };
        let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
        let pieces: Vec<_> =
            lines.par_iter().with_min_len(LEAST_LINES_PER_THREAD).fold(Vec::new, add_line).collect();
        pieces.iter().try_for_each(|piece| out.write_all(piece))?;
        out.flush()?;
        text.clear();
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
