//! An ELF file: symbols, PLT entries, unwind rules, MLton's tables, and DWARF scopes and lines.

#![no_main]

use std::io::Write;

use libfuzzer_sys::fuzz_target;
use object::{Object, ObjectSection, ObjectSymbol};
use perfread_binaries::unwind::{Architecture, Workspace};
use perfread_binaries::{Binary, Storage};

const MOST_SECTIONS: usize = 40;
const MOST_SYMBOLS: usize = 40;

fuzz_target!(init: perfread_fuzz::use_one_thread(), |bytes: &[u8]| {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let (search, storage) = (perfread_fuzz::search(), Storage::default());
    ask(&search.open(&storage, file.path()), &addresses(bytes));
});

/// Sorted addresses in and around the file's sections and symbols, and at the ends of the address space.
fn addresses(bytes: &[u8]) -> Vec<u64> {
    let mut addresses = vec![0, u64::MAX - 1, u64::MAX];
    if let Ok(file) = object::File::parse(bytes) {
        let sections = file.sections().take(MOST_SECTIONS).map(|it| (it.address(), it.size()));
        let symbols = file.symbols().take(MOST_SYMBOLS).map(|it| (it.address(), it.size()));
        for (start, size) in sections.chain(symbols) {
            addresses.extend([0, 16, size / 2, size].map(|offset| start.wrapping_add(offset)));
        }
    }
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}

fn ask(binary: &Binary, addresses: &[u64]) {
    binary.build_id();
    binary.may_switch_stacks(0);
    binary.linker_can_fold();
    let mut workspace = Workspace::default();
    for &address in addresses {
        binary.address_of(address);
        binary.offset_of(address);
        binary.unwind_range(address);
        for unit in binary.symbol_at(address).iter().flat_map(|it| &it.names).filter_map(|name| name.unit) {
            binary.unit_name(unit);
        }
        for architecture in [Architecture::X86_64, Architecture::Aarch64] {
            binary.unwind_rule(address, architecture, &mut workspace);
            binary.unwind_row(address, architecture, &mut workspace);
        }
    }
    if let Some(mlton) = binary.mlton() {
        for span in addresses.iter().filter_map(|&address| mlton.span_at(address)) {
            mlton.stack(span);
        }
        assert_eq!(binary.sources_at(addresses).len(), addresses.len());
    }
    assert_eq!(binary.opening_lines(addresses).len(), addresses.len());
    let Some(dwarf) = binary.dwarf() else { return };
    assert_eq!(dwarf.lines(addresses).len(), addresses.len());
    assert_eq!(dwarf.scopes(addresses, true).len(), addresses.len());
    for &address in addresses {
        dwarf.unit_path(address);
        dwarf.callee(address);
        dwarf.defines_function("main", address, address % 2 == 0);
    }
}
