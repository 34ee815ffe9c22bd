//! What each generic opcode demands of its types, beyond its signature.

use crate::mir::{Function, Instruction, Llt, OpaqueKind, Opcode, OperandKind};

/// The first demand that an instruction does not meet.
pub(super) struct Fault {
    /// The operand to blame, or else the opcode.
    pub operand: Option<usize>,
    /// Continues a sentence that starts with the opcode.
    pub demand: &'static str,
}

type Checked = Result<(), Fault>;

fn need(holds: bool, operand: usize, demand: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(Fault { operand: Some(operand), demand }) }
}

fn need_overall(holds: bool, demand: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(Fault { operand: None, demand }) }
}

/// Whether two widths are in `relation`. Only the target knows a pointer's, so those pass.
fn widths(a: Llt, b: Llt, relation: impl Fn(u64, u64) -> bool) -> bool {
    a.bits().zip(b.bits()).is_none_or(|(a, b)| relation(a, b))
}

/// The operands of `inst` are known to fit its signature.
pub(super) fn check(function: &Function, inst: &Instruction) -> Checked {
    let checker = Checker { function, inst };
    checker.constants()?;
    checker.casts()?;
    checker.arithmetic()?;
    checker.pieces()?;
    checker.vectors()?;
    checker.memory()
}

struct Checker<'a> {
    function: &'a Function,
    inst: &'a Instruction,
}

