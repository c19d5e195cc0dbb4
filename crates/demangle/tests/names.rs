//! Real compilers' spellings, and what each must become.

use perfread_demangle::{Language, Name, SuffixClass, filter, fold_generics, jit_function};

/// Checks rows of `input => expected`; a row without an arrow must come back unchanged.
#[track_caller]
fn check(table: &str, convert: impl Fn(&str) -> String) {
    for row in table.lines().map(str::trim).filter(|row| !row.is_empty()) {
        let (input, expected) = row.split_once(" => ").unwrap_or((row, row));
        assert_eq!(convert(input), expected, "for {input}");
    }
}

#[test]
fn ocaml_labels_keep_their_stamps_in_every_scheme() {
    let table = "
        camlNames__loop_85 => Names.loop_85
        camlNames__$2b$21_94 => Names.+!_94
        camlNames__$24_111 => Names.$_111
        camlNames__$2e$25$28$29_123 => Names..%()_123
        camlNames__step$27_139 => Names.step'_139
        camlNames___hidden_149 => Names._hidden_149
        camlNames__opt_inner_312 => Names.opt_inner_312
        camlNames__entry => Names.entry
        camlLib__Mod__crunch_81 => Lib.Mod.crunch_81
        camlLib__Mod.crunch_270 => Lib.Mod.crunch_270
        camlNames.my__helper_337 => Names.my__helper_337
        camlNames.$2b._299 => Names.+._299
        camlNames..$25$28$29_316 => Names..%()_316
        camlNames.cold => Names.cold
        camlPk.Extra.add3_284 => Pk.Extra.add3_284
        camlUni.gr$c3$b6$c3$9fe_274 => Uni.größe_274
        camlNames$add_322 => Names.add_322
        camlNames$$$2b$$21_94 => Names.+!_94
        camlStdlib__List$map_340 => Stdlib.List.map_340
        camlA__anon_fn$5ba__b$2eml$3a3$2c4$2d$2d20$5d_7 => A.anon_fn[a__b.ml:3,4--20]_7
        camlA__f_3_12_code => A.f_3_12_code
        camlA.f_1@plt => A.f_1@plt
        camlA.f$1b_1
        camlA__f$ff_1
        _CamlU3FooF3bar
        caml_apply2
        caml_startup__code_begin
        caml_startup.code_begin
        caml_stw_empty_minor_heap.isra.0 => caml_stw_empty_minor_heap";
    check(table, |raw| Name::parse(raw).label().into());
}

#[test]
fn ocaml_stamps_come_off_on_request() {
    let table = "
        camlNames__sha_256_154 => Names.sha_256
        camlNames.$2b._299 => Names.+.
        camlNames__entry => Names.entry
        camlA__f_3_12_code => A.f";
    check(table, |raw| Name::parse(raw).unstamped_label().unwrap());
    assert_eq!(Name::parse("fib_0").unstamped_label(), None);
    for raw in ["camlNames__fun_321", "camlNames.fun_523", "camlA__anon_fn$5ba$2eml$3a3$5d_7"] {
        assert!(Name::parse(raw).is_anonymous(), "{raw}");
    }
    for raw in ["camlNames__have_fun_3", "camlNames.fun_times_3", "fun_3"] {
        assert!(!Name::parse(raw).is_anonymous(), "{raw}");
    }
}

#[test]
fn each_suffix_of_a_chain_is_classified() {
    let table = "
        both.constprop.0.isra.0.cold => .constprop.0:clone .isra.0:clone .cold:part
        f.cold.1.warm.part.0 => .cold.1:part .warm:part .part.0:part
        with_omp._omp_fn.0 => ._omp_fn.0:part
        f.specialized.2.localalias => .specialized.2:clone .localalias:clone
        _ZGVdN4v_vec.cold => _ZGVdN4v_:clone .cold:part
        multi.arch_x86_64_v3 => .arch_x86_64_v3:multiversion
        multi.sse4_2 => .sse4_2:multiversion
        multi.sse4.2.1 => .sse4.2.1:multiversion
        multi.default.3 => .default.3:multiversion
        multi.resolver => .resolver:multiversion
        multi.avx2.0.__part.4 => .avx2.0:multiversion .__part.4:part
        helper.lto_priv.0 => .lto_priv.0:local
        helper.5 => .5:local
        _ZL1fj.__uniq.12.llvm.34.cold => .__uniq.12:unique .llvm.34:local .cold:part
        _Z4coroPZ4coromE14_Z4corom.Frame.actor.cold => .actor:part .cold:part
        _ZN10_$LT$r..G$4work17h071d32aa9da8cad7E.llvm.9 => .llvm.9:local
        f.novel.3.cold => .novel.3:unknown .cold:part";
    check(table, |raw| {
        let name = Name::parse(raw);
        name.suffixes()
            .iter()
            .map(|suffix| format!("{}:{}", suffix.text, suffix.class.as_str()))
            .collect::<Vec<_>>()
            .join(" ")
    });
    assert_eq!(Name::parse("f.llvm").suffixes()[0].class, SuffixClass::Unknown);
}

