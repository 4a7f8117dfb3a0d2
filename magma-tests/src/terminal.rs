//! What the tester and the tuner share on the command line.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use magma_core::{Device, Precision};

/// A progress bar on standard error, hidden unless that is a terminal.
pub fn progress_bar(activity: impl Into<Cow<'static, str>>, len: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} {elapsed} {msg:44!}").expect("a valid template");
    ProgressBar::new(len as u64).with_style(style).with_prefix(activity)
}

/// The device `host`, `cuda:N`, `N` or `cuda`, or without a name the best one.
pub fn open_device(name: Option<&str>) -> Result<Device> {
    Ok(match name {
        None => Device::best()?,
        Some("host") => Device::host(),
        Some("cuda") => Device::cuda(0)?,
        Some(name) => match name.strip_prefix("cuda:").unwrap_or(name).parse() {
            Ok(ordinal) => Device::cuda(ordinal)?,
            _ => bail!("the device is `{name}`, but it must be `host` or like `cuda:0`"),
        },
    })
}

/// Some precisions, written as `sdcz` or `s,d`.
#[derive(Clone, Debug, PartialEq)]
pub struct Precisions(pub Vec<Precision>);

impl std::str::FromStr for Precisions {
    type Err = anyhow::Error;

    fn from_str(letters: &str) -> Result<Self> {
        let precisions = letters.matches(|letter| letter != ',').map(str::parse).collect::<Result<Vec<_>, _>>()?;
        ensure!(!precisions.is_empty(), "give at least one of s, d, c and z");
        Ok(Self(precisions))
    }
}
