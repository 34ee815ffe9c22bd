//! AMDGPU's own combines. Most keep 64-bit work out of an ALU that is 32 bits wide.

use lowerlens_ir::dag::Op::{self, *};
use lowerlens_ir::dag::{Access, Level, Vt};

use super::arithmetic::either_way;
use super::shifts::amount;
use super::{Combiner, Rule, rule};
use crate::dag::graph::Val;
use crate::dag::mask;

pub(super) const RULES: &[Rule] = &[
    // mul (and x, 255), (and y, 255)
    // -> MUL_U24 (and x, 255), (and y, 255)
    rule(&[Mul], "a divergent `mul` of 24-bit values becomes the fast 24-bit multiply", mul_24),
    // MUL_U24 (and x, 0xffffff), y
    // -> MUL_U24 x, y
    rule(
        &[MulU24, MulI24, MulhiU24, MulhiI24, MulU24Intrinsic, MulI24Intrinsic],
        "a 24-bit multiply ignores high bits",
        |c, n| {
            n.args()
                .into_iter()
                .find_map(|operand| c.simplify_demanded_bits(operand, mask::low(24)))
        },
    ),
    // shl (zero_extend (srl i32 x, 4)), 3
    // -> zero_extend (shl (srl x, 4), 3)
    rule(&[Shl], "a 64-bit `shl` of a value that stays in 32 bits is done in 32", |_, n| {
        let (x, by) = (Some(n.arg(0)).filter(|a| a.op().is_extension())?.arg(0), amount(n)?);
        let fits = n.vt() == Vt::I64 && by != 0 && x.known().active_bits() + by <= x.bits();
        fits.then(|| (x << by).to(ZeroExtend, Vt::I64))
    }),
    // shl i64 x, 40
    // -> bitcast (BUILD_VECTOR 0, (shl (truncate x), 8))
    rule(&[Shl, Srl, Sra], "a 64-bit `{op}` by 32 or more is one 32-bit shift", |c, n| {
        let by = amount(n).filter(|_| n.vt() == Vt::I64)?.checked_sub(32)?;
        (c.level == Level::AfterOperations || c.g.replaying()).then_some(())?;
        let (x, zero) = (n.arg(0), n.g.int(Vt::I32, 0));
        Some(from_words(match n.op() {
            Shl => [zero, x.to(Truncate, Vt::I32) << by],
            Srl => [words(x)[1] >> by, zero],
            _ => [words(x)[1].shift(Sra, by), words(x)[1].sign_mask()],
        }))
    }),
    // and i64 x, 255
    // -> bitcast (BUILD_VECTOR (and x.low, 255), 0)
    rule(
        &[And, Or, Xor],
        "64-bit `{op}` with a constant is split where a half is trivial",
        |c, n| {
            let mask =
                n.arg(1).constant().filter(|_| n.vt() == Vt::I64 && !c.before_legalization())?;
            let halves = [0, 32].map(|offset| n.g.constant(mask.extract(offset, 32)));
            let is_trivial = |half: &Val| half.is_zero() || (half.is_ones() && n.op() != Xor);
            (halves.iter().any(is_trivial) || c.g.replaying()).then_some(())?;
            let own = words(n.arg(0));
            Some(from_words([0, 1].map(|at| own[at].binary(n.op(), halves[at]))))
        },
    ),
    // or i64 x, (zero_extend i32 y)
    // -> bitcast (BUILD_VECTOR (or x.low, y), x.high)
    rule(&[Or], "64-bit `or` with a 32-bit value touches only the low half", |c, n| {
        (n.vt() == Vt::I64 && c.level >= Level::AfterVectors).then_some(())?;
        either_way(n, |wide, extended| {
            let [narrow] = extended.of(ZeroExtend).filter(|[narrow]| narrow.vt() == Vt::I32)?;
            let [low, high] = words(wide);
            Some(from_words([low | narrow, high]))
        })
    }),
    // truncate (srl i64 x, 9) to i8
    // -> truncate (srl (truncate x to i32), 9)
    rule(&[Truncate], "a 64-bit shift of which few bits are kept is done in 32 bits", |_, n| {
        let (shift, by) = (n.arg(0), amount(n.arg(0))?);
        let fits = n.vt().is_int() && n.bits() < 32 && shift.bits() > 32 && by + n.bits() <= 32;
        fits.then(|| shift.arg(0).to(Truncate, Vt::I32).shift(shift.op(), by).to(Truncate, n.vt()))
    }),
    // add (mul (zero_extend x), (zero_extend y)), z
    // -> MAD_U64_U32 x, y, z
    rule(&[Add, Ptradd], "a 64-bit sum of a product becomes a multiply-add", multiply_add),
    // and (srl x, 4), 0xff0
    // -> shl (BFE_U32 x, 8, 8), 4
    rule(&[And], "a byte or half-word from the middle of a word is a bit-field extract", |c, n| {
        let (x, offset) =
            n.arg(0).by(Srl).filter(|_| n.vt() == Vt::I32 && !c.before_legalization())?;
        let mask =
            n.arg(1).small().filter(|mask| mask & 1 == 0 && c.g.gpu.has_16_bit_instructions())?;
        let (shift, bits) = (mask.trailing_zeros(), mask.count_ones());
        let is_field = matches!(bits, 8 | 16) && (mask >> shift).trailing_ones() == bits;
        let start = offset
            .checked_add(shift)
            .filter(|start| is_field && start % bits == 0 && *start < 32)?;
        let field = n.g.make(BfeU32, Vt::I32, &[x, n.like(start), n.like(bits)]);
        Some(field.binary(AssertZext, n.g.type_operand(Vt::int(bits))) << shift)
    }),
    // smin (smin x, y), z
    // -> SMIN3 x, y, z
    rule(
        &[Smin, Smax, Umin, Umax, Fminnum, Fmaxnum],
        "two `{op}`s become one of three operands",
        |_, n| {
            let three = THREE_WAY.iter().find(|(two, _)| *two == n.op())?.1;
            let is_native =
                n.vt().bits() == 32 || (n.vt().bits() == 16 && n.g.gpu.generation() >= 9);
            let at = (0..2).find(|&at| n.arg(at).op() == n.op() && n.arg(at).has_one_use())?;
            let mut args = n.arg(at).args();
            args.insert(2 - 2 * at, n.arg(1 - at));
            (is_native && !n.vt().is_vector()).then(|| n.g.make(three, n.vt(), &args))
        },
    ),
    // add x, (zero_extend (setcc ...))
    // -> uaddo_carry x, 0, (setcc ...)
    rule(&[Add, Sub], "a condition that is added or subtracted becomes the carry", |c, n| {
        (n.vt() == Vt::I32 && c.level == Level::AfterOperations).then_some(())?;
        let carried = |x: Val<'_>, extended: Val<'_>| {
            let flag = Some(extended).filter(|it| it.op().is_extension())?.arg(0);
            let adds = (n.op() == Add) != (extended.op() == SignExtend);
            let op = if adds { UaddoCarry } else { UsuboCarry };
            let args = [n.g.val(x.value), n.like(0), n.g.val(flag.value)];
            (flag.op() == Setcc).then(|| n.g.make_two(op, [Vt::I32, Vt::I1], &args)[0])
        };
        carried(n.arg(0), n.arg(1))
            .or_else(|| carried(n.arg(1), n.arg(0)).filter(|_| n.op() == Add))
    }),
    // select p, (fneg x), (fneg y)
    // -> fneg (select p, x, y)
    rule(&[Select], "`fneg` or `fabs` of both values moves after the `select`", |_, n| {
        let [cond, a, b] = n.first();
        let is_shared = matches!(a.op(), Fneg | Fabs) && a.op() == b.op();
        is_shared.then(|| cond.select(a.arg(0), b.arg(0)).unary(a.op()))
    }),
    // fneg (fmul x, y)
    // -> fmul x, (fneg y)
    rule(&[Fneg], "`fneg` of a product becomes a free source modifier", |_, n| {
        let [a, b] = n.arg(0).of(Fmul).filter(|_| n.arg(0).has_one_use())?;
        Some(a.binary_with(Fmul, n.arg(0).flags(), b.unary(Fneg)))
    }),
    // load v4i8 p
    // -> bitcast (load i32 p)
    rule(&[Load], "a load of an awkward type reads plain integers", |c, n| {
        let (vt, access) = in_plain_integers(c, n)?;
        let load = n.g.load(vt, n.arg(0), n.arg(1), access);
        c.combine_to(n, &[load.bitcast(n.vt()), load.result(1)])
    }),
    // store v4i8 v, p
    // -> store (bitcast v to i32), p
    rule(&[Store], "a store of an awkward type writes plain integers", |c, n| {
        let (vt, access) = in_plain_integers(c, n)?;
        Some(n.g.store(n.arg(0), n.arg(1).bitcast(vt), n.arg(2), access))
    }),
];

