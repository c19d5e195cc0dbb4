//! Which symbols are one function, and what it is called, when there is no DWARF to ask.

use perfread_synth::{Elf, Symbol};

use crate::support::synthetic::{APP, BASE, Scene};
use crate::support::{Counts, Profile};

/// One sample in each symbol.
fn profile_of(elf: Elf) -> Profile {
    let mut scene = Scene::new();
    for symbol in scene.launch(elf).elf.symbols {
        scene.push(APP.at(10).sample(BASE + symbol.offset + 4));
    }
    scene.profile()
}

fn functions(symbols: &[&str]) -> Counts {
    profile_of(Elf::with_functions(symbols)).functions("")
}

#[test]
fn parts_clones_and_versions_add_up_under_their_function() {
    let families: [(&str, &[&str]); 12] = [
        ("split", &["split", "split.cold", "split.cold.2", "split.warm", "split.part.0", "split.__part.6"]),
        ("scale", &["scale.isra.0", "scale.constprop.1", "scale.specialized.3", "scale.localalias"]),
        ("both", &["both.constprop.0.isra.0", "both.constprop.0.isra.0.cold"]),
        ("gnu", &["gnu.default", "gnu.avx2", "gnu.sse4_2", "gnu.arch_x86_64_v3", "gnu.resolver"]),
        (
            "llvm",
            &["llvm.default.3", "llvm.sse4.2.1", "llvm.arch_haswell.2", "llvm.avx2.0.__part.4", "llvm.ifunc"],
        ),
        ("parallel", &["parallel", "parallel._omp_fn.0"]),
        ("vec", &["vec", "_ZGVdN4v_vec"]),
        ("ns::split", &["_ZN2ns5splitEmi", "_ZN2ns5splitEmi.cold"]),
        ("task", &["_Z4taskm", "_Z4taskm.resume", "_Z4taskm.destroy", "_Z4taskm.cleanup"]),
        (
            "coro",
            &[
                "_Z4corom",
                "_Z4coroPZ4coromE14_Z4corom.Frame.actor",
                "_Z4coroPZ4coromE14_Z4corom.Frame.destroy",
            ],
        ),
        ("local", &["_ZL5localmi.__uniq.9428469249", "_ZL5localmi.__uniq.9428469249.cold"]),
        ("caml_alloc_shr", &["caml_alloc_shr", "caml_alloc_shr.isra.0"]),
    ];
    for (label, symbols) in families {
        assert_eq!(functions(symbols), [(label, symbols.len() as u64)]);
    }
}

#[test]
fn symbol_granularity_shows_the_pieces() {
    let profile = profile_of(Elf::with_functions(&["split", "split.cold", "_ZN2ns1fEv.isra.0"]));
    assert_eq!(profile.functions("--granularity symbol").weights(), [1, 1, 1]);
    assert_eq!(
        profile.functions("--granularity symbol --no-demangle").names(),
        ["_ZN2ns1fEv.isra.0", "split", "split.cold"]
    );
}

#[test]
fn what_may_be_two_functions_stays_apart_under_different_labels() {
    let pairs = [
        ["helper", "helper"],
        ["helper", "helper.5"],
        ["helper", "helper.mystery"],
        ["helper.lto_priv.0", "helper.lto_priv.1"],
        ["helper.llvm.4290941869", "helper.llvm.4992903993"],
        ["_ZL3mixj.__uniq.1282592969", "_ZL3mixj.__uniq.1764976987"],
        ["_ZN1r7generic17h12ea413eb2ec1f76E", "_ZN1r7generic17h3ceb9481091355cdE"],
        ["camlNames.loop_278", "camlNames.loop_284"],
        ["camlNames__opt_159", "camlNames__opt_inner_312"],
    ];
    for pair in pairs {
        let mut elf = Elf::with_functions(&pair);
        elf.symbols = elf.symbols.into_iter().map(Symbol::local).collect();
        assert_eq!(profile_of(elf).functions("").weights(), [1, 1], "{pair:?}");
    }
}

#[test]
fn promotion_suffixes_are_never_shown_and_unknown_ones_are_kept() {
    let symbols =
        ["a.llvm.4290941869", "b.lto_priv.0", "c.5", "d.mystery", "_RNvCs6GmmlP4bgsG_1r1e.llvm.169155"];
    assert_eq!(functions(&symbols).names(), ["a", "b", "c", "d.mystery", "r::e"]);
}

