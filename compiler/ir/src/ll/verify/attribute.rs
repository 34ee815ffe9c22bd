//! The attributes of a function or a call.

use lowerlens_syntax::{Diagnostic, Name, Place, Space, Symbol, TextRange};
use smallvec::SmallVec;

use super::{Site, Span, Verifier, is_intrinsic_name};
use crate::ll::{AttrKind as K, *};

/// No two of a row may stand together.
const EXCLUSIVE: &[&[K]] = &[
    &[K::ByVal, K::InAlloca, K::Preallocated, K::Nest, K::ByRef, K::SRet],
    &[K::ByVal, K::InAlloca, K::Preallocated, K::Nest, K::ByRef, K::InReg],
    &[K::ReadNone, K::ReadOnly, K::WriteOnly],
    &[K::ReadNone, K::ReadOnly, K::Writable],
    &[K::InAlloca, K::ReadOnly],
    &[K::SRet, K::Returned],
    &[K::ZeroExt, K::SignExt],
    &[K::NoInline, K::AlwaysInline],
    &[K::OptNone, K::OptDebug, K::OptSize],
    &[K::OptNone, K::OptDebug, K::MinSize],
    &[K::SanitizeRealtime, K::SanitizeRealtimeBlocking],
];

/// Only one parameter may have each.
const UNIQUE: [K; 6] = [K::Nest, K::Returned, K::SRet, K::SwiftSelf, K::SwiftAsync, K::SwiftError];

/// A set of kinds, so that a long list is searched once.
#[derive(Clone, Copy, Default)]
struct Kinds(u128);

impl Kinds {
    const fn of(kinds: &[K]) -> Self {
        match kinds {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    fn has(self, kind: K) -> bool {
        self.0 >> kind as u32 & 1 != 0
    }

    fn add(&mut self, kind: K) {
        self.0 |= 1 << kind as u32;
    }

    /// A kind in the set that excludes `kind`.
    fn rival(self, kind: K) -> Option<K> {
        let rows = EXCLUSIVE.iter().filter(|row| self.0 != 0 && row.contains(&kind));
        rows.flat_map(|row| row.iter().copied()).find(|&other| other != kind && self.has(other))
    }
}

/// Whose attributes are checked.
#[derive(Clone, Copy)]
pub(super) enum Holder<'f> {
    Function(&'f Function, Span),
    Call(Site<'f>, &'f Call),
}

impl<'f> Holder<'f> {
    fn parts(self) -> (&'f FunctionType, &'f AttributeList) {
        match self {
            Self::Function(function, _) => (&function.signature.ty, &function.signature.attributes),
            Self::Call(_, call) => (&call.ty, &call.attributes),
        }
    }

    /// A call may have more arguments than its type has parameters.
    fn param_type(self, index: usize) -> &'f Type {
        match self {
            Self::Function(function, _) => &function.signature.ty.params[index],
            Self::Call(site, _) => site.function.type_of(site.data.operands[index]),
        }
    }

    fn param_range(self, index: usize) -> TextRange {
        match self {
            Self::Function(function, _) => function[Arg::from_u32(index as u32)].range,
            Self::Call(site, _) => site.operand(index).whole,
        }
    }

    fn span(self) -> Span {
        match self {
            Self::Function(_, span) => span,
            Self::Call(site, _) => site.span(),
        }
    }
}

/// Whether it is floating point, in vectors, arrays or a struct of one type.
pub(super) fn holds_floats(ty: &Type) -> bool {
    match ty {
        Type::Array(array) => array.element.as_struct().is_none() && holds_floats(&array.element),
        Type::Struct(ty) => {
            let is_uniform = || ty.fields.iter().all(|field| *field == ty.fields[0]);
            ty.name.is_none()
                && ty.fields.first().is_some_and(|it| it.scalar().is_float())
                && is_uniform()
        }
        _ => ty.scalar().is_float(),
    }
}

impl Verifier<'_> {
    pub(super) fn attribute_list(&mut self, holder: Holder<'_>) {
        let (ty, list) = holder.parts();
        if let Some((kind, message)) = self.value_attributes(&list.result, &ty.result) {
            self.error_at(codes::ATTRIBUTE, holder.span(), kind.into(), message);
        }
        let mut earlier = Kinds::default();
        for (index, attributes) in list.params.iter().enumerate().filter(|(_, it)| !it.0.is_empty())
        {
            let fault = self.value_attributes(attributes, holder.param_type(index));
            if let Some((kind, message)) =
                fault.or_else(|| self.param_role(holder, index, &mut earlier))
            {
                let range = holder.param_range(index);
                self.error(
                    codes::ATTRIBUTE,
                    self.find(range, kind.into()).unwrap_or(range),
                    message,
                );
            }
        }
        if !list.function.0.is_empty() {
            self.function_attributes(holder);
        }
    }

