//! Reading and narrowing `DIExpression`s.

use lowerlens_ir::ll::Expression;

const MINUS: u64 = 0x1c;
const PLUS: u64 = 0x22;
const SHL: u64 = 0x24;
const SHR: u64 = 0x25;
const SHRA: u64 = 0x26;
/// `deref`, `xderef`, `deref_size`, `xderef_size`, `deref_type` and `xderef_type`.
const DEREFS: [u64; 6] = [Expression::DEREF, 0x18, 0x94, 0x95, 0xa6, 0xa7];

/// Some bits of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fragment {
    pub offset: u64,
    pub size: u64,
}

impl Fragment {
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.size)
    }

    pub fn ops(self) -> [u64; 3] {
        [Expression::FRAGMENT, self.offset, self.size]
    }
}

fn operands_of(expression: &Expression, is_wanted: impl Fn(u64) -> bool) -> Option<Fragment> {
    expression.ops().find_map(|(code, args)| match *args {
        [offset, size] if is_wanted(code) => Some(Fragment { offset, size }),
        _ => None,
    })
}

pub fn fragment(expression: &Expression) -> Option<Fragment> {
    operands_of(expression, |code| code == Expression::FRAGMENT)
}

pub fn is_extraction(code: u64) -> bool {
    matches!(code, Expression::EXTRACT_BITS_SEXT | Expression::EXTRACT_BITS_ZEXT)
}

/// The bits that the expression takes out of its operand.
pub fn extraction(expression: &Expression) -> Option<Fragment> {
    operands_of(expression, is_extraction)
}

/// The operations of an expression that has one operand, without its mention of that operand.
pub fn single_location(expression: &Expression) -> Option<&[u64]> {
    let ops = expression.0.strip_prefix(&[Expression::ARG, 0]).unwrap_or(&expression.0);
    let mentions = expression.ops().filter(|&(code, _)| code == Expression::ARG).count();
    (mentions == usize::from(ops.len() < expression.0.len())).then_some(ops)
}

pub fn starts_with_deref(expression: &Expression) -> bool {
    single_location(expression).is_some_and(|ops| ops.first() == Some(&Expression::DEREF))
}

/// The constant number of bytes that an expression first adds to an address, and what follows.
pub fn leading_offset(expression: &Expression) -> Option<(i64, &[u64])> {
    let (mut offset, mut ops) = (0i64, single_location(expression)?);
    loop {
        (offset, ops) = match *ops {
            [Expression::PLUS_UCONST, bytes, ref rest @ ..]
            | [Expression::CONSTU, bytes, PLUS, ref rest @ ..] => {
                (offset.wrapping_add(bytes as i64), rest)
            }
            [Expression::CONSTU, bytes, MINUS, ref rest @ ..] => {
                (offset.wrapping_sub(bytes as i64), rest)
            }
            [code, ..]
                if !(DEREFS.contains(&code)
                    || code == Expression::FRAGMENT
                    || is_extraction(code)) =>
            {
                return None;
            }
            _ => return Some((offset, ops)),
        };
    }
}

/// The expression for exactly the bits `part` of the variable. An expression that extracts bits
/// needs no fragment: its extraction moves by `shift`.
pub fn with_fragment(expression: &Expression, part: Fragment, shift: i64) -> Option<Vec<u64>> {
    let mut ops = Vec::new();
    for (code, args) in expression.ops().filter(|&(code, _)| code != Expression::FRAGMENT) {
        ops.push(code);
        match *args {
            [offset, size] if is_extraction(code) => {
                ops.extend([offset.checked_add_signed(shift).filter(|_| size <= part.size)?, size]);
            }
            _ => ops.extend(args),
        }
    }
    match extraction(expression) {
        Some(_) if fragment(expression).is_some() => return None,
        Some(_) => {}
        None => ops.extend(part.ops()),
    }
    Some(ops)
}

/// The expression for the bits `part` of what `expression` gives. Arithmetic on a value cannot be
/// split, because carries cross between the parts.
pub fn narrowed(expression: &Expression, mut part: Fragment) -> Option<Vec<u64>> {
    let (mut ops, mut can_split) = (Vec::new(), true);
    let mut needs_fragment = true;
    for (code, args) in expression.ops() {
        match (code, args) {
            (SHR | SHRA | SHL | PLUS | MINUS | Expression::PLUS_UCONST, _) => can_split = false,
            (Expression::STACK_VALUE, _) if !can_split => return None,
            (Expression::FRAGMENT, &[offset, _]) => {
                part.offset = part.offset.checked_add(offset).filter(|_| needs_fragment)?;
                continue;
            }
            (_, &[offset, size]) if is_extraction(code) => {
                let is_inside = Fragment { offset, size }.end() <= part.end();
                ops.extend([code, offset.checked_sub(part.offset).filter(|_| is_inside)?, size]);
                needs_fragment = false;
                continue;
            }
            _ => can_split |= DEREFS.contains(&code),
        }
        ops.push(code);
        ops.extend(args);
    }
    ops.extend(part.ops().into_iter().filter(|_| needs_fragment));
    Some(ops)
}
