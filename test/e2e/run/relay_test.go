package run

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"sharder/test/e2e/harness"
)

var (
	everything = metav1.ListOptions{}
	background = context.Background()
)

// relayed is shard a's view of a ring in which shard b has objects too.
type relayed struct {
	*harness.Ring
	cp     *harness.ControlPlane
	shard  *idleShard
	config *rest.Config
	api    *kubernetes.Clientset
	own    []string
	others []string
}

func inEachEncoding(t *testing.T, test func(*testing.T, *relayed)) {
	t.Parallel()
	for name, encoding := range map[string]string{"JSON": runtime.ContentTypeJSON, "protobuf": runtime.ContentTypeProtobuf} {
		t.Run(name, func(t *testing.T) {
			cp, ring := sharedRing(t, "")
			ring.ManualShard("b").Crash()
			cp.Patch(t, ring.Lease("b", 0), `spec: {leaseDurationSeconds: 3600}`)
			r := &relayed{Ring: ring, cp: cp, shard: startIdle(t, ring, "a")}
			r.config = r.shard.nextRun()
			r.config.ContentType = encoding
			r.api = kubernetes.NewForConfigOrDie(r.config)
			ring.WaitForShards(2)
			ring.CreateObjects("web", 30)
			ring.WaitUntilSettled("a", "b")
			for name, shard := range ring.Assignments() {
				if shard == "a" {
					r.own = append(r.own, name)
				} else {
					r.others = append(r.others, name)
				}
			}
			slices.Sort(r.own)
			test(t, r)
		})
	}
}

