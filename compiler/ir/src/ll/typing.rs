//! The types of the operations that instructions and constant expressions share.

use super::*;

/// An operation's operands, wherever they are kept.
pub(super) enum Operands<'a> {
    Constants(&'a [Constant]),
    Values(&'a Function, &'a [Value]),
    Types(&'a [&'a Type]),
}

impl Operands<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Constants(constants) => constants.len(),
            Self::Values(_, values) => values.len(),
            Self::Types(types) => types.len(),
        }
    }

    #[inline]
    pub fn ty(&self, index: usize) -> &Type {
        match self {
            Self::Constants(constants) => &constants[index].ty,
            Self::Values(function, values) => function.type_of(values[index]),
            Self::Types(types) => types[index],
        }
    }

    pub fn constant(&self, index: usize) -> Option<&Constant> {
        match self {
            Self::Constants(constants) => constants.get(index),
            Self::Values(function, values) => function.as_constant(values[index]),
            Self::Types(_) => None,
        }
    }

    /// Whether nothing about them has been reported yet.
    pub fn are_sound(&self) -> bool {
        (0..self.len()).all(|index| {
            self.ty(index).is_known()
                && self.constant(index).is_none_or(|it| it.kind != ConstKind::Invalid)
        })
    }

    /// Fails at an operand whose type is not `what`.
    #[inline]
    pub fn need(&self, index: usize, what: &str, test: impl Fn(&Type) -> bool) -> Checked {
        let ty = self.ty(index);
        if test(ty) {
            Ok(())
        } else {
            Err(Fault::at(index, format!("this must be {what}, not `{ty}`")))
        }
    }

    #[inline]
    pub fn need_type(&self, index: usize, wanted: &Type) -> Checked {
        match self.ty(index) {
            ty if ty == wanted || !wanted.is_known() => Ok(()),
            ty => Err(Fault::at(index, format!("this must have type `{wanted}`, not `{ty}`"))),
        }
    }
}

pub(super) struct Fault {
    /// `None` blames the opcode.
    pub operand: Option<usize>,
    pub message: String,
}

pub(super) type Checked = Result<(), Fault>;

impl Fault {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self { operand: None, message: message.into() }
    }

    #[cold]
    pub fn at(operand: usize, message: impl Into<String>) -> Self {
        Self { operand: Some(operand), message: message.into() }
    }
}

fn member_at<'a>(aggregate: &'a Type, indices: &[u32]) -> Option<&'a Type> {
    indices.iter().try_fold(aggregate, |ty, &index| {
        ty.member(index.into())
            .filter(|_| ty.is_aggregate() && Some(index.into()) < ty.member_count())
    })
}

/// `Unknown` where the operands do not suit the operation.
pub(super) fn result_type(op: &Op, operands: &Operands<'_>) -> Type {
    let first = operands.ty(0);
    match op {
        Op::ICmp(_) | Op::FCmp(_) if first.is_known() => first.with_scalar(Type::I1),
        Op::GetElementPtr(_) if first.scalar().is_ptr() => {
            let vector =
                (0..operands.len()).map(|index| operands.ty(index)).find(|ty| ty.is_vector());
            vector.map_or_else(|| first.clone(), |shape| shape.with_scalar(first.scalar().clone()))
        }
        Op::ExtractElement if first.is_vector() => first.scalar().clone(),
        Op::ShuffleVector if operands.ty(2).is_vector() => {
            operands.ty(2).with_scalar(first.scalar().clone())
        }
        Op::ExtractValue(indices) => member_at(first, indices).cloned().unwrap_or(Type::Unknown),
        Op::Select => operands.ty(1).clone(),
        Op::Binary(_) | Op::FNeg | Op::Freeze | Op::InsertElement | Op::InsertValue(_) => {
            first.clone()
        }
        _ => Type::Unknown,
    }
}

