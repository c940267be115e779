package main

import (
	"context"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

// serveMetrics runs a manager that exports every default metric: it elects a leader, reconciles the
// ConfigMaps of namespace, and serves /validate and /convert with tls.crt and tls.key from
// certificateDirectory. It registers no webhook with the API server.
func serveMetrics(namespace, metricsAddress, webhookAddress, certificateDirectory string) {
	host, port, err := net.SplitHostPort(webhookAddress)
	exitOnError(err)
	manager := must(ctrl.NewManager(loadRESTConfig(), ctrl.Options{
		Cache:                   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Metrics:                 server.Options{BindAddress: metricsAddress},
		LeaderElection:          true,
		LeaderElectionID:        "peer",
		LeaderElectionNamespace: namespace,
		WebhookServer: webhook.NewServer(webhook.Options{
			Host: host, Port: must(strconv.Atoi(port)), CertDir: certificateDirectory,
		}),
	}))
	allow := func(context.Context, admission.Request) admission.Response { return admission.Allowed("") }
	manager.GetWebhookServer().Register("/validate", &webhook.Admission{Handler: admission.HandlerFunc(allow)})
	manager.GetWebhookServer().Register("/convert", conversion.NewWebhookHandler(manager.GetScheme(), manager.GetConverterRegistry()))
	succeed := func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, nil }
	exitOnError(ctrl.NewControllerManagedBy(manager).For(&corev1.ConfigMap{}).Complete(reconcile.Func(succeed)))
	exitOnError(manager.Start(ctrl.SetupSignalHandler()))
}
