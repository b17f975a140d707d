package coordinator_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
)

// Each of the model's statements returns its text, and notes the effect that it should have.

const modelKeys = 60

func (m *keyedModel) randomRows() (rows []*keyedRow) {
	ids, repeats := m.Perm(modelKeys), m.IntN(3) == 0
	for i := range 1 + m.IntN(pick(m.Rand, 2, 8, 30)) {
		m.serial++
		rows = append(rows, &keyedRow{ids[i], m.IntN(40), fmt.Sprint(pick(m.Rand, "s", "a text too long to be inline "), m.serial)})
		if repeats {
			rows[i].id = ids[m.IntN(i+1)]
		}
	}
	if m.IntN(15) == 0 {
		pick(m.Rand, rows...).id = nullID
	}
	return rows
}

func (m *keyedModel) tuple(row *keyedRow) string {
	key := m.shape.literal(row.id)
	if row.id == nullID {
		key = key[:strings.LastIndex(key, ",")+1] + "NULL::" + m.shape.types[len(m.shape.types)-1]
	}
	return fmt.Sprintf("%s, %d, '%s'", key, row.n, row.s)
}

func (m *keyedModel) values(rows []*keyedRow) string {
	var tuples []string
	for _, row := range rows {
		tuples = append(tuples, "("+m.tuple(row)+")")
	}
	return "VALUES " + strings.Join(tuples, ", ")
}

// source returns random rows, and a query that gives them in that order.
func (m *keyedModel) source() ([]*keyedRow, string) {
	rows, columns := m.randomRows(), m.shape.names()+", n, s"
	switch m.IntN(4) {
	case 0:
		dir := m.t.TempDir()
		for i, part := range slices.Collect(slices.Chunk(rows, len(rows)/2+1)) {
			typed := m.shape.each("%[1]s::%[2]s AS %[1]s", ", ")
			m.answer(fmt.Sprintf("COPY (SELECT %s, n, s FROM (%s) v(%s)) TO '%s/%d.parquet'", typed, m.values(part), columns, dir, i))
		}
		return rows, "SELECT * FROM '" + dir + "/*.parquet'"
	case 1:
		var tuples []string
		for _, i := range m.Perm(len(rows)) {
			tuples = append(tuples, fmt.Sprintf("(%s, %d)", m.tuple(rows[i]), -i))
		}
		return rows, fmt.Sprintf("SELECT %s FROM (VALUES %s) v(%[1]s, place) ORDER BY place DESC", columns, strings.Join(tuples, ", "))
	}
	return rows, m.values(rows)
}

// firsts leaves the first row of each key.
func firsts(rows []*keyedRow) []*keyedRow {
	seen := map[int]bool{}
	return slices.DeleteFunc(slices.Clone(rows), func(row *keyedRow) bool {
		defer func() { seen[row.id] = true }()
		return seen[row.id]
	})
}

func (m *keyedModel) insert(e *effect) string {
	rows, source := m.source()
	for _, row := range rows {
		e.edit(nil, row)
	}
	return "INSERT INTO t " + source
}

func (m *keyedModel) insertOrSkip(e *effect) string {
	rows, source := m.source()
	for _, row := range firsts(rows) {
		if m.rows[row.id] == nil {
			e.edit(nil, row)
		}
	}
	return "INSERT INTO t " + source + " ON CONFLICT DO NOTHING"
}

func (m *keyedModel) upsert(e *effect) string {
	rows, source := m.source()
	if len(firsts(rows)) < len(rows) {
		e.codes = append(e.codes, sqlerr.Cardinality)
	}
	filtered := m.IntN(2) == 0
	for _, row := range rows {
		if old := m.rows[row.id]; old == nil {
			e.edit(nil, row)
		} else if !filtered || old.n < row.n {
			e.edit(old, &keyedRow{old.id, (old.n + row.n) % 40, old.s})
		}
	}
	statement := fmt.Sprintf("INSERT INTO t %s ON CONFLICT (%s) DO UPDATE SET n = (t.n + excluded.n) %% 40", source, m.shape.names())
	if filtered {
		statement += " WHERE t.n < excluded.n"
	}
	return statement
}

func (m *keyedModel) replace(e *effect) string {
	rows, source := m.source()
	if m.IntN(4) == 0 {
		source = fmt.Sprintf("(n, %s) SELECT n, %[1]s FROM (%s) v(%[1]s, n, s)", m.shape.names(), source)
		for _, row := range rows {
			row.s = "none"
		}
	}
	slices.Reverse(rows)
	for _, row := range firsts(rows) {
		e.edit(m.rows[row.id], row)
	}
	return "REPLACE INTO t " + source
}

