use magma_macros::precisions;

#[precisions]
struct NotAFunction;

#[precisions]
fn no_scalar() {}

#[precisions(only = "sx")]
fn unknown_letter<T>() {}

#[precisions(complex = "ungqr")]
fn unknown_option<T>() {}

#[precisions(dispatch, only = "s")]
fn partial_dispatch<T>() {}

#[precisions(dispatch)]
fn scalar_in_signature<T>(_: T) {}

#[precisions]
async fn asynchronous<T>() {}

fn main() {}
