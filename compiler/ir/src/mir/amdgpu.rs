//! What the names of AMDGPU's opcodes, registers and classes tell, and the uniformity that follows.

use cranelift_entity::{EntitySet, SecondaryMap};

use rustc_hash::FxHashMap;

use super::{
    Bank, Block, Constraint, Effects, Flow, Function, Inst, Instruction, Llt, Opcode, Reg, Vreg,
};
use crate::analysis::uniformity::{self, Nature, Program, Role, TooComplex};
use crate::intrinsics::Intrinsic;

pub type Uniformity = uniformity::Uniformity<Block, Inst, Vreg>;

const FLAT: u32 = 0;
const PRIVATE: u32 = 5;
const PRIVATE_LOAD: &str =
    "it loads from private or flat memory, where each lane has its own bytes";

pub fn uniformity(function: &Function, flow: &Flow) -> Result<Uniformity, TooComplex> {
    let mut of_intrinsic = FxHashMap::default();
    let mut undefined = EntitySet::new();
    let mut natures = SecondaryMap::with_default(Nature::Inherited);
    natures.resize(function.insts.len());
    for (_, inst) in function.instructions() {
        let instruction = &function.insts[inst];
        if matches!(instruction.opcode, Opcode::G_IMPLICIT_DEF | Opcode::IMPLICIT_DEF) {
            instruction.defs().for_each(|vreg| _ = undefined.insert(vreg));
        }
        // Looking an intrinsic up costs more than all the rest, and a kernel repeats a few.
        let judge = || nature(function, instruction).0;
        natures[inst] =
            match function.intrinsic(instruction).filter(|_| instruction.opcode.is_intrinsic()) {
                Some(name) => *of_intrinsic.entry(name).or_insert_with(judge),
                None => judge(),
            };
    }
    Uniformity::new(&Amdgpu { function, undefined, natures }, &flow.cfg)
}

/// What an instruction makes of its operands' uniformity, and why unless it just inherits it.
pub fn nature(function: &Function, inst: &Instruction) -> (Nature, &'static str) {
    const INHERITED: (Nature, &str) = (Nature::Inherited, "");
    let name = function.opcode_name(inst.opcode);
    let source = |why| (Nature::Source, why);
    if inst.opcode == Opcode::COPY {
        return match inst.operands.get(1).and_then(|from| from.as_reg()).map(|from| from.reg) {
            Some(Reg::Physical(from)) if physical_bank(&function.words[from]) == Bank::Sgpr => {
                (Nature::AlwaysUniform, "it is a copy of a scalar register")
            }
            Some(Reg::Physical(_)) => {
                source("it is a copy of a register with a value for each lane")
            }
            _ => INHERITED,
        };
    }
    if inst.opcode.is_intrinsic() {
        return match function
            .intrinsic(inst)
            .and_then(Intrinsic::find)
            .map(Intrinsic::amdgpu_nature)
        {
            Some(Nature::Source) => source("the intrinsic gives each lane its own result"),
            Some(Nature::AlwaysUniform) => {
                (Nature::AlwaysUniform, "the intrinsic has one result for the wave")
            }
            _ => INHERITED,
        };
    }
    let is_load = matches!(inst.opcode, Opcode::G_LOAD | Opcode::G_ZEXTLOAD | Opcode::G_SEXTLOAD);
    if is_load || ["FLAT_LOAD", "SCRATCH_LOAD", "GLOBAL_LOAD"].iter().any(|it| name.starts_with(it))
    {
        return if may_be_private(function, inst) { source(PRIVATE_LOAD) } else { INHERITED };
    }
    if inst.opcode.effects().is_none_or(|it| it.contains(Effects::STORES))
        && name.contains("ATOMIC")
    {
        return source("each lane of an atomic operation sees another value");
    }
    if function.is_generic(inst.opcode) {
        return INHERITED;
    }
    let reads_vector =
        inst.operands.iter().filter(|it| !it.is_def()).filter_map(|it| it.as_reg()).any(|it| {
            match it.reg {
                Reg::None => false,
                Reg::Virtual(vreg) => bank(function, vreg).is_some_and(|bank| bank != Bank::Sgpr),
                Reg::Physical(name) => physical_bank(&function.words[name]) != Bank::Sgpr,
            }
        });
    match name {
        "V_READLANE_B32" | "V_READFIRSTLANE_B32" | "SI_RESTORE_S32_FROM_VGPR" => {
            (Nature::AlwaysUniform, "it reads one lane")
        }
        "SI_IF" | "SI_ELSE" | "SI_LOOP" | "SI_IF_BREAK" => {
            source("it changes the set of active lanes")
        }
        _ if ["_dpp", "MBCNT", "WRITELANE", "PERMLANE"].iter().any(|part| name.contains(part)) => {
            source("its result depends on the lane")
        }
        _ if reads_vector => source("it is a selected instruction that reads a vector register"),
        _ => INHERITED,
    }
}

