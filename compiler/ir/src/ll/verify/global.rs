//! Variables, aliases, ifuncs and the headers of functions.

use lowerlens_syntax::{Name, TextRange};

use super::attribute::Holder;
use super::{Span, Verifier, is_intrinsic_name};
use crate::ll::*;

/// How many aliases are followed in search of a cycle, or of a resolver.
const ALIAS_CHAIN: usize = 64;

impl Constant {
    /// The constant under any casts between pointers.
    pub(super) fn without_casts(&self) -> &Self {
        match &self.kind {
            ConstKind::Expr(expr) => match (&expr.op, &*expr.operands) {
                (Op::Cast(CastOp::BitCast | CastOp::AddrSpaceCast), [inner]) => {
                    inner.without_casts()
                }
                (Op::GetElementPtr(_), [base, indices @ ..])
                    if indices.iter().all(Self::is_zero) =>
                {
                    base.without_casts()
                }
                _ => self,
            },
            _ => self,
        }
    }

    /// The first global in it, at any depth, that passes `test`.
    fn find_global(&self, test: &impl Fn(&Name) -> bool) -> Option<&Name> {
        match &self.kind {
            ConstKind::Global(name) => Some(name).filter(|name| test(name)),
            ConstKind::Aggregate(members) => members.iter().find_map(|it| it.find_global(test)),
            ConstKind::Expr(expr) => expr.operands.iter().find_map(|it| it.find_global(test)),
            _ => None,
        }
    }
}

fn is_special_variable(name: &Name) -> bool {
    matches!(
        name.as_text(),
        Some("llvm.used" | "llvm.compiler.used" | "llvm.global_ctors" | "llvm.global_dtors")
    )
}