    /// What is wrong with the attributes of one parameter or result, taken alone.
    fn value_attributes(&self, attributes: &Attributes, ty: &Type) -> Option<(K, String)> {
        let mut seen = Kinds::default();
        for attribute in &attributes.0 {
            let Attribute::Known(kind, arg) = attribute else { continue };
            let (fits, what) = match kind.applies_to() {
                AppliesTo::Any => (true, ""),
                AppliesTo::Value => (*ty != Type::Void, "a value"),
                AppliesTo::Int => (ty.is_int(), "an integer"),
                AppliesTo::IntOrVector => (ty.scalar().is_int(), "integers"),
                AppliesTo::Ptr => (ty.is_ptr(), "a pointer"),
                AppliesTo::PtrOrVector => (ty.scalar().is_ptr(), "pointers"),
                AppliesTo::Floats => (holds_floats(ty), "floating point"),
            };
            let message = match (arg, seen.rival(*kind)) {
                _ if !ty.is_known() => return None,
                _ if !fits => format!("`{kind}` applies to {what}, not to `{ty}`"),
                (_, Some(rival)) => format!("`{kind}` cannot stand with `{rival}`"),
                (AttrArg::Range(range), _) if *ty.scalar() != Type::Int(range.0) => {
                    format!("this range must have type `{}`", ty.scalar())
                }
                (AttrArg::Type(pointee), _)
                    if !matches!(kind, K::ElementType | K::SRet) && !self.fits_stack(pointee) =>
                {
                    format!("`{kind}` needs a type with a size, below 4 GiB")
                }
                _ => {
                    seen.add(*kind);
                    continue;
                }
            };
            return Some((*kind, message));
        }
        let has_others = seen.0 & !Kinds::of(&[K::ImmArg, K::Range]).0 != 0;
        (seen.has(K::ImmArg) && has_others)
            .then(|| (K::ImmArg, "`immarg` can only stand with `range`".into()))
    }

    fn fits_stack(&self, ty: &Type) -> bool {
        !ty.is_known() || ty.is_sized() && self.scope.target().layout.alloc_size(ty) < 1 << 32
    }

    /// What is wrong with a parameter's attributes, given its place and those before it.
    fn param_role(
        &self,
        holder: Holder<'_>,
        index: usize,
        earlier: &mut Kinds,
    ) -> Option<(K, String)> {
        let (ty, list) = holder.parts();
        let (callee, count, is_asm) = match holder {
            Holder::Function(function, _) => (Some(&function.name), ty.params.len(), false),
            Holder::Call(site, _) => {
                let callee =
                    site.constant(site.data.operands.len() - 1).map(Constant::without_casts);
                let is_asm = matches!(callee, Some(Constant { kind: ConstKind::InlineAsm(_), .. }));
                (callee.and_then(Constant::as_global), site.data.arguments().len(), is_asm)
            }
        };
        let is_call = matches!(holder, Holder::Call(..));
        let is_intrinsic = callee.is_some_and(is_intrinsic_name);
        let before = *earlier;
        list.param(index).0.iter().find_map(|attribute| {
            let Attribute::Known(kind, _) = *attribute else { return None };
            earlier.add(kind);
            let rule = match kind {
                _ if before.has(kind) && UNIQUE.contains(&kind) => "may be on only one parameter",
                K::SRet if index >= ty.params.len() && !is_intrinsic => {
                    "cannot be on a variadic argument"
                }
                K::SRet if index > 1 && index < ty.params.len() => {
                    "must be on the first or second parameter"
                }
                K::SRet if !is_call && index == 0 && ty.result != Type::Void => {
                    "needs a function that returns `void`"
                }
                K::InAlloca if index + 1 != count && index + 1 != ty.params.len() => {
                    "must be on the last parameter"
                }
                K::Returned if !is_same_bits(holder.param_type(index), &ty.result) => {
                    "needs the type of the result"
                }
                _ if index >= ty.params.len() && matches!(kind, K::ImmArg | K::ElementType) => {
                    return None;
                }
                K::ImmArg if !is_intrinsic => "is only for intrinsics",
                K::ElementType if !is_call || !is_intrinsic && !is_asm => {
                    "is only for calls of intrinsics and inline assembly"
                }
                K::Writable if self.cannot_write_arguments(list) => {
                    "needs a function that may write to `argmem`"
                }
                _ => return None,
            };
            Some((kind, format!("`{kind}` {rule}")))
        })
    }

