//! Frames and words to SVG. The style and the script are constant: all that they know is in attributes and text.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Write};

use perfread_demangle::fold_generics;
use perfread_profile::{Key, Numbering, View};
use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::frames::{Frame, Part, Subject};
use super::palette::{self, Family};
use super::{MARGIN, Options, caption};
use crate::report::{Layout, cell_text};
use crate::shorten::{abridge, elide, own_name};
use crate::text::{node_label, printable, push, push_hundredths};

const ITEMS_PER_PIECE: usize = 128;
const ROW: usize = 18;
const CAPTION_ROW: usize = 17;
/// The widths of a cell of the style's fonts.
const LETTER: f64 = 6.65;
const TITLE_LETTER: f64 = 10.0;
/// Between a frame's edge and its label.
const PADDING: f64 = 3.0;
const LEAST_LETTERS: usize = 3;
/// Whole names are stored once, and the script puts them into the tooltips.
const TOOLTIP_LETTERS: usize = 60;

/// Text or an attribute's value. Characters that XML forbids are spelled out.
struct Xml<'a>(&'a str);

impl fmt::Display for Xml<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (text, mut done) = (printable(self.0), 0);
        for (at, special) in text.match_indices(['&', '<', '>', '"', '\u{fffe}', '\u{ffff}']) {
            out.write_str(&text[done..at])?;
            match special {
                "&" => out.write_str("&amp;"),
                "<" => out.write_str("&lt;"),
                ">" => out.write_str("&gt;"),
                "\"" => out.write_str("&quot;"),
                _ => write!(out, "{}", special.escape_unicode()),
            }?;
            done = at + special.len();
        }
        out.write_str(&text[done..])
    }
}

/// What all frames of one subject share.
struct Name<'p> {
    label: String,
    in_tooltip: String,
    module: &'p str,
    paint: (Family, String),
}

impl<'p> Name<'p> {
    fn of(view: &View<'p>, subject: Subject) -> Self {
        let profile = view.profile;
        let (label, module) = match subject {
            Subject::All => ("all".into(), ""),
            Subject::Vanished => ("vanished".into(), ""),
            Subject::Narrow => ("(narrow frames)".into(), ""),
            Subject::Group(key, value) => {
                let text = cell_text(view, view.cell(key, value), false, &Layout::default());
                (if key == Key::Cpu { format!("CPU {text}").into() } else { text }, "")
            }
            Subject::Code(node) => {
                (node_label(profile, node, false), &*profile[profile[node.function].module].name)
            }
        };
        let (label, paint) = (printable(&label).into_owned(), palette::by_name(profile, subject));
        let module = if paint.0 == Family::Missing { "" } else { module };
        Self { in_tooltip: abridge(&label, TOOLTIP_LETTERS), label, module, paint }
    }

    /// With the shorter forms that the script tries when it fits a label.
    fn push_to(&self, out: &mut String) {
        let folded = fold_generics(&self.label);
        out.push_str("<name");
        for (attribute, value, default) in [
            ("module", self.module, ""),
            ("folded", &folded, &self.label),
            ("own", own_name(&folded), &folded),
        ] {
            if value != default {
                push(out, format_args!(" {attribute}=\"{}\"", Xml(value)));
            }
        }
        push(out, format_args!(">{}</name>\n", Xml(&self.label)));
    }
}

/// The text of `items`, made on all threads.
fn in_pieces<T: Sync>(
    items: &[T],
    push_to: impl Fn(&T, &mut String) + Sync + Send,
) -> impl IndexedParallelIterator<Item = String> {
    items.par_chunks(ITEMS_PER_PIECE).map(move |items| {
        let mut text = String::new();
        items.iter().for_each(|item| push_to(item, &mut text));
        text
    })
}

/// The frames as they are drawn, with what they need from the rest of the document.
struct Drawing<'p> {
    body: Vec<String>,
    names: Vec<Name<'p>>,
    families: BTreeSet<Family>,
    rows: usize,
}

