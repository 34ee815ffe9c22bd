//! Generated MIR computes the same in every lane before and after the pass.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use lowerlens_ir::mir;

use super::lanes::{LANES, evaluate};
use super::{Until, function, gpu, run};
use crate::regbank::Coverage;

const TYPES: [&str; 6] = ["s1", "s16", "s32", "s64", "<2 x s16>", "<2 x s64>"];

/// Opcodes, their result's types, and their operands: `T` is a register of the result's type,
/// `N` one that is below its width, `I` one that is 0 or 1, a type is a register of that type, `#N`
/// a constant in a register, and anything else is itself.
const SHAPES: [(&str, &str, &str); 27] = [
    ("G_ADD G_SUB G_MUL G_AND G_OR G_XOR", "s16,s32,s64,<2 x s16>", "T,T"),
    ("G_SMIN G_SMAX G_UMIN G_UMAX G_UADDSAT", "s16,s32,<2 x s16>", "T,T"),
    ("G_AND G_OR G_XOR", "s1", "T,T"),
    ("G_UMULH", "s32", "T,T"),
    ("G_ABS G_BSWAP", "s16,s32,<2 x s16>", "T"),
    ("G_SHL G_LSHR G_ASHR", "s16,s32,s64", "T,N"),
    ("G_SELECT", "s16,s32,s64,<2 x s16>", "s1,T,T"),
    ("G_ICMP", "s1", "intpred(slt),s16,s16"),
    ("G_ICMP", "s1", "intpred(ult),s32,s32"),
    ("G_ICMP", "s1", "intpred(slt),s64,s64"),
    ("G_ICMP", "s1", "intpred(ne),s64,s64"),
    ("G_SEXT G_ZEXT", "s16,s32,s64", "s1"),
    ("G_SEXT G_ZEXT", "s32,s64", "s16"),
    ("G_SEXT G_ZEXT", "s64", "s32"),
    ("G_TRUNC", "s1,s16", "s32"),
    ("G_TRUNC G_CTPOP G_AMDGPU_FFBH_U32 G_AMDGPU_FFBL_B32", "s32", "s64"),
    ("G_TRUNC", "s1", "s64"),
    ("G_SEXT_INREG", "s32,s64", "T,9"),
    ("G_SEXT_INREG", "s64", "T,40"),
    ("G_UBFX G_SBFX", "s32,s64", "T,#5,#11"),
    ("G_UBFX G_SBFX", "s64", "T,#3,#45"),
    ("G_BITCAST", "<2 x s16>", "s32"),
    ("G_BITCAST", "s32", "<2 x s16>"),
    ("G_MERGE_VALUES", "s64", "s32,s32"),
    ("G_BUILD_VECTOR", "<2 x s64>", "s64,s64"),
    ("G_EXTRACT_VECTOR_ELT", "s64", "<2 x s64>,I"),
    ("G_INSERT_VECTOR_ELT", "<2 x s64>", "T,s64,I"),
];

struct Generator {
    rng: Rng,
    body: String,
    /// The type of each register.
    types: Vec<&'static str>,
}

impl Generator {
    fn define(&mut self, ty: &'static str, rest: &str) -> String {
        let name = format!("%{}", self.types.len());
        writeln!(self.body, "{name}:_({ty}) = {rest}").unwrap();
        self.types.push(ty);
        name
    }

    fn pick(&mut self, ty: &str) -> String {
        let fitting: Vec<_> = (0..self.types.len()).filter(|&it| self.types[it] == ty).collect();
        format!("%{}", self.rng.choice(fitting).unwrap())
    }

    fn masked(&mut self, ty: &'static str, mask: u32) -> String {
        let (value, mask) =
            (self.pick(ty), self.define(ty, &format!("G_CONSTANT i{} {mask}", &ty[1..])));
        self.define(ty, &format!("G_AND {value}, {mask}"))
    }

    fn instruction(&mut self) {
        let (opcodes, types, operands) = self.rng.choice(SHAPES).unwrap();
        let [opcode, ty] = [(opcodes, ' '), (types, ',')].map(|(list, separator)| {
            self.rng.choice(list.split(separator).collect::<Vec<_>>()).unwrap()
        });
        let operands = operands.split(',').map(|operand| match operand {
            "T" => self.pick(ty),
            "N" => self.masked(if ty == "s16" { ty } else { "s32" }, 15),
            "I" => self.masked("s32", 1),
            _ if TYPES.contains(&operand) => self.pick(operand),
            _ if operand.starts_with('#') => {
                self.define("s32", &format!("G_CONSTANT i32 {}", &operand[1..]))
            }
            _ => operand.into(),
        });
        let rest = format!("{opcode} {}", operands.collect::<Vec<_>>().join(", "));
        self.define(ty, &rest);
    }
}

fn generate(seed: u64) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), body: String::new(), types: vec![] };
    generator.define("s1", &format!("G_CONSTANT i1 {}", seed.is_multiple_of(2)));
    // Most values must be uniform, or one divergent input soon reaches everything.
    for register in ["sgpr0", "sgpr1", "sgpr2", "vgpr0"] {
        for ty in &TYPES[1..] {
            generator.define(ty, &format!("COPY ${register}"));
        }
    }
    (0..40).for_each(|_| generator.instruction());
    for (number, ty) in generator.types.iter().enumerate().skip(21) {
        if *ty != "s1" && generator.rng.bool() {
            writeln!(generator.body, "$vgpr{number} = COPY %{number}").unwrap();
        }
    }
    generator.body
}

#[test]
fn every_lane_computes_the_same_after_the_pass() {
    for seed in 0..300 {
        let (source, mut rng) = (function(&generate(seed)), Rng::with_seed(seed));
        let mut inputs = BTreeMap::from([("vgpr0".to_owned(), [(); LANES].map(|()| rng.u128(..)))]);
        for number in 0..3 {
            inputs.insert(format!("sgpr{number}"), [rng.u128(..) << (20 * number); LANES]);
        }
        let expected = evaluate(&source, inputs.clone());
        let gpu = gpu(["gfx803", "gfx942", "gfx1200"][seed as usize % 3]);
        for until in [Until::Rules, Until::Combiner] {
            let banked = run(&source, None, &gpu, until).unwrap();
            let text = || mir::print(&banked.function).text;
            assert!(
                banked.coverage().all(|(_, it)| it != Coverage::None),
                "seed {seed}\n{}",
                text()
            );
            assert!(
                evaluate(&banked.function, inputs.clone()) == expected,
                "seed {seed}\n{}",
                text()
            );
        }
    }
}
