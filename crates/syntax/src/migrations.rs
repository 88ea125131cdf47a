//! Finds the steps of a database migration that drop or rewrite data.

use proofbox_judge::StaticFinding;
use proofbox_report::Kind;

use crate::mutants::written_lines;
use crate::path::{extension, in_folder_named};
use crate::{harness, pattern};

const FOLDERS: [&str; 7] = ["migrations", "migration", "migrate", "alembic", "drizzle", "flyway", "liquibase"];

/// The first new step that loses data, outside the part that undoes the migration.
pub fn loss_of_data(path: &str, old: &str, new: &str) -> Option<StaticFinding> {
    let is_migration = in_folder_named(path, &FOLDERS) && !["md", "json", "txt", "rst"].contains(&extension(path));
    if !is_migration
        || harness::is_harness(path)
        || pattern!(r"(?i)[/._](down|rollback)\.sql$|/U\d[^/]*\.sql$").is_match(path)
    {
        return None;
    }
    let sql = r"drop\s+(table|column|schema|database)\b|truncate\s+\S|delete\s+from\b|update\s+\S+(\s+(as\s+)?\w+)?\s+set\b|alter\s+table\s+\S+\s+drop\s+\S+\s*[;,]|alter\s+column\s+\S+\s+(set\s+data\s+)?type\b";
    let calls = r"(RemoveField|DeleteModel|RunPython|drop_?(table|columns?)(IfExists)?|remove_?columns?)\b";
    let steps = regex::Regex::new(&format!(r"(?i)\b({sql}|{calls})")).ok()?;
    // The start of the part that applies the migration, or of the part that undoes it.
    let parts = pattern!(
        r"(?im)^\s*(?:(?:export|public|async|def|function|fn|func|const|--\s*(?:\+goose|\+migrate|migrate:))\s*|(?:module\.)?exports\.)*(up|down)(?:grade)?\s*(?:[(=:]|$)"
    );
    let (written, lines) = (written_lines(old, new), new.lines().collect::<Vec<_>>());
    let place = |offset: usize| {
        let part = parts.captures_iter(&new[..offset]).last();
        let line = proofbox_report::text::line_at(new, offset);
        let text = lines.get(line as usize - 1)?.trim();
        let counts = written.contains(&(line as usize))
            && part.is_none_or(|part| part[1].eq_ignore_ascii_case("up"))
            && !pattern!(r"^(#|//|--|import |from |reverse_)").is_match(text);
        counts.then_some((line, text))
    };
    let (line, text) = steps.find_iter(new).find_map(|step| place(step.start()))?;
    Some(StaticFinding {
        kind: Kind::Migration,
        message: "this migration drops or rewrites data, which an empty test database cannot show".into(),
        path: path.into(),
        line: Some(line),
        detail: Some(text.into()),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_new_steps_that_lose_data_count() {
        let alembic = "def upgrade():\n    op.add_column('a', b)\n\ndef downgrade():\n    op.drop_column('a', 'b')\n";
        for (path, new, line) in [
            ("app/migrations/0002.py", "operations = [\n    migrations.RemoveField('order', 'total'),\n]\n", Some(2)),
            ("db/migrations/2.sql", "-- drop table a\nUPDATE orders\n  SET total = 0;\n", Some(2)),
            ("db/migrations/2.sql", "-- +goose Up\ncreate table a ();\n-- +goose Down\ndrop table a;\n", None),
            ("db/migrations/2.sql", "alter table a drop constraint b;\nalter table a drop c;\n", Some(2)),
            ("db/migrations/2.down.sql", "drop table a;\n", None),
            (
                "migrations/2.js",
                "exports.down = (db) => db.dropTable('a');\nexports.up = (db) => db.dropTable('b');\n",
                Some(2),
            ),
            ("alembic/versions/2.py", alembic, None),
            ("src/store.py", "db.execute('delete from a')\n", None),
        ] {
            assert_eq!(super::loss_of_data(path, "", new).and_then(|found| found.line), line, "{new}");
            assert!(super::loss_of_data(path, new, new).is_none());
        }
    }
}