impl Verifier<'_> {
    fn global(&mut self, props: &GlobalProps, is_declaration: bool, span: Span) {
        let linkage = props.linkage.unwrap_or(Linkage::External);
        let is_elsewhere = is_declaration || linkage == Linkage::AvailableExternally;
        let visibility = props.visibility.filter(|&it| it != Visibility::Default);
        let (word, message) = match (visibility, props.dll_storage) {
            (Some(visibility), _) if linkage.is_local() => (
                visibility.into(),
                format!("a symbol that is `{linkage}` cannot be `{visibility}`"),
            ),
            (_, Some(storage)) if linkage.is_local() => {
                (storage.into(), format!("a symbol that is `{linkage}` cannot be `{storage}`"))
            }
            (Some(it @ Visibility::Hidden), Some(storage))
            | (Some(it), Some(storage @ DllStorage::DllImport)) => {
                (it.into(), format!("a symbol that is `{storage}` cannot be `{it}`"))
            }
            (_, Some(DllStorage::DllImport)) if props.dso_local => {
                ("dso_local", "a symbol that is `dllimport` cannot be `dso_local`".into())
            }
            (_, Some(DllStorage::DllImport)) if !is_elsewhere => {
                ("dllimport", "only a declaration can be `dllimport`".into())
            }
            _ if is_elsewhere && props.comdat.is_some() => {
                ("comdat", "what is defined in another module cannot be in a comdat".into())
            }
            _ => return,
        };
        self.error_at(codes::GLOBAL, span, word, message);
    }

    /// Reports a use of an intrinsic, or of one of LLVM's own lists, as a value.
    pub(super) fn reserved_addresses(&mut self, constant: &Constant, range: TextRange) {
        let is_reserved = |name: &Name| {
            is_intrinsic_name(name)
                && (is_special_variable(name) || self.scope.signature(name).is_some())
        };
        if let Some(name) = constant.find_global(&is_reserved) {
            let range = self.find(range, &format!("@{name}")).unwrap_or(range);
            self.error(
                codes::INTRINSIC,
                range,
                format!("`@{name}` belongs to LLVM, and has no address"),
            );
        }
    }

    pub(super) fn variable(&mut self, variable: &Variable, span: Span) {
        let Variable { props, ty, initializer, .. } = variable;
        self.global(props, initializer.is_none(), span);
        self.global_attachments(&variable.name, props, None, span);
        if !ty.is_known() || initializer.as_ref().is_some_and(|it| it.kind == ConstKind::Invalid) {
            return;
        }
        let is_storable = match ty {
            Type::Label | Type::Metadata | Type::Token | Type::X86Amx | Type::Function(_) => false,
            Type::Target(_) => ty.is_sized(),
            _ => initializer.is_none() || ty.is_sized(),
        };
        if !is_storable || ty.is_scalable() {
            return self.error(
                codes::INVALID_TYPE,
                span.name,
                format!("a variable cannot have type `{ty}`"),
            );
        }
        let broken = match props.linkage {
            Some(Linkage::Appending) if !matches!(ty, Type::Array(_)) => Some("be an array"),
            Some(Linkage::Common) if variable.is_constant => Some("not be `constant`"),
            Some(Linkage::Common) if props.comdat.is_some() => Some("not be in a comdat"),
            Some(Linkage::Common) if initializer.as_ref().is_some_and(is_surely_nonzero) => {
                Some("start as zero")
            }
            _ => None,
        };
        if let (Some(rule), Some(linkage)) = (broken, props.linkage) {
            let message = format!("a variable that is `{linkage}` must {rule}");
            return self.error_at(codes::GLOBAL, span, linkage.into(), message);
        }
        if let Some(initializer) = initializer {
            self.reserved_addresses(initializer, span.header);
            if is_special_variable(&variable.name)
                && let Some(rule) = special_variable(variable, initializer)
            {
                self.error(codes::GLOBAL, span.name, format!("`@{}` must {rule}", variable.name));
            }
        }
    }

    pub(super) fn alias(&mut self, alias: &Alias, span: Span) {
        self.global(&alias.props, false, span);
        let linkage = alias.props.linkage.unwrap_or(Linkage::External);
        let keyword = if alias.is_ifunc { "ifunc" } else { "alias" };
        if matches!(linkage, Linkage::Appending | Linkage::Common | Linkage::ExternWeak)
            || alias.is_ifunc && linkage == Linkage::AvailableExternally
        {
            let message = format!("an {keyword} cannot be `{linkage}`");
            return self.error_at(codes::GLOBAL, span, linkage.into(), message);
        }
        let target = &alias.target;
        let rule = match &target.kind {
            _ if !target.ty.is_known() => None,
            ConstKind::Invalid => None,
            ConstKind::Global(_) | ConstKind::Expr(_) if target.ty.is_ptr() => match alias.is_ifunc
            {
                true => self.resolver_rule(target),
                false => self.aliasee_rule(alias, linkage),
            },
            _ => Some("point to a global"),
        };
        if let Some(rule) = rule {
            self.error(codes::GLOBAL, span.name, format!("an {keyword} must {rule}"));
        }
    }

    /// `first`, and each global that the one before it is an alias of.
    fn alias_chain<'s>(&'s self, first: &'s Name) -> impl Iterator<Item = &'s Name> {
        let next = |name: &&Name| match &self.scope.global(name)?.kind {
            GlobalKind::Alias { target, .. } => target.as_ref(),
            _ => None,
        };
        std::iter::successors(Some(first), next).take(ALIAS_CHAIN)
    }

    fn aliasee_rule(&self, alias: &Alias, linkage: Linkage) -> Option<&'static str> {
        let name = alias.target.without_casts().as_global()?;
        let target = self.scope.global(name)?;
        let is_copy = target.linkage == Linkage::AvailableExternally;
        if linkage == Linkage::AvailableExternally {
            (!is_copy).then_some("point to a global that is also `available_externally`")
        } else if target.is_declaration || is_copy {
            Some("point to a definition")
        } else if self.alias_chain(name).any(|next| *next == alias.name) {
            Some("not lead back to itself")
        } else {
            let is_weak = matches!(target.linkage, Linkage::Weak | Linkage::Linkonce);
            (is_weak && matches!(target.kind, GlobalKind::Alias { .. }))
                .then_some("not point to an alias that the linker may replace")
        }
    }

    fn resolver_rule(&self, target: &Constant) -> Option<&'static str> {
        let rule = "have a resolver that is a defined function and returns a pointer";
        let Some(name) = target.without_casts().as_global() else { return Some(rule) };
        let resolver = self.scope.global(self.alias_chain(name).last()?)?;
        let fits = match &resolver.kind {
            GlobalKind::Function(signature) => {
                let is_defined =
                    !resolver.is_declaration && resolver.linkage != Linkage::AvailableExternally;
                is_defined && Resolver::new(self.scope).resolve(&signature.ty.result).is_ptr()
            }
            GlobalKind::Alias { .. } => true,
            _ => false,
        };
        (!fits).then_some(rule)
    }

    pub(super) fn header(&mut self, function: &Function, is_definition: bool, span: Span) {
        let Function { name, props, signature, .. } = function;
        self.global(props, !is_definition, span);
        self.global_attachments(name, props, Some(is_definition), span);
        let fits = |linkage: Linkage| match linkage {
            Linkage::Appending | Linkage::Common => false,
            Linkage::ExternWeak => !is_definition,
            _ => is_definition || linkage == Linkage::External,
        };
        if let Some(linkage) = props.linkage.filter(|&linkage| !fits(linkage)) {
            let what = if is_definition { "definition" } else { "declaration" };
            self.error_at(
                codes::GLOBAL,
                span,
                linkage.into(),
                format!("a function's {what} cannot be `{linkage}`"),
            );
        }
        if function.personality.is_some() && !is_definition {
            self.error_at(codes::GLOBAL, span, "personality", "a declaration has no personality");
        }
        if is_intrinsic_name(name) {
            if is_definition {
                self.error(
                    codes::INTRINSIC,
                    span.name,
                    "names that start with `llvm.` can only be declared",
                );
            }
            // LLVM replaces the attributes of an intrinsic that it knows.
            if name.as_text().and_then(crate::intrinsics::Intrinsic::find).is_some() {
                return;
            }
        } else {
            let types = function.args.values().map(|arg| (&arg.ty, arg.range));
            for (ty, range) in types.chain([(&signature.ty.result, span.name)]) {
                if matches!(ty, Type::Metadata | Type::Token | Type::X86Amx) {
                    self.error(
                        codes::INVALID_TYPE,
                        range,
                        format!("only an intrinsic can take or return `{ty}`"),
                    );
                }
            }
        }
        self.attribute_list(Holder::Function(function, span));
        if let Some(rule) = self.convention_rule(signature) {
            let convention = signature.calling_conv.to_string();
            self.error_at(
                codes::CALL,
                span,
                &convention,
                format!("a function with `{convention}` must {rule}"),
            );
        }
    }

    fn convention_rule(&self, signature: &Signature) -> Option<&'static str> {
        let Signature { ty, calling_conv, attributes } = signature;
        let keyword = calling_conv.keyword().filter(|_| *calling_conv != CallingConv::C)?;
        let has = |kind| attributes.params.iter().any(|param| param.has(kind));
        let returns_nothing = matches!(keyword, "amdgpu_kernel" | "spir_kernel")
            || keyword.starts_with("amdgpu_cs_chain");
        let is_entry = returns_nothing
            || matches!(
                keyword,
                "amdgpu_vs" | "amdgpu_hs" | "amdgpu_gs" | "amdgpu_ps" | "amdgpu_cs"
            );
        let is_fixed = matches!(
            keyword,
            "fastcc"
                | "coldcc"
                | "intel_ocl_bicc"
                | "ptx_kernel"
                | "ptx_device"
                | "amdgpu_gfx_whole_wave"
        );
        let is_stack_reference = |(index, ty): (usize, &Type)| {
            attributes.param(index).has(AttrKind::ByRef)
                && self.own_layout().is_some_and(|layout| *ty == Type::Ptr(layout.alloca_space))
        };
        let is_amdgpu_entry = is_entry && keyword != "spir_kernel";
        Some(match keyword {
            _ if returns_nothing && ty.result != Type::Void => "return `void`",
            _ if (is_entry || is_fixed) && ty.variadic => "not be variadic",
            _ if is_entry && has(AttrKind::SRet) => "have no `sret` parameter",
            _ if is_amdgpu_entry
                && [AttrKind::ByVal, AttrKind::InAlloca, AttrKind::Preallocated]
                    .into_iter()
                    .any(has) =>
            {
                "take no parameter on the stack: use `byref`"
            }
            _ if is_amdgpu_entry && ty.params.iter().enumerate().any(is_stack_reference) => {
                "have no `byref` parameter in the stack's address space"
            }
            "x86_intrcc" if !ty.params.is_empty() && !attributes.param(0).has(AttrKind::ByVal) => {
                "take its first parameter `byval`"
            }
            "amdgpu_gfx_whole_wave"
                if ty.params.first() != Some(&Type::I1)
                    || attributes.param(0).has(AttrKind::InReg) =>
            {
                "start with an `i1` parameter that is not `inreg`"
            }
            _ => return None,
        })
    }
}

