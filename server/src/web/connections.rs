//! Accepts connections. axum's own loop sets no limit on how long one may sit idle or half sent.

use std::time::Duration;

use axum::{Router, extract::ConnectInfo, serve::Listener};
use hyper::{server::conn::http1, service::Service};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub const REQUEST_TIME: Duration = Duration::from_secs(30);

/// Returns once `shutdown` has come and the requests in progress have been answered.
pub async fn accept(mut listener: TcpListener, router: Router, shutdown: CancellationToken) {
    let open = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIME);
    while let Some((stream, address)) = shutdown.run_until_cancelled(Listener::accept(&mut listener)).await {
        let _ = stream.set_nodelay(true);
        let routes = TowerToHyperService::new(router.clone());
        let service = hyper::service::service_fn(move |mut request| {
            request.extensions_mut().insert(ConnectInfo(address));
            routes.call(request)
        });
        tokio::spawn(open.watch(http.serve_connection(TokioIo::new(stream), service)));
    }
    drop(listener);
    open.shutdown().await;
}
