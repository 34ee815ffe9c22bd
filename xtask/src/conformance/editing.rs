//! The editor features: that no request panics, and that LLVM reads what their edits leave.

use std::collections::HashMap;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use anyhow::Result;
use lowerlens_db::{Document, Encoding, Snapshot};
use lowerlens_ide::Subject;
use lowerlens_ide::language::actions::{self, Effect, Refactoring};
use lowerlens_ide::language::edit::{Edit, apply};
use lowerlens_ide::language::*;
use lowerlens_llvm::Options;
use lowerlens_syntax::{Language, TextRange, TextSize, offset};
use regex::{Captures, Regex};

use super::{Context, Row, rows_over};
use crate::corpus::{File, seeded_sample};
use crate::equivalence::first_difference;

const ASKED_FILES: usize = 3000;
const PLACES: usize = 6;
const EDITED_FILES: usize = 400;
const FRESH: &str = "a_fresh_name";

fn open(text: &str, language: Language) -> Result<Snapshot> {
    Ok(Document::new(text, language)?.snapshot())
}

pub fn requests(context: &Context) -> Result<Vec<Row>> {
    let titles = [
        "no panic in any request, at a sampled place",
        "the same, with the rest of that line deleted",
        "formatting twice changes no more than formatting once",
    ];
    rows_over(&seeded_sample(&context.files, ASKED_FILES), titles, |file, [whole, cut, stable]| {
        let (text, random) = (&file.text, &mut fastrand::Rng::with_seed(file.text.len() as u64));
        let mut document = Document::new(text, file.language)?;
        // Most of a test is comments, where few requests have anything to do.
        let is_code = |&at: &usize| {
            let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
            !text[start..].trim_start_matches(' ').starts_with([';', '#'])
        };
        let places = (0..100).map(|_| text.floor_char_boundary(random.usize(..=text.len())));
        for (index, at) in places.filter(is_code).take(PLACES).enumerate() {
            let rest = text[at..].split(['\r', '\n']).next().unwrap_or_default();
            let line = document.text().line_of(offset(at)) + 1;
            let describe = || format!("{}:{line}: before `{rest:.40}`", file.name);
            whole.case(survives(&document, text, offset(at), index == 0), describe);
            document.edit(TextRange::at(offset(at), offset(rest.len())), "")?;
            let shortened = [&text[..at], &text[at + rest.len()..]].concat();
            cut.case(survives(&document, &shortened, offset(at), index == 0), describe);
            document.edit(TextRange::empty(offset(at)), rest)?;
        }
        let formatted =
            catch_unwind(AssertUnwindSafe(|| apply(text, &format::format(&document.snapshot()))));
        let is_stable = match formatted {
            Ok(once) => format::format(&open(&once, file.language)?).is_empty(),
            Err(_) => false,
        };
        stable.case(is_stable, || file.name.clone());
        Ok(())
    })
}

fn survives(document: &Document, text: &str, at: TextSize, asks_about_file: bool) -> bool {
    let (snapshot, options) = (&document.snapshot(), &Options::default());
    let line = snapshot.text().line_range(snapshot.text().line_of(at));
    // Applying edits panics if they overlap or split a character.
    let try_out = |edits: &[Edit]| _ = black_box(apply(text, edits));
    let ask = || {
        black_box((
            navigation::definition(snapshot, at),
            navigation::references(snapshot, at, true),
        ));
        black_box((
            navigation::highlights(snapshot, at),
            hover::describe(snapshot, at),
            origin::origin(snapshot, at),
        ));
        black_box((
            calls::function_at(snapshot, at),
            calls::incoming(snapshot, at),
            calls::outgoing(snapshot, at),
        ));
        black_box((
            completion::complete(snapshot, at),
            signature::signature(snapshot, at),
            selection::selections(snapshot, at),
        ));
        black_box((
            hints::hints(snapshot, line),
            tokens::tokens(snapshot, line, Encoding::Utf16, options),
        ));
        try_out(&rename::rename(snapshot, at, FRESH).unwrap_or_default());
        for action in actions::actions(snapshot, TextRange::empty(at), options) {
            match action.effect {
                Effect::Edits(edits) => try_out(&edits),
                Effect::Refactoring(it) => {
                    try_out(&actions::refactor(snapshot, at, it, options).unwrap_or_default())
                }
                Effect::Reproducer => _ = black_box(actions::reproducer(snapshot, at)),
            }
        }
        if asks_about_file {
            black_box((
                symbols::outline(snapshot),
                symbols::search(snapshot, "f"),
                folding::folds(snapshot),
            ));
            try_out(&format::format(snapshot));
        }
    };
    catch_unwind(AssertUnwindSafe(ask)).is_ok()
}

