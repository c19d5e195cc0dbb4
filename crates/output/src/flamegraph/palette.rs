//! Colours: by the kind of code and its name, or by change.

use perfread_demangle::Language;
use perfread_profile::{FunctionKind, Level, Profile};

use super::frames::{Frame, NEW, Part, Subject};

/// A family of colours, in the order of the legend.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Family {
    Ocaml,
    Rust,
    Cpp,
    Other,
    Generated,
    Kernel,
    Unnamed,
    Missing,
    Grew,
    Shrank,
    Steady,
    Vanished,
    Narrow,
    Root,
}

impl Family {
    /// Its name in the legend, and its hue, saturation and lightness.
    fn definition(self) -> (Option<&'static str>, [f64; 3]) {
        match self {
            Self::Ocaml => (Some("OCaml"), [38.0, 0.95, 0.64]),
            Self::Rust => (Some("Rust"), [27.0, 0.93, 0.67]),
            Self::Cpp => (Some("C++"), [48.0, 0.8, 0.67]),
            Self::Other => (Some("C and others"), [8.0, 0.85, 0.74]),
            Self::Generated => (Some("JIT"), [115.0, 0.48, 0.67]),
            Self::Kernel => (Some("kernel"), [205.0, 0.75, 0.71]),
            Self::Unnamed => (Some("no name"), [30.0, 0.1, 0.76]),
            Self::Missing => (Some("missing frames"), [220.0, 0.12, 0.7]),
            Self::Grew => (Some("share grew"), [4.0, 0.9, 0.68]),
            Self::Shrank => (Some("share shrank"), [212.0, 0.85, 0.68]),
            Self::Steady => (Some("within noise"), [40.0, 0.1, 0.84]),
            Self::Vanished => (Some("vanished"), [172.0, 0.5, 0.62]),
            Self::Narrow => (Some("narrow frames"), [220.0, 0.2, 0.94]),
            Self::Root => (None, [220.0, 0.16, 0.87]),
        }
    }

    pub fn legend(self) -> Option<(&'static str, String)> {
        let (name, colour) = self.definition();
        Some((name?, hexadecimal(colour)))
    }

    fn of(profile: &Profile, subject: Subject) -> Self {
        let node = match subject {
            Subject::Code(node) => node,
            Subject::Narrow => return Self::Narrow,
            _ => return Self::Root,
        };
        let function = &profile[node.function];
        let module = &profile[function.module];
        match function.language {
            _ if function.kind == FunctionKind::Marker => Self::Missing,
            _ if !matches!(module.level, Level::User | Level::GuestUser) => Self::Kernel,
            _ if function.is_unresolved() => Self::Unnamed,
            _ if module.is_jit() => Self::Generated,
            Some(Language::Ocaml) => Self::Ocaml,
            Some(Language::Rust) => Self::Rust,
            Some(Language::Cpp) => Self::Cpp,
            None => Self::Other,
        }
    }
}

fn hexadecimal([hue, saturation, lightness]: [f64; 3]) -> String {
    let reach = saturation * lightness.min(1.0 - lightness);
    let [red, green, blue] = [0.0, 8.0, 4.0].map(|start: f64| {
        let turn = (start + hue / 30.0).rem_euclid(12.0);
        (255.0 * (lightness - reach * (turn - 3.0).min(9.0 - turn).clamp(-1.0, 1.0))).round() as u8
    });
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// A colour that depends only on the code. Digits do not count, since rebuilds change stamps and lines.
pub(super) fn by_name(profile: &Profile, subject: Subject) -> (Family, String) {
    let family = Family::of(profile, subject);
    let [hue, saturation, lightness] = family.definition().1;
    let Subject::Code(node) = subject else { return (family, hexadecimal([hue, saturation, lightness])) };
    let letters = profile[node.function].plain_label().bytes().filter(|byte| !byte.is_ascii_digit());
    // FNV-1a, which unlike a hash table's hasher is the same in every run.
    let hash = letters.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let [turn, shade, ..] = hash.to_le_bytes().map(|byte| f64::from(byte) / 255.0 - 0.5);
    (family, hexadecimal([hue + 11.0 * turn, saturation, lightness + 0.12 * shade]))
}

/// The points by which a frame's share changed beyond doubt; 0 if that may be noise.
pub(super) fn change(part: &Part, frame: &Frame) -> f64 {
    part.shift(frame).filter(|shift| !shift.is_noise()).map_or(0.0, |shift| shift.delta())
}

/// The colour is deepest for a change of `largest` points.
pub(super) fn by_change(part: &Part, frame: &Frame, largest: f64) -> (Family, String) {
    let change = if part.is_of_vanished() { 0.0 } else { change(part, frame) };
    let family = match change {
        _ if frame.subject == Subject::Narrow => Family::Narrow,
        _ if frame.sides[NEW].period == 0 => Family::Vanished,
        _ if part.is_of_vanished() => Family::Root,
        0.0 => Family::Steady,
        ..0.0 => Family::Shrank,
        _ => Family::Grew,
    };
    let [hue, saturation, lightness] = family.definition().1;
    let paleness = if change == 0.0 { 0.0 } else { 0.22 * (1.0 - (change.abs() / largest).sqrt()) };
    (family, hexadecimal([hue, saturation, lightness + paleness]))
}
