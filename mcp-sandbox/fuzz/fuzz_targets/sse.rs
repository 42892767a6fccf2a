//! However a stream is cut, it gives the same events, and each survives being encoded again.
#![no_main]

use mcp_testkit_core::{
    Limits,
    wire::{SseDecoder, SseEvent},
};

/// The events up to the end or the first refusal, and whether there was one.
fn decode(stream: &[u8], chunk: usize, limits: &Limits) -> (Vec<SseEvent>, bool) {
    let (mut decoder, mut events) = (SseDecoder::new(limits), Vec::new());
    for chunk in stream.chunks(chunk) {
        decoder.push(chunk);
        while let Some(event) = decoder.next_event().transpose() {
            let Ok(event) = event else {
                return (events, true);
            };
            events.push(event);
        }
    }
    (events, false)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chunk, limit, stream @ ..] = input else {
        return;
    };
    let limits = Limits::default().with_message_bytes(usize::from(*limit) + 1);
    let whole = decode(stream, usize::MAX, &limits);
    assert_eq!(decode(stream, usize::from(*chunk) + 1, &limits), whole);
    for event in whole.0 {
        assert!(event.data().len() <= limits.message_bytes());
        assert_eq!(
            decode(&event.encode(), usize::MAX, &Limits::default()),
            (vec![event], false)
        );
    }
});
