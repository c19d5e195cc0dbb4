//! The layout of `perf script`: every sample with its stack.

use std::io::{self, Write};

use perfread_profile::{FunctionKind, Profile, Role, SiteId, Trace, TraceFrame, TraceSample, Transforms};
use rayon::prelude::*;

use crate::text::{printable, push, push_spaces};

/// Something that can be printed of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Field {
    Comm,
    Pid,
    Tid,
    Cpu,
    Time,
    Period,
    Event,
    Addr,
    Ip,
    Sym,
    Symoff,
    Dso,
    Dsoff,
    Srcline,
    Brstack,
    Brstacksym,
}

impl Field {
    /// Every field, with perf's name.
    pub const ALL: [(Self, &str); 16] = [
        (Self::Comm, "comm"),
        (Self::Pid, "pid"),
        (Self::Tid, "tid"),
        (Self::Cpu, "cpu"),
        (Self::Time, "time"),
        (Self::Period, "period"),
        (Self::Event, "event"),
        (Self::Addr, "addr"),
        (Self::Ip, "ip"),
        (Self::Sym, "sym"),
        (Self::Symoff, "symoff"),
        (Self::Dso, "dso"),
        (Self::Dsoff, "dsoff"),
        (Self::Srcline, "srcline"),
        (Self::Brstack, "brstack"),
        (Self::Brstacksym, "brstacksym"),
    ];

    /// What perf prints unless told otherwise.
    pub const DEFAULT: [Self; 10] = [
        Self::Comm,
        Self::Tid,
        Self::Cpu,
        Self::Time,
        Self::Period,
        Self::Event,
        Self::Ip,
        Self::Sym,
        Self::Symoff,
        Self::Dso,
    ];
}

/// How samples look.
#[derive(Clone, Debug, Default)]
pub struct ScriptLayout {
    /// What is printed. The order is always perf's.
    pub fields: Vec<Field>,
    /// Times have nine decimals.
    pub nanoseconds: bool,
    /// Only the sampled address is printed, on the sample's own line.
    pub hides_stacks: bool,
    /// Source lines have whole paths.
    pub full_paths: bool,
}

/// What follows the address for each frame of a site, innermost first. Most frames are printed by copying it.
#[derive(Clone, Default)]
struct SiteText {
    /// As the site itself, and as a recorded return address.
    lines: [Box<[Box<str>]>; 2],
}

/// Writes samples as they come.
pub struct Script {
    layout: ScriptLayout,
    fields: u32,
    transforms: Transforms,
    roles: Vec<Role>,
    sites: Vec<SiteText>,
    /// Kept from one call to the next, since fresh memory costs more than filling it.
    buffers: Vec<String>,
    /// How many samples have been written.
    pub written: u64,
}

/// A frame of a site: the index counts from the innermost.
type Step = (TraceFrame, usize);

fn push_hex(out: &mut String, value: u64) {
    let mut text = [b' '; 16];
    let digits = (value | 1).ilog2() as usize / 4 + 1;
    for (place, byte) in text.iter_mut().rev().take(digits).enumerate() {
        *byte = b"0123456789abcdef"[(value >> (4 * place)) as usize & 15];
    }
    out.push_str(str::from_utf8(&text).unwrap_or_default());
}

impl Script {
    /// A writer that has written nothing.
    pub fn new(layout: ScriptLayout, transforms: Transforms) -> Self {
        let fields = layout.fields.iter().fold(0, |set, &field| set | 1 << field as u32);
        Self {
            layout,
            fields,
            transforms,
            roles: Vec::new(),
            sites: Vec::new(),
            buffers: Vec::new(),
            written: 0,
        }
    }

    #[inline]
    fn has(&self, field: Field) -> bool {
        self.fields & 1 << field as u32 != 0
    }

    /// Writes the next traces. `profile` names at least their sites.
    pub fn write(
        &mut self,
        out: &mut (dyn Write + Send),
        profile: &Profile,
        traces: &[Trace],
    ) -> io::Result<()> {
        let new = (self.sites.len()..profile.sites.len()).into_par_iter();
        let new: Vec<_> = new.map(|site| self.site_text(profile, SiteId(site as u32))).collect();
        self.sites.extend(new);
        if !self.transforms.are_empty() {
            self.transforms.extend_roles(profile, &mut self.roles);
        }

        // Pieces are small enough to stay in the cache between being formatted and being written.
        let pieces: Vec<_> =
            traces.iter().flat_map(|trace| split(trace).map(move |samples| (trace, samples))).collect();
        let mut buffers = std::mem::take(&mut self.buffers);
        let at_once = 4 * rayon::current_num_threads();
        buffers.resize(2 * at_once, String::new());
        let (mut filling, mut filled) = buffers.split_at_mut(at_once);
        let mut written = 0;
        for pieces in pieces.chunks(at_once).chain([&[][..]]) {
            let format = |(text, (trace, samples)): (&mut String, &(&Trace, &[TraceSample]))| {
                self.push_samples(text, profile, trace, samples)
            };
            let drain = |text: &mut String| out.write_all(text.as_bytes()).map(|()| text.clear());
            let (result, count) = rayon::join(
                || filled.iter_mut().try_for_each(drain),
                || filling.par_iter_mut().zip(pieces).with_max_len(1).map(format).sum::<u64>(),
            );
            result?;
            written += count;
            std::mem::swap(&mut filling, &mut filled);
        }
        (self.buffers, self.written) = (buffers, self.written + written);
        Ok(())
    }

