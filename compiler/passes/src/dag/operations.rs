//! Operation legalization: rewrites the integer operations for which a legal type has no
//! instruction. The combiner calls it for each node, once the types are legal.

use lowerlens_ir::dag::Op::{self, *};
use lowerlens_ir::dag::{Access, Cond, Extension, Int, Level, Vt};

use super::combine::{Rewrite, from_words, words};
use super::gpu::Action;
use super::graph::{Val, Vals};
use super::semantics::is_signed;
use super::types::{is_lanewise, on_parts};
use super::{division, expansions};

type Lowered<'g> = Option<(Vals<'g>, &'static str)>;

/// Whether `lower` would take `n` apart, so that a combine must not make it after that.
pub(super) fn is_expanded(n: Val) -> bool {
    n.vt().is_int() && n.g.gpu.action(n.op(), n.vt()) != Action::Legal
}

pub(super) fn lower(n: Val<'_>, level: Level) -> Option<Rewrite<'_>> {
    let (values, text) = match level {
        _ if n.vt().is_vector() && is_lanewise(n.op()) => unroll(n)?,
        Level::AfterOperations => match n.op() {
            Load => load(n)?,
            Store => store(n)?,
            _ if n.vt().is_int() => scalar(n)?,
            _ => return None,
        },
        _ => return None,
    };
    Some(Rewrite { values: n.results().into_iter().zip(values).collect(), text })
}

fn unroll(n: Val<'_>) -> Lowered<'_> {
    let (vt, op) = (n.vt(), n.op());
    let has_packed_form =
        matches!(op, Add | Sub | Mul | Smin | Smax | Umin | Umax) || op.is_shift();
    let (g, pair) = (n.g, Vt::I16.vector(2));
    let has_packed_form = has_packed_form && vt.scalar() == Vt::I16 && g.gpu.generation() >= 9;
    if has_packed_form && vt.lane_count() > 2 && vt.lane_count().is_multiple_of(2) {
        let part = |start| {
            let lanes = |arg| Some(g.make(ExtractSubvector, pair, &[arg, g.int(Vt::I32, start)]));
            on_parts(n, pair, lanes)
        };
        let parts: Vals = (0..vt.lane_count()).step_by(2).map(part).collect::<Option<_>>()?;
        let text = "the packed `{op}` takes two lanes, so each pair gets its own";
        return Some(([g.make(ConcatVectors, vt, &parts)][..].into(), text));
    }
    let is_packed = vt == pair && (op.is_logic() || has_packed_form);
    let is_integer = vt.has_int_lanes() && n.args().iter().any(|arg| arg.vt().is_vector());
    (is_integer && !is_packed && op != Freeze && n.results().len() == 1).then_some(())?;
    let lane = |index| on_parts(n, vt.scalar(), |arg| Some(arg.lane(index)));
    let lanes: Vals = (0..vt.lane_count()).map(lane).collect::<Option<_>>()?;
    Some((
        [n.g.vector(vt, lanes)][..].into(),
        "there is no vector `{op}`, so each lane gets its own",
    ))
}

fn scalar(n: Val<'_>) -> Lowered<'_> {
    let (g, op, vt, [a, b, c]) = (n.g, n.op(), n.vt(), n.first());
    let both =
        |values: [Val<'_>; 2], text| Some((values.iter().map(|v| g.val(v.value)).collect(), text));
    let (value, text) = match (op, g.gpu.action(op, vt)) {
        (ExtractElement, _) => {
            let half = (a >> (b.small()? * n.bits())).to(Truncate, vt);
            (half, "a half of a register is taken by a shift and a truncation")
        }
        (SignExtendInreg, _) if !matches!(b.as_type()?.bits(), 1 | 8 | 16 | 32) => {
            let spare = n.bits() - b.as_type()?.bits();
            ((a << spare).shift(Sra, spare), "an extension from an odd width becomes two shifts")
        }
        (_, Action::Legal) => return None,
        (_, Action::Promote) => {
            (in_32_bits(n), "there is no 16-bit `{op}`, so it is done in 32 bits")
        }
        (Uaddo | Usubo, _) => {
            let text = "`{op}` finds its carry by comparing the result with the first operand";
            return both(expansions::unsigned_overflow(n), text);
        }
        (Saddo | Ssubo, _) => {
            let result = a.binary(if op == Saddo { Add } else { Sub }, b);
            let should_fall = b.compare(if op == Saddo { Cond::Lt } else { Cond::Gt }, b.like(0));
            let text = "`{op}` overflows if the result moves the wrong way from the first operand";
            return both([result, should_fall ^ result.compare(Cond::Lt, a)], text);
        }
        (Smulo | Umulo, _) => {
            let text = "`{op}` overflows unless the product's high half only extends the low one";
            return both(expansions::checked_product(n), text);
        }
        (SmulLohi | UmulLohi, _) => {
            let high = a.binary(if op == SmulLohi { Mulhs } else { Mulhu }, b);
            return both([a * b, high], "`{op}` becomes a low and a high multiply");
        }
        (Sdivrem, _) => {
            let results = division::signed(a, b, |a, b| g.make_two(Udivrem, [vt; 2], &[a, b]));
            return both(results, "signed division divides the magnitudes");
        }
        (Udivrem, _) if vt == Vt::I64 && a.fits_unsigned(32) && b.fits_unsigned(32) => {
            let narrow = g.make_two(op, [Vt::I32; 2], &[a, b].map(|it| it.to(Truncate, Vt::I32)));
            let text = "a 64-bit division of values that fit in 32 bits is done in 32";
            return both(narrow.map(|it| it.to(ZeroExtend, vt)), text);
        }
        (Udivrem, Action::Custom) => {
            let rough = if vt == Vt::I32 { b.unary(Urecip) } else { division::wide_estimate(b) };
            let results = division::from_estimate(a, b, rough, |x, y| x.binary(Mulhu, y));
            return both(results, "division multiplies by a refined float reciprocal");
        }
        (Sdiv | Udiv | Srem | Urem, _) => {
            let results =
                g.make_two(if is_signed(op) { Sdivrem } else { Udivrem }, [vt; 2], &[a, b]);
            (
                results[usize::from(matches!(op, Srem | Urem))],
                "`{op}` takes one result of a division",
            )
        }
        (Mul, Action::Expand) => {
            let [[a_low, a_high], [b_low, b_high]] = [a, b].map(Val::split);
            let high = a_low.binary(Mulhu, b_low) + a_low * b_high + a_high * b_low;
            ((a_low * b_low).join(high), "a 64-bit `mul` is made of 32-bit products")
        }
        (Mulhs | Mulhu, _) if vt == Vt::I16 => {
            let [a, b] =
                [a, b].map(|it| it.to(if op == Mulhs { SignExtend } else { ZeroExtend }, Vt::I32));
            (((a * b) >> 16).to(Truncate, vt), "a 16-bit `{op}` is the top of a 32-bit product")
        }
        (Mulhs | Mulhu, _) => (
            expansions::long_product(op == Mulhs, a, b)[1],
            "a 64-bit `{op}` multiplies piece by piece",
        ),
        (Smin | Smax | Umin | Umax, _) => {
            let chosen = a.compare(expansions::winning_conditions(op).0, b).select(a, b);
            (chosen, "a 64-bit `{op}` becomes a compare and a select")
        }
        (Select, _) => {
            let (b, c) = (words(b), words(c));
            (
                from_words([0, 1].map(|at| a.select(b[at], c[at]))),
                "a 64-bit `select` picks each word",
            )
        }
        (SelectCc, _) => {
            let chosen = a.compare(n.arg(4).as_cond()?, b).select(c, n.arg(3));
            (chosen, "`select_cc` becomes a compare and a select")
        }
        (Ctlz | Cttz | CtlzZeroUndef | CttzZeroUndef, _) => {
            (count_zeros(n), "`{op}` becomes a search for the first set bit in each word")
        }
        (Parity, _) => (a.unary(Ctpop) & a.like(1), "`parity` is the low bit of a count"),
        (Abs, _) => (expansions::abs(a.unary(Freeze)), "`abs` is made of simpler operations"),
        (Rotl | Rotr, _) => {
            (expansions::rotate(n), "`{op}` becomes the rotate or shifts that exist")
        }
        (Fshl | Fshr, _) => (funnel_shift(n), "`{op}` becomes two shifts and an `or`"),
        _ => (expansions::in_simpler_operations(n)?.0, "`{op}` is made of simpler operations"),
    };
    Some(([value][..].into(), text))
}

fn in_32_bits(n: Val<'_>) -> Val<'_> {
    let (op, spare) = (n.op(), 32 - n.bits());
    let [a, b] = n.first();
    let wide = |value: Val<'_>| {
        n.g.val(value.to(if is_signed(op) { SignExtend } else { ZeroExtend }, Vt::I32).value)
    };
    let result = match op {
        Ctlz | CtlzZeroUndef => wide(a).unary(op) - n.g.int(Vt::I32, spare),
        Cttz => (wide(a) | n.g.int(Vt::I32, 1 << n.bits())).unary(CttzZeroUndef),
        Bitreverse => wide(a).unary(op) >> spare,
        Ctpop | CttzZeroUndef => wide(a).unary(op),
        _ => wide(a).binary(op, wide(b)),
    };
    result.to(Truncate, n.vt())
}

/// The searches give all ones for a zero word, so the minimum passes over it.
fn count_zeros(n: Val<'_>) -> Val<'_> {
    let (op, word) = (n.op(), |bits: u32| n.g.int(Vt::I32, bits));
    let search = if matches!(op, Ctlz | CtlzZeroUndef) { FfbhU32 } else { FfblB32 };
    let count = match (n.bits(), search) {
        (32, _) => n.arg(0).unary(search),
        _ => {
            let [low, high] = words(n.arg(0)).map(|word| word.unary(search));
            let (first, second) = if search == FfbhU32 { (high, low) } else { (low, high) };
            second.binary(Uaddsat, word(32)).binary(Umin, first)
        }
    };
    let count = if matches!(op, Ctlz | Cttz) { count.binary(Umin, word(n.bits())) } else { count };
    count.to(ZeroExtend, n.vt())
}

fn funnel_shift(n: Val<'_>) -> Val<'_> {
    let [high, low, amount] = n.first();
    let amount = amount.resize(ZeroExtend, super::gpu::shift_amount_type(n.vt()));
    let (own, rest) = (amount & amount.like(n.bits() - 1), !amount & amount.like(n.bits() - 1));
    // The other operand moves in two steps, since one could be by the whole width.
    match n.op() {
        Fshl => (high << own) | ((low >> 1) >> rest),
        _ => ((high << 1) << rest) | (low >> own),
    }
}

/// The widths of the two accesses that together move an integer of `bits`, which no one does.
fn pieces(bits: u32) -> Option<[Vt; 2]> {
    let first = 1 << bits.ilog2();
    (first != bits).then(|| [Vt::int(first), Vt::int(bits - first)])
}

fn load(n: Val<'_>) -> Lowered<'_> {
    let (g, [chain, pointer], access, vt) = (n.g, n.first(), n.access()?, n.vt());
    let (extension, memory) = access.extension.filter(|_| vt.is_int())?;
    let read = |vt, extension, memory: Vt, bytes| {
        let access = Access { extension: Some((extension, memory)), ..access.part(bytes, memory) };
        g.load(vt, chain, pointer.binary(pointer.pointer_add(), pointer.like(bytes)), access)
    };
    let (value, chain, text) = if memory.bits() % 8 != 0 {
        let zeros = if extension == Extension::Zero { extension } else { Extension::Any };
        let bytes = read(vt, zeros, Vt::int(memory.bits().next_multiple_of(8)), 0);
        let value = if extension == Extension::Sign {
            bytes.sign_extend_inreg(memory.bits())
        } else {
            bytes
        };
        (value, bytes.result(1), "a load reads whole bytes")
    } else if let Some([first, rest]) = pieces(memory.bits()) {
        let (low, high) =
            (read(vt, Extension::Zero, first, 0), read(vt, extension, rest, first.bits() / 8));
        let chain = g.token_factor(&[low.result(1), high.result(1)]);
        (low | (high << first.bits()), chain, "a load of an odd size becomes two")
    } else {
        let word =
            Some(vt).filter(|&vt| vt == Vt::I64).map(|_| read(Vt::I32, extension, memory, 0))?;
        let op: Op = match extension {
            Extension::Zero => ZeroExtend,
            Extension::Sign => SignExtend,
            _ => AnyExtend,
        };
        (word.to(op, vt), word.result(1), "no load extends to 64 bits, so the extension follows it")
    };
    Some(([value, chain][..].into(), text))
}

fn store(n: Val<'_>) -> Lowered<'_> {
    let (g, [chain, value, pointer], access) = (n.g, n.first(), n.access()?);
    let (_, memory) = access.extension.filter(|_| value.vt().is_int())?;
    let write = |value, memory: Vt, bytes| {
        let extension = Some((Extension::Truncate, memory));
        let pointer = pointer.binary(pointer.pointer_add(), pointer.like(bytes));
        g.store(chain, value, pointer, Access { extension, ..access.part(bytes, memory) })
    };
    let (chain, text) = if memory.bits() % 8 != 0 {
        let cleared = value & value.like(Int::low_bits(value.bits(), memory.bits()).unsigned());
        (
            write(cleared, Vt::int(memory.bits().next_multiple_of(8)), 0),
            "a store writes whole bytes",
        )
    } else if let Some([first, rest]) = pieces(memory.bits()) {
        let stores = [write(value, first, 0), write(value >> first.bits(), rest, first.bits() / 8)];
        (g.token_factor(&stores), "a store of an odd size becomes two")
    } else if value.vt() == Vt::I64 {
        let narrow = value.to(Truncate, if g.gpu.is_legal(memory) { memory } else { Vt::I32 });
        (write(narrow, memory, 0), "no store truncates from 64 bits, so the truncation comes first")
    } else {
        return None;
    };
    Some(([chain][..].into(), text))
}
