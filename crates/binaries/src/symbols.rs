//! ELF symbol tables, sorted by address. Names are read only for the symbols that are asked for.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use object::{Architecture, Object, ObjectSymbol, ObjectSymbolTable, SymbolFlags, SymbolIndex, elf};
use smallvec::SmallVec;

use crate::binary::Files;
use crate::buckets::Buckets;
use crate::elf::{Elf, addresses_of, is_code};

/// Who can refer to a symbol, from the most to the least preferred among aliases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Binding {
    Global,
    Local,
    Weak,
}

/// One of the names at an address.
#[derive(Clone, Copy, Debug)]
pub struct SymbolName<'s> {
    /// The name as the linker spells it.
    pub text: &'s str,
    /// Who can refer to it.
    pub binding: Binding,
    /// Whether it is marked as a function and has a size, unlike a label or a marker.
    pub is_function: bool,
    /// For a local symbol, the source file whose symbols it is listed among.
    pub unit: Option<u32>,
}

/// A named range of code.
#[derive(Clone, Debug)]
pub struct Symbol<'s> {
    /// The code that it covers.
    pub addresses: Range<u64>,
    /// Every name at its start, never none. The first is the one that perf would choose.
    pub names: SmallVec<SymbolName<'s>, 1>,
    /// The function, if this is only a block of one.
    pub owner: Option<Box<Symbol<'s>>>,
    /// Addresses from the one that was asked for up to this one have the same symbol.
    pub same_until: u64,
    pub(crate) is_sized: bool,
}

impl<'s> Symbol<'s> {
    /// A function with a single name.
    pub fn new(addresses: Range<u64>, text: &'s str, binding: Binding) -> Self {
        let name = SymbolName { text, binding, is_function: true, unit: None };
        Self { same_until: addresses.end, addresses, names: [name].into(), owner: None, is_sized: true }
    }

    /// Whether it has no size, and so reaches to the next symbol.
    pub fn is_label(&self) -> bool {
        !self.is_sized
    }

    pub(crate) fn is_local_label(&self) -> bool {
        !self.is_sized && self.names[0].binding == Binding::Local
    }
}

/// A table in a file.
struct Table<'s> {
    elf: Arc<Elf<'s>>,
    is_dynamic: bool,
    /// The indexes of its `STT_FILE` symbols.
    units: Vec<u32>,
}

impl<'s> Table<'s> {
    fn symbols(&self) -> Option<object::SymbolTable<'s, '_>> {
        if self.is_dynamic { self.elf.file.dynamic_symbol_table() } else { self.elf.file.symbol_table() }
    }

    fn symbol(&self, index: u32) -> Option<object::Symbol<'s, '_>> {
        self.symbols()?.symbol_by_index(SymbolIndex(index as usize)).ok()
    }

    fn name(&self, index: u32) -> &'s [u8] {
        self.symbol(index).and_then(|symbol| symbol.name_bytes().ok()).unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
struct Entry {
    start: u64,
    size: u32,
    /// The index in its table; the top bit marks the dynamic table.
    index: u32,
}

const DYNAMIC: u32 = 1 << 31;

impl Entry {
    fn end(&self) -> u64 {
        self.start.saturating_add(self.size.into())
    }
}

/// The symbols on both sides of an address.
pub(crate) struct Neighbours {
    /// Where the last one at or below it starts.
    pub start: Option<u64>,
    /// How far that one reaches with all its aliases; 0 for a label.
    pub sized_until: u64,
    pub next_start: u64,
}

pub(crate) struct SymbolTable<'s> {
    /// The full table, then the dynamic one.
    tables: [Option<Table<'s>>; 2],
    entries: Vec<Entry>,
    buckets: Buckets,
    /// For each entry, the latest earlier one with a size that reaches past its start, or `u32::MAX`.
    enclosing: Vec<u32>,
    /// The local names of the units that were asked about.
    unit_names: Mutex<HashMap<u32, HashSet<&'s [u8]>>>,
}

impl<'s> SymbolTable<'s> {
    pub fn new(files: &Files<'s>) -> Self {
        let full = files.symbols.clone().or_else(|| files.any()?.mini_debug_info().map(Arc::new));
        let table =
            |elf: Option<Arc<Elf<'s>>>, is_dynamic| Some(Table { elf: elf?, is_dynamic, units: Vec::new() });
        let mut tables = [table(full, false), table(files.code.clone(), true)];
        let mut entries = Vec::new();
        tables.iter_mut().flatten().for_each(|table| collect_entries(table, &mut entries));
        let (entries, buckets) = Buckets::sort(&entries, |entry| entry.start);

        let mut open: Vec<u32> = Vec::new();
        let enclose = |(position, entry): (usize, &Entry)| {
            while open.pop_if(|outer| entries[*outer as usize].end() <= entry.start).is_some() {}
            let outer = open.last().copied().unwrap_or(u32::MAX);
            open.extend((entry.size > 0).then_some(position as u32));
            outer
        };
        let enclosing = entries.iter().enumerate().map(enclose).collect();
        Self { tables, entries, buckets, enclosing, unit_names: Mutex::default() }
    }

