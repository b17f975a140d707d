package protocol

import (
	"bytes"
	"encoding/gob"
	"sync"
)

// RegisterOps makes the operators known to gob. Whoever encodes or decodes a plan calls it first.
var RegisterOps = sync.OnceFunc(func() {
	for _, op := range []Op{
		&Scan{}, &Values{}, &Series{}, &Stored{}, &Filter{}, &Project{}, &Join{}, &Aggregate{},
		&Sort{}, &Limit{}, &Union{}, &Copy{}, &Read{},
	} {
		gob.Register(op)
	}
})

// RoundTrip returns the phase as another node would receive it.
func (p *Phase) RoundTrip() (*Phase, error) {
	RegisterOps()
	var buffer bytes.Buffer
	if err := gob.NewEncoder(&buffer).Encode(p); err != nil {
		return nil, err
	}
	var received Phase
	return &received, gob.NewDecoder(&buffer).Decode(&received)
}