pub fn edits(context: &Context) -> Result<Vec<Row>> {
    let titles = [
        "LLVM reads the same module after formatting",
        "the same, after renumbering a function",
        "the same, after naming all its values",
        "the same but for the name, after a rename",
        "LLVM accepts the file after applying SROA",
        "LLVM accepts an extracted reproducer",
    ];
    let sample = seeded_sample(&context.files, EDITED_FILES);
    rows_over(
        &sample,
        titles,
        |file, [formatted, renumbered, named, renamed, promoted, extracted]| {
            let Ok(expected) = module(context, file, &file.text)? else { return Ok(()) };
            let (snapshot, options) = (&open(&file.text, file.language)?, &Options::default());
            let random = &mut fastrand::Rng::with_seed(file.text.len() as u64);
            let judge = |row: &mut Row,
                         text: &str,
                         difference: &dyn Fn(&str) -> Option<String>|
             -> Result<()> {
                let fault = match module(context, file, text)? {
                    Ok(module) => difference(&module),
                    Err(complaint) => Some(complaint),
                };
                row.case(fault.is_none(), || {
                    format!("{}: {}", file.name, fault.unwrap_or_default())
                });
                Ok(())
            };
            let same = |module: &str| first_difference(module, &expected);
            judge(formatted, &apply(&file.text, &format::format(snapshot)), &same)?;

            let functions: Vec<_> = Subject::functions(snapshot).map(Subject::range).collect();
            let Some(&function) = random.choice(&functions) else { return Ok(()) };
            let at = function.start();
            if let Ok((_, text)) = actions::reproducer(snapshot, at) {
                judge(extracted, &text, &|_| None)?;
            }
            if let Ok(edits @ [_, ..]) =
                actions::refactor(snapshot, at, Refactoring::NameAll, options).as_deref()
            {
                judge(named, &apply(&file.text, edits), &same)?;
            }
            // Naming a numbered value leaves a gap to close.
            let numbered =
                file.text[function].match_indices("  %").map(|(blanks, _)| at + offset(blanks + 3));
            let mut gaps = numbered.filter(|&it| {
                file.text[usize::from(it)..].starts_with(|c: char| c.is_ascii_digit())
            });
            if let Some(edits) = gaps.find_map(|it| rename::rename(snapshot, it, FRESH).ok()) {
                let text = apply(&file.text, &edits);
                if let Ok(edits @ [_, ..]) = actions::refactor(
                    &open(&text, file.language)?,
                    at,
                    Refactoring::Renumber,
                    options,
                )
                .as_deref()
                {
                    judge(renumbered, &apply(&text, edits), &same)?;
                }
            }
            let mut rewrites = functions
                .iter()
                .map(|it| actions::refactor(snapshot, it.start(), Refactoring::Sroa, options));
            if let Some(edits) = rewrites.find_map(Result::ok) {
                judge(promoted, &apply(&file.text, &edits), &|_| None)?;
            }
            let sigils =
                file.text[function].match_indices(['%', '@']).map(|(sigil, _)| at + offset(sigil));
            let names: Vec<_> =
                sigils.filter_map(|at| rename::prepare(snapshot, at).ok()).collect();
            for &name in (0..2).filter_map(|_| random.choice(&names)) {
                let Ok(edits) = rename::rename(snapshot, name.start(), FRESH) else { continue };
                let old = lowerlens_syntax::Name::parse(&file.text[name]).to_string();
                judge(renamed, &apply(&file.text, &edits), &|module| {
                    same(&module.replace(FRESH, &old))
                })?;
            }
            Ok(())
        },
    )
}

/// What LLVM prints of a text, without the names that are its own affair, or else its complaint.
fn module(context: &Context, file: &File, text: &str) -> Result<Result<String, String>> {
    static NOISE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#" *; preds.*|\(\$[^()]*\)|<0x[0-9a-f]+>| +"#).unwrap());
    let output = match file.language {
        Language::Ir => context.llvm.run("opt", &["-S", "-passes=strip-nondebug"], text)?,
        Language::Mir => super::mir::llc(context, file, text)?,
    };
    Ok(match output.succeeded() {
        true if file.language == Language::Mir => {
            Ok(in_order(&NOISE.replace_all(&output.stdout, " ")))
        }
        true => Ok(NOISE.replace_all(&output.stdout, " ").into()),
        false => Err(output.stderr.lines().take(2).collect::<Vec<_>>().join(" ")),
    })
}

/// With each function's registers numbered as they appear. `llc` lists only unnamed ones in the
/// wrapper, and repeats every class in the body.
fn in_order(mir: &str) -> String {
    static LIST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\nregisters:.*(\n .*)*").unwrap());
    static REGISTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%\w+").unwrap());
    let document = |text: &str| {
        let mut numbers = HashMap::new();
        let number = |found: &Captures<'_>| {
            let next = numbers.len();
            format!("%{}", numbers.entry(found[0].to_owned()).or_insert(next))
        };
        REGISTER.replace_all(&LIST.replace(text, ""), number).into_owned()
    };
    mir.split_inclusive("\n---").map(document).collect()
}