#[test]
fn identity_is_the_source_functions_linkage_name() {
    let table = "
        both.constprop.0.isra.0.cold => both
        helper.llvm.4290941869575950767 => helper
        _ZGVdN4v_vec => vec
        memcpy@@GLIBC_2.14 => memcpy
        memcpy@GLIBC_2.2.5@plt => memcpy@plt
        *ABS*+0x9f0@plt
        f.novel.3.cold => f.novel.3
        _ZL6helperj.__uniq.12.llvm.14 => _ZL6helperj.__uniq.12
        _Z4corom.resume => _Z4corom
        _Z4coroPZ4coromE14_Z4corom.Frame.actor.cold => _Z4corom
        _ZN1A2coEPZNS_2coEiE16_ZN1A2coEi.Frame.destroy => _ZN1A2coEi
        _Z12_ZN2ns3verEmm => _ZN2ns3verEm
        _ZN2ns3verEm.ifunc => _ZN2ns3verEm
        _ZN2ns3ObjC1Em => _ZN2ns3ObjC2Em
        _ZN2ns3ObjC4Em => _ZN2ns3ObjC2Em
        _ZN2C1I2D1ED1Ev => _ZN2C1I2D1ED2Ev
        _ZN1BCI11AEi => _ZN1BCI21AEi
        _ZZN1AC1EvENKUlvE_clEv => _ZZN1AC2EvENKUlvE_clEv
        _ZN2ns3ObjD0Ev
        _ZN2ns2C1Ev
        _ZN1A8._anon_01fEv.cold => _ZN1A8._anon_01fEv
        _ZN1r1a7private17h71ee90f075222af0E.llvm.1 => _ZN1r1a7private17h71ee90f075222af0E
        camlNames.loop_278
        .L.str.9
        JS:*hot /node_modules/@scope/w.js:1:13
        int W.part.cold(int)";
    check(table, |raw| Name::parse(raw).identity().into());
}

