//! Runs a DAG on concrete inputs, so that a test can compare a graph with its rewritten self.
//!
//! Undefined bits take arbitrary values that differ from node to node, and a broken promise or an
//! oversized shift gives poison. Division computes with `f32`, so that is exact. Other floats are
//! uninterpreted: an operation on them is a hash of its operands, which is enough to tell whether
//! lanes and bits end up in the same places.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use cranelift_entity::{EntityRef, SecondaryMap};
use lowerlens_ir::dag::Op::{self, *};
use lowerlens_ir::dag::{
    Cond, Dag, Detail, Element, Extension, Flags, Int, Node, NodeId, Value, Vt,
};
use num_bigint::{BigInt, BigUint};
use num_traits::{FromPrimitive, ToPrimitive};
use rustc_hash::FxBuildHasher;

use crate::dag::semantics::{compare, compute, is_signed};

/// A value's lanes. `None` is poison.
pub type Lanes = Vec<Option<Int>>;

/// Bytes by address space and address. `None` is poison.
type Memory = BTreeMap<(u32, u128), Option<Int>>;

/// What a block does: its root's operands, and what it leaves in memory.
#[derive(Debug)]
pub struct Effect {
    outputs: Lanes,
    memory: Memory,
}

impl Effect {
    /// Whether `self` is a correct rewriting of `original`: anything may stand for poison.
    pub fn refines(&self, original: &Self) -> bool {
        let fits =
            |own: &Option<Int>, original: &Option<Int>| original.is_none() || own == original;
        self.outputs.len() == original.outputs.len()
            && self.memory.keys().eq(original.memory.keys())
            && self.outputs.iter().zip(&original.outputs).all(|(a, b)| fits(a, b))
            && self.memory.values().zip(original.memory.values()).all(|(a, b)| fits(a, b))
    }

    pub fn is_defined(&self) -> bool {
        self.outputs.iter().all(Option::is_some)
    }
}

fn noise(width: u32, key: impl Hash + Copy) -> Int {
    let words = (0..width.div_ceil(32)).map(|at| FxBuildHasher.hash_one((key, at, key)) as u32);
    Int::new(width, BigUint::new(words.collect()))
}

struct Evaluator<'a> {
    dag: &'a Dag,
    inputs: &'a BTreeMap<String, Lanes>,
    results: SecondaryMap<NodeId, Vec<Lanes>>,
}

/// `inputs` gives the registers that `CopyFromReg` reads, by their printed names.
pub fn evaluate(dag: &Dag, inputs: &BTreeMap<String, Lanes>) -> Effect {
    let mut evaluator = Evaluator { dag, inputs, results: SecondaryMap::new() };
    for id in dag.postorder([dag.root.node]) {
        let results =
            (0..dag[id].types.len() as u32).map(|index| evaluator.result(id.result(index)));
        evaluator.results[id] = results.collect();
    }
    let outputs = dag[dag.root].operands.iter().flat_map(|&value| evaluator.lanes(value).clone());
    let mut memory = evaluator.memory_after(dag.root);
    // Only the legalizer uses the stack here, and what it leaves there is no effect.
    memory.retain(|&(space, _), _| space != 5);
    Effect { outputs: outputs.collect(), memory }
}

/// The same bits in lanes of another width. A lane is poison if any of its bits is.
fn recut(lanes: &Lanes, from: u32, vt: Vt) -> Lanes {
    let all = lanes
        .iter()
        .fold(Int::new(0, 0), |all, lane| all.concat(lane.as_ref().unwrap_or(&Int::new(from, 0))));
    let bits = vt.lane_bits();
    let lane = |at: u32| {
        let sources =
            (at * bits / from..=((at + 1) * bits - 1) / from).map(|at| lanes.get(at as usize));
        sources.flatten().all(Option::is_some).then(|| all.extract(at * bits, bits))
    };
    (0..vt.lane_count()).map(lane).collect()
}