    fn cannot_write_arguments(&self, list: &AttributeList) -> bool {
        let memory = self.scope.expand(&list.function).filter_map(|it| it.arg_of(K::Memory)).last();
        matches!(memory, Some(AttrArg::Memory(effects)) if !effects.argmem().contains(Access::WRITE))
    }

    fn function_attributes(&mut self, holder: Holder<'_>) {
        let (ty, list) = holder.parts();
        let scope = self.scope;
        let all: SmallVec<&Attribute, 24> = scope.expand(&list.function).collect();
        let mut kinds = Kinds::default();
        for attribute in &all {
            if let Attribute::Known(kind, _) = attribute {
                kinds.add(*kind);
            }
        }
        let mut seen = Kinds::default();
        for (index, attribute) in all.iter().enumerate() {
            let message = match attribute {
                Attribute::Known(kind, arg) => {
                    let rival = seen
                        .rival(*kind)
                        .map(|rival| format!("`{kind}` cannot stand with `{rival}`"));
                    seen.add(*kind);
                    let rule = || {
                        argument_rule(*kind, arg, ty)
                            .or_else(|| self.holder_rule(holder, *kind, kinds))
                    };
                    rival.or_else(|| Some(format!("`{kind}` {}", rule()?)))
                }
                Attribute::String(key, value) => {
                    string_rule(key.as_written(), value.as_written(), &all[..index])
                        .filter(|_| {
                            all[index + 1..]
                                .iter()
                                .all(|later| later.value_of(key.as_written()).is_none())
                        })
                        .map(|rule| format!("{key} {rule}"))
                }
                Attribute::Group(_) => None,
            };
            if let Some(message) = message {
                self.attribute_error(holder, attribute, message);
            }
        }
    }

    /// The rule that an attribute breaks by standing on this function or call.
    fn holder_rule(&self, holder: Holder<'_>, kind: K, all: Kinds) -> Option<&'static str> {
        Some(match (kind, holder) {
            (K::OptNone, _) if !all.has(K::NoInline) => "needs `noinline`",
            (K::Builtin, Holder::Function(..)) => "is only for calls",
            (K::Align, Holder::Call(..)) => "does not apply to a call",
            (K::JumpTable, Holder::Function(function, _))
                if function.props.unnamed_addr != Some(UnnamedAddr::UnnamedAddr) =>
            {
                "needs `unnamed_addr`"
            }
            (K::Naked, Holder::Function(function, _))
                if function.all_insts().any(|it| {
                    function[it].operands.iter().any(|it| matches!(it, Value::Arg(_)))
                }) =>
            {
                "does not let the function use its arguments"
            }
            (K::Preallocated, Holder::Call(site, _))
                if site.function.callee_name(site.inst).and_then(Name::as_text)
                    != Some("llvm.call.preallocated.arg") =>
            {
                "is only for calls of `llvm.call.preallocated.arg`"
            }
            (K::Speculatable, Holder::Call(site, _)) => {
                let callee =
                    site.function.callee_name(site.inst).filter(|name| !is_intrinsic_name(name))?;
                let mut own = self.scope.expand(&self.scope.signature(callee)?.attributes.function);
                own.all(|it| it.arg_of(kind).is_none()).then_some("must also be on the callee")?
            }
            _ => return None,
        })
    }

    /// Reports an attribute at its own token, or at the group that brings it.
    #[cold]
    fn attribute_error(&mut self, holder: Holder<'_>, attribute: &Attribute, message: String) {
        let span = holder.span();
        let group = holder.parts().1.function.0.iter().find_map(|written| {
            let Attribute::Group(number) = written else { return None };
            let group = Attributes(vec![written.clone()]);
            let brings = self.scope.expand(&group).any(|it| it == attribute);
            brings.then(|| Symbol::new(Space::Attributes, Name::Number(*number)))
        });
        let word = match (&group, attribute) {
            (Some(group), _) => group.to_string(),
            (None, Attribute::String(key, _)) => key.to_string(),
            (None, Attribute::Known(kind, _)) => kind.to_string(),
            (None, Attribute::Group(_)) => String::new(),
        };
        let error = Diagnostic::error(
            codes::ATTRIBUTE,
            self.find(span.header, &word).unwrap_or(span.name),
            message,
        );
        self.diagnostics.push(match group {
            Some(group) => {
                error.with_related(Place::Definition(group), "the attribute is in this group")
            }
            None => error,
        });
    }
}

/// Whether a `bitcast` from one to the other loses nothing.
fn is_same_bits(a: &Type, b: &Type) -> bool {
    a == b
        || !b.is_known()
        || a.is_vector() && b.is_vector() && a.primitive_bits() == b.primitive_bits()
}

fn argument_rule(kind: K, arg: &AttrArg, ty: &FunctionType) -> Option<&'static str> {
    let (holds, rule) = match (kind, arg) {
        (K::AllocSize, &AttrArg::Ints(size, count)) => {
            let is_int = |index: u32| {
                ty.params.get(index as usize).is_some_and(|it| it.is_int() || !it.is_known())
            };
            (
                is_int(size) && count.is_none_or(is_int),
                "must give the positions of integer parameters",
            )
        }
        // LLVM takes `vscale_range(0,0)` for no attribute.
        (K::VScaleRange, AttrArg::Ints(0, None | Some(0))) => return None,
        (K::VScaleRange, &AttrArg::Ints(least, most)) => (
            least.is_power_of_two()
                && most.is_none_or(|it| it == 0 || it.is_power_of_two() && least <= it),
            "takes two powers of two, the lesser first",
        ),
        (K::AllocKind, AttrArg::Words(words)) => {
            let count = |kinds: &[&str]| {
                kinds.iter().filter(|it| words.split(['"', ',']).any(|word| word == **it)).count()
            };
            let modifiers = count(&["uninitialized", "zeroed", "aligned"]);
            (
                count(&["alloc", "realloc", "free"]) == 1
                    && count(&["uninitialized", "zeroed"]) < 2
                    && (count(&["free"]) == 0 || modifiers == 0),
                "takes `free` alone, or one of `alloc` and `realloc` with modifiers that agree",
            )
        }
        _ => return None,
    };
    (!holds).then_some(rule)
}

