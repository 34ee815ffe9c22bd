//! Rust with enums, trait objects, unwinding, atomics, futures and wide integers.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{Debug, Write};
use std::future::Future;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Number(i128),
    Real(f32),
    Name(String),
    Sum(Box<Term>, Box<Term>),
}

static STEPS: AtomicU64 = AtomicU64::new(0);
thread_local!(static LOG: Mutex<Vec<Arc<dyn Debug>>> = Mutex::default());

pub fn evaluate(term: &Term, names: &HashMap<String, i128>) -> Result<i128, String> {
    STEPS.fetch_add(1, Ordering::AcqRel);
    match term {
        Term::Number(value) => Ok(*value),
        Term::Real(value) => Ok(value.round() as i128),
        Term::Name(name) => names.get(name).copied().ok_or_else(|| format!("no {name}")),
        Term::Sum(left, right) => {
            LOG.with(|log| log.lock().unwrap().push(Arc::new(term.clone())));
            evaluate(left, names)?.checked_add(evaluate(right, names)?).ok_or("overflow".into())
        }
    }
}

pub fn histogram(text: &str) -> String {
    let mut counts = BTreeMap::<char, u16>::new();
    text.chars().filter(|c| c.is_alphabetic()).for_each(|c| *counts.entry(c).or_default() += 1);
    let mut out = String::new();
    for (letter, count) in counts {
        std::panic::catch_unwind(|| assert!(count < 100)).ok();
        writeln!(out, "{letter}: {count:>4}").unwrap();
    }
    out
}

pub fn dot(left: &[f64; 64], right: &[u8]) -> Pin<Box<impl Future<Output = f64>>> {
    let sum = left.iter().zip(right).map(|(a, &b)| a * f64::from(b.rotate_left(3))).sum();
    Box::pin(async move { std::future::ready(sum).await })
}
