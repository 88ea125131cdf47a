//! The three protocols, retries and budgets.

use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use crate::review::{LEAD, MODEL, finding_odd_sums, outcomes, suspect, testing};
use crate::scripted_model::{KEY, REASONER, invalid, scripted};
use crate::served::{Running, own_address, servers};
use crate::support::*;

#[test]
fn each_role_has_its_model_and_all_protocols_keep_to_their_published_types() {
    let mut repo = Repo::cart(&[]);
    let look = ("drive", json!({"steps": [{"terminal": "echo ready; sleep 60"}, {"wait": "ready"}], "picture": true}));
    let calls =
        [vec![look, ("read_file", json!({"path": "none"}))], testing("even", "assert cart.half(4) == 2")].concat();
    let model = repo.with_scripts(vec![(LEAD, vec![suspect("Even sums")]), ("Even sums", calls)]);
    repo.configure("[models]\ndefault = 'anthropic:large'\ninvestigator = 'openai:small'\n");
    let report = repo.rounding_up().review(&[]).is("pass");
    assert_eq!(
        (&report.0["review"]["models"], &report.0["review"]["tokens"]),
        (&json!(["anthropic:large", "openai:small"]), &json!(700))
    );
    assert_eq!(
        outcomes(&repo.review(&["--model", "openai:large", "--investigator", "anthropic:small"])),
        ["Even sums held"]
    );
    assert_eq!(outcomes(&repo.review(&["--model", &format!("openai:{REASONER}")])), ["Even sums held"]);

    let mut typed = Vec::new();
    for (asked, (.., answer)) in model.exchanges().into_iter().filter(|(_, (status, ..))| *status == 200) {
        let (headers, [request, reply]) = match &*asked.line {
            "POST /v1/messages" => (
                vec![format!("x-api-key: {KEY}"), "anthropic-version: 2023-06-01".into()],
                ["MessageCreateParamsNonStreaming", "Message"],
            ),
            "POST /v1/chat/completions" => (
                vec![format!("authorization: bearer {KEY}")],
                ["ChatCompletionCreateParamsNonStreaming", "ChatCompletion"],
            ),
            "POST /v1/responses" => {
                assert_eq!(asked.body["store"], false);
                (vec![format!("authorization: bearer {KEY}")], ["ResponseCreateParamsNonStreaming", "Response"])
            }
            other => panic!("{other}"),
        };
        assert!(headers.iter().all(|header| asked.head.contains(header)), "{}", asked.head);
        typed.extend([(request.to_owned(), asked.body), (format!("Some<{reply}>"), answer)]);
    }
    assert!(
        ["\"image_url\"", "\"input_image\"", "\"media_type\"", "\"is_error\":true"]
            .iter()
            .all(|part| model.heard().contains(part))
    );
    let imports = "import type { Message, MessageCreateParamsNonStreaming } from '@anthropic-ai/sdk/resources/messages/messages';
        import type { ChatCompletion, ChatCompletionCreateParamsNonStreaming } from 'openai/resources/chat/completions/completions';
        import type { Response, ResponseCreateParamsNonStreaming } from 'openai/resources/responses/responses';";
    repo.holds_to_types(imports, &typed);
}

#[test]
fn a_model_gets_its_reasoning_back_and_as_much_room_for_it_as_its_server_allows() {
    let (mut repo, scripts) = (Repo::cart(&[]), finding_odd_sums());
    let model = repo.with_model(move |asked| {
        let (mut answer, limit) = (scripted(&scripts, asked), asked.body["max_tokens"].as_u64().unwrap_or(0));
        let is_first = [&asked.body["messages"], &asked.body["input"]].iter().all(|history| history.get(1).is_none());
        let cut_off = |items: &mut serde_json::Value| items.as_array_mut().unwrap().truncate(1);
        match asked.body["model"].as_str().unwrap() {
            "older" if limit > 8192 => return invalid(&format!("max_tokens: {limit} > 8192, which is the maximum")),
            "thinker" if limit < 30_000 || is_first => {
                cut_off(&mut answer.2["content"]);
                answer.2["stop_reason"] = "max_tokens".into();
            }
            REASONER if is_first && answer.0 == 200 => {
                cut_off(&mut answer.2["output"]);
                answer.2["incomplete_details"] = json!({"reason": "max_output_tokens"});
            }
            "narrow" if !is_first => {
                answer.2 = json!({"content": [], "stop_reason": "model_context_window_exceeded"});
            }
            _ => {}
        }
        answer
    });
    repo.rounding_up();
    for (lead, investigator) in [("openai:deepseek", "anthropic:thinker"), ("anthropic:older", "openai:reasoner")] {
        let report = repo.review(&["--model", lead, "--investigator", investigator]).is("fail");
        assert_eq!(outcomes(&report), ["Odd sums regression"]);
        repo.edit("cart.py", "\n\n\n", "\n\n\n# Again.\n");
    }
    let refused = model.exchanges().into_iter().filter(|(_, (status, ..))| *status != 200);
    assert_eq!(
        refused.map(|(asked, _)| asked.body["model"].clone()).collect::<Vec<_>>(),
        ["older", "older", "older", REASONER]
    );
    repo.review(&["--model", "openai:good", "--investigator", "anthropic:narrow"]).finds("model", &["context ran out"]);
}

