//! Tests for a request that the two sides answer differently. They take the names `client` and `app` for granted, and need
//! the set-up of the test that made the request.

use proofbox_calls::requests::AnswerDifference;
use proofbox_report::text::has_word;
use proofbox_report::{Files, POLICY_FILE};
use proofbox_syntax::path::{extension, join, split};
use proofbox_syntax::pattern;

use crate::traits::call_harness::TestFile;

/// The test that made a request.
#[derive(Clone, Copy)]
pub struct RequestOrigin<'a> {
    pub file: &'a str,
    pub runner: Option<&'a str>,
}

/// What a test sends and expects. Texts are quoted, in a form that Python, JavaScript and TOML all read.
struct Expectation {
    /// The words of the route, for names.
    words: Vec<String>,
    method: String,
    target: String,
    /// The type and the text.
    body: Option<(String, String)>,
    status: u16,
    /// A text, and whether the answer has it.
    telling: Option<(String, bool)>,
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Without an `origin`, the test is a probe.
pub fn request_test(
    files: &dyn Files,
    difference: &AnswerDifference<'_>,
    origin: Option<RequestOrigin<'_>>,
) -> TestFile {
    let request = &difference.change.request;
    let kind =
        if request.body.starts_with(['{', '[']) { "application/json" } else { "application/x-www-form-urlencoded" };
    let expected = Expectation {
        words: pattern!("[A-Za-z0-9]+").find_iter(&request.route()).map(|word| word.as_str().to_lowercase()).collect(),
        method: request.method.to_lowercase(),
        target: quoted(&request.target),
        body: (!request.body.is_empty()).then(|| (quoted(kind), quoted(&request.body))),
        status: difference.change.status,
        telling: difference.telling_text.as_ref().map(|(text, is_there)| (quoted(text), *is_there)),
    };
    let Some(origin) = origin else {
        let line = quoted(&format!("{} {}{}", request.method, difference.change.origin, request.target));
        return TestFile { path: POLICY_FILE.into(), text: expected.as_probe(&line) };
    };
    let (name, text) = match extension(origin.file) {
        "py" => (format!("test_{}.py", expected.words.join("_")), expected.in_python(files, origin)),
        other => (format!("{}.test.{other}", expected.words.join("-")), expected.in_javascript()),
    };
    TestFile { path: join(split(origin.file).0, &name), text }
}

impl Expectation {
    fn as_probe(&self, request_line: &str) -> String {
        let (name, status) = (quoted(&self.words.join(" ")), self.status);
        let body =
            self.body.iter().map(|(kind, body)| format!(", headers = {{ content-type = {kind} }}, body = {body}"));
        let text = self
            .telling
            .iter()
            .map(|(text, is_there)| format!(", {} = {text}", if *is_there { "contains" } else { "lacks" }));
        let (body, text): (String, String) = (body.collect(), text.collect());
        format!("[[probe]]\nname = {name}\nsteps = [{{ http = {request_line}{body}, status = {status}{text} }}]\n")
    }

    /// A function for pytest, or a class for unittest and Django's runner.
    fn in_python(&self, files: &dyn Files, origin: RequestOrigin<'_>) -> String {
        let Self { method, target, status, .. } = self;
        let source = files.text(origin.file).unwrap_or_default();
        let is_django = pattern!(r"(?m)^\s*(from|import) (django|rest_framework)\b|\.django_db\b").is_match(&source);
        let body = self.body.iter().map(|(kind, body)| match is_django {
            true => format!(", data={body}, content_type={kind}"),
            false => format!(", data={body}, headers={{\"Content-Type\": {kind}}}"),
        });
        let answer = if is_django { "response.content.decode()" } else { "response.text" };
        let text = self
            .telling
            .iter()
            .map(|(text, is_there)| format!("assert {text} {}in {answer}", if *is_there { "" } else { "not " }));
        let (name, body) = (format!("test_{}", self.words.join("_")), String::from_iter(body));
        let statements = |client: &str, indent: &str| -> String {
            let first = [
                format!("response = {client}.{method}({target}{body})"),
                format!("assert response.status_code == {status}"),
            ];
            first.into_iter().chain(text.clone()).map(|line| format!("{indent}{line}\n")).collect()
        };
        if origin.runner != Some("unittest") {
            return format!("def {name}(client):\n{}", statements("client", "    "));
        }
        let class = if is_django && has_word(&source, "SimpleTestCase") { "SimpleTestCase" } else { "TestCase" };
        format!(
            "from {} import {class}\n\n\nclass RequestTest({class}):\n    def {name}(self):\n{}",
            if is_django { "django.test" } else { "unittest" },
            statements("self.client", "        ")
        )
    }

    fn in_javascript(&self) -> String {
        let Self { method, target, status, .. } = self;
        let body = self.body.iter().map(|(kind, body)| format!(".type({kind}).send({body})"));
        let text = self.telling.iter().map(|(text, is_there)| {
            format!(".expect((response) => assert({}response.text.includes({text})))", if *is_there { "" } else { "!" })
        });
        let (name, body, text) = (quoted(&self.words.join(" ")), String::from_iter(body), String::from_iter(text));
        format!("it({name}, () => request(app).{method}({target}){body}.expect({status}){text});\n")
    }
}
