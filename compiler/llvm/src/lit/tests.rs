use expect_test::expect;

use super::features::Features;
use super::substitute::{Paths, conditionals};
use super::*;
use crate::{Build, Version};

fn features() -> Features {
    Features::of(&Build {
        version: Version::parse("22.1.8").unwrap(),
        has_assertions: false,
        default_triple: Some("x86_64-pc-linux-gnu".into()),
        targets: vec!["amdgcn".into(), "x86-64".into(), "ve".into()],
    })
}

fn lines_of<T>(cases: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    cases.into_iter().map(|case| show(case) + "\n").collect()
}

#[test]
fn definitions_and_continuations_are_filled_in() {
    let script = Script::read([
        "; DEFINE: %{cpu} = gfx900\n; DEFINE: %{llc} = llc \\\n; DEFINE: -mcpu=%{cpu}\n",
        "; RUN: %{llc} %%{cpu} \\\r\n; RUN:  | FileCheck %s -check-prefixes A,B -DL=%(line+1)\n",
        "; REDEFINE: %{cpu} = gfx942\nret void ; RUN: %{llc} | not FileCheck %s\n; END.\n; RUN: x\n",
    ]);
    expect![[r#"
        1 at 3: llc -mcpu=gfx900 %%{cpu} | FileCheck %s -check-prefixes A,B -DL=6
        2 at 6: llc -mcpu=gfx942 | not FileCheck %s
    "#]]
    .assert_eq(&lines_of(&script.runs, |it| format!("{} at {}: {}", it.number, it.line, it.text)));
    assert_eq!(script.prefixes(), [vec!["A", "B"], vec!["CHECK"]]);
    assert_eq!(Script::read(["@s = constant [6 x i8] c\"RUN: x\"\n"]).runs, []);
}

#[test]
fn faulty_directives_are_named() {
    let doubling: String =
        (1..40).map(|n| format!("; DEFINE: %{{a{n}}} = %{{a{0}}} %{{a{0}}}\n", n - 1)).collect();
    let cases = [
        "; RUN: a \\\n",
        "; RUN: a\n; REDEFINE: %{a} = b\n",
        "; RUN: a\n; DEFINE: a = b\n",
        &(doubling + "; RUN: %{a39}\n"),
    ];
    expect![[r#"
        0: this directive ends in `\`, but no line of its kind continues it
        1: `%{a}` has no `DEFINE:` above
        1: `a = b` is no definition; write `%{name} = value`
        39: `%{a27}` makes this RUN line too long
    "#]]
    .assert_eq(&lines_of(cases, |text| {
        let Remark { line, message } = Script::read([text]).fault.unwrap();
        format!("{line}: {message}")
    }));
}

#[test]
fn one_line_brings_those_that_prepare_it() {
    let script = Script::read(["; RUN: split-file %s %t\n; RUN: llc %s\n; RUN: llc %t/a.ll\n"]);
    let numbers =
        |only| script.selected(only).unwrap().iter().map(|it| it.number).collect::<Vec<_>>();
    assert_eq!([None, Some(2), Some(3)].map(numbers), [vec![1, 2, 3], vec![2], vec![1, 3]]);
    assert!(script.selected(Some(0)).is_err());
}

#[test]
fn conditions_choose_branches() {
    let cases = [
        "a %if asserts %{b%} %else %{c %if !asserts %{d%}%} e",
        "%if amdgpu-registered-target && (asserts || target={{x86.*}}-gnu) %{yes%}",
        "%if asserts && x || ve-registered-target %{yes%} %%if %s",
        "%if asserts %{ a",
        "%if a b %{%}",
        "%if (a %{%}",
    ];
    expect![[r#"
        a c d e
        yes
        yes %%if %s
        `%{` is not closed by `%}`
        cannot understand `b` in this condition
        `(a` ends too early
    "#]]
    .assert_eq(&lines_of(cases, |text| conditionals(text, &features()).unwrap_or_else(|why| why)));
}

#[test]
fn paths_are_filled_in_once() {
    let [saved, copy, temporary] =
        ["/my %t/a.ll", "/copy/a.ll", "/out/a.ll.tmp"].map(AsRef::as_ref);
    let paths = Paths { saved, copy, temporary };
    assert_eq!(
        paths.fill("%s,%s.bc,%S/x,%/p,%t1,%T,%%s,%x,%{s:real},%é,%"),
        "/copy/a.ll,/my %t/a.ll.bc,/my %t/x,/my %t,/out/a.ll.tmp1,/out,%s,%x,/copy/a.ll,%é,%"
    );
}

#[test]
fn shell_syntax_errors_say_which_part() {
    expect![[r#"
        `'b c` has no closing quote
        a command is missing at the end
        a command is missing before `|`
        `&` would leave a command running
        lit's shell has no redirection `<<EOF`
        a file is missing after `2>`
    "#]]
    .assert_eq(&lines_of(["a 'b c", "a |", "a && | b", "a & b", "a <<EOF", "a 2>"], |text| {
        shell::parse(text).unwrap_err()
    }));
    let parsed = shell::parse(r#"a "b \"\n"'c'\ d e2>f 2>&1;"#).unwrap();
    assert_eq!(parsed[0].commands[0].texts(), ["a", r#"b "\nc d"#, "e2"]);
    assert_eq!(parsed[0].commands[0].redirections.len(), 2);
}
