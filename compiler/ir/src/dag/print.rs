//! The printer: LLVM's syntax for a node, without addresses, divergence marks or locations.

use std::fmt::{self, Write};

use super::{Dag, Detail, Node, NodeId, Value, Vt};

/// As C's `%e` prints it, or as its bits if it has neither 32 nor 64.
pub(super) fn float(vt: Vt, bits: u64) -> String {
    let value = match vt {
        Vt::F32 => f32::from_bits(bits as u32).into(),
        Vt::F64 => f64::from_bits(bits),
        _ => return format!("APFloat({bits})"),
    };
    let text = format!("{value:.6e}");
    match text.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power))) => format!("{digits}e{power:+03}"),
        _ if value.is_nan() => "nan".to_owned(),
        _ => text.to_uppercase(),
    }
}

impl Node {
    fn write_types(&self, out: &mut impl Write) -> fmt::Result {
        for (index, vt) in self.types.iter().enumerate() {
            write!(out, "{}{vt}", if index == 0 { "" } else { "," })?;
        }
        Ok(())
    }

    /// What follows the opcode.
    fn write_details(&self, out: &mut impl Write) -> fmt::Result {
        for (name, _) in self.flags.iter_names() {
            out.write_char(' ')?;
            name.chars().try_for_each(|letter| out.write_char(letter.to_ascii_lowercase()))?;
        }
        match &self.detail {
            Detail::None => Ok(()),
            Detail::Int(int) => write!(out, "<{int}>"),
            Detail::Float(bits) => write!(out, "<{}>", float(self.types[0], *bits)),
            Detail::Type(vt) => write!(out, ":{vt}"),
            Detail::Access(access) => write!(out, "<{access}>"),
            Detail::Text(text) => out.write_str(text),
            Detail::Mask(mask) => {
                for (index, lane) in mask.iter().enumerate() {
                    out.write_char(if index == 0 { '<' } else { ',' })?;
                    match lane {
                        Some(lane) => write!(out, "{lane}")?,
                        None => out.write_char('u')?,
                    }
                }
                out.write_char('>')
            }
        }
    }

    /// The opcode with its flags and details, as in `add nuw` or `Constant<4>`.
    pub fn label(&self) -> String {
        let mut text = self.op.name().to_owned();
        let _ = self.write_details(&mut text);
        text
    }
}

impl Dag {
    fn write_operand(&self, value: Value, out: &mut impl Write) -> fmt::Result {
        let node = &self[value];
        if node.is_leaf() {
            out.write_str(node.op.name())?;
            out.write_char(':')?;
            node.write_types(out)?;
            return node.write_details(out);
        }
        match value.result {
            0 => write!(out, "t{}", node.number),
            result => write!(out, "t{}:{result}", node.number),
        }
    }

    fn write_node(&self, id: NodeId, out: &mut impl Write) -> fmt::Result {
        let node = &self[id];
        write!(out, "t{}: ", node.number)?;
        node.write_types(out)?;
        out.write_str(" = ")?;
        out.write_str(node.op.name())?;
        node.write_details(out)?;
        for (index, &operand) in node.operands.iter().enumerate() {
            out.write_str(if index == 0 { " " } else { ", " })?;
            self.write_operand(operand, out)?;
        }
        Ok(())
    }

    /// Appends a node's line, as in `t5: i64 = add t3, t4`.
    pub fn print_node(&self, id: NodeId, out: &mut String) {
        let _ = self.write_node(id, out);
    }

    /// Appends a value as its users print it: `t5:1`, or `Constant:i32<4>`.
    pub fn print_operand(&self, value: Value, out: &mut String) {
        let _ = self.write_operand(value, out);
    }
}

impl fmt::Display for Dag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.printed().into_iter().try_for_each(|id| {
            self.write_node(id, f)?;
            f.write_char('\n')
        })
    }
}
