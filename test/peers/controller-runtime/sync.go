package main

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// syncRecorder counts syncs, and measures the latency of objects whose sent-at annotation is later
// than startTime.
type syncRecorder struct {
	objectCount, updateCount int
	startTime                int64
	syncCount                atomic.Int64
	mutex                    sync.Mutex
	latencies                []int64
}

func (r *syncRecorder) recordSync(sentAt string) {
	if r.syncCount.Add(1) == int64(r.objectCount) {
		printMeasurement("synced", float64(r.objectCount))
	}
	if sentAt == "" {
		return
	}
	sent := must(strconv.ParseInt(sentAt, 10, 64))
	if sent < r.startTime {
		return
	}
	latency := time.Now().UnixNano() - sent
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.latencies = append(r.latencies, latency); len(r.latencies) == r.updateCount {
		slices.Sort(r.latencies)
		printMeasurement("p99", float64(r.latencies[r.updateCount*99/100])/1e6)
	}
}

func syncKind[T any, P interface {
	*T
	client.Object
}](recorder *syncRecorder, hasSpec func(P) bool) {
	manager := newManager("0", "0")
	read := func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		object := P(new(T))
		if err := manager.GetClient().Get(ctx, request.NamespacedName, object); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		if hasSpec(object) {
			recorder.recordSync(object.GetAnnotations()["sent-at"])
		}
		return ctrl.Result{}, nil
	}
	exitOnError(ctrl.NewControllerManagedBy(manager).
		For(P(new(T))).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(reconcile.Func(read)))
	exitOnError(manager.Start(ctrl.SetupSignalHandler()))
}

func syncAll(resource string, objectCount, updateCount int) {
	recorder := &syncRecorder{objectCount: objectCount, updateCount: updateCount, startTime: time.Now().UnixNano()}
	switch resource {
	case "pods":
		syncKind(recorder, func(pod *corev1.Pod) bool { return len(pod.Spec.Containers) > 0 })
	case "webapps":
		syncKind(recorder, func(app *WebApp) bool { return app.Spec.Image != "" })
	case "configmaps":
		syncKind(recorder, func(config *corev1.ConfigMap) bool { return config.Data["payload"] != "" })
	}
}
