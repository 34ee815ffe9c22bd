//! Functions as passes change them.

use std::sync::Arc;

use expect_test::expect;
use lowerlens_syntax::Name;

use crate::ll::*;

#[test]
fn a_changed_function_prints_as_a_valid_module() {
    let mut module = Module::read(
        "define i8 @f(i8 %x) {\n  %1 = add i8 %x, 1\n  %2 = add i8 %1, 2\n  ret i8 %2\n}\n!3 = !{}",
    );
    let function = module.functions_mut().next().unwrap();
    let [first, second, last] = function.all_insts().collect::<Vec<_>>()[..] else { panic!() };
    let argument = function[first].operands[0];
    let node = Metadata::Node(Arc::new(Node { distinct: true, body: NodeBody::Tuple(Vec::new()) }));

    let ty =
        Arc::new(FunctionType { result: Type::I8, params: [Type::I8].into(), variadic: false });
    let callee = function.constant(Constant {
        ty: Type::PTR,
        kind: ConstKind::Global(Name::parse("llvm.ctpop.i8")),
    });
    let mut count = InstData::new(Op::Call(Call::new(ty).into()), Type::I8, [argument, callee]);
    count.name = Some(Name::parse("x"));
    count.attachments.set("note", node.clone());
    let count = function.create(count);
    function.insert_before(count, first);
    function.remove(first);
    function.map_values(|value| if value == first.into() { count.into() } else { value });
    function[last].attachments.set("note", node);

    let printed = print_module(&module);
    expect![[r#"
        define i8 @f(i8 %x) {
          %x1 = call i8 @llvm.ctpop.i8(i8 %x), !note !4
          %2 = add i8 %x1, 2
          ret i8 %2, !note !4
        }

        !3 = !{}
        declare i8 @llvm.ctpop.i8(i8)
        !4 = distinct !{}
    "#]]
    .assert_eq(&printed.text);
    let lines: Vec<_> = printed.lines.iter().map(|it| (it.line, it.inst)).collect();
    assert_eq!(lines, [(1, count), (2, second), (3, last)]);
    assert_eq!(Module::read(&printed.text).diagnostics, []);
}
