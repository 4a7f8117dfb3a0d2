//! The launches of the kernels whose blocks work together.

use magma_kernels::{
    Element, FlowShape, Kernel, Order, PanelShape, ReflectShape, RelayShape, Sweeps, Team, Teamwork, Template,
    args::{self, Args, Teamed},
};

use super::{Launch, Step, has_aligned_lines, solve::solve_args};
use crate::{
    Gpu,
    backend::cuda::launch::{TeamLaunch, Together},
    matrix::View,
};

const MUST_FIT: &str = "the plan fits";

pub(super) fn lu(gpu: &Gpu, element: Element, own: args::Factor, a: View, shape: PanelShape) -> Step {
    let (team, PanelShape { rows, cluster, tensor, .. }) =
        (shape.lu(element, a.rows, a.columns).expect(MUST_FIT), shape);
    let (alone, registers) = (team.warps_post_alone(rows), team.registers());
    factor(gpu, element, Teamwork::Lu { rows, cluster, alone, tensor, registers, a: a.order }, team, own)
}

pub(super) fn qr(gpu: &Gpu, element: Element, own: args::Factor, a: View, shape: PanelShape) -> Step {
    let (team, PanelShape { rows, cluster, tensor, .. }) =
        (shape.qr(element, a.rows, a.columns).expect(MUST_FIT), shape);
    factor(gpu, element, Teamwork::Qr { rows, cluster, tensor, registers: team.registers(), a: a.order }, team, own)
}

pub(super) fn tall_qr(gpu: &Gpu, element: Element, own: args::Factor, a: View, blocks: u8) -> Step {
    factor(
        gpu,
        element,
        Teamwork::TallQr { a: a.order },
        Team::of_tall_qr(element, a.rows, blocks).expect(MUST_FIT),
        own,
    )
}

pub(super) fn reflect(gpu: &Gpu, element: Element, own: args::Reflect, [v, c]: [View; 2], shape: ReflectShape) -> Step {
    let (ReflectShape { width, cluster, tensor, .. }, columns) = (shape, shape.team_columns(c.columns));
    let team = shape.team(element, c.rows, c.columns, gpu.shared_bytes).expect(MUST_FIT);
    let kernel = kernel(Teamwork::Reflect { width, cluster, tensor, v: v.order, c: c.order }, element);
    on_teams(gpu, kernel, team, c.count * c.columns.div_ceil(columns), |team| Args {
        team_reflect: Teamed { team: args::Team { columns: columns as i32, ..team }, own },
    })
}

/// `views` are the source and the factors.
pub(super) fn cholesky(element: Element, own: args::Factor, views: [View; 2], shape: FlowShape) -> Step {
    let (View { rows: n, count, order: a, .. }, team) = (views[0], args::Team::default());
    let (packed, tiles) = (a == Order::RowMajor && views.iter().all(has_aligned_lines), n.div_ceil(shape.side.into()));
    let launch = Launch {
        kernel: kernel(Teamwork::FlowCholesky { shape: shape.chunk(), a, packed }, element),
        args: Args { team_factor: Teamed { team, own } },
        blocks: count * tiles * (tiles + 1) / 2,
        threads: 32 * usize::from(shape.chunk().warps),
        shared_bytes: shape.shared_bytes(element).expect(MUST_FIT),
    };
    in_order(launch, count * tiles)
}

pub(super) fn substitute(element: Element, triangles: View, b: View, sweeps: Sweeps, shape: RelayShape) -> Step {
    let (side, rhs, conjugate) = (shape.side, RelayShape::rhs(b.columns), triangles.conjugate && element.complex);
    let template = Teamwork::RelaySolve { side, rhs: rhs as u8, sweeps, conjugate, a: triangles.order, x: b.order };
    let jobs = b.count * b.columns.div_ceil(rhs);
    let launch = Launch {
        kernel: kernel(template, element),
        args: Args { team_solve: Teamed { team: args::Team::default(), own: solve_args(triangles, None, b) } },
        blocks: jobs * b.rows.div_ceil(side.into()),
        threads: shape.threads(),
        shared_bytes: shape.shared_bytes(element).expect(MUST_FIT),
    };
    in_order(launch, jobs)
}

/// For `cuda/team/order.cuh`, with the kernel's own `counters`.
fn in_order(launch: Launch, counters: usize) -> Step {
    let counter_bytes = size_of::<u32>() * (1 + counters);
    Step::Team(TeamLaunch { launch, together: Together::InOrder, counter_bytes, mirror_bytes: 0 })
}

fn kernel(template: Teamwork, element: Element) -> Kernel {
    Kernel::new(Template::Team(template), element)
}

fn factor(gpu: &Gpu, element: Element, template: Teamwork, team: Team, own: args::Factor) -> Step {
    let jobs = own.shape.count as usize;
    on_teams(gpu, kernel(template, element), team, jobs, |team| Args { team_factor: Teamed { team, own } })
}

fn on_teams(gpu: &Gpu, kernel: Kernel, team: Team, jobs: usize, args: impl FnOnce(args::Team) -> Args) -> Step {
    /// They all fit in one grid.
    const MOST_CLUSTERS: usize = 1 << 20;
    /// As in `cuda/team/team.cuh`.
    const COUNTER_BYTES: usize = 128;
    let Team { blocks, cluster, warps, rows, slice_rows, shared_bytes, mail_bytes } = team;
    let teams = jobs.min(if cluster { MOST_CLUSTERS } else { gpu.multiprocessors / blocks });
    let args = args(args::Team {
        teams: teams as i64,
        blocks: blocks as i32,
        rows: rows as i32,
        mail_bytes: mail_bytes as i32,
        slice_rows: slice_rows as i32,
        ..Default::default()
    });
    let launch = Launch { kernel, args, blocks: teams * blocks, threads: 32 * warps, shared_bytes };
    let (together, mirrored) = if cluster { (Together::Clusters(blocks), 0) } else { (Together::All, teams) };
    let (counter_bytes, mirror_bytes) = (mirrored * COUNTER_BYTES, mirrored * (blocks + 1) * mail_bytes);
    Step::Team(TeamLaunch { launch, together, counter_bytes, mirror_bytes })
}