    /// How many entries start at or below `address`.
    fn count_up_to(&self, address: u64) -> usize {
        let near = self.buckets.near(address);
        near.start + self.entries[near].partition_point(|entry| entry.start <= address)
    }

    fn table_of(&self, entry: &Entry) -> (&Table<'s>, u32) {
        let table = &self.tables[usize::from(entry.index & DYNAMIC != 0)];
        (table.as_ref().expect("an entry comes from a table"), entry.index & !DYNAMIC)
    }

    /// The positions of the entries that start at `start`.
    fn aliases(&self, start: u64) -> Range<usize> {
        let end = self.count_up_to(start);
        end - self.entries[..end].iter().rev().take_while(|entry| entry.start == start).count()..end
    }

    pub fn neighbours(&self, address: u64) -> Neighbours {
        let (below, above) = self.entries.split_at(self.count_up_to(address));
        let start = below.last().map(|last| last.start);
        let aliases = below.iter().rev().take_while(|entry| Some(entry.start) == start);
        Neighbours {
            start,
            sized_until: aliases.filter(|entry| entry.size > 0).map(Entry::end).min().unwrap_or(0),
            next_start: above.first().map_or(u64::MAX, |next| next.start),
        }
    }

    /// A symbol with a size wins over a label inside it. A label reaches to the next symbol of its section.
    pub fn symbol_at(&self, address: u64) -> Option<Symbol<'s>> {
        let next = self.count_up_to(address);
        let nearest = next.checked_sub(1)?;
        let outward = std::iter::successors(Some(nearest), |&at| Some(*self.enclosing.get(at)? as usize));
        if let Some(covering) =
            outward.map_while(|at| self.entries.get(at)).find(|entry| address < entry.end())
        {
            let symbol = self.named(covering.start..covering.end(), true, |entry| {
                entry.size == 0 || address < entry.end()
            })?;
            let aliases = self.entries[self.aliases(covering.start)]
                .iter()
                .map(Entry::end)
                .filter(|&end| address < end);
            let same_until = aliases.chain(self.entries.get(next).map(|next| next.start)).min()?;
            return Some(Symbol { same_until, ..symbol });
        }
        let label = &self.entries[nearest];
        if self.entries[self.aliases(label.start)].iter().any(|entry| entry.size > 0) {
            return None;
        }
        let (table, index) = self.table_of(label);
        let section = table.elf.file.section_by_index(table.symbol(index)?.section_index()?).ok()?;
        let section_end = addresses_of(&section).end;
        let end = self.entries.get(next).map_or(section_end, |next| next.start.min(section_end));
        self.named(label.start..end, false, |_| true).filter(|_| address < end)
    }

