//! What editors ask: interfaces, occurrences and expectations.

use std::fmt::Write;

use expect_test::expect;
use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::offset;

use crate::ll::*;

#[test]
fn an_interface_ignores_bodies_and_positions() {
    let interface = |text| Interface::read(&Tree::new(text));
    let plain = interface("define i8 @f(i8 %a) { ret i8 %a }");
    assert_eq!(plain, interface("; note\ndefine  i8 @f(i8 %b) {\n  broken\n}"));
    assert_ne!(plain, interface("define i8 @f(i8 signext %a) { ret i8 %a }"));
    assert_eq!(interface("!0 = !DILocation(line: 1)"), interface("!0 = !DILocation(line: 2)"));
}

#[test]
fn every_name_is_resolved() {
    let trees = [Tree::new(
        "%x = type { i8 }\n$f = comdat any\n@t = global ptr blockaddress(@f, %b)\n\
         define void @f(%x %x, i8) comdat {\n  add i8 %0, %lost\n  br label %b\n\
         b:\n  %r = frob %x %2, !dbg !0\n  store ptr blockaddress(@f, %b), ptr %r\n  ret void\n}",
    )];
    let mut out = String::new();
    for it in read_item(&trees[0], &PlainScope::new(&trees)).occurrences {
        let role = if it.is_definition { "defines" } else { "uses" };
        let referent = match it.referent {
            Referent::Symbol(symbol) => symbol.to_string(),
            other => format!("{other:?}"),
        };
        let text = &trees[0].text[it.range];
        writeln!(out, "{} {role} {referent}", if it.is_implicit { "_" } else { text }).unwrap();
    }
    expect![[r#"
        %x defines %x
        $f defines $f
        @t defines @t
        @f uses @f
        %b uses ForeignBlock { function: Text("f"), block: Text("b") }
        @f defines @f
        %x uses %x
        %x defines Value { entity: 3, value: Arg(arg0) }
        _ defines Value { entity: 3, value: Arg(arg1) }
        _ uses $f
        _ defines Value { entity: 3, value: Inst(inst0) }
        _ defines Block { entity: 3, block: block0 }
        %0 uses Value { entity: 3, value: Arg(arg1) }
        %lost uses Undefined(Text("lost"))
        %b uses Block { entity: 3, block: block1 }
        b: defines Block { entity: 3, block: block1 }
        %r defines Value { entity: 3, value: Inst(inst2) }
        %x uses Value { entity: 3, value: Arg(arg0) }
        %2 uses Value { entity: 3, value: Inst(inst0) }
        !0 uses !0
        @f uses @f
        %b uses Block { entity: 3, block: block1 }
        %r uses Value { entity: 3, value: Inst(inst2) }
    "#]]
    .assert_eq(&out);
}

/// What is expected at `$0`, but for keywords and attributes.
fn expected(text: &str) -> Expectation {
    let (at, text) = (text.find("$0").unwrap(), text.replace("$0", ""));
    let trees = [Tree::new(&text)];
    let mut found = expectation(&trees[0], &PlainScope::new(&trees), offset(at));
    found.expected.retain(|it| !matches!(it, Expected::Keyword(_) | Expected::Attribute(_)));
    found
}

fn in_body(statement: &str) -> Expectation {
    expected(&format!(
        "define void @f(i8 %a) {{\n  %b = add i8 1, 1\n  {statement}\n  ret void\n}}"
    ))
}

#[test]
fn the_reader_says_what_comes_next() {
    let value = |ty: Type| vec![Expected::Value(ty.clone()), Expected::Constant(ty)];
    assert_eq!(in_body("$0").expected, [Expected::Opcode]);
    assert_eq!(in_body("%r = ad$0").expected, [Expected::Opcode]);
    assert_eq!(in_body("%r = add nuw $0").expected, [Expected::Type]);
    assert_eq!(in_body("%r = add i8 %a, %$0").expected, value(Type::I8));
    assert_eq!(in_body("store i8 %a$0b, ptr null").expected, value(Type::I8));
    assert_eq!(in_body("%r = phi i8 [ 1, $0").expected, [Expected::Label]);
    assert_eq!(in_body("br label %$0").expected, [Expected::Label]);
    assert_eq!(in_body("call i32 @$0").expected[0], Expected::Callee(Type::I32));
    assert_eq!(expected("@g = global i8 0\nde$0").expected, [Expected::Entity]);
    let fields = vec!["scope", "file", "column"];
    assert_eq!(expected("!0 = !DILexicalBlock(line: 1, $0").expected, [Expected::Field(fields)]);
}

#[test]
fn the_reader_says_which_argument_is_being_typed() {
    let argument = |statement| {
        in_body(statement).call.map(|call| (call.callee.unwrap().to_string(), call.argument))
    };
    assert_eq!(argument("call void @g($0)"), Some(("g".into(), 0)));
    assert_eq!(argument("call void @g({ i8, i8 } { i8 1, i8 2 }, i8 $0"), Some(("g".into(), 1)));
    assert_eq!(argument("call void @g(i8 1) $0"), None);
}
