//! Builds synthetic perf.data, ELF and jitdump files, for cases that a real recording cannot be made to show.
//!
//! It shares no code with the reader, so that a misreading of the format cannot cancel itself out.
//!
//! ```
//! use perfread_synth::{Elf, Recording, Thread};
//!
//! let program = Elf::with_functions(&["main", "parse"]);
//! let base = 0x5555_0000_0000;
//! let inside = |name| base + program.offset_of(name) + 4;
//! let app = Thread::main(100);
//!
//! let mut recording = Recording::cpu_clock();
//! recording.push(app.at(1).exec("app"));
//! recording.push(app.at(2).mmap(program.mapping("/bin/app", base)));
//! recording.push(app.at(3).stack(&[inside("main"), inside("parse")]).period(10));
//! assert!(recording.to_bytes().starts_with(b"PERFILE2"));
//! ```

mod elf;
mod encoder;
mod event;
mod header;
mod jitdump;
mod record;
mod recording;
mod sample;

pub use elf::{Binding, Elf, Symbol, SymbolKind};
pub use encoder::ByteOrder;
pub use event::{Event, field, read_format};
pub use header::{BuildId, Group, Header};
pub use jitdump::JitDump;
pub use record::{Mapping, Mode, Moment, Record, Thread};
pub use recording::Recording;
pub use sample::{Branch, Sample, context, x86_64};
