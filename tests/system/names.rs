//! One row per source function, under a label that tells it from the others, with real compilers.

use crate::support::{Counts, Profile};
use crate::workshop::{AS_PERF, DWARF, RUST_COMPILERS, Workshop};

const PIECES: [(&str, u32); 4] = [("split", 40), ("specialised", 20), ("versioned", 20), ("parallel", 20)];
const STATICS: &str = "-O2 -g -I. statics.c x/util.c y/util.c";

#[test]
#[ignore = "needs perf and compilers"]
fn gccs_parts_clones_and_versions_add_up() {
    let workshop = Workshop::build("gcc -O3 -g -fopenmp pieces.c");
    workshop.assert_has_symbols(&[
        "split.cold",
        "specialised.constprop.0",
        "versioned.avx2",
        "parallel._omp_fn.0",
    ]);
    let profile = workshop.record(DWARF);
    profile.functions("").assert_shares(&PIECES);
    profile.functions(AS_PERF).assert_shares(&[
        ("split", 20),
        ("split.cold", 20),
        ("parallel._omp_fn.0", 20),
    ]);

    workshop.sandbox.run("strip --strip-debug program");
    profile.functions("").assert_shares(&PIECES);
}

#[test]
#[ignore = "needs perf and compilers"]
fn clangs_parts_and_versions_add_up() {
    for (flags, symbol) in [("", "versioned.avx2."), ("-fbasic-block-sections=all", "split.__part.")] {
        let workshop = Workshop::build(&format!("clang -O2 -g -fuse-ld=lld {flags} pieces.c"));
        workshop.assert_has_symbols(&[symbol]);
        workshop.record(DWARF).functions("").assert_shares(&PIECES);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn versions_with_a_body_each_stay_apart() {
    for flags in ["", "-gz"] {
        let functions =
            Workshop::build(&format!("g++ -O2 -g {flags} versions.cc")).record(DWARF).functions("");
        functions.assert_shares(&[("pick [versions.cc:9]", 75), ("pick [versions.cc:10]", 25)]);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn statics_of_one_name_stay_apart_and_copies_of_a_header_function_add_up() {
    let compilers = [
        "gcc",
        "gcc -gz",
        "gcc -gz -flto -fno-ipa-icf",
        "gcc -flto -flto-partition=max -fno-ipa-icf",
        "clang -fuse-ld=lld -flto=thin",
        "clang -fuse-ld=lld -flto",
    ];
    for compiler in compilers {
        let profile = Workshop::build(&format!("{compiler} {STATICS}")).record(DWARF);
        let expected = [("helper [x/util.c:2]", 50), ("mix", 33), ("helper [y/util.c:3]", 17)];
        profile.functions("").assert_shares(&expected);
        profile.table("").self_by("symbol").assert_shares(&expected);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn unique_linkage_names_never_merge_and_show_their_unit() {
    let workshop = Workshop::build(&format!("clang -fuse-ld=lld -funique-internal-linkage-names {STATICS}"));
    workshop.assert_has_symbols(&[".__uniq."]);
    let functions = workshop.record(DWARF).functions("");
    functions.assert_one_with(&["mix", "x/util.c"], 17);
    functions.assert_one_with(&["mix", "y/util.c"], 17);
    functions.assert_one_with(&["helper", "x/util.c"], 50);
    assert_eq!(functions.containing("__uniq"), []);
}

#[test]
#[ignore = "needs perf and compilers"]
fn cxx_overloads_and_instances_stay_apart_and_a_coroutine_is_one_function() {
    for compiler in ["g++", "clang++"] {
        let profile = Workshop::build(&format!("{compiler} -std=c++20 -O2 -g overloads.cc")).record(DWARF);
        let functions = profile.functions("");
        functions.assert_shares(&[
            ("shapes::area(int)", 30),
            ("shapes::area(double)", 10),
            ("shapes::alone", 10),
            ("shapes::scale<int>", 10),
            ("shapes::scale<float>", 10),
            ("produce", 10),
        ]);
        functions.assert_one_with(&["shapes::Grid::cell", "const"], 10);
        assert_eq!(functions.containing("shapes::Grid::cell").names().len(), 2);
        profile.functions("--short-names").assert_one_with(&["shapes::scale"], 20);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn clones_in_several_units_add_up_only_if_they_are_one_function() {
    let workshop = Workshop::new();
    let (keep, body) = ("__attribute__((noinline))", "(int time, int *unused) { SPIN(time); return {}; }");
    workshop
        .sandbox
        .write("grid.h", format!("#include \"spin.h\"\nstruct Grid {{ {keep} int fill{body} }};"));
    for (unit, time) in [("a", 150), ("b", 50)] {
        // Its return type makes `own` local, and its name does not show that.
        let own = format!("namespace {{ struct Result {{}}; }} {keep} Result own{body}");
        let calls = format!("Grid().fill(100, 0); if (both) own({time}, 0);");
        let text = format!("#include \"grid.h\"\n{own}\nvoid {unit}(bool both) {{ {calls} }}");
        workshop.sandbox.write(&format!("{unit}.cc"), text);
    }
    workshop
        .sandbox
        .write("both.cc", "void a(bool), b(bool);\nint main(int n, char **) { a(n > 1); b(n > 1); }");
    for flags in ["-g", "-g -gz", "-gdwarf-4 -gz"] {
        workshop.rebuild(&format!("g++ -O3 {flags} -fno-ipa-icf a.cc b.cc both.cc"));
        let symbols = workshop.sandbox.run("nm program");
        for clone in [" t _ZN4Grid4fillEiPi.", " t _Z3owniPi."] {
            assert_eq!(symbols.matches(clone).count(), 2, "{symbols}");
        }
        let with_own = [("Grid::fill", 50), ("own [a.cc:2]", 38), ("own [b.cc:2]", 12)];
        for (command, expected) in [("./program", &[("Grid::fill", 100)][..]), ("./program own", &with_own)] {
            let profile = workshop.record_command(DWARF, command);
            profile.functions("").assert_shares(expected);
            profile.table("").self_by("symbol").assert_shares(expected);
        }
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn namesakes_stay_apart_although_their_line_tables_open_alike() {
    let helper =
        |time| format!("static __attribute__((noinline)) void helper(int *unused) {{ SPIN({time}); }}");
    let workshop = Workshop::new();
    let write = |name, text: &str| workshop.sandbox.write(name, format!("#include \"spin.h\"\n{text}"));
    write("both.c", "void a(int), b(int);\nint main(int n, char **v) { a(n); b(n); }");

    // The last row of `die` has no code, so it lies at the start of `helper`.
    write(
        "die.h",
        "static NOINLINE void die(void) {\n__asm__ volatile(\"ud2\");\n__builtin_unreachable(); }",
    );
    for (file, unit, time) in [("a.c", "a", 150), ("b.c", "b", 50)] {
        let caller = format!("void {unit}(int n) {{ if (n > 1) die(); helper(0); }}");
        write(file, &format!("#include \"die.h\"\n{}\n{caller}", helper(time)));
    }
    workshop.rebuild("gcc -Os -fno-toplevel-reorder -g -gz a.c b.c both.c");
    workshop.record(DWARF).functions("").assert_shares(&[("helper [a.c:3]", 75), ("helper [b.c:3]", 25)]);

    // One unit gets a clone of each, and their names differ only in its number.
    write("two.h", &format!("#ifdef SLOW\n{}\n#else\n{}\n#endif", helper(150), helper(50)));
    write("a.c", "#define SLOW\n#include \"two.h\"\nvoid a(int n) { helper(0); }");
    write("b.c", "#include \"two.h\"\nvoid b(int n) { helper(0); }");
    workshop.rebuild("gcc -O2 -flto -g -gz a.c b.c both.c");
    workshop.record(DWARF).functions("").assert_shares(&[("helper [two.h:3]", 75), ("helper [two.h:5]", 25)]);

    // Each unit declares its own, and they include one body.
    workshop.sandbox.write("body.h", "{ SPIN(TIME); }");
    for (compiler, scope, before, after) in [
        ("gcc", "", "static", ""),
        ("g++ -x c++", "", "static", ""),
        ("g++ -x c++", "n::", "namespace n { static", "} using namespace n;"),
        ("g++ -x c++", "(anonymous namespace)::", "namespace {", "}"),
    ] {
        for (file, unit, time) in [("a.c", "a", 150), ("b.c", "b", 50)] {
            let helper = format!("{before} NOINLINE void helper(void)\n#include \"body.h\"\n{after}");
            write(file, &format!("#define TIME {time}\n{helper} void {unit}(int n) {{ helper(); }}"));
        }
        workshop.rebuild(&format!("{compiler} -O2 -g -gz a.c b.c both.c"));
        let [a, b] = ["a", "b"].map(|unit| format!("{scope}helper [{unit}.c:3]"));
        workshop.record(DWARF).functions("").assert_shares(&[(&a, 75), (&b, 25)]);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn of_overloads_inlined_at_one_address_the_first_in_a_script_has_the_plain_label() {
    let workshop = Workshop::new();
    let inline = "inline __attribute__((always_inline)) void";
    let overloads = format!("{inline} step(int time) {{ SPIN(time); }}\n{inline} step() {{ step(50); }}");
    workshop
        .sandbox
        .write("nested.cc", format!("#include \"spin.h\"\n{overloads}\nint main() {{ step(); }}"));
    workshop.rebuild("g++ -O2 -g nested.cc");
    let script = workshop.record(DWARF).subcommand("script", "-F ip,sym").success().stdout;
    let steps = script.split_whitespace().filter(|word| word.starts_with("step"));
    assert_eq!(steps.take(2).collect::<Vec<_>>(), ["step", "step()"]);
}

#[test]
#[ignore = "needs perf and compilers"]
fn rust_instances_and_closures_stay_apart_in_both_manglings() {
    for rustc in RUST_COMPILERS {
        let profile = Workshop::build(&format!("{rustc} -O -g generics.rs")).record(DWARF);
        let functions = profile.functions("");
        functions.assert_one_with(&["generics::convert", "<u8>"], 50);
        functions.assert_one_with(&["generics::convert", "<u64>"], 17);
        assert_eq!(
            functions.containing("generics::main::").names().len(),
            2,
            "two closures in {functions:#?}"
        );
        profile.functions("--short-names").assert_one_with(&["generics::convert"], 67);
        profile
            .stacks("")
            .assert_share_of(|stack| stack.starts_with("_start;") && stack.contains(";generics::main;"), 100);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn the_copies_that_two_crates_make_of_a_rust_instance_add_up() {
    for rustc in RUST_COMPILERS {
        let rustc = format!("{rustc} -O -g");
        let workshop = Workshop::new();
        workshop.sandbox.run(&format!("{rustc} --crate-type rlib shared_generic.rs"));
        workshop.rebuild(&format!("{rustc} --extern shared_generic=libshared_generic.rlib generic_user.rs"));
        let stacks = workshop.record(DWARF).stacks("");
        let frames =
            stacks.iter().flat_map(|(stack, count)| stack.split(';').map(move |frame| (frame, count)));
        let instances = frames.collect::<Counts>().containing("shared_generic::spin");
        instances.assert_one_with(&["<u8>"], 67);
        instances.assert_one_with(&["<u64>"], 33);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn folded_code_never_blames_a_function_that_did_not_run() {
    let workshop = Workshop::build("clang -O2 -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all folded.c");
    let with_callers = workshop.record(DWARF);
    with_callers.table("").self_by("symbol").assert_shares(&[("tokenize", 75), ("compress", 25)]);
    with_callers.subcommand("export", "--format pprof -o saved.pb.gz").success();
    with_callers.functions("-i saved.pb.gz").assert_shares(&[("tokenize", 75), ("compress", 25)]);
    for inputs in ["perf.data saved.pb.gz", "saved.pb.gz perf.data"] {
        let changes = workshop.sandbox.perfread(&format!("diff {inputs}")).success().stdout;
        assert!(changes.contains("tokenize") && !changes.contains("never_called"), "{changes}");
    }

    let callers_unknown = workshop.record("--all-user").functions("");
    callers_unknown.assert_one_with(&["tokenize", "compress", "never_called", " | "], 100);
}

/// Programs of several units, in which `left` and `right` have equal bodies.
fn with_twins() -> Workshop {
    let workshop = Workshop::new();
    let define = |name: &str| format!("__attribute__((noinline)) void {name}(int time) {{ SPIN(time); }}\n");
    for name in ["left", "right"] {
        workshop.sandbox.write(&format!("{name}.c"), format!("#include \"spin.h\"\n{}", define(name)));
    }
    workshop
        .sandbox
        .write("both.c", "void left(int), right(int);\nint main(int n) { left(50 * n); right(50 * n); }");
    workshop.sandbox.write(
        "twins.h",
        format!("#include \"spin.h\"\nstatic {}static {}", define("left"), define("right")),
    );
    for unit in 0..6 {
        let function = if unit == 0 { "main".into() } else { format!("unused{unit}") };
        let text = format!(
            "#include \"twins.h\"\nint {function}(int n) {{ left(50 * n); right(50 * n); return 0; }}"
        );
        workshop.sandbox.write(&format!("{unit}.c"), text);
    }
    workshop
}

#[test]
#[ignore = "needs perf, compilers and dwz"]
fn folded_functions_are_found_wherever_packaging_leaves_their_traces() {
    let by_linker = "clang -w -O2 -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all both.c left.c right.c";
    let by_compiler = "gcc -O2 -g 0.c 1.c 2.c 3.c 4.c 5.c";
    let split = [
        "objcopy --only-keep-debug program program.debug",
        "objcopy --strip-all -R .comment --add-gnu-debuglink=program.debug program",
    ];
    for (build, steps) in [
        (by_linker, &["objcopy -R .comment program"][..]),
        (by_linker, &split),
        ("gcc -O2 -g -flto both.c left.c right.c", &[]),
        (by_compiler, &[]),
        (by_compiler, &["dwz program"]),
        (by_compiler, &["cp program other", "dwz -m common.debug program other"]),
    ] {
        let workshop = with_twins();
        workshop.rebuild(build);
        steps.iter().for_each(|step| _ = workshop.sandbox.run(step));
        let functions = workshop.record("--all-user").functions("");
        assert!(functions.names().contains(&"left | right"), "{build}, {steps:?}: {functions:?}");
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn line_tables_alone_never_give_inlined_code_a_namesakes_name() {
    let profile = Workshop::build("rustc --edition 2024 -O -C debuginfo=line-tables-only short_names.rs");
    let stacks = profile.record(DWARF).stacks("");
    stacks.assert_share_of(|stack| stack.contains("called::work"), 33);
    stacks.assert_share_of(|stack| stack.contains("short_names::main;work"), 67);
}

#[test]
#[ignore = "needs perf and clang"]
fn inlined_copies_with_unique_linkage_names_show_their_unit() {
    for flags in ["", "-flto=thin", "-flto"] {
        let workshop = Workshop::new();
        let header = "#include \"spin.h\"\nstatic __attribute__((always_inline)) inline void step(int time) { SPIN(time); }";
        workshop.sandbox.write("step.h", header);
        workshop
            .sandbox
            .write("a.c", "#include \"step.h\"\nvoid b(void);\nint main(void) { step(300); b(); }");
        workshop.sandbox.write("b.c", "#include \"step.h\"\nvoid b(void) { step(100); }");
        workshop
            .rebuild(&format!("clang -O2 -g -fuse-ld=lld -funique-internal-linkage-names {flags} a.c b.c"));
        let profile = workshop.record(DWARF);
        profile.functions("--self inlined").assert_shares(&[("step [a.c]", 75), ("step [b.c]", 25)]);
        let listing = profile.subcommand("annotate", "main").success().stdout;
        assert!(listing.contains("step [a.c]") && !listing.contains("step #"), "{flags}: {listing}");
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn short_names_add_up_folded_instances_in_an_export_as_in_its_recording() {
    let workshop =
        Workshop::build("clang++ -O2 -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all folded_instances.cc");
    let recorded = workshop.record("");
    assert_eq!(
        recorded.functions("").containing("wait_for<long> | wait_for<unsigned long>").names().len(),
        1
    );
    recorded.subcommand("export", "--format pprof -o saved.pb.gz").success();
    let saved = Profile::new(&workshop.sandbox, "saved.pb.gz");
    for (profile, flags) in [(&recorded, ""), (&saved, ""), (&saved, "-i perf.data")] {
        let instances = profile.functions(&format!("--short-names {flags}")).containing("wait_for");
        assert_eq!(instances.names(), ["wait_for<…>"], "{flags}");
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_global_function_adds_up_with_a_run_that_met_only_its_local_piece() {
    let workshop = Workshop::new();
    let source = r#"#include "spin.h"
        static NOINLINE void piece(void) __asm__("work.part.0");
        static NOINLINE void piece(void) { SPIN(100); }
        NOINLINE void work(void) { SPIN(100); }
        int main(int count, char **words) { piece(); if (count > 1) work(); }"#;
    workshop.sandbox.write("split.c", source);
    workshop.rebuild("gcc -O2 split.c");
    workshop
        .record_command("", "./program both")
        .subcommand("export", "--format pprof -o both.pb.gz")
        .success();
    assert_eq!(workshop.record("").functions("-i both.pb.gz").containing("work").names(), ["work"]);
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_part_that_gcc_inlined_again_is_no_call() {
    let workshop = Workshop::new();
    let source = r#"#include <stdio.h>
        volatile long sum;
        int work(int count) {
          if (__builtin_expect(count < 0, 1)) return 0;
          for (long turn = 0; turn < count; turn++)
            if ((sum += turn) == -5) { printf("%d", count); printf("%ld", turn); printf("%ld", sum); puts("a"); puts("b"); }
          return 1;
        }
        int (*volatile pointer)(int) = work;
        int main(void) { pointer(200000000); }"#;
    workshop.sandbox.write("split.c", source);
    workshop.rebuild("gcc -O2 -g split.c");
    assert!(workshop.sandbox.run("llvm-dwarfdump program").contains("DW_AT_call_line\t(3)"));
    let stacks = workshop.record(DWARF).stacks("").containing("work").starting_at("main");
    assert_eq!(stacks.names(), ["main;work"]);
}

#[test]
#[ignore = "needs perf and compilers"]
fn inlined_recursion_on_the_line_of_its_function_or_in_a_macro_is_a_call() {
    let function = "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }";
    for definition in [function.into(), format!("#define FIB {function}\nFIB")] {
        let workshop = Workshop::new();
        let main = "int main(int count, char **words) { return !fib(40 + count); }";
        workshop.sandbox.write("fib.c", format!("{definition}\n{main}"));
        workshop.rebuild("gcc -O2 -g fib.c");
        let script = workshop.record(DWARF).subcommand("script", "-F ip,sym").success().stdout;
        assert!(script.contains("fib (inlined)"), "{definition}: {script}");
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn an_inlined_copy_and_the_symbol_of_a_function_keep_their_labels_in_an_export() {
    let workshop = Workshop::new();
    let source = r#"#include "spin.h"
        static inline __attribute__((always_inline)) void work(void) { SPIN(60); }
        void (*volatile pointer)(void) = work;
        int main(void) { work(); pointer(); }"#;
    workshop.sandbox.write("copies.c", source);
    workshop.rebuild("gcc -O2 -g copies.c");
    let (profile, flags) = (workshop.record(DWARF), "--granularity symbol --self inlined");
    for profile in [&profile, &profile.save("saved", flags)] {
        assert_eq!(profile.functions(flags).containing("work").names(), ["work", "work [in main]"]);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn short_names_of_rust_methods_are_told_apart_by_their_declarations() {
    let workshop = Workshop::new();
    let source = "struct Holder<T>(T);
        fn spin() { for turn in 0..100_000_000_u64 { std::hint::black_box(turn); } }
        impl<T> Holder<*mut T> { #[inline(never)] fn load(&self) { spin(); std::hint::black_box(self); } }
        impl Holder<u8> { #[inline(never)] fn load(&self) { std::hint::black_box(self.0); spin(); std::hint::black_box(1); } }
        fn main() { Holder(&raw mut *Box::new(0_u32)).load(); Holder(1_u8).load(); }";
    workshop.sandbox.write("holder.rs", source);
    workshop.rebuild("rustc -O -g -C symbol-mangling-version=v0 holder.rs");
    let profile = workshop.record(DWARF);
    for profile in [&profile, &profile.save("saved", "")] {
        let loads = profile.table("--short-names").children_by("symbol").containing("Holder");
        let label = |line| format!("<holder::Holder<…>>::load [holder.rs:{line}]");
        assert_eq!(loads.names(), [label(3), label(4)]);
    }
}

#[test]
#[ignore = "needs perf and compilers"]
fn inlined_lambdas_of_gcc_do_not_take_the_name_of_another_lambda() {
    let workshop = Workshop::new();
    let source = r#"#include "spin.h"
        int main() {
          auto called = []() __attribute__((noinline)) { SPIN(100); };
          auto inlined = [] { SPIN(300); };
          called();
          inlined();
        }"#;
    workshop.sandbox.write("lambdas.cc", source);
    workshop.rebuild("g++ -O2 -g lambdas.cc");
    let functions = workshop.record(DWARF).functions("--self inlined");
    functions.assert_shares(&[("main::{lambda()#1}::operator()", 25), ("main::{lambda}::operator()", 75)]);
}

#[test]
#[ignore = "needs perf and compilers"]
fn an_inlined_template_over_a_lambda_adds_up_with_its_own_symbol_and_no_other() {
    let workshop = Workshop::new();
    let source = r#"#include "spin.h"
        template <class F> static inline __attribute__((always_inline)) void apply(F, int time) { SPIN(time); }
        int main() {
          auto one = [] {};
          auto other = [] {};
          void (*volatile pointer)(decltype(one), int) = apply;
          pointer(one, 100);
          apply(one, 200);
          apply(other, 100);
        }"#;
    workshop.sandbox.write("apply.cc", source);
    workshop.rebuild("g++ -O2 -g apply.cc");
    let instances = workshop.record(DWARF).functions("--self inlined").containing("apply");
    assert_eq!(instances.names().len(), 2, "{instances:?}");
    instances.assert_share_of(|name| name.contains("#1"), 75);
}
