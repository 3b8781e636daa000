package harness

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PodConfig has the token that a kubelet would give to a Pod, which it creates
// if need be. The Pod's service account may do anything.
func (cp *ControlPlane) PodConfig(t T, namespace, name string) *rest.Config {
	t.Helper()
	const account = "pods"
	ctx := context.Background()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.PodSpec{ServiceAccountName: account, Containers: []corev1.Container{{Name: "main", Image: "none"}}},
	}
	for _, object := range []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: account + "-" + namespace},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}},
		},
		pod,
	} {
		Must(t, client.IgnoreAlreadyExists(cp.Client.Create(ctx, object)))
	}
	issued, err := cp.Clientset.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			ExpirationSeconds: ptr.To[int64](24 * 3600),
			BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: name},
		}}, metav1.CreateOptions{})
	Must(t, err)
	config := rest.AnonymousClientConfig(cp.Config)
	config.BearerToken = issued.Status.Token

	// The API server looks the Pod and the role up in its caches.
	asPod, err := client.New(config, client.Options{Mapper: cp.Client.RESTMapper()})
	Must(t, err)
	Eventually(t, "the Pod "+name+" has access", func() error { return asPod.Get(ctx, client.ObjectKeyFromObject(pod), pod) })
	return config
}