    fn symbol(&self, profile: &Profile, site: SiteId, depth: usize, offset: Option<u32>) -> String {
        let function = &profile[profile.frames_of(site)[depth].function];
        match (function.kind, offset) {
            (FunctionKind::Address, _) => "[unknown]".into(),
            (_, Some(past)) => format!(
                "{}+{:#x}",
                printable(&function.label),
                profile[site].symbol_offset.wrapping_add(past)
            ),
            (_, None) => printable(&function.label).into(),
        }
    }

    fn site_text(&self, profile: &Profile, id: SiteId) -> SiteText {
        let (site, frames) = (&profile[id], profile.frames_of(id));
        let line = |depth: usize, past: u32| {
            let mut text = String::new();
            if self.has(Field::Sym) {
                text =
                    format!(" {}", self.symbol(profile, id, depth, self.has(Field::Symoff).then_some(past)));
            }
            let path = printable(&profile[site.module].path);
            match depth {
                0 if self.has(Field::Dsoff) => {
                    push(&mut text, format_args!(" ({path}+{:#x})", site.offset.wrapping_add(past.into())))
                }
                0 if self.has(Field::Dso) => push(&mut text, format_args!(" ({path})")),
                _ => {}
            }
            if let Some(line) = frames[depth].line.filter(|_| self.has(Field::Srcline)) {
                let file = &profile[line.file];
                let name = if self.layout.full_paths {
                    &file.path
                } else {
                    file.path.rsplit('/').next().unwrap_or_default()
                };
                push(&mut text, format_args!("\n  {}:{}", printable(name), line.number));
            }
            (text + if depth > 0 { " (inlined)\n" } else { "\n" }).into()
        };
        SiteText {
            lines: [0, 1].map(|past| (0..frames.len()).rev().map(|depth| line(depth, past)).collect()),
        }
    }

    #[inline]
    fn lines(&self, frame: &TraceFrame) -> &[Box<str>] {
        &self.sites[frame.site.index()].lines[usize::from(frame.is_past)]
    }

    /// The frames that the transforms leave of a stack, leaf first, unless they hide the sample.
    fn transformed(&self, profile: &Profile, frames: &[TraceFrame]) -> Option<Vec<Step>> {
        if self.transforms.hide_unresolved && profile[profile.host_of(frames.first()?.site)].is_unresolved() {
            return None;
        }
        let mut steps = frames
            .iter()
            .rev()
            .flat_map(|&frame| (0..self.lines(&frame).len()).rev().map(move |at| (frame, at)))
            .collect();
        let describe = |&(frame, at): &Step| {
            let frames = profile.frames_of(frame.site);
            (frames[frames.len() - 1 - at].function, at + 1 < frames.len())
        };
        self.transforms.apply(&self.roles, &mut steps, describe).then(|| steps.into_iter().rev().collect())
    }

    fn push_samples(
        &self,
        out: &mut String,
        profile: &Profile,
        trace: &Trace,
        samples: &[TraceSample],
    ) -> u64 {
        let event_width = profile.events.iter().map(|event| event.name.len()).max().unwrap_or(0);
        let mut count = 0;
        for sample in samples {
            let frames = &trace.frames[sample.frames.clone()];
            let steps = match self.transforms.are_empty() {
                true => None,
                false if let Some(steps) = self.transformed(profile, frames) => Some(steps),
                false => continue,
            };
            let event = &profile.events[usize::from(sample.event)];
            let shows_stack = self.has(Field::Ip) && event.has_stacks && !self.layout.hides_stacks;
            self.push_head(out, profile, sample, shows_stack, event_width);
            let mut push_frame = |frame: &TraceFrame, line: &str| {
                out.push('\t');
                push_hex(out, frame.address);
                out.push_str(line);
            };
            match (shows_stack, &steps) {
                (true, Some(steps)) => {
                    steps.iter().for_each(|(frame, at)| push_frame(frame, &self.lines(frame)[*at]))
                }
                (true, None) => {
                    // perf prints the chain as it was recorded, without a sampled address that is not in it.
                    for frame in
                        &frames[usize::from(profile[frames[0].site].is_detached && frames.len() > 1)..]
                    {
                        self.lines(frame).iter().for_each(|line| push_frame(frame, line));
                    }
                }
                (false, _) if self.has(Field::Ip) => {
                    // The function that holds the instruction, of the frames that are left. In SML, the innermost.
                    let host = |frame: &TraceFrame| match self.lines(frame).len() - 1 {
                        1.. if profile[profile.host_of(frame.site)].is_sml => (*frame, 0),
                        outermost => (*frame, outermost),
                    };
                    let left = |steps: &Vec<Step>| {
                        steps.iter().find(|(frame, at)| host(frame).1 <= *at).or(steps.last()).copied()
                    };
                    if let Some((frame, at)) = steps.as_ref().map_or(Some(host(&frames[0])), left) {
                        out.push(' ');
                        push_hex(out, frame.address);
                        out.push_str(self.lines(&frame)[at].trim_end_matches('\n'));
                    }
                }
                (false, _) => {}
            }
            self.push_branches(out, profile, &trace.branches[sample.branches.clone()]);
            out.push('\n');
            count += 1;
        }
        count
    }

