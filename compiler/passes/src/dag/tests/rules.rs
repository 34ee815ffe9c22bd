//! Property tests: every rule of the combiner and the legalizers keeps the value.

use std::collections::{BTreeSet, HashSet};

use lowerlens_ir::dag::{BlockTrace, Dag, Int, Level, Op, Vt};

use super::evaluator::evaluate;
use super::example::Example;
use crate::dag::build::{ROUNDS_UP, prepare, reduction};
use crate::dag::combine::{Combiner, DEMANDED_RULES, TABLES};
use crate::dag::gpu::Gpu;
use crate::dag::graph::Graph;
use crate::dag::{lower, operations, types};

/// One formula a line, in the syntax of `example`.
const OPERATIONS: &str = "
    (add x y) (sub x y) (and x y) (or x y) (xor x y) (freeze x) (select p x y) (select_cc x y z x setlt)
    (mul x y)
    (mulhu x y)
    (mulhs x y)
    (uaddo x y) (uaddo.1 x y) (usubo x y) (usubo.1 x y) (uaddo.1 x 1) (uaddo.1 x -1)
    (saddo x y) (saddo.1 x y) (ssubo x y) (ssubo.1 x y)
    (uaddo_carry x y p) (uaddo_carry.1 x y p) (usubo_carry x y p) (usubo_carry.1 x y p)
    (umulo x y) (umulo.1 x y)
    (smulo x y) (smulo.1 x y)
    (saddsat x y) (ssubsat x y) (uaddsat x y) (usubsat x y)
    (sshlsat x y) (ushlsat x y)
    (smulfix x y 0:i32) (umulfix x y B/2:i32)
    (smulfixsat x y 0:i32) (umulfixsat x y B:i32)
    (smulfixsat x y B-1:i32) (umulfixsat x y 1:i32)
    (smulfixsat x y B/2:i32) (umulfixsat x y B/2:i32)
    (smulfixsat x y 1:i32) (umulfixsat x y B-1:i32)
    (shl x y) (srl x y) (sra x y)
    (shl x 1) (srl x 1) (sra x 1) (shl x B/2) (srl x B/2) (sra x B/2) (shl x B-1) (srl x B-1) (sra x B-1)
    (shl x (shl w:i32 6)) (shl x (and w:i32 31)) (sra x (and w:i32 31)) (srl x (or (and w:i32 31) 64)) (sra x (or w:i32 64))
    (rotl x y) (rotr x y) (rotl x 3)
    (fshl x y z) (fshr x y z) (fshl x y 5) (fshr x y 5)
    (smin x y) (smax x y) (umin x y) (umax x y) (smax x 0) (smin x -1) (umin x 9) (umax x -9) (smax x min)
    (smin (sign_extend:T h) (sign_extend:T k)) (umax (sign_extend:T h) (sign_extend:T k))
    (abs x) (abs (sign_extend:T h)) (abds x y) (abdu x y) (scmp:i8 x y) (ucmp:i32 x y) (scmp:i100 x y)
    (ctpop x) (parity x) (ctlz x) (cttz x) (ctlz_zero_undef x) (cttz_zero_undef x) (bitreverse x)
    (setcc x y seteq) (setcc x y setult) (setcc x y setge) (setcc x -1 setne) (setcc x 0 setlt) (setcc x -1 setgt)
    (setcc x 5 setule) (setcc x 5 setugt) (setcc x -7 setge) (setcc (zero_extend:T h) (zero_extend:T k) setlt)
    (zero_extend:D x) (sign_extend:D x) (truncate:H x) (truncate:T (any_extend:D x)) (sign_extend_inreg x type:H)
    (zero_extend:i256 x) (sign_extend:i256 x) (extract_element:T (build_pair:D x y) 1:i32) (build_pair:D x y)
    (AssertZext (zero_extend:T h) type:H) (AssertSext (sign_extend:T h) type:H)
    (store 64 x) (store 128 y) (zero_extend:D (load:T 64)) (sign_extend:D (load:T 128))
";

