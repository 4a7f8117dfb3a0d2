//! The `magma-test` program, its file readers and its checks.

use std::{fs, process::Command};

use itertools::Itertools;
use magma_core::{Batch, Device, Diagonal, Layout, Precision, Side, Transpose, Uplo, c64, plan::Routine};
use magma_tests::{
    bench::{self, Pool},
    case::{Case, Detail},
    dense::Dense,
    file::MatrixFile,
    generate::Circulants,
    residual::{self, LOOSE_ORDER, Probe::Signs, THRESHOLD},
    suite,
    view::View,
};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use tempfile::TempDir;

/// Runs the program on the host in `folder`, and returns whether it succeeded and all that it printed.
fn tester(folder: &TempDir, arguments: &str) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_magma-test"));
    let device = if arguments.contains("--devices") { &[][..] } else { &["--device", "host"] };
    let output = command.current_dir(folder).args(arguments.split(' ')).args(device).output().unwrap();
    assert_ne!(output.status.code(), Some(101), "`{arguments}` panicked");
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn folder_with(name: &str, contents: impl AsRef<[u8]>) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(name), contents).unwrap();
    folder
}

fn read(contents: impl AsRef<[u8]>) -> Result<MatrixFile, String> {
    MatrixFile::read(&folder_with("input", contents).path().join("input")).map_err(|error| format!("{error:#}"))
}

fn market(rest: &str) -> String {
    format!("%%MatrixMarket matrix {rest}")
}

fn npy(descr: &str, fortran_order: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    let start = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    start.into_iter().chain(data).collect()
}

fn reals<const N: usize>(entries: [i32; N]) -> [c64; N] {
    entries.map(|entry| f64::from(entry).into())
}

/// Runs `arguments`, all of whose `rows` must pass and be told apart in the CSV file.
#[track_caller]
fn assert_rows_pass(arguments: &str, rows: usize) {
    let folder = TempDir::new().unwrap();
    let (passed, text) = tester(&folder, &format!("{arguments} --csv rows.csv"));
    assert!(passed && text.starts_with("device: host"), "{text}");
    let mut csv = csv::Reader::from_path(folder.path().join("rows.csv")).unwrap();
    let headers = csv.headers().unwrap().clone();
    assert_eq!(headers.iter().take(7).join(","), "op,prec,m,n,batch,ms,status");
    let is_measured = |column: &str| column.ends_with("ms") || ["gflops", "residual", "host_us"].contains(&column);
    let key = |row: csv::StringRecord| {
        assert_eq!(&row[6], "ok");
        row.iter().zip(&headers).filter(|(_, column)| !is_measured(column)).map(|(cell, _)| cell).join(",")
    };
    assert_eq!(csv.records().map(Result::unwrap).map(key).unique().count(), rows, "{text}");
}

#[test]
fn every_routine_passes_in_every_layout() {
    let all = Routine::ALL.iter().join(",");
    assert_rows_pass(&format!("{all} -p sz -n 0,5 --batch 3 --rhs 2 --layout column,row,padded,pointers"), 21 * 16);
    // The batch is longer than the pool, so it has repeats.
    assert_rows_pass(&format!("{all} -p c -n 2 --batch 8200 --logdet --with-q"), 21);
}

#[test]
fn every_owning_form_passes() {
    let routines = "getrf,getrs,gesv,getri,inverse_batched,potrf,potrs,posv,potri,geqrf,ungqr,unmqr,gels,gemm";
    let common = format!("{routines} -p sz -n 0,3 --batch 5 --rhs 2 --interface owning");
    assert_rows_pass(&format!("{common} --layout column,row,padded"), 14 * 12);
    assert_rows_pass(&format!("{common} --uplo upper --side right --logdet --with-q"), 14 * 4);
    assert_rows_pass("geqrf,gels,gemm -p c -m 3,7 -n 5 --batch 2 --with-q --interface owning", 6);
}

#[test]
fn every_form_for_host_memory_passes() {
    assert_rows_pass("getrf,gesv,potrf,posv,geqrf,gels -p c -n 5 --batch 2 --layout row,padded --interface host", 12);
}

#[test]
fn every_form_for_several_lanes_passes() {
    let common = "getrf,potrf,geqrf -p d -n 70 --batch 1 --devices host,host,host";
    assert_rows_pass(&format!("{common} --interface distributed"), 3);
    assert_rows_pass(&format!("{common} --interface pinned --memory 1GiB"), 3);
}

