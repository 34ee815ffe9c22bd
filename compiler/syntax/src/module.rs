//! Groups a document's items into modules, each with its own names.

use std::ops::Range;

use crate::cut::{dump_title, part_name};
use crate::{Foreign, ItemKind, Language};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ModuleKind {
    /// The whole of an ordinary file.
    File,
    /// A part of a `split-file` test, by name.
    Part(String),
    /// A dump in a `-print-after-all` log, by title. It may use names that it does not define.
    Dump(String),
    /// What comes before the first part or dump, which no tool reads.
    Preamble,
    /// A file in another language with the same extension.
    Foreign(Foreign),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleSpan {
    pub kind: ModuleKind,
    pub language: Language,
    /// Its items, from its header on.
    pub items: Range<usize>,
}

/// The modules of a document whose items have these kinds. They cover it, and there is at least one.
pub fn modules<'a>(
    language: Language,
    kinds: &[ItemKind],
    text: impl Fn(usize) -> &'a str,
) -> Vec<ModuleSpan> {
    let whole = |kind| vec![ModuleSpan { kind, language, items: 0..kinds.len() }];
    let mut headers = Vec::new();
    let mut is_log = false;
    for (index, &kind) in kinds.iter().enumerate() {
        let line = || text(index).trim_start_matches('\u{feff}');
        match kind {
            ItemKind::Foreign(foreign @ (Foreign::Flex | Foreign::RustMir))
                if headers.is_empty() =>
            {
                return whole(ModuleKind::Foreign(foreign));
            }
            ItemKind::PartHeader(of_part) => {
                let name = part_name(line()).unwrap_or_default();
                headers.push((index, ModuleKind::Part(name.into()), of_part.unwrap_or(language)));
            }
            ItemKind::DumpHeader => {
                is_log |= !line().starts_with(';');
                let title = dump_title(line()).unwrap_or_default();
                headers.push((index, ModuleKind::Dump(title.into()), Language::Ir));
            }
            _ => {}
        }
    }
    let has_parts = headers.iter().any(|(_, kind, _)| matches!(kind, ModuleKind::Part(_)));
    let is_ordinary = match headers[..] {
        [] => true,
        _ if has_parts => false,
        _ if kinds.contains(&ItemKind::MachineFunction) => true,
        // One header that is a comment heads a file that LLVM reads, unless only a function follows.
        [(header, ..)] => {
            let dump = &kinds[header + 1..];
            !is_log
                && (header > 1
                    || !matches!(
                        dump,
                        [ItemKind::Function] | [ItemKind::Globals, ItemKind::Function]
                    ))
        }
        _ => false,
    };
    if is_ordinary {
        return whole(ModuleKind::File);
    }
    if headers[0].0 > 0 {
        headers.insert(0, (0, ModuleKind::Preamble, language));
    }
    let ends: Vec<_> = headers.iter().skip(1).map(|header| header.0).chain([kinds.len()]).collect();
    let span = |((start, kind, language), end)| ModuleSpan { kind, language, items: start..end };
    headers.into_iter().zip(ends).map(span).collect()
}
