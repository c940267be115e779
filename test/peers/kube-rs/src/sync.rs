use std::convert::Infallible;
use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use anyhow::{Result, bail};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::runtime::controller::{Action, Config, Controller};
use kube::{Client, ResourceExt};

use crate::webapp::WebApp;
use crate::{Kind, watch};

fn get_unix_nanos() -> u128 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos()
}

/// Counts syncs, and measures the latency of objects whose sent-at is after `start_nanos`.
struct SyncRecorder {
    object_count: usize,
    update_count: usize,
    start_nanos: u128,
    sync_count: usize,
    latencies: Vec<u128>,
}

impl SyncRecorder {
    fn record_sync(&mut self, sent_at: Option<&String>) {
        self.sync_count += 1;
        if self.sync_count == self.object_count {
            println!("synced {}", self.object_count);
        }
        let Some(sent) = sent_at
            .and_then(|text| text.parse().ok())
            .filter(|sent: &u128| *sent >= self.start_nanos)
        else {
            return;
        };
        self.latencies.push(get_unix_nanos() - sent);
        if self.latencies.len() == self.update_count {
            self.latencies.sort_unstable();
            println!("p99 {}", self.latencies[self.update_count * 99 / 100] as f64 / 1e6);
        }
    }
}

async fn sync_kind<K: Kind>(client: &Client, recorder: SyncRecorder, has_spec: fn(&K) -> bool) {
    let (store, changes) = watch::<K>(client);
    let read = move |object: Arc<K>, recorder: Arc<Mutex<SyncRecorder>>| {
        if has_spec(&object) {
            recorder
                .lock()
                .expect("a panic aborts")
                .record_sync(object.annotations().get("sent-at"));
        }
        ready(Ok::<Action, Infallible>(Action::await_change()))
    };
    Controller::for_stream(changes, store)
        .with_config(Config::default().concurrency(4))
        .run(read, |_, _, _| Action::await_change(), Arc::new(Mutex::new(recorder)))
        .for_each(|_| ready(()))
        .await;
}

pub async fn run(
    client: &Client,
    resource: &str,
    object_count: usize,
    update_count: usize,
) -> Result<()> {
    let recorder = SyncRecorder {
        object_count,
        update_count,
        start_nanos: get_unix_nanos(),
        sync_count: 0,
        latencies: Vec::new(),
    };
    match resource {
        "pods" => {
            sync_kind(client, recorder, |pod: &Pod| {
                pod.spec.as_ref().is_some_and(|spec| !spec.containers.is_empty())
            })
            .await;
        }
        "webapps" => sync_kind(client, recorder, |app: &WebApp| !app.spec.image.is_empty()).await,
        "configmaps" => {
            sync_kind(client, recorder, |map: &ConfigMap| {
                map.data.as_ref().is_some_and(|data| data.contains_key("payload"))
            })
            .await;
        }
        _ => bail!("unknown resource: {resource}"),
    }
    Ok(())
}
