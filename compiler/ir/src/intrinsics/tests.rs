use super::*;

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
