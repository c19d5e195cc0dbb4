//! A pprof file, as both sides of a comparison and through the exports.

#![no_main]

use std::io;

use libfuzzer_sys::fuzz_target;
use perfread_output::{callgrind, folded};
use perfread_profile::{Keep, Key, Pairing, Profile, Query, Sum, View};

fuzz_target!(init: perfread_fuzz::use_one_thread(), |bytes: &[u8]| {
    if let Ok(saved) = perfread_pprof::read(bytes) {
        compare_and_export(&saved.profile).unwrap();
    }
});

fn compare_and_export(profile: &Profile) -> io::Result<()> {
    let keep = Keep { depth: usize::MAX, inlines: true, call_lines: false, lines: true, addresses: true, threads: true };
    let mut sum = Sum::new(keep, Default::default(), true);
    sum.add(profile, 0);
    sum.add(profile, 1);
    let profile = sum.finish(Pairing::Programs);
    let keys = vec![Key::Comm, Key::Address, Key::Srcline];
    let view = View::new(&profile, Query { keys, keeps_samples: true, ..Query::default() });
    if let [old, .., new] = &view.trees[..] {
        view.compare(old, new, true);
        folded::write(&mut io::sink(), &view, old)?;
    }
    callgrind::write(&mut io::sink(), &view)?;
    perfread_pprof::write(&mut io::sink(), &view, true, false)
}
