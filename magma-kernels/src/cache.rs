//! Compiled images on disk.
//!
//! An entry is a file named after its key: a checksum, then the image. It appears by an atomic rename, so processes
//! share the folder without locks. Whatever is wrong with an entry or with the folder, the result is a miss.

use std::{
    env, fs,
    io::{self, Write},
    path::PathBuf,
};

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::Xxh3;

/// A hash of everything that determines an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u128);

impl Key {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        Self(hash(parts.into_iter().map(str::as_bytes)))
    }

    /// Covers the key too, which exposes an entry copied under another's name.
    fn checksum(self, image: &[u8]) -> [u8; 16] {
        hash([&self.0.to_le_bytes(), image]).to_le_bytes()
    }
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u128 {
    let mut hasher = Xxh3::new();
    for part in parts {
        // The length tells ("ab", "c") from ("a", "bc").
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.digest128()
}

#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// The cache in `MAGMA_CACHE`, else the user's. A user without a home folder has none.
    pub fn from_environment() -> Option<Self> {
        let chosen = env::var_os("MAGMA_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let default = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("magma").join("kernels"));
        chosen.or_else(default).map(|folder| Self { folder })
    }

    /// The stored image, or else the one from `compile`, which is stored if possible.
    pub fn get_or_compile<E>(&self, key: Key, compile: impl FnOnce() -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
        if let Some(image) = self.load(key) {
            return Ok(image);
        }
        let image = compile()?;
        // A full or read-only disk only means compiling again next time.
        let _ = self.store(key, &image);
        Ok(image)
    }

    fn load(&self, key: Key) -> Option<Vec<u8>> {
        let entry = fs::read(self.path(key)).ok()?;
        let (checksum, image) = entry.split_first_chunk()?;
        (*checksum == key.checksum(image)).then(|| image.to_vec())
    }

    /// There is no `fsync`: the checksum catches an entry that a crash left incomplete.
    fn store(&self, key: Key, image: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        // Unlike tempfile's default, `create_new` follows the umask, so other users can read a cache filled for them.
        let mut file = tempfile::Builder::new().make_in(&self.folder, |path| fs::File::create_new(path))?;
        file.write_all(&key.checksum(image))?;
        file.write_all(image)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{:032x}.kernel", key.0))
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use tempfile::TempDir;

    use super::*;

    const KEY: Key = Key(1);
    const IMAGE: &[u8] = &[7; 100_000];

    fn absent_cache() -> (TempDir, Cache) {
        let parent = TempDir::new().unwrap();
        let folder = parent.path().join("magma/kernels");
        (parent, Cache { folder })
    }

    /// Fetches the image, checks it, and tells whether that took a compile.
    fn compiles(cache: &Cache) -> bool {
        let mut compiled = false;
        let image = cache.get_or_compile(KEY, || {
            compiled = true;
            Ok::<_, ()>(IMAGE.to_vec())
        });
        assert!(image.unwrap() == IMAGE);
        compiled
    }

    #[test]
    fn an_image_compiles_once() {
        let (_parent, cache) = absent_cache();
        assert_eq!(cache.get_or_compile(KEY, || Err("a failure is not stored")), Err("a failure is not stored"));
        assert!(compiles(&cache));
        assert!(!compiles(&cache));
    }

    #[test]
    fn a_damaged_entry_is_replaced() {
        let (_parent, cache) = absent_cache();
        let entry = |key| cache.store(key, IMAGE).and_then(|()| fs::read(cache.path(key))).unwrap();
        let (good, misplaced) = (entry(KEY), entry(Key(2)));
        let mut flipped = good.clone();
        flipped[5000] ^= 1;
        for damaged in [&[], &good[..9], &good[..16], &good[..good.len() - 1], &flipped, &misplaced] {
            fs::write(cache.path(KEY), damaged).unwrap();
            assert!(compiles(&cache));
            assert!(!compiles(&cache));
        }
    }

    #[test]
    fn an_unwritable_cache_costs_only_compiles() {
        // Permissions do not bind root, so a file stands in the folder's place, and then a folder in the entry's.
        let (parent, cache) = absent_cache();
        fs::write(parent.path().join("magma"), "").unwrap();
        assert!(compiles(&cache) && compiles(&cache));

        let (_parent, cache) = absent_cache();
        fs::create_dir_all(cache.path(KEY)).unwrap();
        assert!(compiles(&cache) && compiles(&cache));
        assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 1, "a temporary file was left");
    }

    #[test]
    fn racing_writers_never_expose_a_partial_entry() {
        let (_parent, cache) = absent_cache();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..50 {
                        cache.store(KEY, IMAGE).unwrap();
                        assert!(!compiles(&cache));
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 1);
    }

    #[test]
    fn keys_tell_where_parts_end() {
        assert_ne!(Key::of(["ab", "c"]), Key::of(["a", "bc"]));
    }
}
