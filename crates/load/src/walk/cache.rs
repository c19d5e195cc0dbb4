//! Remembers what was found at an address, until another takes its slot.
//!
//! Code from a file is remembered by its place there, which holds for every process. All else holds until the
//! space changes.

use perfread_profile::Level;

use super::sites::SiteKey;
use crate::track::{Mapped, Space};

const SLOT_BITS: u32 = 14;
const REGION_SLOT_BITS: u32 = 8;
/// Few mappings of code share a block of addresses this large, and few span many.
const BLOCK_BITS: u32 = 20;
const TAG_BITS: u32 = 4;
/// Marks what holds only until any mapping changes, and not for as long as the code stays.
const NO_CODE: u32 = 4;
/// Marks a place in a file.
const IN_FILE: u32 = 8;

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

    /// An address in the instruction that it stands for.
    #[inline(always)]
    pub fn inside(self) -> Option<u64> {
        self.value.checked_sub(self.is_return.into())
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

/// Code that a space has mapped from a file. The default is empty.
#[derive(Clone, Copy, Default)]
pub(super) struct Region {
    start: u64,
    length: u64,
    /// What to subtract from an address to get its offset in the module, [`tagged`].
    bias: u64,
    tag: u32,
    code_version: u32,
}

impl Region {
    #[inline(always)]
    fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.length
    }
}

pub(super) struct Cache<T> {
    slots: Box<[Slot<T>; 1 << SLOT_BITS]>,
    regions: Box<[Region; 1 << REGION_SLOT_BITS]>,
}

fn table<T: Copy + Default, const LENGTH: usize>() -> Box<[T; LENGTH]> {
    vec![T::default(); LENGTH].try_into().ok().expect("the length is the array's")
}

#[inline(always)]
fn tagged(value: u64, tag: u32) -> u64 {
    value.wrapping_add(u64::from(tag) << 32)
}

#[inline(always)]
fn index(value: u64, bits: u32) -> usize {
    (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize
}

impl<T: Copy + Default> Cache<T> {
    pub fn new() -> Self {
        Self { slots: table(), regions: table() }
    }

    /// `look_up` gets the place of the address, and whether it is in an executable mapping.
    /// `near` is the last region that was met in this space, where the next frame usually is too.
    #[inline(always)]
    pub fn get(
        &mut self,
        address: Address,
        near: &mut Region,
        look_up: impl FnOnce(SiteKey, bool) -> T,
    ) -> T {
        let (inside, space) = (address.value.wrapping_sub(address.is_return.into()), address.space);
        if !near.contains(inside) {
            let region =
                &mut self.regions[index(tagged(inside >> BLOCK_BITS, space.code_version), REGION_SLOT_BITS)];
            if region.code_version != space.code_version || !region.contains(inside) {
                let (code, other) = (address.tag(space.code_version), address.tag(space.version) | NO_CODE);
                let slot = &mut self.slots[index(tagged(address.value, code), SLOT_BITS)];
                if slot.address == address.value && (slot.tag == code || slot.tag == other) {
                    return slot.found;
                }
                if let Some((key, is_code)) = locate(address, region) {
                    let found = look_up(key, is_code);
                    *slot = Slot { address: address.value, tag: if is_code { code } else { other }, found };
                    return found;
                }
            }
            *near = *region;
        }
        let (place, tag) = (inside.wrapping_sub(near.bias), near.tag);
        let slot = &mut self.slots[index(place, SLOT_BITS)];
        if slot.address != place || slot.tag != tag {
            std::hint::cold_path();
            let key = SiteKey::in_file(tag >> TAG_BITS, place.wrapping_sub(tagged(0, tag)));
            *slot = Slot { address: place, tag, found: look_up(key, true) };
        }
        slot.found
    }
}

/// Sets `region` if the address is in one. Otherwise gives its place, and whether that is executable.
#[inline(never)]
fn locate(address: Address, region: &mut Region) -> Option<(SiteKey, bool)> {
    let space = address.space;
    let mapped = address.inside().and_then(|inside| space.get(inside));
    // What is left of the program before an exec can overlap the new one.
    match mapped
        .filter(|mapped| mapped.is_executable && !mapped.may_be_generated && space.before_exec.is_none())
    {
        Some(&Mapped { start, end, bias, module, .. }) => {
            let tag = module << TAG_BITS | IN_FILE;
            let bias = bias.wrapping_sub(tagged(0, tag));
            *region = Region { start, length: end - start, bias, tag, code_version: space.code_version };
            None
        }
        None => Some(SiteKey::within(mapped, address)),
    }
}
