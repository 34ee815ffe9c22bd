//! Small graphs from formulas such as `(add x (zero_extend:T h))`, at any width.
//!
//! A node has its first operand's type unless it names one. `T` is the type under test, `D` has
//! twice its width and `H` half. `x`, `y` and `z` are inputs of type `T`, `h` and `k` of type `H`,
//! and `p` is a condition; `w:v2i32` is an input of any type. A number takes the type of the operand
//! before it, and `B` is the width, as in `B-1`. `op.1` is a second result, and `op/nuw` has a flag.
//! `(store ADDRESS VALUE)` and `(load:T ADDRESS)` follow each other on one chain, and
//! `(TokenFactor X)` drops `X` and joins that chain's last two nodes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::iter::Peekable;

use lowerlens_ir::dag::{Access, Dag, Detail, Flags, Int, Node, Op, Vt};
use num_bigint::{BigInt, BigUint};

use super::evaluator::{Effect, Lanes, evaluate};
use crate::dag::build::Registers;
use crate::dag::gpu::{Gpu, shift_amount_type};
use crate::dag::graph::{Graph, Val, Vals};

pub struct Example {
    pub dag: Dag,
    /// Each input's type, and the registers that hold it.
    inputs: Vec<(Vt, Registers, Vec<String>)>,
}

struct Reader<'g> {
    g: &'g Graph,
    vt: Vt,
    chain: Cell<Val<'g>>,
    inputs: RefCell<BTreeMap<String, Input>>,
}

type Input = (Vt, Registers, Vec<String>);

impl<'g> Reader<'g> {
    fn named_type(&self, name: &str) -> Vt {
        let bits = self.vt.lane_bits();
        match name {
            "T" => self.vt,
            "D" => self.vt.with_element(Vt::int(2 * bits)),
            "H" => self.vt.with_element(Vt::int(bits.div_ceil(2))),
            "E" => self.vt.scalar(),
            "C" => self.vt.with_element(Vt::I1),
            _ => Vt::parse(name),
        }
    }

