//! Symbols as real compilers spell them, each with its language, its label and the classes of its suffixes.

use perfread_demangle::{Language, Name};

/// Rows are `symbol => label`, then ` => ` and the classes if there are suffixes.
#[track_caller]
fn check(language: Option<Language>, table: &str) {
    for row in table.lines().map(str::trim).filter(|row| !row.is_empty()) {
        let name = Name::parse(row.split(" => ").next().unwrap());
        let classes: Vec<_> = name.suffixes().iter().map(|suffix| suffix.class.as_str()).collect();
        let found = format!("{} => {} => {}", name.raw(), name.label(), classes.join(" "));
        assert_eq!(found.trim_end_matches(" => "), row);
        assert_eq!(name.language(), language, "{row}");
    }
}

#[test]
fn ocaml() {
    let table = "
        camlNames__foo_167 => Names.foo_167
        camlNames__$3e$3e$3d_100 => Names.>>=_100
        camlNames__$2b$2e_106 => Names.+._106
        camlNames__let$2a_117 => Names.let*_117
        camlNames__my__helper_144 => Names.my.helper_144
        camlNames__F_179 => Names.F_179
        camlStdlib__List__map_236 => Stdlib.List.map_236
        camlPk__Extra__add3_96 => Pk.Extra.add3_96
        camlNames.loop_274 => Names.loop_274
        camlNames.$3e$3e$3d_293 => Names.>>=_293
        camlStdlib__List.map_340 => Stdlib.List.map_340
        camlStdlib__List.map_dps_1331 => Stdlib.List.map_dps_1331
        camlNames.code_begin => Names.code_begin
        camlPk.Extra.counter_init_433 => Pk.Extra.counter_init_433
    ";
    check(Some(Language::Ocaml), table);
}

#[test]
fn unmangled() {
    let table = "
        caml_curry3_1_app => caml_curry3_1_app
        caml_tuplify2 => caml_tuplify2
        caml_stw_empty_minor_heap_no_major_slice.isra.0 => caml_stw_empty_minor_heap_no_major_slice => clone
        guard.part.0 => guard => part
        global.cold => global => part
        nested.0 => nested => local
        exported.localalias => exported => clone
        mix.lto_priv.1 => mix => local
        mix.6 => mix => local
        mix.llvm.4992903993582249822 => mix => local
        multi.arch_haswell.2 => multi => multiversion
        loop_40 => loop_40
        Chunk_4 => Chunk_4
        long W.hot(long) => long W.hot(long)
    ";
    check(None, table);
}

#[test]
fn cpp() {
    let table = "
        _ZL3mixj.__uniq.176497698782690947232382284849739408194 => mix => unique
        _ZL6helperj.__uniq.128259296989220805700598504856170865378.llvm.14314962547885382577 => helper => unique local
        _ZL5localmi.__uniq.94284692491632067388146673326736800025.cold => local => unique part
        _ZN2ns3Obj3getEm.isra.0 => ns::Obj::get => clone
        _ZN2ns3verEm.avx2 => ns::ver => multiversion
        _Z4corom.destroy => coro => part
        _ZZ4mainENK3$_0clEv.__uniq.262351593782968004767608231288072657676 => main::$_0::operator() => unique
        _ZN12_GLOBAL__N_14anonEm.__uniq.262351593782968004767608231288072657676 => (anonymous namespace)::anon => unique
    ";
    check(Some(Language::Cpp), table);
}

#[test]
fn rust() {
    let table = "
        _ZN1r4gens7generic17h3ceb9481091355cdE => r::gens::generic
        _ZN1r4main28_$u7b$$u7b$closure$u7d$$u7d$17h60e6db987b046454E => r::main::{{closure}}
        _ZN1r1a7private17h71ee90f075222af0E.llvm.10123007419735655531 => r::a::private => local
        _ZN44_$LT$$RF$$u5b$u8$u5d$$u20$as$u20$r..Work$GT$4work17h5e2f66c112f59395E => <&[u8] as r::Work>::work
        _ZN4core3ops8function6FnOnce40call_once$u7b$$u7b$vtable.shim$u7d$$u7d$17h42e08618e5619cfaE.llvm.11333547921927953953 => core::ops::function::FnOnce::call_once{{vtable.shim}} => local
        _RINvNtCs6GmmlP4bgsG_1r4gens7genericNtNtCslNYArtu3iFV_5alloc6string6StringEB4_ => r::gens::generic::<alloc::string::String>
        _RNCNvCs6GmmlP4bgsG_1r4main0B3_ => r::main::{closure#0}
    ";
    check(Some(Language::Rust), table);
}
