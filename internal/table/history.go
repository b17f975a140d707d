package table

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// A table that weir created keeps its last keptSnapshots. Older ones expire expiryBatch at a time, which
	// spreads the cost of a sweep.
	keptSnapshots = 100
	expiryBatch   = 50
	// keptMetadataFiles is the length of the metadata log.
	keptMetadataFiles = 10

	branchType = "branch"
)

// Snapshots returns a table's snapshots, oldest first.
func (c *Catalog) Snapshots(ctx context.Context, name string) ([]catalog.Snapshot, error) {
	m, err := c.find(ctx, name)
	if err != nil {
		return nil, err
	}
	all := make([]catalog.Snapshot, len(m.Snapshots))
	for i, s := range m.Snapshots {
		all[i] = catalog.Snapshot{
			ID: s.ID, Time: time.UnixMilli(s.Millis).UTC(), Operation: s.Summary["operation"],
			Rows: s.liveRows(), DataFiles: s.countOr("total-data-files", -1), DeleteFiles: s.countOr("total-delete-files", -1),
		}
		if s.Parent != nil {
			all[i].Parent = *s.Parent
		}
	}
	return all, nil
}

func (s *snapshot) countOr(key string, absent int64) int64 {
	if n, found := s.count(key); found {
		return n
	}
	return absent
}

func compareSnapshots(a, b *snapshot) int {
	return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Millis, b.Millis))
}

func (m *metadata) snapshotAt(at catalog.At) (*snapshot, error) {
	const hint = "it may have expired; list the table's snapshots"
	if at.Snapshot != 0 || at.Time.IsZero() {
		if s := m.snapshot(at.Snapshot); s != nil {
			return s, nil
		}
		return nil, sqlerr.New(sqlerr.UndefinedObject, "table %q has no snapshot %d", m.name, at.Snapshot).WithHint(hint)
	}
	for _, logged := range slices.Backward(m.SnapshotLog) {
		if logged.Millis <= at.Time.UnixMilli() {
			if s := m.snapshot(logged.Snapshot); s != nil {
				return s, nil
			}
			break
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "table %q has no snapshot as old as %s", m.name, at.Time.UTC().Format("2006-01-02 15:04:05.999-07")).
		WithHint(hint)
}

// addSnapshot makes s the current snapshot of a draft.
func (m *metadata) addSnapshot(s *snapshot) (err error) {
	if s.encoded, err = json.Marshal(s); err != nil {
		return err
	}
	// A pointer into a snapshot, or from one into m, would keep every earlier version in memory.
	m.Snapshots, m.Current, m.LastSequence = append(m.Snapshots, s), new(s.ID), s.Sequence
	m.SnapshotLog = append(m.SnapshotLog, snapshotLogged{s.ID, s.Millis})
	main := m.Refs[mainBranch]
	main.Snapshot, main.Type = s.ID, branchType
	m.Refs[mainBranch] = main
	return nil
}

// retained returns the snapshots that have a name, and the ancestors that a branch or the table's properties ask to keep.
// Where neither says, a branch keeps only its last.
func (m *metadata) retained() map[int64]bool {
	byID, retained := map[int64]*snapshot{}, map[int64]bool{}
	for _, s := range m.Snapshots {
		byID[s.ID] = s
	}
	refs := map[string]ref{mainBranch: {Snapshot: m.currentID(), Type: branchType}}
	maps.Copy(refs, m.Refs)
	tableCount, _ := strconv.Atoi(m.Properties["history.expire.min-snapshots-to-keep"]) // none is 0
	tableAge, _ := strconv.ParseInt(m.Properties["history.expire.max-snapshot-age-ms"], 10, 64)
	now := time.Now().UnixMilli()
	for _, r := range refs {
		count, age := *cmp.Or(r.MinSnapshots, &tableCount), *cmp.Or(r.MaxSnapshotAge, &tableAge)
		s := byID[r.Snapshot]
		for n := 0; s != nil && n < len(byID) && (n == 0 || r.Type == branchType && (n < count || age > 0 && now-s.Millis <= age)); n++ {
			retained[s.ID] = true
			s = byID[*cmp.Or(s.Parent, new(int64(noSnapshot)))]
		}
	}
	retained[m.currentID()] = true
	return retained
}

// expire takes from a draft all snapshots but the last keep and the retained, and returns them.
func (m *metadata) expire(keep int) (expired []*snapshot) {
	stays := m.retained()
	var kept []*snapshot
	for i, s := range m.Snapshots {
		if stays[s.ID] || i >= len(m.Snapshots)-keep {
			kept, stays[s.ID] = append(kept, s), true
		} else {
			expired = append(expired, s)
		}
	}
	m.Snapshots = kept
	// A log with a gap would give a wrong snapshot for a time in the gap.
	for i, logged := range slices.Backward(m.SnapshotLog) {
		if !stays[logged.Snapshot] {
			m.SnapshotLog = m.SnapshotLog[i+1:]
			break
		}
	}
	for _, member := range []string{"statistics", "partition-statistics"} {
		m.dropStatistics(member)
	}
	return expired
}

// statisticsFile is what another engine has computed for a snapshot.
type statisticsFile struct {
	Snapshot int64  `json:"snapshot-id"`
	Path     string `json:"statistics-path"`
}

// dropStatistics keeps only the statistics of snapshots that are left.
func (m *metadata) dropStatistics(member string) {
	var all []json.RawMessage
	if json.Unmarshal(m.others[member], &all) != nil || len(all) == 0 {
		return
	}
	kept, _ := json.Marshal(slices.DeleteFunc(all, func(encoded json.RawMessage) bool { // it has just been parsed
		var file statisticsFile
		return json.Unmarshal(encoded, &file) == nil && m.snapshot(file.Snapshot) == nil
	}))
	m.others = maps.Clone(m.others)
	m.others[member] = kept
}

func (m *metadata) statisticsFiles() (all []statisticsFile) {
	for _, member := range []string{"statistics", "partition-statistics"} {
		var files []statisticsFile
		if json.Unmarshal(m.others[member], &files) == nil {
			all = append(all, files...)
		}
	}
	return all
}
