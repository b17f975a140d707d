package membership

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	repeatAfter   = 30 * time.Second
	maxRemembered = 256
)

// quietLog drops a warning that it gave lately, since a refused node tries again for ever.
// As an io.Writer it takes memberlist's lines.
type quietLog struct {
	*slog.Logger
	mu   sync.Mutex
	said map[string]time.Time
}

func (l *quietLog) Write(line []byte) (int, error) {
	tag, text, found := strings.Cut(strings.TrimSpace(string(line)), " memberlist: ")
	if !found {
		text = tag
	}
	if strings.HasPrefix(tag, "[ERR") || strings.HasPrefix(tag, "[WARN]") { // some lines have [ERROR], or lack the library's name
		l.warn("gossip", text)
	} else {
		l.Debug("gossip", "detail", text)
	}
	return len(line), nil
}

func (l *quietLog) warn(message, detail string) {
	detail = explain(detail)
	// Ports and sequence numbers differ between repeats.
	key := message + strings.Join(strings.FieldsFunc(detail, unicode.IsDigit), "")
	level := slog.LevelDebug
	l.mu.Lock()
	if time.Since(l.said[key]) > repeatAfter {
		if len(l.said) >= maxRemembered {
			clear(l.said)
		}
		l.said[key], level = time.Now(), slog.LevelWarn
	}
	l.mu.Unlock()
	l.Log(context.Background(), level, message, "detail", detail)
}

// explain puts memberlist's complaints about encryption in the user's terms.
func explain(detail string) string {
	if lower := strings.ToLower(detail); strings.Contains(lower, "decrypt") || strings.Contains(lower, "encrypted") {
		return "refused: the two nodes do not have the same --secret (" + detail + ")"
	}
	return detail
}