#[test]
fn a_refused_picture_leaves_the_earlier_turns_as_they_were() {
    let mut repo = Repo::cart(&[]);
    let first = ("drive", json!({"steps": [{"terminal": "echo ready; sleep 60"}, {"wait": "ready"}], "picture": true}));
    let again = ("drive", json!({"steps": [{"wait": "ready"}], "picture": true}));
    let looks = vec![first, again.clone(), again];
    let scripts = [
        (LEAD, vec![suspect("Even sums")]),
        ("Even sums", [looks, testing("even", "assert cart.half(4) == 2")].concat()),
    ];
    let model = repo.with_model(move |asked| match asked.body.to_string().matches("image/png").count() {
        0 | 1 => scripted(&scripts, asked),
        _ => invalid("Too many images."),
    });
    assert_eq!(outcomes(&repo.rounding_up().review(&["--model", "anthropic:large"]).is("pass")), ["Even sums held"]);
    assert_eq!(model.exchanges().iter().filter(|(_, (status, ..))| *status != 200).count(), 1);
}

#[test]
fn a_busy_model_is_asked_again_and_one_that_refuses_makes_no_pass() {
    let (mut repo, tries, scripts) = (Repo::cart(&[]), AtomicU32::new(0), finding_odd_sums());
    let model = repo.with_model(move |asked| {
        match (asked.body["model"].as_str().unwrap(), tries.fetch_add(1, Ordering::SeqCst)) {
            (_, 0) => (529, "", json!({"error": {"type": "overloaded_error"}})),
            (_, 1) => (429, "retry-after-ms: 10\r\n", json!({})),
            ("coy", _) => (200, "", json!({"content": [], "stop_reason": "refusal"})),
            ("unpaid", _) => {
                (429, "", json!({"error": {"code": "insufficient_quota", "message": format!("{KEY} has no credit")}}))
            }
            _ => scripted(&scripts, asked),
        }
    });
    let report = repo.rounding_up().review(&["--model", "openai:unpaid"]).is("inconclusive");
    report.finds("model", &["answers 429 [key] has no credit", "--model none"]);
    assert_eq!(model.exchanges().len(), 3);
    repo.review(&["--model", "openai:good", "--investigator", "anthropic:coy"])
        .is("inconclusive")
        .finds("model", &["declines"]);

    repo.review(&["--model", &format!("openai:good@{}/v1", model.url), "--steps", "1"])
        .is("pass")
        .finds("model", &["1 step ran out"]);
    assert!(!model.exchanges().last().unwrap().0.head.contains(KEY));
    let report =
        repo.review(&[&MODEL[..], &["--tokens", "250"]].concat()).is("pass").finds("model", &["250 tokens ran out"]);
    assert_eq!(outcomes(&report), ["Odd sums untried"]);
    assert_eq!(model.exchanges().last().unwrap().0.body["max_completion_tokens"], 50);
}

#[test]
fn time_ends_a_command_that_a_model_waits_for() {
    let (mut repo, seconds) = (Repo::cart(&[]), long_time());
    repo.with_scripts(vec![(
        LEAD,
        vec![("run", json!({"command": format!("sleep {seconds}"), "timeout_seconds": 900}))],
    )]);
    repo.rounding_up().review(&[&MODEL[..], &["--time", "8s"]].concat()).is("pass").finds("model", &["8 s ran out"]);
    assert_eq!(sleepers(&seconds), 0);
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    let mut repo = Repo::cart(&[]);
    let review =
        |repo: &Repo, flags: &str| repo.proofbox(&[&["review"], &flags.split(' ').collect::<Vec<_>>()[..]].concat());
    review(&repo, "--model gpt").refused(2, "write openai:NAME");
    review(&repo, "--model anthropic:large").refused(2, "set ANTHROPIC_API_KEY");
    review(&repo, "--investigator openai:small").refused(2, "need a lead");
    repo.with_scripts(Vec::new());
    review(&repo, "--model openai:large --mode local").refused(2, "a shell on this machine");
    review(repo.configure("pass_env = ['OPENAI_API_KEY']"), "--model openai:large")
        .refused(2, "would show OPENAI_API_KEY");
    assert!(!repo.proofbox(&["list", "--json"]).ok().contains("verdict"));
}

/// The model is too small to call tools, so this shows only that the protocol is spoken.
#[test]
fn llama_cpp_is_asked_and_answers() {
    let (repo, address) = (Repo::cart(&[]), own_address());
    let (host, port) = address.split_once(':').unwrap();
    let mut server = repo.command(servers().join("bin/llama-server"));
    server.args(["--host", host, "--port", port, "--threads", "1", "--ctx-size", "4096", "--temp", "0", "--model"]);
    let _server =
        Running(server.arg(servers().join("smollm.gguf")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| {
        run(repo.command("curl").args(["-fs", "--noproxy", "*", &format!("{address}/health")]), "").status == 0
    });
    let report = repo
        .rounding_up()
        .review(&["--model", &format!("openai:smollm@http://{address}/v1"), "--tokens", "12"])
        .is("pass");
    let transcript = repo.log(&report, "transcript-lead");
    let said = transcript.split("\nmodel\n").nth(1).unwrap().lines().next().unwrap();
    assert!(
        said.contains(char::is_alphabetic) && (300..2000).contains(&report.0["review"]["tokens"].as_u64().unwrap()),
        "{transcript}"
    );
}
