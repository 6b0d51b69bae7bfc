use test_support::Binary;

/// The stock binary, pointed at one database.
pub fn stock(database: &str) -> Binary {
    Binary::new(env!("CARGO_BIN_EXE_roomlog"), database)
}

/// A `Set` line of a `document` room.
pub fn set(room: &str, key: &str, value: &str, rest: &str) -> String {
    format!(r#"{{"room":"{room}","cartridge":"document","type":"Set","data":{{"key":"{key}","value":{value}}}{rest}}}"#)
        + "\n"
}
