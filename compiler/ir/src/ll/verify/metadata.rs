//! Attachments, named metadata and debug records, as far as the interfaces of their nodes tell.

use lowerlens_syntax::{Diagnostic, Name, Place, Space, Symbol, TextRange};
use rustc_hash::FxHashSet;

use super::{Site, Span, Verifier, wrong_debug_node};
use crate::ll::*;

/// A tuple's operands. Where all are nodes, only their number is known.
#[derive(Clone, Copy)]
struct Tuple<'a> {
    len: usize,
    known: &'a [Metadata],
}

/// What a node must be, if it is not.
type Rule = Option<&'static str>;

fn unless(holds: bool, rule: &'static str) -> Rule {
    (!holds).then_some(rule)
}

impl<'a> Tuple<'a> {
    fn string(self, index: usize) -> Option<&'a str> {
        self.known.get(index)?.as_str()
    }

    fn constant(self, index: usize) -> Option<&'a Constant> {
        self.known.get(index)?.as_const()
    }

    fn int(self, index: usize) -> Option<&'a Constant> {
        self.constant(index).filter(|it| it.ty.is_int())
    }

    fn is_node(self, index: usize) -> bool {
        index < self.len
            && self
                .known
                .get(index)
                .is_none_or(|it| matches!(it, Metadata::Ref(_) | Metadata::Node(_)))
    }

    fn all_nodes(self) -> bool {
        (0..self.known.len()).all(|index| self.is_node(index))
    }

    /// The value of its only operand, which has type `ty`.
    fn single(self, ty: &Type) -> Option<&'a Constant> {
        self.constant(0).filter(|it| self.len == 1 && it.ty == *ty)
    }

    /// Pairs of bounds, of type `ty` if that is known.
    fn ranges(self, ty: Option<&Type>, may_be_full: bool) -> Rule {
        let ty = ty.or(self.int(0).map(|first| &first.ty));
        if self.len == 0
            || self.len % 2 == 1
            || (0..self.len).any(|at| self.int(at).is_none_or(|it| Some(&it.ty) != ty))
        {
            return Some("takes pairs of bounds, of the integer type that it describes");
        }
        let bounds: Vec<_> = (0..self.len).filter_map(|at| self.int(at)?.as_i64()).collect();
        if bounds.len() < self.len {
            return None;
        }
        let (pairs, _) = bounds.as_chunks();
        let is_proper = |&[low, high]: &[i64; 2]| low != high || may_be_full && low == -1;
        let is_apart = |pair: &[[i64; 2]]| {
            pair[0][0] < pair[1][0] && (pair[0][1] < pair[1][0] || pair[0][1] < pair[0][0])
        };
        unless(
            pairs.iter().all(is_proper) && pairs.windows(2).all(is_apart),
            "takes ranges that are in order, apart, and not empty",
        )
    }
}

