package table

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

const (
	// FileBytes is the size that data files are aimed at. One below half of it is small.
	FileBytes = 128 << 20
	// fanIn is how many runs it takes for a merge to be due. A run is the small files of one statement.
	fanIn = 8
	// tinyBytes is the size up to which a run costs no more to rewrite than to open.
	tinyBytes = 16 << 10
	// A file is rewritten once half of it is deleted, if such files together waste wasteBytes.
	wasteBytes = 1 << 20
	// maxCompactionBytes bounds the input of a compaction that nobody asked for, since writers wait for it.
	maxCompactionBytes = 1 << 30
)

// Compaction is files to be replaced by fewer. Exactly one of Input and Deletes is set.
type Compaction struct {
	// Input is data files with their deletes. Its rows are to be written again.
	Input *catalog.Table
	// Deletes is delete files, as the columns file_path (text) and pos (bigint). The rows whose file_path is among the
	// Paths of the Change's Target are to be written again as deletes; the others name files that are gone.
	Deletes *catalog.Table
	files   map[*file]bool
}

// Compaction returns what is due, or nil. With full that is every file that is small or has deletes.
// Asking again after each Replace comes to an end.
func (c *Change) Compaction(full bool) *Compaction {
	if c.checkFilesWritable() != nil {
		return nil
	}
	var chosen []*file
	if full {
		chosen = c.smallOrDeleted()
	} else if chosen = c.mergeable(c.data); chosen == nil {
		chosen = c.largelyDeleted()
	}
	var compaction *Compaction
	var err error
	if len(chosen) > 0 {
		compaction, err = c.dataCompaction(chosen)
	} else if chosen = c.mergeable(c.deletes); len(chosen) > 0 {
		compaction, err = c.deleteCompaction(chosen)
	}
	if err != nil {
		c.catalog.log.Warn("cannot plan a compaction", "table", c.base.name, "error", err)
		return nil
	}
	return compaction
}

func (c *Change) smallOrDeleted() (chosen []*file) {
	deleted := false
	for i, f := range c.data {
		if hasDeletes := len(c.deletesOf[i]) > 0; !c.rewritten[f] && (hasDeletes || f.size < FileBytes/2) {
			chosen, deleted = append(chosen, f), deleted || hasDeletes
		}
	}
	if len(chosen) == 1 && !deleted {
		return nil
	}
	return chosen
}

// mergeable picks the smallest runs, up to the last that is no larger than those below it together. So a row is
// rewritten only when its run at least doubles, and the runs that are left double from one to the next.
func (c *Change) mergeable(files []*file) []*file {
	var chosen []*file
	var total int64
	runs, end := c.runs(files), 0
	for i, run := range runs {
		size := sumSizes(run)
		if size > FileBytes || total+size > maxCompactionBytes {
			break
		}
		if size <= max(total, tinyBytes) {
			end = i + 1
		}
		total += size
	}
	if end >= fanIn {
		chosen = slices.Concat(runs[:end]...)
	}
	return chosen
}

// runs groups the small files by the statement that wrote them, smallest first.
func (c *Change) runs(files []*file) (runs [][]*file) {
	var last string
	for _, f := range files {
		if f.size >= FileBytes/2 || c.rewritten[f] {
			continue
		}
		statement := strconv.FormatInt(f.sequence, 10)
		if _, ours := c.base.numberOf(f.path); ours {
			parts := strings.SplitN(lastName(f.path), "-", 4)
			statement += " " + parts[2]
		}
		if statement != last {
			runs, last = append(runs, nil), statement
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], f)
	}
	slices.SortStableFunc(runs, func(a, b []*file) int { return cmp.Compare(sumSizes(a), sumSizes(b)) })
	return runs
}

// largelyDeleted picks the files of which half is deleted. Manifests do not say which file a delete names, so a delete
// file's rows are shared among those that it may name. The latest commit's do not count: a large write ends in peace.
func (c *Change) largelyDeleted() (chosen []*file) {
	candidates := make([]float64, len(c.deletes))
	for i, f := range c.data {
		for _, d := range c.deletesOf[i] {
			candidates[d] += float64(f.rows)
		}
	}
	// Some deletes name files that have been rewritten since.
	effective := min(1, float64(sumRows(c.data)-c.rows)/float64(max(sumRows(c.deletes), 1)))
	latest := c.base.LastSequence
	if c.changesRows {
		latest++
	}
	var waste float64
	var total int64
	for i, f := range c.data {
		share := 0.0
		for _, d := range c.deletesOf[i] {
			if c.deletes[d].sequence < latest {
				share += effective * float64(c.deletes[d].rows) / candidates[d]
			}
		}
		if share >= 0.5 && !c.rewritten[f] && (total == 0 || total+f.size <= maxCompactionBytes) {
			chosen, total, waste = append(chosen, f), total+f.size, waste+min(share, 1)*float64(f.size)
		}
	}
	if waste < wasteBytes {
		return nil
	}
	return chosen
}

func newCompaction(files []*file) *Compaction {
	slices.SortFunc(files, compareFiles)
	compaction := &Compaction{files: map[*file]bool{}}
	for _, f := range files {
		compaction.files[f] = true
	}
	return compaction
}

func (c *Change) dataCompaction(files []*file) (*Compaction, error) {
	compaction := newCompaction(files)
	input := state{data: files, deletes: c.deletes, rows: sumRows(files)}
	err := input.match(c.ctx, c.account)
	if err == nil {
		compaction.Input, err = input.table(c.ctx, c.next, c.next.schema, c.account)
	}
	return compaction, err
}

func (c *Change) deleteCompaction(files []*file) (*Compaction, error) {
	compaction := newCompaction(files)
	column := func(name string, t types.Type, id int32) catalog.Column {
		field := protocol.Field{ID: id, Aliases: []string{name}, Required: true, Stored: true}
		return catalog.Column{Name: name, Type: t, Min: types.Null, Max: types.Null, Width: t.Width(), Origin: protocol.Origin{Kind: protocol.ByField, Field: field}}
	}
	source, err := c.base.sourceFiles(c.ctx, files, c.account)
	compaction.Deletes = &catalog.Table{
		Columns: []catalog.Column{column("file_path", types.Text, pathField), column("pos", types.Int64, positionField)},
		Rows:    sumRows(files), Source: protocol.Source{Format: "parquet", Files: source},
	}
	return compaction, err
}

// Replace stages the files that were written for a compaction in place of its own.
// Nothing else may have been staged since the compaction was returned.
func (c *Change) Replace(compaction *Compaction, target protocol.Target, files []protocol.WrittenFile) error {
	st, before := c.state, len(c.added)
	replaced := func(f *file) bool { return compaction.files[f] }
	st.data, st.deletes = slices.DeleteFunc(slices.Clone(st.data), replaced), slices.DeleteFunc(slices.Clone(st.deletes), replaced)
	if err := c.add(st, target, files); err != nil {
		return err
	}
	for _, f := range c.added[before:] {
		c.rewritten[f] = true
	}
	return nil
}
