//! A tiny ELF file with symbols and no real code, so that synthetic samples have names without a compiler.

use crate::encoder::Encoder;
use crate::record::Mapping;

pub(crate) const MACHINE_X86_64: u16 = 62;
const PAGE: u64 = 0x1000;
const HEADER_SIZE: u16 = 64;
const SEGMENT_HEADER_SIZE: u16 = 56;
const SECTION_HEADER_SIZE: u16 = 64;
const SYMBOL_SIZE: u64 = 24;

const PROGBITS: u32 = 1;
const SYMTAB: u32 = 2;
const STRTAB: u32 = 3;
const NOTE: u32 = 7;
const DYNSYM: u32 = 11;
const ALLOCATED: u64 = 2;
const EXECUTABLE: u64 = 4;
const TEXT_INDEX: u16 = 1;
const STRINGS_INDEX: u16 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Local = 0,
    Global = 1,
    Weak = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Label = 0,
    Object = 1,
    Function = 2,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    /// The position in the file, at or after [`Elf::TEXT`].
    pub offset: u64,
    pub size: u64,
    pub binding: Binding,
    pub kind: SymbolKind,
}

impl Symbol {
    /// A global function.
    pub fn function(name: &str, offset: u64, size: u64) -> Self {
        Self { name: name.into(), offset, size, binding: Binding::Global, kind: SymbolKind::Function }
    }

    /// A global label, with neither type nor size.
    pub fn label(name: &str, offset: u64) -> Self {
        Self { kind: SymbolKind::Label, ..Self::function(name, offset, 0) }
    }

    pub fn local(self) -> Self {
        Self { binding: Binding::Local, ..self }
    }

    pub fn weak(self) -> Self {
        Self { binding: Binding::Weak, ..self }
    }
}

/// A little-endian x86-64 binary with one loaded segment.
#[derive(Clone, Debug, Default)]
pub struct Elf {
    pub symbols: Vec<Symbol>,
    pub build_id: Option<Vec<u8>>,
    /// The address of the file's first byte: zero for a position-independent binary.
    pub link_address: u64,
    /// Puts the symbols in `.dynsym`, as in a stripped library.
    pub dynamic_only: bool,
}

struct Section {
    name: &'static str,
    kind: u32,
    flags: u64,
    bytes: Vec<u8>,
}

impl Elf {
    /// The file offset of `.text`.
    pub const TEXT: u64 = PAGE;
    /// The size that [`Elf::with_functions`] gives each function.
    pub const FUNCTION_SIZE: u64 = 0x100;

    pub fn new(symbols: impl IntoIterator<Item = Symbol>) -> Self {
        Self { symbols: symbols.into_iter().collect(), ..Self::default() }
    }

    /// Global functions, one straight after another.
    pub fn with_functions(names: &[&str]) -> Self {
        let offsets = (Self::TEXT..).step_by(Self::FUNCTION_SIZE as usize);
        Self::new(
            names
                .iter()
                .zip(offsets)
                .map(|(name, offset)| Symbol::function(name, offset, Self::FUNCTION_SIZE)),
        )
    }

    pub fn build_id(self, id: &[u8]) -> Self {
        Self { build_id: Some(id.to_vec()), ..self }
    }

    /// The file offset of the first symbol of this name. Panics if there is none.
    pub fn offset_of(&self, name: &str) -> u64 {
        let symbol = self.symbols.iter().find(|symbol| symbol.name == name);
        symbol.unwrap_or_else(|| panic!("no symbol is named {name}")).offset
    }

    /// The file up to the end of its code, mapped at `base`, with its build id.
    pub fn mapping(&self, path: &str, base: u64) -> Mapping {
        Mapping { build_id: self.build_id.clone(), ..Mapping::new(path, base, self.text_end()) }
    }