#[test]
fn the_trace_has_one_call_of_each_row() {
    let folder = TempDir::new().unwrap();
    let (passed, text) = tester(&folder, "getrf -p sd -n 3 --batch 1 --trace trace.json");
    assert!(passed, "{text}");
    let trace: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("trace.json")).unwrap()).unwrap();
    let spans = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    assert_eq!(Vec::from_iter(spans.map(|span| &span["name"])), ["sgetrf 3 × 3", "dgetrf 3 × 3"]);
}

#[test]
fn every_triangle_side_and_transpose_passes() {
    let options = "-p dc --batch 2 --rhs 3 --transpose n,t,c --uplo lower,upper --side left,right";
    assert_rows_pass(&format!("getrs,potrf,potrs,posv,potri,trsm,herk -n 5 {options} --diagonal unit,stored"), 2 * 41);
    assert_rows_pass(&format!("unmqr,gels,gemm,gemv,lacpy,laset,geadd -m 6 -n 4 {options} --transpose-b n,c"), 2 * 25);
    assert_rows_pass("geqrf,gels,laswp,lacpy,laset -m 4 -n 6 -p z --batch 2 --transpose n,t,c --with-q", 7);
}

#[test]
fn mixed_sizes_pass_and_factorizations_are_compared_with_uniform_batches() {
    let options = "--mixed -p sz -n 1,10 --batch 4,25 --uplo upper --side right --transpose c";
    assert_rows_pass(&format!("getrf,getrs,potrf,potrs,gemm,trsm {options}"), 6 * 8);
    let (passed, text) = tester(&TempDir::new().unwrap(), "potrf,potrs --mixed -n 10");
    assert!(passed && text.matches("times uniform").count() == 1, "{text}");
}

#[test]
fn a_row_that_cannot_fit_fails_alone() {
    let (passed, text) = tester(&TempDir::new().unwrap(), "getrf -n 1000000000,4 --batch 2");
    let rows: Vec<_> = text.lines().skip(2).collect();
    assert!(!passed && rows[0].contains("GB of host memory") && rows[1].ends_with("ok"), "{text}");
}

#[test]
fn wrong_options_are_named() {
    let folder = folder_with("complex.mtx", market("array complex general\n1 1\n1 2"));
    for (arguments, cause) in [
        ("potrs_", "the routines are getrf_batched"),
        ("getrf -p dq", "must be s, d, c or z"),
        ("gesv -m 3 -n 4", "needs it square"),
        ("getrf --rhs 2", "--rhs is for"),
        ("geqrf --uplo upper", "--uplo is for potrf"),
        ("gemm --kind random", "--kind is for getrf"),
        ("trsm --side top", "it must be left or right"),
        ("ungqr -m 3 -n 4", "at least as many rows"),
        ("trsm -n 2 --interface owning", "no owning form"),
        ("getrs -n 2 --interface host", "no form for host memory"),
        ("getrf --trace missing/trace.json", "cannot write missing/trace.json"),
        ("gemm --matrix complex.mtx --rhs 2", "A must be 1 × 2"),
        ("getrf --peer", "needs a GPU"),
        ("getrf --plan {kind='unblocked'}", "does not fit"),
        ("getrf --plan {kind='quick'}", "unknown variant `quick`"),
        ("getrf --table none.toml", "none.toml"),
        ("getrf --layout pointers --interface owning", "no arrays of pointers"),
        ("grid nothing", "no row contains `nothing`"),
        ("-n 4 grid", "rows of its own"),
        ("getrf --matrix complex.mtx -p d", "complex.mtx is complex, but precision d is real"),
    ] {
        let (passed, text) = tester(&folder, arguments);
        assert!(!passed && text.contains(cause), "{arguments}: {text}");
    }
}

#[test]
fn a_file_gets_its_determinant_even_if_it_is_singular() {
    let run =
        |entries| tester(&folder_with("a", market(&format!("array real general\n2 2\n{entries}"))), "gesv --matrix a");
    let (passed, text) = run("1\n2\n3\n4");
    assert!(passed && text.contains("log|det| = 0.693147181, sign = -1"), "{text}");
    let (passed, text) = run("1\n2\n2\n4");
    assert!(!passed && text.contains("matrix 0 is singular") && text.contains("log|det| = -inf"), "{text}");
    let (passed, text) = run("1\nnan\n3\n4");
    assert!(!passed && text.contains("NaN or infinite"), "{text}");
}

