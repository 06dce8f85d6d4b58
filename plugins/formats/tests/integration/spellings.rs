//! What each type accepts and refuses in JSON, and how each format writes it.

use DataType as T;
use rtunnel_contract::DataType;
use rtunnel_formats::{LossKind, display, json, plain, text};

use crate::{DECIMAL, from_json, read_with, row_type, to_json, written};

/// Each of the spellings is read without a loss, and written as `expected`.
#[track_caller]
fn accepts(data_type: &DataType, spellings: &[&str], expected: &str) {
    for spelling in spellings {
        let (column, losses) = from_json(data_type, spelling).expect(spelling);
        assert_eq!((&*to_json(&column), losses), (expected, Vec::new()), "{spelling}");
    }
}

#[track_caller]
fn refuses(data_type: &DataType, spellings: &[&str]) {
    for spelling in spellings {
        assert!(from_json(data_type, spelling).is_err(), "{spelling} as {data_type}");
    }
}

/// For the types that are spelt alike in a JSON string and in delimited text. None is a refusal.
#[track_caller]
fn reads_as(data_type: &DataType, spellings: &[&str], expected: Option<&str>) {
    for spelling in spellings {
        let piece = read_with(data_type, |column, losses| {
            text::read_cell(spelling.as_bytes(), column, losses)
        });
        for read in [piece, from_json(data_type, &format!("\"{spelling}\""))] {
            let read = read.ok().map(|(column, losses)| (to_json(&column), losses));
            assert_eq!(
                read,
                expected.map(|text| (format!("\"{text}\""), Vec::new())),
                "{spelling}"
            );
        }
    }
}

