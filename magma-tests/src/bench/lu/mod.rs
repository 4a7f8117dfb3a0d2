//! LU and the routines that follow from it, through each interface and through cuBLAS.

mod check;
mod in_place;
mod owning;
mod peer;

use anyhow::Result;
use magma_core::Queue;
use magma_macros::precisions;
pub(super) use peer::methods as peer_methods;

use super::{Bench, Cublas, Pool};
use crate::case::{Case, Interface};

#[precisions(dispatch)]
pub(super) fn new<'a, T>(queue: &Queue, case: &Case, pool: &'a Pool) -> Result<Box<dyn Bench + 'a>> {
    Ok(match case.interface {
        Interface::InPlace => Box::new(in_place::InPlace::<T>::new(queue, case, pool)?),
        Interface::Owning => Box::new(owning::Owning::<T>::new(queue, case, pool)?),
    })
}

#[precisions(dispatch)]
pub(super) fn new_peer<'a, T>(
    queue: &Queue,
    cublas: &'a Cublas,
    method: &'static [peer::Call],
    case: &Case,
    pool: &'a Pool,
) -> Result<Box<dyn Bench + 'a>> {
    Ok(Box::new(peer::Peer::<T>::new(queue, cublas, method, case, pool)?))
}
