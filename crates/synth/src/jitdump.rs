//! The `jit-PID.dump` file in which a runtime logs the code that it generates.

use crate::elf::MACHINE_X86_64;
use crate::encoder::Encoder;

const MAGIC: u32 = 0x4a69_5444;
const VERSION: u32 = 1;
const HEADER_SIZE: u32 = 40;
const CODE_LOAD: u32 = 0;
const CODE_LOAD_SIZE: usize = 56;

/// A little-endian x86-64 jitdump, whose times are those of the recording.
pub struct JitDump {
    pid: u32,
    loads: u64,
    out: Encoder,
}

impl JitDump {
    pub fn new(pid: u32) -> Self {
        let mut out = Encoder::default();
        out.u32(MAGIC).u32(VERSION).u32(HEADER_SIZE).u32(MACHINE_X86_64.into()).u32(0).u32(pid).u64s(&[0, 0]);
        Self { pid, loads: 0, out }
    }

    /// From `time` on, the `size` bytes at `start` are the function `name`.
    pub fn load(mut self, time: u64, name: &str, start: u64, size: usize) -> Self {
        let tail = name.len() + 1 + size;
        self.out.u32(CODE_LOAD).u32((CODE_LOAD_SIZE + tail) as u32).u64(time).u32(self.pid).u32(self.pid);
        self.out.u64s(&[start, start, size as u64, self.loads]).padded(name.as_bytes(), tail);
        self.loads += 1;
        self
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.out.bytes
    }
}
