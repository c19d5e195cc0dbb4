//! The layout of `perf script`: every sample with its stack.

mod branches;
mod fields;
mod heads;
mod lines;

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use perfread_profile::{FunctionKind, Profile, Role, SiteId, Trace, TraceFrame, TraceSample, Transforms};

pub use fields::Field;
use heads::RecentHeads;
use lines::{ADDRESS_WIDTH, Lines, RecentLines};

use crate::pieces::PieceWriter;
use crate::text::{printable, push, push_hex};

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
    /// Whether a sample on one line has its innermost inlined function. By default, only in SML.
    pub shows_innermost: Option<bool>,
}

/// Writes samples as they come.
pub struct Script {
    layout: ScriptLayout,
    fields: u32,
    transforms: Transforms,
    roles: Vec<Role>,
    /// One for each thread.
    recent: Vec<Mutex<Option<(RecentHeads, RecentLines)>>>,
    writer: PieceWriter,
    /// How many samples have been written.
    pub written: u64,
}

/// A frame of a site: the index counts from the innermost.
type Step = (TraceFrame, usize);

impl Script {
    /// A writer that has written nothing.
    pub fn new(layout: ScriptLayout, transforms: Transforms) -> Self {
        let fields = layout.fields.iter().fold(0, |set, &field| set | 1 << field as u32);
        Self {
            layout,
            fields,
            transforms,
            roles: Vec::new(),
            recent: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect(),
            writer: PieceWriter::default(),
            written: 0,
        }
    }

    #[inline]
    fn has(&self, field: Field) -> bool {
        self.fields & 1 << field as u32 != 0
    }

    /// Writes the next traces. `profile` names at least their sites.
    pub fn write(&mut self, out: &mut dyn Write, profile: &Profile, traces: &[Trace]) -> io::Result<()> {
        if !self.transforms.are_empty() {
            self.transforms.extend_roles(profile, &mut self.roles);
        }
        // A pipe may have added or renamed an event since.
        for recent in &mut self.recent {
            if let Some((heads, _)) = recent.get_mut().unwrap_or_else(PoisonError::into_inner) {
                heads.forget();
            }
        }
        let pieces: Vec<_> =
            traces.iter().flat_map(|trace| split(trace).map(move |samples| (trace, samples))).collect();
        let (mut writer, written) = (std::mem::take(&mut self.writer), AtomicU64::new(self.written));
        writer.write(out, &pieces, |text, (trace, samples)| {
            let recent = &self.recent[rayon::current_thread_index().unwrap_or(0)];
            let mut recent = recent.lock().unwrap_or_else(PoisonError::into_inner);
            let count = self.push_samples(text, profile, (trace, samples), recent.get_or_insert_default());
            written.fetch_add(count, Ordering::Relaxed);
        })?;
        (self.writer, self.written) = (writer, written.into_inner());
        Ok(())
    }

    fn push_symbol(out: &mut String, profile: &Profile, site: SiteId, depth: usize, past: Option<u32>) {
        let function = &profile[profile.frames_of(site)[depth].function];
        if function.kind == FunctionKind::Address {
            return out.push_str("[unknown]");
        }
        out.push_str(&printable(&function.label));
        if let Some(past) = past {
            out.push_str("+0x");
            push_hex(out, profile[site].symbol_offset.wrapping_add(past).into(), 0);
        }
    }

    /// What follows the address in the line of a frame.
    fn push_line(&self, text: &mut String, profile: &Profile, frame: &TraceFrame, depth: usize) {
        let (id, past) = (frame.site, u32::from(frame.is_past));
        let site = &profile[id];
        if self.has(Field::Sym) {
            text.push(' ');
            Self::push_symbol(text, profile, id, depth, self.has(Field::Symoff).then_some(past));
        }
        if depth == 0 && (self.has(Field::Dso) || self.has(Field::Dsoff)) {
            text.extend([" (", &printable(&profile[site.module].path)]);
            if self.has(Field::Dsoff) && !profile[site.module].is_unmapped() {
                push(text, format_args!("+{:#x}", site.offset.wrapping_add(past.into())));
            }
            text.push(')');
        }
        if let Some(line) = profile.frames_of(id)[depth].line.filter(|_| self.has(Field::Srcline)) {
            let path = &profile[line.file].path;
            let name =
                if self.layout.full_paths { path } else { path.rsplit('/').next().unwrap_or_default() };
            push(text, format_args!("\n  {}:{}", printable(name), line.number));
        }
        text.push_str(if depth > 0 { " (inlined)\n" } else { "\n" });
    }

    #[inline]
    fn lines<'r>(&self, recent: &'r mut RecentLines, profile: &Profile, frame: &TraceFrame) -> &'r Lines {
        recent.get(frame, |lines| {
            for depth in (0..profile.frames_of(frame.site).len()).rev() {
                lines.add(|text| self.push_line(text, profile, frame, depth));
            }
        })
    }

    /// The frames that the transforms leave of a stack, leaf first, unless they hide the sample.
    fn transformed(&self, profile: &Profile, frames: &[TraceFrame]) -> Option<Vec<Step>> {
        if self.transforms.hide_unresolved && profile[profile.host_of(frames.first()?.site)].is_unresolved() {
            return None;
        }
        let mut steps = frames
            .iter()
            .rev()
            .flat_map(|&frame| (0..profile.frames_of(frame.site).len()).rev().map(move |at| (frame, at)))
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
        (trace, samples): (&Trace, &[TraceSample]),
        (heads, recent): &mut (RecentHeads, RecentLines),
    ) -> u64 {
        // Sampled addresses repeat far less than callers do, so most need a new line.
        let sampled = || samples.iter().map(|sample| &trace.frames[sample.frames.start]);
        profile.load_labels(sampled().map(|frame| profile.host_of(frame.site)));
        recent.load(sampled());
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
            self.push_head(out, profile, sample, shows_stack, heads);
            match (shows_stack, &steps) {
                (true, Some(steps)) => steps
                    .iter()
                    .for_each(|(frame, at)| self.lines(recent, profile, frame).push(out, *at, frame.address)),
                (true, None) => {
                    // perf prints the chain as it was recorded, without a sampled address that is not in it.
                    for frame in
                        &frames[usize::from(profile[frames[0].site].is_detached && frames.len() > 1)..]
                    {
                        self.lines(recent, profile, frame).push_all(out, frame.address);
                    }
                }
                (false, _) if self.has(Field::Ip) => {
                    // The function that holds the instruction, or the innermost, of the frames that are left.
                    let host = |frame: &TraceFrame| match profile.frames_of(frame.site).len() - 1 {
                        1.. if self
                            .layout
                            .shows_innermost
                            .unwrap_or(profile[profile.host_of(frame.site)].is_sml) =>
                        {
                            (*frame, 0)
                        }
                        outermost => (*frame, outermost),
                    };
                    let left = |steps: &Vec<Step>| {
                        steps.iter().find(|(frame, at)| host(frame).1 <= *at).or(steps.last()).copied()
                    };
                    if let Some((frame, at)) = steps.as_ref().map_or(Some(host(&frames[0])), left) {
                        out.push(' ');
                        push_hex(out, frame.address, ADDRESS_WIDTH);
                        out.push_str(
                            self.lines(recent, profile, &frame).after_address(at).trim_end_matches('\n'),
                        );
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
}

/// The samples of a trace, in runs of about 2,000 frames.
fn split(trace: &Trace) -> impl Iterator<Item = &[TraceSample]> {
    trace.samples.chunks((trace.samples.len() * 2048 / trace.frames.len().max(1)).max(1))
}
