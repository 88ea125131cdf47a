//! Keeps the start and the end of a stream of any length.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::locked;

const KEPT_AT_EACH_END: usize = 4 << 20;

pub struct Output {
    each_end: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    pub total: u64,
}

impl Default for Output {
    fn default() -> Self {
        Self::keeping(KEPT_AT_EACH_END)
    }
}

impl Output {
    pub fn keeping(each_end: usize) -> Self {
        Self { each_end, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(self.each_end - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(self.each_end));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let dropped = self.total - (self.head.len() + self.tail.len()) as u64;
        if dropped > 0 {
            self.head.extend(format!("\n[proofbox left out {dropped} bytes]\n").as_bytes());
        }
        self.head.extend(self.tail);
        self.head
    }
}

/// The end of what a running job has printed so far, for another part of the program to look at.
#[derive(Debug, Default)]
pub struct RecentOutput(Mutex<(VecDeque<u8>, bool)>);

impl RecentOutput {
    const KEPT: usize = 16 << 10;

    pub fn push(&self, bytes: &[u8]) {
        let (kept, has_changed) = &mut *locked(&self.0);
        kept.extend(&bytes[bytes.len().saturating_sub(Self::KEPT)..]);
        kept.drain(..kept.len().saturating_sub(Self::KEPT));
        *has_changed = true;
    }

    /// Starts with a whole line, so that no secret is cut in half. `None` if nothing was printed since the last call.
    pub fn if_changed(&self) -> Option<Vec<u8>> {
        let (kept, has_changed) = &mut *locked(&self.0);
        let is_cut = kept.len() == Self::KEPT;
        std::mem::take(has_changed).then(|| kept.iter().copied().skip_while(|byte| is_cut && *byte != b'\n').collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recent_output_never_starts_inside_a_line() {
        let recent = RecentOutput::default();
        recent.push(b"first\n");
        assert_eq!((recent.if_changed(), recent.if_changed()), (Some(b"first\n".into()), None));
        [&vec![b'x'; RecentOutput::KEPT][..], b"\nlast\n"].iter().for_each(|bytes| recent.push(bytes));
        assert_eq!(recent.if_changed(), Some(b"\nlast\n".into()));
    }

    #[test]
    fn long_output_loses_its_middle() {
        let mut output = Output::default();
        [&b"first"[..], &vec![b'x'; 3 * KEPT_AT_EACH_END], b"last"].iter().for_each(|bytes| output.push(bytes));
        let kept = output.finish();
        assert!(kept.starts_with(b"first") && kept.ends_with(b"last") && kept.len() < 2 * KEPT_AT_EACH_END + 100);
    }
}