#[test]
fn parameters_are_shown_only_for_overloads() {
    let symbols = ["_ZN2ns4overEd", "_ZN2ns4overEi", "_ZN2ns5aloneEi", "_ZN2ns3tplIjEEvT_"];
    assert_eq!(
        functions(&symbols).names(),
        ["ns::alone", "ns::over(double)", "ns::over(int)", "ns::tpl<unsigned int>"]
    );
    functions(&["_ZN3Obj3getEm.isra.0", "_ZNK3Obj3getEm.isra.0"]).assert_one_with(&["Obj::get", "const"], 50);
}

#[test]
fn short_names_add_the_instances_up() {
    let templates = ["_ZN2ns3tplIjEEvT_", "_ZN2ns3tplIdEEvT_"];
    let generics = ["_RINvCs6GmmlP4bgsG_1r7generichEB2_", "_RINvCs6GmmlP4bgsG_1r7genericmEB2_"];
    for (name, instances) in [("ns::tpl", templates), ("r::generic", generics)] {
        let profile = profile_of(Elf::with_functions(&instances));
        assert_eq!(profile.functions("").weights(), [1, 1]);
        profile.functions("--short-names").assert_one_with(&[name], 100);
    }
}

#[test]
fn constructor_aliases_are_not_folded_code() {
    let aliases = ["_ZN3ObjC1Em", "_ZN3ObjC2Em"].map(|name| Symbol::function(name, Elf::TEXT, 0x10));
    assert_eq!(profile_of(Elf::new(aliases)).functions(""), [("Obj::Obj", 2)]);
}

#[test]
fn an_ocaml_marker_never_takes_the_first_functions_samples() {
    let function = Symbol::function("camlLib__Mod__crunch_81", Elf::TEXT, 0x10);
    let elf = Elf::new([function, Symbol::label("camlLib__Mod__code_begin", Elf::TEXT)]);
    assert_eq!(profile_of(elf).functions(""), [("Lib.Mod.crunch_81", 2)]);
}

#[test]
fn equal_names_in_two_binaries_are_two_rows() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["init"]);
    let library = scene.install("/lib/plugin.so", BASE * 2, Elf::with_functions(&["init"]));
    scene.push(APP.at(3).mmap(library.mapping()));
    scene.push(APP.at(10).sample(app.at("init")).period(1));
    scene.push(APP.at(11).sample(library.at("init")).period(2));
    let profile = scene.profile();
    assert_eq!(profile.table("").self_by("dso,symbol"), [("app init", 1), ("plugin.so init", 2)]);
    assert_eq!(profile.table("-s symbol").self_by("symbol"), [("init [app]", 1), ("init [plugin.so]", 2)]);
}

#[test]
fn copies_of_a_rust_instance_add_up_but_two_versions_of_a_crate_do_not() {
    let copies = ["_RINvCs1_1r7generichEB2_", "_RINvCs1_1r7generichECs2_5other.llvm.7"];
    assert_eq!(functions(&copies), [("r::generic::<u8>", 2)]);
    assert_eq!(functions(&["_RNvCs1_1r5parse", "_RNvCs2_1r5parse"]).weights(), [1, 1]);
}

#[test]
fn short_names_add_folded_instances_to_the_others() {
    let at = |name, offset| Symbol::function(name, Elf::TEXT + offset, 0x10);
    let profile = profile_of(Elf::new([at("_Z3tplIiEvv", 0), at("_Z3tplIjEvv", 0), at("_Z3tplIdEvv", 0x10)]));
    assert_eq!(profile.functions(""), [("tpl<int> | tpl<unsigned int>", 2), ("tpl<double>", 1)]);
    assert_eq!(profile.functions("--short-names"), [("tpl<…>", 3)]);
}

#[test]
fn a_filter_finds_folded_code_by_a_name_that_its_label_leaves_out() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"].map(|name| format!("_ZN2ns1{name}Ev"));
    let profile = profile_of(Elf::new(names.iter().map(|name| Symbol::function(name, Elf::TEXT, 0x10))));
    for name in ["ns::a", "ns::g", "ns::h"] {
        profile.table(&format!("--symbols {name}")).self_by("symbol").assert_one_with(&[" | 2 more"], 100);
    }
}
