//! Expressions, which appear in template arguments, array lengths and `decltype`.

use super::{Dialect, Parser};
use crate::cpp::tree::{Node, NodeId, Qualifiers};
use crate::registry::Detail;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Prefix,
    Infix,
    /// Has a grammar of its own in an expression.
    Other,
}

pub(super) fn operator(code: &[u8; 2]) -> Option<(&'static str, Form)> {
    use Form::{Infix, Other, Prefix};
    Some(match code {
        b"nw" => (" new", Other),
        b"na" => (" new[]", Other),
        b"dl" => (" delete", Other),
        b"da" => (" delete[]", Other),
        b"aw" => (" co_await", Other),
        b"cl" => ("()", Other),
        b"ix" => ("[]", Other),
        b"qu" => ("?", Other),
        b"pp" => ("++", Other),
        b"mm" => ("--", Other),
        b"ps" => ("+", Prefix),
        b"ng" => ("-", Prefix),
        b"ad" => ("&", Prefix),
        b"de" => ("*", Prefix),
        b"co" => ("~", Prefix),
        b"nt" => ("!", Prefix),
        b"pl" => ("+", Infix),
        b"mi" => ("-", Infix),
        b"ml" => ("*", Infix),
        b"dv" => ("/", Infix),
        b"rm" => ("%", Infix),
        b"an" => ("&", Infix),
        b"or" => ("|", Infix),
        b"eo" => ("^", Infix),
        b"aS" => ("=", Infix),
        b"pL" => ("+=", Infix),
        b"mI" => ("-=", Infix),
        b"mL" => ("*=", Infix),
        b"dV" => ("/=", Infix),
        b"rM" => ("%=", Infix),
        b"aN" => ("&=", Infix),
        b"oR" => ("|=", Infix),
        b"eO" => ("^=", Infix),
        b"ls" => ("<<", Infix),
        b"rs" => (">>", Infix),
        b"lS" => ("<<=", Infix),
        b"rS" => (">>=", Infix),
        b"eq" => ("==", Infix),
        b"ne" => ("!=", Infix),
        b"lt" => ("<", Infix),
        b"gt" => (">", Infix),
        b"le" => ("<=", Infix),
        b"ge" => (">=", Infix),
        b"ss" => ("<=>", Infix),
        b"aa" => ("&&", Infix),
        b"oo" => ("||", Infix),
        b"cm" => (",", Infix),
        b"pm" => ("->*", Infix),
        b"pt" => ("->", Infix),
        b"dt" => (".", Infix),
        b"ds" => (".*", Infix),
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Option<NodeId> {
        self.nested(|parser| match parser.input.peek_pair() {
            [b'L', _] => parser.literal(),
            [b'T', _] => {
                parser.template_parameter().and_then(|parameter| parser.with_template_arguments(parameter))
            }
            [b'1'..=b'9', _] | [b'o' | b'd', b'n'] => parser.unresolved_base(None),
            [b'u', b'1'..=b'9'] => {
                parser.input.skip(1);
                let parts = [parser.source_name()?, parser.enclosed_list("(", Self::template_argument, ")")?];
                parser.sequence(&parts)
            }
            code => {
                parser.input.skip(2);
                match operator(&code) {
                    Some(("&", Form::Prefix)) => parser.address(),
                    Some((symbol, Form::Prefix)) => parser.prefix(symbol),
                    Some((symbol, Form::Infix)) => parser.infix(symbol),
                    _ => parser.keyword_expression(code),
                }
            }
        })
    }

    fn keyword_expression(&mut self, code: [u8; 2]) -> Option<NodeId> {
        match &code {
            b"sr" => self.unresolved_name(),
            b"gs" => self.expression().and_then(|name| self.between("::", name, "")),
            b"fp" => self.function_parameter(),
            b"fL" if self.input.peek().is_ascii_digit() => {
                self.input.decimal()?;
                self.input.expect(b'p')?;
                self.function_parameter()
            }
            [b'f', side @ (b'l' | b'r' | b'L' | b'R')] => self.fold(*side),
            b"sp" => self.expression().and_then(|pattern| self.add(Node::PackExpansion(pattern))),
            b"sZ" => self.expression().and_then(|pack| self.between("sizeof...(", pack, ")")),
            b"sP" => self.enclosed_list("sizeof...(", Self::template_argument, ")"),
            b"st" => self.type_().and_then(|type_| self.between("sizeof (", type_, ")")),
            b"at" => self.type_().and_then(|type_| self.between("alignof (", type_, ")")),
            b"ti" => self.type_().and_then(|type_| self.between("typeid (", type_, ")")),
            b"te" => self.prefix("typeid "),
            b"sz" => self.prefix("sizeof "),
            b"az" => self.prefix("alignof "),
            b"nx" => self.prefix("noexcept "),
            b"tw" => self.prefix("throw "),
            b"aw" => self.prefix("co_await "),
            b"dl" => self.prefix("delete "),
            b"da" => self.prefix("delete[] "),
            b"tr" => self.add(Node::Text("throw")),
            b"sc" => self.named_cast("static_cast<"),
            b"dc" => self.named_cast("dynamic_cast<"),
            b"cc" => self.named_cast("const_cast<"),
            b"rc" => self.named_cast("reinterpret_cast<"),
            b"il" => self.enclosed_list("{", Self::expression, "}"),
            b"nw" | b"na" => self.new_expression(),
            b"pp" | b"mm" => {
                let symbol = operator(&code)?.0;
                if self.input.eat(b'_') {
                    self.prefix(symbol)
                } else {
                    self.operand().and_then(|operand| self.between("", operand, symbol))
                }
            }
            b"qu" => {
                let parts =
                    [self.operand()?, self.text("?"), self.operand()?, self.text(" : "), self.operand()?];
                self.sequence(&parts)
            }
            _ => self.two_part_expression(code).and_then(|parts| self.sequence(&parts)),
        }
    }

    fn two_part_expression(&mut self, code: [u8; 2]) -> Option<[NodeId; 2]> {
        Some(match &code {
            b"cl" => [self.callee()?, self.enclosed_list("(", Self::expression, ")")?],
            b"tl" => [self.type_()?, self.enclosed_list("{", Self::expression, "}")?],
            b"ix" => [self.operand()?, self.expression().and_then(|index| self.between("[", index, "]"))?],
            b"di" => [self.source_name().and_then(|field| self.between(".", field, "="))?, self.operand()?],
            b"cv" => [
                self.type_().and_then(|target| self.between("(", target, ")"))?,
                if self.input.eat(b'_') {
                    self.enclosed_list("(", Self::expression, ")")?
                } else {
                    self.operand()?
                },
            ],
            _ => return None,
        })
    }

    fn operand(&mut self) -> Option<NodeId> {
        let expression = self.expression()?;
        self.add(Node::Operand(expression))
    }

    fn callee(&mut self) -> Option<NodeId> {
        let expression = self.expression()?;
        self.add(Node::Operand(if let Node::Function(name, _) = self.tree[expression] {
            name
        } else {
            expression
        }))
    }

    fn prefix(&mut self, symbol: &'a str) -> Option<NodeId> {
        let parts = [self.text(symbol), self.operand()?];
        self.sequence(&parts)
    }

    /// The address of a member function without qualifiers reads as in the source: `&A::f`.
    fn address(&mut self) -> Option<NodeId> {
        let mut target = self.expression()?;
        if let Node::Function(name, type_) = self.tree[target]
            && matches!(self.tree[name], Node::Scoped(..))
            && type_.qualifiers == Qualifiers::default()
        {
            target = name;
        }
        let target = self.add(Node::Operand(target))?;
        self.between("&", target, "")
    }

    fn infix(&mut self, symbol: &'a str) -> Option<NodeId> {
        let parts = [self.operand()?, self.text(symbol), self.operand()?];
        let expression = self.sequence(&parts)?;
        // A bare `>` would seem to close the template arguments.
        if symbol == ">" { self.between("(", expression, ")") } else { Some(expression) }
    }

    fn fold(&mut self, side: u8) -> Option<NodeId> {
        let symbol = operator(&[self.input.next()?, self.input.next()?])?.0;
        let (symbol, ellipsis, first) = (self.text(symbol), self.text("..."), self.operand()?);
        let fold = match side {
            b'l' => self.sequence(&[ellipsis, symbol, first])?,
            b'r' => self.sequence(&[first, symbol, ellipsis])?,
            _ => self.operand().and_then(|last| self.sequence(&[first, symbol, ellipsis, symbol, last]))?,
        };
        self.between("(", fold, ")")
    }

    fn named_cast(&mut self, opening: &'a str) -> Option<NodeId> {
        let parts = [self.text(opening), self.type_()?, self.text(">("), self.expression()?, self.text(")")];
        self.sequence(&parts)
    }

    fn new_expression(&mut self) -> Option<NodeId> {
        let placement = self.list_until(|parser| parser.input.eat(b'_'), Self::expression)?;
        let keyword = if self.tree[placement].is_empty() {
            self.text("new ")
        } else {
            self.add(Node::Commas(placement)).and_then(|placement| self.between("new (", placement, ") "))?
        };
        let type_ = self.type_()?;
        let initialiser = if self.input.eat(b'E') {
            self.text("")
        } else if self.input.eat_pair(b"pi") {
            self.enclosed_list("(", Self::expression, ")")?
        } else {
            self.expression()?
        };
        self.sequence(&[keyword, type_, initialiser])
    }

    fn enclosed_list(
        &mut self,
        opening: &'a str,
        item: fn(&mut Self) -> Option<NodeId>,
        closing: &'a str,
    ) -> Option<NodeId> {
        let items = self.list(item)?;
        let items = self.add(Node::Commas(items))?;
        self.between(opening, items, closing)
    }

    fn function_parameter(&mut self) -> Option<NodeId> {
        if self.input.eat(b'T') {
            return self.add(Node::Identifier("this"));
        }
        self.cv_qualifiers();
        let number = self.ordinal()?;
        self.add(Node::FunctionParameter(number))
    }

    fn unresolved_name(&mut self) -> Option<NodeId> {
        if self.dialect == Dialect::Gcc || !self.input.peek().is_ascii_digit() {
            let scope = self.type_()?;
            return self.unresolved_base(Some(scope));
        }
        let mut scope = self.simple_id()?;
        while !self.input.eat(b'E') {
            let level = self.simple_id()?;
            scope = self.add(Node::Scoped(scope, level))?;
        }
        self.unresolved_base(Some(scope))
    }

    fn unresolved_base(&mut self, scope: Option<NodeId>) -> Option<NodeId> {
        let mut name = if self.input.eat_pair(b"dn") {
            let class = if self.input.peek().is_ascii_digit() { self.simple_id()? } else { self.type_()? };
            self.between("~", class, "")?
        } else {
            self.input.eat_pair(b"on");
            self.unqualified_name(None)?
        };
        if let Some(scope) = scope {
            name = self.add(Node::Scoped(scope, name))?;
        }
        self.with_template_arguments(name)
    }

    pub(super) fn simple_id(&mut self) -> Option<NodeId> {
        let name = self.source_name()?;
        self.with_template_arguments(name)
    }

    pub(super) fn literal(&mut self) -> Option<NodeId> {
        self.input.expect(b'L')?;
        let literal = if self.input.eat_pair(b"_Z") || self.input.eat(b'Z') {
            self.encoding(Detail::Full)?
        } else {
            self.value()?
        };
        self.input.expect(b'E').map(|()| literal)
    }

    fn value(&mut self) -> Option<NodeId> {
        let code = self.input.peek();
        let type_ = self.type_()?;
        let sign = if self.input.eat(b'n') { "-" } else { "" };
        let digits = self.input.take_while(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'_'))?;
        let unit = match (code, digits) {
            (_, "") => return Some(type_),
            (b'b', "0") => return self.add(Node::Text("false")),
            (b'b', "1") => return self.add(Node::Text("true")),
            (b'i', _) => Some(""),
            (b'j', _) => Some("u"),
            (b'l', _) => Some("l"),
            (b'm', _) => Some("ul"),
            (b'x', _) => Some("ll"),
            (b'y', _) => Some("ull"),
            _ => None,
        };
        let digits = self.text(digits);
        if let Some(unit) = unit {
            return self.between(sign, digits, unit);
        }
        // A floating-point value is its bytes in hex.
        let (opening, closing) =
            if matches!(code, b'f' | b'd' | b'e' | b'g') { ("[", "]") } else { (sign, "") };
        let parts = [self.between("(", type_, ")")?, self.between(opening, digits, closing)?];
        self.sequence(&parts)
    }
}
