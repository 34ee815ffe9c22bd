//! Moving an `alloca` into the one address space where AMDGPU has a stack.

use lowerlens_db::Item;
use lowerlens_ir::ll::{self, Function, FunctionType, Inst, Op, Type, Use};
use lowerlens_syntax::ll::{TokenKind, Tree};
use lowerlens_syntax::{Name, Source};

use super::Action;
use crate::language::edit::{self, Edit};
use crate::language::numbering::FreshNames;
use crate::language::{flow, names};

const PRIVATE: Type = Type::Ptr(5);

/// Accesses and lifetime markers take the new pointer. Other users get a cast with the old name.
pub(super) fn make_private(item: Item<'_>, function: &Function, alloca: Inst) -> Option<Action> {
    let data = &function[alloca];
    if !matches!(data.op, Op::Alloca { .. }) || data.ty == PRIVATE || !flow::is_amdgpu(item) {
        return None;
    }
    let (source, old) = (data.source?, data.name.as_ref()?);
    let marker = |user| {
        function.callee_name(user)?.as_text()?.strip_prefix("llvm.lifetime.")?.split('.').next()
    };
    let is_direct = |&Use { user, operand }: &Use| match function[user].op {
        Op::Store(_) => operand == 1,
        ref op => op.access().is_some() && operand == 0 || marker(user).is_some(),
    };
    let uses = function.uses().remove(&alloca.into()).unwrap_or_default();
    let needs_cast = !uses.iter().all(is_direct);
    let new = match old.as_text() {
        _ if !needs_cast => old.clone(),
        stem => FreshNames::new(function).take(&format!("{}.private", stem.unwrap_or("alloca"))),
    };

    let tree = Tree::new(&item.text()[source.range]);
    let here = |tokens| item.absolute(tree.range(tokens) + source.range.start());
    let starts_attachment = |&token: &usize| {
        tree.kind(token) == TokenKind::Comma && tree.kind(token + 1) == TokenKind::MetadataName
    };
    let end = (0..tree.tokens.len()).find(starts_attachment).unwrap_or(tree.tokens.len());
    let has_space =
        end >= 5 && tree.kind(end - 5) == TokenKind::Comma && tree.is_word(end - 4, "addrspace");
    let mut edits = vec![match has_space {
        true => Edit::replace(here(end - 4..end), "addrspace(5)"),
        false => Edit::insert(here(0..end).end(), ", addrspace(5)"),
    }];
    if needs_cast {
        let whole = item.absolute(source.range);
        edits.push(match source.name {
            Some(name) => Edit::replace(item.absolute(name), format!("%{new}")),
            None => Edit::insert(whole.start(), format!("%{new} = ")),
        });
        let next_line = edit::break_like(item, source.range.start());
        edits.push(Edit::insert(
            whole.end(),
            format!("{next_line}%{old} = addrspacecast {PRIVATE} %{new} to {}", data.ty),
        ));
    }
    let mut declarations = Vec::new();
    for &Use { user, operand } in uses.iter().filter(|it| is_direct(it)) {
        edits.push(Edit::replace(
            item.absolute(function.operand_source(user, operand)?.whole),
            format!("{PRIVATE} %{new}"),
        ));
        if let (Some(end), Some(call)) = (marker(user), function[user].op.call()) {
            let name = Name::parse(&format!("llvm.lifetime.{end}.p5"));
            let callee = function.operand_source(user, function[user].operands.len() - 1)?.value;
            edits.push(Edit::replace(item.absolute(callee), format!("@{name}")));
            let params = call
                .ty
                .params
                .iter()
                .map(|ty| if ty.is_ptr() { PRIVATE } else { ty.clone() })
                .collect();
            let declaration =
                ll::declaration(&name, &FunctionType { params, ..(*call.ty).clone() });
            if item.module.find(&names::global(&name)).is_none()
                && !declarations.contains(&declaration)
            {
                declarations.push(declaration);
            }
        }
    }
    edits.extend(
        (!declarations.is_empty()).then(|| edit::beside_function(item, &declarations.join("\n"))),
    );
    Some(Action::fix(
        "Put the `alloca` in `addrspace(5)`".into(),
        item.absolute(source.range),
        edits,
    ))
}
