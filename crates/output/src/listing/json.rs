//! Listings for programs.

use std::io::{self, Write};

use perfread_profile::{
    Cost, ListedInstruction, ListedLine, Listing, Piece, Profile, Region, SourceState, Subject, View,
};
use serde_json::{Value, json};

use super::Listings;

fn with_cost(mut object: Value, Cost { own, total }: Cost) -> Value {
    object["self_samples"] = own.samples.into();
    object["self_period"] = own.period.into();
    object["children_samples"] = total.samples.into();
    object["children_period"] = total.period.into();
    object
}

fn region(profile: &Profile, Region { source, lines }: &Region) -> Value {
    let line = |line: &ListedLine| {
        let inlined = line.inlined.map(|function| &*profile[function].label);
        with_cost(json!({"line": line.number, "text": line.text, "inlined": inlined}), line.cost)
    };
    let state = match source.state {
        SourceState::Verified => "verified",
        SourceState::Older => "older",
        SourceState::Unverified => "unverified",
        SourceState::Newer => "newer",
        SourceState::Changed => "changed",
        SourceState::Missing => "missing",
    };
    let found = source.found.as_ref().map(|path| path.to_string_lossy());
    json!({"file": source.path, "found": found, "source": state, "lines": lines.iter().map(line).collect::<Value>()})
}

fn instruction(instruction: &ListedInstruction) -> Value {
    let ListedInstruction { address, text, target, line, cost, taken, .. } = instruction;
    let taken = taken
        .iter()
        .map(|way| json!({"target": way.target, "count": way.count, "mispredicted": way.mispredicted}));
    let object = json!({
        // Many readers of JSON would round a kernel address.
        "address": format!("{address:#x}"),
        "text": text,
        "target": target,
        "file": line.as_ref().map(|line| &line.path),
        "line": line.as_ref().map(|line| line.number),
        "taken": taken.collect::<Value>(),
    });
    with_cost(object, *cost)
}

fn piece(piece: &Piece) -> Value {
    let instructions: Value = piece.instructions.iter().map(instruction).collect();
    json!({"symbol": piece.symbol, "inlined": piece.is_inlined, "instructions": instructions})
}

fn listing(profile: &Profile, listing: &Listing) -> Value {
    let subject = match listing.subject {
        Subject::File(file) => json!({"file": profile[file].path}),
        Subject::Function(function) => {
            let module = &profile[profile[function].module];
            json!({"symbol": *profile[function].label, "dso": module.name, "build_id": module.build_id})
        }
    };
    let mut object = with_cost(subject, listing.cost);
    object["without_line"] = with_cost(json!({}), listing.without_line);
    object["regions"] = listing.regions.iter().map(|it| region(profile, it)).collect();
    object["pieces"] = listing.pieces.iter().map(piece).collect();
    object
}

/// Writes the listings of every event, and the warnings, as one object.
pub fn write_json(
    out: &mut dyn Write,
    view: &View,
    events: &[Listings],
    warnings: &[String],
) -> io::Result<()> {
    let event = |Listings { tree, listings }: &Listings| {
        let whole = view.whole(tree);
        let mut object =
            json!({"name": view.event(tree).name, "samples": whole.samples, "period": whole.period});
        object["listings"] = listings.iter().map(|it| listing(view.profile, it)).collect();
        object
    };
    let mut document = json!({"events": [], "warnings": warnings});
    document["events"] = events.iter().map(event).collect();
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}
