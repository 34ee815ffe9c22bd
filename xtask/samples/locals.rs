//! Instantiates much of the standard library, as input for the SROA conformance rows.

use std::collections::{BTreeMap, HashMap, VecDeque};

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Token {
    Number(f64),
    Word(String),
    Pair(u8, u32),
    Group(Vec<Token>),
}

pub fn tokens(text: &str) -> Result<Vec<Token>, Box<dyn std::error::Error>> {
    let token = |word: &str| match word.split_once(':') {
        Some((left, right)) => Ok(Token::Pair(left.parse()?, right.parse()?)),
        None => Ok(word.parse().map_or_else(|_| Token::Word(word.to_uppercase()), Token::Number)),
    };
    text.split_whitespace().map(token).collect()
}

pub fn ranking(words: &[&str]) -> Vec<(usize, String)> {
    let mut counts = HashMap::<_, usize>::new();
    words.iter().for_each(|word| *counts.entry(word.trim()).or_default() += 1);
    let ordered: BTreeMap<_, _> = counts.into_iter().collect();
    let mut all: Vec<_> = ordered.into_iter().map(|(word, n)| (n, format!("{word:>8}"))).collect();
    all.sort();
    all
}

pub fn flatten(mut queue: VecDeque<Token>) -> Option<(f64, [u8; 4])> {
    let mut state = None;
    while let Some(token) = queue.pop_front() {
        match token {
            Token::Group(inner) => queue.extend(inner.into_iter().rev()),
            Token::Pair(low, high) => state = Some((0.0, (high | u32::from(low)).to_be_bytes())),
            Token::Number(number) => state.as_mut()?.0 += number,
            Token::Word(_) => break,
        }
    }
    state
}
