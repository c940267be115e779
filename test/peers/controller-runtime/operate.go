package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func makeLabels(app *WebApp) map[string]string {
	return map[string]string{"app.kubernetes.io/name": "webapp", "app.kubernetes.io/instance": app.Name}
}

func buildDeploymentSpec(app *WebApp) appsv1.DeploymentSpec {
	container := corev1.Container{
		Name:         "web",
		Image:        app.Spec.Image,
		Args:         app.Spec.Args,
		Ports:        []corev1.ContainerPort{{Name: "http", ContainerPort: app.Spec.Port}},
		Resources:    app.Spec.Resources,
		VolumeMounts: []corev1.VolumeMount{{Name: "config", ReadOnly: true, MountPath: "/etc/webapp"}},
		// Repeats the server's defaults, since a zero value would compare as a change.
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:   corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("http")}},
			TimeoutSeconds: 1, PeriodSeconds: 10, SuccessThreshold: 1, FailureThreshold: 3,
		},
	}
	for _, variable := range app.Spec.Env {
		container.Env = append(container.Env, corev1.EnvVar{Name: variable.Name, Value: variable.Value})
	}
	config := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: app.Name}}
	return appsv1.DeploymentSpec{
		Replicas: app.Spec.Replicas,
		Selector: &metav1.LabelSelector{MatchLabels: makeLabels(app)},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: makeLabels(app)},
			Spec: corev1.PodSpec{
				Volumes:    []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: config}}},
				Containers: []corev1.Container{container},
			},
		},
	}
}

type webAppReconciler struct{ client.Client }

// reconcileChild creates or updates child. CreateOrUpdate compares with the cache, so an up-to-date
// child causes no write.
func (r webAppReconciler) reconcileChild(ctx context.Context, app *WebApp, child client.Object, mutate func()) error {
	child.SetName(app.Name)
	child.SetNamespace(app.Namespace)
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
		mutate()
		child.SetLabels(makeLabels(app))
		return ctrl.SetControllerReference(app, child, r.Scheme())
	})
	return err
}

func (r webAppReconciler) Reconcile(ctx context.Context, app *WebApp) (ctrl.Result, error) {
	var config corev1.ConfigMap
	var deployment appsv1.Deployment
	var service corev1.Service
	err := errors.Join(
		r.reconcileChild(ctx, app, &config, func() { config.Data = app.Spec.Config }),
		r.reconcileChild(ctx, app, &deployment, func() {
			if desired := buildDeploymentSpec(app); !equality.Semantic.DeepDerivative(desired, deployment.Spec) {
				desired.Replicas = cmp.Or(desired.Replicas, deployment.Spec.Replicas)
				deployment.Spec = desired
			}
		}),
		r.reconcileChild(ctx, app, &service, func() {
			service.Spec.Selector = makeLabels(app)
			service.Spec.Ports = []corev1.ServicePort{{
				Name: "http", Protocol: corev1.ProtocolTCP, Port: app.Spec.Port, TargetPort: intstr.FromString("http"),
			}}
		}))
	if err != nil {
		return ctrl.Result{}, err
	}

	ready := metav1.Condition{Type: "Ready", Status: "True", Reason: "Available", ObservedGeneration: app.Generation}
	if deployment.Status.AvailableReplicas < *deployment.Spec.Replicas {
		ready.Status, ready.Reason, ready.Message = "False", "RollingOut", "waiting for the Deployment's pods"
	}
	before := app.DeepCopyObject().(*WebApp)
	meta.SetStatusCondition(&app.Status.Conditions, ready)
	app.Status.ObservedGeneration = app.Generation
	app.Status.ReadyReplicas = deployment.Status.ReadyReplicas
	if equality.Semantic.DeepEqual(before.Status, app.Status) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Status().Patch(ctx, app, client.MergeFrom(before))
}

func runOperator(probeAddress, metricsAddress string) {
	operator := newManager(probeAddress, metricsAddress)
	exitOnError(ctrl.NewControllerManagedBy(operator).
		For(&WebApp{}).Owns(&corev1.ConfigMap{}).Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 5}).
		Complete(reconcile.AsReconciler(operator.GetClient(), webAppReconciler{operator.GetClient()})))

	// The manager starts the runnable only after the informers registered here have synced.
	stop := ctrl.SetupSignalHandler()
	for _, kind := range []client.Object{&WebApp{}, &corev1.ConfigMap{}, &appsv1.Deployment{}, &corev1.Service{}} {
		must(operator.GetCache().GetInformer(stop, kind))
	}
	var synced atomic.Bool
	exitOnError(operator.Add(manager.RunnableFunc(func(context.Context) error {
		synced.Store(true)
		return nil
	})))
	exitOnError(operator.AddReadyzCheck("caches", func(*http.Request) error {
		if !synced.Load() {
			return errors.New("the caches have not synced")
		}
		return nil
	}))
	exitOnError(operator.Start(stop))
}
