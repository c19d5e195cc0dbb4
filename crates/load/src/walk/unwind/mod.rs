//! Unwinds a copy of the user stack.
//!
//! Only the stack pointer and the frame pointer are carried from frame to frame, which is all that a plain step needs.

mod lanes;
mod rows;

use gimli::Register;
use perfread_binaries::unwind::{Architecture, Rule, Step};
use perfread_profile::{Cut, SiteId, TraceFrame};
use perfread_recording::{ByteOrder, UserRegisters, prefetch};

pub(super) use lanes::Lanes;

use super::cache::Address;
use super::rules::{Found, Rules};
use super::sites::{SiteKey, Sites};
use crate::track::Space;

/// How many rules and expression steps one sample may evaluate beside its plain steps.
const EVALUATION_BUDGET: u32 = 20_000;
/// An address this far beyond the copy is not in the same stack.
const LARGEST_FRAME: u64 = 1 << 20;

/// A frame that has been entered.
#[derive(Clone, Copy)]
pub(super) struct Visited {
    /// The address that was looked up.
    address: u64,
    found: Found,
    stack_pointer: u64,
    frame_pointer: u64,
    /// Known once the frame has been left by a rule.
    cfa: u64,
}

/// The registers of the caller.
#[derive(Clone, Copy)]
struct Caller {
    address: u64,
    stack_pointer: u64,
    frame_pointer: u64,
    /// A signal interrupted it, so `address` is no return address.
    is_exact: bool,
    /// On AArch64 a frame record says nothing of the stack pointer, which is then only a lower bound.
    knows_stack_pointer: bool,
}

/// What unwinding a sample starts from.
pub(crate) struct Start<'a> {
    innermost: Caller,
    stack: &'a [u8],
    space: &'a Space,
    /// Takes the signature off a return address.
    mask: u64,
}

impl<'a> Start<'a> {
    /// `None` if the registers that it takes were not recorded.
    #[inline]
    pub(super) fn new(
        registers: UserRegisters,
        stack: &'a [u8],
        space: &'a Space,
        architecture: Architecture,
    ) -> Option<Self> {
        let get = |register| registers.get(architecture.perf_number(register)?);
        let innermost = Caller {
            address: get(architecture.program_counter())?,
            stack_pointer: get(architecture.stack_pointer())?,
            frame_pointer: get(architecture.frame_pointer()).unwrap_or(0),
            is_exact: true,
            knows_stack_pointer: true,
        };
        let mask = if architecture.signs_return_addresses() { space.address_mask() } else { u64::MAX };
        Some(Self { innermost, stack, space, mask })
    }
}

pub(super) struct Unwinder<'a, 'm, 's> {
    pub architecture: Architecture,
    pub sites: &'a mut Sites<'m, 's>,
    pub rules: &'a mut Rules<'s>,
    pub space: &'a Space,
    pub registers: UserRegisters<'a>,
    pub order: ByteOrder,
}

/// The state of unwinding one sample.
struct Run<'a, 'm, 's> {
    input: Unwinder<'a, 'm, 's>,
    visited: &'a mut Vec<Visited>,
    copy: StackCopy<'a>,
    budget: u32,
}

#[derive(Clone, Copy)]
struct StackCopy<'a> {
    bytes: &'a [u8],
    order: ByteOrder,
    /// The address of the first byte.
    base: u64,
}

impl StackCopy<'_> {
    #[inline(always)]
    fn read(self, address: u64) -> Option<u64> {
        self.order.u64(self.bytes, usize::try_from(address.wrapping_sub(self.base)).ok()?)
    }

    #[inline(always)]
    fn prefetch(self, address: u64) {
        prefetch(self.bytes, address.wrapping_sub(self.base) as usize, 1);
    }

    /// The register may still hold it. In an epilogue the rule names a slot that has been popped.
    #[inline(always)]
    fn callers_frame_pointer(self, step: Step, cfa: u64, stack_pointer: u64, register: u64) -> u64 {
        let slot = at(cfa, step.frame_pointer_at.into());
        if step.frame_pointer_at != 0 && slot >= stack_pointer {
            self.read(slot).unwrap_or(0)
        } else {
            register
        }
    }
}

