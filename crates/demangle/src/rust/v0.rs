//! Prints v0 names in one pass, twice as fast as rustc-demangle and with the same text.
//!
//! Rare constructs are only walked. That still charges them to the budget, so that rustc-demangle, which has no
//! limit on time, is handed only names that are known to be cheap.

use std::fmt::Write;

use crate::cursor::Cursor;
use crate::limits::Budget;

pub(super) enum Outcome {
    Printed,
    /// The name is within the limits, but the text is incomplete.
    HasRareConstruct,
}

pub(super) fn demangle(stem: &str, out: &mut String) -> Option<Outcome> {
    let mut printer = Printer::new(stem, out)?;
    printer.path(true)?;
    if !printer.input.is_at_end() {
        printer.skip_path()?; // The crate that instantiated it.
    }
    (printer.input.is_at_end() && printer.budget.has_room(printer.out)).then_some(printer.outcome)
}

/// The name without the crate that instantiated it. Back-references point backwards, so the rest stays valid.
pub(super) fn without_instantiating_crate(stem: &str) -> Option<&str> {
    let mut unused = String::new();
    let mut printer = Printer::new(stem, &mut unused)?;
    printer.skip_path()?;
    let end = "_R".len() + printer.input.at;
    printer.skip_path()?;
    stem.get(..end).filter(|_| printer.input.is_at_end())
}

struct Printer<'p, 'a> {
    input: Cursor<'a>,
    out: &'p mut String,
    budget: Budget,
    is_muted: bool,
    bound_lifetimes: u64,
    outcome: Outcome,
}

impl<'p, 'a> Printer<'p, 'a> {
    fn new(stem: &'a str, out: &'p mut String) -> Option<Self> {
        let input = Cursor::new(stem.strip_prefix("_R").filter(|path| path.is_ascii())?);
        let budget = Budget::new(out);
        Some(Printer { input, out, budget, is_muted: false, bound_lifetimes: 0, outcome: Outcome::Printed })
    }

    /// In a value's path, generic arguments follow `::`.
    fn path(&mut self, is_value: bool) -> Option<()> {
        self.budget.descend(self.out)?;
        match self.input.next()? {
            b'C' => {
                self.tagged_number(b's')?;
                let name = self.identifier()?;
                self.push(name);
            }
            b'N' => self.nested_path(is_value)?,
            kind @ (b'M' | b'X' | b'Y') => {
                if kind != b'Y' {
                    self.tagged_number(b's')?;
                    self.skip_path()?; // Where the `impl` is written.
                }
                self.push("<");
                self.type_()?;
                if kind != b'M' {
                    self.push(" as ");
                    self.path(false)?;
                }
                self.push(">");
            }
            b'I' => {
                self.path(is_value)?;
                self.push(if is_value { "::<" } else { "<" });
                self.list(", ", Self::generic_argument)?;
                self.push(">");
            }
            b'B' => self.back_reference(|printer| printer.path(is_value))?,
            _ => return None,
        }
        self.budget.ascend();
        Some(())
    }

    fn nested_path(&mut self, is_value: bool) -> Option<()> {
        let namespace = self.input.next().filter(u8::is_ascii_alphabetic)?;
        self.path(is_value)?;
        let (number, name) = (self.tagged_number(b's')?, self.identifier()?);
        if self.is_muted {
            return Some(());
        }
        if namespace.is_ascii_uppercase() {
            match namespace {
                b'C' => self.push("::{closure"),
                b'S' => self.push("::{shim"),
                _ => write!(self.out, "::{{{}", char::from(namespace)).ok()?,
            }
            self.push(if name.is_empty() { "" } else { ":" });
            write!(self.out, "{name}#{number}}}").ok()?;
        } else if !name.is_empty() {
            self.push("::");
            self.push(name);
        }
        Some(())
    }

    fn skip_path(&mut self) -> Option<()> {
        let was_muted = std::mem::replace(&mut self.is_muted, true);
        self.path(false)?;
        self.is_muted = was_muted;
        Some(())
    }

    fn generic_argument(&mut self) -> Option<()> {
        if self.input.eat(b'L') {
            self.number().and_then(|index| self.lifetime(index))
        } else if self.input.eat(b'K') {
            self.constant()
        } else {
            self.type_()
        }
    }

