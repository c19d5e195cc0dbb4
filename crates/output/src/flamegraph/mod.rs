//! A flame graph as one SVG file, which is a finished picture without its script.

mod caption;
mod frames;
mod palette;
mod svg;

use std::io::{self, Write};

use perfread_profile::{CallTree, Order, View};

const DEFAULT_WIDTH: u32 = 1200;
/// Around the picture, and between its two parts.
const MARGIN: f64 = 12.0;

/// How to draw.
pub struct Options {
    /// The heading.
    pub title: String,
    /// The end of the stacks that is next to the root.
    pub order: Order,
    /// Whether the root is at the top.
    pub hangs: bool,
    /// In pixels. Without one, the script fits the picture to the window.
    pub width: Option<u32>,
    /// Frames of fewer pixels are left out. Without a number, the size of the graph decides.
    pub min_width: Option<f64>,
    /// Whether an input is damaged or unfinished.
    pub is_damaged: bool,
    /// Whether the profile has all recorded samples, which a share of lost ones needs.
    pub has_every_sample: bool,
}

impl Options {
    fn inner_width(&self) -> f64 {
        f64::from(self.width.unwrap_or(DEFAULT_WIDTH)) - 2.0 * MARGIN
    }
}

/// Draws a tree, if there is one, coloured by its change since the base that comes with it.
pub fn write(
    out: &mut dyn Write,
    view: &View,
    trees: Option<(&CallTree, Option<&CallTree>)>,
    options: &Options,
) -> io::Result<()> {
    let (tree, base) = trees.unzip();
    let base = base.flatten();
    let parts = tree.map_or_else(Vec::new, |tree| frames::parts(view, tree, base, options));
    let caption = caption::lines(view, tree, base, &parts, options);
    svg::write(out, view, &parts, &caption, options)
}
