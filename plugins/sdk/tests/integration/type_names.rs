use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rtunnel_sdk::schema::parse_type;

use crate::strategies::{any_type, seeded};

const PARTS: &[&str] = &[
    "map", "array", "int", "decimal", "<", ">", "(", ")", "{", "}", ",", "=", "\"", "\n", " ", "1",
    "é",
];

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_type_is_read_back_from_its_name(data_type in any_type()) {
        let name = data_type.to_string();
        prop_assert_eq!(&parse_type(&name.replace(' ', "")).unwrap(), &data_type);
        prop_assert_eq!(parse_type(&name).unwrap(), data_type);
    }

    #[test]
    fn a_fault_points_inside_the_text(parts in vec(select(PARTS), 0..10)) {
        let text = parts.concat();
        if let Some(offset) = parse_type(&text).err().and_then(|fault| fault.offset) {
            prop_assert!(text.is_char_boundary(offset as usize));
        }
    }
}

#[test]
fn names_have_other_spellings() {
    let row_in_map = "map<string, {a = int, R = {b = decimal(3, 1)}}>";
    for (written, expected) in [
        (" LONG ", "bigint"),
        ("Short", "smallint"),
        ("byte", "tinyint"),
        ("big int", "bigint"),
        ("DECIMAL ( 10 , 2 )", "decimal(10, 2)"),
        ("Array < Map < String , Long > >", "array<map<string, bigint>>"),
        ("map<string, {a=int\r\nR{b=decimal(3,1)}}>", row_in_map),
        (r#"map<string, {"a":"int","R":{"b":"decimal(3, 1)"}}>"#, row_in_map),
    ] {
        assert_eq!(parse_type(written).unwrap().to_string(), expected);
    }
}

#[test]
fn faults_say_what_was_expected() {
    for (written, expected) in [
        ("varchar", "unknown type `varchar`; the types are string"),
        ("", "unknown type"),
        ("decimal", "a precision and a scale"),
        ("decimal(10)", "a precision and a scale"),
        ("array", "expected `<`"),
        ("array<int", "expected `>`"),
        ("map<int>", "expected `,`"),
        ("int>", "expected the end"),
        ("{a}", "`name = type`"),
        ("{a = int", "`name = type`"),
        ("{a = int, a = int}", "two members named `a`"),
        (&"array<".repeat(100_000), "deeper than 32"),
        (&"\"".repeat(100_000), "deeper than 32"),
    ] {
        let message = parse_type(written).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(parse_type("map<int>").unwrap_err().offset, Some(7));
}
