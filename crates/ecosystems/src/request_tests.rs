//! Tests for a request that the two sides answer differently. They take the names `client` and `app` for granted, and need
//! the set-up of the test that made the request.

use proofbox_calls::requests::AnswerDifference;
use proofbox_syntax::path::{extension, join, split};

use crate::traits::call_harness::TestFile;

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// `origin` is the file of the test that made the request. Without one, the test is a probe.
pub fn request_test(difference: &AnswerDifference<'_>, origin: Option<&str>) -> TestFile {
    let (request, status) = (&difference.change.request, difference.change.status);
    let words: Vec<String> = request
        .route()
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect();
    let (method, target, body) =
        (request.method.to_lowercase(), quoted(&request.target), Some(&request.body).filter(|body| !body.is_empty()));
    let kind = quoted(if request.body.starts_with(['{', '[']) {
        "application/json"
    } else {
        "application/x-www-form-urlencoded"
    });
    let telling = difference.telling_text.as_ref().map(|(text, is_there)| (quoted(text), *is_there));
    let Some(origin) = origin else {
        let body = body
            .map(|body| format!(", headers = {{ content-type = {kind} }}, body = {}", quoted(body)))
            .unwrap_or_default();
        let text = telling
            .map(|(text, is_there)| format!(", {} = {text}", if is_there { "contains" } else { "lacks" }))
            .unwrap_or_default();
        let line = quoted(&format!("{} {}{}", request.method, difference.change.origin, request.target));
        let text = format!(
            "[[probe]]\nname = {}\nsteps = [{{ http = {line}{body}, status = {status}{text} }}]\n",
            quoted(&words.join(" "))
        );
        return TestFile { path: proofbox_report::POLICY_FILE.into(), text };
    };
    let (name, text) = if extension(origin) == "py" {
        let body = body
            .map(|body| format!(", data={}, headers={{\"Content-Type\": {kind}}}", quoted(body)))
            .unwrap_or_default();
        let text = telling
            .map(|(text, is_there)| {
                format!("    assert {text} {}in response.text\n", if is_there { "" } else { "not " })
            })
            .unwrap_or_default();
        let name = format!("test_{}", words.join("_"));
        (
            format!("{name}.py"),
            format!(
                "def {name}(client):\n    response = client.{method}({target}{body})\n    assert response.status_code == {status}\n{text}"
            ),
        )
    } else {
        let body = body.map(|body| format!(".type({kind}).send({})", quoted(body))).unwrap_or_default();
        let text = telling
            .map(|(text, is_there)| {
                format!(
                    ".expect((response) => assert({}response.text.includes({text})))",
                    if is_there { "" } else { "!" }
                )
            })
            .unwrap_or_default();
        (
            format!("{}.test.{}", words.join("-"), extension(origin)),
            format!(
                "it({}, () => request(app).{method}({target}){body}.expect({status}){text});\n",
                quoted(&words.join(" "))
            ),
        )
    };
    TestFile { path: join(split(origin).0, &name), text }
}
