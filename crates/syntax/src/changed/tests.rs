use super::*;

fn edit<'a>(path: &'a str, old: &'a str, new: &'a str) -> SourceEdit<'a> {
    SourceEdit { path, old, new, excluded_lines: &[] }
}

fn changed(path: &str, old: &str, new: &str) -> ChangedSource {
    of(&[edit(path, old, new)], &|name| name == "public", false).pop().unwrap().unwrap()
}

/// The new version, with `M` for each marker but the one for loading.
#[track_caller]
fn marked(path: &str, old: &str, new: &str) -> String {
    let mut source = changed(path, old, new);
    let collector = Collector { name: "M".into(), header: "H".into(), footer: String::new() };
    if !path.ends_with(".go") {
        assert!(source.instrumented(path, new, 0, &collector).is_some(), "{new}");
    }
    source.header = None;
    source.markers.drain(..usize::from(source.load_marker.is_some()));
    let text = source.instrumented(path, new, 0, &collector).unwrap();
    crate::pattern!(r"\(\d+ in M or M.hit\(\d+\)\)|M\(\d+\)").replace_all(&text, "M").into_owned()
}

#[test]
fn edits_that_cannot_alter_behaviour_need_no_run() {
    for (path, old, new) in [
        (
            "a.py",
            "def pay(to, cents=1):\n    return to.send(cents, 'it\\'s'), 2\n",
            "from typing import Any\r\n\r\ndef pay(to: Any, cents: int = 1) -> int:\r\n    \"\"\"Pays.\"\"\"\r\n    # Now.\r\n    \
             return (to.send(\r\n        (cents),\r\n        \"it's\",\r\n    ), 2)\r\n",
        ),
        (
            "a.py",
            "import b\nimport a\ndef f(): a()\ndef g(): b()\n",
            "import a\nimport b\ndef g(): b()\ndef f(): a()\n",
        ),
        ("a.py", "def f(a):\n    x = a\n    return x\n", "def f(a):\n    total = a\n    return total\n"),
        (
            "a.py",
            "def f():\n    with a as b:\n        c, d = b.b\n",
            "def f():\n    x: int\n    with a as x:\n        y, z = x.b\n",
        ),
        (
            "a.py",
            "def f():\n    'Doc.'\n    pass\nA = b or c and 0XFF\n",
            "def f():\n    'Doc.'\nA = b or (c and 0xff)\n",
        ),
        ("a.js", "function f(a) { for (const b of a) g({'c': b}) }", "function f(x) { for (const y of x) g({c: y}) }"),
        ("a.rs", "fn f<'a>(a: &'a A) { if let Some(b) = a { g(b) } }", "fn f(x: &A) { if let Some(y) = x { g(y) } }"),
        (
            "a.go",
            "package a\nfunc f(a interface{}) { for _, b := range a { g(b) } }\n",
            "package a\nfunc f(x any) { for _, y := range x { g(y) } }\n",
        ),
        ("a.py", "def f(): a()\ndef g(): f(1)\n", "def h(): a()\ndef g(): h(1)\n"),
        (
            "a.js",
            "function f(a) { if (a) return x => 'a' }",
            "function f(a) {\n  if (a) {\n    return (x) => \"a\";\n  }\n}",
        ),
        (
            "a.ts",
            "export function f(a, b) { return g(a, b); }",
            "import type { T } from './t';\nexport interface U {}\n\
             export function f<V>(a: T, b?: V): U { return g<T>(a as U, b!); }",
        ),
        (
            "a.rs",
            "fn f(a: u8) -> u8 { match a { 0 => g(a), _ => 1 } }",
            "/// Doc.\n#[inline]\npub fn f(a: u8) -> u8 {\n    match a {\n        0 => { g(a,) }\n        _ => 1,\n    }\n}\n\
             #[cfg(test)]\nmod tests { fn t() {} }",
        ),
        (
            "a.go",
            "package a\nfunc f() { x := g(1); h(x) }\n",
            "package a\n\n// f\nfunc f() {\n\ty := g(\n\t\t1,\n\t)\n\th(y)\n}\n",
        ),
    ] {
        assert_eq!(changed(path, old, new).code, [], "{new}");
    }
}

