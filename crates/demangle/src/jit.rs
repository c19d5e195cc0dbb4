//! Names that JIT compilers write to perf maps and jitdump files.

use std::borrow::Cow;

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
        let function = match code.strip_prefix(['~', '^', '+', '*']) {
            // A prime marks code specialised to one closure's context.
            Some(function) => function.strip_prefix('\'').unwrap_or(function),
            None if code.starts_with(':') => return None,
            None => code,
        };
        Some([tag, ":", function].concat())
    };
    merged().map_or(Cow::Borrowed(name), Cow::Owned)
}
