//! The kernels' arguments. `cuda/args.cuh` declares the same structures and says what their fields mean.
#![allow(missing_docs)]

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Matrices {
    pub address: u64,
    pub stride: u64,
    pub offset: u64,
    pub pitch: i64,
    pub indirect: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub count: i64,
    pub m: i32,
    pub n: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Factor {
    pub shape: Shape,
    pub source: Matrices,
    pub factors: Matrices,
    pub pivots: Matrices,
    pub info: Matrices,
    pub x: Matrices,
    pub first: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Invert {
    pub shape: Shape,
    pub source: Matrices,
    pub inverse: Matrices,
    pub info: Matrices,
    pub signs: Matrices,
    pub logarithms: Matrices,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Solve {
    pub shape: Shape,
    pub triangles: Matrices,
    pub pivots: Matrices,
    pub x: Matrices,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Swap {
    pub shape: Shape,
    pub a: Matrices,
    pub pivots: Matrices,
    pub steps: i32,
    pub first: i32,
    pub reverse: i32,
    pub block_columns: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Product {
    pub shape: Shape,
    pub a: Matrices,
    pub b: Matrices,
    pub c: Matrices,
    pub k: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Elementwise {
    pub shape: Shape,
    pub from: Matrices,
    pub to: Matrices,
    pub team: i32,
    pub patch_rows: i32,
    pub patch_columns: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Scan {
    pub shape: Shape,
    pub factors: Matrices,
    pub pivots: Matrices,
    pub info: Matrices,
    pub signs: Matrices,
    pub logarithms: Matrices,
}

/// The argument of any kernel. A pointer to it is a pointer to the structure inside.
#[repr(C)]
#[derive(Clone, Copy)]
pub union Args {
    pub factor: Factor,
    pub invert: Invert,
    pub solve: Solve,
    pub swap: Swap,
    pub product: Product,
    pub elementwise: Elementwise,
    pub scan: Scan,
}
