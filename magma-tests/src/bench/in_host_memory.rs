//! The functions on matrices in host memory. Their allocations and transfers are part of the time.

use std::{cell::RefCell, ops::DerefMut};

use anyhow::{Result, bail, ensure};
use magma_core::{Queue, Scalar, host, plan::Routine::*};

use super::{Author, Bench, Pool, Residual, in_place::InPlace};
use crate::{
    case::{Case, Interface, Storage},
    memory,
};

/// The operands on the device give the inputs, and take the results to be checked.
pub(super) struct InHostMemory<'a, T: Scalar> {
    on_device: RefCell<InPlace<'a, T>>,
    a: Box<dyn DerefMut<Target = [T]>>,
    x: Vec<T>,
}

impl<'a, T: Scalar> InHostMemory<'a, T> {
    pub fn new(queue: &Queue, case: &Case, pool: &'a Pool) -> Result<Self> {
        ensure!(case.storage != Storage::Pointers, "the host interface takes no arrays of pointers");
        ensure!(!case.logdet && !case.with_q, "the host interface gives neither determinants nor Q");
        let on_device = InPlace::<T>::new(queue, case, pool, Author::Library)?;
        let (len, x) = (on_device.a.buffer.len(), on_device.x.buffer.to_vec(queue)?);
        let a: Box<dyn DerefMut<Target = [T]>> = match case.interface {
            Interface::Pinned => Box::new(host::Pinned::zeros(queue, len)?),
            _ => Box::new(memory::zeros(len)),
        };
        Ok(Self { on_device: on_device.into(), a, x })
    }
}

impl<T: Scalar> Bench for InHostMemory<'_, T> {
    fn restore(&mut self, queue: &Queue) -> Result<()> {
        let on_device = self.on_device.get_mut();
        on_device.restore(queue)?;
        on_device.a.buffer.read(queue, 0, &mut self.a[..])?;
        Ok(on_device.x.buffer.read(queue, 0, &mut self.x)?)
    }

    fn call(&mut self, queue: &Queue) -> Result<()> {
        let InPlace { case, a, x, pivots, tau, info, .. } = self.on_device.get_mut();
        let (a, b) = ((&mut self.a[..], a.layout), (&mut self.x[..], x.layout));
        Ok(match case.problem.routine {
            Getrf => host::getrf(queue, a, pivots, info),
            Gesv => host::gesv(queue, a, pivots, b, info),
            Potrf => host::potrf(queue, case.triangle(), a, info),
            Posv => host::posv(queue, case.triangle(), a, b, info),
            Geqrf => host::geqrf(queue, a, tau),
            Gels => host::gels(queue, case.transpose, a, tau, b, info),
            routine => bail!("{routine} has no form for host memory"),
        }?)
    }

    fn clear(&mut self, queue: &Queue) -> Result<()> {
        self.on_device.get_mut().clear(queue)
    }

    fn check(&self, queue: &Queue) -> Result<Residual> {
        let mut on_device = self.on_device.borrow_mut();
        on_device.a.buffer.write(queue, &self.a[..])?;
        on_device.x.buffer.write(queue, &self.x)?;
        on_device.check(queue)
    }
}
