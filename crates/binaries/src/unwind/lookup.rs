//! The rule at an address: from its unwind entry, or from what is known of code that has none.

use std::ops::Range;

use gimli::Section;
use object::Object;

use super::architecture::Architecture;
use super::rule::{Row, Rule};
use super::tables::{Found, Workspace};
use crate::binary::Binary;
use crate::symbols::Symbol;

/// The dynamic loader's entry code has no unwind entry. It is shorter than this, and has no caller.
const ENTRY_CODE_SIZE: u64 = 128;
/// How far from an address its rule is vouched for, which bounds the search for trampolines.
const RANGE_RADIUS: u64 = 2048;
/// The functions of Go's runtime that set the stack pointer. Their entries describe only the stack that they left.
const GO_STACK_SWITCHES: [&str; 7] = [
    "runtime.systemstack",
    "runtime.mcall",
    "runtime.morestack",
    "runtime.asmcgocall",
    "runtime.cgocallback",
    "runtime.nanotime1",
    "runtime.walltime",
];
/// glibc's `makecontext` lets a function return to the first byte of one of these, which nothing called.
const CONTEXT_STARTS: [&str; 2] = ["__start_context", "__startcontext"];

impl<'s> Binary<'s> {
    fn is_go_stack_switch(&self, address: u64, architecture: Architecture) -> bool {
        let switches = |symbol: Symbol| match symbol.names[0].text.trim_suffix(".abi0") {
            // Elsewhere it only calls the runtime.
            "time.now" => architecture == Architecture::X86_64,
            name => GO_STACK_SWITCHES.contains(&name),
        };
        self.is_go && self.symbol_at(address).is_some_and(switches)
    }

    fn precedes_context_start(&self, address: u64) -> bool {
        let next = address.wrapping_add(1);
        let is_start = |it: Symbol| it.addresses.start == next && CONTEXT_STARTS.contains(&it.names[0].text);
        self.symbol_at(next).is_some_and(is_start)
    }

