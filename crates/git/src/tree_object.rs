//! The contents of one of git's tree objects.

use std::collections::BTreeMap;
use std::ffi::OsString;

use proofbox_report::{Entry, Oid};

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Node {
    Folder(Oid),
    Entry(Entry),
}

pub(crate) type Folder = BTreeMap<OsString, Node>;

impl Node {
    pub fn folder(&self) -> Option<&Oid> {
        if let Self::Folder(oid) = self { Some(oid) } else { None }
    }

    pub fn entry(&self) -> Option<&Entry> {
        if let Self::Entry(entry) = self { Some(entry) } else { None }
    }
}
