//! Damaged and hostile names: valid text out, and within the limits.

use perfread_demangle::limits::{MAX_DEMANGLED_LEN, MAX_MANGLED_LEN};
use perfread_demangle::{Name, filter, fold_generics, jit_function};

const SEEDS: &[&str] = &[
    "_ZZ1fiENKUlT_E0_clIcEEDaS_.__uniq.1.cold@@V_1",
    "_Z1fIJRiPKcEEvDpOT_RA2_A3_KcM1AKFivE",
    "_Z1fIiTniLi0EQ1CIT_EEDTplfp_sr1AIT_EE1vEv",
    "_Z4coroPZ4coromE14_Z4corom.Frame.actor",
    "_Z1fIDB8_EvT_DU4_N1a1bE",
    "_ZThn8_N2ns3ObjIiEC1Em@plt",
    "_ZGVdN4v__Z12_ZN2ns3verEmm",
    "_ZN10_$LT$r..G$4work17h071d32aa9da8cad7E.llvm.9",
    "_RNvXCs6GmmlP4bgsG_1rINtB2_4GridKj7_ENtB2_4Work4workB2_",
    "_RINvCs1_1ru9gre_6ka8iFG_UKCRL0_hEDNtB2_1Tp1AhEL_KAj1_EE",
    "camlLib__Uni.gr$c3$b6$c3$9fe_274",
    "JS:*a<operator<<, 'é'>::größe w.js:1",
];

struct XorShift(u64);

impl XorShift {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 as usize % bound
    }

    fn seed(&mut self) -> &'static [u8] {
        SEEDS[self.below(SEEDS.len())].as_bytes()
    }

    fn damaged_name(&mut self) -> Vec<u8> {
        let mut name = self.seed().to_vec();
        for _ in 0..=self.below(3) {
            let (at, donor) = (self.below(name.len() + 1), self.seed());
            let end = name.len().min(at + self.below(4));
            match self.below(8) {
                0 => name.truncate(at),
                1 => name.insert(at, self.below(256) as u8),
                _ => {
                    let (from, len) = (self.below(donor.len()), self.below(6));
                    name.splice(at..end, donor[from..].iter().copied().take(len));
                }
            }
        }
        name
    }
}

fn use_every_way(raw: &str) {
    let name = Name::parse(raw);
    for text in [name.label(), name.signature(), name.piece_label(), name.full(), name.match_key()] {
        assert!(text.len() <= MAX_DEMANGLED_LEN + 10 * raw.len(), "{raw}");
        assert!(raw.contains(char::is_control) || !text.contains(char::is_control), "{raw}");
        fold_generics(&text);
    }
    Name::parse(&name.identity()).label();
    name.unstamped_label();
    name.is_anonymous();
    jit_function(raw);
}

#[test]
fn any_bytes_give_valid_text() {
    let mut random = XorShift(0x9e37_79b9_7f4a_7c15);
    for _ in 0..5_000 {
        let bytes = random.damaged_name();
        use_every_way(&String::from_utf8_lossy(&bytes));

        let mut out = Vec::new();
        filter(&bytes, &mut out);
        assert_eq!(str::from_utf8(&out).is_ok(), str::from_utf8(&bytes).is_ok(), "{bytes:?}");
    }
}

fn sequence_number(number: usize, digits: &str) -> String {
    let Some(mut rest) = number.checked_sub(1) else { return "_".into() };
    let mut text = String::from("_");
    loop {
        text.insert(0, char::from(digits.as_bytes()[rest % digits.len()]));
        rest /= digits.len();
        if rest == 0 {
            return text;
        }
    }
}

/// Each function type takes the one before it twice.
fn doubling_cpp_name() -> String {
    let reference = |index| format!("S{}", sequence_number(index, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
    (0..60).fold("_Z1f1A".to_owned(), |name, index| format!("{name}Fv{0}{0}E", reference(index)))
}

/// Each tuple holds the one before it twice.
fn doubling_rust_name() -> String {
    let (mut path, mut previous) = ("INvC1r1fh".to_owned(), 8);
    for _ in 0..60 {
        let offset =
            sequence_number(previous, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
        previous = path.len();
        path += &format!("TB{offset}B{offset}E");
    }
    format!("_R{path}E")
}

#[test]
fn hostile_names_stay_raw_on_a_small_stack() {
    let nest = |start: &str, opening: &str, middle: &str, closing: &str| {
        [start, &opening.repeat(1500), middle, &closing.repeat(1500)].concat()
    };
    let names = [
        nest("_Z1f", "P", "i", ""),
        nest("_Z1f", "1AI", "i", "E"),
        nest("_Z1f", "Fv", "i", "E"),
        nest("_Z1fI", "J", "", "E") + "Evv",
        nest("_Z1fDT", "cl", "fp_", "E") + "E",
        nest("_Z1fDT", "ng", "fp_E", ""),
        nest("_Z1f", "NUl", "v", "E_E"),
        nest("_Z", "Z", "1fv", "E1g"),
        nest("_Z", "Thn8_", "1fv", ""),
        nest("_ZN", "1a", "Ev", ""),
        nest("_Z", "N1Acv", "i", "E"),
        nest("_RINvC1r1f", "R", "hE", ""),
        nest("_R", "Nv", "C1r", "1f"),
        "_Z1fIT_EvT_".to_owned(),
        "_ZN1AcvT_IS1_EEv".to_owned(),
        "_RNvB_1f".to_owned(),
        "_RINvC1r1fFGzzzzzzzz_EuE".to_owned(),
        format!("_Z1f{}", "i".repeat(MAX_MANGLED_LEN)),
        doubling_cpp_name(),
        // Only cpp_demangle knows `DB8_`, and without limits it would never finish these.
        doubling_cpp_name().replacen("1A", "1ADB8_", 1)[..505].trim_end_matches(|it| it != 'E').to_owned(),
        format!("_Z1fDB8_DT{}", "nw".repeat(40)),
        format!("_Z1fDB8_{}", "L1aI".repeat(40)),
        format!("_Z{}", "CI1".repeat(40)),
        doubling_rust_name(),
    ];
    let check = move || {
        for raw in names {
            assert!(Name::parse(&raw).full() == raw, "{raw}");
            use_every_way(&raw);
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}
