use lowerlens_ir::ll::{Module, Scope, print_module};

use super::generator::{self, BUFFER_ALIGN, INPUT_BYTES, OUTPUT_BYTES};
use super::*;
use crate::testing::read;
use crate::{rewrite, sroa};

/// The bits that `body` returns as `ty`, highest first, in the byte order `e` or `E`.
fn run(order: char, ty: &str, body: &str) -> Result<String, Trap> {
    let module = read(&format!("target datalayout = \"{order}\"\ndefine {ty} @f() {{\n{body}\n}}"));
    let layout = &module.target().layout;
    let function = module.functions().next().unwrap();
    let result = call(function, Vec::new(), &mut Memory::new(layout), 100)?.unwrap();
    Ok(result.packed(layout).iter().rev().map(|&bit| ['0', '1', 'u', 'p'][bit as usize]).collect())
}

#[test]
fn byte_order_shows_through_memory_and_bitcasts() {
    let first_byte = "%a = alloca i16\nstore i16 258, ptr %a\n%r = load i8, ptr %a\nret i8 %r";
    let first_lane =
        "%v = bitcast i16 258 to <2 x i8>\n%r = extractelement <2 x i8> %v, i32 0\nret i8 %r";
    for body in [first_byte, first_lane] {
        assert_eq!(run('e', "i8", body).unwrap(), "00000010");
        assert_eq!(run('E', "i8", body).unwrap(), "00000001");
    }
}

#[test]
fn undef_goes_by_bit_and_poison_by_lane() {
    let masked =
        "%a = alloca i8\n%u = load i8, ptr %a\n%m = and i8 %u, 15\n%r = or i8 %m, 3\nret i8 %r";
    assert_eq!(run('e', "i8", masked).unwrap(), "0000uu11");
    let wraps = "%r = add nuw <2 x i2> <i2 1, i2 3>, splat (i2 1)\nret <2 x i2> %r";
    assert_eq!(run('e', "<2 x i2>", wraps).unwrap(), "pp10");
}

#[test]
fn an_aggregate_store_leaves_its_padding_undefined() {
    let body = "%a = alloca i32\ncall void @llvm.memset.p0.i64(ptr %a, i8 -1, i64 4, i1 false)
        store { i8, i16 } { i8 0, i16 1 }, ptr %a\n%r = load i24, ptr %a\nret i24 %r";
    assert_eq!(run('e', "i24", body).unwrap(), "00000001uuuuuuuu00000000");
}

#[test]
fn a_constant_cast_is_evaluated() {
    let body = "%r = ptrtoint ptr inttoptr (i64 5 to ptr) to i4\nret i4 %r";
    assert_eq!(run('e', "i4", body).unwrap(), "0101");
}

#[test]
fn phis_read_their_inputs_together() {
    let body =
        "e:\nbr label %l\nl:\n%a = phi i2 [ 1, %e ], [ %b, %l ]\n%b = phi i2 [ 2, %e ], [ %a, %l ]
        switch i2 %a, label %l [ i2 2, label %x ]\nx:\nret i2 %b";
    assert_eq!(run('e', "i2", body).unwrap(), "01");
}

#[test]
fn undefined_behaviour_and_endless_loops_trap() {
    let trap = |body: &str| {
        run('e', "i8", &format!("%a = alloca i32, align 2\n{body}\nret i8 0")).unwrap_err()
    };
    assert_eq!(trap("store i64 0, ptr %a, align 1"), Trap::Undefined("an access is out of bounds"));
    assert_eq!(trap("store i32 0, ptr %a, align 4"), Trap::Undefined("an access is misaligned"));
    assert!(matches!(trap("br i1 undef, label %x, label %x\nx:"), Trap::Undefined(_)));
    assert_eq!(trap("br label %l\nl:\nbr label %l\nx:"), Trap::OutOfFuel);
}

/// What a generated function leaves in `%out`, for inputs that `seed` decides.
fn output(module: &Module, seed: u64) -> Result<Vec<Bit>, Trap> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut memory = Memory::new(&module.target().layout);
    let align = Align::new(BUFFER_ALIGN).unwrap();
    let (input, out) =
        (memory.allocate(INPUT_BYTES, align)?, memory.allocate(OUTPUT_BYTES, align)?);
    memory.object(input)?.as_flattened_mut().fill_with(|| rng.bool().into());
    memory.object(out)?.as_flattened_mut().fill(Bit::Zero);
    let arguments = vec![Datum::int(64, input), Datum::int(64, out), Datum::int(8, rng.u8(..))];
    call(module.functions().next().unwrap(), arguments, &mut memory, 100_000)?;
    Ok(memory.object(out)?.as_flattened().to_vec())
}

#[test]
fn generated_functions_run_and_report_defined_bits() {
    let results = (0..40).map(|seed| output(&read(&generator::module(seed)), seed).unwrap());
    assert!(results.filter(|bits| bits.contains(&Bit::One)).count() > 30);
}

#[test]
fn a_transformation_may_only_make_bits_more_defined() {
    let all = [Bit::Zero, Bit::One, Bit::Undef, Bit::Poison];
    let allowed = |before| all.iter().filter(|after| after.refines(before)).count();
    assert_eq!(all.map(allowed), [1, 1, 3, 4]);
}

#[test]
fn sroa_keeps_what_generated_functions_compute() {
    const FUNCTIONS: u64 = 100;
    let mut changed = 0;
    for seed in 0..FUNCTIONS {
        let source = generator::module(seed);
        let before = read(&source);
        let pass = |function: &_, module: &Module| Ok::<_, ()>(sroa::transform(function, module));
        let result = rewrite::module_text(&source, pass).unwrap();
        changed += u64::from(result != print_module(&before).text);
        let after = read(&result);
        for inputs in 3 * seed..3 * seed + 3 {
            let old = output(&before, inputs).unwrap();
            let wrong_byte = output(&after, inputs).map(|new| {
                new.iter().zip(old).position(|(new, old)| !new.refines(old)).map(|bit| bit / 8)
            });
            assert_eq!(wrong_byte, Ok(None), "seed {seed}:\n{source}\nbecame\n{result}");
        }
    }
    assert!(changed > FUNCTIONS * 9 / 10, "SROA changed only {changed} functions");
}
