//! A few lines of source with a `$0` cursor, for tests.

use lowerlens_db::{Document, Snapshot};
use lowerlens_syntax::{Language, TextRange, TextSize, lines, offset};

use super::edit::{self, Edit};

pub(super) const MIR: &str = "
--- |
  @g = global i32 0
  define void @f(ptr %p) {
  entry:
    ret void
  }
...
---
name: f
registers:
  - { id: 0, class: _ }
stack:
  - { id: 0, size: 4 }
body: |
  bb.0.entry:
    %0:_(p0) = G_GLOBAL_VALUE @g
    %1:_(p0) = G_FRAME_INDEX %stack.0
    G_STORE %0, %1 :: (store (p0) into %ir.p)
    G_BR %bb.0
...
";

pub(super) const DEBUG_INFO: &str = r#"
define i32 @f() !dbg !2 {
  %a = add i32 0, 1, !dbg !4
  %b = add i32 %a, 2, !dbg !4
  ret i32 %b, !dbg !5
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!6}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1)
!1 = !DIFile(filename: "lib/a.c", directory: "/src")
!2 = distinct !DISubprogram(name: "f", file: !1, line: 5, spFlags: DISPFlagDefinition, unit: !0)
!3 = distinct !DILexicalBlock(scope: !2, line: 6)
!4 = !DILocation(line: 7, column: 3, scope: !3)
!5 = !DILocation(line: 8, scope: !2)
!6 = !{i32 2, !"Debug Info Version", i32 3}
"#;

pub(super) struct Fixture {
    pub snapshot: Snapshot,
    pub text: String,
    pub at: TextSize,
}

impl Fixture {
    pub fn new(source: &str) -> Self {
        let source = source.strip_prefix('\n').unwrap_or(source);
        let at = offset(source.find("$0").unwrap_or(0));
        let text = source.replacen("$0", "", 1);
        let snapshot = Document::new(&text, Language::of_text(&text)).unwrap().snapshot();
        Self { snapshot, text, at }
    }

    /// With the cursor at the end of the first `before`.
    pub fn after(source: &str, before: &str) -> Self {
        assert!(source.contains(before), "{before}");
        Self::new(&source.replacen(before, &format!("{before}$0"), 1))
    }

    /// The lines that `edits` remove and add.
    pub fn changes(&self, edits: &[Edit]) -> String {
        let new = edit::apply(&self.text, edits);
        let only = |sign: char, own: &str, other: &str| -> String {
            let own = own.lines().filter(|line| !other.lines().any(|it| it == *line));
            own.map(|line| format!("{sign}{line}\n")).collect()
        };
        only('-', &self.text, &new) + &only('+', &new, &self.text)
    }

    /// The lines that hold one of `ranges`, with each between `«` and `»`.
    pub fn marked(&self, ranges: impl IntoIterator<Item = TextRange>) -> String {
        let mut text = self.text.clone();
        for range in ranges.into_iter().collect::<Vec<_>>().into_iter().rev() {
            text.insert(range.end().into(), '»');
            text.insert(range.start().into(), '«');
        }
        lines(&text).filter(|line| line.contains(['«', '»'])).map(str::trim_start).collect()
    }
}
