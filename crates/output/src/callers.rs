//! `report --callers`: the direct callers and callees of some functions.

use std::io::{self, Write};

use perfread_profile::{Edge, Node, View, Weight};

use crate::report::{Layout, preamble, totals};
use crate::text::{line_label, printable, push, push_percent, with_heat};

/// Writes a block for each matching function.
pub fn write(out: &mut dyn Write, view: &View, layout: &Layout) -> io::Result<()> {
    let profile = view.profile;
    let name = |Node { function, line }| {
        let function = &profile[function];
        let line = line.map_or(String::new(), |line| format!(" {}", line_label(profile, line)));
        printable(&format!("{}{line}  ({})", function.label, profile[function.module].name)).into_owned()
    };
    out.write_all(preamble(view, layout).as_bytes())?;
    for tree in &view.trees {
        let whole = view.whole(tree);
        let mut text = totals(&format!("event '{}'", view.event(tree).name), whole, layout);
        let is_shown = |weight: Weight| weight.percent_of(whole) >= layout.table.percent_limit;
        for found in view.neighbours(tree).into_iter().filter(|found| is_shown(found.total)) {
            let (total, own) = (found.total.percent_of(whole), found.own.percent_of(whole));
            push(
                &mut text,
                format_args!(
                    "{}: {total:.2}% total, {own:.2}% self\n",
                    name(Node { function: found.function, line: None })
                ),
            );
            for (title, edges) in [("Callers", &found.callers), ("Callees", &found.callees)] {
                if !edges.is_empty() {
                    push(&mut text, format_args!("    Of all  Of total  {title}\n"));
                }
                for &Edge { node, weight } in edges.iter().filter(|edge| is_shown(edge.weight)) {
                    for percent in [weight.percent_of(whole), weight.percent_of(found.total)] {
                        with_heat(&mut text, layout.colour, percent, |text| push_percent(text, percent, 10));
                    }
                    push(&mut text, format_args!("  {}\n", name(node)));
                }
            }
            text.push('\n');
            out.write_all(std::mem::take(&mut text).as_bytes())?;
        }
        out.write_all(text.as_bytes())?;
    }
    Ok(())
}