/// Checks an operation that only computes; any other passes.
pub(super) fn check(op: &Op, operands: &Operands<'_>, result: &Type, target: &Target) -> Checked {
    if !operands.are_sound() {
        return Ok(());
    }
    let floats = || operands.need(0, "floating point", |ty| ty.scalar().is_float());
    let vector = || operands.need(0, "a vector", Type::is_vector);
    match op {
        Op::Binary(op) if op.is_float() => floats(),
        Op::FNeg | Op::FCmp(_) => floats(),
        Op::Binary(_) => {
            operands.need(0, "an integer", |ty| ty.scalar().is_int())?;
            operands.need_type(1, operands.ty(0))
        }
        Op::ICmp(_) => operands
            .need(0, "an integer or a pointer", |ty| ty.scalar().is_int() || ty.scalar().is_ptr()),
        Op::Cast(cast) if result.is_known() => check_cast(*cast, operands.ty(0), result, target),
        Op::GetElementPtr(source) => check_address(source, operands),
        Op::ExtractElement => vector().and_then(|()| operands.need(1, "an integer", Type::is_int)),
        Op::InsertElement => {
            vector()?;
            operands.need_type(1, operands.ty(0).scalar())?;
            operands.need(2, "an integer", Type::is_int)
        }
        Op::ShuffleVector => {
            vector()?;
            operands.need_type(1, operands.ty(0))?;
            check_mask(operands)
        }
        Op::ExtractValue(indices) | Op::InsertValue(indices) => {
            operands.need(0, "a struct or an array", Type::is_aggregate)?;
            let ty = operands.ty(0);
            match member_at(ty, indices) {
                None => Err(Fault::at(0, format!("`{ty}` has no member at {indices:?}"))),
                Some(member) if operands.len() > 1 => operands.need_type(1, member),
                Some(_) => Ok(()),
            }
        }
        Op::Select => {
            let ty = operands.ty(1);
            operands.need(1, "a value other than a token", |ty| *ty != Type::Token)?;
            operands.need_type(2, ty)?;
            let is_vector = operands.ty(0).is_vector();
            operands.need_type(0, &if is_vector { ty.with_scalar(Type::I1) } else { Type::I1 })
        }
        _ => Ok(()),
    }
}

fn check_cast(cast: CastOp, from: &Type, to: &Type, target: &Target) -> Checked {
    use {CastOp as C, Type::Float, Type::Int, Type::Ptr};
    let pair = (from.scalar(), to.scalar());
    let (holds, rule) = match cast {
        C::Trunc => (matches!(pair, (Int(a), Int(b)) if a > b), "an integer into a narrower one"),
        C::ZExt | C::SExt => {
            (matches!(pair, (Int(a), Int(b)) if a < b), "an integer into a wider one")
        }
        C::FpTrunc => (
            matches!(pair, (Float(a), Float(b)) if a.bits() > b.bits()),
            "a float into a narrower one",
        ),
        C::FpExt => (
            matches!(pair, (Float(a), Float(b)) if a.bits() < b.bits()),
            "a float into a wider one",
        ),
        C::FpToUi | C::FpToSi => (matches!(pair, (Float(_), Int(_))), "a float into an integer"),
        C::UiToFp | C::SiToFp => (matches!(pair, (Int(_), Float(_))), "an integer into a float"),
        C::PtrToInt => (matches!(pair, (Ptr(_), Int(_))), "a pointer into an integer"),
        C::PtrToAddr => (
            matches!(pair, (Ptr(space), Int(bits))
                if *bits == target.layout.index_bits(*space) || !target.has_layout),
            "a pointer into an integer as wide as its index",
        ),
        C::IntToPtr => (matches!(pair, (Int(_), Ptr(_))), "an integer into a pointer"),
        C::AddrSpaceCast => (
            matches!(pair, (Ptr(a), Ptr(b)) if a != b),
            "a pointer into one of another address space",
        ),
        C::BitCast if pair.0.is_ptr() => {
            (pair.0 == pair.1, "a pointer only into one of the same address space")
        }
        C::BitCast => {
            let size = |ty: &Type| (ty.primitive_bits(), ty.is_scalable());
            let fits = ![from, to].iter().any(|it| it.is_aggregate() || !it.is_first_class())
                && !pair.1.is_ptr();
            (fits && size(from) == size(to), "a number or a vector into one of the same size")
        }
    };
    let lanes = |ty: &Type| ty.lanes().filter(|&lanes| cast != C::BitCast || lanes != (1, false));
    let keeps_lanes = lanes(from) == lanes(to) || cast == C::BitCast && !pair.0.is_ptr();
    match (holds, keeps_lanes) {
        (true, true) => Ok(()),
        (true, false) => {
            Err(Fault::new(format!("`{from}` and `{to}` differ in their number of lanes")))
        }
        (false, _) => Err(Fault::new(format!("`{cast}` turns {rule}, not `{from}` into `{to}`"))),
    }
}

