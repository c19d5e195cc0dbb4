//! The symbols and initial data of an MLton program, as the loader would leave them.

use std::ops::Range;

use foldhash::HashMap;
use object::elf::{self, Rela64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use crate::Binary;
use crate::elf::{Elf, addresses_of, is_code};
use crate::symbols::kind_of;

pub(super) const POINTER_SIZE: u64 = 8;

/// The objects that MLton's generated C defines.
const OBJECTS: [&str; 8] = [
    "sourceNames",
    "sources",
    "sourceSeqs",
    "frameInfos",
    "frameSources",
    "sourceLabels",
    "profileLabelInfos",
    "gcState",
];

/// A label in the generated code.
pub(super) struct CodeLabel<'s> {
    /// Up to the next symbol.
    pub addresses: Range<u64>,
    pub name: &'s [u8],
    pub starts_function: bool,
}

pub(super) struct Image<'a, 's> {
    pub binary: &'a Binary<'s>,
    /// By address. Of several at one address, only the last has any bytes.
    pub labels: Vec<CodeLabel<'s>>,
    /// Where each starts, in order.
    pub jump_tables: Vec<u64>,
    objects: HashMap<&'static str, Range<u64>>,
    /// The address of each pointer that the loader fills in, in order, and its value.
    relocations: Vec<(u64, u64)>,
}

impl<'a, 's> Image<'a, 's> {
    pub fn new(binary: &'a Binary<'s>, symbols: &Elf<'s>, code: &Elf<'s>) -> Self {
        let code_ends: HashMap<_, _> = symbols
            .file
            .sections()
            .filter(|section| is_code(section))
            .map(|section| (section.index(), addresses_of(&section).end))
            .collect();
        let (mut labels, mut starts, mut jump_tables) = (Vec::new(), Vec::new(), Vec::new());
        // Other files can have statics of the same names, such as `sources`.
        let (mut of_units, mut unit, mut home) = (Vec::new(), 0, None);
        for symbol in symbols.file.symbols() {
            let (start, kind) = (symbol.address(), kind_of(&symbol));
            let name = symbol.name_bytes().unwrap_or_default();
            if let Some(&end) = symbol.section_index().and_then(|section| code_ends.get(&section)) {
                starts.push(start);
                if kind == elf::STT_NOTYPE && symbol.size() == 0 {
                    labels.push(CodeLabel {
                        addresses: start..end,
                        name,
                        starts_function: !symbol.is_local(),
                    });
                }
            } else if kind == elf::STT_FILE {
                unit += 1;
            } else if name.starts_with(b"jumpTable") {
                jump_tables.push(start);
            } else if let Some(name) = OBJECTS.into_iter().find(|known| known.as_bytes() == name) {
                home = home.or((name == "sourceSeqs").then_some(unit));
                of_units.push((unit, name, start..start.saturating_add(symbol.size())));
            }
        }
        of_units.sort_by_key(|(unit, ..)| Some(*unit) == home);
        starts.sort_unstable();
        jump_tables.sort_unstable();
        labels.sort_by_key(|label| label.addresses.start);
        let mut next_label = None;
        for CodeLabel { addresses, .. } in labels.iter_mut().rev() {
            let next_symbol = starts.get(starts.partition_point(|&start| start <= addresses.start)).copied();
            addresses.end = next_symbol.into_iter().chain(next_label).fold(addresses.end, u64::min);
            next_label = Some(addresses.start);
        }
        let objects = of_units.into_iter().map(|(_, name, addresses)| (name, addresses)).collect();
        Self { binary, labels, jump_tables, objects, relocations: relative_relocations(code) }
    }

    /// One of [`OBJECTS`].
    pub fn object(&self, name: &str) -> Option<Range<u64>> {
        self.objects.get(name).cloned()
    }

    /// The addresses of an array's elements; none unless the file holds them all.
    pub fn elements(&self, name: &str, size: u64) -> impl Iterator<Item = u64> + use<> {
        let array = self.object(name).filter(|array| self.binary.bytes(array.clone()).is_some());
        let Range { start, end } = array.unwrap_or_default();
        (0..(end - start) / size).map(move |index| start + index * size)
    }

    fn read<const SIZE: usize>(&self, address: u64) -> Option<[u8; SIZE]> {
        self.binary.bytes(address..address.checked_add(SIZE as u64)?)?.try_into().ok()
    }

    pub fn number(&self, address: u64) -> Option<u32> {
        self.read(address).map(u32::from_le_bytes)
    }

    pub fn pointer(&self, address: u64) -> Option<u64> {
        match self.relocations.binary_search_by_key(&address, |&(place, _)| place) {
            Ok(index) => Some(self.relocations[index].1),
            Err(_) => self.read(address).map(u64::from_le_bytes),
        }
    }

    /// The bytes of the file from `address` on.
    pub fn rest(&self, address: u64) -> Option<&'s [u8]> {
        self.binary.files.code.as_ref()?.bytes.get(usize::try_from(self.binary.offset_of(address)?).ok()?..)
    }
}

/// Packed relocations need no reading: they leave the value in place.
fn relative_relocations(code: &Elf) -> Vec<(u64, u64)> {
    let all: &[Rela64<Endianness>] =
        object::pod::slice_from_all_bytes(code.section(".rela.dyn")).unwrap_or_default();
    let endian = Endianness::Little;
    let relative = all.iter().filter(|it| it.r_type(endian, false) == elf::R_X86_64_RELATIVE);
    let mut relocations: Vec<_> =
        relative.map(|it| (it.r_offset.get(endian), it.r_addend.get(endian) as u64)).collect();
    relocations.sort_unstable();
    relocations
}
