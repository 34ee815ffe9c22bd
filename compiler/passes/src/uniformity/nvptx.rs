//! NVPTX's sources of divergence.

use lowerlens_ir::ll::{Inst, Op};

use super::target::{ATOMIC, CALL, Context, FLAT_LOAD, PRIVATE_LOAD, THREAD_INDEX, Verdict};

const GENERIC: u32 = 0;
const LOCAL: u32 = 5;

pub(super) fn argument(convention: &str) -> Verdict {
    match convention {
        "ptx_kernel" => Verdict::Inherited,
        _ => Verdict::Source("each thread passes its own arguments to a device function"),
    }
}

pub(super) fn instruction(context: Context<'_>, inst: Inst) -> Verdict {
    let data = &context.function[inst];
    match &data.op {
        Op::Load(_) => match context.function.type_of(data.operands[0]).address_space() {
            Some(GENERIC) => FLAT_LOAD,
            Some(LOCAL) => PRIVATE_LOAD,
            _ => Verdict::Inherited,
        },
        Op::Fence(_) => ATOMIC,
        op if op.access().is_some_and(|access| access.atomic.is_some()) => ATOMIC,
        Op::Call(_) => match context.reserved_callee(inst) {
            Some(name) if name.starts_with("nvvm.read.ptx.sreg.tid.") => THREAD_INDEX,
            _ => CALL,
        },
        _ => Verdict::Inherited,
    }
}