#[test]
fn booleans() {
    accepts(&T::Boolean, &["true", r#""true""#, r#"" TRUE ""#], "true");
    accepts(&T::Boolean, &["false", r#""False""#], "false");
}

#[test]
fn integers() {
    for data_type in [T::TinyInt, T::SmallInt, T::Int, T::BigInt] {
        accepts(&data_type, &["7", r#""+7""#, r#""007""#, r#"" 7 ""#], "7");
        refuses(&data_type, &[r#""""#, r#""1.9""#, r#""1.0""#, r#""0x7""#, "true", "[7]"]);
    }
    for (data_type, bits) in [(T::TinyInt, 8), (T::SmallInt, 16), (T::Int, 32), (T::BigInt, 64)] {
        let edge = 1_i128 << (bits - 1);
        for fits in [-edge, edge - 1].map(|number| number.to_string()) {
            accepts(&data_type, &[&fits], &fits);
        }
        refuses(&data_type, &[&edge.to_string(), &(-edge - 1).to_string(), "1e30", "1e999999999"]);
    }
    refuses(&T::TinyInt, &["1.0"]);
    refuses(&T::SmallInt, &["1e1"]);
    accepts(&T::Int, &["100.0", "1e2", "1000e-1"], "100");
    accepts(&T::BigInt, &["9007199254740993.0"], "9007199254740993");
}

#[test]
fn floats() {
    for data_type in [T::Float, T::Double] {
        accepts(&data_type, &["1", "1.00", "10e-1", r#"" 1 ""#, r#""+1.""#], "1.0");
        for special in [r#""NaN""#, r#""Infinity""#, r#""-Infinity""#, "-0.0", "0.1"] {
            accepts(&data_type, &[special], special);
        }
        refuses(&data_type, &[r#""""#, r#""inf""#, r#""nan""#, r#""1,5""#, "NaN", "true"]);
    }
    // By way of a double this would land on a tie, and round down.
    accepts(&T::Float, &["16777217.0000000001"], "1.6777218E7");
}

#[test]
fn decimals() {
    accepts(&DECIMAL, &["1.10", r#""1.1""#, r#""+01.10""#, "11e-1"], "1.1");
    accepts(&DECIMAL, &["100.00", "1e2", r#""1E+2""#], "100");
    accepts(&DECIMAL, &["0.000", "-0", "0e9"], "0");
    accepts(&DECIMAL, &["-1e-9"], "-0.000000001");
    let long = "12345678901234567890123456789012345678.123456789";
    accepts(&DECIMAL, &[long], long);
    refuses(&DECIMAL, &[r#"" 1""#, r#""""#, r#"".""#, r#""1e""#, r#""NaN""#, "1e10001", "true"]);
}

#[test]
fn strings() {
    accepts(&T::String, &["true"], r#""true""#);
    accepts(&T::String, &["123456789012345678901234567890"], r#""123456789012345678901234567890""#);
    accepts(&T::String, &["1.50"], r#""1.5""#);
    accepts(&T::String, &["1e2", "100.0"], r#""100.0""#);
    accepts(&T::String, &["-0.0"], r#""-0.0""#);
    accepts(&T::String, &[r#"{ "b": [1, 2.50], "a": {} }"#], r#""{\"b\":[1,2.5],\"a\":{}}""#);
    let escaped = r#""\"\\\b\t\n\f\r\u001F/é😀""#;
    let raw = "\"\\\"\\\\\u{8}\t\n\u{c}\r\u{1f}\\/\\u00e9\\ud83d\\ude00\"";
    accepts(&T::String, &[escaped, raw], escaped);
    refuses(&T::String, &[r#""\ud83d""#, r#""\ude00""#, r#""\ud83d\u0041""#, r#""\x41""#]);
}

#[test]
fn bytes() {
    accepts(&T::Bytes, &[r#""aP8=""#], r#""aP8=""#);
    accepts(&T::Bytes, &[r#""""#], r#""""#);
    refuses(&T::Bytes, &[r#""aP8""#, r#""a-_8""#, "1234", "true", "[1]"]);
}

#[test]
fn dates() {
    let spellings = [
        "2024-01-05",
        "2024/01/05",
        "2024/1/5",
        "2024.01.05",
        "20240105",
        "2024年01月05日",
        "2024-01-05T00:00:00",
        "2024-01-05T00:00:00Z",
        "2024-01-05T00:00:00.000Z",
    ];
    reads_as(&T::Date, &spellings, Some("2024-01-05"));
    accepts(&T::Date, &["20240105"], r#""2024-01-05""#);
    let wrong = ["2023-02-30", "01:02:03", "2024-01/05", "24-01-05", " 2024-01-05", "2024-01-05Z"];
    reads_as(&T::Date, &wrong, None);
}

#[test]
fn times() {
    reads_as(&T::Time, &["01:02:03", "01:02:03.0"], Some("01:02:03"));
    reads_as(&T::Time, &["01:02:03.12", "01:02:03.120000000"], Some("01:02:03.12"));
    let wrong = ["01:02", "1:02:03", "24:00:00", "01:02:03.", "01:02:03.1234567891", "01:02:03Z"];
    reads_as(&T::Time, &wrong, None);
}

#[test]
fn timestamps() {
    for start in ["2024-01-05T", "2024-01-05 ", "2024/01/05 ", "2024.01.05 "] {
        for time in ["01:02:03", "01:02:03.5", "01:02:03.000000001"] {
            let expected = format!("2024-01-05T{time}");
            reads_as(&T::Timestamp, &[&format!("{start}{time}")], Some(&expected));
        }
    }
    let whole =
        ["2024-1-5 01:02:03", "2024/1/5 01:02:03", "20240105010203", "2024年01月05日 01时02分03秒"];
    reads_as(&T::Timestamp, &whole, Some("2024-01-05T01:02:03"));
    let short = ["2024-1-5 01:02", "2024-01-05 01:02", "2024/1/5 01:02", "2024/01/05 01:02"];
    reads_as(&T::Timestamp, &short, Some("2024-01-05T01:02:00"));
    let wrong = [
        "2024-01-05T01:02:03Z",
        "2024-01-05T01:02:03+08:00",
        "1704416523",
        "1704416523000",
        "2024-01-05",
        "2024-01-05T01:02",
        "2024-01-05 1:02:03",
        "2023-02-30 01:02:03",
    ];
    reads_as(&T::Timestamp, &wrong, None);
    refuses(&T::Timestamp, &["1704416523", "1704416523000"]);
}

#[test]
fn arrays_maps_and_rows() {
    let (array, map) = (T::array(T::Int), T::map(T::Date, T::Int));
    let row = row_type(&[("a", T::Int), ("b", array.clone())]);
    accepts(&array, &[r#"[1, "2", null]"#], "[1,2,null]");
    let dates = r#"{"2024/2/1": 1, "20240101": 2, "2024-02-01": 3}"#;
    accepts(&map, &[dates], r#"{"2024-02-01":3,"2024-01-01":2}"#);
    accepts(&T::map(T::Boolean, T::Int), &[r#"{"true": 1, "TRUE": 2}"#], r#"{"true":2}"#);
    accepts(
        &row,
        &["[1]", r#"{"x": [], "a": 1}"#, r#"{"b": [5], "a": 1, "b": null}"#],
        r#"{"a":1,"b":null}"#,
    );
    for data_type in [&array, &map, &row] {
        accepts(data_type, &["null"], "null");
        refuses(data_type, &["1", "true", r#""text""#]);
    }
    refuses(&array, &["{}", r#"[1, "x"]"#]);
    refuses(&map, &["[]", r#"{"x": 1}"#]);
    accepts(&T::Null, &["null", "1", r#""x""#, "[1]"], "null");
}

#[test]
fn lossy_conversions_are_made_and_noted() {
    use LossKind::*;
    for (data_type, json, expected, loss) in [
        (T::Boolean, "1", "false", ReadAsFalse),
        (T::Boolean, r#""yes""#, "false", ReadAsFalse),
        (T::Int, "-1.9", "-1", FractionCut),
        (T::BigInt, "-5e-1", "0", FractionCut),
        (T::Float, "1e39", r#""Infinity""#, Overflow),
        (T::Double, "-1e309", r#""-Infinity""#, Overflow),
        (T::String, "0.12345678901234567890", r#""0.12345678901234568""#, DigitsRounded),
        (T::Date, r#""2024-01-05T01:02:03.5Z""#, r#""2024-01-05""#, TimeDropped),
        (row_type(&[("a", T::Int)]), "[1, 2, 3]", r#"{"a":1}"#, SurplusPieces),
    ] {
        let (column, losses) = from_json(&data_type, json).unwrap();
        assert_eq!((&*to_json(&column), losses), (expected, vec![loss]), "{json}");
    }
}

#[test]
fn in_a_job_file_a_whole_number_is_an_integer_except_for_a_decimal() {
    for (data_type, json, expected) in [
        (T::TinyInt, "1.0", "1"),
        (T::array(T::SmallInt), "[1e3]", "[1000]"),
        (T::String, "1.0", "1"),
        (T::String, "1.10", "1.1"),
        (T::String, "[2.0, 1e30]", "[2,1.0E30]"),
        (T::Double, "1e3", "1000.0"),
        (DECIMAL, "1.00", "1.00"),
    ] {
        let (column, _) =
            read_with(&data_type, |column, losses| json::read_literal(json, column, losses))
                .unwrap();
        assert_eq!(written(|out| plain::write(&column, 0, out)), expected);
    }
}

#[test]
fn the_text_of_a_hash_field_is_read_like_a_json_string() {
    for (data_type, text, expected) in [
        (T::Int, &b" 5 "[..], Some("5")),
        (T::String, b"null", Some(r#""null""#)),
        (T::String, b"\xFF", None),
        (T::Bytes, b"aP8=", Some(r#""aP8=""#)),
        (T::Bytes, b"h\xFF", Some(r#""aP8=""#)),
        (T::array(T::Int), b"[1]", Some("[1]")),
        (T::array(T::Int), b"", Some("null")),
    ] {
        let read =
            read_with(&data_type, |column, losses| json::read_text_cell(text, column, losses));
        assert_eq!(read.ok().map(|(column, _)| to_json(&column)).as_deref(), expected);
    }
}

#[test]
fn each_format_writes_in_its_own_way() {
    let row = row_type(&[("a", T::Int), ("b", T::array(T::String))]);
    let (midnight, noon) = ("2024-01-05T00:00:00", "2024-01-05T12:00:01.5");
    let quoted = |text| format!("\"{text}\"");
    // The type and JSON, then: bare JSON, delimited, plain and display.
    for (data_type, json, expected) in [
        (T::Int, "null", [""; 4]),
        (T::Boolean, "true", ["true"; 4]),
        (T::String, r#""a,\"b""#, ["a,\"b"; 4]),
        (T::Double, r#""-Infinity""#, ["-Infinity"; 4]),
        (T::Float, "1e7", ["1.0E7"; 4]),
        (T::Date, r#""0001/2/3""#, ["0001-02-03"; 4]),
        (DECIMAL, "100.00", ["100", "100.00", "100.00", "100.00"]),
        (T::Time, r#""01:02:00""#, ["01:02:00", "01:02:00", "01:02", "01:02"]),
        (T::Time, r#""01:02:03.12""#, ["01:02:03.12", "01:02:03", "01:02:03.120", "01:02:03.120"]),
        (
            T::Timestamp,
            &quoted(midnight),
            [midnight, "2024-01-05 00:00:00", "2024-01-05T00:00", "2024-01-05T00:00"],
        ),
        (
            T::Timestamp,
            &quoted(noon),
            [noon, "2024-01-05 12:00:01", "2024-01-05T12:00:01.500", "2024-01-05T12:00:01.500"],
        ),
        (T::Bytes, r#""aMOp""#, ["aMOp", "hé", "hé", "[104, -61, -87]"]),
        (T::FloatVector, "[1, 2]", ["[1.0,2.0]", "1.0\u{2}2.0", "[1.0,2.0]", "[1.0, 2.0]"]),
        (
            T::map(T::Int, T::Int),
            r#"{"1": 2}"#,
            [r#"{"1":2}"#, "1\u{3}2", r#"{"1":2}"#, r#"{"1":2}"#],
        ),
        (
            row,
            r#"[null, ["x", null]]"#,
            [
                r#"{"a":null,"b":["x",null]}"#,
                "\u{2}x\u{3}",
                r#"{"a":null,"b":["x",null]}"#,
                "[null, [x, null]]",
            ],
        ),
    ] {
        let (column, _) = from_json(&data_type, json).unwrap();
        let forms = [
            written(|out| json::write_bare_cell(&column, 0, out)),
            written(|out| text::write_cell(&column, 0, out).unwrap()),
            written(|out| plain::write(&column, 0, out)),
            written(|out| display::write(&column, 0, out)),
        ];
        assert_eq!(forms, expected, "{json} as {data_type}");
    }
}