#[test]
fn edits_that_only_look_harmless_are_changed_code() {
    for (path, old, new) in [
        ("a.py", "def f():\n    if a:\n        b()\n    c()\n", "def f():\n    if a:\n        b()\n        c()\n"),
        ("a.py", "def f(): return (a + b) * c\n", "def f(): return a + b * c\n"),
        ("a.py", "def f(): return (a,)\n", "def f(): return (a)\n"),
        ("a.py", "def f(): return g()\n", "def f(): return g\n"),
        ("a.py", "def f(): return \"a = 'b'\"\n", "def f(): return 'a = \"b\"'\n"),
        ("a.py", "def f(): return a if c else b\n", "def f(): return b if c else a\n"),
        ("a.py", "@app.get('/')\ndef f(a: int): g()\n", "@app.get('/')\ndef f(a: str): g()\n"),
        ("a.py", "class A(Model):\n    a: int\n", "class A(Model):\n    a: str\n"),
        ("a.py", "def f():\n    x = 1\n    return f'{x}'\n", "def f():\n    y = 1\n    return f'{x}'\n"),
        ("a.py", "def f(a): return a\n", "def f(b): return b\n"),
        ("a.py", "def public(): a()\n", "def other(): a()\n"),
        ("a.py", "class A:\n    def clean(self): a()\n", "class A:\n    def tidy(self): a()\n"),
        (
            "a.py",
            "@a.get('/b')\ndef f(): 1 + 1\n@a.get('/{c}')\ndef g(): h()\n",
            "@a.get('/{c}')\ndef g(): h()\n@a.get('/b')\ndef f(): 1 + 1\n",
        ),
        ("a.js", "get('/', () => { a() }, () => { b() })", "get('/', () => { b() }, () => { a() })"),
        ("a.jsx", "const f = () => <p>a <b/></p>", "const f = () => <p>a<b/></p>"),
        ("a.ts", "@Injectable()\nclass A { constructor(b: B) {} }", "@Injectable()\nclass A { constructor(b: C) {} }"),
        ("a.ts", "class A { constructor(private b: B) {} }", "class A { constructor(private c: B) {} }"),
        ("a.go", "package a\nfunc f() { a := 1; g(T{a: a}) }\n", "package a\nfunc f() { b := 1; g(T{b: b}) }\n"),
        ("a.js", "function f() { return a }", "function f() { return\na }"),
        ("a.js", "function f() { return g() }", "async function f() { return g() }"),
        ("a.js", "function f() { return new A(b) }", "function f() { return new A()(b) }"),
        ("a.rs", "fn f() { g([a; b]) }", "fn f() { g([a, b]) }"),
        ("a.rs", "fn f() { g(a as u8) }", "fn f() { g(a as u16) }"),
        ("a.rs", "fn f() { g() }", "#[cfg(windows)]\nfn f() { g() }"),
        ("a.go", "package a\nfunc f() { if a { b() } else { } }\n", "package a\nfunc f() { if a { } else { b() } }\n"),
        ("a.go", "package a\n//go:embed a\nvar a string\n", "package a\n//go:embed b\nvar a string\n"),
    ] {
        assert_ne!(changed(path, old, new).code, [], "{new}");
    }
}

