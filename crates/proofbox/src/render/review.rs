//! The rows of a report that say what a review tried, and how far the verdict can be trusted.

use proofbox_report::text::{clip, count};
use proofbox_report::{Bearing, Inquiry, Mutations, Report, Suspicion};

use super::Extent;
use crate::render::rows::{Rows, labelled};
use crate::render::style::{DIM, inline};

fn mutations(all: &Mutations, extent: Extent) -> Vec<String> {
    let others = [(all.unbuilt, "did not build"), (all.untried, "found no time")];
    let others: String =
        others.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!(", {number} {what}")).collect();
    let head = match all.tried() {
        0 if others.is_empty() => "no changed line can be mutated".into(),
        tried => format!("tests notice {} of {}{others}", all.noticed, count(tried, "mutation")),
    };
    let unnoticed = all.unnoticed.iter().filter(|_| extent == Extent::Whole);
    [head]
        .into_iter()
        .chain(unnoticed.map(|one| inline(&format!("unnoticed at {}:{}: {}", one.path, one.line, one.now))))
        .collect()
}

fn suspicions(review: &Inquiry, report: &Report, extent: Extent) -> Vec<String> {
    let number = |outcome| review.suspicions.iter().filter(|one| one.outcome == outcome).count();
    let all = [Bearing::Regression, Bearing::NewBehaviour, Bearing::Held, Bearing::Dropped, Bearing::Untried];
    let counts: String =
        all.into_iter().filter(|one| number(*one) > 0).map(|one| format!(", {} {one}", number(one))).collect();
    let by = if review.models.is_empty() {
        "replayed".into()
    } else {
        format!("{}, {} tokens", inline(&review.models.join(" and ")), review.tokens)
    };
    let mut lines = vec![format!("{}{counts}  {DIM}{by}{DIM:#}", count(review.suspicions.len(), "suspicion"))];
    // A suspicion that was not reproduced rests only on a model's claim.
    for Suspicion { outcome, title, why, .. } in
        review.suspicions.iter().filter(|one| extent == Extent::Whole || one.outcome == Bearing::Held)
    {
        lines.push(format!("{outcome}: {}", clip(&inline(title), 1)));
        lines.extend((extent == Extent::Whole).then(|| format!("  {DIM}{}{DIM:#}", inline(why))));
    }
    if review.suspicions.iter().any(|one| one.outcome.counts()) {
        lines.push(format!("{DIM}proofbox export {0} --tests FILE, or proofbox fix --from {0}{DIM:#}", report.id));
    }
    lines
}

pub(super) fn rows(report: &Report, extent: Extent) -> Rows {
    let review = report.review.as_ref();
    let asked = review.filter(|review| !review.models.is_empty() || !review.suspicions.is_empty());
    let confidence =
        report.confidence.iter().filter(|_| review.is_some() || extent != Extent::OneScreen).flat_map(|one| {
            let raise = one
                .raise
                .iter()
                .filter(|_| one.level > 1)
                .map(|what| format!("{DIM}to raise it:{DIM:#} {}", inline(what)));
            [format!("confidence {} of 5", one.level)].into_iter().chain(raise)
        });
    [
        labelled(
            "mutants",
            review.and_then(|review| review.mutations.as_ref()).map(|all| mutations(all, extent)).unwrap_or_default(),
        ),
        labelled("review", asked.map(|review| suspicions(review, report, extent)).unwrap_or_default()),
        labelled("rating", confidence.collect()),
    ]
    .concat()
}