    fn named(
        &self,
        addresses: Range<u64>,
        is_sized: bool,
        keep: impl Fn(&Entry) -> bool,
    ) -> Option<Symbol<'s>> {
        let aliases = self.entries[self.aliases(addresses.start)].iter().filter(|entry| keep(entry));
        let mut ranked: SmallVec<_, 2> = aliases.filter_map(|entry| self.ranked_name(entry)).collect();
        ranked.sort_unstable_by_key(|(rank, _)| *rank);
        // An exported symbol is in both tables.
        ranked.dedup_by_key(|(_, name)| name.text);
        let names: SmallVec<_, _> = ranked.into_iter().map(|(_, name)| name).collect();
        (!names.is_empty()).then_some(Symbol { addresses, names, owner: None, same_until: 0, is_sized })
    }

    fn ranked_name(&self, entry: &Entry) -> Option<(impl Ord + Copy + use<>, SymbolName<'s>)> {
        let (table, index) = self.table_of(entry);
        let symbol = table.symbol(index)?;
        let text = Some(table.elf.storage.text(symbol.name_bytes().ok()?)).filter(|text| !text.is_empty())?;
        let binding = match (symbol.is_weak(), symbol.is_local()) {
            (true, _) => Binding::Weak,
            (_, true) => Binding::Local,
            _ => Binding::Global,
        };
        let kind = kind_of(&symbol);
        let unit = table.units.partition_point(|&unit| unit < index).checked_sub(1).map(|at| table.units[at]);
        let unit = unit.filter(|&unit| binding == Binding::Local && !table.name(unit).is_empty());
        let underscores = text.len() - text.trim_start_matches('_').len();
        let rank = (
            entry.size == 0,
            kind == elf::STT_NOTYPE,
            binding,
            underscores,
            Reverse(text.len()),
            entry.index,
        );
        Some((rank, SymbolName { text, binding, is_function: entry.size > 0 && kind == elf::STT_FUNC, unit }))
    }

    pub fn functions(&self) -> impl Iterator<Item = (SymbolName<'s>, u32)> {
        let sized = self.entries.iter().filter(|entry| entry.size > 0);
        sized.filter_map(|entry| Some((self.ranked_name(entry)?.1, entry.size)))
    }

    pub fn containing(&self, text: &str) -> impl Iterator<Item = Symbol<'s>> {
        let finder = memchr::memmem::Finder::new(text);
        let has_text = move |entry: &&Entry| {
            let (table, index) = self.table_of(entry);
            finder.find(table.name(index)).is_some()
        };
        self.entries.iter().filter(has_text).filter_map(|entry| self.symbol_at(entry.start))
    }

    /// Every address at which a symbol starts or ends.
    pub fn boundaries(&self) -> impl Iterator<Item = u64> {
        self.entries.iter().flat_map(|entry| [entry.start, entry.end()])
    }

    /// The symbol that starts at each address where one does, in order.
    pub fn all(&self) -> impl Iterator<Item = Symbol<'s>> {
        self.entries
            .chunk_by(|a, b| a.start == b.start)
            .filter_map(|aliases| self.symbol_at(aliases[0].start))
    }

    /// The function that a resolver chooses an implementation for.
    pub fn indirect_function_at(&self, resolver: u64) -> Option<&'s str> {
        let is_indirect = |entry: &Entry| {
            let (table, index) = self.table_of(entry);
            table.symbol(index).is_some_and(|symbol| kind_of(&symbol) == elf::STT_GNU_IFUNC)
        };
        Some(self.named(resolver..resolver, true, is_indirect)?.names[0].text)
    }

    /// The nearest global label at or below `address`, with only labels in between.
    pub fn global_label_before(&self, address: u64) -> Option<Symbol<'s>> {
        let below = &self.entries[..self.count_up_to(address)];
        let label = below.iter().rev().take_while(|entry| entry.size == 0).find(|entry| {
            let (table, index) = self.table_of(entry);
            table.symbol(index).is_some_and(|symbol| !symbol.is_local())
        })?;
        self.symbol_at(label.start)
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.entries.iter().find(|entry| self.is_called(entry, name)).map(|entry| entry.start)
    }

    /// Whether a symbol without a size has this name. Few have none, so most names stay unread.
    pub fn has_label(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.size == 0 && self.is_called(entry, name))
    }

    fn is_called(&self, entry: &Entry, name: &str) -> bool {
        let (table, index) = self.table_of(entry);
        table.name(index) == name.as_bytes()
    }

    pub fn defines(&self, name: &str) -> bool {
        // Searching the string tables is ten times as fast as going through the symbols.
        let ended = format!("{name}\0");
        let mut strings = self
            .tables
            .iter()
            .flatten()
            .map(|it| it.elf.section(if it.is_dynamic { ".dynstr" } else { ".strtab" }));
        strings.any(|strings| memchr::memmem::find(strings, ended.as_bytes()).is_some())
            && self.address_of(name).is_some()
    }

    pub fn unit_defines(&self, unit: u32, name: &str) -> bool {
        let Some(table) = &self.tables[0] else { return false };
        let read = || {
            let members = (unit + 1..).map_while(|index| table.symbol(index));
            let members = members.take_while(|symbol| symbol.is_local() && kind_of(symbol) != elf::STT_FILE);
            members.filter_map(|symbol| symbol.name_bytes().ok()).collect()
        };
        let mut known = self.unit_names.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(unit).or_insert_with(read).contains(name.as_bytes())
    }

    pub fn unit_name(&self, unit: u32) -> Option<&'s str> {
        self.tables[0].as_ref().map(|table| table.elf.storage.text(table.name(unit)))
    }
}