#[test]
fn a_file_gets_its_cholesky_determinant_or_the_minor_that_fails() {
    let run = |entries| {
        tester(&folder_with("a", market(&format!("array real symmetric\n2 2\n{entries}"))), "potrf,posv --matrix a")
    };
    let (passed, text) = run("1\n2\n6");
    assert!(passed && text.matches("log det = 0.693147181").count() == 1, "{text}");
    let (passed, text) = run("1\n2\n3");
    assert!(!passed && text.contains("minor of order 2 is not positive definite"), "{text}");
}

#[test]
fn a_file_gets_its_least_squares_solution() {
    let (passed, text) = tester(&folder_with("a", market("array real general\n2 1\n3\n4")), "gels --matrix a");
    assert!(passed && text.contains("‖x‖ = 0.280000000, ‖b - A x‖ = 0.200000000"), "{text}");
}

#[test]
fn filters_select_workloads_by_group_and_variant() {
    assert_rows_pass("workloads cholesky/few/potrf,s,8,8,1 qr/few/geqrf_batched,d,8,8,32", 2);
}

#[test]
fn the_check_fails_once_the_results_are_wiped() {
    let queue = Device::host().queue().unwrap();
    let plain = Routine::ALL.map(|routine| Case::from(suite::square(routine, Precision::S, 150, 2)));
    let mixed = plain.iter().filter(|case| Detail::Mixed.applies_to(case.problem.routine));
    for case in mixed.map(|&case| Case { mixed: true, ..case }).chain(plain) {
        let pool = Pool::random(&queue, &case).unwrap();
        let mut bench = bench::new(&queue, &case, &pool).unwrap();
        bench.call(&queue).unwrap();
        bench.check(&queue).unwrap().require_small().unwrap();
        bench.clear(&queue).unwrap();
        bench.restore(&queue).unwrap();
        assert!(bench.check(&queue).and_then(|residual| residual.require_small()).is_err(), "{case}");
    }
}

#[test]
fn every_kind_of_matrix_passes_when_it_is_probed() {
    let kinds = "--batch 1 --kind random,ill-conditioned,badly-scaled";
    assert_rows_pass(&format!("gesv,inverse,posv,potri,ungqr -p sz -n 1,130 --rhs 3 --uplo upper {kinds}"), 5 * 12);
    assert_rows_pass(&format!("getrf,geqrf,gels,unmqr -p s -m 2100 -n 2,9 {kinds} --layout row"), 4 * 6);
    assert_rows_pass(&format!("getrf,geqrf,gels -p c -m 2,9 -n 2100 {kinds} --layout padded"), 3 * 6);
}

#[test]
fn ill_conditioned_matrices_have_their_condition() {
    for (precision, (m, n), definite) in
        [(Precision::D, (40, 40), false), (Precision::S, (21, 50), false), (Precision::C, (30, 30), true)]
    {
        let circulants = Circulants::new(precision, (m, n), 2, definite);
        let kept = |entry: c64| if precision.is_complex() { entry } else { entry.re.into() };
        let mut a = Dense::from_fn(m, n, |i, j| kept(circulants.entry(1, i, j))).to_vec();
        let (mut values, mut work, mut info) = (vec![0.0; m], [c64::ZERO; 500], 0);
        let (m, n, real) = (m as i32, n as i32, &mut [0.0; 500]);
        // SAFETY: the slices have the sizes that are given, and no vectors are asked for.
        unsafe {
            lapack::zgesvd(
                b'N',
                b'N',
                m,
                n,
                &mut a,
                m,
                &mut values,
                &mut [],
                1,
                &mut [],
                1,
                &mut work,
                500,
                real,
                &mut info,
            )
        };
        let least = values[values.len() - 1] / values[0] / residual::epsilon(precision);
        assert!((0.5..2.0).contains(&(least / if definite { 1000.0 } else { 10.0 })), "{precision}: {least}");
    }
}

/// Asserts that `ratio` passes on `result`, and fails with `error` or NaN added to the entry at `place`.
#[track_caller]
fn assert_notices(result: &[f32], rows: usize, place: (usize, usize), error: f32, ratio: impl Fn(View) -> f64) {
    let layout = Layout::column_major(rows, result.len() / rows, 1);
    for error in [0.0, error, f32::NAN] {
        let mut result = result.to_vec();
        result[layout.index(0, place.0, place.1)] += error;
        let ratio = ratio(View::new(&result, layout, 0));
        assert!(if error == 0.0 { ratio < 1.0 } else { ratio > THRESHOLD }, "{error}: {ratio}");
    }
}

