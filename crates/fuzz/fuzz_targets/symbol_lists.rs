//! The same bytes as a kallsyms list, a perf map and a jitdump.

#![no_main]

use libfuzzer_sys::fuzz_target;
use perfread_binaries::{JitDump, Kallsyms, PerfMap, Storage};

fuzz_target!(|bytes: &[u8]| {
    let storage = Storage::default();
    let text = String::from_utf8_lossy(bytes);
    let listed = text.split_whitespace().filter_map(|word| u64::from_str_radix(word, 16).ok());
    let nearby = listed.take(32).flat_map(|it| [it.wrapping_sub(1), it, it.wrapping_add(1)]);

    let (map, kallsyms) = (PerfMap::parse(bytes, &storage), Kallsyms::parse(bytes, &storage).ok());
    for address in nearby.chain([0, u64::MAX]) {
        let in_kernel = [None, Some("[ext4]")].map(|module| kallsyms.as_ref()?.symbol_at(address, module));
        for symbol in in_kernel.into_iter().chain([map.symbol_at(address)]).flatten() {
            assert!(symbol.addresses.contains(&address));
        }
    }
    if let Some(kallsyms) = kallsyms {
        kallsyms.address_of("_text");
        kallsyms.has_module_at("[ext4]", &(0..u64::MAX));
    }
    if let Ok(dump) = JitDump::parse(bytes, &storage) {
        assert!(dump.code.is_sorted_by_key(|code| code.time));
    }
});
