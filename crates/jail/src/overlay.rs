//! Mounts a copy-on-write view, with hidden, replaced and copied entries already in its upper folder.

use std::ffi::{CString, OsString};
use std::fs::{self, File, FileTimes};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, XattrFlags};
use rustix::mount::{MountFlags, UnmountFlags};

use crate::{Copied, Overlay, Upper};

pub(crate) fn mount(plan: &Overlay, target: &Path) -> io::Result<()> {
    let (upper, work) = match &plan.upper {
        Upper::Memory { name } => (Path::new(SCRATCH).join(name), Path::new(SCRATCH).join(format!("{name}.work"))),
        Upper::Disk { upper, work } => (PathBuf::from(upper), PathBuf::from(work)),
    };
    fs::create_dir_all(&upper)?;
    fs::create_dir_all(&work)?;

    let copied_whole = plan.copied.as_ref().is_some_and(|copied| copied.under.is_empty() && copied.except.is_empty());
    let needs_overlay = !(copied_whole && plan.lower.len() == 1);
    if let Some(copied) = &plan.copied {
        copy_up(plan, copied, &upper, target, needs_overlay)?;
    }
    for (path, contents) in &plan.replaced {
        fs::write(vacate(&upper, path)?, contents)?;
    }
    for path in &plan.hidden {
        let path = vacate(&upper, path)?;
        if needs_overlay {
            // Character device 0:0 is overlayfs's mark for a deleted entry.
            rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?;
        }
    }
    if needs_overlay {
        mount_overlay(&plan.lower, Some((&upper, &work)), target)
    } else {
        // A full copy also works for folders that overlayfs refuses as a lower layer.
        Ok(rustix::mount::mount_bind(&upper, target)?)
    }
}

fn mount_overlay(lower: &[OsString], upper: Option<(&Path, &Path)>, target: &Path) -> io::Result<()> {
    // Naming folders by descriptor spares escaping their paths, and keeps the options within one page.
    let mut open: Vec<OwnedFd> = Vec::new();
    let mut name = |folder: &Path| -> io::Result<String> {
        let fd = rustix::fs::open(folder, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let name = format!("/proc/self/fd/{}", fd.as_raw_fd());
        open.push(fd);
        Ok(name)
    };
    let lower = lower.iter().map(|folder| name(Path::new(folder))).collect::<io::Result<Vec<_>>>()?;
    let mut options = format!("userxattr,lowerdir={}", lower.join(":"));
    if let Some((upper, work)) = upper {
        // Without `volatile`, unmounting syncs the whole file system that holds the upper folder.
        options += &format!(",upperdir={},workdir={},volatile", name(upper)?, name(work)?);
    }
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(rustix::mount::mount("overlay", target, "overlay", flags, &*CString::new(options)?)?)
}

/// Makes room for an entry in the upper folder, and returns its path.
fn vacate(upper: &Path, relative: &OsString) -> io::Result<PathBuf> {
    let path = upper.join(relative);
    path.parent().map(fs::create_dir_all).transpose()?;
    match fs::symlink_metadata(&path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(&path)?,
        Ok(_) => fs::remove_file(&path)?,
        Err(_) => {}
    }
    Ok(path)
}

fn copy_up(plan: &Overlay, copied: &Copied, upper: &Path, target: &Path, mark_opaque: bool) -> io::Result<()> {
    let merged = plan.lower.len() > 1;
    if merged {
        mount_overlay(&plan.lower, None, target)?;
    }
    let view = if merged { target } else { plan.lower.first().map_or(target, Path::new) };
    let (from, to) = (view.join(&copied.under), upper.join(&copied.under));
    if !fs::symlink_metadata(&from)?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    fs::create_dir_all(&to)?;
    let skipped: Vec<PathBuf> = plan.hidden.iter().map(|path| view.join(path)).collect();
    for entry in fs::read_dir(&from)? {
        let entry = entry?;
        if !copied.except.contains(&entry.file_name()) {
            let copy = to.join(entry.file_name());
            copy_tree(&entry.path(), &copy, &skipped)?;
            if mark_opaque && entry.file_type()?.is_dir() && copy.exists() {
                hide_lower_entries(&entry.path(), &copy)?;
            }
        }
    }
    if merged {
        rustix::mount::unmount(target, UnmountFlags::DETACH)?;
    }
    Ok(())
}

/// Marks the copy as opaque, because only a folder that merges with nothing below it can be renamed.
fn hide_lower_entries(original: &Path, copy: &Path) -> io::Result<()> {
    rustix::fs::lsetxattr(copy, "user.overlay.opaque", b"y", XattrFlags::empty())
        .map_err(|cause| io::Error::other(format!("cannot mark the copy of {} as opaque: {cause}", original.display())))
}

/// Copies without following links. Modification times are kept, because build tools compare them.
pub(crate) fn copy_tree(from: &Path, to: &Path, skipped: &[PathBuf]) -> io::Result<()> {
    let found = fs::symlink_metadata(from)?;
    if skipped.iter().any(|path| path == from) {
        return Ok(());
    } else if found.is_symlink() {
        return symlink(fs::read_link(from)?, to);
    } else if found.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy_tree(&entry.path(), &to.join(entry.file_name()), skipped)?;
        }
    } else if found.is_file() {
        io::copy(&mut File::open(from)?, &mut File::create_new(to)?)?;
    } else {
        return Ok(());
    }
    let copy = File::open(to)?;
    copy.set_times(FileTimes::new().set_modified(found.modified()?))?;
    copy.set_permissions(fs::Permissions::from_mode(found.permissions().mode() & 0o777))
}

/// Relative to the new root, which is the current folder while it is built, because paths through `/proc` are slow.
pub(crate) const SCRATCH: &str = "../scratch";
