use expect_test::{Expect, expect};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::ll::Tree;
use crate::{
    Language, LineIndex, Name, Outline, PlainSource, Source, Space, Symbol, cut, modules, offset,
};

fn check_items(language: Language, text: &str, expected: Expect) {
    let pieces = cut(text, language);
    let kinds: Vec<_> = pieces.iter().map(|piece| piece.kind).collect();
    let text_of = |index: usize| &text[pieces[index].bytes.clone()];
    let mut shown = String::new();
    for module in modules(language, &kinds, text_of) {
        shown += &format!("{:?} {:?}\n", module.kind, module.language);
        for index in module.items {
            shown += &format!("  {:?} {:?}\n", kinds[index], text_of(index));
        }
    }
    expected.assert_eq(&shown);
}

fn check_tree(text: &str, expected: Expect) {
    let tree = Tree::new(text);
    let mut shown = String::new();
    for entity in &tree.entities {
        let name = tree.defined_symbol(entity).map(|name| format!(" {name}")).unwrap_or_default();
        let is_open = entity.body.as_ref().is_some_and(|body| body.close.is_none());
        shown += &format!("{:?}{name}{}\n", entity.kind, if is_open { " unclosed" } else { "" });
        if let Some(body) = &entity.body {
            for statement in &tree.statements[body.statements.clone()] {
                let range = tree.range(statement.tokens.clone());
                shown += &format!("  {:?} {:?}\n", statement.kind, &text[range]);
            }
        }
    }
    expected.assert_eq(&shown);
}

