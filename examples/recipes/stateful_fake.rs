use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use mcp_testkit_client::blocking::Client;
use mcp_testkit_listener::{Failure, Fixture, Listener, Mock, Reply, responders::typed};
use serde::Deserialize;
use serde_json::json;

type Notes = Arc<Mutex<HashMap<String, String>>>;

#[derive(Deserialize)]
struct Note {
    title: String,
    #[serde(default)]
    text: String,
}

/// A notebook that works. The test keeps a handle on its state.
fn notebook(notes: &Notes) -> Fixture {
    let (for_saving, for_reading) = (notes.clone(), notes.clone());
    let save = typed(move |note: Note| {
        for_saving.lock().unwrap().insert(note.title, note.text);
        Ok("saved")
    });
    let read = typed(move |note: Note| {
        let text = for_reading.lock().unwrap().get(&note.title).cloned();
        text.ok_or(Failure::tool("no such note"))
    });
    Fixture::new()
        .with(Mock::tool("save").respond(save))
        .with(Mock::tool("read").respond(read))
}

#[test]
fn a_note_survives_a_failed_save() {
    let notes = Notes::default();
    let server = Listener::builder().mount(notebook(&notes)).start().unwrap();
    let client = Client::connect(server.url()).unwrap(); // or the code under test
    let save = |text| client.call_tool("save", json!({ "title": "list", "text": text }));

    save("milk").unwrap();
    {
        let full = Mock::tool("save").respond(Reply::tool_error("the disk is full"));
        let _outage = server.mount_override(full);
        assert!(save("eggs").is_err());
    }

    let note = client
        .call_tool("read", json!({ "title": "list" }))
        .unwrap();
    assert_eq!(note.text(), "milk");
    assert_eq!(notes.lock().unwrap().len(), 1);
}
