use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct EnvVar {
    pub name: String,
    pub value: Option<String>,
}

#[derive(Clone, CustomResource, Debug, Default, Deserialize, Serialize)]
#[kube(group = "examples.trimtab.dev", version = "v1alpha1", kind = "WebApp", namespaced)]
#[kube(status = "WebAppStatus", schema = "disabled")]
#[serde(default)]
pub struct WebAppSpec {
    pub image: String,
    pub replicas: Option<i32>,
    pub port: i32,
    pub args: Vec<String>,
    pub env: Vec<EnvVar>,
    pub resources: ResourceRequirements,
    pub config: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WebAppStatus {
    pub observed_generation: Option<i64>,
    pub ready_replicas: i32,
    pub conditions: Vec<Condition>,
}