fn string_rule(key: &str, value: &str, earlier: &[&Attribute]) -> Option<String> {
    let allowed: &[&str] = match key {
        "frame-pointer" => &["all", "non-leaf", "non-leaf-no-reserve", "none", "reserved"],
        "sign-return-address" => &["none", "all", "non-leaf"],
        "sign-return-address-key" => &["a_key", "b_key"],
        "less-precise-fpmad"
        | "no-infs-fp-math"
        | "no-nans-fp-math"
        | "no-signed-zeros-fp-math"
        | "no-jump-tables"
        | "no-inline-line-tables"
        | "profile-sample-accurate"
        | "use-sample-profile"
        | "loader-replaceable"
        | "branch-target-enforcement"
        | "branch-protection-pauth-lr"
        | "guarded-control-stack" => &["true", "false", ""],
        "patchable-function-prefix" | "patchable-function-entry" | "warn-stack-size" => {
            return value.parse::<u32>().is_err().then(|| "takes an unsigned integer".into());
        }
        "alloc-variant-zeroed" => {
            return value.is_empty().then(|| "takes a function's name".into());
        }
        "target-features" => {
            let is_signed = |feature: &str| feature.starts_with(['+', '-']);
            let fits = value.is_empty() || value.split(',').all(is_signed);
            return (!fits).then(|| {
                "takes features that each start with `+` or `-`, with one comma between".into()
            });
        }
        "denormal-fp-math" | "denormal-fp-math-f32" => {
            let is_mode =
                |mode| matches!(mode, "" | "ieee" | "preserve-sign" | "positive-zero" | "dynamic");
            let rule = "takes one or two of ieee, preserve-sign, positive-zero and dynamic";
            return (!value.splitn(2, ',').all(is_mode)).then(|| rule.into());
        }
        _ => {
            let state = sme_state(key)?;
            return earlier.iter().find_map(|other| match other {
                Attribute::String(other, _)
                    if other.as_written() != key
                        && sme_state(other.as_written()) == Some(state) =>
                {
                    Some(format!("cannot stand with {other}"))
                }
                _ => None,
            });
        }
    };
    (!allowed.contains(&value)).then(|| format!("takes one of {allowed:?}"))
}

/// The part of AArch64's matrix state of which an attribute says how it is handled.
fn sme_state(key: &str) -> Option<&str> {
    match key.strip_prefix("aarch64_")?.split_once('_')? {
        ("pstate", "sm_enabled" | "sm_compatible") => Some("sm"),
        ("new" | "in" | "out" | "inout" | "preserves", state @ ("za" | "zt0")) => Some(state),
        _ => None,
    }
}
