//! A database server that proofbox starts by itself, as `needs` names it: `postgres`, or `postgres://shop:pw@db:5433/shop`.

use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DatabaseKind {
    Postgres,
    Mysql,
    Redis,
}

impl DatabaseKind {
    pub const ALL: [Self; 3] = [Self::Postgres, Self::Mysql, Self::Redis];

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::Mysql => "mysql",
            Self::Redis => "redis",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase().replace("postgresql", "postgres");
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Database {
    pub kind: DatabaseKind,
    /// A further name for the sandbox's loopback address, or `localhost`.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    /// The database to create. Empty for none.
    pub name: String,
    /// For MySQL, if `user` is another than root.
    pub root_password: String,
}

impl Database {
    /// The defaults of the server's official container image.
    pub fn new(kind: DatabaseKind) -> Self {
        let (port, user, name) = match kind {
            DatabaseKind::Postgres => (5432, "postgres", "postgres"),
            DatabaseKind::Mysql => (3306, "root", ""),
            DatabaseKind::Redis => (6379, "", ""),
        };
        let (password, root_password) = Default::default();
        Self { kind, host: "localhost".into(), port, user: user.into(), password, name: name.into(), root_password }
    }

    /// Whether its names are safe in SQL, in a path and in a hosts file.
    pub fn has_plain_names(&self) -> bool {
        let is_plain = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        [&self.host, &self.user, &self.name].into_iter().all(is_plain)
    }

    /// `None` if the text is neither the name of a server nor a URL of one.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(kind) = DatabaseKind::named(text) {
            return Some(Self::new(kind));
        }
        let url = url::Url::parse(text).ok()?;
        let usual = Self::new(DatabaseKind::named(url.scheme())?);
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let or = |text: &str, usual: String| if text.is_empty() { usual } else { decoded(text) };
        let root_password = url.query_pairs().find(|(key, _)| key == "root_password");
        let database = Self {
            kind: usual.kind,
            host: or(url.host_str()?, usual.host),
            port: url.port().unwrap_or(usual.port),
            user: or(url.username(), usual.user),
            password: decoded(url.password().unwrap_or_default()),
            name: or(url.path().trim_start_matches('/'), usual.name),
            root_password: root_password.map(|(_, value)| value.into_owned()).unwrap_or_default(),
        };
        Some(database).filter(Self::has_plain_names)
    }
}

/// The shortest text that [`Database::parse`] reads back.
impl fmt::Display for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, host, port, user, password, name, root_password } = self;
        if *self == Self::new(*kind) {
            return out.write_str(kind.name());
        }
        let after = |mark: &str, text: &str| match text {
            "" => String::new(),
            _ => format!("{mark}{}", utf8_percent_encode(text, NON_ALPHANUMERIC)),
        };
        let login = format!("{user}{}", after(":", password));
        let at = if login.is_empty() { "" } else { "@" };
        write!(out, "{}://{login}{at}{host}:{port}/{name}{}", kind.name(), after("?root_password=", root_password))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_or_a_url_reads_back() {
        for text in [
            "redis",
            "redis://:a%20b@cache:6380/",
            "postgres://shop:p%40ss@db:5433/shop_test",
            "mysql://app:pw@localhost:3306/app?root_password=r%26t",
        ] {
            assert_eq!(Database::parse(text).unwrap().to_string(), text);
        }
        assert_eq!(Database::parse("PostgreSQL"), Some(Database::new(DatabaseKind::Postgres)));
        assert_eq!(Database::parse("postgres://a:p%40ss@db").unwrap().password, "p@ss");
    }

    #[test]
    fn other_servers_and_unsafe_names_are_refused() {
        for text in ["mongo", "mongodb://db/x", "postgres://db/a%22b", "mysql://a%27b@db/x"] {
            assert_eq!(Database::parse(text), None, "{text}");
        }
    }
}
