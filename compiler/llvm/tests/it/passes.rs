//! The passes that change a function.

use std::sync::Arc;

use expect_test::expect;
use lowerlens_llvm::{Cancel, Options, Passes, PassesJob, Selector};

use crate::stages::SELECT;
use crate::{llvm, open, show, show_with};

const BRANCH: &str = "\
define void @f(i32 %x, ptr addrspace(1) %out) {
entry:
  %slot = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %slot
  %y = load i32, ptr addrspace(5) %slot
  %eight = mul i32 %y, 8
  %big = icmp ugt i32 %x, 3
  br i1 %big, label %then, label %exit
then:
  store i32 %eight, ptr addrspace(1) %out
  br label %exit
exit:
  ret void
}
";

fn passes(major: u32, text: &str, options: &Options) -> Arc<Passes> {
    let (source, subject) = open(text);
    llvm(major)
        .passes(&PassesJob::plan(&source, subject, options).unwrap(), &Cancel::default())
        .unwrap()
}

fn history(passes: &Passes, line: u32) -> String {
    passes.history(line).map(|step| &*step.name).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_line_is_followed_from_opt_to_its_assembly() {
    let options = Options { pipeline: Some("sroa,instcombine".into()), ..Options::default() };
    let passes = passes(22, BRANCH, &options);
    expect!["instcombine@1 amdgpu-isel@1 machine-cse@1 si-fold-operands@1 si-shrink-instructions@1 virtregrewriter@2 asm-printer@1"].assert_eq(&history(&passes, 5));
    expect!["si-annotate-control-flow@1 amdgpu-isel@1 si-lower-control-flow@1 virtregrewriter@1 si-optimize-exec-masking@1 branch-folder@1 asm-printer@1"].assert_eq(&history(&passes, 7));
    assert!(
        passes.steps.windows(2).all(
            |pair| pair[0].after == pair[1].before && pair[1].before.text != pair[1].after.text
        )
    );
    assert!(passes.steps.iter().all(
        |step| !step.after.text.contains("!dbg") && !step.after.text.contains("debug-location")
    ));

    let step = show_with(&llvm(22), BRANCH, "pass:instcombine@1", &options).unwrap();
    assert_eq!(step.input.as_ref().unwrap().lines_from(5), [("  %eight = mul i32 %x, 8", false)]);
    assert_eq!(step.output.lines_from(5), [("  %eight = shl i32 %x, 3", false)]);
}

#[test]
#[ignore = "needs LLVM 22 and 19"]
fn either_selector_can_be_followed() {
    for major in [22, 19] {
        let global = Options { selector: Some(Selector::GlobalIsel), ..Options::default() };
        assert!(history(&passes(major, BRANCH, &global), 5).contains("instruction-select@1"));
        assert!(history(&passes(major, BRANCH, &Options::default()), 5).contains("amdgpu-isel@1"));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_list_ends_where_llc_gives_up() {
    let text = SELECT.replace("  ret", "  call void @llvm.amdgcn.s.ttracedata.imm(i16 1)\n  ret");
    let passes = passes(22, &text, &Options::default());
    assert_eq!(passes.steps[0].name, "amdgpu-lower-kernel-arguments@1");
    assert!(passes.notes[0].contains("Cannot select"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_pass_of_either_tool_is_shown_by_its_name() {
    let engine = |stage| show(BRANCH, stage).map(|preview| preview.engine.to_string());
    assert!(engine("pass:instcombine").unwrap().ends_with("(opt)"));
    assert!(engine("pass:si-fold-operands").unwrap().ends_with("(llc)"));
    assert!(engine("pass:no-such-pass").unwrap_err().message.contains("no-such-pass"));
}
