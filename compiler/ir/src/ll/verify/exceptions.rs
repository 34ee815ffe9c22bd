//! Exception handling: where pads stand, and what leads to them.

use super::flow::is_damaged;
use super::{Site, Verifier, ensure, ensure_at};

use crate::ll::typing::Checked;
use crate::ll::*;

/// The operation that follows a block's phis, unless it failed to read.
fn leader(function: &Function, block: Block) -> Option<(Inst, &Op)> {
    let inst = function.insts(block).find(|&inst| !function[inst].is_phi())?;
    Some((inst, &function[inst].op)).filter(|(_, op)| !matches!(op, Op::Invalid { .. }))
}

impl Verifier<'_> {
    pub(super) fn exceptions(&mut self, function: &Function) {
        let mut exception_type = None;
        let mut needs_personality =
            function.personality.is_none() && function.signature.ty.result.is_known();
        for block in function.blocks() {
            let is_whole = !is_damaged(function, block);
            for site in function.insts(block).filter_map(|inst| Site::new(function, inst)) {
                let op = &site.data.op;
                if is_whole {
                    self.edges(site);
                }
                if (op.is_eh_pad() || *op == Op::Resume) && std::mem::take(&mut needs_personality) {
                    let message =
                        format!("a function with a `{}` needs a `personality`", op.mnemonic());
                    self.error(codes::EXCEPTIONS, site.source.opcode, message);
                }
                if op.is_eh_pad() {
                    let is_first =
                        leader(function, block).is_none_or(|(first, _)| first == site.inst);
                    let checked =
                        ensure(is_first, "a pad must come first in its block, after any phis").and(
                            ensure(
                                Some(block) != function.entry(),
                                "a pad cannot be in the entry block",
                            ),
                        );
                    self.report(codes::EXCEPTIONS, site, checked);
                }
                if site.operands().are_sound() {
                    self.report(codes::EXCEPTIONS, site, operands(site, &mut exception_type));
                }
            }
        }
    }

    /// Only unwinding leads to a pad, and it leads to nothing else.
    fn edges(&mut self, site: Site<'_>) {
        let Site { function, data, .. } = site;
        for (index, &target) in data.successors().iter().enumerate() {
            let Some((pad, op)) = leader(function, target) else { continue };
            let is_last = index + 1 == data.blocks.len();
            let (holds, message) = match data.op {
                Op::Invoke(_) if is_last => (
                    op.is_eh_pad() && *op != Op::CatchPad,
                    "an `invoke` unwinds to a `landingpad`, `cleanuppad` or `catchswitch`",
                ),
                Op::CleanupRet | Op::CatchSwitch { unwinds_to_caller: false } if is_last => (
                    matches!(op, Op::CleanupPad | Op::CatchSwitch { .. }),
                    "this must unwind to a `cleanuppad` or `catchswitch`",
                ),
                Op::CatchSwitch { .. } => (
                    *op == Op::CatchPad && {
                        let parent = function[pad].operands[0];
                        parent == site.inst.into() || function.as_constant(parent).is_some()
                    },
                    "a handler must start with a `catchpad` within this `catchswitch`",
                ),
                _ => (
                    !op.is_eh_pad(),
                    "this block starts with a pad, so only unwinding may enter it",
                ),
            };
            if !holds {
                self.error(codes::EXCEPTIONS, site.block(index), message);
            }
        }
    }
}

/// `exception_type` is that of the function's first `landingpad` or `resume`.
fn operands<'f>(site: Site<'f>, exception_type: &mut Option<&'f Type>) -> Checked {
    let Site { function, data, .. } = site;
    let parent = site.definition(0).map(|parent| &parent.op);
    let mut has_common_type = |ty: &'f Type| {
        let holds = !ty.is_known() || *exception_type.get_or_insert(ty) == ty;
        ensure(holds, "every `landingpad` and `resume` of a function must have the same type")
    };
    match &data.op {
        Op::Resume => has_common_type(function.type_of(data.operands[0])),
        Op::LandingPad { cleanup } => {
            ensure(
                *cleanup || !data.operands.is_empty(),
                "a `landingpad` needs `cleanup` or a clause",
            )?;
            for index in 0..data.operands.len() {
                let fits = site
                    .constant(index)
                    .is_some_and(|it| matches!(it.ty, Type::Ptr(_) | Type::Array(_)));
                ensure_at(fits, index, "a clause is a constant: a pointer, or an array of them")?;
            }
            has_common_type(&data.ty)
        }
        Op::CatchPad => ensure_at(
            matches!(parent, Some(Op::CatchSwitch { .. })),
            0,
            "this must be a `catchswitch`",
        ),
        Op::CatchRet => ensure_at(parent == Some(&Op::CatchPad), 0, "this must be a `catchpad`"),
        Op::CleanupRet => {
            ensure_at(parent == Some(&Op::CleanupPad), 0, "this must be a `cleanuppad`")
        }
        Op::CleanupPad | Op::CatchSwitch { .. } => {
            let fits = matches!(parent, Some(Op::CatchPad | Op::CleanupPad))
                || site.constant(0).is_some_and(Constant::is_zero);
            ensure_at(fits, 0, "this must be `none`, a `catchpad` or a `cleanuppad`")
        }
        _ => Ok(()),
    }
}
