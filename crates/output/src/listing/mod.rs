//! Annotated source and instructions, as text and as JSON.

mod json;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use perfread_profile::{
    CallTree, Cost, ListedInstruction, Listing, Piece, Profile, Region, SourceState, Subject, View, Weight,
};
use unicode_width::UnicodeWidthStr;

pub use json::write_json;

use crate::shorten::abridge;
use crate::text::{printable, push, push_percent, push_spaces, with_heat};

const TAB_WIDTH: usize = 8;
/// The width of the three columns of costs.
const COSTS_WIDTH: usize = 25;
const MOST_NAMES: usize = 3;
const LONGEST_NAME: usize = 60;

/// The listings of one event.
pub struct Listings<'a> {
    /// The event's samples.
    pub tree: &'a CallTree,
    /// In the order in which they are shown.
    pub listings: Vec<Listing>,
}

/// How text looks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// Whether heavy shares are coloured.
    pub colour: bool,
    /// Whether the headings of events and columns are left out.
    pub quiet: bool,
}

/// Writes the listings of every event.
pub fn write(out: &mut dyn Write, view: &View, events: &[Listings], style: Style) -> io::Result<()> {
    for Listings { tree, listings } in events {
        let (whole, name) = (view.whole(tree), printable(&view.event(tree).name));
        if !style.quiet {
            writeln!(
                out,
                "# Samples: {} of event '{name}'\n# Event count (approx.): {}\n",
                whole.samples, whole.period
            )?;
        }
        for listing in listings {
            writeln!(out, "{}", text(view, tree, listing, style))?;
        }
    }
    Ok(())
}

/// One warning for each thing that some listings lack.
pub fn warnings(events: &[Listings]) -> Vec<String> {
    let listings = || events.iter().flat_map(|event| &event.listings);
    let notes: BTreeSet<_> = listings().flat_map(|listing| &listing.notes).collect();
    let mut paths_by_caveat: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for Region { source, .. } in listings().flat_map(|listing| &listing.regions) {
        if let Some(caveat) = &source.caveat {
            paths_by_caveat.entry(caveat).or_default().insert(&source.path);
        }
    }
    let of_sources = paths_by_caveat.into_iter().filter_map(|(caveat, paths)| {
        let others =
            if paths.len() > 1 { format!(", like {} more,", paths.len() - 1) } else { String::new() };
        Some(format!("{}{others} {caveat}", paths.first()?))
    });
    notes.into_iter().cloned().chain(of_sources).collect()
}

/// One listing.
pub fn text(view: &View, tree: &CallTree, listing: &Listing, style: Style) -> String {
    let mut page =
        Page { out: String::new(), profile: view.profile, whole: view.whole(tree), style, has_remedy: false };
    page.title(listing);
    listing.notes.iter().for_each(|note| page.remark(note));
    if !style.quiet && listing.regions.len() + listing.pieces.len() > 0 {
        page.out.push_str("#   Self    Total Samples\n");
    }
    listing.regions.iter().for_each(|region| page.region(region));
    if listing.without_line.total.samples > 0 && !listing.regions.is_empty() {
        page.out.push('\n');
        page.costs(listing.without_line);
        page.out.push_str("  (code without a line)\n");
    }
    listing.pieces.iter().for_each(|piece| page.piece(piece));
    page.out
}

/// A line of source as a terminal should show it.
fn push_source(out: &mut String, text: &str) {
    let mut column = 0;
    for (index, part) in text.trim_end().split('\t').enumerate() {
        let (part, gap) = (printable(part), if index == 0 { 0 } else { TAB_WIDTH - column % TAB_WIDTH });
        push_spaces(out, gap);
        out.push_str(&part);
        column += gap + part.width();
    }
}

struct Page<'a> {
    out: String,
    profile: &'a Profile,
    whole: Weight,
    style: Style,
    /// Whether it has said what to do about a missing source.
    has_remedy: bool,
}

