use proptest::prelude::*;

use super::{Columns, Series, parse};

const VALUES: [f32; 6] = [0.5, -1.25, 2.0, 3.5, -4.0, 0.125];

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

#[test]
fn a_table_gives_the_same_numbers_however_it_was_saved() {
    let with_header = [
        "x,y\n0.5,-1.25\n2,3.5\n-4,0.125",
        "time,x,y,note\r\n0,0.5,-1.25,ok\r\n\r\n1,2,3.5,\"a, b\"\r\n2,-4,1.25e-1,\r\n,,,\r\n",
        "sep=;\nWalk 3;;\n;;\nTime (s);X;Y\n0;0,5;\u{2212}1,25\n0,1;2;3,5\n0,2;-4;0,125\n",
        "Rate,100\nstamp,x,y\n,g,g\n12:00:01,0.5,-1.25\n12:00:02,2,3.5\n12:00:03,-4,0.125\n",
        ",x,y\n0,\"0,5\",\"-1,25\"\n1,2,\"3,5\"\n2,-4,\"0,125\"\n",
        "# x y\n 0.5  -1.25\n 2     3.5\n-4     0.125\n",
        "t\tx\ty\r1\t0.5\t-1.25\r# restarted\rt\tx\ty\r2\t2\t3.5\r3\t-4\t0.125\r",
    ];
    for text in with_header {
        for columns in [Columns::All, Columns::Count(2), Columns::Named(&names(&["x", "y"]))] {
            assert_eq!(parse(text, columns).unwrap().values, VALUES, "{columns:?} of {text:?}");
        }
    }
    let without_names = [
        "0.5,-1.25\n2,3.5\n-4,0.125",
        "A title\n10,0.5,-1.25\n20,2,3.5\n30,-4,0.125",
        "0,1\n0.5,-1.25\n2,3.5\n-4,0.125",
    ];
    for text in without_names {
        assert_eq!(parse(text, Columns::Count(2)).unwrap().values, VALUES, "{text:?}");
    }
    let column = "level\n0,5\n-1,25\n2\n3,5\n-4\n0,125\n";
    assert_eq!(parse(column, Columns::Count(1)).unwrap().values, VALUES);
}

#[test]
fn names_choose_the_columns_and_their_order() {
    let series = parse("b,time,a\n1,2,3\n4,5,6\n", Columns::Named(&names(&["a", "b"]))).unwrap();
    assert_eq!((series.names, series.values), (names(&["a", "b"]), vec![3.0, 1.0, 6.0, 4.0]));
}

#[test]
fn what_is_missing_or_ambiguous_is_named() {
    let wanted = names(&["accel"]);
    for (text, columns, words) in [
        ("", Columns::All, "no rows of numbers"),
        ("x,y\n", Columns::All, "no rows of numbers"),
        ("x,y\nn/a,2\n3,4\n5,6\n", Columns::All, "line 2: \"x\" is \"n/a\""),
        ("n/a,2\n3,4\n5,6\n", Columns::All, "line 1: \"column 1\" is \"n/a\""),
        ("x,y\r\n1,2\r\n\r\n3,4\r\n5,6\r\n7", Columns::All, "line 6: \"y\" has no value"),
        ("x,y\n1,2\nNaN,4\n", Columns::All, "not a finite number"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", Columns::All, "line 2: it has 4 cells"),
        ("x\ty\n1,234\t5\n12,500\t6\n", Columns::All, "may mark decimals or thousands"),
        ("x;y\n1,5;2\n1.234;3\n", Columns::All, "has a comma, and \"1.234\" a point"),
        ("level\n1,5\n2,5\n", Columns::All, "one number with a decimal comma, or two"),
        ("time,x\n1,2\n2,3\n", Columns::Count(2), "takes 2 columns, and 1 hold"),
        ("acel,y\n1,2\n", Columns::Named(&wanted), "did you mean \"acel\""),
        ("1,2\n3,4\n", Columns::Named(&wanted), "no header"),
        ("accel,accel\n1,2\n", Columns::Named(&wanted), "several columns"),
    ] {
        let message = parse(text, columns).unwrap_err().to_string();
        assert!(message.contains(words), "{text:?}: {message}");
    }
}

proptest! {
    #[test]
    fn any_text_gives_whole_rows_of_finite_numbers_or_an_error(
        text in "(time|x|é|# |-?[0-9]{1,4}|1e99|nan|[,;. \t\"]|[,;]|\r|\n|\n){0,40}",
    ) {
        for columns in [Columns::All, Columns::Count(2), Columns::Named(&names(&["x"]))] {
            if let Ok(Series { names, values }) = parse(&text, columns) {
                prop_assert!(!values.is_empty() && values.len() % names.len() == 0);
                prop_assert!(values.iter().all(|value| value.is_finite()));
            }
        }
    }
}
