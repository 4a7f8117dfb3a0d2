//! How the kernels that are built on `cuda/team/` share a matrix among blocks, and what memory that takes.

use serde::{Deserialize, Serialize};

use crate::{ChunkShape, Element};

/// The most blocks in a team.
pub const MAX_TEAM_BLOCKS: usize = 160;
/// The warps of a block, where its plan does not say.
const WARPS: usize = 8;

/// A team's launch for one problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Team {
    /// Blocks, each of which has some rows.
    pub blocks: usize,
    /// They are a cluster, and otherwise part of a cooperative launch.
    pub cluster: bool,
    /// Warps per block.
    pub warps: usize,
    /// Rows per block.
    pub rows: usize,
    /// Those of them that pass through shared memory at a time.
    pub slice_rows: usize,
    /// Shared memory per block.
    pub shared_bytes: usize,
    /// Its first part, which other blocks post to.
    pub mail_bytes: usize,
}

impl Team {
    fn of(m: usize, most_blocks: u8, cluster: bool, warps: usize) -> Option<Self> {
        let is_sound = m > 0 && (1..=MAX_TEAM_BLOCKS).contains(&most_blocks.into());
        let rows = is_sound.then(|| m.div_ceil(most_blocks.into()).checked_next_multiple_of(32))??;
        // A cluster is a power of two, and PTX leaves `st.async` undefined in one of one, so blocks may go without rows.
        let blocks = if cluster { m.div_ceil(rows).next_power_of_two().max(2) } else { m.div_ceil(rows) };
        Some(Self { blocks, cluster, warps, rows, slice_rows: rows, shared_bytes: 0, mail_bytes: 0 })
    }

    /// With the parts of `SharedParts`, in bytes. The mailboxes come first.
    fn with_parts(self, mail: &[usize], rest: &[usize]) -> Self {
        let total = |parts: &[usize]| parts.iter().map(|bytes| bytes.next_multiple_of(16)).sum::<usize>();
        let mail_bytes = 32 + total(mail);
        Self { mail_bytes, shared_bytes: mail_bytes + total(rest), ..self }
    }

    /// For `cuda/qr/tall.cuh`.
    pub fn of_tall_qr(element: Element, m: usize, most_blocks: u8) -> Option<Self> {
        let team = Self::of(m, most_blocks, false, WARPS)?;
        let square = 64 * element.size();
        let mail = [window_bytes(element, team.blocks), 2 * square, team.inbox_bytes(square, true)];
        Some(team.with_parts(&mail, &[WARPS * square, gram_bytes(element), window_bytes(element, WARPS)]))
    }

    /// For threads with `rows` each, as `WindowRows::post_alone` decides.
    pub fn warps_post_alone(self, rows: u8) -> bool {
        self.cluster && self.row_warps(rows) * self.blocks <= 32
    }

    fn row_warps(self, rows: u8) -> usize {
        self.rows.div_ceil(32 * usize::from(rows))
    }

    fn senders(self, rows: u8) -> usize {
        self.blocks * if self.warps_post_alone(rows) { self.row_warps(rows) } else { 1 }
    }

    /// For a `Team::sum` of `bytes`.
    fn inbox_bytes(self, bytes: usize, has_holder: bool) -> usize {
        (self.blocks + usize::from(has_holder)) * bytes.div_ceil(16 * self.blocks) * 16
    }

    /// What a `BlockReflector` has posted to it for the products of `columns` columns.
    fn posted_bytes(self, element: Element, width: usize, columns: usize, with_rows: bool) -> usize {
        let products = columns * width * element.size();
        (1 + usize::from(with_rows)) * products + self.inbox_bytes(products, with_rows)
    }

    /// The rest of its memory, to update `columns` columns.
    fn reflector_bytes(self, element: Element, width: usize, columns: usize) -> usize {
        16 * self.warps * width * element.size() + slice_bytes(element, width, columns)
    }

    /// The cap on registers that lets a block fit a multiprocessor.
    pub fn registers(self) -> u8 {
        if self.warps <= 8 { 255 } else { 128 }
    }
}

fn slice_bytes(element: Element, rows: usize, columns: usize) -> usize {
    rows * (columns.next_multiple_of(8) * element.size() + 16)
}

/// A `QrWindow`'s inbox or outbox.
fn window_bytes(element: Element, senders: usize) -> usize {
    2 * (senders + 1) * 8 * element.size()
}

/// At least a `GramWindow`.
fn gram_bytes(element: Element) -> usize {
    (2 * 64 + 3 * 8) * element.size()
}

/// A panel in the shared memory of a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PanelShape {
    /// The most blocks.
    pub blocks: u8,
    /// They are a cluster, which is quicker but small.
    pub cluster: bool,
    /// Warps per block: 4, 8 or 16. Those without rows help with the updates.
    pub warps: u8,
    /// Rows per thread: 1, 2 or 4.
    pub rows: u8,
    /// Products run on the FP64 tensor cores, in every precision.
    pub tensor: bool,
}

impl PanelShape {
    const MAX_COLUMNS: usize = 512;

    /// The team for m × n, and its warps that have rows.
    fn team(self, element: Element, m: usize, n: usize) -> Option<(Team, usize)> {
        let is_sound = matches!((self.warps, self.rows), (4 | 8 | 16, 1 | 2 | 4))
            && usize::from(self.warps) * usize::from(self.rows) * element.size() <= 512
            && (1..=m.min(Self::MAX_COLUMNS)).contains(&n);
        let team = Team::of(m, self.blocks, self.cluster, self.warps.into()).filter(|_| is_sound)?;
        let row_warps = team.row_warps(self.rows);
        (row_warps <= team.warps).then_some((team, row_warps))
    }

