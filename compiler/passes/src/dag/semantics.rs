//! What each integer operation computes on one lane. Constant folding uses it, and so does the
//! evaluator that checks the rules.

use lowerlens_ir::dag::{Cond, Int, Op};
use num_bigint::BigInt;
use num_traits::{Signed, Zero};

pub(super) fn compare(cond: Cond, a: &Int, b: &Int) -> bool {
    let order = if cond.is_signed() {
        a.signed().cmp(&b.signed())
    } else {
        a.magnitude().cmp(b.magnitude())
    };
    match cond.unsigned() {
        Cond::Ult => order.is_lt(),
        Cond::Ule => order.is_le(),
        Cond::Ugt => order.is_gt(),
        Cond::Uge => order.is_ge(),
        Cond::Ne => order.is_ne(),
        _ => order.is_eq(),
    }
}

/// Whether `op` reads its operands as signed.
pub(super) fn is_signed(op: Op) -> bool {
    use Op::*;
    matches!(op, Sdiv | Srem | Sdivrem | Mulhs | SmulLohi | Saddo | Ssubo | Smulo | Sra)
        || matches!(op, Saddsat | Ssubsat | Sshlsat | Smulfix | Smulfixsat | Smin | Smax | Scmp)
        || matches!(op, Abs | Abds | SignExtend | SintToFp | MulI24 | MulhiI24 | MadI64I32 | BfeI32)
        || op == MulI24Intrinsic
}

fn reverse(a: &Int, unit: u32) -> Int {
    let pieces = (0..a.width() / unit).map(|index| a.extract(index * unit, unit));
    pieces.fold(Int::new(0, 0), |done, piece| piece.concat(&done))
}

/// Result `index` of `op`, which has `width` bits. `None` if it is poison or undefined, or if `op`
/// is not a plain integer operation.
pub(super) fn compute(op: Op, index: u32, width: u32, args: &[Int]) -> Option<Int> {
    use Op::*;
    let signed = is_signed(op);
    let read = |int: &Int| if signed { int.signed() } else { int.unsigned() };
    let number = |at: usize| args.get(at).map_or(BigInt::ZERO, read);
    let (first, a, b) = (args.first()?, number(0), number(1));
    let bits = first.width();
    let amount = || args.get(1)?.to_u32().filter(|&amount| amount < bits);
    let carry = || args.get(2).map_or(BigInt::ZERO, Int::unsigned);
    let clamp = |exact: BigInt| match signed {
        true => exact.clamp(Int::signed_min(bits).signed(), Int::signed_max(bits).signed()),
        false => exact.clamp(BigInt::ZERO, Int::low_bits(bits, bits).unsigned()),
    };
    let checked = |exact: BigInt| match index {
        0 => exact,
        _ => (clamp(exact.clone()) != exact).into(),
    };
    let funnel = |low: &Int, amount: &Int, left: bool| {
        let amount = u32::try_from(amount.magnitude() % bits).ok()?;
        Some(low.concat(first).unsigned() >> if left { bits - amount } else { amount })
    };
    let product_24 = || Some(read(&first.extract(0, 24)) * read(&args.get(1)?.extract(0, 24)));
    let value: BigInt = match op {
        SignExtend | ZeroExtend | AnyExtend | Truncate | Freeze => a,
        Add | Ptradd => a + b,
        Sub => a - b,
        Mul => a * b,
        Sdiv | Udiv | Srem | Urem | Sdivrem | Udivrem if b.is_zero() => return None,
        Sdiv | Udiv | Srem | Urem | Sdivrem | Udivrem => {
            let quotient = Some(&a / &b).filter(|exact| clamp(exact.clone()) == *exact)?;
            if index == 1 || matches!(op, Srem | Urem) { a % b } else { quotient }
        }
        Mulhs | Mulhu => (a * b) >> bits,
        SmulLohi | UmulLohi => (a * b) >> (index * bits),
        Addc | Adde | Uaddo | Saddo | UaddoCarry => checked(a + b + carry()),
        Subc | Sube | Usubo | Ssubo | UsuboCarry => checked(a - b - carry()),
        Smulo | Umulo => checked(a * b),
        Saddsat | Uaddsat => clamp(a + b),
        Ssubsat | Usubsat => clamp(a - b),
        Sshlsat | Ushlsat => clamp(a << amount()?),
        Smulfix | Umulfix => (a * b) >> args.get(2)?.to_u32()?,
        Smulfixsat | Umulfixsat => clamp((a * b) >> args.get(2)?.to_u32()?),
        Smin | Umin => a.min(b),
        Smax | Umax => a.max(b),
        Abs => a.abs(),
        Abds | Abdu => (a - b).abs(),
        Scmp | Ucmp => (a.cmp(&b) as i8).into(),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << amount()?,
        Srl | Sra => a >> amount()?,
        Rotl | Rotr => funnel(first, args.get(1)?, op == Rotl)?,
        Fshl | Fshr => funnel(args.get(1)?, args.get(2)?, op == Fshl)?,
        Ctpop => first.magnitude().count_ones().into(),
        Parity => (first.magnitude().count_ones() % 2).into(),
        CtlzZeroUndef | CttzZeroUndef if first.is_zero() => return None,
        FfbhU32 | FfblB32 if first.is_zero() => (-1).into(),
        Ctlz | CtlzZeroUndef | FfbhU32 => first.leading_zeros().into(),
        Cttz | CttzZeroUndef | FfblB32 => first.trailing_zeros().into(),
        Bswap => reverse(first, 8).unsigned(),
        Bitreverse => reverse(first, 1).unsigned(),
        BuildPair => first.concat(args.get(1)?).unsigned(),
        ExtractElement => a >> (width * args.get(1)?.to_u32()?),
        MulU24 | MulI24 | MulU24Intrinsic | MulI24Intrinsic => product_24()?,
        MulhiU24 | MulhiI24 => product_24()? >> 32,
        MadU64U32 | MadI64I32 if index == 0 => a * b + carry(),
        BfeU32 | BfeI32 => {
            let field = |at: usize| args.get(at)?.extract(0, 5).to_u32();
            read(&Int::new(field(2)?, a >> field(1)?))
        }
        _ => return None,
    };
    Some(Int::new(width, value))
}
