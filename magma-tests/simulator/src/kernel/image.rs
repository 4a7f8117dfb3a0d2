//! What stands in for both a cubin and PTX. It is text that ends in a zero byte, because the driver is given no length.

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
        let Self { name, capability, registers, library } = self;
        format!("{MAGIC} {name} {capability} {registers} {} end\0", hex::encode(library)).into_bytes()
    }

    pub fn decode(text: &[u8]) -> Option<Self> {
        let fields: Vec<_> = str::from_utf8(text).ok()?.split(' ').collect();
        let [MAGIC, name, capability, registers, digits, "end"] = fields[..] else { return None };
        Some(Self {
            name: name.to_owned(),
            capability: capability.parse().ok()?,
            registers: registers.parse().ok()?,
            library: hex::decode(digits).ok()?,
        })
    }
}
