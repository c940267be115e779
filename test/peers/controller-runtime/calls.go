package main

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func makePodKey(podIndex int) client.ObjectKey {
	deployment := podIndex / 20
	return client.ObjectKey{
		Namespace: fmt.Sprint("team-", deployment%20),
		Name:      fmt.Sprint("service-", deployment, "-7d9f8b6c5d-", 10000+podIndex),
	}
}

func getCPUTime() time.Duration {
	var usage syscall.Rusage
	exitOnError(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

var startTime = time.Now()

func getWallTime() time.Duration { return time.Since(startTime) }

func measureCalls(name string, clock func() time.Duration, count int, call func(int)) {
	start := clock()
	for i := range count {
		call(i)
	}
	printMeasurement(name, float64(clock()-start)/1e3/float64(count))
}

func timeRequests(count int) {
	ctx := context.Background()
	apiClient := must(client.New(loadRESTConfig(), client.Options{}))
	key := makePodKey(0)
	get := func(int) { exitOnError(apiClient.Get(ctx, key, &corev1.Pod{})) }
	apply := func(i int) {
		config := applycorev1.ConfigMap("applied", "default").WithData(map[string]string{"count": strconv.Itoa(i)})
		exitOnError(apiClient.Apply(ctx, config, client.FieldOwner("bench"), client.ForceOwnership))
	}
	get(0)
	apply(-1)
	measureCalls("get", getCPUTime, count, get)
	measureCalls("apply", getCPUTime, count, apply)
}

func timeReads(podCount int) {
	ctx := context.Background()
	manager := newManager("0", "0")
	must(manager.GetCache().GetInformer(ctx, &corev1.Pod{}))
	go func() { exitOnError(manager.Start(ctx)) }()
	manager.GetCache().WaitForCacheSync(ctx)
	keys := make([]client.ObjectKey, podCount)
	for i := range keys {
		keys[i] = makePodKey(i)
	}
	get := func(i int) { exitOnError(manager.GetClient().Get(ctx, keys[i], &corev1.Pod{})) }
	list := func(i int) {
		var found corev1.PodList
		deployment := fmt.Sprint("service-", i%(podCount/20))
		exitOnError(manager.GetClient().List(ctx, &found, client.MatchingLabels{"app.kubernetes.io/name": deployment}))
		if len(found.Items) != 20 {
			log.Fatalf("expected 20 pods for %s, got %d", deployment, len(found.Items))
		}
	}
	runtime.GC() // Keeps garbage from the initial list out of the measurement.
	measureCalls("first-get", getWallTime, podCount, get)
	measureCalls("repeated-get", getWallTime, 10*podCount, func(int) { get(0) })
	measureCalls("first-list", getWallTime, 1, list)
	measureCalls("list", getWallTime, 200, list)
}

// timeQueue measures client-go's basic queue, which is its fastest: it has no delays, priorities or
// metrics.
func timeQueue(count int) {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = makePodKey(i).String()
	}
	start := time.Now()
	queue := workqueue.NewTyped[string]()
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for key, stop := queue.Get(); !stop; key, stop = queue.Get() {
				queue.Done(key)
			}
		})
	}
	for _, key := range keys {
		queue.Add(key)
	}
	queue.ShutDown()
	workers.Wait()
	printMeasurement("rate", float64(count)/1e6/time.Since(start).Seconds())
}