impl<'a> Verifier<'a> {
    fn node_entry(&self, number: u32) -> Option<&'a Entry> {
        self.scope.entry(&Symbol::new(Space::Metadata, Name::Number(number)))
    }

    /// `None` for a specialized node, and for one that is undefined or failed to read.
    fn tuple<'m>(&self, metadata: &'m Metadata) -> Option<Tuple<'m>>
    where
        'a: 'm,
    {
        let known = match metadata {
            Metadata::Node(node) => node.as_tuple()?,
            Metadata::Ref(number) => match self.node_entry(*number)? {
                Entry::Tuple(node) => node.as_tuple()?,
                Entry::List { len, .. } => return Some(Tuple { len: *len as usize, known: &[] }),
                _ => return None,
            },
            _ => return None,
        };
        Some(Tuple { len: known.len(), known })
    }

    fn node_kind(&self, metadata: &Metadata) -> Option<NodeKind> {
        match metadata {
            Metadata::Node(node) => Some(node.kind()),
            Metadata::Ref(number) => self.node_entry(*number)?.node_kind(),
            _ => None,
        }
    }

    /// Reports `node` where it is named in `span`, with its definition.
    #[cold]
    fn node_diagnostic(&mut self, mut diagnostic: Diagnostic, span: Span, node: &Metadata) {
        if let Metadata::Ref(number) = node {
            let symbol = Symbol::new(Space::Metadata, Name::Number(*number));
            diagnostic.range = self.find(span.header, &symbol.to_string()).unwrap_or(span.name);
            diagnostic = diagnostic.with_related(Place::Definition(symbol), "the node");
        }
        self.diagnostics.push(diagnostic);
    }

    #[cold]
    fn node_error(&mut self, span: Span, kind: &str, node: &Metadata, rule: &str) {
        let range = self.find(span.header, &format!("!{kind}")).unwrap_or(span.name);
        let rest = Span { name: range, header: TextRange::new(range.start(), span.header.end()) };
        self.node_diagnostic(
            Diagnostic::error(codes::METADATA, range, format!("`!{kind}` {rule}")),
            rest,
            node,
        );
    }

    /// Warns of a node that is not of the kind that debug info needs there.
    #[inline]
    fn debug_node(&mut self, span: Span, node: &Metadata, wanted: NodeKind) {
        if self.node_kind(node).is_some_and(|kind| kind != wanted) {
            self.node_diagnostic(
                wrong_debug_node(span.name, &format!("a `!{wanted}`")),
                span,
                node,
            );
        }
    }

    /// `is_call` is the form of the function's first record.
    pub(super) fn debug_record(&mut self, site: Site<'_>, record: &DebugRecord, is_call: bool) {
        if record.is_call != is_call {
            let message = "a module has either debug records or calls of `llvm.dbg.*`, not both";
            self.error(codes::DEBUG_INFO, site.source.opcode, message);
        }
        let wanted = if record.kind == RecordKind::Label {
            NodeKind::DILabel
        } else {
            NodeKind::DILocalVariable
        };
        self.debug_node(site.span(), &record.variable, wanted);
        self.debug_node(site.span(), &record.expression, NodeKind::DIExpression);
    }

    pub(super) fn attachments(&mut self, site: Site<'_>) {
        for (kind, node) in &site.data.attachments.0 {
            let rule = match kind.as_str() {
                "dbg" => {
                    self.debug_node(site.span(), node, NodeKind::DILocation);
                    continue;
                }
                // A later attachment replaces an earlier one of its kind.
                _ if site.data.attachments.get(kind) != Some(node) || site.data.is_debug() => {
                    continue;
                }
                _ if !site.data.ty.is_known() => continue,
                kind => placement_rule(site, kind)
                    .or_else(|| self.content_rule(site, kind, self.tuple(node)?)),
            };
            if let Some(rule) = rule {
                self.node_error(site.span(), kind, node, rule);
            }
        }
    }

    fn content_rule(&self, site: Site<'_>, kind: &str, tuple: Tuple<'_>) -> Rule {
        let number = tuple.single(&Type::I64).and_then(Constant::as_u64);
        match kind {
            "range" => tuple.ranges(Some(site.data.ty.scalar()), false),
            "noalias.addrspace" => tuple.ranges(Some(&Type::I32), false),
            "nonnull" | "nofree" => unless(tuple.len == 0, "takes an empty node"),
            "dereferenceable" | "dereferenceable_or_null" => {
                unless(number.is_some(), "takes one `i64`")
            }
            "align" => unless(
                number.and_then(Align::new).is_some_and(|it| it <= Align::MAX),
                "takes one `i64`, a power of two",
            ),
            "fpmath" => {
                let is_positive = |it: &Constant| matches!(&it.kind, ConstKind::Float(bits) if bits.to_u64().is_some_and(|it| (1..0x7f80_0000).contains(&it)));
                unless(
                    tuple.single(&Type::Float(FloatKind::Float)).is_some_and(is_positive),
                    "takes one positive `float`",
                )
            }
            "annotation" => unless(
                tuple.len > 0
                    && tuple
                        .known
                        .iter()
                        .all(|it| !matches!(it, Metadata::Const(_) | Metadata::Null)),
                "takes one or more strings, or tuples of them",
            ),
            "callsite" => unless(
                tuple.len > 0 && (0..tuple.len).all(|at| tuple.int(at).is_some()),
                "takes one or more integers",
            ),
            "memprof" => unless(tuple.len > 0 && tuple.all_nodes(), "takes one or more nodes"),
            "callee_type" => unless(tuple.all_nodes(), "takes a list of types"),
            "alias.scope" | "noalias" => unless(tuple.all_nodes(), "takes a list of scopes"),
            "llvm.access.group" => {
                unless(tuple.all_nodes(), "takes an access group, or a list of them")
            }
            "alloc_token" => unless(
                tuple.len == 2 && tuple.string(0).is_some() && tuple.int(1).is_some(),
                "takes a type's name and an integer",
            ),
            "mmra" => {
                let is_tag =
                    tuple.len == 2 && tuple.string(0).is_some() && tuple.string(1).is_some();
                unless(is_tag || tuple.all_nodes(), "takes a tag of two strings, or a list of tags")
            }
            "captures" => {
                let is_part =
                    |at| Capture::KEYWORDS[1..].iter().any(|row| Some(row.0) == tuple.string(at));
                unless(
                    tuple.len > 0 && (0..tuple.len).all(is_part),
                    "takes the names of what is captured",
                )
            }
            "tbaa" => access_tag(tuple),
            "prof" => profile(site, tuple),
            _ => None,
        }
    }

    /// `is_definition` is `None` for a variable.
    pub(super) fn global_attachments(
        &mut self,
        name: &Name,
        props: &GlobalProps,
        is_definition: Option<bool>,
        span: Span,
    ) {
        for (index, (kind, node)) in props.attachments.0.iter().enumerate() {
            let is_repeated =
                || props.attachments.0[..index].iter().any(|(earlier, _)| earlier == kind);
            let rule = match (kind.as_str(), is_definition, self.tuple(node)) {
                ("dbg", ..) => {
                    let wanted = is_definition
                        .map_or(NodeKind::DIGlobalVariableExpression, |_| NodeKind::DISubprogram);
                    self.debug_node(span, node, wanted);
                    None
                }
                ("prof", Some(false), _) => Some("is not for declarations"),
                ("prof" | "kcfi_type", Some(true), _) if is_repeated() => {
                    Some("may be attached only once")
                }
                ("prof", Some(true), Some(tuple)) => unless(
                    match tuple.string(0) {
                        Some("function_entry_count" | "synthetic_function_entry_count") => {
                            tuple.constant(1).is_some()
                        }
                        name => {
                            name == Some("unknown")
                                && tuple.len == 2
                                && tuple.string(1).is_some_and(|it| !it.is_empty())
                        }
                    },
                    "on a function takes \"function_entry_count\" and a number",
                ),
                ("kcfi_type", Some(_), Some(tuple)) => {
                    unless(tuple.single(&Type::I32).is_some(), "takes one `i32`")
                }
                ("associated" | "implicit.ref", _, Some(tuple)) => unless(
                    tuple.constant(0).is_some_and(|it| {
                        tuple.len == 1
                            && it.ty.is_ptr()
                            && it.without_casts().as_global() != Some(name)
                    }),
                    "takes one pointer to another global",
                ),
                ("absolute_symbol", _, Some(tuple)) => {
                    let ty =
                        self.own_layout().map(|it| Type::Int(it.pointer_bits(props.address_space)));
                    tuple.ranges(ty.as_ref(), true)
                }
                _ => None,
            };
            if let Some(rule) = rule {
                self.node_error(span, kind, node, rule);
            }
        }
    }

    pub(super) fn named_metadata(&mut self, name: &str, nodes: &[Metadata], mut span: Span) {
        let mut keys = FxHashSet::default();
        for node in nodes {
            let reported = self.diagnostics.len();
            let rule = match (name, self.tuple(node)) {
                ("llvm.dbg.cu", _) => {
                    self.debug_node(span, node, NodeKind::DICompileUnit);
                    None
                }
                ("llvm.ident" | "llvm.commandline", Some(tuple)) => unless(
                    tuple.len == 1 && tuple.string(0).is_some(),
                    "lists nodes that each hold one string",
                ),
                ("llvm.module.flags", Some(tuple)) => module_flag(tuple, &mut keys),
                _ => None,
            };
            if let Some(rule) = rule {
                let error =
                    Diagnostic::error(codes::METADATA, span.name, format!("`!{name}` {rule}"));
                self.node_diagnostic(error, span, node);
            }
            // The search for the next node's token goes on from this one's.
            if let Some(last) = self.diagnostics.get(reported) {
                span.header =
                    TextRange::new(last.range.end().max(span.header.start()), span.header.end());
            }
        }
    }
}

