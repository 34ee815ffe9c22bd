//! Types, constants and attributes, which print the same wherever they stand.

use std::fmt::{self, Display, Formatter, from_fn};

use lowerlens_syntax::escape;

use super::{commas, optional, when};
use crate::ll::*;

pub(super) fn params<T: Display>(
    params: impl IntoIterator<Item = T> + Clone,
    variadic: bool,
) -> impl Display {
    let is_empty = params.clone().into_iter().next().is_none();
    from_fn(move |f| {
        write!(
            f,
            "{}{}{}",
            commas(params.clone()),
            when(variadic && !is_empty, ", "),
            when(variadic, "...")
        )
    })
}

/// `{ a, b }`, or `<{ a, b }>`.
pub(super) fn braces<T: Display>(members: &[T], packed: bool) -> impl Display {
    from_fn(move |f| {
        let pad = when(!members.is_empty(), " ");
        write!(f, "{}{{{pad}{}{pad}}}{}", when(packed, "<"), commas(members), when(packed, ">"))
    })
}

/// ` addrspace(N)`, unless it is 0 and so is the `default`.
pub(super) fn address_space(space: u32, default: u32) -> impl Display {
    from_fn(move |f| if space | default == 0 { Ok(()) } else { write!(f, " addrspace({space})") })
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Label => f.write_str("label"),
            Self::Metadata => f.write_str("metadata"),
            Self::Token => f.write_str("token"),
            Self::X86Amx => f.write_str("x86_amx"),
            Self::Unknown => f.write_str("?"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(kind) => kind.fmt(f),
            Self::Ptr(space) => write!(f, "ptr{}", address_space(*space, 0)),
            Self::Vector(ty) => {
                write!(f, "<{}{} x {}>", when(ty.scalable, "vscale x "), ty.len, ty.element)
            }
            Self::Array(ty) => write!(f, "[{} x {}]", ty.len, ty.element),
            Self::Struct(ty) => match &ty.name {
                Some(name) => write!(f, "%{name}"),
                None => ty.body().fmt(f),
            },
            Self::Function(ty) => ty.fmt(f),
            Self::Target(ty) => {
                write!(f, "target({}", ty.name)?;
                ty.types.iter().try_for_each(|ty| write!(f, ", {ty}"))?;
                ty.ints.iter().try_for_each(|int| write!(f, ", {int}"))?;
                f.write_str(")")
            }
        }
    }
}

impl StructType {
    /// What follows `type` in its definition.
    pub fn body(&self) -> impl Display {
        from_fn(|f| {
            if self.opaque {
                f.write_str("opaque")
            } else {
                braces(&self.fields, self.packed).fmt(f)
            }
        })
    }
}

impl Display for FunctionType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.result, params(&self.params, self.variadic))
    }
}

/// Each flag with a space before it.
impl Display for Flags {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut left = *self;
        for (word, flag) in Self::KEYWORDS {
            if left.contains(flag) {
                left -= flag;
                write!(f, " {word}")?;
            }
        }
        Ok(())
    }
}

impl Display for CallingConv {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.keyword() {
            Some(keyword @ "riscv_vls_cc") => write!(f, "{keyword}(128)"),
            Some(keyword) => f.write_str(keyword),
            None => write!(f, "cc {}", self.0),
        }
    }
}

fn signed(bits: &Bits, width: u32) -> impl Display {
    from_fn(move |f| match bits.to_i64(width) {
        Some(value) => value.fmt(f),
        None => bits.to_signed(width).fmt(f),
    })
}

/// With its type.
impl Display for Constant {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.untyped())
    }
}

