//! Copies files and folders in and out of a box, as tar streams through a command inside it. Paths and links are thus
//! resolved inside the box, and this machine only unpacks.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};

use crate::layer::archive::{Packer, unpack};
use crate::layer::items::{self, Item, Writer};
use crate::layer::{Folder, Kind};
use crate::{Caller, Error, Input, Outcome, Stream};

/// Runs a command in the box.
pub type Run<'a> = &'a dyn Fn(Vec<OsString>, &mut dyn Caller) -> Result<Outcome, Error>;

/// Unpacks `item` next to its destination `$1`, then moves it there. If `$1` is a folder, it becomes `$1/$2`.
const PUT: &str = r#"to=$1; case $to in */ | */.) mkdir -p -- "$to";; esac; [ -d "$to" ] && to=$to/$2
mkdir -p -- "$(dirname -- "$to")" && aside=$(mktemp -d "$(dirname -- "$to")/.proofbox-XXXXXX") || exit
trap 'rm -rf -- "$aside"' EXIT; tar -xmf - -C "$aside" || exit
if [ -d "$aside/item" ] && [ -d "$to" ]; then cp -R -- "$aside/item/." "$to"; else mv -f -- "$aside/item" "$to"; fi"#;
const GET: &str = r#"if [ -d "$1" ]; then cd -- "$1" && echo folder && tar -cf - .
elif [ -f "$1" ]; then { [ -x "$1" ] && echo script || echo simple; } && cat -- "$1"
else echo "there is no such file or folder" >&2; exit 1; fi"#;

struct Streams<W> {
    input: Option<Receiver<Input>>,
    output: W,
    complaints: Vec<u8>,
}

impl<W: Write> Caller for Streams<W> {
    fn input(&mut self) -> Receiver<Input> {
        self.input.take().unwrap_or_else(|| mpsc::channel().1)
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        match stream {
            Stream::Out => self.output.write_all(bytes),
            Stream::Err if self.complaints.len() < 2000 => self.complaints.write_all(bytes),
            Stream::Err => Ok(()),
        }
    }
}

struct Feed(SyncSender<Input>);

impl Write for Feed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(Input::Bytes(bytes.to_vec())).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs a script in the box. The inner error is a message for the user about a bad request.
fn script(
    run: Run<'_>,
    text: &str,
    arguments: &[&Path],
    input: Option<Receiver<Input>>,
    output: impl Write,
) -> Result<Result<(), String>, Error> {
    let argv = ["/bin/sh", "-c", text, "sh"].map(OsString::from).into_iter().chain(arguments.iter().map(Into::into));
    let mut streams = Streams { input, output, complaints: Vec::new() };
    let failed = run(argv.collect(), &mut streams)?.status != 0;
    Ok(if failed { Err(String::from_utf8_lossy(&streams.complaints).trim().to_owned()) } else { Ok(()) })
}

/// `folder/.` means the folder's contents.
fn name_of(path: &Path) -> &Path {
    Path::new(
        path.file_name().filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/.")).unwrap_or(".".as_ref()),
    )
}

/// Copies a file or a folder from this machine into the box, like `cp -R`.
pub fn put(run: Run<'_>, from: &Path, to: &Path) -> Result<Result<(), String>, Error> {
    let found = from.canonicalize().and_then(|real| {
        let (parent, name) = (Folder::open(real.parent().unwrap_or(&real))?, real.file_name().unwrap_or_default());
        Ok((parent.node(name)?.ok_or(io::ErrorKind::NotFound)?, parent, real))
    });
    let (node, parent, real) = match found {
        Ok(found) => found,
        Err(cause) => return Ok(Err(cause.to_string())),
    };
    let (sender, input) = mpsc::sync_channel(4);
    let pack = || {
        let (mut packer, top) = (Packer::new(io::BufWriter::with_capacity(1 << 16, Feed(sender))), Path::new("item"));
        items::with_item(&real, &parent, node, |item| packer.put(top, item))?;
        if node.kind == Kind::Folder {
            items::walk(&real, &mut |path, folder, node| {
                items::with_item(path, folder, node, |item| packer.put(&top.join(path), item))
            })?;
        }
        packer.finish().map(drop)
    };
    std::thread::scope(|scope| {
        let packing = scope.spawn(pack);
        let name = name_of(from);
        let done = script(run, PUT, &[to, name], Some(input), io::sink())?;
        let packed = packing.join().unwrap_or(Ok(())).err().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe);
        Ok(packed.map_or(done, |cause| Err(cause.to_string())))
    })
}

/// Copies a file or a folder out of the box, like `cp -R`. Received links are never followed. `.git` folders are left
/// out, because they could make git on this machine run anything.
pub fn get(run: Run<'_>, from: &Path, to: &Path, max: u64) -> Result<Result<(), String>, Error> {
    if to.is_symlink() {
        return Ok(Err("that is a link; name the place that it leads to".into()));
    }
    // Links are followed only in the part of the path that the user gave.
    let parent = to.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let (folder, name) = if to.is_dir() { (to, name_of(from)) } else { (parent, name_of(to)) };
    let (mut arriving, output) = crate::Context::doing(io::pipe(), "make a pipe")?;
    let take = move || {
        let (mut kind, mut writer) = ([0; 7], Writer::new(folder, &[])?);
        writer.keeps_entry_kinds = true;
        arriving.read_exact(&mut kind)?;
        if &kind != b"folder\n" {
            let (mode, modified) = (if &kind == b"script\n" { 0o755 } else { 0o644 }, std::time::SystemTime::now());
            return writer.put(name, Item::File { mode, modified, size: 0, contents: &mut arriving });
        }
        let (top, mut files) = (if name == "." { Path::new("") } else { name }, std::collections::BTreeSet::new());
        if name != "." {
            writer.put(top, Item::Folder { mode: 0o755 })?;
        }
        unpack(arriving, max, &mut |path, item| match item {
            _ if proofbox_report::check_path(&path.to_string_lossy()).is_err() => Ok(()),
            Item::HardLink(first) if files.contains(first) => {
                writer.put(&top.join(path), Item::HardLink(&top.join(first)))
            }
            Item::HardLink(_) => Ok(()),
            item => {
                files.extend(matches!(item, Item::File { .. }).then(|| path.to_owned()));
                writer.put(&top.join(path), item)
            }
        })
    };
    std::thread::scope(|scope| {
        let taking = scope.spawn(take);
        let done = script(run, GET, &[from], None, output)?;
        let taken = taking.join().unwrap_or(Ok(())).map_err(|cause| cause.to_string());
        Ok(if done.as_ref().is_err_and(|why| !why.is_empty()) { done } else { taken.and(done) })
    })
}
