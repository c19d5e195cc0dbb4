//! The kernel's symbol list, in the format of `/proc/kallsyms`.

use std::ops::Range;

use crate::list_lines::{leading_hex, lines};
use crate::miss::Miss;
use crate::storage::Storage;
use crate::symbols::{Binding, Symbol};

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
        let next = self.entries.partition_point(|entry| entry.address <= address);
        let entry = self.entries[..next].last().filter(|entry| entry.is_code())?;
        let following = self.entries.get(next);
        let end = match following {
            Some(following) if following.module() == entry.module() => following.address,
            _ => entry
                .address
                .saturating_add(LAST_SYMBOL_SIZE)
                .min(following.map_or(u64::MAX, |it| it.address)),
        };
        let name = entry.fields().next().filter(|name| !matches!(*name, b"_etext" | b"_einittext"))?;
        let binding = if entry.rest[0] == b't' { Binding::Local } else { Binding::Global };
        (address < end && entry.module() == module.map(str::as_bytes))
            .then(|| Symbol::new(entry.address..end, self.storage.text(name), binding))
    }
}
