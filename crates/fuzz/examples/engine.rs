//! Feeds the target that `PROOFBOX_FUZZ` names: from libFuzzer if `scripts/fuzz` built this, else from standard input.
#![cfg_attr(fuzzing, no_main)]

fn feed(input: &[u8]) -> bool {
    let name = std::env::var("PROOFBOX_FUZZ").unwrap_or_default();
    let (_, target) =
        proofbox_fuzz::TARGETS.iter().find(|target| target.0 == name).expect("PROOFBOX_FUZZ names a target");
    target(input)
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    feed(input);
});

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let mut input = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut input)?;
    println!("understood: {}", feed(&input));
    Ok(())
}
