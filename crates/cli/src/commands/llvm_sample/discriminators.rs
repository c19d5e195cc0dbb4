//! What compilers pack into the discriminator of a DWARF line.

use perfread_binaries::Binary;

/// The bits of a flow-sensitive discriminator that the first passes set.
const BASE_BITS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// LLVM's usual one: a base, a duplication factor and a copy number, of 1, 7 or 14 bits each.
    Components,
    /// With `-mllvm -enable-fs-discriminator`, later passes number their copies in the bits above the base.
    FlowSensitive,
    /// GCC numbers its own blocks, which are not clang's.
    Foreign,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Discriminator {
    /// What clang looks counts up by.
    pub base: u32,
    /// How many executions in the source one execution of unrolled or vectorised code stands for.
    pub factor: u32,
    /// Tells apart copies of a block, whose counts add up.
    pub copy: u32,
}

impl Encoding {
    /// That of the code in `binary` that LLVM compiled.
    pub fn of_llvm(binary: &Binary) -> Self {
        if binary.has_symbol("__llvm_fs_discriminator__") { Self::FlowSensitive } else { Self::Components }
    }

    pub fn decode(self, packed: u32) -> Discriminator {
        match self {
            Self::Components => {
                let (base, rest) = first_component(packed);
                Discriminator { base, factor: first_component(rest).0.max(1), copy: 0 }
            }
            Self::FlowSensitive => {
                Discriminator { base: packed % (1 << BASE_BITS), factor: 1, copy: packed >> BASE_BITS }
            }
            Self::Foreign => Discriminator { base: 0, factor: 1, copy: 0 },
        }
    }
}

/// A set bit 0 is a zero. Otherwise five bits of value follow, and a bit that announces seven more.
fn first_component(packed: u32) -> (u32, u32) {
    let low = packed >> 1 & 0x1f;
    match (packed & 1, packed & 0x40) {
        (1, _) => (0, packed >> 1),
        (_, 0) => (low, packed >> 7),
        _ => ((packed >> 7 & 0x7f) << 5 | low, packed >> 14),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_of_each_width_are_read() {
        let cases =
            [(0, 0, 1), (2, 1, 1), (9, 0, 2), (0x3e, 31, 1), (0xc0, 32, 1), (0x406, 3, 4), (0x181, 0, 32)];
        for (packed, base, factor) in cases.into_iter().chain([(0x3ffe | 0x3ffe << 14, 4095, 4095)]) {
            assert_eq!(
                Encoding::Components.decode(packed),
                Discriminator { base, factor, copy: 0 },
                "{packed:#x}"
            );
        }
    }

    #[test]
    fn other_encodings_have_no_factor() {
        assert_eq!(Encoding::FlowSensitive.decode(0x509), Discriminator { base: 9, factor: 1, copy: 5 });
        assert_eq!(Encoding::Foreign.decode(9), Discriminator { base: 0, factor: 1, copy: 0 });
    }
}