/// The instructions that an attachment is for, if this is none of them.
fn placement_rule(site: Site<'_>, kind: &str) -> Rule {
    let InstData { op, ty, .. } = site.data;
    let (is_load, is_call) = (matches!(op, Op::Load(_)), op.call().is_some());
    let touches_memory = is_call || op.access().is_some();
    let makes_pointer = *op == Op::Cast(CastOp::IntToPtr);
    match kind {
        "range" => unless(is_load || is_call, "is for loads and calls"),
        "nonnull" | "align" => unless(is_load && ty.is_ptr(), "is for loads of pointers"),
        "dereferenceable" | "dereferenceable_or_null" => unless(
            (is_load || makes_pointer) && ty.is_ptr(),
            "is for loads of pointers, and `inttoptr`",
        ),
        "nofree" => unless(makes_pointer, "is for `inttoptr`"),
        "fpmath" => unless(super::attribute::holds_floats(ty), "needs a floating-point result"),
        "invariant.group" => {
            unless(is_load || matches!(op, Op::Store(_)), "is for loads and stores")
        }
        "captures" => unless(matches!(op, Op::Store(_)), "is for stores"),
        "noalias.addrspace" => unless(touches_memory, "is for instructions that access memory"),
        "tbaa" => {
            unless(touches_memory || *op == Op::VaArg, "is for instructions that access memory")
        }
        "mmra" => unless(
            touches_memory || matches!(op, Op::Fence(_)),
            "is for instructions that access memory",
        ),
        "memprof" | "callsite" | "callee_type" | "alloc_token" => unless(is_call, "is for calls"),
        _ => None,
    }
}

