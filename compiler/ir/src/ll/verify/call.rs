//! Calls: arguments, operand bundles, `musttail` and inline assembly.

use lowerlens_syntax::{Diagnostic, Place, Space, Symbol};

use super::attribute::Holder;
use super::{Site, Verifier, ensure, ensure_at, is_intrinsic_name};
use crate::ll::typing::{Checked, Fault};
use crate::ll::{AttrKind as K, *};

/// A call has at most one bundle with each of these tags.
#[rustfmt::skip]
const SINGLE_BUNDLES: &[&str] = &[
    "deopt", "gc-transition", "gc-live", "funclet", "cfguardtarget", "ptrauth", "kcfi",
    "preallocated", "clang.arc.attachedcall", "convergencectrl",
];

/// They change how an argument is passed.
#[rustfmt::skip]
const ABI_ATTRIBUTES: &[K] = &[
    K::SRet, K::ByVal, K::InAlloca, K::InReg, K::AlignStack, K::SwiftSelf, K::SwiftAsync,
    K::SwiftError, K::Preallocated, K::ByRef,
];

impl Verifier<'_> {
    pub(super) fn call(&mut self, site: Site<'_>, call: &Call) {
        let last = site.data.operands.len() - 1;
        let callee = site.constant(last).map(Constant::without_casts);
        if !call.ty.result.is_known() || !self.arguments(site, call) {
            return;
        }
        let is_checkable = match callee.map(|callee| &callee.kind) {
            Some(ConstKind::Global(name)) if is_intrinsic_name(name) => {
                self.intrinsic(site, call, name)
            }
            Some(ConstKind::InlineAsm(asm)) => {
                self.report(codes::CALL, site, inline_asm(site, call, asm))
            }
            _ => self.report(codes::CALL, site, ordinary_call(site, call)),
        };
        if !is_checkable {
            return;
        }
        self.attribute_list(Holder::Call(site, call));
        if !call.bundles.is_empty() {
            self.report(codes::CALL, site, self.bundles(site));
        }
        if call.tail == Some(TailKind::MustTail) && site.function.signature.ty.result.is_known() {
            self.report(codes::CALL, site, must_tail(site, call));
        }
    }

    /// Checks the arguments against the call's own type, and gives whether they fit.
    fn arguments(&mut self, site: Site<'_>, call: &Call) -> bool {
        let (given, wanted) = (site.data.arguments().len(), call.ty.params.len());
        if given < wanted || given > wanted && !call.ty.variadic {
            let message = format!("`{}` takes {wanted} arguments, but {given} are given", call.ty);
            let fault = Fault { operand: (given > wanted).then_some(wanted), message };
            return self.report(codes::CALL, site, Err(fault));
        }
        let mut all_fit = true;
        for (index, ty) in call.ty.params.iter().enumerate() {
            all_fit &= self.report(codes::CALL, site, site.operands().need_type(index, ty));
        }
        all_fit
    }

    fn bundles(&self, site: Site<'_>) -> Checked {
        let Site { function, data, .. } = site;
        let mut seen = [false; SINGLE_BUNDLES.len()];
        for (tag, values) in data.bundles() {
            if let Some(index) = SINGLE_BUNDLES.iter().position(|it| *it == tag.as_written())
                && std::mem::replace(&mut seen[index], true)
            {
                return Err(Fault::new(format!("a call has at most one {tag} bundle")));
            }
            let is_key = |value: &Value| {
                function
                    .as_constant(*value)
                    .is_some_and(|it| it.ty == Type::I32 && it.as_u64().is_some())
            };
            let is_pad = |value: &Value| {
                value
                    .as_inst()
                    .is_some_and(|it| matches!(function[it].op, Op::CatchPad | Op::CleanupPad))
            };
            let is_direct = || {
                let callee =
                    function.callee_name(site.inst).and_then(|name| self.scope.signature(name));
                callee.is_some_and(|callee| Some(&callee.ty) == data.op.call().map(|call| &call.ty))
            };
            let (holds, what) = match tag.as_written() {
                "funclet" => {
                    (matches!(values, [pad] if is_pad(pad)), "one `catchpad` or `cleanuppad`")
                }
                "kcfi" => (matches!(values, [key] if is_key(key)), "one `i32` constant"),
                "cfguardtarget" => (values.len() == 1, "one operand"),
                "clang.arc.attachedcall" => {
                    (matches!(values, [it] if function.as_constant(*it).is_some()), "one function")
                }
                "preallocated" | "convergencectrl" => (
                    matches!(values, [Value::Inst(it)] if function[*it].ty == Type::Token && function[*it].op.call().is_some()),
                    "one token that an intrinsic made",
                ),
                "ptrauth" => (
                    matches!(values, [key, it] if is_key(key) && *function.type_of(*it) == Type::I64)
                        && !is_direct(),
                    "an `i32` constant and an `i64`, on an indirect call",
                ),
                _ => continue,
            };
            if !holds {
                return Err(Fault::new(format!("a {tag} bundle takes {what}")));
            }
        }
        Ok(())
    }

    /// Reports an error at the callee, with its declaration.
    pub(super) fn callee_error(&mut self, site: Site<'_>, operand: Option<usize>, message: String) {
        let callee = site.data.operands.len() - 1;
        let range = operand.map_or(site.operand(callee).value, |index| site.operand(index).whole);
        let error = Diagnostic::error(codes::INTRINSIC, range, message);
        let symbol =
            site.function.callee_name(site.inst).map(|it| Symbol::new(Space::Global, it.clone()));
        self.diagnostics.push(match symbol.filter(|symbol| self.scope.entry(symbol).is_some()) {
            Some(symbol) => error.with_related(Place::Definition(symbol), "declared here"),
            None => error,
        });
    }
}