    /// For `cuda/lu/team.cuh`.
    pub fn lu(self, element: Element, m: usize, n: usize) -> Option<Team> {
        let (team, row_warps) = self.team(element, m, n)?;
        let offers = |count: usize| 2 * count * (8 * element.size() + 16);
        let mail = [offers(team.senders(self.rows)), slice_bytes(element, 8, n)];
        Some(team.with_parts(&mail, &[offers(row_warps), 4 * n, 4 * team.rows, slice_bytes(element, team.rows, n)]))
    }

    /// For `cuda/qr/team.cuh`.
    pub fn qr(self, element: Element, m: usize, n: usize) -> Option<Team> {
        let (team, row_warps) = self.team(element, m, n).filter(|(team, _)| n <= 16 * team.warps)?;
        let own = team.reflector_bytes(element, 8, n);
        let mail = [window_bytes(element, team.senders(self.rows)), team.posted_bytes(element, 8, n, true)];
        let slice = slice_bytes(element, team.rows, n);
        Some(team.with_parts(
            &mail,
            &[gram_bytes(element), 64 * element.size(), slice, window_bytes(element, row_warps), own],
        ))
    }
}

/// A team for every few columns of C, in `cuda/qr/team_reflect.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReflectShape {
    /// The most blocks.
    pub blocks: u8,
    /// They are a cluster.
    pub cluster: bool,
    /// Reflectors at a time: 8, 16 or 32.
    pub width: u8,
    /// The most columns of a team, which with `width` are at most 128.
    pub columns: u8,
    /// Products run on the FP64 tensor cores, in every precision.
    pub tensor: bool,
}

impl ReflectShape {
    /// The columns of each team, for a C that has `n`.
    pub fn team_columns(self, n: usize) -> usize {
        n.clamp(1, usize::from(self.columns).max(1))
    }

    /// For a C of m × n, with all of a block's rows in one slice, or else in two that fill `shared_bytes`.
    pub fn team(self, element: Element, m: usize, n: usize, shared_bytes: usize) -> Option<Team> {
        let (width, columns) = (usize::from(self.width), self.team_columns(n));
        let is_sound = matches!(width, 8 | 16 | 32) && (1..=16 * WARPS - width).contains(&self.columns.into());
        let team = Team::of(m, self.blocks, self.cluster, WARPS).filter(|_| is_sound)?;
        let posted = team.posted_bytes(element, width, width + columns, false);
        let own = team.reflector_bytes(element, width, columns);
        let with_slices = |slice_rows: usize, of_c: usize| {
            let (v, c) = (slice_bytes(element, 2, width), slice_bytes(element, of_c, columns));
            let parts = [width * element.size(), slice_rows.saturating_mul(v + c), own];
            Team { slice_rows, ..team.with_parts(&[posted], &parts) }
        };
        let fixed = with_slices(0, 0).shared_bytes;
        let room = |of_c| Some(shared_bytes.checked_sub(fixed)? / (with_slices(1, of_c).shared_bytes - fixed));
        if team.rows <= room(1)? {
            return Some(with_slices(team.rows, 1));
        }
        Some(with_slices(room(2)? / 32 * 32, 2)).filter(|team| team.slice_rows > 0)
    }
}

/// A block for each square tile, in `cuda/cholesky/flow.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FlowShape {
    /// Of a tile: 32 or 64.
    pub side: u8,
    /// Products run on the FP64 tensor cores, in every precision.
    pub tensor: bool,
    /// The cap on registers per thread: 128, 168 or 255.
    pub registers: u8,
}

impl FlowShape {
    /// Each warp has 16 rows.
    pub fn chunk(self) -> ChunkShape {
        let Self { side, tensor, registers } = self;
        ChunkShape { height: 16, width: side, warps: side / 16, tensor, registers }
    }

    /// Per block, if there is such a kernel.
    pub fn shared_bytes(self, element: Element) -> Option<usize> {
        let side = usize::from(self.side);
        let beside = self.chunk().stream_bytes(element).max(slice_bytes(element, side, side / 2));
        matches!((side, self.registers), (32 | 64, 128 | 168 | 255))
            .then(|| beside + slice_bytes(element, side, side) + 16)
    }
}

/// A block for every few rows of a triangle, in `cuda/solve/relay.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RelayShape {
    /// Rows per block: 32 or 64.
    pub side: u8,
}

impl RelayShape {
    const MAX_RHS: usize = 4;
    /// The threads that share a row.
    const SHARES: usize = 4;

    /// The right-hand sides that a block takes, out of `columns`.
    pub fn rhs(columns: usize) -> usize {
        if columns > 1 { Self::MAX_RHS } else { 1 }
    }

    /// Per block.
    pub fn threads(self) -> usize {
        Self::SHARES * usize::from(self.side)
    }

    /// Per block, if there is such a kernel.
    pub fn shared_bytes(self, element: Element) -> Option<usize> {
        let side = usize::from(self.side);
        let vectors = Self::MAX_RHS * (1 + Self::SHARES) * side * element.size();
        matches!(side, 32 | 64).then(|| 2 * slice_bytes(element, side, side) + vectors + 16)
    }
}
