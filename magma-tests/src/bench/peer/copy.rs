//! The peer of a routine that only streams through memory: a copy that moves as many bytes.

use anyhow::Result;
use magma_core::{
    Buffer, Queue,
    plan::{Problem, Routine},
};

use crate::{
    bench::{Bench, Residual},
    case::Case,
};

struct DeviceCopy {
    from: Buffer<u8>,
    to: Buffer<u8>,
}

pub fn peer<'a>(queue: &Queue, case: &Case) -> Option<Result<Box<dyn Bench + 'a>>> {
    let Problem { routine, precision, m, n, batch, .. } = case.problem;
    let passes = match routine {
        Routine::Lacpy if case.uplo.is_none() => 2,
        Routine::Geadd => 3,
        _ => return None,
    };
    // A copy makes two passes itself.
    let zeros = || Buffer::zeros(queue, passes * m * n * batch * precision.size() / 2);
    let new = || Ok(Box::new(DeviceCopy { from: zeros()?, to: zeros()? }) as _);
    Some(new())
}

impl Bench for DeviceCopy {
    fn restore(&mut self, queue: &Queue) -> Result<()> {
        // As for any other call, the device is still busy with a copy when the timing starts.
        self.call(queue)
    }

    fn call(&mut self, queue: &Queue) -> Result<()> {
        Ok(self.to.copy_from(queue, 0, &self.from)?)
    }

    fn clear(&mut self, _: &Queue) -> Result<()> {
        Ok(())
    }

    fn check(&self, _: &Queue) -> Result<Residual> {
        Ok(Residual::default())
    }
}
