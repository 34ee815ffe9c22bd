//! What attributes and the table of intrinsics say of a call, and of the function itself.

use std::ops::Range;

use lowerlens_ir::intrinsics::{Intrinsic, ParameterFlags, Properties};
use lowerlens_ir::ll::{
    Access, Align, AttrArg, AttrKind, Attribute, AttributeList, Capture, Function, Inst, Op, Scope,
    Use,
};

use super::Role;
use crate::sroa::edit::{Body, Conversions};

/// The intrinsics with a role of their own, by the start of their names, and with the least number
/// of arguments that the role takes. The first match counts.
const ROLES: &[(&str, usize, Role)] = &[
    ("lifetime.", 1, Role::Lifetime),
    ("memcpy.element.", 0, Role::Call),
    ("memmove.element.", 0, Role::Call),
    ("memset.element.", 0, Role::Call),
    ("memcpy.", 4, Role::MemTransfer),
    ("memmove.", 4, Role::MemTransfer),
    ("memset.", 4, Role::MemSet),
    ("assume", 1, Role::Assume),
    ("fake.use", 0, Role::FakeUse),
];

/// `vscale`, if the function allows one value.
pub fn fixed_vscale(function: &Function, scope: &dyn Scope) -> Option<u64> {
    let mut attributes = scope.expand(&function.signature.attributes.function);
    match *attributes.find_map(|attribute| attribute.arg_of(AttrKind::VScaleRange))? {
        AttrArg::Ints(least @ 1.., most) if most.unwrap_or(least) == least => Some(least.into()),
        _ => None,
    }
}

/// The function itself.
impl<'a> Body<'a> {
    pub fn scope(&self) -> &'a dyn Scope {
        self.module
    }

    pub fn own_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.scope().expand(&self.signature.attributes.function)
    }

    pub fn own_attribute(&self, kind: AttrKind) -> Option<&AttrArg> {
        self.own_attributes().find_map(|attribute| attribute.arg_of(kind))
    }

    pub fn conversions(&self) -> Conversions<'a> {
        Conversions { layout: self.layout, vscale: self.vscale }
    }

    /// Whether a profile says that the function was entered.
    pub fn has_profile(&self) -> bool {
        match self.props.attachments.get("prof").map(|profile| self.tuple(profile)) {
            Some([kind, count, ..]) if kind.as_str() == Some("function_entry_count") => {
                count.as_const().and_then(|count| count.as_i64()).is_some_and(|count| count > 0)
            }
            _ => false,
        }
    }
}