#[inline(always)]
fn at(base: u64, offset: i32) -> u64 {
    base.wrapping_add_signed(offset.into())
}

impl<'a, 'm, 's> Unwinder<'a, 'm, 's> {
    fn sampled(&self, register: Register) -> Option<u64> {
        self.registers.get(self.architecture.perf_number(register)?)
    }

    /// Appends the user frames, up to `depth` in all, and tells why they fall short of the outermost.
    ///
    /// It goes on from the last of the frames that [`Lanes`] have `visited`.
    pub fn unwind(
        self,
        start: &Start<'a>,
        visited: &'a mut Vec<Visited>,
        frames: &mut Vec<TraceFrame>,
        depth: usize,
    ) -> Option<Cut> {
        let resumed = visited.pop().filter(|_| !visited.is_empty()).map(|last| Caller {
            address: last.address + 1,
            stack_pointer: last.stack_pointer,
            frame_pointer: last.frame_pointer,
            is_exact: false,
            knows_stack_pointer: true,
        });
        let copy = StackCopy { bytes: start.stack, order: self.order, base: start.innermost.stack_pointer };
        let mut run = Run { copy, input: self, visited, budget: EVALUATION_BUDGET };
        let cut =
            run.run(resumed.unwrap_or(start.innermost), start.mask, depth.saturating_sub(frames.len())).err();
        let frame =
            |it: &Visited| TraceFrame { address: it.address, site: SiteId(it.found.site), is_past: false };
        frames.extend(run.visited.iter().map(frame));
        cut
    }
}

