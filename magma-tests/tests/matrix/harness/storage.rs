//! Matrices on the device in every layout, with NaN around them that must come back bit for bit.

use std::mem;

use anyhow::{Result, ensure};
use bytemuck::{cast_slice, cast_slice_mut};
use magma_core::{
    Batch, BatchMut, BatchRef, Buffer, Info, Layout, Order, Queue, Scalar, Uplo, cudarc::driver::result,
    mixed::RawMatrix,
};
use magma_tests::dense::{Dense, is_within, narrow, widen};

/// The ways to lay out a batch. They share their kernels, so each costs no compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// No padding, and the memory ends with the last matrix.
    Tight,
    /// Padded so that every column starts at a multiple of 16 bytes.
    Aligned,
    /// An odd `ld`, `stride` and `offset`.
    Odd,
    /// An array of pointers that runs backwards through memory.
    Pointers,
    /// The matrices are blocks of one tall matrix.
    Interleaved,
}

impl Placement {
    pub const ALL: [Self; 5] = [Self::Tight, Self::Aligned, Self::Odd, Self::Pointers, Self::Interleaved];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage {
    pub order: Order,
    pub placement: Placement,
    /// Complex numbers start half an element off, as they may in an array of reals.
    pub misaligned: bool,
    /// Added to the padding, in units that keep the placement's alignment.
    pub slack: usize,
}

impl Storage {
    pub const TIGHT: Self =
        Self { order: Order::ColumnMajor, placement: Placement::Tight, misaligned: false, slack: 0 };

    fn layout(self, rows: usize, columns: usize, count: usize) -> Layout {
        let ((minor, major), slack) = (self.order.minor_major(rows, columns), 4 * self.slack);
        let (aligned, odd) = ((minor + 1).next_multiple_of(4) + slack, ((minor + 1) | 1) + slack);
        let (ld, stride, offset) = match self.placement {
            Placement::Tight => (minor, minor * major, 0),
            Placement::Aligned => (aligned, aligned * major + 8, 4 + slack),
            Placement::Odd => (odd, ((odd * major) | 1) + slack, 1 + slack),
            Placement::Pointers => (minor + 2 + slack, (minor + 2 + slack) * major + 5, 3 + slack),
            Placement::Interleaved => (count.max(1) * (minor + 1) + slack, minor + 1, 2),
        };
        Layout { rows, columns, count, order: self.order, ld, stride, offset }
    }
}

pub struct Stored<T> {
    queue: Queue,
    layout: Layout,
    /// Bytes from the start of the buffer to the memory that the layout describes.
    shift: usize,
    part: Option<Uplo>,
    initial: Vec<T>,
    buffer: Buffer<T>,
    pointers: Option<Buffer<u64>>,
}

impl<T: Scalar> Stored<T> {
    /// `count` matrices of `rows` × `columns`: first `matrices`, then NaN.
    pub fn new<'a>(
        queue: &Queue,
        storage: Storage,
        shape: [usize; 3],
        matrices: impl IntoIterator<Item = &'a Dense>,
    ) -> Result<Self> {
        Self::part_of(queue, storage, shape, None, matrices)
    }

