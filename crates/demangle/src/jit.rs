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

/// The name of a [`jit_function`] without what another run or an edit changes: the folder and line of a script's
/// function, and the address of a hidden Java class.
///
/// ```
/// use perfread_demangle::jit_match_key;
///
/// assert_eq!(jit_match_key("JS:hot /src/w.js:7:13"), "JS:hot w.js::13");
/// assert_eq!(jit_match_key("void W$$Lambda$3/0x00007f37dc001800.run()"), "void W$$Lambda$3.run()");
/// assert_eq!(jit_match_key("int W.hot(int)"), "int W.hot(int)");
/// ```
pub fn jit_match_key(name: &str) -> Cow<'_, str> {
    let of_script = || {
        let (rest, column) = name.rsplit_once(':')?;
        let (rest, line) = rest.rsplit_once(':')?;
        line.parse::<u32>().and(column.parse::<u32>()).ok()?;
        let (function, file) = match rest.split_once('/') {
            Some((start, path)) => (start.rsplit_once(' ')?.0, path.rsplit('/').next()?),
            None => rest.rsplit_once(' ')?,
        };
        Some(format!("{function} {file}::{column}"))
    };
    let of_class = || {
        let mut parts = name.split("/0x");
        let start = parts.next().filter(|start| start.len() < name.len())?;
        let after_address = |part| str::trim_start_matches(part, |letter: char| letter.is_ascii_hexdigit());
        Some([start].into_iter().chain(parts.map(after_address)).collect())
    };
    of_script().or_else(of_class).map_or(Cow::Borrowed(name), Cow::Owned)
}

/// WebAssembly code is named `FUNCTION-INDEX-COMPILER`.
fn without_wasm_tier(code: &str) -> Option<&str> {
    let (function, compiler) = code.rsplit_once('-')?;
    let (_, index) = function.rsplit_once('-')?;
    (matches!(compiler, "liftoff" | "turbofan") && index.parse::<u32>().is_ok()).then_some(function)
}
