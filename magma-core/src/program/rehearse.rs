//! The operations of a call that is not made.

use super::Program;
use crate::{
    Diagonal, Layout, Result, Side, Transpose, Uplo,
    backend::{Filling, Op, Part},
    blas::{self, Update},
    c64, cholesky,
    error::require,
    lu,
    matrix::View,
    plan::{Choice, Planner, Problem, Routine},
    qr::{self, Reflectors},
};

impl<'a> Program<'a> {
    /// What `problem` would run on dense column-major matrices, with the lower triangle, from the left and without
    /// transposes. The views lead nowhere.
    pub fn rehearse(planner: &'a Planner, problem: &Problem) -> Result<Self> {
        use Routine::*;
        let &Problem { routine, precision, m, n, rhs, batch } = problem;
        match routine {
            Getrf | Geqrf | Gels | Gemm | Gemv | Laswp | Lacpy | Laset | Geadd => {}
            Ungqr | Unmqr => require!(n <= m, "`n` is {n}, but for {routine} it must be at most `m` ({m})"),
            _ => require!(n == m, "`n` is {n}, but for {routine} it must equal `m` ({m})"),
        }
        let view = |size, rows, columns| {
            let layout = Layout::column_major(rows, columns, batch);
            layout.check_dimensions().map(|()| View::strided(0, size, layout))
        };
        let matrices = |rows, columns| view(precision.size(), rows, columns);
        let (a, b, tau) = (matrices(m, n)?, matrices(m, rhs)?, matrices(m.min(n), 1)?);
        let (pivots, info) = (view(4, m.min(n), 1)?, view(4, 1, 1)?);
        let (q, update, part) = (Reflectors { factors: a, tau }, Update::new(-1.0, 1.0), Part::All);

        let mut result = Self { choices: Some(Default::default()), ..Self::new(planner, precision) };
        let program = &mut result;
        match routine {
            Getrf => lu::factor::write(program, a, a, pivots, info),
            Getrs => lu::solve::write_getrs(program, Transpose::No, a, pivots, b),
            Gesv => lu::solve::write_gesv(program, a, pivots, b, info),
            Getri => lu::inverse::write_getri(program, a, pivots, a, info),
            Inverse => {
                let lu = lu::inverse::Factorization { factors: a, pivots, info, determinants: None };
                lu::inverse::write_inverse(program, planner.choose(problem).plan, a, lu, a);
            }
            Potrf => cholesky::write_potrf(program, a, a, info),
            Potrs => cholesky::write_potrs(program, Uplo::Lower, a, b),
            Posv => cholesky::write_posv(program, Uplo::Lower, a, b, info),
            Potri => cholesky::write_potri(program, a, View::strided(0, a.size, cholesky::strip_layout(a)), info),
            Geqrf => qr::write_geqrf(program, a, a, tau),
            Ungqr => qr::write_ungqr(program, q.factors, q),
            Unmqr => {
                q.apply(program, b);
                q.apply_adjoint(program, b);
            }
            Gels => qr::write_gels(program, Transpose::No, a, tau, matrices(m.max(n), rhs)?, info),
            Gemm => update.write(program, b, matrices(rhs, n)?, a, part),
            Gemv => update.write(program, a, matrices(n, 1)?, matrices(m, 1)?, part),
            Trsm => blas::write_trsm(program, Side::Left, Uplo::Lower, Transpose::No, Diagonal::Stored, a, b),
            Herk => blas::write_triangle(program, update, b, b.adjoint(), a, Part::HermitianLower),
            Laswp => program.push(Op::SwapRows { a, pivots, first: 0, reverse: false }),
            Lacpy => program.push(Op::copy(a, a)),
            Laset => program.push(Op::Fill { to: a, part, with: Filling::IDENTITY }),
            Geadd => program.push(Op::Combine { alpha: -c64::ONE, from: a, beta: c64::ONE, to: a, part }),
        }
        Ok(result)
    }

    /// The plans that a rehearsal has asked for.
    pub fn into_choices(self) -> Vec<(Problem, Choice)> {
        self.choices.unwrap_or_default().into_inner()
    }
}
