//! Databases that proofbox starts by their name.

use crate::support::{CART, CART_TESTS, Repo, run};
use crate::workflows::{WORKFLOW, workflow};

const STOCK: &str = "import os, subprocess\n\n\ndef sell():\n    sql = 'update stock set count = count - 2 returning count'\n    return subprocess.check_output(['psql', os.environ['URL'], '-qAtc', sql])\n";
const TEST: &str = "import stock, unittest\nclass Stock(unittest.TestCase):\n    def test_sell(self):\n        self.assertEqual(stock.sell(), b'3\\n')\n";
const MANAGE: &str = "import glob, os, subprocess, sys\nsubprocess.check_call(['psql', os.environ['URL'], '-c', 'select 1'])\nsys.exit(len(glob.glob('*.model')))\n";

#[test]
fn a_workflows_postgres_is_fresh_for_every_run_and_serves_the_linters_too() {
    let keys = "container: debian\n    env: {URL: 'postgres://shop:pw@db/till'}\n    services: {db: {image: postgres, env: {POSTGRES_USER: shop, POSTGRES_DB: till}}}";
    let commands = [
        "psql $URL -c 'create table stock as select 5 as count'",
        "python manage.py makemigrations --check",
        "python -m unittest",
    ];
    let repo = Repo::new(&[
        ("stock.py", STOCK),
        ("test_stock.py", TEST),
        ("manage.py", MANAGE),
        (WORKFLOW, &workflow(keys, &commands)),
    ]);
    repo.edit("stock.py", "count - 2", "count + 2")
        .check()
        .is("fail")
        .lists("regressed", &["test_stock.Stock.test_sell"]);
    repo.edit("stock.py", "count - 2", "-2 + count").check().passes_quietly();
    repo.write("a.model", "")
        .check()
        .is("fail")
        .finds("lint", &["makemigrations --check` exited with status 1 on the change"]);
}

#[test]
fn tests_can_start_the_postgres_that_ci_installs() {
    let test = "import os, subprocess, unittest\nclass Own(unittest.TestCase):\n    def test_server(self):\n        subprocess.check_call([os.environ['INITDB'], '/tmp/own'])\n        subprocess.check_call('pg_ctl -D /tmp/own -o \"-p 5555 -k /tmp\" -l /tmp/own.log start', shell=True)\n";
    let commands = ["sudo apt-get install postgresql", "python -m unittest"];
    let repo = Repo::new(&[
        ("cart.py", CART),
        ("test_cart.py", CART_TESTS),
        (WORKFLOW, &workflow("env: {INITDB: /usr/lib/postgresql/9/bin/initdb}", &commands)),
    ]);
    repo.write("test_own.py", test).check().is("pass").lists("added", &["test_own.Own.test_server"]);
}

#[test]
fn needs_starts_redis_and_mysql_for_tests_and_probes() {
    let test = "import socket, subprocess, unittest
class Servers(unittest.TestCase):
    def test_redis(self):
        self.assertEqual(subprocess.check_output('redis-cli -p 6380 --no-auth-warning -a \"a b\" incr n', shell=True), b'1\\n')
    def test_mysql(self):
        import pymysql
        for user, password in [('shop', \"p'w\"), ('root', 'top')]:
            pymysql.connect(host='127.0.0.1', user=user, password=password, database='till').cursor().execute(f'create table {user} (a int)')
";
    let policy =
        "setup = 'python3 -m venv .venv && pip install pymysql[rsa]'\ntest = 'python -m unittest'\nversions.mysql = '8'
needs = ['redis://:a%20b@localhost:6380', 'mysql://shop:p%27w@localhost/till?root_password=top']
probe = [{ name = 'ping', run = 'redis-cli -p 6380 ping | grep NOAUTH' }]";
    let repo =
        Repo::new(&[("test_servers.py", test), ("proofbox.toml", policy), (".gitignore", ".venv\n__pycache__\n")]);
    let report = repo.write("README.md", "").check().passes_quietly().lists("still_failing", &[]);
    assert_eq!(report.0["probes"][0]["change"]["passed"], 1, "{:#}", report.0["probes"]);
}

#[test]
fn an_agents_commands_get_what_the_tests_need() {
    let policy = "service = [{ name = 'web', run = 'python3 -m http.server 8000', ready = 8000 }]
[[suite]]\nname = 'shop'\nsetup = ''\ntest = 'python3 -m unittest'\nneeds = ['redis', 'web']";
    let repo = Repo::cart(&[("proofbox.toml", policy)]);
    assert_eq!(run(&mut repo.node(include_str!("../clients/needs.mjs"), &serde_json::json!({})), "").ok(), "done");
}
