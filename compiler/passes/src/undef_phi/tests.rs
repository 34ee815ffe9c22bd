use expect_test::{Expect, expect};
use lowerlens_ir::preview::{Fate, NamedStage, Preview};

use super::*;
use crate::testing::{read, reasons};

fn preview(text: &str) -> Preview {
    let (module, gpu) = (read(text), Gpu::new("amdgcn", "gfx942").unwrap());
    let function = module.functions().next().unwrap();
    run(function, &module, &gpu).unwrap().preview(
        function,
        text,
        NamedStage::UndefPhi,
        lowerlens_ir::preview::Lines::All,
    )
}

fn check(text: &str, expected: Expect) {
    expected.assert_eq(&reasons(&preview(text)));
}

const TRIANGLE: &str = "define amdgpu_ps i32 @f(i32 inreg %u, i1 %c) {
if:
  br i1 %c, label %then, label %endif
then:
  br label %endif
endif:
  %p = phi i32 [ %u, %if ], [ poison, %then ]
  %r = add i32 %p, 1
  ret i32 %r
}";

#[test]
fn the_phi_goes_and_its_user_changes() {
    check(
        TRIANGLE,
        expect![[r#"
        6 -> 2: `%p` becomes `%u`: threads part at the end of `%if`, and the scalar register must keep the value while the wave runs the other side.
            yes the phi is uniform
            yes its defined inputs are all one value
            yes an undefined input comes from a block that is not on a back edge
            yes the value comes from a block that ends in a divergent branch
            yes that block dominates the phi
            yes that block dominates each undefined input's block
    "#]],
    );
    let preview = preview(TRIANGLE);
    let fates = [6, 7, 8].map(|line| preview.fate(line));
    assert_eq!(fates, [Some(Fate::Deleted), Some(Fate::Rewritten), None]);
    assert_eq!(preview.output.lines_from(7), [("  %r = add i32 %u, 1", false)]);
}

#[test]
fn each_condition_can_keep_the_phi() {
    let stays = |old: &str, new: &str| {
        let mut preview = preview(&TRIANGLE.replace(old, new));
        assert_eq!(preview.changes, []);
        preview.reasons.remove(0).text + "\n"
    };
    let texts = [
        stays("inreg ", ""),
        stays("[ %u,", "[ undef,"),
        stays("i1 %c)", "i1 inreg %c)"),
        stays("%u, %if ], [ poison", "poison, %if ], [ %u"),
        stays(") {", ") noinline optnone {"),
    ];
    expect![[r#"
        `%p` stays: it is divergent, so each thread keeps its own value.
        `%p` stays: it has no defined input.
        `%p` stays: its value comes from `%if`, which does not end in a divergent branch.
        `%p` stays: its value comes from `%then`, which does not end in a divergent branch.
        The phi stays: LLVM skips a function that is marked `optnone`.
    "#]]
    .assert_eq(&texts.concat());
}

#[test]
fn back_edges_and_side_entries_keep_the_phi() {
    let text = "define amdgpu_ps void @f(i32 inreg %u, i1 %c, i1 inreg %s) {
entry:
  br i1 %c, label %loop, label %exit
loop:
  %back = phi i32 [ %u, %entry ], [ undef, %loop ]
  br i1 %c, label %loop, label %exit
exit:
  %side = phi i32 [ undef, %entry ], [ %u, %loop ]
  ret void
}";
    check(
        text,
        expect![[r#"
        4: `%back` stays: its undefined inputs all come over back edges.
            yes the phi is uniform
            yes its defined inputs are all one value
            no  an undefined input comes from a block that is not on a back edge
        7 -> 5: `%side` stays: its value comes from `%loop`, which a path to the phi avoids.
            yes the phi is uniform
            yes its defined inputs are all one value
            yes an undefined input comes from a block that is not on a back edge
            yes the value comes from a block that ends in a divergent branch
            no  that block dominates the phi
    "#]],
    );
}

#[test]
fn a_phi_sees_the_replacements_before_it() {
    let more = "  br i1 %c, label %again, label %end\nagain:\n  br label %end\nend:
  %q = phi i32 [ %p, %endif ], [ undef, %again ]\n  %r = add i32 %q, 1";
    let output = preview(&TRIANGLE.replace("  %r = add i32 %p, 1", more)).output.text;
    assert!(output.contains("%r = add i32 %u, 1") && !output.contains("phi"), "{output}");
}
