//! Extensions, truncations and bit casts.

use lowerlens_ir::dag::Op::*;
use lowerlens_ir::dag::{Flags, Level, Vt};

use super::shifts::amount;
use super::{Rule, refold, rule};
use crate::dag::graph::Val;

pub(super) const RULES: &[Rule] = &[
    // bitcast (bitcast x)
    // -> bitcast x
    rule(&[Bitcast], "`bitcast` folds with its operand", refold),
    // zero_extend (zero_extend x)
    // -> zero_extend x
    rule(&[Truncate, ZeroExtend, SignExtend, AnyExtend], "`{op}` folds with its operand", refold),
    // extract_element (build_pair x, y), 1
    // -> y
    rule(&[ExtractElement], "a half of a pair is read directly", |c, n| {
        refold(c, n).filter(|_| !c.before_legalization())
    }),
    // any_extend (truncate x)
    // -> any_extend x
    rule(&[AnyExtend], "an extension of a truncation is one conversion", |_, n| {
        Some(n.arg(0).of::<1>(Truncate)?[0].resize(AnyExtend, n.vt()))
    }),
    // zero_extend (truncate (srl i32 x, 24) to i8)
    // -> srl x, 24
    rule(&[ZeroExtend], "a truncation that is extended again dropped only zeros", |_, n| {
        let [x] = n.arg(0).of(Truncate)?;
        x.fits_unsigned(n.arg(0).bits()).then(|| x.resize(ZeroExtend, n.vt()))
    }),
    // zero_extend (truncate x to i8)
    // -> and x, 255
    rule(&[ZeroExtend], "`zero_extend` of a truncation becomes a mask", |_, n| {
        let [x] = n.arg(0).of(Truncate).filter(|_| n.vt().is_int())?;
        Some(x.resize(AnyExtend, n.vt()).zero_extend_inreg(n.arg(0).bits()))
    }),
    // sign_extend (truncate x to i8)
    // -> sign_extend_inreg x, i8
    rule(&[SignExtend], "`sign_extend` of a truncation becomes `sign_extend_inreg`", |_, n| {
        let [x] = n.arg(0).of(Truncate).filter(|_| n.vt().is_int())?;
        Some(match x.fits_signed(n.arg(0).bits()) {
            true => x.resize(SignExtend, n.vt()),
            false => x.resize(AnyExtend, n.vt()).sign_extend_inreg(n.arg(0).bits()),
        })
    }),
    // sign_extend (srl x, 1)
    // -> zero_extend nneg (srl x, 1)
    rule(
        &[SignExtend],
        "`sign_extend` of a value that is not negative is `zero_extend`",
        |_, n| {
            let x = Some(n.arg(0)).filter(|x| x.known().is_non_negative())?;
            Some(n.g.flagged(ZeroExtend, Flags::NNEG, n.vt(), &[x]))
        },
    ),
    // sign_extend_inreg (sra i32 x, 24), i8
    // -> sra x, 24
    rule(&[SignExtendInreg], "a value that already has its sign needs no extension", |_, n| {
        n.arg(0).fits_signed(n.arg(1).as_type()?.lane_bits()).then(|| n.arg(0))
    }),
    // sign_extend_inreg (any_extend i8 x), i8
    // -> sign_extend x
    rule(&[SignExtendInreg], "`sign_extend_inreg` of an extension is `sign_extend`", |_, n| {
        let x = Some(n.arg(0)).filter(|inner| inner.op().is_extension())?.arg(0);
        (x.bits() == n.arg(1).as_type()?.lane_bits()).then(|| x.to(SignExtend, n.vt()))
    }),
    // AssertZext (srl i32 x, 24), i8
    // -> srl x, 24
    rule(&[AssertZext], "a promise that the known bits already make is dropped", |_, n| {
        n.arg(0).fits_unsigned(n.arg(1).as_type()?.lane_bits()).then(|| n.arg(0))
    }),
    // truncate (bitcast (BUILD_VECTOR x, y))
    // -> truncate x
    rule(&[Truncate], "a truncation of joined lanes reads the first lane", |_, n| {
        let first =
            low_lane(n.arg(0), 0).filter(|lane| lane.bits() >= n.bits() && n.vt().is_int())?;
        Some(first.to(Truncate, n.vt()))
    }),
    // truncate (srl (bitcast (BUILD_VECTOR i32 x, y)), 32)
    // -> truncate y
    rule(&[Truncate], "a truncation of shifted lanes reads the lane that moved down", |_, n| {
        let (whole, by) = n.arg(0).by(Srl).filter(|_| n.vt().is_int())?;
        Some(low_lane(whole, by).filter(|lane| lane.bits() >= n.bits())?.to(Truncate, n.vt()))
    }),
    // truncate (bitcast v2i32 v) to i32
    // -> extract_vector_elt v, 0
    rule(&[Truncate], "a truncation of a cast vector reads its first lane", |c, n| {
        let [vector] = n.arg(0).of(Bitcast).filter(|_| c.level > Level::BeforeTypes)?;
        (vector.vt().is_vector() && vector.vt().scalar() == n.vt()).then(|| vector.lane(0))
    }),
    // truncate (extract_vector_elt v2i64 v, 1) to i32
    // -> extract_vector_elt (bitcast v to v4i32), 2
    rule(&[Truncate], "a truncated lane is read from narrower lanes", |c, n| {
        let (vector, index) = n.arg(0).by(ExtractVectorElt).filter(|_| n.arg(0).has_one_use())?;
        let (ratio, fits) = (vector.bits() / n.bits(), vector.bits() % n.bits() == 0);
        let narrow = n.vt().vector(vector.vt().lane_count() * ratio);
        let is_time = c.level == Level::AfterTypes || c.level == Level::AfterVectors;
        (fits && is_time && c.g.gpu.is_legal(narrow))
            .then(|| vector.bitcast(narrow).lane(index * ratio))
    }),
    // truncate (shl x, 3)
    // -> shl (truncate x), 3
    rule(&[Truncate], "a truncation moves below a constant `shl`", |c, n| {
        let (x, by) = n.arg(0).by(Shl).filter(|_| n.arg(0).has_one_use())?;
        let is_wanted = c.g.gpu.is_legal(n.vt()) && n.bits() >= 32;
        (by < n.bits() && is_wanted).then(|| x.to(Truncate, n.vt()) << by)
    }),
    // truncate (mul x, 5)
    // -> mul (truncate x), 5
    rule(&[Truncate], "a truncation moves below an operation with a constant", |c, n| {
        let (inner, [a, b]) = (n.arg(0), n.arg(0).first());
        let fits = matches!(inner.op(), Add | Sub | Mul | And | Or | Xor) && inner.has_one_use();
        let is_wanted = c.level < Level::AfterVectors && (a.is_constant() || b.is_constant());
        (fits && is_wanted && (n.vt().is_int() || c.g.replaying()))
            .then(|| a.to(Truncate, n.vt()).binary(inner.op(), b.to(Truncate, n.vt())))
    }),
    // truncate (sign_extend_inreg x, i7) to i16
    // -> sign_extend_inreg (truncate x), i7
    rule(&[Truncate], "a truncation moves below `sign_extend_inreg`", |c, n| {
        let [x, from] = n.arg(0).of(SignExtendInreg).filter(|_| n.arg(0).has_one_use())?;
        let from = from.as_type()?.lane_bits();
        (from < n.bits() && c.before_legalization())
            .then(|| x.to(Truncate, n.vt()).sign_extend_inreg(from))
    }),
    // srl (any_extend i48 x to i64), 32
    // -> and (any_extend (srl x, 32)), 0xffffffff
    rule(&[Srl], "`srl` moves below an extension whose new bits are undefined", |c, n| {
        let ([x], by) = (n.arg(0).of(AnyExtend)?, amount(n)?);
        let is_wanted = n.vt().is_int() && (c.before_legalization() || x.bits() >= 32);
        (is_wanted && by < x.bits())
            .then(|| (x >> by).to(AnyExtend, n.vt()).zero_extend_inreg(n.bits() - by))
    }),
    // srl (truncate (srl i64 x, 32) to i32), 1
    // -> truncate (srl x, 33)
    rule(&[Srl], "a shift of a truncated shift becomes one shift", |_, n| {
        let [inner] = n.arg(0).of(Truncate)?;
        let (x, first) = inner.by(Srl).filter(|&(_, first)| first + n.bits() == inner.bits())?;
        Some((x >> (first + amount(n)?)).to(Truncate, n.vt()))
    }),
    // bitcast (BUILD_VECTOR x, y)
    // -> BUILD_VECTOR (bitcast x), (bitcast y)
    rule(&[Bitcast], "a cast of a vector's lanes is done lane by lane", |c, n| {
        let source = Some(n.arg(0)).filter(|source| source.op() == BuildVector)?;
        let alike = n.vt().lanes == source.vt().lanes && source.arg(0).vt() == source.vt().scalar();
        let is_time = c.level < Level::AfterOperations || c.g.replaying();
        let lanes = source.args().into_iter().map(|lane| lane.bitcast(n.vt().scalar()));
        (alike && is_time).then(|| n.g.vector(n.vt(), lanes))
    }),
    // bitcast i64 0x200000001
    // -> BUILD_VECTOR 1, 2
    rule(&[Bitcast], "a 64-bit constant is cast as two words", |_, n| {
        let int = n.arg(0).constant().filter(|_| n.arg(0).vt() == Vt::I64 && n.vt().is_vector())?;
        let words = [0, 32].map(|offset| n.g.constant(int.extract(offset, 32)));
        Some(n.g.vector(Vt::I32.vector(2), words).bitcast(n.vt()))
    }),
];

/// The lane that starts at bit `offset` of a scalar that was cast from a `BUILD_VECTOR`.
fn low_lane(whole: Val<'_>, offset: u32) -> Option<Val<'_>> {
    let [vector] = whole.of(Bitcast).filter(|_| whole.vt().is_int())?;
    let bits = Some(vector.bits()).filter(|&bits| bits != 0 && offset.is_multiple_of(bits))?;
    let lane = vector.arg((offset / bits) as usize);
    (vector.op() == BuildVector && lane.bits() == bits).then(|| lane.bitcast(Vt::int(bits)))
}
