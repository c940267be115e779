use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::{Action, Config, Controller};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::{Value, json};

use crate::webapp::{WebApp, WebAppStatus};
use crate::{Kind, watch};

struct Context {
    client: Client,
    config_maps: Store<ConfigMap>,
    deployments: Store<Deployment>,
    services: Store<Service>,
}

impl Context {
    /// The controller waits only for its primary kind's cache.
    async fn wait_for_cache_sync(&self) {
        let _ = futures::join!(
            self.config_maps.wait_until_ready(),
            self.deployments.wait_until_ready(),
            self.services.wait_until_ready()
        );
    }
}

fn make_labels(app: &WebApp) -> Value {
    json!({"app.kubernetes.io/name": "webapp", "app.kubernetes.io/instance": app.name_any()})
}

fn build_deployment(app: &WebApp) -> Value {
    let mut deployment = json!({"spec": {
        "selector": {"matchLabels": make_labels(app)},
        "template": {
            "metadata": {"labels": make_labels(app)},
            "spec": {
                "volumes": [{"name": "config", "configMap": {"name": app.name_any()}}],
                "containers": [{
                    "name": "web",
                    "image": app.spec.image,
                    "args": app.spec.args,
                    "env": app.spec.env,
                    "ports": [{"name": "http", "containerPort": app.spec.port}],
                    "resources": app.spec.resources,
                    "volumeMounts": [{"name": "config", "readOnly": true, "mountPath": "/etc/webapp"}],
                    "readinessProbe": {"tcpSocket": {"port": "http"}},
                }],
            },
        },
    }});
    // Applying null would take ownership of the field from an autoscaler.
    if let Some(replicas) = app.spec.replicas {
        deployment["spec"]["replicas"] = json!(replicas);
    }
    deployment
}

/// Applies `child`, unless `store` has one that was applied for this generation of `app`. This
/// corrects no drift, but avoids most of the writes of applying on every sync.
async fn apply_child<K>(
    client: &Client,
    store: &Store<K>,
    app: &WebApp,
    mut child: Value,
) -> kube::Result<Arc<K>>
where
    K: Kind + Resource<Scope = NamespaceResourceScope>,
{
    let (name, namespace) = (app.name_any(), app.namespace().unwrap_or_default());
    let generation = app.metadata.generation.unwrap_or_default().to_string();
    let stored = store.get(&ObjectRef::new(&name).within(&namespace));
    if let Some(current) =
        stored.filter(|stored| stored.annotations().get("generation") == Some(&generation))
    {
        return Ok(current);
    }
    child["apiVersion"] = json!(K::api_version(&()));
    child["kind"] = json!(K::kind(&()));
    child["metadata"] = json!({
        "name": name,
        "labels": make_labels(app),
        "annotations": {"generation": generation},
        "ownerReferences": [app.controller_owner_ref(&())],
    });
    let api: Api<K> = Api::namespaced(client.clone(), &namespace);
    api.patch(&name, &PatchParams::apply("webapp").force(), &Patch::Apply(child))
        .await
        .map(Arc::new)
}

fn build_status(app: &WebApp, deployment: &Deployment) -> WebAppStatus {
    let rollout = deployment.status.clone().unwrap_or_default();
    let desired = deployment.spec.replicas.unwrap_or(1);
    let (status, reason, message) = if rollout.available_replicas.unwrap_or(0) < desired {
        ("False", "RollingOut", "waiting for the Deployment's pods")
    } else {
        ("True", "Available", "")
    };
    let unchanged =
        app.status.iter().flat_map(|old| &old.conditions).find(|old| old.status == status);
    WebAppStatus {
        observed_generation: app.metadata.generation,
        ready_replicas: rollout.ready_replicas.unwrap_or(0),
        conditions: vec![Condition {
            type_: "Ready".into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: app.metadata.generation,
            last_transition_time: unchanged
                .map_or(Time(Timestamp::now()), |old| old.last_transition_time.clone()),
        }],
    }
}

async fn reconcile(app: Arc<WebApp>, context: Arc<Context>) -> kube::Result<Action> {
    context.wait_for_cache_sync().await;
    let client = &context.client;
    apply_child(client, &context.config_maps, &app, json!({"data": app.spec.config})).await?;
    let deployment =
        apply_child(client, &context.deployments, &app, build_deployment(&app)).await?;
    let ports = json!([{"name": "http", "port": app.spec.port, "targetPort": "http"}]);
    apply_child(
        client,
        &context.services,
        &app,
        json!({"spec": {"selector": make_labels(&app), "ports": ports}}),
    )
    .await?;
    let status = build_status(&app, &deployment);
    if app.status.as_ref() != Some(&status) {
        Api::<WebApp>::namespaced(client.clone(), &app.namespace().unwrap_or_default())
            .patch_status(
                &app.name_any(),
                &PatchParams::default(),
                &Patch::Merge(json!({"status": status})),
            )
            .await?;
    }
    Ok(Action::await_change())
}

/// kube-rs has no probe server, so this responds with 200 to any request.
fn serve_probes(listener: &TcpListener) {
    for mut connection in listener.incoming().flatten() {
        let _ = connection.read(&mut [0; 4096]);
        let _ = connection
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    }
}

pub async fn run(client: Client, probe_address: &str) -> Result<()> {
    let (apps, app_changes) = watch::<WebApp>(&client);
    let (config_maps, config_map_changes) = watch::<ConfigMap>(&client);
    let (deployments, deployment_changes) = watch::<Deployment>(&client);
    let (services, service_changes) = watch::<Service>(&client);
    let context = Arc::new(Context { client, config_maps, deployments, services });
    let controller = Controller::for_stream(app_changes, apps.clone())
        .owns_stream(config_map_changes)
        .owns_stream(deployment_changes)
        .owns_stream(service_changes)
        .with_config(Config::default().concurrency(5))
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_millis(5)), context.clone());
    let running = tokio::spawn(controller.for_each(|_| async {}));
    apps.wait_until_ready().await?;
    context.wait_for_cache_sync().await;
    let listener = TcpListener::bind(probe_address)?;
    std::thread::spawn(move || serve_probes(&listener));
    Ok(running.await?)
}
