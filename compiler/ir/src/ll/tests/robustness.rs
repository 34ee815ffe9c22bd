//! No text makes the reader panic, overflow its stack or take exponential time.

use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::offset;

use super::{INVALID, PRINTED, cases};
use crate::ll::*;

#[test]
fn checking_and_reading_agree_on_damaged_text() {
    let mut random = fastrand::Rng::with_seed(7);
    let sources: Vec<_> =
        cases(INVALID).chain(PRINTED.split("\ndefine")).chain([PRINTED; 20]).collect();
    for _ in 0..1500 {
        let tree = Tree::new(random.choice(&sources).unwrap());
        let mut text = tree.text.to_owned();
        let range = random.choice(&tree.tokens).unwrap().range;
        let (start, end) = (usize::from(range.start()), usize::from(range.end()));
        match random.u8(..3) {
            0 => text.truncate(end),
            1 => text.replace_range(start..end, ""),
            _ => text.replace_range(start..end, tree.spelling(random.usize(..tree.tokens.len()))),
        }
        let trees = [Tree::new(&text)];
        let scope = PlainScope::new(&trees);
        let reading = read_item(&trees[0], &scope);
        assert_eq!(check_item(&trees[0], &scope), reading.diagnostics, "{text}");
        assert!(reading.occurrences.is_sorted_by_key(|it| it.range.start()), "{text}");
        expectation(&trees[0], &scope, offset(start));
        print_module(&Module::read(&text));
    }
}

#[test]
fn deep_nesting_is_declined_with_a_warning() {
    for (start, nested) in [
        ("%T = type ", "[1 x "),
        ("!0 = ", "!{"),
        ("@g = global i8 ", "add (i8 "),
        ("%T = type i8", "(i8"),
    ] {
        let diagnostics = Module::read(&format!("{start}{}", nested.repeat(50_000))).diagnostics;
        assert_eq!(diagnostics.iter().map(|it| it.code).collect::<Vec<_>>(), [codes::PAST_LIMIT]);
    }
}

#[test]
fn types_that_double_or_chain_cost_little() {
    let types = |count, body: fn(u32) -> String| -> String {
        (1..count).map(|n| format!("%T{n} = type {{ {} }}\n", body(n - 1))).collect()
    };
    let user =
        |n| format!("%T0 = type {{ i8 }}\ndefine void @f() {{\n  alloca %T{n}\n  ret void\n}}");
    let doubling = types(60, |n| format!("%T{n}, %T{n}")) + &user(59);
    let chain = types(3000, |n| format!("%T{n}")) + &user(2999);
    for text in [doubling, chain] {
        assert_eq!(Module::read(&text).diagnostics, []);
    }
}