fn ordinary_call(site: Site<'_>, call: &Call) -> Checked {
    ensure(!matches!(site.data.op, Op::CallBr(_)), "`callbr` calls inline assembly")?;
    let keyword =
        Some(call.calling_conv).filter(|&it| it != CallingConv::C).and_then(CallingConv::keyword);
    if let Some(keyword) = keyword
        .filter(|it| *it == "spir_kernel" || it.starts_with("amdgpu_") && *it != "amdgpu_gfx")
    {
        return Err(Fault::new(format!("a function with `{keyword}` cannot be called")));
    }
    for (index, ty) in call.ty.params.iter().enumerate() {
        ensure_at(
            !matches!(ty, Type::Metadata | Type::Token),
            index,
            "only an intrinsic can take this type",
        )?;
    }
    ensure(
        !matches!(call.ty.result, Type::Token | Type::X86Amx),
        "only an intrinsic can return this type",
    )?;
    let last = site.data.arguments().len().saturating_sub(1);
    let is_plain_alloca = site.definition(last).is_some_and(|it| {
        matches!(it.op, Op::Alloca { .. }) && !it.flags.contains(Flags::INALLOCA)
    });
    let is_in_alloca = call.attributes.param(last).has(K::InAlloca);
    ensure_at(!(is_in_alloca && is_plain_alloca), last, "this must come from an `alloca inalloca`")
}

