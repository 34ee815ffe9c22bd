//! Metadata.

use std::cell::RefCell;
use std::fmt::{self, Display, Formatter, Write, from_fn};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Printer, commas, when};
use crate::ll::*;

/// The distinct nodes that passes made, which LLVM reads only under a number.
#[derive(Default)]
pub(super) struct NewNodes {
    first: u32,
    nodes: RefCell<Vec<Arc<Node>>>,
    /// By address.
    numbers: RefCell<FxHashMap<usize, u32>>,
}

impl NewNodes {
    pub fn new(first: u32) -> Self {
        Self { first, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.borrow().is_empty()
    }

    fn number(&self, node: &Arc<Node>) -> u32 {
        *self.numbers.borrow_mut().entry(Arc::as_ptr(node).addr()).or_insert_with(|| {
            let mut nodes = self.nodes.borrow_mut();
            nodes.push(node.clone());
            self.first.saturating_add(nodes.len() as u32 - 1)
        })
    }

    pub fn definitions(&self) -> String {
        let context = Context { printer: None, nodes: Some(self) };
        let mut text = String::new();
        // Printing a node may number others.
        for node in (0..).map_while(|index| self.nodes.borrow().get(index).cloned()) {
            _ = writeln!(text, "!{} = {}", self.number(&node), context.node(&node));
        }
        text
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Context<'a> {
    pub printer: Option<&'a Printer<'a>>,
    pub nodes: Option<&'a NewNodes>,
}

impl Context<'_> {
    pub fn metadata(self, metadata: &Metadata) -> impl Display {
        from_fn(move |f| self.write(f, metadata))
    }

    pub fn node(self, node: &Node) -> impl Display {
        from_fn(move |f| self.write_node(f, node))
    }

    /// Each with `separator` before it.
    pub fn attachments(self, separator: &str, attachments: &Attachments) -> impl Display {
        from_fn(move |f| {
            attachments.0.iter().try_for_each(|(kind, node)| {
                write!(f, "{separator}!{kind} {}", self.metadata(node))
            })
        })
    }

    pub fn list(self, operands: &[Metadata]) -> impl Display {
        commas(operands.iter().map(move |operand| self.metadata(operand)))
    }

    fn write(self, f: &mut Formatter<'_>, metadata: &Metadata) -> fmt::Result {
        match metadata {
            Metadata::Null => f.write_str("null"),
            Metadata::Ref(number) => write!(f, "!{number}"),
            Metadata::String(text) => write!(f, "!{text}"),
            Metadata::Const(constant) => constant.fmt(f),
            Metadata::Local(value) => match self.printer {
                Some(printer) => printer.typed_value(*value).fmt(f),
                None => f.write_str("<local>"),
            },
            Metadata::Node(node) => match self.nodes {
                Some(nodes) if node.distinct => write!(f, "!{}", nodes.number(node)),
                _ => self.write_node(f, node),
            },
        }
    }

    fn write_node(self, f: &mut Formatter<'_>, node: &Node) -> fmt::Result {
        f.write_str(when(node.distinct, "distinct "))?;
        match &node.body {
            NodeBody::Tuple(operands) => write!(f, "!{{{}}}", self.list(operands)),
            NodeBody::ArgList(values) => write!(f, "!DIArgList({})", self.list(values)),
            NodeBody::Expression(expression) => expression.fmt(f),
            NodeBody::Fields(kind, fields) => {
                write!(f, "!{kind}({})", commas(fields.iter().map(|field| self.field(field))))
            }
        }
    }

    fn field(self, field: &Field) -> impl Display {
        from_fn(move |f| {
            write!(f, "{}: ", field.name)?;
            match &field.value {
                FieldValue::Metadata(metadata) => self.write(f, metadata),
                FieldValue::String(text) => text.fmt(f),
                FieldValue::Words(words) => f.write_str(words),
                FieldValue::List(operands) => write!(f, "{{{}}}", self.list(operands)),
            }
        })
    }
}

impl Display for Metadata {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Context::default().write(f, self)
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Context::default().write_node(f, self)
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let term = |vocabulary: &dwarf::Vocabulary, value: u64| match vocabulary.word(value) {
            Some(word) => format!("{}{word}", vocabulary.prefix),
            None => value.to_string(),
        };
        let mut terms = Vec::new();
        for (code, args) in self.ops() {
            terms.push(term(&dwarf::OPERATIONS, code));
            terms.extend(args.iter().enumerate().map(|(index, &arg)| match (code, index) {
                (Self::CONVERT, 1) => term(&dwarf::ENCODINGS, arg),
                _ => arg.to_string(),
            }));
        }
        write!(f, "!DIExpression({})", terms.join(", "))
    }
}
