package main

import (
	"fmt"
	"strings"
)

// A shape is what the shards create below a ConfigMap whose name starts with its prefix.
type shape struct {
	prefix, title string
	// deepest is what the name of the last object adds to that of the first.
	deepest string
}

const (
	memberSuffix = "-member" // Of a ConfigMap that a ConfigMap controls.
	childSuffix  = "-child"  // Of a Secret.
)

var (
	withChild         = shape{"parent-", " with a child", childSuffix}
	withLabelledChild = shape{"labelling-", " with a child that its shard labels", childSuffix}
	withChain         = shape{"chain-", " with a chain of three levels", memberSuffix + childSuffix}
)

func (s shape) has(name string) bool { return strings.HasPrefix(name, s.prefix) }

// controllerOf is empty for a root.
func controllerOf(name string) string {
	for _, suffix := range []string{childSuffix, memberSuffix} {
		if controller, _, found := strings.Cut(name, suffix); found {
			return controller
		}
	}
	return ""
}

func rootOf(name string) string {
	if controller := controllerOf(name); controller != "" {
		return rootOf(controller)
	}
	return name
}

func objectNames(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", prefix, i)
	}
	return names
}

func withSuffix(names []string, suffix string) []string {
	longer := make([]string, len(names))
	for i, name := range names {
		longer[i] = name + suffix
	}
	return longer
}