/// LLVM upgrades a scalar type's node, which starts with its name, to a tag.
fn access_tag(tuple: Tuple<'_>) -> Rule {
    let is_scalar_type =
        tuple.string(0).is_some() && (2..=3).contains(&tuple.len) && tuple.is_node(1);
    let is_tag = (3..=5).contains(&tuple.len)
        && tuple.is_node(0)
        && tuple.is_node(1)
        && (2..tuple.len).all(|at| tuple.int(at).is_some());
    unless(
        is_tag || is_scalar_type,
        "takes an access tag: a base type, an access type and an offset",
    )
}

fn profile(site: Site<'_>, tuple: Tuple<'_>) -> Rule {
    let InstData { op, blocks, .. } = site.data;
    let weights = match op {
        Op::Br | Op::Switch | Op::IndirectBr | Op::CallBr(_) => Some(blocks.len()..=blocks.len()),
        Op::Call(_) => Some(1..=1),
        Op::Invoke(_) => Some(1..=2),
        Op::Select => Some(2..=2),
        _ => None,
    };
    match (tuple.string(0), weights) {
        (Some("branch_weights" | "unknown"), None) => {
            Some("gives weights only to branches, selects and calls")
        }
        (Some("unknown"), _) => unless(
            tuple.len == 2 && tuple.string(1).is_some_and(|it| !it.is_empty()),
            "takes \"unknown\" and the name of a pass",
        ),
        (Some("branch_weights"), Some(count)) => {
            let first = 1 + usize::from(tuple.string(1).is_some());
            let fits = count.contains(&(tuple.len - first))
                && (first..tuple.len).all(|at| tuple.int(at).is_some());
            unless(fits, "takes one integer weight for each way that the instruction can go")
        }
        (name, _) => {
            unless(name == Some("VP"), "starts with \"branch_weights\", \"VP\" or \"unknown\"")
        }
    }
}

/// `keys` are those of the flags before it.
fn module_flag<'a>(tuple: Tuple<'a>, keys: &mut FxHashSet<&'a str>) -> Rule {
    const REQUIRE: u64 = 3;
    let (3, Some(behaviour @ 1..=8), Some(key)) =
        (tuple.len, tuple.int(0).and_then(Constant::as_u64), tuple.string(1))
    else {
        return Some("lists nodes that each hold a behaviour from 1 to 8, a key and a value");
    };
    let needs_node = matches!(behaviour, REQUIRE | 5 | 6);
    let needs_int = behaviour >= 7 || matches!(key, "wchar_size" | "SemanticInterposition");
    let fits = (!needs_node || tuple.is_node(2)) && (!needs_int || tuple.int(2).is_some());
    unless(fits, "has a flag whose value does not suit its behaviour or its key")
        .or(unless(behaviour == REQUIRE || keys.insert(key), "has this flag's key twice"))
}
