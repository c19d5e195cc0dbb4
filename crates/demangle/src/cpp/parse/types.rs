//! Types and template arguments.

use super::Parser;
use crate::cpp::tree::{FunctionType, List, Node, NodeId, Qualifiers};

impl Parser<'_> {
    pub(super) fn type_(&mut self) -> Option<NodeId> {
        if let Some((name, code_len)) = builtin(self.input.peek_pair()) {
            self.input.skip(code_len);
            return self.add(Node::Text(name));
        }
        if matches!(self.input.peek_pair(), [b'S', second] if second != b't') {
            let known = self.substitution()?;
            if self.input.peek() != b'I' {
                return Some(known);
            }
            let instance = self.with_template_arguments(known)?;
            self.substitutions.push(instance);
            return Some(instance);
        }
        if self.input.eat_pair(b"DF") {
            return self.sized_float();
        }
        let type_ = self.nested(Self::substitutable_type)?;
        self.substitutions.push(type_);
        Some(type_)
    }

    fn substitutable_type(&mut self) -> Option<NodeId> {
        match self.input.peek_pair() {
            [b'N' | b'Z' | b'S' | b'L' | b'1'..=b'9', _] | [b'U', b't' | b'l'] => Some(self.name()?.0),
            [b'r' | b'V' | b'K', _] => {
                let qualifiers = self.cv_qualifiers();
                // The unqualified type of a member function is no substitution.
                if matches!(self.input.peek_pair(), [b'F', _] | [b'D', b'o' | b'O']) {
                    return self.function_type(qualifiers);
                }
                let inner = self.type_()?;
                self.add(Node::Qualified(inner, qualifiers))
            }
            [b'F', _] | [b'D', b'o' | b'O'] => self.function_type(Qualifiers::default()),
            [b'D', b't' | b'T'] => self.decltype(),
            [b'T', b's' | b'u' | b'e'] => {
                self.input.skip(2);
                Some(self.name()?.0)
            }
            [b'T', _] => {
                let parameter = self.template_parameter()?;
                if self.input.peek() != b'I' || self.is_in_conversion {
                    return Some(parameter);
                }
                self.substitutions.push(parameter);
                self.with_template_arguments(parameter)
            }
            _ => self.compound_type(),
        }
    }

    fn compound_type(&mut self) -> Option<NodeId> {
        let node = match self.input.next()? {
            b'P' => Node::Pointer(self.type_()?),
            code @ (b'R' | b'O') => Node::Reference { target: self.type_()?, is_rvalue: code == b'O' },
            b'M' => Node::MemberPointer { class: self.type_()?, member: self.type_()? },
            b'A' => Node::Array { length: self.length()?, element: self.type_()? },
            b'C' => return self.type_().and_then(|real| self.between("", real, " _Complex")),
            b'G' => return self.type_().and_then(|real| self.between("", real, " _Imaginary")),
            b'u' => return self.simple_id(),
            b'U' => {
                let qualifier = self.simple_id()?;
                let parts = [self.type_()?, self.text(" "), qualifier];
                return self.sequence(&parts);
            }
            b'D' if self.input.eat(b'p') => Node::PackExpansion(self.type_()?),
            b'D' if self.input.eat(b'k') => {
                return self.name().and_then(|(concept, _)| self.between("", concept, " auto"));
            }
            b'D' if self.input.eat(b'v') => {
                self.input.eat(b'_');
                let lanes = self.length()??;
                let parts = [self.type_()?, self.between(" __vector(", lanes, ")")?];
                return self.sequence(&parts);
            }
            _ => return None,
        };
        self.add(node)
    }

    fn sized_float(&mut self) -> Option<NodeId> {
        let bits = self.input.decimal()?;
        let bits = self.add(Node::Number(bits))?;
        match self.input.next()? {
            b'_' => self.between("_Float", bits, ""),
            b'x' => self.between("_Float", bits, "x"),
            b'b' => self.between("std::bfloat", bits, "_t"),
            _ => None,
        }
    }

    /// The length of an array, which may be absent.
    fn length(&mut self) -> Option<Option<NodeId>> {
        let length = match self.input.peek() {
            b'_' => None,
            b'0'..=b'9' => {
                self.input.take_while(|byte| byte.is_ascii_digit()).map(|digits| self.text(digits))
            }
            _ => Some(self.expression()?),
        };
        self.input.expect(b'_').map(|()| length)
    }

    fn function_type(&mut self, mut qualifiers: Qualifiers) -> Option<NodeId> {
        if self.input.eat_pair(b"Do") {
            qualifiers = qualifiers.with(Qualifiers::NOEXCEPT);
        } else if self.input.eat_pair(b"DO") {
            // A computed `noexcept` is not shown.
            self.expression()?;
            self.input.expect(b'E')?;
        }
        self.input.expect(b'F')?;
        self.input.eat(b'Y');
        let (returns, parameters) = (Some(self.type_()?), self.parameters()?);
        qualifiers = qualifiers.with(self.ref_qualifier());
        self.input.expect(b'E')?;
        self.add(Node::FunctionType(FunctionType { returns, parameters, qualifiers }))
    }

    pub(super) fn parameters(&mut self) -> Option<List> {
        if self.input.eat(b'v') {
            return Some(List::default());
        }
        let is_done = |parser: &mut Self| {
            matches!(parser.input.peek_pair(), [0 | b'E' | b'Q', _] | [b'R' | b'O', b'E'])
        };
        self.list_until(is_done, Self::type_).filter(|&parameters| !self.tree[parameters].is_empty())
    }

    pub(super) fn cv_qualifiers(&mut self) -> Qualifiers {
        [(b'r', Qualifiers::RESTRICT), (b'V', Qualifiers::VOLATILE), (b'K', Qualifiers::CONST)]
            .into_iter()
            .fold(
                Qualifiers::default(),
                |found, (code, qualifier)| if self.input.eat(code) { found.with(qualifier) } else { found },
            )
    }

    pub(super) fn ref_qualifier(&mut self) -> Qualifiers {
        if self.input.eat(b'R') {
            Qualifiers::LVALUE
        } else if self.input.eat(b'O') {
            Qualifiers::RVALUE
        } else {
            Qualifiers::default()
        }
    }

    pub(super) fn decltype(&mut self) -> Option<NodeId> {
        self.input.skip(2);
        let expression = self.expression()?;
        self.input.expect(b'E')?;
        self.between("decltype (", expression, ")")
    }

    pub(super) fn template_parameter(&mut self) -> Option<NodeId> {
        self.input.expect(b'T')?;
        // A level appears only in constraints and declarations, which are not shown.
        if self.input.eat(b'L') {
            self.index()?;
        }
        let index = self.index()?;
        self.add(Node::TemplateParameter(index))
    }

    /// `template` with the arguments that follow, if any do.
    pub(super) fn with_template_arguments(&mut self, template: NodeId) -> Option<NodeId> {
        if !self.input.eat(b'I') {
            return Some(template);
        }
        let was_in_conversion = std::mem::replace(&mut self.is_in_conversion, false);
        let arguments = self.list(|parser| {
            let argument = parser.template_argument()?;
            parser.skip_requires_clause().map(|()| argument)
        })?;
        self.is_in_conversion = was_in_conversion;
        self.add(Node::Template(template, arguments))
    }

    pub(super) fn template_argument(&mut self) -> Option<NodeId> {
        self.nested(|parser| {
            if parser.is_at_parameter_declaration() {
                parser.skip_parameter_declaration()?;
            }
            match parser.input.peek() {
                b'L' => parser.literal(),
                b'X' => {
                    parser.input.skip(1);
                    let expression = parser.expression()?;
                    parser.input.expect(b'E').map(|()| expression)
                }
                // Old versions of gcc open a pack with `I`.
                b'J' | b'I' => {
                    parser.input.skip(1);
                    let elements = parser.list(Self::template_argument)?;
                    parser.add(Node::Pack(elements))
                }
                _ => parser.type_(),
            }
        })
    }

    pub(super) fn is_at_parameter_declaration(&self) -> bool {
        matches!(self.input.peek_pair(), [b'T', b'y' | b'k' | b'n' | b't' | b'p'])
    }

    /// Declarations and constraints are not shown, but what they mention can be substituted later.
    pub(super) fn skip_parameter_declaration(&mut self) -> Option<()> {
        self.nested(|parser| match &[parser.input.next()?, parser.input.next()?] {
            b"Ty" => Some(()),
            b"Tk" => parser.name().map(drop),
            b"Tn" => parser.type_().map(drop),
            b"Tp" => parser.skip_parameter_declaration(),
            b"Tt" => {
                while !parser.input.eat(b'E') {
                    parser.skip_parameter_declaration()?;
                    parser.skip_requires_clause()?;
                }
                Some(())
            }
            _ => None,
        })
    }

    pub(super) fn skip_requires_clause(&mut self) -> Option<()> {
        if self.input.eat(b'Q') { self.expression().map(drop) } else { Some(()) }
    }
}