/// The finite errors in single entries are too small for LAPACK's ratios.
#[test]
fn one_wrong_entry_of_a_large_result_fails_its_probe() -> anyhow::Result<()> {
    let (queue, n, s) = (&Device::host().queue()?, LOOSE_ORDER + 7, Precision::S);
    let mut random = SmallRng::seed_from_u64(0);
    let mut entries: Vec<f32> = (0..n * n).map(|_| random.random_range(-1.0..1.0)).collect();
    let (batch, square) = (Batch::from_slice(queue, &entries, n, n, 1)?, Layout::column_major(n, n, 1));
    let (a, host) = (View::new(&entries, square, 0), |batch: &Batch<f32>| batch.buffer().to_vec(queue));

    let lu = batch.lu(queue)?;
    let (factors, mut pivots) = (host(lu.factors())?, lu.pivots().to_vec(queue)?);
    assert_notices(&factors, n, (600, 900), 0.4, |factors| residual::lu_on(Signs, a, factors, &pivots, s));
    pivots[700] = 701 + i32::from(pivots[700] == 701);
    assert!(residual::lu_on(Signs, a, View::new(&factors, square, 0), &pivots, s) > THRESHOLD);
    assert_notices(&host(&lu.inverse(queue)?)?, n, (5, 800), 5.0, |x| residual::inverse_on(Signs, a, x, s));
    // The columns of A as right-hand sides give those of the identity.
    let mut x = Batch::from_slice(queue, &entries[..n * 100], n, 100, 1)?;
    lu.solve(queue, x.as_mut())?;
    assert_notices(&host(&x)?, n, (5, 80), 0.1, |x| residual::solve_on(Signs, a, x, a.corner(n, 100), s));

    let qr = batch.qr(queue)?;
    let (factors, tau) = (host(qr.factors())?, qr.tau().buffer().to_vec(queue)?);
    let (reflectors, wide) = (View::new(&factors, square, 0), Dense::from_slice(&tau, n, 1).to_vec());
    assert_notices(&factors, n, (600, 900), 0.1, |factors| residual::qr_on(Signs, a, factors, &wide, s));
    assert_notices(&tau, n, (600, 0), 0.001, |tau| residual::qr_on(Signs, a, reflectors, tau.dense().entries(), s));
    assert_notices(&host(&qr.q(queue)?)?, n, (9, 700), 0.001, |q| {
        residual::formed_q_on(Signs, reflectors, &wide, q, s)
    });
    let r = reflectors.triangle(Uplo::Upper, Diagonal::Stored).dense().to_vec();
    let adjoint = (Side::Left, Transpose::Conjugate);
    assert_notices(&r, n, (9, 700), 0.1, |r| residual::applied_q_on(Signs, adjoint, reflectors, &wide, a, r, s));

    entries.iter_mut().step_by(n + 1).for_each(|entry| *entry = 2.0 * n as f32);
    let factor = host(Batch::from_slice(queue, &entries, n, n, 1)?.cholesky(queue, Uplo::Lower)?.factors())?;
    let a = View::new(&entries, square, 0);
    assert_notices(&factor, n, (900, 600), 0.001, |l| residual::cholesky_on(Signs, a, Uplo::Lower, l, s));
    Ok(())
}

#[test]
fn the_grid_has_its_rows() {
    let rows: Vec<_> = suite::grid().iter().map(Case::to_string).collect();
    assert_eq!(rows.len(), 424);
    for row in [
        "getrf_batched,s,4,4,1048576",
        "gesv_batched,c,24,24,116508",
        "posv_batched,z,1024,1024,128",
        "geqrf_batched,d,256,32,8192",
    ] {
        assert!(rows.contains(&row.into()), "{row}");
    }
    assert_eq!(suite::single_grid().map(|(_, cases)| cases.len()), [60, 8, 18]);
    assert_rows_pass("grid single/small/potrf,s,512,512,1", 1);
}

