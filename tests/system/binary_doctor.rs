//! `perfread doctor --binary` on programs whose functions and variables can be counted by reading them.

use serde_json::{Value, json};

use crate::support::Sandbox;

const C_COMPILERS: [&str; 2] = ["gcc", "clang"];
const ALL_COMPILERS: [&str; 4] = ["gcc", "clang", "g++ -x c++", "clang++ -x c++"];
const LEVELS: [&str; 2] = ["-O0", "-O2"];
const CHECKS: [&str; 6] = ["symbols", "unwind", "frame_pointers", "lines", "functions", "variables"];

/// The callers pass what the optimiser cannot know and that is no variable, so that `foo` keeps some code.
const STATICS: [(&str, &str); 2] = [
    (
        "a.c",
        "int rand(void);\nstatic int foo(int a) { return a * a + 1; }\nint boo(void) { return foo(rand()); }",
    ),
    (
        "b.c",
        "int rand(void);\nstatic int foo(int a) { return a * a + 2; }\nint bar(void) { return foo(rand()); }",
    ),
];
/// Four functions and four variables: `a`, `square`, `calls` and `limit`.
const HEADER: [(&str, &str); 4] = [
    (
        "common.h",
        "int rand(void);\nextern int calls;\nstatic volatile int limit = 9;\n\
         static inline int foo(int a) { int square = a * a; calls++; return square % limit; }",
    ),
    ("x/a.c", "#include \"../common.h\"\nint calls;\nint one(void) { return foo(rand()); }"),
    ("y/b.c", "#include \"../common.h\"\nint two(void) { return foo(rand()) + foo(rand()); }"),
    ("c.c", "#include \"common.h\"\nint (*three(void))(int) { return foo; }"),
];
const HEADER_UNITS: &str = "x/a.c y/b.c c.c";

fn sandbox_with(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

/// Also checks that no share is above 100%.
#[track_caller]
fn examine(sandbox: &Sandbox, arguments: &str) -> Value {
    let outcome = sandbox.perfread(&format!("doctor --format json --binary {arguments}")).success();
    let document: Value = serde_json::from_str(&outcome.stdout).unwrap();
    for check in CHECKS.map(|check| &document[check]) {
        let part = check["covered"].as_u64().or(check["with_location"].as_u64());
        assert!(part <= check["total"].as_u64(), "{document:#}");
    }
    document
}

fn library(sandbox: &Sandbox, compiler_command: &str) -> Value {
    sandbox.run(&format!("{compiler_command} -shared -fPIC -o lib.so"));
    examine(sandbox, "lib.so")
}

/// The functions and the variables, each with those that have a location.
fn counts(document: &Value) -> [u64; 4] {
    let count = |check: &str, field: &str| document[check][field].as_u64().unwrap();
    let [functions, variables] =
        ["functions", "variables"].map(|it| [count(it, "total"), count(it, "with_location")]);
    [functions[0], functions[1], variables[0], variables[1]]
}

fn mended(document: &Value) -> Vec<&'static str> {
    CHECKS.into_iter().filter(|check| document[check]["remedy"].is_string()).collect()
}

