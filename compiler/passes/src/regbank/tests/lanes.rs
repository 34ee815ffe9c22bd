//! Evaluates straight-line integer MIR over a few lanes, and holds each bank to its promise.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use lowerlens_ir::mir::{
    self, Bank, Function, Instruction, Llt, Opcode, OperandKind, Reg, Vreg, amdgpu,
};

use crate::regbank::gpu::bits;

pub const LANES: usize = 4;

pub type Wave = [u128; LANES];

/// What undefined bits hold, so that code which relies on them goes wrong.
const JUNK: u128 = 0xdead_beef_f00d_face_b55a_d6e7_9b3d_c7a6;

fn low(value: u128, width: u32) -> u128 {
    value & u128::MAX.checked_shr(128 - width).unwrap_or(0)
}

fn signed(value: u128, width: u32) -> i128 {
    (value as i128).checked_shl(128 - width).map_or(0, |it| it >> (128 - width))
}

/// Runs `function` on the physical registers, and returns them as it leaves them.
pub fn evaluate(
    function: &Function,
    mut physical: BTreeMap<String, Wave>,
) -> BTreeMap<String, Wave> {
    let mut values = SecondaryMap::<Vreg, Option<Wave>>::new();
    for (_, inst) in function.instructions() {
        let inst = &function.insts[inst];
        let (results, inputs) = inst.explicit().split_at(inst.result_count());
        let inputs = inputs.iter().filter_map(|input| match input.kind {
            OperandKind::Reg(register) => Some(match register.reg {
                Reg::Virtual(vreg) => (
                    values[vreg].unwrap_or_else(|| undefined(function, vreg)),
                    bits(function.ty(input)?),
                ),
                Reg::Physical(name) => (physical[&function.words[name]], 128),
                Reg::None => return None,
            }),
            OperandKind::Integer { value, .. } | OperandKind::Immediate(value) => {
                Some(([value as u128; LANES], 64))
            }
            _ => None,
        });
        let inputs: Vec<_> = inputs.collect();
        check_banks(function, inst);
        let lanes: [_; LANES] = std::array::from_fn(|lane| {
            let inputs: Vec<_> = inputs.iter().map(|&(wave, width)| (wave[lane], width)).collect();
            compute(function, inst, &inputs)
        });
        for (position, result) in results.iter().enumerate() {
            let width = function.ty(result).map_or(128, bits);
            let wave = std::array::from_fn(|lane| low(lanes[lane][position], width));
            match result.as_reg().unwrap().reg {
                Reg::Virtual(vreg) => {
                    let is_scalar = amdgpu::bank(function, vreg) == Some(Bank::Sgpr);
                    assert!(!is_scalar || wave == [wave[0]; LANES], "the lanes of an SGPR differ");
                    values[vreg] = Some(wave);
                }
                Reg::Physical(name) => _ = physical.insert(function.words[name].into(), wave),
                Reg::None => {}
            }
        }
    }
    physical
}

fn undefined(function: &Function, vreg: Vreg) -> ! {
    panic!("{} is used too early in\n{}", function.register_name(vreg), mir::print(function).text)
}

/// The scalar unit reads only SGPRs. Only two opcodes bring a value there from the vector unit.
fn check_banks(function: &Function, inst: &Instruction) {
    let is_scalar = |vreg| amdgpu::bank(function, vreg) == Some(Bank::Sgpr);
    let crosses =
        matches!(inst.opcode, Opcode::G_AMDGPU_READANYLANE | Opcode::G_AMDGPU_COPY_SCC_VCC);
    assert!(
        crosses || !inst.defs().any(is_scalar) || inst.uses().all(is_scalar),
        "{inst:?} mixes banks"
    );
}

