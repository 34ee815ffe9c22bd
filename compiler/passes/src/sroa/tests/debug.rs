//! Debug records.

use expect_test::{Expect, expect};

use super::check;

/// `!4` is a variable of 64 bits; `!6` and `!7` are on one line.
const METADATA: &str = r#"
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !10}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocalVariable(name: "a", scope: !3, type: !5)
!5 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!6 = !DILocation(line: 2, column: 3, scope: !3)
!7 = !DILocation(line: 2, column: 9, scope: !3, atomGroup: 4, atomRank: 1)
!8 = distinct !DIAssignID()
!9 = distinct !DIAssignID()
!10 = !{i32 7, !"debug-info-assignment-tracking", i1 true}
"#;

fn check_debug(text: &str, expected: Expect) {
    check(&format!("{text}{METADATA}"), expected);
}

#[test]
fn a_declared_struct_becomes_fragments() {
    check_debug(
        "define void @f(i32 %x) !dbg !3 {
          %a = alloca { i32, i32 }
          #dbg_declare(ptr %a, !4, !DIExpression(), !6)
          store i32 %x, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 4
          store volatile i32 2, ptr %p
          ret void
        }",
        expect![[r#"
            define void @f(i32 %x) !dbg !3 {
              %a.sroa.1 = alloca i32, align 4
                #dbg_declare(ptr %a.sroa.1, !4, !DIExpression(DW_OP_LLVM_fragment, 32, 32), !6)
                #dbg_value(i32 %x, !4, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !DILocation(line: 0, scope: !3))
              store volatile i32 2, ptr %a.sroa.1, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn a_phi_gets_a_value_and_a_merged_location() {
    check_debug(
        "define i64 @f(i1 %c) !dbg !3 {
        entry:
          %a = alloca i64
          #dbg_declare(ptr %a, !4, !DIExpression(), !6)
          store i64 1, ptr %a, !dbg !6
          br i1 %c, label %then, label %join
        then:
          store i64 2, ptr %a, !dbg !7
          br label %join
        join:
          %v = load i64, ptr %a
          ret i64 %v
        }",
        expect![[r#"
            define i64 @f(i1 %c) !dbg !3 {
            entry:
                #dbg_value(i64 1, !4, !DIExpression(), !DILocation(line: 0, scope: !3))
              br i1 %c, label %then, label %join
            then:
                #dbg_value(i64 2, !4, !DIExpression(), !DILocation(line: 0, scope: !3))
              br label %join
            join:
              %a.0 = phi i64 [ 2, %then ], [ 1, %entry ], !dbg !DILocation(line: 2, scope: !3, atomGroup: 4, atomRank: 1)
                #dbg_value(i64 %a.0, !4, !DIExpression(), !DILocation(line: 0, scope: !3))
              ret i64 %a.0
            }
        "#]],
    );
}

#[test]
fn a_store_to_a_part_leaves_the_value_unknown() {
    check_debug(
        "define void @f() !dbg !3 {
          %a = alloca i8
          #dbg_declare(ptr %a, !4, !DIExpression(), !6)
          store i8 1, ptr %a
          ret void
        }",
        expect![[r#"
            define void @f() !dbg !3 {
                #dbg_value(i8 poison, !4, !DIExpression(), !DILocation(line: 0, scope: !3))
              ret void
            }
        "#]],
    );
}

#[test]
fn an_offset_in_the_expression_is_followed() {
    check_debug(
        "define void @f(i64 %x) !dbg !3 {
          %a = alloca [2 x i64]
          #dbg_declare(ptr %a, !4, !DIExpression(DW_OP_plus_uconst, 8), !6)
          store i64 0, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 8
          store i64 %x, ptr %p
          ret void
        }",
        expect![[r#"
            define void @f(i64 %x) !dbg !3 {
                #dbg_value(i64 %x, !4, !DIExpression(), !DILocation(line: 0, scope: !3))
              ret void
            }
        "#]],
    );
}

#[test]
fn calls_stay_calls_and_the_last_declaration_comes_first() {
    check_debug(
        "define void @f(i64 %x) !dbg !3 {
          %a = alloca i64
          call void @llvm.dbg.declare(metadata ptr %a, metadata !4, metadata !DIExpression(DW_OP_LLVM_fragment, 0, 32)), !dbg !6
          call void @llvm.dbg.declare(metadata ptr %a, metadata !4, metadata !DIExpression(DW_OP_LLVM_fragment, 32, 32)), !dbg !6
          store i64 %x, ptr %a
          ret void
        }
        declare void @llvm.dbg.declare(metadata, metadata, metadata)",
        expect![[r#"
            define void @f(i64 %x) !dbg !3 {
              call void @llvm.dbg.value(metadata i64 %x, metadata !4, metadata !DIExpression(DW_OP_LLVM_fragment, 32, 32)), !dbg !DILocation(line: 0, scope: !3)
              call void @llvm.dbg.value(metadata i64 %x, metadata !4, metadata !DIExpression(DW_OP_LLVM_fragment, 0, 32)), !dbg !DILocation(line: 0, scope: !3)
              ret void
            }
        "#]],
    );
}

#[test]
fn a_value_that_read_the_memory_names_the_only_store() {
    check_debug(
        "define void @f(i64 %x) !dbg !3 {
          %a = alloca i64
          #dbg_declare(ptr %a, !4, !DIExpression(), !6)
          #dbg_value(ptr %a, !4, !DIExpression(DW_OP_deref, DW_OP_LLVM_fragment, 0, 32), !6)
          store i64 %x, ptr %a
          ret void
        }",
        expect![[r#"
            define void @f(i64 %x) !dbg !3 {
                #dbg_value(i64 %x, !4, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !DILocation(line: 0, scope: !3))
                #dbg_value(i64 %x, !4, !DIExpression(), !DILocation(line: 0, scope: !3))
              ret void
            }
        "#]],
    );
}

#[test]
fn assignments_follow_their_stores() {
    check_debug(
        "define void @f(i64 %x) !dbg !3 {
          %a = alloca { i32, i32 }, !DIAssignID !8
          #dbg_assign(i1 poison, !4, !DIExpression(), !8, ptr %a, !DIExpression(), !6)
          store i64 %x, ptr %a, !DIAssignID !9
          #dbg_assign(i64 %x, !4, !DIExpression(), !9, ptr %a, !DIExpression(), !6)
          %v = load volatile i32, ptr %a
          ret void
        }",
        expect![[r#"
            define void @f(i64 %x) !dbg !3 {
              %a.sroa.0 = alloca i32, align 8, !DIAssignID !11
                #dbg_assign(i1 poison, !4, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !11, ptr %a.sroa.0, !DIExpression(), !6)
              %a.sroa.0.0.extract.trunc = trunc i64 %x to i32
              store i32 %a.sroa.0.0.extract.trunc, ptr %a.sroa.0, align 8, !DIAssignID !12
              %a.sroa.2.0.extract.shift = lshr i64 %x, 32
              %a.sroa.2.0.extract.trunc = trunc i64 %a.sroa.2.0.extract.shift to i32
                #dbg_assign(i32 %a.sroa.0.0.extract.trunc, !4, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !12, ptr %a.sroa.0, !DIExpression(), !6)
                #dbg_value(i32 %a.sroa.2.0.extract.trunc, !4, !DIExpression(DW_OP_LLVM_fragment, 32, 32), !6)
              %a.sroa.0.0.a.sroa.0.0.v = load volatile i32, ptr %a.sroa.0, align 8
              ret void
            }
        "#]],
    );
}
