//! Input that has to be fitted to the target or to a point in the pipeline, and bad choices.

use lowerlens_llvm::{FailureKind, Options};

use crate::stages::SELECT;
use crate::{llvm, on_gpu, show, show_with};

#[test]
#[ignore = "needs LLVM 22 and 19"]
fn a_moved_alloca_compiles_as_if_written_in_its_address_space() {
    let text = "\
define i32 @f(i32 %a, i32 %i) {
  %s = alloca [4 x i32]
  call void @llvm.lifetime.start.p0(i64 16, ptr %s)
  call void @llvm.memset.p0.i64(ptr align 4 dereferenceable(16) %s, i8 0, i64 16, i1 false)
  store i32 %a, ptr %s
  %p = getelementptr i32, ptr %s, i32 %i
  %l = load i32, ptr %p
  ret i32 %l
}
";
    let written = text
        .replace(" ptr ", " ptr addrspace(5) ")
        .replace("(ptr ", "(ptr addrspace(5) ")
        .replace("i32]", "i32], addrspace(5)")
        .replace(".p0", ".p5");
    for runner in [llvm(22), llvm(19)] {
        let asm =
            |text| show_with(&runner, text, "asm", &Options::default()).unwrap().output.clone();
        assert_eq!(asm(text), asm(&written));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_moved_alloca_is_cast_where_it_escapes() {
    let text = "\
%0 = type { i32, ptr }
declare void @g(ptr, ptr)
define i1 @f(ptr %q) {
entry:
  %0 = alloca %0
  %1 = getelementptr %0, %0* %0, i32 0, i32 1
  %2 = bitcast ptr %1 to i8*
  store ptr %0, ptr %2
  call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %0, i64 8, i1 false)
  call void @g(ptr byval(%0) %0, ptr noundef %1)
  br label %next
next:
  %r = phi ptr [ %0, %entry ]
  %same = icmp eq ptr %r, %1
  ret i1 %same
}
";
    assert!(show(text, "asm").unwrap().output.text.contains("src_private_base"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn machine_ir_resumes_from_any_point() {
    let source = SELECT.replace("%id", "%1").replace("%n) {", "%n) {\n0:");
    for pass in ["finalize-isel", "machine-scheduler", "greedy", "prologepilog"] {
        let stop = format!(
            "; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -stop-after={pass}\n{source}"
        );
        let plain = Options { text_only: true, ..Options::default() };
        let (document, _) = crate::open(&stop);
        let job = lowerlens_llvm::Job::plan(
            &document,
            "run".parse().unwrap(),
            lowerlens_llvm::Subject::Module,
            &plain,
        );
        let mir = llvm(22).run(&job.unwrap(), &Default::default()).unwrap();
        let assembly =
            show(&mir.output.text, "asm").unwrap_or_else(|failure| panic!("{pass}: {failure}"));
        assert!(assembly.output.text.contains("global_store_dword"), "{pass}");
        assert_eq!(show(&mir.output.text, "pressure").is_ok(), pass != "prologepilog", "{pass}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn failures_without_a_location_are_placed() {
    let text = "define amdgpu_kernel void @f(ptr %p) {\n  %x = load fp128, ptr %p\n  \
                %y = fadd fp128 %x, %x\n  store fp128 %y, ptr %p\n  ret void\n}\n";
    assert_eq!(show(text, "asm").unwrap_err().line, Some(2));
    let host = "target triple = \"x86_64\"\ndefine void @f() {\n  call void asm \"bogus\", \"\"()\n  ret void\n}\n";
    assert_eq!(show(host, "asm").unwrap_err().line, Some(1));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_bad_choice_is_not_blamed_on_the_file() {
    let asm = |options| show_with(&llvm(22), SELECT, "asm", &options);
    let bogus = Options { attrs: vec![("bogus".into(), String::new())], ..Options::default() };
    assert_eq!(asm(bogus).unwrap_err().kind, FailureKind::Inapplicable);
    assert!(asm(on_gpu("znver4")).unwrap_err().message.contains("for `amdgcn-amd-amdhsa`"));
    assert!(asm(on_gpu("gfx90a:xnack-")).unwrap().target.ends_with(" gfx90a"));
    let job = crate::plan(SELECT, "asm", &on_gpu("gfx90a:sramecc+:xnack-")).unwrap();
    assert_eq!(job.target().features.as_deref(), Some("+sramecc,-xnack"));
    let legacy = show(&format!("; RUN: opt -sroa -S < %s\n{SELECT}"), "run").unwrap_err();
    assert!(legacy.message.contains("`-passes=NAME`"), "{legacy}");
    let unnamed = crate::open(&format!("{SELECT}define void @0() {{\n  ret void\n}}\n")).0;
    let subject = lowerlens_llvm::Subject::named(&unnamed, "0").unwrap();
    let job = lowerlens_llvm::Job::plan(
        &unnamed,
        "pressure".parse().unwrap(),
        subject,
        &Options::default(),
    );
    assert_eq!(
        llvm(22).run(&job.unwrap(), &Default::default()).unwrap_err().kind,
        FailureKind::Inapplicable
    );
}