/// One lane's results, from its inputs and their widths.
fn compute(function: &Function, inst: &Instruction, inputs: &[(u128, u32)]) -> Vec<u128> {
    use Opcode::*;
    let ty = function.ty(&inst.operands[0]).unwrap_or(Llt::scalar(128));
    let (width, element) = (bits(ty), bits(ty.element_type()));
    let input = |index: usize| inputs[index].0;
    let join = |parts: &mut dyn Iterator<Item = u128>, width: u32| {
        (0..).zip(parts).fold(0, |whole, (index, part)| whole | low(part, width) << (index * width))
    };
    match inst.opcode {
        G_UNMERGE_VALUES => {
            (0..inputs[0].1 / width).map(|index| input(0) >> (index * width)).collect()
        }
        G_UADDO | G_UADDE => {
            let sum = inputs.iter().map(|(value, _)| value).sum::<u128>();
            vec![sum, sum >> width]
        }
        Target(name) if &function.words[name] == "G_AMDGPU_MAD_U64_U32" => {
            let sum = input(0) * input(1) + input(2);
            vec![sum, sum >> width]
        }
        G_MERGE_VALUES | G_BUILD_VECTOR | G_BUILD_VECTOR_TRUNC | G_CONCAT_VECTORS => {
            vec![join(&mut inputs.iter().map(|it| it.0), width / inputs.len() as u32)]
        }
        G_SELECT => vec![if input(0) != 0 { input(1) } else { input(2) }],
        COPY
        | G_BITCAST
        | G_CONSTANT
        | G_FREEZE
        | G_AMDGPU_READANYLANE
        | G_AMDGPU_COPY_SCC_VCC
        | G_AMDGPU_COPY_VCC_SCC => vec![input(0)],
        G_EXTRACT_VECTOR_ELT => vec![input(0) >> (input(1) as u32 * width)],
        G_INSERT_VECTOR_ELT => {
            let at = input(2) as u32 * element;
            vec![input(0) & !(low(u128::MAX, element) << at) | input(1) << at]
        }
        _ if ty.is_vector() => {
            let mut elements = (0..u32::from(ty.lanes)).map(|index| {
                let part =
                    |&(value, _): &(u128, u32)| (low(value >> (index * element), element), element);
                scalar(function, inst, &inputs.iter().map(part).collect::<Vec<_>>(), element)
            });
            vec![join(&mut elements, element)]
        }
        _ => vec![scalar(function, inst, inputs, width)],
    }
}

fn scalar(function: &Function, inst: &Instruction, inputs: &[(u128, u32)], width: u32) -> u128 {
    let input = |index: usize| inputs.get(index).copied().unwrap_or((0, 1));
    let [(a, from), (b, b_width), (c, _)] = [0, 1, 2].map(input);
    let (signed_a, signed_b) = (signed(a, from), signed(b, b_width));
    // The hardware looks only at the low bits of an amount.
    let amount = b as u32 % width;
    let name = function.opcode_name(inst.opcode);
    match name {
        "G_IMPLICIT_DEF" => JUNK,
        "G_ANYEXT" => a | JUNK << from,
        "G_TRUNC" | "G_ZEXT" => a,
        "G_SEXT" => signed_a as u128,
        "G_SEXT_INREG" => signed(a, b as u32) as u128,
        "G_ADD" => a + b,
        "G_SUB" => a.wrapping_sub(b),
        "G_MUL" => a * b,
        "G_UMULH" => (a * b) >> width,
        "G_AND" => a & b,
        "G_OR" => a | b,
        "G_XOR" => a ^ b,
        "G_SHL" => a << amount,
        "G_LSHR" => a >> amount,
        "G_ASHR" => (signed_a >> amount) as u128,
        "G_UMIN" => a.min(b),
        "G_UMAX" => a.max(b),
        "G_SMIN" => signed_a.min(signed_b) as u128,
        "G_SMAX" => signed_a.max(signed_b) as u128,
        "G_ABS" => signed_a.unsigned_abs(),
        "G_UADDSAT" => (a + b).min(low(u128::MAX, width)),
        "G_BSWAP" => a.swap_bytes() >> (128 - width),
        "G_CTPOP" => a.count_ones().into(),
        "G_AMDGPU_FFBH_U32" | "G_AMDGPU_FFBL_B32" if a == 0 => u128::MAX,
        "G_AMDGPU_FFBH_U32" => (a.leading_zeros() + from - 128).into(),
        "G_AMDGPU_FFBL_B32" => a.trailing_zeros().into(),
        "G_UBFX" => low(a >> b, c as u32),
        "G_SBFX" => signed(a >> b, c as u32) as u128,
        "S_BFE_U32" | "S_BFE_U64" => low(a >> (b & 63), (b >> 16) as u32),
        "S_BFE_I32" | "S_BFE_I64" => signed(a >> (b & 63), (b >> 16) as u32) as u128,
        "G_ICMP" => {
            let OperandKind::Predicate { name, .. } = inst.operands[1].kind else {
                panic!("no predicate")
            };
            u128::from(match &function.words[name] {
                "eq" => a == b,
                "ne" => a != b,
                "ult" => a < b,
                _ => signed_a < signed_b,
            })
        }
        _ => panic!("cannot evaluate {name}"),
    }
}
