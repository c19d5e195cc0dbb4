//! The lines of the flame graph.

use perfread_output::shorten::{abridge, padded};
use perfread_output::text::{node_label, printable};
use perfread_profile::Level;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

use crate::app::App;

/// Light colours of the 256-colour palette, on which black text reads well under any theme.
const USER_COLOURS: [u8; 6] = [209, 215, 216, 221, 222, 223];
const KERNEL_COLOURS: [u8; 3] = [117, 152, 153];
const UNNAMED_COLOURS: [u8; 2] = [250, 252];
const MATCH_COLOUR: u8 = 213;
const BLACK: u8 = 16;

impl App<'_> {
    pub(super) fn flame_lines(&mut self, width: u16, height: usize) -> Vec<Line<'static>> {
        let (whole, profile) = (self.whole(), self.view.profile);
        let tree = self.view.tree_of(self.event);
        let (Some(flame), Some(tree)) = (&mut self.flame, tree) else { return Vec::new() };
        flame.lay_out(&self.view, tree, width, height);
        let Some(selected) = flame.frames.get(flame.selected).map(|frame| &frame.branch) else {
            return Vec::new();
        };
        let (total, own) =
            (selected.total.percent_of(whole), self.view.self_of(tree, selected).percent_of(whole));
        let hint = if flame.zoom.is_some() { "Esc zooms out" } else { "Enter zooms in" };
        let heading = Line::from(format!("Selected: {total:.2}% total, {own:.2}% self. {hint}")).bold();

        let mut lines = vec![Line::default(); height];
        for placed in &flame.placed {
            let frame = &flame.frames[placed.frame];
            let Some(line) = frame.depth.checked_sub(flame.top).and_then(|row| lines.get_mut(row)) else {
                continue;
            };
            let function = &profile[frame.branch.node.function];
            let is_match = !self.search.is_empty() && function.label.contains(&self.search);
            let colours: &[u8] = match profile[function.module].level {
                _ if is_match => &[MATCH_COLOUR],
                _ if function.is_unresolved() => &UNNAMED_COLOURS,
                Level::Kernel => &KERNEL_COLOURS,
                _ => &USER_COLOURS,
            };
            let colour = colours[function.label.bytes().map(usize::from).sum::<usize>() % colours.len()];
            let style = match self.setup.colour {
                _ if placed.frame == flame.selected => Style::new().reversed().bold(),
                true => Style::new().fg(Color::Indexed(BLACK)).bg(Color::Indexed(colour)),
                false if is_match => Style::new().underlined().bold(),
                false => Style::new().underlined(),
            };
            let room = placed.columns.len().saturating_sub(1);
            let label = abridge(&printable(&node_label(profile, frame.branch.node, false)), room);
            line.push_span(" ".repeat(usize::from(placed.columns.start).saturating_sub(line.width())));
            line.push_span(Span::styled(format!("▏{}", padded(&label, room)), style));
        }
        [heading].into_iter().chain(lines).collect()
    }
}