impl Run<'_, '_, '_> {
    /// Visits up to `depth` frames.
    fn run(&mut self, mut frame: Caller, mask: u64, depth: usize) -> Result<(), Cut> {
        let space = self.input.space;
        let mut came_by_frame_pointer = false;
        while self.visited.len() < depth {
            let found =
                self.input.rules.find(self.input.sites, Address::user(space, frame.address, !frame.is_exact));
            if !found.is_code() && !self.visited.is_empty() {
                return Err(Cut::NoRules);
            }
            let Caller { stack_pointer, frame_pointer, .. } = frame;
            let address = frame.address - u64::from(!frame.is_exact);
            self.visited.push(Visited { address, found, stack_pointer, frame_pointer, cfa: 0 });
            let rule = found.rule();
            let caller = match rule {
                _ if frame.is_exact && self.has_left_signal_stack() == Some(true) => {
                    return Err(Cut::StackSwitch);
                }
                Rule::StackSwitch => return Err(Cut::StackSwitch),
                Rule::Step(step) => self.step(&frame, step)?,
                Rule::Outermost => return Ok(()),
                Rule::Complex => self.evaluate_row()?,
                // The ABI ends a chain of frame pointers with 0. In other code that is chance.
                Rule::Missing if came_by_frame_pointer && frame.frame_pointer == 0 => return Ok(()),
                Rule::Missing => self.follow_frame_pointer(frame, mask)?,
            };
            came_by_frame_pointer = rule == Rule::Missing;
            frame = Caller { address: caller.address & mask, ..caller };
            if frame.address == 0 {
                // A signal can come from a call through a null pointer.
                return if frame.is_exact || (came_by_frame_pointer && frame.frame_pointer != 0) {
                    Err(Cut::NoRules)
                } else {
                    Ok(())
                };
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn read(&self, address: u64) -> Option<u64> {
        self.copy.read(address)
    }

    /// Whether the last frame was interrupted by a handler that ran on a stack of its own.
    fn has_left_signal_stack(&self) -> Option<bool> {
        let [trampoline, interrupted] = self.visited.last_chunk()?;
        let described_at = trampoline.stack_pointer.wrapping_add(self.input.architecture.signal_stack_at());
        // A `stack_t` has its start, flags and size.
        let (start, size) = (self.read(described_at)?, self.read(described_at.wrapping_add(16))?);
        let is_inside = |frame: &Visited| frame.stack_pointer.wrapping_sub(start) < size;
        Some(
            is_inside(trampoline)
                && !is_inside(interrupted)
                && self.read(interrupted.stack_pointer).is_none(),
        )
    }

    /// Why nothing could be read at `address`.
    #[cold]
    fn miss(&self, address: u64) -> Cut {
        if address.wrapping_sub(self.copy.base) < LARGEST_FRAME { Cut::CopyTooSmall } else { Cut::NoRules }
    }

    #[inline(always)]
    fn step(&mut self, frame: &Caller, step: Step) -> Result<Caller, Cut> {
        let cfa = match (step.from_frame_pointer, frame.knows_stack_pointer) {
            (true, _) => at(frame.frame_pointer, step.cfa_offset),
            (false, true) => at(frame.stack_pointer, step.cfa_offset),
            // The frame pointer points at the slot that holds the caller's.
            (false, false) if step.frame_pointer_at != 0 => {
                at(frame.frame_pointer, -i32::from(step.frame_pointer_at))
            }
            (false, false) => return Err(Cut::NoRules),
        };
        let index = self.visited.len() - 1;
        self.visited[index].cfa = cfa;
        let slot = at(cfa, step.return_address_at.into());
        let address = match self.input.architecture.link_register() {
            // Only an interrupted function still has its return address in the register.
            Some(link) if step.return_address_at == 0 => {
                self.register(index, link, 0).filter(|_| frame.is_exact).ok_or(Cut::NoRules)?
            }
            _ if cfa <= frame.stack_pointer => return Err(self.unreachable_frame(index)),
            _ => match self.read(slot) {
                Some(address) => address,
                None if step.from_frame_pointer && self.miss(slot) == Cut::NoRules => {
                    return Err(self.unreachable_frame(index));
                }
                None => return Err(Cut::CopyTooSmall),
            },
        };
        let frame_pointer =
            self.copy.callers_frame_pointer(step, cfa, frame.stack_pointer, frame.frame_pointer);
        Ok(Caller { address, stack_pointer: cfa, frame_pointer, is_exact: false, knows_stack_pointer: true })
    }

    /// The cut for a frame whose caller is in memory far from the copy.
    #[cold]
    fn unreachable_frame(&mut self, index: usize) -> Cut {
        let (place, _) = SiteKey::of(Address::user(self.input.space, self.visited[index].address, false));
        match self.input.sites.locate(place) {
            Some((binary, address)) if binary.may_switch_stacks(address) => Cut::StackSwitch,
            _ => Cut::NoRules,
        }
    }

    #[inline(never)]
    fn follow_frame_pointer(&mut self, frame: Caller, mask: u64) -> Result<Caller, Cut> {
        let (architecture, record) = (self.input.architecture, frame.frame_pointer);
        let index = self.visited.len() - 1;
        if let Some(link) = architecture.link_register().filter(|_| frame.is_exact)
            && let Some(address) = self.register(index, link, 0).map(|link| link & mask)
            && self.read(record.wrapping_add(8)).map(|saved| saved & mask) != Some(address)
            && link_register_is_live(self.input.sites, self.input.space, frame.address, address)
        {
            return Ok(Caller { address, is_exact: false, knows_stack_pointer: false, ..frame });
        }
        if record < frame.stack_pointer || record % 8 != 0 {
            return Err(Cut::NoRules);
        }
        let (frame_pointer, address) =
            self.read(record).zip(self.read(record.wrapping_add(8))).ok_or_else(|| self.miss(record))?;
        let knows_stack_pointer = architecture.frame_record_ends_frame();
        Ok(Caller {
            address,
            stack_pointer: record.wrapping_add(16),
            frame_pointer,
            is_exact: false,
            knows_stack_pointer,
        })
    }
}

/// Whether the link register holds the caller of a function without rules.
/// Once the function has made a call, the register points back into the function itself.
pub(super) fn link_register_is_live(sites: &mut Sites, space: &Space, function: u64, link: u64) -> bool {
    let (from, _) = SiteKey::of(Address::user(space, function, false));
    let (to, is_code) = SiteKey::of(Address::user(space, link, true));
    let extent = sites.locate(from).and_then(|(binary, address)| Some((binary.symbol_at(address)?, address)));
    let is_outside_symbol = extent.is_some_and(|(symbol, address)| {
        !symbol.addresses.contains(&address.wrapping_add(to.offset.wrapping_sub(from.offset)))
    });
    is_code && (from.module != to.module || is_outside_symbol)
}
