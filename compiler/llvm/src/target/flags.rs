//! The allow-list for flags that come from a file.
//!
//! Some of LLVM's flags run programs or touch files. A flag passes only if its name belongs to a
//! known family, no word of that name suggests a file, and its value cannot be a path.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Flag {
    /// Without dashes.
    pub name: String,
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Names the triple, the processor or its features.
    Target,
    /// Says which passes run.
    Pipeline,
    /// Changes what passes do.
    Tuning,
    /// Changes only what is printed or checked.
    Report,
    /// Says where input comes from and output goes, which is the driver's business.
    Plumbing,
    Refused,
}

const TARGET: &str = "mtriple march mcpu mattr data-layout";
const PIPELINE: &str = "passes p run-pass start-before start-after stop-before stop-after \
    enable-new-pm aa-pipeline";
const PLUMBING: &str = "x S f";
const REPORT: &str = "filetype disable-output asm-verbose show-mc-encoding simplify-mir stats \
    debug-only debug-pass debug-pass-manager debug print-pipeline-passes print-regusage \
    print-after print-before print-after-all print-before-all pass-remarks pass-remarks-missed \
    pass-remarks-analysis print-all-alias-modref-info amdgpu-dump-hsa-metadata \
    amdgpu-verify-hsa-metadata dag-dump-verbose misched-print-dags disable-verify verify \
    debugify-and-strip-all-safe debugify-each enable-debugify check-debugify";

/// A flag belongs to a family if its name is the family's, or starts with it and a dash.
const TUNING_FAMILIES: &str = "O0 O1 O2 O3 Os Oz amdgpu amdgcn amdhsa r600 aarch64 arm x86 riscv \
    nvptx ppc mips wasm aarch64prelegalizercombiner aarch64postlegalizercombiner \
    amdgpuprelegalizercombiner amdgpupostlegalizercombiner amdgpuregbankcombiner \
    enable disable no force stress verify allow use optimize experimental early late max \
    global-isel fast-isel new-reg-bank-select regbankselect combiner machine mcp misched sched \
    schedmodel scheditins pipeliner post-RA pre-RA regalloc sgpr-regalloc vgpr-regalloc \
    wwm-regalloc greedy split-spill-mode join twoaddr tail tailcallopt sink outliner fixup \
    branch align jump-is-expensive min-jump-table-entries stack stackrealign frame-pointer \
    denormal-fp-math fp-contract float-abi target-abi code-model relocation-model \
    exception-model emulated-tls function-sections data-sections trap-unreachable \
    dwarf-version debugger-tune debug-entry-values emit-call-site-info strict-dwarf \
    mem-intrinsic-expand-size expand simplifycfg structurizecfg instcombine sroa gvn licm lsr \
    loop unroll inline slp vectorize spec-exec earlycse mir-vreg-namer-use-stable-hash \
    cg-opt-level codegenprepare cgp si lowerswitch infer-address-spaces \
    pre-isel-intrinsic-lowering precompute-phys-liveness non-global-value-max-name-size pgso";

/// Words in the names of flags that read or write files, start viewers or load code.
const RISKY_IN_FLAGS: &str = "file files filename path dir directory plugin view dot dotcfg \
    output dump export replay summary summaries profile channel list log prefix vocab json";

/// Likewise in the names and parameters of passes.
const RISKY_IN_PASSES: &str = "dot view gcov jscop dump file filename path";

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn has_word_of(list: &str, text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| lists(list, word))
}

fn is_plain(value: &str) -> bool {
    value.chars().all(|c| c.is_ascii_alphanumeric() || "_-+.,:;=<>()*| ".contains(c))
}

/// Whether running `pipeline` can touch no file.
pub(crate) fn is_safe_pipeline(pipeline: &str) -> bool {
    is_plain(pipeline) && !has_word_of(RISKY_IN_PASSES, pipeline)
}

impl Flag {
    pub(crate) fn class(&self) -> Class {
        let (name, value) = (self.name.as_str(), self.value.as_deref().unwrap_or_default());
        let in_family = |family| {
            name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        match name {
            "o" if matches!(value, "-" | "/dev/null") || value.starts_with("%t") => Class::Plumbing,
            _ if !is_plain(name) || !is_plain(value) => Class::Refused,
            _ if lists(PLUMBING, name) => Class::Plumbing,
            _ if lists(TARGET, name) => Class::Target,
            _ if lists(PIPELINE, name) && is_safe_pipeline(value) => Class::Pipeline,
            _ if lists(REPORT, name) => Class::Report,
            _ if has_word_of(RISKY_IN_FLAGS, name) => Class::Refused,
            _ if in_family("verify") => Class::Report,
            _ if TUNING_FAMILIES.split(' ').any(in_family) => Class::Tuning,
            _ => Class::Refused,
        }
    }

    /// Whether a word after this flag can be its value, rather than an input file.
    pub(super) fn may_take(&self, word: &str) -> bool {
        let is_switch = self.name.starts_with('O') || self.name == "S";
        let is_operand = word == "%s" || word.starts_with(['-', '@']);
        self.value.is_none() && (matches!(&*self.name, "o" | "mattr") || !is_switch && !is_operand)
    }
}

impl std::fmt::Display for Flag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "-{}", self.name)?;
        self.value.iter().try_for_each(|value| write!(f, "={value}"))
    }
}