    fn push_head(
        &self,
        out: &mut String,
        profile: &Profile,
        sample: &TraceSample,
        shows_stack: bool,
        event_width: usize,
    ) {
        let thread = &profile[sample.thread];
        if self.has(Field::Comm) {
            push_spaces(out, if shows_stack { 0 } else { 16_usize.saturating_sub(thread.comm.len()) });
            out.extend([&*printable(&thread.comm), " "]);
        }
        match (self.has(Field::Pid), self.has(Field::Tid)) {
            (true, true) => push(out, format_args!("{:7}/{:<7} ", thread.pid, thread.tid)),
            (true, false) => push(out, format_args!("{:7} ", thread.pid)),
            (false, true) => push(out, format_args!("{:7} ", thread.tid)),
            (false, false) => {}
        }
        if let Some(cpu) = sample.cpu.filter(|_| self.has(Field::Cpu)) {
            push(out, format_args!("[{cpu:03}] "));
        }
        let (whole, part) = (sample.time / 1_000_000_000, sample.time % 1_000_000_000);
        match (self.has(Field::Time), self.layout.nanoseconds) {
            (true, true) => push(out, format_args!("{whole:5}.{part:09}: ")),
            (true, false) => push(out, format_args!("{whole:5}.{:06}: ", part / 1000)),
            (false, _) => {}
        }
        if self.has(Field::Period) {
            push(out, format_args!("{:10} ", sample.period));
        }
        if self.has(Field::Event) {
            let name = &profile.events[usize::from(sample.event)].name;
            push_spaces(out, event_width - name.len());
            out.extend([&*printable(name), ": "]);
        }
        if self.has(Field::Addr) {
            push_hex(out, sample.data_address);
        }
        if shows_stack {
            out.push('\n');
        }
    }

    fn push_branches(&self, out: &mut String, profile: &Profile, branches: &[(TraceFrame, TraceFrame, u64)]) {
        let by_address = self.has(Field::Brstack);
        for &(from, to, flags) in branches {
            out.push_str(if by_address { " " } else { "" });
            for end in [from, to] {
                match by_address {
                    true => push(out, format_args!("{:#x}", end.address)),
                    false => out.push_str(&self.symbol(profile, end.site, 0, Some(0))),
                }
                if self.has(Field::Dso) {
                    out.extend([" (", &printable(&profile[profile[end.site].module].path), ")"]);
                }
                out.push('/');
            }
            push_branch_flags(out, flags);
        }
    }
}

/// Prediction, transaction, abort, cycles, type and speculation, as perf spells them.
fn push_branch_flags(out: &mut String, flags: u64) {
    const TYPES: [&str; 15] = [
        "",
        "COND",
        "UNCOND",
        "IND",
        "CALL",
        "IND_CALL",
        "RET",
        "SYSCALL",
        "SYSRET",
        "COND_CALL",
        "COND_RET",
        "ERET",
        "IRQ",
        "SERROR",
        "NO_TX",
    ];
    const SPECULATION: [&str; 4] = ["-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"];
    let bits = |first: u32, count: u32| (flags >> first) as usize & ((1 << count) - 1);
    let guess = ["-", "M", "P", "M"][bits(0, 2)];
    let (transaction, abort) = (["-", "X"][bits(2, 1)], ["-", "A"][bits(3, 1)]);
    let (cycles, kind) = (bits(4, 16), TYPES.get(bits(20, 4)).unwrap_or(&""));
    push(out, format_args!("{guess}/{transaction}/{abort}/{cycles}/{kind}/{} ", SPECULATION[bits(24, 2)]));
}

/// The samples of a trace, in runs of about 2,000 frames.
fn split(trace: &Trace) -> impl Iterator<Item = &[TraceSample]> {
    trace.samples.chunks((trace.samples.len() * 2048 / trace.frames.len().max(1)).max(1))
}
