//! One job on one toolchain: the adapted slice, the flags, and what to do when LLVM refuses either.

use std::sync::{Arc, OnceLock};
use std::thread;

use lowerlens_ir::preview::{Listing, Preview, Stage};
use lowerlens_syntax::{ItemKind, Language, Severity};

use crate::code::{Dialect, spelled_tag};
use crate::job::Plan;
use crate::memo::Outcome;
use crate::process::Output;
use crate::runner::Tools;
use crate::slice::Slice;
use crate::target::flags::Class;
use crate::{Failure, FailureKind, Options, Role, Selector, Target, Tool, complaint, verdict};

/// How often a job starts again with a flag or a broken neighbour left out.
const ATTEMPTS: usize = 8;

/// `llc` drops a function whose features the GPU lacks, and says so only when asked.
const REMARK_REMOVALS: &str = "-pass-remarks=amdgpu-remove-incompatible-functions";

pub(crate) struct Session<'a> {
    pub tools: &'a Tools<'a>,
    /// Adapted to the target.
    pub slice: Slice,
    pub target: &'a Target,
    pub options: &'a Options,
    pub notes: Vec<String>,
    /// For `opt` and for `llc`.
    tagged: [OnceLock<Arc<str>>; 2],
}

/// What one command line prints for the plain slice and, unless only text is wanted, the tagged one.
pub(crate) struct Pair {
    pub plain: Arc<Output>,
    pub tagged: Option<Arc<Output>>,
}