    fn type_(&mut self) -> Option<()> {
        let code = self.input.next()?;
        if let Some(name) = primitive(code) {
            self.push(name);
            return self.budget.step();
        }
        if matches!(code, b'C' | b'N' | b'M' | b'X' | b'Y' | b'I') {
            self.input.at -= 1;
            return self.path(false);
        }
        self.budget.descend(self.out)?;
        match code {
            b'R' | b'Q' => {
                self.push("&");
                if self.input.eat(b'L')
                    && let index @ 1.. = self.number()?
                {
                    self.lifetime(index)?;
                    self.push(" ");
                }
                self.push(if code == b'Q' { "mut " } else { "" });
                self.type_()?;
            }
            b'P' | b'O' => {
                self.push(if code == b'P' { "*const " } else { "*mut " });
                self.type_()?;
            }
            b'A' | b'S' => {
                self.push("[");
                self.type_()?;
                if code == b'A' {
                    self.push("; ");
                    self.constant()?;
                }
                self.push("]");
            }
            b'T' => {
                self.push("(");
                let len = self.list(", ", Self::type_)?;
                self.push(if len == 1 { ",)" } else { ")" });
            }
            b'F' => self.with_binder(Self::function_pointer)?,
            b'D' => {
                self.push("dyn ");
                self.with_binder(|printer| printer.list(" + ", Self::dyn_trait).map(drop))?;
                self.input.expect(b'L')?;
                if let index @ 1.. = self.number()? {
                    self.push(" + ");
                    self.lifetime(index)?;
                }
            }
            b'W' => self.type_().and_then(|()| self.skip_pattern())?,
            b'B' => self.back_reference(Self::type_)?,
            _ => return None,
        }
        self.budget.ascend();
        Some(())
    }

    fn function_pointer(&mut self) -> Option<()> {
        if self.input.eat(b'U') {
            self.push("unsafe ");
        }
        if self.input.eat(b'K') {
            let abi = if self.input.eat(b'C') { "C" } else { self.identifier()? };
            self.budget.spend(abi.len())?;
            self.push(&format!("extern \"{}\" ", abi.replace('_', "-")));
        }
        self.push("fn(");
        self.list(", ", Self::type_)?;
        self.push(")");
        if self.input.eat(b'u') {
            return Some(());
        }
        self.push(" -> ");
        self.type_()
    }

    /// Associated types go inside the trait's own brackets: `Fn<(u8,), Output = u8>`.
    fn dyn_trait(&mut self) -> Option<()> {
        let mut is_open = self.trait_left_open()?;
        while self.input.eat(b'p') {
            self.push(if is_open { ", " } else { "<" });
            is_open = true;
            let name = self.identifier()?;
            self.push(name);
            self.push(" = ");
            self.generic_argument()?;
        }
        self.push(if is_open { ">" } else { "" });
        Some(())
    }

    /// Says whether it printed an argument list, which it has not closed.
    fn trait_left_open(&mut self) -> Option<bool> {
        self.budget.descend(self.out)?;
        let mut is_open = false;
        if self.input.eat(b'B') {
            self.back_reference(|printer| printer.trait_left_open().map(|opened| is_open = opened))?;
        } else {
            is_open = self.input.eat(b'I');
            self.path(false)?;
            if is_open {
                self.push("<");
                self.list(", ", Self::generic_argument)?;
            }
        }
        self.budget.ascend();
        Some(is_open)
    }

    fn with_binder(&mut self, inner: fn(&mut Self) -> Option<()>) -> Option<()> {
        let count = self.tagged_number(b'G')?;
        self.budget.spend(usize::try_from(count).ok()?)?;
        for index in 0..count {
            self.push(if index == 0 { "for<" } else { ", " });
            self.bound_lifetimes += 1;
            self.lifetime(1)?;
        }
        self.push(if count > 0 { "> " } else { "" });
        inner(self)?;
        self.bound_lifetimes -= count;
        Some(())
    }

    /// `index` counts back from the lifetime that was bound last; 0 is an erased one.
    fn lifetime(&mut self, index: u64) -> Option<()> {
        self.budget.step()?;
        if self.is_muted {
            return Some(());
        }
        match self.bound_lifetimes.checked_sub(index)? {
            _ if index == 0 => write!(self.out, "'_"),
            position @ 0..26 => write!(self.out, "'{}", char::from(b'a' + position as u8)),
            position => write!(self.out, "'_{position}"),
        }
        .ok()
    }