/// The type's name and the length of its code.
fn builtin(code: [u8; 2]) -> Option<(&'static str, usize)> {
    let name = match code {
        [b'v', _] => "void",
        [b'w', _] => "wchar_t",
        [b'b', _] => "bool",
        [b'c', _] => "char",
        [b'a', _] => "signed char",
        [b'h', _] => "unsigned char",
        [b's', _] => "short",
        [b't', _] => "unsigned short",
        [b'i', _] => "int",
        [b'j', _] => "unsigned int",
        [b'l', _] => "long",
        [b'm', _] => "unsigned long",
        [b'x', _] => "long long",
        [b'y', _] => "unsigned long long",
        [b'n', _] => "__int128",
        [b'o', _] => "unsigned __int128",
        [b'f', _] => "float",
        [b'd', _] => "double",
        [b'e', _] => "long double",
        [b'g', _] => "__float128",
        [b'z', _] => "...",
        [b'D', b'a'] => "auto",
        [b'D', b'c'] => "decltype(auto)",
        [b'D', b'n'] => "decltype(nullptr)",
        [b'D', b'u'] => "char8_t",
        [b'D', b's'] => "char16_t",
        [b'D', b'i'] => "char32_t",
        [b'D', b'h'] => "half",
        [b'D', b'f'] => "decimal32",
        [b'D', b'd'] => "decimal64",
        [b'D', b'e'] => "decimal128",
        _ => return None,
    };
    Some((name, if code[0] == b'D' { 2 } else { 1 }))
}
