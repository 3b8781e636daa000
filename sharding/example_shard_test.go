package sharding_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"sharder/sharding"
)

func ExampleShard_Labels() {
	shard := sharding.Shard{Ring: "website", Name: "operator-0"}
	fmt.Println(shard.Labels().AsSelector())
	// Output: shard.alpha.sharding.timebertt.dev/website=operator-0
}

// In a ring with partitionBy: Cluster, a shard lets go of a cluster's Secret
// once it has disconnected.
func ExampleShard_Acknowledge() {
	ctx, shard := context.Background(), sharding.Shard{Ring: "website", Name: "operator-0"}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "clusters", Name: "eu-1", Labels: map[string]string{
		"environment": "production",
		"shard.alpha.sharding.timebertt.dev/website": "operator-0",
		"drain.alpha.sharding.timebertt.dev/website": "true",
	}}}
	api := fake.NewClientBuilder().WithObjects(secret).Build()

	if shard.Draining(secret) {
		fmt.Println("disconnecting from", secret.Name)
		if err := shard.Acknowledge(ctx, api, secret); err != nil {
			log.Fatal(err)
		}
	}

	if err := api.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		log.Fatal(err)
	}
	fmt.Println(secret.Labels)
	// Output:
	// disconnecting from eu-1
	// map[environment:production]
}
