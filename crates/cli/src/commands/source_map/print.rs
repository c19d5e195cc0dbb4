//! Ranges as text or JSON.

use std::fmt::NumBuffer;
use std::io::{self, Write};

use foldhash::{HashMap, HashSet};
use perfread_binaries::{Binary, BuildId, Position, SourceFrame, SourceRange};
use perfread_demangle::Name;
use perfread_output::text::{printable, push};
use rayon::prelude::*;
use serde_json::Value;

use crate::flags::{SourceMap, TextOrJson};

const RANGES_FOR_A_THREAD: usize = 512;
/// How many ranges are held as text at once.
const RANGES_AT_ONCE: usize = 32 * RANGES_FOR_A_THREAD;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Symbol,
    Function,
    Verbatim,
}

/// A text of the binary, known by where it lies, since hashing a long name costs as much as printing it.
#[derive(Clone, Copy)]
struct Word<'s>(&'s str, Role);

impl PartialEq for Word<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) && self.1 == other.1
    }
}

impl Eq for Word<'_> {}

impl std::hash::Hash for Word<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.0.as_ptr(), self.1).hash(state);
    }
}

/// Each word, demangled and escaped once.
struct Spellings<'s> {
    format: TextOrJson,
    demangles: bool,
    known: HashMap<Word<'s>, String>,
}

impl<'s> Spellings<'s> {
    fn learn(&mut self, ranges: &[(&SourceRange<'s>, bool)]) {
        let gather = |mut new: HashSet<Word<'s>>, (range, _): &(&SourceRange<'s>, bool)| {
            let mut note = |text: Option<&'s str>, role| {
                new.extend(text.map(|text| Word(text, role)).filter(|word| !self.known.contains_key(word)));
            };
            let is_json = self.format == TextOrJson::Json;
            note(range.symbol.map(|(name, _)| name), Role::Symbol);
            note(range.provenance.label, Role::Verbatim);
            for frame in range.provenance.chains.iter().flatten() {
                note(frame.function, function_role(frame));
                note(frame.position.map(|position| position.path), Role::Verbatim);
                note(frame.function.filter(|_| is_json), Role::Verbatim);
                note(frame.declaration.filter(|_| is_json).map(|position| position.path), Role::Verbatim);
            }
            new
        };
        let new: HashSet<_> = ranges.par_iter().fold(HashSet::default, gather).flatten_iter().collect();
        let spelled: Vec<_> = new.into_par_iter().map(|word| (word, self.spell(word))).collect();
        self.known.extend(spelled);
    }

    fn spell(&self, Word(text, role): Word) -> String {
        let text = match role {
            Role::Symbol if self.demangles => Name::parse(text).piece_label(),
            Role::Function if self.demangles => Name::parse(text).label(),
            _ => text.into(),
        };
        match self.format {
            TextOrJson::Text => printable(&text).into_owned(),
            TextOrJson::Json => Value::from(text).to_string(),
        }
    }

    fn of(&self, text: Option<&'s str>, role: Role) -> &str {
        let unknown = if self.format == TextOrJson::Json { "null" } else { "??" };
        text.map_or(unknown, |text| &self.known[&Word(text, role)])
    }

    fn push_text(&self, out: &mut String, range: &SourceRange<'s>, is_address: bool) {
        let SourceRange { addresses, symbol, provenance } = range;
        push(out, format_args!("{:#x}", addresses.start));
        if !is_address {
            push(out, format_args!("-{:#x}", addresses.end));
        }
        out.extend([" ", self.of(symbol.map(|(name, _)| name), Role::Symbol)]);
        if let Some(offset @ 1..) = symbol.map(|(_, start)| addresses.start - start) {
            push(out, format_args!("+{offset:#x}"));
        }
        if provenance.label.is_some() {
            out.extend([" (", self.of(provenance.label, Role::Verbatim), ")"]);
        }
        out.push('\n');
        for (index, chain) in provenance.chains.iter().enumerate() {
            out.push_str(if index > 0 { "  or\n" } else { "" });
            for frame in chain {
                out.extend(["    ", self.of(frame.function, function_role(frame))]);
                if let Some(Position { path, line }) = frame.position {
                    out.extend([
                        " at ",
                        self.of(Some(path), Role::Verbatim),
                        ":",
                        line.format_into(&mut NumBuffer::new()),
                    ]);
                }
                if frame.discriminator != 0 {
                    push(out, format_args!(" (discriminator {})", frame.discriminator));
                }
                out.push('\n');
            }
        }
    }

