package coordinator

import (
	"maps"
	"slices"
	"strings"
)

// Configure changes settings as SET does, by name. On error none has changed.
func (s *Session) Configure(values map[string]string) error {
	return s.changeSettings(func(current *settings) error {
		changed := *current
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if err := changed.set(strings.ToLower(name), values[name]); err != nil {
				return err
			}
		}
		*current = changed
		return nil
	})
}

// thenConfigure has a statement that has started change the settings that it names in set_config.
func thenConfigure(start func(*statement) error) func(*statement) error {
	return func(st *statement) error {
		if err := start(st); err != nil || st.env.Configured == nil {
			return err
		}
		return st.session.Configure(st.env.Configured)
	}
}

// KeptBytes estimates the Go heap that the session's views and settings take, for a server with many sessions to count.
func (s *Session) KeptBytes() (total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, size := range s.viewBytes {
		total += int64(size)
	}
	for _, known := range knownSettings {
		total += int64(len(known.show(s.settings)))
	}
	return total
}