impl Evaluator<'_> {
    fn lanes(&self, value: Value) -> &Lanes {
        &self.results[value.node][value.result as usize]
    }

    fn index(&self, value: Value) -> Option<usize> {
        Some(self.lanes(value)[0].as_ref()?.to_u32()? as usize)
    }

    /// Only the stores that `chain` depends on count, so a lost dependence shows.
    fn memory_after(&self, chain: Value) -> Memory {
        let mut memory = Memory::new();
        for store in self.dag.postorder([chain.node]).into_iter().map(|id| &self.dag[id]) {
            let (value, address) = match store.op {
                Store | AtomicStore => (store.operands[1], 2),
                op if op.name() == "AtomicSwap" => (store.operands[2], 1),
                _ => continue,
            };
            let access = store.access().expect("a store has a memory operand");
            let (value, vt) = (self.lanes(value), self.dag.vt(value));
            let width = access.extension.map_or(vt, |(_, memory)| memory).lane_bits();
            let width = if store.op == Store { width } else { access.bits };
            let narrow = value.iter().map(|lane| Some(lane.as_ref()?.extract(0, width))).collect();
            for (offset, byte) in (0..).zip(recut(&narrow, width, Vt::I8.vector(access.bits / 8))) {
                memory.insert((access.address_space, self.address(store, address) + offset), byte);
            }
        }
        memory
    }

    fn address(&self, node: &Node, operand: usize) -> u128 {
        self.lanes(node.operands[operand])[0]
            .as_ref()
            .and_then(Int::to_u128)
            .expect("a defined address")
    }

    fn load(&self, id: NodeId, vt: Vt) -> Lanes {
        let (node, memory) = (&self.dag[id], self.memory_after(self.dag[id].operands[0]));
        let access = node.access().expect("a load has a memory operand");
        if self.lanes(node.operands[1])[0].is_none() {
            return vec![None; vt.lane_count() as usize];
        }
        let byte = |offset| {
            let place = (access.address_space, self.address(node, 1) + offset);
            memory.get(&place).cloned().unwrap_or_else(|| Some(noise(8, place)))
        };
        let bytes = (0..u128::from(access.bits / 8)).map(byte).collect();
        let (extension, in_memory) = access.extension.unwrap_or((Extension::Zero, vt));
        let extend = |lane: Int| match extension {
            Extension::Sign => lane.sign_resize(vt.lane_bits()),
            Extension::Zero => lane.extract(0, vt.lane_bits()),
            _ => self.fill(id, &lane, vt.lane_bits()),
        };
        recut(&bytes, 8, in_memory).into_iter().map(|lane| lane.map(extend)).collect()
    }

    /// Truncates, or extends with arbitrary bits.
    fn fill(&self, id: NodeId, lane: &Int, width: u32) -> Int {
        lane.concat(&noise(width, (id.index(), self.dag.created()))).extract(0, width)
    }

    fn result(&self, value: Value) -> Lanes {
        let (id, node, vt) = (value.node, &self.dag[value], self.dag.vt(value));
        let arg = |at: usize| self.lanes(node.operands[at]);
        let (count, bits) = (vt.lane_count() as usize, vt.lane_bits());
        let fit = |lane: &Option<Int>| lane.as_ref().map(|lane| self.fill(id, lane, bits));
        let undefined = |at: usize| Some(noise(bits, (id.index(), at)));
        let all_lanes = || node.operands.iter().flat_map(|&operand| self.lanes(operand));
        match (node.op, &node.detail) {
            (EntryToken | Register | BasicBlock, _) => Vec::new(),
            _ if vt == Vt::CHAIN => Vec::new(),
            (_, Detail::Int(int)) => vec![Some(int.clone())],
            (_, Detail::Float(float)) => vec![Some(Int::new(bits, *float))],
            (FrameIndex, _) => vec![Some(Int::new(bits, id.index() << 12))],
            (Undef, _) => (0..count).map(undefined).collect(),
            (Poison, _) => vec![None; count],
            (CopyFromReg, _) => self.inputs[&self.dag[node.operands[1]].label()].clone(),
            (MergeValues, _) => arg(value.result as usize).clone(),
            (_, Detail::Access(_)) => self.load(id, vt),
            (Bitcast, _) => recut(arg(0), self.dag.vt(node.operands[0]).lane_bits(), vt),
            (BuildVector | ConcatVectors, _) => all_lanes().map(fit).collect(),
            (ExtractVectorElt | ExtractSubvector, _) => {
                let start = self.index(node.operands[1]);
                (0..count).map(|at| fit(arg(0).get(start? + at)?)).collect()
            }
            (InsertVectorElt | InsertSubvector, _) => {
                match self.index(node.operands[2]).filter(|&at| at < count) {
                    Some(start) => {
                        let inserted = |at: usize| arg(1).get(at.checked_sub(start)?);
                        (0..count).map(|at| fit(inserted(at).unwrap_or(&arg(0)[at]))).collect()
                    }
                    None => vec![None; count],
                }
            }
            (_, Detail::Mask(mask)) => {
                let lane = |entry: &Option<u32>| all_lanes().nth((*entry)? as usize)?.clone();
                mask.iter().map(lane).collect()
            }
            _ => (0..count).map(|at| self.lane(value, at)).collect(),
        }
    }

    fn lane(&self, value: Value, at: usize) -> Option<Int> {
        let (id, node, vt) = (value.node, &self.dag[value], self.dag.vt(value));
        let width = if vt == Vt::GLUE { 1 } else { vt.lane_bits() };
        let arg = |index: usize| {
            let lanes = self.lanes(node.operands[index]);
            lanes[at.min(lanes.len() - 1)].clone()
        };
        let single = |index: usize| {
            let is_short = self.dag.vt(node.operands[index]).element == Element::Bf16;
            Some(f32::from_bits(arg(index)?.to_u32()? << if is_short { 16 } else { 0 }))
        };
        // The bits of a NaN are not defined.
        let of_single = |value: f32| (!value.is_nan()).then(|| Int::new(32, value.to_bits()));
        let holds = |cond: usize| match self.dag[node.operands[cond]].op {
            CondCode(Cond::Ge) if self.dag.vt(node.operands[0]) == Vt::F32 => {
                Some(single(0)? >= single(1)?)
            }
            CondCode(cond) => Some(compare(cond, &arg(0)?, &arg(1)?)),
            _ => None,
        };
        let named = || match self.dag[node.operands[1]].detail {
            Detail::Type(vt) => vt.lane_bits(),
            _ => width,
        };
        let sign = || Int::signed_min(width).unsigned();
        let float = |op: Op, a: &Int, b: &Int| noise(width, (op, a, b));
        Some(match node.op {
            Select | Vselect => arg(if arg(0)?.is_one() { 1 } else { 2 })?,
            SelectCc => arg(if holds(4)? { 2 } else { 3 })?,
            Setcc => Int::new(width, u8::from(holds(2)?)),
            Freeze => arg(0).unwrap_or_else(|| noise(width, id.index())),
            AnyExtend => self.fill(id, &arg(0)?, width),
            ZeroExtendVectorInreg => arg(0)?.extract(0, width),
            SignExtendInreg => arg(0)?.extract(0, named()).sign_resize(width),
            AssertSext => {
                arg(0).filter(|int| int.extract(0, named()).sign_resize(width) == *int)?
            }
            AssertZext => arg(0).filter(|int| int.extract(0, named()).extract(0, width) == *int)?,
            Smin3 | Smax3 | Umin3 | Umax3 => {
                let op = Op::named(&node.op.name()[11..15].to_lowercase());
                compute(op, 0, width, &[compute(op, 0, width, &[arg(0)?, arg(1)?])?, arg(2)?])?
            }
            // The hardware's estimate is a float's reciprocal, scaled to just under 2^32.
            Urecip => Int::new(32, (4_294_966_784.0 * (arg(0)?.to_u32()? as f32).recip()) as u32),
            FpToSint | FpToUint => {
                let exact = BigInt::from_f32(single(0)?.trunc())?;
                let int = Int::new(width, exact.clone());
                let back = if node.op == FpToSint { int.signed() } else { int.unsigned() };
                (back == exact).then_some(int)?
            }
            SintToFp | UintToFp if vt.scalar() == Vt::F32 => {
                let int = if is_signed(node.op) { arg(0)?.signed() } else { arg(0)?.unsigned() };
                of_single(int.to_f32()?)?
            }
            // A `bf16` is the high half of an `f32`. No example rounds one.
            Bf16ToFp | FpExtend => Int::new(16, 0).concat(&arg(0)?.extract(0, 16)),
            FpToBf16 => arg(0)?.extract(16, width),
            Rcp | RcpIntrinsic => of_single(single(0)?.recip())?,
            Ftrunc => of_single(single(0)?.trunc())?,
            Fmul => of_single(single(0)? * single(1)?)?,
            Fma => of_single(single(0)?.mul_add(single(1)?, single(2)?))?,
            FmadFtzIntrinsic => of_single(single(0)? * single(1)? + single(2)?)?,
            SintToFp => noise(width, &arg(0)?.signed()),
            UintToFp => noise(width, &arg(0)?.unsigned()),
            Fneg => Int::new(width, arg(0)?.unsigned() ^ sign()),
            Fabs => arg(0)?.extract(0, width - 1).extract(0, width),
            Fadd => float(Fadd, &arg(0)?, &arg(1)?),
            Fsub => float(Fadd, &arg(0)?, &Int::new(width, arg(1)?.unsigned() ^ sign())),
            op => {
                let args: Vec<Int> = (0..node.operands.len()).map(arg).collect::<Option<_>>()?;
                keeps_promises(node, &args).then_some(())?;
                compute(op, value.result, width, &args)?
            }
        })
    }
}

fn keeps_promises(node: &Node, args: &[Int]) -> bool {
    let overflows = |op| compute(op, 1, 1, args).is_some_and(|flag| flag.is_one());
    let checks = match node.op {
        Add | Ptradd => [Uaddo, Saddo],
        Sub => [Usubo, Ssubo],
        Mul => [Umulo, Smulo],
        Or if node.flags.contains(Flags::DISJOINT) => {
            return (args[0].magnitude() & args[1].magnitude()) == BigUint::ZERO;
        }
        Sdiv | Udiv if node.flags.contains(Flags::EXACT) => {
            let rest = if node.op == Sdiv { Srem } else { Urem };
            return compute(rest, 0, args[0].width(), args).is_some_and(|rest| rest.is_zero());
        }
        ZeroExtend => return !(node.flags.contains(Flags::NNEG) && args[0].is_negative()),
        _ => return true,
    };
    [Flags::NUW, Flags::NSW]
        .into_iter()
        .zip(checks)
        .all(|(flag, op)| !node.flags.contains(flag) || !overflows(op))
}
