//! However a stream is cut, it gives the same lines and the same refusals.
#![no_main]

use mcp_testkit_core::{Limits, wire::LineDecoder};

fn decode(stream: &[u8], chunk: usize, limits: &Limits) -> Vec<Option<Vec<u8>>> {
    let (mut decoder, mut lines) = (LineDecoder::new(limits), Vec::new());
    for chunk in stream.chunks(chunk).map(Some).chain([None]) {
        match chunk {
            Some(chunk) => decoder.push(chunk),
            None => decoder.finish(),
        }
        while let Some(line) = decoder.next_line().transpose() {
            lines.push(line.ok().map(Into::into));
        }
    }
    lines
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chunk, limit, stream @ ..] = input else {
        return;
    };
    let limits = Limits::default().with_message_bytes(usize::from(*limit) + 1);
    let whole = decode(stream, usize::MAX, &limits);
    assert_eq!(decode(stream, usize::from(*chunk) + 1, &limits), whole);
    assert!(
        whole
            .iter()
            .flatten()
            .all(|line| line.len() <= limits.message_bytes() && !line.contains(&b'\n'))
    );
});
