use crate::ll::*;

/// The size, the size in an array, and the ABI and preferred alignments.
fn measure(layout: &DataLayout, ty: &str) -> [u64; 4] {
    let module = Module::read(&format!("%T = type {ty}"));
    let Entity::Type(_, ty) = &module.entities[0] else { panic!("{ty} is no type") };
    let (abi, preferred) = (layout.abi_align(ty), layout.preferred_align(ty));
    [layout.store_size(ty), layout.alloc_size(ty), abi.bytes(), preferred.bytes()]
}

#[test]
fn the_default_layout() {
    let layout = DataLayout::default();
    assert_eq!(measure(&layout, "i1"), [1, 1, 1, 1]);
    assert_eq!(measure(&layout, "i24"), [3, 4, 4, 4]);
    assert_eq!(measure(&layout, "i128"), [16, 16, 4, 8]);
    assert_eq!(measure(&layout, "x86_fp80"), [10, 16, 16, 16]);
    assert_eq!(measure(&layout, "<3 x float>"), [12, 16, 16, 16]);
    assert_eq!(measure(&layout, "<9 x i1>"), [2, 2, 2, 2]);
    assert_eq!(measure(&layout, "{ i8, i64, i8 }"), [16, 16, 4, 8]);
    assert_eq!(measure(&layout, "<{ i8, i64 }>"), [9, 9, 1, 8]);
    assert_eq!(measure(&layout, "[3 x i24]"), [12, 12, 4, 4]);
}

#[test]
fn a_triple_has_its_own_default() {
    let gpu = DataLayout::for_triple("amdgcn-amd-amdhsa");
    assert_eq!(measure(&gpu, "ptr addrspace(5)"), [4, 4, 4, 4]);
    assert_eq!(measure(&gpu, "ptr addrspace(7)"), [20, 32, 32, 32]);
    assert_eq!((gpu.alloca_space, gpu.index_bits(7), gpu.is_non_integral(7)), (5, 32, true));
    assert_eq!(
        measure(&DataLayout::for_triple("i686-linux-gnu"), "{ i8, double }"),
        [12, 12, 4, 8]
    );
    assert!(DataLayout::for_triple("powerpc64-linux").big_endian);
    assert_eq!(DataLayout::for_triple("nonesuch"), DataLayout::default());
}

#[test]
fn one_struct_has_a_layout_under_each_data_layout() {
    let ty = Type::literal_struct([Type::I8, Type::PTR], false);
    let narrow: DataLayout = "p:16:16".parse().unwrap();
    assert_eq!((DataLayout::default().alloc_size(&ty), narrow.alloc_size(&ty)), (16, 4));
    assert_eq!(narrow.gep_offset(&ty, &[-2, 1]), Some(-6));
    assert_eq!(narrow.gep_offset(&ty, &[0, 2]), None);
    assert_eq!(narrow.gep_offset(&Type::scalable_vector(Type::I8, 4), &[1]), None);
}
