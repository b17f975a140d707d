package protocol

import (
	"bytes"
	"encoding/gob"
	"sync"
)

var registerOps = sync.OnceFunc(func() {
	for _, op := range []Op{
		&Scan{}, &Values{}, &Series{}, &Stored{}, &Filter{}, &Project{}, &Join{}, &Aggregate{},
		&Sort{}, &Limit{}, &Union{}, &Copy{}, &Read{},
	} {
		gob.Register(op)
	}
})

// Encode serialises a work order.
func (p *Phase) Encode() ([]byte, error) {
	registerOps()
	var buffer bytes.Buffer
	err := gob.NewEncoder(&buffer).Encode(p)
	return buffer.Bytes(), err
}

// DecodePhase undoes Encode.
func DecodePhase(data []byte) (*Phase, error) {
	registerOps()
	var p Phase
	return &p, gob.NewDecoder(bytes.NewReader(data)).Decode(&p)
}
