//! The benchmark's kube-rs implementation, with its fastest settings. kube-rs does not support
//! protobuf. test/bench/implementation.h specifies the modes.

mod calls;
mod operate;
mod sync;
mod webapp;

use std::fmt::Debug;

use anyhow::{Result, bail};
use futures::Stream;
use kube::runtime::reflector::{self, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

trait Kind:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static> Kind
    for K
{
}

/// Returns a store of all objects without managedFields, and the stream that fills it when polled.
fn watch<K: Kind>(
    client: &Client,
) -> (Store<K>, impl Stream<Item = watcher::Result<K>> + Send + use<K>) {
    // kube-rs has no automatic fallback for a server that cannot stream lists.
    let config = match std::env::var_os("BENCH_PAGED") {
        Some(_) => watcher::Config::default().any_semantic(),
        None => watcher::Config::default().streaming_lists(),
    };
    let (store, writer) = reflector::store();
    let changes = watcher(Api::<K>::all(client.clone()), config)
        .default_backoff()
        .modify(|object| *object.managed_fields_mut() = Vec::new())
        .reflect(writer)
        .touched_objects();
    (store, changes)
}

// One thread uses the least CPU, and a controller runs all its reconcilers in one task anyway.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let client = Client::try_default().await?;
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sync", resource, object_count, update_count] => {
            sync::run(&client, resource, object_count.parse()?, update_count.parse()?).await
        }
        ["operate", probe_address, _] => operate::run(client, probe_address).await,
        ["requests", count] => calls::time_requests(client, count.parse()?).await,
        ["reads", pods] => calls::time_reads(&client, pods.parse()?).await,
        _ => bail!("unknown mode: {args:?}"),
    }
}
