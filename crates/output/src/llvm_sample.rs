//! LLVM's text format for sample profiles, which `clang -fprofile-sample-use` reads.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

/// A place in a function, in terms that outlive edits outside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// Lines from the function's first, modulo 2¹⁶.
    pub line_offset: u16,
    /// The base discriminator.
    pub discriminator: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.discriminator {
            0 => write!(formatter, "{}", self.line_offset),
            discriminator => write!(formatter, "{}.{discriminator}", self.line_offset),
        }
    }
}

/// The counts of one location.
#[derive(Debug, Default)]
pub struct Line<'a> {
    /// How often it ran.
    pub count: u64,
    /// How often it called each function.
    pub calls: BTreeMap<&'a str, u64>,
}

/// The counts of a function, or of one inlined copy of it.
#[derive(Debug, Default)]
pub struct Body<'a> {
    /// Its weight, with that of the functions inlined into it.
    pub total: u64,
    /// How often it was called. The format has none for an inlined copy.
    pub entries: u64,
    /// Its own code.
    pub lines: BTreeMap<Location, Line<'a>>,
    /// By the place of the call and the callee's name.
    pub inlined: BTreeMap<(Location, &'a str), Body<'a>>,
}

/// Whether LLVM reads `name` back as a name. The format has no escapes.
pub fn can_spell(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit() && !"#![".contains(first))
        && !name.contains(char::is_whitespace)
        && crate::text::printable(name) == name
}

/// Writes functions by their linkage names, heaviest first.
pub fn write(out: &mut dyn Write, functions: &BTreeMap<&str, Body>) -> io::Result<()> {
    let mut functions: Vec<_> = functions.iter().collect();
    functions.sort_by_key(|(_, body)| Reverse(body.total));
    functions.into_iter().try_for_each(|(name, body)| {
        writeln!(out, "{name}:{}:{}", body.total, body.entries)?;
        write_body(out, body, 1)
    })
}

fn write_body(out: &mut dyn Write, body: &Body, depth: usize) -> io::Result<()> {
    for (location, line) in &body.lines {
        write!(out, "{:depth$}{location}: {}", "", line.count)?;
        let mut calls: Vec<_> = line.calls.iter().collect();
        calls.sort_by_key(|(_, count)| Reverse(**count));
        calls.into_iter().try_for_each(|(callee, count)| write!(out, " {callee}:{count}"))?;
        writeln!(out)?;
    }
    body.inlined.iter().try_for_each(|((location, name), callee)| {
        writeln!(out, "{:depth$}{location}: {name}:{}", "", callee.total)?;
        write_body(out, callee, depth + 1)
    })
}
