//! Names that JIT compilers write to perf maps and jitdump files.

use std::borrow::Cow;

/// V8's `CodeKindToMarker`. A prime marks code specialised to one closure's context, and `o` code that replaces a
/// running loop.
const TIER_MARKERS: [&str; 8] = ["*'", "+'", "o*", "o+", "*", "+", "^", "~"];

/// The function that a V8 tier belongs to. Other names come back unchanged.
///
/// ```
/// use perfread_demangle::jit_function;
///
/// assert_eq!(jit_function("JS:~hot w.js:1:13"), "JS:hot w.js:1:13");
/// assert_eq!(jit_function("LazyCompile:*hot w.js:1:13"), "JS:hot w.js:1:13");
/// assert_eq!(jit_function("int W.hot(int)"), "int W.hot(int)");
/// ```
pub fn jit_function(name: &str) -> Cow<'_, str> {
    let merged = || {
        let (tag, code) = name.split_once(':')?;
        let tag = match tag {
            // Older versions tag a function by how it came to be compiled.
            "JS" | "LazyCompile" | "Function" | "InterpretedFunction" => "JS",
            "Eval" | "Script" => tag,
            _ => return None,
        };
        let function = match TIER_MARKERS.iter().find_map(|marker| code.strip_prefix(marker)) {
            Some(function) => function,
            None if code.starts_with(':') => return None,
            None => without_wasm_tier(code).unwrap_or(code),
        };
        Some([tag, ":", function].concat())
    };
    merged().map_or(Cow::Borrowed(name), Cow::Owned)
}

/// What comes before the line in a name that ends in `:LINE:COLUMN`, and the column.
fn around_line(name: &str) -> Option<(&str, &str)> {
    let (rest, column) = name.rsplit_once(':')?;
    let (start, line) = rest.rsplit_once(':')?;
    line.parse::<u32>().and(column.parse::<u32>()).is_ok().then_some((start, column))
}

/// A [`jit_function`] without what differs between runs of one source: a script's folder, or a Java class's address.
///
/// ```
/// use perfread_demangle::jit_without_place;
///
/// assert_eq!(jit_without_place("JS:GET /users /src/w.js:7:13"), "JS:GET /users w.js:7:13");
/// assert_eq!(jit_without_place("void W$$Lambda$3/0x00007f37dc001800.run()"), "void W$$Lambda$3.run()");
/// assert_eq!(jit_without_place("int W.hot(int)"), "int W.hot(int)");
/// ```
pub fn jit_without_place(name: &str) -> Cow<'_, str> {
    if let Some((function, location)) = name.rsplit_once(' ').filter(|_| around_line(name).is_some()) {
        return format!("{function} {}", location.rsplit('/').next().unwrap_or(location)).into();
    }
    let Some((start, rest)) = name.split_once("/0x") else { return name.into() };
    let after_address = |part| str::trim_start_matches(part, |letter: char| letter.is_ascii_hexdigit());
    [start].into_iter().chain(rest.split("/0x").map(after_address)).collect()
}

/// A script's function without its line, unless it is anonymous, and so has nothing else to be known by.
///
/// ```
/// use perfread_demangle::jit_without_line;
///
/// assert_eq!(jit_without_line("JS:hot /src/w.js:7:13"), "JS:hot /src/w.js::13");
/// assert_eq!(jit_without_line("JS: /src/w.js:7:13"), "JS: /src/w.js:7:13");
/// ```
pub fn jit_without_line(name: &str) -> Cow<'_, str> {
    let is_named = name.split_once(':').is_some_and(|(_, function)| !function.starts_with(' '));
    around_line(name)
        .filter(|_| is_named)
        .map_or(name.into(), |(start, column)| format!("{start}::{column}").into())
}

/// WebAssembly code is named `FUNCTION-INDEX-COMPILER`.
fn without_wasm_tier(code: &str) -> Option<&str> {
    let (function, compiler) = code.rsplit_once('-')?;
    let (_, index) = function.rsplit_once('-')?;
    (matches!(compiler, "liftoff" | "turbofan") && index.parse::<u32>().is_ok()).then_some(function)
}
