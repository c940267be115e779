use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::core::{Expression, Selector};
use kube::runtime::reflector::ObjectRef;
use kube::{Api, Client};

use crate::watch;

fn make_pod_key(number: usize) -> ObjectRef<Pod> {
    let workload = number / 20;
    ObjectRef::new(&format!("service-{workload}-7d9f8b6c5d-{}", 10000 + number))
        .within(&format!("team-{}", workload % 20))
}

/// Returns the CPU time of this thread, which does all the work.
fn get_cpu_time() -> Result<Duration> {
    std::thread::yield_now(); // Makes the kernel update schedstat.
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(Duration::from_nanos(counts.split(' ').next().unwrap_or_default().parse()?))
}

fn print_mean_micros(name: &str, total: Duration, count: usize) {
    println!("{name} {}", total.as_secs_f64() * 1e6 / count as f64);
}

pub async fn time_requests(client: Client, count: usize) -> Result<()> {
    let pods: Api<Pod> = Api::namespaced(client.clone(), "team-0");
    let config_maps: Api<ConfigMap> = Api::namespaced(client, "default");
    let name = make_pod_key(0).name;
    let params = PatchParams::apply("bench").force();
    let apply = async |value: String| {
        let map = ConfigMap {
            metadata: ObjectMeta { name: Some("applied".into()), ..ObjectMeta::default() },
            data: Some([("count".into(), value)].into()),
            ..ConfigMap::default()
        };
        config_maps.patch("applied", &params, &Patch::Apply(map)).await
    };
    pods.get(&name).await?;
    apply("-1".into()).await?;

    let start = get_cpu_time()?;
    for _ in 0..count {
        pods.get(&name).await?;
    }
    let after_gets = get_cpu_time()?;
    for i in 0..count {
        apply(i.to_string()).await?;
    }
    print_mean_micros("get", after_gets - start, count);
    print_mean_micros("apply", get_cpu_time()? - after_gets, count);
    Ok(())
}

fn measure_calls(name: &str, count: usize, call: impl Fn(usize) -> bool) -> Result<()> {
    let start = Instant::now();
    ensure!((0..count).all(call), "{name}: a pod is missing from the cache");
    print_mean_micros(name, start.elapsed(), count);
    Ok(())
}

pub async fn time_reads(client: &Client, pods: usize) -> Result<()> {
    let (store, changes) = watch::<Pod>(client);
    tokio::spawn(changes.for_each(|_| async {}));
    store.wait_until_ready().await?;
    let keys: Vec<ObjectRef<Pod>> = (0..pods).map(make_pod_key).collect();
    let get = |i: usize| black_box(store.get(&keys[i])).is_some();
    let list = |i: usize| {
        let workload = format!("service-{}", i % (pods / 20));
        let selector = Selector::from(Expression::Equal("app.kubernetes.io/name".into(), workload));
        store.state_filter_selector(&selector).len() == 20
    };
    measure_calls("first-get", pods, get)?;
    measure_calls("repeated-get", 10 * pods, |_| get(0))?;
    measure_calls("first-list", 1, list)?;
    measure_calls("list", 200, list)
}
