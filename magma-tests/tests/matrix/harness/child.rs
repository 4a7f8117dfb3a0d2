//! Runs a test again in a process of its own, for what a process has only one of: its libraries, context and pool.

use std::{
    env,
    ffi::OsStr,
    process::{Child, Command, Stdio},
};

use super::setting::test_name;

const MARK: &str = "MAGMA_TEST_IS_CHILD";

pub fn is_child() -> bool {
    env::var_os(MARK).is_some()
}

/// Starts the calling test, with these changes to the environment.
pub fn spawn(variables: &[(&str, &OsStr)]) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &test_name()]).env(MARK, "1").envs(variables.iter().copied());
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn expect_pass(child: Child) {
    let output = child.wait_with_output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success() && out.contains(" 1 passed"), "the child process failed:\n{out}{errors}");
    errors.lines().filter(|line| line.starts_with("skipped")).for_each(super::setting::announce);
}

/// Runs `test` where no other test is running.
pub fn alone(test: impl FnOnce()) {
    if is_child() { test() } else { expect_pass(spawn(&[])) }
}
