//! The verifier.

use lowerlens_syntax::Diagnostic;
use lowerlens_syntax::ll::{self, Tree};

use super::typing::{self, Operands};
use super::*;

pub(super) fn entity(
    entity: &Entity,
    _: &ll::Entity,
    _: &Tree<'_>,
    scope: &dyn Scope,
    out: &mut Vec<Diagnostic>,
) {
    let Entity::Function(function) = entity else { return };
    for inst in function.all_insts() {
        let data = &function[inst];
        let operands = Operands::Values(function, &data.operands);
        if let (Err(fault), Some(source)) =
            (typing::check(&data.op, &operands, &data.ty, scope.target()), data.source)
        {
            let operand = fault.operand.and_then(|index| function.operand_source(inst, index));
            out.push(Diagnostic::error(
                codes::INVALID_OPERAND,
                operand.map_or(source.opcode, |it| it.whole),
                fault.message,
            ));
        }
    }
}
