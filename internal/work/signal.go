package work

// A Signal makes the channels that Blocked steps carry. Its owner's lock guards it, together with
// the condition that is waited for. The zero value is ready for use.
type Signal struct{ channel chan struct{} }

// Wait returns a channel that the next Broadcast closes.
func (s *Signal) Wait() <-chan struct{} {
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

// Broadcast wakes everyone who waits.
func (s *Signal) Broadcast() {
	if s.channel != nil {
		close(s.channel)
		s.channel = nil
	}
}
