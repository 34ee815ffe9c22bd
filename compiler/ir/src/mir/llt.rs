//! GlobalISel's low-level types.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// `s32`, with its width.
    Scalar(u32),
    /// `p1`, with its address space.
    Pointer(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Llt {
    pub element: Element,
    /// Zero for a lone scalar or pointer.
    pub lanes: u16,
    pub scalable: bool,
}

impl Llt {
    pub const fn scalar(bits: u32) -> Self {
        Self { element: Element::Scalar(bits), lanes: 0, scalable: false }
    }

    pub const fn pointer(address_space: u32) -> Self {
        Self { element: Element::Pointer(address_space), lanes: 0, scalable: false }
    }

    /// `lanes` of this type's elements. One lane makes no vector.
    #[must_use]
    pub const fn with_lanes(self, lanes: u16) -> Self {
        Self { element: self.element, lanes: if lanes == 1 { 0 } else { lanes }, scalable: false }
    }

    #[must_use]
    pub const fn element_type(self) -> Self {
        self.with_lanes(1)
    }

    pub const fn is_vector(self) -> bool {
        self.lanes != 0
    }

    pub const fn is_scalar(self) -> bool {
        !self.is_vector() && !self.holds_pointers()
    }

    pub const fn is_pointer(self) -> bool {
        !self.is_vector() && self.holds_pointers()
    }

    pub const fn holds_pointers(self) -> bool {
        self.address_space().is_some()
    }

    pub const fn address_space(self) -> Option<u32> {
        match self.element {
            Element::Scalar(_) => None,
            Element::Pointer(space) => Some(space),
        }
    }

    /// The width, or the least one if scalable. Only the target knows that of a pointer.
    pub fn bits(self) -> Option<u64> {
        match self.element {
            Element::Scalar(bits) => Some(u64::from(bits) * u64::from(self.lanes.max(1))),
            Element::Pointer(_) => None,
        }
    }

    /// Whether both are vectors of as many lanes, or neither is a vector.
    pub fn has_lanes_of(self, other: Self) -> bool {
        (self.lanes, self.scalable) == (other.lanes, other.scalable)
    }

    pub fn push_to(self, out: &mut String) {
        if self.is_vector() {
            out.push_str(if self.scalable { "<vscale x " } else { "<" });
            push_number(out, self.lanes.into());
            out.push_str(" x ");
        }
        let (Element::Scalar(number) | Element::Pointer(number)) = self.element;
        out.push(if self.holds_pointers() { 'p' } else { 's' });
        push_number(out, number);
        out.extend(self.is_vector().then_some('>'));
    }
}

impl fmt::Display for Llt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.push_to(&mut text);
        f.write_str(&text)
    }
}

/// MIR is mostly short numbers, and through `fmt` they would be most of the time to print it.
pub(super) fn push_number(out: &mut String, number: u32) {
    if number >= 10 {
        push_number(out, number / 10);
    }
    out.push(char::from(b'0' + (number % 10) as u8));
}
