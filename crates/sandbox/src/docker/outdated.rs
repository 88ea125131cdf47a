//! Removes the images of layers that are no longer cached.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::Path;

use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions};

use super::Engine;
use crate::{Context, Dirs, Error, Operator, digest, layer};

/// Several users and machines may share an engine, so an image names the cache that it belongs to.
const CACHE: &str = "proofbox.cache";
const LAYER: &str = "proofbox.layer";
/// The file that holds a cache's name. It exists only if the cache has had images.
const NAME_FILE: &str = "images";

pub(super) fn labels(dirs: &Dirs, files: &Path) -> Result<[(String, String); 2], Error> {
    let file = dirs.cache.join(NAME_FILE);
    if !file.exists() {
        let mut draft = tempfile::NamedTempFile::new_in(&dirs.cache).doing("name the cache")?;
        draft.write_all(digest(&RandomState::new().hash_one(0)).as_bytes()).doing("name the cache")?;
        // Another check may have been quicker.
        let _ = draft.persist_noclobber(&file);
    }
    let name = fs::read_to_string(file).doing("name the cache")?;
    Ok([(CACHE.into(), name), (LAYER.into(), digest(&layer::identity(files)))])
}

/// An image that a container still uses cannot be removed, and stays until the next call.
pub(super) fn remove(engine: &Engine, dirs: &Dirs) {
    let Ok(name) = fs::read_to_string(dirs.cache.join(NAME_FILE)) else { return };
    let filters = Some([("label".to_owned(), vec![format!("{CACHE}={name}")])].into());
    // Images are listed first, so that the layer of every listed image was already cached.
    let listed = engine.wait(engine.api.list_images(Some(ListImagesOptions { filters, ..Default::default() })));
    let cached: BTreeSet<String> = layer::cached(dirs).iter().map(|layer| digest(&layer.identity())).collect();
    for image in listed.unwrap_or_default() {
        if image.labels.get(LAYER).is_some_and(|layer| !cached.contains(layer)) {
            for tag in &image.repo_tags {
                let _ = engine.wait(engine.api.remove_image(tag, None::<RemoveImageOptions>, None));
            }
        }
    }
}

/// Contacts the engine only if this cache has had images.
pub fn remove_outdated_images(dirs: &Dirs, operator: &Operator) -> Result<(), Error> {
    if dirs.cache.join(NAME_FILE).exists() {
        remove(&Engine::connect(operator)?, dirs);
    }
    Ok(())
}
