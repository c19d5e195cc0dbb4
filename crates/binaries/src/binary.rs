//! One binary, put together from the files that hold its code, its symbols and its DWARF.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use object::{Object, ObjectSegment};

use crate::dwarf::openings::opening_lines;
use crate::dwarf::{Dwarf, Position};
use crate::elf::{Elf, Load};
use crate::miss::Attempt;
use crate::mlton::Mlton;
use crate::plt::Plt;
use crate::search::{Finder, Search};
use crate::symbols::{Neighbours, Symbol, SymbolName, SymbolTable};
use crate::unwind::{SIGRETURN_CODE, UnwindTables};

/// The page sizes that Linux uses.
const PAGE_SIZES: [u64; 3] = [4 << 10, 16 << 10, 64 << 10];

/// The first matching file that has each part. Often all are one file.
#[derive(Default)]
pub(crate) struct Files<'s> {
    pub code: Option<Arc<Elf<'s>>>,
    pub symbols: Option<Arc<Elf<'s>>>,
    pub dwarf: Option<Arc<Elf<'s>>>,
}

impl<'s> Files<'s> {
    pub fn add(&mut self, elf: Arc<Elf<'s>>) {
        let parts = [
            (&mut self.code, elf.has_code()),
            (&mut self.symbols, elf.has(".symtab")),
            (&mut self.dwarf, elf.has(".debug_info")),
        ];
        for (part, _) in parts.into_iter().filter(|(_, present)| *present) {
            part.get_or_insert_with(|| elf.clone());
        }
    }

    pub fn are_complete(&self) -> bool {
        self.code.is_some() && self.symbols.is_some() && self.dwarf.is_some()
    }

    pub fn any(&self) -> Option<&Arc<Elf<'s>>> {
        self.code.as_ref().or(self.symbols.as_ref()).or(self.dwarf.as_ref())
    }
}

/// An executable, a library or a kernel image. Addresses are the ones in its symbol table.
pub struct Binary<'s> {
    search: &'s Search,
    pub(crate) files: Files<'s>,
    attempts: Vec<Attempt>,
    loads: Vec<Load>,
    symbols: OnceLock<SymbolTable<'s>>,
    is_reading_symbols: AtomicBool,
    pub(crate) plt: Option<Plt<'s>>,
    pub(crate) unwind: OnceLock<UnwindTables<'s>>,
    dwarf: OnceLock<Option<Dwarf<'s>>>,
    mlton: OnceLock<Option<Mlton<'s>>>,
    is_mlton: OnceLock<bool>,
    is_ocaml5: OnceLock<bool>,
    /// Whether Go's linker made it.
    pub(crate) is_go: bool,
}

impl<'s> Binary<'s> {
    pub(crate) fn new(search: &'s Search, finder: Finder<'s>, text: (u64, u64)) -> Self {
        let Finder { files, attempts, .. } = finder;
        let loads = match (&files.code, files.any()) {
            (Some(code), _) => code.loads(),
            (None, debug) => debug.and_then(|debug| infer_load(debug, text)).into_iter().collect(),
        };
        Self {
            search,
            plt: files.code.clone().map(Plt::new),
            is_go: files.any().is_some_and(|elf| elf.has(".go.buildinfo")),
            files,
            attempts,
            loads,
            symbols: OnceLock::new(),
            is_reading_symbols: false.into(),
            unwind: OnceLock::new(),
            dwarf: OnceLock::new(),
            mlton: OnceLock::new(),
            is_mlton: OnceLock::new(),
            is_ocaml5: OnceLock::new(),
        }
    }

    /// The file that was found, if any.
    pub fn path(&self) -> Option<&Path> {
        self.files.any().map(|elf| &*elf.path)
    }

    /// Gives back the memory that its mapped files take, for when little more will be asked of it.
    pub fn release(&self) {
        let Files { code, symbols, dwarf } = &self.files;
        [code, symbols, dwarf].into_iter().flatten().for_each(|elf| elf.storage.release(elf.bytes));
    }

