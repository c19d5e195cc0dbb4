//! Takes the plain steps of several samples in turns.
//!
//! Each return address is a cache miss that the next one depends on. While one sample waits, the others go on.

use std::ops::Range;

use perfread_binaries::unwind::{Rule, Step};
use perfread_recording::ByteOrder;

use super::{Caller, StackCopy, Start, Visited, at};
use crate::walk::cache::{Address, Region};
use crate::walk::rules::Rules;
use crate::walk::sites::Sites;

/// A sample whose next step is known, and waits for memory.
struct Lane<'a> {
    start: &'a Start<'a>,
    stack: &'a [u8],
    /// The address of its first byte.
    base: u64,
    near: Region,
    visited: Vec<Visited>,
    /// Those of the frame that was entered last.
    stack_pointer: u64,
    frame_pointer: u64,
    step: Step,
    cfa: u64,
}

impl Lane<'_> {
    #[inline(always)]
    fn copy(&self) -> StackCopy<'_> {
        StackCopy { bytes: self.stack, order: ByteOrder::Little, base: self.base }
    }

    /// Visits a frame, and asks for the memory that leaving it will read. Tells whether that is a plain step.
    #[inline(always)]
    fn enter<'s>(&mut self, frame: Caller, rules: &mut Rules<'s>, sites: &mut Sites<'_, 's>) -> bool {
        let Caller { address, stack_pointer, frame_pointer, is_exact, .. } = frame;
        let found =
            rules.find_near(sites, Address::user(self.start.space, address, !is_exact), &mut self.near);
        let visited =
            Visited { address: address - u64::from(!is_exact), found, stack_pointer, frame_pointer, cfa: 0 };
        let Rule::Step(step) = found.rule() else {
            self.visited.push(visited);
            return false;
        };
        let cfa = at(if step.from_frame_pointer { frame_pointer } else { stack_pointer }, step.cfa_offset);
        self.visited.push(Visited { cfa, ..visited });
        (self.stack_pointer, self.frame_pointer, self.step, self.cfa) =
            (stack_pointer, frame_pointer, step, cfa);
        self.copy().prefetch(at(cfa, step.return_address_at.into()));
        // Other saved registers can lie between the two, which puts this one in another cache line.
        self.copy().prefetch(at(cfa, step.frame_pointer_at.into()));
        step.return_address_at != 0 && cfa > stack_pointer
    }

    /// Leaves the frame that was entered last, if the copy has its return address.
    #[inline(always)]
    fn leave(&self) -> Option<Caller> {
        let (Self { step, cfa, .. }, copy) = (self, self.copy());
        let address = copy.read(at(*cfa, step.return_address_at.into()))? & self.start.mask;
        let frame_pointer = copy.callers_frame_pointer(*step, *cfa, self.stack_pointer, self.frame_pointer);
        (address != 0).then_some(Caller {
            address,
            stack_pointer: *cfa,
            frame_pointer,
            is_exact: false,
            knows_stack_pointer: true,
        })
    }
}

/// The frames so far of the samples that are about to be walked.
#[derive(Default)]
pub(in crate::walk) struct Lanes {
    /// Each with the address of its stack copy, which tells samples apart. The lists keep their memory.
    samples: Vec<(usize, Vec<Visited>)>,
    waiting: Range<usize>,
    /// For a sample that is not among them.
    apart: Vec<Visited>,
}

impl Lanes {
    /// Visits up to `depth` frames of each little-endian sample, as far as the first one that is special.
    #[inline(never)]
    pub fn run<'s>(
        &mut self,
        starts: &[Start],
        depth: usize,
        rules: &mut Rules<'s>,
        sites: &mut Sites<'_, 's>,
    ) {
        self.samples.resize_with(self.samples.len().max(starts.len()), Default::default);
        self.waiting = 0..starts.len();
        let mut lanes = Vec::with_capacity(starts.len());
        for (index, start) in starts.iter().enumerate() {
            let (sample, visited) = &mut self.samples[index];
            *sample = start.stack.as_ptr().addr();
            visited.clear();
            let (near, stack_pointer, frame_pointer, step, cfa) = Default::default();
            let (stack, base, visited) =
                (start.stack, start.innermost.stack_pointer, std::mem::take(visited));
            lanes.push(Lane { start, stack, base, near, visited, stack_pointer, frame_pointer, step, cfa });
        }
        let mut moving: Vec<_> = lanes.iter_mut().collect();
        moving.retain_mut(|lane| lane.enter(lane.start.innermost, rules, sites));
        for _ in 1..depth {
            let mut index = 0;
            while let Some(lane) = moving.get_mut(index) {
                match lane.leave().is_some_and(|caller| lane.enter(caller, rules, sites)) {
                    true => index += 1,
                    false => _ = moving.swap_remove(index),
                }
            }
            if moving.is_empty() {
                break;
            }
        }
        self.samples.iter_mut().zip(lanes).for_each(|((_, visited), lane)| *visited = lane.visited);
    }

    /// The frames of one sample. All but the last have been left.
    pub fn visited(&mut self, start: &Start) -> &mut Vec<Visited> {
        let is_its = |&index: &usize| self.samples[index].0 == start.stack.as_ptr().addr();
        let Some(index) = self.waiting.clone().find(is_its) else {
            self.apart.clear();
            return &mut self.apart;
        };
        self.waiting.start = index + 1;
        &mut self.samples[index].1
    }
}