fn draw<'p>(view: &View<'p>, parts: &[Part], options: &Options) -> Drawing<'p> {
    let all = || parts.iter().flat_map(|part| &part.frames);
    let rows = all().map(|frame| frame.depth + 1).max().unwrap_or(0);
    let mut subjects = Numbering::default();
    let changes =
        parts.iter().take(1).flat_map(|part| part.frames.iter().map(|it| palette::change(part, it).abs()));
    let largest_change = changes.fold(0.0, f64::max);
    let room = options.inner_width() - MARGIN * parts.len().saturating_sub(1) as f64;
    let pixels_per_percent =
        room / parts.iter().map(|part| part.frames[0].weight.percent_of(part.whole)).sum::<f64>();

    // For each depth, where the next frame starts.
    let (mut starts, mut body) = (vec![MARGIN], Vec::new());
    let numbers: Vec<_> = all().map(|frame| subjects.number(frame.subject) as usize).collect();
    let names: Vec<_> = subjects.values.par_iter().with_min_len(32).map(|&it| Name::of(view, it)).collect();
    let (mut numbers, mut families) = (numbers.into_iter(), BTreeSet::new());
    for part in parts {
        let place = |(frame, name_number): (&Frame, usize)| {
            let (x, width) = (starts[frame.depth], frame.weight.percent_of(part.whole) * pixels_per_percent);
            starts.truncate(frame.depth);
            starts.extend([x + width, x]);
            let y = ROW * if options.hangs { frame.depth } else { rows - 1 - frame.depth };
            let name = &names[name_number];
            let by_change = part.wholes.map(|_| palette::by_change(part, frame, largest_change));
            families.insert(by_change.as_ref().unwrap_or(&name.paint).0);
            Placed {
                frame: *frame,
                name,
                name_number,
                colour: by_change.map(|(_, colour)| colour),
                x,
                y,
                width,
            }
        };
        let placed: Vec<_> = part.frames.iter().zip(&mut numbers).map(place).collect();
        let kind = if part.wholes.is_some() { "part changes" } else { "part" };
        let id = if part.is_of_vanished() { "vanished" } else { "profile" };
        body.push(format!("<g id=\"{id}\" class=\"{kind}\" data-whole=\"{}\">\n", part.whole.period));
        body.par_extend(in_pieces(&placed, |frame, text| frame.push_to(text, view, part)));
        body.push("</g>\n".into());
        starts[0] += MARGIN;
    }
    Drawing { body, names, families, rows }
}

/// A frame with its rectangle.
struct Placed<'a> {
    frame: Frame,
    name: &'a Name<'a>,
    name_number: usize,
    /// If it is not its name's.
    colour: Option<String>,
    x: f64,
    y: usize,
    width: f64,
}

impl Placed<'_> {
    fn push_to(&self, out: &mut String, view: &View, part: &Part) {
        let Self { frame, name, name_number, x, y, width, .. } = self;
        let (class, mark) = match frame.subject {
            Subject::Narrow => (" class=\"narrow\"", ""),
            _ if frame.is_inlined => (" class=\"inlined\"", " (inlined)"),
            _ => ("", ""),
        };
        push(
            out,
            format_args!(
                "<g{class} data-frame=\"{name_number} {} {} {}\"><title>{}{mark}\n{}</title><rect x=\"",
                frame.depth,
                frame.weight.period,
                frame.pruned.period,
                Xml(&name.in_tooltip),
                Xml(&caption::details(view, part, frame)),
            ),
        );
        push_hundredths(out, *x, 0);
        push(out, format_args!("\" y=\"{y}\" width=\""));
        push_hundredths(out, *width, 0);
        let colour = self.colour.as_ref().unwrap_or(&name.paint.1);
        push(out, format_args!("\" height=\"{}\" fill=\"{colour}\"/>", ROW - 1));
        if let letters @ LEAST_LETTERS.. = ((width - 2.0 * PADDING) / LETTER) as usize {
            let (label, x, y) = (abridge(&name.label, letters), x + PADDING, y + ROW - 5);
            push(out, format_args!("<text x=\"{x:.1}\" y=\"{y}\">{}</text>", Xml(&label)));
        }
        out.push_str("</g>\n");
    }
}