fn must_tail(site: Site<'_>, call: &Call) -> Checked {
    let Site { function, data, .. } = site;
    let own = &function.signature;
    let differs =
        |what: &str| Fault::new(format!("a `musttail` call must have the {what} of its caller"));
    let mut result = Value::Inst(site.inst);
    let mut next = site.next();
    if let Some(cast) =
        next.filter(|it| it.data.op == Op::Cast(CastOp::BitCast) && it.data.operands[0] == result)
    {
        (result, next) = (cast.inst.into(), cast.next());
    }
    let returns = next.is_none_or(|next| match next.data.op {
        Op::Ret => {
            next.data.operands.iter().all(|&it| it == result)
                || next
                    .constant(0)
                    .is_some_and(|it| it.is_undef_or_poison() || it.kind == ConstKind::Invalid)
        }
        _ => matches!(next.data.op, Op::Invalid { .. }),
    });
    ensure(returns, "a `ret` of its result must follow a `musttail` call")?;
    if call.ty.result != own.ty.result || call.ty.variadic != own.ty.variadic {
        return Err(differs("result type and the `...`"));
    } else if call.calling_conv != own.calling_conv {
        return Err(differs("calling convention"));
    }
    if matches!(call.calling_conv.keyword(), Some("tailcc" | "swifttailcc")) {
        let forbidden = [K::InAlloca, K::InReg, K::SwiftError, K::Preallocated, K::ByRef];
        let mut params = call.attributes.params.iter().chain(&own.attributes.params);
        if let Some(kind) = params.find_map(|it| forbidden.into_iter().find(|&kind| it.has(kind))) {
            return Err(Fault::new(format!(
                "with `{}`, neither side of a `musttail` call may use `{kind}`",
                call.calling_conv
            )));
        }
        return ensure(
            !call.ty.variadic,
            "with this convention, a `musttail` call cannot be variadic",
        );
    }
    let is_intrinsic = function.callee_name(site.inst).is_some_and(is_intrinsic_name);
    if !is_intrinsic && call.ty.params != own.ty.params && own.ty.params.iter().all(Type::is_known)
    {
        return Err(differs("parameter types"));
    }
    for index in 0..own.ty.params.len().min(data.arguments().len()) {
        let (ours, theirs) = (own.attributes.param(index), call.attributes.param(index));
        if let Some(kind) = ABI_ATTRIBUTES.iter().find(|&&kind| ours.get(kind) != theirs.get(kind))
        {
            return Err(Fault::at(index, differs(&format!("`{kind}`")).message));
        }
    }
    Ok(())
}

/// What a constraint of inline assembly stands for, in the order in which they come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Constraint {
    Output,
    Input,
    Label,
    Clobber,
}

fn inline_asm(site: Site<'_>, call: &Call, asm: &InlineAsm) -> Checked {
    let callee = site.data.operands.len() - 1;
    let fault = |message: String| Err(Fault::at(callee, message));
    ensure_at(
        !call.ty.variadic && call.tail != Some(TailKind::MustTail),
        callee,
        "inline assembly is neither variadic nor `musttail`",
    )?;
    let (mut results, mut labels, mut latest) = (0, 0, Constraint::Output);
    // For each argument, whether it is passed by address.
    let mut arguments = Vec::new();
    let text = asm.constraints.as_written();
    for code in text.split(',').filter(|_| !text.is_empty()) {
        let (kind, rest) = match code.as_bytes().first() {
            Some(b'=') => (Constraint::Output, &code[1..]),
            Some(b'!') => (Constraint::Label, &code[1..]),
            Some(b'~') => (Constraint::Clobber, &code[1..]),
            _ => (Constraint::Input, code),
        };
        if rest.trim_start_matches(['*', '&', '%']).is_empty()
            || rest.matches('{').count() > rest.matches('}').count()
        {
            return fault(format!("`{code}` is no constraint"));
        }
        if kind < latest && (kind, latest) != (Constraint::Input, Constraint::Label) {
            return fault(
                "constraints come in order: outputs, inputs and labels, then clobbers".into(),
            );
        }
        latest = latest.max(kind);
        match (kind, rest.starts_with('*')) {
            (Constraint::Output, false) => results += 1,
            (Constraint::Output | Constraint::Input, is_indirect) => arguments.push(is_indirect),
            (Constraint::Label, _) => labels += 1,
            (Constraint::Clobber, _) => {}
        }
    }
    let returns = match &call.ty.result {
        Type::Void => results <= 1,
        Type::Struct(ty) => results > 1 && ty.fields.len() == results,
        _ => results == 1,
    };
    if !returns {
        return fault(format!(
            "the constraints have {results} outputs, but the result is `{}`",
            call.ty.result
        ));
    } else if arguments.len() != call.ty.params.len() {
        return fault(format!(
            "the constraints take {} arguments, not {}",
            arguments.len(),
            call.ty.params.len()
        ));
    }
    let targets =
        if matches!(site.data.op, Op::CallBr(_)) { site.data.blocks.len() - 1 } else { 0 };
    if labels != targets {
        return fault(format!("the constraints have {labels} labels, but the call has {targets}"));
    }
    arguments.into_iter().enumerate().try_for_each(|(index, is_indirect)| {
        let message = "an argument has `elementtype` if, and only if, its constraint has a `*`";
        ensure_at(call.attributes.param(index).has(K::ElementType) == is_indirect, index, message)
    })
}
