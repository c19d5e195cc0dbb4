//! A symbol's name, in every form that it is shown or compared in.

#![no_main]

use libfuzzer_sys::fuzz_target;
use perfread_demangle::limits::MAX_DEMANGLED_LEN;
use perfread_demangle::{Name, filter, fold_generics, jit_function};

fuzz_target!(|bytes: &[u8]| {
    filter(bytes, &mut Vec::new());
    let raw = String::from_utf8_lossy(bytes);
    let name = Name::parse(&raw);
    for text in [name.label(), name.signature(), name.piece_label(), name.full(), name.match_key()] {
        assert!(text.len() <= MAX_DEMANGLED_LEN + 10 * raw.len());
        fold_generics(&text);
    }
    Name::parse(&name.identity()).label();
    name.unstamped_label();
    name.is_anonymous();
    jit_function(&raw);
});