fn builds(compilers: &[&'static str]) -> impl Iterator<Item = String> {
    compilers.iter().flat_map(|compiler| LEVELS.map(|level| format!("{compiler} -g {level}")))
}

#[test]
#[ignore = "needs gcc, clang and llvm-dwarfdump"]
fn statics_of_one_name_are_different_functions() {
    let sandbox = sandbox_with(&STATICS);
    for build in builds(&ALL_COMPILERS) {
        assert_eq!(counts(&library(&sandbox, &format!("{build} a.c b.c"))), [4, 4, 2, 2], "{build}");
        let peer: Value = serde_json::from_str(&sandbox.run("llvm-dwarfdump --statistics lib.so")).unwrap();
        assert_eq!([&peer["#functions"], &peer["#unique source variables"]], [4, 2], "{build}");
    }
}

#[test]
#[ignore = "needs gcc and clang"]
fn what_a_header_defines_counts_once() {
    let sandbox = sandbox_with(&HEADER);
    for build in builds(&ALL_COMPILERS) {
        let document = library(&sandbox, &format!("{build} {HEADER_UNITS}"));
        assert_eq!(counts(&document), [4, 4, 4, 4], "{build}");
        let kinds = ["globals", "parameters", "locals"].map(|kind| &document["variables"][kind]["total"]);
        assert_eq!(kinds, [2, 1, 1], "{build}");
    }
}

#[test]
#[ignore = "needs gcc and clang"]
fn variables_of_one_name_differ_by_file_function_and_scope() {
    let scopes = "void use(int *);\nstatic int n;\n\
        void f(int i) { use(&i); use(&n); { int i = 1; use(&i); { int i = 2; use(&i); } } { static int i; use(&i); } }";
    let other = "void use(int *);\nstatic int n;\nvoid g(int i) { extern int elsewhere; use(&i); use(&n); use(&elsewhere); }";
    let sandbox = sandbox_with(&[("a.c", scopes), ("b.c", other)]);
    for build in builds(&ALL_COMPILERS) {
        assert_eq!(counts(&library(&sandbox, &format!("{build} a.c b.c"))), [2, 2, 7, 7], "{build}");
    }
}

#[test]
#[ignore = "needs g++ and clang++"]
fn overloads_and_instances_differ_and_constructor_variants_do_not() {
    // Six functions; `this`, `start`, two `value`s and two `x`s.
    let header = "int rand();\nstruct Counter { int n; Counter(int start); int never_defined(int a); };\n\
        template <class T> T twice(T value) { return value * value; }";
    let first = "#include \"c.h\"\nCounter::Counter(int start) { n = start; }\n\
        int f(int x) { return twice(x); }\ndouble f(double x) { return twice(x); }";
    let second = "#include \"c.h\"\nint g() { return twice(rand()); }";
    let sandbox = sandbox_with(&[("c.h", header), ("a.cc", first), ("b.cc", second)]);
    for build in builds(&["g++", "clang++"]) {
        assert_eq!(counts(&library(&sandbox, &format!("{build} a.cc b.cc"))), [6, 6, 6, 6], "{build}");
    }
}

#[test]
#[ignore = "needs a linker for rustc"]
fn rust_counts_modules_apart_and_copies_in_two_crates_once() {
    // Two `foo`s, `shared<u32>` and three callers; `a` twice, `x` twice, `value` and `pick`.
    let base = r#"#![no_std]
        unsafe extern "C" { pub safe fn rand() -> u32; }
        #[inline] pub fn shared<T: Copy>(value: T, pick: extern "C" fn(T) -> T) -> T { pick(value) }
        unsafe extern "C" { pub safe fn pick(value: u32) -> u32; }
        #[unsafe(no_mangle)] pub fn first() -> u32 { shared(rand(), pick) ^ 1 }"#;
    let top = r#"#![no_std]
        mod a { pub fn foo(a: u32) -> u32 { let x = base::pick(a); let x = base::pick(x); base::pick(x) ^ 3 } }
        mod b { pub fn foo(a: u32) -> u32 { base::shared(a, base::pick) ^ 5 } }
        #[unsafe(no_mangle)] pub fn boo() -> u32 { a::foo(base::rand()) }
        #[unsafe(no_mangle)] pub fn bar() -> u32 { b::foo(base::rand()) }"#;
    let sandbox = sandbox_with(&[("base.rs", base), ("top.rs", top)]);
    for options in ["opt-level=0", "opt-level=2"] {
        let rustc =
            format!("-g -C {options} -C panic=abort --edition 2024 --crate-type rlib --emit obj,link");
        for unit in ["base.rs", "top.rs --extern base=libbase.rlib"] {
            // The sandbox's home folder has no toolchain.
            let mut command = std::process::Command::new("rustc");
            command.current_dir(sandbox.path(".")).args(format!("{rustc} {unit}").split(' '));
            crate::support::Outcome::of(&mut command).success();
        }
        let [functions, located, variables, _] = counts(&library(&sandbox, "gcc base.o top.o"));
        assert_eq!([functions, located, variables], [6, 6, 6], "{options}");
    }
}

#[test]
#[ignore = "needs gcc, clang, lld, dwz and llvm-dwp"]
fn the_counts_are_the_same_wherever_the_dwarf_is() {
    let sandbox = sandbox_with(&HEADER);
    let assert_whole = |arguments: &str, what: &str| {
        let document = examine(&sandbox, arguments);
        assert_eq!((counts(&document), &document["warnings"]), ([4; 4], &json!([])), "{what}");
        assert!(!mended(&document).contains(&"lines"), "{what}");
    };
    for build in builds(&C_COMPILERS) {
        let lto = if build.starts_with("gcc") { "-flto" } else { "-flto -fuse-ld=lld" };
        for flags in ["-gdwarf-4", "-gz", lto, "-gdwarf-4 -gsplit-dwarf", "-gsplit-dwarf"] {
            sandbox.run(&format!("{build} {flags} -fPIC -c {HEADER_UNITS}"));
            sandbox.run(&format!("{build} {flags} -shared a.o b.o c.o -o lib.so"));
            assert_whole("lib.so", &format!("{build} {flags}"));
        }
    }
    sandbox.run("llvm-dwp a.dwo b.dwo c.dwo -o package");
    sandbox.run("rm a.dwo b.dwo");
    let document = examine(&sandbox, "lib.so");
    assert!(document["warnings"][0].as_str().unwrap().contains("for 2 of its units"));
    assert!(document["functions"]["remedy"].as_str().unwrap().contains("--debug-dir"));
    sandbox.run("mv package lib.so.dwp");
    assert_whole("lib.so", "a package");

    // The supplement also holds what two other libraries share.
    let others: String = (0..20)
        .map(|n| {
            format!(
                "static inline int h{n}(int a) {{ return a * a; }} int k{n}(int b) {{ return h{n}(b); }}\n"
            )
        })
        .collect();
    sandbox.write("other.c", others);
    // dwz leaves a file alone that would not shrink.
    let types = "-include stdio.h -fno-eliminate-unused-debug-types";
    for (name, units) in [("lib", HEADER_UNITS), ("twin", HEADER_UNITS), ("o1", "other.c"), ("o2", "other.c")]
    {
        sandbox.run(&format!("gcc -g -O2 -shared -fPIC {types} {units} -o {name}.so"));
    }
    sandbox.run("dwz -m common.debug lib.so twin.so o1.so o2.so");
    assert_whole("lib.so", "dwz");
    sandbox.run("objcopy --only-keep-debug lib.so lib.debug");
    sandbox.run("objcopy --strip-all --add-gnu-debuglink=lib.debug lib.so");
    assert_whole("lib.so", "a debug file");
    let alone = examine(&sandbox, "lib.debug");
    assert_eq!((counts(&alone), &alone["unwind"]), ([4; 4], &Value::Null));
    sandbox.run("rm common.debug");
    assert!(examine(&sandbox, "lib.so")["warnings"][0].as_str().unwrap().contains("dwz"));
}

#[test]
#[ignore = "needs gcc, clang and lld"]
fn what_the_linker_discards_has_no_code_and_no_location() {
    // Long enough for its lines, which start at address 0, to reach over the code that is kept.
    let dead = format!("volatile int unused;\nvoid dead(int a) {{ {} }}", "unused += a;\n".repeat(2000));
    let sandbox = sandbox_with(&[
        ("dead.c", &dead),
        ("main.c", "int main(void) { return 0; }"),
        ("kept.c", "void kept(void) {}"),
    ]);
    for (compiler, linker) in [("gcc", "bfd"), ("gcc", "gold"), ("clang", "lld")] {
        sandbox.run(&format!("{compiler} -c main.c"));
        let flags = "-g -ffunction-sections -fdata-sections -Wl,--gc-sections,-u,kept";
        sandbox.run(&format!("{compiler} {flags} -fuse-ld={linker} main.o dead.c kept.c -o program"));
        let document = examine(&sandbox, "program");
        assert_eq!(document["functions"]["with_code"], 1, "{linker}");
        assert_eq!(document["variables"]["with_location"], 0, "{linker}");
        assert_eq!(document["lines"]["covered"], size_of(&sandbox, "kept"), "{linker}");
    }
}

fn size_of(sandbox: &Sandbox, function: &str) -> u64 {
    let symbols = sandbox.run("nm -S program");
    let line = symbols.lines().find(|line| line.ends_with(&format!(" {function}"))).unwrap();
    u64::from_str_radix(line.split(' ').nth(1).unwrap(), 16).unwrap()
}

#[test]
#[ignore = "needs gcc and clang"]
fn each_missing_flag_lowers_its_own_share_and_is_named() {
    let source = "void use(int *);\nint f(int a) { use(&a); return a; }\nint main(void) { return f(1) + f(2); }\n\
        __attribute__((weak)) void use(int *p) { ++*p; }";
    let sandbox = sandbox_with(&[("a.c", source)]);
    let build = |command: &str| {
        sandbox.run(&format!("{command} a.c -o program"));
        examine(&sandbox, "program")
    };
    for compiler in C_COMPILERS {
        let good = format!("{compiler} -O2 -fno-omit-frame-pointer");
        let document = build(&format!("{good} -g"));
        assert_eq!(mended(&document), [""; 0], "{compiler}");
        let bytes: u64 = ["f", "main", "use"].map(|function| size_of(&sandbox, function)).iter().sum();
        let count = |check: &str, field: &str| document[check][field].as_u64().unwrap_or(0);
        for check in ["symbols", "unwind", "lines"] {
            assert_eq!(
                [count(check, "covered") + count(check, "on_line_zero"), count(check, "total")],
                [bytes; 2],
                "{compiler} {check}"
            );
        }
        for (flags, low, remedy) in [
            ("-g -fomit-frame-pointer", &["frame_pointers"][..], "-fno-omit-frame-pointer"),
            ("", &["lines", "functions", "variables"], "-g"),
            ("-s", &["symbols", "lines", "functions", "variables"], "strip"),
            (
                "-fno-asynchronous-unwind-tables",
                &["unwind", "lines", "functions", "variables"],
                "-fasynchronous-unwind-tables",
            ),
        ] {
            let document = build(&format!("{good} {flags}"));
            assert_eq!(mended(&document), low, "{compiler} {flags}");
            assert_eq!(document[low[0]]["covered"], 0, "{compiler} {flags}");
            assert!(document[low[0]]["remedy"].as_str().unwrap().contains(remedy), "{compiler} {flags}");
        }
        assert!(mended(&build(&format!("{good} -g1"))).ends_with(&["variables"]), "{compiler}");
        // The rules are then in `.debug_frame`.
        assert_eq!(
            mended(&build(&format!("{good} -g -fno-asynchronous-unwind-tables"))),
            [""; 0],
            "{compiler}"
        );
    }
    // Two functions make a frame; the third is a leaf.
    for (flag, expected) in
        [("-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer", [3, 3]), ("-fomit-frame-pointer", [0, 2])]
    {
        let document = library(
            &sandbox,
            &format!("clang --target=aarch64-linux-gnu -fuse-ld=lld -nostdlib -g -O2 {flag} a.c"),
        );
        assert_eq!(
            [&document["frame_pointers"]["covered"], &document["frame_pointers"]["total"]],
            expected,
            "{flag}"
        );
    }
}

#[test]
#[ignore = "needs Go"]
fn go_functions_have_locations_and_remedies_are_gos_flags() {
    let build = |declarations: &str, body: &str, flags: &str| {
        let sandbox =
            sandbox_with(&[("a.go", &format!("package main\n{declarations}\nfunc main() {{ {body} }}"))]);
        sandbox.run(&format!("go build {flags} -o program a.go"));
        examine(&sandbox, "program")
    };
    let empty = build("", "println(1)", "");
    let [functions, located, variables, _] = counts(&empty);
    assert!(located * 100 >= functions * 99, "{empty:#}");
    assert_eq!(mended(&empty), [""; 0]);

    // Two functions, of which one is only inlined, and three variables. The results have no names.
    let declarations = "var calls int\nfunc twice(a int) int { calls++; return 2 * a }\n\
                        //go:noinline\nfunc outer(b int) int { return twice(b) + calls }";
    let [more_functions, more_located, more_variables, _] =
        counts(&build(declarations, "println(outer(1))", ""));
    assert_eq!([more_functions - functions, more_located - located, more_variables - variables], [2, 2, 3]);

    for (flags, skipped) in [("-ldflags=-w", 1), ("-ldflags=-s", 0)] {
        let document = build("", "", flags);
        assert_eq!(mended(&document), ["symbols", "unwind", "lines", "functions", "variables"][skipped..]);
        for check in mended(&document) {
            assert!(document[check]["remedy"].as_str().unwrap().contains("-ldflags"), "{document:#}");
        }
    }
}