/// An expression may fold to zero.
fn is_surely_nonzero(constant: &Constant) -> bool {
    match &constant.kind {
        ConstKind::Expr(_) => false,
        ConstKind::Aggregate(members) => members.iter().any(is_surely_nonzero),
        _ => !constant.is_zero(),
    }
}

/// The rule that `@llvm.used`, `@llvm.global_ctors` or their like breaks.
fn special_variable(variable: &Variable, initializer: &Constant) -> Option<&'static str> {
    let (Some(Linkage::Appending), Type::Array(array)) = (variable.props.linkage, &variable.ty)
    else {
        return Some("be `appending`");
    };
    if !variable.name.as_text()?.ends_with("used") {
        let fields = array.element.as_struct().map(|ty| &*ty.fields);
        let fits = matches!(fields, Some([Type::Int(32), Type::Ptr(_), Type::Ptr(_)]));
        return (!fits).then_some("be an array of `{ i32, ptr, ptr }`");
    }
    let is_named = |member: &Constant| match &member.without_casts().kind {
        ConstKind::Global(name) => name.as_text().is_some(),
        other => *other == ConstKind::Invalid,
    };
    let fits = matches!(&initializer.kind, ConstKind::Aggregate(all) if !all.is_empty() && all.iter().all(is_named));
    (!fits).then_some("list one or more globals that have names")
}
