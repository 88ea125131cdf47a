//! Finds a repository's boxes.

use proofbox_report::Oid;
use proofbox_report::text::nearest;
use proofbox_sandbox::Dirs;
use proofbox_sandbox::boxes::{BoxStore, Client, Stored};
use proofbox_store::{Error, Store};

use crate::config::BoxConfig;

#[derive(Clone, Copy)]
pub struct Boxes<'a> {
    pub(crate) store: &'a Store,
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    let wrong =
        || Error::Input(format!("{name:?} cannot name a {what}; use up to 64 small letters, digits, `-`, `_` and `.`"));
    BoxStore::is_name(name).then_some(()).ok_or_else(wrong)
}

pub(crate) fn check_free(box_store: &BoxStore, name: &str) -> Result<(), Error> {
    check_name("box", name)?;
    let taken =
        || Error::Input(format!("there is a box {name} already; choose another name, or `proofbox box rm {name}`"));
    (!box_store.has(name)).then_some(()).ok_or_else(taken)
}

/// The base and the first tree of every box, in every repository.
pub fn objects_in_use(dirs: &Dirs) -> Result<Vec<Oid>, Error> {
    let mut objects = Vec::new();
    for repository in BoxStore::repositories(dirs) {
        let box_store = BoxStore::lock(dirs, &repository)?;
        for name in box_store.names() {
            let BoxConfig { base, start, .. } = box_store.read(&name)?.config;
            objects.extend([base, start]);
        }
    }
    Ok(objects)
}

impl<'a> Boxes<'a> {
    pub fn of(store: &'a Store) -> Self {
        Self { store }
    }

    pub(crate) fn lock_all(&self) -> Result<BoxStore, Error> {
        Ok(BoxStore::lock(&self.store.dirs, &self.store.key)?)
    }

    pub(crate) fn open(&self, name: &str) -> Result<(BoxStore, Client), Error> {
        let box_store = self.lock_all()?;
        if !box_store.has(name) {
            let names = box_store.names();
            let near = nearest(name, names.iter().map(String::as_str));
            let remedy = near.map_or("`proofbox box list` shows those of this repository".into(), |near| {
                format!("did you mean {near}?")
            });
            return Err(Error::Missing(format!("there is no box {name:?}; {remedy}")));
        }
        let client = Client::new(box_store.folder(name));
        Ok((box_store, client))
    }

    pub(crate) fn find(&self, name: &str) -> Result<(BoxStore, Client, Stored<BoxConfig>), Error> {
        let (box_store, client) = self.open(name)?;
        let stored = box_store.read(name)?;
        Ok((box_store, client, stored))
    }
}
