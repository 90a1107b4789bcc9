//! The console's page and the files that it loads, all compiled in.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;
use include_dir::{Dir, include_dir};

use super::site::Site;

static CONSOLE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console");

pub fn routes() -> Router<Site> {
    files_in(&CONSOLE).route("/", get(page))
}

/// A route for each script, style sheet and image, and for no other file.
fn files_in(folder: &'static Dir<'_>) -> Router<Site> {
    let mut router = folder.dirs().map(files_in).fold(Router::new(), Router::merge);
    for file in folder.files() {
        let content_type = match file.path().extension().and_then(|extension| extension.to_str()) {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => continue,
        };
        let serve = async move || ([(header::CONTENT_TYPE, content_type)], file.contents());
        router = router.route(&format!("/console/{}", file.path().display()), get(serve));
    }
    router
}

/// Links are relative, so the page works under any prefix. At `/admin/pools` a browser resolves them against
/// `/admin/`, so they repeat the last segment.
async fn page(OriginalUri(uri): OriginalUri) -> Html<String> {
    let base = match uri.path().rsplit('/').next().unwrap_or_default() {
        "" => ".".to_owned(),
        segment => format!("./{}", segment.replace('&', "&amp;").replace('"', "&quot;")),
    };
    Html(include_str!("../../console/index.html").replace("{base}", &base))
}
