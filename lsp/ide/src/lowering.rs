//! What the compiler makes of one line: the sections of its hover.

use lowerlens_db::Snapshot;
use lowerlens_ir::preview::{Fate, Listing, NamedStage, Preview, Reason};
use lowerlens_llvm::{Failure, FailureKind, Passes, PassesJob, Target};
use lowerlens_syntax::{Language, TextRange, TextSize};
use rustc_hash::FxHashSet;

use crate::markup::{Block, Syntax, sentence};
use crate::stages::{self, Answer, Config, EngineChoice, Instruction, Plan};
use crate::view::without_location;
use crate::{Extent, Subject, occupancy};

/// Lines of code in one step of a section, and reasons in one section.
const MOST_LINES: usize = 14;
const MOST_REASONS: usize = 4;

/// How far one stage has come.
#[derive(Clone, Debug)]
pub enum Progress {
    /// With our own answer, if there is one already.
    Running(Option<Answer>),
    Done(Result<Answer, Failure>),
}

/// The stages that a hover in this function may show. The groups can run side by side; within one,
/// later stages reuse the work of earlier ones or are less often wanted.
pub fn plans(function: Subject<'_>, config: &Config) -> Vec<Vec<Plan>> {
    use NamedStage::*;
    let groups: &[&[NamedStage]] = match function.extent().language {
        Language::Ir => {
            &[&[Asm], &[Sroa, UndefPhi, Regbank], &[DagBuilt, DagCombined, DagTypes, DagLegal]]
        }
        Language::Mir => &[&[Regbank], &[RegbankCombiner]],
    };
    let by_line = by_line(function.extent().language);
    let llvm_alone = Config { engine: EngineChoice::Llvm, ..config.clone() };
    let plan = |&stage: &NamedStage| match by_line.contains(&stage) {
        true if config.engine == EngineChoice::Builtin => None,
        true => Some(Plan::new(function, stage.into(), &llvm_alone)),
        false => Some(Plan::new(function, stage.into(), config)),
    };
    let run: &[_] = if has_own_passes(function, config) { &[Run] } else { &[] };
    let may_act = |stage: &&NamedStage| may_act(**stage, function, config);
    let groups = std::iter::once(&run).chain(groups);
    groups.map(|group| group.iter().filter(may_act).filter_map(plan).collect()).collect()
}

fn may_act(stage: NamedStage, function: Subject<'_>, config: &Config) -> bool {
    let text = function.function.map_or("", |(item, _)| item.text());
    match stage {
        NamedStage::Sroa => text.contains("alloca"),
        NamedStage::UndefPhi => {
            text.contains("phi") && (text.contains("undef") || text.contains("poison"))
        }
        // On IR, even ours starts from what `llc` prints.
        NamedStage::Regbank => {
            config.engine != EngineChoice::Builtin || function.extent().language == Language::Mir
        }
        _ => true,
    }
}

/// Whether the selected RUN line does something other than what the assembly already shows.
fn has_own_passes(function: Subject<'_>, config: &Config) -> bool {
    let target = Target::choose(&function.module, function.for_llvm(), &config.options);
    let run = target.ok().and_then(|target| target.run);
    config.engine != EngineChoice::Builtin && run.is_some_and(|run| run.picks_passes())
}

/// The stages whose built-in side is worked out for the hovered line alone.
fn by_line(language: Language) -> &'static [NamedStage] {
    use NamedStage::*;
    match language {
        Language::Ir => &[Sroa, UndefPhi, DagBuilt, DagCombined, DagTypes, DagLegal],
        Language::Mir => &[Regbank],
    }
}

/// The passes from which a hover names the first that changes its line.
pub fn history_job(function: Subject<'_>, config: &Config) -> Option<PassesJob> {
    let options = config
        .needing_llvm("passes")
        .ok()
        .filter(|_| function.extent().language == Language::Ir)?;
    PassesJob::plan(&function.module, function.for_llvm(), options).ok()
}

/// One instruction of a function.
pub struct Line {
    pub range: TextRange,
    text: String,
    /// Counted from the function's first line, as previews do.
    number: u32,
    function: Extent,
    /// Ours alone: LLVM tells no more than that a value is divergent, and the section is about why.
    uniformity: Option<Preview>,
    own: Vec<(NamedStage, Plan)>,
    /// For an `alloca` on a GPU, the stage `cost`, which says why it stays in scratch.
    pub cost: Option<Plan>,
}