#[test]
fn matrix_market_files_fill_in_their_symmetry() {
    for (text, expected) in [
        ("array integer general\n2 2\n1\n2\n3\n4", [1, 2, 3, 4]),
        ("array real symmetric\n2 2\n1\n2\n4", [1, 2, 2, 4]),
        ("array real skew-symmetric\n2 2\n2", [0, 2, -2, 0]),
        ("coordinate real general\n2 2 3\n1 2 5\n2 2 1\n1 2 -2", [0, 0, 3, 1]),
        ("coordinate real symmetric\n2 2 2\n1 2 5\n2 2 1", [0, 5, 5, 1]),
        ("coordinate pattern symmetric\n2 2 1\n2 1", [0, 1, 1, 0]),
    ] {
        assert_eq!(read(market(text)).unwrap().entries, reals(expected), "{text}");
    }
    let hermitian = read(market("coordinate complex hermitian\n2 2 1\n2 1 1 2")).unwrap();
    assert_eq!(hermitian.entries, [c64::ZERO, c64::new(1.0, 2.0), c64::new(1.0, -2.0), c64::ZERO]);
    assert_eq!(hermitian.precision, Precision::Z);
}

#[test]
fn untidy_matrix_market_files_read_like_clean_ones() {
    let text = "\u{feff}%%matrixmarket MATRIX Array Real General \r\n% é\r\n\r\n 2\t2\r\n+1.D0\r\n.2d+1 % two\r\n\r\n3.\r\n-Inf\r\n\r\n";
    let utf_16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin_1 = text.chars().skip(1).map(|letter| letter as u8).collect();
    for bytes in [text.as_bytes().to_vec(), utf_16, latin_1] {
        assert_eq!(read(bytes).unwrap().entries, [1.0, 2.0, 3.0, f64::NEG_INFINITY].map(c64::from));
    }
}

#[test]
fn npy_files_read_in_either_order_and_endianness() {
    let row_major = npy("<f4", "False", "(2, 2, 3)", (1..=12).flat_map(|entry| (entry as f32).to_le_bytes()));
    let fortran = [1, 7, 4, 10, 2, 8, 5, 11, 3, 9, 6, 12];
    let column_major = npy(">i2", "True", "(2, 2, 3)", fortran.into_iter().flat_map(i16::to_be_bytes));
    for (bytes, precision) in [(row_major, Precision::S), (column_major, Precision::D)] {
        let MatrixFile { layout, entries, precision: found } = read(bytes).unwrap();
        assert_eq!((layout.count, layout.rows, layout.columns, found), (2, 2, 3, precision));
        assert_eq!(entries, reals([1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12]));
    }
    let complex = npy(">c16", "False", "(1, 1)", [1.0, 2.0].into_iter().flat_map(f64::to_be_bytes));
    assert_eq!(read(complex).unwrap().entries, [c64::new(1.0, 2.0)]);
}

#[test]
fn a_broken_file_is_named_with_the_cause() {
    let text = |rest| market(rest).into_bytes();
    for (bytes, cause) in [
        (vec![], "line 1: the file is empty"),
        (b"1,2\n3,4".into(), "line 1: the file must be"),
        (text("array real general\n2 2\n1\n1,5"), "line 4: `1,5` is not a number"),
        (text("array real general\n2 2\n1\n2\n3"), "line 5: the file ends after 3 of 4"),
        (text("array real general\n1 1\n1\n2"), "line 4: there are more entries"),
        (text("array real general\n1 1\n1 2"), "line 3: the number of values is 2"),
        (text("array real symmetric\n2 3"), "line 2: a 2 × 3 matrix cannot"),
        (text("array real general\n4000000000 4000000000"), "GB of host memory"),
        (text("coordinate real general\n2 2 1\n0 1 1"), "line 3: the row is `0`"),
        (text("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1"), "line 4: entries lie on both sides"),
        (text("coordinate complex hermitian\n1 1 1\n1 1 1 1"), "line 3: the header's symmetry rules out"),
        (npy("<f8", "False", "(2, 2)", [0; 20]), "ends after 2 of 4"),
        (npy("<f8", "False", "(4,)", [0; 32]), "its shape is [4]"),
        (npy("<f2", "False", "(1, 1)", [0; 2]), "its type is `<f2`"),
        (npy("<f8", "False", "(1000000, 1000000)", []), "GB of host memory"),
        (b"\x93NUMPY\x01".into(), "header is damaged"),
    ] {
        let message = read(bytes).unwrap_err();
        assert!(message.contains("input: ") && message.contains(cause), "{message}");
    }
}
