//! For every type of column, the snapshot and the log give the same bytes.

use super::*;

/// Each entry is a type, and then values of it. There is a column for each, and a row for each value.
/// The table is followed while its rows are inserted and updated, and then read by a snapshot.
fn compare(setup: &Setup, options: &str, prelude: &str, types: &[(String, Vec<String>)]) {
    let columns: Vec<String> =
        types.iter().enumerate().map(|(nth, (name, _))| format!("c{nth} {name}")).collect();
    setup.database.sql(prelude);
    setup.create("t", &format!("id int PRIMARY KEY, touched int, {}", columns.join(", ")));
    let sink = |database: u32| {
        setup.sink(&format!("db_num = {database}, key = \"t:${{id}}\", data_type = hash"))
    };
    let start = |database: u32| {
        setup.scratch.start(&job(STREAMING, &setup.source(options), &sink(database)), &[])
    };
    setup.database.sql("INSERT INTO t (id) VALUES (-1)");
    let mut log = start(0);
    log.until("its snapshot is done", |_| setup.redis.call("EXISTS t:-1"));

    let rows = types.iter().map(|(_, values)| values.len()).max().unwrap();
    let mut script = setup.either("", "SET sql_mode = '';").to_owned();
    for id in 0..rows {
        let given: Vec<(usize, &String)> =
            types.iter().enumerate().filter_map(|(nth, it)| Some((nth, it.1.get(id)?))).collect();
        let names: String = given.iter().map(|(nth, _)| format!(", c{nth}")).collect();
        let values: String = given.iter().map(|(_, value)| format!(", {value}")).collect();
        script += &format!("INSERT INTO t (id{names}) VALUES ({id}{values});\n");
    }
    setup.database.sql(
        &(script + "UPDATE t SET touched = 1 WHERE id % 2 = 0; INSERT INTO t (id) VALUES (-2)"),
    );
    log.until("the last row has come", |_| setup.redis.call("EXISTS t:-2"));
    log.stop("TERM").succeeded();
    let mut snapshot = start(1);
    snapshot.until("it has all rows", |_| setup.redis.call_in::<usize>(1, "DBSIZE") == rows + 2);
    snapshot.stop("TERM").succeeded();

    let (logged, read) = (setup.redis.dump(0), setup.redis.dump(1));
    assert_eq!(logged.len(), read.len());
    let mut differences = Vec::new();
    for (key, fields) in &read {
        let others = &logged[key];
        let differing = fields.iter().zip(others).filter(|(read, logged)| read != logged);
        differences.extend(
            differing
                .map(|(read, logged)| format!("{key}: {read:.300} is logged as {logged:.300}")),
        );
        assert_eq!(fields.len(), others.len(), "{key}");
    }
    assert!(differences.is_empty(), "{:?}\n{}", setup.database.engine, differences.join("\n"));
    let cells = read.values().flatten().filter(|field| field.starts_with('c')).count();
    assert!(
        cells >= types.iter().map(|(_, values)| values.len()).sum::<usize>() * 9 / 10,
        "most values became null"
    );
}

/// Reads lines like `int: 1 | 2`.
fn table(lines: &str) -> Vec<(String, Vec<String>)> {
    let entry = |line: &str| {
        let (name, values) = line.trim().split_once(": ").unwrap();
        (name.into(), values.split(" | ").map(Into::into).collect())
    };
    lines.trim().lines().map(entry).collect()
}

const POSTGRES: &str = r#"
    boolean: true | false
    smallint: -32768 | 32767
    integer: -2147483648 | 0
    bigint: 9223372036854775807
    oid: 4294967295
    real: 0.1 | 3.4e38 | 1e-45
    double precision: 0.1::float8 + 0.2 | '-0' | 1.7976931348623157e308
    numeric: 1.50 | 123456789012345678901234567890123456789012.000000000000000000001
    numeric(10, 3): -0.5 | 7
    money: '-1234.5'
    text: '' | 'naïve 😀' | E'tab\there' | (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n)
    text: (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n) | repeat('x', 100000)
    varchar(9): 'a '
    char(5): 'ab'
    bytea: '\x00ff' | '' | (SELECT decode(string_agg(md5(n::text), ''), 'hex') FROM generate_series(1, 2000) n)
    date: '0001-01-01' | '2024-02-29'
    time: '23:59:59.999999'
    timetz: '01:02:03+05:30'
    timestamp: '2024-03-31 02:30:00.5'
    timestamptz: '2024-10-27 00:30:00Z' | '1880-01-01 00:00:00Z'
    interval: '1 year 2 mons -3 days 04:05:06.7'
    uuid: 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'
    json: '{"b": 1.0,  "a":[]}'
    jsonb: '{"b": 1.0,  "a":[]}'
    xml: '<a>b</a>'
    inet: '::1' | '10.0.0.1/8'
    cidr: '10.0.0.0/8'
    macaddr: '08-00-2b-01-02-03'
    bit(3): '101'
    varbit: '10'
    point: '(0.1,2)'
    box: '((1,1),(0,0))'
    tsvector: 'a fat cat'
    int4range: '[1,5]'
    tstzrange: '[2024-01-01 00:00Z,2024-07-01 00:00Z)'
    int[]: '{1,NULL,3}' | '{}'
    text[]: '{"a,b","",NULL,"NULL"}'
    bytea[]: '{"\\x00"}'
    timestamptz[]: '{"2024-01-01 00:00Z"}'
    mood: 'glad'
    mood[]: '{sad,glad}'
    age: 7
    pair: ROW(1, 'a b', '2024-01-02')
    regclass: 'pg_class'