    /// A return address points at the trampoline, and is looked up one byte earlier.
    fn signal_trampoline(&self, address: u64, architecture: Architecture) -> Option<Row<'s>> {
        architecture.link_register()?;
        let starts =
            [address.wrapping_add(1), address, address.wrapping_sub(4)].into_iter().filter(|at| at % 4 == 0);
        starts
            .filter_map(|start| self.bytes(start..start.wrapping_add(8)))
            .find_map(|code| architecture.signal_trampoline(code))
    }

    fn may_have_signal_trampoline(&self, addresses: &Range<u64>, architecture: Architecture) -> bool {
        let has_one = |code: &[u8]| {
            code.windows(8).step_by(4).any(|code| architecture.signal_trampoline(code).is_some())
        };
        let code = (addresses.start & !3).saturating_sub(4)..addresses.end.saturating_add(8);
        architecture.link_register().is_some() && self.bytes(code).is_none_or(has_one)
    }

    /// How to leave the frame of the code at `address`, and addresses around it for which the same holds.
    pub fn unwind_rule(
        &self,
        address: u64,
        architecture: Architecture,
        workspace: &mut Workspace,
    ) -> (Rule, Range<u64>) {
        let alone = address..address.saturating_add(1);
        if self.signal_trampoline(address, architecture).is_some() {
            return (Rule::Complex, alone);
        }
        let tables = self.unwind_tables();
        let (found, same_entry) = tables.find(address);
        let (rule, same_rule) = match found.map(|it| (it.row(&tables.bases, address, workspace), it)) {
            None if self.precedes_context_start(address) => return (Rule::Outermost, alone),
            None => (self.rule_without_entry(address, architecture), self.ordinary_code_around(address)),
            Some((None, _)) => return (Rule::Missing, alone),
            Some((_, found)) if found.fde().cie().is_signal_trampoline() => return (Rule::Complex, alone),
            Some(_) if self.is_go_stack_switch(address, architecture) => return (Rule::StackSwitch, alone),
            Some((Some(row), found)) => {
                let rule = Rule::of(row, found.fde().cie().return_address_register(), architecture);
                (rule, row.start_address()..row.end_address())
            }
        };
        let same = same_entry.start.max(same_rule.start).max(address.saturating_sub(RANGE_RADIUS))
            ..same_entry.end.min(same_rule.end).min(address.saturating_add(RANGE_RADIUS));
        let holds = same.contains(&address) && !self.may_have_signal_trampoline(&same, architecture);
        (rule, if holds { same } else { alone })
    }

    fn entry_point(&self) -> Option<u64> {
        self.files.any().map(|elf| elf.file.entry()).filter(|&entry| entry != 0)
    }

    /// The part of `.text` on this side of the entry code. Nothing is known of it beside its unwind entries.
    fn ordinary_code_around(&self, address: u64) -> Range<u64> {
        let text = self.files.any().and_then(|elf| elf.addresses(".text")).unwrap_or_default();
        match self.entry_point() {
            Some(entry) if address < entry => text.start..text.end.min(entry),
            Some(entry) => text.start.max(entry.saturating_add(ENTRY_CODE_SIZE))..text.end,
            None => text,
        }
    }

    fn rule_without_entry(&self, address: u64, architecture: Architecture) -> Rule {
        if let Some(plt) = self.plt.as_ref().and_then(|plt| plt.section_of(address)) {
            let starts_with_push =
                self.bytes(plt.addresses.start..plt.addresses.start.wrapping_add(2)) == Some(&[0xff, 0x35]);
            return Rule::Step(architecture.plt_step(starts_with_push, address - plt.addresses.start));
        }
        let in_entry_code = self.entry_point().is_some_and(|entry| {
            let same_function =
                || self.symbol_at(address).is_none_or(|it| !it.is_sized || it.names[0].text == "_start");
            address.wrapping_sub(entry) < ENTRY_CODE_SIZE && same_function()
        });
        if in_entry_code { Rule::Outermost } else { Rule::Missing }
    }

    /// Everything that is known about the frame of the code at `address`.
    pub fn unwind_row(
        &self,
        address: u64,
        architecture: Architecture,
        workspace: &mut Workspace,
    ) -> Option<Row<'s>> {
        if let Some(row) = self.signal_trampoline(address, architecture) {
            return Some(row);
        }
        let tables = self.unwind_tables();
        let found = tables.find(address).0?;
        let (cie, row) = (found.fde().cie(), found.row(&tables.bases, address, workspace)?);
        let section = match found {
            Found::EhFrame(section, _) => *section.reader(),
            Found::DebugFrame(section, _) => *section.reader(),
        };
        Some(Row {
            cfa: row.cfa().clone(),
            registers: row.registers().cloned().collect(),
            return_address: cie.return_address_register(),
            is_signal_frame: cie.is_signal_trampoline(),
            expressions: Some((section, cie.encoding())),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use super::{Architecture, Workspace};
    use crate::elf::Elf;
    use crate::{Search, Storage};

    fn fixture(name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata").join(name)
    }

    /// Asks for each address of the first 32 KB of code by itself, and compares what the answers vouch for.
    fn assert_ranges_hold(path: &Path, architecture: Architecture) {
        let (search, storage, mut workspace) = (Search::default(), Storage::default(), Workspace::default());
        let binary = search.open(&storage, path);
        let text = binary.files.any().unwrap().addresses(".text").unwrap();
        let answer = |address| binary.unwind_rule(address, architecture, &mut workspace);
        let answers: Vec<_> = text.clone().take(32 << 10).map(answer).collect();
        for ((rule, same), address) in answers.iter().zip(text.clone()) {
            assert!(same.contains(&address), "{path:?} at {address:#x}");
            let others = answers.iter().skip(same.start.saturating_sub(text.start) as usize);
            let mut others = others.take((same.end - same.start.max(text.start)) as usize);
            assert!(others.all(|(other, _)| other == rule), "{path:?} at {address:#x}");
        }
        let wide = answers.iter().filter(|(_, same)| same.end - same.start > 8).count();
        assert!(wide > answers.len() / 3, "{path:?} has {wide} of {}", answers.len());
    }

    fn assert_ranges_hold_in(bytes: &[u8], architecture: Architecture) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        assert_ranges_hold(file.path(), architecture);
    }

    #[test]
    fn a_rule_holds_for_all_of_its_range() {
        for name in ["calls", "calls-debug-frame", "scenes", "effects"] {
            assert_ranges_hold(&fixture("symfs/fixture").join(name), Architecture::X86_64);
        }
        assert_ranges_hold(&fixture("aarch64/symfs/fixture/stacks-pac"), Architecture::Aarch64);
    }

    #[test]
    fn code_without_entries_has_ranges_too() {
        let mut bytes = std::fs::read(fixture("symfs/fixture/calls")).unwrap();
        for at in memchr::memmem::find_iter(&bytes.clone(), ".eh_frame") {
            bytes[at] = b'_';
        }
        assert_ranges_hold_in(&bytes, Architecture::X86_64);
    }

    #[test]
    fn a_range_ends_where_an_overlapping_entry_starts() {
        let storage = Storage::default();
        let elf = Elf::open(fixture("symfs/fixture/calls"), &storage).unwrap();
        let (mut bytes, entries) = (elf.bytes.to_vec(), elf.section(".eh_frame"));
        let start = entries.as_ptr().addr() - elf.bytes.as_ptr().addr();
        let mut words = bytes[start..][..entries.len()].as_chunks_mut::<4>().0;
        while let [length, common_entry, _, code_size, ..] = words {
            if *common_entry != [0; 4] {
                *code_size = (u32::from_le_bytes(*code_size) + 64).to_le_bytes();
            }
            let next = 1 + u32::from_le_bytes(*length) as usize / 4;
            words = &mut words[next..];
        }
        assert_ranges_hold_in(&bytes, Architecture::X86_64);
    }

    #[test]
    fn a_range_leaves_out_a_signal_trampoline() {
        let (search, storage) = (Search::default(), Storage::default());
        let binary = search.open(&storage, &fixture("aarch64/symfs/fixture/stacks-pac"));
        let elf = binary.files.any().unwrap();
        let rule_at = |address| binary.unwind_rule(address, Architecture::Aarch64, &mut Workspace::default());
        let mut bodies = elf.addresses(".text").unwrap().map(|address| rule_at(address).1);
        let body = bodies.find(|same| same.end - same.start >= 32).unwrap();

        let mut bytes = elf.bytes.to_vec();
        let [trampoline, _] = crate::unwind::SIGRETURN_CODE;
        bytes[binary.offset_of(body.start + 12).unwrap() as usize..][..8].copy_from_slice(trampoline);
        assert_ranges_hold_in(&bytes, Architecture::Aarch64);
    }
}
