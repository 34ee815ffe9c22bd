//! What a new access keeps of the old one's metadata.

use std::sync::Arc;

use lowerlens_ir::ll::{Constant, Inst, Metadata, Node, NodeBody, Type};

use super::edit::Body;

/// These tie an access to a parallel loop.
pub const LOOP_KINDS: &[&str] = &["llvm.mem.parallel_loop_access", "llvm.access.group"];
pub const ALIASING_KINDS: &[&str] =
    &["tbaa", "tbaa.struct", "alias.scope", "noalias", "noalias.addrspace"];
/// These hold for a load of the same bytes as any type.
const UNTYPED_KINDS: &[&str] = &["prof", "fpmath", "invariant.load", "nontemporal", "noundef"];
const POINTER_KINDS: &[&str] = &["nonnull", "align", "dereferenceable", "dereferenceable_or_null"];
/// These cause no undefined behaviour in a load that did not run before.
pub const HARMLESS_KINDS: &[&str] =
    &["dbg", "annotation", "range", "nonnull", "align", "prof", "DIAssignID"];

impl Body<'_> {
    pub fn copy_attachments(&mut self, from: Inst, to: Inst, kinds: &[&str]) {
        for index in 0..self[from].attachments.0.len() {
            let (kind, node) = &self[from].attachments.0[index];
            if kinds.contains(&kind.as_str()) {
                let (kind, node) = (kind.clone(), node.clone());
                self.data_mut(to).attachments.set(&kind, node);
            }
        }
    }

    /// The operands of a tuple; none of anything else.
    pub fn tuple<'m>(&'m self, node: &'m Metadata) -> &'m [Metadata] {
        self.module.follow(node).and_then(Node::as_tuple).unwrap_or_default()
    }

    /// Whether no range of a `!range` holds 0.
    pub fn excludes_zero(&self, ranges: &Metadata) -> bool {
        let bound = |bound: &Metadata| bound.as_const().and_then(Constant::as_u64);
        self.tuple(ranges).as_chunks().0.iter().all(|[low, high]| match (bound(low), bound(high)) {
            (Some(low), Some(high)) => low != 0 && (low < high || high == 0),
            _ => false,
        })
    }
}

fn number(ty: &Type, value: u64) -> Metadata {
    Metadata::Const(Arc::new(Constant::int(ty.int_bits().unwrap_or(64), value.into())))
}

/// Carries over what `old` promises of its value to `new`, which loads the same bytes.
pub fn keep_load_facts(body: &mut Body, old: Inst, new: Inst) {
    body.copy_attachments(old, new, UNTYPED_KINDS);
    let (from, to) = (body[old].ty.clone(), body[new].ty.clone());
    if to.is_ptr() {
        body.copy_attachments(old, new, POINTER_KINDS);
    }
    if from == to {
        return body.copy_attachments(old, new, &["range"]);
    }
    let attachments = &body[old].attachments;
    let same_width = body.layout.size_in_bits(&from) == body.layout.size_in_bits(&to);
    let (kind, operands) = if to.is_int() && same_width && attachments.get("nonnull").is_some() {
        ("range", vec![number(&to, 1), number(&to, 0)])
    } else if to.is_ptr()
        && same_width
        && attachments.get("range").is_some_and(|range| body.excludes_zero(range))
    {
        ("nonnull", Vec::new())
    } else {
        return;
    };
    body.data_mut(new).attachments.set(kind, Metadata::node(NodeBody::Tuple(operands)));
}

/// Gives the load or store `new` the aliasing tags of `old`, whose first `offset` bytes it skips.
pub fn narrow_aliasing(body: &mut Body, old: Inst, new: Inst, offset: u64) {
    let ty = body.accessed_type(new).filter(|ty| !ty.is_scalable());
    let bits = ty.map(|ty| body.layout.size_in_bits(ty)).filter(|bits| bits % 8 == 0);
    narrow_aliasing_to(body, old, new, offset, bits.map(|bits| bits / 8));
}

/// As `narrow_aliasing`. An access of a known `size` trades the tags of a struct's fields for that
/// of the one field that it covers.
pub fn narrow_aliasing_to(body: &mut Body, old: Inst, new: Inst, offset: u64, size: Option<u64>) {
    body.copy_attachments(old, new, ALIASING_KINDS);
    let Some(node) = body[old].attachments.get("tbaa.struct") else { return };
    let triples = body.tuple(node).to_vec();
    let mut fields = triples.as_chunks::<3>().0.iter().filter_map(|field| {
        let (start, length) = (field[0].as_const()?, field[1].as_const()?);
        let end = start.as_u64()?.checked_add(length.as_u64()?)?.checked_sub(offset)?;
        let begin = start.as_u64()?.saturating_sub(offset);
        (end > 0).then(|| (begin, end - begin, &start.ty, &field[2]))
    });
    let attachments = &mut body.data_mut(new).attachments;
    if size.is_some() {
        attachments.remove("tbaa.struct");
        let covered =
            fields.next().filter(|&(begin, length, ..)| begin == 0 && Some(length) == size);
        if let Some((.., tag)) = covered.filter(|_| attachments.get("tbaa").is_none())
            && matches!(tag, Metadata::Ref(_) | Metadata::Node(_))
        {
            attachments.set("tbaa", tag.clone());
        }
    } else if offset > 0 {
        let shifted = fields.flat_map(|(begin, length, ty, tag)| {
            [number(ty, begin), number(ty, length), tag.clone()]
        });
        attachments.set("tbaa.struct", Metadata::node(NodeBody::Tuple(shifted.collect())));
    }
}

/// Branch weights with the last two exchanged.
pub fn swapped_weights(body: &Body, weights: &Metadata) -> Metadata {
    let mut operands = body.tuple(weights).to_vec();
    if let [_, .., then, other] = &mut operands[..] {
        std::mem::swap(then, other);
    }
    Metadata::node(NodeBody::Tuple(operands))
}
