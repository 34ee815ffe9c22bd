//! The reader and verifier of Machine IR.
#![no_main]

use lowerlens_syntax::Language;

libfuzzer_sys::fuzz_target!(|text: &str| lowerlens_fuzz::read(text, Language::Mir));
