// Package simulation tests a cluster under this fault model:
//
//   - The network delays messages, holds them back, loses them or resets its streams, for one node or between two.
//     A stream keeps its order and damages nothing.
//   - A worker or the coordinator dies at any moment, with or without its peers being told, and starts again.
//     From that moment nothing that it does reaches the network, the disk or a client.
//   - A disk is slow or full, or fails reads, writes and syncs. It never returns wrong bytes.
//   - The power fails for all nodes at once. Any bytes, names and removals that were not synced may be undone.
//   - SQLite, which holds the catalog and the checkpoints, writes its own files and is trusted: a commit fails wholly,
//     or is durable. The simulation only checks that it was told to sync.
//   - A client cancels, and a neighbour takes a pool's memory.
//
// The coordinator, workers, tables, streams and storage.Local are the real ones. transport.Memory stands in for Flight,
// a roster for gossip, faultfs for the disk and testing/synctest for the clock. Computing takes no time, and each message
// and disk call takes some, so faults fall between those.
//
// A seed gives a script: a cluster, and rounds of concurrent operations and faults. After each round the faults heal, and
// what is stored is compared with a model. The seed does not choose the order of goroutines that are ready at the same
// moment, nor the names of files, so a failure that hangs on those may take several replays.
//
// The package has only tests.
package simulation