#[test]
fn a_half_typed_function_ends_at_the_next_entity() {
    let text = "; a\n%T = type {}\ndefine void @f( {\n call void @\"g\ndefine void @g() {\ndefine:\n}\n!1 = !{}\n";
    check_items(
        Language::Ir,
        text,
        expect![[r#"
        File Ir
          Globals "; a\n%T = type {}\n"
          Function "define void @f( {\n call void @\"g\n"
          Function "define void @g() {\ndefine:\n}\n"
          Metadata "!1 = !{}\n"
    "#]],
    );
}

#[test]
fn a_block_comment_hides_entities_but_a_string_or_line_comment_opens_none() {
    let text =
        "@s = constant [2 x i8] c\"/*\" ; /*\ndefine void @f() {}\n/*\ndefine void @g()\n*/\n";
    check_items(
        Language::Ir,
        text,
        expect![[r#"
        File Ir
          Globals "@s = constant [2 x i8] c\"/*\" ; /*\n"
          Function "define void @f() {}\n/*\ndefine void @g()\n*/\n"
    "#]],
    );
}

#[test]
fn embedded_ir_is_cut_like_any_other() {
    let text = "# RUN: llc\r\n--- |\r\n  define void @f() {\r\n    ret void\r\n  }\r\n...\r\n---\r\nname: f\r\n...\r\nname: g\r\n";
    check_items(
        Language::Mir,
        text,
        expect![[r##"
        File Mir
          Wrapper "# RUN: llc\r\n"
          Wrapper "--- |\r\n"
          Function "  define void @f() {\r\n    ret void\r\n  }\r\n"
          Wrapper "...\r\n"
          MachineFunction "---\r\nname: f\r\n...\r\n"
          MachineFunction "name: g\r\n"
    "##]],
    );
}

#[test]
fn parts_count_only_in_a_split_file_test() {
    let parts = ";--- a.ll\n@a = global i8 0\n;--- b.txt\ndefine\n;--- c.mir\n---\n";
    check_items(
        Language::Ir,
        &format!("; RUN: split-file %s %t\n{parts}"),
        expect![[r#"
        Preamble Ir
          Globals "; RUN: split-file %s %t\n"
        Part("a.ll") Ir
          PartHeader(Some(Ir)) ";--- a.ll\n"
          Globals "@a = global i8 0\n"
        Part("b.txt") Ir
          PartHeader(None) ";--- b.txt\n"
          Foreign(Part) "define\n"
        Part("c.mir") Mir
          PartHeader(Some(Mir)) ";--- c.mir\n"
          MachineFunction "---\n"
    "#]],
    );
    check_items(
        Language::Ir,
        ";--- Helpers\n@a = global i8 0\n",
        expect![[r#"
        File Ir
          Globals ";--- Helpers\n@a = global i8 0\n"
    "#]],
    );
}

#[test]
fn each_dump_of_a_log_is_a_module() {
    let first = "; *** IR Dump After SROAPass on f ***\ndefine void @f() {}\n";
    let second = "# *** IR Dump After Greedy (greedy) ***:\nbb.0:\n";
    check_items(
        Language::Ir,
        &format!("{first}{second}"),
        expect![[r##"
        Dump("After SROAPass on f") Ir
          DumpHeader "; *** IR Dump After SROAPass on f ***\n"
          Function "define void @f() {}\n"
        Dump("After Greedy (greedy)") Ir
          DumpHeader "# *** IR Dump After Greedy (greedy) ***:\n"
          Foreign(MachineDump) "bb.0:\n"
    "##]],
    );
    check_items(
        Language::Ir,
        &format!("{first}declare void @g()\n"),
        expect![[r#"
            File Ir
              DumpHeader "; *** IR Dump After SROAPass on f ***\n"
              Function "define void @f() {}\n"
              Globals "declare void @g()\n"
        "#]],
    );
}

#[test]
fn other_languages_with_the_same_extension_are_recognized() {
    check_items(
        Language::Ir,
        "/* scanner */\n%{\nint n;\n%}\n",
        expect![[r#"
        Foreign(Flex) Ir
          Globals "/* scanner */\n"
          Foreign(Flex) "%{\nint n;\n%}\n"
    "#]],
    );
    check_items(
        Language::Mir,
        "fn main() -> () {\n",
        expect![[r#"
        Foreign(RustMir) Mir
          Foreign(RustMir) "fn main() -> () {\n"
    "#]],
    );
}

#[test]
fn valid_statements_are_divided_wherever_their_lines_break() {
    let text = r#"define { i8 } @f() prefix { i8 } { i8 1 } !x !{} { entry: add i8 1, 2 tail call void @g()
  %a = atomicrmw volatile add ptr
    getelementptr inbounds (i8, ptr @g, i64 1), i8 1 seq_cst
  #dbg_value(i8 %a, !1, !DIExpression(), !DILocation(line: 1, scope: !2))
  invoke void @g(float nofpclass(sub) 1.0)
    to label %"a b" unwind label %1
"a b": ret { i8 } { i8 0 } uselistorder i8 %a, { 1, 0 } } uselistorder ptr @g, { 1, 0 }"#;
    check_tree(
        text,
        expect![[r##"
        Function @f
          Label "entry:"
          Instruction "add i8 1, 2"
          Instruction "tail call void @g()"
          Instruction "%a = atomicrmw volatile add ptr\n    getelementptr inbounds (i8, ptr @g, i64 1), i8 1 seq_cst"
          DebugRecord "#dbg_value(i8 %a, !1, !DIExpression(), !DILocation(line: 1, scope: !2))"
          Instruction "invoke void @g(float nofpclass(sub) 1.0)\n    to label %\"a b\" unwind label %1"
          Label "\"a b\":"
          Instruction "ret { i8 } { i8 0 }"
          UseListOrder "uselistorder i8 %a, { 1, 0 }"
        UseListOrder
    "##]],
    );
}

#[test]
fn broken_statements_cost_only_themselves() {
    let text = "define void @f(i8 %x {\n call void @g(i8 1\nnext:\n %a = extractvalue i8 } %s, 0\n call void @\"h()\n call void @\"i\"()\n ret { i8\n}\n";
    check_tree(
        text,
        expect![[r#"
        Function @f
          Instruction "call void @g(i8 1"
          Label "next:"
          Instruction "%a = extractvalue i8 } %s, 0"
          Instruction "call void @\"h()"
          Instruction "call void @\"i\"()"
          Instruction "ret { i8"
    "#]],
    );
    check_tree(
        "define void @f() {\n ret { i8 } %s\ndeclare void @g()",
        expect![[r#"
        Function @f unclosed
          Instruction "ret { i8 } %s"
        Declaration @g
    "#]],
    );
}

#[test]
fn an_outline_lists_what_a_slice_needs() {
    let text = "define %T @f() #0 comdat !dbg !7 { %v = load %T, ptr @\"\\67\" ret %T %v }";
    let outline = Outline::new(crate::ItemKind::Function, text);
    let mentions: Vec<_> = outline.entities[0].mentions.iter().map(|s| s.to_string()).collect();
    assert_eq!(mentions, ["@g", "%T", "%v", "$f", "!7", "#0"]);
}

#[test]
fn spellings_of_one_name_are_equal() {
    assert_eq!(Name::parse("\"é\""), Name::parse("\"\\c3\\A9\""));
    assert_eq!(Name::parse("\"\\78\""), Name::parse("x"));
    assert_ne!(Name::parse("\"7\""), Name::parse("7"));
    assert_eq!(Name::parse("\"7\"").to_string(), "\"7\"");
    assert_eq!(Name::parse("\"a\\5Cb\"").to_string(), "\"a\\\\b\"");
}

#[test]
fn the_index_finds_nodes_of_any_number_and_their_repeats() {
    let source = PlainSource::new(
        "!4000000000 = !{}\n!1 = !{}\n!1 = !{}\n!4000000000 = !{}\n",
        Language::Ir,
    );
    let node = |number| Symbol::new(Space::Metadata, Name::Number(number));
    assert_eq!(
        [1, 2, 4_000_000_000].map(|it| source.find(&node(it)).map(|id| id.index)),
        [Some(1), None, Some(0)]
    );
    assert_eq!(source.index().repeats().len(), 2);
}

#[test]
fn every_line_ending_counts_once() {
    let index = LineIndex::new("a\r\nb\rc\nd");
    assert_eq!([0, 2, 3, 5, 7, 8].map(|at| index.line(offset(at))), [0, 0, 1, 2, 3, 3]);
    assert_eq!(index.breaks(), 3);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn entities_cover_the_tokens_of_any_text(
        text in r#"(define |declare |@f|%x| = |add |volatile |icmp |a:|[(){}"!;\n]|/\*|\*/|é){0,40}"#
    ) {
        let tree = Tree::new(&text);
        let covered: Vec<_> = tree.entities.iter().flat_map(|entity| entity.tokens.clone()).collect();
        prop_assert_eq!(covered, (0..tree.tokens.len()).collect::<Vec<_>>());
        prop_assert!(tree.statements.iter().all(|statement| !statement.tokens.is_empty()));
        let pieces = cut(&text, Language::Ir);
        prop_assert_eq!(pieces.iter().map(|piece| &text[piece.bytes.clone()]).collect::<String>(), text);
    }
}
