use bytes::Bytes;
use http::HeaderMap;
use mcp_testkit_core::{
    Limits, Masker, TransportKind,
    journal::{Direction, Draft, Recorder, Rule, Verbosity},
};

fn recorder(limits: Limits) -> Recorder {
    Recorder::new(&limits, Masker::new(), Vec::new(), Verbosity::Warn)
}

fn draft<'a>(direction: Direction, exchange: u64) -> Draft<'a> {
    let mut draft = Draft::new(direction, TransportKind::Http);
    draft.exchange = exchange;
    draft
}

#[test]
fn the_oldest_entries_go_first() {
    for limits in [Limits::default().with_journal_entries(2), Limits::default().with_journal_bytes(25_000)] {
        let recorder = recorder(limits);
        for size in 10_000..10_005 {
            recorder.record(draft(Direction::ToServer, 0), &vec![b'x'; size].into());
        }
        let sizes: Vec<_> = recorder.journal().entries().iter().map(|entry| entry.size()).collect();
        assert_eq!((sizes, recorder.journal().dropped()), (vec![10_003, 10_004], 3));
    }
}

#[test]
fn a_secret_is_read_only_by_name() {
    let recorder = recorder(Limits::default());
    let headers = HeaderMap::from_iter([(http::header::AUTHORIZATION, "Bearer hunter2".parse().unwrap())]);
    let mut draft = draft(Direction::ToServer, 1);
    draft.headers = Some(&headers);
    recorder.record(draft, &Bytes::from(r#"{"id":1,"method":"a","params":{"password":"hunter2"}}"#));

    let (journal, entry) = (recorder.journal(), &recorder.journal().entries()[0]);
    let shown = format!("{journal} {:?} {:?} {}", journal.exchanges(), entry.header_map(), entry.text());
    assert!(!shown.contains("hunter2"), "{shown}");
    assert_eq!(entry.header("Authorization"), Some("Bearer hunter2"));
}

#[tokio::test]
async fn requests_with_one_id_keep_their_own_responses() {
    let recorder = recorder(Limits::default());
    let (answered, ()) =
        tokio::join!(recorder.journal().wait_for(|entry| entry.direction() == Direction::ToClient), async {
            recorder.record(draft(Direction::ToServer, 1), &Bytes::from(r#"{"id":1,"method":"a"}"#));
            recorder.record(draft(Direction::ToServer, 2), &Bytes::from(r#"{"id":1,"method":"b"}"#));
            recorder.record(draft(Direction::ToClient, 2), &Bytes::from(r#"{"id":1,"result":2}"#));
        });
    assert_eq!(answered.exchange(), 2);
    assert_eq!(recorder.journal().exchanges_of("a")[0].result(), None);
    assert_eq!(recorder.journal().exchanges_of("b")[0].result().unwrap().as_str(), "2");
}

#[test]
#[should_panic(expected = "1001 time(s):\n  - [late] too late (specification: here)")]
fn deviations_are_counted_past_those_kept() {
    let recorder = recorder(Limits::default());
    (0..1001).for_each(|_| _ = recorder.deviate(Rule::new("late", "here").broken("too late")));
    recorder.journal().assert_conformant();
}
