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

    /// For addresses that differ from `like` only in their value.
    #[inline(always)]
    pub fn probe(&mut self, like: Address) -> Probe<'_, T> {
        let (code, other) = (like.tag(like.space.code_version), like.tag(like.space.version) | NO_CODE);
        Probe { slots: &mut self.0, code, other }
    }
}

/// A cache, with the tags that are valid for one kind of address.
pub(super) struct Probe<'c, T> {
    slots: &'c mut [Slot<T>; 1 << SLOT_BITS],
    code: u32,
    other: u32,
}

impl<T: Copy> Probe<'_, T> {
    /// `look_up` also tells whether the address is in an executable mapping.
    #[inline(always)]
    pub fn get(&mut self, address: u64, look_up: impl FnOnce() -> (T, bool)) -> T {
        let hash = (address ^ u64::from(self.code) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut self.slots[(hash >> (64 - SLOT_BITS)) as usize];
        if slot.address == address && (slot.tag == self.code || slot.tag == self.other) {
            return slot.found;
        }
        let (found, is_code) = look_up();
        *slot = Slot { address, tag: if is_code { self.code } else { self.other }, found };
        found
    }
}
