// Package runner keeps tables running, whatever feeds them.
//
// A Runner is one table's life: it opens or restores the table, has its feed write to it, makes reads
// wait until it is fresh, compacts it, rolls it to the lake and obeys commands. runner.go has its state
// machine. A Set has a runner for each table that is assigned to this gateway. It is given that
// assignment, and knows nothing of the cluster that makes it.
//
// A set has three parts. The roster lists the tables, and starts and stops their runners. The discovery adds
// tables to it. The endingKeeper takes away those that were dropped or renamed, here or on another node.
//
// A runner's parts each have one job, and their own lock if they need one:
//
//	opener      finds the table on disk or in the lake, or creates it
//	committer   owns the writer, and decides when to commit
//	health      what the other parts have learned: the lag, any fault, and whether the table agrees with its source
//	barrier     makes a read wait until the table has all that the source had when the read arrived
//	refresher   keeps the table less than a second behind its source while lookups or streams use it
//	maintainer  compaction and expiry
//	roller      uploads to the lake
//	reads       gives readers their snapshots, fresh or marked stale
//	reporter    puts the status together
//
// Each part embeds the same handle, which has the table, its feed and its settings, and is given only
// the other parts that it needs. No part calls another while it holds its lock. All time comes from
// an injected clock, so that simulation_test.go can run whole clusters of sets.
package runner
