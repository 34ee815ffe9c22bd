//! Changing a function: use lists, an instruction builder and its constant folder.

mod body;
mod builder;
mod convert;
mod fold;

pub use self::body::Body;
pub use self::builder::Builder;
pub use self::convert::Conversions;
