use super::*;

/// Each record as `line: document`, or as `line!` if it is bad.
fn read(text: &str) -> Vec<String> {
    let show = |record: Record| match record.json {
        Ok(json) => format!("{}: {json}", record.line),
        Err(_) => format!("{}!", record.line),
    };
    all(text.as_bytes()).into_iter().map(show).collect()
}

fn all(bytes: &[u8]) -> Vec<Record> {
    let mut records = Records::new(bytes);
    std::iter::from_fn(|| records.read().unwrap()).collect()
}

fn problems(bytes: &[u8]) -> Vec<String> {
    all(bytes).into_iter().filter_map(|record| record.json.err()).collect()
}

#[test]
fn reads_every_arrangement() {
    assert_eq!(read("{\"a\":1}\r\n\r\n{\"b\":\"}\\\"\"}"), [r#"1: {"a":1}"#, r#"3: {"b":"}\""}"#]);
    assert_eq!(read("{\n\"a\": [\n{}\n]\n}\n{\n\"b\": 2\n}\n"), [r#"1: {"a":[{}]}"#, r#"6: {"b":2}"#]);
    assert_eq!(read(r#"[{"a":1},[2]]"#), [r#"1: {"a":1}"#, "1: [2]"]);
    assert_eq!(read("[\n  {\"a\":1},\n]\n[\n  {\"b\":2}\n]"), [r#"2: {"a":1}"#, r#"5: {"b":2}"#]);
    assert_eq!(read("[1,2]\n[3]\n"), ["1: [1,2]", "2: [3]"]);
    assert_eq!(read("{}\n\u{feff}{}"), ["1: {}", "2: {}"]);
    assert!(read(" \n").is_empty() && read("[ ]").is_empty());
}

#[test]
fn a_line_cut_anywhere_costs_only_itself() {
    let whole = r#"{"a": [1, {"b": "x\"y"}, [2]], "c": {"d": null}}"#;
    for cut in 1..whole.len() {
        let text = format!("{{}}\n{}\n{{\"n\":1}}\n{{\"n\":2}}", &whole[..cut]);
        assert_eq!(read(&text), ["1: {}", "2!", r#"3: {"n":1}"#, r#"4: {"n":2}"#], "{text}");
    }
}

#[test]
fn parts_of_a_broken_record_are_not_documents() {
    let pretty = "{\n  \"a\": \"open,\n  \"b\": [\n    {\"inner\": 1}\n  ]\n}\n{\n  \"c\": 1\n}";
    assert_eq!(read(pretty), ["1!", r#"7: {"c":1}"#]);
    assert!(problems(pretty.as_bytes())[0].ends_with("skipped to line 6"));
    assert_eq!(read("{\"a\":{}},\"b\":{\"c\":1}}\n{}"), ["1!", "2: {}"]);
    assert_eq!(read("[\n  {\n    \"a\": [\n      {}\n  },\n  {}\n]"), ["2!", "6: {}"]);
}

#[test]
fn a_bracket_too_many_or_too_few_leaves_no_fragments() {
    let rest = "  \"b\": [\n    {\"inner\": 1}\n  ]\n}\n{\n  \"c\": 1\n}";
    assert_eq!(read(&format!("{{\n  \"a\": {{}}}},\n{rest}")), ["1!", r#"7: {"c":1}"#]);
    assert_eq!(read(rest), ["1!", r#"5: {"c":1}"#]);
    assert_eq!(read("[\n{\"a\":{}},\"b\":{\"c\":1}},\n{}\n]"), ["2!", "3: {}"]);
    assert_eq!(read("{}\n\"b\":{\"c\":1}}\n{}"), ["1: {}", "2!", "3: {}"]);
}

#[test]
fn reading_resumes_between_joined_brackets() {
    let text = "[ {\n  \"a\" : \"open,\n  \"b\" : [ {\n  }, {\n  } ]\n}, {\n  \"c\" : 1\n} ]";
    assert_eq!(read(text), ["1!", r#"6: {"c":1}"#]);
}

#[test]
fn arrays_carry_on_after_a_bad_element() {
    assert_eq!(read(r#"[{"a":1,}, 7, "x,]", {}]"#), ["1!", "1!", "1!", "1: {}"]);
    assert_eq!(read("title\n[{},\n{}"), ["1!", "2: {}", "3: {}", "3!"]);
    assert!(problems(br#"[{"a":1,{"b":2},{}]"#)[0].ends_with("the rest of the array is skipped"));
}

#[test]
fn problems_name_their_cause() {
    assert_eq!(problems(b"{}\n{\n \"a\": tru\t}"), ["invalid JSON: expected ident at line 3, column 10"]);
    assert_eq!(problems(b"{\"a\": \"caf\xe9\"}"), ["the text is not UTF-8; save the file as UTF-8"]);
    assert_eq!(problems(b"id,name\r\n"), ["expected a JSON object or array, found: id,name"]);
}

#[test]
fn an_oversized_record_is_passed_over() {
    let text = format!(r#"{{"a":"{}"}} {{}}"#, "x".repeat(MAX_RECORD_BYTES));
    let records = all(text.as_bytes());
    assert_eq!(records[0].json.as_ref().unwrap_err(), "the record is larger than 16 MiB");
    assert_eq!(records[1].json.as_ref().unwrap().as_str(), "{}");
}