    fn input(&self, name: &str, vt: Vt) -> Val<'g> {
        let (g, registers) = (self.g, Registers::between_blocks(self.g.gpu, vt));
        let read = |at| {
            let register = g.register(registers.part, &format!("%{name}.{vt}.{at}"));
            let types = [registers.part, Vt::CHAIN];
            g.add(Node {
                divergent: true,
                ..Node::new(Op::CopyFromReg, &types, &[Dag::ENTRY, register.value])
            })
        };
        let parts: Vals = (0..registers.count).map(read).collect();
        let names = parts.iter().map(|part| part.arg(1).read(Node::label)).collect();
        self.inputs.borrow_mut().insert(format!("{name}{vt}"), (vt, registers, names));
        Registers::join(&parts, vt, None)
    }

    fn atom(&self, word: &str, like: Vt) -> Val<'g> {
        let (name, vt) = word
            .split_once(':')
            .map_or((word, None), |(name, vt)| (name, Some(self.named_type(vt))));
        let bits = self.vt.lane_bits();
        let number = match name {
            "B" => Some(bits.into()),
            "B-1" => Some((bits - 1).into()),
            "B/2" => Some(bits.div_ceil(2).into()),
            "min" => Some(Int::signed_min(like.lane_bits()).signed()),
            "max" => Some(Int::signed_max(like.lane_bits()).signed()),
            _ => name.parse::<BigInt>().ok(),
        };
        match (number, name) {
            (Some(number), _) => self.g.int(vt.unwrap_or(like), number),
            (_, "undef") => self.g.undef(vt.unwrap_or(like)),
            (_, "type") => self.g.type_operand(vt.expect("`type:i8`")),
            (_, "h" | "k") => self.input(name, vt.unwrap_or(self.named_type("H"))),
            (_, "p") => self.input(name, vt.unwrap_or(Vt::I1)),
            _ => name
                .parse()
                .map_or_else(|_| self.input(name, vt.unwrap_or(self.vt)), |cond| self.g.cond(cond)),
        }
    }

    fn formula<'a>(
        &self,
        words: &mut Peekable<impl Iterator<Item = &'a str>>,
        like: Vt,
    ) -> Val<'g> {
        let word = words.next().expect("an operand");
        if word != "(" {
            return self.atom(word, like);
        }
        let head = words.next().expect("an opcode");
        let (head, vt) = head
            .split_once(':')
            .filter(|_| !head.contains("::"))
            .map_or((head, None), |(head, vt)| (head, Some(self.named_type(vt))));
        let (head, flags) = head
            .split_once('/')
            .map_or((head, Flags::empty()), |(head, flag)| (head, Flags::named(flag).unwrap()));
        let (head, result) = head.strip_suffix(".1").map_or((head, 0), |head| (head, 1));
        let (head, mask) = head.split_once('<').unwrap_or((head, ""));
        let (op, mut args) = (Op::named(head), Vals::new());
        while words.next_if_eq(&")").is_none() {
            let like = match (op, args.last()) {
                (Op::Load | Op::Store, None) => Vt::I64,
                (_, None) if op != Op::AtomicStore && head.starts_with("Atomic") => Vt::I64,
                (Op::ExtractVectorElt | Op::ExtractSubvector | Op::InsertVectorElt, Some(_)) => {
                    Vt::I32
                }
                (_, Some(last)) if op.is_shift() => shift_amount_type(last.vt()),
                (Op::Select, Some(_)) if args.len() == 1 => self.vt,
                (_, last) => last.map_or(self.vt, |last| last.vt()),
            };
            args.push(self.formula(words, like));
        }
        self.node(op, flags, vt, mask, &args).result(result)
    }

    fn node(&self, op: Op, flags: Flags, vt: Option<Vt>, mask: &str, args: &[Val<'g>]) -> Val<'g> {
        use Op::*;
        let (g, first) = (self.g, args[0].vt());
        let access = |kind: &str, vt| {
            let access = Access {
                kind: kind.into(),
                bits: 0,
                base: None,
                offset: 0,
                base_align: 16,
                address_space: 1,
                extension: None,
            };
            access.part(0, vt)
        };
        let vt = vt.unwrap_or(match op {
            Select | Vselect | Store => args[1].vt(),
            SelectCc => args[2].vt(),
            Setcc => first.with_element(Vt::I1),
            ExtractVectorElt => first.scalar(),
            BuildVector => first.vector(args.len() as u32),
            ConcatVectors => first.vector(first.lane_count() * args.len() as u32),
            _ => first,
        });
        let (types, detail) = match op {
            Store => {
                self.chain.set(g.store(self.chain.get(), args[1], args[0], access("store", vt)));
                return g.int(Vt::I32, 0);
            }
            TokenFactor => {
                let chains = [self.chain.get(), self.chain.get().arg(0)];
                self.chain.set(g.node(op, &[Vt::CHAIN], &chains, Detail::None));
                return g.int(Vt::I32, 0);
            }
            Load => {
                let load = g.load(vt, self.chain.get(), args[0], access("load", vt));
                self.chain.set(load.result(1));
                return load;
            }
            _ if op.name().starts_with("Atomic") => {
                let types = &[vt, Vt::CHAIN][usize::from(op == AtomicStore)..];
                let args: Vals = [self.chain.get()].iter().chain(args).copied().collect();
                let detail = Detail::Access(Box::new(access("load store monotonic", vt)));
                let results = g.node(op, types, &args, detail).results();
                self.chain.set(results[results.len() - 1]);
                return if op == AtomicStore { g.int(Vt::I32, 0) } else { results[0] };
            }
            Brcond => {
                self.chain.set(g.node(
                    op,
                    &[Vt::CHAIN],
                    &[self.chain.get(), args[0]],
                    Detail::None,
                ));
                return g.int(Vt::I32, 0);
            }
            Saddo | Uaddo | Ssubo | Usubo | Smulo | Umulo | UaddoCarry | UsuboCarry => {
                (vec![vt, vt.with_element(Vt::I1)], Detail::None)
            }
            SmulLohi | UmulLohi | MergeValues => (vec![vt; 2], Detail::None),
            VectorShuffle => (
                vec![vt],
                Detail::Mask(
                    mask.trim_end_matches('>').split(',').map(|at| at.parse().ok()).collect(),
                ),
            ),
            // These would be malformed where the widths come out equal.
            _ if (op.is_extension() || op == Truncate) && vt == first => return args[0],
            _ => (vec![vt], Detail::None),
        };
        let operands: Vec<_> = args.iter().map(|arg| arg.value).collect();
        g.add(Node { flags, detail, ..Node::new(op, &types, &operands) })
    }
}

impl Example {
    /// A block that returns each formula in `text`. Nothing is folded.
    pub fn new(text: &str, vt: Vt, gpu: Gpu) -> Self {
        let g = Graph::new(Dag::default(), gpu);
        g.line.set(Some(0));
        let reader = Reader { g: &g, vt, chain: Cell::new(g.entry()), inputs: RefCell::default() };
        let spaced = text.replace('(', " ( ").replace(')', " ) ");
        let (mut words, mut outputs) = (spaced.split_whitespace().peekable(), Vals::new());
        while words.peek().is_some() {
            let value = reader.formula(&mut words, vt);
            outputs.extend(Registers::between_blocks(gpu, value.vt()).cut(value, Op::ZeroExtend));
        }
        outputs.insert(0, reader.chain.get());
        let root = g.node(Op::RetGlue, &[Vt::CHAIN], &outputs, Detail::None).value;
        let inputs = reader.inputs.take().into_values().collect();
        drop(outputs);
        let mut dag = g.into_dag();
        dag.root = root;
        dag.remove_unreachable();
        Self { dag, inputs }
    }

    /// Seeded inputs that favour edge values, each with what the graph makes of it.
    pub fn samples(
        &self,
        count: usize,
        rng: &mut fastrand::Rng,
    ) -> Vec<(BTreeMap<String, Lanes>, Effect)> {
        let mut sample = || {
            let (mut registers, mut earlier) = (BTreeMap::new(), None);
            for (vt, Registers { part, count }, names) in &self.inputs {
                // A lane's register may have more bits than the lane, and those are arbitrary.
                let room = part.bits() * count / vt.lane_count();
                let mut lane = || {
                    let value = edge_value(vt.lane_bits(), earlier.as_ref(), rng);
                    earlier = Some(value.clone());
                    value.concat(&random(room, rng)).extract(0, room)
                };
                let all = (0..vt.lane_count()).fold(Int::new(0, 0), |all, _| all.concat(&lane()));
                for (at, name) in (0..).zip(names) {
                    let lane =
                        |lane: u32| {
                            Some(all.extract(
                                at * part.bits() + lane * part.lane_bits(),
                                part.lane_bits(),
                            ))
                        };
                    registers.insert(name.clone(), (0..part.lane_count()).map(lane).collect());
                }
            }
            let effect = evaluate(&self.dag, &registers);
            (registers, effect)
        };
        (0..count).map(|_| sample()).collect()
    }
}

fn random(width: u32, rng: &mut fastrand::Rng) -> Int {
    Int::new(width, BigUint::new((0..width.div_ceil(32)).map(|_| rng.u32(..)).collect()))
}

fn edge_value(width: u32, earlier: Option<&Int>, rng: &mut fastrand::Rng) -> Int {
    let near = |int: Int, rng: &mut fastrand::Rng| Int::new(width, int.unsigned() + rng.i8(-1..=1));
    match (rng.u8(..9), earlier) {
        (0, _) => near(Int::new(width, 0), rng),
        (1, _) => near(Int::signed_min(width), rng),
        (2, _) => near(Int::bit(width, rng.u32(..width)), rng),
        (3, _) => near(Int::bit(width, rng.u32(..width) / 32 * 32), rng),
        (4, Some(earlier)) => near(earlier.clone(), rng),
        // Fit to be the amount of a shift.
        (5, _) => Int::new(width, rng.u32(..=width)),
        (6, _) => Int::new(width, rng.u32(..=width) / 64 * 64),
        (7, _) => random(rng.u32(1..=width), rng).sign_resize(width),
        _ => random(width, rng),
    }
}
