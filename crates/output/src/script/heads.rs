//! The first line of a sample: its thread, time and event.

use std::fmt::NumBuffer;

use perfread_profile::{Profile, ThreadId, TraceSample};

use super::lines::ADDRESS_WIDTH;
use super::{Field, Script};
use crate::text::{printable, push, push_decimal, push_hex, push_spaces, push_zero_padded};

const SECOND: u64 = 1_000_000_000;
const SLOTS: usize = 64;

/// A thread's next sample usually differs only in the fraction of a second, so the text around that is kept.
#[derive(Clone, Default)]
struct Head {
    /// The thread, event, CPU, second and period.
    key: Option<(ThreadId, u16, Option<u32>, u64, u64)>,
    before: String,
    after: String,
}

/// By thread.
pub(super) struct RecentHeads(Vec<Head>);

impl Default for RecentHeads {
    fn default() -> Self {
        Self(vec![Head::default(); SLOTS])
    }
}

impl RecentHeads {
    pub fn forget(&mut self) {
        self.0.iter_mut().for_each(|head| head.key = None);
    }
}

impl Script {
    #[inline]
    pub(super) fn push_head(
        &self,
        out: &mut String,
        profile: &Profile,
        sample: &TraceSample,
        shows_stack: bool,
        recent: &mut RecentHeads,
    ) {
        let head = &mut recent.0[sample.thread.index() % SLOTS];
        let key = Some((sample.thread, sample.event, sample.cpu, sample.time / SECOND, sample.period));
        if std::mem::replace(&mut head.key, key) != key {
            head.before.clear();
            head.after.clear();
            self.push_up_to_fraction(&mut head.before, profile, sample, shows_stack);
            self.push_after_fraction(&mut head.after, profile, sample);
        }
        out.push_str(&head.before);
        match (self.has(Field::Time), self.layout.nanoseconds) {
            (true, true) => push_zero_padded(out, sample.time, 9),
            (true, false) => push_zero_padded(out, sample.time / 1000, 6),
            (false, _) => {}
        }
        out.push_str(&head.after);
        if self.has(Field::Addr) {
            push_hex(out, sample.data_address, ADDRESS_WIDTH);
        }
        if shows_stack {
            out.push('\n');
        }
    }

    fn push_up_to_fraction(
        &self,
        out: &mut String,
        profile: &Profile,
        sample: &TraceSample,
        shows_stack: bool,
    ) {
        let thread = &profile[sample.thread];
        if self.has(Field::Comm) {
            push_spaces(out, if shows_stack { 0 } else { 16_usize.saturating_sub(thread.comm.len()) });
            out.extend([&*printable(&thread.comm), " "]);
        }
        match (self.has(Field::Pid), self.has(Field::Tid)) {
            (true, true) => push(out, format_args!("{:7}/{:<7} ", thread.pid, thread.tid)),
            (true, false) => push_decimal(out, thread.pid.format_into(&mut NumBuffer::new()), 7, " "),
            (false, true) => push_decimal(out, thread.tid.format_into(&mut NumBuffer::new()), 7, " "),
            (false, false) => {}
        }
        if let Some(cpu) = sample.cpu.filter(|_| self.has(Field::Cpu)) {
            push(out, format_args!("[{cpu:03}] "));
        }
        if self.has(Field::Time) {
            push_decimal(out, (sample.time / SECOND).format_into(&mut NumBuffer::new()), 5, ".");
        }
    }

    fn push_after_fraction(&self, out: &mut String, profile: &Profile, sample: &TraceSample) {
        if self.has(Field::Time) {
            out.push_str(": ");
        }
        if self.has(Field::Period) {
            push_decimal(out, sample.period.format_into(&mut NumBuffer::new()), 10, " ");
        }
        if self.has(Field::Event) {
            let name = &profile.events[usize::from(sample.event)].name;
            let width = profile.events.iter().map(|event| event.name.len()).max().unwrap_or(0);
            push_spaces(out, width - name.len());
            out.extend([&*printable(name), ": "]);
        }
    }
}
