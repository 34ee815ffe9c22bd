//! FileCheck's directives and variables, under the prefixes that the RUN lines name.

use lowerlens_db::{Item, Snapshot};
use lowerlens_syntax::{TextRange, TextSize, lines, offset};

use super::navigation::Highlight;
use crate::lit;

const SUFFIXES: [&str; 7] = ["", "-NEXT", "-SAME", "-NOT", "-DAG", "-LABEL", "-EMPTY"];

/// The prefixes of each FileCheck command.
pub(super) struct Checks(Vec<Vec<String>>);

pub(super) struct Directive<'a> {
    /// Counted from the item's first.
    pub line: u32,
    prefix: &'a str,
    pub is_label: bool,
    /// `CHECK-NEXT:`, in the item.
    pub keyword: TextRange,
    /// Empty where the directive takes it literally.
    pattern: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Regex,
    Variable { is_definition: bool },
}

impl Checks {
    /// Nothing for a file whose RUN lines name no FileCheck.
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        Some(Self(lit::script(snapshot).prefixes())).filter(|it| !it.0.is_empty())
    }

    pub fn directives<'a>(&self, item: Item<'a>) -> impl Iterator<Item = Directive<'a>> {
        let mut end = offset(0);
        (0..).zip(lines(item.text())).filter_map(move |(line, text)| {
            let start = end;
            end += offset(text.len());
            self.directive(line, text.trim_end(), start)
        })
    }

    fn directive<'a>(&self, line: u32, text: &'a str, start: TextSize) -> Option<Directive<'a>> {
        let comment = text.find([';', '#'])?;
        for (colon, _) in text.match_indices(':').filter(|&(at, _)| at > comment) {
            let head = text[..colon].trim_end_matches("{LITERAL}");
            let before = head.trim_end_matches(|c: char| c.is_alphanumeric() || "_-".contains(c));
            let word = &head[before.len()..];
            if matches!(word, "COM" | "RUN") {
                return None;
            }
            let is_suffix = |suffix: &&str| {
                let count = suffix.strip_prefix("-COUNT-");
                SUFFIXES.contains(suffix) || count.is_some_and(|it| it.parse::<u32>().is_ok())
            };
            let mut prefixes = self.0.iter().flatten();
            if let Some(suffix) = prefixes.find_map(|it| word.strip_prefix(it).filter(is_suffix)) {
                return Some(Directive {
                    line,
                    prefix: &word[..word.len() - suffix.len()],
                    is_label: suffix == "-LABEL",
                    keyword: TextRange::new(offset(before.len()), offset(colon + 1)) + start,
                    pattern: if head.len() < colon { "" } else { &text[colon + 1..] },
                });
            }
        }
        None
    }
}

impl Directive<'_> {
    /// The patterns and the variables' names, in order, by their ranges in the item.
    pub fn parts(&self) -> Vec<(TextRange, Part)> {
        let text = self.pattern;
        let mut parts = Vec::new();
        let mut add = |start: usize, length: usize, part| {
            let range = TextRange::at(self.keyword.end() + offset(start), offset(length));
            parts.extend((length > 0).then_some((range, part)));
        };
        let mut at = 0;
        while let Some(open) = text[at..].find(['{', '[']).map(|found| at + found) {
            let rest = &text[open..];
            at = open + 1;
            if rest.starts_with("{{") {
                let Some(length) = rest.find("}}") else { break };
                add(open, length + 2, Part::Regex);
                at = open + length + 2;
            } else if let Some(inner) = rest.strip_prefix("[[").filter(|it| !it.starts_with('[')) {
                let Some(length) = closing(inner) else { break };
                let (inner, start) = (&inner[..length], open + 2);
                let colon = inner.find(':');
                let names =
                    if inner.starts_with('#') { inner } else { &inner[..colon.unwrap_or(length)] };
                for (name, length) in variables(names) {
                    let is_definition = colon.is_some_and(|colon| name < colon);
                    add(start + name, length, Part::Variable { is_definition });
                }
                if names.len() < length {
                    add(start + names.len() + 1, length - names.len() - 1, Part::Regex);
                }
                at = start + length + 2;
            }
        }
        parts
    }
}

/// Where the `]]` is that ends a variable, whose own pattern may have brackets.
fn closing(text: &str) -> Option<usize> {
    let (mut depth, mut bytes) = (0_usize, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b']' if depth == 0 && text[at..].starts_with("]]") => return Some(at),
            b']' => depth = depth.saturating_sub(1),
            b'[' => depth += 1,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    None
}

/// The starts and lengths of the names in `#%x,SUM:add(A,1)`, but for formats, calls and `@LINE`.
fn variables(text: &str) -> impl Iterator<Item = (usize, usize)> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_$@%.".contains(c));
    let format = text.find('%').and_then(|_| text.find(',')).unwrap_or(0);
    words.filter_map(move |word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let is_name = word.starts_with(|c: char| c.is_ascii_alphabetic() || "_$".contains(c))
            && start >= format
            && !text[start + word.len()..].starts_with('(');
        is_name.then_some((start, word.len()))
    })
}