fn wrap(text: &str, letters: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| line.width() + word.width() < letters) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.into()),
        }
    }
    lines
}

/// The title, the caption and the legend, and their height.
fn heading(caption: &[String], legend: &[(&str, String)], options: &Options) -> (String, usize) {
    let (mut out, mut y, width) = (String::new(), 28, options.inner_width());
    let title = elide(&printable(&options.title), (width / TITLE_LETTER) as usize);
    push(&mut out, format_args!("<text id=\"title\" x=\"{MARGIN}\" y=\"{y}\">{}</text>\n", Xml(&title)));
    y += 3;
    for line in caption.iter().flat_map(|line| wrap(line, (width / LETTER) as usize)) {
        y += CAPTION_ROW;
        push(
            &mut out,
            format_args!("<text class=\"caption\" x=\"{MARGIN}\" y=\"{y}\">{}</text>\n", Xml(&line)),
        );
    }
    let mut x = f64::INFINITY;
    for (name, colour) in legend {
        let room = 30.0 + LETTER * name.len() as f64;
        if x + room > MARGIN + width {
            (x, y) = (MARGIN, y + CAPTION_ROW + 3);
        }
        let class = if *name == "inlined" { "legend inlined" } else { "legend" };
        push(
            &mut out,
            format_args!(
                "<g class=\"{class}\" transform=\"translate({x:.0} {y})\">\
                 <rect y=\"-10\" width=\"12\" height=\"12\" rx=\"2\" fill=\"{colour}\"/><text x=\"16\">{name}</text></g>\n"
            ),
        );
        x += room;
    }
    (out, y + MARGIN as usize)
}

pub(super) fn write(
    out: &mut dyn Write,
    view: &View,
    parts: &[Part],
    caption: &[String],
    options: &Options,
) -> io::Result<()> {
    let Drawing { body, names, families, rows } = draw(view, parts, options);
    let mut legend: Vec<_> = families.into_iter().filter_map(Family::legend).collect();
    if let Some(inlined) = parts.iter().flat_map(|part| &part.frames).find(|frame| frame.is_inlined) {
        let colour = match parts[0].wholes {
            Some(_) => "none".into(),
            None => palette::by_name(view.profile, inlined.subject).1,
        };
        legend.push(("inlined", colour));
    }
    let (heading, top) = heading(caption, &legend, options);
    let (width, height) = (options.inner_width() + 2.0 * MARGIN, top + rows * ROW + MARGIN as usize);
    let listed: String = in_pieces(&names, Name::push_to).collect();
    write!(
        out,
        r##"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" data-fits="{fits}" data-hangs="{hangs}" data-top="{top}" data-margin="{MARGIN}" data-letter="{LETTER}" data-padding="{PADDING}" data-least-letters="{LEAST_LETTERS}">
<title>{title}</title>
<style>
{style}</style>
<rect width="100%" height="100%" fill="#fff"/>
<g id="frames" transform="translate(0 {top})">
"##,
        fits = options.width.is_none(),
        hangs = options.hangs,
        title = Xml(&options.title),
        style = include_str!("style.css"),
    )?;
    body.iter().try_for_each(|piece| out.write_all(piece.as_bytes()))?;
    write!(
        out,
        r##"</g>
<g id="heading">
{heading}</g>
<metadata><names xmlns="urn:perfread:flamegraph">
{listed}</names></metadata>
<script><![CDATA[
{script}]]></script>
</svg>
"##,
        script = include_str!("script.js"),
    )
}