    /// The build id of the file that was found.
    pub fn build_id(&self) -> Option<&'s [u8]> {
        self.files.any()?.build_id()
    }

    /// The paths that were tried in vain, in order.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// Whether the file with the instructions and unwind tables was found.
    pub fn has_code(&self) -> bool {
        self.files.code.is_some()
    }

    /// Whether its addresses are final, unlike those of an object file or a kernel module.
    pub fn is_linked(&self) -> bool {
        self.files.any().is_some_and(|elf| elf.file.kind() != object::ObjectKind::Relocatable)
    }

    /// Whether there are symbols beyond the exported ones.
    pub fn has_symbol_table(&self) -> bool {
        self.files.symbols.is_some() || self.files.any().is_some_and(|elf| elf.has(".gnu_debugdata"))
    }

    /// Whether its code's file has this section.
    pub fn has_section(&self, name: &str) -> bool {
        self.files.any().is_some_and(|elf| elf.has(name))
    }

    /// Whether its full symbol table has this name, for code or for data.
    pub fn has_symbol(&self, name: &str) -> bool {
        self.files.symbols.as_ref().is_some_and(|elf| elf.file.symbol_by_name(name).is_some())
    }

    /// Whether there is DWARF, without reading it.
    pub fn has_dwarf(&self) -> bool {
        self.files.dwarf.is_some()
    }

    /// The address at which a file offset is loaded.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let load = self.loads.iter().find(|load| load.offsets.contains(&offset))?;
        Some(load.address.wrapping_add(offset - load.offsets.start))
    }

    /// The file offset that is loaded at an address.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        self.loads.iter().find_map(|load| {
            let offset = load.offsets.start.checked_add(address.checked_sub(load.address)?)?;
            load.offsets.contains(&offset).then_some(offset)
        })
    }

    /// The bytes that are loaded at `addresses`.
    pub fn bytes(&self, addresses: Range<u64>) -> Option<&'s [u8]> {
        let from =
            self.files.code.as_ref()?.bytes.get(usize::try_from(self.offset_of(addresses.start)?).ok()?..)?;
        from.get(..usize::try_from(addresses.end.checked_sub(addresses.start)?).ok()?)
    }

    pub(crate) fn symbol_table(&self) -> &SymbolTable<'s> {
        self.symbols.get_or_init(|| {
            self.is_reading_symbols.store(true, Ordering::Relaxed);
            SymbolTable::new(&self.files)
        })
    }

    /// Whether asking for a symbol would wait for another thread.
    pub fn is_reading_symbols(&self) -> bool {
        self.symbols.get().is_none() && self.is_reading_symbols.load(Ordering::Relaxed)
    }

    /// The symbol that covers `address`. Code without a symbol of its own never gets a neighbour's.
    pub fn symbol_at(&self, address: u64) -> Option<Symbol<'s>> {
        if let Some(plt) = self.plt.as_ref().filter(|plt| plt.section_of(address).is_some()) {
            return plt.symbol_at(address, |resolver| self.symbol_table().indirect_function_at(resolver));
        }
        let table = self.symbol_table();
        let symbol = table.symbol_at(address);
        // A signal handler returns to the first byte of a trampoline, and is looked up one byte earlier.
        let next = address.wrapping_add(1);
        if symbol.as_ref().is_none_or(|symbol| symbol.addresses.end == next) && self.returns_from_signal(next)
        {
            return table.symbol_at(next).map(|trampoline| Symbol { same_until: next, ..trampoline });
        }
        let mut symbol = symbol?;
        symbol.same_until = symbol.same_until.min(symbol.addresses.end - 1);
        if !symbol.is_sized {
            if self.unwind_range(address).is_some_and(|range| range.start > symbol.addresses.start) {
                return None;
            }
            if symbol.is_local_label() && self.is_mlton() {
                symbol.owner = table.global_label_before(address).map(Box::new);
            }
        }
        Some(symbol)
    }

    /// The name and size of every symbol that has a size, in the order of their addresses.
    pub fn functions(&self) -> impl Iterator<Item = (SymbolName<'s>, u32)> {
        self.symbol_table().functions()
    }

    /// The symbol of each name that has `text` in it, in the order of their addresses.
    pub fn symbols_containing(&self, text: &str) -> impl Iterator<Item = Symbol<'s>> {
        self.symbol_table().containing(text)
    }

    /// Addresses around `address` whose code all has one name. It reads no name to find them.
    ///
    /// Code under a label has none, since the names that [`Self::mlton`] gives it depend on the instruction.
    pub fn same_name_around(&self, address: u64) -> Option<Range<u64>> {
        if self.plt.as_ref().is_some_and(|plt| plt.section_of(address).is_some()) {
            return None;
        }
        let Neighbours { start, sized_until, next_start } = self.symbol_table().neighbours(address);
        let code = match start {
            Some(start) if address < sized_until => start..sized_until,
            _ => self
                .unwind_range(address)
                .filter(|entry| start < Some(entry.start) && sized_until <= entry.start)?,
        };
        // The last byte stands for itself, since a signal trampoline may follow.
        Some(code.start..code.end.min(next_start) - 1).filter(|same| same.contains(&address))
    }

    fn returns_from_signal(&self, address: u64) -> bool {
        SIGRETURN_CODE
            .iter()
            .any(|&code| self.bytes(address..address.wrapping_add(code.len() as u64)) == Some(code))
    }

    /// Whether the source file with this [`SymbolName::unit`](crate::SymbolName::unit) has a local symbol `name`.
    pub fn unit_defines(&self, unit: u32, name: &str) -> bool {
        self.symbol_table().unit_defines(unit, name)
    }

    /// The file name of a [`SymbolName::unit`](crate::SymbolName::unit).
    pub fn unit_name(&self, unit: u32) -> Option<&'s str> {
        self.symbol_table().unit_name(unit)
    }

    /// Whether the code at `address` may be that of OCaml 5, which runs OCaml and C on different stacks.
    pub fn may_switch_stacks(&self, address: u64) -> bool {
        // Looking for its runtime reads all names, of which a large C++ or Rust library has many megabytes.
        let is_foreign =
            |symbol: Symbol| ["_Z", "_R"].iter().any(|start| symbol.names[0].text.starts_with(start));
        !self.symbol_at(address).is_some_and(is_foreign)
            && *self.is_ocaml5.get_or_init(|| self.symbol_table().defines("caml_runstack"))
    }

    /// Whether one of MLton's native code generators made it, with or without profiling.
    pub(crate) fn is_mlton(&self) -> bool {
        // Their assembly gives no symbol a size.
        *self.is_mlton.get_or_init(|| self.symbol_table().has_label("MLton_jumpToSML"))
    }

    /// Whether the linker was one that can fold identical code, unless its mark may be gone. GNU ld cannot.
    pub fn linker_can_fold(&self) -> Option<bool> {
        // Packages strip `.comment`, and keep it in the debug file.
        let files = || [&self.files.code, &self.files.symbols, &self.files.dwarf].into_iter().flatten();
        let has_mark = files().any(|elf| {
            let comment = elf.section(".comment");
            let mentions = |linker: &str| memchr::memmem::find(comment, linker.as_bytes()).is_some();
            mentions("LLD") || mentions("mold") || elf.has(".note.gnu.gold-version")
        });
        (has_mark || files().any(|elf| elf.has(".comment"))).then_some(has_mark)
    }

    /// The source positions of an MLton program that was built for profiling, read on first use.
    pub fn mlton(&self) -> Option<&Mlton<'s>> {
        self.mlton.get_or_init(|| Mlton::read(self)).as_ref()
    }

    /// The DWARF, read on first use.
    pub fn dwarf(&self) -> Option<&Dwarf<'s>> {
        let read = || Some(Dwarf::new(self.search, self.files.dwarf.clone()?, self.path()?));
        self.dwarf.get_or_init(read).as_ref()
    }

    /// Reads now what the names of inlined code will need, and other threads could only wait for.
    pub fn read_ahead(&self) {
        if let Some(dwarf) = self.dwarf() {
            self.symbol_table();
            dwarf.locate_units();
        }
    }

    /// Whether no DWARF describes any of `addresses`. Where there is DWARF, only [`Self::read_ahead`] finds out.
    pub fn lacks_dwarf_for(&self, addresses: &Range<u64>) -> bool {
        !self.has_dwarf() || matches!(self.dwarf.get(), Some(Some(dwarf)) if dwarf.leaves_out(addresses))
    }

    /// The unit and opening line of the function at each of `starts`, if that costs much less than [`Self::dwarf`].
    pub fn opening_lines(&self, starts: &[u64]) -> Vec<Option<(usize, Position<'s>)>> {
        let is_costly = |elf: &&Elf| self.dwarf.get().is_none() && elf.is_compressed(".debug_info");
        match self.files.dwarf.as_deref().filter(is_costly) {
            Some(elf) if !starts.is_empty() => opening_lines(elf, starts),
            _ => vec![None; starts.len()],
        }
    }
}

/// A debug file keeps its segments' addresses but not their offsets. A mapping of just the size of its only
/// executable segment gives the offset back.
fn infer_load(debug: &Elf, (offset, length): (u64, u64)) -> Option<Load> {
    let mut executable = debug.file.segments().filter(|segment| segment.permissions().executable());
    let segment = executable.next().filter(|_| executable.next().is_none())?;
    PAGE_SIZES.into_iter().find_map(|page| {
        let address = segment.address() - segment.address() % page;
        let end = segment.address().checked_add(segment.size())?.checked_next_multiple_of(page)?;
        (end - address == length).then_some(Load { offsets: offset..offset.checked_add(length)?, address })
    })
}