const THREE_WAY: [(Op, Op); 6] = [
    (Smin, Smin3),
    (Smax, Smax3),
    (Umin, Umin3),
    (Umax, Umax3),
    (Fminnum, Fmin3),
    (Fmaxnum, Fmax3),
];

/// The two words of a 64-bit value.
pub(in crate::dag) fn words(value: Val<'_>) -> [Val<'_>; 2] {
    let vector = value.bitcast(Vt::I32.vector(2));
    [vector.lane(0), vector.lane(1)]
}

pub(in crate::dag) fn from_words(words: [Val<'_>; 2]) -> Val<'_> {
    words[0].g.vector(Vt::I32.vector(2), words).bitcast(Vt::I64)
}

fn mul_24<'g>(c: &Combiner<'g>, n: Val<'g>) -> Option<Val<'g>> {
    let has_own_multiply = n.bits() <= 16 && c.g.gpu.has_16_bit_instructions();
    (n.is_divergent() && n.vt().is_int() && n.bits() <= 64 && !has_own_multiply).then_some(())?;
    let [a, b] = n.first();
    let (low, high, extension) = if a.fits_unsigned(24) && b.fits_unsigned(24) {
        (MulU24, MulhiU24, ZeroExtend)
    } else if n.bits() >= 24 && a.fits_signed(24) && b.fits_signed(24) {
        (MulI24, MulhiI24, SignExtend)
    } else {
        return None;
    };
    let [a, b] = [a, b].map(|operand| operand.resize(extension, Vt::I32));
    let product = match n.bits() {
        ..=32 => a.binary(low, b),
        _ => n.g.make(BuildPair, Vt::I64, &[a.binary(low, b), a.binary(high, b)]),
    };
    Some(product.to(Truncate, n.vt()))
}

fn multiply_add<'g>(c: &Combiner<'g>, n: Val<'g>) -> Option<Val<'g>> {
    // The scalar unit has a high multiply from GFX9 on, and uniform values should stay there.
    let is_wanted = n.is_divergent() || c.g.gpu.generation() < 9;
    (n.vt().is_int() && (33..=64).contains(&n.bits()) && c.g.gpu.has_mad_64_32() && is_wanted)
        .then_some(())?;
    either_way(n, |product, addend| {
        let factors = product.of(Mul).filter(|_| product.has_one_use())?;
        let narrow = factors.map(|factor: Val| factor.fits_unsigned(32));
        let signed = narrow != [true; 2] && factors.iter().all(|factor| factor.fits_signed(32));
        let [a, b] = factors.map(|factor| factor.to(AnyExtend, Vt::I64));
        let [a_low, b_low] = [a, b].map(|factor| factor.to(Truncate, Vt::I32));
        let args = [a_low, b_low, addend.to(AnyExtend, Vt::I64)];
        let [sum, _] =
            n.g.make_two(if signed { MadI64I32 } else { MadU64U32 }, [Vt::I64, Vt::I1], &args);
        if signed || narrow == [true; 2] {
            return Some(sum.to(Truncate, n.vt()));
        }
        let half = |value: Val<'g>, at: u8| {
            n.g.make(ExtractElement, Vt::I32, &[value, n.g.int(Vt::I64, at)])
        };
        let mut high = half(sum, 1);
        if !narrow[0] {
            high = half(a, 1) * b_low + high;
        }
        if !narrow[1] {
            high = a_low * half(b, 1) + high;
        }
        Some(from_words([half(sum, 0), high]).to(Truncate, n.vt()))
    })
}

/// The integer, or vector of words, in which to move a type that has no register.
fn in_plain_integers(c: &Combiner, n: Val) -> Option<(Vt, Access)> {
    let (vt, access) = (n.memory_type(), n.access().filter(|_| c.before_legalization())?);
    let plain = match vt.bits() {
        8 | 16 | 32 if vt.is_vector() => Vt::int(vt.bits()),
        bits if bits > 32 && bits % 32 == 0 => Vt::I32.vector(bits / 32),
        _ => return None,
    };
    let is_awkward = vt.scalar() != Vt::I32 && !c.g.gpu.is_legal(vt);
    (is_awkward && access.is_simple() && access.extension.is_none()).then_some((plain, access))
}
