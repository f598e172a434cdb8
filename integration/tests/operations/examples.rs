//! The examples' own source, compiled into this test so that they share its nodes.

use std::cell::RefCell;
use std::iter::repeat_with;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use ringwire::types::Timestamp;
use ringwire::{Session, Uuid};
use ringwire_integration::node;

use crate::http::{self, get, post};
use crate::{recorder, secure_node};

thread_local!(static PRINTED: RefCell<Vec<String>> = RefCell::default());

/// Stands in for the standard macro in the modules below, to keep what they print.
macro_rules! println {
    ($($arguments:tt)*) => {
        crate::examples::PRINTED.with_borrow_mut(|lines| lines.push(format!($($arguments)*)))
    };
}

#[expect(dead_code, reason = "main is not called")]
#[path = "../../../driver/examples/shortener.rs"]
mod shortener;
#[expect(dead_code, reason = "main is not called")]
#[path = "../../../driver/examples/timeseries.rs"]
mod timeseries;
#[expect(dead_code, reason = "main is not called")]
#[path = "../../../driver/examples/tour.rs"]
mod tour;

#[tokio::test]
async fn the_tour_runs_and_runs_again() {
    recorder::install();
    for _ in 0..2 {
        tour::tour(&node().url()).await.unwrap();
        let printed = PRINTED.take().join("\n");
        for line in ["Read x7 -> https://example.org", "x7 -> https://example.com", "Streamed 1001 rows", "i32"] {
            assert!(printed.contains(line), "{line} is not in:\n{printed}");
        }
        assert!(printed.contains("document o-1") && printed.contains("Oslo") && !printed.contains("o-2"), "{printed}");
    }
}

#[tokio::test]
async fn the_time_series_is_read_back_and_weighed() {
    timeseries::compare(secure_node(), 1).await.unwrap();
    let printed = PRINTED.take();
    let [loaded, read, sizes @ ..] = &printed[..] else { panic!("{printed:?}") };
    assert!(loaded.contains("17280 points") && read.contains("1080 points"), "{printed:?}");
    let sizes: Vec<f64> = sizes.iter().map(|line| line.split_whitespace().nth(1).unwrap().parse().unwrap()).collect();
    assert!(matches!(sizes[..], [plain, compact, packed] if 1.0 < packed && packed < plain.min(compact)), "{sizes:?}");
}

#[tokio::test]
async fn the_shortener_survives_collisions() {
    // The node may hold the links of an earlier run.
    static CODES: LazyLock<[String; 2]> =
        LazyLock::new(|| [(); 2].map(|()| repeat_with(fastrand::alphanumeric).take(7).collect()));
    fn colliding_codes() -> String {
        static DRAWN: AtomicUsize = AtomicUsize::new(0);
        CODES[usize::from(DRAWN.fetch_add(1, Ordering::Relaxed) >= 3)].clone()
    }
    recorder::install();
    let session = Session::connect(node().url()).await.unwrap();
    let server =
        http::serve(shortener::app(session.clone(), "https://s.example", colliding_codes).await.unwrap()).await;

    let links = CODES.each_ref().map(|code| (format!("https://example.org/{code}/it's?a=1&b=%20#top"), code));
    for status in [201, 200] {
        for (url, code) in &links {
            let reply = post(server, "/links", &format!("{url}\r\n")).await;
            assert_eq!(reply.status, status, "{reply:?}");
            assert_eq!(reply.json()["short_url"], format!("https://s.example/{code}"));
            assert_eq!(get(server, &format!("/{code}")).await.header("location"), Some(url.as_str()));
        }
    }
    assert_eq!(post(server, "/links", "https://example.org/no-code-is-left").await.status, 503);
    let select = "SELECT id, created_on_utc FROM shortener.shortened_urls WHERE code IN ?";
    let stored = session.execute(select, (CODES.to_vec(),)).await.unwrap();
    assert_eq!(stored.all::<(Uuid, Timestamp)>().unwrap().len(), 2);

    for bad in ["", "example.org", "ftp://example.org", "https://example.org/#a\r\nSet-Cookie: b"] {
        assert_eq!(post(server, "/links", bad).await.status, 400, "{bad}");
    }
    assert_eq!(get(server, "/ccccccc").await.status, 404);
    for path in ["/cassandra", "/cassandra/state", "/cassandra/metrics", "/cassandra/health"] {
        assert_eq!(get(server, path).await.status, 200, "{path}");
    }
}
