//! Uniformity analysis and undef-phi rewriting against `opt`, on the GPU files of the corpus and
//! on generated kernels.

mod generator;

use anyhow::Result;
use lowerlens_ir::ll::Module;
use lowerlens_passes::uniformity::{self, Gpu};
use lowerlens_passes::{rewrite, undef_phi};
use lowerlens_syntax::Language;

use super::{Context, Row, rows_over};
use crate::corpus::File;
use crate::equivalence::Functions;
use crate::oracle::Oracle;

const UNDEF_PHI: &str = "amdgpu-rewrite-undef-for-phi";
const HEADING: &str = "UniformityInfo for function '";

/// Many kernels name no triple, but use what only one target has.
const IMPLIED_TRIPLES: &[(&str, &str)] = &[
    ("amdgpu_kernel", "amdgcn-amd-amdhsa"),
    ("@llvm.amdgcn.", "amdgcn-amd-amdhsa"),
    ("@llvm.nvvm.", "nvptx64-nvidia-cuda"),
];

/// A module that names its triple, and the processor to run it for.
struct Case {
    name: String,
    text: String,
    gpu: Gpu,
    cpu_flag: String,
    is_amdgpu: bool,
}

impl Case {
    fn new(name: String, text: String, triple: &str, cpu: &str) -> Option<Self> {
        let (gpu, is_amdgpu) = (Gpu::new(triple, cpu)?, triple.starts_with("amdgcn"));
        Some(Self { name, text, gpu, cpu_flag: format!("-mcpu={cpu}"), is_amdgpu })
    }

    /// For the target of the first RUN line that names one, or else for the file's own or implied one.
    fn of(file: &File) -> Option<Self> {
        let lines = || file.text.lines();
        let flag = |name: &str| {
            let mut values = lines().filter_map(|line| line.split_once("RUN:")?.1.split_once(name));
            values.next()?.1.trim_start_matches(['=', ' ']).split(' ').next()
        };
        let is_triple = |line: &&str| line.starts_with("target triple");
        let own = lines().find(is_triple).and_then(|line| line.split('"').nth(1));
        let implied = IMPLIED_TRIPLES.iter().find(|row| file.text.contains(row.0)).map(|row| row.1);
        let triple = flag("-mtriple").or(own).or(flag("-march")).or(implied)?;
        let rest = lines().filter(|line| !is_triple(line)).collect::<Vec<_>>().join("\n");
        let text = format!("target triple = \"{triple}\"\n{rest}\n");
        Self::new(file.name.clone(), text, triple, flag("-mcpu").unwrap_or_default())
    }

    fn generated(count: u64, module: fn(std::ops::Range<u64>) -> String) -> Vec<Self> {
        let batches = (0..count).step_by(100).map(|first| module(first..first + 100));
        batches
            .filter_map(|text| Self::new("generated".into(), text, "amdgcn-amd-amdhsa", "gfx942"))
            .collect()
    }
}

fn cases(context: &Context) -> impl Iterator<Item = Case> {
    context.files.iter().filter(|file| file.language == Language::Ir).filter_map(Case::of)
}

pub fn uniformity_rows(context: &Context) -> Result<Vec<Row>> {
    let (amdgpu, nvptx) = cases(context).partition(|case| case.is_amdgpu);
    let mut rows = Vec::new();
    for (inputs, cases) in [
        ("AMDGPU functions", amdgpu),
        ("NVPTX functions", nvptx),
        ("Generated structured functions", Case::generated(1000, generator::structured)),
        ("Generated unstructured functions", Case::generated(2000, generator::unstructured)),
    ] {
        let title = format!("{inputs} with the same divergent values and branches");
        rows.extend(rows_over(&cases, [&title], |case, [row]| {
            compare_marks(&context.llvm, case, row)
        })?);
    }
    Ok(rows)
}

fn compare_marks(llvm: &Oracle, case: &Case, row: &mut Row) -> Result<()> {
    let flags = ["-disable-output", "-passes=print<uniformity>", &case.cpu_flag];
    let expected = llvm.run("opt", &flags, &case.text)?;
    if !expected.succeeded() {
        return Ok(());
    }
    let module = Module::read(&case.text);
    let mut functions = module.functions().filter(|function| !function.is_declaration());
    for report in expected.stderr.split(HEADING).skip(1) {
        let preview =
            functions.next().and_then(|f| uniformity::preview(f, "", &module, &case.gpu).ok());
        let ours = preview.map(|preview| preview.output.text).unwrap_or_default();
        let (ours, theirs) = (marks(&ours), marks(report));
        let is_divergent =
            |marks: &[(bool, &str)]| marks.iter().map(|mark| mark.0).collect::<Vec<_>>();
        row.case(is_divergent(&ours) == is_divergent(&theirs), || {
            let name = report.split("':").next().unwrap_or_default();
            let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours.0 != theirs.0);
            format!(
                "{} @{name}: {} marks of {}, {difference:?}",
                case.name,
                ours.len(),
                theirs.len()
            )
        });
    }
    Ok(())
}

/// Whether each listed argument and instruction is divergent, with its text.
fn marks(report: &str) -> Vec<(bool, &str)> {
    let marked = report.lines().filter_map(|line| match line.strip_prefix("  DIVERGENT: ") {
        Some(text) => Some((true, text)),
        None if line == "ALL VALUES UNIFORM" => Some((false, line)),
        None => Some((false, line.strip_prefix("             ")?)),
    });
    marked.collect()
}

pub fn undef_phi_rows(context: &Context) -> Result<Vec<Row>> {
    let has_undefined_input = |line: &str| {
        line.contains(" phi ") && (line.contains("[ undef,") || line.contains("[ poison,"))
    };
    let (own_tests, mut others): (Vec<_>, Vec<_>) = cases(context)
        .filter(|case| case.is_amdgpu)
        .partition(|case| case.text.contains(UNDEF_PHI));
    others.retain(|case| case.text.lines().any(has_undefined_input));
    let mut rows = Vec::new();
    for (inputs, cases) in [
        ("Functions in the pass's tests", own_tests),
        ("Functions in other AMDGPU files with an undefined phi input", others),
        ("Generated structured functions", Case::generated(1000, generator::structured)),
    ] {
        let titles =
            [&format!("{inputs} that equal LLVM's"), "The same, of those that LLVM changes"];
        rows.extend(rows_over(&cases, titles, |case, rows| {
            compare_rewrites(&context.llvm, case, rows)
        })?);
    }
    Ok(rows)
}

fn compare_rewrites(llvm: &Oracle, case: &Case, [all, changed]: &mut [Row; 2]) -> Result<()> {
    let opt = |passes: &str, text: &str| {
        Functions::after_opt(llvm, &[&case.cpu_flag, &format!("-passes={passes}")], text)
    };
    let (Ok(before), Ok(expected)) = (opt("verify", &case.text)?, opt(UNDEF_PHI, &case.text)?)
    else {
        return Ok(());
    };
    let pass = |function: &_, module: &Module| undef_phi::run(function, module, &case.gpu);
    let ours = opt("verify", &rewrite::module_text(&case.text, pass)?)?;
    for name in expected.0.keys() {
        let fault = ours
            .as_ref()
            .map_or_else(|error| Some(error.clone()), |ours| ours.difference(&expected, name));
        let failure = || format!("{} {name}: {}", case.name, fault.as_deref().unwrap_or_default());
        all.case(fault.is_none(), failure);
        if before.difference(&expected, name).is_some() {
            changed.count(fault.is_none().into(), 1);
        }
    }
    Ok(())
}
