package harness

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Follow gives handle each event after a version, until it is done or an event is lost.
// It resumes the watch, since the server ends one that falls behind, and sends no error.
func Follow(ctx context.Context, start cache.WatchFuncWithContext, since string, handle func(watch.Event) (done bool)) error {
	_, err := watchtools.Until(ctx, since, &cache.ListWatch{WatchFuncWithContext: start}, func(event watch.Event) (bool, error) {
		if event.Type == watch.Error {
			return false, apierrors.FromObject(event.Object)
		}
		return handle(event), nil
	})
	return err
}

// FollowMetadata gives handle each change after a namespace was listed, and returns why it ended.
func (cp *ControlPlane) FollowMetadata(ctx context.Context, namespace string, list *metav1.PartialObjectMetadataList,
	handle func(*metav1.PartialObjectMetadata, watch.EventType)) error {
	start := func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		return cp.Client.Watch(ctx, &metav1.PartialObjectMetadataList{TypeMeta: list.TypeMeta},
			&client.ListOptions{Namespace: namespace, Raw: &options})
	}
	return Follow(ctx, start, list.ResourceVersion, func(event watch.Event) bool {
		handle(event.Object.(*metav1.PartialObjectMetadata), event.Type)
		return false
	})
}
