//! Copies layers into a container, and its writes back out. Uses only the image's own `sh`, `find`, `stat` and `tar`,
//! because a runtime such as gVisor may hide a container's files from the engine.

use std::ffi::OsStr;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Shell;
use crate::job::LAYERS;
use crate::layer::archive::{Packer, unpack};
use crate::layer::items::{self, Item, Writer};
use crate::layer::listing::{Listing, Stamp};
use crate::layer::{Kind, View};
use crate::{Context, Error};

const MAX_LISTED_BYTES: u64 = 1 << 30;
/// Lists all files. GNU `find` does this alone; BusyBox needs `stat`. Entries end in `//`, which no path contains. A
/// file may vanish during the listing, so the last line, not the exit status, shows that the list is complete.
const LIST: &str = r#"if find . -maxdepth 0 -printf '' 2>/dev/null; then find . -mindepth 1 -printf '%M|%s %i %T@ %C@|%p//\n'
else find . -mindepth 1 -exec stat -c '%A|%s %i %y %z|%n//' {} +; fi 2>/dev/null; [ $? -le 1 ] && echo end"#;

fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [b"./", path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// Puts a layer on top of those that the container has.
pub(crate) fn apply(shell: &Arc<Shell>, layer: &Path, below: &[PathBuf]) -> Result<(), Error> {
    let (mut replaced, mut has_files) = (Vec::<PathBuf>::new(), below.is_empty());
    if !below.is_empty() {
        let below = View::of(below).doing("read a layer")?;
        let list = items::walk(layer, &mut |path, folder, node| {
            has_files = true;
            // A link where the layer has a folder must be removed first, or later steps would follow it.
            let was_no_folder =
                || Ok::<_, io::Error>(below.at(path, |_, entry| entry.node.kind != Kind::Folder)? == Some(true));
            if replaced.last().is_none_or(|above| !path.starts_with(above))
                && (items::replaces(path, folder, node)? || was_no_folder()?)
            {
                replaced.push(path.to_owned());
            }
            Ok(())
        });
        list.doing("read a layer")?;
    }
    if !replaced.is_empty() {
        let script = format!("cd {LAYERS} && xargs -0 rm -rf");
        shell.script(&script, |to| to.write_all(&names(&replaced)).and_then(|()| to.flush()), |_| Ok(()))?;
    }
    let pack = |to: &mut dyn Write| {
        let mut packer = Packer::new(to);
        packer.owner = shell.container.owner();
        items::walk(layer, &mut |path, folder, node| {
            items::with_item(path, folder, node, |item| packer.put(path, item))
        })?;
        packer.finish().map(drop)
    };
    if has_files { shell.script(&format!("cd {LAYERS} && tar -xpf -"), pack, |_| Ok(())) } else { Ok(()) }
}

pub(crate) fn list(shell: &Arc<Shell>) -> Result<Listing, Error> {
    let script = format!("cd {LAYERS} || exit; {LIST}");
    shell.script(
        &script,
        |_| Ok(()),
        |out| {
            let mut text = Vec::new();
            out.take(MAX_LISTED_BYTES).read_to_end(&mut text)?;
            let (mut listing, mut rest) = (Listing::default(), &text[..]);
            while let Some(end) = rest.windows(3).position(|window| window == b"//\n") {
                listing.0.extend(stamp(&rest[..end]));
                rest = &rest[end + 3..];
            }
            if rest == b"end\n" && !listing.0.is_empty() {
                Ok(listing)
            } else {
                Err(io::Error::other("the list of its files is cut off"))
            }
        },
    )
}

fn stamp(line: &[u8]) -> Option<(PathBuf, Stamp)> {
    let mut fields = line.splitn(3, |byte| *byte == b'|');
    let mut text = || std::str::from_utf8(fields.next()?).ok();
    let (mode, written) = (text()?, text()?);
    let is_folder = mode.starts_with('d');
    let path = OsStr::from_bytes(fields.next()?.strip_prefix(b"./")?);
    Some((path.into(), Stamp { is_folder, written: format!("{mode} {written}") }))
}

/// Passes the differences between the two listings to the writer. Files that did not arrive lose their stamp in
/// `after`, so that the next save tries them again.
pub(crate) fn fetch(
    shell: &Arc<Shell>,
    before: &Listing,
    after: &mut Listing,
    (writer, beside): (&Writer, &Path),
    max: u64,
) -> Result<(), Error> {
    let mut written = before.written_in(after);
    let folders: Vec<PathBuf> = written.extract_if(.., |path| after.0[path].is_folder).collect();
    // Spools everything first, so that losing the container midway leaves the layer unchanged.
    let mut spool = tempfile::tempfile_in(beside).doing("keep what the container wrote")?;
    if !written.is_empty() {
        // Each batch of xargs is a separate archive. Status 123 means that tar ran but could not read something.
        let (script, wanted) =
            (format!("cd {LAYERS} && xargs -0 tar -cf - 2>/dev/null; [ $? = 0 -o $? = 123 ]"), names(&written));
        let receive = |out: &mut dyn Read| match io::copy(&mut out.take(max.saturating_mul(2)), &mut spool)? {
            size if size / 2 >= max => Err(io::Error::other("it is more than the limit on disk")),
            _ => spool.rewind(),
        };
        shell.script(&script, |to| to.write_all(&wanted).and_then(|()| to.flush()), receive)?;
    }
    let mut keep = || {
        before.gone_in(after).into_iter().try_for_each(|path| writer.put(&path, Item::Gone))?;
        folders.iter().try_for_each(|path| writer.put(path, Item::Folder { mode: 0o755 }))?;
        let mut take = |path: &Path, item: Item<'_>| if written.remove(path) { writer.put(path, item) } else { Ok(()) };
        unpack(io::BufReader::new(&spool), max, &mut take)
    };
    keep().doing("keep what the container wrote")?;
    // What remains is a socket or an unreadable file. Its older version must not show through.
    written.iter().try_for_each(|path| writer.put(path, Item::Gone)).doing("keep what the container wrote")?;
    after.0.iter_mut().filter(|(path, _)| written.contains(*path)).for_each(|(_, stamp)| stamp.written.clear());
    Ok(())
}

/// Packs one of proofbox's own folders, readable by everyone.
pub(crate) fn pack_folder(packer: &mut Packer<impl Write>, source: &Path, target: &Path) -> io::Result<()> {
    packer.put(target, Item::Folder { mode: 0o755 })?;
    items::walk(source, &mut |path, folder, mut node| {
        node.mode |= if node.kind == Kind::Folder { 0o555 } else { 0o444 };
        items::with_item(path, folder, node, |item| packer.put(&target.join(path), item))
    })
}

/// Packs the merged view of a stack of layers, under `target`.
pub(crate) fn pack_view(packer: &mut Packer<impl Write>, view: &View, target: &Path) -> io::Result<()> {
    for (name, entry) in view.entries()? {
        let path = target.join(&name);
        items::with_item(&path, entry.folder, entry.node, |item| packer.put(&path, item))?;
        if entry.node.kind == Kind::Folder {
            pack_view(packer, &view.enter(&name)?, &path)?;
        }
    }
    Ok(())
}