    /// With a `part`, the other triangle counts as padding.
    pub fn part_of<'a>(
        queue: &Queue,
        storage: Storage,
        [rows, columns, count]: [usize; 3],
        part: Option<Uplo>,
        matrices: impl IntoIterator<Item = &'a Dense>,
    ) -> Result<Self> {
        let (layout, indirect) = (storage.layout(rows, columns, count), storage.placement == Placement::Pointers);
        let shift = if storage.misaligned && !indirect { size_of::<T>() - size_of::<T::Real>() } else { 0 };
        let tail = if storage.placement == Placement::Tight { shift.min(1) } else { 8 };
        let mut initial = distinct_nans(layout.required_len() + tail);
        let entries = shifted(&mut initial, shift, layout);
        for (index, matrix) in matrices.into_iter().enumerate() {
            assert_eq!((matrix.rows(), matrix.columns()), (rows, columns));
            for (i, j) in places(layout, part) {
                entries[layout.index(slot(indirect, layout, index), i, j)] = narrow(matrix[(i, j)]);
            }
        }
        let buffer = Buffer::from_slice(queue, &initial)?;
        let address = |index| buffer.address() + (slot(true, layout, index) * layout.stride * size_of::<T>()) as u64;
        let pointers = indirect.then(|| Buffer::from_slice(queue, &Vec::from_iter((0..count).map(address))));
        Ok(Self { queue: queue.clone(), layout, shift, part, initial, pointers: pointers.transpose()?, buffer })
    }

    pub fn view(&self) -> BatchRef<'_, T> {
        let (queue, layout) = (&self.queue, self.layout);
        // SAFETY: the pointers and the layout stay within the buffer, which the view borrows.
        let view = unsafe {
            match (&self.pointers, self.shift as u64) {
                (Some(array), _) => BatchRef::from_pointers(queue, array.address(), Layout { stride: 0, ..layout }),
                (None, 0) => self.buffer.view(layout),
                (None, shift) => BatchRef::from_raw(queue, self.buffer.address() + shift, layout),
            }
        };
        view.unwrap()
    }

    pub fn view_mut(&mut self) -> BatchMut<'_, T> {
        let (queue, layout) = (&self.queue, self.layout);
        // SAFETY: as in `view`, with a mutable borrow and matrices that do not overlap.
        let view = unsafe {
            match (&self.pointers, self.shift as u64) {
                (Some(array), _) => BatchMut::from_pointers(queue, array.address(), Layout { stride: 0, ..layout }),
                (None, 0) => self.buffer.view_mut(layout),
                (None, shift) => BatchMut::from_raw(queue, self.buffer.address() + shift, layout),
            }
        };
        view.unwrap()
    }

    /// The first matrix in memory.
    pub fn first(&self) -> RawMatrix {
        let Layout { rows, columns, ld, offset, .. } = self.layout;
        RawMatrix { address: self.buffer.address() + (self.shift + offset * size_of::<T>()) as u64, rows, columns, ld }
    }

    /// Puts back what it held at first.
    pub fn restore(&mut self) -> Result<()> {
        Ok(self.buffer.write(&self.queue, &self.initial)?)
    }

    /// The same memory under the owning layer, which has no pointers and no misalignment.
    pub fn into_batch(self) -> Result<Batch<T>> {
        ensure!(self.pointers.is_none() && self.shift == 0, "a `Batch` cannot have this storage");
        Ok(Batch::from_buffer(self.buffer, self.layout)?)
    }

    /// The matrices, once everything around them is known to be as it was. Beyond the part they are zero.
    pub fn read(&self) -> Result<Vec<Dense>> {
        let (layout, mut now, mut initial) = (self.layout, self.buffer.to_vec(&self.queue)?, self.initial.clone());
        let (entries, initial) = (shifted(&mut now, self.shift, layout), shifted(&mut initial, self.shift, layout));
        let mut matrices = vec![Dense::zeros(layout.rows, layout.columns); layout.count];
        for (index, matrix) in matrices.iter_mut().enumerate() {
            for (i, j) in places(layout, self.part) {
                let place = layout.index(slot(self.pointers.is_some(), layout, index), i, j);
                matrix[(i, j)] = widen(mem::replace(&mut entries[place], initial[place]));
            }
        }
        self.compare(&now, if self.part.is_some() { "padding or the other triangle" } else { "padding" })?;
        Ok(matrices)
    }

    /// For an argument that is only read.
    pub fn check_unchanged(&self) -> Result<()> {
        self.compare(&self.buffer.to_vec(&self.queue)?, "an input")
    }

    fn compare(&self, now: &[T], what: &str) -> Result<()> {
        let place =
            cast_slice::<_, u32>(now).iter().zip(cast_slice::<_, u32>(&self.initial)).position(|(now, was)| now != was);
        let element = place.map(|word| 4 * word / size_of::<T>());
        ensure!(element.is_none(), "{what} changed at element {element:?} of {:?}", self.layout);
        Ok(())
    }
}

fn places(layout: Layout, part: Option<Uplo>) -> impl Iterator<Item = (usize, usize)> {
    let all = (0..layout.columns).flat_map(move |j| (0..layout.rows).map(move |i| (i, j)));
    all.filter(move |&(i, j)| is_within(part, i, j))
}

/// Where matrix `index` lies among the others.
fn slot(indirect: bool, layout: Layout, index: usize) -> usize {
    if indirect { layout.count - 1 - index } else { index }
}

fn shifted<T: Scalar>(memory: &mut [T], shift: usize, layout: Layout) -> &mut [T] {
    cast_slice_mut(&mut cast_slice_mut::<T, u8>(memory)[shift..][..layout.required_len() * size_of::<T>()])
}

/// Neighbours differ in their payloads, so padding that is moved counts as changed. They are signalling, so
/// padding that goes through arithmetic does too.
pub fn distinct_nans<T: Scalar>(len: usize) -> Vec<T> {
    let mut nans = vec![T::zero(); len];
    let high_bits = if T::PRECISION.is_double() { 0x7ff4_0000 } else { 0x7fa0_0000 };
    for (index, word) in cast_slice_mut::<T, u32>(&mut nans).iter_mut().enumerate() {
        *word = high_bits | index as u32 & 0xffff;
    }
    nans
}

pub fn read_batch<T: Scalar>(queue: &Queue, batch: &Batch<T>) -> Result<Vec<Dense>> {
    Ok(unpack(&batch.to_vec(queue)?, batch.layout()))
}

pub fn unpack<T: Scalar>(entries: &[T], layout: Layout) -> Vec<Dense> {
    (0..layout.count).map(|index| Dense::from_layout(entries, layout, index)).collect()
}

/// An `info` of -1 throughout, so that a call that leaves it alone does not pass for a success.
pub fn stale_info(queue: &Queue, count: usize) -> Result<Info> {
    let info = Info::new(queue, count)?;
    // SAFETY: nothing else refers to it yet.
    unsafe { overwrite(queue, info.buffer(), &vec![-1; count]) }?;
    Ok(info)
}

/// For a buffer that the library lends only to be read.
///
/// # Safety
/// Nothing else may use the buffer meanwhile, and its owner must allow these values.
pub unsafe fn overwrite(queue: &Queue, buffer: &Buffer<i32>, values: &[i32]) -> Result<()> {
    assert_eq!(buffer.len(), values.len());
    // SAFETY: the memory is the buffer's, it is written in the order of its queue, and the copy is waited for.
    unsafe {
        match queue.cuda_stream() {
            _ if values.is_empty() => {}
            Some(stream) => result::memcpy_htod_async(buffer.address(), values, stream.cu_stream())?,
            None => (buffer.address() as *mut i32).copy_from(values.as_ptr(), values.len()),
        }
    }
    Ok(queue.synchronize()?)
}
