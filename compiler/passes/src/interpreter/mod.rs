//! A small IR interpreter: an oracle for transformations that does not depend on LLVM's text.
//!
//! It runs one verified function. It tracks undef bit by bit and poison lane by lane, and traps on
//! accesses that are out of bounds or misaligned. Pointers are plain addresses. Floating-point
//! numbers can be moved but not computed with, and the only calls are to memory intrinsics and
//! lifetime markers.

mod arithmetic;
mod generator;
mod memory;
mod tests;
mod value;

use lowerlens_ir::intrinsics::Intrinsic;
use lowerlens_ir::ll::{Align, AttrKind, Function, Inst, InstData, Op, Type, Value};
use num_traits::ToPrimitive;
use rustc_hash::FxHashMap;

use self::memory::{Memory, UNDEF};
use self::value::{Bit, Datum};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// The program's behaviour is undefined.
    Undefined(&'static str),
    Unsupported(&'static str),
    OutOfFuel,
}

/// Runs `function` for at most `fuel` instructions, and gives what it returns.
pub fn call(
    function: &Function,
    arguments: Vec<Datum>,
    memory: &mut Memory<'_>,
    mut fuel: usize,
) -> Result<Option<Datum>, Trap> {
    let values = function.args.keys().map(Value::Arg).zip(arguments).collect();
    let mut frame = Frame { function, memory, values };
    let mut block = function.entry().ok_or(Trap::Unsupported("a declaration"))?;
    loop {
        let mut next = None;
        for inst in function.insts(block).filter(|&inst| !function[inst].is_phi()) {
            fuel = fuel.checked_sub(1).ok_or(Trap::OutOfFuel)?;
            let data = &function[inst];
            let mut operands = frame.operands(data)?;
            match data.op {
                Op::Ret => return Ok(operands.pop()),
                Op::Br | Op::Switch => next = Some(data.blocks[edge_taken(data, &operands)?]),
                _ => {
                    let result = frame.evaluate(inst, &operands)?;
                    frame.values.insert(inst.into(), result);
                }
            }
        }
        let next = next.expect("a block ends in a terminator");
        // All phis read their inputs before any of them is written.
        let phis = function.phis(next).map(|phi| {
            let input = function[phi].incoming().find(|input| input.1 == block);
            Ok((phi.into(), frame.get(input.expect("a phi lists every predecessor").0)?))
        });
        let phis = phis.collect::<Result<Vec<_>, Trap>>()?;
        frame.values.extend(phis);
        block = next;
    }
}

fn edge_taken(branch: &InstData, operands: &[Datum]) -> Result<usize, Trap> {
    let Some((condition, cases)) = operands.split_first() else { return Ok(0) };
    let value = condition.concrete()?;
    Ok(match branch.op {
        Op::Br => (value == 0).into(),
        _ => cases.iter().position(|case| case == condition).map_or(0, |case| case + 1),
    })
}

struct Frame<'a, 'm> {
    function: &'a Function,
    memory: &'a mut Memory<'m>,
    values: FxHashMap<Value, Datum>,
}

const NOTHING: Datum = Datum::Members(Vec::new());

impl Frame<'_, '_> {
    fn get(&self, value: Value) -> Result<Datum, Trap> {
        match self.function.as_constant(value) {
            Some(constant) => Datum::of(constant, self.memory.layout),
            None => self
                .values
                .get(&value)
                .cloned()
                .ok_or(Trap::Undefined("a use precedes its definition")),
        }
    }

    fn operands(&self, inst: &InstData) -> Result<Vec<Datum>, Trap> {
        let values = if inst.callee().is_some() { inst.arguments() } else { &inst.operands };
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn evaluate(&mut self, inst: Inst, operands: &[Datum]) -> Result<Datum, Trap> {
        let (data, layout) = (&self.function[inst], self.memory.layout);
        let ty = &data.ty;
        let width = || layout.size_in_bits(ty.scalar()) as usize;
        let filled = |ty: &Type, bit| Datum::filled(ty, bit, layout);
        let lane = |index: &Datum, count: usize| {
            index.unsigned().ok().and_then(|index| index.to_usize()).filter(|&index| index < count)
        };
        Ok(match (&data.op, operands) {
            (Op::Binary(op), [a, b]) => {
                Datum::lanewise([a, b], |[a, b]| arithmetic::binary(*op, data.flags, a, b))?
            }
            (Op::ICmp(predicate), [a, b]) => {
                Datum::lanewise([a, b], |[a, b]| Ok(arithmetic::compare(*predicate, a, b)))?
            }
            (Op::Cast(op), [value]) => arithmetic::cast(*op, value, ty, layout)?,
            (Op::Select, [condition, then, otherwise]) => {
                let ty = if matches!(condition, Datum::Members(_)) { ty.scalar() } else { ty };
                Datum::lanewise([condition, then, otherwise], |[condition, then, otherwise]| {
                    Ok(match condition.bits()[0] {
                        Bit::One => then.clone(),
                        Bit::Zero => otherwise.clone(),
                        bit => filled(ty, bit),
                    })
                })?
            }
            (Op::ExtractElement, [vector, index]) => lane(index, vector.members().len())
                .map_or_else(|| filled(ty, Bit::Poison), |lane| vector.members()[lane].clone()),
            (Op::InsertElement, [vector, element, index]) => lane(index, vector.members().len())
                .map_or_else(
                    || filled(ty, Bit::Poison),
                    |lane| inserted(vector, &[lane as u32], element),
                ),
            (Op::ShuffleVector, [left, right, mask]) => {
                let lanes = [left.members(), right.members()].concat();
                Datum::lanewise([mask], |[index]| {
                    let chosen = lane(index, lanes.len()).map(|lane| lanes[lane].clone());
                    Ok(chosen.unwrap_or_else(|| filled(ty.scalar(), Bit::Poison)))
                })?
            }
            (Op::ExtractValue(path), [whole]) => {
                path.iter().fold(whole, |part, &index| &part.members()[index as usize]).clone()
            }
            (Op::InsertValue(path), [whole, member]) => inserted(whole, path, member),
            (Op::Alloca { allocated, align }, count) => {
                let count = count.first().map_or(Ok(1), Datum::concrete)?;
                let size = layout.alloc_size(allocated).saturating_mul(count);
                Datum::int(width(), self.memory.allocate(size, *align)?)
            }
            (Op::Load(access), [pointer]) => {
                self.memory.load(pointer.concrete()?, ty, access.align)?
            }
            (Op::Store(access), [value, pointer]) => {
                let ty = self.function.type_of(data.operands[0]);
                self.memory.store(pointer.concrete()?, ty, access.align, value)?;
                NOTHING
            }
            (Op::GetElementPtr(source), [base, indices @ ..]) if !ty.is_vector() => {
                let indices =
                    indices.iter().map(|index| index.signed()?.to_i64().ok_or(Bit::Poison));
                let address = indices.collect::<Result<Vec<_>, _>>().and_then(|indices| {
                    Ok(base.unsigned()? + layout.gep_offset(source, &indices).ok_or(Bit::Poison)?)
                });
                address.map_or_else(|bit| filled(ty, bit), |address| Datum::int(width(), address))
            }
            (Op::Call(_), _) => self.call_intrinsic(inst, operands).map(|()| NOTHING)?,
            (Op::Unreachable, _) => return Err(Trap::Undefined("it reached `unreachable`")),
            (op, _) => return Err(Trap::Unsupported(op.mnemonic())),
        })
    }

    fn call_intrinsic(&mut self, inst: Inst, arguments: &[Datum]) -> Result<(), Trap> {
        let callee = self.function.callee_name(inst).and_then(|name| name.as_text());
        let name = callee.and_then(Intrinsic::find).map_or("", Intrinsic::name);
        let align = |index| {
            let attributes = self.function[inst].op.call()?.attributes.param(index);
            Align::new(attributes.int(AttrKind::Align)?)
        };
        let [to_align, from_align] = [0, 1].map(|index| align(index).unwrap_or(Align::ONE));
        match (name, arguments) {
            ("lifetime.start" | "lifetime.end", [.., pointer]) => {
                self.memory.object(pointer.concrete()?)?.fill(UNDEF);
            }
            ("memset", [to, byte, size, _]) => {
                let byte = byte.bits().try_into().expect("memset takes an i8");
                self.memory.span(to.concrete()?, size.concrete()?, to_align)?.fill(byte);
            }
            ("memcpy" | "memmove", [to, from, size, _]) => {
                let (to, from, size) = (to.concrete()?, from.concrete()?, size.concrete()?);
                if name == "memcpy" && (1..size).contains(&to.abs_diff(from)) {
                    return Err(Trap::Undefined("the ends of a memcpy overlap"));
                }
                let bytes = self.memory.span(from, size, from_align)?.to_vec();
                self.memory.span(to, size, to_align)?.copy_from_slice(&bytes);
            }
            _ => return Err(Trap::Unsupported("call")),
        }
        Ok(())
    }
}

fn inserted(whole: &Datum, path: &[u32], member: &Datum) -> Datum {
    let mut whole = whole.clone();
    *path.iter().fold(&mut whole, |part, &index| part.member_mut(index as usize)) = member.clone();
    whole
}
