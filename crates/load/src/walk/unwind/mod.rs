//! Unwinds a copy of the user stack.
//!
//! Only the stack pointer and the frame pointer are carried from frame to frame, which is all that a plain step needs.

mod rows;

use gimli::Register;
use perfread_binaries::unwind::{Architecture, Rule, Step};
use perfread_profile::{Cut, SiteId, TraceFrame};
use perfread_recording::{ByteOrder, UserRegisters, prefetch};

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

pub(super) struct Unwinder<'a, 'm, 's> {
    pub architecture: Architecture,
    pub sites: &'a mut Sites<'m, 's>,
    pub rules: &'a mut Rules<'s>,
    pub space: &'a Space,
    pub registers: UserRegisters<'a>,
    pub stack: &'a [u8],
    pub order: ByteOrder,
    pub visited: &'a mut Vec<Visited>,
    /// The frames of the thread's last sample, if its code is still the same.
    pub earlier: &'a [Visited],
}

/// The state of unwinding one sample.
struct Run<'a, 'm, 's> {
    input: Unwinder<'a, 'm, 's>,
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

    /// `None` if the register still holds it. In an epilogue the rule names a slot that has been popped.
    #[inline(always)]
    fn callers_frame_pointer(self, step: Step, cfa: u64, stack_pointer: u64) -> Option<u64> {
        let saved_at = at(cfa, step.frame_pointer_at.into());
        (step.frame_pointer_at != 0 && saved_at >= stack_pointer).then(|| self.read(saved_at).unwrap_or(0))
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
    pub fn unwind(self, frames: &mut Vec<TraceFrame>, depth: usize) -> Option<Cut> {
        let architecture = self.architecture;
        let (Some(address), Some(base)) =
            (self.sampled(architecture.program_counter()), self.sampled(architecture.stack_pointer()))
        else {
            return Some(Cut::NoCopy);
        };
        let frame_pointer = self.sampled(architecture.frame_pointer()).unwrap_or(0);
        let first =
            Caller { address, stack_pointer: base, frame_pointer, is_exact: true, knows_stack_pointer: true };
        self.visited.clear();
        // Most return addresses are where they were in the thread's last sample.
        for frame in self.earlier {
            prefetch(self.stack, frame.cfa.wrapping_sub(base).wrapping_sub(8) as usize, 1);
        }
        let copy = StackCopy { bytes: self.stack, order: self.order, base };
        let mut run = Run { input: self, copy, budget: EVALUATION_BUDGET };
        let cut = run.run(first, depth.saturating_sub(frames.len())).err();
        let frame =
            |it: &Visited| TraceFrame { address: it.address, site: SiteId(it.found.site), is_past: false };
        frames.extend(run.input.visited.iter().map(frame));
        cut
    }
}

impl Run<'_, '_, '_> {
    /// Visits up to `depth` frames.
    fn run(&mut self, mut frame: Caller, depth: usize) -> Result<(), Cut> {
        let (architecture, space) = (self.input.architecture, self.input.space);
        let mask = if architecture.signs_return_addresses() { space.address_mask() } else { u64::MAX };
        let mut came_by_frame_pointer = false;
        while self.input.visited.len() < depth {
            let Caller { stack_pointer, frame_pointer, .. } = frame;
            let address = frame.address - u64::from(!frame.is_exact);
            let found =
                self.input.rules.find(self.input.sites, Address::user(space, frame.address, !frame.is_exact));
            if !found.is_code() && !self.input.visited.is_empty() {
                return Err(Cut::NoRules);
            }
            self.input.visited.push(Visited { address, found, stack_pointer, frame_pointer, cfa: 0 });
            let rule = found.rule();
            let caller = match rule {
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
                return if came_by_frame_pointer && frame.frame_pointer != 0 {
                    Err(Cut::NoRules)
                } else {
                    Ok(())
                };
            }
            if !came_by_frame_pointer && !frame.is_exact {
                frame = self.take_plain_steps(frame, mask, depth);
            }
        }
        Ok(())
    }

    /// Visits frames for as long as nothing is special about them, which is nearly all, and gives the next one.
    #[inline(never)]
    fn take_plain_steps(&mut self, first: Caller, mask: u64, depth: usize) -> Caller {
        let Caller { mut address, mut stack_pointer, mut frame_pointer, .. } = first;
        let Unwinder { rules, sites, space, visited, earlier: unpassed, .. } = &mut self.input;
        let (copy, mut earlier) = (self.copy, *unpassed);
        let mut find = rules.finder(sites, Address::user(space, 0, true));
        for _ in visited.len()..depth {
            // The last sample's frames lie side by side in memory, unlike the tables.
            while let [same, rest @ ..] = earlier
                && same.stack_pointer < stack_pointer
            {
                earlier = rest;
            }
            let found = match earlier {
                [same, rest @ ..] if same.address == address - 1 => {
                    earlier = rest;
                    same.found
                }
                _ => find(address),
            };
            let Rule::Step(step) = found.rule() else { break };
            let cfa =
                at(if step.from_frame_pointer { frame_pointer } else { stack_pointer }, step.cfa_offset);
            let caller = copy.read(at(cfa, step.return_address_at.into())).unwrap_or(0) & mask;
            if step.return_address_at == 0 || cfa <= stack_pointer || caller == 0 {
                break;
            }
            visited.push(Visited { address: address - 1, found, stack_pointer, frame_pointer, cfa });
            frame_pointer = copy.callers_frame_pointer(step, cfa, stack_pointer).unwrap_or(frame_pointer);
            (address, stack_pointer) = (caller, cfa);
        }
        *unpassed = earlier;
        Caller { address, stack_pointer, frame_pointer, ..first }
    }

    #[inline(always)]
    fn read(&self, address: u64) -> Option<u64> {
        self.copy.read(address)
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
        let index = self.input.visited.len() - 1;
        self.input.visited[index].cfa = cfa;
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
            self.copy.callers_frame_pointer(step, cfa, frame.stack_pointer).unwrap_or(frame.frame_pointer);
        Ok(Caller { address, stack_pointer: cfa, frame_pointer, is_exact: false, knows_stack_pointer: true })
    }

    /// The cut for a frame whose caller is in memory far from the copy.
    #[cold]
    fn unreachable_frame(&mut self, index: usize) -> Cut {
        let (place, _) =
            SiteKey::of(Address::user(self.input.space, self.input.visited[index].address, false));
        let is_ocaml5 = self.input.sites.locate(place).is_some_and(|(binary, _)| binary.is_ocaml5());
        if is_ocaml5 { Cut::StackSwitch } else { Cut::NoRules }
    }

    #[inline(never)]
    fn follow_frame_pointer(&mut self, frame: Caller, mask: u64) -> Result<Caller, Cut> {
        let (architecture, record) = (self.input.architecture, frame.frame_pointer);
        let index = self.input.visited.len() - 1;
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