    /// Starts with the comma that follows the range before.
    fn push_json(&self, out: &mut String, range: &SourceRange<'s>) {
        let SourceRange { addresses, symbol, provenance } = range;
        push(
            out,
            format_args!(",\n{{\"start\":\"{:#x}\",\"end\":\"{:#x}\",", addresses.start, addresses.end),
        );
        out.extend(["\"symbol\":", self.of(symbol.map(|(name, _)| name), Role::Symbol), ",\"offset\":"]);
        push_number(out, symbol.map(|(_, start)| addresses.start - start));
        out.extend([",\"label\":", self.of(provenance.label, Role::Verbatim), ",\"chains\":"]);
        push_list(out, &provenance.chains, |out, chain| {
            push_list(out, chain, |out, frame| self.push_json_frame(out, frame));
        });
        out.push('}');
    }

    fn push_json_frame(&self, out: &mut String, frame: &SourceFrame<'s>) {
        out.extend(["{\"function\":", self.of(frame.function, function_role(frame))]);
        out.extend([",\"linkage_name\":", self.of(frame.function, Role::Verbatim)]);
        for (prefix, position) in [("", frame.position), ("function_", frame.declaration)] {
            let path = self.of(position.map(|position| position.path), Role::Verbatim);
            out.extend([",\"", prefix, "file\":", path, ",\"", prefix, "line\":"]);
            push_number(out, position.map(|position| position.line.into()));
        }
        out.extend([",\"discriminator\":", frame.discriminator.format_into(&mut NumBuffer::new()), "}"]);
    }
}

fn push_number(out: &mut String, number: Option<u64>) {
    let mut digits = NumBuffer::new();
    out.push_str(number.map_or("null", |number| number.format_into(&mut digits)));
}

fn function_role(frame: &SourceFrame) -> Role {
    if frame.is_source_name { Role::Verbatim } else { Role::Function }
}

fn push_list<T>(out: &mut String, items: &[T], push_item: impl Fn(&mut String, &T)) {
    out.push('[');
    for (index, item) in items.iter().enumerate() {
        out.push_str(if index > 0 { "," } else { "" });
        push_item(out, item);
    }
    out.push(']');
}

pub struct Printer<'o, 's> {
    out: &'o mut (dyn Write + Send),
    spellings: Spellings<'s>,
    /// Whether the next range is the first of a JSON list.
    drops_comma: bool,
}

impl<'o, 's> Printer<'o, 's> {
    pub fn start(out: &'o mut (dyn Write + Send), flags: &SourceMap, binary: &Binary) -> io::Result<Self> {
        let is_json = flags.format == TextOrJson::Json;
        if is_json {
            let path = Value::from(flags.binary.to_string_lossy());
            let id = Value::from(binary.build_id().map(|id| BuildId(id.to_vec()).to_string()));
            write!(out, "{{\"binary\":{path},\"build_id\":{id},\"ranges\":[")?;
        }
        let spellings =
            Spellings { format: flags.format, demangles: !flags.no_demangle, known: HashMap::default() };
        Ok(Self { out, spellings, drops_comma: is_json })
    }

    /// Prints ranges, each with whether it stands for a single address.
    pub fn print(&mut self, ranges: &[(&SourceRange<'s>, bool)]) -> io::Result<()> {
        self.spellings.learn(ranges);
        let spellings = &self.spellings;
        let render = |ranges: &[(&SourceRange<'s>, bool)]| {
            let mut text = String::new();
            for &(range, is_address) in ranges {
                match spellings.format {
                    TextOrJson::Text => spellings.push_text(&mut text, range, is_address),
                    TextOrJson::Json => spellings.push_json(&mut text, range),
                }
            }
            text
        };
        for ranges in ranges.chunks(RANGES_AT_ONCE) {
            for text in ranges.par_chunks(RANGES_FOR_A_THREAD).map(render).collect::<Vec<_>>() {
                self.out.write_all(&text.as_bytes()[usize::from(std::mem::take(&mut self.drops_comma))..])?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        if self.spellings.format == TextOrJson::Json { writeln!(self.out, "\n]}}") } else { Ok(()) }
    }
}
