//! Remembers what was found at an address, until another address takes its slot or its space changes.

use perfread_profile::Level;

use crate::track::Space;

const SLOT_BITS: u32 = 14;
const TAG_BITS: u32 = 3;
/// Marks what holds only until any mapping changes, and not for as long as the code stays.
const NO_CODE: u32 = 4;

/// An address of a stack.
#[derive(Clone, Copy)]
pub(super) struct Address<'a> {
    pub space: &'a Space,
    pub level: Level,
    pub value: u64,
    /// A return address is looked up in the call before it.
    pub is_return: bool,
}

impl<'a> Address<'a> {
    pub fn user(space: &'a Space, value: u64, is_return: bool) -> Self {
        Self { space, level: Level::User, value, is_return }
    }

    /// Never 0, so that an empty slot matches nothing.
    #[inline(always)]
    fn tag(self, version: u32) -> u32 {
        (version + 1) << TAG_BITS | u32::from(self.level == Level::Kernel) << 1 | u32::from(self.is_return)
    }
}

#[derive(Clone, Copy, Default)]
struct Slot<T> {
    address: u64,
    tag: u32,
    found: T,
}

pub(super) struct Cache<T>(Box<[Slot<T>; 1 << SLOT_BITS]>);

impl<T: Copy + Default> Cache<T> {
    pub fn new() -> Self {
        Self(vec![Slot::default(); 1 << SLOT_BITS].try_into().ok().expect("the length is the array's"))
    }

    /// `look_up` also tells whether the address is in an executable mapping.
    #[inline(always)]
    pub fn get(&mut self, address: Address, look_up: impl FnOnce() -> (T, bool)) -> T {
        let (code, other) =
            (address.tag(address.space.code_version), address.tag(address.space.version) | NO_CODE);
        let hash = (address.value ^ u64::from(code) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut self.0[(hash >> (64 - SLOT_BITS)) as usize];
        if slot.address == address.value && (slot.tag == code || slot.tag == other) {
            return slot.found;
        }
        let (found, is_code) = look_up();
        *slot = Slot { address: address.value, tag: if is_code { code } else { other }, found };
        found
    }
}