impl<'a> Session<'a> {
    /// Runs `work`, and again without each RUN-line flag or broken neighbour that stops it.
    pub fn drive<T>(
        tools: &Tools<'_>,
        plan: &Plan,
        work: impl Fn(&Session<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (mut slice, mut target) = (plan.slice.clone(), plan.target.clone());
        let mut notes = Vec::new();
        let mut first_rejection = None;
        let mut left_out_parts = rustc_hash::FxHashSet::default();
        let mut attempts = 0;
        loop {
            let mut session = Session::new(tools, &slice, &target, &plan.options);
            session.notes.extend(notes.iter().cloned());
            let failure = match work(&session) {
                Ok(result) => return Ok(result),
                Err(failure) => failure,
            };
            attempts += 1;
            let flags = target.run.iter().flat_map(|run| &run.flags);
            let mut optional =
                flags.filter(|flag| matches!(flag.class(), Class::Tuning | Class::Report));
            let refused =
                optional.find(|flag| failure.message.contains(&format!("`-{}`", flag.name)));
            match (failure.kind, refused.cloned()) {
                (FailureKind::Unsupported, Some(flag)) if attempts < ATTEMPTS => {
                    notes.push(format!(
                        "The RUN line's `{flag}` was dropped: this LLVM does not take it."
                    ));
                    target.run.iter_mut().for_each(|run| run.flags.retain(|other| *other != flag));
                }
                (FailureKind::Rejected, _) => {
                    let mut faults = verdict::faults(tools, &slice, &target)?;
                    faults.retain(|fault| fault.severity == Severity::Error);
                    let own = faults.iter().find(|it| slice.source_line(it.range.start).is_some());
                    let Some(fault) = own.or(faults.first()) else {
                        if plan.options.attrs.is_empty() {
                            return Err(failure);
                        }
                        return Err(refused_attributes(&failure));
                    };
                    let line = slice.source_line(fault.range.start);
                    let version = &tools.toolchain.llc.build.version;
                    if let Some((_, message)) = verdict::mismatch(&slice, fault, version) {
                        return Err(Failure::new(FailureKind::Unsupported, message));
                    }
                    let place = if line.is_some() { "this" } else { "something that this needs" };
                    let message = format!("LLVM rejects {place}: {}", fault.message);
                    let rejection =
                        first_rejection.get_or_insert(Failure { message, line, ..failure });
                    if line.is_some() || attempts >= ATTEMPTS {
                        return Err(rejection.clone());
                    }
                    let mut broken: Vec<_> =
                        faults.iter().map(|it| slice.part_at(it.range.start)).collect();
                    broken.sort_unstable();
                    broken.dedup();
                    for part in broken {
                        // The second time, it is the declaration that goes.
                        notes.extend(left_out_parts.insert(part).then(|| left_out(&slice, part)));
                        slice = slice.without(part);
                    }
                }
                _ => {
                    let message = failure
                        .message
                        .replace(complaint::THIS_TARGET, &format!("for `{}`", target.triple));
                    return Err(Failure { message, ..failure });
                }
            }
        }
    }

    pub fn new(
        tools: &'a Tools<'a>,
        slice: &Slice,
        target: &'a Target,
        options: &'a Options,
    ) -> Self {
        let (slice, mut notes) = slice.adapted(target, &options.attrs);
        let dropped = target.run.iter().flat_map(|run| &run.dropped);
        notes.extend(dropped.map(|word| {
            format!(
                "The RUN line's `{}` was dropped: it is not on the allow-list.",
                word.replace('`', "'")
            )
        }));
        let piped = target.run.iter().filter(|run| run.is_piped).map(|run| run.role().name());
        notes.extend(piped.map(|tool| format!("The RUN line's commands before `{tool}` are not run: it is given the source as written.")));
        Self { tools, slice, target, options, notes, tagged: Default::default() }
    }

    /// The same job on a variant of its slice.
    pub fn with_slice(&self, slice: Slice) -> Self {
        Self { slice, notes: self.notes.clone(), tagged: Default::default(), ..*self }
    }

    pub fn llc(&self) -> &Tool {
        &self.tools.toolchain.llc
    }

    /// The slice in which each of the subject's instructions has its source line, plus one, as its
    /// debug location.
    pub fn tagged(&self, role: Role) -> &Arc<str> {
        self.tagged[role as usize].get_or_init(|| self.slice.tagged(role == Role::Llc))
    }

    /// The target, the RUN line's tuning and the user's choices. A later flag overrides these.
    pub fn llc_args(&self) -> Vec<String> {
        let mut args = self.target.args();
        if self.slice.language == Language::Mir {
            args.push("-x=mir".into());
        }
        let run = self.target.run.iter().filter(|run| !run.is_opt);
        args.extend(run.flat_map(|run| run.args(Class::Tuning)));
        args.extend(self.options.opt_level.map(|level| format!("-O{level}")));
        args.extend(self.options.selector.map(|selector| {
            format!("-global-isel={}", u8::from(selector == Selector::GlobalIsel))
        }));
        args.extend(self.target.is_amdgcn().then(|| REMARK_REMOVALS.into()));
        args
    }

    /// What the program prints, if it succeeds.
    pub fn run(&self, tool: &Tool, args: &[String], input: &Arc<str>) -> Outcome<Output> {
        let output = self.tools.exec(tool, args, input)?;
        complaint::failure(tool, &output).map_or(Ok(output), Err)
    }

    /// If only the tagged slice fails, the result has text and no links.
    pub fn pair(&self, tool: &Tool, args: &[String]) -> Result<Pair, Failure> {
        let plain = || self.run(tool, args, &self.slice.text);
        let tagged = || self.run(tool, &with_locations(args), self.tagged(tool.role)).ok();
        let (plain, tagged) =
            if self.options.text_only { (plain(), None) } else { both(plain, tagged) };
        Ok(Pair { plain: plain.map_err(|failure| self.blamed(failure, tool, args))?, tagged })
    }

    /// Finds the instruction on which the back end gave up.
    pub fn blamed(&self, mut failure: Failure, tool: &Tool, args: &[String]) -> Failure {
        if failure.kind != FailureKind::Backend {
            return failure;
        }
        let mut args = with_locations(args);
        // GlobalISel gives a location only when it is allowed to go on.
        if failure.message.contains("(in function: ") {
            args.extend(strings([
                "-global-isel-abort=2",
                "-pass-remarks-missed=gisel.*|amdgpu-regbank.*",
            ]));
        }
        let output = self.tools.exec(tool, &args, self.tagged(tool.role));
        let stderr = output.as_ref().map_or("", |output| &output.stderr);
        let said = &stderr[stderr.find("error: ").or(stderr.find("ERROR: ")).unwrap_or(0)..];
        failure.line = spelled_tag(said).or_else(|| self.line_named_in(said));
        failure
    }

    /// Some messages have no location, but name something that is on one line.
    fn line_named_in(&self, said: &str) -> Option<u32> {
        let mut lines = said.lines();
        let message = lines.next()?;
        let after = |words| message.split_once(words)?.1.split([' ', '\'']).next();
        let (kinds, name): (&[&str], _) = if let Some(name) = after("intrinsic %") {
            (&["call "], name)
        } else if let Some(operation) = after("libcall available for ") {
            (&[" = "], operation.trim_start_matches('f'))
        } else if message.contains("unsupported library call") {
            (&["= f", "= call ", "tofp "], "fp128")
        } else {
            // The assembler quotes the line that it refuses.
            let mnemonic =
                || lines.next()?.split_whitespace().next().filter(|_| said.contains('^'));
            (&[" asm "], after("constraint '").or_else(mnemonic)?)
        };
        let mut code = self.slice.subject_text().lines().filter_map(|line| line.split(';').next());
        let is_named =
            |line: &str| line.contains(name) && kinds.iter().any(|kind| line.contains(kind));
        code.position(is_named).map(|line| line as u32)
    }

    /// The subject's part of what a program printed.
    pub fn subject_of<'t>(
        &self,
        dialect: Dialect,
        text: &'t str,
        stderr: &str,
    ) -> Result<&'t str, Failure> {
        let Some(focus) = &self.slice.focus else { return Ok(text) };
        dialect.function(text, &focus.name).ok_or_else(|| {
            let name = focus.name.to_string();
            let (kind, message) = match removals(stderr)
                .find(|(removed, _)| *removed == name.trim_matches('"'))
            {
                Some((_, why)) => (FailureKind::Backend, format!("`llc` drops `@{name}`: {why}; choose a GPU that has it")),
                None => (FailureKind::Unsupported, format!(
                    "LLVM leaves no code for `@{name}`: it is unused, inlined into its callers, or \
                     only `available_externally`"
                )),
            };
            Failure { kind, message, line: Some(0) }
        })
    }

    pub fn preview(&self, stage: Stage, tool: &Tool, output: Listing) -> Preview {
        Preview {
            stage,
            engine: tool.engine(),
            target: self.target.to_string(),
            output,
            input: None,
            changes: Vec::new(),
            reasons: Vec::new(),
            notes: self.notes.clone(),
        }
    }
}