#[test]
fn each_new_piece_gets_a_marker_on_its_own_line() {
    let python = "def f(a):\n    for b in a, 1:\n        with c as d: yield\n    try:\n        return a or b\n    except E:\n        pass\n";
    assert_eq!(
        marked("a.py", "", python),
        "def f(a):\n    for b in (M and (a, 1)):\n        with (M and (c)) as d: M; yield\n    try:\n        \
         M; return a or (M and (b))\n    except E:\n        pass; M\n"
    );
    assert_eq!(
        marked("a.ts", "", "function f(a) { 'use strict'; if (a) g(); else if (b) {} return a ? () => 1 : 2 }"),
        "function f(a) { 'use strict'; M;if (a) {M;g();} else {M;if (b) {}} M;return a ? (M, () => (M, 1)) : (M, 2) }"
    );
    assert_eq!(
        marked("a.rs", "", "mod a { fn f() { #[cfg(x)] g(); match a || b { _ => 1 } } }\nconst fn c() { d() }"),
        "mod a { fn f() { #[cfg(x)]let _ = super::M; #[cfg(x)] g(); let _ = super::M; match a || !super::M || b \
         { _ => { let _ = super::M; 1 } } } }\nconst fn c() { d() }"
    );
    assert_eq!(
        marked(
            "a.go",
            "package a\n",
            "package a\nfunc f() {\nif a && b {\n} else if c {\n}\nswitch {\ncase d:\n}\n}\n"
        ),
        "package a\nfunc f() {\nM; if a && M == 0 && b {\n} else { M; if c {\n} }\nM; switch {\ncase d: M\n}\n}\n"
    );
}

#[test]
fn only_the_else_of_a_branch_for_type_checkers_has_to_run() {
    let old = "import typing as t\nif t.TYPE_CHECKING:\n    Base = dict[str]\nelse:\n    Base = dict\n";
    assert_eq!(changed("a.py", old, &old.replace("[str]", "[str, int]")).code, []);
    assert_eq!(
        marked("a.py", old, &old.replace("dict", "list")),
        old.replace("dict[", "list[").replace("Base = dict", "M; Base = list")
    );
    let switched_on = format!("t.TYPE_CHECKING = True\n{old}");
    assert_ne!(changed("a.py", &switched_on, &switched_on.replace("[str]", "[str, int]")).code, []);
    for new in [old.replace("t.TYPE_CHECKING", "DEBUG"), old.replace("else:\n    Base = dict\n", "")] {
        assert_ne!(changed("a.py", old, &new).code, [], "{new}");
    }
}

#[test]
fn only_the_flag_of_typing_marks_a_branch_for_type_checkers() {
    let has_to_run = |head: &str| {
        let old = format!("{head}\nif TYPE_CHECKING:\n    Base = dict[str]\n");
        !changed("a.py", &old, &old.replace("[str]", "[int]")).code.is_empty()
    };
    assert_eq!(["from typing import Any, TYPE_CHECKING", "TYPE_CHECKING = False"].map(has_to_run), [false; 2]);
    let others = [
        "from flags import TYPE_CHECKING",
        "from typing import TYPE_CHECKING\nfrom flags import ON as TYPE_CHECKING",
        "from typing import Any as TYPE_CHECKING",
        "from flags import *",
    ];
    assert_eq!(others.map(has_to_run), [true; 4]);
}

#[test]
fn a_soft_keyword_may_follow_a_marker() {
    assert_eq!(marked("a.py", "", "def f():\n    match = a.b(c)\n"), "def f():\n    M; match = a.b(c)\n");
}

#[test]
fn only_the_edited_arm_has_to_run() {
    let with = |arm: &str| format!("def f():\n    return a if c else {arm}\n");
    assert_eq!(marked("a.py", &with("b"), &with("d")), with("(M and (d))"));
}

#[test]
fn a_deletion_is_marked_where_control_would_pass_it() {
    let old = "def f():\n    a()\n    if b:\n        return 1\n    raise E\n";
    assert_eq!(
        marked("a.py", old, &old.replace("    a()\n", "")),
        old.replace("    a()\n    if b", "    if (M and (b))")
    );
    assert_eq!(marked("a.py", old, &old.replace("    raise E\n", "")), old.replace("raise E", "M"));
    assert_eq!(marked("a.js", "if (a) { b() }", "if (a) { }"), "if (a) { ;M;}");
    assert_eq!(changed("a.py", old, &old.replace("    a()\n", "")).code[0].kind, CodeKind::Deletion);
}