"#;

#[test]
fn postgres() {
    let setup = Setup::empty(Database::logged(Engine::Postgres));
    let alter = format!("ALTER DATABASE {} SET", setup.database.name);
    let prelude = format!(
        "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN age AS int; CREATE TYPE pair AS (n int, s text, d date);
         {alter} timezone = 'Europe/Oslo'; {alter} DateStyle = 'German'; {alter} bytea_output = escape;
         {alter} extra_float_digits = 0; {alter} IntervalStyle = iso_8601"
    );
    compare(&setup, "", &prelude, &table(POSTGRES));
}

const MYSQL: &str = r#"
    tinyint: -128 | 127
    tinyint(1): 0 | 1
    tinyint unsigned: 255
    smallint: -32768
    smallint unsigned: 65535
    mediumint: -5 | -8388608 | 8388607
    mediumint unsigned: 16777215
    int: -2147483648
    int unsigned: 4294967295
    int(8) zerofill: 42
    bigint: -9223372036854775808
    bigint unsigned: 18446744073709551615
    decimal(10, 3): -0.5 | 0 | 1234567.891 | 0.001
    decimal(65, 30): -12345678901234567890123456789012345.123456789012345678901234567890 | 0.000000000000000000000000000001 | 1000000000
    decimal(18, 0): 0 | 1000000001 | -7
    decimal(9, 9): 0 | -0.000000001
    decimal(8, 2) zerofill: 1.5
    float: 0.1 | -3.4e38 | 16777217
    float(7, 3): 1234.567
    double: 0.1e0 + 0.2e0 | 1.7976931348623157e308 | 5e-324
    bit(1): 0 | 1
    bit(9): 256 | 1
    bit(64): 18446744073709551615
    year: 0 | 1901 | 2155
    date: '1000-01-01' | '9999-12-31'
    time: '00:00:00' | '23:59:59'
    time(1): '01:02:03.4'
    time(2): '01:02:03.99'
    time(3): '01:02:03.004'
    time(6): '23:59:59.999999'
    datetime: '1000-01-01 00:00:00' | '9999-12-31 23:59:59'
    datetime(2): '2024-02-29 12:00:00.05'
    datetime(6): '2024-02-29 12:00:00.000001'
    timestamp NULL: '1970-01-01 00:00:01' | '2038-01-19 03:14:07'
    timestamp(3) NULL: '2024-03-31 01:30:00.250' | '2024-03-31 01:30:00'
    timestamp(6) NULL: '2024-10-27 00:30:00.000001'
    char(5): 'ab ' | ''
    char(100): 'é😀'
    varchar(9): 'a '
    varchar(300): REPEAT('😀', 300)
    tinytext: 'x'
    text: ''
    mediumtext: REPEAT('xy', 50000)
    longtext: 'a\0b'
    char(4) CHARACTER SET latin1: 'é€' | X'818D'
    varchar(9) CHARACTER SET ascii: 'abc'
    varchar(9) CHARACTER SET utf8mb3: 'é€'
    char(4) CHARACTER SET utf16: 'a😀 '
    varchar(9) CHARACTER SET utf16le: 'a😀'
    varchar(9) CHARACTER SET ucs2: 'aé'
    char(3) CHARACTER SET utf32: 'a😀'
    text CHARACTER SET gbk: 'a中文' | X'A1A4A1AA'
    text CHARACTER SET sjis: 'aｱ日本' | X'5C7E8160815F'
    text CHARACTER SET ujis: 'aｱ日本' | X'8FB0A1'
    text CHARACTER SET big5: 'a中文'
    text CHARACTER SET koi8r: 'привет'
    binary(4): X'6100' | '' | X'61202020'
    varbinary(9): X'00ff00'
    blob: X'00ff' | ''
    longblob: REPEAT(X'ff', 70000)
    enum('a', 'it''s', 'b\\c', 'é,x', 'l\nm'): 'a' | 2 | 3 | 4 | 5 | 'none of them'
    enum('é', 'z') CHARACTER SET latin1: 1
    set('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i'): '' | 'i,a' | 511
    set('', 'x'): 3
    point: POINT(1, 2)
    geometry: ST_GeomFromText('LINESTRING(0 0, 1 1)')
    json: '{"bb": 1.0, "a": [1], "": {}, "é": [[], null, true]}' | 'null' | '"a\\u0001\\"\\\\/\\n\\u007f😀"' | '18446744073709551615' | '-70000'
