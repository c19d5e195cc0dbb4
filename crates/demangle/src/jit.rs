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

/// WebAssembly code is named `FUNCTION-INDEX-COMPILER`.
fn without_wasm_tier(code: &str) -> Option<&str> {
    let (function, compiler) = code.rsplit_once('-')?;
    let (_, index) = function.rsplit_once('-')?;
    (matches!(compiler, "liftoff" | "turbofan") && index.parse::<u32>().is_ok()).then_some(function)
}
