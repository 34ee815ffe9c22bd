//! An instruction's operands against its opcode's signature.

use lowerlens_syntax::{Code, Severity};

use super::{OPERANDS, PROPERTY, TYPES, Verifier, generic};
use crate::intrinsics::{self, Intrinsic};
use crate::mir::{
    Access, Effects, Instruction, OpaqueKind, Opcode, Operand, OperandKind, Parameter, Properties,
    Reg, Signature,
};

impl Verifier<'_> {
    pub(super) fn instruction(&mut self, inst: &Instruction) {
        if matches!(inst.opcode, Opcode::DBG_VALUE | Opcode::DBG_VALUE_LIST)
            && inst.operands.len() == 4
            && inst.debug_location.is_none()
        {
            self.error(OPERANDS, inst.opcode_range, "a debug value needs a `debug-location`");
        }
        self.ties(inst);
        let Some(signature) = inst.opcode.signature() else { return self.spelling(inst) };
        if !self.shape(inst, signature) {
            return;
        }
        self.accesses(inst);
        if inst.opcode == Opcode::COPY {
            return self.copy(inst);
        }
        if !self.function.is_generic(inst.opcode) {
            return;
        }
        let is_hint = matches!(
            inst.opcode,
            Opcode::G_ASSERT_SEXT | Opcode::G_ASSERT_ZEXT | Opcode::G_ASSERT_ALIGN
        );
        if self.claims(Properties::SELECTED) && !is_hint {
            let message =
                "a generic instruction cannot remain where the function says `selected: true`";
            self.error(PROPERTY, inst.opcode_range, message);
        } else if inst.opcode.is_intrinsic() {
            self.intrinsic(inst);
        } else if self.types(inst, signature)
            && let Err(fault) = generic::check(self.function, inst)
        {
            let range = fault.operand.map_or(inst.opcode_range, |index| inst.operands[index].range);
            let name = self.function.opcode_name(inst.opcode);
            self.error(TYPES, range, format!("`{name}` {}", fault.demand));
        }
    }

    /// Only the target knows its opcodes, but one that is a letter away from a generic one is a slip.
    fn spelling(&mut self, inst: &Instruction) {
        const AARCH64: [&str; 7] =
            ["G_EXT", "G_SITOF", "G_UITOF", "G_SMULL", "G_UMULL", "G_VASHR", "G_VLSHR"];
        let Opcode::Target(word) = inst.opcode else { return };
        let name = &self.function.words[word];
        let meant = *self.meant.entry(word).or_insert_with(|| {
            let is_distinct = |known: &&str| {
                known.starts_with("G_") || ["COPY", "IMPLICIT_DEF", "REG_SEQUENCE"].contains(known)
            };
            let is_near = |known: &&str| {
                known.len().abs_diff(name.len()) <= 1
                    && known.as_bytes()[0] == name.as_bytes()[0]
                    && strsim::osa_distance(name, known) == 1
            };
            Opcode::names().filter(is_near).find(is_distinct).filter(|_| !AARCH64.contains(&name))
        });
        if let Some(meant) = meant {
            self.error(
                Code::SYNTAX,
                inst.opcode_range,
                format!("unknown opcode `{name}`; did you mean `{meant}`?"),
            );
        }
    }

    fn ties(&mut self, inst: &Instruction) {
        for operand in &inst.operands {
            let Some(tied) = operand.as_reg().and_then(|register| register.tied) else { continue };
            if !inst.operands.get(usize::from(tied)).is_some_and(Operand::is_def) {
                self.error(
                    OPERANDS,
                    operand.range,
                    format!("operand {tied} is no definition, so nothing can be tied to it"),
                );
            }
        }
    }

    /// Checks the number of operands, and which are results.
    fn shape(&mut self, inst: &Instruction, signature: &Signature) -> bool {
        let name = self.function.opcode_name(inst.opcode);
        let counted = |count: usize, noun: &str| match count {
            1 => format!("1 {noun}"),
            _ => format!("{count} {noun}s"),
        };
        // Masks, metadata and symbols may follow any instruction's operands.
        let is_extra = |operand: &&Operand| {
            matches!(
                operand.kind,
                OperandKind::Opaque(
                    OpaqueKind::Other | OpaqueKind::Metadata | OpaqueKind::Symbol,
                    _
                )
            )
        };
        let (explicit, wanted) = (inst.explicit(), signature.parameters.len());
        let surplus = explicit.iter().skip(wanted).find(|operand| !is_extra(operand));
        let surplus = surplus.filter(|_| !signature.variadic);
        let results = inst.result_count();
        let has_more_results =
            inst.opcode.is_intrinsic() || inst.opcode == Opcode::G_UNMERGE_VALUES;
        if results < signature.results
            || (results > signature.results && !has_more_results && !inst.opcode.is_phi())
        {
            let message =
                format!("`{name}` has {}, not {results}", counted(signature.results, "result"));
            self.error(OPERANDS, inst.opcode_range, message);
        } else if inst.operands.len() < wanted || surplus.is_some() {
            let least = if signature.variadic { "at least " } else { "" };
            let (wanted, found) =
                (counted(wanted - signature.results, "operand"), explicit.len() - results);
            let range = surplus.map_or(inst.opcode_range, |operand| operand.range);
            self.error(OPERANDS, range, format!("`{name}` takes {least}{wanted}, not {found}"));
        } else {
            return true;
        }
        false
    }

    /// Checks each operand's kind, and that those with one type index agree.
    fn types(&mut self, inst: &Instruction, signature: &Signature) -> bool {
        let function = self.function;
        let name = function.opcode_name(inst.opcode);
        let reported = self.diagnostics.len();
        let mut first = [None; 3];
        for (index, operand) in inst.operands.iter().enumerate() {
            if operand.vreg().is_some_and(|vreg| function.registers[vreg].doubtful) {
                return false;
            }
            let mut demand = |severity, what: &str| {
                self.report(
                    severity,
                    OPERANDS,
                    operand.range,
                    format!("`{name}` needs {what} here"),
                );
            };
            match (signature.parameters.get(index), operand.kind) {
                (_, OperandKind::Reg(it))
                    if matches!(it.reg, Reg::Physical(_)) && !name.starts_with("G_AMDGPU") =>
                {
                    demand(Severity::Error, "a virtual register, such as a `COPY` of this one,");
                }
                (Some(&Parameter::Typed(ty)), _) => {
                    match (function.ty(operand), first[usize::from(ty)]) {
                        (None, _) => demand(Severity::Error, "a virtual register with a type"),
                        (Some(found), None) => {
                            first[usize::from(ty)] = Some((found, operand.range))
                        }
                        (Some(found), Some((expected, origin))) if found != expected => {
                            let message =
                                format!("`{name}` needs `{expected}` here, not `{found}`");
                            self.error(TYPES, operand.range, message);
                            self.because(origin, "must have the same type as this");
                        }
                        _ => {}
                    }
                }
                (Some(Parameter::Immediate), OperandKind::Immediate(_))
                | (Some(Parameter::Block), OperandKind::Block(_))
                | (Some(Parameter::Predicate), OperandKind::Predicate { .. })
                | (Some(Parameter::Any) | None, _) => {}
                (Some(Parameter::Immediate), kind) => {
                    demand(super::error_if(matches!(kind, OperandKind::Reg(_))), "an immediate");
                }
                (Some(Parameter::Block), _) => demand(Severity::Warning, "a block"),
                (Some(Parameter::Predicate), _) => demand(Severity::Warning, "a predicate"),
            }
        }
        self.diagnostics.len() == reported
    }

    /// A memory operand must not claim an access that the opcode cannot make.
    fn accesses(&mut self, inst: &Instruction) {
        let effects = inst.opcode.effects().unwrap_or(Effects::all());
        for memory in &inst.memory {
            let needed = match memory.access {
                Access::Load => Effects::LOADS,
                Access::Store => Effects::STORES,
                Access::LoadStore => Effects::LOADS | Effects::STORES,
            };
            if !effects.contains(needed) && !effects.contains(Effects::OTHER) {
                let name = self.function.opcode_name(inst.opcode);
                let verb =
                    if (needed - effects).contains(Effects::LOADS) { "load" } else { "store" };
                self.error(OPERANDS, memory.range, format!("`{name}` does not {verb}"));
            }
        }
    }

    fn copy(&mut self, inst: &Instruction) {
        let (to, from) = (&inst.operands[0], &inst.operands[1]);
        if let (Some(expected), Some(found)) = (self.function.ty(to), self.function.ty(from))
            && expected != found
        {
            let message = format!(
                "`COPY` cannot turn `{found}` into `{expected}`; use a cast or an extension"
            );
            self.error(TYPES, from.range, message);
        }
    }

    fn intrinsic(&mut self, inst: &Instruction) {
        let Some(name) = self.function.intrinsic(inst) else {
            let message = "the first operand must be `intrinsic(@llvm.NAME)`";
            return self.error(OPERANDS, inst.opcode_range, message);
        };
        let Some(intrinsic) = *self.intrinsics.entry(name).or_insert_with(|| Intrinsic::find(name))
        else {
            let range = inst.operands[inst.result_count()].range;
            return self.error(OPERANDS, range, format!("LLVM 22 has no intrinsic `{name}`"));
        };
        use intrinsics::Properties as Has;
        let properties = intrinsic.properties();
        let has_effects = properties.intersects(Has::READS_MEMORY | Has::WRITES_MEMORY);
        let expected = match (properties.contains(Has::CONVERGENT), has_effects) {
            (false, false) => Opcode::G_INTRINSIC,
            (false, true) => Opcode::G_INTRINSIC_W_SIDE_EFFECTS,
            (true, false) => Opcode::G_INTRINSIC_CONVERGENT,
            (true, true) => Opcode::G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS,
        };
        // LLVM's own check tells only whether the intrinsic touches memory.
        if inst.opcode != expected && !properties.contains(Has::SIDE_EFFECTS) {
            let message =
                format!("`{name}` needs the opcode `{}`", self.function.opcode_name(expected));
            self.report(Severity::Warning, OPERANDS, inst.opcode_range, message);
        }
    }
}