"#;

const ONLY_MYSQL: &str = r#"
    json: JSON_ARRAY(1.50, -0.001, DATE '2024-01-02', TIME '-100:02:03.4', TIMESTAMP '2024-01-02 03:04:05') | JSON_ARRAY(X'00ff', b'101', CAST(REPEAT('x', 70) AS BINARY))
    json: JSON_OBJECT('big', REPEAT('x', 70000), 'n', 70000, 'list', JSON_ARRAY(REPEAT('y', 70000), -1))
    json: '[1e15, 1e14, 123456789012345678.0, 1234567890123456.7, 1e-15, 1e-16, 1.5e-15, -0.0, 0.0, 1e308, 5e-324, 100.0]'
    text CHARACTER SET gb18030: 'a中文😀ã'
"#;

const ONLY_MARIADB: &str = r#"
    uuid: '123e4567-e89b-12d3-a456-426655440000' | '00000000-0000-0000-0000-000000000000' | 'f81d4fae-7dec-41d0-a765-00a0c91e6bf6'
    inet4: '10.0.0.0' | '0.0.0.0'
    inet6: '::' | '::1' | '2001:db8::' | '::ffff:1.2.3.4' | '::1.2.3.4' | '1:0:2:3:4:5:6:7' | '1:0:0:2:3:0:0:4' | '::5:1:2' | '::0.1.0.0'
"#;

/// Of every size, with few digits and with many.
fn doubles() -> (String, Vec<String>) {
    let list = |digits: &str| {
        (-20..25).map(|exponent| format!("{digits}e{exponent}")).collect::<Vec<_>>().join(", ")
    };
    (
        "json".into(),
        ["1", "-1.5", "1.2345678901234567", "9.99999999999999"]
            .map(|digits| format!("'[{}]'", list(digits)))
            .into(),
    )
}

#[test]
fn mysql_and_mariadb() {
    for engine in mysql_engines() {
        let own = table(if engine == Engine::MySql { ONLY_MYSQL } else { ONLY_MARIADB });
        let types = [table(MYSQL), own, vec![doubles()]].concat();
        compare(
            &Setup::empty(Database::logged(engine)),
            "server-time-zone = \"GMT+5:30\"",
            "",
            &types,
        );
    }
}

#[test]
fn a_server_with_summer_time_and_full_metadata() {
    for engine in mysql_engines() {
        let setup = Setup::empty(mysql::server_in_oslo(engine));
        let types = table(
            "timestamp(3) NULL: '2024-03-31 01:59:59.5' | '2024-03-31 03:00:00' | '2024-07-01 12:00:00' | '2024-12-01 12:00:00'
             enum('😀', '?', 'x'): 1 | 2
             set('é', '😀') CHARACTER SET utf16: 3
             int unsigned: 4294967295",
        );
        compare(&setup, "", "", &types);
    }
}

#[test]
fn generated_and_invisible_columns_of_mysql_come_like_others() {
    for engine in mysql_engines() {
        let setup = Setup::empty(Database::logged(engine));
        setup.create("t", "id int PRIMARY KEY, n int INVISIBLE, twice int AS (n * 2) VIRTUAL, name varchar(9) AS (CONCAT('n', n)) STORED");
        setup.database.sql("INSERT INTO t (id, n) VALUES (1, 1)");
        let sink = setup.sink("key = members, data_type = set");
        let mut running = setup.scratch.start(&job(STREAMING, &setup.source(""), &sink), &[]);
        setup.until_cached(&mut running, &[r#"members|{"id":1,"n":1,"twice":2,"name":"n1"}"#]);
        setup.database.sql("UPDATE t SET n = 4");
        setup.until_cached(&mut running, &[r#"members|{"id":1,"n":4,"twice":8,"name":"n4"}"#]);
    }
}

#[test]
fn a_value_that_fits_no_cell_is_a_bad_row_and_takes_its_old_key_away() {
    for engine in mysql_engines() {
        let setup = Setup::empty(Database::logged(engine));
        setup.create("t", "id int PRIMARY KEY, name varchar(9), span time(1), day timestamp NULL");
        setup.database.sql("INSERT INTO t (id, name) VALUES (1, 'a'), (2, 'b'), (3, 'c')");
        let text = job(
            &format!("{STREAMING}, error_limit.records = 2"),
            &setup.source(""),
            &setup.names(""),
        );
        let mut running = setup.scratch.start(&text, &[]);
        setup.catch_up(&mut running);
        setup.database.sql("SET sql_mode = ''; UPDATE t SET span = '-00:00:01.5' WHERE id = 2; UPDATE t SET day = 0 WHERE id = 3");
        setup.until_cached(&mut running, &["t:1|a+"]);
        running.stop("TERM").ended(0, &["id=2", "-00:00:01.5", "zeroDateTimeBehavior"]);
    }
}
