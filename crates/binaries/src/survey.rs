//! How much of a binary's code has symbols, unwind rules, frame pointers and lines.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;
use std::path::Path;

use object::{Object, ObjectSection};

use crate::binary::Binary;
use crate::dwarf::Declaration;
use crate::dwarf::census::{Census, Share};
use crate::elf::{addresses_of, is_code};
use crate::spans::Spans;
use crate::unwind::Architecture;

/// The C library's start-up code, which no flag of the user's build changes.
const START_UP_SECTIONS: [&str; 2] = [".init", ".fini"];
const START_UP_FUNCTIONS: [&str; 7] = [
    "_start",
    "_dl_relocate_static_pie",
    "call_weak_fn",
    "deregister_tm_clones",
    "register_tm_clones",
    "__do_global_dtors_aux",
    "frame_dummy",
];
const LARGEST_ALIGNMENT: u64 = 64;

/// A compiler for which the usual flags do not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    /// Its DWARF has only lines.
    Ocaml,
    /// It writes DWARF and keeps frame pointers by default.
    Go,
    /// It writes no DWARF or unwind entries, and keeps its stack in the heap.
    Mlton {
        /// Whether the build has tables of source positions.
        has_tables: bool,
    },
}

/// How well a binary can be profiled.
pub struct Survey<'b> {
    /// What built the program, if that matters.
    pub compiler: Option<Compiler>,
    /// The file with the instructions.
    pub code_file: Option<&'b Path>,
    /// The file with the full symbol table.
    pub symbol_file: Option<&'b Path>,
    /// The file with the DWARF.
    pub dwarf_file: Option<&'b Path>,
    /// The bytes of code that have a name.
    pub symbols: Share,
    /// The bytes of code that have an unwind entry. A debug file alone cannot tell.
    pub unwind: Option<Share>,
    /// Of the functions whose unwind entry shows a frame, those with a frame pointer; `None` if none shows one.
    pub frame_pointers: Option<Share>,
    /// The bytes of code that have a source line.
    pub lines: Share,
    /// The bytes of code that the compiler gave line 0, which means none.
    pub bytes_on_line_zero: u64,
    /// The source functions and variables.
    pub census: Census,
}

impl<'s> Binary<'s> {
    /// Reads all of the binary's tables. Declarations with an equal `identity` are one function.
    pub fn survey<K: Hash>(&self, identity: impl Fn(&Declaration<'s>) -> K + Sync) -> Survey<'_> {
        let sections = self.code_sections();
        let ((census, lines), (entries, (named, start_up))) = rayon::join(
            || self.dwarf().map(|dwarf| dwarf.census(&sections, &identity)).unwrap_or_default(),
            || {
                let entries = self.unwind_entries(&sections);
                let symbols = self.named_code(&entries);
                (entries, symbols)
            },
        );
        let unwound: Spans = entries.iter().map(|(&start, entry)| start..entry.end).collect();
        let gaps = sections.without(&named).without(&unwound);
        let code = sections.without(&gaps.iter().filter(is_padding).chain(start_up.iter()).collect());
        let total = code.size();
        let share = |covered: &Spans| Share { total, part: total - code.without(covered).size() };
        let frames = entries.iter().filter(|(start, _)| code.contains(**start));
        let frame_pointers = Share::counting(frames.filter_map(|(_, entry)| entry.keeps_frame_pointer));
        let sml = self.mlton().map(|mlton| mlton.code_of(|function| function.position.is_some()));
        let compiler = match self.symbol_table() {
            _ if self.is_mlton() => Some(Compiler::Mlton { has_tables: sml.is_some() }),
            table if table.defines("caml_program") => Some(Compiler::Ocaml),
            _ => self.is_go.then_some(Compiler::Go),
        };
        let with_sml = sml.map(|sml| lines.numbered.iter().chain(sml).collect());
        Survey {
            compiler,
            code_file: self.files.code.as_ref().map(|elf| &*elf.path),
            symbol_file: (self.files.symbols.as_ref().map(|elf| &*elf.path))
                .or(self.path().filter(|_| self.has_symbol_table())),
            dwarf_file: self.files.dwarf.as_ref().map(|elf| &*elf.path),
            symbols: share(&named),
            unwind: self.has_code().then(|| share(&unwound)),
            frame_pointers: Some(frame_pointers).filter(|share| share.total > 0),
            lines: share(with_sml.as_ref().unwrap_or(&lines.numbered)),
            bytes_on_line_zero: share(&lines.all).part - share(&lines.numbered).part,
            census,
        }
    }

    /// Without PLT stubs, which need no tables to be named and unwound.
    fn code_sections(&self) -> Spans {
        let is_own =
            |name: &str| !name.contains(".plt") && name != ".iplt" && !START_UP_SECTIONS.contains(&name);
        let sections = self.files.any().into_iter().flat_map(|elf| elf.file.sections());
        let code = sections.filter(|section| is_code(section) && section.name().is_ok_and(is_own));
        code.map(|section| addresses_of(&section)).collect()
    }

    /// The code that has symbols, and the part of it that starts the program up.
    fn named_code(&self, entries: &BTreeMap<u64, UnwindEntry>) -> (Spans, Spans) {
        let (mut named, mut start_up) = (Vec::new(), Vec::new());
        for symbol in self.symbol_table().all() {
            let Range { start, mut end } = symbol.addresses;
            // A label does not name the functions that follow it.
            if !symbol.is_sized
                && let Some((&next, _)) = entries.range(start..end).find(|(next, _)| **next > start)
            {
                end = next;
            }
            named.push(start..end);
            start_up.extend(START_UP_FUNCTIONS.contains(&symbol.names[0].text).then_some(start..end));
        }
        (named.into_iter().collect(), start_up.into_iter().collect())
    }

    /// By their first address.
    fn unwind_entries(&self, sections: &Spans) -> BTreeMap<u64, UnwindEntry> {
        let architecture = self.files.code.as_ref().and_then(|elf| match elf.file.architecture() {
            object::Architecture::X86_64 => Some(Architecture::X86_64),
            object::Architecture::Aarch64 => Some(Architecture::Aarch64),
            _ => None,
        });
        let mut entries = BTreeMap::new();
        self.visit_unwind_entries(architecture, |range, rules| {
            if sections.contains(range.start) {
                let keeps_frame_pointer =
                    architecture.and_then(|it| self.keeps_frame_pointer(&range, rules, it));
                entries.entry(range.start).or_insert(UnwindEntry { end: range.end, keeps_frame_pointer });
            }
        });
        entries
    }
}

struct UnwindEntry {
    end: u64,
    keeps_frame_pointer: Option<bool>,
}

/// Whether a gap between functions is no more than it takes to align the next one.
fn is_padding(gap: &Range<u64>) -> bool {
    gap.end - gap.start < 1 << (gap.end | LARGEST_ALIGNMENT).trailing_zeros()
}
