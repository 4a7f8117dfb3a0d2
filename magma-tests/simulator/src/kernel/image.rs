//! What stands in for both a cubin and PTX. It is text that ends in a zero byte, because the driver is given no length.

use std::fmt::Write;

pub struct Image {
    pub name: String,
    pub capability: u32,
    /// Zero if not limited.
    pub registers: usize,
    /// A shared library for the host.
    pub library: Vec<u8>,
}

const MAGIC: &str = "simulated-kernel";

impl Image {
    pub fn encode(&self) -> Vec<u8> {
        let mut text = format!("{MAGIC} {} {} {} ", self.name, self.capability, self.registers);
        for byte in &self.library {
            write!(text, "{byte:02x}").expect("a string accepts any text");
        }
        (text + " end\0").into_bytes()
    }

    pub fn decode(text: &[u8]) -> Option<Self> {
        let fields: Vec<_> = str::from_utf8(text).ok()?.split(' ').collect();
        let [MAGIC, name, capability, registers, digits, "end"] = fields[..] else { return None };
        let bytes = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
        Some(Self {
            name: name.to_owned(),
            capability: capability.parse().ok()?,
            registers: registers.parse().ok()?,
            library: bytes.collect::<Option<_>>()?,
        })
    }
}
