//! Names for the stubs of the procedure linkage table, which have no symbols.
//!
//! Linkers order and size the stubs differently, so each is decoded to find the slot that it jumps through.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use object::elf::Rela64;
use object::{Architecture, Endianness, Object, ObjectSymbol, ObjectSymbolTable, SymbolIndex};

use crate::elf::Elf;
use crate::symbols::{Binding, Symbol};

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];
const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const BND: &[u8] = &[0xf2];
const BTI_C: u32 = 0xd503_245f;

/// What a slot is filled with.
#[derive(Clone, Copy)]
enum Target {
    DynamicSymbol(u32),
    /// The function that the resolver at this address returns.
    Indirect(u64),
}

struct Stub {
    start: u64,
    slot: u64,
}

pub(crate) struct PltSection {
    pub name: &'static str,
    pub addresses: Range<u64>,
    stubs: OnceLock<Vec<(u64, Option<Target>)>>,
}

pub(crate) struct Plt<'s> {
    elf: Arc<Elf<'s>>,
    sections: Vec<PltSection>,
}

impl<'s> Plt<'s> {
    pub fn new(elf: Arc<Elf<'s>>) -> Self {
        let section =
            |name| Some(PltSection { name, addresses: elf.addresses(name)?, stubs: OnceLock::new() });
        Self { sections: SECTIONS.into_iter().filter_map(section).collect(), elf }
    }

    pub fn section_of(&self, address: u64) -> Option<&PltSection> {
        self.sections.iter().find(|section| section.addresses.contains(&address))
    }

    /// Every address at which a stub starts or ends.
    pub fn boundaries(&self) -> impl Iterator<Item = u64> {
        self.sections.iter().flat_map(|section| {
            let stubs = section.stubs.get_or_init(|| self.read_stubs(section));
            stubs.iter().map(|stub| stub.0).chain([section.addresses.start, section.addresses.end])
        })
    }

    pub fn symbol_at(
        &self,
        address: u64,
        indirect_name: impl Fn(u64) -> Option<&'s str>,
    ) -> Option<Symbol<'s>> {
        let section = self.section_of(address)?;
        let stubs = section.stubs.get_or_init(|| self.read_stubs(section));
        let next = stubs.partition_point(|stub| stub.0 <= address);
        let end = stubs.get(next).map_or(section.addresses.end, |stub| stub.0);
        let Some(&(start, target)) = stubs[..next].last() else {
            return Some(Symbol::new(section.addresses.start..end, section.name, Binding::Global));
        };
        let name = match target? {
            Target::Indirect(resolver) => indirect_name(resolver)?,
            Target::DynamicSymbol(index) => {
                let table = self.elf.file.dynamic_symbol_table()?;
                table.symbol_by_index(SymbolIndex(index as usize)).ok()?.name().ok()?
            }
        };
        let unversioned = name.split('@').next()?;
        Some(Symbol::new(
            start..end,
            self.elf.storage.keep_text(format!("{unversioned}@plt")),
            Binding::Global,
        ))
    }

    fn read_stubs(&self, section: &PltSection) -> Vec<(u64, Option<Target>)> {
        let (code, base) = (self.elf.section(section.name), section.addresses.start);
        let stubs = match self.elf.file.architecture() {
            Architecture::X86_64 => x86_64_stubs(code, base),
            Architecture::Aarch64 => aarch64_stubs(code, base),
            _ => Vec::new(),
        };
        let mut targets: HashMap<u64, Option<Target>> = stubs.iter().map(|stub| (stub.slot, None)).collect();
        let endian = self.elf.file.endianness();
        // `.rela.dyn` can be large, and only these two need it.
        let general = [".rela.dyn"].into_iter().filter(|_| matches!(section.name, ".plt.got" | ".iplt"));
        for table in [".rela.plt", ".rela.iplt"].into_iter().chain(general) {
            let relocations: &[Rela64<Endianness>] =
                object::pod::slice_from_all_bytes(self.elf.section(table)).unwrap_or_default();
            for relocation in relocations {
                if let Some(target) = targets.get_mut(&relocation.r_offset.get(endian)) {
                    *target = Some(match relocation.r_sym(endian, false) {
                        0 => Target::Indirect(relocation.r_addend.get(endian) as u64),
                        index => Target::DynamicSymbol(index),
                    });
                }
            }
        }
        // The header jumps through a slot that no relocation names.
        stubs
            .iter()
            .map(|stub| (stub.start, targets[&stub.slot]))
            .skip_while(|stub| stub.1.is_none())
            .collect()
    }
}

/// Stubs are 8 or 16 bytes long and start with `[endbr64] [bnd] jmp *slot(%rip)`.
fn x86_64_stubs(code: &[u8], base: u64) -> Vec<Stub> {
    let stub_at = |offset: usize| {
        let rest = code[offset..].trim_prefix(ENDBR64);
        let operand = rest.trim_prefix(BND).strip_prefix(&[0xff, 0x25])?;
        let next_instruction = base.wrapping_add((code.len() - operand.len() + 4) as u64);
        let slot = next_instruction.wrapping_add_signed(i32::from_le_bytes(*operand.first_chunk()?).into());
        Some(Stub { start: base.wrapping_add(offset as u64), slot })
    };
    (0..code.len()).step_by(8).filter_map(stub_at).collect()
}

/// Stubs start with `[bti c]; adrp x16, page; ldr x17, [x16, offset]`.
fn aarch64_stubs(code: &[u8], base: u64) -> Vec<Stub> {
    let words: Vec<u32> = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let stub_at = |(index, pair): (usize, &[u32])| {
        let (adrp, load) = (pair[0], pair[1]);
        if adrp & 0x9f00_001f != 0x9000_0010 || load & 0xffc0_03ff != 0xf940_0211 {
            return None;
        }
        let address = base.wrapping_add(4 * index as u64);
        let pages = ((adrp >> 5 << 2 | adrp >> 29 & 3) << 11) as i32 >> 11;
        let page = (address & !0xfff).wrapping_add_signed(i64::from(pages) << 12);
        let has_landing_pad = words[..index].last() == Some(&BTI_C);
        let start = address.wrapping_sub(if has_landing_pad { 4 } else { 0 });
        Some(Stub { start, slot: page.wrapping_add(u64::from(load >> 10 & 0xfff) * 8) })
    };
    words.windows(2).enumerate().filter_map(stub_at).collect()
}
