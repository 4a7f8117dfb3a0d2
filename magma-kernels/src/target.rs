//! The architecture to compile for.

use std::{fmt, str::FromStr};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Machine code for one architecture.
    Cubin,
    /// Text that the driver finishes compiling, for this architecture or any later one.
    Ptx,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub format: Format,
    /// The compute capability as NVRTC numbers it: 90 for 9.0.
    architecture: u32,
}

impl Target {
    pub fn cubin((major, minor): (u32, u32)) -> Self {
        Self { format: Format::Cubin, architecture: major * 10 + minor }
    }

    pub fn capability(self) -> (u32, u32) {
        (self.architecture / 10, self.architecture % 10)
    }

    /// This target if it is among the `supported` architectures, else PTX for the newest one before it.
    pub fn nearest(self, supported: &[u32]) -> Option<Self> {
        let architecture = supported.iter().copied().filter(|&known| known <= self.architecture).max()?;
        Some(if architecture == self.architecture { self } else { Self { format: Format::Ptx, architecture } })
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.split_once('_').map(|(prefix, number)| (prefix, number.parse())) {
            Some(("sm", Ok(architecture))) => Ok(Self { format: Format::Cubin, architecture }),
            Some(("compute", Ok(architecture))) => Ok(Self { format: Format::Ptx, architecture }),
            _ => Err(Error::InvalidArchitecture(name.into())),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.format == Format::Cubin { "sm" } else { "compute" };
        write!(formatter, "{prefix}_{}", self.architecture)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_gpu_gets_ptx_for_the_newest_architecture_before_it() {
        let choose = |capability| Target::cubin(capability).nearest(&[75, 80, 90]).map(|target| target.to_string());
        assert_eq!(choose((9, 0)).unwrap(), "sm_90");
        assert_eq!(choose((12, 0)).unwrap(), "compute_90");
        assert_eq!(choose((8, 8)).unwrap(), "compute_80");
        assert_eq!(choose((7, 0)), None);
    }

    #[test]
    fn names_parse_as_nvrtc_spells_them() {
        assert_eq!("sm_120".parse(), Ok(Target::cubin((12, 0))));
        let ptx: Target = "compute_86".parse().unwrap();
        assert_eq!((ptx.format, ptx.capability()), (Format::Ptx, (8, 6)));
        for name in ["90", "sm_", "sm_9.0", "gfx_90"] {
            assert_eq!(name.parse::<Target>(), Err(Error::InvalidArchitecture(name.into())));
        }
    }
}
