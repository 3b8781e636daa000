// Package sharding makes a controller-runtime manager one shard of a
// ControllerRing. It takes two changes to a controller:
//
//   - Create the manager with [NewManager]. It holds the shard's Lease, caches
//     only the shard's objects of the ring's resources, and labels new children.
//   - Pass every reconciler of a main resource through [Manager.Gate], so that
//     an object is handed over only while none of them is at work on it.
//
// For multicluster-runtime, use [NewFleetManager] and [FleetGate] instead.
//
// The program must exit as soon as [Manager.Start] returns, as with any leader
// election. Its account needs get, create and update on the Lease, and patch on
// the main resources.
package sharding