    fn text_end(&self) -> u64 {
        let end = self.symbols.iter().map(|symbol| symbol.offset + symbol.size).max().unwrap_or(Self::TEXT);
        (end + 1).next_multiple_of(PAGE)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let sections = self.sections();
        let mut names = vec![0];
        let mut contents = Encoder::default();
        let mut table = Encoder::default();
        table.padded(&[], SECTION_HEADER_SIZE.into());
        let locals = self.symbols.iter().filter(|symbol| symbol.binding == Binding::Local).count() as u32;
        let names_section = Section { name: ".shstrtab", kind: STRTAB, flags: 0, bytes: Vec::new() };
        for section in sections.iter().chain([&names_section]) {
            table.u32(names.len() as u32).u32(section.kind).u64(section.flags);
            names.extend(section.name.bytes().chain([0]));
            let bytes = if section.name == names_section.name { &names } else { &section.bytes };
            let offset = Self::TEXT + contents.len() as u64;
            let address = if section.flags & ALLOCATED != 0 { self.link_address + offset } else { 0 };
            table.u64s(&[address, offset, bytes.len() as u64]);
            match section.kind {
                SYMTAB | DYNSYM => table.u32(STRINGS_INDEX.into()).u32(locals + 1).u64s(&[8, SYMBOL_SIZE]),
                _ => table.u32(0).u32(0).u64s(&[4, 0]),
            };
            contents.padded(bytes, bytes.len().next_multiple_of(8));
        }

        let headers = self.headers(Self::TEXT + contents.len() as u64, sections.len() as u16 + 2);
        let mut file = Encoder::default();
        file.padded(&headers, Self::TEXT as usize).raw(&contents.bytes).raw(&table.bytes);
        file.bytes
    }

    fn headers(&self, section_table: u64, section_count: u16) -> Vec<u8> {
        let (executable, shared, load, read_execute) = (2, 3, 1, 5);
        let mut out = Encoder::default();
        out.padded(b"\x7fELF\x02\x01\x01", 16).u16(if self.link_address == 0 { shared } else { executable });
        out.u16(MACHINE_X86_64).u32(1).u64s(&[
            self.link_address + Self::TEXT,
            HEADER_SIZE.into(),
            section_table,
        ]);
        out.u32(0).u16(HEADER_SIZE).u16(SEGMENT_HEADER_SIZE).u16(1);
        out.u16(SECTION_HEADER_SIZE).u16(section_count).u16(section_count - 1);
        out.u32(load).u32(read_execute).u64s(&[0, self.link_address, self.link_address]);
        out.u64s(&[self.text_end(), self.text_end(), PAGE]);
        out.bytes
    }

    fn sections(&self) -> Vec<Section> {
        let mut ordered: Vec<&Symbol> = self.symbols.iter().collect();
        ordered.sort_by_key(|symbol| symbol.binding != Binding::Local);
        let mut strings = vec![0];
        let mut symbols = Encoder::default();
        symbols.padded(&[], SYMBOL_SIZE as usize);
        for symbol in ordered {
            symbols.u32(strings.len() as u32).raw(&[(symbol.binding as u8) << 4 | symbol.kind as u8, 0]);
            symbols.u16(TEXT_INDEX).u64(self.link_address + symbol.offset).u64(symbol.size);
            strings.extend(symbol.name.bytes().chain([0]));
        }

        let nops = vec![0x90; (self.text_end() - Self::TEXT) as usize];
        let (strings_name, name, kind) =
            if self.dynamic_only { (".dynstr", ".dynsym", DYNSYM) } else { (".strtab", ".symtab", SYMTAB) };
        let mut sections = vec![
            Section { name: ".text", kind: PROGBITS, flags: ALLOCATED | EXECUTABLE, bytes: nops },
            Section { name: strings_name, kind: STRTAB, flags: 0, bytes: strings },
            Section { name, kind, flags: 0, bytes: symbols.bytes },
        ];
        if let Some(id) = &self.build_id {
            let gnu_build_id = 3;
            let mut note = Encoder::default();
            note.u32(4)
                .u32(id.len() as u32)
                .u32(gnu_build_id)
                .raw(b"GNU\0")
                .padded(id, id.len().next_multiple_of(4));
            sections.push(Section { name: ".note.gnu.build-id", kind: NOTE, flags: 0, bytes: note.bytes });
        }
        sections
    }
}