impl Page<'_> {
    fn remark(&mut self, text: &str) {
        push(&mut self.out, format_args!("# {}\n", printable(text)));
    }

    fn end_line(&mut self) {
        self.out.truncate(self.out.trim_end_matches(' ').len());
        self.out.push('\n');
    }

    fn title(&mut self, listing: &Listing) {
        let profile = self.profile;
        let name = match listing.subject {
            Subject::File(file) => profile[file].path.clone(),
            Subject::Function(function) => {
                let module = &profile[profile[function].module];
                let has_namesake =
                    profile.modules.iter().filter(|other| other.name == module.name).count() > 1;
                let build = module.build_id.as_ref().filter(|_| has_namesake).map(|id| format!(" [{id:.8}]"));
                format!("{} in {}{}", profile[function].label, module.name, build.unwrap_or_default())
            }
        };
        let Cost { own, total } = listing.cost;
        let (own_share, total_share) = (own.percent_of(self.whole), total.percent_of(self.whole));
        let costs = format_args!("Self {own_share:.2}%, total {total_share:.2}%, {} samples", own.samples);
        push(&mut self.out, format_args!("{}: {costs}\n", printable(&name)));
    }

    fn costs(&mut self, Cost { own, total }: Cost) {
        if total.samples == 0 {
            return push_spaces(&mut self.out, COSTS_WIDTH);
        }
        for (weight, width) in [(own, 8), (total, 9)] {
            let share = weight.percent_of(self.whole);
            with_heat(&mut self.out, self.style.colour, share, |out| push_percent(out, share, width));
        }
        push(&mut self.out, format_args!(" {:7}", own.samples));
    }

    fn region(&mut self, Region { source, lines }: &Region) {
        let mut inlined = Vec::new();
        for function in lines.iter().filter_map(|line| line.inlined) {
            inlined.extend((!inlined.contains(&function)).then_some(function));
        }
        let mut names: Vec<_> = inlined
            .iter()
            .take(MOST_NAMES)
            .map(|&id| abridge(&self.profile[id].label, LONGEST_NAME))
            .collect();
        names.extend((inlined.len() > MOST_NAMES).then(|| format!("{} more", inlined.len() - MOST_NAMES)));
        let inlined =
            if names.is_empty() { String::new() } else { format!(" (inlined: {})", names.join(", ")) };
        let path = source.found.as_deref().unwrap_or(Path::new(&source.path));
        self.out.push('\n');
        self.remark(&format!("{}{inlined}", path.display()));
        if let Some(caveat) = &source.caveat {
            // A function can have inlined code from dozens of missing files, and the remedy is the same for all.
            let is_repeated =
                source.state == SourceState::Missing && std::mem::replace(&mut self.has_remedy, true);
            let cause =
                caveat.rsplit_once("; ").filter(|_| is_repeated).map_or(&**caveat, |(cause, _)| cause);
            self.remark(&format!("This file {cause}."));
        }
        for line in lines {
            self.costs(line.cost);
            push(&mut self.out, format_args!(" {:6}  ", line.number));
            push_source(&mut self.out, line.text.as_deref().unwrap_or_default());
            self.end_line();
        }
    }

    fn piece(&mut self, piece: &Piece) {
        self.out.push('\n');
        self.remark(&format!(
            "Instructions {} {}",
            if piece.is_inlined { "inlined in" } else { "of" },
            piece.symbol
        ));
        let mut previous = None;
        for instruction in &piece.instructions {
            let line = instruction.line.as_ref();
            if std::mem::replace(&mut previous, line) != line {
                push_spaces(&mut self.out, COSTS_WIDTH + 2);
                if let Some(line) = line {
                    let file = printable(line.path.rsplit('/').next().unwrap_or_default());
                    let doubt = if line.is_doubtful { " (may not match)" } else { "" };
                    push(&mut self.out, format_args!("{file}:{}{doubt}  ", line.number));
                    push_source(&mut self.out, line.text.as_deref().unwrap_or_default().trim_start());
                } else {
                    self.out.push_str("(no line)");
                }
                self.end_line();
            }
            self.instruction(instruction);
        }
    }

    fn instruction(
        &mut self,
        ListedInstruction { address, text, target, is_direct, cost, taken, .. }: &ListedInstruction,
    ) {
        self.costs(*cost);
        let out = &mut self.out;
        push(out, format_args!("    {address:8x}:  {text}"));
        target.iter().for_each(|target| push(out, format_args!(" <{}>", printable(target))));
        if !taken.is_empty() {
            push(out, format_args!("  # taken {}", taken.iter().map(|it| it.count).sum::<u64>()));
            let mispredicted: u64 = taken.iter().map(|it| it.mispredicted).sum();
            if mispredicted > 0 {
                push(out, format_args!(", mispredicted {mispredicted}"));
            }
            // Only the recording knows where an indirect branch went.
            for (index, way) in taken.iter().enumerate().take(MOST_NAMES).filter(|_| !is_direct) {
                let before = if index == 0 { ':' } else { ',' };
                push(out, format_args!("{before} {} to {}", way.count, printable(&way.target)));
            }
        }
        out.push('\n');
    }
}
