package json

import (
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

const (
	// Objects become maps once they have more keys between them than the threshold, and fewer than
	// one in sparseness of those each; or, however full they are, denseFactor times as many.
	defaultMapThreshold = 200
	sparseness          = 10
	denseFactor         = 5
	// columnFactor raises the threshold for the rows themselves, whose keys are better had as columns.
	columnFactor = 10

	// Past crowdedShapes, any object over the threshold becomes a map.
	crowdedShapes, maxShapes = 50_000, 100_000
	// shapeHeap covers a shape, and the type and the field that are made of it.
	shapeHeap = 512
)

// An inference finds the shape of rows that its input has checked.
type inference struct {
	*input
	moments      moments
	depthLimit   int
	mapThreshold int
	root         shape

	shapes             int
	heapBytes, charged int64
	scratch            []byte
	// err ends the inference. Until that is noticed, values are passed over.
	err error
}

// observe adds the value at i to a shape, which lies within depth arrays and objects, and returns its end.
func (f *inference) observe(s *shape, i, depth int) (end int) {
	f.escaped = false
	switch c := f.at(i); {
	case c|0x20 == '{' && (depth >= f.depthLimit || f.err != nil):
		s.kinds, end = s.kinds|arrays|objects, f.value(i, 0)
	case c == '{':
		end = f.observeObject(s, i, depth)
	case c == '[':
		end = f.observeArray(s, i, depth)
	case c == '"':
		if end = f.string(i); s.kinds&otherStrings == 0 {
			_, kind := f.moments.parse(f.unescaped(i, end))
			s.kinds |= kind
		}
	case c == 't' || c == 'f':
		s.kinds, end = s.kinds|booleans, f.literal(i)
	case c == 'n':
		return f.literal(i)
	default:
		end = f.value(i, 0)
		s.addNumber(f.text[i:end])
	}
	s.values, s.bytes = s.values+1, s.bytes+int64(end-i)
	return end
}

// unescaped returns the characters of the string that was just passed. A long one stays as it is written.
func (f *inference) unescaped(start, end int) []byte {
	body := f.text[start+1 : end-1]
	if !f.escaped || len(body) > 6*maxKeyBytes {
		return body
	}
	f.scratch = appendUnescaped(f.scratch[:0], body)
	return f.scratch
}

func (f *inference) observeArray(s *shape, i, depth int) int {
	if s.kinds |= arrays; s.element == nil {
		s.element = &f.newMember(i, "").shape
	}
	for i = f.space(i + 1); f.at(i) != ']'; {
		i = f.comma(f.observe(s.element, i, depth+1), ']')
	}
	return i + 1
}

func (f *inference) observeObject(s *shape, i, depth int) int {
	s.kinds, s.objects = s.kinds|objects, s.objects+1
	for i = f.space(i + 1); f.at(i) != '}'; {
		f.escaped = false
		end := f.string(i)
		s.pairs++
		i = f.comma(f.observe(f.shapeFor(s, i, f.unescaped(i, end)), f.colon(end), depth+1), '}')
	}
	return i + 1
}

// shapeFor returns the shape of a key's values.
func (f *inference) shapeFor(s *shape, at int, key []byte) *shape {
	if m := s.byKey[string(key)]; m != nil {
		m.seen++
		return &m.shape
	}
	if s.mapValues == nil && (len(key) > maxKeyBytes || f.err != nil || f.looksLikeMap(s)) {
		f.makeMap(s)
	}
	if s.mapValues != nil {
		return s.mapValues
	}
	m := f.newMember(at, string(key))
	s.add(m)
	return &m.shape
}

func (s *shape) add(m *member) {
	if s.byKey == nil {
		s.byKey = map[string]*member{}
	}
	s.members, s.byKey[m.key] = append(s.members, m), m
}

func (f *inference) looksLikeMap(s *shape) bool {
	keys, threshold := len(s.members), f.mapThreshold
	if threshold < 0 || keys < threshold {
		return false
	}
	if s == &f.root {
		threshold *= columnFactor
	}
	return f.shapes > crowdedShapes || keys >= threshold*denseFactor || keys >= threshold && s.pairs*sparseness < s.objects*int64(keys)
}

func (f *inference) newMember(at int, key string) *member {
	f.shapes, f.heapBytes = f.shapes+1, f.heapBytes+memberBytes(key)
	switch {
	case f.err != nil:
	case f.shapes > maxShapes:
		f.err = f.errorAt(at, sqlerr.LimitExceeded, "the rows have more than %d different keys and lists", maxShapes).
			WithHint("lower maximum_depth or map_inference_threshold, or pass columns => '...'")
	case f.heapBytes > f.charged:
		due := memory.RoundUp(f.heapBytes - f.charged)
		f.err = format.Within(f.file.Path, memory.Retry(f.ctx, memory.ShortWait, func() error { return f.memory.Grow(due) }))
		f.charged += due
	}
	return &member{key: key, seen: 1}
}

func memberBytes(key string) int64 { return shapeHeap + 4*int64(len(key)) }

// makeMap merges an object's members into one shape.
func (f *inference) makeMap(s *shape) {
	if s.mapValues == nil {
		s.mapValues = &f.newMember(f.next, "").shape
	}
	for _, m := range s.members {
		f.merge(s.mapValues, m.key, &m.shape)
	}
	s.members, s.byKey = nil, nil
}

// merge adds the shape of a key to another, and uses it up.
func (f *inference) merge(into *shape, key string, from *shape) {
	f.shapes, f.heapBytes = f.shapes-1, f.heapBytes-memberBytes(key)
	into.kinds, into.whole, into.scale = into.kinds|from.kinds, max(into.whole, from.whole), max(into.scale, from.scale)
	into.objects, into.pairs = into.objects+from.objects, into.pairs+from.pairs
	if into.element == nil {
		into.element = from.element
	} else if from.element != nil {
		f.merge(into.element, "", from.element)
	}
	if from.mapValues != nil {
		f.makeMap(into)
		f.merge(into.mapValues, "", from.mapValues)
	}
	for _, m := range from.members {
		known := into.byKey[m.key]
		if known == nil && into.mapValues == nil && f.looksLikeMap(into) {
			f.makeMap(into)
		}
		switch {
		case into.mapValues != nil:
			f.merge(into.mapValues, m.key, &m.shape)
		case known != nil:
			f.merge(&known.shape, m.key, &m.shape)
		default:
			into.add(m)
		}
	}
}