/// Wider ones never reach LLVM's DAG.
const UP_TO_64_BITS: &str = "
    (udiv x y) (urem x y)
    (sdiv x y) (srem x y)
    (udiv (zero_extend:T h) (zero_extend:T k))
    (sint_to_fp:f32 x) (uint_to_fp:f64 x) (fp_to_sint:T w:f32) (fp_to_uint:T w:f32)
    (fp_to_sint:T (sint_to_fp:f32 y)) (fp_to_uint:T (uint_to_fp:f32 y))
";

/// What `llc`'s IR passes rewrite, if the operands are narrow enough.
const PREPARED: &str = "
    (udiv x y)
    (urem x y)
    (sdiv x y)
    (srem x y)
    (mul x y)
    (udiv (zero_extend:T h) (zero_extend:T k))
    (srem (sign_extend:T h) (sign_extend:T k))
    (mul (zero_extend:T h) (zero_extend:T k))
    (mul (sign_extend:T h) (sign_extend:T k))
";

/// For the rules that only one type or one generation reaches. `T` is 16, 32 or 64 bits wide.
const PARTICULAR: &str = "
    (umul_lohi u:i32 w:i32) (umul_lohi.1 u:i64 w:i64) (smul_lohi.1 u:i32 w:i32)
    (uaddsat x y) (usubsat x y) (saddsat x y) (abds x y)
    (shl w:i128 0) (srl w:i128 128) (extract_vector_elt v:v2i32 w:i1) (extract_vector_elt v:v2i32 (and w:i8 1))
    (BUILD_VECTOR:v2i16 u:i24 w:i24) (insert_vector_elt v:v2i32 w:i48 1) (extract_vector_elt v:v2i32 (and w:i128 1))
    (AtomicSwap:i8 64 w:i8) (AtomicLoad:i8 64) (AtomicStore u:i8 128:i64) (AtomicSwap:T 192 x)
    (bitcast:i16 (select p (bitcast:bf16 u:i16) (load:bf16 64))) (store 128 (bitcast:bf16 w:i16))
    (fp_extend:f32 (bitcast:bf16 u:i16)) (fp_to_sint:i64 (bitcast:bf16 w:i16))
";

const ON_VECTORS: &str = "
    (add x y) (mul x y) (sra x y) (smin x y) (ctpop x) (uaddsat x y) (uaddo x y) (uaddo.1 x y) (udiv x y)
    (vselect (setcc x y setlt) x z) (select p x y) (zero_extend:D x) (sign_extend:D x) (truncate:H x)
    (extract_vector_elt x 0) (extract_vector_elt x w:i32) (insert_vector_elt x w:E 0) (insert_vector_elt x w:E v:i32)
    (store 64 x) (store 512 y) (load:T 64) (concat_vectors x y)
";