pub(crate) fn kind_of(symbol: &object::Symbol) -> elf::SymbolType {
    match symbol.flags() {
        SymbolFlags::Elf { st_info, .. } => st_info.st_type(),
        _ => elf::STT_NOTYPE,
    }
}

fn collect_entries(table: &mut Table, entries: &mut Vec<Entry>) {
    let file = &table.elf.file;
    // Iteration leaves out the null section.
    let holds_code: Vec<bool> = [false].into_iter().chain(file.sections().map(|it| is_code(&it))).collect();
    let architecture = file.architecture();
    let has_mapping_symbols = matches!(
        architecture,
        Architecture::Arm | Architecture::Aarch64 | Architecture::Riscv32 | Architecture::Riscv64
    );
    let table_bit = if table.is_dynamic { DYNAMIC } else { 0 };
    let mut units = Vec::new();
    let section = if table.is_dynamic { ".dynsym" } else { ".symtab" };
    entries.reserve(table.elf.section(section).len() / size_of::<elf::Sym64<object::Endianness>>());
    for symbol in table.symbols().iter().flat_map(|symbols| symbols.symbols()) {
        let (kind, index) = (kind_of(&symbol), symbol.index().0 as u32 & !DYNAMIC);
        let in_code = symbol.section_index().is_some_and(|section| holds_code.get(section.0) == Some(&true));
        let mut start = symbol.address();
        match kind {
            elf::STT_FILE => {
                units.push(index);
                continue;
            }
            _ if !in_code => continue,
            // The lowest bit marks Thumb code.
            elf::STT_FUNC if architecture == Architecture::Arm => start &= !1,
            elf::STT_NOTYPE if has_mapping_symbols && symbol.name_bytes().is_ok_and(is_mapping_symbol) => {
                continue;
            }
            elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT => {}
            // Hidden labels without a size are markers, such as annobin's.
            elf::STT_NOTYPE if symbol.size() > 0 || !symbol.is_local() || !is_hidden(&symbol) => {}
            _ => continue,
        }
        entries.push(Entry {
            start,
            size: symbol.size().try_into().unwrap_or(u32::MAX),
            index: index | table_bit,
        });
    }
    table.units = units;
}

fn is_hidden(symbol: &object::Symbol) -> bool {
    matches!(symbol.flags(), SymbolFlags::Elf { st_other, .. } if st_other.visibility() == elf::STV_HIDDEN)
}

/// `$x`, `$d.1` and the like say what kind of bytes follow, and name nothing.
fn is_mapping_symbol(name: &[u8]) -> bool {
    matches!(name, [b'$', b'a' | b'd' | b't' | b'x'] | [b'$', b'a' | b'd' | b't' | b'x', b'.' | b'r', ..])
}