impl Line {
    pub fn at<'a>(
        snapshot: &'a Snapshot,
        at: TextSize,
        config: &Config,
    ) -> Option<(Subject<'a>, Self)> {
        let item = snapshot.item_at(at)?;
        let subject = Subject::of_item(item)?;
        let (range, function) = (subject.instruction_at(at)?, subject.extent());
        let number = snapshot.text().line_of(range.start()) - function.first_line();
        let processor = stages::processor(subject, NamedStage::Uniformity, &config.options).ok();
        let processor =
            processor.filter(|it| config.engine != EngineChoice::Llvm && it.gpu().is_ok());
        let uniformity = |snapshot: &Snapshot| {
            let item = snapshot.item_at(at)?;
            item.divergence(range - item.start(), processor?)
        };
        let instruction = Instruction { range, line: number };
        let own = by_line(function.language)
            .iter()
            .filter(|&&it| config.engine != EngineChoice::Llvm && may_act(it, subject, config));
        let own = own.map(|&it| (it, Plan::of_instruction(subject, it, config, instruction)));
        let (own, uniformity) = snapshot.side_by_side(|| own.collect(), uniformity);
        let text = snapshot.text().slice(range);
        let is_alloca = text.split_whitespace().any(|word| word == "alloca");
        let cost = (is_alloca && occupancy::is_offered(subject, config))
            .then(|| Plan::new(subject, NamedStage::Cost.into(), config));
        Some((subject, Self { range, text, number, function, uniformity, own, cost }))
    }

    /// Joins our side of the stages that go by line to LLVM's.
    fn complete(&self, stages: &mut Vec<(NamedStage, Progress)>) {
        for (stage, plan) in &self.own {
            match stages.iter_mut().find(|(known, _)| known == stage) {
                Some((_, Progress::Running(early))) => *early = plan.early(),
                Some((_, Progress::Done(answer))) => {
                    *answer = plan.judge(Some(answer.clone().map(|it| it.preview)));
                }
                None => stages.push((*stage, Progress::Done(plan.judge(None)))),
            }
        }
    }
}

/// May run built-in passes.
pub fn sections(
    line: &Line,
    mut stages: Vec<(NamedStage, Progress)>,
    passes: Option<&Passes>,
) -> Vec<Block> {
    use NamedStage::*;
    line.complete(&mut stages);
    let mut hover =
        Hover { line, stages: &stages, blocks: Vec::new(), notes: Vec::new(), last: Vec::new() };
    // The assembly's notes hold for most stages too.
    hover.last.extend(hover.answer(Asm).into_iter().flat_map(|answer| &answer.preview.notes));
    hover.assembly();
    hover.scratch();
    hover.pass(Run);
    hover.pass(Sroa);
    hover.pass(UndefPhi);
    hover.dag();
    hover.uniformity();
    for stage in [Regbank, RegbankCombiner] {
        hover.pass(stage);
    }
    passes.into_iter().for_each(|passes| hover.history(passes));
    hover.missing();
    let last = std::mem::take(&mut hover.last);
    if last.iter().any(|note| !hover.notes.contains(&note.as_str())) {
        hover.rule();
        hover.notes(last);
    }
    hover.blocks
}

struct Hover<'a> {
    line: &'a Line,
    stages: &'a [(NamedStage, Progress)],
    blocks: Vec<Block>,
    /// Those shown already.
    notes: Vec<&'a str>,
    /// Notes that are the same on every line, and so come after all else.
    last: Vec<&'a String>,
}

