//! The built-in passes over Machine IR.
#![no_main]

use lowerlens_ir::preview::NamedStage::*;
use lowerlens_syntax::Language;

libfuzzer_sys::fuzz_target!(|text: &str| {
    lowerlens_fuzz::transform(text, Language::Mir, &[Uniformity, Regbank]);
});