/// Calls.
impl Body<'_> {
    /// The callee's name after `llvm.`.
    pub fn intrinsic_name(&self, call: Inst) -> Option<&str> {
        self.callee_name(call)?.as_text()?.strip_prefix("llvm.")
    }

    pub fn intrinsic(&self, call: Inst) -> Option<Intrinsic> {
        Intrinsic::find(self.callee_name(call)?.as_text()?)
    }

    pub(super) fn call_role(&self, call: Inst) -> Role {
        let Some(name) = self.intrinsic_name(call) else { return Role::Call };
        let count = self[call].arguments().len();
        let fits = |&&(stem, least, _): &&(&str, usize, Role)| {
            // An overloaded intrinsic may be written without its types.
            (name.starts_with(stem) || stem.strip_suffix('.') == Some(name)) && count >= least
        };
        ROLES.iter().find(fits).map_or(Role::Call, |&(.., role)| role)
    }

    /// The operands through which an instruction reads or writes memory, as far as SROA can follow.
    pub fn address_operands(&self, inst: Inst) -> Range<usize> {
        match self.role(inst) {
            Role::Load | Role::MemSet => 0..1,
            Role::Store => 1..2,
            Role::MemTransfer => 0..2,
            _ => 0..0,
        }
    }

    /// The constant length of a memory intrinsic.
    pub fn length(&self, call: Inst) -> Option<u64> {
        let length = *self[call].arguments().get(2)?;
        self.is_int(length).then(|| self.as_int(length).unwrap_or(u64::MAX))
    }

    /// What a memory intrinsic says of a pointer. Before LLVM 7 that was an argument.
    pub fn argument_align(&self, call: Inst, index: usize) -> Align {
        let bytes = match self[call].arguments() {
            &[_, _, _, align, _] => self.as_int(align),
            _ => self[call]
                .op
                .call()
                .and_then(|call| call.attributes.param(index).int(AttrKind::Align)),
        };
        bytes.and_then(Align::new).unwrap_or(Align::ONE)
    }

    /// Those of the call, and then those of its callee.
    pub(super) fn attribute_lists(&self, call: Inst) -> impl Iterator<Item = &AttributeList> {
        let own = self[call].op.call();
        let callee = self.callee_name(call).and_then(|name| self.scope().signature(name));
        let callee = callee
            .filter(|callee| own.is_some_and(|own| own.ty.params.len() == callee.ty.params.len()));
        own.map(|own| &own.attributes).into_iter().chain(callee.map(|callee| &callee.attributes))
    }

    fn call_attributes(&self, call: Inst, kind: AttrKind) -> impl Iterator<Item = &AttrArg> {
        let all = self.attribute_lists(call).flat_map(|list| self.scope().expand(&list.function));
        all.filter_map(move |attribute| attribute.arg_of(kind))
    }

    pub(super) fn call_has(&self, call: Inst, kind: AttrKind) -> bool {
        self.call_attributes(call, kind).next().is_some()
    }

    pub(super) fn argument_has(&self, at: Use, kinds: &[AttrKind]) -> bool {
        let has = |list: &AttributeList| kinds.iter().any(|&kind| list.param(at.operand).has(kind));
        at.operand < self[at.user].arguments().len() && self.attribute_lists(at.user).any(has)
    }

    pub(super) fn result_has(&self, call: Inst, kinds: &[AttrKind]) -> bool {
        self.attribute_lists(call).any(|list| kinds.iter().any(|&kind| list.result.has(kind)))
    }

    pub(super) fn call_may_write(&self, call: Inst) -> bool {
        if let Some(intrinsic) = self.intrinsic(call) {
            return intrinsic
                .properties()
                .intersects(Properties::WRITES_MEMORY | Properties::SIDE_EFFECTS);
        }
        let only_reads = |memory: &AttrArg| matches!(memory, AttrArg::Memory(effects) if !effects.any().contains(Access::WRITE));
        !self.call_attributes(call, AttrKind::Memory).any(only_reads)
            && !self.call_has(call, AttrKind::ReadOnly)
            && !self.call_has(call, AttrKind::ReadNone)
    }

    pub(super) fn call_returns(&self, call: Inst) -> bool {
        if let Some(intrinsic) = self.intrinsic(call) {
            let stops = intrinsic.name().ends_with("trap");
            return !stops && !intrinsic.properties().contains(Properties::SIDE_EFFECTS);
        }
        // What an `invoke` throws goes to a successor.
        let may_throw =
            matches!(self[call].op, Op::Call(_)) && !self.call_has(call, AttrKind::NoUnwind);
        !may_throw && self.call_has(call, AttrKind::WillReturn)
    }

    pub(super) fn only_allocates(&self, call: Inst) -> bool {
        let allocates = |kind: &AttrArg| matches!(kind, AttrArg::Words(words) if words.split([',', '"']).any(|word| word == "alloc"));
        self.intrinsic_name(call).is_some_and(|name| name.starts_with("stacksave"))
            || self.call_attributes(call, AttrKind::AllocKind).any(allocates)
    }

    /// Whether a call neither writes through a pointer operand nor keeps the right to.
    pub fn only_reads_through(&self, at: Use) -> bool {
        let data = &self[at.user];
        if let Some(mut index) = at.operand.checked_sub(data.arguments().len()) {
            let bundle = data.bundles().find(|(_, operands)| {
                let is_here = index < operands.len();
                index = index.saturating_sub(operands.len());
                is_here
            });
            return bundle.is_some_and(|(tag, _)| tag.as_written() == "deopt");
        }
        let flags = self.intrinsic(at.user).map(|intrinsic| intrinsic.parameter_flags(at.operand));
        let flags = flags.unwrap_or(ParameterFlags::empty());
        let captured = self.attribute_lists(at.user).fold(Capture::all(), |captured, list| {
            match list.param(at.operand).get(AttrKind::Captures) {
                Some(AttrArg::Captures(captures)) => captured & (captures.other | captures.ret),
                _ => captured,
            }
        });
        let is_kept =
            captured.contains(Capture::PROVENANCE) && !flags.contains(ParameterFlags::NO_CAPTURE);
        let is_read = flags.contains(ParameterFlags::READ_ONLY)
            || self.argument_has(at, &[AttrKind::ReadOnly, AttrKind::ReadNone]);
        (is_read && !is_kept) || self.argument_has(at, &[AttrKind::ByVal])
    }
}