impl Constant {
    pub fn untyped(&self) -> impl Display {
        from_fn(|f| match (&self.kind, &self.ty) {
            (ConstKind::Int(_), Type::Int(1)) => (!self.is_zero()).fmt(f),
            (ConstKind::Int(bits), Type::Int(width)) => signed(bits, *width).fmt(f),
            (ConstKind::Float(bits), Type::Float(kind)) => {
                f.write_str(&float::literal(bits, *kind))
            }
            (ConstKind::Int(_) | ConstKind::Float(_) | ConstKind::Invalid, _) => {
                f.write_str("<invalid>")
            }
            (ConstKind::Zero, Type::Ptr(_)) => f.write_str("null"),
            (ConstKind::Zero, Type::Token) => f.write_str("none"),
            (ConstKind::Zero, _) => f.write_str("zeroinitializer"),
            (ConstKind::Undef, _) => f.write_str("undef"),
            (ConstKind::Poison, _) => f.write_str("poison"),
            (ConstKind::Global(name), _) => write!(f, "@{name}"),
            (ConstKind::Aggregate(members), Type::Struct(ty)) => braces(members, ty.packed).fmt(f),
            (ConstKind::Aggregate(members), Type::Vector(_)) => {
                write!(f, "<{}>", commas(&**members))
            }
            (ConstKind::Aggregate(members), _) => write!(f, "[{}]", commas(&**members)),
            (ConstKind::Bytes(bytes), _) => write!(f, "c\"{}\"", escape(bytes)),
            (ConstKind::Splat(element), _) => write!(f, "splat ({element})"),
            (ConstKind::Expr(expression), ty) => expression.print(f, ty),
            (ConstKind::BlockAddress(names), _) => {
                write!(f, "blockaddress(@{}, %{})", names.0, names.1)
            }
            (ConstKind::DsoLocalEquivalent(name), _) => write!(f, "dso_local_equivalent @{name}"),
            (ConstKind::NoCfi(name), _) => write!(f, "no_cfi @{name}"),
            (ConstKind::PtrAuth(operands), _) => write!(f, "ptrauth ({})", commas(&**operands)),
            (ConstKind::InlineAsm(asm), _) => write!(
                f,
                "asm {}{}{}{}{}, {}",
                when(asm.side_effect, "sideeffect "),
                when(asm.align_stack, "alignstack "),
                when(asm.intel_dialect, "inteldialect "),
                when(asm.unwind, "unwind "),
                asm.text,
                asm.constraints,
            ),
        })
    }
}

impl ConstExpr {
    fn print(&self, f: &mut Formatter<'_>, ty: &Type) -> fmt::Result {
        write!(f, "{}{}", self.op.mnemonic(), self.flags)?;
        if let Some((start, end)) = &self.in_range {
            write!(f, " inrange({start}, {end})")?;
        }
        let operands = commas(&*self.operands);
        match &self.op {
            Op::GetElementPtr(source) => write!(f, " ({source}, {operands})"),
            Op::Cast(_) => write!(f, " ({operands} to {ty})"),
            _ => write!(f, " ({operands})"),
        }
    }
}

impl Display for Attribute {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (kind, arg) = match self {
            Self::Group(number) => return write!(f, "#{number}"),
            Self::String(key, value) => {
                return write!(
                    f,
                    "{key}{}",
                    optional("=", Some(value).filter(|it| !it.as_written().is_empty()))
                );
            }
            Self::Known(kind, arg) => (kind, arg),
        };
        match arg {
            AttrArg::None => kind.fmt(f),
            AttrArg::Int(bytes) if *kind == AttrKind::Align => write!(f, "align {bytes}"),
            AttrArg::Int(value) => write!(f, "{kind}({value})"),
            AttrArg::Ints(first, second) => write!(f, "{kind}({first}{})", optional(",", *second)),
            AttrArg::Type(ty) => write!(f, "{kind}({ty})"),
            AttrArg::Words(words) => write!(f, "{kind}({words})"),
            AttrArg::Range(range) => {
                let (width, low, high) = &**range;
                write!(f, "range(i{width} {}, {})", signed(low, *width), signed(high, *width))
            }
            AttrArg::Ranges(ranges) => {
                write!(
                    f,
                    "{kind}({})",
                    commas(ranges.iter().map(|(low, high)| format!("({low}, {high})")))
                )
            }
            AttrArg::Memory(effects) => write!(f, "memory({effects})"),
            AttrArg::Captures(Captures { other, ret }) if other == ret => {
                write!(f, "captures({other})")
            }
            AttrArg::Captures(Captures { other, ret }) if other.is_empty() => {
                write!(f, "captures(ret: {ret})")
            }
            AttrArg::Captures(Captures { other, ret }) => {
                write!(f, "captures({other}, ret: {ret})")
            }
        }
    }
}

/// Each attribute with a space before it.
impl Display for Attributes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|attribute| write!(f, " {attribute}"))
    }
}

impl Display for MemoryEffects {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let word = |access: Access| Access::KEYWORDS[usize::from(access.bits())];
        let default =
            (!self.other.is_empty() || self.any().is_empty()).then(|| word(self.other).to_owned());
        let special =
            Self::LOCATIONS.into_iter().zip(self.locations).filter(|(_, it)| *it != self.other);
        commas(default.into_iter().chain(special.map(|(name, it)| format!("{name}: {}", word(it)))))
            .fmt(f)
    }
}

impl Display for Capture {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parts = [*self & Self::ADDRESS, *self & Self::PROVENANCE];
        let is_printed = |part: &Self| parts.contains(part) && part.is_empty() == self.is_empty();
        commas(Self::KEYWORDS.iter().filter(|(_, part)| is_printed(part)).map(|(word, _)| word))
            .fmt(f)
    }
}