/// The definitions that the FileCheck variable at `at` may stand for, and their uses, in order.
///
/// A use means the latest definition under a prefix that the same FileCheck command reads, so one
/// use can have several.
pub(super) fn variable(snapshot: &Snapshot, at: TextSize) -> Option<Vec<Highlight>> {
    let text = snapshot.text();
    let line = text.slice(text.line_range(text.line_of(at)));
    let checks = Checks::of(line.contains("[[").then_some(snapshot)?)?;
    let mentions = |item: Item<'_>, wanted: &dyn Fn(&str, TextRange) -> bool| {
        let mut found = Vec::new();
        for directive in checks.directives(item) {
            for (range, part) in directive.parts() {
                let (name, range) = (&item.text()[range], item.absolute(range));
                if let Part::Variable { is_definition } = part
                    && wanted(name, range)
                {
                    found.push((directive.prefix.to_owned(), Highlight { range, is_definition }));
                }
            }
        }
        found
    };
    let (_, own) =
        mentions(snapshot.item_at(at)?, &|_, range| range.contains_inclusive(at)).pop()?;
    let name = text.slice(own.range);
    let items =
        snapshot.items_in(TextRange::up_to(text.end())).filter(|it| it.text().contains(&name));
    let all: Vec<_> = items.flat_map(|item| mentions(item, &|it, _| it == name)).collect();
    let mut related = vec![own];
    for prefixes in &checks.0 {
        let read = all.iter().filter(|(prefix, _)| prefixes.contains(prefix));
        let read: Vec<_> = read.map(|(_, mention)| *mention).collect();
        let mut lifetimes = read.chunk_by(|_, next| !next.is_definition);
        related.extend(lifetimes.find(|it| it.contains(&own)).unwrap_or_default());
    }
    related.sort_by_key(|it| it.range.start());
    related.dedup();
    Some(related)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;
    use lowerlens_db::Encoding;
    use lowerlens_llvm::Options;

    use super::*;
    use crate::language::fixture::Fixture;
    use crate::language::tokens::{Kind, tokens};
    use crate::language::{folding, navigation};

    const TEST: &str = "
; RUN: opt -S %s | FileCheck %s --check-prefixes=ALL,OLD
; RUN: opt -S %s | FileCheck %s --check-prefixes=ALL,NEW
define void @f() {
; OLD-LABEL: é{{.*}}@f
; OLD-NEXT: [[X:%[a-z]]] = [[[#%x,N:add(M,1)]]] [[@LINE]]
;
; NEW-LABEL: @f
; NEW-COUNT-2: [[X:%.*]] = or
; ALL: ret [[X]]
; CHECK: [[X]] is under no prefix
; COM: ALL: [[X]]
; OLD{LITERAL}: [[X]]
; ALL-DAG: [[X:b]] [[X]]
  ret void
}
";

    #[test]
    fn directives_are_highlighted_inside_their_comments() {
        let fixture = Fixture::new(TEST);
        let text = fixture.snapshot.text();
        let whole = TextRange::up_to(text.end());
        let found = tokens(&fixture.snapshot, whole, Encoding::Utf8, &Options::default()).unwrap();
        let ranges = found.iter().filter(|it| it.class.kind != Kind::Comment).map(|it| {
            TextRange::at(
                text.line_range(it.line).start() + TextSize::new(it.column),
                it.length.into(),
            )
        });
        expect![[r#"
            «define» «void» «@f»() {
            ; «OLD-LABEL:» é«{{.*}}»@f
            ; «OLD-NEXT:» [[«X»:«%[a-z]»]] = [[[#%x,«N»:add(«M»,1)]]] [[@LINE]]
            ; «NEW-LABEL:» @f
            ; «NEW-COUNT-2:» [[«X»:«%.*»]] = or
            ; «ALL:» ret [[«X»]]
            ; «OLD{LITERAL}:» [[X]]
            ; «ALL-DAG:» [[«X»:«b»]] [[«X»]]
            «ret» «void»
        "#]]
        .assert_eq(&fixture.marked(ranges));
    }

    #[test]
    fn a_variable_leads_to_the_definitions_that_reach_it() {
        let used = Fixture::after(TEST, "ret [[");
        let defined = Fixture::after(TEST, "2: [[");
        let found = [
            used.marked(navigation::definition(&used.snapshot, used.at)),
            defined.marked(navigation::references(&defined.snapshot, defined.at, false)),
        ];
        expect![[r#"
            ; OLD-NEXT: [[«X»:%[a-z]]] = [[[#%x,N:add(M,1)]]] [[@LINE]]
            ; NEW-COUNT-2: [[«X»:%.*]] = or

            ; ALL: ret [[«X»]]
        "#]]
        .assert_eq(&found.join("\n"));
    }

    #[test]
    fn each_prefix_folds_from_its_label() {
        let folds = folding::folds(&Fixture::new(TEST).snapshot);
        let lines: Vec<_> = folds.iter().map(|it| (it.first_line, it.last_line)).collect();
        assert_eq!(lines, [(0, 1), (2, 13), (3, 4), (6, 8), (9, 10), (11, 12)]);
    }
}
