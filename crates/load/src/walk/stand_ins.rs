//! Where a whole function has the same names, one site stands in for all of it. That makes far fewer stacks.

use std::ops::Range;

use foldhash::HashMap;
use perfread_binaries::Binary;
use perfread_demangle::Name;

use crate::machine::{Kind, Machine, Module};
use crate::options::Needs;

pub(super) struct StandIns {
    needs: Needs,
    /// By a function's module and start, whether `places_of` may mean it.
    may_answer: HashMap<(u32, u64), bool>,
}

impl StandIns {
    pub fn new(needs: Needs) -> Self {
        Self { needs, may_answer: HashMap::default() }
    }

    pub fn can_have<'s>(&self, machine: &Machine<'s>, module: &Module<'s>) -> bool {
        let Needs { addresses, lines, places_of, .. } = self.needs;
        // What a binary's DWARF leaves out is found only where inlined functions are read.
        let can_tell = |binary: &Binary| {
            !self.depends_on_dwarf() || self.needs.examined().inlines || !binary.has_dwarf()
        };
        (!(addresses || lines) || places_of.is_some())
            && (matches!(module.kind, Kind::Jit(_) | Kind::Kernel)
                || machine.binary(module).is_some_and(can_tell))
    }

    /// With DWARF, inlined functions and the callees of folded code depend on the instruction.
    fn depends_on_dwarf(&self) -> bool {
        let Needs { addresses, lines, inlines, depth, .. } = self.needs;
        addresses || lines || inlines || depth > 1
    }

    /// Many binaries have DWARF for only a few of their libraries.
    fn ignores_dwarf(&self, binary: &Binary, addresses: &Range<u64>) -> bool {
        !self.depends_on_dwarf() || binary.lacks_dwarf_for(addresses)
    }

    /// Offsets around `offset` for which one site will do.
    pub fn same_name_around<'s>(
        &mut self,
        machine: &Machine<'s>,
        module: &Module<'s>,
        offset: u64,
    ) -> Option<Range<u64>> {
        let (address, same) = match module.kind {
            Kind::Jit(pid) => {
                (offset, machine.perf_map(module, pid).as_ref().ok()?.same_name_around(offset)?)
            }
            // The list can be slow to read, and is not worth waiting for.
            Kind::Kernel => {
                let kernel = machine.kernel_if_ready().filter(|kernel| kernel.vmlinux.is_none())?;
                let (list, shift) = kernel.kallsyms.as_ref()?;
                let address = offset.wrapping_add(*shift);
                (address, list.symbol_at(address, None)?.addresses)
            }
            _ => {
                let binary = machine.binary(module)?;
                let address = binary.address_of(offset)?;
                if !self.ignores_dwarf(binary, &(address..address.saturating_add(1))) {
                    return None;
                }
                // A large table takes many milliseconds to sort.
                if binary.is_reading_symbols() {
                    machine.do_chores(self.needs);
                }
                let same =
                    binary.same_name_around(address).filter(|same| self.ignores_dwarf(binary, same))?;
                let is_asked_for = self.needs.places_of.is_some_and(|name| {
                    let known = self.may_answer.entry((module.index, same.start));
                    *known.or_insert_with(|| may_answer(module, binary, address, name))
                });
                (address, (!is_asked_for).then_some(same)?)
            }
        };
        Some(offset.checked_sub(address - same.start)?..offset.checked_add(same.end - address)?)
    }
}

/// False only if the function at `address` will not answer to `name`, however it is labelled.
fn may_answer(module: &Module, binary: &Binary, address: u64, name: &str) -> bool {
    let Some(symbol) = binary.symbol_at(address) else {
        // Its label is the end of the path, any build id and an offset.
        return module.path.contains(name)
            || name.chars().all(|letter| letter.is_ascii_hexdigit() || letter == 'x');
    };
    let ([only], None) = (&symbol.names[..], &symbol.owner) else { return true };
    let parsed = Name::parse(only.text);
    let has_words = |spelling: &str| name.split(':').all(|word| spelling.contains(word));
    has_words(only.text) || has_words(&parsed.piece_label()) || has_words(&parsed.identity())
}