/// At least one for each rule of the combiner.
const COMBINES: &str = "
    (merge_values x y) (add x 0) (add 3 x) (sub x x) (umin x x) (or x -1) (sub x 3) (sub -1 x)
    (add (xor x -1) 1) (sub x (sub 0 y)) (or (and x y) x) (and y (or x y)) (xor (xor x y) x) (rotl x (or y min))
    (add (sub x y) y) (sub (add x y) x) (add x (sub 0 y)) (add (add x 3) 5) (umax (umax x 3) 9)
    (xor (xor x 3) y) (add (or (shl x 2) 1) y) (add (or (shl z 2) 1) 7) (add (shl x 2) (and y 3))
    (ptradd (ptradd x 3) 5) (ptradd y (add x 7)) (ptradd (ptradd z 9) y)
    (mul x 1) (mul x 8) (mul x -4) (mul (shl x 1) 7) (mul (add y 3) 5) (udiv x 4) (urem x 8)
    (sdiv x 4) (srem x 8) (sdiv (srl x 1) (srl y 1)) (srem (srl x 1) (srl y 1))
    (urem x 1) (srem x -1) (sdiv x -1) (udiv x -1) (urem x -1) (sdiv x min) (srem x min) (sdiv x -8) (srem x -4)
    (udiv x (shl 2 (and w:i32 3))) (urem x (shl 1 (and w:i32 3))) (sdiv/exact (shl x 2) 4)
    (sdiv/exact (mul (sign_extend:T h) -6) -6) (udiv/exact (mul (zero_extend:T h) 12) 12) (udiv p q:i1) (srem p q:i1)
    (sdiv x 3) (sdiv x 7) (sdiv x -7) (sdiv x -3) (srem x 6) (sdiv x max) (sdiv x -5)
    (udiv x 7) (udiv x 14) (urem x 10) (udiv x -3) (udiv (srl x 9) 7) (udiv x 641)
    (and (srl x B-1) 1) (and (any_extend:i64 w:i32) 4294967295) (or (zero_extend:T h) (zero_extend:T k))
    (and (any_extend:i64 w:i32) 255) (xor (add x (sra x B-1)) (sra x B-1)) (sub (xor y (sra y B-1)) (sra y B-1))
    (truncate:i16 (sign_extend_inreg w:i32 type:i7)) (and (srl (any_extend:D x) B-1) 1) (freeze (add y 1))
    (fshl (or x min) (or y 1) 3) (fshr (xor z min) (xor z 1) 3)
    (and (srl x 1) (srl y 1)) (fadd u:f32 (fneg w:f32)) (fsub u:f32 (fneg v:f32))
    (shl (shl x 1) 2) (srl (srl x B-1) 1) (sra (sra x B-1) 1) (shl (srl y 1) 1) (shl (sra y 2) 2) (shl (srl z 1) 2)
    (srl (shl x 1) 1) (srl (shl y 2) 1) (sra (shl z 1) 1) (shl (add x 3) 1) (shl (or y 3) 1) (shl (mul z 3) 1)
    (sra (xor (sra x 1) y) 2) (sra (srl x 1) y) (sra (sign_extend:T p) z) (srl (sra y z) B-1)
    (srl (mul (zero_extend:D x) (zero_extend:D y)) B) (sra (mul (sign_extend:D x) (sign_extend:D y)) B)
    (or (shl x 7) (srl y 25)) (or (srl z 3) (shl z 29))
    (bitcast:i64 (bitcast:v2i32 w:i64)) (zero_extend:D (zero_extend:T h)) (extract_element:T (build_pair:D x y) 1:i32)
    (truncate:H (any_extend:D (truncate:H x))) (zero_extend:D (truncate:H y)) (sign_extend:D (truncate:H z))
    (zero_extend:D (truncate:H (srl x B/2))) (sign_extend:D (truncate:H (sra x B/2))) (sign_extend:D (srl y 1))
    (sign_extend_inreg (sra x B-1) type:H) (sign_extend_inreg (any_extend:T h) type:H) (AssertZext (srl x B/2) type:H)
    (truncate:i16 (bitcast:i64 (BUILD_VECTOR u:i32 w:i32))) (truncate:i32 (bitcast:i64 v:v2i32))
    (truncate:i32 (srl (bitcast:i64 (BUILD_VECTOR u:i32 w:i32)) 32)) (truncate:i32 (extract_vector_elt v:v2i64 1))
    (truncate:H (shl x 3)) (truncate:H (mul y 5)) (srl (truncate:T (srl (build_pair:D x y) B)) 1)
    (bitcast:v2f32 (BUILD_VECTOR u:i32 w:i32)) (bitcast:v2i32 12345678901234:i64)
    (setcc x x setle) (select 1:i1 x y) (setcc 3 x setlt) (setcc x 7 setle) (setcc x 1 setult) (setcc x 0 setuge)
    (setcc x max setugt) (setcc x min setult) (setcc x max setlt) (setcc x min setlt) (setcc x -2 setugt)
    (setcc (add x 3) 5 seteq) (setcc (xor x 3) 5 setne) (setcc (sub x y) 0 seteq) (setcc (add z y) z seteq)
    (setcc (zero_extend:T p) 0 seteq) (setcc p 0 setne) (xor (setcc x y setult) -1) (select (xor p -1) x y)
    (setcc (sign_extend_inreg x type:H) -1 seteq) (setcc (sign_extend_inreg y type:H) max setne)
    (brcond (xor p q:i1)) (brcond (xor (setcc x y setlt) -1))
    (select p 1:i1 q:i1) (select p q:i1 0) (select p q:i1 1) (select p 0:i1 q:i1) (select p 1 0) (select p 0 -1)
    (select (setcc x y setlt) x y) (select (setcc x y setuge) y x)
    (extract_vector_elt (BUILD_VECTOR x y) 1) (concat_vectors (BUILD_VECTOR x y) (BUILD_VECTOR y z))
    (insert_vector_elt (insert_vector_elt undef:v2i32 u:i32 0) w:i32 1) (insert_vector_elt (BUILD_VECTOR x y) z 0)
    (extract_subvector:v2i32 (BUILD_VECTOR u:i32 v:i32 w:i32 u:i32) 2) (extract_subvector:v4i8 (bitcast:v16i8 v:v4i32) 8)
    (extract_vector_elt (extract_subvector:v2i32 v:v4i32 2) 1) (extract_vector_elt (vector_shuffle<3,0> v:v2i32 w:v2i32) 0)
    (extract_vector_elt (bitcast:v2i32 w:i64) 0) (extract_vector_elt (add v:v2i32 w:v2i32) 1)
    (vector_shuffle<3,0> (BUILD_VECTOR x y) (BUILD_VECTOR y z)) (vector_shuffle<1,1> (insert_vector_elt v:v2i32 w:i32 1) v:v2i32)
    (vector_shuffle<2,3,4,5> (concat_vectors u:v2i32 v:v2i32) (concat_vectors w:v2i32 v:v2i32))
    (concat_vectors (concat_vectors u:v2i32 v:v2i32) (concat_vectors v:v2i32 u:v2i32))
    (bitcast:i32 (concat_vectors (bitcast:v2i8 u:i16) (bitcast:v2i8 v:i16))) (zero_extend_vector_inreg:v2i64 (concat_vectors u:v2i32 v:v2i32))
    (mul (and x 255) (and y 65535)) (mul (sra x 45) (sra y 50)) (mul (sra x 12) (sra y 13))
    (AMDGPUISD::MUL_U24 (and u:i32 16777215) w:i32)
    (shl (zero_extend:i64 (srl w:i32 4)) 3) (shl x 40) (srl x 40) (sra x 40) (and x 255) (xor y 4294967296)
    (or x (zero_extend:T h)) (truncate:i8 (sra x 9)) (and (srl x 4) 4080) (and (srl y 8) 65280)
    (add (mul x y) z) (add (mul (zero_extend:T h) (zero_extend:T k)) z) (add z (mul (sign_extend:T h) (sign_extend:T k)))
    (smin (smin x y) z) (umax z (umax x y)) (add x (zero_extend:T (setcc y z setlt))) (sub x (sign_extend:T (setcc y z setult)))
    (select p (fneg u:f32) (fneg v:f32)) (fneg (fmul u:f32 w:f32))
    (and (shl (xor x y) 4) 15) (and (or x 240) 15) (and (xor y 241) 15) (and (xor z 15) 15) (truncate:H (and (sign_extend:D x) 3))
    (and (sra x 1) 3) (and (shl (srl x 1) 3) -8) (and (srl (shl y 1) 2) 1) (and (shl z 3) 255) (and (srl z 3) 255)
    (and (mul x y) 255) (and (add x (shl y 8)) 255) (and (sign_extend_inreg z type:H) 1)
    (truncate:i32 (srl (bitcast:i128 (BUILD_VECTOR u:i32 v:i32 w:i32 u:i32)) 40)) (shl (or x (shl y B-1)) 1) (or x (shl y B-1))
    (store 64 x) (load:T 64) (store 128 y) (load:i32 192) (store 256 (truncate:i8 w:i32)) (load:v4i8 128) (store 320 v:v4i8)
    (zero_extend:i32 (load:i8 64)) (sign_extend:i64 (load:i16 96)) (bitcast:f32 (load:v2i16 128)) (store 64 z)
    (store 64 x) (TokenFactor (load:T 512)) (TokenFactor (store 64 y)) (TokenFactor 0)
