//! Generated inputs of a given size.

use std::fmt::Write;

/// One kernel of about this many instructions, in blocks of forty, with allocas that SROA splits.
pub fn kernel(instructions: usize) -> String {
    let mut text = String::from(
        "target triple = \"amdgcn-amd-amdhsa\"\n\
         define amdgpu_kernel void @kernel(ptr addrspace(1) %out, i32 %n) \"target-cpu\"=\"gfx942\" {\n",
    );
    let blocks = instructions / 40;
    for block in 0..blocks {
        _ = writeln!(text, "  %slot{block} = alloca {{ i32, i32 }}, addrspace(5)");
    }
    text += "  %v0.0 = call i32 @llvm.amdgcn.workitem.id.x()\n  br label %b0\n";
    for b in 0..blocks {
        _ = writeln!(text, "b{b}:");
        for step in 0..31 {
            let operation = ["mul", "add", "xor", "sub"][step % 4];
            let other = if step % 3 == 0 { "%n".into() } else { format!("%v{b}.{}", step / 2) };
            _ = writeln!(text, "  %v{b}.{} = {operation} i32 %v{b}.{step}, {other}", step + 1);
        }
        let next = b + 1;
        _ = writeln!(
            text,
            "  %field{b} = getelementptr i8, ptr addrspace(5) %slot{b}, i32 4\n  \
             store i32 %v{b}.31, ptr addrspace(5) %field{b}\n  \
             %v{next}.0 = load i32, ptr addrspace(5) %field{b}\n  \
             %place{b} = getelementptr i32, ptr addrspace(1) %out, i32 %v{b}.9\n  \
             store i32 %v{next}.0, ptr addrspace(1) %place{b}\n  \
             %done{b} = icmp eq i32 %n, {b}\n  \
             br i1 %done{b}, label %b{blocks}, label %b{next}"
        );
    }
    text + &format!("b{blocks}:\n  ret void\n}}\ndeclare i32 @llvm.amdgcn.workitem.id.x()\n")
}

/// One block of arithmetic, half of it at each of two types.
pub fn one_block(instructions: usize, [a, b]: [&str; 2]) -> String {
    let mut text = format!("define {{ {a}, {b} }} @f({a} %a0, {b} %b0) {{\n");
    let last = instructions / 2;
    for (name, ty, operations) in
        [("a", a, ["mul", "add", "xor", "sub"]), ("b", b, ["add", "and", "sub", "xor"])]
    {
        for n in 0..last {
            let (operation, next, other) = (operations[n % 4], n + 1, n / 2);
            _ = writeln!(text, "  %{name}{next} = {operation} {ty} %{name}{n}, %{name}{other}");
        }
    }
    text + &format!(
        "  %x = insertvalue {{ {a}, {b} }} poison, {a} %a{last}, 0\n  \
         %y = insertvalue {{ {a}, {b} }} %x, {b} %b{last}, 1\n  ret {{ {a}, {b} }} %y\n}}\n"
    )
}

/// Each calls the one before it.
pub fn tiny_functions(count: usize) -> String {
    let function = |n: usize| {
        let callee = n.saturating_sub(1);
        format!(
            "define i32 @f{n}(i32 %a) {{\n  %b = add i32 %a, {n}\n  %c = call i32 @f{callee}(i32 %b)\n  ret i32 %c\n}}\n"
        )
    };
    (0..count).map(function).collect()
}

/// Generic MIR before bank selection.
pub fn machine_functions(count: usize, instructions: usize) -> String {
    let mut text =
        String::from("# RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -run-pass=none %s\n");
    for function in 0..count {
        _ = writeln!(
            text,
            "---\nname: f{function}\nlegalized: true\nbody: |\n  bb.0:\n    liveins: $sgpr0, $vgpr0\n    \
             %0:_(s32) = COPY $sgpr0\n    %1:_(s32) = COPY $vgpr0"
        );
        let last = 1 + instructions / 3 * 3;
        for n in (1..last).step_by(3) {
            let [a, b, c] = [n + 1, n + 2, n + 3];
            _ = writeln!(
                text,
                "    %{a}:_(s1) = G_ICMP intpred(ult), %0(s32), %0\n    %{b}:_(s32) = G_SELECT %{a}(s1), %{n}, %1\n    \
                 %{c}:_(s32) = G_ADD %{b}, %{n}"
            );
        }
        _ = writeln!(text, "    $vgpr0 = COPY %{last}(s32)\n    SI_RETURN implicit $vgpr0\n...");
    }
    text
}

/// `count` seeded places, each where `find` points in a line.
pub fn places(text: &str, count: usize, find: impl Fn(&str) -> Option<usize>) -> Vec<[usize; 2]> {
    let all = text
        .lines()
        .enumerate()
        .filter_map(|(number, line)| Some([number, find(line).filter(|_| line.is_ascii())?]));
    let mut places = crate::corpus::seeded_sample(all, count);
    assert!(!places.is_empty(), "the input has no place for this measure");
    fastrand::Rng::with_seed(1).shuffle(&mut places);
    places
}