func TestAControllerReadsItsOwnObjectsAndNoneOfOurLabels(t *testing.T) {
	inEachEncoding(t, func(t *testing.T, r *relayed) {
		configMaps := r.api.CoreV1().ConfigMaps(r.Namespace)
		for _, name := range []string{r.own[0], r.others[0]} {
			r.cp.Patch(t, r.ConfigMap(name), `metadata: {labels: {tier: gold}}`)
		}
		var names []string
		see := func(object metav1.Object) {
			names = append(names, object.GetName())
			if delete(object.GetLabels(), "tier"); len(object.GetLabels()) > 0 {
				t.Errorf("%s shows the labels %v", object.GetName(), object.GetLabels())
			}
		}
		sawExactly := func(what string, want ...string) {
			t.Helper()
			slices.Sort(names)
			check(t, what, names, want)
			names = nil
		}

		for options := (metav1.ListOptions{Limit: 4}); ; {
			page := must(configMaps.List(background, options))
			for _, item := range page.Items {
				see(&item)
			}
			if options.Continue = page.Continue; page.Continue == "" {
				break
			}
		}
		sawExactly("pages", r.own...)

		for _, item := range must(configMaps.List(background, metav1.ListOptions{LabelSelector: "tier in (gold, silver)"})).Items {
			check(t, "the object's own label", item.Labels["tier"], "gold")
			see(&item)
		}
		sawExactly("with a selector of its own", r.own[0])

		onlyMetadata := metadata.NewForConfigOrDie(r.config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps"))
		for _, item := range must(onlyMetadata.List(background, everything)).Items {
			see(&item)
		}
		sawExactly("metadata in all namespaces", r.own...)

		stream := must(configMaps.Watch(background, metav1.ListOptions{SendInitialEvents: ptr.To(true),
			ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, ResourceVersion: "0", AllowWatchBookmarks: true}))
		defer stream.Stop()
		for event := <-stream.ResultChan(); event.Type == watch.Added; event = <-stream.ResultChan() {
			see(event.Object.(metav1.Object))
		}
		sawExactly("a watch-list", r.own...)

		see(must(configMaps.Get(background, r.others[0], metav1.GetOptions{})))
		sawExactly("a direct GET", r.others[0])

		table := must(r.api.CoreV1().RESTClient().Get().Namespace(r.Namespace).Resource("configmaps").
			SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").DoRaw(background))
		check(t, "rows of a table", strings.Count(string(table), `"cells"`), len(r.own))
		check(t, "our labels in a table", strings.Count(string(table), `"`+r.ShardLabel()), 0)

		harness.Must(t, configMaps.DeleteCollection(background, metav1.DeleteOptions{}, everything))
		check(t, "what deleting all leaves", slices.Sorted(maps.Keys(r.Assignments())), slices.Sorted(slices.Values(r.others)))
		for event := range stream.ResultChan() {
			if event.Type == watch.Deleted {
				if see(event.Object.(metav1.Object)); len(names) == len(r.own) {
					break
				}
			}
		}
		sawExactly("deletions on the watch", r.own...)
	})
}

func TestNoWriteLosesOurLabels(t *testing.T) {
	inEachEncoding(t, func(t *testing.T, r *relayed) {
		configMaps, history, name := r.api.CoreV1().ConfigMaps(r.Namespace), r.History("ConfigMap"), r.own[0]
		r.cp.Patch(t, r.ConfigMap(name), fmt.Sprintf("metadata: {labels: {%s: a}}", r.PinLabel()))
		has := func(what string, reply *corev1.ConfigMap, want map[string]string) {
			t.Helper()
			check(t, what+", the reply", reply.Labels, want)
			stored := r.cp.Metadata(t, r.ConfigMap(reply.Name)).Labels
			check(t, what+", the shard", stored[r.ShardLabel()], "a")
			check(t, what+", the pin", stored[r.PinLabel()] == "a", reply.Name == name)
		}
		for _, name := range r.own[:2] {
			object := must(configMaps.Get(background, name, metav1.GetOptions{}))
			object.Labels = map[string]string{"update": "1"}
			has("an update", must(configMaps.Update(background, object, metav1.UpdateOptions{})), object.Labels)
			if _, err := configMaps.Update(background, object, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
				t.Errorf("a stale update got %v", err)
			}
		}
		for _, patch := range []struct {
			kind types.PatchType
			text string
			want map[string]string
		}{
			{types.MergePatchType, `{"metadata": {"labels": null}}`, nil},
			{types.JSONPatchType, `[{"op": "add", "path": "/metadata/labels", "value": {"x": "1"}}]`, map[string]string{"x": "1"}},
			{types.JSONPatchType, `[{"op": "test", "path": "/metadata/labels", "value": {"x": "1"}}, {"op": "remove", "path": "/metadata/labels"}]`, nil},
			{types.StrategicMergePatchType, `{"metadata": {"labels": {"$patch": "replace", "y": "2"}}}`, map[string]string{"y": "2"}},
			{types.StrategicMergePatchType, `{"metadata": {"labels": {"$patch": "delete"}}}`, nil},
		} {
			has(patch.text, must(configMaps.Patch(background, name, patch.kind, []byte(patch.text), metav1.PatchOptions{})), patch.want)
		}
		// The relay makes these conditional, and so must not let them conflict.
		var writers sync.WaitGroup
		for i := range 3 {
			writers.Go(func() {
				object := r.ConfigMap(name)
				object.Data = map[string]string{"writer": fmt.Sprint(i)}
				if _, err := configMaps.Update(background, object, metav1.UpdateOptions{}); err != nil {
					t.Errorf("an unconditional update: %v", err)
				}
			})
		}
		writers.Wait()
		for _, write := range history.Writes() {
			check(t, "the shard after a write to "+write.Name, write.After.Shard, "a")
		}
	})
}

func TestChildrenAreLabelledAsTheyAreCreated(t *testing.T) {
	inEachEncoding(t, func(t *testing.T, r *relayed) {
		secrets, history := r.api.CoreV1().Secrets(r.Namespace), r.History("Secret")
		owner := must(r.api.CoreV1().ConfigMaps(r.Namespace).Get(background, r.own[0], metav1.GetOptions{}))
		reference := metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
		create := func(owners ...metav1.OwnerReference) *corev1.Secret {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "child-", OwnerReferences: owners}}
			return must(secrets.Create(background, secret, metav1.CreateOptions{}))
		}
		child := create(*reference)
		check(t, "the reply's labels", len(child.Labels), 0)
		check(t, "a child's shard", r.ShardOf(child), "a")
		check(t, "the shard of a Secret with no owner", r.ShardOf(create()), "")

		for _, value := range words("1", "2") {
			applied := must(secrets.Apply(background, corev1apply.Secret("applied", r.Namespace).WithStringData(map[string]string{"v": value}).
				WithOwnerReferences(metav1apply.OwnerReference().WithAPIVersion("v1").WithKind("ConfigMap").WithName(owner.Name).WithUID(owner.UID).WithController(true)),
				metav1.ApplyOptions{FieldManager: "test"}))
			check(t, "an applied child's shard", r.ShardOf(applied), "a")
		}
		writes := history.Writes()
		check(t, "writes after the creates", len(writes), 1)
		check(t, "the shard after the second apply", writes[0].After.Shard, "a")
	})
}