impl Checker<'_> {
    fn ty(&self, operand: usize) -> Result<Llt, Fault> {
        let ty = self.function.ty(&self.inst.operands[operand]);
        ty.ok_or(Fault { operand: Some(operand), demand: "needs a register with a type here" })
    }

    fn immediate(&self, operand: usize) -> Result<i64, Fault> {
        let value = self.inst.operands[operand].immediate();
        value.ok_or(Fault { operand: Some(operand), demand: "needs an immediate here" })
    }

    fn same_lanes(&self, a: usize, b: usize) -> Checked {
        let holds = self.ty(a)?.has_lanes_of(self.ty(b)?);
        need(holds, b, "needs as many lanes here as its result has")
    }

    fn pointer(&self, operand: usize) -> Checked {
        need(self.ty(operand)?.is_pointer(), operand, "needs a pointer here")
    }

    fn scalar(&self, operand: usize) -> Checked {
        need(self.ty(operand)?.is_scalar(), operand, "needs a scalar here")
    }

    fn vector(&self, operand: usize) -> Checked {
        need(self.ty(operand)?.is_vector(), operand, "needs a vector here")
    }

    /// The one type of the operands in `range`.
    fn common_type(&self, range: std::ops::Range<usize>) -> Result<Llt, Fault> {
        let ty = self.ty(range.start)?;
        for operand in range {
            need(
                self.ty(operand)? == ty,
                operand,
                "needs the type of the operand before this one",
            )?;
        }
        Ok(ty)
    }

    fn constants(&self) -> Checked {
        let bits = match (self.inst.opcode, self.inst.operands.get(1).map(|it| it.kind)) {
            (
                Opcode::G_CONSTANT,
                Some(OperandKind::Integer { bits, .. } | OperandKind::WideInteger { bits, .. }),
            )
            | (Opcode::G_FCONSTANT, Some(OperandKind::Float { bits, .. })) => bits,
            (Opcode::G_CONSTANT, _) => {
                return need(false, 1, "needs a typed integer such as `i32 1`");
            }
            (Opcode::G_FCONSTANT, _) => {
                return need(false, 1, "needs a typed number such as `float 1.0`");
            }
            _ => return Ok(()),
        };
        need(!self.ty(0)?.is_vector(), 0, "cannot make a vector; use `G_BUILD_VECTOR`")?;
        let fits = widths(self.ty(0)?, Llt::scalar(bits), |a, b| a == b);
        need(fits, 1, "needs a constant as wide as its result")
    }

    fn casts(&self) -> Checked {
        use Opcode::*;
        let types = || Ok((self.ty(0)?, self.ty(1)?));
        match self.inst.opcode {
            G_BITCAST => {
                let (to, from) = types()?;
                need(to.is_pointer() == from.is_pointer(), 1, "cannot cast to or from a pointer")?;
                let fits = widths(to, from, |a, b| a == b) && to.scalable == from.scalable;
                need(fits, 1, "needs an operand as wide as its result")?;
                need(to != from, 1, "must change the type; use `COPY`")
            }
            opcode @ (G_INTTOPTR | G_PTRTOINT | G_ADDRSPACE_CAST) => {
                let (to, from) = types()?;
                self.same_lanes(0, 1)?;
                for (operand, ty, integer) in [(0, to, G_PTRTOINT), (1, from, G_INTTOPTR)] {
                    let demand = if opcode == integer {
                        "needs an integer here"
                    } else {
                        "needs a pointer here"
                    };
                    need(ty.holds_pointers() != (opcode == integer), operand, demand)?;
                }
                need(to.element != from.element, 0, "must change the address space")
            }
            opcode @ (G_SEXT | G_ZEXT | G_ANYEXT | G_FPEXT | G_TRUNC | G_FPTRUNC
            | G_TRUNC_SSAT_S | G_TRUNC_SSAT_U | G_TRUNC_USAT_U) => {
                let (to, from) = types()?;
                need_overall(
                    !to.holds_pointers() && !from.holds_pointers(),
                    "cannot resize a pointer",
                )?;
                self.same_lanes(0, 1)?;
                if matches!(opcode, G_SEXT | G_ZEXT | G_ANYEXT | G_FPEXT) {
                    need(widths(to, from, |a, b| a > b), 0, "needs a result wider than its operand")
                } else {
                    need(
                        widths(to, from, |a, b| a < b),
                        0,
                        "needs a result narrower than its operand",
                    )
                }
            }
            G_SEXT_INREG | G_ASSERT_SEXT | G_ASSERT_ZEXT => {
                let (bits, width) = (self.immediate(2)?, self.ty(1)?.element_type().bits());
                let fits = bits >= 1 && width.is_none_or(|width| (bits as u64) < width);
                need(fits, 2, "needs a width of at least 1, and below its operand's")
            }
            G_ASSERT_ALIGN => need(self.immediate(2)? >= 1, 2, "needs an alignment of at least 1"),
            G_LROUND | G_LLROUND => {
                let (to, from) = types()?;
                need_overall(!to.is_pointer() && !from.is_pointer(), "cannot round a pointer")?;
                self.same_lanes(0, 1)
            }
            _ => Ok(()),
        }
    }

    fn arithmetic(&self) -> Checked {
        use Opcode::*;
        match self.inst.opcode {
            G_PTR_ADD | G_PTRMASK => {
                need(self.ty(1)?.holds_pointers(), 1, "needs a pointer here")?;
                need(!self.ty(2)?.holds_pointers(), 2, "needs an integer here")?;
                if self.inst.opcode == G_PTRMASK { self.same_lanes(0, 2) } else { Ok(()) }
            }
            G_SELECT if self.ty(1)?.is_vector() => self.same_lanes(0, 1),
            G_ICMP | G_FCMP => self.same_lanes(0, 2),
            G_SCMP | G_UCMP => {
                need(!self.ty(1)?.holds_pointers(), 1, "cannot compare pointers")?;
                let wide = self.ty(0)?.element_type().bits().is_some_and(|bits| bits >= 2);
                need(wide, 0, "needs an integer result of at least 2 bits")?;
                self.same_lanes(0, 1)
            }
            G_SHL | G_LSHR | G_ASHR | G_ROTL | G_ROTR => {
                let alike = self.ty(1)?.is_vector() == self.ty(2)?.is_vector();
                need(alike, 2, "needs all scalars or all vectors")
            }
            G_SBFX | G_UBFX => need(!self.ty(0)?.is_vector(), 0, "cannot take vectors"),
            G_IS_FPCLASS => {
                self.same_lanes(0, 1)?;
                need((0..1024).contains(&self.immediate(2)?), 2, "needs a class mask below 1024")
            }
            G_PHI => {
                let ty = self.ty(0)?;
                let mut values = (1..self.inst.operands.len())
                    .filter(|&it| self.inst.operands[it].as_reg().is_some());
                values.try_for_each(|value| {
                    need(self.ty(value)? == ty, value, "needs its result's type here")
                })
            }
            G_BRJT => {
                self.pointer(0)?;
                let is_table = matches!(self.inst.operands[1].kind, OperandKind::Slot { .. });
                need(is_table, 1, "needs a jump table here")?;
                self.scalar(2)
            }
            G_JUMP_TABLE | G_DYN_STACKALLOC => self.pointer(0),
            _ => Ok(()),
        }
    }

    /// The opcodes that split and join values.
    fn pieces(&self) -> Checked {
        use Opcode::*;
        let count = self.inst.explicit().len();
        let adds_up = |whole, part, parts: usize| {
            let fits = widths(whole, part, |whole, part| whole == part * parts as u64);
            need_overall(fits, "needs parts that add up to the whole")
        };
        match self.inst.opcode {
            G_MERGE_VALUES => {
                let (whole, part) = (self.ty(0)?, self.common_type(1..count)?);
                let message = "cannot take vectors; use `G_BUILD_VECTOR` or `G_CONCAT_VECTORS`";
                need_overall(!whole.is_vector() && !part.is_vector(), message)?;
                adds_up(whole, part, count - 1)
            }
            G_UNMERGE_VALUES if count >= 2 => {
                let (part, whole) = (self.common_type(0..count - 1)?, self.ty(count - 1)?);
                let splits =
                    whole.is_vector() && (whole.element == part.element || whole.holds_pointers());
                need(
                    !part.is_vector() || splits,
                    count - 1,
                    "needs a vector of its results' elements",
                )?;
                adds_up(whole, part, count - 1)
            }
            opcode @ (G_BUILD_VECTOR | G_BUILD_VECTOR_TRUNC) => {
                let (whole, part) = (self.ty(0)?, self.common_type(1..count)?);
                self.vector(0)?;
                need(!part.is_vector(), 1, "cannot take vectors; use `G_CONCAT_VECTORS`")?;
                if opcode == G_BUILD_VECTOR_TRUNC {
                    let narrows = widths(part, whole.element_type(), |a, b| a > b);
                    return need(narrows, 1, "needs operands wider than its result's elements");
                }
                need(part == whole.element_type(), 1, "needs its result's element type here")?;
                need_overall(
                    usize::from(whole.lanes) == count - 1,
                    "needs one operand for each lane",
                )
            }
            G_CONCAT_VECTORS => {
                let (whole, part) = (self.ty(0)?, self.common_type(1..count)?);
                self.vector(0)?;
                self.vector(1)?;
                need_overall(count > 2, "needs at least two operands")?;
                let lanes = usize::from(part.lanes) * (count - 1);
                need_overall(
                    usize::from(whole.lanes) == lanes,
                    "needs operands whose lanes add up to its result's",
                )
            }
            opcode @ (G_EXTRACT | G_INSERT) => {
                let (part, whole, at) = if opcode == G_EXTRACT { (0, 1, 2) } else { (2, 0, 3) };
                let (offset, part_type, whole) =
                    (self.immediate(at)?, self.ty(part)?, self.ty(whole)?);
                need(
                    widths(part_type, whole, |a, b| a < b),
                    part,
                    "needs a part narrower than the whole",
                )?;
                let inside = |part: u64, whole| offset < 0 || part + offset as u64 <= whole;
                need(widths(part_type, whole, inside), at, "reaches past the end of the register")
            }
            _ => Ok(()),
        }
    }

    fn vectors(&self) -> Checked {
        use Opcode::*;
        match self.inst.opcode {
            G_EXTRACT_VECTOR_ELT => {
                need(!self.ty(0)?.is_vector(), 0, "gives one element, not a vector")?;
                self.vector(1)
            }
            G_INSERT_VECTOR_ELT => {
                self.vector(0)?;
                need(!self.ty(2)?.is_vector(), 2, "takes one element, not a vector")
            }
            G_SPLAT_VECTOR | G_STEP_VECTOR => {
                need(self.ty(0)?.scalable, 0, "makes only scalable vectors")
            }
            opcode @ (G_EXTRACT_SUBVECTOR | G_INSERT_SUBVECTOR) => {
                let (part, whole, at) =
                    if opcode == G_EXTRACT_SUBVECTOR { (0, 1, 2) } else { (2, 0, 3) };
                self.vector(part)?;
                self.vector(whole)?;
                let (lane, part, whole) = (self.immediate(at)?, self.ty(part)?, self.ty(whole)?);
                need_overall(part.element == whole.element, "needs vectors of one element type")?;
                need(
                    lane % i64::from(part.lanes) == 0,
                    at,
                    "needs a multiple of the subvector's lanes",
                )
            }
            G_SHUFFLE_VECTOR => self.shuffle(),
            G_VECREDUCE_SEQ_FADD | G_VECREDUCE_SEQ_FMUL => {
                self.scalar(0)?;
                self.scalar(1)?;
                self.vector(2)
            }
            opcode if self.function.opcode_name(opcode).starts_with("G_VECREDUCE") => {
                self.scalar(0)
            }
            _ => Ok(()),
        }
    }

    fn shuffle(&self) -> Checked {
        let OperandKind::Opaque(OpaqueKind::ShuffleMask, mask) = self.inst.operands[3].kind else {
            return need(false, 3, "needs `shufflemask(...)` here");
        };
        let (to, from) = (self.ty(0)?, self.ty(1)?);
        self.vector(0)?;
        self.vector(1)?;
        need(to.element == from.element, 1, "needs its result's element type here")?;
        let lanes = self.function.words[mask].split(['(', ',', ')']).skip(1).map(str::trim);
        let lanes: Vec<_> = lanes.filter(|lane| !lane.is_empty()).collect();
        need(
            lanes.len() == usize::from(to.lanes),
            3,
            "needs one index for each lane of its result",
        )?;
        let limit = 2 * i64::from(from.lanes);
        let inside = lanes
            .iter()
            .all(|lane| lane.parse().is_ok_and(|it: i64| it < limit) || *lane == "undef");
        need(inside, 3, "has an index past the lanes of its operands")
    }

    fn memory(&self) -> Checked {
        use Opcode::*;
        match self.inst.opcode {
            opcode @ (G_LOAD | G_STORE | G_SEXTLOAD | G_ZEXTLOAD) => {
                self.pointer(1)?;
                let [memory] = &self.inst.memory[..] else {
                    return need_overall(
                        false,
                        "needs one memory operand, such as `:: (load (s32))`",
                    );
                };
                let Some(accessed) = memory.ty.filter(|ty| !ty.scalable) else { return Ok(()) };
                if matches!(opcode, G_SEXTLOAD | G_ZEXTLOAD) {
                    need(
                        widths(accessed, self.ty(0)?, |a, b| a < b),
                        0,
                        "needs a result wider than the access",
                    )
                } else {
                    let fits = widths(accessed, self.ty(0)?, |a, b| a.div_ceil(8) <= b.div_ceil(8));
                    need(fits, 0, "needs a value at least as wide as the access")
                }
            }
            G_MEMCPY | G_MEMMOVE | G_MEMCPY_INLINE => {
                need_overall(
                    self.inst.memory.len() == 2,
                    "needs a store and a load as memory operands",
                )?;
                self.pointer(0)?;
                self.pointer(1)
            }
            G_MEMSET | G_BZERO => {
                need_overall(self.inst.memory.len() == 1, "needs one memory operand, a store")?;
                self.pointer(0)
            }
            G_PREFETCH => self.pointer(0),
            _ => Ok(()),
        }
    }
}
