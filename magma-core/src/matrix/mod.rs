//! Memory, and the views that give it the shape of a batch of matrices.

mod batch;
mod borrowed;
mod buffer;
mod checks;
mod info;
mod layout;
mod typed;
mod view;
mod workspace;

pub use batch::Batch;
pub use borrowed::{Borrowed, BorrowedMut};
pub use buffer::Buffer;
pub(crate) use buffer::host_zeros;
pub(crate) use info::Failure;
pub use info::Info;
pub use layout::Layout;
pub use typed::{BatchMut, BatchRef};
pub(crate) use view::{Members, View};
pub(crate) use workspace::{parts, spare_count};