#[test]
fn the_end_of_a_go_block_takes_a_marker() {
    let go = |body: &str| format!("package a\nfunc f() {{\n{body}}}\n");
    assert_eq!(marked("a.go", &go("a()\nb()\n"), &go("a()\n")), go("a(); M\n"));
    assert_eq!(marked("a.go", &go("a()\n"), &go("")), "package a\nfunc f() { M\n}\n");
}

#[test]
fn a_deleted_clause_is_marked_where_its_cases_go_now() {
    for (path, old, clause, expected) in [
        ("a.py", "if a: b()\nelif c: d()\nelif e: f()\n", "elif c: d()\n", "if a: b()\nelif (M and (e)): f()\n"),
        ("a.py", "if a: b()\nelse: c()\n", "else: c()\n", "if a: b()\nelse: M\n"),
        (
            "a.py",
            "try: a()\nexcept B: b()\nfinally: c()\n",
            "except B: b()\n",
            "try: a()\nexcept BaseException: M; raise\nfinally: c()\n",
        ),
        ("a.py", "try: a()\nexcept B: b()\nexcept: c()\n", "except B: b()\n", "try: a()\nexcept: M; c()\n"),
        ("a.py", "try: a()\nexcept B: b()\nfinally: c()\n", "finally: c()\n", "try: M; a()\nexcept B: b()\n"),
        (
            "a.py",
            "match a:\n  case 1: b()\n  case 2: c()\n",
            "  case 1: b()\n",
            "match a:\n  case 2: c()\n  case _: M\n",
        ),
        ("a.js", "function f() { if (a) b(); else c(); }", " else c();", "function f() { if (a){ b();} else {M;} }"),
        (
            "a.js",
            "function f() { switch (a) { case 1: b(); case 2: c(); } }",
            " case 1: b();",
            "function f() { switch (a) { default: M; break; case 2: c(); } }",
        ),
        (
            "a.rs",
            "fn f() { match a { 1 => b(), 2 => c(), _ => d() } }",
            " 1 => b(),",
            "fn f() { match a { 2 => c(), _ => { let _ = M; d() } } }",
        ),
        (
            "a.rs",
            "fn f() { if a { b() } else { c() } }",
            " else { c() }",
            "fn f() { if a { b() } else { let _ = M; } }",
        ),
        (
            "a.go",
            "package a\nfunc f() { if a { b() } else { c() } }\n",
            " else { c() }",
            "package a\nfunc f() { if a { b() } else { M } }\n",
        ),
        (
            "a.go",
            "package a\nfunc f() { switch a {\ncase 1: b()\ncase 2: c()\n} }\n",
            "case 1: b()\n",
            "package a\nfunc f() { switch a { default: M;\ncase 2: c()\n} }\n",
        ),
    ] {
        assert_eq!(marked(path, old, &old.replace(clause, "")), expected);
    }
}

#[test]
fn code_that_loses_an_import_has_to_run() {
    let users = "def f():\n    return cast(a)\ndef g(cast):\n    return cast\n";
    let old = format!("from typing import cast\n{users}");
    assert_eq!(marked("a.py", &old, users), users.replace("return cast(", "M; return cast("));
    assert_eq!(changed("a.py", &old, &format!("from typing import Any, cast\n{users}")).code, []);
    let user = "function f() { return b(); }";
    assert!(marked("a.js", &format!("import {{ a as b }} from 'c';\n{user}"), user).contains("M;return b()"));
}

#[test]
fn a_statement_that_moves_to_another_block_has_to_run_there() {
    let old = "if a:\n    x()\n    y()\nif b:\n    z()\n";
    assert!(marked("a.py", old, "if a:\n    x()\nif b:\n    y()\n    z()\n").contains("M; y()"));
}