fn may_be_private(function: &Function, load: &Instruction) -> bool {
    let of_pointer = || function.ty(load.operands.get(1)?)?.address_space();
    load.memory.is_empty()
        || load.memory.iter().any(|memory| {
            // A memory operand that names its pointer takes the address space from there.
            let space = memory.address_space.or_else(|| memory.pointer.and_then(|_| of_pointer()));
            matches!(space, None | Some(FLAT | PRIVATE))
        })
}

/// Whether AMDGPU has a physical register of this name, going by how the name starts.
pub fn is_register(name: &str) -> bool {
    const STARTS: &str = "vgpr sgpr exec scc vcc mode agpr m0 ttmp src_ flat_scr xnack sp_reg fp_reg \
                          pc_reg private_rsrc tba tma lds_direct asynccnt tensorcnt";
    STARTS.split(' ').any(|start| name.starts_with(start))
}

/// The bank of a physical register, named without its `$`.
pub fn physical_bank(name: &str) -> Bank {
    match name.get(..4) {
        Some("vgpr") => Bank::Vgpr,
        Some("agpr") => Bank::Agpr,
        _ => Bank::Sgpr,
    }
}

/// A virtual register's bank, or the one to which its class belongs.
pub fn bank(function: &Function, vreg: Vreg) -> Option<Bank> {
    let register = &function.registers[vreg];
    let class = match register.constraint {
        Constraint::Missing | Constraint::Generic => return None,
        Constraint::Bank(bank) => return Some(bank),
        Constraint::Class(class) => &function.words[class],
    };
    Some(match class.as_bytes() {
        [b'v', ..] | [b'a', b'v', ..] => Bank::Vgpr,
        [b'a', ..] => Bank::Agpr,
        _ if class == "sreg_1" || register.ty == Some(Llt::scalar(1)) => Bank::Vcc,
        _ => Bank::Sgpr,
    })
}

pub fn is_terminator(function: &Function, inst: &Instruction) -> bool {
    const STARTS: [&str; 7] =
        ["S_BRANCH", "S_CBRANCH", "S_ENDPGM", "S_SETPC", "SI_RETURN", "SI_TCRETURN", "SI_BR_"];
    if let Some(effects) = inst.opcode.effects() {
        return effects.contains(Effects::TERMINATES);
    }
    let name = function.opcode_name(inst.opcode);
    STARTS.iter().any(|start| name.starts_with(start))
        || name.ends_with("_term")
        || name.ends_with("_TERMINATOR")
}

struct Amdgpu<'a> {
    function: &'a Function,
    undefined: EntitySet<Vreg>,
    natures: SecondaryMap<Inst, Nature>,
}

impl Program for Amdgpu<'_> {
    type Block = Block;
    type Inst = Inst;
    type Value = Vreg;

    fn value_count(&self) -> usize {
        self.function.registers.len()
    }

    fn instructions(&self, block: Block) -> impl Iterator<Item = Inst> {
        self.function.blocks[block].insts.iter().copied()
    }

    fn operands(&self, inst: Inst) -> impl Iterator<Item = Vreg> {
        self.function.insts[inst].uses()
    }

    fn results(&self, inst: Inst) -> impl Iterator<Item = Vreg> {
        self.function.insts[inst].defs()
    }

    fn role(&self, inst: Inst) -> Role {
        let inst = &self.function.insts[inst];
        if !inst.opcode.is_phi() {
            return if is_terminator(self.function, inst) { Role::Terminator } else { Role::Plain };
        }
        let counts = |&value: &Vreg| {
            inst.opcode == Opcode::PHI
                || !(Some(value) == inst.vreg(0) || self.undefined.contains(value))
        };
        let mut values = inst.uses().filter(counts);
        let first = values.next();
        if values.all(|value| Some(value) == first) { Role::Plain } else { Role::Choice }
    }

    fn nature(&self, inst: Inst) -> Nature {
        self.natures[inst]
    }

    fn is_scalar(&self, value: Vreg) -> bool {
        bank(self.function, value) == Some(Bank::Sgpr)
    }
}
