use super::mangling::demangle;
use super::*;
use crate::ll::{FunctionType, Type};

fn find(name: &str) -> Option<&'static str> {
    Intrinsic::find(name).map(Intrinsic::name)
}

#[test]
fn every_intrinsic_is_found_by_its_name() {
    assert_eq!(Intrinsic::starting_with("ll").count(), 16_123);
    for intrinsic in Intrinsic::starting_with("") {
        assert_eq!(Intrinsic::find(&format!("llvm.{}", intrinsic.name())), Some(intrinsic));
    }
}

#[test]
fn only_an_overloaded_name_takes_a_suffix() {
    assert_eq!(find("llvm.memcpy.p0.p0.i64"), Some("memcpy"));
    assert_eq!(find("llvm.memcpy.inline.p0.p0.i64"), Some("memcpy.inline"));
    for unknown in ["llvm.trap.i32", "llvm.memcpyx", "memcpy", "llvm.", "llvm.zzz.é"] {
        assert_eq!(find(unknown), None);
    }
}

#[test]
fn a_prefix_lists_names_in_order() {
    let names = |prefix| Intrinsic::starting_with(prefix).map(Intrinsic::name).collect::<Vec<_>>();
    assert_eq!(names("llvm.lifetime"), ["lifetime.end", "lifetime.start"]);
    assert_eq!(names("malloc"), [""; 0]);
}

#[test]
fn columns_give_effects_and_uniformity() {
    let get = |name| Intrinsic::find(name).unwrap();
    let memset = get("llvm.memset");
    assert_eq!(memset.properties(), Properties::WRITES_MEMORY | Properties::ARGUMENT_MEMORY);
    assert_eq!(memset.parameter_flags(0), ParameterFlags::NO_CAPTURE | ParameterFlags::WRITE_ONLY);
    assert_eq!([2, 3, 4].map(|index| memset.is_immarg(index)), [false, true, false]);
    assert_eq!(get("llvm.amdgcn.mbcnt.lo").amdgpu_nature(), Nature::Source);
    assert_eq!(get("llvm.amdgcn.readlane.i32").amdgpu_nature(), Nature::AlwaysUniform);
    assert_eq!(memset.amdgpu_nature(), Nature::Inherited);
}

/// `types` are mangled, the result first.
fn fit(name: &str, types: &str) -> Fit {
    let mut types = types.split(' ').map(|ty| demangle(ty).unwrap());
    let ty =
        FunctionType { result: types.next().unwrap(), params: types.collect(), variadic: false };
    Intrinsic::find(name).unwrap().fit(&ty)
}

#[test]
fn a_matching_type_gives_the_mangled_name() {
    for (name, types) in [
        ("llvm.memcpy.p1.p5.i64", "isVoid p1 p5 i64 i1"),
        ("llvm.masked.gather.nxv2f64.nxv2p3", "nxv2f64 nxv2p3 nxv2i1 nxv2f64"),
        ("llvm.aarch64.neon.smull.v4i32", "v4i32 v4i16 v4i16"),
        ("llvm.aarch64.sve.sdot.nxv4i32", "nxv4i32 nxv4i32 nxv16i8 nxv16i8"),
        ("llvm.vector.interleave2.v8bf16", "v8bf16 v4bf16 v4bf16"),
        ("llvm.vector.reduce.add.v3i8", "i8 v3i8"),
        ("llvm.trap", "isVoid"),
    ] {
        let Fit::Exact(overloads) = fit(name, types) else { panic!("{name} does not fit") };
        assert_eq!(Intrinsic::find(name).unwrap().mangled_name(&overloads), name);
    }
}

#[test]
fn a_mismatch_is_certain_only_where_llvm_upgrades_nothing() {
    let second = Mismatch::Parameter(1, Expected::Type(Type::I32));
    assert_eq!(fit("llvm.umax.i32", "i32 i32 i64"), Fit::Rejected(second));
    let arity = Mismatch::Arity { parameters: 4, variadic: false };
    assert_eq!(fit("llvm.memset", "isVoid p0 i8 i64"), Fit::Rejected(arity));
    assert_eq!(fit("llvm.memset", "isVoid p0 i8 i64 i32 i1"), Fit::Uncertain);
    assert_eq!(fit("llvm.lifetime.start.p0", "isVoid i64 p0"), Fit::Uncertain);
}

#[test]
fn every_intrinsic_has_an_example_declaration_unless_ir_lacks_its_type() {
    let undeclarable =
        |found: &Intrinsic| found.function_type(&found.example_overloads()).is_none();
    let names: Vec<_> =
        Intrinsic::starting_with("").filter(undeclarable).map(Intrinsic::name).collect();
    assert!(names.len() == 6 && names.iter().all(|name| name.contains(".exn")), "{names:?}");
    let umax = Intrinsic::find("llvm.umax").unwrap();
    assert_eq!([[Type::PTR].as_slice(), &[]].map(|types| umax.function_type(types)), [None, None]);
}