impl<'a> Hover<'a> {
    fn answer(&self, stage: NamedStage) -> Option<&'a Answer> {
        match &self.stages.iter().find(|(known, _)| *known == stage)?.1 {
            Progress::Running(early) => early.as_ref(),
            Progress::Done(answer) => answer.as_ref().ok(),
        }
    }

    fn assembly(&mut self) {
        let Some(Answer { preview, .. }) = self.answer(NamedStage::Asm) else { return };
        self.heading(stages::title(NamedStage::Asm), preview);
        let mut lines = preview.output.lines_from(self.line.number);
        // Waits and padding belong to the schedule, unless they are all that the line becomes.
        if lines.iter().any(|(text, _)| !is_padding(text)) {
            lines.retain(|(text, _)| !is_padding(text));
        }
        let code = abridged(&lines);
        self.blocks.push(match code.is_empty() {
            true => Block::Prose("No instruction is linked to this line.".into()),
            false => Block::Code(stages::syntax(preview), code),
        });
    }

    fn scratch(&mut self) {
        let Some(Answer { preview, .. }) = self.answer(NamedStage::Cost) else { return };
        let reasons = self.reasons(preview);
        self.heading("Scratch", preview);
        self.explain(Syntax::Plain, &reasons);
        if reasons.is_empty() {
            let text = "This takes no scratch: `llc` moves it to registers or LDS, or removes it.";
            self.blocks.push(Block::Prose(text.into()));
        }
    }

    fn pass(&mut self, stage: NamedStage) {
        let Some(answer) = self.answer(stage) else { return };
        for preview in answer.stand_in.iter().chain([&answer.preview]) {
            let is_stand_in = preview.stage != stage.into();
            let fate = preview.fate(self.line.number);
            let mut reasons = self.reasons(preview);
            let after = preview.output.lines_from(self.line.number);
            if fate.is_none() && reasons.is_empty() && (!is_stand_in || after.is_empty()) {
                continue;
            }
            self.heading(stages::title(stage), preview);
            let mut before = match &preview.input {
                Some(input) => input.lines_from(self.line.number),
                None => self.line.text.lines().map(|text| (text, false)).collect(),
            };
            // A line that only gains its banks says all in its later form.
            let later: FxHashSet<_> = after.iter().map(|(text, _)| without_banks(text)).collect();
            before.retain(|(text, _)| !later.contains(&without_banks(text)));
            let mut steps =
                Vec::from_iter((!before.is_empty()).then(|| ("before", abridged(&before))));
            match fate {
                Some(Fate::Deleted) if !after.is_empty() => {
                    steps.push(("removed, leaving", abridged(&after)))
                }
                Some(_) => steps.push(("after", abridged(&after))),
                None if is_stand_in && !after.is_empty() => {
                    steps = vec![("after", abridged(&after))]
                }
                None => steps.clear(),
            }
            self.steps(stages::syntax(preview), steps);
            reasons.dedup_by_key(|reason| &reason.text);
            self.explain(stages::syntax(preview), &reasons);
            self.notes.extend(reasons.iter().map(|reason| reason.text.as_str()));
            match preview.notes.split_last().filter(|_| is_stand_in) {
                Some((about_its_text, others)) => {
                    self.last.extend(others);
                    self.notes([about_its_text]);
                }
                None => self.notes(&preview.notes),
            }
        }
    }

    fn uniformity(&mut self) {
        if let Some(preview) = self.line.uniformity.as_ref().filter(|it| !it.reasons.is_empty()) {
            self.heading(stages::title(NamedStage::Uniformity), preview);
            self.explain(Syntax::Plain, &self.reasons(preview));
        }
    }

    fn dag(&mut self) {
        use NamedStage::*;
        let Some(Answer { preview: built, .. }) = self.answer(DagBuilt) else { return };
        let mut steps = vec![("as built", self.code(&built.output))];
        let from_the_start = self.reasons(built);
        let mut reasons = from_the_start.clone();
        let later =
            [(DagCombined, "combined"), (DagTypes, "after type legalization"), (DagLegal, "final")];
        for (stage, label) in later {
            let Some(Answer { preview, .. }) = self.answer(stage) else { continue };
            if preview.engine == built.engine && preview.fate(self.line.number).is_some() {
                steps.push((label, self.code(&preview.output)));
                reasons.extend(
                    self.reasons(preview).into_iter().filter(|it| !from_the_start.contains(it)),
                );
            }
        }
        if steps.len() > 1 || !reasons.is_empty() {
            self.heading("SelectionDAG", built);
            self.steps(Syntax::Dag, steps);
            self.explain(Syntax::Dag, &reasons);
            self.notes(&built.notes);
        }
    }

    fn history(&mut self, passes: &Passes) {
        let mut steps = passes.history(self.line.number);
        let Some(first) = steps.next() else { return };
        let later = match steps.count() {
            0 => String::new(),
            1 => ", then by 1 more pass".into(),
            count => format!(", then by {count} more passes"),
        };
        self.rule();
        self.blocks
            .push(Block::Heading("History", format!("first changed by `{}`{later}", first.name)));
    }

    /// Says once what is still running, and once what stopped any number of stages.
    fn missing(&mut self) {
        let mut groups: Vec<(Option<&Failure>, Vec<&str>)> = Vec::new();
        for (stage, progress) in self.stages {
            let cause = match progress {
                Progress::Running(_) => None,
                Progress::Done(Err(failure)) if failure.kind != FailureKind::Inapplicable => {
                    Some(failure)
                }
                Progress::Done(_) => continue,
            };
            let title = if stages::is_dag(*stage) { "SelectionDAG" } else { stages::title(*stage) };
            let message = |cause: Option<&'a Failure>| cause.map(|failure| &failure.message);
            match groups.iter_mut().find(|(known, _)| message(*known) == message(cause)) {
                Some((_, titles)) if titles.contains(&title) => {}
                Some((_, titles)) => titles.push(title),
                None => groups.push((cause, vec![title])),
            }
        }
        for (cause, titles) in groups {
            self.rule();
            let titles = titles.join(", ");
            match cause {
                None => self.blocks.push(Block::Heading(
                    "Still running",
                    format!("{titles}. Hover again in a moment."),
                )),
                Some(failure) => {
                    self.blocks.push(Block::Heading("No result", titles));
                    if !self.notes.iter().any(|note| note.contains(&failure.message)) {
                        self.blocks.push(Block::Prose(self.placed(&failure.message, failure.line)));
                    }
                }
            }
        }
    }

    fn rule(&mut self) {
        self.blocks.extend((!self.blocks.is_empty()).then_some(Block::Rule));
    }

    fn heading(&mut self, title: &'static str, preview: &Preview) {
        self.rule();
        self.blocks.push(Block::Heading(title, preview.provenance()));
    }

    fn code(&self, listing: &Listing) -> String {
        abridged(&listing.lines_from(self.line.number))
    }

    fn steps(&mut self, syntax: Syntax, steps: Vec<(&str, String)>) {
        let step = |(label, code): (&str, String)| match code.is_empty() {
            true => format!("; {label}: removed"),
            false => format!("; {label}\n{code}"),
        };
        let text = steps.into_iter().map(step).collect::<Vec<_>>().join("\n");
        self.blocks.extend((!text.is_empty()).then_some(Block::Code(syntax, text)));
    }

    fn reasons(&self, preview: &'a Preview) -> Vec<&'a Reason> {
        preview.reasons_in(self.line.number..self.line.number + 1).collect()
    }

    fn explain(&mut self, syntax: Syntax, reasons: &[&Reason]) {
        for reason in reasons.iter().take(MOST_REASONS) {
            self.blocks.push(Block::Prose(self.placed(&reason.text, reason.blame)));
            if !reason.figure.is_empty() {
                let syntax = if syntax == Syntax::Ir { Syntax::Plain } else { syntax };
                self.blocks.push(Block::Code(syntax, reason.figure.join("\n")));
            }
        }
        if let Some(more @ 1..) = reasons.len().checked_sub(MOST_REASONS) {
            self.blocks
                .push(Block::Prose(format!("`lowerlens show --explain` gives {more} more.")));
        }
    }

    fn notes(&mut self, notes: impl IntoIterator<Item = &'a String>) {
        for note in notes {
            if !self.notes.contains(&note.as_str()) && !self.last.contains(&note) {
                self.notes.push(note);
                self.blocks.push(Block::Prose(sentence(note)));
            }
        }
    }

    fn placed(&self, text: &str, blame: Option<u32>) -> String {
        match blame.filter(|&blame| blame != self.line.number) {
            Some(blame) => {
                format!("{} See line {}.", sentence(text), self.line.function.line_number(blame))
            }
            None => sentence(text),
        }
    }
}

/// Takes lines with whether each one's link is inferred.
fn abridged(lines: &[(&str, bool)]) -> String {
    let tidy = |&(text, is_inferred): &(&str, bool)| {
        let mark = if is_inferred { "  ; inferred" } else { "" };
        without_location(text.trim()).replace('\t', " ") + mark
    };
    let shown = if lines.len() <= MOST_LINES + 1 { lines.len() } else { MOST_LINES };
    let rest = (shown < lines.len()).then(|| format!("; and {} more", lines.len() - shown));
    lines[..shown].iter().map(tidy).chain(rest).collect::<Vec<_>>().join("\n")
}

fn is_padding(instruction: &str) -> bool {
    ["s_wait", "s_nop", "s_delay_alu"].iter().any(|it| instruction.trim_start().starts_with(it))
}

fn without_banks(instruction: &str) -> String {
    let banks = [":sgpr(", ":vgpr(", ":agpr(", ":vcc("];
    banks.iter().fold(instruction.trim().to_owned(), |text, bank| text.replace(bank, ":_("))
}
