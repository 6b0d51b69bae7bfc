//! The encodings, line ends and spellings of times that other tools write.

use roomlog_core::Time;

use crate::support::*;

sealed_too!(
    every_encoding_and_line_end_gives_the_same_history,
    a_lone_surrogate_in_utf_16_is_refused,
);

fn utf_16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

async fn every_encoding_and_line_end_gives_the_same_history(database: &TestDatabase) {
    let store = open(database).await;
    // In UTF-16 the second half of Ċ, and the first of ਅ, is the byte of a line feed.
    let payloads = [r#""é 🎲 Ċ ਅ �""#, &format!("{:?}", "🎲x".repeat(30_000))];
    let [first, second] = payloads.map(|data| line("r", data, ""));
    let plain = format!("{first}{second}");
    assert_eq!(
        import(&store, utf_16(&plain, u16::to_le_bytes)).await,
        imported(2, 0, 0)
    );
    assert!(replayed(&store, "r").await.notes == payloads);
    for same in [
        plain.clone().into_bytes(),
        plain.trim_end().into(),
        plain.replace('\n', "\r\n").into(),
        format!("\u{feff}{first}\u{feff}{second}").into(),
        format!("\n \t\r\n{first}\n\n  {second}\n").into(),
        utf_16(plain.replace('\n', "\r\n").trim_end(), u16::to_be_bytes),
    ] {
        assert_eq!(import(&store, same).await, imported(0, 0, 2));
    }
    for empty in [&b""[..], b"\n", b"\xef\xbb\xbf", b"\xff\xfe\n\0"] {
        assert_eq!(import(&store, empty).await, imported(0, 0, 0));
    }
}

async fn a_lone_surrogate_in_utf_16_is_refused(database: &TestDatabase) {
    let store = open(database).await;
    let text = format!(
        "\u{feff}{}{}",
        line("r", r#""sound""#, ""),
        line("r", r#""~""#, "")
    );
    let units = text.encode_utf16().map(|unit| {
        if unit == u16::from(b'~') {
            0xd83c
        } else {
            unit
        }
    });
    let bytes: Vec<u8> = units.flat_map(u16::to_le_bytes).collect();
    let refused = import(&store, bytes).await.unwrap_err();
    assert_says(refused, "line 2: the line is not UTF-8 text, nor UTF-16");
}

#[test]
fn times_are_read_in_their_common_spellings_and_written_in_one() {
    for (given, written) in [
        ("2021-05-19T07:18:21Z", "2021-05-19T07:18:21Z"),
        ("2021-05-19t07:18:21z", "2021-05-19T07:18:21Z"),
        ("2021-05-19 07:18:21+00", "2021-05-19T07:18:21Z"),
        ("2021-05-19T13:03:21+05:45", "2021-05-19T07:18:21Z"),
        ("2021-05-19 00:18:21 -0700", "2021-05-19T07:18:21Z"),
        ("2021-05-19 07:18:21 UTC", "2021-05-19T07:18:21Z"),
        ("20210519T071821Z", "2021-05-19T07:18:21Z"),
        ("Wed, 19 May 2021 09:18:21 +0200", "2021-05-19T07:18:21Z"),
        ("2021-05-19T07:18:21.500Z", "2021-05-19T07:18:21.5Z"),
        (
            "2021-05-19T07:18:21.123456789Z",
            "2021-05-19T07:18:21.123456Z",
        ),
        (
            "1969-12-31T23:59:59.999999999Z",
            "1969-12-31T23:59:59.999999Z",
        ),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"),
        ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z"),
        ("0000-01-01T00:00:00Z", "0000-01-01T00:00:00Z"),
        ("0000-01-01T00:00:00+23:59", "-000001-12-31T00:01:00Z"),
        ("9999-12-31T23:59:59Z", "9999-12-31T23:59:59Z"),
        (
            "9999-12-31T23:59:60.9999999999999Z",
            "9999-12-31T23:59:59.999999Z",
        ),
        ("9999-12-31", "9999-12-31T00:00:00Z"),
        (
            "2021-05-19T07:18:21.1234567891-00:00",
            "2021-05-19T07:18:21.123456Z",
        ),
        (" 2021-05-19 ", "2021-05-19T00:00:00Z"),
    ] {
        let time: Time = given.parse().unwrap();
        assert_eq!(
            (time.to_string(), written.parse()),
            (written.into(), Ok(time)),
            "{given}"
        );
    }
}

#[test]
fn a_time_that_could_mean_several_instants_or_none_is_refused() {
    assert_says(
        refusal("2021-05-19T07:18:21".parse::<Time>()),
        "names no time zone",
    );
    assert_says(
        refusal("9999-12-31T23:59:59-01:00".parse::<Time>()),
        "outside the years -9999 to 9999",
    );
    for text in [
        "",
        "2021-02-30",
        "19-05-21",
        "05/19/2021",
        "1621408701",
        "2021-05-19T25:00:00Z",
    ] {
        assert_says(refusal(text.parse::<Time>()), "is not understood");
    }
}

#[test]
fn arithmetic_on_times_stays_within_what_can_be_written() {
    for time in [
        ann().time + std::time::Duration::MAX,
        ann().time - std::time::Duration::MAX,
    ] {
        assert_eq!(time.to_string().parse(), Ok(time));
    }
    assert_eq!(
        (ann().time + std::time::Duration::MAX).to_string(),
        "9999-12-30T22:00:00.999999Z"
    );
    let never: Time = "9999-12-31T23:59:59Z".parse().unwrap();
    assert_eq!(never + std::time::Duration::from_secs(5), never);
    assert_eq!(
        (never - std::time::Duration::from_secs(5)).to_string(),
        "9999-12-31T23:59:54Z"
    );
}
