//! The kernel's symbol list, in the format of `/proc/kallsyms`.

use std::ops::Range;

use foldhash::HashSet;

use crate::list_lines::{leading_hex, lines};
use crate::miss::Miss;
use crate::storage::Storage;
use crate::symbols::{Binding, Symbol, SymbolName};

/// The list has no sizes, so the last symbol of the kernel or of a module gets this one.
const LAST_SYMBOL_SIZE: u64 = 4096;
const USUAL_LINE_BYTES: usize = 36;

#[derive(Clone, Copy)]
struct Entry<'s> {
    address: u64,
    /// The type letter, a space, the name and any module. It is taken apart on demand.
    rest: &'s [u8],
}

impl<'s> Entry<'s> {
    fn fields(&self) -> impl Iterator<Item = &'s [u8]> + use<'s> {
        self.rest.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty()).skip(1)
    }

    fn module(&self) -> Option<&'s [u8]> {
        self.rest.ends_with(b"]").then(|| self.fields().nth(1)).flatten()
    }

    fn is_code(&self) -> bool {
        matches!(self.rest[0], b't' | b'T' | b'w' | b'W')
    }
}

/// The symbols of a kernel and its modules, at the addresses of one boot.
pub struct Kallsyms<'s> {
    entries: Vec<Entry<'s>>,
    storage: &'s Storage,
}

impl<'s> Kallsyms<'s> {
    /// Reads a list. Lines that are no symbols are passed over.
    pub fn parse(text: &'s [u8], storage: &'s Storage) -> Result<Self, Miss> {
        let mut entries = Vec::with_capacity(text.len() / USUAL_LINE_BYTES);
        // Unlike `extend`, this lets the search for line ends run as one loop.
        lines(text).for_each(|line| {
            if let Some((address, rest @ [kind, b' ' | b'\t', _, ..])) = leading_hex(line)
                && !matches!(kind, b'a' | b'A' | b'U')
            {
                entries.push(Entry { address, rest });
            }
        });
        if entries.is_empty() {
            return Err(Miss::Malformed);
        }
        if entries.iter().all(|entry| entry.address == 0) {
            return Err(Miss::HiddenAddresses);
        }
        // Nearly sorted already. Aliases keep their order.
        if !entries.is_sorted_by_key(|entry| entry.address) {
            entries.sort_by_key(|entry| entry.address);
        }
        Ok(Self { entries, storage })
    }

    /// The address of a symbol of the kernel itself.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        let named = |entry: &&Entry| entry.fields().next() == Some(name.as_bytes());
        self.entries.iter().find(named).map(|entry| entry.address)
    }

    /// Whether the code of `module`, spelled `[name]`, starts in `addresses`, as it does in the recorded boot.
    pub fn has_module_at(&self, module: &str, addresses: &Range<u64>) -> bool {
        let is_its_code = |entry: &&Entry| entry.is_code() && entry.rest.ends_with(module.as_bytes());
        let first = self.entries.iter().find(is_its_code);
        first.is_some_and(|first| addresses.contains(&first.address))
    }

    /// The function at `address`, if it belongs to `module`. Of aliases the last one counts, as in perf.
    pub fn symbol_at(&self, address: u64, module: Option<&str>) -> Option<Symbol<'s>> {
        let position = self.entries.partition_point(|entry| entry.address <= address).checked_sub(1)?;
        let (name, addresses) = self.function(position, module).filter(|(_, code)| address < code.end)?;
        Some(Symbol::new(addresses, name.text, name.binding))
    }

    /// The functions of `module` whose name is one of `names` up to the first dot, in the order of their addresses.
    pub fn namesakes(&self, names: &[&str], module: Option<&str>) -> Vec<(SymbolName<'s>, Range<u64>)> {
        fn stem(text: &[u8]) -> &[u8] {
            &text[..memchr::memchr3(b'.', b'\t', b' ', text).unwrap_or(text.len())]
        }
        let stems: HashSet<_> = names.iter().map(|name| stem(name.as_bytes())).collect();
        let has_stem =
            |&position: &usize| stems.contains(stem(self.entries[position].rest[1..].trim_ascii_start()));
        (0..self.entries.len())
            .filter(has_stem)
            .filter_map(|position| self.function(position, module))
            .collect()
    }

    fn function(&self, position: usize, module: Option<&str>) -> Option<(SymbolName<'s>, Range<u64>)> {
        let is_wanted = |entry: &&Entry| entry.is_code() && entry.module() == module.map(str::as_bytes);
        let (entry, following) =
            (self.entries.get(position).filter(is_wanted)?, self.entries.get(position + 1));
        let end = match following {
            Some(following) if following.module() == entry.module() => following.address,
            _ => entry
                .address
                .saturating_add(LAST_SYMBOL_SIZE)
                .min(following.map_or(u64::MAX, |it| it.address)),
        };
        let name = entry.fields().next().filter(|name| !matches!(*name, b"_etext" | b"_einittext"))?;
        let binding = if entry.rest[0] == b't' { Binding::Local } else { Binding::Global };
        let name = SymbolName { text: self.storage.text(name), binding, is_function: true, unit: None };
        (entry.address < end).then_some((name, entry.address..end))
    }
}
