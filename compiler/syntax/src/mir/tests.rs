use std::fmt::Write;

use expect_test::expect;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const FUNCTION: &str = r#"---
name: 'it''s' # a comment
stack:
- { id: 0, size: 4,
    debug-info-variable: '!3' }
jumpTable:
  entries:
    - id: 0
      blocks: [ '%bb.0' ]
constants:
body: |
  ; first
  bb.0.entry (align 4): liveins: $vgpr0
    successors: %bb.0
    %0:_(s32) = nsw G_LOAD @g /* why */ :: (load (s32) from `ptr @"h i"`)
    BUNDLE {
      S_NOP 0, debug-location !7
    }
    RET
# trailing
...
"#;

fn outline(text: &str) -> String {
    let tree = Tree::new(text);
    let mut out = format!("{:?}\n", tree.name.as_ref().map(|(name, _)| name));
    for node in tree.yaml.nodes(text).filter(|node| node.kind() != NodeKind::Block) {
        let value = node.value().unwrap_or_else(|| node.children().count().to_string().into());
        writeln!(out, "{:?} {}={value}", node.kind(), node.key()).unwrap();
    }
    for statement in &tree.statements {
        writeln!(out, "{:?} {}", statement.kind, &text[statement.range]).unwrap();
    }
    for (range, message) in &tree.yaml.errors {
        writeln!(out, "error at `{}`: {message}", &text[*range]).unwrap();
    }
    out
}

#[test]
fn reads_the_wrapper_and_the_body() {
    expect![[r#"
        Some("it's")
        Mapping =5
        Quoted name=it's
        Sequence stack=1
        Mapping =3
        Plain id=0
        Plain size=4
        Quoted debug-info-variable=!3
        Mapping jumpTable=1
        Sequence entries=1
        Mapping =2
        Plain id=0
        Sequence blocks=1
        Quoted =%bb.0
        Plain constants=
        Label bb.0.entry (align 4):
        Liveins liveins: $vgpr0
        Successors successors: %bb.0
        Instruction(Alone) %0:_(s32) = nsw G_LOAD @g /* why */ :: (load (s32) from `ptr @"h i"`)
        Instruction(Head) BUNDLE
        Instruction(Inside) S_NOP 0, debug-location !7
        BundleEnd }
        Instruction(Alone) RET
    "#]]
    .assert_eq(&outline(FUNCTION));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    assert_eq!(outline(&format!("\u{feff}{}", FUNCTION.replace('\n', "\r\n"))), outline(FUNCTION));
}

#[test]
fn a_broken_wrapper_keeps_the_body() {
    let text = "name: 'f\nstack:\n  - { id: 0\n  - { id: '1' size: 4 }\noops\nbody: |\n  bb.0:\n";
    expect![[r#"
        Some("'f")
        Mapping =3
        Plain name='f
        Sequence stack=2
        Mapping =1
        Plain id=0
        Mapping =2
        Quoted id=1
        Plain size=4
        Label bb.0:
        error at `'f`: this quote is never closed
        error at `{`: this bracket is never closed
        error at `size: 4`: expected `,` before this entry
        error at `oops`: expected `key: value`
    "#]]
    .assert_eq(&outline(text));
}

#[test]
fn places_debug_locations() {
    let tree = Tree::new(FUNCTION);
    let mut tagged = String::new();
    for instruction in tree.instructions() {
        let slot = tree.debug_location(FUNCTION, instruction);
        let before = &FUNCTION[instruction.range.start().into()..slot.range.start().into()];
        let after = &FUNCTION[slot.range.end().into()..instruction.range.end().into()];
        writeln!(tagged, "{before}{}debug-location !1{after}", slot.separator).unwrap();
    }
    expect![[r#"
        %0:_(s32) = nsw G_LOAD @g, debug-location !1 /* why */ :: (load (s32) from `ptr @"h i"`)
        BUNDLE debug-location !1
        S_NOP 0, debug-location !1
        RET debug-location !1
    "#]]
    .assert_eq(&tagged);
}

#[test]
fn deep_nesting_is_refused() {
    let tree = Tree::new(&format!("name: {}", "[".repeat(100_000)));
    assert!(tree.yaml.errors[0].1.contains("64 levels"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_text_yields_ranges_inside_it(
        edits in prop::collection::vec((0..FUNCTION.len(), "[-:'\"\\\\{}\\[\\]|#% é\n]{0,2}"), 1..12),
    ) {
        let mut text = FUNCTION.to_owned();
        for (at, insert) in edits {
            let at = text.floor_char_boundary(at);
            text.replace_range(at..text.ceil_char_boundary(at + 1), &insert);
        }
        let tree = Tree::new(&text);
        let tokens = tree.wrapper_tokens(&text).chain(tree.tokens.iter().copied());
        for range in tokens.map(|token| token.range).chain(tree.yaml.nodes(&text).map(Node::range)) {
            prop_assert!(text.get(std::ops::Range::<usize>::from(range)).is_some());
        }
    }
}
