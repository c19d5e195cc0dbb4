//! `perfread demangle`.

use std::collections::BTreeSet;
use std::fs::File;

use serde_json::Value;

use crate::support::{Outcome, Sandbox};

#[track_caller]
fn assert_demangles(cases: &[(&str, &str)]) {
    let sandbox = Sandbox::new();
    let names = cases.iter().map(|(name, _)| name);
    let output = Outcome::of(sandbox.perfread_command().arg("demangle").args(names)).success().stdout;
    assert_eq!(output.lines().collect::<Vec<_>>(), cases.iter().map(|&(_, label)| label).collect::<Vec<_>>());
}

fn filter(input: &[u8]) -> Vec<u8> {
    let sandbox = Sandbox::new();
    sandbox.write("input", input);
    let stdin = File::open(sandbox.path("input")).unwrap();
    let output = sandbox.perfread_command().arg("demangle").stdin(stdin).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Every string under this key, at any depth of the JSON for one name.
fn json_strings(name: &str, key: &str) -> Vec<String> {
    fn find(value: &Value, key: &str) -> Vec<String> {
        match value {
            Value::Array(items) => items.iter().flat_map(|item| find(item, key)).collect(),
            Value::Object(fields) => match fields.get(key) {
                Some(Value::String(text)) => vec![text.to_lowercase()],
                _ => fields.values().flat_map(|field| find(field, key)).collect(),
            },
            _ => Vec::new(),
        }
    }
    let json = Sandbox::new().perfread(&format!("demangle --format json {name}")).success().stdout;
    find(&serde_json::from_str(&json).unwrap(), key)
}

#[test]
fn ocaml_names_of_every_scheme_keep_their_stamps() {
    assert_demangles(&[
        ("camlLib__Mod__crunch_81", "Lib.Mod.crunch_81"),
        ("camlNames__$2b$21_94", "Names.+!_94"),
        ("camlNames__$2e$25$28$29_123", "Names..%()_123"),
        ("camlNames___hidden_149", "Names._hidden_149"),
        ("camlNames__entry", "Names.entry"),
        ("camlLib__Mod.crunch_274", "Lib.Mod.crunch_274"),
        ("camlNames.my__helper_337", "Names.my__helper_337"),
        ("camlNames.$2b._299", "Names.+._299"),
        ("camlNames.cold_12", "Names.cold_12"),
        ("camlPk.Extra.add3_284", "Pk.Extra.add3_284"),
        ("camlUni.gr$c3$b6$c3$9fe_274", "Uni.größe_274"),
        ("camlNames$add_322", "Names.add_322"),
    ]);
}

#[test]
fn rust_names_lose_their_hashes() {
    assert_demangles(&[
        ("_ZN1r4gens7generic17h12ea413eb2ec1f76E", "r::gens::generic"),
        ("_ZN1r13gr$uf6$$udf$e17h681a46c05f68c07dE", "r::größe"),
        ("_RINvNtCs6GmmlP4bgsG_1r4gens7generichEB4_", "r::gens::generic::<u8>"),
        ("_RNCNvCs6GmmlP4bgsG_1r4mains_0B3_", "r::main::{closure#1}"),
    ]);
}

#[test]
fn cxx_names_read_as_from_cxxfilt() {
    assert_demangles(&[
        ("_ZN2ns4overEd", "ns::over(double)"),
        ("_ZNK2ns3Obj3getEm", "ns::Obj::get(unsigned long) const"),
        ("_ZN2ns4overEd@plt", "ns::over(double)@plt"),
        ("_ZN3FooIiJEE3runEv", "Foo<int>::run()"),
    ]);
}

#[test]
fn what_nobody_recognises_comes_back_unchanged() {
    assert_demangles(
        &["f", "rb", "main", "caml_apply2", "camlet", "_Z", "_Rx", "L_285"].map(|name| (name, name)),
    );
}

#[test]
fn as_a_filter_it_changes_only_the_names() {
    let input = "  4005d0:\tcall <_ZN2ns4overEd+0x10>, camlNames__loop_85\n\nplain text";
    let expected = "  4005d0:\tcall <ns::over(double)+0x10>, Names.loop_85\n\nplain text";
    assert_eq!(String::from_utf8(filter(input.as_bytes())).unwrap().trim_end_matches('\n'), expected);
}

#[test]
fn as_a_filter_it_goes_on_past_invalid_text() {
    assert!(filter(b"\xff\xfe\0 _ZN2ns4overEd\n").ends_with(b" ns::over(double)\n"));
}

#[test]
fn a_name_of_absurd_depth_stays_raw() {
    let line = format!("_Z1f{}i\n", "P".repeat(200_000));
    assert!(filter(line.as_bytes()) == line.as_bytes());
}

#[test]
fn json_gives_the_language() {
    assert_eq!(json_strings("camlNames.loop_278", "language"), ["ocaml"]);
    assert_eq!(json_strings("_ZN1r4gens7generic17h12ea413eb2ec1f76E", "language"), ["rust"]);
    assert_eq!(json_strings("_ZN2ns4overEd", "language"), ["c++"]);
}

#[test]
fn json_gives_each_suffix_of_a_chain_its_class() {
    let classes = |name: &str| json_strings(name, "class");
    let [part, clone, version, promoted, unique, unknown] =
        ["f.cold", "f.isra.0", "f.avx2", "f.llvm.7", "f.__uniq.7", "f.mystery"]
            .map(|name| classes(name).remove(0));
    assert_eq!(BTreeSet::from([&part, &clone, &version, &promoted, &unique, &unknown]).len(), 6);
    assert_eq!(classes("f.constprop.0.isra.0.part.1"), [&*clone, &clone, &part]);
    assert_eq!(classes("_ZL1fj.__uniq.12.llvm.34.cold"), [&*unique, &promoted, &part]);
    assert_eq!(classes("camlNames.cold"), [""; 0]);
}