";

const GPUS: [&str; 3] = ["gfx942", "gfx600", "gfx1250"];

fn lines(table: &str) -> impl Iterator<Item = &str> {
    table.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Each formula meets some widths, and together they meet all. `DAG_ALL_WIDTHS=1` has each
/// meet all, which takes minutes.
fn widths(formula: usize, widest: u32, period: usize) -> impl Iterator<Item = u32> {
    let all = std::env::var_os("DAG_ALL_WIDTHS").is_some();
    let is_edge = |width| matches!(width, 1 | 16 | 32 | 64 | 128);
    (1..=widest).filter(move |&width| {
        all || is_edge(width) || (width as usize + formula).is_multiple_of(period)
    })
}

fn illegal_type(dag: &Dag, gpu: Gpu) -> Option<Vt> {
    let nodes = dag.nodes().filter(|(_, node)| !types::is_exempt(node.op));
    nodes.flat_map(|(_, node)| node.types.iter().copied()).find(|&vt| !gpu.is_legal(vt))
}

fn check_stages(formula: &str, vt: Vt, cpu: &str, rng: &mut fastrand::Rng) {
    let gpu = Gpu::named(cpu).unwrap();
    let example = Example::new(formula, vt, gpu);
    check_lowering(&example, &example.dag, gpu, &format!("{formula} at {vt} on {cpu}"), rng);
}

/// Checks that `built` does what `example` does: after the type legalizer alone, and then at every
/// stage of the whole pipeline.
fn check_lowering(
    example: &Example,
    built: &Dag,
    gpu: Gpu,
    context: &str,
    rng: &mut fastrand::Rng,
) {
    let mut declined = Vec::new();
    let block = BlockTrace { stages: vec![built.clone()], ..BlockTrace::default() };
    let mut stages = lower::run(block, gpu, &mut declined).stages;
    assert_eq!(declined, [""; 0], "{context}");
    stages[0] = crate::dag::legalize_types(built, gpu);
    for stage in [0, 2, 3] {
        assert_eq!(illegal_type(&stages[stage], gpu), None, "{context}:\n{}", stages[stage]);
    }
    let last = Graph::new(stages[3].clone(), gpu);
    let left = stages[3]
        .nodes()
        .find(|(id, _)| operations::lower(last.val(*id), Level::AfterOperations).is_some());
    assert_eq!(left, None, "{context}:\n{}", stages[3]);
    for (inputs, expected) in example.samples(4, rng) {
        for (stage, dag) in stages.iter().enumerate() {
            let effect = evaluate(dag, &inputs);
            assert!(
                effect.refines(&expected),
                "{context}, stage {stage}\n{dag}{inputs:?}\n{effect:?}\n{expected:?}"
            );
        }
    }
}

fn check_table(table: &str, widest: u32) {
    let mut rng = fastrand::Rng::with_seed(7);
    for (index, formula) in lines(table).enumerate() {
        for width in widths(index, widest, 29) {
            check_stages(formula, Vt::int(width), GPUS[(index + width as usize) % 3], &mut rng);
        }
    }
}

#[test]
fn legalizing_keeps_the_value_and_leaves_legal_types() {
    check_table(OPERATIONS, 256);
}

#[test]
fn divisions_and_conversions_keep_the_value() {
    check_table(UP_TO_64_BITS, 64);
    let mut rng = fastrand::Rng::with_seed(8);
    (1..=16).for_each(|at| {
        check_stages("(bswap x)", Vt::int(16 * at), GPUS[at as usize % 3], &mut rng)
    });
}

/// A formula's one operation, and the graph in which `prepare` has replaced it.
fn prepared(formula: &str, vt: Vt, gpu: Gpu) -> Option<(Example, Dag, &'static str)> {
    let example = Example::new(formula, vt, gpu);
    let g = Graph::new(example.dag.clone(), gpu);
    let op = Op::named(formula[1..].split(' ').next().unwrap());
    let old = g.val(example.dag.nodes().find(|(_, node)| node.op == op).unwrap().0);
    let (new, how) = prepare(op, old.arg(0), old.arg(1))?;
    g.edit().replace_uses(old.value, new.value);
    Some((example, g.into_dag(), how))
}

#[test]
fn what_is_rewritten_before_the_dag_keeps_the_value() {
    let (mut rng, mut ways) = (fastrand::Rng::with_seed(12), BTreeSet::new());
    for (index, formula) in lines(PREPARED).enumerate() {
        let scalars = widths(index, 64, 7).chain([23, 24]).map(Vt::int);
        for (at, vt) in scalars.chain(["v2i8", "v3i32"].map(Vt::parse)).enumerate() {
            let gpu = Gpu::named(GPUS[(index + at) % 3]).unwrap();
            let Some((mut example, dag, how)) = prepared(formula, vt, gpu) else { continue };
            ways.insert(how);
            let context = format!("{formula} at {vt}: it {how}");
            for (inputs, expected) in example.samples(40, &mut rng) {
                let dividend = inputs.values().next().unwrap()[0].as_ref().unwrap();
                let may_differ = how == ROUNDS_UP && dividend.magnitude().bit(23);
                let holds = evaluate(&dag, &inputs).refines(&expected);
                assert!(holds || may_differ, "{context}\n{dag}{inputs:?}");
            }
            example.dag = dag;
            check_lowering(&example, &example.dag, gpu, &context, &mut rng);
        }
    }
    assert_eq!(ways.len(), 5, "{ways:#?}");
}

/// The one rewrite that does not keep the value. The model shows what LLVM does, and says so.
#[test]
fn llvms_division_of_24_bits_can_round_up() {
    let gpu = Gpu::named("gfx942").unwrap();
    let (example, dag, how) = prepared("(udiv x y)", Vt::int(24), gpu).unwrap();
    let input =
        |(name, value)| (format!("Register %{name}.i24.0"), vec![Some(Int::new(32, value))]);
    let inputs = [("x", 16_776_398), ("y", 16_776_399)].map(input).into();
    assert!(!evaluate(&dag, &inputs).refines(&evaluate(&example.dag, &inputs)));
    assert_eq!(how, ROUNDS_UP);
}

#[test]
fn rules_for_particular_types_keep_the_value() {
    let mut rng = fastrand::Rng::with_seed(14);
    for (formula, cpu) in lines(PARTICULAR).flat_map(|formula| GPUS.map(|cpu| (formula, cpu))) {
        for width in [16, 32, 64] {
            check_stages(formula, Vt::int(width), cpu, &mut rng);
        }
    }
}

#[test]
fn a_reduction_takes_in_every_lane() {
    let (gpu, mut rng) = (Gpu::named("gfx942").unwrap(), fastrand::Rng::with_seed(13));
    for (op, vt) in [(Op::Add, "v4i32"), (Op::Smin, "v8i8"), (Op::Mul, "v3i48"), (Op::Or, "v1i7")] {
        let vt = Vt::parse(vt);
        let lanes = (0..vt.lane_count()).map(|at| format!("(extract_vector_elt x {at})"));
        let formula = lanes.reduce(|all, lane| format!("({op} {all} {lane})")).unwrap();
        let example = Example::new(&format!("(freeze {formula})"), vt, gpu);
        let g = Graph::new(example.dag.clone(), gpu);
        let find = |op| g.val(example.dag.nodes().find(|(_, node)| node.op == op).unwrap().0);
        let new = reduction(op, find(Op::ExtractVectorElt).arg(0));
        g.edit().replace_uses(find(Op::Freeze).value, new.value);
        check_lowering(&example, &g.dag(), gpu, &formula, &mut rng);
    }
}

#[test]
fn vectors_keep_the_value_and_become_legal() {
    let mut rng = fastrand::Rng::with_seed(9);
    for formula in lines(ON_VECTORS) {
        for (at, vt) in
            ["v1i32", "v2i8", "v3i8", "v4i8", "v3i16", "v2i24", "v3i48", "v5i64", "v4i16"]
                .into_iter()
                .enumerate()
        {
            check_stages(formula, Vt::parse(vt), GPUS[at % 3], &mut rng);
        }
    }
    for cast in [
        "(bitcast:v3i32 w:i96)",
        "(bitcast:i96 w:v3i32)",
        "(bitcast:v4i8 w:i32)",
        "(bitcast:i48 w:v3i16)",
        "(bitcast:v8i32 w:i256)",
        "(bitcast:i256 w:v8i32)",
        "(bitcast:v6i8 w:v3i16)",
        "(add w:v2i128 v:v2i128)",
        "(store 64 w:v3i5) (load:v3i5 64) (load:v4i1 128)",
        "(store 64 w:v2i4) (store 128 w:v12i1) (load:v6i3 256)",
    ] {
        GPUS.iter().for_each(|cpu| check_stages(cast, Vt::I32, cpu, &mut rng));
    }
}

#[test]
fn the_combiner_keeps_the_value_and_ends() {
    let mut rng = fastrand::Rng::with_seed(10);
    for (index, formula) in lines(COMBINES).enumerate() {
        // Wider divisions never reach the DAG.
        let widest = if formula.contains("div") || formula.contains("rem") { 64 } else { 256 };
        for width in widths(index, widest, widest as usize / 2 - 1).filter(|&width| width > 3) {
            check_stages(formula, Vt::int(width), GPUS[(index + width as usize) % 3], &mut rng);
        }
    }
}

/// Applies each rule by itself, so that none hides behind an earlier one.
#[test]
fn every_combine_keeps_the_value_and_has_an_example() {
    let (gpu, mut rng) = (Gpu::named("gfx942").unwrap(), fastrand::Rng::with_seed(11));
    // Two rules can have the same words, but not the same opcodes as well.
    let rules = TABLES.into_iter().flatten().map(|rule| (rule.text, rule.ops));
    let searches = DEMANDED_RULES.iter().map(|rule| (rule.1, &[][..]));
    let mut unproven: HashSet<_> = rules.chain(searches).collect();
    for (index, formula) in lines(COMBINES).enumerate() {
        for width in widths(index, 256, 61) {
            let example = Example::new(formula, Vt::int(width), gpu);
            let samples = example.samples(5, &mut rng);
            let (g, mut is_spent) = (Graph::new(example.dag.clone(), gpu), false);
            let mut checked = HashSet::new();
            let levels = [Level::BeforeTypes, Level::AfterTypes, Level::AfterOperations];
            let nodes = example.dag.nodes().filter(|(_, node)| !node.is_leaf());
            for ((id, node), level) in nodes.flat_map(|node| levels.map(|level| (node, level))) {
                for rule in TABLES.into_iter().flatten().filter(|rule| rule.ops.contains(&node.op))
                {
                    if g.dag().created() != example.dag.created() || is_spent {
                        (*g.edit(), is_spent) = (example.dag.clone(), false);
                    }
                    let Some(rewrite) = Combiner::new(&g, level).attempt(rule, g.val(id)) else {
                        continue;
                    };
                    is_spent = true;
                    // A rule that no level holds back has been checked at the first.
                    if !checked.insert((id, rewrite.text, rewrite.values[0].1.value)) {
                        continue;
                    }
                    rewrite
                        .values
                        .iter()
                        .for_each(|(old, new)| g.edit().replace_uses(old.value, new.value));
                    for (inputs, expected) in &samples {
                        let (dag, text) = (g.dag(), rewrite.text);
                        let holds = evaluate(&dag, inputs).refines(expected);
                        assert!(
                            holds,
                            "{text}: t{} at i{width} in\n{}gave\n{dag}{inputs:?}",
                            node.number, example.dag
                        );
                        if expected.is_defined() {
                            unproven.remove(&(rule.text, rule.ops));
                            unproven.remove(&(text, &[]));
                        }
                    }
                }
            }
        }
    }
    assert!(unproven.is_empty(), "no example for {unproven:#?}");
}