#[test]
fn a_decorator_changes_the_functions_under_it() {
    let view = "def view():\n    'Doc.'\n    return 1\n";
    assert_eq!(marked("a.py", &format!("@staff_required\n{view}"), view), view.replace("return", "M; return"));
    let class = "class A {\n  get() { return 1; }\n}";
    assert!(marked("a.ts", &format!("@Guarded()\n{class}"), class).contains("M;return 1"));
    assert!(marked("a.ts", &class.replace("get", "@Guarded() get"), class).contains("M;return 1"));
}

#[test]
fn a_function_moves_to_another_file_only_with_its_imports() {
    let (function, old) = ("def f():\n    return os.sep\n", "import os\ndef f():\n    return os.sep\n");
    let names = |new: &str| -> Vec<String> {
        let moved = of(&[edit("a.py", old, "import os\n"), edit("b.py", "", new)], &|_| false, false);
        moved.into_iter().flat_map(|file| file.unwrap().code).filter_map(|code| code.function).collect()
    };
    assert_eq!((names(old), names(function)), (vec![], vec!["f".to_owned()]));
    assert_eq!(names(&format!("import ntpath as os\n{function}")), ["f"]);
}

#[test]
fn only_the_bases_exclusions_count() {
    let excluded = |path, old: &str, new: &str| {
        changed(path, old, new).code.iter().map(|code| code.is_excluded).collect::<Vec<_>>()
    };
    let with = |comment: &str, call: &str| format!("if a:{comment}\n    {call}\nelse:\n    {call}\n");
    let pragma = "  # pragma: no cover";
    assert_eq!(excluded("a.py", &with(pragma, "b()"), &with(pragma, "c()")), [true, false]);
    assert_eq!(excluded("a.py", &with("", "b()"), &with(pragma, "c()")), [false, false]);
    let ignored = |call: &str| {
        format!("/* istanbul ignore next */\nfunction f() {{\n  {call};\n}}\nfunction g() {{\n  {call};\n}}")
    };
    assert_eq!(excluded("a.js", &ignored("b()"), &ignored("c()")), [true, false]);
    let in_prose = |call: &str| format!("// v8 file names ignore case, as coverage reports do.\n{call};\n");
    assert_eq!(excluded("a.js", &in_prose("b()"), &in_prose("c()")), [false]);
}

fn functions(path: &str, old: &str, new: &str) -> ChangedSource {
    of(&[edit(path, old, new)], &|_| false, true).pop().unwrap().unwrap()
}

#[test]
fn a_function_is_changed_by_its_code_or_by_a_constant_that_it_uses() {
    let with = |limit: u32, sign: &str| {
        format!(
            "A = {limit}\nB = A * 2\ndef f(a): return a > B\ndef g(a): return a {sign} 60 * 60\ndef h(): return 1\n"
        )
    };
    let all = functions("a.py", &with(1, ">"), &with(2, ">=")).functions;
    assert_eq!(
        all.iter().map(|one| (one.uses_changed_name, one.markers.len())).collect::<Vec<_>>(),
        [(true, 0), (false, 1), (false, 0)]
    );
    assert!(all[1].constants.contains(&proofbox_calls::Value::Int(3600)));
}

#[test]
fn calls_are_recorded_where_the_arguments_and_the_receiver_exist() {
    let recorded = |path, text: &str| {
        let collector = Collector { name: "M".into(), ..Collector::default() };
        unchanged(path, text, &BTreeSet::new()).unwrap().instrumented(path, text, 0, &collector).unwrap()
    };
    assert_eq!(
        recorded(
            "a.ts",
            "export class A extends B { constructor(a) { super(); b(); } }\nconst f = ({c, d: e = 1}, ...g) => 1;"
        ),
        "export class A extends B { constructor(a) { super(); M(0, 0, 'new', this, [a]);b(); } }\n\
         const f = ({c, d: e = 1}, ...g) => (M(1, 0, 'function', null, [{c, d: e}, ...g]), 1);"
    );
}
