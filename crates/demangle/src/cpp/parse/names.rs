//! Names: scopes, operators, constructors, lambdas and substitutions.

use super::Parser;
use super::expressions::operator;
use crate::cpp::plain;
use crate::cpp::tree::{Node, NodeId, Qualifiers, StandardClass};
use crate::registry::Detail;

impl Parser<'_> {
    /// A name, and the qualifiers of the member function that it names.
    pub(super) fn name(&mut self) -> Option<(NodeId, Qualifiers)> {
        let name = match self.input.peek_pair() {
            [b'N', _] => return self.nested_name(),
            [b'Z', _] => return self.nested(Self::local_name),
            [b'S', b't'] => {
                let std = self.substitution()?;
                let name = self.unqualified_name(None)?;
                self.add(Node::Scoped(std, name))?
            }
            [b'S', _] => {
                let template = self.substitution()?;
                return Some((self.with_template_arguments(template)?, Qualifiers::default()));
            }
            _ => self.unqualified_name(None)?,
        };
        if self.input.peek() == b'I' {
            self.substitutions.push(name);
        }
        Some((self.with_template_arguments(name)?, Qualifiers::default()))
    }

    fn nested_name(&mut self) -> Option<(NodeId, Qualifiers)> {
        self.input.expect(b'N')?;
        // An explicit `this` is among the parameters.
        self.input.eat(b'H');
        let qualifiers = self.cv_qualifiers().with(self.ref_qualifier());
        let mut scope = None;
        loop {
            let name = match (self.input.peek_pair(), scope) {
                ([b'S', _], None) => {
                    scope = Some(self.substitution()?);
                    continue;
                }
                ([b'D', b't' | b'T'], None) => self.decltype()?,
                ([b'T', _], None) => self.template_parameter()?,
                ([b'I', _], Some(template)) => self.with_template_arguments(template)?,
                // Marks the variable that a lambda initialises.
                ([b'M', _], Some(_)) => {
                    self.input.skip(1);
                    continue;
                }
                (_, None) => self.unqualified_name(None)?,
                (_, Some(outer)) => {
                    let inner = self.unqualified_name(scope)?;
                    self.add(Node::Scoped(outer, inner))?
                }
            };
            if self.input.eat(b'E') {
                return Some((name, qualifiers));
            }
            self.substitutions.push(name);
            scope = Some(name);
        }
    }

    fn local_name(&mut self) -> Option<(NodeId, Qualifiers)> {
        self.input.expect(b'Z')?;
        let mut function = self.encoding(Detail::Full)?;
        self.input.expect(b'E')?;
        if self.input.eat(b'd') {
            let argument = self.numbered("{default arg#")?;
            function = self.add(Node::Local(function, argument))?;
        }
        let (entity, qualifiers) = if self.input.eat(b's') {
            (self.text("string literal"), Qualifiers::default())
        } else {
            self.name()?
        };
        self.skip_discriminator();
        Some((self.add(Node::Local(function, entity))?, qualifiers))
    }

    fn skip_discriminator(&mut self) {
        let start = self.input.at;
        let is_discriminator = match self.input.peek_pair() {
            [b'_', b'0'..=b'9'] => self.input.take(2).is_some(),
            _ => self.input.eat_pair(b"__") && self.input.decimal().is_some() && self.input.eat(b'_'),
        };
        if !is_discriminator {
            self.input.at = start;
        }
    }

    pub(super) fn unqualified_name(&mut self, scope: Option<NodeId>) -> Option<NodeId> {
        // Internal linkage is not shown.
        let is_internal = self.input.eat(b'L');
        let mut name = match self.input.peek_pair() {
            [b'1'..=b'9', _] => self.source_name()?,
            [b'D', b'C'] => {
                self.input.skip(2);
                let bindings = self.list(Self::source_name)?;
                let bindings = self.add(Node::Commas(bindings))?;
                self.between("[", bindings, "]")?
            }
            [b'C' | b'D', _] => self.constructor_or_destructor(scope?)?,
            [b'U', b't'] => {
                self.input.skip(2);
                self.numbered("{unnamed type#")?
            }
            [b'U', b'l'] => self.lambda()?,
            _ => self.operator_name()?,
        };
        if is_internal {
            self.skip_discriminator();
        }
        while self.input.eat(b'B') {
            let tag = self.source_name()?;
            name = self.add(Node::AbiTagged(name, tag))?;
        }
        Some(name)
    }

    pub(super) fn source_name(&mut self) -> Option<NodeId> {
        let identifier = plain::identifier(&mut self.input)?;
        self.add(Node::Identifier(identifier))
    }

    fn constructor_or_destructor(&mut self, scope: NodeId) -> Option<NodeId> {
        let class = self.tree.last_component(scope);
        let is_constructor = self.input.next()? == b'C';
        let is_inherited = is_constructor && self.input.eat(b'I');
        if let Some(offsets) = &mut self.variant_offsets {
            offsets.push(self.input.at);
        }
        let variant = self.input.next().filter(|variant| (b'0'..=b'5').contains(variant))?;
        if is_inherited {
            self.type_()?;
        }
        self.add(if is_constructor {
            Node::Constructor { class }
        } else {
            Node::Destructor { class, is_deleting: variant == b'0' }
        })
    }

    fn lambda(&mut self) -> Option<NodeId> {
        self.input.skip(2);
        while self.is_at_parameter_declaration() {
            self.skip_parameter_declaration()?;
        }
        self.skip_requires_clause()?;
        let parameters = self.parameters()?;
        self.skip_requires_clause()?;
        self.input.expect(b'E')?;
        let number = self.ordinal()?;
        self.add(Node::Lambda { parameters, number })
    }

    fn numbered(&mut self, opening: &'static str) -> Option<NodeId> {
        let number = self.ordinal()?;
        let number = self.add(Node::Number(number))?;
        self.between(opening, number, "}")
    }

    fn operator_name(&mut self) -> Option<NodeId> {
        match &[self.input.next()?, self.input.next()?] {
            b"cv" => {
                let was_in_conversion = std::mem::replace(&mut self.is_in_conversion, true);
                let target = self.type_()?;
                self.is_in_conversion = was_in_conversion;
                self.add(Node::Conversion(target))
            }
            b"li" => self.source_name().and_then(|suffix| self.between("operator\"\" ", suffix, "")),
            [b'v', b'0'..=b'9'] => self.source_name().and_then(|name| self.between("operator ", name, "")),
            code => self.add(Node::Operator(operator(code)?.0)),
        }
    }

    pub(super) fn substitution(&mut self) -> Option<NodeId> {
        self.input.expect(b'S')?;
        if !self.input.peek().is_ascii_lowercase() {
            let index = self.sequence_number()?;
            return self.substitutions.get(index as usize).copied();
        }
        let node = match self.input.next()? {
            b't' => Node::Identifier("std"),
            code => Node::Standard(standard_class(code)?),
        };
        self.add(node)
    }
}

fn standard_class(code: u8) -> Option<&'static StandardClass> {
    macro_rules! class {
        ($usual:literal, $template:literal, $arguments:literal) => {
            &StandardClass {
                usual: concat!("std::", $usual),
                spelled_out: concat!("std::", $template, $arguments),
                constructor: $template,
            }
        };
    }
    Some(match code {
        b'a' => class!("allocator", "allocator", ""),
        b'b' => class!("basic_string", "basic_string", ""),
        b's' => class!("string", "basic_string", "<char, std::char_traits<char>, std::allocator<char> >"),
        b'i' => class!("istream", "basic_istream", "<char, std::char_traits<char> >"),
        b'o' => class!("ostream", "basic_ostream", "<char, std::char_traits<char> >"),
        b'd' => class!("iostream", "basic_iostream", "<char, std::char_traits<char> >"),
        _ => return None,
    })
}