    fn constant(&mut self) -> Option<()> {
        self.budget.descend(self.out)?;
        match self.input.next()? {
            b'p' => self.push("_"),
            b'B' => self.back_reference(Self::constant)?,
            code @ b'a'..=b'z' => {
                let sign = if self.input.eat(b'n') { "-" } else { "" };
                let digits = self.input.take_while(|byte| byte.is_ascii_hexdigit())?;
                self.budget.spend(digits.len())?;
                self.input.expect(b'_')?;
                match (code, u64::from_str_radix(digits, 16)) {
                    (b'b', Ok(value @ 0..=1)) => self.push(if value == 1 { "true" } else { "false" }),
                    (b'b' | b'c' | b'e', _) | (_, Err(_)) => self.outcome = Outcome::HasRareConstruct,
                    (_, Ok(value)) => self.push(&format!("{sign}{value}")),
                }
            }
            code => self.skip_compound_constant(code)?,
        }
        self.budget.ascend();
        Some(())
    }

    fn skip_compound_constant(&mut self, code: u8) -> Option<()> {
        self.outcome = Outcome::HasRareConstruct;
        let shape = if code == b'V' { self.path(true).and_then(|()| self.input.next())? } else { code };
        let field = |printer: &mut Self| {
            printer.tagged_number(b's')?;
            printer.identifier()?;
            printer.constant()
        };
        match shape {
            b'U' => Some(()),
            b'R' | b'Q' => self.constant(),
            b'A' | b'T' => self.list("", Self::constant).map(drop),
            b'S' => self.list("", field).map(drop),
            _ => None,
        }
    }

    fn skip_pattern(&mut self) -> Option<()> {
        self.outcome = Outcome::HasRareConstruct;
        self.budget.descend(self.out)?;
        match self.input.next()? {
            b'R' => self.constant().and_then(|()| self.constant())?,
            b'O' => self.list("", Self::skip_pattern).map(drop)?,
            _ => {}
        }
        self.budget.ascend();
        Some(())
    }

    fn back_reference(&mut self, print: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let own_offset = self.input.at - 1;
        let target = usize::try_from(self.number()?).ok().filter(|&target| target < own_offset)?;
        if !self.is_muted {
            let resume = std::mem::replace(&mut self.input.at, target);
            print(self)?;
            self.input.at = resume;
        }
        Some(())
    }

    /// Prints items up to `E`, and counts them.
    fn list(&mut self, separator: &str, item: impl Fn(&mut Self) -> Option<()>) -> Option<usize> {
        let mut len = 0;
        while !self.input.eat(b'E') {
            if len > 0 {
                self.push(separator);
            }
            item(self)?;
            len += 1;
        }
        Some(len)
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let is_punycode = self.input.eat(b'u');
        let len = if self.input.eat(b'0') { 0 } else { self.input.decimal()? as usize };
        if is_punycode {
            self.outcome = Outcome::HasRareConstruct;
        }
        self.input.eat(b'_');
        self.input.take(len)
    }

    /// `_` is 0, `0_` is 1, and so on in base 62.
    fn number(&mut self) -> Option<u64> {
        const MAX_DIGITS: usize = 11;
        const NOT_A_DIGIT: u8 = u8::MAX;
        // A table, because the digits of a crate's hash defeat branch prediction.
        const VALUES: [u8; 256] = {
            let digits = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
            let (mut values, mut value) = ([NOT_A_DIGIT; 256], 0);
            while value < digits.len() {
                values[digits[value] as usize] = value as u8;
                value += 1;
            }
            values
        };
        if self.input.eat(b'_') {
            return Some(0);
        }
        let mut number = 0_u64;
        for _ in 0..=MAX_DIGITS {
            let byte = self.input.next()?;
            match VALUES[usize::from(byte)] {
                NOT_A_DIGIT => return number.checked_add(1).filter(|_| byte == b'_'),
                digit => number = number.checked_mul(62)?.checked_add(u64::from(digit))?,
            }
        }
        None
    }

    /// 0 without the tag, else one more than the number after it.
    fn tagged_number(&mut self, tag: u8) -> Option<u64> {
        if self.input.eat(tag) { self.number()?.checked_add(1) } else { Some(0) }
    }

    #[inline]
    fn push(&mut self, text: &str) {
        if !self.is_muted {
            self.out.push_str(text);
        }
    }
}

fn primitive(code: u8) -> Option<&'static str> {
    Some(match code {
        b'a' => "i8",
        b'b' => "bool",
        b'c' => "char",
        b'd' => "f64",
        b'e' => "str",
        b'f' => "f32",
        b'h' => "u8",
        b'i' => "isize",
        b'j' => "usize",
        b'l' => "i32",
        b'm' => "u32",
        b'n' => "i128",
        b'o' => "u128",
        b'p' => "_",
        b's' => "i16",
        b't' => "u16",
        b'u' => "()",
        b'v' => "...",
        b'x' => "i64",
        b'y' => "u64",
        b'z' => "!",
        _ => return None,
    })
}