#[test]
fn labels_are_short() {
    let table = "
        _ZN2ns5splitEmi.cold => ns::split
        _ZNK2ns3Obj3getEm.isra.0 => ns::Obj::get
        _ZN2ns3ObjC1Em => ns::Obj::Obj
        _ZN2ns3ObjD0Ev => ns::Obj::~Obj
        _ZN2ns3tplIjEEvT_ => ns::tpl<unsigned int>
        _ZZ4mainENKUlvE_clEv => main::{lambda()#1}::operator()
        _ZZ4mainENK3$_0clEv.__uniq.26 => main::$_0::operator()
        _ZN12_GLOBAL__N_14anonEm.__uniq.26 => (anonymous namespace)::anon
        _Z4coroPZ4coromE14_Z4corom.Frame.actor => coro
        _Z12_ZN2ns3verEmm => ns::ver
        _ZThn8_N1A1fEi => non-virtual thunk to A::f
        _ZNSs6appendEPKc@@GLIBCXX_3.4 => std::string::append
        _Znwm@plt => operator new@plt
        _Z1fv.novel => f.novel
        _ZN1r4gens7generic17h12ea413eb2ec1f76E => r::gens::generic
        _ZN1r4main28_$u7b$$u7b$closure$u7d$$u7d$17h4d61d863015b0077E => r::main::{{closure}}
        _ZN1r13gr$uf6$$udf$e17h681a46c05f68c07dE => r::größe
        _ZN44_$LT$r..Grid$LT$_$GT$$u20$as$u20$r..Work$GT$4work17h071d32aa9da8cad7E => <r::Grid<_> as r::Work>::work
        _RINvNtCs6GmmlP4bgsG_1r4gens7generichEB4_ => r::gens::generic::<u8>
        _RNCNvCs6GmmlP4bgsG_1r4mains_0B3_ => r::main::{closure#1}
        _RNvCs6GmmlP4bgsG_1ru9gre_6ka8i => r::größe
        _RNvNtCs6GmmlP4bgsG_1r1a7private.llvm.16915516902300815623 => r::a::private
        _RNvXCs6GmmlP4bgsG_1rINtB2_4GridKj7_ENtB2_4Work4workB2_ => <r::Grid<7> as r::Work>::work
        _RINvC1r1fKc61_KAj1_j2_EE => r::f::<'a', {[1, 2]}>
        _RNvC1ru9gre_aka8i
        _RTLD_START
        _Z9short
        f
        L_285
        int W.hot(int)";
    check(table, |raw| Name::parse(raw).label().into());
}

#[test]
fn signatures_tell_overloads_apart() {
    let table = "
        _ZN2ns4overEd => ns::over(double)
        _ZNK2ns3Obj3getEm.isra.0 => ns::Obj::get(unsigned long) const
        _ZN2ns3tplIjEEvT_ => ns::tpl<unsigned int>(unsigned int)
        _ZN1AD1Ev => A::~A()
        _ZN1AD0Ev => A::~A() [deleting]
        camlNames__loop_85 => Names.loop_85";
    check(table, |raw| Name::parse(raw).signature().into());
}

#[test]
fn piece_labels_name_one_symbol() {
    let table = "
        _ZN2ns5splitEmi.cold => ns::split.cold
        _ZL5localmi.__uniq.94.llvm.3.cold => local.cold
        both.constprop.0.isra.0
        _ZGVdN4v_vec
        memcpy@GLIBC_2.2.5";
    check(table, |raw| Name::parse(raw).piece_label().into());
}

#[test]
fn full_text_reads_as_in_cxxfilt() {
    let table = "
        _ZN2ns5splitEmi.isra.0.cold => ns::split(unsigned long, int) [clone .isra.0] [clone .cold]
        _Z1fv@@V_1.0 => f()@@V_1.0
        _ZN3FooIiJEE1fEv => Foo<int>::f()
        _ZN3FooILj16ELb1ELin2EE1fEv => Foo<16u, true, -2>::f()
        _Z1fIJRiPKcEEvDpOT_ => void f<int&, char const*>(int&, char const*&&)
        _Z1fIJEEviDpT_ => void f<>(int)
        _Z1fIKiEvRKT_ => void f<int const>(int const&)
        _Z1fIiEPFvT_Ev => void (*f<int>())(int)
        _Z1fRA2_A3_KcM1AKFivEM1Ai => f(char const (&) [2][3], int (A::*)() const, int A::*)
        _ZNKR1AcvT_IlEEv => A::operator long<long>() const &
        _ZN1AltIiEEbv => bool A::operator< <int>()
        _ZN1A1fB5cxx11Ev => A::f[abi:cxx11]()
        _ZZ1fiENKUlT_E0_clIcEEDaS_ => auto f(int)::{lambda(auto:1)#2}::operator()<char>(char) const
        _Z1fIiEDTplfp_Li1EET_ => decltype ({parm#1}+(1)) f<int>(int)
        _Z1fIiEv1BIXsr1AIT_EE1vEE => void f<int>(B<A<int>::v>)
        _Z1fIiEv1BIXsr1AIT_E1vEE => void f<int>(B<A<int>::v>)
        _Z1fIiTniLi0EQ1CIT_EEvv => void f<int, 0>()
        _ZTC1B0_1A => construction vtable for A-in-B
        _ZGVZ1fvE1x => guard variable for f()::x
        _RNvC1r1f.llvm.1.cold => r::f.cold
        _Z1fS0_
        split.cold";
    check(table, |raw| Name::parse(raw).full().into());
}

#[test]
fn match_keys_survive_a_rebuild() {
    let key = |raw| Name::parse(raw).match_key();
    assert_eq!(key("_ZN1r1f17h12ea413eb2ec1f76E"), key("_ZN1r1f17h3ceb9481091355cdE.llvm.7"));
    assert_eq!(key("_RNvCs6GmmlP4bgsG_1r1f"), key("_RNvCs1_1r1f"));
    assert_eq!(key("camlNames__loop_85"), key("camlNames.loop_278"));
    assert_ne!(key("_ZN2ns4overEd"), key("_ZN2ns4overEi"));
    assert_ne!(key("_ZL1fj.__uniq.1"), key("_ZL1fj.__uniq.2"));
}

#[test]
fn closures_lose_their_numbers_and_nothing_else_does() {
    let table = "
        _RNCNvCs1_1r2cls0_0B3_ => r::cl::{closure} [2]
        _ZZ3lamvENKUlvE0_clEv.constprop.0 => lam()::{lambda()}::operator()() const [2]
        _ZZ3lamvENK3$_1clEv => lam()::$_::operator()() const [1]
        _Z3runIZ3lamvE3$_2EvT_ => run<lam()::$_>(lam()::$_) [2, 2]
        main.(*T).run.func12.3 => main.(*T).run.func [12, 3]
        main.main.gowrap1 => main.main.gowrap [1]
        void W.lambda$main$4(int) => void W.lambda$main$(int) [4]
        main.func1x
        main.sha256
        func1
        Foo#12
        camlM.func1_20";
    check(table, |raw| {
        Name::parse(raw).numbered().map_or(raw.into(), |it| format!("{} {:?}", it.text, it.numbers))
    });
}

#[test]
fn a_sketch_ignores_numbers_and_the_instantiating_crate() {
    let sketch = |raw| Name::parse(raw).sketch();
    assert_eq!(sketch("_RNCNvCs1_3app2cl0B3_"), sketch("_RNCNvCs1_3app2clsa_0Cs2_5other"));
    assert_eq!(sketch("_ZZ3lamvENKUlvE_clEv"), sketch("_ZZ3lamvENKUlvE10_clEv.cold"));
    assert_ne!(sketch("_RNCNvCs1_3app4load0B3_"), sketch("_RNCNvCs1_3app4save0B3_"));
}

#[test]
fn language_and_version_come_from_the_shape() {
    let language = |raw| Name::parse(raw).language().map(Language::as_str);
    assert_eq!(["camlA.f_1", "_RNvC1r1f", "_Z1fv"].map(language), ["ocaml", "rust", "c++"].map(Some));
    assert_eq!(language("_ZN1r1f17h12ea413eb2ec1f76E"), Some("rust"));
    assert_eq!(["caml_apply2", "_ZGVdN4v_vec", "_RTLD_START", ""].map(language), [None; 4]);
    let name = Name::parse("memcpy@GLIBC_2.2.5@plt");
    assert_eq!((name.version(), name.is_plt()), (Some("@GLIBC_2.2.5"), true));
}

#[test]
fn only_arguments_are_folded() {
    let table = "
        std::map<int, std::pair<int, int> >::at => std::map<…>::at
        f::<fn(u8) -> u8, '>'> => f::<…>
        <alloc::vec::Vec<T> as Extend<T>>::extend => <alloc::vec::Vec<…> as Extend<…>>::extend
        core::slice::<impl [T]>::sort
        A<int>::operator< => A<…>::operator<
        A<int>::operator-> => A<…>::operator->
        operator<< <char> => operator<< <…>
        operator==<char> => operator==<…>
        A<&B::operator>, ((1)>(2))>::f => A<…>::f
        f[abi:cxx11]<int> => f[abi:cxx11]<…>
        Names.<+>_94
        Names.let<>_3
        void W.<init>()
        a<b";
    check(table, |label| fold_generics(label).into());
}

#[test]
fn tiers_of_one_function_merge() {
    let table = "
        JS:~hot w.js:1:13 => JS:hot w.js:1:13
        JS:+hot w.js:1:13 => JS:hot w.js:1:13
        JS:*'hot w.js:1:13 => JS:hot w.js:1:13
        JS:+'hot w.js:1:13 => JS:hot w.js:1:13
        JS:o+hot w.js:1:13 => JS:hot w.js:1:13
        JS:o*open w.js:1:13 => JS:open w.js:1:13
        JS:o* w.js:1:1 => JS: w.js:1:1
        JS:open w.js:1:13
        JS:wasm-function[0]-0-liftoff => JS:wasm-function[0]-0
        JS:wasm-function[0]-0-turbofan => JS:wasm-function[0]-0
        JS:start-the-turbofan
        Function:^hot w.js:1:13 => JS:hot w.js:1:13
        Builtin:ArrayPush
        Function::call";
    check(table, |name| jit_function(name).into());
}

#[test]
fn the_filter_changes_nothing_but_names() {
    let mut out = b">".to_vec();
    filter(b"\xff _Z1fv@plt;camlA__f_1 x_Z1fv $_Z1gi.cold _Z9 in _Z1fv.\r\n", &mut out);
    assert_eq!(out, b">\xff f()@plt;A.f_1 x_Z1fv $g(int) [clone .cold] _Z9 in f().\r\n");
}

#[test]
fn grammar_that_only_cpp_demangle_knows_is_demangled() {
    check("_Z1fDB8_.cold => f(_BitInt(8)) [clone .cold]", |raw| Name::parse(raw).full().into());
    check("_Z1fIDB8_EvT_ => f<_BitInt(8)>", |raw| Name::parse(raw).label().into());
    check("_Z1fIDB8_EvT_ => f<_BitInt(8)>(_BitInt(8))", |raw| Name::parse(raw).signature().into());
}

#[test]
fn the_instantiating_crate_is_no_part_of_a_rust_identity() {
    let table = "
        _RINvCs1_1r7generichEB2_ => _RINvCs1_1r7generichE
        _RINvCs1_1r7generichECs2_5other.llvm.7 => _RINvCs1_1r7generichE
        _RINvCs1_1r7generichE
        _RNvCs1_1r5plain
        _RNvCs1_1r7damagedCs2_9x
    ";
    check(table, |raw| Name::parse(raw).identity().into());
}