// chosen returns some stored rows, and the condition for them.
func (m *keyedModel) chosen() (rows []*keyedRow, where string) {
	id, divisor := m.IntN(modelKeys), pick(m.Rand, 0, 1, 3, 7)
	for _, row := range m.rows {
		if divisor == 0 && row.id == id || divisor > 0 && row.n%divisor == id%divisor {
			rows = append(rows, row)
		}
	}
	if divisor == 0 {
		return rows, fmt.Sprintf(" WHERE (%s) = (%s)", m.shape.names(), m.shape.literal(id))
	}
	return rows, fmt.Sprintf(" WHERE n %% %d = %d", divisor, id%divisor)
}

func (m *keyedModel) update(e *effect) string {
	rows, where := m.chosen()
	for _, old := range rows {
		e.edit(old, &keyedRow{old.id, (old.n + len(m.rows)) % 40, "none"})
	}
	return "UPDATE t SET n = (n + (SELECT count(*) FROM t)) % 40, s = DEFAULT" + where
}

func (m *keyedModel) setKey(id string) string {
	return fmt.Sprintf("SET (%s) = ROW(%s)", m.shape.names(), fmt.Sprintf(m.shape.computed, id))
}

func (m *keyedModel) updateKeys(e *effect) string {
	rows, where := m.chosen()
	factor, shift := pick(m.Rand, 1, 1, 2), m.IntN(modelKeys)
	for _, old := range rows {
		e.edit(old, &keyedRow{(old.id*factor + shift) % modelKeys, old.n, old.s})
	}
	return "UPDATE t " + m.setKey(fmt.Sprintf("("+m.shape.id+" * %[2]d + %[3]d) %% %[4]d", "t", factor, shift, modelKeys)) + where
}

func (m *keyedModel) delete(e *effect) string {
	rows, where := m.chosen()
	for _, old := range rows {
		e.edit(old, nil)
	}
	return "DELETE FROM t" + where
}

func (m *keyedModel) mergeOnKey(e *effect) string {
	return m.merge(e, m.shape.each("t.%[1]s = v.%[1]s", " AND "), func(old, row *keyedRow) bool { return old.id == row.id })
}

func (m *keyedModel) mergeOnValue(e *effect) string {
	return m.merge(e, "t.n = v.n", func(old, row *keyedRow) bool { return old.n == row.n })
}

func (m *keyedModel) merge(e *effect, on string, matches func(old, row *keyedRow) bool) string {
	rows, source := m.source()
	inserts, orphans, takesKey := m.IntN(3) > 0, m.IntN(2) == 0, m.IntN(3) == 0
	matched := map[*keyedRow]bool{}
	for _, row := range rows {
		for _, old := range m.rows {
			if !matches(old, row) {
				continue
			}
			switch matched[old], matched[row] = true, true; {
			case row.n%5 == 0:
				e.edit(old, nil)
			case row.n%5 == 1:
			case takesKey:
				e.edit(old, &keyedRow{row.id, old.n, old.s})
			default:
				e.edit(old, &keyedRow{old.id, row.n, row.s})
			}
		}
		if inserts && !matched[row] {
			e.edit(nil, row)
		}
	}
	set, key := "SET n = v.n, s = v.s", m.shape.each("v.%[1]s", ", ")
	if takesKey {
		set = fmt.Sprintf("SET (%s) = ROW(%s)", m.shape.names(), key)
	}
	statement := fmt.Sprintf(`MERGE INTO t USING (%s) v(%s, n, s) ON %s WHEN MATCHED AND v.n %% 5 = 0 THEN DELETE
		WHEN MATCHED AND v.n %% 5 = 1 THEN DO NOTHING WHEN MATCHED THEN UPDATE %s`, source, m.shape.names(), on, set)
	if inserts {
		statement += " WHEN NOT MATCHED THEN INSERT VALUES (" + key + ", v.n, v.s)"
	}
	if !orphans {
		return statement
	}
	for _, old := range m.rows {
		if !matched[old] && old.n < 5 {
			e.edit(old, nil)
		} else if !matched[old] && old.n < 15 {
			e.edit(old, &keyedRow{old.id, old.n + 1, old.s})
		}
	}
	return statement + " WHEN NOT MATCHED BY SOURCE AND t.n < 5 THEN DELETE WHEN NOT MATCHED BY SOURCE AND t.n < 15 THEN UPDATE SET n = t.n + 1"
}