/// Without the first flag, code that has no location inherits the line before it. Without the
/// second, `llc` crashes on the tags' bare compile unit in a module that asks for DWARF 5.
pub(crate) fn with_locations(args: &[String]) -> Vec<String> {
    joined(args, ["-use-unknown-locations=Enable", "-accel-tables=Disable"])
}

/// The functions that `llc` dropped, each with its reason.
pub(crate) fn removals(stderr: &str) -> impl Iterator<Item = (&str, &str)> {
    stderr.lines().filter_map(|line| line.split_once("removing function '")?.1.split_once("': "))
}

fn left_out(slice: &Slice, part: usize) -> String {
    let part = &slice.parts[part];
    let text = slice.part_text(part);
    let name = |sigils: &[char]| {
        let start = text.find(sigils).unwrap_or(0);
        text[start..].split(['(', ' ', '\n']).next().unwrap_or_default().replace('`', "'")
    };
    match part.kind {
        ItemKind::Function => format!(
            "`{}` has errors, so only its declaration was used; the result may differ.",
            name(&['@'])
        ),
        ItemKind::MachineFunction => "A machine function with errors was left out.".into(),
        _ => format!("`{}` has errors and was left out.", name(&['@', '%', '!', '#', '$'])),
    }
}

pub(crate) fn strings<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}

pub(crate) fn joined<const N: usize>(args: &[String], more: [&str; N]) -> Vec<String> {
    [args, &strings(more)].concat()
}

/// Runs two things side by side.
pub(crate) fn both<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// The file is valid, and was rejected only with the attributes to try.
fn refused_attributes(failure: &Failure) -> Failure {
    // LLVM's parser takes a word that it does not know for the end of the group.
    Failure::inapplicable(match failure.message.contains("unterminated attribute group") {
        true => "a word to try is none of LLVM's attribute keywords; write any other as KEY=VALUE"
            .into(),
        false => format!("the attributes to try are not valid here. {failure}"),
    })
}