fn check_address(source: &Type, operands: &Operands<'_>) -> Checked {
    operands.need(0, "a pointer", |ty| ty.scalar().is_ptr())?;
    let has_offsets = source.is_sized() && !(source.as_struct().is_some() && source.is_scalable());
    // LLVM folds away a constant with no indices before it looks.
    let is_folded = operands.len() == 1 && matches!(operands, Operands::Constants(_));
    if !has_offsets && !is_folded && source.is_known() {
        return Err(Fault::new(format!("`{source}` has no fixed layout to step through")));
    }
    let mut lanes = operands.ty(0).lanes();
    let mut ty = source;
    for index in 1..operands.len() {
        operands.need(index, "an integer", |ty| ty.scalar().is_int())?;
        if let Some(own) = operands.ty(index).lanes()
            && *lanes.get_or_insert(own) != own
        {
            return Err(Fault::at(index, "every vector here must have the same number of lanes"));
        }
        ty = match ty {
            Type::Unknown => ty,
            _ if index == 1 => ty,
            Type::Struct(_) => {
                let is_plain =
                    *operands.ty(index).scalar() == Type::I32 && !operands.ty(index).is_scalable();
                let field = operands.constant(index).filter(|_| is_plain);
                let Some(field) = field.and_then(|field| field.splat_value()?.as_u64()) else {
                    if field.is_some_and(|field| matches!(field.kind, ConstKind::Expr(_))) {
                        // LLVM folds it first.
                        return Ok(());
                    }
                    return Err(Fault::at(
                        index,
                        "an index into a struct must be an `i32` constant",
                    ));
                };
                ty.member(field)
                    .ok_or_else(|| Fault::at(index, format!("`{ty}` has no field {field}")))?
            }
            _ => ty
                .member(0)
                .ok_or_else(|| Fault::at(index, format!("`{ty}` has no members to index")))?,
        };
    }
    Ok(())
}

fn check_mask(operands: &Operands<'_>) -> Checked {
    let (len, scalable) = operands.ty(0).lanes().unwrap_or_default();
    operands.need(2, "a vector of `i32`, as scalable as the others", |ty| {
        *ty.scalar() == Type::I32 && ty.lanes().is_some_and(|lanes| lanes.1 == scalable)
    })?;
    let limit = if scalable { 1 } else { 2 * u64::from(len) };
    let fits =
        |lane: &Constant| lane.is_undef_or_poison() || lane.as_u64().is_some_and(|at| at < limit);
    let holds = operands.constant(2).is_some_and(|mask| match &mask.kind {
        ConstKind::Aggregate(lanes) => {
            lanes.iter().all(|lane| fits(lane) || lane.kind == ConstKind::Invalid)
        }
        ConstKind::Splat(lane) => fits(lane),
        _ => true,
    });
    if holds {
        Ok(())
    } else {
        Err(Fault::at(
            2,
            format!("a mask is a constant whose lanes are below {limit}, or `poison`"),
        ))
    }
}
