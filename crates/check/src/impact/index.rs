//! The outline of every source file, cached by its contents, so that each version is parsed once.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, hash_map};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use proofbox_ecosystems::folders;
use proofbox_git::Tree;
use proofbox_report::{Entry, Files, Oid};
use proofbox_sandbox::{Context, Dirs};
use proofbox_store::{Error, Store, database, digest};
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::outline::Outline;
use proofbox_syntax::{is_source, symbols};
use rusqlite::{Connection, TransactionBehavior, params};

/// The number is the format's version, so a new format starts a new cache.
const FOLDER: &str = "index-2";
const SCHEMA: &str = "
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS outlines (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, outline TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS words (word TEXT NOT NULL, outline INTEGER NOT NULL, PRIMARY KEY (word, outline)) WITHOUT ROWID;
";
const LARGEST_FILE: usize = 512 << 10;

pub(super) struct Index {
    database: Connection,
    /// The tree's files, by the key of their outline.
    paths: HashMap<String, Vec<String>>,
    /// The outlines that were read from the database, by their key.
    read: RefCell<HashMap<String, Rc<Outline>>>,
}

/// All that an outline depends on.
fn key_of(path: &str, entry: &Entry) -> String {
    format!("{} {} {}", entry.oid, path.rsplit('.').next().unwrap_or_default(), is_harness(path))
}

pub(super) fn outline(files: &dyn Files, path: &str) -> Outline {
    files
        .text(path)
        .filter(|text| text.len() <= LARGEST_FILE)
        .map_or(Outline { is_unread: true, ..Outline::default() }, |text| symbols::outline(path, &text))
}

/// Definitions are listed as `=name`, and the parts of imports as `/part`.
fn words(outline: &Outline) -> Vec<String> {
    let imported = outline
        .imports
        .iter()
        .flat_map(|import| import.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)))
        .map(|part| format!("/{part}"));
    let defined = outline.definitions.iter().map(|definition| format!("={}", definition.name));
    let mentioned = outline
        .mentions
        .iter()
        .map(|mention| &mention.name)
        .chain(outline.aliases.iter().map(|(original, _)| original));
    mentioned.cloned().chain(defined).chain(imported).collect()
}

fn database_file(dirs: &Dirs, repository: &str) -> PathBuf {
    dirs.cache.join(FOLDER).join(format!("{repository}.db"))
}

fn open(dirs: &Dirs, repository: &str) -> Result<Connection, Error> {
    Dirs::make(dirs.cache.join(FOLDER))?;
    let database = Connection::open(database_file(dirs, repository))?;
    database.busy_timeout(Duration::from_secs(600))?;
    database.execute_batch(SCHEMA)?;
    Ok(database)
}

/// Removes the outlines of these blobs, which quote their names and strings.
pub(crate) fn forget_files(dirs: &Dirs, repository: &str, blobs: &[Oid]) -> Result<(), Error> {
    if blobs.is_empty() || !database_file(dirs, repository).exists() {
        return Ok(());
    }
    let mut database = open(dirs, repository)?;
    let removing = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let removed = removing.execute(
        "DELETE FROM outlines WHERE substr(key, 1, instr(key, ' ') - 1) IN (SELECT value FROM json_each(?))",
        [serde_json::json!(blobs).to_string()],
    )?;
    removing.execute("DELETE FROM words WHERE outline NOT IN (SELECT id FROM outlines)", [])?;
    removing.commit()?;
    if removed > 0 { database::erase_deleted_rows(&database) } else { Ok(()) }
}

impl Index {
    pub fn of(store: &Store, tree: &Tree<'_>) -> Result<Self, Error> {
        let mut database = open(&store.dirs, &store.key)?;
        let mut paths: HashMap<String, Vec<String>> = HashMap::new();
        let is_own = |path: &&str| is_source(path) && !folders::is_vendored(path);
        let is_listed = |path: &Path, entry: &Entry| entry.mode.is_file() && path.to_str().filter(is_own).is_some();
        for (path, entry) in tree.entries_of_kind(&digest::of_this_binary("sources"), &is_listed)? {
            let path = path.to_string_lossy().into_owned();
            paths.entry(key_of(&path, &entry)).or_default().push(path);
        }
        let update = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (key, same) in &paths {
            if !update.prepare_cached("SELECT 1 FROM outlines WHERE key = ?")?.exists([key])? {
                let outline = outline(tree, &same[0]);
                let json = serde_json::to_string(&outline).doing("index a file")?;
                let id =
                    update.prepare_cached("INSERT INTO outlines (key, outline) VALUES (?, ?)")?.insert([key, &json])?;
                let mut insert = update.prepare_cached("INSERT OR IGNORE INTO words VALUES (?, ?)")?;
                words(&outline).iter().try_for_each(|word| insert.execute(params![word, id]).map(drop))?;
            }
        }
        store.git.has_read_everything()?;
        update.commit()?;
        Ok(Self { database, paths, read: RefCell::default() })
    }

    fn load(&self, key: &str) -> Result<Outline, Error> {
        let mut query = self.database.prepare_cached("SELECT outline FROM outlines WHERE key = ?")?;
        let json: String = query.query_row([key], |row| row.get(0))?;
        Ok(serde_json::from_str(&json).doing("read the index")?)
    }

    fn shared(&self, key: &str) -> Result<Rc<Outline>, Error> {
        Ok(Rc::clone(match self.read.borrow_mut().entry(key.into()) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(place) => place.insert(Rc::new(self.load(key)?)),
        }))
    }

    /// The outline of a file in any tree. It is parsed only if the index lacks that version.
    pub fn outline(&self, tree: &Tree<'_>, path: &str) -> Rc<Outline> {
        let known = tree.get(Path::new(path)).and_then(|entry| self.shared(&key_of(path, &entry)).ok());
        known.unwrap_or_else(|| Rc::new(outline(tree, path)))
    }

    /// Every source file of the tree.
    pub fn all(&self) -> Result<BTreeMap<String, Outline>, Error> {
        let files = self.paths.iter().flat_map(|(key, paths)| paths.iter().map(move |path| (key, path)));
        files.map(|(key, path)| Ok((path.clone(), self.load(key)?))).collect()
    }

    /// The tree's files that contain the word, sorted by path.
    pub fn with(&self, word: &str) -> Result<Vec<(&str, Rc<Outline>)>, Error> {
        let mut query =
            self.database.prepare_cached("SELECT key FROM words JOIN outlines ON id = words.outline WHERE word = ?")?;
        let (mut rows, mut found) = (query.query([word])?, Vec::new());
        while let Some(row) = rows.next()? {
            let key: String = row.get(0)?;
            for path in self.paths.get(&key).into_iter().flatten() {
                found.push((path.as_str(), self.shared(&key)?));
            }
        }
        found.sort_by_key(|(path, _)| *path);
        Ok(found)
    }
}
