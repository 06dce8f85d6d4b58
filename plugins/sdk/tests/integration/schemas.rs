use rtunnel_sdk::schema::Schema;
use rtunnel_sdk::{ConstraintColumn, Context, DataType, Result, Table, TablePath};

fn table(schema: &str) -> Result<Table> {
    serde_json::from_str::<Schema>(schema).unwrap().to_table(TablePath::whole("unnamed"))
}

#[test]
fn fields_keep_their_order_and_a_block_is_a_row() {
    let table = table(r#"{"fields": {"10": "int", "2": {"z": "null", "a": "long"}}}"#).unwrap();
    let columns = DataType::Row(table.fields.to_vec());
    assert_eq!(columns.to_string(), "{10 = int, 2 = {z = null, a = bigint}}");
    assert_eq!(table.path.to_string(), "unnamed");
}

#[test]
fn columns_and_keys_keep_their_details() {
    let schema = r#"{
        "columns": [
            {"name": "a", "type": "decimal(3, 2)", "columnLength": 3, "columnScale": 2,
             "nullable": false, "defaultValue": 1.10, "comment": "why"},
            {"name": "b", "type": "int"}
        ],
        "primaryKey": {"name": "pk", "columnNames": ["b", "a"]},
        "constraintKeys": [{"constraintName": "k", "constraintType": "UNIQUE_KEY",
            "constraintColumns": [{"columnName": "a", "sortType": "DESC"}, {"columnName": "b"}]}]
    }"#;
    let table = table(schema).unwrap();
    let [a, b] = &table.fields[..] else { panic!("two columns") };
    assert_eq!((a.length, a.scale, a.not_null, b.not_null), (Some(3), Some(2), true, false));
    assert_eq!((a.default.as_deref(), a.comment.as_deref()), (Some("1.10"), Some("why")));
    assert_eq!(table.primary_key.unwrap().columns, ["b", "a"]);
    let columns = [("a", true), ("b", false)]
        .map(|(name, descending)| ConstraintColumn { name: name.into(), descending });
    assert_eq!(table.constraint_keys[0].columns, columns);
}

#[test]
fn a_table_name_has_up_to_three_parts() {
    for (name, schema_first, database, schema) in [
        ("t", false, None, None),
        ("a.t", false, Some("a"), None),
        ("a.t", true, None, Some("a")),
        ("a.b.t", true, Some("a"), Some("b")),
    ] {
        let path = table(&format!(r#"{{"table": "{name}", "schema_first": {schema_first}}}"#))
            .unwrap()
            .path;
        assert_eq!((path.database.as_deref(), path.schema.as_deref()), (database, schema));
        assert_eq!(path.to_string(), name);
    }
}

#[test]
fn an_unnamed_table_is_called_after_its_stream() {
    let mut context = Context::default();
    assert_eq!(context.default_table_path().to_string(), "default.default.default");
    for (stream, table) in [("db.t", "t"), ("a.b.c.d", "a.b.c.d")] {
        context.output_name = Some(stream.into());
        assert_eq!(context.default_table_path().table, table);
    }
}

#[test]
fn a_fault_blames_its_part_of_the_block() {
    let column = |name, data_type| format!(r#"{{"name": "{name}", "type": "{data_type}"}}"#);
    let columns = |second: String| format!(r#"{{"columns": [{}, {second}]}}"#, column("a", "int"));
    for (schema, path) in [
        (r#"{"table": "a.b.c.d"}"#, "schema/table"),
        (r#"{"fields": {}, "columns": []}"#, "schema/columns"),
        (r#"{"fields": {"a": {"b": "text"}}}"#, "schema/fields/a/b"),
        (r#"{"fields": {"a": 5}}"#, "schema/fields/a"),
        (&columns(column("b", "text")), "schema/columns/1/type"),
        (&columns(column("a", "int")), "schema/columns/1/name"),
    ] {
        assert_eq!(table(schema).unwrap_err().option_path.join("/"), path);
    }
}
