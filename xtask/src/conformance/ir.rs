//! The built-in reader, verifier and printer of LLVM IR, against `llvm-as` and `opt`.

use std::panic::catch_unwind;

use anyhow::Result;
use lowerlens_ir::ll::{Module, print_module};
use lowerlens_syntax::ll::{TokenKind, Tree};
use lowerlens_syntax::{Language, ModuleKind, cut, modules};
use xxhash_rust::xxh3::xxh3_64;

use super::{Context, Row, rows_over};
use crate::corpus::{File, seeded_sample};
use crate::oracle::Output;

const SLIPS: usize = 6000;
/// Larger files are left out of the slips, since LLVM reads the whole file again for each.
const SLIP_FILE_LIMIT: usize = 200_000;

/// A file's name and text, or those of each part of a `split-file` test.
fn units(file: &File) -> Vec<(String, &str)> {
    let pieces = cut(&file.text, file.language);
    let kinds: Vec<_> = pieces.iter().map(|piece| piece.kind).collect();
    let spans = modules(file.language, &kinds, |item| &file.text[pieces[item].bytes.clone()]);
    let units =
        spans.into_iter().filter(|span| span.language == Language::Ir).filter_map(
            |span| match span.kind {
                ModuleKind::File => Some((file.name.clone(), file.text.as_str())),
                ModuleKind::Part(part) => {
                    let bytes =
                        pieces[span.items.start].bytes.end..pieces[span.items.end - 1].bytes.end;
                    Some((format!("{}:{part}", file.name), &file.text[bytes]))
                }
                _ => None,
            },
        );
    units.collect()
}

fn assemble(context: &Context, text: &str) -> Result<Output> {
    context.llvm.run("llvm-as", &["--disable-output"], text)
}

fn complaint(output: &Output) -> &str {
    output.stderr.lines().next().unwrap_or("LLVM crashed")
}

/// The first built-in error, with its line. The outer `None` is a panic.
fn first_error(text: &str) -> Option<Option<String>> {
    let module = catch_unwind(|| Module::read(text)).ok()?;
    let error = module.errors().next();
    Some(error.map(|error| {
        let line = text[..error.range.start().into()].matches('\n').count() + 1;
        format!("{line}: `{}`: {}", text[error.range].lines().next().unwrap_or(""), error.message)
    }))
}

pub fn verdicts(context: &Context) -> Result<Vec<Row>> {
    let titles = [
        "No panic",
        "No error where `llvm-as` accepts",
        "An error where it rejects, in Assembler and Verifier tests",
        "An error where it rejects, elsewhere",
    ];
    context.rows(titles, |file, [calm, valid, tests, others]| {
        for (name, text) in units(file) {
            let (verdict, error) = (assemble(context, text)?, first_error(text));
            calm.case(error.is_some(), || name.clone());
            let error = error.flatten();
            if verdict.succeeded() {
                valid.case(error.is_none(), || format!("{name}:{}", error.unwrap_or_default()));
            } else {
                let is_test =
                    file.path.iter().any(|part| part == "Assembler" || part == "Verifier");
                let row = if is_test { &mut *tests } else { &mut *others };
                row.case(error.is_some(), || format!("{name}: {}", complaint(&verdict)));
            }
        }
        Ok(())
    })
}

pub fn printing(context: &Context) -> Result<Vec<Row>> {
    context.rows(["`opt -S` gives the same for the printed module"], |file, [row]| {
        for (name, text) in units(file) {
            let expected = context.llvm.run("opt", &["-S"], text)?;
            if !assemble(context, text)?.succeeded() || !expected.succeeded() {
                continue;
            }
            let printed =
                catch_unwind(|| print_module(&Module::read(text)).text).unwrap_or_default();
            let found = context.llvm.run("opt", &["-S"], &printed)?;
            row.case(found.stdout == expected.stdout, || {
                match expected.stdout.lines().zip(found.stdout.lines()).find(|(a, b)| a != b) {
                    Some((expected, found)) => format!("{name}:\n    - {expected}\n    + {found}"),
                    None => format!("{name}: {}", complaint(&found)),
                }
            });
        }
        Ok(())
    })
}

pub fn slips(context: &Context) -> Result<Vec<Row>> {
    let files = context.files.iter().filter(|file| file.text.len() < SLIP_FILE_LIMIT);
    let units: Vec<_> =
        files.flat_map(units).filter(|(_, text)| text.contains("define ")).collect();
    let rounds = 0..SLIPS.div_ceil(units.len().max(1));
    let trials =
        seeded_sample(rounds.flat_map(|round| units.iter().map(move |it| (round, it))), SLIPS);
    let titles =
        ["One-token slips that `llvm-as` rejects are reported", "Those it accepts are not"];
    rows_over(&trials, titles, |(round, (name, text)), [rejected, accepted]| {
        let mut random = fastrand::Rng::with_seed(xxh3_64(format!("{name} {round}").as_bytes()));
        let Some((slipped, line)) = slip(text, &mut random) else { return Ok(()) };
        if !assemble(context, text)?.succeeded() {
            return Ok(());
        }
        let (verdict, error) = (assemble(context, &slipped)?, first_error(&slipped));
        if verdict.succeeded() {
            accepted.case(error == Some(None), || format!("{name}: {line}\n    {error:?}"));
        } else {
            let is_reported = error.flatten().is_some();
            rejected.case(is_reported, || format!("{name}: {line}\n    {}", complaint(&verdict)));
        }
        Ok(())
    })
}

/// `text` with one token of a body dropped, doubled, mistyped or replaced, and that token's line.
fn slip(text: &str, random: &mut fastrand::Rng) -> Option<(String, String)> {
    let tree = Tree::new(text);
    let bodies = tree.entities.iter().filter_map(|entity| entity.body.as_ref());
    let body = random.choice(bodies.collect::<Vec<_>>())?;
    let tokens = body.open + 1..body.close?;
    let token = random.choice(tokens.clone())?;
    let old = tree.spelling(token);
    let mut other = |is_like: &dyn Fn(TokenKind) -> bool| {
        let others =
            tokens.clone().filter(|&it| is_like(tree.kind(it)) && tree.spelling(it) != old);
        random.choice(others.collect::<Vec<_>>()).map(|other| tree.spelling(other).to_owned())
    };
    let (any, alike) = (other(&|_| true)?, other(&|kind| kind == tree.kind(token)));
    let new = match (random.u8(..6), alike) {
        (0, _) => String::new(),
        (1, _) => format!("{old} {old}"),
        (2, _) => {
            let mut letters: Vec<_> = old.chars().collect();
            let at = random.usize(..letters.len());
            letters[at] = random.alphanumeric();
            letters.into_iter().collect()
        }
        (3, _) | (_, None) => any,
        (_, Some(alike)) => alike,
    };
    let range = tree.tokens[token].range;
    let (before, after) = (&text[..range.start().into()], &text[range.end().into()..]);
    let line = format!("{}«{old} → {new}»{}", before.rsplit('\n').next()?, after.lines().next()?);
    Some((format!("{before}{new}{after}"), line))
}