func TestTheNextRunSeesNothingThatWasLetGo(t *testing.T) {
	cp, ring := sharedRing(t, "")
	gateway := cp.StartGateway(t)
	shard := startIdle(t, ring, "a", "--kubeconfig="+harness.WriteKubeconfig(t, gateway.Kubeconfig("gateway")))
	first := shard.nextRun()
	ring.CreateObjects("web", 40)
	ring.WaitUntilSettled("a")
	before := must(kubernetes.NewForConfigOrDie(first).CoreV1().ConfigMaps(ring.Namespace).List(background, everything))
	controller := shard.ControllerPid()

	// Any version will do, says the request, so the server answers with the oldest.
	gateway.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if query := r.URL.Query(); query.Get("resourceVersion") == "0" {
			query.Set("resourceVersion", before.ResourceVersion)
			query.Set("resourceVersionMatch", "Exact")
			r.URL.RawQuery = query.Encode()
		}
		if r.Method == http.MethodPatch && isGone(controller) != nil {
			t.Errorf("%s was acknowledged while the controller ran", r.URL.Path)
		}
		server.ServeHTTP(w, r)
	})
	startIdle(t, ring, "b")
	configMaps := kubernetes.NewForConfigOrDie(shard.nextRun()).CoreV1().ConfigMaps(ring.Namespace)
	ring.WaitUntilSettled("a", "b")
	placed := ring.Assignments()

	listed := must(configMaps.List(background, metav1.ListOptions{ResourceVersion: "0"})).Items
	for _, item := range listed {
		check(t, "the shard of "+item.Name+", which a lists", placed[item.Name], "a")
	}
	stream := must(configMaps.Watch(background, metav1.ListOptions{ResourceVersion: before.ResourceVersion}))
	defer stream.Stop()
	cp.Patch(t, ring.ConfigMap(listed[0].Name), `data: {changed: "yes"}`)
	check(t, "the first event from an old version", (<-stream.ResultChan()).Object.(metav1.Object).GetName(), listed[0].Name)

	if _, err := kubernetes.NewForConfigOrDie(first).ServerVersion(); !apierrors.IsUnauthorized(err) {
		t.Errorf("the last run's token got %v", err)
	}
	metrics := shard.Metrics()
	check(t, "acknowledgements", metrics.Sum("run_acknowledgements_total"), len(placed)-len(listed))
	check(t, "handovers", metrics.Sum("run_handover_duration_seconds"), 1)
	check(t, "relayed lists", metrics.Sum("run_relayed_requests_total", "verb=list", "code=200"), 2)
}

func TestAGetByNameCanBeFilteredToo(t *testing.T) {
	_, ring := sharedRing(t, "")
	ring.ManualShard("b")
	shard := startIdle(t, ring, "a", "--filter-gets")
	configMaps := kubernetes.NewForConfigOrDie(shard.nextRun()).CoreV1().ConfigMaps(ring.Namespace)
	ring.WaitForShards(2)
	ring.CreateObjects("web", 20)
	ring.WaitUntilSettled("a", "b")
	for name, owner := range ring.Assignments() {
		_, err := configMaps.Get(background, name, metav1.GetOptions{})
		check(t, name+" is found, and not found", []bool{err == nil, apierrors.IsNotFound(err)}, []bool{owner == "a", owner != "a"})
		must(configMaps.Patch(background, name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{}))
	}
	shard.WaitForLog("has written to another shard's object")
}
