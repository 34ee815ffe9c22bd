//! Declaring an unknown callee as the call uses it.

use lowerlens_db::Item;
use lowerlens_ir::ll::{AttrKind, Attribute, Attributes, CallingConv, Function, Inst};
use lowerlens_syntax::{Name, Source};

use super::Action;
use crate::language::{edit, names};

pub(super) fn callee(item: Item<'_>, function: &Function, inst: Inst) -> Option<Action> {
    let (data, call) = (&function[inst], function[inst].op.call()?);
    let callee = function.operand_source(inst, data.operands.len() - 1)?.value;
    let name = Name::parse(item.text()[callee].strip_prefix('@')?);
    if name.as_text().is_none() || item.module.find(&names::global(&name)).is_some() {
        return None;
    }
    let convention = match call.calling_conv {
        CallingConv::C => String::new(),
        other => format!(" {other}"),
    };
    let program_space = item.module.scope().target().layout.program_space;
    let space = function.type_of(data.callee()?).address_space().filter(|&it| it != program_space);
    let space = space.map(|space| format!(" addrspace({space})")).unwrap_or_default();
    let parameters = call.ty.params.iter().enumerate();
    let parameters =
        parameters.map(|(index, ty)| format!("{ty}{}", passing(call.attributes.param(index))));
    let parameters: Vec<_> = parameters.chain(call.ty.variadic.then(|| "...".into())).collect();
    let declaration = format!(
        "declare{convention}{} {} @{name}({}){space}",
        passing(&call.attributes.result),
        call.ty.result,
        parameters.join(", ")
    );
    let edits = vec![edit::beside_function(item, &declaration)];
    Some(Action::fix(format!("Declare `@{name}`"), item.absolute(callee), edits))
}

/// The attributes that decide how a value is passed, each after a space. The others are facts about
/// this one call.
fn passing(attributes: &Attributes) -> String {
    use AttrKind::*;
    let decides = |attribute: &&Attribute| match attribute {
        Attribute::Known(Align, _) => attributes.has(ByVal) || attributes.has(ByRef),
        Attribute::Known(kind, _) => matches!(
            kind,
            ByVal
                | ByRef
                | SRet
                | InAlloca
                | Preallocated
                | InReg
                | SignExt
                | ZeroExt
                | NoExt
                | Nest
                | AlignStack
                | SwiftSelf
                | SwiftAsync
                | SwiftError
        ),
        _ => false,
    };
    attributes.0.iter().filter(decides).map(|attribute| format!(" {attribute}")).collect()
}
