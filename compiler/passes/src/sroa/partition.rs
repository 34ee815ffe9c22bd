//! Groups sorted slices into partitions: disjoint ranges of bytes, each to become one alloca.
//!
//! Unsplittable slices that overlap share a partition. Splittable ones are cut at its bounds, and
//! fill the gaps between such partitions.

use super::MAX_PARTS;
use super::edit::Body;
use super::slices::{self, Slice};

pub struct Partition<'s> {
    pub begin: u64,
    pub end: u64,
    /// The slices that start here.
    pub slices: &'s [Slice],
    /// How many slices start before them. LLVM names the new alloca after this number.
    pub index: usize,
    /// The splittable slices that reach in from earlier partitions.
    pub tails: Vec<Slice>,
}

impl Partition<'_> {
    pub fn size(&self) -> u64 {
        self.end - self.begin
    }

    /// In the order in which they are rewritten.
    pub fn all_slices(&self) -> impl Iterator<Item = &Slice> {
        self.tails.iter().chain(self.slices)
    }

    pub fn is_exactly(&self, slice: &Slice) -> bool {
        (slice.begin, slice.end) == (self.begin, self.end)
    }

    pub fn cuts(&self, slice: &Slice) -> bool {
        slice.begin < self.begin || slice.end > self.end
    }
}

/// `None` if the slices would be cut into more than `MAX_PARTS`.
pub fn partitions(slices: &[Slice]) -> Option<Vec<Partition<'_>>> {
    let (mut found, mut tails) = (Vec::new(), Vec::<Slice>::new());
    let (mut index, mut done, mut parts) = (0, 0, 0);
    loop {
        let rest = &slices[index..];
        let (count, end) = match (rest.first(), tails.iter().map(|tail| tail.end).max()) {
            (None, None) => return Some(found),
            (None, Some(end)) => (0, end),
            (Some(next), Some(_)) if !next.splittable && next.begin != done => (0, next.begin),
            (Some(_), _) => leading_group(rest),
        };
        parts += tails.len();
        if parts > MAX_PARTS {
            return None;
        }
        let begin = if tails.is_empty() { rest[0].begin } else { done };
        let partition = Partition { begin, end, slices: &rest[..count], index, tails };
        tails = partition.all_slices().filter(|slice| slice.end > end).copied().collect();
        found.push(partition);
        (index, done) = (index + count, end);
    }
}

/// How many slices share a partition with the first, and where that partition ends.
fn leading_group(slices: &[Slice]) -> (usize, u64) {
    let first = slices[0];
    let mut end = first.end;
    for (count, slice) in slices.iter().enumerate() {
        if slice.begin >= end {
            return (count, end);
        }
        if slice.splittable == first.splittable {
            end = end.max(slice.end);
        } else if first.splittable {
            return (count, slice.begin);
        }
    }
    (slices.len(), end)
}

/// Keeps a load or store in one piece if it starts or ends inside another slice. In a large alloca
/// only those that cover all of it stay splittable.
pub fn pin_overlapping_accesses(body: &Body, slices: &mut [Slice], size: u64) {
    const LARGE: u64 = 1024;
    // The slices are sorted by start, so this is the furthest end of those up to each.
    let reach = slices.iter().scan(0, |reach, slice| {
        *reach = slice.end.max(*reach);
        Some((slice.begin, *reach))
    });
    let reach: Vec<(u64, u64)> = reach.collect();
    let is_inside = |offset: u64| {
        let before = reach.partition_point(|&(begin, _)| begin < offset);
        reach[..before].last().is_some_and(|&(_, end)| end > offset)
    };
    for slice in slices.iter_mut().filter(|slice| body.accessed_type(slice.at.user).is_some()) {
        slice.splittable &= match size {
            0..=LARGE => !is_inside(slice.begin) && !is_inside(slice.end),
            _ => slice.begin == 0 && slice.end == size,
        };
    }
    slices::sort(slices);
}
